// What the service says of its requests, from which the forms are made.

import { json } from "./api.js";
import { byId } from "./dom.js";
import { createNotice, retryTransient } from "./loading.js";

const notice = byId("fault").appendChild(createNotice());

export const forms = await retryTransient(() => json({ path: "/static/forms.json" }), notice).catch((error) => {
  notice.report(error, " Reload the page to try again.");
  throw error;
});
