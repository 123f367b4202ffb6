"""Round points to float32, so that they keep their promises: inside the cube, the bounds and the inequalities.

Text holds the shortest decimal that reads back to a float32. That is a slightly different number, so both are checked.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import orjson
from numpy.typing import NDArray

from equipoint.common.arrays import Array, Mask
from equipoint.domains.region.constraints import Comparison, comparisons_in
from equipoint.errors import InvalidInput
from equipoint.recipes.request import Recipe
from equipoint.variables import Categories, Discrete, Marginal, Space
from equipoint.variables.space import WALL_GAP

DType = Literal["float64", "float32"]
Singles = NDArray[np.float32]

LARGEST, SMALLEST = float(np.finfo(np.float32).max), float(np.finfo(np.float32).smallest_normal)
ENDS = np.array([-LARGEST, LARGEST], np.float32)
LARGEST_WHOLE = 2**24  # up to which float32 has every whole number
FEWEST_VALUES = 1_000  # of float32, between a continuous variable's 1% and 99% quantiles
NUDGES = 200  # tried on a row that rounding took over a constraint


class Float32:
    """For rows in the units of `space`, whose `recipe` may have constraints; with no space, for rows in the cube."""

    def __init__(self, space: Space | None = None, recipe: Recipe | None = None) -> None:
        self._in_cube = space is None
        marginals = (space or Space.of(1)).marginals
        for name, marginal in zip(space.names, marginals, strict=True) if space else ():
            if not _can_hold(marginal):
                cause = f"float32 cannot hold the values of {name!r}, or tell them apart"
                raise InvalidInput(f"{cause}; leave it out, or ask for the coordinates in the unit cube", "dtype")
        self._is_level = np.array([isinstance(marginal, Discrete) for marginal in marginals])
        self._low, self._high = np.array([(marginal.low, marginal.high) for marginal in marginals]).T
        self._least, self._most = _just_inside(self._low, 1), _just_inside(self._high, -1)
        self._inequalities: Sequence[Comparison] = []
        if space and recipe and recipe.constraints:
            comparisons = comparisons_in(recipe.constraints, recipe.params, space)
            self._inequalities = [each for each in comparisons if each.sign != "=="]

    def rounded(self, rows: Array) -> Singles:
        """Each row on its own, so that a part of a set is rounded as the whole is."""
        singles = self._within_bounds(rows.clip(-LARGEST, LARGEST).astype(np.float32), rows)
        if not self._inequalities:
            return singles
        broken = np.flatnonzero(self._meet(rows) & ~self._still_meet(singles, rows))
        for directions in np.random.default_rng(0).choice(ENDS, (NUDGES, rows.shape[1])):
            if not len(broken):
                break
            nudged = np.where(self._is_level, singles[broken], np.nextafter(singles[broken], directions))
            nudged = self._within_bounds(nudged, rows[broken])
            mended = self._still_meet(nudged, rows[broken])
            singles[broken[mended]], broken = nudged[mended], broken[~mended]
        return singles

    def as_written(self, rows: Array) -> Array:
        """The numbers that text shows, in which levels stay exact."""
        return np.where(self._is_level, rows, _decimals(self.rounded(rows)))

    def _within_bounds(self, singles: Singles, rows: Array) -> Singles:
        """Only a level, or an imported value that float32 holds exactly, may lie on a bound."""
        stays = self._is_level | (((rows == self._low) | (rows == self._high)) & (singles == rows))
        inside = singles.clip(self._least, self._most)
        return inside if self._in_cube else np.where(stays, singles, inside)

    def _meet(self, rows: Array) -> Mask:
        x = np.ascontiguousarray(rows.T)
        return np.all([each.holds(x) for each in self._inequalities], axis=0)

    def _still_meet(self, singles: Singles, rows: Array) -> Mask:
        return self._meet(singles.astype(float)) & self._meet(np.where(self._is_level, rows, _decimals(singles)))


def _can_hold(marginal: Marginal) -> bool:
    lowest, lower, upper, highest = marginal.quantile(np.array([WALL_GAP, 0.01, 0.99, 1 - WALL_GAP])).tolist()
    if max(abs(lowest), abs(highest)) > LARGEST:
        return False
    if isinstance(marginal, Categories):
        singles = marginal.values.clip(-LARGEST, LARGEST).astype(np.float32)
        are_apart = marginal.is_range or len(np.unique(singles)) == marginal.count
        return are_apart and not np.any((np.abs(singles) < SMALLEST) & (marginal.values != 0))
    if isinstance(marginal, Discrete):
        return max(abs(lowest), abs(highest)) <= LARGEST_WHOLE
    return bool(upper - lower >= FEWEST_VALUES * np.spacing(np.float32(max(abs(lower), abs(upper), SMALLEST))))


def _just_inside(bounds: Array, side: int) -> Singles:
    """The float32 nearest to each bound on this side of it. Some programs take a subnormal one for 0."""
    singles = np.where(bounds == 0, side * SMALLEST, bounds).clip(-LARGEST, LARGEST).astype(np.float32)
    for _ in range(2):
        is_inside = (side * singles > side * bounds) & (side * _decimals(singles) > side * bounds)
        singles = np.where(is_inside, singles, np.nextafter(singles, np.float32(side * LARGEST)))
    return singles


def _decimals(singles: Singles) -> Array:
    text = orjson.dumps(np.ascontiguousarray(singles), option=orjson.OPT_SERIALIZE_NUMPY)
    return np.array(orjson.loads(text), float).reshape(singles.shape)
