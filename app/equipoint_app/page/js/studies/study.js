// One study, kept up to date. Each part has `element`, and `update(study)` for when the study has changed.

import { json, studyPath } from "../common/api.js";
import { card, el, facts, fill } from "../common/dom.js";
import { createLoader, createNotice, poll } from "../common/loading.js";
import { renderWarnings } from "../common/messages.js";
import { grouped } from "../common/numbers.js";
import { setTitle } from "../common/router.js";
import { createAnswersPart } from "./answers.js";
import { createRenamePart } from "./corrections.js";
import { filesPart } from "./files.js";
import { goalView, omitGoalWarnings } from "./goal.js";
import { inputsView } from "./inputs.js";
import { createNextPart } from "./next.js";
import { createPredictionsPart } from "./predictions.js";
import { createResultsPart } from "./results.js";
import { createRunsTablePart, runsDownloadPart } from "./runs.js";
import { settingsPart } from "./settings.js";
import { factsOf, isAtWork, stateOf } from "./summary.js";

const REFRESH_SECONDS = 3;
const JOB_POLL_SECONDS = 0.5;
const RUN_STATES = ["done", "failed", "pending"];

function runsBar(runs) {
  const states = RUN_STATES.filter((state) => runs[state]);
  const stretch = (state) => {
    const part = el(`span.${state}`);
    part.style.flexGrow = runs[state];
    return part;
  };
  const words = states.map((state) => `${grouped(runs[state])} ${state}`);
  return runs.total > 0 && el("div.tally", el("div.runs-bar", states.map(stretch)), facts(...words));
}

/** `follow(signal, carried)` keeps it up to date until the signal aborts. It keeps its state between visits. */
export function studyView(id) {
  const heading = el("h1", { tabindex: -1 }, "Study");
  const [state, about, body] = [el("span", { role: "status" }), el("div.stack"), el("div.split")];
  const [files, postedWarnings] = [el("div.row"), el("div.stack")];
  const notice = createNotice(state, about, body);
  const goalLoader = createLoader();
  const back = el("a.back", { href: "#/studies" }, "All studies");
  const header = el("div.row.apart", el("div.row", heading, state), files);
  const top = el("section.card", header, notice, about, postedWarnings);
  let parts, shown, signal;
  let [requestCount, shownRequest] = [0, 0]; // responses can arrive out of order
  let nextPollTime = 0;

  function build(study) {
    const rename = createRenamePart(study, reload);
    parts = {
      files: filesPart(study),
      download: runsDownloadPart(study),
      results: createResultsPart(study, reload),
      next: createNextPart(study, { showStudy: showResponse, reload }),
      answers: createAnswersPart(study, loadGoalProgress),
      predictions: createPredictionsPart(study),
      table: createRunsTablePart(study, reload),
      rename,
      settings: settingsPart(study, reload, rename.element),
    };
    fill(files, parts.files.element);
    fill(
      body,
      el(
        "div.stack.steps",
        card("Get the runs", parts.download.element),
        card("Bring back results", parts.results.element),
        card("Ask for more runs", parts.next.element),
      ),
      el(
        "div.stack",
        card("Answers", parts.answers.element),
        parts.predictions.element,
        card("Runs", parts.table.element),
        card("Inputs", inputsView(study)),
        card("This study", parts.settings.element),
      ),
    );
  }

  function show(study) {
    if (JSON.stringify(study) === JSON.stringify(shown)) return;
    const before = shown;
    shown = study;
    if (!parts) build(study);
    if (!study.goal || !study.runs.done || study.progress?.current) goalLoader.reset();
    heading.textContent = study.name;
    fill(state, stateOf(study));
    fill(
      about,
      facts(...factsOf(study)),
      runsBar(study.runs),
      goalView(study, parts.settings.editGoal),
      goalLoader.notice,
      renderWarnings(omitGoalWarnings(study.warnings)),
    );
    const version = (each) => JSON.stringify([each?.updated_at, each?.runs]);
    const hasChanged = version(study) !== version(before);
    for (const part of hasChanged ? Object.values(parts) : [parts.next]) part.update(study);
  }

  function showResponse(study, requestNumber = ++requestCount) {
    if (requestNumber < shownRequest) return;
    shownRequest = requestNumber;
    setDeleted(false);
    show(study);
    if (!signal.aborted) setTitle(study.name);
  }

  function setDeleted(isDeleted) {
    for (const part of [state, files, about, postedWarnings, body]) part.hidden = isDeleted;
  }

  async function load(query, requestSignal) {
    const requestNumber = ++requestCount;
    try {
      showResponse(await json({ path: studyPath(id), query }, requestSignal), requestNumber);
    } catch (error) {
      if (error.status === 404) setDeleted(true);
      throw error;
    }
  }

  /** After a failure the poll takes over, since it retries. */
  function reload() {
    return load({}, signal).catch((error) => {
      notice.report(error);
      nextPollTime = 0;
    });
  }

  function loadGoalProgress() {
    if (shown.goal && !shown.progress?.current) goalLoader.load((taskSignal) => load({ fit: true }, taskSignal));
  }

  async function follow(visitSignal, { receipt, notes } = {}) {
    [signal, nextPollTime] = [visitSignal, 0];
    if (notes) fill(postedWarnings, renderWarnings(notes));
    async function step() {
      if (performance.now() < nextPollTime && !isAtWork(shown)) return;
      nextPollTime = 0;
      await load({}, visitSignal);
      nextPollTime = performance.now() + 1_000 * REFRESH_SECONDS;
      if (receipt) parts.results.showReceipt(receipt);
      receipt = undefined;
    }
    await poll(step, { seconds: JOB_POLL_SECONDS, notice, signal });
  }

  return { element: el("div.stack", back, top, body), heading, follow };
}
