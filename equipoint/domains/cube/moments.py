"""The moment term: Σ w (mean of φ over the points)², for products φ of functions whose exact mean is 0.

A column's functions are orthonormal polynomials and two wall functions. On a bounded column these are Legendre's,
log x and log(1 - x). On an unbounded one they are polynomials in x^p - (1 - x)^p, which stretches the tails nearly as
the normal does, and the normal's own z and z² - 1.

There are fewer moments than free coordinates, so the term can reach 0, and the set then integrates all of them exactly.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from equipoint.common.arrays import Array, Scalar, Tensor, like, namespace, special
from equipoint.domains.cube.tuning import MomentRanking, Tuning
from equipoint.energy.backends.devices import Device
from equipoint.energy.moment_trees import CHANNELS, WALLS, MomentTree, cheapest
from equipoint.energy.pointwise import pointwise

HIGHEST_DEGREE = 48
FEWEST_NODES, MOST_NODES = 64, 2**14
FROZEN_VALUES_AT_ONCE = 2**18


@pointwise(results=2 * CHANNELS)
def _bounded_channels(x: Tensor) -> tuple[Tensor, ...]:
    rest = 1 - x
    both_inverses = 1 / (x * rest)
    return x - rest, x.log() + 1, rest.log() + 1, 0 * x + 2, rest * both_inverses, -x * both_inverses


@pointwise(results=2 * CHANNELS)
def _unbounded_channels(x: Tensor, z: Tensor, power: float) -> tuple[Tensor, ...]:
    rest = 1 - x
    low, high = (power * x.log()).exp(), (power * rest.log()).exp()
    by_z = math.sqrt(2 * math.pi) * (0.5 * z * z).exp()
    return low - high, z, (z * z - 1) / math.sqrt(2), power * (low / x + high / rest), by_z, math.sqrt(2) * z * by_z


def _channels_of(x: Tensor, power: float) -> Tensor:
    """The polynomials' variable and the two wall functions, then their slopes. A `power` of 1 is a bounded column."""
    return _bounded_channels(x) if power == 1 else _unbounded_channels(x, special(x).ndtri(x), power)


@lru_cache(16)
def _recurrence(power: float) -> Array:
    """a and b of p[k] = a t p[k-1] - b p[k-2] for the orthonormal polynomials of t.

    By Stieltjes's procedure (Gautschi, Orthogonal Polynomials: Computation and Approximation, 2004).
    """
    s = np.arange(-4, 4, 1 / 128)  # a tanh-sinh rule, for t's infinite slope at the walls
    x = 1 / (1 + np.exp(-np.pi * np.sinh(s)))
    rest = 1 / (1 + np.exp(np.pi * np.sinh(s)))
    weights = np.pi * np.cosh(s) * x * rest / 128
    t = x**power - rest**power
    rows = np.zeros((WALLS + HIGHEST_DEGREE, 2))
    older, old, old_norm = np.zeros_like(t), np.ones_like(t), 0.0
    for row in rows[WALLS:]:
        new = t * old - old_norm * older
        norm = math.sqrt(weights @ new**2)
        row[:] = 1 / norm, old_norm / norm
        older, old, old_norm = old, new / norm, norm
    return rows


@lru_cache(16)
def _stiffness(power: float, n: int) -> Array:
    """Each function's mean squared slope over n even points, in the measure by which `Particles` moves them."""
    x = (np.arange(n) + 0.5) / n
    (t, *_), (t_slope, *wall_slopes) = np.split(_channels_of(x, power), 2)
    speed = np.sqrt(x * (1 - x))
    stiffness = [np.mean((slope * speed) ** 2) for slope in wall_slopes]
    older, old = np.zeros(n), np.ones(n)
    older_slope, old_slope = np.zeros(n), np.zeros(n)
    for a, b in _recurrence(power)[WALLS:]:
        older_slope, old_slope = old_slope, a * (t * old_slope + old) - b * older_slope
        older, old = old, a * t * old - b * older
        stiffness.append(np.mean((old_slope * t_slope * speed) ** 2))
    return np.array(stiffness)


@dataclass(frozen=True, eq=False)
class MomentSet:
    tree: MomentTree
    weights: Array  # for each moment, with a sum of 1
    powers: Array  # p, for each column


