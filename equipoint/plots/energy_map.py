"""The potential that the points make at each place: the thesis's heat maps."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import binary_closing

from equipoint.common.arrays import Array
from equipoint.errors import LimitExceeded
from equipoint.plots import canvas, layout
from equipoint.plots.views import Square, view_of
from equipoint.recipes.point_set import PointSet

PAIRS = 1.2e7  # of a place and a point, for each map
MOST_POINTS = 131_072  # with more, that leaves too few places for a picture
CELLS, EDGE, CLOSED_CELLS = 120, 0.03, 3  # of a population's map; gaps of about so many cells are only its rows' own
SPACINGS, NARROWEST = 3.0, 0.03  # a width in standard deviations over the points on a side, and of the side

Maps = tuple[str, list[Array], list[Array]]  # a title, the grid's lines, and each set's values on it


def draw(figure: Figure, sample: PointSet) -> None:
    """Above two dimensions, the map is that of the columns that are drawn, on their own."""
    if len(sample.unit) > MOST_POINTS:
        raise LimitExceeded(f"`energy-map` takes up to {MOST_POINTS:,} points; ask for `points` or `pairs`", "kind")
    view, sets, d = view_of(sample), canvas.before_and_after(sample), min(sample.space.d, 2)
    units = [unit for _, unit, _ in sets]
    what, lines, excess = _in_population(view, units) if sample.population else _in_cube(sample, units)
    largest = max(float(np.nanmax(np.abs(each))) for each in excess) or 1.0
    canvas.headline(figure, sample, what, view.columns)
    all_axes = canvas.panels(figure, len(sets), 2)
    for axes, (title, unit, colour), values in zip(all_axes, sets, excess, strict=True):
        axes.set_title(f"{title}: at most {np.nanmax(np.abs(values)):.2g}")
        if d == 1:
            view.label(axes.xaxis, 0, 6)
            axes.fill_between(lines[0], values, color=colour, alpha=0.6, linewidth=1.5)
            axes.set(ylim=(-1.05 * largest, 1.05 * largest), xlim=view.span(0), ylabel="excess potential")
            axes.grid()
        else:
            image = _heat(axes, view, unit, lines, values.reshape(len(lines[1]), -1), largest)
    if d == 2:
        width, height = figure.get_size_inches()
        is_stacked = layout.fit_column_count(figure, 2, canvas.PANEL) == 1
        layout.set_size(figure, width + 0.9, height + 0.9 * is_stacked)
        label, location = "excess potential (red: crowded; blue: bare)", "bottom" if is_stacked else "right"
        figure.colorbar(image, ax=all_axes, shrink=0.8, label=label, location=location)
    view.backdrop.legend(figure, cloud=False)


def _in_cube(sample: PointSet, units: list[Array]) -> Maps:
    n, d = len(sample.unit), min(sample.space.d, 2)
    recipe = sample.resolved
    importance = recipe.importance[:d] if isinstance(recipe.importance, list) else recipe.importance
    potential = replace(recipe, d=d, importance=importance).pair_potential()
    line = np.linspace(0, 1, int(np.clip((PAIRS / n) ** (1 / d), 10, 400 if d == 1 else 56)))
    # Two Gauss nodes in each panel have equal weights, so they can stand for the uniform charge.
    panels = int(max(512, n) if d == 1 else max(16, n**0.5 / 2))
    gauss = np.add.outer(np.arange(panels) + 0.5, [-(12**-0.5), 12**-0.5]).ravel() / panels
    places = _grid(line, d)
    uniform = potential.felt_at(places, _grid(gauss, d))
    excess = [potential.felt_at(places, unit[:, :d]) - uniform for unit in units]
    return f"Potential ({recipe.potential}) beyond that of a uniform charge", [line] * d, excess


def _in_population(view: Square, units: list[Array]) -> Maps:
    """Its sets are trained with no pair potential, so a Gaussian about as wide as the points' spacing stands in.

    The map is blank where the population has no rows.
    """
    backdrop, d = view.backdrop, min(view.sample.space.d, 2)
    assert backdrop.rows
    cloud, inside = view.plane(view.sample.space.to_cube(backdrop.rows.points))[:d], ~backdrop.outside
    sides = np.where(np.ptp(cloud, axis=1) > 0, np.ptp(cloud, axis=1), 1)
    lines = [
        low + side * np.linspace(-EDGE, 1 + EDGE, CELLS) for low, side in zip(cloud.min(axis=1), sides, strict=True)
    ]
    widths = np.maximum(SPACINGS * cloud.std(axis=1) / max(int(inside.sum()), 1) ** (1 / d), NARROWEST * sides)

    def potential(places: Array, shares: Array) -> Array:
        """As (y, x)."""
        x, *y = (np.exp(-((np.subtract.outer(lines[j], places[j]) / widths[j]) ** 2) / 2) for j in range(d))
        return (y[0] * shares) @ x.T if y else x @ shares

    level, shares = potential(cloud, backdrop.rows.shares), inside / max(int(inside.sum()), 1)
    cells = [np.rint((cloud[j] - lines[j][0]) / (lines[j][1] - lines[j][0])).astype(int) for j in range(d)]
    occupied = np.zeros(level.shape, bool)
    occupied[tuple(cells[::-1])] = True
    occupied |= binary_closing(occupied, iterations=CLOSED_CELLS)
    excess = [np.where(occupied, potential(view.plane(unit), shares) - level, np.nan).ravel() for unit in units]
    return f"Potential beyond that of {backdrop.label}", lines, excess


def _grid(line: Array, d: int) -> Array:
    return np.stack(np.meshgrid(*[line] * d), axis=-1).reshape(-1, d)


def _heat(axes: Any, view: Square, unit: Array, lines: list[Array], values: Array, largest: float) -> Any:
    ends = [end for line in lines for end in line[[0, -1]] + np.array([-0.5, 0.5]) * (line[1] - line[0])]
    style = {"origin": "lower", "extent": ends, "interpolation": "bilinear", "aspect": "auto"}
    image = axes.imshow(values, "RdBu_r", vmin=-largest, vmax=largest, **style)
    view.lay(axes, cloud=False)
    if view.backdrop.source:
        axes.contour(*lines, np.isnan(values), [0.5], colors=canvas.GREY, linewidths=0.6)
    else:
        axes.set(xlim=(0, 1), ylim=(0, 1))
    if len(unit) <= canvas.VECTOR_POINTS:
        view.backdrop.dots(axes, view.plane(unit), crowd=len(unit), scale=0.35, color=canvas.INK)
    return image
