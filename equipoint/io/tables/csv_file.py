"""A CSV as users save it, as rows of cells. `layout` finds the table among them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.io.tables.delimiter import COMMENT, find_delimiter, split_fixed_width
from equipoint.io.tables.header import Row
from equipoint.io.tables.layout import Expected, build_table
from equipoint.io.tables.table import MAX_LINES, SizeLimit, Table, check_size

MAX_LINE_LENGTH = 2**22
OLE_MAGIC = b"\xd0\xcf\x11\xe0"  # starts an XLS file, or an encrypted XLSX one
GZIP_MAGIC = b"\x1f\x8b"

_NUMBERS = re.compile(rb'[0-9][-+0-9.,;|eE"\s]{2,}')
_COMMENT_OR_PERCENT = re.compile(rf"%+|{COMMENT.pattern}")


def read_csv(body: bytes | str, expected: Expected) -> Table:
    field = expected.field
    lines = _lines(body if isinstance(body, str) else _decoded(body, field), field, expected.limit)
    delimiter = find_delimiter(lines, field, expected.width)
    empty_rows: list[int] = []
    table = build_table(_rows(lines, delimiter, field, empty_rows), len(lines), delimiter, expected)
    return replace(table, empty_rows=empty_rows)


def _decoded(body: bytes, field: str) -> str:
    import chardet  # 18 ms, which every command would pay at its start

    if body.startswith((OLE_MAGIC, GZIP_MAGIC)):
        raise InvalidInput("this is an old or encrypted workbook, or an archive; save it as XLSX or CSV", field)
    words = _NUMBERS.sub(b" ", body)  # numbers belong to no language, and would drown the header's few letters
    found = chardet.detect(
        words, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(words) + 1, prefer_superset=True
    )
    return body.decode(found["encoding"] or "utf-8", errors="replace")


def _lines(body: str, field: str, limit: SizeLimit) -> list[str]:
    if "\0" in body:
        raise InvalidInput("the file is not text in a known encoding; save it as CSV in UTF-8", field)
    # A file written in Windows text mode has its carriage returns doubled.
    text = re.sub(r"\r\r?\n|\r", "\n", body) if "\r" in body else body
    if text.count("\n") > MAX_LINES:
        check_size(text.count("\n"), 1, field, limit)
    lines = text.lstrip("\ufeff").removesuffix("\x1a").removesuffix("\n").split("\n")
    if max(map(len, lines)) > MAX_LINE_LENGTH:
        raise LimitExceeded(f"a line is past the limit of {MAX_LINE_LENGTH:,} characters", field)
    return lines


def _rows(lines: list[str], delimiter: str, field: str, empty_rows: list[int]) -> Iterator[Row]:
    """The rows that hold anything. The numbers of those with nothing but delimiters go to `empty_rows`."""
    if delimiter == " ":
        lines = [(line if '"' in line else split_fixed_width(line)).replace("\t", " ").strip() for line in lines]
    comment_mark = _comment_mark(lines, delimiter)
    end = "\x1a"  # a row of its own, unless an open quote swallows it
    uncommented = ("" if comment_mark.match(line) else f"{line}\n" for line in lines)
    reader = csv.reader(chain(uncommented, [end]), delimiter=delimiter, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if reader.line_num > len(lines):
                if cells == [end]:
                    return
                break
            if reader.line_num > number:  # a quoted cell runs over several lines, and a table's cells have one each
                cells = [cell.replace("\n", " ") for cell in cells]
            line = lines[number - 1]
            if not cells and (mark := comment_mark.match(line)):
                # Read apart from the rest, since a quotation mark in a comment need not be closed.
                if text := line[mark.end() :].strip():
                    words = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
                    yield Row(number, words, text, is_comment=True)
            elif cells and (cells[0].strip() or "".join(cells).strip() or line == '""'):  # pandas's missing value
                yield Row(number, cells, line)
            elif len(cells) > 1:
                empty_rows.append(number)
            number = reader.line_num + 1
    except csv.Error:
        pass
    raise InvalidInput(f"row {number}: a quotation mark is never closed, or a cell is far too long; mend it", field)


def _comment_mark(lines: list[str], delimiter: str) -> re.Pattern[str]:
    """COMSOL, MATLAB and Dakota mark comments with `%`. But the lone line `% solids,mass` is a plain header."""
    opening = [line.startswith("%") for line in islice(filter(None, lines), 2)]
    uses_percent = opening[:1] == [True] and (delimiter == " " or all(opening))
    return _COMMENT_OR_PERCENT if uses_percent else COMMENT
