"""Match names of variables and outputs, ignoring units, case, word separators and comment marks."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from equipoint.common.text import listed, loosely, normalize_text
from equipoint.errors import InvalidInput

_COMMENT_MARK = re.compile(r"^(?:[#%!]+|//)\s*(?=\S)")
_UNIT = re.compile(r"(?<=.)(?:\((.*)\)|\[(.*)\]|\{(.*)\}|(?: /|,) (\S+))$")
# R writes `wind speed` as `wind.speed`. Between digits a gap counts, or `x1.1` would be `x11`.
_WORD_GAP = re.compile(r"(?<!\d)[\s_.]|[\s_.](?!\d)")
LONGEST_NAME = 300


def split_unit(name: str) -> tuple[str, str]:
    """`% load (kN)` is `load` and `kN`."""
    return _split_unit(name[:LONGEST_NAME])


@lru_cache(4_096)  # each upload compares the same names many times
def _split_unit(name: str) -> tuple[str, str]:
    bare = _COMMENT_MARK.sub("", normalize_text(name))
    unit = _UNIT.search(bare)
    if unit is None:
        return bare, ""
    return bare[: unit.start()].strip(), "".join(part for part in unit.groups() if part).replace(" ", "")


def stem(name: str) -> str:
    """Equal for every spelling of one name."""
    return _WORD_GAP.sub("", _without_unit(name).casefold())


def _without_unit(name: str) -> str:
    return split_unit(name)[0]


def _whole_name(name: str) -> tuple[str, str]:
    return stem(name), split_unit(name)[1]


# From the strictest, so that `T (K)` and `t (s)` find `T` and `t`.
_SPELLINGS: tuple[Callable[[str], object], ...] = (str, split_unit, loosely, _whole_name, _without_unit, stem)


def columns_named(names: Sequence[str], header: Sequence[str]) -> list[list[int]]:
    """For each name, the columns that spell it most nearly: none, one, or several that cannot be told apart."""
    found: list[list[int]] = [[] for _ in names]
    for spelling in _SPELLINGS:
        unfound = [place for place, columns in enumerate(found) if not columns]
        if not unfound:
            break
        taken = {column for columns in found for column in columns}
        free = _grouped(header, [j for j, cell in enumerate(header) if cell and j not in taken], spelling)
        if not free:
            break
        for key, places in _grouped(names, unfound, spelling).items():
            if len(places) == 1:  # a column that two variables could claim goes to neither
                name = names[places[0]]
                found[places[0]] = [j for j in free.get(key, []) if not _units_differ(name, header[j])]
    return found


def resolve_output_name(name: str, outputs: Sequence[str], field: str) -> str:
    """Return the one of `outputs` that `name` refers to. Raise `InvalidInput` if there is none, or several."""
    if name in outputs:
        return name
    [indices] = columns_named([name], outputs)
    if len(indices) == 1:
        return outputs[indices[0]]
    candidates = listed([repr(outputs[index]) for index in indices or range(len(outputs))])
    cause = "several outputs are named" if indices else "no output is named"
    raise InvalidInput(f"{cause} {name[:60]!r}; they are {candidates}", field)


def _grouped(names: Sequence[str], places: list[int], spelling: Callable[[str], object]) -> dict[object, list[int]]:
    groups: dict[object, list[int]] = {}
    for place in places:
        groups.setdefault(spelling(names[place]), []).append(place)
    return groups


def _units_differ(name: str, cell: str) -> bool:
    ours, theirs = split_unit(name)[1], split_unit(cell)[1]
    return bool(ours and theirs) and ours.casefold() != theirs.casefold()
