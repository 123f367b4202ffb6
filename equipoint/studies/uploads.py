"""A table of results for a study: which run each row belongs to, and what it says of that run."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from equipoint.common.arrays import Array
from equipoint.common.names import columns_named, stem
from equipoint.common.text import format_count, from_cell
from equipoint.errors import InvalidInput
from equipoint.io.imports import read_points
from equipoint.io.matching.coordinates import TRUNCATED, Coordinates
from equipoint.io.matching.keys import Key, check_order, look_up_numbers, merge_exact_keys, read_numbers
from equipoint.io.matching.outputs import name_outputs, read_outputs, read_results_table
from equipoint.io.matching.rows import Match, match_rows
from equipoint.io.matching.run_set import ROW_COLUMN, RunSet
from equipoint.io.tables import Table, read, spelling
from equipoint.io.tables.bookkeeping import is_run_name
from equipoint.io.tables.npy_file import is_pending
from equipoint.io.tables.reading import is_single
from equipoint.studies.records import REASON_COLUMN, RUN_COLUMN, Run, StudyRecord
from equipoint.studies.requests import ResultsRequest
from equipoint.studies.snapshots import origin_of
from equipoint.studies.storage import Reading, all_runs
from equipoint.variables import Space

STATUS_COLUMN = "status"
MAX_INDEXED_FRACTION = 1 / 8  # of the runs; a longer table is quicker to match against them all


class Upload(NamedTuple):
    table: Table
    runs: Table | None = None  # the request's `runs`, as one column
    has_points: bool = False  # the request's `points` are the first columns of `table`


class Outcome(NamedTuple):
    """What a row says. With no values and no failure, it says nothing."""

    values: dict[str, float]
    lacking: list[str]  # outputs that it says the run did not give
    failed: bool
    reason: str | None


def read_upload(request: ResultsRequest, space: Space, sheet: str | None) -> Upload:
    """Parse the request, which needs no lock on the study."""
    values, names = request.values, [RUN_COLUMN, *space.titles]
    if request.runs is None and request.points is None:
        return Upload(read_results_table(values, names, None, sheet))
    if request.runs is not None and request.points is not None:
        raise InvalidInput("cannot go with `runs`; give one of them", "points")
    if values is None or isinstance(values, int | float | np.number) or getattr(values, "ndim", None) == 0:
        values = [values]
    if request.points is None:
        runs = read([request.runs] if is_single(request.runs) else request.runs, "runs")
        if len(runs.columns) > 1:
            raise InvalidInput("must be one list of run numbers", "runs")
        if len(runs) == 1 and isinstance(values, dict) and list(values) == runs.get_cells(0):  # its key, from JSON
            values = {int(key): value for key, value in values.items()}
        return Upload(read_results_table(values, names, len(runs), sheet), replace(runs, names=[RUN_COLUMN]))
    points = read_points(request.points, space, "points")
    table = read_results_table(values, names, len(points), sheet)
    if len(table) != len(points):
        cause = f"has {format_count(len(table), 'row')} for {format_count(len(points), 'run')}"
        raise InvalidInput(f"{cause}; give one for each, NaN if it failed", "values")
    table = replace(table, names=[*space.titles, *table.names], columns=[*points.T, *table.columns])
    return Upload(table, has_points=True)


def match_upload(upload: Upload, reading: Reading, space: Space, add: bool) -> tuple[Table, Match, dict[int, Run]]:
    """Return the table with any names that a download of NPY lacks, its match, and the runs by number."""
    table, record = upload.table, reading.record
    outputs = [*_find_known_outputs(table, record, space), *_find_text_columns(table).values()]
    loaded = _load_candidates(upload, outputs, reading, space)
    identifiers = {name: [(run.identifiers or {}).get(name, "") for run in loaded] for name in record.identifiers}
    if record.data_set_rows:
        identifiers[ROW_COLUMN] = ["" if run.row is None else str(run.row) for run in loaded]
    runs = RunSet(
        space,
        np.array([run.number for run in loaded], np.intp),
        np.array([run.point for run in loaded], float).reshape(-1, space.d),
        [record.runs.total],
        lambda: origin_of(reading).population,
        identifiers,
        last_number=record.last_run_number,
    )
    requested = None
    if upload.runs is not None:
        key = Key(0, "exact", look_up_numbers(upload.runs, 0, runs))
        requested = merge_exact_keys(upload.runs, [key], runs, is_required=True)
    elif _is_npy_download(table, runs):
        table = replace(table, names=[RUN_COLUMN, *space.titles, *table.names[1 + space.d :]])
    match = match_rows(table, runs, outputs, requested, add)
    if upload.has_points:  # they were joined to the values by position, so no key may give another order
        check_order(table, match.keys, runs, match.numbers)
    return table, match, {run.number: run for run in loaded}


def _load_candidates(upload: Upload, outputs: list[int], reading: Reading, space: Space) -> list[Run]:
    """Every run that a row could be. The cost of a small upload must not grow with the study."""
    table, record = upload.table, reading.record
    inputs, j = table.find_variables(space.variables), record.indexed
    numbered = [(table, column) for column, name in enumerate(table.names) if is_run_name(name)]
    unknown_count = len(table.names) - len({*outputs, *inputs} - {None}) - len(numbered)
    is_small = len(table) <= MAX_INDEXED_FRACTION * record.runs.total
    has_ids = any(columns_named(record.identifiers, table.names))
    if (
        not is_small or has_ids or (unknown_count > 1 and len(table) > 1 and upload.runs is None)
    ):  # which may be renamed inputs
        return all_runs(reading)
    numbered += [] if upload.runs is None else [(upload.runs, 0)]
    values = np.concatenate([np.empty(0), *(read_numbers(*each) for each in numbered)])
    numbers = set(values[(values >= 1) & (values <= record.last_run_number)].astype(int).tolist())
    if (column := inputs[j]) is not None:
        given = Coordinates.read(table, {j: column}, space)
        lows, highs = (given.values[j] + sign * given.get_tolerance(j, TRUNCATED) for sign in (-1, 1))
        numbers |= reading.within(list(set(zip(lows.tolist(), highs.tolist(), strict=True))))
    elif not numbered or set(inputs) != {None}:
        return all_runs(reading)
    return reading.runs(sorted(numbers))


def _is_npy_download(table: Table, runs: RunSet) -> bool:
    """Whether nameless columns are run numbers, then those runs' inputs."""
    if any(table.names) or table.is_file or len(table.names) <= runs.space.d or table.is_text(0):
        return False
    numbers, *inputs = (table.parse_numbers(column) for column in range(1 + runs.space.d))
    return bool(np.isin(numbers, runs.numbers).all()) and np.array_equal(runs.get_points(numbers.astype(int)).T, inputs)


