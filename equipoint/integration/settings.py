"""What a request integrates over, from its own fields and from the set that it takes a mean over."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from equipoint.common.text import format_count
from equipoint.domains import Population
from equipoint.domains.data_set import DataSet
from equipoint.domains.region import Region
from equipoint.domains.region.constraints import comparisons_in, named
from equipoint.errors import InvalidInput
from equipoint.formulas.integrands import Function
from equipoint.formulas.sampling.measure import Measure
from equipoint.integration.conditions import restricted
from equipoint.integration.region_measure import RegionMeasure
from equipoint.integration.request import IntegralRequest, params_in, refuse_equalities
from equipoint.recipes.point_set import PointSet
from equipoint.recipes.regions import region_for
from equipoint.variables import Space
from equipoint.variables.continuous import Uniform


@dataclass(frozen=True)
class Setting:
    functions: dict[Any, Function]  # to integrate against the measure, or to average over a table
    measure: Measure
    population: Population | None  # the measure's region, or a table
    maps_the_set: bool  # its places in the cube go to the request's variables or bounds


def setting_of(request: IntegralRequest, sample: PointSet | None) -> Setting:
    # A set that was trained for this request has the request's variables already.
    overrides = bool(request.bounds or (request.sample and (request.variables or request.correlation)))
    measure = _measure(request, sample, overrides)
    functions, limits = request.bind(measure), request.limits
    population: Population | None = None
    if sample and sample.population:
        if overrides:
            _check_same_variables(request, measure, sample)
        population, overrides = _narrowed(request, sample), False
    elif request.constraints and limits and not limits.is_finite_box:  # no `Region` has such sides
        comparisons = request.comparisons_in_bounds()
        functions = {key: restricted(each, comparisons) for key, each in functions.items()}
    elif request.constraints:
        population = request.region(measure.d, sample.recipe if sample and not overrides else None)
    if isinstance(population, Region):
        if limits:
            refuse_equalities(population.comparisons)
        measure = RegionMeasure.within(population, has_volume=limits is not None)
    if limits:
        functions = {key: limits.in_box(each) for key, each in functions.items()}
    return Setting(functions, measure, population, overrides)


def _measure(request: IntegralRequest, sample: PointSet | None, overrides: bool) -> Measure:
    if sample is None:
        return request.measure()
    space = sample.space
    measure = request.measure(space.d) if overrides else Measure.of(space)
    if (request.d or measure.d) != space.d:
        requested = format_count(request.d or measure.d, "variable")
        cause = f"the request has {requested} and the sample {space.d}; make the two agree"
        raise InvalidInput(cause, "d" if request.d else "bounds" if request.bounds else "variables")
    return measure


def _check_same_variables(request: IntegralRequest, measure: Measure, sample: PointSet) -> None:
    """Such a set is not even in the cube, so it cannot be mapped anywhere else."""
    own = Measure.of(sample.space)
    if sample.data_set:
        same = False
    elif request.limits:
        is_box = own.independent and all(isinstance(marginal, Uniform) for marginal in own.marginals)
        same_ends = np.array_equal([own.low, own.high], [measure.low, measure.high])
        same = is_box and request.limits.is_finite_box and same_ends
    else:
        same = measure.space is not None and _are_same(measure.space, sample.space)
    if not same:
        field = "bounds" if request.bounds else "variables" if request.variables else "correlation"
        cause = "are rows of a data set" if sample.data_set else "follow its constraints"
        raise InvalidInput(f"the sample's points {cause}, so they serve only its own variables; leave it out", field)


def _are_same(first: Space, second: Space) -> bool:
    one, other = (np.eye(space.d) if space.loadings is None else space.loadings for space in (first, second))
    return first.variables == second.variables and np.array_equal(one, other)


def _narrowed(request: IntegralRequest, sample: PointSet) -> Population | None:
    """What the set stands for, under the request's constraints. They may add to the set's own, but not lift them."""
    if table := sample.data_set:
        return _rows_that_meet(table, request) if request.constraints else table
    own, asked = sample.recipe.constraints or [], request.constraints
    own_params = params_in(own, sample.recipe.params)
    for name, value in own_params.items():
        if (request.params or {}).get(name, value) != value:
            cause = f"the sample's constraints have `{name}` as {value}"
            raise InvalidInput(f"{cause}; give that value, or train a set for the new one with `n`", f"params.{name}")
    if asked is None or asked == own:
        return sample.population
    for text in own:
        if "".join(text.split()) not in {"".join(each.split()) for each in asked}:
            cause = f"the sample has no points beyond its constraint {named(text)}"
            raise InvalidInput(
                f"{cause}; include that, leave `constraints` out, or train a set with `n`", "constraints"
            )
    params = own_params | params_in(asked, request.params)
    return region_for(sample.recipe.model_copy(update={"constraints": asked, "params": params}))


def _rows_that_meet(table: DataSet, request: IntegralRequest) -> DataSet:
    region = Region(comparisons_in(request.constraints or [], request.params, table.space), table.space)
    weights = np.where(region.contains(table.points), 1.0 if table.weights is None else table.weights, 0.0)
    if not weights.any():
        raise InvalidInput("no row of the sample's data set meets them; loosen one", "constraints")
    return DataSet(table.space, table.points, weights)
