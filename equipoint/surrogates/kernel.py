"""The Gaussian process's kernel Π (1 - gⱼ + gⱼ k(xⱼ - yⱼ)) and its derivatives, as fused loops.

Coordinates are (factors, rows), in units of each factor's length.
"""

from functools import cache
from typing import Any, Literal

import numpy as np

from equipoint.common.arrays import Array
from equipoint.energy.backends.numba.compiling import compiled, inlined, specialised
from equipoint.energy.backends.numba.simd import filled, load, store, total

Smoothness = Literal["smooth", "rough"]

WIDTH = 16

correlation: Any = None  # set for each compiled copy of a loop


def _squared_exponential(offset: Any) -> Any:
    """k, and minus its derivative."""
    value = (-offset * offset).exp()
    return value, 2.0 * offset * value


def _matern(offset: Any) -> Any:
    """The one with a single derivative."""
    distance = offset.abs()
    decay = (-distance).exp()
    return (distance + 1.0) * decay, offset * decay


def _fill(places: Array, centres: Array, shares: Array, matrix: Array) -> None:
    padded = centres.shape[1]
    for row in range(places.shape[1]):
        for first in range(0, padded, WIDTH):
            product = filled(1.0, WIDTH)
            for j in range(len(shares)):
                value, _ = correlation(places[j, row] - load(centres, j * padded + first, WIDTH))
                product = product * (value * shares[j] + (1 - shares[j]))
            store(matrix, row * padded + first, product)


def _sum_slopes(centres: Array, shares: Array, weights: Array, over_factors: Array, falls: Array) -> None:
    padded = centres.shape[1]
    for j in range(len(shares)):
        over_factor = filled(0.0, WIDTH)
        for row in range(len(weights)):
            fall = filled(0.0, WIDTH)
            for first in range(0, padded, WIDTH):
                value, own_fall = correlation(centres[j, row] - load(centres, j * padded + first, WIDTH))
                others = load(weights, row * padded + first, WIDTH) / (value * shares[j] + (1 - shares[j]))
                over_factor = over_factor + others
                fall = fall + others * own_fall
            falls[j, row] = total(fall)
        over_factors[j] = total(over_factor)


@cache
def _loop(loop: Any, smoothness: Smoothness) -> Any:
    return compiled(specialised(loop, correlation=inlined(_squared_exponential if smoothness == "smooth" else _matern)))


def _padded(array: Array) -> Array:
    """With at least one column of zeros more, up to a whole number of vectors."""
    padded = np.zeros((len(array), (array.shape[1] // WIDTH + 1) * WIDTH))
    padded[:, : array.shape[1]] = array
    return padded


def kernel_basis(places: Array, centres: Array, shares: Array, smoothness: Smoothness) -> Array:
    """The kernel between each place and each centre, and then a column of ones."""
    padded, count = _padded(centres), centres.shape[1]
    matrix = np.empty((places.shape[1], padded.shape[1]))
    _loop(_fill, smoothness)(np.ascontiguousarray(places), padded, shares, matrix)
    matrix[:, count] = 1
    return matrix[:, : count + 1]


def kernel_gradient(centres: Array, shares: Array, smoothness: Smoothness, weights: Array) -> tuple[Array, Array]:
    """A loss's derivatives by each share's logit and by each coordinate.

    `weights` are its derivatives by the logarithms of the kernel's entries: a symmetric matrix over the centres.
    """
    over_factors, falls = np.empty(len(shares)), np.empty(centres.shape)
    _loop(_sum_slopes, smoothness)(_padded(centres), shares, _padded(weights), over_factors, falls)
    return (1 - shares) * (weights.sum() - over_factors), -2 * shares[:, None] * falls
