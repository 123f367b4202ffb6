"""How good a set is, beside scrambled Sobol' points and random points of the same size and seed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from equipoint.common.arrays import Array
from equipoint.common.rounding import format_distinct
from equipoint.domains.cloud import Cloud, TableCloud
from equipoint.energy.backends.devices import Device, device_named
from equipoint.energy.terms.pairs import Pairs
from equipoint.recipes.point_set import NO_ROW_HAS, WORSE_THAN_SOBOL, Quality
from equipoint.recipes.resolved import DECAY, ResolvedRecipe
from equipoint.training import costs
from equipoint.training.cloud_objectives import CloudObjectives
from equipoint.training.cube_objectives import CubeObjectives
from equipoint.training.random_functions import RandomFunctions
from equipoint.variables import Space
from equipoint.variables.levels import missing_levels

BASELINES = ("sobol", "random")
MEASURES = ("energy", "integration_error", "l2_star", "centered", "min_distance", "spacing_ratio")
NAMED_LEVELS = 10
TOO_LARGE = "This set is too large to score as it is imported, so all measures but `max_correlation` are null."
# How far a set's error must lie above that of Sobol' points to be worse. An estimate of it is off by 7% on average.
EXACT_MARGIN, ESTIMATED_MARGIN = 1.001, 2.0
ERROR_ROUNDING = 1e-7  # the root of the energy's
BLOCK_VALUES, FEWEST_BLOCK_ROWS = 2**15, 1_024
Scores = dict[str, float]


def assess(
    recipe: ResolvedRecipe,
    rows: Array,
    device: Device | None = None,
    report: Callable[[float], None] = lambda work: None,
    imported: bool = False,
    affordable: bool = True,
) -> tuple[Quality, list[str]]:
    """Measure (n, d) rows in their domain, with any warnings. `report` hears of work done, and may raise to cancel."""
    quality: Quality = {measure: dict.fromkeys(["points", *BASELINES]) for measure in MEASURES}
    inside = rows[recipe.population.contains(rows)] if recipe.population else rows
    notes = _outside_warning(len(rows) - len(inside))
    if not affordable:
        return quality, [*notes, TOO_LARGE]
    if not len(inside) or recipe.outgrows_cloud:
        return quality, notes
    device = device or device_named("cpu")
    scorers = _cloud_scorers(recipe, recipe.cloud, device) if recipe.cloud else _cube_scorers(recipe, device)
    scored = rows if recipe.for_a_model else inside  # a model is fitted to all
    for name in ("points", *_baselines(recipe)):
        each = scored if name == "points" else recipe.domain.start(name, len(scored), recipe.seed)
        for scorer in scorers:
            for measure, score in scorer(each).items():
                quality[measure][name] = score if math.isfinite(score) else None
            report(costs.scoring_work(recipe) / (3 * len(scorers)))
    return quality, notes + _warnings(recipe, quality, imported)


def max_correlations(recipe: ResolvedRecipe, space: Space, points: Array) -> Quality:
    """The one measure that is of the rows as users get them, in their units."""
    scores = {"points": _max_correlation(points)} | dict.fromkeys(BASELINES)
    for name in _baselines(recipe):
        rows = recipe.domain.start(name, recipe.n, recipe.seed)
        for block in () if recipe.cloud else _blocks(rows):
            block[:] = space.transform(block)
        scores[name] = _max_correlation(rows)
    return {"max_correlation": scores}


def with_level_warning(warnings: list[str], recipe: ResolvedRecipe, space: Space, points: Array) -> list[str]:
    """Name the levels that no row has, in place of any such warning about other variables."""
    absent = []
    for j in space.discrete_columns:
        levels = missing_levels(space.marginals[j], points[:, j])
        if levels and recipe.cloud:  # constraints may rule some out
            impossible = missing_levels(space.marginals[j], recipe.cloud.cloud[0][:, j])
            levels = [level for level in levels if level not in impossible]
        absent += [f"{space.names[j]} = {level}" for level in levels]
    others = [warning for warning in warnings if not warning.startswith(NO_ROW_HAS)]
    if not absent:
        return others
    named = ", ".join(absent[:NAMED_LEVELS]) + (
        f" or {len(absent) - NAMED_LEVELS:,} more" * (len(absent) > NAMED_LEVELS)
    )
    return [*others, f"{NO_ROW_HAS} {named}, so results at these rows cannot bound a mean; ask for more rows."]


def _baselines(recipe: ResolvedRecipe) -> tuple[str, ...]:
    """A table has no Sobol' points."""
    if recipe.outgrows_cloud:
        return ()
    return ("random",) if isinstance(recipe.cloud, TableCloud) else BASELINES


def _outside_warning(count: int) -> list[str]:
    rows = "1 row lies" if count == 1 else f"{count:,} rows lie"
    return [f"{rows} outside the constraints. Such rows are kept and inform fits, but count in no plain mean."] * (
        count > 0
    )


