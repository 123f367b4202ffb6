// Correcting a study: removing runs, and renaming or merging outputs.

import { json, send, studyPath } from "../common/api.js";
import { el, fill } from "../common/dom.js";
import { listed } from "../common/numbers.js";
import { actionForm } from "../forms/action.js";
import { announceChange, choiceField, textField } from "../forms/fields.js";
import { excludeRun, formatRanges, includesRun, mergeRanges, parseRanges } from "./run-ranges.js";

const REMOVAL_HINT =
  "Tick them above, or type numbers and ranges. To correct a value and keep its run, send it again with “Replace results that differ”.";

export const buildRemovalRequest = (id, ranges) => ({
  method: "DELETE",
  path: studyPath(id, "/runs"),
  query: formatRanges(ranges).map((range) => ["run", range]),
});

function describeRuns(ranges) {
  const isSingle = ranges.length === 1 && ranges[0][0] === ranges[0][1];
  return `${isSingle ? "run" : "runs"} ${listed(formatRanges(ranges))}`;
}

/** Asks first. Resolves to the confirmation to show, or to undefined if the user declines. */
export async function removeRuns({ id, name }, ranges) {
  if (!confirm(`Remove ${describeRuns(ranges)} from “${name}”, with any results? This cannot be undone.`)) return;
  await send(buildRemovalRequest(id, ranges));
  return el("p.receipt", `Removed ${describeRuns(ranges)}.`);
}

/** `createCheckbox(run)` gives a checkbox for a row of the table, which stays in step with the form's text. */
export function createRemovalPart(study, reload) {
  const runs = textField("run", {
    label: "Runs to remove",
    placeholder: "17, 18, 30-40",
    wide: true,
    read: parseRanges,
    write: (ranges) => formatRanges(ranges).join(", "),
  });
  runs.control.required = true;
  const outcome = el("div.stack", { "aria-live": "polite" });
  const getRanges = () => (Array.isArray(runs.value) ? runs.value : []);
  let checkboxes = new Map(); // of the rows on screen, by run number

  function updateCheckboxes() {
    for (const [run, checkbox] of checkboxes) checkbox.checked = includesRun(getRanges(), run);
  }

  function setRanges(ranges) {
    runs.value = ranges.length ? ranges : undefined;
    updateCheckboxes();
    announceChange(form);
  }

  function createCheckbox(run) {
    const onchange = ({ target }) =>
      setRanges(target.checked ? mergeRanges([...getRanges(), [run, run]]) : excludeRun(getRanges(), run));
    const checked = includesRun(getRanges(), run);
    checkboxes.set(run, el("input", { type: "checkbox", "aria-label": `Select run ${run}`, checked, onchange }));
    return checkboxes.get(run);
  }

  const form = actionForm({
    verb: "Remove runs",
    kind: ".danger",
    inline: true,
    content: runs.element,
    request: () => buildRemovalRequest(study.id, getRanges()),
    async run() {
      const submittedText = runs.control.value;
      fill(outcome);
      const receipt = await removeRuns(study, getRanges());
      if (!receipt) return;
      fill(outcome, receipt);
      if (runs.control.value === submittedText) setRanges([]);
      await reload();
    },
  });
  runs.control.addEventListener("input", updateCheckboxes);
  const element = el("div.stack.section", form, el("p.hint", REMOVAL_HINT), outcome);

  function update(latestStudy) {
    study = latestStudy;
    element.hidden = !study.runs.total;
  }
  return { element, update, createCheckbox, discardCheckboxes: () => (checkboxes = new Map()) };
}

export function createRenamePart(study, reload) {
  const output = choiceField("output", [], { label: "Output" });
  const newName = textField("rename", { label: "New name", suggest: () => study.outputs });
  newName.control.required = output.control.required = true;
  const outcome = el("div.stack", { "aria-live": "polite" });
  const form = actionForm({
    verb: "Rename",
    kind: "",
    inline: true,
    content: [output.element, newName.element],
    request: () => ({
      method: "PATCH",
      path: studyPath(study.id),
      json: { rename: { [output.value]: newName.value } },
    }),
    async run(request) {
      const [from, to] = [output.value, newName.value];
      const isMerge = from !== to && study.outputs.includes(to);
      fill(outcome);
      if (isMerge && !confirm(`Merge “${from}” into “${to}”? They cannot be separated again.`)) return;
      await json({ ...request, needsIdempotencyKey: true });
      if (newName.value === to) newName.value = undefined;
      fill(outcome, el("p.receipt", isMerge ? `Merged “${from}” into “${to}”.` : `Renamed “${from}” to “${to}”.`));
      await reload();
    },
  });
  const hint = el("p.hint", "The name of another output merges the two, if no run has both.");
  const element = el("details", el("summary", "Rename or merge an output"), el("div.stack", form, hint, outcome));

  function update(latestStudy) {
    study = latestStudy;
    element.hidden = !study.outputs.length;
    output.setChoices(study.outputs);
    announceChange(form);
  }
  return { element, update };
}
