"""Detect another sample's results: columns that are distributed like inputs, but are not these runs' inputs."""

from collections.abc import Collection, Sequence

import numpy as np
import scipy

from equipoint.common.arrays import Array, Indices, Mask
from equipoint.common.text import listed
from equipoint.errors import InvalidInput
from equipoint.estimation.population.design import PopulationDesign
from equipoint.io.matching.run_set import RunSet
from equipoint.io.tables import Table
from equipoint.io.tables.bookkeeping import is_bookkeeping
from equipoint.variables import Categories, Discrete, Marginal

MIN_ROWS, MIN_RANDOM_ROWS, MAX_ROWS = 8, 50, 500  # past the last, rounding alone would fail the test
MAX_COLUMNS, MAX_VALUE, QUANTILE_COUNT = 20, 1e150, 64
# Limits on the Cramér-von Mises statistic, which is near 0 for a design, and below 0.74 for 99% of random samples.
DESIGN_LIMIT, DESIGN_LIMIT_PER_ROW, RANDOM_LIMIT = 0.04, 0.002, 0.74
RESULT_R2, HIGH_R2, LOW_R2 = 0.9, 0.8, 0.4  # of a linear fit to ranks
SPARE_ROWS = 6  # that a fit needs beyond its unknowns


def refuse_foreign_inputs(
    table: Table, columns: Sequence[int], known: Collection[int], runs: RunSet, numbers: Indices
) -> None:
    """`numbers` are the rows' runs, and `known` the variables that have a column."""
    if len(table) < MIN_ROWS or len(columns) < 2:
        return
    numeric = {c: table.parse_numbers(c) for c in columns if not (table.is_text(c) or is_bookkeeping(table, c))}
    varied = {c: values for c, values in numeric.items() if np.all(np.abs(values) < MAX_VALUE) and np.ptp(values)}
    suspects = _find_suspects(list(varied.values()), known, runs, numbers) if varied and len(numeric) > 1 else []
    if 0 < len(suspects) < len(numeric):  # a table has results too
        titles = listed([repr(table.title(list(varied)[index])) for index in suspects])
        raise InvalidInput(
            f"the columns {titles} are spread like inputs, but are not this sample's points; use the sample that they "
            f"came from, or import the points that you ran. If they are results, add the columns "
            f"{listed(runs.space.names, 3)} to identify the rows",
            table.field,
        )


