"""What no run has reached. A fit that happens to be perfect says nothing of a level or a range that it never saw."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from equipoint.common.arrays import Array
from equipoint.common.rounding import format_distinct
from equipoint.common.text import listed
from equipoint.estimation.allowances import Unseen
from equipoint.estimation.design import Design
from equipoint.surrogates.scales import Axis, InputScale
from equipoint.variables import Categories, Discrete, Marginal, Space
from equipoint.variables.continuous import Uniform
from equipoint.variables.levels import missing_levels

# Shares of a variable's distribution with no run, each also in units of one run's share. Past the first pair at an
# end, a bound allows for it; past the second, or the third between two runs, there is no bound.
NOTED_END, NOTED_END_RUNS = 0.04, 1.5
WIDE_END, WIDE_END_RUNS = 0.08, 1.6
WIDE_GAP, WIDE_GAP_RUNS = 0.2, 7.0
CHANCE_END, CHANCE_END_RUNS = 0.125, 5.0  # random points often leave an end within both, which so keeps its bound
FAILED_END = 0.25  # so does an end up to this wide whose runs failed
DRIFT_PER_SHARE = 90.0  # standard deviations: the farther a fit reaches past the runs, the more it may be off
FEW_VARIABLES = 5  # among more, chance leaves wider ends, and each variable carries less of an output
FALSE_ALARM = 0.01  # the chance that random points leave a corner empty enough to count
CORNER_RUNS, CORNER_COLUMNS = 256, 32  # enough to show any empty corner that matters
ROUNDING = 1e-12
VARIANCE_BEYOND = 0.3  # of the variable's own, on the scale where it is most symmetric
NODES = 1_024
SPARE_ROWS = 5  # beyond one for each column; with fewer, any rows are nearly dependent
DEPENDENT = 1e-3  # the least eigenvalue of the columns' correlations; random rows leave about 0.1 or more
FREED = 30  # times that: a population with so much variance along a direction has no such tie

# From a column, the sides of it and of the later ones, and corners' widths and heights.
CornerShares = Callable[[int, tuple[str, str], Array, Array], Array]


@dataclass
class Reach:
    """`unreached` is the largest share of a variable that no run has, and 1 where that rules out a bound."""

    crowd: float  # the number of variables over `FEW_VARIABLES`, and at least 1
    failed: float
    slack: float = 1.0  # times as many runs' shares may lie beyond an end
    unreached: float = 0.0
    places: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, design: Design, points: Array, unit: Array, failed: float) -> "Reach":
        """`points` are the finished runs. `unit` are some rows in the cube, of which a share has `failed`."""
        space = design.space
        reach = cls(max(space.d / FEW_VARIABLES, 1), failed)
        if not len(points):
            reach._note(1.0, f"inputs from {design.subject}")
            return reach
        for name, marginal, axis, column in zip(
            space.names, space.marginals, design.variable_axes, points.T, strict=True
        ):
            if missing := missing_levels(marginal, column):
                reach._note(1.0, f"{name} = {listed(missing, 5)}")
            elif not (isinstance(marginal, Categories) and marginal.labels):
                reach._check_range(name, marginal, axis, np.sort(column), is_gridded(marginal, column))
        if reach.allows_bounds and space.independent and (corner := empty_corner(unit, space.names)):
            reach._note(1.0, corner)
        return reach

    @property
    def allows_bounds(self) -> bool:
        return self.unreached < 1

    @property
    def unseen(self) -> Unseen:
        return Unseen(self.unreached, DRIFT_PER_SHARE * min(self.unreached, CHANCE_END) / math.sqrt(self.crowd))

    def warning(self) -> str:
        effect = "each `error` is wider for it" if self.allows_bounds else "no `error` can be given"
        return f"no finished run has {listed(self.places, 5)}, so {effect}; add runs there, or rerun what failed"

    def _check_range(self, name: str, marginal: Marginal, axis: Axis, ordered: Array, on_grid: bool) -> None:
        """`on_grid` says that the runs repeat a few values, which says nothing of what lies between them."""
        n, (starts, ends) = len(ordered), _places(marginal, ordered)
        beyond = _variance_beyond(marginal, axis, ordered[0], ordered[-1])
        # Much of an extreme gamma or beta distribution rounds to one number, which a run there has reached.
        edges = np.concatenate([[marginal.low], ordered, [marginal.high]])
        apart = ~np.isclose(edges[:-1], edges[1:], rtol=ROUNDING if axis.levels == 0 else 0, atol=np.finfo(float).tiny)
        apart |= isinstance(marginal, Uniform)
        shares = (np.append(starts, 1) - np.insert(ends, 0, 0)) * apart
        gaps = shares[1:-1]
        by_chance = min(CHANCE_END, CHANCE_END_RUNS / n) * (1 + math.log(self.crowd) / 2)
        by_failure = min(FAILED_END, self.failed + NOTED_END_RUNS / n)
        wide = max(WIDE_END, self.slack * WIDE_END_RUNS / n, by_chance, by_failure)
        outer = self._counted_shares(shares[[0, -1]], np.array(beyond))
        for side, value, share, variance in zip(("below", "above"), ordered[[0, -1]], outer, beyond, strict=True):
            if share > wide or variance > VARIANCE_BEYOND:
                self._note(1.0, f"{name} {side} {value:.4g}")
            elif share > max(NOTED_END, self.slack * NOTED_END_RUNS / n):
                self._note(share, f"{name} {side} {value:.4g}")
        if n == 1 or outer.max() > wide or max(beyond) > VARIANCE_BEYOND:
            return
        before = int(np.argmax(gaps))
        lower, upper = format_distinct(float(ordered[before]), float(ordered[before + 1]), 4)
        gap, place = gaps[before], f"{name} between {lower} and {upper}"
        if gap > (WIDE_GAP if on_grid else max(WIDE_GAP, (WIDE_GAP_RUNS + 2 * math.log(self.crowd)) / n)):
            self._note(1.0, place)
        elif on_grid and gap / 2 > NOTED_END:
            self._note(gap / 2, place)

    def _counted_shares(self, shares: Array, variances: Array) -> Array:
        """From the shares of a variable, and of its variance, that lie beyond each end of the runs."""
        return shares

    def _note(self, share: float, place: str) -> None:
        self.unreached = max(self.unreached, float(share))
        self.places.append(place)


def is_gridded(marginal: Marginal, values: Array) -> bool:
    """Whether the runs hold a continuous variable at a few values."""
    return not isinstance(marginal, Discrete) and len(np.unique(values)) <= len(values) / 2


def empty_corner(unit: Array, names: Sequence[str], shares: CornerShares | None = None) -> str | None:
    """Runs may span every range and yet leave a corner empty, as when one variable is varied at a time.

    Without `shares`, that of a corner is its area.
    """
    unit = unit[:, :CORNER_COLUMNS]
    n, d = unit.shape
    area, corner = 0.0, None
    for j, (side, other_side) in product(range(d - 1), product(("low", "high"), repeat=2)):
        widths = unit[:, j] if side == "low" else 1 - unit[:, j]
        order = np.argsort(widths)
        others = unit[order, j + 1 :] if other_side == "low" else 1 - unit[order, j + 1 :]
        widths, heights = np.append(widths[order][1:], 1)[:, None], np.minimum.accumulate(others)
        areas = (shares(j, (side, other_side), widths, heights) if shares else widths * heights).max(axis=0)
        if areas.max() > area:
            other = names[j + 1 + int(areas.argmax())]
            area, corner = float(areas.max()), f"a {side} {names[j]} with a {other_side} {other}"
    if area <= WIDE_END:
        return None
    chance = (1 - area) ** n * (1 - n * area * np.log(area))  # for one corner, over its shapes
    return corner if 2 * d * (d - 1) * chance < FALSE_ALARM else None


def dependent_columns(space: Space, points: Array, population: Array | None = None) -> list[str]:
    """The variables that these rows tie by a linear relation, though they are independent or `population` has none."""
    varying = np.flatnonzero(np.ptp(points, axis=0))
    if (population is None and not space.independent) or not 2 <= len(varying) <= len(points) - SPARE_ROWS:
        return []
    rows = points[: 4 * len(varying) + NODES, varying]
    rows = rows[:, np.ptp(rows, axis=0) > 0] if len(rows) < len(points) else rows
    if rows.shape[1] < len(varying):
        return []
    sizes = np.abs(rows).max(axis=0)
    variances, directions = np.linalg.eigh(np.corrcoef((rows / sizes).T))
    flat = variances < DEPENDENT * min(1, (len(rows) / len(varying) - 1) ** 2)  # few rows leave small ones by chance
    normals = directions[:, flat]
    if population is not None and flat.any():
        along = (population[:, varying] / sizes / (rows / sizes).std(axis=0)) @ normals
        spreads, combinations = np.linalg.eigh(np.atleast_2d(np.cov(along.T)))
        normals = normals @ combinations[:, spreads > FREED * DEPENDENT]
    tied = (normals**2).sum(axis=1) > DEPENDENT
    return [space.names[j] for j in varying[tied]]


def _places(marginal: Marginal, values: Array) -> tuple[Array, Array]:
    """Where each value's own part of (0, 1) starts and ends."""
    if not isinstance(marginal, Discrete):
        places = marginal.cdf(values)
        return places, places
    start, width = (marginal.by_value() if isinstance(marginal, Categories) else marginal).interval(values)
    return start, start + width


def _variance_beyond(marginal: Marginal, axis: Axis, lowest: float, highest: float) -> tuple[float, float]:
    """The shares of a variable's variance that lie below and above the runs. A thin tail can hold nearly all of it."""
    if isinstance(marginal, Uniform) or marginal.tail_power <= 2:  # which has no variance; `tails` sees to it
        return 0.0, 0.0
    if isinstance(marginal, Categories):
        values, chances = marginal.levels()
    else:
        values, chances = marginal.quantile((np.arange(NODES) + 0.5) / NODES), np.full(NODES, 1 / NODES)
    scale = InputScale(axis, axis.smooth_power)
    places, (low, high) = scale(values), scale(np.array([lowest, highest]))
    variance = chances @ (places - chances @ places) ** 2 + np.finfo(float).tiny
    return chances @ np.minimum(places - low, 0) ** 2 / variance, chances @ np.maximum(places - high, 0) ** 2 / variance
