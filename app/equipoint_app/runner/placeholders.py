"""Text with `{name}` where a run's values go."""

import re
from collections.abc import Collection, Mapping

from equipoint.common.text import listed
from equipoint.common.validation import closest
from equipoint.errors import InvalidInput

_BRACED = re.compile(r"(\{+)([^{}]*)(\}*)")
_NAME = re.compile(r"[^\W\d]\w*")
_FORMATTED = re.compile(r"(.+?)[:!]\S+")  # as Python's `{load:.3f}`


class Blanks:
    """Only braces right around a name mean anything, so JSON and code need no escaping. `{{name}}` gives `{name}`.

    `names` are those that may be used, and `field` says where the text came from.
    """

    def __init__(self, text: str, names: Collection[str], field: str) -> None:
        self._text, self._names = text, names
        self.used = {match[2] for match in _BRACED.finditer(text) if self._pairs(match) % 2}
        if unknown := sorted(self.used.difference(names)):
            raise InvalidInput(self._refusal(unknown[0]), field)

    def filled(self, values: Mapping[str, object]) -> str:
        """A float's `str` has all the digits that it takes to read it back."""

        def replacement(match: re.Match[str]) -> str:
            opening, name, closing = match.groups()
            pairs = self._pairs(match)
            dropped = (pairs + 1) // 2
            return f"{opening[dropped:]}{values[name] if pairs % 2 else name}{closing[dropped:]}"

        return _BRACED.sub(replacement, self._text)

    def _pairs(self, match: re.Match[str]) -> int:
        """How many pairs of braces enclose a name."""
        opening, inside, closing = match.groups()
        is_name = inside in self._names or _NAME.fullmatch(inside) or self._has_format(inside)
        return min(len(opening), len(closing)) if is_name else 0

    def _has_format(self, inside: str) -> bool:
        match = _FORMATTED.fullmatch(inside)
        return match is not None and match[1] in self._names

    def _refusal(self, name: str) -> str:
        if self._has_format(name):
            return f"{{{name}}} has a format, but values are given with all their digits; leave it out"
        nearest = closest(name, list(self._names))
        known = f"the nearest is {{{nearest}}}" if nearest else f"there are {listed([f'{{{n}}}' for n in self._names])}"
        return f"{{{name}}} is no placeholder; {known}. For those very characters, write {{{{{name}}}}}"
