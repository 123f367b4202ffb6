"""The pull of a uniform charge that fills the cube: b(x) = ∫ U(x, y) dy, and its own energy ∬ U.

Each takes x as (d, n), and returns the sum of b over the points with its gradient.
"""

import math
from functools import lru_cache

import numpy as np
import scipy

from equipoint.common.arrays import Array, Scalar, Tables, Tensor, namespace
from equipoint.energy import pair_functions
from equipoint.energy.kernels import PairFunction, PairKernel, ProductKernel, RadialKernel
from equipoint.energy.terms.pairs import Background

BLOCK_VALUES = 2**20
PRECISION, COARSE_PRECISION = 1e-15, 1e-7


def background_of(kernel: PairKernel, coarse: bool = False) -> Background:
    """A `coarse` one may be no finer than float32."""
    if isinstance(kernel, ProductKernel):
        return Constant() if kernel.factor is pair_functions.sobolev else OfDiscrepancy(kernel)
    assert isinstance(kernel, RadialKernel)
    if kernel.profile is pair_functions.negated:
        return Additive(kernel)
    return GaussianMixture(kernel, COARSE_PRECISION if coarse else PRECISION)


class Constant:
    """For a product of factors that each average to 1 over either argument."""

    own_energy = 1.0

    def __call__(self, x: Tensor) -> tuple[Scalar, Tensor]:
        return x.shape[1], 0.0


class OfDiscrepancy:
    """For `discrepancy`, scaled to a mean of 1: |u - v| averages to u² + 1/4, and (u - v)² to u² + 1/12."""

    def __init__(self, kernel: ProductKernel) -> None:
        self.own_energy = 1.0
        constant, tilt, fold, gap, gap_squared = kernel.coefficients.T[:, :, None]
        self.rows = np.array([constant + fold / 4 + gap / 4 + gap_squared / 12, tilt, fold, gap + gap_squared])
        self._tables = Tables(*self.rows)

    def factors(self, x: Tensor) -> tuple[Tensor, Tensor]:
        constant, tilt, fold, bend = self._tables.beside(x)
        u = x - 0.5
        slope = tilt + fold * namespace(x).sign(u) + bend * u
        return constant + slope * u, slope + bend * u

    def __call__(self, x: Tensor) -> tuple[Scalar, Tensor]:
        factors, slopes = self.factors(x)
        values = factors.prod(0)
        return values.sum(), values * slopes / factors.clip(1e-300, None)


class Additive:
    """For U = -Σ gap, which never couples two columns."""

    def __init__(self, kernel: RadialKernel) -> None:
        squared = kernel.gap is pair_functions.euclidean
        self.weights, self.offset = (kernel.axes**2, 1 / 12) if squared else (kernel.axes, 1 / 4)
        self.own_energy = -float(self.weights.sum()) * (1 / 12 + self.offset)
        self._tables = Tables(self.weights)

    def __call__(self, x: Tensor) -> tuple[Scalar, Tensor]:
        u, (weights,) = x - 0.5, self._tables.beside(x)
        return -(weights * (u * u + self.offset)).sum(), -2 * weights * u


