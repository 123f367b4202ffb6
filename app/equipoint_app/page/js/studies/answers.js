// The estimates from a study's results so far, one output at a time, with their plots.

import { json, studyPath } from "../common/api.js";
import { button, el, fill, save, table } from "../common/dom.js";
import { createLoader } from "../common/loading.js";
import { renderWarnings } from "../common/messages.js";
import { count } from "../common/numbers.js";
import { createPlotView } from "../common/pictures.js";
import { forms } from "../common/schemas.js";
import { switcher } from "../common/switcher.js";
import { actionForm } from "../forms/action.js";
import { choiceField, elementsOf } from "../forms/fields.js";
import { omitGoalWarnings } from "./goal.js";
import { bounded, outputView } from "./output.js";
import { questions } from "./questions.js";

const WAITING =
  "Your answers will be here after the first results: means, quantiles and probabilities with 95% bounds, and the inputs that matter.";

const areInputsTied = ({ recipe, data_set_rows }) =>
  Boolean(recipe.constraints?.length || recipe.correlation || data_set_rows);

/** Bands run along outputs that are numbered, such as one quantity over time. */
const hasSeries = (results) => results.filter(({ name }) => /\d/.test(name)).length > 1;

/** `onEstimate()` is called after each estimate, which also updates the goal's progress. */
export function createAnswersPart(study, onEstimate) {
  const { fields, query, updateOutputs } = questions(() => study.outputs);
  const [place, found, picture] = [el("div.stack"), el("div.stack", { hidden: true }), createPlotView()];
  const loader = createLoader(found);
  const waiting = el("p.empty", WAITING);
  const path = studyPath(study.id, "/estimate");
  const [kinds, caption] = [Object.keys(forms.estimatePlots), el("p.muted")];
  const chooser = choiceField("output", [], { label: "Show the output", wide: true });
  const [chooserBar, chosenOutput] = [el("div.bar", chooser.element), el("div")];
  let [answer, asked, plot] = [undefined, undefined, kinds[0]];
  let hasLoaded = false;

  function draw() {
    const output = chooser.value;
    const query = { ...asked.query, format: "png", plot, output };
    caption.textContent = forms.estimatePlots[plot];
    picture.draw({ path, query, saveAs: `${study.name} ${plot}.png` }, `Picture: ${plot} of ${output}`);
  }

  function showChosenOutput() {
    fill(chosenOutput, outputView(answer.results[chooser.control.selectedIndex], areInputsTied(study)));
    draw();
  }

  function showAnswer() {
    const { results, warnings } = answer;
    const names = results.map(({ name }) => name);
    const preferredOutput = names.includes(chooser.value) ? chooser.value : study.goal?.output;
    chooser.setChoices(names);
    chooser.value = preferredOutput;
    chooserBar.hidden = results.length === 1;
    const rows = results.map((result) => [result.name, bounded(result), bounded(result.spread)]);
    plots.querySelector("[value=bands]").parentElement.hidden = !hasSeries(results);
    fill(
      place,
      study.runs.pending > 0 && el("p.muted", `So far, with ${count(study.runs.pending, "run")} still pending.`),
      renderWarnings(omitGoalWarnings(warnings)),
      results.length > 1 && table("Outputs", ["Output", "Mean", "Std. deviation"], rows),
    );
    [waiting.hidden, found.hidden] = [true, false];
    showChosenOutput();
  }

  const createTask = (request) => async (signal) => {
    answer = await json(request, signal).catch((error) => {
      waiting.hidden ||= !signal.aborted;
      throw error;
    });
    asked = request;
    showAnswer();
    onEstimate();
  };

  const form = actionForm({
    verb: "Estimate",
    replaces: true,
    content: el("div.fields", elementsOf(fields)),
    request: () => ({ path, query: query() }),
    run: (request) =>
      loader.submit(createTask(request)).catch((error) => {
        if (error.name !== "AbortError") loader.refresh(); // the refused request may have aborted one
        throw error;
      }),
  });
  chooser.control.addEventListener("change", showChosenOutput);
  const plots = switcher("Picture", Object.fromEntries(kinds.map((kind) => [kind, kind])), (kind) => {
    plot = kind;
    draw();
  });
  const saveAnswer = () => save(new Blob([JSON.stringify(answer, null, 2)]), `${study.name} answers.json`);
  fill(
    found,
    place,
    chooserBar,
    chosenOutput,
    el("div.stack.section", plots, caption, picture),
    el("details.section", el("summary", "Other quantiles and probabilities"), form),
    el("div.row", button("Save the answers", saveAnswer)),
  );

  function update(latestStudy) {
    const goneOutputs = study.outputs.filter((output) => !latestStudy.outputs.includes(output));
    const haveOutputsChanged = String(study.outputs) !== String(latestStudy.outputs);
    study = latestStudy;
    if (haveOutputsChanged) updateOutputs(goneOutputs);
    if (!study.runs.done) {
      loader.reset();
      [hasLoaded, found.hidden, waiting.hidden, waiting.textContent] = [false, true, false, WAITING];
    } else if (!hasLoaded || goneOutputs.length) {
      [hasLoaded, waiting.textContent] = [true, "Fitting the results…"];
      loader.load(createTask({ path, query: asked && Object.keys(asked.query).length ? query() : {} }));
    } else loader.refresh();
  }
  return { element: el("div.stack", waiting, loader.notice, found), update };
}
