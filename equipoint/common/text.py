"""Users' text in messages and in CSV cells, where a spreadsheet must display it and never evaluate it."""

import re
import unicodedata
from collections.abc import Sequence

_FORMULA = re.compile(r"'*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9.]+(e-?[0-9]+)?")
_SEPARATORS = re.compile(r'[,;|"#\s]')  # a spreadsheet in another locale would split at any of them
_XLSX_ESCAPE = re.compile(r"_(?:x005F_)*x([0-9A-Fa-f]{4})_")  # writers of XLSX apply it zero or more times


def to_cell(text: str) -> str:
    if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if _SEPARATORS.search(text) else text


def from_cell(cell: str) -> str:
    """Undo `to_cell`'s apostrophe, which a spreadsheet may have kept or dropped."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def loosely(text: str) -> str:
    """Equal for spellings that differ only in case, spacing, Unicode form or escaping."""
    return " ".join(normalize_text(text).casefold().split())


def normalize_text(cell: str) -> str:
    """Remove the CSV and XLSX escapes, and apply NFKC. The result is for comparisons only."""
    unescaped = _XLSX_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), from_cell(cell))
    return unicodedata.normalize("NFKC", unescaped)


def format_count(count: int, noun: str) -> str:
    """Return `1 row` or `1,200 rows`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Sequence[str], most: int = 10) -> str:
    """For a message."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more
