// What to estimate beyond the usual: which outputs, which quantiles, and which probabilities.

import { choiceField, numberField, numbersField, textField } from "../forms/fields.js";
import { rowsField, tupleField } from "../forms/rows.js";
import { readNames } from "../forms/typed.js";

const SIDES = ["above", "below"];

/** `outputs()` gives the study's outputs. `query()` gives the query of its estimate. */
export function questions(outputs) {
  const listOutputChoices = () => [[null, "each output"], ...outputs()];
  const thresholdRow = () =>
    tupleField([
      choiceField("", listOutputChoices(), { label: "That" }),
      choiceField("", SIDES, { label: "lies" }),
      numberField("", { label: "threshold" }),
    ]);
  const fields = {
    outputs: textField("outputs", { label: "Outputs", placeholder: "all", read: readNames, suggest: outputs }),
    quantiles: numbersField("quantiles", {
      label: "Quantile levels",
      placeholder: "0.05, 0.5, 0.95",
      fits: (x) => x > 0 && x < 1,
    }),
    thresholds: rowsField("thresholds", { label: "Probabilities", noun: "probability", makeRow: thresholdRow }),
  };

  function thresholdsOn(side) {
    const rows = fields.thresholds.value?.filter((row) => row[1] === side) ?? [];
    const thresholdsOf = (name) => rows.filter(([output]) => output === null || output === name).map((row) => row[2]);
    const byOutput = (fields.outputs.value ?? outputs()).map((name) => [name, thresholdsOf(name)]);
    if (rows.every(([output]) => output === null)) return rows.length ? thresholdsOf(null) : undefined;
    return Object.fromEntries(byOutput.filter(([, thresholds]) => thresholds.length));
  }

  const query = () => ({
    outputs: fields.outputs.value,
    quantiles: fields.quantiles.value,
    ...Object.fromEntries(SIDES.map((side) => [side, thresholdsOn(side)])),
  });

  /** Offers the study's present outputs. A question about one that is gone is dropped, not moved to another. */
  function updateOutputs(goneOutputs) {
    const isPresent = (output) => !goneOutputs.includes(output);
    fields.thresholds.value = fields.thresholds.value?.filter(([output]) => isPresent(output));
    const names = fields.outputs.value?.filter(isPresent);
    if (goneOutputs.length) fields.outputs.value = names?.length ? names : undefined;
  }
  return { fields, query, updateOutputs };
}
