// A finished sample's points as a file. An extension gives its new rows first.

import { json, Problem, samplePath } from "../common/api.js";
import { el } from "../common/dom.js";
import { count, grouped } from "../common/numbers.js";
import { downloadForm, formatField } from "../forms/download.js";
import { choiceField, elementsOf } from "../forms/fields.js";

/** How many rows came from the parent. If that is gone, the stages tell, unless the extension added several. */
async function earlierRows({ recipe, stages }, signal) {
  if (!recipe.extend) return 0;
  if (!recipe.adaptive) return stages.at(-2);
  try {
    return (await json({ path: samplePath(recipe.extend) }, signal)).recipe.n;
  } catch (error) {
    if (error instanceof Problem && error.status === 404) return 0;
    throw error;
  }
}

export async function pointsDownload(sample, signal) {
  const { id, recipe, stages } = sample;
  const earlier = await earlierRows(sample, signal);
  const span = (from, to, text) => [
    { offset: from, limit: to - from },
    text ?? `${grouped(from + 1)} to ${grouped(to)}`,
  ];
  const spans = [
    earlier > 0 && span(earlier, recipe.n, `The ${grouped(recipe.n - earlier)} new`),
    [undefined, `All ${grouped(recipe.n)}`],
    ...(stages.length > 1 ? stages.map((end, i) => span(stages[i - 1] ?? 0, end)) : []),
  ].filter(Boolean);
  const fields = {
    rows: choiceField("offset", spans, { label: "Rows" }),
    format: formatField(),
    unit: choiceField(
      "unit",
      [
        [undefined, "Your units"],
        [true, "The unit cube"],
      ],
      { label: "Coordinates" },
    ),
    dtype: choiceField(
      "dtype",
      [
        [undefined, "Full"],
        ["float32", "float32"],
      ],
      { label: "Precision" },
    ),
  };
  fields.rows.element.hidden = spans.length === 1;

  function request() {
    const [rows, format, unit, dtype] = Object.values(fields).map((field) => field.value);
    const part = rows ? `-rows-${rows.offset + 1}-to-${rows.offset + rows.limit}` : "";
    return {
      path: samplePath(id, "/points"),
      query: { format, unit, dtype, ...rows, rows: sample.rows ? true : undefined },
      saveAs: `${id}${part}.${format}`,
    };
  }

  return [
    earlier > 0 &&
      el(
        "p",
        `The first ${earlier === 1 ? "row is that" : `${count(earlier, "row")} are those`} of the earlier set. If you have run that set, you need only the new rows.`,
      ),
    downloadForm({ verb: "Download", inline: true, content: elementsOf(fields), request }),
  ];
}
