"""Each output's estimated distribution, with its runs and the statistics that were asked for."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from equipoint.common.rounding import rounded, written
from equipoint.estimation.results import Estimate, Statistic
from equipoint.plots import layout
from equipoint.plots.canvas import BLUE, GREY, INK, MUTED, ORANGE, PALE_BLUE
from equipoint.plots.outputs.panels import ALL_FAILED, Output, Subject, explain, shared_legend
from equipoint.plots.outputs.rulers import Ruler

MOST_OUTPUTS = 3
BINS = 41  # odd, so that a constant lies in the middle of one
MOST_RUNS = 1_000
MIN_ROW_INCHES = 9  # a narrower row of three panels is stacked
STATISTICS_INCHES = 3.2  # in a row; any narrower, and long values overlap their names
MOST_LISTED = 5  # quantiles, and as many probabilities
FARTHEST_THRESHOLD = 0.5  # of the values' range beyond them; one farther out would squeeze the curve


def draw(figure: Figure, subject: Subject) -> None:
    shown = subject.first(MOST_OUTPUTS)
    subject.headline(figure, "Estimated distribution", len(shown))
    rows = _add_panels(figure, len(shown))
    for (histogram, cumulative, figures), output in zip(rows, shown, strict=True):
        figures.set_axis_off()
        if not len(output.model.results):
            explain(histogram, output.title, ALL_FAILED)
            cumulative.set_axis_off()
            continue
        ruler = _ruler(output)
        for axes in (histogram, cumulative):
            ruler.lay(axes, "x", output.name, 5)
            axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
        _histogram(histogram, output, ruler)
        _cumulative(cumulative, output, ruler)
        _list_figures(figures, output.estimate)
    shared_legend(figure, 5)


def _add_panels(figure: Figure, output_count: int) -> Any:
    """Return the axes of each output's histogram, cumulative distribution and statistics: in a row, or else stacked."""
    if layout.get_max_width(figure) >= MIN_ROW_INCHES:
        layout.set_size(figure, 11, 3.1 * output_count + 1.1)
        plot_inches = (figure.get_figwidth() - STATISTICS_INCHES) / 2
        width_ratios = [plot_inches, plot_inches, STATISTICS_INCHES]
        return figure.subplots(output_count, 3, squeeze=False, width_ratios=width_ratios)
    layout.set_size(figure, 5, 7.6 * output_count + 1.4)
    return figure.subplots(3 * output_count, height_ratios=[1, 1, 0.9] * output_count).reshape(-1, 3)


def _ruler(output: Output) -> Ruler:
    estimate, size = output.estimate, output.model.size
    quantiles = [each.estimate for each in estimate.quantiles if each.estimate is not None]
    values = np.concatenate([output.model.curve, output.model.results, quantiles])
    low, high = float(values.min()) / size, float(values.max()) / size
    reach = FARTHEST_THRESHOLD * (high - low)
    thresholds = [each.threshold for each in estimate.above + estimate.below]
    near = [each for each in thresholds if low - reach <= each / size <= high + reach]
    return Ruler.of(values).covering(near)


def _histogram(axes: Any, output: Output, ruler: Ruler) -> None:
    edges = ruler.spaced(axes.xaxis, np.linspace(0, 1, BINS + 1))
    below = np.interp(edges[1:-1], ruler(output.model.curve), output.levels)
    chances = np.diff(below, prepend=output.levels[0], append=output.levels[-1])
    axes.stairs(chances, edges, fill=True, color=PALE_BLUE)
    axes.stairs(chances, edges, color=BLUE, linewidth=1.2)
    runs = _some_runs(output, ruler)
    axes.plot(runs, np.full(len(runs), -0.045 * chances.max()), "|", color=MUTED, ms=8, mew=0.6)
    axes.axvline(ruler(output.estimate.estimate), color=INK, linewidth=1, linestyle="--", label="mean")
    axes.set(ylim=(-0.09 * chances.max(), 1.08 * chances.max()), ylabel="probability of each bar")
    axes.set_title(output.title, parse_math=False)


def _cumulative(axes: Any, output: Output, ruler: Ruler) -> None:
    estimate, curve, runs = output.estimate, ruler(output.model.curve), _some_runs(output, ruler)
    left, right = axes.get_xlim()
    axes.plot(
        [left, *curve[:1], *curve, *curve[-1:], right], [0, 0, *output.levels, 1, 1], color=BLUE, label="estimate"
    )
    shares = np.arange(len(runs) + 1) / len(runs)
    axes.step([left, *runs, right], [*shares, 1], where="post", color=GREY, linewidth=1, zorder=1.9, label="runs")
    marks = {"markersize": 5, "capsize": 3, "linewidth": 1.2, "zorder": 3}
    if quantiles := estimate.quantiles:
        values, errors = ruler([(each.estimate, each.error) for each in quantiles]).T
        levels = [each.level for each in quantiles]
        axes.errorbar(values, levels, xerr=errors, fmt="o", color=INK, label="quantile, with 95% bound", **marks)
    if probabilities := estimate.above + estimate.below:
        places = ruler([each.threshold for each in probabilities])
        chances, errors = np.array([(each.estimate, each.error) for each in probabilities], float).T
        chances[: len(estimate.above)] = 1 - chances[: len(estimate.above)]
        places[(places < left) | (places > right)] = np.nan
        axes.vlines(places, 0, 1, color=ORANGE, linewidth=0.8, linestyle=":")
        axes.errorbar(places, chances, yerr=errors, fmt="s", color=ORANGE, label="threshold, with 95% bound", **marks)
    axes.set(ylim=(-0.04, 1.04), ylabel="probability of lying below", title="Cumulative")
    axes.grid()


def _some_runs(output: Output, ruler: Ruler) -> Any:
    """In order, and evenly thinned."""
    results = np.sort(output.model.results)
    return ruler(results[np.linspace(0, len(results) - 1, min(len(results), MOST_RUNS)).round().astype(int)])


def _list_figures(axes: Any, estimate: Estimate) -> None:
    quantiles = [(f"{100 * each.level:.6g}% quantile", _stated(each)) for each in estimate.quantiles]
    probabilities = [
        (f"P({sign} {each.threshold:.6g})", _stated(each))
        for sign, side in ((">", estimate.above), ("<", estimate.below))
        for each in side
    ]
    lines = [("mean", _stated(estimate), INK), ("sd", _stated(estimate.spread), INK)]
    for group, colour in ((quantiles, INK), (probabilities, ORANGE)):
        lines += [(*line, colour) for line in group[:MOST_LISTED]]
        if len(group) > MOST_LISTED:
            lines.append((f"and {len(group) - MOST_LISTED} more", "", colour))
    for row, (name, value, colour) in enumerate(lines):
        height = 0.97 - row / max(len(lines), 10)
        axes.text(0, height, name, color=MUTED, size=9, va="top", in_layout=False)
        axes.text(1, height, value, color=colour, size=9, va="top", ha="right", in_layout=False)


def _stated(statistic: Statistic | Estimate) -> str:
    """With the digits that the bound supports."""
    if statistic.estimate is None:
        return "unknown"
    value, bound = rounded(statistic.estimate, statistic.error)
    return f"{written(value)} (no bound)" if bound is None else f"{written(value)} ± {written(bound)}"
