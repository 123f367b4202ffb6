// One sample, kept up to date. Others may cancel, restart or delete it at any time.

import { json, samplePath } from "../common/api.js";
import { button, card, el, facts, fill } from "../common/dom.js";
import { createLoader, createNotice, poll } from "../common/loading.js";
import { formatMessage, renderWarnings } from "../common/messages.js";
import { count, duration, when } from "../common/numbers.js";
import { progressBar } from "../common/progress.js";
import { visit } from "../common/router.js";
import { actionForm } from "../forms/action.js";
import { extendForm, improveForm } from "./children.js";
import { comparison } from "./comparison.js";
import { pointsDownload } from "./download.js";
import { plotForm } from "./plots.js";
import { qualityTable, verdict } from "./quality.js";
import { isActive, removal, remove } from "./removal.js";
import { createStudyOffer } from "./to-study.js";
import { selectPostedWarnings } from "./waiting.js";

const JOB_POLL_SECONDS = 0.25;
const REFRESH_SECONDS = 3;

function originOf({ effort, method, potential }) {
  if (effort === "none") return "not trained";
  return method ? `${potential}, ${method}` : "imported";
}

function factsOf({ id, recipe, rows, seconds, device, created_at }) {
  const parent = recipe.extend ?? recipe.improve;
  return facts(
    el("code", id),
    when(created_at),
    rows ? "rows of a data set" : originOf(recipe),
    recipe.method && seconds != null && `${duration(seconds)} on ${device}`,
    parent &&
      el("a", { href: `#/points/${parent}` }, recipe.extend ? "extends an earlier set" : "improves an earlier set"),
  );
}

function createFinishedCards(sample, studyOffer, removalForm) {
  const download = el("div.stack");
  const loader = createLoader();
  loader.load(async (signal) => fill(download, await pointsDownload(sample, signal)));
  return [
    card("Download the points", loader.notice, download),
    card("Bring back your results", studyOffer),
    card("More points, or better ones", extendForm(sample), !sample.rows && improveForm(sample)),
    card("Plots", plotForm(sample.id)),
    card(
      "This sample",
      el("details", el("summary", "Its whole recipe"), el("pre", JSON.stringify(sample.recipe, null, 2))),
      el(
        "div.row.apart",
        button("Integrate over it", () => visit("#/integrate", { sample: sample.id })),
        removalForm,
      ),
    ),
  ];
}

/**
 * `follow(signal)` keeps the view up to date until the signal aborts. `onChange(sample)` is called with each state that
 * is shown, and with undefined once the sample is deleted. `posted` is the response that created it, if this page did.
 */
export function createSampleView(id, { posted, onChange }) {
  const heading = el("h2", { tabindex: -1 }, "Sample");
  const [status, about] = [el("span", { role: "status" }), el("div")];
  const [state, body, cards] = [el("div.stack"), el("div.stack"), el("div.stack")];
  const cancelConflict = el("div", { role: "alert", hidden: true });
  const notice = createNotice(status, state);
  const progress = progressBar("Training");
  const header = el("div", el("div.row.apart", heading, status), about);
  const element = el("div.stack", el("section.card", header, notice, cancelConflict, state, body), cards);
  let shownSample, picture, studyOffer;
  let postedWarnings;

  const createRemovalForm = (sample) =>
    actionForm({
      verb: isActive(sample) ? "Cancel the job" : "Delete",
      kind: ".danger",
      request: () => removal(sample),
      async run() {
        try {
          if ((await remove(sample)) && !isActive(sample)) visit("#/points");
        } catch (error) {
          if (error.status !== 409) throw error;
          // Not in this form, which is removed when the job ends.
          fill(cancelConflict, renderWarnings([error.message])).hidden = false;
        }
      },
    });

  /** The picture outlasts the job, so that its points move on to their final positions. */
  function rebuildBody(sample) {
    const isFinished = sample.status === "finished";
    picture =
      isFinished || isActive(sample) ? (isActive(shownSample ?? {}) && picture) || comparison(sample) : undefined;
    studyOffer = isFinished ? createStudyOffer(sample) : undefined;
    if (isActive(sample)) cancelConflict.hidden = true;
    const summary = isFinished
      ? [verdict(sample.quality), el("details", el("summary", "All measures of quality"), qualityTable(sample))]
      : createRemovalForm(sample);
    fill(body, picture?.element, summary);
    fill(cards, isFinished && createFinishedCards(sample, studyOffer, createRemovalForm(sample)));
    if (isFinished) picture.finish(sample);
  }

  function showSample(sample) {
    if (JSON.stringify(sample) === JSON.stringify(shownSample)) return;
    const getPhase = (each) => each && (isActive(each) ? "active" : each.status);
    if (getPhase(sample) !== getPhase(shownSample)) rebuildBody(sample);
    shownSample = sample;
    heading.textContent = `${count(sample.recipe.n, "point")} in ${count(sample.recipe.d, "dimension")}`;
    if (status.textContent !== sample.status) fill(status, sample.status).className = `status ${sample.status}`;
    fill(about, factsOf(sample));
    progress.show(sample);
    fill(
      state,
      isActive(sample) && progress,
      sample.error && el("p.problem", formatMessage(sample.error)),
      renderWarnings([...(postedWarnings ?? []), ...sample.warnings]),
    );
    onChange(sample);
  }

  function showDeleted() {
    shownSample = picture = studyOffer = undefined;
    for (const part of [status, about, state, body, cards]) fill(part);
    status.className = "";
    onChange(undefined);
  }

  async function refresh(signal) {
    try {
      const wasActive = isActive(shownSample ?? {});
      if (wasActive) picture.preview((await json({ path: samplePath(id, "/preview") }, signal)).points);
      const query = wasActive ? { wait: JOB_POLL_SECONDS } : {};
      const sample = await json({ path: samplePath(id), query }, signal);
      if (posted) postedWarnings ??= selectPostedWarnings(posted, sample);
      showSample(sample);
    } catch (error) {
      if (error.status === 404) showDeleted();
      throw error;
    }
    await studyOffer?.refresh(signal);
  }

  function follow(signal) {
    const getSeconds = () => (isActive(shownSample) ? 0 : REFRESH_SECONDS);
    poll(refresh, { seconds: getSeconds, notice, signal });
  }

  if (posted) showSample(posted);
  return { element, heading, follow };
}
