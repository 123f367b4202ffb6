// An integral's answer, under the formula and the domain that it is of.

import { badge, el, facts, table } from "../common/dom.js";
import { renderWarnings } from "../common/messages.js";
import { count, grouped, listed, scientific, withError } from "../common/numbers.js";
import { createPlotView } from "../common/pictures.js";
import { variablesOf } from "../forms/variables.js";

const METHODS = { quadrature: "quadrature", sobol: "randomised Sobol’ points", sample: "a mean over the set" };

function measureOf({ bounds, variables, correlation, constraints, sample, d }) {
  if (bounds) return `Over ${listed(bounds.map(([from, to], j) => `x${j + 1} from ${from} to ${to}`))}`;
  if (Array.isArray(variables)) {
    return `Expectation over ${listed(variablesOf({ variables }).map((each) => `${each.name} (${each.distribution})`))}`;
  }
  const size = d ? ` in ${count(d, "dimension")}` : "";
  if (variables) return `Expectation over ${variables.distribution} variables${size}`;
  if (correlation === "brownian") return `Expectation over a path${size}`;
  if (sample) return "Over the stored set’s variables";
  return `${constraints ? "The mean over" : "Over"} the unit cube${size}`;
}

/** It names every field that was given, so that none changes the answer unseen. */
function domainOf(asked) {
  const { function: formula, bounds, variables, d, n, constraints, ...others } = asked;
  const spelled = (value) => (typeof value === "object" ? JSON.stringify(value) : value);
  return facts(
    measureOf(asked),
    constraints && `where ${constraints.join(" and ")}`,
    ...Object.entries(others).map(([name, value]) => `${name}: ${spelled(value)}`),
  );
}

function headline({ estimate, error, converged, method, evaluations }) {
  const state = converged ? badge("converged", "finished") : badge("not within the tolerance", "cancelled");
  return [
    el("div.row.apart", withError(estimate, error), state),
    facts("95% bound", `${count(evaluations, "evaluation")}, by ${METHODS[method] ?? method}`),
  ];
}

function overSets(results) {
  const rows = results.map(({ n, sample, estimate, error, reference, baselines }) => [
    el("a", { href: `#/points/${sample}` }, grouped(n)),
    withError(estimate, error, "td.bounded"),
    ...[reference && Math.abs(estimate - reference.estimate), baselines?.sobol, baselines?.random].map((x) =>
      scientific(x),
    ),
  ]);
  const { reference } = results[0];
  return [
    reference && [
      withError(reference.estimate, reference.error),
      facts(`The reference, by ${METHODS[reference.method]}`),
    ],
    table("Errors", ["Points", "Mean over the set", "Its error", "Sobol’", "Random"], rows),
  ];
}

export function answerCard(request, answer) {
  const results = answer.results ?? [answer];
  const formulas = [request.json.function].flat();
  const section = (formula, i) => {
    const own = results.filter((_, row) => row % formulas.length === i); // for each n in turn, each formula
    const figures = own[0].sample ? overSets(own) : headline(own[0]);
    return el("div.answer", el("h2", el("code", formula)), domainOf(request.json), figures);
  };
  const plot = Array.isArray(request.json.n) && createPlotView();
  if (plot) {
    const apiRequest = { ...request, query: { format: "png" }, saveAs: "errors.png" };
    plot.draw(apiRequest, "Error against the number of points", { path: "/page/integrals/plot", json: { results } });
  }
  const warnings = renderWarnings(results.flatMap((result) => result.warnings));
  return el("section.card", formulas.map(section), warnings, plot);
}
