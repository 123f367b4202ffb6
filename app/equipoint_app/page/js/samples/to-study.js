// From a finished sample to the study that keeps its results.

import { json, samplePath, studyPath } from "../common/api.js";
import { el, fill } from "../common/dom.js";
import { when } from "../common/numbers.js";
import { visit } from "../common/router.js";
import { actionForm } from "../forms/action.js";
import { announceChange, choiceField, textField } from "../forms/fields.js";
import { createAndOpen } from "../studies/creation.js";
import { createUploadForm } from "../studies/results.js";
import { studyItem } from "../studies/summary.js";

const EXTENSION_NOTE = "The earlier rows are the runs of a study. Results for the new rows can join theirs.";

/** A search also finds a study that only mentions the id, so those are filtered out. */
async function listStudiesOf(sampleId, signal) {
  const pages = [await json({ path: "/studies", query: { search: sampleId } }, signal)];
  while (pages.at(-1).next) pages.push(await json({ path: pages.at(-1).next }, signal));
  return pages.flatMap((page) => page.studies).filter((study) => study.sample === sampleId);
}

/** The ids of the sets that `recipe` extends, nearest first. A deleted set ends the chain. */
async function listAncestorIds(recipe, signal) {
  if (!recipe?.extend) return [];
  const parent = await json({ path: samplePath(recipe.extend) }, signal).catch((error) => {
    if (error.status !== 404) throw error;
  });
  return [recipe.extend, ...(await listAncestorIds(parent?.recipe, signal))];
}

/** Studies may share a name. */
const describeStudy = ({ id, name, created_at }) => `${name} · ${when(created_at).textContent} · ${id.slice(0, 8)}`;

/** Uploads results for the points of the extension `sampleId`, to a study of its earlier rows that the user picks. */
function createExtensionUpload(sampleId) {
  const study = choiceField("study", [], { label: "Study", wide: true });
  const form = createUploadForm({
    fields: { study },
    buildTarget: () => ({ path: `/page${studyPath(study.value ?? "STUDY", "/results")}`, query: { sample: sampleId } }),
    onReceipt: (receipt, values) => visit(`#/studies/${values.study}`, { receipt }),
  });
  let isFirstList = true;
  study.control.addEventListener("input", validate);

  function validate() {
    study.control.setCustomValidity(study.value ? "" : "Choose the study that these results belong to.");
  }

  form.showStudies = (studies) => {
    study.setChoices([[undefined, "Choose a study"], ...studies.map((each) => [each.id, describeStudy(each)])]);
    // Later, a lone study may be a colleague's that outlived the chosen one.
    if (isFirstList && studies.length === 1) study.value = studies[0].id;
    isFirstList &&= !studies.length;
    validate();
    announceChange(form);
  };
  return form;
}

/** Its `refresh(signal)` lists the studies again. */
export function createStudyOffer({ id, recipe }) {
  const name = textField("name", { label: "Name of a new study", wide: true });
  name.control.required = true;
  const startForm = actionForm({
    verb: "Start a study",
    inline: true,
    content: name.element,
    request: () => ({ path: "/studies", json: { name: name.value, sample: id } }),
    run: createAndOpen,
  });
  const ownList = el("ul.listing", { "aria-label": "Studies of these points" });
  const earlierList = el("ul.listing", { "aria-label": "Studies of the earlier rows" });
  const upload = createExtensionUpload(id);
  const extension = el("div.stack", { hidden: true }, el("p", EXTENSION_NOTE), earlierList, upload);
  const about = "A study keeps your results as they come in, and gives the estimates, plots and report.";
  const element = el("div.stack", el("p.muted", about), ownList, extension, startForm);
  let ancestorIds, shownVersion;

  element.refresh = async (signal) => {
    ancestorIds ??= await listAncestorIds(recipe, signal);
    const lists = await Promise.all([id, ...ancestorIds].map((each) => listStudiesOf(each, signal)));
    const version = JSON.stringify(lists);
    if (version === shownVersion) return; // a redraw would drop the focus
    shownVersion = version;
    const [own, earlier] = [lists[0], lists.slice(1).flat()];
    fill(ownList, own.map(studyItem));
    fill(earlierList, earlier.map(studyItem));
    upload.showStudies(earlier);
    extension.hidden = !earlier.length;
  };
  return element;
}
