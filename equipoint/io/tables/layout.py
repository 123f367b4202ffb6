"""The table among a file's rows. Whatever is not part of it is named in a warning, or refused."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from equipoint.common.names import stem
from equipoint.common.text import format_count, from_cell, listed
from equipoint.errors import InvalidInput
from equipoint.io.tables.header import Row, find_header, find_usual_width
from equipoint.io.tables.spelling import has_fraction, is_failure, is_missing, looks_numeric
from equipoint.io.tables.table import SizeLimit, Table, check_size

HEAD_ROWS, HEAD_ROWS_WITH_COMMENTS = 200, 5_000  # searched for the header
BLOCK_CELLS, BLOCK_ROWS = 2**18, 256  # transposed at a time; more rows would trigger the garbage collector

_WORD = re.compile(r"[^\s;|,#%!]+")


class Expected(NamedTuple):
    """What the caller knows of a table, which settles layouts that the file alone cannot."""

    field: str  # the request's field, for errors
    names: tuple[str, ...]  # that the header may hold
    width: int | None
    height: int | None
    limit: SizeLimit


def build_table(rows: Iterator[Row], height: int, delimiter: str | None, expected: Expected) -> Table:
    """`rows` are those that hold anything, and `height` is the number of the file's last row."""
    head, plain_count = [], 0
    for row in islice(rows, HEAD_ROWS_WITH_COMMENTS):
        head.append(row)
        if (plain_count := plain_count + (not row.is_comment)) == HEAD_ROWS:
            break
    header, start = find_header(head, expected.names, delimiter == " ") if plain_count else (None, 1)
    data = [row for row in head if row.number >= start and not row.is_comment]
    if not data:
        raise InvalidInput("the file has no rows of numbers", expected.field)
    header_number = header.number if header else 0
    above = [row for row in head if row.number < data[0].number and row.number != header_number]
    for row in above[-1:]:  # a first row with another delimiter must not pass for a title or for units
        words = _WORD.findall(" ".join(row.cells))
        if row.number > header_number and not row.is_comment and words and all(map(looks_numeric, words)):
            raise _create_delimiter_error(row, expected.field)

    names = _read_names(header, data, delimiter, expected) if header else [""] * find_usual_width(data)
    body = _Body(len(names), header, expected)
    columns = body.read_columns(chain((row for row in head if row.number >= data[0].number), rows))
    # A row of dashes below the header may be units or a failed run, so it counts as an empty row.
    span = range(
        max([header_number, *(row.number for row in above if not all(map(is_missing, row.cells)))]) + 1, height + 1
    )
    # A first row such as `error` is the header, unless the row count shows it to be a failed run.
    numbers, is_complete = (
        body.numbers,
        expected.height in (len(body.numbers), len(span), body.numbers[-1] - span.start + 1),
    )
    lacks_header = (header is None or header.is_comment) and len(data[0].cells) == len(names)
    if lacks_header and len(numbers) > 1 and all(map(is_failure, data[0].cells)) and not is_complete:
        header, names, span = data[0], data[0].filled, range(data[0].number + 1, height + 1)
        columns, numbers = [column.partition("\n")[2] for column in columns], numbers[1:]

    notes = []
    if skipped := [f"{row.number} ({row.excerpt})" for row in [*above, *body.skipped]]:
        notes.append(f"These rows were taken for titles, units or remarks, and left out: {listed(skipped, 5)}.")
    if header and not any(names):
        notes.append(f"Row {header.number} only numbers the columns, as pandas does, and was taken for the header.")
    if short_rows := body.short_rows if delimiter == " " else []:
        notes.append(
            f"These rows have too few cells, and were taken to lack their last ones: {listed([*map(str, short_rows)])}."
        )
    kept = [j for j, column in enumerate(columns) if names[j] or column.strip()]
    comments = [(row.number, row.line) for row in body.skipped]
    columns, names = [columns[j] for j in kept], [names[j] for j in kept]
    return Table(
        expected.field, columns, names, numbers, span, delimiter, True, bool(header), notes, short_rows, comments
    )


def _read_names(header: Row, data: list[Row], delimiter: str | None, expected: Expected) -> list[str]:
    names = [from_cell(cell) for cell in header.cells]
    if find_usual_width(data) == len(names) + 1:
        # R's `write.table` has no header cell for its row labels. Among commas, those must be quoted or count the rows.
        labels = {row.cells[0].strip() for row in data}
        if len(labels) == len(data) and not any(has_fraction(label) and looks_numeric(label) for label in labels):
            is_counter = len(data) > 2 and labels == {str(number + 1) for number in range(len(data))}
            if delimiter != "," or is_counter or all(row.line.startswith('"') for row in data):
                return ["", *names]
        if set(map(stem, names)) <= set(map(stem, expected.names)):
            return [*names, ""]  # results were added to a download, without a name
    if delimiter == " " and len(names) > (width := max(len(row.cells) for row in data)):
        words = format_count(len(names), "word")
        cause = f"row {header.number}: the header has {words} for {format_count(width, 'column')}, and spaces part both"
        raise InvalidInput(f"{cause}; quote each name, or part the columns with commas", expected.field)
    return names


