"""Columns other than the inputs that could identify a run: run numbers, indexes, labels and a thinned table's ids."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from equipoint.common.arrays import Array, Indices
from equipoint.common.names import columns_named
from equipoint.common.text import format_count, listed
from equipoint.errors import InvalidInput
from equipoint.io.matching.run_set import NO_RUN, ROW_COLUMN, RunSet
from equipoint.io.tables import Table, bookkeeping
from equipoint.io.tables.table import normalize_label

MIN_KEY_LENGTH = 5  # fewer results may be consecutive, and fewer remarks distinct, by coincidence

_DIGITS = re.compile(r"([0-9]{1,15})")
_DATE_OR_TIME = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}|\d:\d\d")

# exact: a study's `run`, or a thinned table's `row` or id. counter: `case`, `eval_id`, or labels such as `case_12`.
# index: what pandas or R writes. sequence: a column such as `job`, which can only show that rows are out of order.
Kind = Literal["exact", "counter", "index", "sequence"]


class Key(NamedTuple):
    column: int
    kind: Kind
    values: Array  # the cells' numbers, or NaN. For an exact key: each row's run, or `NO_RUN`.


def find_keys(table: Table, columns: Sequence[int], runs: RunSet, requested: Indices | None) -> list[Key]:
    """Return those of `columns` that could identify a run. A study's `run` comes first."""
    found = columns_named(list(runs.identifiers), [table.names[column] for column in columns])
    ids = {
        columns[index]: cells for cells, each in zip(runs.identifiers.values(), found, strict=True) for index in each
    }
    keys: list[Key] = []
    for column in columns:
        if runs.is_study and bookkeeping.is_run_name(table.names[column]):
            if keys and bookkeeping.is_run_name(first := table.names[keys[0].column]):
                raise InvalidInput(f"both {first!r} and {table.names[column]!r} number the runs; keep one", table.field)
            keys.insert(0, Key(column, "exact", look_up_numbers(table, column, runs)))
        elif column in ids and ((numbers := _look_up_ids(table, column, ids[column], runs)).all() or runs.is_study):
            keys.append(Key(column, "exact", numbers))
        elif kind := _classify(table, column, requested, len(columns) == 1) or ("sequence" if column in ids else None):
            keys.append(Key(column, kind, read_numbers(table, column)))
    return keys


def _classify(table: Table, column: int, requested: Indices | None, is_alone: bool) -> Kind | None:
    """Distinct labels could identify rows. So could distinct whole numbers, if their name or their values say so."""
    name, role = table.names[column], bookkeeping.get_role(table.names[column])
    if bookkeeping.is_automatic_index(table, column):
        return "index"
    if table.is_text(column):
        labels = set(table.get_cells(column)) - {""}
        if 2 * len(labels) <= len(table) or all(map(_DATE_OR_TIME.search, labels)):
            return None
        if role in ("run", "counter", "label") or all(map(bookkeeping.RUN_LABEL.search, labels)):
            return "counter"
        return "sequence" if len(labels) == len(table) >= MIN_KEY_LENGTH or all(map(_DIGITS.search, labels)) else None
    if not table.holds_whole_numbers(column):
        return None
    values = np.unique(table.numbers(column))
    if role in ("run", "counter"):
        return "counter" if 2 * len(values) > len(table) or role == "run" else None
    if len(values) < len(table) or is_alone:
        return None
    is_requested = requested is not None and np.array_equal(values, np.sort(requested))
    # Beside `runs`, only a numbering from 0 or 1 counts: a batch's few results may be consecutive by coincidence.
    is_consecutive = np.ptp(values) == len(table) - 1 and (requested is None or values[0] in (0, 1))
    if (is_consecutive or is_requested) and len(table) >= MIN_KEY_LENGTH:
        return "counter" if not (name or column) and (is_requested or values[0] in (0, 1)) else "sequence"
    return "sequence" if is_requested or role == "sequence" else None


def read_numbers(table: Table, column: int) -> Array:
    """Labels have numbers if they are equal apart from one integer, as `case_2` and `case_10` are."""
    if not table.is_text(column):
        return table.parse_numbers(column)
    cells, values = table.get_cells(column), np.full(len(table), np.nan)
    parts = [_DIGITS.split(cell.casefold()) for cell in cells if cell]
    if len({tuple(each[::2]) for each in parts}) == 1:
        integers = np.array([each[1::2] for each in parts], float)
        varying = integers[:, np.ptp(integers, axis=0) > 0] if integers.shape[1] > 1 else integers
        if varying.size and np.all(varying == varying[:, :1]):
            values[[bool(cell) for cell in cells]] = varying[:, 0]
    return values


def look_up_numbers(table: Table, column: int, runs: RunSet) -> Array:
    values = read_numbers(table, column)
    exists = np.isin(values, runs.numbers)
    if (is_removed := ~exists & (values == values.clip(1, runs.last_number).round())).any():
        row, hint = int(np.argmax(is_removed)), "delete the row, or clear its run number to add it as a new run"
        raise table.error(row, column, f"run {values[row]:.0f} was removed from the study; {hint}")
    return np.where(exists, values, NO_RUN)


