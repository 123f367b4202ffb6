"""The potentials, each as a kernel for one of the two pair loops. `weights` are the columns', the largest being 1."""

import math
from dataclasses import dataclass

import numpy as np

from equipoint.common.arrays import Array
from equipoint.energy import pair_functions
from equipoint.energy.kernels import PairKernel, ProductKernel, RadialKernel

# The coefficients of `pair_functions.discrepancy`: constant, tilt, fold, gap and gap_squared. The kernels are those of
# `scipy.stats.qmc.discrepancy`, which the tests check each against.
DISCREPANCIES = {
    "l2-star": (1 / 2, -1 / 2, 0, -1 / 2, 0),
    "centered": (1, 0, 1 / 2, -1 / 2, 0),
    "wrap-around": (3 / 2, 0, 0, -1, 1),
    "mixture": (15 / 8, 0, -1 / 4, -3 / 4, 1 / 2),
}
# A pole's core, as shares of the typical distance. A sharp pole pulls sparse points to the centre; in few dimensions
# they are dense, and it keeps them apart.
SHARPEST_CORE, SOFT_FROM_DIMENSION = 1 / 8, 5
BARE_CORE = 1e-3  # only enough to keep rows that meet finite
BLOCK_VALUES = 2**18


@dataclass(frozen=True)
class SobolevShape:
    """The constants of the `sobolev` potential."""

    gamma: float  # Σ γ
    quadratic: float
    smooth: float
    rough: float = 0.0  # Σ r, which is for jumps
    gamma_power: float = 1.0  # γ goes as the columns' weights to this power
    rough_power: float = 1.0


REPORTED_SHAPE = SobolevShape(gamma=4, quadratic=4, smooth=0.5)
NO_ROUNDING = 1e-6  # the width must be above 0


@dataclass(frozen=True, eq=False)
class Potential:
    kernel: PairKernel
    log_scale: float = 0.0  # the potential as it is usually written is the kernel times exp(log_scale)

    @property
    def scale(self) -> float:
        return math.exp(self.log_scale)

    def felt_at(self, places: Array, rows: Array) -> Array:
        """The mean potential of the `rows` (n, d) at each of the `places` (m, d)."""
        u, v = (self.kernel.axes * (each.T - 0.5) for each in (places, rows))
        blocks = np.array_split(u, min(len(places), 1 + len(places) * rows.size // BLOCK_VALUES), axis=1)
        return np.concatenate([self.kernel.between(block, v).mean(axis=1) for block in blocks])


def typical_distance(d: int) -> float:
    """The root-mean-square distance between two random points of the cube."""
    return math.sqrt(d / 6)


def sobolev(weights: Array, shape: SobolevShape = REPORTED_SHAPE, rounding: float = NO_ROUNDING) -> Potential:
    """Π (1 + γ (B₁B₁ + q B₂B₂ - s B₄(|x - y|)) + r B₂(|x - y|)), with the kink of B₂ rounded over `rounding`.

    With other constants, it is the kernel of the unanchored Sobolev space of smoothness 2, from Bernoulli polynomials.
    """
    gamma, rough = (
        total * weights**power / (weights**power).sum()
        for total, power in ((shape.gamma, shape.gamma_power), (shape.rough, shape.rough_power))
    )
    smooth = -shape.smooth * gamma
    # With h = |x - y| - 1/2, and but for constants: B₂ = h² and B₄ = h⁴ - h²/2.
    rows = [gamma, shape.quadratic * gamma, rough - smooth / 2, smooth, np.full(len(weights), rounding)]
    return Potential(ProductKernel(pair_functions.sobolev, np.column_stack(rows), np.ones((len(weights), 1))))


def discrepancy(name: str, weights: Array) -> Potential:
    """Each factor is divided by its mean, to stay in range at any d. Less importance draws it towards 1."""
    constant, _, fold, gap, gap_squared = row = DISCREPANCIES[name]
    mean = constant + fold / 2 + gap / 3 + gap_squared / 6
    coefficients = np.outer(weights, row) / mean
    coefficients[:, 0] += 1 - weights
    kernel = ProductKernel(pair_functions.discrepancy, coefficients, np.ones((len(weights), 1)))
    return Potential(kernel, len(weights) * math.log(mean))


def radial(name: str, weights: Array, *, mu: float, s: float, norm: int, bare: bool) -> Potential:
    """A potential of the distance. A `bare` one is the thesis's as written: unstretched, and with hardly any core."""
    d = len(weights)
    stretch = np.ones(d) if bare else weights**0.5
    axes = (stretch / np.sqrt(np.mean(stretch**2)))[:, None]
    if norm == 1 or name == "squared-distance":
        gap = pair_functions.manhattan if norm == 1 else pair_functions.euclidean
        return Potential(RadialKernel(gap, pair_functions.negated, np.zeros((1, 2)), axes))

    softness = SHARPEST_CORE if name == "distance" else min(1, max(SHARPEST_CORE, (d / SOFT_FROM_DIMENSION) ** 2))
    core = typical_distance(d) * (BARE_CORE if bare else softness)
    profile, rate, log_scale = {
        "yukawa": (pair_functions.yukawa, mu, -mu * core - math.log(core)),
        "yukawa2": (pair_functions.yukawa2, mu, -mu * core - 2 * math.log(core)),
        "coulomb": (pair_functions.yukawa, 0.0, -math.log(core)),
        "gaussian": (pair_functions.gaussian, (s or 1) ** -2, 0.0),
        "distance": (pair_functions.root, 0.0, 0.0),
    }[name]
    kernel = RadialKernel(pair_functions.euclidean, profile, np.array([[rate, core]]), axes)
    # With a background only the shape counts, and exp(-μ ε) can be too small for a float.
    return Potential(kernel, log_scale if bare else 0.0)
