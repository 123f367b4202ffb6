// Renaming a study, changing its goal, starting another like it, and deleting it.

import { send, studyPath } from "../common/api.js";
import { button, el } from "../common/dom.js";
import { count } from "../common/numbers.js";
import { visit } from "../common/router.js";
import { actionForm } from "../forms/action.js";
import { announceChange, elementsOf, trackEdits, valuesOf } from "../forms/fields.js";
import { namingFields } from "./creation.js";
import { goalField } from "./goal.js";
import { labelsOf } from "./summary.js";

export function settingsPart(study, reload, renameElement) {
  const path = studyPath(study.id);
  const fields = { ...namingFields(), goal: goalField(() => study.outputs) };

  const edits = trackEdits(fields);

  /** Only the edited fields, so that a colleague's change to another is not reverted. */
  function getChanges() {
    const { name, labels = [], goal = null } = valuesOf(fields);
    const areLabelsUnchanged = String(labels) === String(labelsOf(study)); // labels by name then stay so
    const values = { name, labels: areLabelsUnchanged ? undefined : labels, goal };
    return Object.fromEntries([...edits.names].map((field) => [field, values[field]]));
  }

  const form = actionForm({
    verb: "Save changes",
    content: el("div.fields", elementsOf(fields)),
    request: () => ({ method: "PATCH", path, json: getChanges() }),
    async run(request) {
      await send(request);
      const isEditedSince = JSON.stringify(getChanges()) !== JSON.stringify(request.json);
      if (!isEditedSince) edits.names.clear();
      await reload();
      if (isEditedSince || edits.names.size) return;
      editor.open = false;
      editor.firstChild.focus();
    },
  });
  const editor = el("details", el("summary", "Change its name, labels or goal"), form);
  const removal = actionForm({
    verb: "Delete the study",
    kind: ".danger",
    request: () => ({ method: "DELETE", path }),
    async run(request) {
      if (!confirm(`Delete “${study.name}” with its ${count(study.runs.done, "result")}? This cannot be undone.`))
        return;
      await send(request);
      visit("#/studies");
    },
  });

  function startAnother() {
    const { d, n, variables, constraints, correlation, params } = study.recipe;
    visit("#/studies", { d, n, variables, constraints, correlation, params, goal: study.goal });
  }

  function editGoal() {
    editor.open = true;
    fields.goal.control.focus();
  }

  function update(news) {
    study = news;
    edits.setUnedited({ ...study, labels: labelsOf(study) });
    announceChange(form);
  }
  return {
    element: el(
      "div.stack",
      editor,
      renameElement,
      el("div.row.apart", !study.data_set_rows && button("Start another like it", startAnother), removal),
    ),
    update,
    editGoal,
  };
}
