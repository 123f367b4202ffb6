// Sends an integral, and waits for any sets that must first be trained.

import { readJson, send } from "../common/api.js";
import { button, el, fill } from "../common/dom.js";
import { createNotice, retryTransient } from "../common/loading.js";
import { count } from "../common/numbers.js";
import { removal } from "../samples/removal.js";
import { waitUntilFinished } from "../samples/waiting.js";

const CANCEL_QUESTION =
  "This page has stopped waiting. Cancel the training too? It then stops for everyone who is waiting for these points.";
const STILL_TRAINING = "Stopped waiting. The training goes on, and “Integrate” picks it up again.";

/** Resolves to the `answer`, or to a `sample` that is still in training. */
async function postIntegral(request, signal) {
  const { status, body } = await send({ ...request, query: { wait: 0 } }, signal);
  return { [status === 202 ? "sample" : "answer"]: await readJson(body, signal) };
}

/** Resolves to the answer, or to undefined if the user stops waiting. `container` shows the progress. */
export async function integrate(request, container, replacedSignal) {
  const cancelController = new AbortController();
  const signal = AbortSignal.any([replacedSignal, cancelController.signal]);
  const [heading, state, notice] = [el("p", "Integrating…"), el("div.stack"), createNotice()];
  const cancelButton = button("Cancel", () => cancelController.abort(), ".danger");
  fill(container, el("section.card", el("div.row.apart", heading, cancelButton), notice, state));
  let hasJob = false;
  try {
    while (true) {
      const { answer, sample } = await retryTransient(() => postIntegral(request, signal), notice, signal);
      if (answer) return answer;
      hasJob = true;
      fill(heading, "Training ", el("a", { href: `#/points/${sample.id}` }, count(sample.recipe.n, "point")));
      await waitUntilFinished(sample, state, signal);
    }
  } catch (error) {
    if (replacedSignal.aborted) throw error;
    fill(container);
    if (!cancelController.signal.aborted) throw error;
  }
  // Equal requests share a job. One that is named in `sample` was never this request's, so it is left alone.
  const shouldCancel = hasJob && request.json.n !== undefined && confirm(CANCEL_QUESTION);
  if (shouldCancel) await cancelJobs(request);
  const outcome = shouldCancel ? "The integral was cancelled." : hasJob ? STILL_TRAINING : "Stopped waiting.";
  if (!replacedSignal.aborted) fill(container, el("section.card", el("p.muted", outcome)));
}

/** Each size has a job of its own, which a request for that size alone returns. */
async function cancelJobs(request) {
  for (const n of [request.json.n].flat().reverse()) {
    const { sample } = await postIntegral({ ...request, json: { ...request.json, n } });
    if (!sample) continue;
    await send(removal(sample)).catch((error) => {
      if (error.status !== 409) throw error; // it has just ended
    });
  }
}
