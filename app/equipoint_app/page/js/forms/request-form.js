// A form with every field of a request's schema: the usual ones first, and the rest folded away.

import { el } from "../common/dom.js";
import { actionForm } from "./action.js";
import { EDITORS } from "./editors.js";
import { announceChange, trackEdits, valuesOf } from "./fields.js";
import { schemaField } from "./schema-field.js";
import { namesOf } from "./variables.js";

/**
 * `usual` maps the first fields to their looks, or to ready fields, and `omitted` lists those that are left out.
 * `request(values)` makes the request, and `onChange(values)` hears of each change. The other options are those of `actionForm`.
 */
export function requestForm(schema, { usual, omitted = [], request, onChange, ...action }) {
  const isKnown = (name) => usual[name]?.element || name in schema.properties;
  const first = Object.keys(usual).filter(isKnown);
  const rest = Object.keys(schema.properties).filter((name) => !(name in usual) && !omitted.includes(name));
  const names = () => namesOf({ d: fields.d?.value, variables: fields.variables.value });

  function make(name) {
    if (usual[name]?.element) return usual[name];
    return EDITORS[name]?.(name, { names, ...usual[name] }) ?? schemaField(name, schema.properties[name], usual[name]);
  }

  const fields = Object.fromEntries([...first, ...rest].map((name) => [name, make(name)]));
  const grid = (names) =>
    el(
      "div.fields",
      names.map((name) => fields[name].element),
    );
  const summary = el("summary", "More options");
  const more = el("details", { hidden: !rest.length }, summary, grid(rest));
  const content = el("div.stack", { oninput: update }, grid(first), more);
  const form = actionForm({ content, request: () => request(valuesOf(fields)), ...action });
  form.classList.add("request");

  function update() {
    // A list fixes the dimension, so `d` steps aside, and comes back as it was.
    if (fields.d)
      fields.d.element.hidden = [fields.variables, fields.bounds].some((each) => Array.isArray(each?.value));
    const folded = rest.filter((name) => fields[name].value !== undefined);
    summary.textContent = folded.length ? `More options (${folded.join(", ")})` : "More options";
    onChange?.(valuesOf(fields));
  }

  form.fields = fields;
  form.values = () => valuesOf(fields);
  form.edits = trackEdits(fields);
  form.showUnedited = (values) => {
    form.edits.setUnedited(values);
    more.open = rest.some((name) => values[name] !== undefined || form.edits.names.has(name));
    announceChange(content);
  };
  form.show = (values) => {
    form.edits.names.clear();
    form.clearProblems();
    form.showUnedited(values);
  };
  return form;
}
