"""A sample's results, as one array for each output in the order of its points."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from equipoint.common.arrays import Array, Indices
from equipoint.common.names import resolve_output_name
from equipoint.estimation.results import MatchedBy
from equipoint.io.matching.outputs import name_outputs, read_outputs, read_results_table
from equipoint.io.matching.rows import Match, match_rows
from equipoint.io.matching.run_set import ROW_COLUMN, RunSet
from equipoint.io.tables import Table
from equipoint.io.tables.table import check_size
from equipoint.recipes.point_set import PointSet


class SampleResults(NamedTuple):
    outputs: dict[str, Array]  # NaN where a run failed or is absent
    matched_by: MatchedBy
    warnings: list[str]


def read_sample_results(
    given: Any, sample: PointSet, sheet: str | None = None, selected: Sequence[str] | None = None
) -> SampleResults:
    """`selected` names the outputs to read. By default they are all the numeric columns that identify nothing."""
    point_count = len(sample.points)
    table = read_results_table(given, sample.space.titles, point_count, sheet)
    header = [name for name in table.names if name]
    known = []
    if selected and header:
        names = dict.fromkeys(resolve_output_name(name, header, "outputs") for name in selected)
        known = [column for column in table.find(list(names)) if column is not None]
    match = match_rows(table, _build_run_set(sample), known)
    values, warnings = read_outputs(table, match, known, [] if known else range(len(table.names)))
    check_size(point_count, len(values), table.field)

    indices = _assign_replicates(match) - 1
    output_names, notes = name_outputs([table.names[column] for column in values])
    arrays = [_scatter_results(table, column, each, indices, point_count) for column, each in values.items()]
    outputs = dict(zip(output_names, arrays, strict=True))
    if selected and not known:
        resolved = (resolve_output_name(name, output_names, "outputs") for name in selected)
        outputs = {name: outputs[name] for name in resolved}
    return SampleResults(outputs, match.matched_by, warnings + notes)


def _build_run_set(sample: PointSet) -> RunSet:
    numbers, identifiers = np.arange(len(sample.points)) + 1, {}
    if sample.rows is not None and sample.data_set and len(sample.rows) == len(numbers):
        rows = sample.rows.tolist()
        identifiers = {name: [cells[row] for row in rows] for name, cells in sample.data_set.identifiers.items()}
        identifiers[ROW_COLUMN] = list(map(str, rows))
    return RunSet(
        sample.space, numbers, sample.points, sample.stages, lambda: sample.population, identifiers, sample.unit
    )


def _assign_replicates(match: Match) -> Indices:
    """Rows at a point that the sample repeats take its copies in turn."""
    numbers, copies = match.numbers.copy(), {runs[0]: cycle(runs) for runs in match.replicates.values()}
    for row, runs in match.replicates.items():
        numbers[row] = next(copies[runs[0]])
    return numbers


def _scatter_results(table: Table, column: int, values: Array, indices: Indices, point_count: int) -> Array:
    """A point may be listed again after a failed run, or with the same result."""
    scattered, rows = np.full(point_count, np.nan), np.flatnonzero(~np.isnan(values))
    scattered[indices[rows]] = values[rows]
    conflicts = rows[scattered[indices[rows]] != values[rows]]
    if len(conflicts):
        other = table.rows[rows[indices[rows] == indices[conflicts[0]]][-1]]
        raise table.error(int(conflicts[0]), column, f"row {other} has another result for this point; keep one")
    return scattered
