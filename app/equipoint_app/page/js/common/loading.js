// Views that are loaded from the service. They retry a failed request, and are marked as stale until it succeeds.

import { Problem } from "./api.js";
import { button, el, fill } from "./dom.js";
import { formatProblem } from "./messages.js";

const RETRY_SECONDS = [1, 2, 4, 8, 15]; // after each consecutive failure; the last one repeats
const REFUSED_POLL_SECONDS = 3;

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1_000 * seconds));

async function waitUntilTabVisible() {
  if (!document.hidden) return;
  await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

/**
 * An alert for errors that belong to no form. `report(error, ...suffix)` shows one and marks `views` as stale, until
 * `clear()`.
 */
export function createNotice(...views) {
  const notice = el("p.problem", { role: "alert", hidden: true });
  const setStale = (isStale) => views.forEach((view) => view.classList.toggle("stale", isStale));
  notice.report = (error, ...suffix) => {
    if (error.name === "AbortError") return;
    if (!(error instanceof Problem)) throw error;
    const hasContent = views.some((view) => view.checkVisibility() && (view.innerText || view.querySelector("img")));
    const staleNote = hasContent && " What is shown is out of date.";
    const content = el("span", formatProblem(error), staleNote, ...suffix);
    // A screen reader announces each change, so a repeated error changes nothing.
    if (notice.hidden || content.textContent !== notice.textContent) fill(notice, content).hidden = false;
    setStale(true);
  };
  notice.clear = () => {
    notice.hidden = true;
    setStale(false);
  };
  return notice;
}

/** Resolves to the result of `task`, which must be safe to repeat. Any error but a transient one is thrown. */
export async function retryTransient(task, notice, signal) {
  for (let failureCount = 0; ; failureCount++) {
    try {
      const result = await task(signal);
      signal?.throwIfAborted();
      notice.clear();
      return result;
    } catch (error) {
      signal?.throwIfAborted();
      if (!error.isTransient) {
        if (failureCount) notice.hidden = true;
        throw error;
      }
      notice.report(error, " Trying again…");
      await sleep(RETRY_SECONDS[failureCount] ?? RETRY_SECONDS.at(-1));
      await waitUntilTabVisible();
      signal?.throwIfAborted();
      if (!notice.isConnected) throw error; // the view has been discarded
    }
  }
}

/** Repeats `step` until `signal` aborts. Between steps it sleeps `seconds`, a number or a function, and while the tab is hidden. */
export async function poll(step, { seconds, notice, signal }) {
  while (!signal.aborted) {
    try {
      await retryTransient(step, notice, signal);
      await sleep(typeof seconds === "function" ? seconds() : seconds);
    } catch (error) {
      notice.report(error);
      if (error.needsKey) return; // each step would ask for it again, and a new key reloads the page's views
      await sleep(REFUSED_POLL_SECONDS);
    }
    await waitUntilTabVisible();
  }
}

/**
 * Runs the task that fills `views`. A task is an async function of an abort signal, and aborts the one before it.
 *
 * - `load(task)` shows its errors in `notice`.
 * - `submit(task)` throws them, for a form to show. The task becomes the current one only if it succeeds.
 * - `refresh()` repeats the current task. Results may change faster than they are fitted, so it waits for a running one.
 * - `reset()` discards the current task.
 */
export function createLoader(...views) {
  const notice = createNotice(...views);
  const retryButton = button("Try again", refresh, ".quiet.small");
  const setBusy = (isBusy) => views.forEach((view) => (view.ariaBusy = isBusy ? "true" : null));
  let currentTask, controller, isRefreshQueued;

  async function submit(task) {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    isRefreshQueued = false;
    setBusy(true);
    try {
      await retryTransient(task, notice, signal);
      currentTask = task;
    } finally {
      if (!signal.aborted) {
        controller = undefined;
        setBusy(false);
        if (isRefreshQueued) refresh();
      }
    }
  }

  function load(task) {
    currentTask = task;
    return submit(task).catch((error) => {
      if (error.needsKey) document.addEventListener("keychange", refresh, { once: true });
      notice.report(error, !error.field && [" ", retryButton]); // an error in a field needs that field changed
    });
  }

  function refresh() {
    if (controller) isRefreshQueued = true;
    else if (currentTask) load(currentTask);
  }

  function reset() {
    controller?.abort();
    currentTask = controller = undefined;
    setBusy(false);
    notice.clear();
  }

  return { notice, load, submit, refresh, reset };
}
