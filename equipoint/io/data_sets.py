"""A user's table becomes a data set, row for row. Only columns are ever left out, and the notes name them."""

from collections import Counter
from dataclasses import replace
from typing import Any
from unicodedata import normalize

import numpy as np

from equipoint.common.arrays import Array, Mask
from equipoint.common.limits import MAX_D
from equipoint.common.names import stem
from equipoint.common.text import format_count, from_cell, listed, loosely
from equipoint.domains.data_set import DataSet
from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.io import saved_tables
from equipoint.io.saved_tables import LIMIT
from equipoint.io.tables import Table, read
from equipoint.io.tables.bookkeeping import is_automatic_index, is_identifier, is_run_name, is_serial_date
from equipoint.recipes.thinning import ThinRequest
from equipoint.variables import Space, Variable
from equipoint.variables.checks import LEAST_PROBABILITY, check_text
from equipoint.variables.model import MAX_CATEGORIES, MAX_NAME_LENGTH

FIELD = "table"
NOTED_EXCESS = 0.05  # of the table's weight, that its heaviest rows hold beyond what n rows can give them
FEW_LABELS = 20  # so few are categories, however short the table
NO_LABEL = {"", "nan", "NaN", "<NA>", "NaT", "#N/A"}  # but `none` or `NA` may well be a category
MEND = "correct it, delete the row, or name the column in `ignore`"
MISSING = f"the value is missing; {MEND}"


def read_data_set(given: Any, request: ThinRequest, weights: Any = None) -> tuple[DataSet, list[str]]:
    """Return the data set, and notes on what reading left out. `weights` has a number for each row."""
    if saved_tables.holds_table(given):
        data_set, notes = _saved(given, request, weights), list[str]()
    else:
        data_set, notes = _read(given, request, weights)
    return data_set, [*notes, *_weight_notes(data_set, request.n)]


def _read(given: Any, request: ThinRequest, weights: Any) -> tuple[DataSet, list[str]]:
    table = _table(given, request)
    notes = [*table.notes, *_row_notes(table)]
    ignored = _columns_named(table, request.ignore or [], "ignore")
    set_aside = list(ignored)
    if request.weights is not None:
        set_aside += _columns_named(table, [request.weights], "weights")
        weights = _scaled_weights(replace(table, field="weights"), set_aside[-1])
    elif weights is not None:
        are_indexed = hasattr(given, "reset_index") and hasattr(weights, "reset_index")
        if are_indexed and not given.index.equals(weights.index) and set(given.index) == set(weights.index):
            raise InvalidInput("its index is in another order than the table's; use `reindex`, or a column", "weights")
        weights = _scaled_weights(_column_of_weights(weights, len(table)), 0)

    offered = [column for column in range(len(table.names)) if column not in set_aside]
    if diagnostics := [column for column in offered if table.names[column].endswith("__") and "lp__" in table.names]:
        notes.append(
            f"These columns are Stan's diagnostics, and were left out: {listed(list(map(table.title, diagnostics)))}."
        )
        offered = [column for column in offered if column not in diagnostics]
    if (is_warmup := _find_warmup_rows(table)).any():
        weights = _scaled_weights(
            read(np.where(is_warmup, 0, 1 if weights is None else weights), "weights", limit=LIMIT), 0
        )
        notes.append(
            f"Stan's warm-up draws, {is_warmup.sum():,} of {len(table):,} rows, were left out with a weight of 0."
        )
    is_text = {column: table.is_text(column) for column in [*offered, *ignored]}
    naming = [
        column for column in sorted(is_text) if (_holds_names if is_text[column] else is_identifier)(table, column)
    ]
    kept = [column for column in offered if column not in naming]
    if left_out := [table.title(column) for column in offered if column not in kept]:
        notes.append(f"These columns only number or name the rows, and were left out: {listed(left_out)}.")
    if dates := [table.title(column) for column in kept if is_serial_date(table, column)]:
        notes.append(f"These columns seem to hold serial dates, and count as variables: {listed(dates)}. See `ignore`.")
    if not kept:
        raise InvalidInput("has no column to pick rows by, apart from ids, `weights` and `ignore`", FIELD)
    if len(kept) > MAX_D:
        raise LimitExceeded(f"has {len(kept):,} columns, past the limit on `d` of {MAX_D:,}", FIELD)

    points, variables = np.empty((len(table), len(kept))), []
    for j, column in enumerate(kept):
        points[:, j], variable = _categories(table, column, weights) if is_text[column] else _numbers(table, column)
        variables.append(variable.model_copy(update={"name": table.names[column][:MAX_NAME_LENGTH].strip() or None}))
    try:
        space = Space.of(None, variables)
    except InvalidInput as error:  # which names a field of the variables, that the user never wrote
        raise type(error)(error.detail, FIELD) from None
    data_set = DataSet(space, points, weights, _read_identifiers(table, naming, given, space))
    return data_set, [*notes, *filter(None, map(_spelling_note, space.variables))]


