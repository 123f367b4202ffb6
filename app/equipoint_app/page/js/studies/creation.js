// The forms that start a study: from variables, from a data set, or from an archive.

import { json, samplePath } from "../common/api.js";
import { el, fill } from "../common/dom.js";
import { visit } from "../common/router.js";
import { forms } from "../common/schemas.js";
import { actionForm } from "../forms/action.js";
import { elementsOf, textField, valuesOf } from "../forms/fields.js";
import { requestForm } from "../forms/request-form.js";
import { readNames } from "../forms/typed.js";
import { uploadFields } from "../forms/upload.js";
import { thinFields, thinRequest } from "../samples/thin.js";
import { selectPostedWarnings, waitUntilFinished } from "../samples/waiting.js";
import { goalField } from "./goal.js";

export async function createAndOpen(request) {
  const { id } = await json({ ...request, needsIdempotencyKey: true });
  visit(`#/studies/${id}`);
}

export function namingFields() {
  const name = textField("name", { label: "Name of the study" });
  const labels = textField("labels", { label: "Labels", placeholder: "optional", read: readNames });
  name.control.required = true;
  for (const { element } of [name, labels]) element.classList.add("double");
  return { name, labels };
}

export function variablesStudyForm() {
  const form = requestForm(forms.recipe, {
    verb: "Start the study",
    usual: {
      ...namingFields(),
      variables: { label: "Inputs", hint: "What varies from run to run, in your own units." },
      constraints: {},
      correlation: {},
      goal: goalField(),
      n: { label: "First runs", hint: "You can add more later." },
      d: { label: "Inputs in all" },
    },
    omitted: ["extend", "improve"],
    request: (values) => ({ path: "/studies", json: values }),
    run: createAndOpen,
  });
  form.show({ n: 24, variables: [{}, {}] });
  return form;
}

export function dataStudyForm() {
  const about = { ...namingFields(), goal: goalField() };
  const picking = thinFields("First runs");
  const state = el("div.stack");
  picking.n.value = 24;
  return actionForm({
    verb: "Pick the runs",
    content: [el("div.fields", elementsOf([about.name, about.labels, ...Object.values(picking), about.goal])), state],
    request: () => thinRequest(valuesOf({ ...about, ...picking })),
    async run(request) {
      const study = valuesOf(about);
      const posted = await json(request);
      const notes = selectPostedWarnings(posted, await json({ path: samplePath(posted.id) }));
      await waitUntilFinished(posted, state).finally(() => fill(state));
      const { id } = await json({ path: "/studies", json: { ...study, sample: posted.id }, needsIdempotencyKey: true });
      visit(`#/studies/${id}`, { notes });
    },
  });
}

export function archiveForm() {
  const archive = uploadFields("body", { label: "Saved copy", example: "my.study", hasSheets: false });
  const request = () => ({ path: "/studies/import", file: archive.value.file });
  return actionForm({ verb: "Open it", kind: "", content: archive.element, request, run: createAndOpen });
}
