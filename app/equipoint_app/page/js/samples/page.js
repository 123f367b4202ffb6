// The Points page: the form, and the sample that the address names.

import { json } from "../common/api.js";
import { byId, fill } from "../common/dom.js";
import { createLoader } from "../common/loading.js";
import { recipeForm } from "./recipe-form.js";
import { createSampleView } from "./sample.js";

export function pointsPage() {
  const form = recipeForm();
  const recipeLoader = createLoader();
  byId("request").append(recipeLoader.notice, form);
  let current = {};

  /** `values` are the form's, if it made this sample. Otherwise the sample's recipe is loaded into the form. */
  function openSample(id, { posted, values } = {}) {
    let sample;
    const updateForm = () => values && form.describes(sample, values);

    async function loadRecipe(signal) {
      values = form.showRecipe(await json({ path: `/page/requests/${encodeURIComponent(id)}` }, signal));
      updateForm();
    }

    function onChange(latestSample) {
      if (latestSample && !sample && !values) recipeLoader.load(loadRecipe);
      sample = latestSample;
      updateForm();
    }

    recipeLoader.reset();
    form.edits.names.clear();
    form.describes(undefined);
    current = { id, view: id && createSampleView(id, { posted, onChange }) };
    byId("welcome").hidden = Boolean(id);
    fill(byId("sample"), current.view?.element);
    current.view?.heading.focus();
  }

  return ({ id, carried, signal }) => {
    if (!id || id !== current.id || carried) openSample(id, carried);
    current.view?.follow(signal);
  };
}
