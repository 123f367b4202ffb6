// Sets of run numbers, held as sorted, disjoint [first, last] ranges and typed as `17, 18, 30-40`.

import { Unreadable } from "../forms/typed.js";

export function mergeRanges(ranges) {
  const merged = [];
  for (const [first, last] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const previous = merged.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else merged.push([first, last]);
  }
  return merged;
}

export function parseRanges(text) {
  const words = text.replace(/\s*(?:[-–]|\bto\b)\s*/g, "-").match(/[^\s,;]+/g) ?? [text];
  const ranges = words.map((word) => {
    // A leading zero is refused, since `1,024` would otherwise be runs 1 and 24.
    const [, first, last = first] = word.match(/^([1-9]\d{0,14})(?:-([1-9]\d{0,14}))?$/) ?? [];
    if (!first || +last < +first) throw new Unreadable(`“${word}” is neither a run number nor a range such as 30-40.`);
    return [+first, +last];
  });
  if (/(^|[^\d,])\d{1,3},\d{3}($|[^\d,])/.test(text))
    throw new Unreadable("A comma before three digits could group thousands. Leave it out, or put a space after it.");
  return mergeRanges(ranges);
}

export const formatRanges = (ranges) => ranges.map(([first, last]) => (first < last ? `${first}-${last}` : `${first}`));

export const includesRun = (ranges, run) => ranges.some(([first, last]) => first <= run && run <= last);

export const excludeRun = (ranges, run) =>
  ranges
    .flatMap(([first, last]) => [
      [first, Math.min(last, run - 1)],
      [Math.max(first, run + 1), last],
    ])
    .filter(([first, last]) => first <= last);
