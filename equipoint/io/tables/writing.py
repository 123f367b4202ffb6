"""Points as JSON, CSV, NPY or XLSX. Every float is written as the shortest text that reads back to the same bits."""

import io
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count
from typing import Any, Literal

import numpy as np
import orjson

from equipoint.common.arrays import Array, Indices
from equipoint.common.text import to_cell
from equipoint.errors import InvalidInput
from equipoint.io.tables.float32 import Float32
from equipoint.io.tables.workbook_writing import check_workbook_size, workbook_of
from equipoint.recipes.request import Recipe
from equipoint.variables import Categories, Discrete, Marginal, Space, Variable
from equipoint.variables.grid import EXACT_INTEGERS

Format = Literal["json", "csv", "npy", "xlsx"]
Blocks = Iterator[Any]  # arrays of rows, in float64 or float32
MEDIA_TYPES = {
    "json": "application/json",
    "csv": "text/csv; charset=utf-8",
    "npy": "application/octet-stream",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

BLOCK = 65_536  # values in each chunk of a stream


def stream(
    columns: Space | Sequence[str], points: Array, format: str, dtype: str = "float64", recipe: Recipe | None = None
) -> Iterator[bytes]:
    """Give a Space for points in its units, so that categories get their labels; bare names for cube coordinates.

    `recipe` has the constraints that rounding to float32 must keep.
    """
    if format not in MEDIA_TYPES:
        raise InvalidInput(f"must be one of {', '.join(MEDIA_TYPES)} (got {format!r})", "format")
    space = columns if isinstance(columns, Space) else None
    blocks: Blocks = _blocks(points)
    float32 = Float32(space, recipe) if dtype == "float32" else None
    if format == "npy":
        return _npy(points.shape, dtype, map(float32.rounded, blocks) if float32 else blocks)
    names = columns.titles if isinstance(columns, Space) else list(columns)
    levels = space if space and any(map(_has_levels, space.marginals, points[:1].T)) else None
    if format == "xlsx":
        check_workbook_size("points", points.size + len(names))
    if float32:  # orjson spells a float32 array shortly, but Python has no such float
        blocks = map(float32.as_written if levels or format == "xlsx" else float32.rounded, blocks)
    if format == "json":
        return _json(_heading(space) if space else {"columns": names}, levels, blocks)
    return {"csv": _csv, "xlsx": _xlsx}[format](names, levels, blocks)


def with_row_numbers(space: Space, points: Array, rows: Indices) -> tuple[Space, Array]:
    """A thinned set's columns, after one with the points' numbers in their table."""
    names = chain(["row"], (f"row ({k})" for k in count(2)))
    name = next(name for name in names if name not in space.names)
    numbers = Variable(name=name, distribution="integer", low=0, high=float(rows.max(initial=0)))
    # Not `Space.of`, whose limit on the dimension does not count this column.
    numbering = Space.of(1, [numbers])
    joined = Space(numbering.variables + space.variables, numbering.marginals + space.marginals, None)
    return joined, np.column_stack([rows, points])


def rows_of(space: Space, points: Array, spell: Callable[[str], Any] = str) -> list[tuple[Any, ...]]:
    """The rows as Python values: floats, ints for columns of whole numbers, and `spell(label)` for text categories."""
    columns = []
    for marginal, column in zip(space.marginals, points.T, strict=True):
        if isinstance(marginal, Categories) and marginal.labels:
            levels, level_of_row = np.unique(column.astype(int), return_inverse=True)
            labels = [spell(marginal.labels[level]) for level in levels]
            columns.append([labels[level] for level in level_of_row.tolist()])
        else:
            columns.append((column.astype(int) if _is_whole(marginal, column) else column).tolist())
    return list(zip(*columns, strict=True))


def _has_levels(marginal: Marginal, column: Array) -> bool:
    return isinstance(marginal, Discrete) or _is_whole(marginal, column)


def _is_whole(marginal: Marginal, column: Array) -> bool:
    """A table's column of whole numbers is a continuous variable between two of them, so only its values tell."""
    if isinstance(marginal, Discrete):
        return marginal.whole and _are_integers(column)
    # The first row spares most columns a full pass.
    return all(map(_are_integers, (column[:1], np.array([marginal.low, marginal.high]), column)))


def _are_integers(values: Array) -> bool:
    return bool(np.all((values == np.rint(values)) & (np.abs(values) <= EXACT_INTEGERS)))


def csv_line(cells: Sequence[Any]) -> bytes:
    texts = (to_cell(cell) if isinstance(cell, str) else "" if cell is None else repr(cell) for cell in cells)
    return ",".join(texts).encode() + b"\n"


def _blocks(points: Array) -> Iterator[Array]:
    rows = max(1, BLOCK // points.shape[1])
    for start in range(0, len(points), rows):
        yield np.ascontiguousarray(points[start : start + rows], dtype="<f8")


def _npy(shape: tuple[int, ...], dtype: str, blocks: Blocks) -> Iterator[bytes]:
    header, descr = io.BytesIO(), np.dtype(dtype).newbyteorder("<").str
    np.lib.format.write_array_header_1_0(header, {"descr": descr, "fortran_order": False, "shape": shape})
    yield header.getvalue()
    for block in blocks:
        yield block.astype(descr, copy=False).tobytes()


def _heading(space: Space) -> dict[str, Any]:
    """Programs look columns up by name, so JSON keeps the units apart."""
    units = [variable.unit for variable in space.variables]
    return {"columns": space.names} | ({"units": units} if any(units) else {})


def _json(heading: dict[str, Any], levels: Space | None, blocks: Blocks) -> Iterator[bytes]:
    yield orjson.dumps(heading)[:-1] + b',"points":['
    for number, block in enumerate(blocks):
        text = orjson.dumps(rows_of(levels, block) if levels else block, option=orjson.OPT_SERIALIZE_NUMPY)
        yield b"," + text[1:-1] if number else text[1:-1]
    yield b"]}"


def _csv(names: list[str], levels: Space | None, blocks: Blocks) -> Iterator[bytes]:
    """A JSON row without its brackets is a CSV line, and orjson spells floats some 20 times faster than Python."""
    yield ",".join(map(to_cell, names)).encode() + b"\n"
    for block in blocks:
        if levels:
            rows = rows_of(levels, block, lambda label: orjson.Fragment(to_cell(label)))
            yield b"\n".join([orjson.dumps(row)[1:-1] for row in rows]) + b"\n"
        else:
            # Flat text with every d-th comma turned into a line break: twice as fast as replacing "],[".
            text = np.frombuffer(orjson.dumps(block.ravel(), option=orjson.OPT_SERIALIZE_NUMPY), np.uint8)[1:].copy()
            commas, d = np.flatnonzero(text == ord(",")), len(names)
            text[commas[d - 1 :: d]] = ord("\n")
            text[-1] = ord("\n")  # in place of the closing bracket
            yield text.tobytes()


def _xlsx(names: list[str], levels: Space | None, blocks: Blocks) -> Iterator[bytes]:
    rows = (row for block in blocks for row in (rows_of(levels, block) if levels else block.tolist()))
    yield workbook_of("points", chain([names], rows))
