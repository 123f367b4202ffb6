"""An XLSX workbook's sheet as rows of text, read within bounds on memory and time.

python-calamine reads the values. It shows neither formulas nor hidden rows, and it allocates the whole used range at
once, so the sheet's XML is searched first.
"""

import html
import io
import posixpath
import re
import zipfile
import zlib
from dataclasses import replace
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from equipoint.common.text import listed
from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.io.tables.delimiter import COMMENT
from equipoint.io.tables.header import Row
from equipoint.io.tables.layout import Expected, build_table
from equipoint.io.tables.spelling import EITHER_WAY
from equipoint.io.tables.table import MAX_CELL_LENGTH, MAX_LINES, MAX_WORKBOOK_CELLS, Table

ZIP_MAGIC = b"PK\x03\x04"
MAX_UNPACKED_BYTES = 80 * 2**20  # of XML, in which `MAX_WORKBOOK_CELLS` fit
MAX_TEXT_BYTES = 2**29  # calamine copies a shared string into each cell that uses it

_READ_ERRORS = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, LookupError, RuntimeError, ValueError)
_PREFIX = re.compile(r"<(/?)\w+:")
_ATTRIBUTE = re.compile(r"""(?<![\w-])([\w-]++)\s*=\s*("[^"]*"|'[^']*')""")
_FILLED_CELL = re.compile(r"""<c\b(?:[^<>]*?\sr\s*=\s*["']([A-Za-z]+)(\d+))?[^<>]*+(?<!/)>""")
_FORMULA = re.compile(r"<c\b([^<>]*+)>\s*+<f\b[^<>]*+>(?:[^<]*+</f>)?\s*+(?:<v\b[^<>]*+>([^<]*+)|<(is)\b)?")


def read_workbook(body: bytes, expected: Expected, sheet: str | None) -> Table:
    try:
        rows, notes = _read_sheet(body, expected.field, sheet)
    except _READ_ERRORS as error:
        cause = "this archive is damaged, or is not an XLSX workbook; save the sheet as XLSX or CSV"
        raise error if isinstance(error, InvalidInput) else InvalidInput(cause, expected.field) from None
    table = build_table(iter(rows), rows[-1].number if rows else 0, None, expected)
    empty_rows = sorted(set(table.span).difference(row.number for row in rows))
    return replace(table, notes=[*notes, *table.notes], empty_rows=empty_rows)


def _read_sheet(body: bytes, field: str, sheet: str | None) -> tuple[list[Row], list[str]]:
    """Return the non-empty rows of the named sheet, or of the first visible one, and the warnings."""
    cause = f"the sheet is past a workbook's limit of {MAX_WORKBOOK_CELLS:,} cells, or holds too much text"
    limit_error = LimitExceeded(f"{cause}; save it as CSV", field)
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        if any(part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for part in archive.infolist()):
            raise ValueError("other methods are unpacked without a bound, and no spreadsheet uses them")
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise limit_error
        parts = {name.lower(): archive.read(name) for name in archive.namelist()}  # fails if a size is understated
    with CalamineWorkbook.from_filelike(io.BytesIO(body)) as workbook:
        title, notes = _choose_sheet(workbook, sheet)
        settings = _decode(parts["xl/workbook.xml"])
        targets = {
            each["Id"]: each["Target"] for each in _find(_decode(parts["xl/_rels/workbook.xml.rels"]), "Relationship")
        }
        path = {each["name"]: targets[each["id"]] for each in _find(settings, "sheet")}[title]
        xml = _decode(parts[posixpath.normpath(posixpath.join("/xl", path))[1:].lower()])
        longest_string = max(map(len, _decode(parts.get("xl/sharedstrings.xml", b"")).split("<si")))
        if (
            _count_cells(xml) > MAX_WORKBOOK_CELLS
            or longest_string * len(re.findall("[\"']s[\"']", xml)) > MAX_TEXT_BYTES
        ):
            raise limit_error
        worksheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
        values: list[Any] = worksheet.to_python(False, preserve_errors=True)

    # Libraries that cannot calculate save a formula with no value or with 0, and request a full calculation.
    is_stale = any(each.get("fullCalcOnLoad") in ("1", "true") for each in _find(settings, "calcPr"))
    for attributes, value, has_text in _FORMULA.findall(xml) if "<f" in xml else ():
        if not has_text and (value == "" or (is_stale and value == "0")):
            [cell] = _find(f"<c{attributes}>", "c")
            if is_stale or cell.get("t") != "str":
                cause = f"cell {cell.get('r', 'of the sheet')} has a formula that was never calculated"
                raise InvalidInput(f"{cause}; open the workbook in a spreadsheet, recalculate it, and save it", field)
    rows = [
        _create_row(number, cells) for number, row in enumerate(values, 1) if any(cells := [*map(_format_cell, row)])
    ]
    for tag, noun, key, used in (
        ("row", "rows", "r", len(values)),
        ("col", "columns", "min", len(values[0]) if values else 0),
    ):
        elements = _find(xml, tag) if "hidden" in xml else []
        if hidden := [
            each.get(key, "0")
            for each in elements
            if each.get("hidden") in ("1", "true") and int(each.get(key, 0)) <= used
        ]:
            notes.append(f"These {noun} are hidden in the sheet, and were read like the others: {listed(hidden)}.")
    return rows, notes