def _look_up_ids(table: Table, column: int, ids: Sequence[str], runs: RunSet) -> Array:
    """A spreadsheet may have respelled an id, as `007` to `7`. One that several runs share identifies none."""

    def build_index(labels: Iterable[object]) -> dict[object, int]:
        index: dict[object, int] = {"": NO_RUN}
        for label, number in zip(labels, runs.numbers.tolist(), strict=True):
            index[label] = NO_RUN if label in index else number
        return index

    cells, exact = table.get_cells(column), build_index(ids)
    loose = {} if exact.keys() >= set(cells) else build_index(map(normalize_label, ids))
    return np.array(
        [exact[cell] if cell in exact else loose.get(normalize_label(cell), NO_RUN) for cell in cells], float
    )


def merge_exact_keys(table: Table, keys: Sequence[Key], runs: RunSet, is_required: bool) -> Indices:
    """Return each row's run. Refuse keys that contradict each other and, if `is_required`, a row without a run."""
    numbers, first = np.max([key.values for key in keys], axis=0), keys[0].column
    for key in keys:
        if (differs := (key.values != numbers) & (key.values != NO_RUN)).any():
            titles = listed([repr(table.title(each.column)) for each in keys])
            raise table.error(int(np.argmax(differs)), key.column, f"{titles} identify different runs; keep one")
    if is_required and not numbers.all():
        row = int(np.argmin(numbers))
        cell = table.get_cells(first)[row][:60]
        if not bookkeeping.is_run_name(table.names[first]):
            raise table.error(row, first, f"{cell!r} does not identify one run; correct it, or add the input columns")
        cause = f"there is no run {cell}" if cell else "the run number is empty"
        raise table.error(row, first, f"{cause}; the study's runs are numbered from 1 to {runs.last_number:,}")
    return numbers.astype(np.intp)


def read_counter(table: Table, key: Key, runs: RunSet, expected: Indices, is_requested: bool) -> Indices | None:
    """Return each row's run, if the key numbers the `expected` runs. Refuse one that does so in two ways."""
    counts_rows = key.kind == "index" and key.values[0] in (0, 1) and np.all(np.diff(key.values) == 1)
    if key.kind == "sequence" or (len(table) != len(expected) and (runs.is_study or counts_rows)):
        return None  # a counter may restart in each batch
    is_number = table.names[key.column] != bookkeeping.FRAME_INDEX and not table.is_text(key.column)
    if is_requested and is_number and len(table) < MIN_KEY_LENGTH:
        return None  # a few results under a name such as `index` may equal the run numbers by coincidence
    conventions: dict[str, Array] = {"from 1": expected.astype(float)}
    if not is_requested and expected[-1] == len(expected):  # beside `runs`, it may be a position in a sorted frame
        conventions["from 0"] = conventions["from 1"] - 1
    if ROW_COLUMN in runs.identifiers and not bookkeeping.is_run_name(table.names[key.column]):
        all_rows = np.array([row or "nan" for row in runs.identifiers[ROW_COLUMN]], float)
        rows = all_rows[np.searchsorted(runs.numbers, expected)]
        if np.array_equal(key.values, rows):
            return expected
        conventions |= {"the table's rows": rows, "the table's rows from 1": rows + 1}
    readings = {
        name: expected[np.argsort(values)[np.searchsorted(np.sort(values), key.values)]]
        for name, values in conventions.items()
        if np.isin(key.values, values).all() and (not runs.is_study or np.isin(values, key.values).all())
    }
    if len({each.tobytes() for each in readings.values()}) > 1:
        cause = f"{table.title(key.column)!r} could count {' or '.join(sorted(readings))}"
        hint = f"name it `{ROW_COLUMN}` for the table's rows, or name it `run` and " if len(conventions) > 2 else ""
        raise InvalidInput(f"{cause}; {hint}list every run, with an empty result if it failed", table.field)
    return next(iter(readings.values()), None)


def check_order(table: Table, keys: Iterable[Key], runs: RunSet, requested: Indices | None) -> None:
    """Refuse to pair by position while a key that was not understood could give another order."""
    for key in keys:
        steps, sorted_steps = np.diff(key.values), np.diff(np.sort(key.values))
        may_skip = not runs.identifiers and (key.kind == "sequence" or requested is not None)
        is_safe = bool(np.all(steps > 0 if may_skip else steps == 1))
        if requested is not None:  # which only an index, or a numbering in another order, contradicts
            if np.array_equal(sorted_steps, np.diff(np.sort(requested))):
                is_safe = np.array_equal(steps, np.diff(requested))
            elif key.kind != "index" and not np.all(sorted_steps == 1):
                continue
        if not is_safe:
            cells = listed([table.cell(row, key.column) for row in range(min(len(table), 3))])
            count = format_count(runs.stages[-1] if requested is None else len(requested), "run")
            cause = f"{table.title(key.column)!r} ({cells}) could identify the rows, but does not number the {count}"
            hint = "give their numbers in a column `run`, or add the input columns. To pair by position, remove"
            raise InvalidInput(f"{cause}; {hint} the {'index' if key.kind == 'index' else 'column'}", table.field)
