"""The inner loop that trains a digital net: the best choice of each binary digit of one column, in O(n log n).

A digit of row i is the parity of `i & mask`, for some mask. With all other digits held, the energy is linear in the
rows' signs (-1)^digit, so one Walsh-Hadamard transform gives it for every mask at once.
"""

import numpy as np
from numpy.typing import NDArray

from equipoint.common.arrays import Array
from equipoint.energy.backends.numba.compiling import compiled, inlined
from equipoint.energy.backends.numba.simd import load, store

DIGITS = 30
WIDTH = FEWEST_ROWS = 8  # the transform works on whole vectors, with no check of bounds
CACHED_ROWS = 2**12  # the transform's short strides finish within such a block before the next begins
LEAST_GAIN = 1e-6  # smaller ones may be rounding

Digits = NDArray[np.int64]  # coordinates, times 2^DIGITS


@inlined
def _strides(values: Array, start: int, stop: int, stride: int, last: int) -> None:
    while stride < last:
        for block in range(start, stop, 2 * stride):
            for at in range(block, block + stride, WIDTH):
                low, high = load(values, at, WIDTH), load(values, at + stride, WIDTH)
                store(values, at, low + high)
                store(values, at + stride, low - high)
        stride *= 2


@inlined
def _transform(values: Array) -> None:
    block = min(CACHED_ROWS, len(values))
    for start in range(0, len(values), block):
        for at in range(start, start + block, WIDTH):
            for stride in (1, 2, 4):
                for low in range(WIDTH):
                    if not low & stride:
                        first, second = values[at + low], values[at + low + stride]
                        values[at + low], values[at + low + stride] = first + second, first - second
        _strides(values, start, start + block, WIDTH, block)
    _strides(values, 0, len(values), block, len(values))


@inlined
def _rough(y: int) -> float:
    """1 - 3 / 2^k, where digit k is the first that is 1."""
    for shift in (1, 2, 4, 8, 16):
        y |= y >> shift
    return 1 - 1.5 * (y + 1) / 2**DIGITS


def _kernels(column: Digits, decay: Array, smooth: Array, rough: Array) -> None:
    smooth[:] = 1
    for start in range(0, len(column), CACHED_ROWS):
        ys, products = column[start : start + CACHED_ROWS], smooth[start : start + CACHED_ROWS]
        for digit in range(len(decay)):
            bit, even, odd = 1 << (DIGITS - 1 - digit), 1 + decay[digit], 1 - decay[digit]
            for i in range(len(ys)):
                products[i] *= odd if ys[i] & bit else even
    for i in range(len(column)):
        rough[i] = _rough(column[i])


def digit_kernels(column: Digits, decay: Array) -> tuple[Array, Array]:
    """At each row: the smooth kernel Π (1 ± decay[k]) over the digits k, whose mean is 1, and the rough one, with 0."""
    smooth, rough = np.empty((2, len(column)))
    compiled(_kernels)(column, decay, smooth, rough)
    return smooth, rough


def _improve(column: Digits, smooth: Array, by_smooth: Array, by_rough: Array, decay: Array, negligible: float) -> None:
    size = len(column)
    energies, digits = np.empty(size), np.zeros(size, np.int64)
    for digit in range(len(decay)):
        bit, even, odd = 1 << (DIGITS - 1 - digit), 1 + decay[digit], 1 - decay[digit]
        from_even, from_odd = 1 / even, 1 / odd
        for i in range(size):
            others = smooth[i] * (from_odd if column[i] & bit else from_even)
            by_first_one = (_rough(column[i] & ~bit) - _rough(column[i] | bit)) / 2
            energies[i] = by_smooth[i] * others * decay[digit] + by_rough[i] * by_first_one
        if energies[0] < negligible:  # it is the mean over all masks, and later digits matter less still
            return
        _transform(energies)

        mask, best, power = 0, energies.argmin(), 1
        while power < size:
            mask |= power if column[power] & bit else 0
            power *= 2
        if energies[best] > energies[mask] - LEAST_GAIN:
            continue
        power = 1
        while power < size:
            flip = bit if best & power else 0
            for i in range(power):
                digits[power + i] = digits[i] ^ flip
            power *= 2
        for i in range(size):
            smooth[i] *= (from_odd if column[i] & bit else from_even) * (odd if digits[i] else even)
            column[i] = column[i] & ~bit | digits[i]


def improve_column(column: Digits, by_smooth: Array, by_rough: Array, decay: Array, negligible: float) -> None:
    """Lower by_smooth · smooth + by_rough · rough, by changing `column` in place, digit by digit."""
    compiled(_improve)(column, digit_kernels(column, decay)[0], by_smooth, by_rough, decay, negligible)