def soft(weights: Array, unbounded: tuple[bool, ...], tuning: Tuning, n: int, count: int) -> MomentSet | None:
    """The `count` moments that a typical function has most of: low degrees, few factors, important columns."""
    if not count:  # a stage of a row or two
        return means_and_variances(len(weights), n)
    powers = np.where(unbounded, tuning.stretch, 1.0)
    costs = _costs(weights, powers, tuning, tuning.degree_power, n)
    return _cheapest(powers, costs, tuning.factor_cost, n, count, tuning.fading, walls_alone=False)


def exact(
    weights: Array, unbounded: tuple[bool, ...], tuning: Tuning, n: int, count: int, ranking: MomentRanking
) -> MomentSet | None:
    """These leave out products with wall functions, which would rest on the few points in the corners."""
    powers = np.where(unbounded, tuning.stretch, 1.0)
    costs = _costs(weights, powers, tuning, ranking.degree_power, n)
    return _cheapest(powers, costs, ranking.factor_cost, n, count, fading=0.0, walls_alone=True)


def means_and_variances(d: int, n: int) -> MomentSet | None:
    costs = np.full((d, WALLS + HIGHEST_DEGREE), np.inf)
    costs[:, WALLS : WALLS + 2] = 1.0
    return _cheapest(np.ones(d), costs, math.inf, n, 2 * d, fading=0.0, walls_alone=True)


def _costs(weights: Array, powers: Array, tuning: Tuning, degree_power: float, n: int) -> Array:
    """Of each column's functions, as (d, functions), wall functions first."""
    degrees, by_power = np.arange(1.0, HIGHEST_DEGREE + 1), {}
    for power in set(powers.tolist()):
        highest = max(2, tuning.highest_degree * n ** (power / 2) / power)  # equal weights can integrate no higher
        polynomials = np.where(degrees <= highest, degrees**degree_power, np.inf)
        by_power[power] = np.append([tuning.wall_cost] * WALLS, polynomials)
    return np.array([by_power[power] for power in powers]) + tuning.minor_cost * np.log(weights)[:, None] ** 2


def _cheapest(
    powers: Array,
    costs: Array,
    factor_cost: float,
    n: int,
    count: int,
    fading: float,
    walls_alone: bool,
) -> MomentSet | None:
    stiffness = np.array([_stiffness(power, min(max(n, FEWEST_NODES), MOST_NODES)) for power in powers.tolist()])
    recurrence = np.array([_recurrence(power) for power in powers.tolist()])
    tree = cheapest(costs, stiffness, recurrence, factor_cost, count, walls_alone)
    if tree is None:
        return None
    # Dividing by the stiffness makes the moments about equally easy to mend, so that L-BFGS converges fast.
    moment_weights = np.exp(-fading * tree.costs) / tree.stiffness
    return MomentSet(tree, moment_weights / moment_weights.sum(), powers)


class Moments:
    """Random points score about 1."""

    def __init__(self, choice: MomentSet, frozen: Tensor, n: int, device: Device, coarse: bool = False) -> None:
        self.weights = device.put(2 / n * choice.weights)
        self.loop = device.moment_loop(choice.tree, n - frozen.shape[1], coarse)
        powers = set(choice.powers.tolist())
        self.columns = {power: like(np.flatnonzero(choice.powers == power), frozen) for power in powers}
        step = FROZEN_VALUES_AT_ONCE // len(frozen)
        parts = (frozen[:, at : at + step] for at in range(0, frozen.shape[1], step))
        self.frozen_sums = sum(
            device.moment_loop(choice.tree, part.shape[1]).sums(self._channels(part)[0]) for part in parts
        )

    def _channels(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if len(self.columns) == 1:
            both = _channels_of(x, *self.columns)
        else:
            both = namespace(x).empty((2 * CHANNELS, *x.shape), dtype=x.dtype, device=x.device)
            for power, columns in self.columns.items():
                both[:, columns] = _channels_of(x[columns], power)
        return both[:CHANNELS].reshape(-1, x.shape[1]), both[CHANNELS:]

    def __call__(self, x: Tensor) -> tuple[Scalar, Tensor]:
        channels, slopes = self._channels(x)
        sums = self.loop.sums(channels) + self.frozen_sums
        by_sums = self.weights * sums
        by_channel = self.loop.pull_back(by_sums).reshape(slopes.shape)
        by_channel *= slopes
        return by_sums @ sums / 2, by_channel.sum(0)
