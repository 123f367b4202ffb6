"""The variables' distribution given the constraints, as a `Population`."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from equipoint.common.arrays import Array, Indices, Mask
from equipoint.common.threads import one_blas_thread
from equipoint.domains.region import conflicts
from equipoint.domains.region.chart import Chart, Placed
from equipoint.domains.region.constraints import Comparison, comparisons_in, named
from equipoint.domains.region.equalities import spread_of
from equipoint.domains.region.proposals import Search, Trial, search
from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.formulas.language.names import Params
from equipoint.formulas.sampling.measure import Measure
from equipoint.formulas.sampling.scrambles import LEVELS, Scrambles, floor_power_of_two
from equipoint.variables import Space

PILOT_POINTS, FIRST_PILOT_VALUES, PILOT_VALUES = 2**13, 2**19, 2**21
BLOCK_POINTS = 2**13
SLOWEST_ROW = 3e-4  # estimated seconds to draw one: a region that takes longer is too thin
SLOWEST_POINT = 2e-5  # and to test one point
PLACING_COST, SUM_COST, STEERING_COST = 8.0, 70.0, 45.0  # nanoseconds for each variable
HEAVY_ROW = 1.5  # times the typical weight: a heavier point is kept more than once
FEW_ROWS = 256
MIN_SCALE, MAX_SCALE = 1e-290, 1e300  # leave room in float64 for sums over rows, and for small differences
PILOT_SEED = 2**63  # no user's


class Region:
    """Make one with `region_of`. Arrays called `points` are (count, d), and those called `x` or `unit` (d, count)."""

    def __init__(self, comparisons: list[Comparison], space: Space) -> None:
        self.comparisons, self.space = comparisons, space
        self.chart = Chart(comparisons, space)
        self.low, self.high = np.array([(marginal.low, marginal.high) for marginal in space.marginals]).T[:, :, None]

    @cached_property
    def columns(self) -> Indices:
        """The variables that some constraint has."""
        return np.unique(np.concatenate([each.columns for each in self.comparisons])).astype(np.intp)

    @property
    def point_seconds(self) -> float:
        """The estimated time to place and test one point."""
        sums = SUM_COST * sum(len(columns) for columns, _ in self.chart.sums)
        tests = sum(each.left.cost + each.right.cost for each in self.comparisons)
        return 1e-9 * (Measure.of(self.space).cost + PLACING_COST * self.space.d + sums + tests)

    @cached_property
    def row_seconds(self) -> float:
        """The estimated time to draw one row."""
        proposal, efficiency = self._search
        steering = 1e-9 * STEERING_COST * len(proposal.columns) if proposal else 0.0
        return (self.point_seconds + steering) / (self._kept_share if efficiency else 1e-300)

    @property
    def can_be_sampled(self) -> bool:
        return self.row_seconds <= SLOWEST_ROW

    def draw(self, count: int, seed: int) -> Array:
        """Rows from one Sobol' sequence, so the first of them are even too. They meet every constraint exactly."""
        parts, found = [np.empty((self.space.d, 0))], 0
        blocks = self._kept_blocks(seed, min(BLOCK_POINTS, floor_power_of_two(2 * count / self._kept_share)))
        with one_blas_thread():
            while found < count:
                parts.append(next(blocks))
                found += parts[-1].shape[1]
        return np.concatenate(parts, axis=1)[:, :count].T

    def place(self, unit: Array, plain_share: float = 0.0) -> Placed:
        """Even points of the cube, as weighted points of the region. The others get a weight of 0.

        `plain_share` of them are not steered, which bounds the weights.
        """
        proposal = self._search.proposal
        steering: Array | float = 0.0
        if proposal:
            unit, steering = proposal.mixed(unit, plain_share) if plain_share else proposal(unit)
        x, log_weights = self.chart(unit)
        return Placed(x, np.where(self.meets(x), log_weights + steering, -np.inf))

    @property
    def is_steered(self) -> bool:
        return self._search.proposal is not None

    @property
    def log_scale(self) -> float:
        """With inequalities alone: added to `place`'s logarithms, it makes the mean weight the region's probability."""
        proposal = self._search.proposal
        return sum(each.log_share for _, each in self.chart.sums) + (proposal.log_scale if proposal else 0.0)

    def meets(self, x: Array) -> Mask:
        """Which points meet every bound and constraint, as exactly as a trained row must."""
        met = ((x >= self.low) & (x <= self.high)).all(axis=0)
        for comparison in self.comparisons:
            met &= comparison.holds(x)
        return met

    def contains(self, points: Array) -> Mask:
        """Which rows lie within the bounds, and meet the constraints to within the rounding of a file."""
        x = np.ascontiguousarray(points.T)
        return np.all([self.space.contains(points), *(each.holds_as_rounded(x) for each in self.comparisons)], axis=0)

    def _kept_blocks(self, seed: int, size: int) -> Iterator[Array]:
        """Each point is kept as often as its weight asks, rounded up or down by one more of its coordinates."""
        for unit in Scrambles(self.space.d + 1, 1, seed).blocks(0, 0, 2**LEVELS, size):
            x, log_weights = self.place(unit[:-1])
            copies = np.minimum(np.exp(log_weights - self._log_unit_weight), size) + unit[-1]
            yield np.repeat(x, copies.astype(np.intp), axis=1)

    @cached_property
    def _pilot_log_weights(self) -> Array:
        return self.place(self._pilot(0)).log_weights

    @cached_property
    def _log_unit_weight(self) -> float:
        """The weight of a point that is kept just once."""
        heaviest = self._pilot_log_weights.max()
        if heaviest == -np.inf:
            return 0.0
        weights = np.exp(self._pilot_log_weights - heaviest)
        return float(heaviest + min(0.0, math.log(HEAVY_ROW * (weights @ weights) / weights.sum())))

    @cached_property
    def _kept_share(self) -> float:
        return float(np.exp(self._pilot_log_weights - self._log_unit_weight).mean()) or 1e-300

    @cached_property
    def _search(self) -> Search:
        steered = self.columns if self.space.independent else np.arange(self.space.d)
        with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):
            return search(self._try_points, steered, self._pilot)

    def _pilot(self, round_number: int) -> Array:
        """The first is large, so that each separate piece of a region shows."""
        d = self.space.d
        count = (
            min(PILOT_POINTS, PILOT_VALUES // d) if round_number else max(FIRST_PILOT_VALUES // d, PILOT_POINTS // 4)
        )
        return Scrambles(d, 1, PILOT_SEED + round_number).first(0, floor_power_of_two(count))

    def _try_points(self, unit: Array) -> Trial:
        x, log_weights = self.chart(unit)
        inside = self.meets(x)
        distances = (np.maximum(self.low - x, 0) + np.maximum(x - self.high, 0)).T @ (1 / self._spreads)
        for comparison, scale in zip(self.comparisons, self._scales, strict=True):
            missed = np.nan_to_num(np.abs(comparison.excess(x)) / scale, nan=np.inf)
            distances += np.where(comparison.holds(x), 0, missed + (comparison.sign == "!="))
        return Trial(np.where(inside, log_weights, -np.inf), distances)

    @cached_property
    def _spreads(self) -> Array:
        return np.array([spread_of(marginal) or 1.0 for marginal in self.space.marginals])

    @cached_property
    def _scales(self) -> list[float]:
        """How much each comparison varies, so that their distances can be added."""
        x = self.space.transform(self._pilot(1)[:, :256].T).T
        defined = [excess[np.isfinite(excess)] for excess in (each.excess(x) for each in self.comparisons)]
        return [float(np.ptp(np.quantile(each, [0.1, 0.9]))) or 1.0 if len(each) else 1.0 for each in defined]


def region_of(constraints: Sequence[str], params: Params | None, space: Space) -> Region:
    """Refuses constraints that make no sense, conflict, or leave a region too thin to sample."""
    comparisons = comparisons_in(constraints, params, space)
    _check_scales(comparisons, space)
    region = Region(comparisons, space)
    if region.point_seconds > SLOWEST_POINT * max(1, space.d / 10):
        raise LimitExceeded("take too much work at each point to sample; narrow their sums", "constraints")
    if not region.can_be_sampled:
        raise conflicts.refusal(region.comparisons, space, lambda some: Region(some, space).can_be_sampled)
    ranges = np.ptp(region.draw(FEW_ROWS, PILOT_SEED), axis=0)
    if not ranges.any():
        raise InvalidInput("leave only one point; loosen one, or add a variable", "constraints")
    for name, width in zip(space.names, ranges, strict=True):
        _check_scale(width, f"the range of {name!r} in the region")
    return region


def _check_scales(comparisons: list[Comparison], space: Space) -> None:
    ends = np.array([marginal.quantile(np.array([0.01, 0.99])) for marginal in space.marginals])
    magnitudes = np.abs(ends).max(axis=1)
    for name, magnitude in zip(space.names, magnitudes, strict=True):
        _check_scale(magnitude, f"the magnitude of {name!r}")
    for comparison in comparisons:
        if comparison.linear:
            with np.errstate(over="ignore"):
                largest_term = (np.abs(comparison.linear.coefficients) * magnitudes).max()
            _check_scale(largest_term, f"the largest term of {named(comparison.text)}")


def _check_scale(value: float, description: str) -> None:
    if value and not MIN_SCALE <= value <= MAX_SCALE:
        cause = f"{description} is {value:.3g}, outside the supported {MIN_SCALE:g} to {MAX_SCALE:g}"
        raise LimitExceeded(f"{cause}; express it in other units", "constraints")
