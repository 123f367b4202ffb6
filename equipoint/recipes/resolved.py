"""A recipe as the library works with it: no field left open, and no names or units.

A `Recipe` is a request, in which any field may be missing. A sample shows its own with the defaults filled in, but
still leaves out the fields that do not apply. Here those have values that change nothing.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np

from equipoint.common.arrays import Array
from equipoint.common.limits import MAX_CLOUD_N
from equipoint.domains import Cube, Domain, Population
from equipoint.domains.cloud import Cloud, RegionCloud, TableCloud
from equipoint.domains.data_set import DataSet
from equipoint.energy import potentials
from equipoint.energy.potentials import Potential
from equipoint.recipes.regions import region_for
from equipoint.recipes.request import Discrepancy, Groups, Recipe, space_of
from equipoint.variables import Space

DECAY = 0.6  # `decaying` gives variable j the weight j^-DECAY
LEAST_SHARE = 1e-3  # of the largest: no variable is safe to ignore
SHARE_POWER = 0.75  # weights fall more slowly than the shares of variance, which are guesses


@dataclass(frozen=True)
class ResolvedRecipe:
    d: int
    n: int
    potential: str
    importance: str | list[float]
    unbounded: tuple[bool, ...]  # for each column: it feeds a variable with an unbounded tail
    mu: float = 0.0
    s: float = 0.0
    norm: int = 2
    method: str = "particles"
    adaptive: bool | Groups = False
    seed: int = 0
    effort: str = "standard"
    steps: int = 0  # 0 leaves them to `effort`
    layers: int = 0
    finish: bool = False
    start: str = "given"  # by `improve`
    confinement: str = "background"
    delta: float = 1.0
    movement: float = 0.0
    anchor: float = 0.0
    engine: int = 0
    population: Population | None = None  # where the points lie, if not in the whole cube

    @classmethod
    def of(cls, recipe: Recipe, space: Space | None = None, data_set: DataSet | None = None) -> Self:
        """From a recipe whose defaults are filled in. With `data_set`, the points are rows of that table."""
        space = space or space_of(recipe)
        values: dict[str, Any] = {field.name: getattr(recipe, field.name, None) for field in fields(cls)}
        values |= {"unbounded": space.unbounded, "population": data_set or region_for(recipe)}
        return cls(**{name: value for name, value in values.items() if value is not None})

    @property
    def untrained(self) -> bool:
        """Whether the input is handed out as it is."""
        return self.effort == "none"

    @property
    def outgrows_cloud(self) -> bool:
        """Whether the set is too large for a region's or a table's cloud to train it, or to measure it."""
        return self.population is not None and self.n > MAX_CLOUD_N

    @property
    def bare(self) -> bool:
        """Whether the energy is the thesis's as written, with no background."""
        return self.confinement != "background"

    @property
    def classical(self) -> bool:
        return self.potential in get_args(Discrepancy)

    @property
    def corrected(self) -> bool:
        """Whether the column and moment terms join in. They would pull a classical discrepancy off its minimum."""
        return not self.bare and not self.classical

    @property
    def network_alone(self) -> bool:
        return self.method == "network" and not self.finish

    @property
    def may_be_a_rule(self) -> bool:
        """Whether no field asks for moving points, so that a large set is free to be a net or a lattice."""
        usual = (self.potential, self.method, self.start) == ("sobolev", "particles", "sobol")
        return usual and not self.bare and not self.penalised

    @property
    def for_a_model(self) -> bool:
        """Whether the rows are to fit a model well, for which they must not be even."""
        return self.potential == "quadratic-model"

    @property
    def penalised(self) -> bool:
        return bool(self.movement or self.anchor)

    @cached_property
    def weights(self) -> Array:
        """Each variable's weight, the largest being 1."""
        if self.importance == "equal":
            return np.ones(self.d)
        if self.importance == "decaying":
            return np.arange(1.0, self.d + 1) ** -DECAY
        shares = np.array(self.importance)
        return np.maximum(shares / shares.max(), LEAST_SHARE) ** SHARE_POWER

    @cached_property
    def cube(self) -> Cube:
        return Cube(self.weights, self.unbounded, radial=self.potential != "sobolev" and not self.classical)

    @cached_property
    def cloud(self) -> Cloud | None:
        if self.population is None:
            return None
        kind = TableCloud if isinstance(self.population, DataSet) else RegionCloud
        return kind(self.population, self.weights, min(self.n, MAX_CLOUD_N), self.seed)

    @property
    def domain(self) -> Domain:
        return self.cloud or self.cube

    def pair_potential(self) -> Potential:
        if self.potential == "sobolev":
            return potentials.sobolev(self.weights ** (1 / DECAY))
        if self.classical:
            return potentials.discrepancy(self.potential, self.weights)
        return potentials.radial(self.potential, self.weights, mu=self.mu, s=self.s, norm=self.norm, bare=self.bare)
