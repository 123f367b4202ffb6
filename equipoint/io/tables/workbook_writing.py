"""Rows as a workbook of one sheet, in which numbers keep every bit and text stays text."""

import io
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from equipoint.errors import LimitExceeded
from equipoint.io.tables.table import MAX_WORKBOOK_CELLS

WORKBOOK_DATE = datetime(2000, 1, 1)  # fixed, so that the same rows give the same bytes


class _ExactFloat(float):
    """XlsxWriter formats a number to 16 digits, and some floats need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def check_workbook_size(title: str, cells: int) -> None:
    if cells > MAX_WORKBOOK_CELLS:
        cause = f"these {title} are past a workbook's limit of {MAX_WORKBOOK_CELLS:,} cells"
        raise LimitExceeded(f"{cause}; ask for `csv`, which spreadsheets open too, or for fewer rows", "format")


def workbook_of(title: str, rows: Iterable[Sequence[Any]]) -> bytes:
    """The first row is the header. None leaves a cell empty."""
    from xlsxwriter import Workbook

    file = io.BytesIO()
    with Workbook(file, {"constant_memory": True}) as workbook:
        workbook.set_properties({"created": WORKBOOK_DATE})
        sheet = workbook.add_worksheet(title)
        sheet.freeze_panes(1, 0)
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if isinstance(cell, int | float):
                    sheet.write_number(row, column, _ExactFloat(cell))
                elif cell and cell.startswith("<r>") and cell.endswith("</r>"):
                    # In one piece, XlsxWriter would take it for its own markup and leave it unescaped.
                    sheet.write_rich_string(row, column, cell[0], cell[1:-1], cell[-1])
                elif cell:
                    sheet.write_string(row, column, cell)
    return file.getvalue()
