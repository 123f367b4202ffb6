// Cancelling a job, and deleting a sample.

import { samplePath, send } from "../common/api.js";

export const isActive = ({ status }) => status === "queued" || status === "running";

/** A job may end while it is shown as active, so cancelling is never a DELETE, which would take its finished set. */
export const removal = (sample) =>
  isActive(sample)
    ? { method: "POST", path: samplePath(sample.id, "/cancel") }
    : { method: "DELETE", path: samplePath(sample.id) };

/** Resolves to whether the user went through with it. */
export async function remove(sample) {
  const question = isActive(sample)
    ? `Cancel the job ${sample.id} for everyone who is waiting for it?`
    : `Delete the sample ${sample.id} for everyone who uses this service?`;
  if (!confirm(question)) return false;
  await send(removal(sample));
  return true;
}
