"""Rows and columns from a user, before they are given a meaning."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from equipoint.common.arrays import Array
from equipoint.common.limits import MAX_N
from equipoint.common.names import columns_named, split_unit
from equipoint.common.text import from_cell, listed, loosely
from equipoint.common.validation import closest
from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.io.tables import spelling
from equipoint.variables import Categories, Marginal, Variable
from equipoint.variables.checks import label_of

MAX_COLUMNS = 16_384  # a spreadsheet's width
MAX_LINES = 2**20 + 1  # a spreadsheet's height: it may save every empty row
MAX_WORKBOOK_CELLS = 1_000_000  # its XML takes far longer to read and write than CSV
PROBED_CELLS = 200  # spread over a column, to tell whether it holds text
MAX_CELL_LENGTH = 500  # more than any name, label or number


class SizeLimit(NamedTuple):
    rows: int
    cells: int
    name: str  # of the limit on rows, for a message


POINTS = SizeLimit(MAX_N, 12_000_000, "on `n`")  # keeps a table, and the sample made of it, within 1 GiB


def check_size(rows: int, columns: int, field: str, limit: SizeLimit = POINTS) -> None:
    if rows > limit.rows:
        raise LimitExceeded(f"has more rows than the limit {limit.name}, {limit.rows:,}", field)
    if columns > MAX_COLUMNS or rows * columns > limit.cells:
        raise LimitExceeded(f"is past the limit of {limit.cells:,} cells or {MAX_COLUMNS:,} columns", field)


@dataclass(frozen=True, eq=False)
class Table:
    """A column is an array, or text: its cells joined by line breaks. Text is parsed only when asked for."""

    field: str  # the request's field, for errors
    columns: Sequence[Array | str]
    names: Sequence[str]  # "" for a column with no name
    rows: Sequence[int]  # each row's number as the user sees it, from 1; empty rows are left out
    span: range  # the numbers of all rows below the header, empty ones too
    delimiter: str | None = ","  # a workbook has none
    is_file: bool = False  # of text or cells, which may have a header; not an array
    has_header: bool = False
    notes: Sequence[str] = ()  # what reading passed over, for the answer's warnings
    short_rows: Sequence[int] = ()  # the numbers of rows that lack cells, where spaces do not show which
    comments: Sequence[tuple[int, str]] = ()  # the number and text of each comment below the header
    empty_rows: Sequence[int] = ()  # the numbers of rows that have cells, all empty; not of blank lines

    def __len__(self) -> int:
        return len(self.rows)

    def error(self, row: int, column: int, cause: str) -> InvalidInput:
        title = repr(self.names[column]) if self.names[column] else column + 1
        return InvalidInput(f"row {self.rows[row]}, column {title}: {cause}", self.field)

    def cell(self, row: int, column: int) -> str:
        """Quoted, for a message."""
        held = self.columns[column]
        return repr(held.split("\n")[row].strip()[:60]) if isinstance(held, str) else label_of(held[row])

    def get_cells(self, column: int) -> list[str]:
        """The column as text. A missing number is an empty string."""
        held = self.columns[column]
        if isinstance(held, str):
            return [from_cell(cell) for cell in held.split("\n")]
        return ["" if value != value else label_of(value) for value in held.tolist()]

    def only_rows(self, rows: Iterable[int]) -> "Table":
        """These rows, from 0."""
        chosen = list(rows)
        columns = [_select_cells(held, chosen) if isinstance(held, str) else held[chosen] for held in self.columns]
        return replace(self, columns=columns, rows=[self.rows[row] for row in chosen])

    def title(self, column: int) -> str:
        return self.names[column] or f"column {column + 1}"

    def find(self, names: Sequence[str]) -> list[int | None]:
        """The column of each name, whatever its unit, case or spacing."""
        found = columns_named(names, self.names)
        for name, columns in zip(names, found, strict=True):
            if len(columns) > 1:
                titles = listed([repr(self.names[column]) for column in columns])
                raise InvalidInput(
                    f"{len(columns)} columns are named {name!r} ({titles}); rename all but one", self.field
                )
        return [columns[0] if columns else None for columns in found]

    def find_variables(self, variables: Sequence[Variable]) -> list[int | None]:
        """The column of each completed variable. One that states another unit than the variable's is refused."""
        found = self.find([variable.title for variable in variables])
        absent = [j for j, variable in enumerate(variables) if variable.unit and found[j] is None]
        for j, by_name in zip(absent, self.find([str(variables[j].name) for j in absent]), strict=True):
            if by_name is None or by_name in found:
                continue
            header, name = self.names[by_name], str(variables[j].name)
            if split_unit(header)[1] not in ("", split_unit(name)[1]):
                cause = f"the column {header!r} is not in {variables[j].unit}, the unit of variable {name!r}"
                raise InvalidInput(f"{cause}; convert it, and head it {variables[j].title!r}", self.field)
            found[j] = by_name
        return found

    def renamings(self, variables: Sequence[Variable], columns: Mapping[int, int]) -> list[str]:
        """For a message: each column that stands for a variable whose name it does not have."""
        return [
            f"{self.title(column)} as {variables[j].name}"
            for j, column in sorted(columns.items())
            if loosely(self.names[column]) not in (loosely(str(variables[j].name)), loosely(variables[j].title))
        ]

    def holds_whole_numbers(self, column: int) -> bool:
        held = self.columns[column]
        first = spelling.parse_number(held[:MAX_CELL_LENGTH].partition("\n")[0]) if isinstance(held, str) else None
        if first is not None and first % 1 and not spelling.EITHER_WAY["."].match(str(held)):
            return False  # without parsing the whole column
        values, unread = self._parsed(column)
        filled = values[~np.isnan(values)]
        return not unread and len(filled) > 0 and bool(np.all(np.isfinite(filled) & (filled == np.floor(filled))))

    def is_text(self, column: int) -> bool:
        """Most of the cells that hold anything are not numbers."""
        held = self.columns[column]
        if not isinstance(held, str):
            return False
        cells = list(filter(str.strip, held.split("\n")))
        filled = [cell for cell in cells[:: len(cells) // PROBED_CELLS + 1] if not spelling.is_missing(cell)]
        return 2 * sum(map(spelling.looks_numeric, filled)) < len(filled)

    def parse_numbers(self, column: int) -> Array:
        """NaN marks every cell that is not a number."""
        return self._parsed(column)[0]

    def numbers(self, column: int, mend: str = "correct it, or leave the cell empty if it has none") -> Array:
        """NaN marks a missing value. `mend` is the advice for any other cell that is no finite number."""
        values, unread = self._parsed(column)
        if unread:
            raise self.error(unread[0], column, f"{self.cell(unread[0], column)} is not a number; {mend}")
        if np.isinf(values).any():
            row = int(np.argmax(np.isinf(values)))
            raise self.error(row, column, f"{self.cell(row, column)} is not finite; {mend}")
        return values

    def coordinates(self, column: int, marginal: Marginal, complete: bool = True) -> Array:
        """The column as values of a variable, with labels as their indices. If `complete`, none may be missing."""
        held = self.columns[column]
        if isinstance(marginal, Categories) and marginal.labels and isinstance(held, str):
            return self._levels(column, held.split("\n"), marginal.labels)
        values = self.numbers(column)
        if complete and np.isnan(values).any():
            raise self.error(
                int(np.argmax(np.isnan(values))), column, "the coordinate is empty; fill it or drop the row"
            )
        return values

    def _levels(self, column: int, cells: list[str], labels: list[str]) -> Array:
        exact = {label: level for level, label in enumerate(labels)}
        loose = {normalize_label(label): level for level, label in enumerate(labels)}
        level_of = {}
        for cell in dict.fromkeys(cells):
            text = from_cell(cell)
            level_of[cell] = exact.get(text, exact.get(cell.strip()))
            if level_of[cell] is None and len(loose) == len(labels):
                level_of[cell] = loose.get(normalize_label(text))
            if level_of[cell] is None:
                nearest = closest(text, labels)
                hint = f"the nearest is {nearest!r}" if nearest else f"they are {listed(list(map(repr, labels)))}"
                cause = f"{text[:60]!r} is not one of the variable's values; {hint}"
                raise self.error(cells.index(cell), column, cause)
        return np.array([level_of[cell] for cell in cells], dtype=float)

    def _parsed(self, column: int) -> tuple[Array, list[int]]:
        held = self.columns[column]
        return spelling.parse(held, self._mark(column, held)) if isinstance(held, str) else (held, [])

    @cached_property
    def _marks(self) -> set[spelling.Mark]:
        return {mark for held in self.columns if isinstance(held, str) for mark in spelling.proven_marks(held)}

    def _mark(self, column: int, held: str) -> spelling.Mark:
        """The column's decimal mark, from its own cells, else from the file's, else from the delimiter."""
        if "," not in held and ("." not in held or spelling.PROOF["."].search(held)):
            return "."
        own = spelling.proven_marks(held)
        if len(own) == 2:
            rare = min(spelling.OTHER, key=lambda mark: (held.count(mark), mark))
            self._refuse(column, held, spelling.PROOF[rare], "does not use the decimal mark of the other cells")
        if own:
            mark = own.pop()
            if not spelling.GROUPED[spelling.OTHER[mark]].search(held):
                self._refuse(column, held, spelling.EITHER_WAY[spelling.OTHER[mark]], _AMBIGUOUS)
            return mark
        if "," not in held:
            return "," if self._marks == {","} else "."
        # In a file of semicolons, points may be the product's own columns, which the spreadsheet kept as text.
        if self._marks == {","} or (self._marks == {"."} and self.delimiter == ","):
            return next(iter(self._marks))
        if self.delimiter != ";" or "." in held or "." in self._marks:
            self._refuse(column, held, spelling.EITHER_WAY[","], _AMBIGUOUS)
        return ","

    def _refuse(self, column: int, held: str, pattern: re.Pattern[str], cause: str) -> None:
        if match := pattern.search(held):
            row = held.count("\n", 0, match.start())
            mend = "write every number with one decimal mark and no thousands separators"
            raise self.error(row, column, f"{self.cell(row, column)} {cause}; {mend}")


_AMBIGUOUS = "could be a decimal fraction or a number of thousands"


def _select_cells(column: str, rows: list[int]) -> str:
    return "\n".join(map(column.split("\n").__getitem__, rows))


def normalize_label(label: str) -> str | float:
    """A spreadsheet turns `true` into `TRUE`, `007` into `7`, and `0.5` into `0,5`."""
    number = spelling.parse_number(label.replace(",", "."))
    return loosely(label) if number is None else number
