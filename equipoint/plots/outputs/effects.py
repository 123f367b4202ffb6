"""Each output's mean given one variable, over its runs, with the most important variable first."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

from equipoint.common.arrays import Array, Mask
from equipoint.estimation.design import Design
from equipoint.estimation.population.bins import Bins
from equipoint.estimation.population.design import PopulationDesign
from equipoint.plots import canvas, layout
from equipoint.plots.backdrop import CROSSES
from equipoint.plots.canvas import BLUE, GREY, INK
from equipoint.plots.outputs.conditional_means import ConditionalMeans
from equipoint.plots.outputs.panels import Output, Subject, explain, shared_legend
from equipoint.plots.outputs.rulers import Ruler
from equipoint.plots.outputs.shares import ranked
from equipoint.surrogates.surrogate import Surrogate
from equipoint.variables import Categories, Discrete, Space

MOST_OUTPUTS, MOST_VARIABLES, COLUMNS = 3, 8, 4
PLACES = 25  # along a variable
TAIL = 0.005  # the probability beyond each end of a curve
ROWS_PER_PLACE = 300  # of a population's; fewer would make a curve jagged
MOST_DOTS = 500
MOST_LABELS, UPRIGHT_LETTERS = 12, 24
EFFECT = "mean given the variable"


class _Curve(NamedTuple):
    places: Array
    means: Array
    at_levels: bool
    breaks: Sequence[int] = ()  # the places before which the variable has a gap


def draw(figure: Figure, subject: Subject) -> None:
    shown, space = subject.first(MOST_OUTPUTS), subject.models.space
    count = min(space.d, {1: MOST_VARIABLES, 2: COLUMNS}.get(len(shown), COLUMNS - 1))
    rows = math.ceil(count / layout.fit_column_count(figure, COLUMNS, 2.7))
    columns = math.ceil(count / rows)
    remarks = [f"the top {count} of {space.d:,} variables"] * (count < space.d)
    subject.headline(figure, ": ".join(["Effects", *remarks]), len(shown))
    layout.set_size(figure, max(2.7 * columns + 0.7, 6.4), (2.8 if count > 1 else 3.4) * rows * len(shown) + 1.1)
    grid = figure.add_gridspec(rows * len(shown), columns)
    for place, output in enumerate(shown):
        if output.model.surrogate and output.estimate.sensitivity:
            panels = [figure.add_subplot(grid[place * rows * columns + k]) for k in range(count)]
            _of_output(panels, output, subject.models.design, PLACES * count * len(shown))
        else:
            explain(figure.add_subplot(grid[place * rows : (place + 1) * rows, :]), output.title, output.why_no_fit)
    shared_legend(figure, 4)


def _of_output(panels: list[Any], output: Output, design: Design, all_places: int) -> None:
    surrogate, shares = output.model.surrogate, output.estimate.sensitivity
    size, space = output.model.size, design.space
    assert surrogate
    assert shares
    order = ranked(shares)
    if isinstance(design, PopulationDesign):
        curves = _in_population(surrogate, design, order[: len(panels)])
    else:
        means = ConditionalMeans(surrogate, design, order, all_places)
        curves = {
            j: _Curve(at := _places(space, j), means.given(j, at), _few_levels(space, j)) for j in order[: len(panels)]
        }
    inputs, results = surrogate.runs.inputs[:MOST_DOTS], size * surrogate.runs.values[:MOST_DOTS]
    points = space.transform(ndtr(inputs)) if design.by_components else inputs
    ruler = Ruler.of(results).covering(size * np.concatenate([curve.means for curve in curves.values()]))
    is_table = isinstance(design, PopulationDesign) and design.is_table  # of which only some rows are kept
    outside = None if is_table else ~design.contains(points)
    for axes, (j, curve) in zip(panels, curves.items(), strict=True):
        leftmost = axes.get_subplotspec().is_first_col()
        ruler.lay(axes, "y", output.name if leftmost else "", 5)
        axes.tick_params(labelleft=leftmost)
        axes.yaxis.offsetText.set_visible(leftmost)
        along, runs = _lay_variable(axes, space, j, curve.places, points[:, j])
        _runs(axes, np.array([runs, ruler(results)]), outside)
        axes.axhline(ruler(output.estimate.estimate), color=INK, linewidth=0.8, linestyle="--", label="overall mean")
        marginal = space.marginals[j]
        style = "o" if isinstance(marginal, Categories) and marginal.labels else "o-" if curve.at_levels else "-"
        line = np.insert([along, ruler(size * curve.means)], np.array(curve.breaks, int), np.nan, axis=1)
        axes.plot(*line, style, color=BLUE, linewidth=2, markersize=6, label=EFFECT)
        axes.set_title(f"{shares.first[j]:.0%} of the variance alone", color=canvas.MUTED, size=9.5)
        axes.grid(axis="y")


def _in_population(surrogate: Surrogate, design: PopulationDesign, columns: list[int]) -> dict[int, _Curve]:
    """Means over the population's own rows, so the fit is never asked about inputs that cannot occur."""
    values, curves = surrogate.values_at(design.source.reference.points), {}
    for j in columns:
        bins = Bins(design, j, ROWS_PER_PLACE)
        curves[j] = _Curve(bins.centres, bins.means(values), bins.are_levels, np.flatnonzero(bins.after_gap).tolist())
    return curves


