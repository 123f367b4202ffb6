"""Every two variables against each other in the user's units, with histograms on the diagonal."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from equipoint.common.arrays import Array
from equipoint.plots import canvas, layout
from equipoint.plots.backdrop import CLOUD_ROWS, RED, Backdrop
from equipoint.recipes.point_set import PointSet
from equipoint.variables import Space

MOST_VARIABLES = 8
MOST_DOTS = 20_000
MIN_PANEL_INCHES = 1.0
STRAYS = 5e-4  # of a population's rows, that may lie beyond each end of an axis
LARGEST = 1e150  # Matplotlib's own arithmetic on limits overflows near the end of the floats


def draw(figure: Figure, sample: PointSet, failed: Sequence[int] = ()) -> None:
    """`failed` are rows to mark, from 0."""
    space, shown = sample.space, min(sample.space.d, MOST_VARIABLES)
    values = sample.points[:, :shown].clip(-LARGEST, LARGEST)
    rows, backdrop = min(len(values), MOST_DOTS), Backdrop(sample)
    cloud = backdrop.points[:, :shown].clip(-LARGEST, LARGEST)
    bins = [_bins(space, j, values[:, j], cloud[:, j]) for j in range(shown)]
    canvas.headline(figure, sample, "Pairs" + (f", first {rows:,} rows as dots" if rows < len(values) else ""), shown)
    min_side = 1.2 + MIN_PANEL_INCHES * shown  # on a narrower screen, the figure scrolls
    side = min(max(5.6, min(2.1 * shown, 12)), max(layout.get_max_width(figure), min_side))
    figure.set_size_inches(side, side + 0.4)
    # A layout engine takes seconds over so many panels, so the margins are set by hand, in inches.
    figure.set_layout_engine("none")
    grid = figure.add_gridspec(
        shown, shown, left=1.15 / side, bottom=1.1 / side, right=0.97, top=1 - 0.7 / side, wspace=0.07, hspace=0.07
    )
    for i in range(shown):
        for j in range(i + 1):
            axes = figure.add_subplot(grid[i, j])
            _scale(axes, "x", space, j, bins[j], labelled=i == shown - 1)
            if i == j:
                inside = values[~backdrop.outside, j]
                axes.hist(inside, bins[j], color=canvas.PALE_BLUE, edgecolor="white", linewidth=0.6)
                if len(cloud):
                    expected = np.histogram(cloud[:, j], bins[j])[0] * len(inside) / len(cloud)
                    axes.stairs(expected, bins[j], color=canvas.MUTED, linewidth=1)
                axes.spines[["left", "top", "right"]].set_visible(False)
                axes.set_yticks([])
                axes.set_ylabel("" if i else "points")
            else:
                _scale(axes, "y", space, i, bins[i], labelled=j == 0)
                backdrop.cloud(axes, *cloud[: CLOUD_ROWS * 3 // shown, [j, i]].T, scale=0.6)
                backdrop.dots(
                    axes,
                    values[:rows, [j, i]].T,
                    crowd=rows * shown,
                    scale=min(1.2, side / shown / 2),
                    color=canvas.BLUE,
                )
                if failed:
                    canvas.dots(axes, *values[np.ix_(failed, [j, i])].T, crowd=rows * shown, scale=1.6, color=RED)
    for axes in figure.axes:
        for label in (axes.xaxis.label, axes.yaxis.label):
            layout.wrap_text(label, 1.2 * side * axes.get_position().width)  # or neighbours would overlap
    figure.align_labels()
    marks = [(f"failed: {len(failed):,}", RED)] * bool(failed)
    backdrop.legend(figure, *marks, loc="upper right", bbox_to_anchor=(0.99, 1 - 0.7 / side), ncols=1, fontsize=9)


def _is_logarithmic(space: Space, j: int) -> bool:
    marginal = space.marginals[j]
    return space.variables[j].distribution == "log-uniform" and 100 * marginal.low <= marginal.high < LARGEST


def _bins(space: Space, j: int, values: Array, cloud: Array) -> list[float]:
    if (levels := canvas.few_levels(space.marginals[j], 30)) is not None:
        places = np.union1d(levels, values)
        half = 0.4 * np.diff(places).min() if len(places) > 1 else 0.4
        return np.add.outer(places, [-half, half]).ravel().tolist()
    low, high = _range(space, j, values, cloud)
    spaced = np.geomspace if _is_logarithmic(space, j) else np.linspace
    return spaced(low, high, int(np.clip(np.sqrt(len(values)), 4, 40)) + 1).tolist()


def _range(space: Space, j: int, values: Array, cloud: Array) -> tuple[float, float]:
    """That of a population's `cloud` of rows, if there is one, or else the variable's."""
    marginal = space.marginals[j]
    ends = np.array([marginal.low, marginal.high])
    tails = marginal.quantile(np.array([canvas.TAIL, 1 - canvas.TAIL]))
    ends = np.where(np.isfinite(ends), ends, tails).clip(-LARGEST, LARGEST)
    if len(cloud):
        ends = np.quantile(cloud, [STRAYS, 1 - STRAYS])
    low, high = min(ends[0], values.min()), max(ends[1], values.max())
    if high - low > 1e-12 * abs(high):
        return low, high
    return low - 0.5 - 1e-9 * abs(low), high + 0.5 + 1e-9 * abs(low)  # all but constant, yet an axis needs a width


def _scale(axes: Any, name: str, space: Space, j: int, bins: list[float], labelled: bool) -> None:
    axis = getattr(axes, f"{name}axis")
    if _is_logarithmic(space, j):
        margin = (bins[-1] / bins[0]) ** 0.03
        axes.set(**{f"{name}scale": "log", f"{name}lim": (bins[0] / margin, bins[-1] * margin)})
        axis.set(major_locator=LogLocator(numticks=4), minor_locator=NullLocator())
    else:
        margin = 0.03 * (bins[-1] - bins[0])
        axes.set(**{f"{name}lim": (bins[0] - margin, bins[-1] + margin)})
        axis.set_major_locator(MaxNLocator(3))
        axis.set_major_formatter("{x:.10g}")
    if not labelled:
        axis.set_ticks([])
        return
    if levels := canvas.level_ticks(space, j, 6):
        axis.set_ticks(*levels, parse_math=False)
    axis.set_label_text(canvas.axis_title(space, j, 18), parse_math=False)
    axis.set_tick_params(labelsize=8, **(canvas.SLANTED if name == "x" else {}))
