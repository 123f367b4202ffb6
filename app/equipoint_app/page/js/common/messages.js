// The service's errors and warnings in the page's own labels. As they arrive, they name the API's fields and calls.

import { el } from "./dom.js";

const toMap = (object) => new Map(Object.entries(object));

// Each replacement is the label of a control or a tab. A form's own labels take precedence.
const CONTROL_LABELS = toMap({
  "GET /samples": "Stored",
  "GET /studies": "Stored",
  "POST /samples": "Make points",
  adaptive: "Build it in stages",
  add: "Add rows that are not yet runs",
  bounds: "Bounds",
  constraints: "Constraints",
  correlation: "Correlation",
  d: "Dimension",
  effort: "Effort",
  extend: "Extend",
  goal: "Change the goal",
  "goal.output": "Change the goal",
  ignore: "Leave out",
  improve: "Improve",
  n: "Points",
  next: "Add runs",
  outputs: "Outputs",
  potential: "Potential",
  replace: "Replace results that differ",
  sample: "Stored set",
  sheet: "Sheet",
  variables: "Variables",
  weights: "Weights",
});
// The page's terms for the fields of an estimate.
const RESULT_TERMS = toMap({
  error: "bound",
  estimate: "a study’s Answers card",
  fit: "fit",
  mean: "the plain mean",
  r2: "R²",
  sd: "the runs’ standard deviation",
  sensitivity: "the table of variance shares",
  spread: "the standard deviation",
});
const PHRASES = [
  [/\b[Ss](?:et|end it with) (`(?:add|replace)`)/g, (match, name) => `${match[0] === "S" ? "T" : "t"}urn on ${name}`],
  [/\bset (`\w+`) to true\b/g, "turn on $1"],
  [/\bset (`\w+`) to false\b/g, "turn off $1"],
  [/`extend` the sample/g, "press `next`"], // the page estimates only from a study, which has no sample to extend
  [/\bsend its id as /g, "press "],
  [/\b(is|are) null\b/g, "$1 missing"],
  [/(?<!`)\b(?:GET|POST) \/(?:samples|studies)(?![\w/`])/g, "`$&`"],
  [/(?<!`)\bgoal\.output(?=:)/g, "`$&`"],
  // Advice that only a program can follow: a call on one resource, or a query parameter.
  [/(?:;|, or) [^;,]*`(?:[A-Z]+ \/\w+\/[^`]*|\w+=true)`[^;]*/g, ""],
];

/** The labels of the form's fields, by their names in the API. A name that the user typed is theirs, and stays. */
function collectLabels(form) {
  const labels = new Map();
  for (const field of form?.querySelectorAll(".field") ?? []) {
    const label = field.querySelector(":scope > :is(label, legend)")?.textContent;
    if (label && !labels.has(field.dataset.name)) labels.set(field.dataset.name, label);
  }
  for (const control of form?.querySelectorAll("textarea") ?? []) {
    for (const word of control.value.match(/\w+/g) ?? []) labels.set(word, null);
  }
  return labels;
}

/** Returns nodes. `form` is the form that the message concerns, if there is one. */
export function formatMessage(text, form) {
  const formLabels = collectLabels(form);
  function renderName(name) {
    const label = formLabels.has(name) ? formLabels.get(name) : CONTROL_LABELS.get(name);
    if (label) return el("q", label);
    return (!formLabels.has(name) && RESULT_TERMS.get(name)) || el("code", name);
  }
  const reworded = PHRASES.reduce((result, [pattern, replacement]) => result.replace(pattern, replacement), text);
  return reworded.split("`").map((part, i) => (i % 2 ? renderName(part) : part));
}

/** The field's path is often the subject of the cause, so the cause alone needs a pronoun. */
export const addSubject = (cause) =>
  cause.replace(/^(Input |(?=(is|has|does|must|should|needs|cannot|would) ))/, "It ");

/** For an error that is not shown by a field. The field's path becomes its label, or is left out. */
export function formatProblem({ field, reason }, form) {
  const hasLabel = collectLabels(form).get(field) || CONTROL_LABELS.has(field);
  const text = hasLabel ? `\`${field}\`: ${reason}` : addSubject(reason).replace(/^[a-z]+\b(?=[ ,])/, capitalize);
  return formatMessage(text.replace(/(?<![.?!])$/, "."), form);
}

const capitalize = (word) => word[0].toUpperCase() + word.slice(1);

export const renderWarnings = (texts = []) => [...new Set(texts)].map((text) => el("p.warning", formatMessage(text)));
