"""Quantile bands and the mean along a series of outputs, such as one quantity over time."""

import math
import re
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from equipoint.plots import canvas, layout
from equipoint.plots.canvas import BLUE, ORANGE, PALE_BLUE
from equipoint.plots.outputs.panels import ALL_FAILED, Output, Subject, explain, shared_legend
from equipoint.plots.outputs.rulers import Ruler

MOST_SERIES = 4
MOST_MARKED = 40
TICKS_PER_INCH, NAMES_PER_INCH, UPRIGHT_LETTERS_PER_INCH = 1, 2, 7  # of a panel's width
LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
LONE_WIDTH = 0.03  # of the axis, for an output with no neighbour to join
# A dash after a letter or a digit is a hyphen, as in "day-3".
NUMBERED = re.compile(r"(.*?)((?:(?<![^\W_])-)?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?)", re.DOTALL)
LONGEST_NUMBER = 40
SEPARATORS = " _-=:@#."


class Series(NamedTuple):
    stem: str
    outputs: list[Output]
    numbers: list[float] | None  # None where the names give none


def draw(figure: Figure, subject: Subject) -> None:
    """An output that is asked for picks the series that it is part of."""
    every, asked = series_of(subject.outputs), subject.asked
    shown = [each for each in every if not asked or asked.name in (output.name for output in each.outputs)][
        :MOST_SERIES
    ]
    subject.headline(figure, "Bands", sum(len(each.outputs) for each in shown))
    column_count = layout.fit_column_count(figure, 2 if len(shown) > 2 else 1, 5.75)
    panels = canvas.panels(figure, len(shown), column_count)
    layout.set_size(figure, *((11.5, 7.6) if column_count > 1 else (8.4, 1.8 + 3 * len(shown))))
    for axes, series in zip(panels, shown, strict=True):
        _panel(axes, series)
    shared_legend(figure, 4)


def series_of(outputs: list[Output]) -> list[Series]:
    """Names that differ only in a final number make a series. The other outputs make a last one."""
    by_stem: dict[str, list[tuple[float, Output]]] = defaultdict(list)
    for output in outputs:
        if match := NUMBERED.fullmatch(output.name[-LONGEST_NUMBER:]):
            by_stem[output.name.removesuffix(match[2])].append((float(match[2]), output))
    found = [
        Series(stem, [by_number[number] for number in sorted(by_number)], sorted(by_number))
        for stem, members in by_stem.items()
        if len(by_number := dict(members)) == len(members) > 1
    ]
    taken = {output.name for series in found for output in series.outputs}
    others = [output for output in outputs if output.name not in taken]
    return found + [Series("", others, None)] * bool(others)


def _panel(axes: Any, series: Series) -> None:
    first, last = (canvas.shortened(series.outputs[end].name, 22) for end in (0, -1))
    title = f"{first} to {last}" if len(series.outputs) > 1 else first
    quantiles = np.array([_quantiles(output) for output in series.outputs]).T
    known = ~np.isnan(quantiles[0])
    if not known.any():
        explain(axes, title, ALL_FAILED)
        return
    means, errors = np.array([(each.estimate.estimate, each.estimate.error) for each in series.outputs], float).T
    ruler = Ruler.of([*quantiles, means])
    ruler.lay(axes, "y", "value")
    places, means, errors = _lay_series(axes, series), ruler(means), ruler(errors)
    _bands(axes, places, ruler(quantiles), labelled=True)
    lone = known & ~np.append(known[1:], False) & ~np.append(False, known[:-1])
    for k in np.flatnonzero(lone)[:MOST_MARKED]:
        across = places[k] + LONE_WIDTH * np.ptp(axes.get_xlim()) * np.array([-0.5, 0.5])
        _bands(axes, across, ruler(quantiles[:, [k, k]]), labelled=False)
    marked = np.flatnonzero(lone | (len(places) <= MOST_MARKED)).tolist()
    axes.plot(places, means, "o-", color=ORANGE, markersize=4, markevery=marked, label="mean, with 95% bound")
    axes.fill_between(places, means - errors, means + errors, color=ORANGE, alpha=0.3, linewidth=0)
    axes.vlines(places[marked], (means - errors)[marked], (means + errors)[marked], color=ORANGE)
    failed = np.count_nonzero(~known)
    axes.set_title(title + f" ({failed:,} with no results)" * bool(failed), parse_math=False)
    axes.grid()


def _quantiles(output: Output) -> Any:
    curve, size = output.model.curve, output.model.size
    return size * np.interp(LEVELS, output.levels, curve / size) if len(curve) else np.full(len(LEVELS), np.nan)


def _bands(axes: Any, places: Any, quantiles: Any, labelled: bool) -> None:
    lowest, lower, median, upper, highest = quantiles
    outer, inner, middle = ("5% to 95%", "25% to 75%", "median") if labelled else (None,) * 3
    axes.fill_between(places, lowest, highest, color=PALE_BLUE, alpha=0.45, linewidth=0, label=outer)
    axes.fill_between(places, lower, upper, color=PALE_BLUE, linewidth=0, label=inner)
    axes.plot(places, median, color=BLUE, label=middle)


def _lay_series(axes: Any, series: Series) -> Any:
    """Set up the x axis, and give each output's place along it."""
    inches = axes.figure.get_figwidth() / axes.get_gridspec().ncols
    if series.numbers:
        ruler = Ruler.of(series.numbers)
        ruler.lay(axes, "x", series.stem.rstrip(SEPARATORS) or "output", max(4, int(TICKS_PER_INCH * inches)))
        if ruler.scale == "linear" and not ruler.exponent and all(map(float.is_integer, series.numbers)):
            axes.xaxis.get_major_locator().set_params(integer=True)
        return ruler(series.numbers)
    count = len(series.outputs)
    ticks = range(0, count, math.ceil(count / int(NAMES_PER_INCH * inches)))
    names = [canvas.shortened(series.outputs[k].name, 18) for k in ticks]
    slanted = len(names) * max(map(len, names)) > UPRIGHT_LETTERS_PER_INCH * inches
    axes.set_xticks(ticks, names, parse_math=False, **(canvas.SLANTED if slanted else {}))
    axes.set_xlim(-0.5, count - 0.5)
    return np.arange(count)