class GaussianMixture:
    """For any smooth profile of r². Fitted as Σ w exp(-t r²), each Gaussian's background is a product of `erf` terms.

    The logarithm of each `erf` term is held as a Chebyshev series, which turns the product over columns into one
    matrix product for all the Gaussians.
    """

    def __init__(self, kernel: RadialKernel, precision: float) -> None:
        rates, self.weights = _as_gaussians(kernel, precision)
        sharpness = np.sqrt(rates)[:, None] * kernel.axes.T  # (Gaussian, column)
        means = scipy.special.erf(sharpness) * math.sqrt(math.pi) / sharpness
        means += np.expm1(-(sharpness**2)) / sharpness**2
        self.own_energy = float(self.weights @ means.prod(axis=1))
        sizes = np.abs(self.weights) * means.prod(axis=1)
        self.series = _log_series(sharpness, sizes, precision)  # (Gaussian, degree, column)
        self.slopes = np.polynomial.chebyshev.chebder(self.series, axis=1)
        self._tables = Tables(*(table.reshape(len(rates), -1) for table in (self.series, self.slopes, self.weights)))

    def __call__(self, x: Tensor) -> tuple[Scalar, Tensor]:
        xp, (_, degrees, d) = namespace(x), self.series.shape
        series, slopes, weights = self._tables.beside(x)
        total, gradient, step = 0.0, xp.empty_like(x), max(1, BLOCK_VALUES // (degrees * d))
        for first in range(0, x.shape[1], step):
            u = x[:, first : first + step] - 0.5
            chebyshev = xp.ones((degrees, *u.shape), dtype=x.dtype, device=x.device)
            chebyshev[1] = 8 * u * u - 1
            doubled = 2 * chebyshev[1]
            for k in range(2, degrees):
                xp.multiply(doubled, chebyshev[k - 1], out=chebyshev[k])
                chebyshev[k] -= chebyshev[k - 2]
            values = weights * xp.exp(series @ chebyshev.reshape(degrees * d, -1))
            total += values.sum(0).sum()
            by_degree = (slopes.T @ values).reshape(degrees - 1, d, -1)
            gradient[:, first : first + step] = 16 * u * xp.einsum("kjn,kjn->jn", by_degree, chebyshev[:-1])
        return total, gradient


def _as_gaussians(kernel: RadialKernel, precision: float) -> tuple[Array, Array]:
    """Rates t and weights w with Σ w exp(-t s) equal to the profile at every separation s in the cube."""
    if kernel.profile is pair_functions.gaussian:
        return -kernel.value_and_slope(np.zeros(1))[1], np.ones(1)
    rates, triangle, projections = _ranked_gaussians(kernel.profile, *kernel.coefficients[0], (kernel.axes**2).sum())
    rank = int(np.sum(np.abs(triangle.diagonal()) > 30 * precision * abs(triangle[0, 0])))
    return rates[:rank], scipy.linalg.solve_triangular(triangle[:rank, :rank], projections[:rank])


@lru_cache(1)  # a job's training and its scoring share it
def _ranked_gaussians(profile: PairFunction, rate: float, core: float, widest: float) -> tuple[Array, Array, Array]:
    """By a pivoted QR: the rates, the most needed first; R; and Qᵀ times the profile."""
    kernel = RadialKernel(pair_functions.euclidean, profile, np.array([[rate, core]]), np.ones((1, 1)))
    value, slope = (float(part[0]) for part in kernel.value_and_slope(np.zeros(1)))
    # Candidates crowd around the rate of the profile's own fall, where a sharp one has all its weight.
    centre = -slope / (value or core)
    rates = centre * np.exp(np.sinh(np.linspace(-3.4, 2.4, 600)))
    rates = np.concatenate([[1e-18 / widest], rates[rates < 4 * centre + 60 / core**2]])
    separations = np.concatenate([[0], np.geomspace(1e-3 / rates[-1], widest, 300), np.linspace(0, widest, 100)])
    gaussians, wanted = np.exp(-np.outer(separations, rates)), kernel.value_and_slope(separations)[0]
    projections, triangle, order = scipy.linalg.qr_multiply(gaussians, wanted, pivoting=True)
    return rates[order], triangle, projections


def _log_series(sharpness: Array, sizes: Array, precision: float) -> Array:
    """Chebyshev series in 8u² - 1 of log ∫ exp(-a² (u - v)²) dv, as long as the Gaussians' sizes call for."""
    a = sharpness[:, None, :]
    for nodes in (32, 128, 512):
        u = np.cos(np.pi * (np.arange(nodes) + 0.5) / nodes / 2)[:, None] / 2
        both_sides = scipy.special.erf(a * (0.5 - u)) + scipy.special.erf(a * (0.5 + u))
        series = scipy.fft.dct(np.log(both_sides * math.sqrt(math.pi) / (2 * a)), axis=1) / nodes
        needed = np.flatnonzero(sizes @ np.abs(series).max(axis=2) > precision * max(1.0, sizes.sum()))
        degrees = max(3, int(needed.max(initial=0)) + 1)
        if degrees < nodes - 2:
            break
    series[:, 0] /= 2
    return np.ascontiguousarray(series[:, :degrees])
