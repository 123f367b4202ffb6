"""The energy that each kind of phase minimises in the cube."""

from collections.abc import Callable

import numpy as np

from equipoint.common.arrays import Array, Tensor
from equipoint.energy import potentials
from equipoint.energy.backends.devices import Device
from equipoint.energy.terms import Energy, Term
from equipoint.energy.terms.pairs import Pairs
from equipoint.energy.terms.penalties import Anchor, Confinement, Movement
from equipoint.energy.terms.separation import Separation
from equipoint.recipes.resolved import ResolvedRecipe
from equipoint.training.phases import (
    AdamPhase,
    BarePhase,
    ExactPhase,
    FillingPhase,
    JointPhase,
    LastResortPhase,
    LevellingPhase,
    NetworkPhase,
    Phase,
)

Terms = list[tuple[float, Term]]

PAIR_ROUNDING = 1e-14  # the pair term is a difference of sums near 1, or near U(x, x) / n if that is larger
MOMENT_ROUNDING = 1e-22
# A joint phase works in float32 if its energy starts this far above the noise of that. Fewer rows would gain no time.
COARSE_MARGIN, FEWEST_COARSE_ROWS = 15, 64
WIDEST_ROUNDING = 0.4  # of the kink: at 1/2, its two sides would meet
LOWEST_LEVEL = 10  # over n²: very smooth potentials fall to nothing, and must not take the other terms with them
# While columns are levelled the shells hold, or the bias that they removed would come back.
LEVELLING_SHELL_WEIGHT, LEVELLING_RIDGE = 0.1, 0.02
EVEN_COLUMN_WEIGHT = 30
CONFINEMENT_POWERS = {"quadratic": 2, "quartic": 4}
# Few rows under many moments tend to merge, so they repel from a little beyond the least gap. A pair at that gap then
# costs more than all else did at the start.
GUARD, GUARD_WEIGHT = 1.3, 30
SPREADING_WEIGHT = 4
MOST_GUARDED_VALUES, MOST_SPREADING_VALUES = 4_096, 2**20  # d × pairs, all of which `Separation` holds at once


def guarded_gap(recipe: ResolvedRecipe, n: int, moving: int) -> float | None:
    """The distance from which training pushes rows apart, or None where they are only parted at the stage's end.

    That is so for large stages, where it would cost too much, and where the user has chosen the energy's terms.
    """
    if recipe.bare or recipe.penalised or recipe.d * moving * n > MOST_GUARDED_VALUES:
        return None
    return GUARD * recipe.cube.least_gap(n)


