"""The columns of a table of results that are outputs, their values and their names."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from equipoint.common.arrays import Array
from equipoint.common.text import listed
from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.io.matching.rows import Match
from equipoint.io.tables import Table, expose_keys, read
from equipoint.io.tables.bookkeeping import FRAME_INDEX, get_role, is_bookkeeping

MAX_OUTPUTS = 1_000
MAX_RESULT = 1e290  # leaves room for sums and bounds; programs write the largest float for a failure


def read_results_table(given: Any, names: Sequence[str], row_count: int | None, sheet: str | None) -> Table:
    """`names` may be in the header. One line of `row_count` nameless values is one output."""
    table = read(expose_keys(given, row_count), "values", names, height=row_count, sheet=sheet)
    if len(table) > 1 or len(table.columns) != row_count or any(table.names):
        return table
    column = np.concatenate([table.numbers(index) for index in range(row_count)])
    return replace(table, columns=[column], names=[""], rows=range(1, row_count + 1)) if row_count > 1 else table


def read_outputs(
    table: Table, match: Match, known: Collection[int], candidates: Collection[int], is_required: bool = True
) -> tuple[dict[int, Array], list[str]]:
    """Return the values of the `known` columns and of the numeric `candidates`, and the warnings of the upload."""
    spare = [column for column in candidates if column not in known and column not in match.inputs.values()]
    if len(spare) > MAX_OUTPUTS + len(match.keys):
        raise LimitExceeded(f"has {len(spare):,} outputs, past the limit of {MAX_OUTPUTS:,}", table.field)
    kinds = {key.column: key.kind for key in match.keys if key.kind != "sequence"}
    tracking = [column for column in spare if column in kinds or is_bookkeeping(table, column)]
    text = [column for column in spare if column not in tracking and table.is_text(column)]
    columns = [*known, *(column for column in spare if column not in tracking and column not in text)]
    if not columns and is_required:
        for column in text:
            table.numbers(column)  # names the cell that is no number
        hint = "add one, with a name that no variable has and that does not stand for a run's number or status"
        raise InvalidInput(f"has no column of results; {hint}", table.field)

    outputs = {column: table.numbers(column) for column in columns}
    has_result = np.zeros(len(table), bool)
    for column, values in outputs.items():
        if (is_too_large := np.abs(values) > MAX_RESULT).any():
            row = int(np.argmax(is_too_large))
            raise table.error(
                row, column, f"{table.cell(row, column)} is past {MAX_RESULT:g}; write NaN for a failed run"
            )
        has_result |= ~np.isnan(values)
    if (is_unclear := has_result & np.isin(table.rows if table.short_rows else 0, table.short_rows)).any():
        cause = "has too few cells, and spaces do not show which one is missing; write NaN for a missing value"
        raise InvalidInput(f"row {table.rows[int(np.argmax(is_unclear))]} {cause}", table.field)

    warnings = [*table.notes, *match.warnings]
    if titles := [table.title(c) for c in tracking if kinds.get(c) != "exact" and table.names[c] != FRAME_INDEX]:
        warnings.append(
            f"These columns keep track of the runs, and are not outputs: {listed(titles)}. Rename one to analyse it."
        )
    if text:
        warnings.append(f"These columns hold text, and are not outputs: {listed(list(map(table.title, text)))}.")
    for column in filter(lambda column: get_role(table.names[column]) == "exit_code", tracking):
        rows = np.flatnonzero(has_result & (np.nan_to_num(table.numbers(column)) != 0)).tolist()
        if rows:
            numbers = f"{'row' if len(rows) == 1 else 'rows'} {listed([str(table.rows[row]) for row in rows])}"
            warnings.append(f"{table.title(column)} is not 0 in {numbers}. Such results count; empty any that failed.")
    return outputs, warnings


def name_outputs(header: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return a distinct name for each output, and a warning if a given name had to change."""
    names: dict[str, str] = {}
    for number, given in enumerate(header, 1):
        name = given or ("y" if len(header) == 1 else f"y{number}")
        while name in names:
            name = f"{name} ({number})"
        names[name] = given
    renamed = [f"{given} as {name}" for name, given in names.items() if given and given != name]
    return list(names), [f"These outputs repeat a name, and were renamed: {listed(renamed)}."] if renamed else []
