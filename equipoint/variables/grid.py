"""Equally likely levels at even steps, each the very float that a user would get by typing it."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from equipoint.common.arrays import Array, Indices
from equipoint.variables.discrete import Discrete

NEAR = 1e-9  # of a step: a value this near a level, or a range this near whole steps, is off by rounding only
EXACT_INTEGERS = 2**53


class Grid(Discrete):
    """From `low` to the last level that does not pass `high`. Level k is the fraction (first + k stride) / parts."""

    def __init__(self, low: float, high: float, step: float) -> None:
        start, end, stride = (Fraction(repr(number)) for number in (low, high, step))
        steps = (end - start) / stride
        if abs(steps - round(steps)) < NEAR or steps < 1:  # as with a third, which no decimal spells
            steps = Fraction(round(steps))
            stride = (end - start) / steps
        self.count, self.step = math.floor(steps) + 1, float(stride)
        self._parts = math.lcm(start.denominator, stride.denominator)
        self._first, self._stride = int(start * self._parts), int(stride * self._parts)
        self.low, self.high = low, float(start + (self.count - 1) * stride)
        self._fits_floats = max(self._parts, abs(self._first) + self.count * self._stride) < EXACT_INTEGERS
        self.whole = self._parts == 1 and self._fits_floats

    def quantile(self, u: Array) -> Array:
        return self.value(np.minimum(u * self.count, self.count - 1).astype(np.int64))

    def levels(self) -> tuple[Array, Array]:
        return self.value(np.arange(self.count)), np.full(self.count, 1 / self.count)

    def index(self, x: Array) -> Any:
        return np.rint((np.clip(np.nan_to_num(x), self.low, self.high) - self.low) / self.step).astype(np.int64)

    def value(self, index: Indices) -> Array:
        """One division of whole numbers rounds only once. Python's do so at any size, but slowly."""
        levels: Any = index.astype(float if self._fits_floats else object)
        return np.asarray((self._first + levels * self._stride) / self._parts, dtype=float)

    def chance(self, index: int) -> float:
        return 1 / self.count

    def interval(self, x: Array) -> tuple[Array, Array]:
        return self.index(x) / self.count, np.full(np.shape(x), 1 / self.count)

    def holds(self, x: Array) -> Any:
        return x == self.value(self.index(x))

    def snapped(self, x: Array) -> Array:
        nearest = self.value(self.index(x))
        return np.where(np.abs(x - nearest) <= NEAR * self.step + 2 * np.spacing(np.abs(nearest)), nearest, x)
