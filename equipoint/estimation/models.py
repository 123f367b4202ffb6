"""What an analysis has learned of each output, to predict from and to draw."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from equipoint.common.arrays import Array
from equipoint.common.threads import one_blas_thread
from equipoint.domains.data_set import DataSet
from equipoint.estimation.allowances import luck, remoteness
from equipoint.estimation.design import Design
from equipoint.estimation.population.design import PopulationDesign, design_for
from equipoint.estimation.population.vicinity import are_reached, belong
from equipoint.estimation.reach import CORNER_RUNS, empty_corner
from equipoint.recipes.regions import region_for
from equipoint.recipes.request import Recipe, space_of
from equipoint.surrogates import storage
from equipoint.surrogates.surrogate import Surrogate, predictions
from equipoint.variables import Categories, Discrete, Marginal, Space
from equipoint.variables.discrete import Empirical
from equipoint.variables.levels import FEW_LEVELS

FORMAT = 2  # format 1 is the same, without constraints or a table
FARTHEST_SPANS = 1e6  # of the runs, past which a polynomial may overflow
LUCKY_SDS = 2.0  # the bound on a prediction with no fit at all
BEYOND_RUNS = 0.02  # of their range: how far from a run a bound holds, where the runs leave much unreached


class OutputPrediction(NamedTuple):
    name: str
    values: Array  # NaN where the output has no fit, or it overflows
    errors: Array  # 95% bounds; NaN at a point beyond what the runs can tell of


@dataclass(frozen=True, eq=False)
class OutputModel:
    name: str
    results: Array  # of the runs that did not fail
    curve: Array  # its quantiles at evenly spaced levels; empty if every run failed
    surrogate: Surrogate | None = None  # of the results over `size`
    size: float = 1.0
    bounded: bool = False  # the runs reach all of the variables' ranges


@dataclass(frozen=True, eq=False)
class Models:
    recipe: Recipe
    outputs: list[OutputModel]
    table: DataSet | None = None  # a thinned sample's, or a few thousand weighted rows of it

    @classmethod
    def of(cls, recipe: Recipe, outputs: list[OutputModel], design: Design) -> Self:
        if not (isinstance(design, PopulationDesign) and design.is_table):
            return cls(recipe, outputs)
        rows = design.source.reference
        return cls(recipe, outputs, DataSet(design.space, rows.points, rows.shares))

    @cached_property
    def space(self) -> Space:
        return space_of(self.recipe)

    @cached_property
    def design(self) -> Design:
        return design_for(self.space, self.table or region_for(self.recipe))

    def predict(self, points: Array) -> list[OutputPrediction]:
        """`points` has shape (k, d), in the variables' units."""
        possible = np.all(
            [_can_predict(marginal, column) for marginal, column in zip(self.space.marginals, points.T, strict=True)],
            axis=0,
        )
        inputs = self.design.inputs_at(points)
        with one_blas_thread(), np.errstate(over="ignore", invalid="ignore"):  # far outside the variables' ranges
            if isinstance(self.design, PopulationDesign):
                possible &= belong(self.design, points)
            predicted: dict[OutputModel, OutputPrediction] = {}
            for alike in self._with_the_same_runs():
                predicted |= zip(alike, self._predict(alike, inputs, possible), strict=True)
        return [
            predicted.get(output) or OutputPrediction(output.name, *np.full((2, len(inputs)), np.nan))
            for output in self.outputs
        ]

    def dump(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Split into what JSON can hold, and arrays. Outputs with the same runs share one array of inputs."""
        outputs, arrays, input_names = [], dict[str, Array](), dict[int, str]()
        for place, output in enumerate(self.outputs):
            about: dict[str, Any] = {"name": output.name, "size": output.size, "bounded": output.bounded}
            arrays |= {f"results-{place}": output.results, f"curve-{place}": output.curve}
            if output.surrogate:
                inputs, values = output.surrogate.runs
                about["inputs"] = input_names.setdefault(id(inputs), f"inputs-{place}")
                about["surrogate"] = storage.dump(output.surrogate)
                arrays |= {about["inputs"]: inputs, f"values-{place}": values}
            outputs.append(about)
        arrays |= self.table.dump() if self.table else {}
        return {"format": FORMAT, "recipe": self.recipe.as_json(), "outputs": outputs}, arrays

    @classmethod
    def load(cls, description: dict[str, Any], arrays: dict[str, Array]) -> Self:
        outputs, loaders = [], {name: storage.Loader(array) for name, array in arrays.items() if "inputs" in name}
        for place, about in enumerate(description["outputs"]):
            surrogate = None
            if "surrogate" in about:
                with one_blas_thread():
                    surrogate = loaders[about["inputs"]].load(about["surrogate"], arrays[f"values-{place}"])
            results, curve = arrays[f"results-{place}"], arrays[f"curve-{place}"]
            outputs.append(OutputModel(about["name"], results, curve, surrogate, about["size"], about["bounded"]))
        recipe = Recipe.parse(description["recipe"])
        return cls(recipe, outputs, DataSet.load(space_of(recipe), arrays) if "table" in arrays else None)

    def _with_the_same_runs(self) -> list[list[OutputModel]]:
        """The outputs that have a fit."""
        groups = defaultdict(list)
        for output in self.outputs:
            if output.surrogate:
                groups[id(output.surrogate.runs.inputs), output.bounded].append(output)
        return list(groups.values())

    def _predict(self, outputs: list[OutputModel], inputs: Array, possible: Any) -> Iterator[OutputPrediction]:
        """The outputs have the same runs, and are bounded alike."""
        surrogates = [output.surrogate for output in outputs if output.surrogate]
        runs, bounded = surrogates[0].runs.inputs, outputs[0].bounded
        spans = np.ptp(runs, axis=0)
        in_reach = np.all((np.abs(inputs - runs[0]) <= FARTHEST_SPANS * spans) | (spans == 0), axis=1)
        if isinstance(self.design, PopulationDesign):
            known = possible & are_reached(self.design, inputs, runs, bounded)
        else:
            known = possible if bounded else possible & self._among_runs(inputs, runs)
        reached = inputs[in_reach]
        for output, surrogate, predicted in zip(outputs, surrogates, predictions(surrogates, reached), strict=True):
            values, errors = np.full((2, len(inputs)), np.nan)
            values[in_reach], errors[in_reach] = predicted
            if share := luck(surrogate):
                share_there = share * remoteness(surrogate, reached)
                errors[in_reach] = np.hypot(errors[in_reach], share_there * LUCKY_SDS * surrogate.runs.values.std())
            values, errors = output.size * values, output.size * errors
            finite = np.isfinite(values)
            errors = np.where(known & finite & np.isfinite(errors), errors, np.nan)
            yield OutputPrediction(output.name, np.where(finite, values, np.nan), errors)

    def _among_runs(self, inputs: Array, runs: Array) -> Any:
        """Whether each row has, in every input, a run's very level or a value close to a run's."""
        continuous = [j for j, marginal in enumerate(self.design.marginals) if not isinstance(marginal, Discrete)]
        ranks = scipy.stats.rankdata(runs[:CORNER_RUNS, continuous], axis=0) / (min(len(runs), CORNER_RUNS) + 1)
        # Where a corner is empty, values that each have a run may have none together.
        near = np.full(len(inputs), self.design.coupled or not empty_corner(ranks, self.space.names))
        for marginal, column, seen in zip(self.design.marginals, inputs.T, np.sort(runs, axis=0).T, strict=True):
            after = np.searchsorted(seen, column).clip(1, len(seen) - 1)
            distances = np.minimum(np.abs(seen[after] - column), np.abs(seen[after - 1] - column))
            near &= distances <= (
                0 if isinstance(marginal, Categories) and not marginal.is_range else BEYOND_RUNS * np.ptp(seen)
            )
        return near


def _can_predict(marginal: Marginal, values: Array) -> Any:
    """At the values that a variable takes, and between many measurements, which stand for their whole range."""
    if isinstance(marginal, Empirical) and marginal.count > FEW_LEVELS:
        return (marginal.low <= values) & (values <= marginal.high)
    return marginal.holds(values)