def _find_warmup_rows(table: Table) -> Mask:
    """CmdStan saves each chain's warm-up draws between its header and a comment that ends the adaptation."""
    is_warmup, numbers, start = np.zeros(len(table), bool), np.asarray(table.rows), 0
    for number, text in table.comments:
        if text.startswith("Adaptation terminated"):
            is_warmup |= (numbers > start) & (numbers < number)
        start = number
    return is_warmup


def _read_identifiers(table: Table, columns: list[int], given: Any, space: Space) -> dict[str, list[str]]:
    """The named id and label columns, and a data frame's named index, by which results may refer to rows."""
    identifiers = {
        table.names[column]: table.get_cells(column)
        for column in columns
        if table.names[column] and not is_automatic_index(table, column)
    }
    if hasattr(given, "reset_index") and isinstance(given.index.name, str) and given.index.is_unique:
        identifiers.setdefault(given.index.name, list(map(str, given.index)))
    reserved = {"row", "reason", "status", *map(stem, space.names)}  # a study's files use these, and `run`
    return {
        f"table {name}" if stem(name) in reserved or is_run_name(name) else name: cells
        for name, cells in identifiers.items()
    }


def _weight_notes(data_set: DataSet, n: int) -> list[str]:
    shares = data_set.distinct.shares
    heavy = shares[shares > 1 / n]
    if heavy.sum() - len(heavy) / n < NOTED_EXCESS:
        return []
    cause = f"Rows that weigh more than 1/n, repeats included, hold {heavy.sum():.0%} of the table's weight"
    return [f"{cause}. Each is picked only once, so plain means over the picked rows may be off; use `estimate`."]


def _saved(archive: bytes, request: ThinRequest, weights: Any) -> DataSet:
    options = request.model_dump(include={"weights", "ignore", "columns", "sheet"}, exclude_none=True)
    for name in options if weights is None else ["weights"]:
        raise InvalidInput("has no use with a saved sample, whose table has been read already; leave it out", name)
    return saved_tables.read_table(archive)


def _table(given: Any, request: ThinRequest) -> Table:
    if hasattr(given, "columns"):  # a frame would give several columns for one name
        _refuse_repeats([str(name) for name in given.columns])
    width = len(request.columns) if request.columns else None
    table = read(given, FIELD, width=width, sheet=request.sheet, limit=LIMIT)
    if request.columns is None:
        return table
    if len(request.columns) != len(table.names):
        cause = f"has {format_count(len(request.columns), 'name')} for {format_count(len(table.names), 'column')}"
        raise InvalidInput(cause, "columns")
    return replace(table, names=request.columns)


