"""Counts, whose levels have no end."""

import math
from typing import Any

import numpy as np

from equipoint.common.arrays import Array
from equipoint.variables.discrete import Categories

DEALT = 2.0**-60  # no place in the cube falls in a level with less probability
SUMMED = 1e-300  # as far as floating point goes


class Poisson(Categories):
    """`levels` are those that a point can fall in. Rarer ones can be imported, and count as the nearest of these."""

    is_range = True

    def __init__(self, rate: float) -> None:
        self.rate = rate
        values, chances = self.summed_levels(DEALT)
        super().__init__(values.tolist(), chances.tolist())
        self.low, self.high = 0.0, math.inf

    def summed_levels(self, least_chance: float) -> tuple[Array, Array]:
        """By ratios from the mode outwards: SciPy's `pmf` loses a digit for each tenfold of the rate."""
        # By Bernstein's inequality, what lies beyond this reach is neither kept nor felt in the total.
        rarity = -math.log(min(max(least_chance, SUMMED), DEALT))
        mode, reach = math.floor(self.rate), math.ceil(rarity + math.sqrt(2 * rarity * self.rate))
        values = np.arange(max(mode - reach, 0), mode + reach, dtype=np.longdouble)
        below, above = values[values < mode], values[values > mode]
        weights = np.concatenate([np.cumprod((below[::-1] + 1) / self.rate)[::-1], [1], np.cumprod(self.rate / above)])
        chances = weights / weights.sum()
        kept = chances >= max(least_chance, SUMMED)
        return values[kept].astype(float), chances[kept].astype(float)

    def at_cuts(self, levels: Array) -> Any:
        return (levels == levels[-1]) | ((levels == levels[0]) & (levels > 0))

    def by_value(self) -> "Poisson":
        return self

    def holds(self, x: Array) -> Any:
        return np.isfinite(x) & (x >= 0) & (x == np.floor(x))
