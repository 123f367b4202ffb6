// A small picture of a variable's distribution, which follows its fields as they are typed.

import { json, Problem } from "../common/api.js";
import { el, fill } from "../common/dom.js";
import { formatMessage } from "../common/messages.js";
import { count, listed, shortApart } from "../common/numbers.js";

const TYPING_PAUSE = 250; // milliseconds
const RETRY_DELAY = 3_000; // milliseconds
const MOST_BARS = 100;

/** `variable()` gives the variable as it stands. Only a figure on or near the screen asks the service. */
export function densityFigure(variable) {
  const element = el("figure.density");
  let [isVisible, drawn, timer] = [false];

  async function draw() {
    const asked = JSON.stringify(variable());
    if (!isVisible || asked === drawn) return;
    drawn = asked;
    try {
      const density = await json({ path: "/page/density", json: variable(), quiet: true });
      if (asked === drawn) fill(element, picture(density));
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      if (asked !== drawn) return;
      const reason = error.reason.replace(/^variable '.*?': /, "");
      fill(element, error.status === 422 && el("figcaption.hint", formatMessage(reason, element.parentElement)));
      if (!error.isTransient) return;
      drawn = undefined;
      scheduleDraw(RETRY_DELAY);
    }
  }

  function scheduleDraw(delay) {
    clearTimeout(timer);
    timer = setTimeout(draw, delay);
  }

  function onScroll(changes) {
    isVisible = changes.at(-1).isIntersecting;
    draw();
  }

  new IntersectionObserver(onScroll, { rootMargin: "100%" }).observe(element);
  return { element, refresh: () => scheduleDraw(TYPING_PAUSE) };
}

function picture({ shares, levels, are_labels, ends, usual_range }) {
  const tallest = Math.max(...shares);
  const bars = shares.slice(0, MOST_BARS).map((share) => {
    const bar = el("span");
    bar.style.height = `${(100 * share) / tallest}%`;
    return bar;
  });
  const caption = levels
    ? `${count(levels.length, are_labels ? "label" : "number")}: ${listed(levels, " · ")}`
    : `90% from ${shortApart(usual_range).join(" to ")}`;
  return [
    el(levels ? "div.bars.levels" : "div.bars", { role: "img", "aria-label": "Density" }, bars),
    ends &&
      el(
        "div.row.apart.hint",
        { "aria-hidden": "true" },
        shortApart(ends).map((end) => el("span", end)),
      ),
    el("figcaption.hint", caption),
  ];
}
