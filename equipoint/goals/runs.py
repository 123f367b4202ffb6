"""A study's runs as plain data."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from equipoint.common.arrays import Array, Indices, Mask
from equipoint.errors import InvalidInput
from equipoint.goals.goal import Goal
from equipoint.recipes.point_set import PointSet

FEWEST_EVEN_RUNS = 10


class NewRuns(NamedTuple):
    """Rows to add to a study."""

    points: Array  # (k, d), in the variables' units
    unit: Array  # (k, d), in the cube
    even: Mask  # (k,): the row carries on the even set, rather than being steered or made elsewhere

    @classmethod
    def from_elsewhere(cls, origin: PointSet, points: Array) -> Self:
        return cls(points, origin.space.to_cube(points), np.zeros(len(points), bool))


@dataclass(frozen=True, eq=False)
class StudyRuns:
    """`origin` is the set that the study began with, which gives its recipe and its population.

    A run that is not `pending` has failed for each output where it has NaN.
    """

    origin: PointSet
    points: Array  # (n, d), in the variables' units
    unit: Array  # (n, d), in the cube
    even: Mask  # (n,): these rows together follow the variables' distribution
    pending: Mask  # (n,)
    outputs: dict[str, Array] = field(default_factory=dict)  # (n,) each; NaN where a run is pending or failed
    numbers: Indices | None = None  # (n,): each row's run number, ascending. Default: 1 to n

    @classmethod
    def starting(cls, origin: PointSet) -> Self:
        """The set's rows, all pending."""
        return cls(origin, origin.points, origin.unit, *np.ones((2, len(origin.points)), bool))

    def with_runs(self, new: NewRuns) -> Self:
        """With these rows at the end, pending."""
        count, numbers = len(new.points), self.numbers
        return replace(
            self,
            points=np.concatenate([self.points, new.points]),
            unit=np.concatenate([self.unit, new.unit]),
            even=np.concatenate([self.even, new.even]),
            pending=np.concatenate([self.pending, np.ones(count, bool)]),
            outputs={name: np.append(column, np.full(count, np.nan)) for name, column in self.outputs.items()},
            numbers=None if numbers is None else np.append(numbers, numbers[-1] + 1 + np.arange(count)),
        )

    def with_results(self, rows: Indices, results: dict[str, Array]) -> Self:
        """With these rows, from 0, no longer pending."""
        outputs, pending = dict(self.outputs), self.pending.copy()
        for name, values in results.items():
            outputs[name] = outputs.get(name, np.full(len(pending), np.nan)).copy()
            outputs[name][rows] = values
        pending[rows] = False
        return replace(self, pending=pending, outputs=outputs)

    def find_goal_error(self, goal: Goal | None) -> InvalidInput | None:
        """Return the error if there are outputs and `goal` selects none. Estimates and new runs then ignore `goal`."""
        try:
            if goal and self.outputs:
                goal.output_among(list(self.outputs))
        except InvalidInput as error:
            return error
        return None

    def get_run_numbers(self, rows: Indices) -> Indices:
        """Map row indices to run numbers, which have gaps where runs were removed."""
        return rows + 1 if self.numbers is None else self.numbers[rows]

    @cached_property
    def finished(self) -> Indices:
        """The rows that are done or have failed."""
        return np.flatnonzero(~self.pending)

    @property
    def has_results(self) -> bool:
        return bool(self.outputs and len(self.finished))

    @cached_property
    def counted(self) -> Mask:
        """Which finished runs stand for the distribution: the even ones, or all if hardly any is even."""
        even = self.even[self.finished]
        return even if even.sum() >= min(FEWEST_EVEN_RUNS, len(even) / 2) else np.ones(len(even), bool)

    def as_set(self, rows: Indices) -> PointSet:
        """These rows as a set of one stage, with the study's recipe."""
        recipe, unit = self.origin.recipe.model_copy(update={"n": len(rows)}), self.unit[rows]
        return replace(self.origin, recipe=recipe, points=self.points[rows], unit=unit, input=unit, stages=[len(rows)])
