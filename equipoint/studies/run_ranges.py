"""Run numbers as text, for a query string or a command line: `17`, or the inclusive range `17-24`."""

import re
from collections.abc import Iterable
from itertools import groupby

from equipoint.common.limits import MAX_RUN_NUMBER
from equipoint.errors import InvalidInput, LimitExceeded

_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")


def parse_run_ranges(texts: Iterable[str], field: str) -> list[int]:
    """Expand each text to its run numbers. `field` names the parameter in errors."""
    numbers: list[int] = []
    for text in texts:
        match = _RANGE.fullmatch(text.strip())
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= first <= last:
            raise InvalidInput(f"must be a run number from 1, or a range such as 17-24 (got {text[:60]!r})", field)
        if max(last, len(numbers) + last - first + 1) > MAX_RUN_NUMBER:
            raise LimitExceeded(f"{text!r} exceeds the limit of {MAX_RUN_NUMBER:,} run numbers", field)
        numbers += range(first, last + 1)
    return numbers


def format_run_ranges(numbers: Iterable[int]) -> list[str]:
    """Return the fewest texts that `parse_run_ranges` expands to the distinct `numbers`, in ascending order."""
    texts = []
    for _, pairs in groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in pairs)
        texts.append(f"{first}-{rest[-1]}" if rest else str(first))
    return texts
