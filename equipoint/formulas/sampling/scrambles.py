"""Independently scrambled Sobol' sequences, in blocks that fit the cache.

Each has Matoušek's linear scrambling and a digital shift, as in `scipy.stats.qmc.Sobol`, whose file of direction
numbers (Joe and Kuo's) is read. That class takes 3 to 4 times as long for long sequences, and about 20 times for
many short ones or a thousand columns. With it a sampled integral takes up to 1.7 times as long, and the first one
half a second more to import `scipy.stats`. These very points also enter stored samples' ids, by `variance_shares`.
"""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from equipoint.common.arrays import Array
from equipoint.common.limits import MAX_D

Words = NDArray[np.uint64]

LEVELS = 32  # a sequence has 2^LEVELS points
MANTISSA = 52
TO_UNIT = 1 - 2.0**-53  # subtracting it moves [1, 2) to (0, 1), with each point in the middle of its cell
ONE = np.float64(1).view(np.uint64)  # with 52 digits added, it is a float from 1 to 2


@cache
def direction_numbers() -> Words:
    """(column, level): the number of level k has k + 1 binary digits.

    Past the initial ones, each follows from earlier ones by the recurrence of its column's primitive polynomial.
    """
    with files("scipy").joinpath("stats", "_sobol_direction_numbers.npz").open("rb") as file, np.load(file) as table:
        polynomials, initial = table["poly"][1 : 2 * MAX_D], table["vinit"][1 : 2 * MAX_D]
    degrees = np.frexp(polynomials)[1] - 1
    numbers = np.zeros((len(polynomials), LEVELS), dtype=np.int64)
    numbers[:, : initial.shape[1]] = initial
    for level in range(1, LEVELS):
        count = np.searchsorted(degrees, level, side="right")  # the others still have an initial number here
        back = np.arange(1, level + 1)
        digit = degrees[:count, None] - back
        taps = (digit >= 0) & (polynomials[:count, None] >> np.maximum(digit, 0))
        earlier = np.bitwise_xor.reduce(taps * (numbers[:count, level - back] << back), axis=1)
        numbers[:count, level] = earlier ^ numbers[np.arange(count), level - degrees[:count]]
    return np.vstack([np.ones(LEVELS, dtype=np.int64), numbers]).astype(np.uint64)


class Scrambles:
    """`count` sequences of points in d dimensions."""

    def __init__(self, d: int, count: int, seed: int) -> None:
        self.d, self.count = d, count
        self._random = np.random.default_rng([seed, 0x50B01])
        self._shifts = self._digits(MANTISSA) | ONE
        self._matrix: list[Words] = []  # columns of each lower triangular matrix, (count, d)
        self._directions: list[Words] = []

    def first(self, which: int, n: int) -> Array:
        """The first n points of one sequence, for a power of two."""
        return next(self.blocks(which, 0, n, n))

    def blocks(self, which: int, start: int, stop: int, size: int) -> Iterator[Array]:
        """Points of one sequence as (d, size) arrays inside (0, 1). `size` is a power of two that divides `start`."""
        levels = size.bit_length() - 1
        self._extend((stop - 1).bit_length())
        words = np.empty((self.d, size), dtype=np.uint64)
        words[:, 0] = self._shifts[which]
        for level in range(levels):  # the first block, by doubling
            half = 1 << level
            if half < stop:
                np.bitwise_xor(words[:, :half], self._directions[level][which, :, None], out=words[:, half : 2 * half])
        previous = 0
        for first in range(start, stop, size):  # every other is the same, shifted by its high digits
            changed = [row[which] for level, row in enumerate(self._directions) if (first ^ previous) >> level & 1]
            if changed:
                words ^= np.bitwise_xor.reduce(changed)[:, None]
            previous = first
            yield words[:, : stop - first].view(float) - TO_UNIT

    def _extend(self, levels: int) -> None:
        for level in range(len(self._directions), levels):
            digits = MANTISSA - 1 - level
            self._matrix.append(self._digits(digits) | np.uint64(1 << digits))
            numbers = direction_numbers()[: self.d, level]
            direction = np.zeros((self.count, self.d), dtype=np.uint64)
            for digit, column in enumerate(self._matrix):
                direction ^= column * (numbers >> np.uint64(level - digit) & np.uint64(1))
            self._directions.append(direction)

    def _digits(self, digits: int) -> Words:
        return self._random.integers(1 << digits, size=(self.count, self.d), dtype=np.uint64)


def floor_power_of_two(value: float) -> int:
    return 1 << (max(int(value), 1).bit_length() - 1)
