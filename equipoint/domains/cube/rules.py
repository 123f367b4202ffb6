"""Large sets with the structure of a group: digital nets and lattices. They are trained without moving a point.

Moving points by more than 1/n breaks the strata that make a set good for jumps. In a group, the difference of two rows
is a row. So over a random shift, the mean squared error on a product kernel is a sum over rows, not over pairs, and a
column can be chosen anew in O(n) or O(n log n).
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from equipoint.common.arrays import Array
from equipoint.domains.cube.starts import sobol_points
from equipoint.energy.backends.numba.digits import DIGITS, FEWEST_ROWS, Digits, digit_kernels, improve_column
from equipoint.energy.backends.numba.lattices import lattice_kernels, multiplier_energies


class FunctionClass(NamedTuple):
    """Its kernel is Π (1 + γⱼ smooth + ρⱼ rough). The energy is the weighted sum of the logarithms of their errors."""

    weight: float
    smooth: float  # Σ γⱼ
    rough: float  # Σ ρⱼ
    power: float  # both go as the columns' weights to this power


KERNELS = (
    FunctionClass(weight=1, smooth=1.0, rough=0.0, power=0.7),  # smooth functions of all variables
    FunctionClass(weight=1, smooth=1.0, rough=0.0, power=3.0),  # and of the leading ones
    FunctionClass(weight=6, smooth=0.0, rough=0.2, power=1.3),  # jumps along one or two axes
    FunctionClass(weight=6, smooth=0.3, rough=1.0, power=1.7),  # jumps and kinks along several
)
LARGEST_COEFFICIENT = 0.7  # keeps each factor above 0
ROUNDING = 1e-15  # of an error's square

STEEPNESS = 1.8  # a net's smooth kernel is that of exp(2 STEEPNESS x), in which digit k weighs (STEEPNESS / 2^k)²
SPARE_DIGITS = 8  # that are trained, past those that count the rows
NEGLIGIBLE = 1e-3  # of the energy, for one digit of all columns together
USELESS = 0.9  # of the energy of Sobol' points: a net that gets no lower is not worth calling trained
MULTIPLIERS = 384  # that are tried for a lattice's column in one sweep


class Rule(ABC):
    """`weights` are the columns'. `shares` are those of the pairs of rows that differ by each row that is held."""

    def __init__(self, weights: Array, shares: Array) -> None:
        self.d, self.shares = len(weights), shares
        self.kernel_weights, *totals, powers = np.array(KERNELS).T
        importances = weights[:, None] ** powers
        coefficients = (importances / importances.sum(axis=0))[:, :, None] * np.column_stack(totals)
        self.coefficients = np.minimum(coefficients, LARGEST_COEFFICIENT)  # (column, kernel, smooth and rough)
        self.products = np.ones((len(KERNELS), len(shares)))
        for j in range(self.d):
            self.products *= self._factors(j)
        self.first_energy = self.energy

    @property
    def energy(self) -> float:
        """The weighted geometric mean of the kernels' squared errors."""
        return math.exp(np.average(np.log(self._squared_errors()), weights=self.kernel_weights))

    @property
    def beats_sobol(self) -> bool:
        return True

    def improve(self, j: int) -> None:
        """Choose column j anew, with the other columns held."""
        slopes = self.kernel_weights / self._squared_errors()
        self.products /= self._factors(j)
        self._choose(j, *(slopes * self.coefficients[j].T) @ self.products * self.shares)
        self.products *= self._factors(j)

    @abstractmethod
    def coordinates(self, j: int) -> Array: ...

    def unbiased_coordinates(self, j: int) -> Array:
        """Under a shift that makes each value uniform, and independent of the other columns."""
        return self.coordinates(j)

    @abstractmethod
    def _kernels(self, j: int) -> tuple[Array, Array]:
        """The smooth and the rough one at each unshifted row. Each has a mean of 0, and is 1 at 0."""

    @abstractmethod
    def _choose(self, j: int, by_smooth: Array, by_rough: Array) -> None:
        """Lower by_smooth · smooth + by_rough · rough."""

    def _factors(self, j: int) -> Array:
        factors = self.coefficients[j] @ np.stack(self._kernels(j))
        factors += 1
        return factors

    def _squared_errors(self) -> Array:
        return np.maximum((self.products - 1) @ self.shares, ROUNDING)