def _refuse_repeats(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InvalidInput(f"{count} columns are named {name!r}; rename all but one", FIELD)


def _row_notes(table: Table) -> list[str]:
    """Programs skip a blank line, as `rows` does. A row of empty cells is a row to them, and would shift the count."""
    first, last = table.rows[0], table.rows[-1]
    for number in table.empty_rows:
        if table.span.start <= number < last:
            raise InvalidInput(f"row {number}: every value is missing; fill them in, or delete the row", FIELD)
    if last - first + 1 == len(table):
        return []
    gap = table.rows[int(np.argmax(np.diff(table.rows) > 1))] + 1
    if len(table.names) == 1 and not table.notes and last - first + 1 < 2 * len(table) - 1:  # not double spacing
        raise InvalidInput(f"row {gap}: the value is missing; fill it in, or delete the row", FIELD)
    return [f"Some lines start no row of values, the first being line {gap}. `rows` does not count them."]


def _columns_named(table: Table, names: list[str], field: str) -> list[int]:
    """Where there is no header, the columns are x1, x2, …"""
    header = table.names if any(table.names) else [f"x{j + 1}" for j in range(len(table.names))]
    named, columns = replace(table, names=header, field=field), []
    for name in names:
        [column] = named.find([name])
        if column is None:
            known = listed([repr(each) for each in header if each])
            raise InvalidInput(f"no column is named {name[:60]!r}; the table has {known}", field)
        columns.append(column)
    return columns


def _column_of_weights(weights: Any, rows: int) -> Table:
    column = read(weights, "weights", limit=LIMIT)
    if (len(column), len(column.names)) != (rows, 1):
        cause = f"has {format_count(len(column) * len(column.names), 'number')} for {format_count(rows, 'row')}"
        raise InvalidInput(f"{cause}; give one for each row, or the name of a column", "weights")
    return column


def _scaled_weights(table: Table, column: int) -> Array | None:
    """With the largest at 1, so that their sum cannot overflow. Equal weights are as none."""
    weights = table.numbers(column, "correct it")
    if not (weights >= 0).all():
        row = int(np.argmin(weights >= 0))
        mend = "correct it or, if the weights are logarithms, take their exponentials"
        cause = "the weight is missing; fill it in" if np.isnan(weights[row]) else f"the weight is negative; {mend}"
        raise table.error(row, column, cause)
    if not weights.any():
        raise InvalidInput("they are all 0; give some rows a weight above 0", "weights")
    return None if weights.min() == weights.max() else weights / weights.max() + 0.0


def _holds_names(table: Table, column: int) -> bool:
    """Of a text column. As categories, labels that mostly occur once would say nothing of which rows are alike."""
    labels = len(set(_cells(table, column)))
    is_index = column == 0 and not table.names[0] and any(table.names)
    return labels > max(FEW_LABELS, len(table) / 2) or (is_index and labels == len(table))


def _cells(table: Table, column: int) -> list[str]:
    return str(table.columns[column]).split("\n")


def _numbers(table: Table, column: int) -> tuple[Array, Variable]:
    values = table.numbers(column, MEND)
    if np.isnan(values).any():
        raise table.error(int(np.argmax(np.isnan(values))), column, MISSING)
    return values, Variable(low=float(values.min()), high=float(values.max()))


def _categories(table: Table, column: int, weights: Array | None) -> tuple[Array, Variable]:
    cells = _cells(table, column)
    spellings: dict[str, str] = {}  # canonically equivalent Unicode is one label, as it first occurs
    label_of = {
        cell: spellings.setdefault(normalize("NFC", from_cell(cell)), from_cell(cell)) for cell in dict.fromkeys(cells)
    }
    labels = sorted(set(label_of.values()))
    if len(labels) > MAX_CATEGORIES:
        cause = f"column {table.title(column)!r} has {len(labels):,} labels, past the limit of {MAX_CATEGORIES:,}"
        raise LimitExceeded(f"{cause}; group them, or name the column in `ignore`", FIELD)
    for cell, label in label_of.items():
        if fault := _fault_of(label):
            raise table.error(cells.index(cell), column, fault)
    level_of = {label: level for level, label in enumerate(labels)}
    levels = np.array([level_of[label_of[cell]] for cell in cells])
    totals = np.bincount(levels, weights)
    # Rounded, so that the last bits of a machine's arithmetic do not change the id.
    shares = [float(f"{max(share, LEAST_PROBABILITY):.6g}") for share in totals / totals.sum()]
    return levels.astype(float), Variable(distribution="categorical", values=[*labels], probabilities=shares)


def _spelling_note(variable: Variable) -> str | None:
    """Grades `a` and `A` may differ on purpose, so they are not merged."""
    first_spelled: dict[str, str] = {}
    for label in map(str, variable.values or ()):
        if (other := first_spelled.setdefault(loosely(label).rstrip("."), label)) != label:
            return f"In column {variable.name!r}, {other!r} and {label!r} count as two categories."
    return None


def _fault_of(label: str) -> str | None:
    if label in NO_LABEL:
        return MISSING
    if len(label) > MAX_NAME_LENGTH:
        return (
            f"the label is past the limit of {MAX_NAME_LENGTH} characters; shorten it, or name the column in `ignore`"
        )
    try:
        check_text(label, FIELD)
    except InvalidInput as error:
        return error.detail
    return None
