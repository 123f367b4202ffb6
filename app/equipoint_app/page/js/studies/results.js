// Bringing results back, in a file or one at a time, and the receipt for them.

import { json, Problem, studyPath } from "../common/api.js";
import { el, fill } from "../common/dom.js";
import { renderWarnings } from "../common/messages.js";
import { count } from "../common/numbers.js";
import { alternatives } from "../common/switcher.js";
import { actionForm } from "../forms/action.js";
import { announceChange, elementsOf, switchField, trackEdits, valuesOf } from "../forms/fields.js";
import { uploadFields } from "../forms/upload.js";
import { buildRemovalRequest, removeRuns } from "./corrections.js";
import { createOneResultPart } from "./one-result.js";
import { mergeRanges } from "./run-ranges.js";
import { runsRequest } from "./runs.js";

const FILE_HINT =
  "The downloaded file, with a column for each output. Leave a run empty until it is done, and write `failed` if it crashed.";
const MATCHED_BY = { run: "their run numbers", columns: "the values of the inputs", order: "their order" };

/**
 * `buildTarget()` gives the request's `path` and any further `query`. `fields` go before the file, and `switches` after
 * it, with their values in the query. `onReceipt(receipt, values)` gets the values of `fields` as they were submitted.
 */
export function createUploadForm({ fields = {}, switches = {}, buildTarget, onReceipt }) {
  const perFileFields = {
    upload: uploadFields("values", { label: "Results file", hint: FILE_HINT, example: "results.csv" }),
    replace: switchField("replace", { label: "Replace results that differ" }),
    ...switches,
  };
  const edits = trackEdits(perFileFields);
  const form = actionForm({
    verb: "Upload",
    content: el("div.fields", elementsOf({ ...fields, ...perFileFields })),
    request() {
      const [{ upload, ...flags }, { path, query }] = [valuesOf(perFileFields), buildTarget()];
      return { path, query: { ...query, ...flags, sheet: upload.sheet }, file: upload.file };
    },
    async run(request) {
      const values = valuesOf(fields);
      edits.names.clear();
      const receipt = await json(request);
      edits.setUnedited({}); // a switch that stayed on would change the next file's results unasked
      announceChange(form);
      await onReceipt(receipt, values);
    },
  });
  return form;
}

function receiptView({ recorded, failed, replaced, repeated, added, empty, matched_by, warnings: texts }) {
  const sentences = [
    `Saved ${count(recorded, "new result")}.`,
    failed && `Noted ${count(failed, "failed run")}.`,
    replaced && `Replaced ${count(replaced, "result")}.`,
    repeated && `Had ${count(repeated, "result")} already.`,
    added && `Added ${count(added, "run")}.`,
    empty && `Left ${count(empty, "empty row")} for later.`,
    `Rows were matched by ${MATCHED_BY[matched_by]}.`,
  ];
  return [el("p.receipt", sentences.filter(Boolean).join(" ")), renderWarnings(texts)];
}

export function createResultsPart(study, reload) {
  const outcome = el("div.stack", { "aria-live": "polite" });

  /** Added runs are appended, so they were the study's last when the receipt was written. */
  async function createUndoForm({ added, runs }) {
    const { points } = await json(runsRequest(study.id, { offset: runs.total - added, limit: added }));
    const ranges = mergeRanges(points.map(([run]) => [run, run]));
    return actionForm({
      verb: `Remove the ${added === 1 ? "added run" : count(added, "added run")}`,
      kind: ".danger",
      request: () => buildRemovalRequest(study.id, ranges),
      async run() {
        const receipt = await removeRuns(study, ranges);
        if (!receipt) return;
        fill(outcome, receipt);
        await reload();
      },
    });
  }

  async function showReceipt(receipt) {
    const [message] = fill(outcome, receiptView(receipt)).children;
    if (!receipt.added) return;
    // There is no retry, since a later removal would shift the offset. The table of runs can remove them too.
    const undoForm = await createUndoForm(receipt).catch((error) => {
      if (!(error instanceof Problem)) throw error;
    });
    if (undoForm && message.isConnected) outcome.append(undoForm);
  }

  const onReceipt = (receipt) => Promise.all([showReceipt(receipt), reload()]);
  const oneResult = createOneResultPart(study, onReceipt);
  const upload = createUploadForm({
    switches: { add: switchField("add", { label: "Add rows that are not yet runs" }) },
    buildTarget: () => ({ path: studyPath(study.id, "/results") }),
    onReceipt,
  });
  const forms = el("div.stack", alternatives("Results from", { "A file": upload, "Type them in": oneResult.element }));
  forms.addEventListener("submit", () => fill(outcome), { capture: true });

  function update(latestStudy) {
    study = latestStudy;
    oneResult.update(study);
  }
  return { element: el("div.stack", forms, outcome), update, showReceipt };
}
