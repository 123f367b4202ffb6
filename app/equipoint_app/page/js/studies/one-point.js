// Predicts at one point, which is typed or set with sliders.

import { json, studyPath } from "../common/api.js";
import { el, fill } from "../common/dom.js";
import { createLoader } from "../common/loading.js";
import { formatMessage, renderWarnings } from "../common/messages.js";
import { predicted, spellingOf } from "../common/numbers.js";
import { actionForm } from "../forms/action.js";
import { announceChange, choiceField, elementsOf, numberField } from "../forms/fields.js";
import { titleOf, variablesOf } from "../forms/variables.js";

const SLIDER_STEPS = 100;
const STEPPED = ["integer", "poisson", "empirical", "constant"];

/** A choice among a variable's levels, or a number with a slider over the range of the runs. */
function inputField(variable, column) {
  const looks = { label: titleOf(variable) };
  if (variable.values)
    return choiceField(
      variable.name,
      variable.values.map((value) => [value, String(value)]),
      looks,
    );
  const write = spellingOf(column);
  const field = numberField(variable.name, { ...looks, write });
  const slider = el("input", { type: "range", "aria-label": `Slide ${variable.name}` });
  let stops;
  field.moveSlider = () => (slider.value = stops.findLastIndex((stop) => stop <= field.value));
  field.setRange = (values) => {
    const levels = [...new Set(values)].sort((a, b) => a - b);
    const [low, high] = [levels[0], levels.at(-1)];
    const isStepped = variable.step || STEPPED.includes(variable.distribution);
    stops = isStepped
      ? levels
      : Array.from({ length: SLIDER_STEPS + 1 }, (_, i) => low + ((high - low) * i) / SLIDER_STEPS);
    slider.max = stops.length - 1;
    field.moveSlider();
  };
  field.slider = slider;
  slider.addEventListener("input", () => (slider.ariaValueText = write((field.value = stops[slider.value]))));
  field.control.addEventListener("input", field.moveSlider);
  field.control.required = true;
  field.control.after(slider);
  return field;
}

/** It starts at the first of `runs`. `setRanges(runs)` updates the sliders, and `refresh()` repeats the prediction. */
export function onePointForm({ id, recipe }, runs) {
  const fields = variablesOf(recipe).map((variable, j) => {
    const column = runs.map((row) => row[j + 1]);
    const field = inputField(variable, column);
    field.value = variable.values?.find((value) => String(value) === String(column[0])) ?? column[0];
    field.setRange?.(column);
    return field;
  });
  const outcome = el("div.stack", { "aria-live": "polite" });
  const loader = createLoader(outcome);
  const point = () => fields.map((field) => field.value);
  const request = () => ({ path: studyPath(id, "/predict"), json: { points: [point()] } });
  let moved; // the column of the slider that was used last, until something is typed

  /** After a slider, the other inputs give way to keep the equalities. Typed values are left as they are. */
  async function brokenConstraints(signal) {
    if (!recipe.constraints?.length) return [];
    const asked = { path: `/page${studyPath(id, "/point")}`, json: { point: point(), moved } };
    const { changes, broken } = await json(asked, signal);
    for (const [j, value] of Object.entries(changes)) {
      fields[j].value = value;
      fields[j].moveSlider();
    }
    announceChange(form);
    return broken.map((text) => `This point breaks \`${text}\`.`);
  }

  async function predict() {
    let submitted; // a refresh repeats this point, whatever has been typed since
    async function loadPrediction(signal) {
      submitted ??= { notes: await brokenConstraints(signal), request: request() };
      const { results, warnings } = await json(submitted.request, signal);
      const render = ({ name, values, errors }) => el("div", el("h3", name), predicted(values[0], errors[0]));
      // A broken constraint is the cause of the service's warnings, so they then follow it as details.
      const details = warnings.map((text) => el("p.hint", formatMessage(text)));
      const messages = submitted.notes.length ? [renderWarnings(submitted.notes), details] : renderWarnings(warnings);
      fill(outcome, el("div.predicted.scroll", results.map(render)), messages);
    }
    try {
      await loader.submit(loadPrediction);
    } catch (error) {
      if (error.name !== "AbortError") {
        loader.reset();
        fill(outcome);
      }
      throw error;
    }
  }

  function oninput({ target }) {
    moved = target.type === "range" ? fields.findIndex((field) => field.slider === target) : undefined;
  }

  const grid = el("div.fields.scroll", { oninput, onchange: () => form.requestSubmit() }, elementsOf(fields));
  const form = actionForm({
    verb: "Predict",
    replaces: true,
    content: [grid, loader.notice, outcome],
    request,
    run: predict,
  });
  form.refresh = loader.refresh;
  form.setRanges = (rows) => fields.forEach((field, j) => field.setRange?.(rows.map((row) => row[j + 1])));
  return form;
}
