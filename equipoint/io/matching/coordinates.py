"""Compare a table's input columns with points, allowing for how each column was rounded."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from equipoint.common.arrays import Array, Indices, Mask
from equipoint.io.tables import Table
from equipoint.io.tables.float32 import SMALLEST
from equipoint.variables import Discrete, Space

MIN_DIGITS, MAX_DIGITS = 2, 12  # significant; so 40 means 39.5 to 40.5, and not 35 to 45
SAMPLED_CELLS = 64  # a subset can only overestimate a column's rounding
MAX_TOLERANCE = 1e290  # can be added to the largest float
MAX_PAIRS_PER_POINT = 32  # bounds the memory of a join; more means that the values identify nothing


class Precision(NamedTuple):
    last_digit: float  # the tolerance, in units of the column's last digit
    relative: float


EXACT = Precision(0, 0)
ROUNDED = Precision(0.5, 1e-11)
FLOAT32 = Precision(0, 2.5e-7)  # two steps of float32
ROUNDED_TWICE = Precision(0.56, FLOAT32.relative)
TRUNCATED = Precision(0.999, FLOAT32.relative)


def estimate_rounding(values: Array) -> Array:
    """Return the unit of each value's last digit, for a column printed with fixed decimals or significant digits.

    The most precise cell sets both counts, so `40` in a column of full precision is exactly 40.
    """
    sampled = values[:: len(values) // SAMPLED_CELLS + 1]
    cells = [Decimal(f"{value:.{MAX_DIGITS}g}").normalize().as_tuple() for value in sampled[np.isfinite(sampled)]]
    digit_count = max([MIN_DIGITS, *(len(cell.digits) for cell in cells)])
    last_decimal = min([0, *(int(cell.exponent) for cell in cells)])
    with np.errstate(all="ignore"):
        return 10.0 ** np.fmax(np.floor(np.log10(np.abs(values))) + 1 - digit_count, last_decimal)


@dataclass(frozen=True)
class Coordinates:
    """The input columns of a table, by variable index. A label is its index."""

    space: Space
    values: Mapping[int, Array]

    @classmethod
    def read(cls, table: Table, columns: Mapping[int, int], space: Space, complete: bool = True) -> Self:
        return cls(space, {j: table.coordinates(column, space.marginals[j], complete) for j, column in columns.items()})

    def select(self, rows: Indices | Mask) -> Self:
        return type(self)(self.space, {j: values[rows] for j, values in self.values.items()})

    @cached_property
    def _rounding(self) -> dict[int, Array]:
        """A level of a discrete variable is never a rounding of another level."""
        rounding = {}
        for j, values in self.values.items():
            marginal = self.space.marginals[j]
            rounding[j] = np.where(
                isinstance(marginal, Discrete) and marginal.holds(values), 0, estimate_rounding(values)
            )
        return rounding

    def get_tolerance(self, j: int, precision: Precision) -> Array:
        tolerance = precision.relative * np.abs(self.values[j])
        if precision.last_digit:
            tolerance += precision.last_digit * self._rounding[j]
        if precision.relative == FLOAT32.relative:
            tolerance += 2 * SMALLEST  # the cube's boundary in a float32 download
        return np.minimum(tolerance, MAX_TOLERANCE)

    def compare_rows(self, points: Array, indices: Indices, precision: Precision) -> Mask:
        """Return whether each row agrees with the point at its index."""
        agrees = np.ones(len(indices), bool)
        for j, values in self.values.items():
            if agrees.any():
                agrees &= np.abs(points[indices, j] - values) <= self.get_tolerance(j, precision)
        return agrees

    def compute_match_probabilities(self, precision: Precision) -> Array:
        """Return, for each row, the probability that a random point agrees with it."""
        probabilities = np.ones(len(next(iter(self.values.values()))))
        for j, values in self.values.items():
            marginal, tolerance = self.space.marginals[j], self.get_tolerance(j, precision)
            if isinstance(marginal, Discrete):
                probabilities /= marginal.count
            elif marginal.low < marginal.high:
                low, high = np.clip([values - tolerance, values + tolerance], marginal.low, marginal.high)
                probabilities *= marginal.cdf(high) - marginal.cdf(low)
        return probabilities

    def join(self, points: Array, precision: Precision) -> tuple[Indices, Indices]:
        """Return, for each row, how many points agree with it, and the index of one of them.

        Rows that are equal in the columns so far form a group. Each column splits the groups, and narrows the pairs of
        a group and a point. A point is near few distinct rounded values, so the pairs stay linear in the points.
        """
        groups = np.zeros(len(next(iter(self.values.values()))), np.intp)
        first_rows = groups[:1]
        pair_groups, pair_points = np.zeros(len(points), np.intp), np.arange(len(points))
        for j, values in self.values.items():
            if not len(pair_points):
                break
            tolerance = self.get_tolerance(j, precision)
            if not np.array_equal(values[first_rows][groups], values):
                levels, level_rows, row_levels = np.unique(values, return_index=True, return_inverse=True)
                keys, first_rows, groups = np.unique(
                    groups * len(levels) + row_levels, return_index=True, return_inverse=True
                )
                highs = np.maximum.accumulate(levels + tolerance[level_rows])
                lows = np.minimum.accumulate((levels - tolerance[level_rows])[::-1])[::-1]
                order = np.lexsort([points[pair_points, j], pair_groups])  # sorted queries stay in the cache
                pair_points, offsets = pair_points[order], pair_groups[order] * len(levels)
                starts = np.searchsorted(keys, offsets + np.searchsorted(highs, points[pair_points, j]))
                stops = np.searchsorted(keys, offsets + np.searchsorted(lows, points[pair_points, j], "right"))
                counts = np.maximum(stops - starts, 0)
                if counts.sum() > MAX_PAIRS_PER_POINT * (len(points) + len(groups)):
                    return np.full(len(groups), len(points)), np.zeros(len(groups), np.intp)
                pair_groups = np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
                pair_points = np.repeat(pair_points, counts)
            rows = first_rows[pair_groups]
            agrees = np.abs(points[pair_points, j] - values[rows]) <= tolerance[rows]
            pair_groups, pair_points = pair_groups[agrees], pair_points[agrees]
        group_points = np.zeros(len(first_rows), np.intp)
        group_points[pair_groups] = pair_points
        return np.bincount(pair_groups, minlength=len(first_rows))[groups], group_points[groups]