def _runs(axes: Any, places: Array, outside: Mask | None) -> None:
    crowd = places.shape[1]
    if outside is not None and outside.any():
        canvas.dots(axes, *places[:, outside], crowd=crowd, scale=0.25, label="runs outside the region", **CROSSES)
        places = places[:, ~outside]
    canvas.dots(axes, *places, crowd=crowd, scale=0.25, color=GREY, alpha=0.55, label="runs")


def _few_levels(space: Space, j: int) -> bool:
    return canvas.few_levels(space.marginals[j], PLACES) is not None


def _is_logarithmic(space: Space, j: int) -> bool:
    return space.variables[j].distribution == "log-uniform"


def _places(space: Space, j: int) -> Array:
    """The values at which to draw a variable's effect."""
    marginal = space.marginals[j]
    if (few := canvas.few_levels(marginal, PLACES)) is not None:
        return np.sort(few)
    levels = np.linspace(TAIL, 1 - TAIL, PLACES)
    if np.isinf([marginal.low, marginal.high]).any():  # even in normal scores, so that a tail gets enough
        levels = ndtr(ndtri(1 - TAIL) * np.linspace(-1, 1, PLACES))
    return np.unique(marginal.quantile(levels))


def _lay_variable(axes: Any, space: Space, j: int, places: Array, runs: Array) -> tuple[Array, Array]:
    """Set up the x axis, and give where the effect and the runs lie along it."""
    marginal = space.marginals[j]
    if not (isinstance(marginal, Categories) and marginal.labels):
        ruler = Ruler.of(np.concatenate([places, runs]), _is_logarithmic(space, j))
        ruler.lay(axes, "x", canvas.axis_title(space, j, 18), 4)
        if isinstance(marginal, Discrete) and marginal.whole and ruler.scale == "linear" and not ruler.exponent:
            axes.xaxis.get_major_locator().set_params(integer=True)
        return ruler(places), ruler(runs)
    ticks, labels = canvas.level_ticks(space, j, MOST_LABELS) or ([], [])
    slanted = len(labels) * max(map(len, labels)) > UPRIGHT_LETTERS
    axes.set_xticks(ticks, labels, parse_math=False, **(canvas.SLANTED if slanted else {}))
    axes.set_xlim(-0.5, marginal.count - 0.5)
    axes.set_xlabel(canvas.axis_title(space, j), parse_math=False)
    return places, runs + np.random.default_rng(0).uniform(-0.2, 0.2, len(runs))
