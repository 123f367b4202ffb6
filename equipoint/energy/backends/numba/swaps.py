"""The inner loop of annealing: shift one coordinate of a row, or swap it with another's, at O(n) a try.

Either changes one factor of the pairs in one or two rows of the matrix of U, so those are rescaled, not computed anew
(Jin, Chen and Sudjianto, "An efficient algorithm for constructing optimal design of computer experiments", 2005).
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from equipoint.common.arrays import Array, Indices
from equipoint.energy.backends.numba.compiling import compiled, inlined, specialised
from equipoint.energy.backends.numba.pairs import coefficients_of
from equipoint.energy.backends.numba.simd import filled, load, store, total
from equipoint.energy.kernels import PairFunction

WIDTH = 8
SIDE = 0.5 - 1e-7  # a shifted row stays off the walls, where a factor can be 0 and so could not be rescaled

# A try's random numbers. All are uniform but ALLOWANCE, which is exponential: the rise in energy, over the temperature,
# that the Metropolis rule accepts.
COLUMN, DISTANCE, RANK, ALLOWANCE, SHIFT = range(5)

factor: Any = None  # set by `swap_loops` in its own copies of the loops


def _fill(u: Array, coefficients: Array, matrix: Array) -> None:
    """Put U for all pairs into the matrix's first n rows and columns."""
    d, stride = u.shape
    n = len(matrix) - 1
    for i in range(n):
        for j in range(0, n, WIDTH):
            product = filled(1.0, WIDTH)
            for k in range(d):
                v = load(u, k * stride + j, WIDTH)
                product = product * factor(u[k, i], v, *coefficients_of(coefficients, k))[0]
            store(matrix, i * stride + j, product)
        matrix[i, n:] = 0


@inlined
def _background_factor(background: Array, k: int, u: float) -> float:
    return background[0, k] + (background[1, k] + background[3, k] * u) * u + background[2, k] * abs(u)


@inlined
def _correlates(u: Array, products: Array, limit: float, k: int, a: int, b: int) -> bool:
    """Whether swapping column k of rows a and b would take the columns' products further past the limit."""
    excess = 0.0
    for other in range(len(u)):
        if other != k:
            new = products[k, other] + (u[k, b] - u[k, a]) * (u[other, a] - u[other, b])
            excess += max(abs(new), limit) - max(abs(products[k, other]), limit)
    return excess > 0


def _anneal(
    u: Array,
    frozen: int,
    matrix: Array,
    pulls: Array,
    by_rank: Indices,
    products: Array,
    limit: float,
    coefficients: Array,
    background: Array,
    ratios: Array,
    draws: Array,
    shifting: float,
    temperature: float,
) -> float:
    """Make one try for each row of `draws`, and return the change in n² times the energy.

    `u` (d, n) and `matrix` (U for all pairs) are padded with zeros. So is row n of the matrix, which stands in for the
    partner when a row shifts alone, as it does in a fraction `shifting` of the tries. `pulls` holds -2n times each
    row's background, and `by_rank` lists each column's moving rows in order. `products` is u uᵀ, which swaps keep
    within `limit` off the diagonal.
    """
    d, stride = u.shape
    n = len(matrix) - 1
    moving = n - frozen
    log_moving = np.log(moving)
    total_change = 0.0
    for draw in range(len(draws)):
        # Propose that column k of row a goes from ua to ub, and that of row b the other way.
        k = int(draws[draw, COLUMN] * d)
        distance = np.exp(draws[draw, DISTANCE] ** 2 * log_moving)  # in ranks, and mostly short
        alone = draws[draw, SHIFT] < shifting
        rank_a = int(draws[draw, RANK] * (moving if alone else moving - int(distance)))
        rank_b = rank_a + int(distance)
        a = by_rank[k, rank_a]
        b = n if alone else by_rank[k, rank_b]
        if not shifting and _correlates(u, products, limit, k, a, b):
            continue
        ua, ub = u[k, a], u[k, b]
        if alone:
            step = (draws[draw, SHIFT] / shifting - 0.5) * distance / moving
            ub = min(SIDE, max(-SIDE, ua + step))

        # Price it. The pairs within a and b do not change as the others do, so they are set aside meanwhile.
        own_a, own_b, between = matrix[a, a], matrix[b, b], matrix[a, b]
        matrix[a, a] = matrix[b, b] = matrix[a, b] = matrix[b, a] = 0
        c = coefficients_of(coefficients, k)
        sums = filled(0.0, WIDTH)
        for j in range(0, n, WIDTH):
            v = load(u, k * stride + j, WIDTH)
            old, new = factor(ua, v, *c)[0], factor(ub, v, *c)[0]
            quotient = (new - old) / (old * new)  # one division serves both rows
            grows = quotient * new  # new / old - 1
            shrinks = quotient * old  # 1 - old / new
            sums = sums + load(matrix, a * stride + j, WIDTH) * grows - load(matrix, b * stride + j, WIDTH) * shrinks
            store(ratios, j, grows)
            store(ratios, stride + j, shrinks)
        own_ratio = factor(ub, ub, *c)[0] / factor(ua, ua, *c)[0]
        pull_ratio = _background_factor(background, k, ub) / _background_factor(background, k, ua)
        change = (
            2 * total(sums)
            + (own_ratio - 1) * (own_a - own_b / own_ratio)
            + (pull_ratio - 1) * (pulls[a] - pulls[b] / pull_ratio)
        )

        if change < temperature * draws[draw, ALLOWANCE]:
            total_change += change
            own_a, own_b = own_a * own_ratio, own_b / own_ratio
            pulls[a], pulls[b] = pulls[a] * pull_ratio, pulls[b] / pull_ratio
            for j in range(0, n, WIDTH):
                at_a, at_b = a * stride + j, b * stride + j
                store(matrix, at_a, load(matrix, at_a, WIDTH) * (1 + load(ratios, j, WIDTH)))
                store(matrix, at_b, load(matrix, at_b, WIDTH) * (1 - load(ratios, stride + j, WIDTH)))
            if not shifting:
                for other in range(d):
                    products[k, other] += (ub - ua) * (u[other, a] - u[other, b])
                    products[other, k] = products[k, other]
            u[k, a] = ub
            for j in range(frozen, n):
                matrix[j, a] = matrix[a, j]
            if not alone:
                u[k, b] = ua
                by_rank[k, rank_a], by_rank[k, rank_b] = b, a
                for j in range(frozen, n):
                    matrix[j, b] = matrix[b, j]
        matrix[a, a], matrix[b, b] = own_a, own_b
        matrix[a, b] = matrix[b, a] = between
    return total_change


@cache
def swap_loops(factor: PairFunction) -> list[Callable[..., float]]:
    """The loop that fills the matrix, and the one that anneals."""
    return [compiled(specialised(loop, factor=inlined(factor))) for loop in (_fill, _anneal)]
