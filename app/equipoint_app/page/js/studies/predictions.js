// Trying inputs on the fit, without running the model.

import { json, Problem, studyPath } from "../common/api.js";
import { card, el, fill, table } from "../common/dom.js";
import { createLoader } from "../common/loading.js";
import { renderWarnings } from "../common/messages.js";
import { count, predicted } from "../common/numbers.js";
import { alternatives } from "../common/switcher.js";
import { actionForm } from "../forms/action.js";
import { downloadForm } from "../forms/download.js";
import { uploadFields } from "../forms/upload.js";
import { onePointForm } from "./one-point.js";
import { runsRequest } from "./runs.js";

const SPANNED_RUNS = 500; // their range is that of the sliders
const MAX_SHOWN_ROWS = 50;

/** A browser cannot read a chosen file again once it has changed on disk, so each request sends this copy. */
async function copyToMemory(file) {
  const content = await file.arrayBuffer().catch(() => {
    throw new Problem({ field: "points", detail: "The file has changed; choose it again." });
  });
  return new File([content], file.name);
}

function renderPredictions({ results, warnings }, csvRequest) {
  const { length: rowCount } = results[0].values;
  const renderCells = (i) => results.map(({ values, errors }) => predicted(values[i], errors[i], "td.bounded"));
  const rows = Array.from({ length: Math.min(rowCount, MAX_SHOWN_ROWS) }, (_, i) => [i + 1, ...renderCells(i)]);
  return [
    renderWarnings(warnings),
    table("Predictions", ["Row", ...results.map((result) => result.name)], rows),
    downloadForm({ verb: `Save ${count(rowCount, "row")} as CSV`, kind: "", request: () => csvRequest }),
  ];
}

/** Its `refresh()` predicts for the same file again. */
function createFileForm({ id, name }) {
  const upload = uploadFields("points", {
    label: "File of inputs",
    hint: "A row for each point. Of a workbook, the first sheet is read.",
    hasSheets: false,
    example: "inputs.csv",
  });
  const outcome = el("div.stack");
  const loader = createLoader(outcome);
  const form = actionForm({
    verb: "Predict for the file",
    replaces: true,
    content: upload.element,
    request: () => ({ path: studyPath(id, "/predict"), file: upload.value.file }),
    async run({ path, file: chosenFile }) {
      loader.reset();
      fill(outcome);
      const file = await copyToMemory(chosenFile);
      const csvRequest = { path: `/page${studyPath(id, "/predictions")}`, file, saveAs: `${name} predictions.csv` };
      await loader.submit(async (signal) =>
        fill(outcome, renderPredictions(await json({ path, file }, signal), csvRequest)),
      );
    },
  });
  return Object.assign(el("div.stack", form, loader.notice, outcome), { refresh: loader.refresh });
}

export function createPredictionsPart(study) {
  const [container, loader] = [el("div.stack"), createLoader()];
  const about = el("p.muted", "The fit predicts each output, with a 95% bound, and your model does not run.");
  const element = card("Try inputs", about, loader.notice, container);
  const fileForm = createFileForm(study);
  let pointForm;

  async function loadRanges(signal) {
    const { points } = await json(runsRequest(study.id, { limit: SPANNED_RUNS }), signal);
    if (pointForm) return pointForm.setRanges(points);
    pointForm = onePointForm(study, points);
    fill(container, alternatives("Inputs to try", { "One point": pointForm, "A file of points": fileForm }));
  }

  function update({ runs }) {
    element.hidden = !runs.done;
    if (element.hidden) return;
    loader.load(loadRanges);
    pointForm?.refresh();
    fileForm.refresh();
  }
  return { element, update };
}