def _find_suspects(columns: list[Array], known: Collection[int], runs: RunSet, numbers: Indices) -> list[int]:
    """Inputs have their variables' distribution or a uniform one, and follow neither these runs nor each other."""
    space, population = runs.space, runs.load_population()
    absent = [j for j in range(space.d) if j not in known]
    marginals = PopulationDesign(population).variable_marginals if population else space.marginals
    comparable = [marginals[j] for j in absent if _is_comparable(marginals[j]) and _is_comparable(space.marginals[j])]
    as_variable, as_uniform = _compute_statistics(columns, set(comparable))
    as_either, count = np.fmin(as_variable, as_uniform), min(len(numbers), MAX_ROWS)
    if as_either.min() > RANDOM_LIMIT:
        return []
    fitted = numbers[: 2 * space.d + MAX_ROWS]
    ranks, inputs = _rank(np.column_stack([each[: len(fitted)] for each in columns])), _rank(runs.get_points(fitted))
    explained = np.max((ranks.T @ inputs) ** 2, axis=1)
    if len(fitted) >= 2 * space.d + SPARE_ROWS:
        explained = np.fmax(explained, _compute_r2(ranks, inputs))
    strongest = 0 if space.independent and not population else np.abs(np.triu(inputs.T @ inputs, 1)).max()
    max_correlation = strongest + min(3 / np.sqrt(count), 0.7) * (1 - strongest**2)  # three standard errors more

    def select_uncorrelated(is_candidate: Mask) -> list[int]:
        kept: list[int] = []
        for index in np.flatnonzero(is_candidate)[:MAX_COLUMNS].tolist():
            if np.all(np.abs(ranks[:, index] @ ranks[:, kept]) <= max_correlation):
                kept.append(index)
        return kept

    is_unrelated, design_limit = explained < RESULT_R2, min(DESIGN_LIMIT, DESIGN_LIMIT_PER_ROW * count)
    random_count = min(max(len(absent), 2), MAX_COLUMNS // 2) if count >= MIN_RANDOM_ROWS else np.inf
    for is_candidate, min_count in (
        # A design for these variables. Beside some of the inputs, small sets of two seeds may be mirror images.
        ((as_variable <= design_limit) & (is_unrelated | bool(known)), 2 if len(comparable) > 1 else 1),
        ((as_either <= design_limit) & is_unrelated, 2),  # a design over other ranges
        ((as_variable <= RANDOM_LIMIT) & is_unrelated, random_count),  # random draws of these variables
    ):
        if len(suspects := select_uncorrelated(is_candidate)) >= min_count:
            return suspects
    # A few draws have no clear distribution. They still explain the results, where these runs' inputs do not.
    suspects = select_uncorrelated(as_either <= RANDOM_LIMIT)
    if len(suspects) < 2 or count < SPARE_ROWS + max(len(suspects), space.d):
        return []
    is_explained = np.any(_compute_r2(np.delete(ranks, suspects, axis=1), ranks[:, suspects]) > HIGH_R2)
    return suspects if is_explained and np.all(_compute_r2(ranks, inputs) < LOW_R2) else []


def _compute_statistics(columns: list[Array], marginals: set[Marginal]) -> tuple[Array, Array]:
    """Each column's statistic against the nearest of `marginals`, and against a uniform over its own range."""
    count = len(columns[0])
    ranks = np.unique(((np.arange(QUANTILE_COUNT) + 0.5) * count / QUANTILE_COUNT).astype(int))
    levels, quantiles = (ranks + 0.5) / count, np.array([np.sort(values)[ranks] for values in columns])
    as_variable = np.full(len(columns), np.inf)
    for marginal in marginals:
        if (is_possible := marginal.holds(quantiles).all(axis=1)).any():
            expected = marginal.cdf(marginal.quantile(levels)) if isinstance(marginal, Discrete) else levels
            distances = np.mean((marginal.cdf(quantiles[is_possible]) - expected) ** 2, axis=1)
            as_variable[is_possible] = np.fmin(as_variable[is_possible], distances)
    lows, widths = np.array([(values.min(), np.ptp(values)) for values in columns]).T
    scaled = ((quantiles - lows[:, None]) / widths[:, None] * (count - 1) + 0.5) / count
    return min(count, MAX_ROWS) * as_variable, min(count, MAX_ROWS) * np.mean((scaled - levels) ** 2, axis=1)


def _is_comparable(marginal: Marginal) -> bool:
    """Results of 0 or 1 would pass for any variable of two levels."""
    has_labels = isinstance(marginal, Categories) and marginal.labels
    return not has_labels and (not isinstance(marginal, Discrete) or marginal.count > 2)


def _compute_r2(targets: Array, predictors: Array) -> Array:
    """Adjusted R² of each standardized column, in a linear fit."""
    gram = predictors.T @ predictors + 1e-10 * np.eye(predictors.shape[1])  # a mixture's inputs are collinear
    residuals = targets - predictors @ np.linalg.solve(gram, predictors.T @ targets)
    return 1 - np.sum(residuals**2, axis=0) * (len(targets) - 1) / (len(targets) - 1 - predictors.shape[1])


def _rank(values: Array) -> Array:
    """Return standardized ranks, so that the dot product of two columns is their correlation."""
    centered = scipy.stats.rankdata(values, axis=0) - (len(values) + 1) / 2
    return centered / np.maximum(np.linalg.norm(centered, axis=0), 1e-300)