def _cloud_scorers(recipe: ResolvedRecipe, cloud: Cloud, device: Device) -> list[Callable[[Array], Scores]]:
    """The discrepancies are the cube's alone."""
    objectives = CloudObjectives(recipe, cloud, device)

    def energy(rows: Array) -> Scores:
        objectives.begin_stage(rows[:-1].T, 1)  # frozen rows are summed block by block, in little memory
        own = objectives.reported(device.put(rows[-1:].T))
        return {"energy": own, "integration_error": cloud.test_error(rows, device)}

    return [energy, lambda rows: _spacing(cloud.embedding(rows.T).T)] if costs.scores_all_pairs(recipe) else [energy]


def _cube_scorers(recipe: ResolvedRecipe, device: Device) -> list[Callable[[Array], Scores]]:
    if not costs.scores_all_pairs(recipe):
        return [_estimating_scorer(recipe)]
    objectives = CubeObjectives(recipe, device)
    sobolev = _root_discrepancy(replace(recipe, potential="sobolev"), device)
    l2_star = _root_discrepancy(replace(recipe, potential="l2-star", importance="equal"), device)
    centered = _root_discrepancy(replace(recipe, potential="centered", importance="equal"), device)

    def energy(rows: Array) -> Scores:
        error = sobolev(rows)
        is_squared_error = recipe.potential == "sobolev" and not recipe.bare
        own = error**2 if is_squared_error else objectives.reported(device.put(rows.T))
        return {"energy": own, "integration_error": error}

    return [energy, lambda rows: {"l2_star": l2_star(rows)}, lambda rows: {"centered": centered(rows)}, _spacing]


def _estimating_scorer(recipe: ResolvedRecipe) -> Callable[[Array], Scores]:
    functions = RandomFunctions(recipe.weights ** (1 / DECAY), recipe.seed)

    def energy(rows: Array) -> Scores:
        error = functions.error(rows)
        return {"energy": math.nan if recipe.bare else error**2, "integration_error": error}

    return energy


def _root_discrepancy(recipe: ResolvedRecipe, device: Device) -> Callable[[Array], float]:
    potential = recipe.pair_potential()
    pairs = Pairs(potential.kernel, recipe.cube.background(potential.kernel), device)
    return lambda rows: math.sqrt(max(0.0, pairs.value(device.put(rows.T)))) * math.exp(potential.log_scale / 2)


def _spacing(points: Array) -> Scores:
    from equipoint.energy.backends.numba.neighbours import neighbour_distances  # loads Numba

    if len(points) < 2:
        return {}
    distances = neighbour_distances(points)
    least, most = float(distances.min()), float(distances.max())
    return {"min_distance": least, "spacing_ratio": most / least if least else math.nan}


def _blocks(rows: Array) -> Iterator[Array]:
    """Views that fit the cache, so that a large set is never copied whole."""
    step = max(FEWEST_BLOCK_ROWS, BLOCK_VALUES // rows.shape[1])
    return (rows[first : first + step] for first in range(0, len(rows), step))


def _max_correlation(points: Array) -> float | None:
    def columns() -> Iterator[Array]:
        return (np.ascontiguousarray(block.T) for block in _blocks(points))

    parts = np.array([(each.min(axis=1), each.max(axis=1), (each / len(points)).sum(axis=1)) for each in columns()])
    low, high, means = parts[:, 0].min(axis=0), parts[:, 1].max(axis=0), parts[:, 2].sum(axis=0)
    varying = low != high  # a constant column has no correlation
    if varying.sum() < 2:
        return None
    with np.errstate(invalid="ignore", divide="ignore"):
        sizes = np.maximum(-low, high)[:, None]  # keep the squares in range
        centred = (each / sizes - means[:, None] / sizes for each in columns())
        products = sum((each @ each.T for each in centred), np.zeros(1))[np.ix_(varying, varying)]
        norms = np.sqrt(np.diag(products))
        largest = float(np.abs(np.triu(products / norms / norms[:, None], 1)).max())
    return min(largest, 1.0) if math.isfinite(largest) else None


def _warnings(recipe: ResolvedRecipe, quality: Quality, imported: bool) -> list[str]:
    own, sobol = (quality["integration_error"][name] for name in ("points", "sobol"))
    margin = EXACT_MARGIN if recipe.cloud or costs.scores_all_pairs(recipe) else ESTIMATED_MARGIN
    if own is None or sobol is None or own <= margin * sobol + ERROR_ROUNDING:
        return []
    causes = [
        (imported, "send its id as `improve`"),
        (recipe.untrained, "its new rows are untrained, so raise `effort`, or send its id as `improve`"),
        (recipe.bare, "set `confinement` to `background`"),
        (recipe.movement, "lower `movement`"),
        (recipe.anchor, "lower `anchor`"),
        (recipe.method == "network" and not recipe.finish, "set `finish` to true"),
        (recipe.for_a_model, "it is meant for fitting a model, so use `estimate` and no plain means"),
        (recipe.potential != "sobolev" and not recipe.cloud, "set `potential` to `sobolev`"),
        (recipe.adaptive, "set `adaptive` to false"),
        (True, "raise `effort` or `steps`, or train all the rows at once with `improve`"),
    ]
    mend = next(mend for applies, mend in causes if applies)
    return [f"{WORSE_THAN_SOBOL} ({' against '.join(format_distinct(own, sobol))}); {mend}."]