class CubeObjectives:
    """It carries the frozen rows from stage to stage."""

    def __init__(
        self, recipe: ResolvedRecipe, device: Device, function: Callable[[Array], Array] | None = None
    ) -> None:
        self.recipe, self.cube, self.device, self.function = recipe, recipe.cube, device, function
        self.potential = recipe.pair_potential()
        kernel = self.potential.kernel
        self.own = Pairs(kernel, None if recipe.bare else self.cube.background(kernel), device)
        self.pairs = self.own  # those that are trained on
        self.reshaped = recipe.potential == "sobolev" and not recipe.bare
        self.shape: potentials.SobolevShape | None = None
        self.frozen, self.moving = device.put(np.empty((recipe.d, 0))), 0
        self.rounding = PAIR_ROUNDING * max(1.0, kernel.mean_at_contact() / recipe.n)

    @property
    def n(self) -> int:
        return self.frozen.shape[1] + self.moving

    def begin_stage(self, frozen: Array, moving: int) -> None:
        """Only pairs with a newly frozen row are summed, unless the potential changes."""
        shape = self.cube.tuning(frozen.shape[1] + moving, moving).shape if self.reshaped else None
        if shape and shape != self.shape:
            # The moments take care of its smoothest part, so its pairs are put to better use on the rest.
            kernel = potentials.sobolev(self.recipe.weights, shape).kernel
            self.shape, self.pairs = shape, Pairs(kernel, self.cube.background(kernel), self.device)
        self.frozen, self.moving = self.device.put(frozen), moving
        for pairs in {self.own, self.pairs}:
            newly_frozen = frozen[:, pairs.frozen.shape[1] :]
            if newly_frozen.size:
                pairs.freeze(self.device.put(newly_frozen))

    def of(self, phase: Phase, start: Tensor, current: Tensor, neighbours: Tensor) -> Energy:
        if isinstance(phase, FillingPhase):
            return Energy([*self._filling(phase, start, neighbours), *self._penalties(start)])
        floor = MOMENT_ROUNDING if isinstance(phase, ExactPhase) else -np.inf
        energy = Energy([*self._terms(phase, current), *self._penalties(start)], floor)
        if gap := guarded_gap(self.recipe, neighbours.shape[1] + self.moving, self.moving):
            weight = GUARD_WEIGHT * abs(energy(current)[0])
            return Energy([*energy.terms, (weight, Separation(neighbours, self.moving, gap))], floor)
        return energy

    def own_energy(self, x: Tensor) -> float:
        return self.own.value(x)

    def reported(self, x: Tensor) -> float:
        if self.recipe.bare:
            return Energy(self._as_in_thesis())(x)[0]
        return max(0.0, self.own.value(x)) * self.potential.scale

    def _terms(self, phase: Phase, current: Tensor) -> Terms:
        cube, frozen, n = self.cube, self.frozen, self.n
        match phase:
            case NetworkPhase():
                return self._terms(phase.energy_of, current)
            case JointPhase():
                return self._joint(phase, current)
            case LevellingPhase():
                shells = cube.shells(frozen, n, LEVELLING_RIDGE)
                return [
                    *_weighted(1.0, cube.column_moments(frozen, n, self.device)),
                    (LEVELLING_SHELL_WEIGHT, shells),
                ]
            case ExactPhase():
                return _weighted(1.0, cube.exact_moments(frozen, n, phase.moment_count, phase.ranking, self.device))
            case BarePhase():
                return self._as_in_thesis()
            case LastResortPhase():
                return [self._relative(self.own)]
            case AdamPhase(even_columns=True):
                return [self._relative(self.pairs), (EVEN_COLUMN_WEIGHT, cube.columns(frozen, n))]
        return [self._relative(self.pairs)]

    def _joint(self, phase: JointPhase, current: Tensor) -> Terms:
        cube, frozen, n = self.cube, self.frozen, self.n
        tuning = cube.tuning(n, self.moving)
        pairs, level = self.pairs, self._level(current)
        if self.reshaped:
            rounding = min(WIDEST_ROUNDING, phase.rounding / n)
            pairs = pairs.nearly(potentials.sobolev(cube.weights, tuning.shape, rounding).kernel)
        if n >= FEWEST_COARSE_ROWS and level * pairs.for_random_points(n) > COARSE_MARGIN * pairs.float32_noise(n):
            pairs = pairs.coarsened(cube.background(pairs.kernel, coarse=True))
        moments = cube.soft_moments(frozen, n, phase.moment_count, self.device, pairs.coarse)
        level = max(level, LOWEST_LEVEL / n**2)
        return [
            self._relative(pairs),
            *_weighted(level * phase.moment_weight, moments),
            (level * tuning.column_weight, cube.columns(frozen, n)),
            (level * tuning.shell_weight, cube.shells(frozen, n, tuning.shell_ridge)),
        ]

    def _filling(self, phase: FillingPhase, start: Tensor, neighbours: Tensor) -> Terms:
        terms, n = [self._relative(self.pairs)], neighbours.shape[1] + self.moving
        if phase.spreading and self.recipe.d * self.moving * n <= MOST_SPREADING_VALUES:
            weight = SPREADING_WEIGHT * max(1.0, self._level(start)) / self.moving
            terms.append((weight, Separation(neighbours, self.moving, self.cube.even_gap(n))))
        return terms

    def _as_in_thesis(self) -> Terms:
        terms: Terms = [(self.potential.scale, self.pairs)]
        if power := CONFINEMENT_POWERS.get(self.recipe.confinement):
            terms.append((self.recipe.delta, Confinement(self.frozen, power)))
        return terms

    def _penalties(self, start: Tensor) -> Terms:
        terms: Terms = []
        if self.recipe.movement:
            terms.append((self.recipe.movement, Movement(start)))
        if self.recipe.anchor and self.function:
            terms.append((self.recipe.anchor, Anchor(start, self.function)))
        return terms

    def _relative(self, pairs: Pairs) -> tuple[float, Term]:
        """In units of the energy of random points, so that the other weights mean the same at any size."""
        return 1 / pairs.for_random_points(self.n), pairs

    def _level(self, x: Tensor) -> float:
        return self.pairs.value(x) / self.pairs.for_random_points(self.n)


def _weighted(weight: float, term: Term | None) -> Terms:
    return [(weight, term)] if term else []