class Net(Rule):
    """A digital net in base 2, so n is a power of two. It starts as scrambled Sobol' points, and keeps their shift."""

    def __init__(self, weights: Array, n: int, seed: int) -> None:
        bits = n.bit_length() - 1
        self.powers = 2 ** np.arange(bits)
        digits = (sobol_points(len(weights), n // 2 + 1, seed)[[0, *self.powers]].T * 2**DIGITS).astype(np.int64)
        self.shift, self.generators = digits[:, 0], digits[:, 1:] ^ digits[:, :1]
        self.decay = (STEEPNESS / 2.0 ** np.arange(1, min(DIGITS, bits + SPARE_DIGITS) + 1)) ** 2
        self.scale = 1 / (np.prod(1 + self.decay) - 1)
        super().__init__(weights, np.full(n, 1 / n))

    @property
    def beats_sobol(self) -> bool:
        return self.energy < USELESS * self.first_energy

    def coordinates(self, j: int) -> Array:
        return ((self._column(j) ^ self.shift[j]) + 0.5) / 2**DIGITS

    def _kernels(self, j: int) -> tuple[Array, Array]:
        product, rough = digit_kernels(self._column(j), self.decay)
        return (product - 1) * self.scale, rough

    def _choose(self, j: int, by_smooth: Array, by_rough: Array) -> None:
        column = self._column(j)
        improve_column(column, self.scale * by_smooth, by_rough, self.decay, NEGLIGIBLE / self.d)
        self.generators[j] = column[self.powers]

    def _column(self, j: int) -> Digits:
        column = np.zeros(len(self.shares), np.int64)
        for power, generator in zip(self.powers, self.generators[j], strict=True):
            column[power : 2 * power] = column[:power] ^ generator
        return column


class Lattice(Rule):
    """A rank-1 lattice of any size, folded by the tent map, so that functions need not be periodic."""

    def __init__(self, weights: Array, n: int, seed: int) -> None:
        self.n, self.rng = n, np.random.default_rng(seed)
        self.half = np.arange(n // 2 + 1)  # rows i and n - i have the same kernels
        self.coprimes = self.half[np.gcd(self.half, n) == 1]
        self.multipliers = self.rng.choice(self.coprimes, len(weights))
        self.shift = self.rng.integers(n, size=len(weights))
        super().__init__(weights, np.where(2 * self.half % n == 0, 1, 2) / n)

    def coordinates(self, j: int) -> Array:
        """A further quarter of a step makes the fold interleave, so the values are the middles of the n strata."""
        return self._folded(j, 0.25)

    def unbiased_coordinates(self, j: int) -> Array:
        return self._folded(j, self.rng.random())

    def _folded(self, j: int, part_of_a_step: float) -> Array:
        places = (np.arange(self.n) * self.multipliers[j] + self.shift[j]) % self.n + part_of_a_step
        return 1 - np.abs(2 * places / self.n - 1)

    def _kernels(self, j: int) -> tuple[Array, Array]:
        return lattice_kernels(self.half * self.multipliers[j] % self.n / self.n)

    def _choose(self, j: int, by_smooth: Array, by_rough: Array) -> None:
        tried = np.append(self.multipliers[j], self.rng.choice(self.coprimes, MULTIPLIERS))
        self.multipliers[j] = tried[multiplier_energies(tried, self.n, by_smooth, by_rough).argmin()]


def rule_for(weights: Array, n: int, seed: int) -> Rule:
    """A net is better on jumps along several axes. Part of a net is not: it falls into small, poor nets."""
    return (Net if n.bit_count() == 1 and n >= FEWEST_ROWS and len(weights) > 1 else Lattice)(weights, n, seed)


def unbiased_points(weights: Array, n: int, seed: int, sweeps: int) -> Array:
    """A trained rule as (n, d), under a random shift and with no row moved, so that its mean error is 0."""
    rule, columns = rule_for(weights, n, seed), range(len(weights))
    for j in [*columns] * sweeps:
        rule.improve(j)
    return np.column_stack([rule.unbiased_coordinates(j) for j in columns])
