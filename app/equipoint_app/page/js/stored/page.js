// The Stored page: one search through studies and samples. The address holds the search, and the lists stay live.

import { byId, el } from "../common/dom.js";
import { createNotice, poll } from "../common/loading.js";
import { rewriteAddress } from "../common/router.js";
import { forms } from "../common/schemas.js";
import { actionForm } from "../forms/action.js";
import { announceChange, choiceField, elementsOf, textField, valuesOf } from "../forms/fields.js";
import { schemaField } from "../forms/schema-field.js";
import { studiesListing } from "../studies/summary.js";
import { samplesListing } from "./samples.js";

const REFRESH_SECONDS = 2;

export function storedPage() {
  const filter = (name, label) =>
    schemaField(name, forms.recipe.properties[name], { label, hint: "", placeholder: "any" });
  const search = textField("search", { label: "Words", placeholder: "A name, label, variable or id", wide: true });
  const filters = {
    n: filter("n", "Points"),
    d: filter("d", "Dimension"),
    potential: filter("potential", "Potential"),
    status: choiceField("status", [[undefined, "any"], ...forms.statuses], { label: "Status" }),
  };
  const fields = { search, ...filters };
  const more = el("details", el("summary", "Filter the samples"), el("div.fields", elementsOf(filters)));
  const [studies, samples] = [studiesListing("No studies match."), samplesListing()];
  const notice = createNotice(studies.element, samples.element);
  let leaving, searching, submittedQuery;

  function keepListing(query) {
    submittedQuery = query;
    searching?.abort();
    searching = new AbortController();
    const signal = AbortSignal.any([leaving, searching.signal]);
    const load = () =>
      Promise.all([
        studies.load({ path: "/studies", query: { search: query.search } }, signal),
        samples.load({ path: "/samples", query }, signal),
      ]);
    rewriteAddress(`#/stored?${new URLSearchParams(query)}`.replace(/\?$/, ""));
    poll(load, { seconds: REFRESH_SECONDS, notice, signal });
  }

  const request = () => ({ path: "/samples", query: valuesOf(fields) });
  const run = ({ query }) => keepListing(query);
  const form = actionForm({ verb: "Search", inline: true, content: search.element, request, run });
  form.append(more);
  more.addEventListener("change", () => form.requestSubmit());
  byId("search").append(form, notice);
  byId("stored-studies").append(studies.element);
  byId("stored-samples").append(samples.element);

  return ({ query, signal }) => {
    leaving = signal;
    // Back at the same search, the fields keep what was typed since.
    const isSameSearch = submittedQuery && `${new URLSearchParams(query)}` === `${new URLSearchParams(submittedQuery)}`;
    if (isSameSearch) return keepListing(submittedQuery);
    for (const [name, { control }] of Object.entries(fields))
      control.value = query[name] ?? control.options?.[0].value ?? "";
    announceChange(more);
    more.open ||= Object.keys(valuesOf(filters)).length > 0;
    keepListing(valuesOf(fields));
  };
}
