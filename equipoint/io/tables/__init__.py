"""Tables of points and results: streamed out at full precision, and read as users save them."""

from equipoint.io.tables.reading import expose_keys, read
from equipoint.io.tables.spelling import parse_number
from equipoint.io.tables.table import Table
from equipoint.io.tables.writing import MEDIA_TYPES, Format, csv_line, rows_of, stream, with_row_numbers

__all__ = [
    "MEDIA_TYPES",
    "Format",
    "Table",
    "csv_line",
    "expose_keys",
    "parse_number",
    "read",
    "rows_of",
    "stream",
    "with_row_numbers",
]
