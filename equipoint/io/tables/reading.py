"""Convert whatever a user passes to a `Table`: a file, an array, rows, records or named columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from equipoint.common.arrays import Array
from equipoint.common.text import format_count
from equipoint.errors import InvalidInput
from equipoint.io.tables.bookkeeping import FRAME_INDEX, get_role
from equipoint.io.tables.csv_file import read_csv
from equipoint.io.tables.layout import Expected
from equipoint.io.tables.npy_file import MAGIC, read_npy
from equipoint.io.tables.table import MAX_CELL_LENGTH, POINTS, SizeLimit, Table, check_size
from equipoint.io.tables.workbook import ZIP_MAGIC, read_workbook
from equipoint.variables.grid import EXACT_INTEGERS

_FORMS = "give a list of numbers, a list of rows, or an object of named columns"


def read(
    given: Any,
    field: str,
    known: Sequence[str] = (),
    width: int | None = None,
    height: int | None = None,
    sheet: str | None = None,
    limit: SizeLimit = POINTS,
) -> Table:
    """Bytes are an NPY, XLSX or CSV file, and a string is CSV.

    `known` names, `width` and `height` are what the caller expects, and help to find a file's layout.
    """
    expected = Expected(field, tuple(known), width, height, limit)
    if isinstance(given, bytes) and given.startswith(ZIP_MAGIC):
        return read_workbook(given, expected, sheet)
    if sheet is not None:
        raise InvalidInput("is only for an XLSX workbook; leave it out", "sheet")
    if isinstance(given, bytes) and given.startswith(MAGIC):
        given = read_npy(given, field, limit)
    if isinstance(given, bytes | str):
        return read_csv(given, expected)
    given = _unpack_fields(given)
    if isinstance(given, Mapping) and all(map(is_single, given.values())):  # one record
        given = {name: [value] for name, value in given.items()}
    if isinstance(given, Mapping) or hasattr(given, "columns"):  # a data frame too
        names, columns = [key if isinstance(key, str) else "" for key in given], [given[key] for key in given]
    else:
        names, columns = _split_columns(given, field, limit)
    for name, column in zip(names, columns, strict=True):
        if not _is_row(column) or len(column) != len(columns[0]):
            raise InvalidInput(f"column {name[:60]!r} must be a list, as long as the others", field)
    if not columns or not len(columns[0]):
        raise InvalidInput(f"is empty; {_FORMS}", field)
    check_size(len(columns[0]), len(columns), field, limit)
    for index, (name, column) in enumerate(zip(names, columns, strict=True)):
        if _is_row(next(iter(column))):
            cause = f"row 1, column {repr(name[:60]) if name else index + 1} holds a list, and not one value"
            raise InvalidInput(f"{cause}; flatten the table to the shape (rows, columns)", field)
    names = [name.encode(errors="replace").decode().strip() for name in names]
    rows = range(1, len(columns[0]) + 1)
    return Table(field, [_convert_column(column) for column in columns], names, rows, rows)


def expose_keys(given: Any, row_count: int | None = None) -> Any:
    """Turn a pandas index, or the keys of a dict of results by run, into a column. The result can be sent as JSON.

    JSON spells those keys as text. Where `row_count` is 1, such keys are names of outputs instead.
    """
    given = _unpack_fields(given)
    if hasattr(given, "reset_index"):
        if not _has_own_index(given):
            return given
        frame = given if hasattr(given, "columns") else given.to_frame(name="")
        levels = {name or FRAME_INDEX: level for level, name in enumerate(given.index.names)}
        new_levels = {str(name): level for name, level in levels.items() if name not in frame.columns}
        columns = {name: frame.index.get_level_values(level).to_numpy() for name, level in new_levels.items()}
        return frame.reset_index(drop=True).assign(**columns)
    if not isinstance(given, Mapping) or not given:
        return given
    keys, values = list(given), list(given.values())
    if indexed := [value for value in values if hasattr(value, "reset_index") and _has_own_index(value)]:
        if not all(value.index.equals(indexed[0].index) for value in values if hasattr(value, "reset_index")):
            raise InvalidInput("its series have different indexes; join them in one data frame", "values")
        if all(isinstance(key, str) for key in keys):
            index_columns = expose_keys(indexed[0]).drop(columns="")
            columns = {name: index_columns[name] for name in index_columns} | dict(given)
            return {name: each.array if hasattr(each, "reset_index") else each for name, each in columns.items()}
    if any(isinstance(key, str) and (row_count == 1 or not key.isdecimal()) for key in keys):
        if not all(isinstance(value, Mapping) for value in values):
            return given
        labels = list(dict.fromkeys(label for value in values for label in value))  # as pandas's `to_dict` gives them
        has_counter = any(get_role(str(key)) in ("run", "counter") for key in keys)
        columns = {key: [value.get(label) for label in labels] for key, value in given.items()}
        return {FRAME_INDEX if has_counter else "run": labels} | columns
    if any(map(_is_row, values)):
        if all(isinstance(key, str) for key in keys) or keys == list(range(len(keys))):
            return given  # columns, as pandas numbers them
        raise InvalidInput("its keys could be runs or columns; name the outputs, as in {3: {'stress': 1.5}}", "values")
    if any(isinstance(value, Mapping) for value in values):
        if not all(value is None or isinstance(value, Mapping) for value in values):
            raise InvalidInput(f"mixes objects with other rows; {_FORMS}", "values")
        return [{**(value or {}), "run": key} for key, value in given.items()]
    return {"run": keys, "": values}


def is_single(value: Any) -> bool:
    return value is None or np.isscalar(value) or getattr(value, "ndim", None) == 0


def _has_own_index(given: Any) -> bool:
    index = given.index
    return any(index.names) or not (index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index))))


def _unpack_fields(given: Any) -> Any:
    is_structured = isinstance(given, np.ndarray) and given.dtype.names
    return {name: given[name] for name in given.dtype.names} if is_structured else given


def _is_row(item: Any) -> bool:
    return isinstance(item, list | tuple) or getattr(item, "ndim", 0) >= 1


def _split_columns(rows: Any, field: str, limit: SizeLimit) -> tuple[list[str], list[Any]]:
    if not _is_row(rows):
        raise InvalidInput(_FORMS, field)
    if getattr(rows, "ndim", 1) > 2:
        hint = "flatten it to (rows, columns), as `reshape(-1, d)` does for chains of shape (steps, walkers, d)"
        raise InvalidInput(f"the array has shape {tuple(rows.shape)}; {hint}", field)
    rows = rows if isinstance(rows, list | tuple | np.ma.MaskedArray) else np.asarray(rows)
    check_size(len(rows), 1, field, limit)
    first = next((row for row in rows if row is not None), None)
    if isinstance(first, Mapping):
        if not all(row is None or isinstance(row, Mapping) for row in rows):
            raise InvalidInput(f"mixes objects with other rows; {_FORMS}", field)
        keys = list(dict.fromkeys(key for row in rows for key in row or ()))
        check_size(len(rows), len(keys), field, limit)
        return list(map(str, keys)), [[(row or {}).get(key) for row in rows] for key in keys]
    if first is None or not _is_row(first):
        return [""], [rows]
    width = len(first)
    check_size(len(rows), width, field, limit)
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        return [""] * width, list(rows.T)
    for number, row in enumerate(rows, 1):
        if row is not None and not (_is_row(row) and len(row) == width):
            raise InvalidInput(f"row {number} must be a list of {format_count(width, 'value')}, like the others", field)
    return [""] * width, list(zip(*([None] * width if row is None else row for row in rows), strict=True))


def _convert_column(cells: Any) -> Array | str:
    """Numbers stay exact, and masked ones are missing. Anything else becomes text, to be read as a CSV's cells."""
    kind = getattr(getattr(cells, "dtype", None), "kind", "O")
    if kind in "fiub":
        values = np.ma.filled(cells.astype(float), np.nan) if np.ma.isMaskedArray(cells) else np.asarray(cells, float)
        if kind == "f" or not np.any(np.abs(values) >= EXACT_INTEGERS):  # a long id keeps its digits as text
            return values
    if set(map(type, cells)) <= {float, type(None)}:
        return np.array(cells, dtype=float)
    texts = ("" if cell is None or cell is np.ma.masked else str(cell)[:MAX_CELL_LENGTH] for cell in cells)
    return "\n".join(text.replace("\n", " ") for text in texts).encode(errors="replace").decode()
