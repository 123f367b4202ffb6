"""The base of every request model, and pydantic's complaints turned into `InvalidInput`."""

import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from equipoint.errors import InvalidInput

LEAST_LIKENESS = 0.65  # two letters of three, as in `lwo` for `low`

_TAKES_TRUTH = re.compile(r"\b(bool|Any)\b")
_PLAINER = {
    "list_type": "should be a list, in square brackets",
    "tuple_type": "should be a list, in square brackets",
    "dict_type": "should be an object, in braces",
    "model_type": "should be an object, in braces",
    "missing": "is required; add it",
}


def closest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that the word may be a slip for. A far one would send the user the wrong way."""
    matches = get_close_matches(word[:200], choices, n=1, cutoff=LEAST_LIKENESS)
    return matches[0] if matches else None


class Model(BaseModel):
    """Refuses NaN, and unknown fields, with the known name if one is close."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    @classmethod
    def parse(cls, fields: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise explain(error.errors()) from None

    @classmethod
    def aliases(cls) -> Mapping[str, str]:
        return {}

    @classmethod
    def _hint(cls, unknown: str) -> str:
        if nearest := closest(unknown.lower(), cls.model_fields):
            return f"the nearest known one is `{nearest}`"
        return f"leave it out, or use one of: {', '.join(cls.model_fields)}" if cls.model_fields else "leave it out"

    @model_validator(mode="before")
    @classmethod
    def _known_names(cls, fields: Any) -> Any:
        if not isinstance(fields, Mapping):
            return fields
        named: dict[str, Any] = {}
        for given, value in fields.items():
            name = cls.aliases().get(given, given)
            if name not in cls.model_fields:
                raise InvalidInput(f"unknown field; {cls._hint(str(name))}", str(given))
            if isinstance(value, bool) and not _TAKES_TRUTH.search(str(cls.model_fields[name].annotation)):
                raise InvalidInput(f"takes a number or a name, not {str(value).lower()}", name)  # pydantic reads 1 or 0
            if named.setdefault(name, value) is not value and named[name] != value:
                raise InvalidInput("is given twice with different values; give it once", name)
        return named


def explain(complaints: Any) -> InvalidInput:
    """Return the most specific of pydantic's complaints, with the path of its field."""
    ours = [c for c in complaints if isinstance(c.get("ctx", {}).get("error"), InvalidInput)]
    complaint = ours[0] if ours else max(complaints, key=lambda c: len(_path(c["loc"])))
    path = _path(complaint["loc"])
    if ours:
        cause = complaint["ctx"]["error"]
        return type(cause)(cause.detail, ".".join([*path, *filter(None, [cause.field])]) or None, cause.position)
    # A union complains once for each of its members.
    messages = dict.fromkeys(_PLAINER.get(c["type"], c["msg"]) for c in complaints if _path(c["loc"]) == path)
    got = "" if complaint["type"] == "missing" else f" (got {str(complaint['input'])[:60]})"
    return InvalidInput(", or: ".join(messages) + got, ".".join(path) or None)


def _path(location: tuple[int | str, ...]) -> list[str]:
    """Leave out the names that pydantic gives to the members of a union."""
    types = {"bool", "int", "float", "str"}
    return [str(p) for p in location if isinstance(p, int) or (p.isidentifier() and p.islower() and p not in types)]
