// Typing in one run's results, as at a bench. The form moves on to the next pending run by itself.

import { json, studyPath } from "../common/api.js";
import { el, fill } from "../common/dom.js";
import { createLoader } from "../common/loading.js";
import { actionForm } from "../forms/action.js";
import { announceChange, elementsOf, numberField, switchField, textField, trackEdits } from "../forms/fields.js";
import { readNames, readNumber } from "../forms/typed.js";
import { runsRequest, spelledRows } from "./runs.js";

const NEARBY_RUNS = 10; // they show how many digits tell runs apart

const readResult = (text) => (text.toLowerCase() === "failed" ? null : readNumber(text));

/**
 * Resolves to the rows from that of run `number` on, or to none if there is no such run. Removed runs leave gaps in the
 * numbers, so it bisects the offsets. With no gap, its first request finds the run.
 */
async function fetchRowsFrom(study, number, signal) {
  let [low, high] = [0, Math.min(number, study.runs.total) - 1];
  for (let offset = high; low <= high; offset = (low + high) >> 1) {
    const { points } = await json(runsRequest(study.id, { offset, limit: NEARBY_RUNS }), signal);
    const found = points[0]?.[0] ?? Infinity;
    if (found === number) return points;
    if (found < number) low = offset + 1;
    else [low, high] = [Math.max(low, offset - (found - number)), offset - 1];
  }
  return [];
}

export function createOneResultPart(study, onReceipt) {
  const run = numberField("run", { label: "Run", whole: true });
  const naming = textField("outputs", { label: "Names of the outputs", read: readNames, wide: true });
  const replace = switchField("replace", { label: "Replace a result that differs" });
  const [inputs, outputGrid] = [el("p.muted"), el("div.fields")];
  const loader = createLoader(inputs);
  const edits = trackEdits({ run, naming });
  const outputFields = new Map(); // they outlast an update, with what is typed in them
  run.control.required = naming.control.required = true;

  const getOutputs = () => [...new Set(naming.value)];
  const isBlank = () => getOutputs().every((output) => outputFields.get(output).value === undefined);

  function showOutputs() {
    for (const output of getOutputs().filter((each) => !outputFields.has(each))) {
      outputFields.set(output, textField(output, { read: readResult, placeholder: "or “failed”" }));
      outputFields.get(output).control.required = true;
    }
    const elements = elementsOf(getOutputs().map((output) => outputFields.get(output)));
    if (elements.length !== outputGrid.children.length || elements.some((each, i) => each !== outputGrid.children[i]))
      fill(outputGrid, elements); // only then, since it would drop the focus
  }

  function showInputs(rows) {
    const [row] = spelledRows(rows);
    inputs.textContent = row ? study.columns.map((name, j) => `${name} = ${row[j + 1]}`).join(", ") : "";
  }

  async function loadNextPending(signal) {
    const { points } = await json(runsRequest(study.id, { status: "pending", limit: NEARBY_RUNS }), signal);
    run.value = points[0]?.[0];
    showInputs(points);
    announceChange(form);
  }

  async function loadChosenRun(signal) {
    const number = run.value;
    if (!Number.isInteger(number)) return;
    const rows = await fetchRowsFrom(study, number, signal);
    if (rows.length) showInputs(rows);
    else inputs.textContent = `The study has no run ${number}.`;
  }

  run.control.addEventListener("input", () => {
    inputs.textContent = "";
    loader.load(loadChosenRun); // which aborts a request for the next pending run
  });
  naming.control.addEventListener("input", showOutputs);

  function buildRequest() {
    const values = getOutputs().map((output) => [output, outputFields.get(output).value]);
    const json = { values: [{ ...Object.fromEntries(values), run: run.value }] };
    return { path: studyPath(study.id, "/results"), query: { replace: replace.value }, json };
  }

  const form = actionForm({
    verb: "Save the result",
    content: [naming.element, el("div.fields", run.element), inputs, outputGrid, replace.element, loader.notice],
    request: buildRequest,
    async run(request) {
      const receipt = await json(request);
      // What was typed while the request was in flight stays, with the run that it is for.
      if (JSON.stringify(buildRequest()) === JSON.stringify(request)) {
        for (const field of [run, replace, ...outputFields.values()]) field.value = undefined;
        edits.names.delete("run");
        inputs.textContent = "";
        outputGrid.querySelector("input").focus();
        loader.load(loadNextPending);
      }
      onReceipt(receipt); // not awaited, so that the next result can be saved at once
    },
  });

  function update(latestStudy) {
    study = latestStudy;
    const defaultNames = study.outputs.length ? study.outputs : [study.goal?.output ?? "result"];
    if (isBlank() && !edits.names.has("naming")) naming.value = defaultNames;
    showOutputs();
    if (!study.runs.total) return;
    // A run that is on screen stays, since its user may be at work on it.
    const shouldAdvance = !edits.names.has("run") && (run.value === undefined || (form.hidden && isBlank()));
    loader.load(shouldAdvance ? loadNextPending : loadChosenRun);
  }
  return { element: form, update };
}
