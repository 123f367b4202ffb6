// A study's goal: the fields that state it, and how near the results have come.

import { button, el } from "../common/dom.js";
import { formatMessage } from "../common/messages.js";
import { withError } from "../common/numbers.js";
import { choiceField, elementsOf, group, numberField, setValues, textField, valuesOf } from "../forms/fields.js";
import { readNumber, timesTenTo } from "../forms/typed.js";

const KINDS = [
  [undefined, "No goal yet"],
  ["mean", "The mean"],
  ["above", "The chance above"],
  ["below", "The chance below"],
  ["quantile", "A quantile"],
];
const FIGURES = ["above", "below", "quantile"];
const USUAL_TOLERANCE = 0.05;

const kindOf = (goal) => goal && (FIGURES.find((name) => goal[name] != null) ?? "mean");

const percent = (share) => `${timesTenTo(2, share)}%`;

/** `outputs()` gives the names to suggest. */
export function goalField(outputs = () => []) {
  const kind = choiceField("", KINDS, { label: "What to find" });
  kind.element.classList.add("roomy");
  const fields = {
    above: numberField("above", { label: "Threshold" }),
    below: numberField("below", { label: "Threshold" }),
    quantile: numberField("quantile", { label: "Level", placeholder: "0.95" }),
    output: textField("output", { label: "Of the output", placeholder: "the only one", suggest: outputs }),
    tolerance: textField("tolerance", {
      label: "To within (%)",
      placeholder: String(timesTenTo(2, USUAL_TOLERANCE)),
      read: (text) => timesTenTo(-2, readNumber(text.replace("%", ""))),
      write: (share) => timesTenTo(2, share),
    }),
  };
  for (const name of FIGURES) fields[name].control.required = true;

  function showFields() {
    for (const [name, { element }] of Object.entries(fields)) {
      element.hidden = FIGURES.includes(name) ? name !== kind.value : !kind.value;
    }
  }

  kind.control.addEventListener("input", showFields);
  showFields();
  const hint = "With a goal, new runs go where they help it most, and the study tells you when to stop.";
  return {
    element: group("goal", { label: "Goal", hint }, el("div.fields", kind.element, elementsOf(fields))),
    control: kind.control,
    get value() {
      return kind.value && valuesOf(fields);
    },
    set value(goal) {
      kind.value = kindOf(goal ?? undefined);
      setValues(fields, goal ?? {});
      showFields();
    },
  };
}

function inWords(goal, outputs) {
  const output = goal.output ?? (outputs.length === 1 ? outputs[0] : "the output");
  const kind = kindOf(goal);
  if (kind === "mean") return `the mean of ${output}`;
  return kind === "quantile"
    ? `the ${goal.quantile} quantile of ${output}`
    : `the probability that ${output} is ${kind} ${goal[kind]}`;
}

/** The goal's own view reports why it cannot be judged, so other views leave that warning out. */
export const omitGoalWarnings = (warnings) =>
  warnings.filter((text) => !/^The goal (cannot|could not) be judged/.test(text));

export function goalView({ goal, outputs, progress }, edit) {
  const editor = button(goal ? "Change the goal" : "Set a goal", edit, ".quiet.small");
  if (!goal) return el("div.goal.row.apart", el("p.muted", "With a goal, the study tells you when to stop."), editor);
  const aim = `${inWords(goal, outputs)}, to within ${percent(goal.tolerance ?? USUAL_TOLERANCE)}`;
  const isKnown = progress?.estimate != null;
  return el(
    "div.goal",
    el("div.row.apart", el("p", el("strong", "Goal: "), aim), editor),
    isKnown && withError(progress.estimate, progress.error),
    progress &&
      el(
        "p.muted",
        progress.current ? formatMessage(progress.reason) : "More results have come in since this was worked out.",
      ),
  );
}
