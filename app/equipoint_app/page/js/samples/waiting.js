// Waits for a sample that another task needs.

import { json, Problem, samplePath } from "../common/api.js";
import { el, fill } from "../common/dom.js";
import { createNotice, retryTransient } from "../common/loading.js";
import { renderWarnings } from "../common/messages.js";
import { progressBar } from "../common/progress.js";
import { isActive } from "./removal.js";

const POLL_SECONDS = 0.5;

/** Shows the job's progress in `container`, and resolves to the finished sample. */
export async function waitUntilFinished(sample, container, signal) {
  const [progress, warnings] = [progressBar("Training"), el("div.stack")];
  const notice = createNotice(progress);
  const request = { path: samplePath(sample.id), query: { wait: POLL_SECONDS } };
  fill(container, notice, progress, warnings);
  while (isActive(sample)) {
    progress.show(sample);
    fill(warnings, renderWarnings(sample.warnings));
    sample = await retryTransient(() => json(request, signal), notice, signal);
  }
  if (sample.status !== "finished") throw new Problem({ field: "n", detail: sample.error ?? "The job was cancelled." });
  return sample;
}

/** The warnings that only the response to a POST has, such as those about its file. */
export const selectPostedWarnings = (posted, stored) =>
  posted.warnings.filter((text) => !stored.warnings.includes(text));
