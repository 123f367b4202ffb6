// The form that makes points. It shows the recipe of the set on screen, and can grow that set.

import { json } from "../common/api.js";
import { el } from "../common/dom.js";
import { count, grouped } from "../common/numbers.js";
import { visit } from "../common/router.js";
import { forms } from "../common/schemas.js";
import { switchField } from "../forms/fields.js";
import { requestForm } from "../forms/request-form.js";

const FROM_FILE = "The set on screen came from a file. This form makes new points for the variables below.";

const DOMAIN_FIELDS = ["d", "variables", "constraints", "correlation"];

const spelled = ({ keep, ...values }) => JSON.stringify(values);
const spaceOf = ({ d, variables, correlation }) => JSON.stringify([d, variables, correlation]);

export function recipeForm() {
  const keep = switchField("keep", { label: "Keep the points on screen" });
  const fromFile = el("p.muted", { hidden: true }, FROM_FILE);
  let shown = {}; // the sample on screen, and the form's values that describe it

  function offerToKeep(values) {
    const n = shown.sample?.status === "finished" ? shown.sample.recipe.n : Infinity;
    keep.element.hidden = !(values.n > n && spaceOf(values) === spaceOf(shown.values));
    if (keep.element.hidden) return;
    keep.control.labels[0].textContent = `Keep the ${count(n, "point")} on screen, and add ${grouped(values.n - n)}`;
  }

  function recipeOf({ keep: keeps, ...values }) {
    const { id, recipe } = shown.sample ?? {};
    if (keeps) {
      const { d, variables, correlation, constraints = recipe.constraints && [], ...rest } = values;
      return { extend: id, ...rest, constraints };
    }
    const isChild = recipe?.extend || recipe?.improve; // its id depends on its parent, which the form does not show
    return isChild && spelled(values) === spelled(shown.values) ? recipe : values;
  }

  const form = requestForm(forms.recipe, {
    verb: "Make points",
    usual: {
      n: { label: "Points", hint: "How many: `n`." },
      d: { label: "Dimension", hint: "How many inputs: `d`." },
      keep,
      variables: {},
      constraints: {},
      correlation: {},
      potential: { label: "Potential", hint: "How points repel." },
      effort: { label: "Effort", hint: "How long to train; none gives Sobol’ points." },
    },
    omitted: ["extend", "improve"],
    onChange: offerToKeep,
    request: (values) => ({ path: "/samples", json: recipeOf(values) }),
    async run(request) {
      const values = form.values();
      const posted = await json(request);
      visit(`#/points/${posted.id}`, { posted, values });
    },
  });

  /** `values` are the form's own, as they were when they described this sample. */
  form.describes = (sample, values) => {
    if (sample?.id !== shown.sample?.id) keep.value = sample?.recipe.extend;
    shown = { sample, values };
    fromFile.hidden = !sample || Boolean(sample.recipe.method && !sample.rows);
    offerToKeep(form.values());
    form.dispatchEvent(new Event("input"));
  };
  /** Fills the fields that the user has not edited. Returns the values that describe `recipe` itself. */
  form.showRecipe = (recipe) => {
    const editedNames = form.edits.names;
    // These depend on each other: the recipe's variables would hide a typed `d`, for example.
    if (DOMAIN_FIELDS.some((name) => editedNames.has(name))) DOMAIN_FIELDS.forEach((name) => editedNames.add(name));
    if (!editedNames.size) form.clearProblems();
    form.showUnedited(recipe);
    return { ...form.values(), ...Object.fromEntries([...editedNames].map((name) => [name, recipe[name]])) };
  };
  form.prepend(fromFile);
  form.show({ n: 256, d: 2 });
  return form;
}
