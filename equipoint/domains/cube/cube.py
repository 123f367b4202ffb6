"""The cube as a `Domain`."""

from functools import lru_cache

import numpy as np

from equipoint.common.arrays import Array, Tensor
from equipoint.domains.cube import backgrounds, moments, spacing, starts, surplus, tuning
from equipoint.domains.cube.columns import Columns
from equipoint.domains.cube.network import Network
from equipoint.domains.cube.particles import Particles
from equipoint.domains.cube.shells import Shells
from equipoint.domains.cube.tuning import WALL_MARGIN, MomentRanking, Tuning
from equipoint.domains.domain import Parametrisation
from equipoint.energy.backends.devices import Device
from equipoint.energy.terms import Term

# What is left of a column's mean and variance within these relative errors offsets other biases.
LEVEL_MEAN, LEVEL_VARIANCE = 0.003, 0.012


class Cube:
    """`weights` are the columns', the largest being 1. An `unbounded` column feeds a variable with a long tail.

    It is `radial` if the potential is one of distance. `n` is always the number of rows in the set so far, and
    `moving` that in the stage.
    """

    movable = staticmethod(starts.movable)
    particles = staticmethod(Particles)
    background = staticmethod(backgrounds.background_of)
    rows_that_count = staticmethod(surplus.rows_that_count)
    parted = staticmethod(spacing.parted)

    def __init__(self, weights: Array, unbounded: tuple[bool, ...], radial: bool = False) -> None:
        self.d, self.weights, self.unbounded, self.radial = len(weights), weights, unbounded, radial
        self._soft_moments = lru_cache(1)(self._choose_soft_moments)  # a stage's phases share them
        self._tuning = lru_cache(1)(self._choose_tuning)

    def start(self, kind: str, n: int, seed: int) -> Array:
        return (starts.sobol_points if kind == "sobol" else starts.random_points)(self.d, n, seed)

    def in_cube(self, rows: Array) -> Array:
        return rows

    def network(self, start: Array, layers: int, seed: int, device: Device) -> Parametrisation:
        return Network(start, layers, seed, device)

    def tuning(self, n: int, moving: int) -> Tuning:
        return self._tuning(moving, moving < n)

    def soft_moments(self, frozen: Tensor, n: int, count: int, device: Device, coarse: bool = False) -> Term | None:
        """The `count` moments that a typical function has most of, the likelier ones weighing more."""
        return _moment_term(self._soft_moments(n, n - frozen.shape[1], count), frozen, n, device, coarse)

    def exact_moments(self, frozen: Tensor, n: int, count: int, ranking: MomentRanking, device: Device) -> Term | None:
        """The `count` first moments that equal weights can integrate exactly."""
        stage_tuning = self.tuning(n, n - frozen.shape[1])
        chosen = moments.exact(self.weights, self.unbounded, stage_tuning, n, count, ranking)
        return _moment_term(chosen, frozen, n, device)

    def column_moments(self, frozen: Tensor, n: int, device: Device) -> Term | None:
        return _moment_term(moments.means_and_variances(self.d, n), frozen, n, device)

    def columns(self, frozen: Tensor, n: int) -> Term:
        return Columns(_off_the_walls(frozen, n), n)

    def shells(self, frozen: Tensor, n: int, ridge: float) -> Term:
        return Shells(_off_the_walls(frozen, n), n, self.weights, ridge)

    def is_level(self, x: Array) -> bool:
        """Whether the columns' means and variances are near enough to leave."""
        means_are_level = np.allclose(x.mean(axis=1), 1 / 2, rtol=LEVEL_MEAN)
        return means_are_level and np.allclose(x.var(axis=1), 1 / 12, rtol=LEVEL_VARIANCE)

    def least_gap(self, n: int) -> float:
        return spacing.least_gap(self.d, n)

    def even_gap(self, n: int) -> float:
        return spacing.even_gap(self.d, n)

    def _choose_tuning(self, moving: int, later: bool) -> Tuning:
        return tuning.tuning_for(tuning.traits_of(self.weights, self.unbounded, self.radial, moving, later))

    def _choose_soft_moments(self, n: int, moving: int, count: int) -> moments.MomentSet | None:
        return moments.soft(self.weights, self.unbounded, self.tuning(n, moving), n, count)


def _moment_term(
    chosen: moments.MomentSet | None, frozen: Tensor, n: int, device: Device, coarse: bool = False
) -> Term | None:
    return moments.Moments(chosen, _off_the_walls(frozen, n), n, device, coarse) if chosen else None


def _off_the_walls(frozen: Tensor, n: int) -> Tensor:
    """An imported row may lie on a wall, where log x has no value."""
    return frozen.clip(WALL_MARGIN / n, 1 - WALL_MARGIN / n)
