"""The rows of a CSV file or a sheet, and which of them is the header."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from equipoint.common.names import stem
from equipoint.io.tables.spelling import has_fraction, is_missing, looks_numeric

PROBED_ROWS, PROBED_COLUMNS = 20, 50

_UNIT = re.compile(r"\[.*\]|\(.*\)|-")
_COMMENT_MARKS = re.compile(r"[#%!;*/\s]*")
_NAME_WITH_UNIT = re.compile(r"\S+?(?:\s*(?:\([^)]*\)|\[[^\]]*\]))*(?=\s|$)")


class Row(NamedTuple):
    number: int  # as the user sees it, from 1
    cells: list[str]
    line: str = ""  # as typed, without a comment's mark; a workbook has none
    is_comment: bool = False

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]

    @property
    def excerpt(self) -> str:
        return repr((self.line.strip() or " ".join(self.filled))[:60])

    def get_cells(self, columns: Sequence[int]) -> list[str]:
        return [self.cells[column] for column in columns if column < len(self.cells)]


def find_usual_width(rows: list[Row]) -> int:
    """Of two equally common widths, the later one, since titles come first."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def find_header(head: list[Row], known: Sequence[str], is_spaced: bool) -> tuple[Row | None, int]:
    """Return the header, if there is one, and the row number at which the data start.

    The header is a row of text above the first row of numbers. It is the one with the most `known` names, then one
    that is no comment, then one that fills the table's width with words, and then the last.
    """
    plain = [row for row in head if not row.is_comment]
    if _has_default_names(plain):
        return plain[0]._replace(cells=[""] * len(plain[0].cells)), plain[0].number + 1
    body, stems = plain[len(plain) // 2 :][:PROBED_ROWS], set(map(stem, known))
    width = find_usual_width(body)
    numeric = [j for j in range(min(width, PROBED_COLUMNS)) if _is_numeric_column(body, j)]
    first_data = next((row for row in plain if _is_data(row, numeric, width, stems)), None)
    above = [_split_names(row, width, is_spaced, stems) for row in head if not first_data or row < first_data]

    def count_known(row: Row) -> int:
        count = len(stems.intersection(map(stem, row.cells)))
        return count if count == len(stems) or not any(map(has_fraction, row.cells)) else 0

    def rank(row: Row) -> tuple[int, ...]:
        is_values = any(map(looks_numeric, row.cells)) or all(map(is_missing, row.get_cells(numeric)))
        is_words = not (is_values or _is_units(row))
        return count_known(row), not row.is_comment, len(row.filled) >= width - 1, is_words, row.number

    if not numeric and not any(map(count_known, above)):  # labels cannot be told from names
        above = [] if known and width > 1 else above[:1]
    worded = [row for row in above if count_known(row) or _has_text(row, numeric or range(width))]
    header = max(
        (row for row in worded if count_known(row) or _can_name(row, first_data, width)), key=rank, default=None
    )
    if header is None:
        return None, max((row.number for row in worded if not row.is_comment), default=0) + 1
    if not count_known(header) and any(has_fraction(cell) and looks_numeric(cell) for cell in header.cells):
        return None, header.number  # data with a typo, which an error will name
    below = next((row for row in above if row.number > header.number and not row.is_comment), None)
    if below and numeric and not any(map(looks_numeric, below.cells)):
        is_failed_run = all(map(is_missing, below.cells))
        if (_is_units(below) and not (width == 1 and is_failed_run)) or (count_known(header) and not is_failed_run):
            return header, below.number + 1
    return header, header.number + 1


def _split_names(row: Row, width: int, is_spaced: bool, known: set[str]) -> Row:
    """Return the row with one cell for each name. A header is often typed with another delimiter than its data."""
    cells, words = row.cells, _NAME_WITH_UNIT.findall(row.line[:10_000])
    if is_spaced and not _is_units(row) and '"' not in row.line and any(cell[:1] in "([" for cell in cells):
        cells = words
    if len(cells) == width + 1 and _COMMENT_MARKS.fullmatch(cells[0]) and cells[-1].strip():
        cells = cells[1:]
    aligned = re.split(r"\s{2,}|\t", row.line.strip())
    retyped = [name.strip() for name in re.split(r"[,;\t]", row.line)]
    if is_spaced and len(cells) > width == len(aligned):
        cells = aligned
    elif len(cells) < width == len(retyped) and (row.is_comment or known.intersection(map(stem, retyped))):
        cells = retyped
    elif len(cells) < width == len(words) and known and known <= set(map(stem, words)):
        cells = words
    return row._replace(cells=cells)


def _is_numeric_column(rows: list[Row], column: int) -> bool:
    filled = [cell for row in rows for cell in row.get_cells([column]) if not is_missing(cell)]
    return 2 * sum(map(looks_numeric, filled)) >= max(len(filled), 1)


def _has_text(row: Row, columns: Sequence[int]) -> bool:
    """Text where numbers belong, or a lone title. `error` beside other words is a name too."""
    cells = row.get_cells(columns)
    if all(map(is_missing, cells)) and not any(map(looks_numeric, row.cells)):
        cells = row.cells
    return any(not is_missing(cell) and not looks_numeric(cell) for cell in cells)


def _is_data(row: Row, numeric: list[int], width: int, known: set[str]) -> bool:
    numbers = list(filter(looks_numeric, row.get_cells(numeric)))
    if not numbers or (known and known <= set(map(stem, row.cells))):
        return False
    # A typo in the first row must not make it a header, nor may "Version,1.2" above the header be data.
    is_setting = len(row.filled) == 2 and len(numbers) == 1 and not has_fraction(row.cells[0])
    return not _has_text(row, numeric) or (
        len(row.cells) >= width and not is_setting and any(map(has_fraction, numbers))
    )


def _can_name(row: Row, first_data: Row | None, width: int) -> bool:
    """One cell above several columns is a title, unless the others are empty, or pandas's or R's row labels."""
    if row.is_comment and len(row.cells) != width:
        return False
    if width == 1 or len(row.filled) > 1 or (len(row.cells) == 2 and not row.cells[0].strip()):
        return True
    if first_data is None:
        return False
    filled, filled_below = ([j for j, cell in enumerate(each.cells) if cell.strip()] for each in (row, first_data))
    return filled == filled_below or (width == 2 and row.line[:1] == first_data.line[:1] == '"')


def _is_units(row: Row) -> bool:
    return all(map(_UNIT.fullmatch, row.filled))


def _has_default_names(rows: list[Row]) -> bool:
    """pandas names the columns of an array 0, 1, 2, …, after a nameless index if it writes one."""
    names = rows[0].filled
    if len(rows) < 2 or not names or names != [str(j) for j in range(len(names))]:
        return False
    if not rows[0].cells[0].strip():
        return rows[1].cells[0].strip().isdigit()
    return len(names) > 1 and all(map(has_fraction, rows[1].cells[-len(names) :]))
