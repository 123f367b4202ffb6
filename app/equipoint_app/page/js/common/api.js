// Calls to the service. A request is plain data, {method, path, query, json, file, saveAs}, so that curl.js can spell it.
// One that is not safe to repeat, such as one that adds runs, also has `needsIdempotencyKey`.

import { askForKey, key } from "./key.js";

const READ_ONLY = "This key is read-only. Enter one that may make changes.";

const RETRYABLE_STATUSES = [408, 429]; // beside those from 500
const KEY_LIFETIME = 600_000; // milliseconds; an equal request after that is a new one, not a retry

// The idempotency keys of requests whose outcome is unknown. Sending one of them again then creates nothing new.
const unresolvedKeys = new Map();

/** `reason` is the message without the path of its `field`. */
export class Problem extends Error {
  constructor({ detail, field, position, status, needsKey = false }) {
    super(detail);
    const reason = field && detail.startsWith(`${field}: `) ? detail.slice(field.length + 2) : detail;
    const isTransient = status >= 500 || RETRYABLE_STATUSES.includes(status);
    Object.assign(this, { field, position, status, reason, isTransient, needsKey });
  }
}

export const samplePath = (id, rest = "") => `/samples/${encodeURIComponent(id)}${rest}`;

export const studyPath = (id, rest = "") => `/studies/${encodeURIComponent(id)}${rest}`;

/** `query` is an object or, to repeat a name, a list of [name, value] pairs. */
export function urlOf({ path, query = {} }) {
  const url = new URL(`.${path}`, location.href);
  for (const [name, value] of Array.isArray(query) ? query : Object.entries(query)) {
    if (value !== undefined) url.searchParams.append(name, typeof value === "object" ? JSON.stringify(value) : value);
  }
  return url;
}

/** Resolves to the response's `status` and `body`, as a blob. A `quiet` request never asks the user for a key. */
export async function send(request, signal) {
  const { ok, status, statusText, body } = await fetchResponse(request, signal);
  if (ok) return { status, body };
  const problem = await readJson(body, signal).catch(() => signal?.throwIfAborted());
  if (typeof problem?.detail !== "string")
    throw new Problem({ status, detail: `The service answered ${status} ${statusText}`.trim() });
  if (problem.field !== "Authorization") throw new Problem({ ...problem, status });
  const detail =
    status === 403 ? READ_ONLY : key() ? "The service does not know this key." : "This service needs a key.";
  if (!request.quiet && (await askForKey(detail))) return send(request, signal);
  throw new Problem({ status, detail, needsKey: true });
}

function getIdempotencyKey(identity) {
  if (!(unresolvedKeys.get(identity)?.expiresAt > Date.now())) {
    const value = crypto.getRandomValues(new Uint32Array(4)).join("-"); // `randomUUID` is missing on plain HTTP
    unresolvedKeys.set(identity, { value, expiresAt: Date.now() + KEY_LIFETIME });
  }
  return unresolvedKeys.get(identity).value;
}

/** It reads the whole body, since a connection can also break after the headers. */
async function fetchResponse(request, signal) {
  const { path, json, file, needsIdempotencyKey } = request;
  const payload = json ? JSON.stringify(json) : file;
  const identity = needsIdempotencyKey && JSON.stringify([path, json, file?.name, file?.size, file?.lastModified]);
  const headers = {};
  if (key()) headers.Authorization = `Bearer ${key()}`;
  if (json) headers["Content-Type"] = "application/json";
  if (needsIdempotencyKey) headers["Idempotency-Key"] = getIdempotencyKey(identity);
  try {
    const method = request.method ?? (payload ? "POST" : "GET");
    const response = await fetch(urlOf(request), { method, headers, body: payload, signal });
    const { ok, status, statusText } = response;
    const body = await response.blob();
    signal?.throwIfAborted();
    if (status < 500) unresolvedKeys.delete(identity);
    return { ok, status, statusText, body };
  } catch {
    signal?.throwIfAborted();
    const cause = file
      ? "The service is out of reach, or the file has changed; choose it again."
      : "The service is out of reach.";
    throw new Problem({ detail: cause, status: 503 });
  }
}

export async function readJson(body, signal) {
  const text = await body.text();
  signal?.throwIfAborted();
  try {
    return JSON.parse(text);
  } catch {
    throw new Problem({ detail: "The service’s response is not JSON.", status: 502 });
  }
}

export const blob = async (request, signal) => (await send(request, signal)).body;

export const json = async (request, signal) => readJson(await blob(request, signal), signal);
