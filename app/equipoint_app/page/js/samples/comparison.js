// The picture of a sample: its points as they spread out, and then beside Sobol' and random points.

import { json, samplePath } from "../common/api.js";
import { button, el, fill } from "../common/dom.js";
import { createLoader } from "../common/loading.js";
import { count, scientific } from "../common/numbers.js";
import { choiceField } from "../forms/fields.js";
import { titleOf, variablesOf } from "../forms/variables.js";
import { setsOf } from "./quality.js";
import { scatter } from "./scatter.js";

const TRANSITION_MILLISECONDS = 300;

/** With a correlation, each column of the cube feeds all the variables. */
const columnTitles = (recipe) =>
  variablesOf(recipe).map((variable, j) => (recipe.correlation ? `component ${j + 1}` : titleOf(variable)));

export function comparison({ id, recipe }) {
  const plots = Object.fromEntries(Object.entries(setsOf(recipe)).map(([set, title]) => [set, scatter(set, title)]));
  const squares = el("div.scatters.alone", plots.points.element);
  const controls = el("div.bar");
  const loader = createLoader(squares);

  function finish({ quality }) {
    const columns = [...columnTitles(recipe).entries()];
    const [across, up] = [choiceField("x", columns, { label: "Across" }), choiceField("y", columns, { label: "Up" })];
    up.value = Math.min(1, recipe.d - 1);
    controls.addEventListener("change", () => loader.load(loadSets));
    let sets;
    const replay = () => plots.points.moveTo(sets.points, 1_200, sets.input);

    async function loadSets(signal) {
      const query = { x: across.value, y: up.value };
      const answer = await json({ path: samplePath(id, "/comparison"), query }, signal);
      const alongLine = (rows) => (recipe.d === 1 ? rows.map(([x]) => [x]) : rows);
      sets = Object.fromEntries(Object.entries(answer).map(([set, rows]) => [set, alongLine(rows)]));
      const unseen = plots.points.isEmpty();
      squares.classList.remove("alone");
      fill(
        squares,
        Object.entries(plots).map(([set, plot]) => sets[set].length > 0 && plot.element),
      );
      for (const [set, plot] of Object.entries(plots)) {
        const error = quality.integration_error[set];
        plot.moveTo(sets[set], TRANSITION_MILLISECONDS);
        plot.note.textContent = error == null ? "" : `error ${scientific(error)}`;
      }
      if (unseen) replay();
      if (!controls.children.length) showControls();
    }

    function showControls() {
      fill(
        controls,
        recipe.d > 2 && [across.element, up.element],
        recipe.method && recipe.effort !== "none" && button("Replay from the start", replay),
        sets.points.length < recipe.n && el("span.muted", `The first ${count(sets.points.length, "point")} are drawn.`),
      );
    }

    loader.load(loadSets);
  }

  return {
    element: el("div.stack", loader.notice, squares, controls),
    preview: (points) => plots.points.moveTo(points, 250),
    finish,
  };
}
