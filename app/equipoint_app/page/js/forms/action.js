// A form that sends one request, offers its curl line, and puts each error by its field.

import { Problem } from "../common/api.js";
import { curlLine } from "../common/curl.js";
import { el, fill, prose } from "../common/dom.js";
import { addSubject, formatMessage, formatProblem } from "../common/messages.js";

/**
 * `request()` gives the request as it stands, and `run(request, signal)` sends it. While it runs, the button does
 * nothing, unless `replaces` lets a new request abort the old. `inline` puts the button beside the fields.
 * The form's `setLocked(isLocked)` also disables the button, for work that outlasts its request.
 */
export function actionForm({ verb, content = [], request, run, inline = false, replaces = false, kind = ".primary" }) {
  const submit = el(`button${kind}`, verb);
  const general = el("p.problem", { role: "alert", hidden: true });
  const curl = curlLine(verb.toLowerCase(), request);
  const body = inline ? el("div.bar", content, submit, curl) : [content, el("div.row", submit, curl)];
  const form = el("form", { novalidate: true, "aria-label": verb, oninput: curl.refresh }, body, general);
  let running, isLocked;

  // `disabled` would drop the keyboard's focus.
  const updateButton = () => (submit.ariaDisabled = isLocked || (running && !replaces) ? "true" : null);
  form.setLocked = (value) => {
    isLocked = value;
    updateButton();
  };
  form.clearProblems = () => {
    form.querySelectorAll(":scope > .problem, .field > .problem").forEach((place) => (place.hidden = true));
    form.querySelectorAll("[aria-invalid]").forEach((control) => control.removeAttribute("aria-invalid"));
  };
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (submit.ariaDisabled) return;
    running?.abort();
    const { signal } = (running = new AbortController());
    updateButton();
    form.clearProblems();
    try {
      const asked = request();
      const unread = [...form.elements].find((each) => each.validationMessage && !each.closest("form [hidden]"));
      if (unread) showAt(unread.closest(".field"), prose(unread.validationMessage));
      else await run(asked, signal);
    } catch (error) {
      if (signal.aborted || error.name === "AbortError") return;
      if (!(error instanceof Problem)) throw error;
      show(error, form, general);
    } finally {
      if (!signal.aborted) running = undefined;
      updateButton();
    }
  });
  return form;
}

document.addEventListener("keychange", () => {
  for (const form of document.forms) form.clearProblems?.();
});

function show(problem, form, general) {
  const owner = ownerOf(problem.field, form);
  if (!owner) return reveal(general, formatProblem(problem, form));
  const control = showAt(owner, formatMessage(addSubject(problem.reason), form));
  const [, line] = problem.field.split(".");
  if (control?.type === "textarea" && (problem.position || line)) {
    const { index = 0, 0: text = "" } = [...control.value.matchAll(/\S.*/g)][line ?? 0] ?? {};
    if (problem.position) control.setSelectionRange(index + problem.position - 1, index + problem.position);
    else control.setSelectionRange(index, index + text.length);
  }
}

/** Returns the field's control. */
function showAt(field, message) {
  field.closest("details")?.setAttribute("open", "");
  const control = field.querySelector(":scope > :is(input, select, textarea)");
  control?.setAttribute("aria-invalid", "true");
  control?.focus();
  reveal(field.querySelector(":scope > .problem"), message);
  return control;
}

function reveal(place, message) {
  fill(place, message).hidden = false;
  place.scrollIntoView({ block: "nearest" });
}

function pathOf(field) {
  const outer = field.parentElement.closest(".field");
  return [outer && pathOf(outer), field.dataset.name].filter(Boolean).join(".");
}

/** The outermost field with the longest path that the problem's path starts with. */
function ownerOf(path, form) {
  const shown = [...form.querySelectorAll(".field")].filter((field) => !field.closest("form [hidden]"));
  const owners = shown.filter((field) => `${path}.`.startsWith(`${pathOf(field)}.`));
  return owners.sort((a, b) => pathOf(b).length - pathOf(a).length)[0];
}
