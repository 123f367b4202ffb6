// A study's runs: as a file to work from, and as a table.

import { json, studyPath } from "../common/api.js";
import { badge, button, el, fill, table } from "../common/dom.js";
import { createLoader } from "../common/loading.js";
import { count, grouped, spellingOf } from "../common/numbers.js";
import { switcher } from "../common/switcher.js";
import { downloadForm, formatField } from "../forms/download.js";
import { announceChange, choiceField, trackEdits } from "../forms/fields.js";
import { titleOf } from "../forms/variables.js";
import { createRemovalPart } from "./corrections.js";
import { isAtWork } from "./summary.js";

const STATES = { pending: "Pending", done: "Done", failed: "Failed" };
const PAGE_ROWS = 10;

export const runsRequest = (id, query) => ({ path: studyPath(id, "/runs"), query });

/** The rows with each cell as text. */
export function spelledRows(rows) {
  const spellings = rows[0]?.map((_, j) => spellingOf(rows.map((row) => row[j])));
  return rows.map((row) => row.map((value, j) => spellings[j](value)));
}

export function runsDownloadPart(study) {
  const status = choiceField("status", [...Object.entries(STATES), [undefined, "All"]], { label: "Runs" });
  const format = formatField();
  const note = el("p");
  const edits = trackEdits({ status });
  const form = downloadForm({
    verb: "Download",
    content: el("div.fields", status.element, format.element),
    request: () => ({
      ...runsRequest(study.id, { status: status.value, format: format.value }),
      saveAs: `${study.name} ${status.value ?? "all"} runs.${format.value}`,
    }),
  });

  function update(news) {
    const { pending, total } = news.runs;
    edits.setUnedited({ status: pending ? "pending" : undefined });
    study = news;
    form.hidden = !total;
    if (pending)
      note.textContent = `Run your model on ${pending === total && total > 1 ? "these" : "the"} ${count(pending, "pending run")}.`;
    else if (total) note.textContent = "No run is pending.";
    else note.textContent = isAtWork(study) ? "The first runs are being chosen." : "This study has no runs.";
    announceChange(form);
  }
  return { element: el("div.stack", note, form), update };
}

export function createRunsTablePart(study, reload) {
  const [container, position] = [el("div"), el("span.muted")];
  const loader = createLoader(container, position);
  const removal = createRemovalPart(study, reload);
  const createPager = (text, step) => button(text, () => showPage(status, offset + step), ".small.repeatable");
  const [previous, next] = [createPager("Previous", -PAGE_ROWS), createPager("Next", PAGE_ROWS)];
  let [status, offset] = ["total", 0];

  async function loadPage(signal) {
    const runCount = study.runs[status];
    if (offset >= runCount) offset = 0;
    const query = { status: status in STATES ? status : undefined, offset, limit: PAGE_ROWS };
    const runs = runCount && (await json(runsRequest(study.id, query), signal));
    const rowCount = runs ? runs.points.length : 0;
    const focusedLabel = container.contains(document.activeElement) && document.activeElement.ariaLabel;
    removal.discardCheckboxes();
    fill(container, rowCount > 0 && renderRunsTable(runs, removal.createCheckbox));
    [...container.querySelectorAll("input")].find((each) => each.ariaLabel === focusedLabel)?.focus();
    position.textContent = rowCount
      ? `${grouped(offset + 1)} to ${grouped(offset + rowCount)} of ${grouped(runCount)}`
      : "None.";
    previous.hidden = next.hidden = runCount <= PAGE_ROWS;
  }

  function showPage(newStatus, newOffset) {
    if (newOffset < 0 || (newOffset > 0 && newOffset >= study.runs[newStatus])) return;
    [status, offset] = [newStatus, newOffset];
    loader.load(loadPage);
  }

  const filter = switcher("Show runs", { total: "All", ...STATES }, (newStatus) => showPage(newStatus, 0));
  const pager = el("div.row.apart", position, el("div.row", previous, next));
  return {
    element: el("div.stack", filter, loader.notice, container, pager, removal.element),
    update(latestStudy) {
      study = latestStudy;
      removal.update(study);
      loader.load(loadPage);
    },
  };
}

function renderRunsTable({ columns, units, points, status, reasons, identifiers = {} }, createCheckbox) {
  const header = columns.map((name, j) => titleOf({ name, unit: units?.[j] }));
  const rows = spelledRows(points).map(([, ...cells], i) => [
    el("label.selectable", createCheckbox(points[i][0]), String(points[i][0])),
    [badge(status[i]), reasons[i] && el("p.hint", reasons[i])],
    ...Object.values(identifiers).map((column) => column[i]),
    ...cells,
  ]);
  return table("Runs", header.toSpliced(1, 0, "status", ...Object.keys(identifiers)), rows);
}
