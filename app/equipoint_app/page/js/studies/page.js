// The Studies page: a new study and the latest ones, or the study that the address names.

import { button, byId, fill } from "../common/dom.js";
import { createNotice, poll } from "../common/loading.js";
import { alternatives } from "../common/switcher.js";
import { archiveForm, dataStudyForm, variablesStudyForm } from "./creation.js";
import { studyView } from "./study.js";
import { studiesListing } from "./summary.js";

const LATEST = { path: "/studies", query: { limit: 6 }, quiet: true };
const REFRESH_SECONDS = 5;
const BRIDGE = {
  name: "Footbridge",
  variables: [
    { name: "load", unit: "kN", distribution: "lognormal", mean: 40, cov: 0.2 },
    { name: "span", unit: "m", low: 8, high: 12 },
    { name: "depth", unit: "m", distribution: "triangular", low: 0.4, mode: 0.5, high: 0.7 },
  ],
  goal: { output: "stress", above: 60, tolerance: 0.05 },
  n: 24,
};
const MIXTURE = {
  name: "Coating",
  variables: [{ name: "resin", low: 0.3, high: 0.7 }, { name: "filler" }, { name: "solvent", high: 0.4 }],
  constraints: ["resin + filler + solvent == 1", "filler <= 0.6 * resin"],
  n: 24,
};

export function studiesPage() {
  const form = variablesStudyForm();
  const latest = studiesListing("None yet. Yours will be here when you come back.");
  const notice = createNotice(latest.element);
  const [sources, panels] = alternatives("Inputs from", {
    "Describe inputs": form,
    "Upload a data set": dataStudyForm(),
  });
  byId("new-study").append(sources, ...panels);
  byId("latest-studies").append(latest.element, notice);
  byId("open-archive").append(archiveForm());
  byId("study-examples").append(
    button("A bridge", () => prefill(BRIDGE), ".small"),
    button("A mixture", () => prefill(MIXTURE), ".small"),
  );
  let current = {};

  function prefill(values) {
    sources.querySelector("input").click();
    form.show(values);
    form.fields.name.control.focus();
  }

  return ({ id, carried, signal }) => {
    byId("studies-home").hidden = Boolean(id);
    byId("study").hidden = !id;
    if (!id) {
      if (carried) prefill(carried);
      return poll(() => latest.load(LATEST, signal), { seconds: REFRESH_SECONDS, notice, signal });
    }
    if (id !== current.id) {
      current = { id, view: studyView(id) };
      fill(byId("study"), current.view.element);
      current.view.heading.focus();
    }
    current.view.follow(signal, carried);
  };
}