def _decode(part: bytes) -> str:
    """Return the XML without the namespace prefixes of its tags."""
    if b"<!DOCTYPE" in part:
        raise ValueError("no workbook has a document type")
    return _PREFIX.sub(r"<\1", part.decode())


def _find(xml: str, tag: str) -> list[dict[str, str]]:
    """Return the attributes of each element with this tag."""
    elements = re.findall(rf"""<{tag}\s((?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+)>""", xml)
    return [{key: html.unescape(text[1:-1]) for key, text in _ATTRIBUTE.findall(each)} for each in elements]


def _count_cells(xml: str) -> float:
    """Return an upper bound on the cells between A1 and the last filled one. A cell need not state its address."""
    row_count, addresses = xml.count("<row"), _FILLED_CELL.findall(xml)
    letters = max(
        (each.upper() for each in {each for each, _ in addresses}), key=lambda each: (len(each), each), default=""
    )
    width = sum((ord(letter) - ord("@")) * 26**power for power, letter in enumerate(letters[:-5:-1]))
    height = max(map(int, {number or "0" for _, number in addresses}), default=0)
    if ("", "") in addresses:
        width += max(row.count("<c") for row in xml.split("<row")[1:] or [xml])
        height = max([height, *(int(row.get("r", 0)) for row in _find(xml, "row"))]) + xml.count("<row>")
    return width * height if row_count <= MAX_LINES else float("inf")


def _choose_sheet(workbook: CalamineWorkbook, sheet: str | None) -> tuple[str, list[str]]:
    sheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    choices = listed([repr(each.name[:60]) for each in sheets])
    if sheet is None:
        first = min(sheets, key=lambda each: each.visible != SheetVisibleEnum.Visible).name
        note = f"Of the sheets {choices}, only {first!r} was read. Name another in `sheet`."
        return first, [note] if len(sheets) > 1 else []
    for each in sheets:
        if each.name.casefold() == sheet.casefold():  # as in a spreadsheet, where no two differ in case alone
            return each.name, []
    raise InvalidInput(f"the workbook has no sheet {sheet[:60]!r}; it has {choices}", "sheet")


def _create_row(number: int, cells: list[str]) -> Row:
    is_comment = bool(COMMENT.match(cells[0])) and not any(cells[1:])
    return Row(number, cells, is_comment=is_comment)


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        digits = repr(value).removesuffix(".0")
        # A typed number is never in doubt: 1.2340 cannot pass for thousands, as 1.234 could.
        return f"{digits}0" if len(digits) < len("-123.4567") and EITHER_WAY["."].match(digits) else digits
    text = value.value if isinstance(value, CellError) else str(value)
    return text[:MAX_CELL_LENGTH].replace("\n", " ").strip()
