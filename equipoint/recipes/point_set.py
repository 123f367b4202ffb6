"""The plain data of a finished set of points."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from equipoint.common.arrays import Array, Indices
from equipoint.domains import Population
from equipoint.domains.data_set import DataSet
from equipoint.recipes.regions import region_for
from equipoint.recipes.request import Recipe, space_of
from equipoint.recipes.resolved import ResolvedRecipe
from equipoint.variables import Space

Quality = dict[str, dict[str, float | None]]
ARRAYS = ("points", "unit", "input", "history", "snapshots", "snapshot_steps")
LEAST_MOVE = 1e-12  # of the largest coordinate

# The prefixes of the warnings that advise another recipe. They identify stored warnings, so keep them unchanged.
WORSE_THAN_SOBOL = "This set integrates worse than Sobol' points"
NOT_IMPROVED = "Training found nothing better than its input"
NO_ROW_HAS = "No row has"
DESIGN_ADVICE = (WORSE_THAN_SOBOL, NOT_IMPROVED, NO_ROW_HAS)


@dataclass(frozen=True, eq=False)
class PointSet:
    """The points, how they were made, and how good they are."""

    id: str
    recipe: Recipe  # with defaults filled in
    points: Array = field(repr=False)  # (n, d), in the variables' units
    unit: Array = field(repr=False)  # (n, d), in the cube
    input: Array = field(repr=False)  # (n, d), in the cube, before training
    stages: list[int]  # the set is even after this many rows
    trained: bool  # false for an import, for no `effort`, and where training found nothing better than its start
    quality: Quality = field(repr=False)  # each measure for `points`, `sobol` and `random`
    warnings: list[str]
    seconds: float
    device: str
    history: Array = field(repr=False)  # (k, 2): step, energy
    snapshots: Array = field(repr=False)  # (s, rows, up to 3 columns), in the cube
    snapshot_steps: Array = field(repr=False)  # (s,)
    data_set: DataSet | None = field(default=None, repr=False)  # the table that a thinned set was picked from
    rows: Indices | None = field(default=None, repr=False)  # (n,): the points' numbers in that table, from 0

    @cached_property
    def space(self) -> Space:
        return space_of(self.recipe)

    @cached_property
    def population(self) -> Population | None:
        """What the points stand for, where the variables alone do not say."""
        return self.data_set or region_for(self.recipe)

    @cached_property
    def resolved(self) -> ResolvedRecipe:
        return ResolvedRecipe.of(self.recipe, self.space, self.data_set)

    @property
    def columns(self) -> list[str]:
        return self.space.names

    def dump(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Split into what JSON can hold, and arrays."""
        values: dict[str, Any] = {each.name: getattr(self, each.name) for each in fields(self)} | {
            "recipe": self.recipe.as_json()
        }
        arrays = {name: values.pop(name) for name in ARRAYS}
        data_set, rows = values.pop("data_set"), values.pop("rows")
        return values, arrays | ({"rows": rows} | data_set.dump() if data_set else {})

    @classmethod
    def load(cls, description: dict[str, Any], arrays: dict[str, Array]) -> Self:
        recipe = Recipe.parse(description["recipe"])
        values: dict[str, Any] = description | {"recipe": recipe} | {name: arrays[name] for name in ARRAYS}
        if "rows" in arrays:
            values |= {"rows": arrays["rows"], "data_set": DataSet.load(space_of(recipe), arrays)}
        values.setdefault("trained", was_moved(arrays["unit"], arrays["input"]))  # format 1 does not record it
        return cls(**values)


def was_moved(unit: Array, start: Array) -> bool:
    """Whether training moved a set from its start, by more than rounding."""
    return bool(np.abs(unit - start).max() > LEAST_MOVE * np.abs(start).max())
