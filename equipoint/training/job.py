"""A training job: a complete recipe with its parent's rows, its id and its cost. All that a worker needs."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from equipoint.common.arrays import Array
from equipoint.common.limits import MAX_CLOUD_N, MAX_WORK
from equipoint.common.rounding import format_distinct
from equipoint.domains.data_set import DataSet
from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.recipes.defaults import complete
from equipoint.recipes.identity import KEPT_ARRAYS, digest, had_chosen_steps, sample_id
from equipoint.recipes.packing import RULE_BYTES, is_large
from equipoint.recipes.point_set import PointSet, Quality
from equipoint.recipes.request import ENGINE, Recipe, space_of
from equipoint.recipes.resolved import ResolvedRecipe
from equipoint.training import costs, plan
from equipoint.training.quality import max_correlations, with_level_warning
from equipoint.training.state import STATE_BYTES
from equipoint.variables import Space
from equipoint.variables.levels import hand_out

MOST_UNTRAINED_STAGES = 1_024  # with training, the limit on work bounds their number


@dataclass(frozen=True, eq=False)
class TrainingJob:
    """Make one with `prepare`."""

    id: str
    training_key: str  # shared by jobs that differ only in names or bounds
    recipe: Recipe
    work: float  # estimated seconds on two cores
    earlier_stages: list[int] = field(default_factory=list)
    given: dict[str, Array] = field(default_factory=dict)  # the parent's `unit`; to extend, `points` and `input` too
    asked_steps: int | None = None  # as the request or its parent gave them; not stored
    data_set: DataSet | None = None  # the table whose rows are picked; the store keeps it apart from `dump`

    @cached_property
    def space(self) -> Space:
        return space_of(self.recipe)

    @cached_property
    def resolved(self) -> ResolvedRecipe:
        return ResolvedRecipe.of(self.recipe, self.space, self.data_set)

    @property
    def trainable(self) -> bool:
        return self.recipe.engine == ENGINE

    @property
    def frozen(self) -> int:
        """How many of the parent's rows stay as they are."""
        return self.earlier_stages[-1] if self.earlier_stages else 0

    @property
    def size(self) -> int:
        """Bytes that the finished sample takes in the store. A large one keeps only the arrays that it must."""
        recipe, arrays = self.resolved, len(KEPT_ARRAYS)
        if is_large(recipe.n, recipe.d):
            is_plain = not (self.recipe.variables or self.recipe.correlation or recipe.cloud)
            from_sobol = recipe.start == "sobol" and not (self.given or recipe.cloud)
            arrays -= is_plain + from_sobol
        return 8 * recipe.n * (arrays * recipe.d + bool(self.data_set)) + STATE_BYTES + RULE_BYTES * recipe.d

    def ids_under(self, engine: int) -> list[tuple[str, int | None]]:
        """The ids that an older engine may have given this request, each with the `steps` that its set must show.

        An id leaves out steps that were its engine's default, and only the stored set says what that was.
        """
        recipe = self.recipe.model_copy(update={"engine": engine})
        with_default_steps = (sample_id(recipe, None, self.given, self.data_set), self.asked_steps)
        if self.asked_steps is None:
            return [with_default_steps]
        with_asked_steps = (sample_id(recipe, self.asked_steps, self.given, self.data_set), self.asked_steps)
        return [with_asked_steps, with_default_steps]

    def inputs(self) -> Array:
        """The (n, d) rows before training, in the domain. Those of an extension carry on its parent's sequence."""
        resolved = self.resolved
        if self.recipe.improve:
            return self.space.transform(self.given["unit"]) if resolved.cloud else self.given["unit"]
        rows = resolved.domain.start(resolved.start, resolved.n, resolved.seed)
        if self.given:
            rows[: self.frozen] = self.frozen_rows if resolved.cloud else self.given["input"]
        return rows

    @property
    def frozen_rows(self) -> Array:
        """In the domain: a cloud's rows are in the variables' units."""
        return self.given["points" if self.resolved.cloud else "unit"]

    def input_in_cube(self, inputs: Array) -> Array:
        """The parent's part of it stays bit for bit, since ids depend on that."""
        if self.recipe.improve:
            return self.given["unit"]
        return self._in_cube(inputs, "input")

    def adopt(self, twin: PointSet) -> PointSet:
        """This job's sample, from one with the same `training_key`."""
        unit, points, quality = self.handed_out(twin.unit, twin.stages, twin.quality)
        warnings = with_level_warning(twin.warnings, self.resolved, self.space, points)
        return replace(
            twin, id=self.id, recipe=self.recipe, points=points, unit=unit, quality=quality, warnings=warnings
        )

    def handed_out(self, trained: Array, stages: list[int], quality: Quality) -> tuple[Array, Array, Quality]:
        """The trained rows as users get them, in the cube and in their units, and the quality of those."""
        if self.resolved.cloud:
            unit, points = self._in_cube(trained, "unit"), trained
        else:
            earlier = self.given.get("points", trained[:0])
            unit, points = hand_out(self.space, trained, stages[len(self.earlier_stages) :], earlier)
        return unit, points, quality | max_correlations(self.resolved, self.space, points)

    def _in_cube(self, rows: Array, name: str) -> Array:
        """With the parent's array of this name for the frozen ones."""
        new = self.resolved.domain.in_cube(rows[self.frozen :])
        return np.concatenate([self.given[name], new]) if self.frozen else new

    def dump(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Split into what JSON can hold, and arrays."""
        names = ("id", "training_key", "work", "earlier_stages")
        return {name: getattr(self, name) for name in names} | {"recipe": self.recipe.as_json()}, self.given

    @classmethod
    def load(cls, description: dict[str, Any], arrays: dict[str, Array]) -> Self:
        """`arrays` are those of `dump`, and of the data set's."""
        recipe = Recipe.parse(description["recipe"])
        given = {name: array for name, array in arrays.items() if name in KEPT_ARRAYS}
        data_set = DataSet.load(space_of(recipe), arrays) if "table" in arrays else None
        values: dict[str, Any] = description | {"recipe": recipe, "given": given, "data_set": data_set}
        return cls(**values)


def prepare(
    request: Recipe, parent: PointSet | None = None, max_work: float = MAX_WORK, data_set: DataSet | None = None
) -> TrainingJob:
    """Check a request and fill it in. `parent` is the sample that `extend` or `improve` names.

    With `data_set`, or a parent that has one, the job picks rows of that table.
    """
    if (parent is None) != (not request.extend and not request.improve):
        raise InvalidInput("needs the finished sample itself", "improve" if request.improve else "extend")
    data_set = parent.data_set if parent else data_set
    recipe, space = complete(request, _as_asked(parent) if parent else None, of_table=data_set is not None)
    given = {name: getattr(parent, name) for name in (KEPT_ARRAYS if recipe.extend else ["unit"])} if parent else {}
    earlier_stages = parent.stages if parent and recipe.extend else []
    frozen = earlier_stages[-1] if earlier_stages else 0
    if data_set:
        data_set.check_enough(recipe.n or 0)
    elif recipe.extend and not recipe.constraints and not space.contains(given["points"]).all():
        cause = "cannot be lifted, since some of the sample's rows lie beyond the variables' bounds"
        raise InvalidInput(f"{cause}; give one that just repeats a bound", "constraints")

    resolved = ResolvedRecipe.of(recipe, space, data_set)
    _check_size(resolved, frozen)
    default_steps = costs.default_steps(resolved, frozen)
    resolved = replace(resolved, steps=recipe.steps or default_steps)
    work = costs.work(resolved, frozen) + costs.handing_work(resolved, space, frozen)
    if work > max_work:
        seconds, limit = format_distinct(work, max_work)
        cause = f"this job would take about {seconds} s on two cores, past the limit of {limit} s (MAX_WORK)"
        raise LimitExceeded(f"{cause}; lower `n`, `d`, `steps` or `effort`, or use larger `adaptive` groups", "work")

    job_id = sample_id(recipe, None if resolved.steps == default_steps else resolved.steps, given, data_set)
    # The cube's rows depend on the variables where an anchor evaluates its formula, or correlated levels are dealt.
    if resolved.population or recipe.anchor or (space.discrete_columns and not space.independent):
        training_key = job_id
    else:
        in_cube = [rows for name, rows in given.items() if name != "points"]
        trained_by = {name: value for name, value in asdict(resolved).items() if name != "population"}
        training_key = digest(trained_by | {"earlier_stages": earlier_stages}, *in_cube)
    with_steps = recipe.model_copy(update={"steps": resolved.steps or None})
    return TrainingJob(job_id, training_key, with_steps, work, earlier_stages, given, recipe.steps, data_set)


def _check_size(recipe: ResolvedRecipe, frozen: int) -> None:
    if recipe.outgrows_cloud and not recipe.untrained:
        if isinstance(recipe.population, DataSet):
            raise LimitExceeded(f"is past the limit of {MAX_CLOUD_N:,} rows from a table; ask for fewer", "n")
        cause = f"is past the limit of {MAX_CLOUD_N:,} trained rows with `constraints`"
        raise LimitExceeded(f"{cause}; ask for fewer, or set `effort` to `none`", "n")
    if recipe.untrained and len(plan.stage_rows(recipe, frozen)) > MOST_UNTRAINED_STAGES:
        cause = f"is past the limit of {MOST_UNTRAINED_STAGES:,} stages when `effort` is `none`"
        raise LimitExceeded(f"{cause}; use larger groups", "adaptive")


def _as_asked(parent: PointSet) -> Recipe:
    """The parent's recipe, less `steps` where they came from its size, which the child does not share."""
    return parent.recipe if had_chosen_steps(parent) else parent.recipe.model_copy(update={"steps": None})
