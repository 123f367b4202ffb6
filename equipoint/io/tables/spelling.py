"""Numbers as people and spreadsheets spell them.

A column is held as one string of cells joined by line breaks, so that the usual work runs at C speed.
"""

import re
from contextlib import suppress
from typing import Literal

import numpy as np

from equipoint.common.arrays import Array

Mark = Literal[".", ","]

LONGEST_EXPONENT = 6  # characters; far past the range of floats, and `int` refuses very long text

# What spreadsheets, in several languages, and programs write for "no value".
_FAILURE = re.compile(
    r"(error|err|fail(ed|ure)?|crash(ed)?|time[ _]?out|timed out|diverged|aborted|killed"
    r"|(not|did not|non?)[ _-]?converge(d|nce)?)(!|:.*)?",
    re.IGNORECASE,
)
_MISSING = re.compile(
    r"|[-+]?nan(\(\w*\))?|n/?a|n\.a\.|<na>|null|none|nil|missing|[-–—?.]|--+|\*+"  # noqa: RUF001
    rf"|#(n/[ad]|n/?[vb]|[^\W\d][\w/]*[!?]|[¡¿].*|error)|{_FAILURE.pattern}",
    re.IGNORECASE,
)
# Typographic minus signs and points become plain ones. Currency signs and invisible characters go.
_PLAIN = str.maketrans("−‐‑–－．", "-----.", "$€£¥\u200b\u200e\u200f\ufeff")  # noqa: RUF001
_GAPS = " '’\xa0\u202f\u2009"  # noqa: RUF001
# A number with a spreadsheet's text guard, brackets, Fortran's D exponent, a percent sign or a trailing minus.
_DRESSED = re.compile(
    r"""(?:'|=")?(?P<open>\()?\s*+(?P<sign>[-+]?)\s*(?P<digits>\d++\.?\d*|\.\d+)(?:[ed](?P<power>[-+]?\d+))?
    \s*(?P<percent>%)?(?P<minus>-)?(?(open)\))"?""",
    re.IGNORECASE | re.VERBOSE,
)
# Fortran writes `D` for double precision, and omits the letter before an exponent of three digits.
_PLAIN_NUMBER = re.compile(
    r"(?P<mantissa>[-+]?(?:\d+\.?\d*|\.\d+))(?:[ed](?P<exponent>[-+]?\d+))?"
    r"|(?P<fortran_mantissa>[-+]?\d*\.\d+)(?P<fortran_exponent>[-+]\d{3})",
    re.IGNORECASE | re.ASCII,
)
_FRACTION = re.compile(r"\d[.,]\d")
_TRUTH = {"true": 1.0, "false": 0.0}
_DRESS = r"[^\w\n.,]*"
_EXPONENT = r"(?:[eEdD][-+]?\d+|[-+]\d{3})?"


def _cell(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"^{_DRESS}(?:{pattern}){_DRESS}$", re.MULTILINE)


def _grouped(gap: str) -> str:
    return rf"[1-9]\d{{0,2}}(?:[{gap}]\d{{2,3}})*[{gap}]\d{{3}}"


def _proof(mark: str, other: str) -> re.Pattern[str]:
    """A cell that reads only with this decimal mark: 0.5, 1,234.5 and 1,234,567 for the point; not 1.234."""
    fraction = rf"(?![1-9]\d{{0,2}}[{mark}]\d{{3}}{_DRESS}$)(?:\d+(?:[{_GAPS}]\d{{3}})*)?[{mark}]\d+{_EXPONENT}"
    return _cell(rf"{fraction}|{_grouped(other)}(?:[{mark}]\d*|[{other}]\d{{3}})")


PROOF: dict[Mark, re.Pattern[str]] = {".": _proof(".", ","), ",": _proof(",", ".")}
OTHER: dict[Mark, Mark] = {".": ",", ",": "."}
# 1.234 is a fraction or a number of thousands. In a `GROUPED` cell, such as 1.234,5, the mark can only part thousands.
EITHER_WAY = {mark: _cell(rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in OTHER}
GROUPED = {mark: _cell(rf"{_grouped(mark)}(?:[{OTHER[mark]}]\d*|[{mark}]\d{{3}})") for mark in OTHER}
_THOUSANDS = {
    mark: re.compile(rf"(?<![\d.,]){_grouped(other + _GAPS)}(?![\d{other}])") for mark, other in OTHER.items()
}
_UNGROUP = str.maketrans("", "", ".," + _GAPS)


def parse_number(text: str) -> float | None:
    """Parse a number as programs print it: `1.5`, `1.5E+03`, `1.5D+03` or `0.15-107`. Return None for other text."""
    match = _PLAIN_NUMBER.fullmatch(text.strip())
    if match is None:
        return None
    mantissa, exponent = match["mantissa"] or match["fortran_mantissa"], match["exponent"] or match["fortran_exponent"]
    return float(f"{mantissa}e{exponent or 0}")


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell.strip()) is not None


def is_failure(cell: str) -> bool:
    """A word for a failed run, which could also name a column."""
    return _FAILURE.fullmatch(cell.strip()) is not None


def has_fraction(cell: str) -> bool:
    return _FRACTION.search(cell) is not None


def looks_numeric(cell: str) -> bool:
    """The cell is a number under one decimal mark or the other."""
    cell = cell.replace("\n", " ")
    return any(_number(_undressed(cell, mark)) is not None for mark in OTHER) and not is_missing(cell)


def proven_marks(column: str) -> set[Mark]:
    """The decimal marks that some cell of the column cannot do without."""
    return {mark for mark, proof in PROOF.items() if (mark in column or "," in column) and proof.search(column)}


def parse(column: str, mark: Mark) -> tuple[Array, list[int]]:
    """Return the column's numbers, NaN where missing, and the cells that are neither."""
    plain = column
    if mark == ",":
        plain = _undressed(column, mark) if "." in column else column.replace(",", ".")
    if "_" not in plain:  # `float` reads the label `3_0` as 30
        with suppress(ValueError):
            return np.array(plain.split("\n"), dtype=float), []
    cells = _undressed(column, mark).split("\n")
    numbers = {cell: _number(cell) for cell in set(cells)}
    unread = {cell for cell, number in numbers.items() if number is None and not is_missing(cell)}
    values = np.array([numbers[cell] for cell in cells], dtype=float)
    if mark == "," and unread:  # "n.a." has lost its points
        originals = column.split("\n")
        return values, [row for row, cell in enumerate(cells) if cell in unread and not is_missing(originals[row])]
    return values, [row for row, cell in enumerate(cells) if cell in unread] if unread else []


def _undressed(text: str, mark: Mark) -> str:
    """Drop currency signs and the gaps between thousands, and make the decimal mark a point."""
    text = _THOUSANDS[mark].sub(lambda whole: whole[0].translate(_UNGROUP), text.translate(_PLAIN))
    return text if mark == "." else text.replace(".", "\0").replace(",", ".")


def _number(cell: str) -> float | None:
    if "_" in cell:
        return None
    try:
        return float(cell)
    except ValueError:
        match = _DRESSED.fullmatch(cell.strip())
    if match is None:
        return _TRUTH.get(cell.strip().lower(), parse_number(cell))
    sign = "-" if match["open"] or match["minus"] else match["sign"]  # accountants write (1.5) and 1.5- for -1.5
    power = int((match["power"] or "0")[:LONGEST_EXPONENT]) - (2 if match["percent"] else 0)
    return float(f"{sign}{match['digits']}e{power}")
