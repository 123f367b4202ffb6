"""What moves the points in a phase: a parametrisation with an optimiser, or annealed swaps or picks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from equipoint.common.arrays import Array, Scalar, Tensor, to_host
from equipoint.domains.cloud import RegionCloud
from equipoint.domains.cloud.walls import RegionParticles, Walls
from equipoint.domains.cube.tuning import WALL_MARGIN
from equipoint.domains.domain import Parametrisation
from equipoint.energy.backends.devices import Device
from equipoint.energy.backends.runners import Runner, eagerly
from equipoint.energy.terms import Energy
from equipoint.recipes.resolved import ResolvedRecipe
from equipoint.training.optimisers import Steps, adam, lbfgs
from equipoint.training.phases import (
    AdamPhase,
    ExactPhase,
    FeaturePhase,
    FillingPhase,
    JointPhase,
    LastResortPhase,
    LevellingPhase,
    NetworkPhase,
    Phase,
    PickPhase,
    SwapPhase,
)
from equipoint.training.picks import Picks

NETWORK_RATE = 1e-3
FASTEST_SPEED = 8  # the columns that matter most keep most of their start's fine structure, and the others make way
FILLING_MARGIN, FEWEST_FILLING_STRATA = 0.25, 8  # in the new rows' strata, or they would end on the walls


class Mover(Protocol):
    @property
    def initial(self) -> Tensor: ...

    def points(self, parameters: Tensor) -> Tensor: ...

    def descend(self, parameters: Tensor, steps: range) -> Steps: ...


@dataclass
class Descent:
    """Follows the gradient: by Adam where there is a `rate` for each step, else by L-BFGS."""

    place: Parametrisation
    energy: Energy
    rate: Callable[[int], float] | None = None
    runner: Runner = eagerly

    @property
    def initial(self) -> Tensor:
        return self.place.initial

    def points(self, parameters: Tensor) -> Tensor:
        return self.place(parameters)[0]

    def descend(self, parameters: Tensor, steps: range) -> Steps:
        if self.rate:
            return adam(self._objective, parameters, map(self.rate, steps), self.runner)
        return lbfgs(self._objective, parameters, self.energy.floor, self.runner)

    def _objective(self, parameters: Tensor) -> tuple[Scalar, Tensor]:
        points, pull_back = self.place(parameters)
        energy, gradient = self.energy.unread(points)
        return energy, pull_back(gradient)


class DescentInRegion(Descent):
    """Points may pass a wall on their way, and are drawn back in wherever they are looked at."""

    def __init__(self, walls: Walls, start: Array, energy: Energy, phase: FeaturePhase, device: Device) -> None:
        pinned = walls.touching(start) if phase.pinning else np.zeros(start.shape[1], bool)
        super().__init__(RegionParticles(walls, start, pinned, device), energy)
        self.walls, self.start = walls, start.copy()

    def points(self, parameters: Tensor) -> Array:
        return self.walls.settled(to_host(super().points(parameters)), self.start)


def mover_for(
    phase: Phase, recipe: ResolvedRecipe, energy: Energy, fixed: Array, start: Array, earlier: Array, device: Device
) -> Mover:
    """`start` are the moving rows, as (d, rows). Of the `earlier` rows, they are trained against the `fixed` ones."""
    frozen, n = fixed.shape[1], fixed.shape[1] + start.shape[1]
    if isinstance(phase, PickPhase):
        assert recipe.cloud
        return Picks(recipe.cloud, fixed, start, earlier, phase, device)
    if isinstance(phase, FeaturePhase):
        assert isinstance(recipe.cloud, RegionCloud)
        return DescentInRegion(recipe.cloud.walls, start, energy, phase, device)
    if isinstance(phase, SwapPhase):
        from equipoint.training.swaps import Swaps  # loads Numba

        return Swaps(recipe.pair_potential().kernel, np.hstack([fixed, start]), frozen, phase, recipe.seed)
    runner = eagerly if recipe.anchor else device.runner  # an anchor's formula runs on the host
    if isinstance(phase, NetworkPhase):
        network = recipe.cube.network(start, recipe.layers, recipe.seed, device)
        return Descent(network, energy, _fading(NETWORK_RATE, phase.steps), runner)
    particles = recipe.cube.particles(
        start, _speeds(phase, recipe, n, n - frozen), _margin(phase, n, n - frozen), device
    )
    rate = _fading(phase.heat / math.sqrt(n), phase.steps) if isinstance(phase, AdamPhase) else None
    return Descent(particles, energy, rate, runner)


def _fading(highest: float, steps: int) -> Callable[[int], float]:
    return lambda step: highest * math.cos(math.pi / 2 * step / steps) ** 2


def _speeds(phase: Phase, recipe: ResolvedRecipe, n: int, moving: int) -> Array:
    if not isinstance(phase, JointPhase | LevellingPhase | ExactPhase):
        return np.ones(recipe.d)
    return np.minimum(recipe.weights ** -recipe.cube.tuning(n, moving).speed_power, FASTEST_SPEED)


def _margin(phase: Phase, n: int, moving: int) -> float:
    if isinstance(phase, FillingPhase):
        return FILLING_MARGIN / max(moving, FEWEST_FILLING_STRATA)
    return WALL_MARGIN / n if isinstance(phase, JointPhase | LevellingPhase | ExactPhase | LastResortPhase) else 0.0