def _create_delimiter_error(row: Row, field: str) -> InvalidInput:
    cause = f"{row.excerpt} is all in one cell; part its values as in the other rows, or remove it"
    return InvalidInput(f"row {row.number}: {cause}", field)


class _Body:
    """Turns rows into columns of joined cells, a block at a time so that memory stays near the file's size."""

    def __init__(self, width: int, header: Row | None, expected: Expected) -> None:
        check_size(1, width, expected.field, expected.limit)
        self.width, self.header, self.field, self.limit = width, header, expected.field, expected.limit
        self.numbers: list[int] = []
        self.skipped: list[Row] = []
        self.short_rows: list[int] = []
        self._names = {cell for cell in header.cells if cell.strip() and not looks_numeric(cell)} if header else set()
        self._closing_note: Row | None = None

    def read_columns(self, rows: Iterator[Row]) -> list[str]:
        blocks = []
        while block := list(islice(rows, min(BLOCK_ROWS, BLOCK_CELLS // self.width + 1))):
            if data := list(filter(self._is_data, block)):
                self.numbers += [row.number for row in data]
                check_size(len(self.numbers), self.width, self.field, self.limit)
                cells = [row.cells if len(row.cells) == self.width else self._pad(row) for row in data]
                blocks.append(["\n".join(column) for column in zip(*cells, strict=True)])
        if not blocks:
            raise InvalidInput("the file has no rows of numbers", self.field)
        return ["\n".join(parts) for parts in zip(*blocks, strict=True)]

    def _is_data(self, row: Row) -> bool:
        may_be_header = row.is_comment or not self._names.isdisjoint(row.cells[:2])
        if may_be_header and (self._repeats_header(row) or row.is_comment):
            self.skipped.append(row)
        elif self.width > 1 and " " in row.cells[0] and self._is_note(row):
            self._closing_note = self._closing_note or row
            self.skipped.append(row)
        elif note := self._closing_note:
            raise InvalidInput(f"row {note.number}: {note.excerpt} stands alone among the rows; remove it", self.field)
        else:
            return True
        return False

    def _repeats_header(self, row: Row) -> bool:
        """As where files were joined. Refuse a header that differs, since it gives the columns other meanings."""
        if self.header is None or any(map(looks_numeric, set(row.filled) - set(self.header.filled))):
            return False
        words, names = (list(map(stem, _WORD.findall(" ".join(each.cells)))) for each in (row, self.header))
        shared_count = len(set(words) & set(names))
        is_header = shared_count > 1 or len(row.filled) > self.width
        if row.is_comment:
            is_alike = self.header.is_comment and len(words) == len(names)
            is_header = is_alike or 2 * shared_count > max(len(words), len(names), 2)
        if is_header and words != names:
            cause = f"row {row.number}: {row.excerpt} is another header than that of row {self.header.number}"
            raise InvalidInput(f"{cause}; send each part as a file of its own", self.field)
        return words == names

    def _is_note(self, row: Row) -> bool:
        """A sentence alone in its row. One word may be a category whose run failed."""
        text = row.cells[0].strip()
        is_number = looks_numeric(text) and len(row.cells) == self.width  # with a space between thousands
        if " " not in text or len(row.filled) > 1 or is_missing(text) or is_number:
            return False
        words = _WORD.findall(text) or [text]
        has_values = (has_fraction(words[0]) and looks_numeric(words[0])) or (
            len(words) == self.width and has_fraction(text)
        )
        if has_values or 2 * sum(map(looks_numeric, words)) > len(words):
            raise _create_delimiter_error(row, self.field)
        return True

    def _pad(self, row: Row) -> list[str]:
        if "".join(row.cells[self.width :]).strip():
            cells = format_count(len(row.cells), "cell")
            cause = f"row {row.number} has {cells} where the header or the other rows have {self.width}"
            hint = (
                "name each column in the header, and if a number in the row has a decimal comma, write a point instead"
            )
            raise InvalidInput(f"{cause}; {hint}", self.field)
        if len(row.cells) < self.width:
            self.short_rows.append(row.number)
        return row.cells[: self.width] + [""] * (self.width - len(row.cells))