def read_outcomes(
    table: Table, match: Match, record: StudyRecord, space: Space
) -> tuple[list[Outcome], list[str], list[str]]:
    """Return each row's outcome, the outputs in the order of their columns, and the warnings."""
    known, text_columns = _find_known_outputs(table, record, space), _find_text_columns(table)
    reasons, states = (
        table.get_cells(text_columns[name]) if name in text_columns else [""] * len(table)
        for name in (REASON_COLUMN, STATUS_COLUMN)
    )
    is_failed = [bool(reason) or spelling.is_failure(state) for reason, state in zip(reasons, states, strict=True)]
    candidates = [column for column in range(len(table.names)) if column not in text_columns.values()]
    results, warnings = read_outputs(table, match, known, candidates, is_required=not any(is_failed))
    names, notes = _name_columns(table, known, [each for each in results if each not in known], record)
    # A column of remarks may hold nothing but `n/a`, which says nothing of a run.
    columns = [column for column in results if column in known or not np.isnan(results[column]).all()] or list(results)

    outcomes = [Outcome({}, [], False, reason or None) for reason in reasons]
    for column in columns:
        cells = zip(results[column].tolist(), _find_blank_cells(table, column, results[column]), strict=True)
        for outcome, (value, is_blank) in zip(outcomes, cells, strict=True):
            if value == value:
                outcome.values[names[column]] = value
            elif not is_blank:
                outcome.lacking.append(names[column])
    if any(failed and outcome.values for outcome, failed in zip(outcomes, is_failed, strict=True)):
        warnings.append("Some rows are said to have failed, yet have results. These count; write NaN to drop one.")
    outcomes = [
        outcome._replace(failed=not outcome.values and (failed or bool(outcome.lacking)))
        for outcome, failed in zip(outcomes, is_failed, strict=True)
    ]
    return outcomes, [names[column] for column in sorted(columns)], warnings + notes


def _find_known_outputs(table: Table, record: StudyRecord, space: Space) -> dict[int, str]:
    """The columns of the study's outputs, or else of its goal's, however they are spelled."""
    names = list(record.outputs)
    if record.goal and record.goal.output and not columns_named([record.goal.output], names)[0]:
        names.append(record.goal.output)
    inputs = table.find_variables(space.variables)
    header = ["" if column in inputs else name for column, name in enumerate(table.names)]
    return {columns[0]: name for name, columns in zip(names, columns_named(names, header), strict=True) if columns}


def _find_text_columns(table: Table) -> dict[str, int]:
    """The columns `reason` and `status`. A `status` of numbers is an exit code or a result."""
    found = {stem(name): column for column, name in enumerate(table.names)}
    columns = {name: found[name] for name in (REASON_COLUMN, STATUS_COLUMN) if name in found}
    if STATUS_COLUMN in columns and not np.isnan(table.parse_numbers(columns[STATUS_COLUMN])).all():
        del columns[STATUS_COLUMN]
    return columns


def _name_columns(
    table: Table, known: dict[int, str], new: list[int], record: StudyRecord
) -> tuple[dict[int, str], list[str]]:
    """Columns with no names are the study's outputs, in their order."""
    header = [from_cell(table.names[column]) for column in new]
    if new and not known and not any(header):
        if record.outputs and len(new) != len(record.outputs):
            cause = f"has {format_count(len(new), 'unnamed column')} of results"
            outputs = format_count(len(record.outputs), "output")
            raise InvalidInput(f"{cause}, and the study has {outputs}; name the columns", "values")
        header = record.outputs or ([record.goal.output or ""] if record.goal and len(new) == 1 else header)
    names, notes = name_outputs([*known.values(), *header])
    return dict(zip([*known, *new], names, strict=True)), notes


def _find_blank_cells(table: Table, column: int, values: Array) -> list[bool]:
    """A blank cell is yet to be filled. Only a file can tell it from a failure."""
    if table.is_file and isinstance(table.columns[column], str):
        return [not cell for cell in table.get_cells(column)]
    return is_pending(values).tolist()
