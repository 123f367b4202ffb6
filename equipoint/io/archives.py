"""A whole sample in one NPZ file: its arrays, and the rest as JSON in `about.json`. Nothing in it is pickled."""

import json
import os
from collections.abc import Iterable
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from equipoint.common.arrays import Array
from equipoint.errors import InvalidInput
from equipoint.recipes.packing import Rule, Rules, made_again, rules_for
from equipoint.recipes.point_set import PointSet

File = str | os.PathLike[str] | IO[bytes]

ABOUT, RULES = "about.json", "rules"
MOST_PLAIN_ROWS = 131_072  # up to this row count, `numpy.load` finds every array in the file


def save(sample: PointSet, file: File) -> None:
    about, arrays = sample.dump()
    rules = rules_in_file(len(sample.points), rules_for(arrays))
    write(file, about, ((name, array) for name, array in arrays.items() if name not in rules), rules)


def rules_in_file(rows: int, rules: Rules) -> Rules:
    """Those that stand for their arrays in a sample's file. `points` is always there for NumPy to read."""
    return {name: rule for name, rule in rules.items() if name != "points" and rows > MOST_PLAIN_ROWS}


def write(file: File, about: dict[str, Any], arrays: Iterable[tuple[str, Array]], rules: Rules | None = None) -> None:
    with ZipFile(file, "w") as archive:
        archive.writestr(ABOUT, json.dumps(about | {RULES: rules} if rules else about))
        for name, array in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(file: File) -> tuple[dict[str, Any], dict[str, Array]]:
    with ZipFile(file) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        arrays = {name.removesuffix(".npy"): np.load(archive.open(name), allow_pickle=False) for name in names}
        about = json.loads(archive.read(ABOUT))
    rules = about.pop(RULES, {})
    for name in ("unit", "input"):
        if name in rules:
            arrays[name] = _made_beside(arrays, rules[name])
    return about, arrays


def description(file: File) -> dict[str, Any]:
    with ZipFile(file) as archive:
        return json.loads(archive.read(ABOUT))


def _made_beside(arrays: dict[str, Array], rule: Rule) -> Array:
    rows, columns = arrays["points"].shape
    fitting = ((columns,), ((rows - 1).bit_length(), columns))  # or a small file could make a huge array
    if "shift" in rule and (np.shape(rule["shift"]), np.shape(rule["generators"])) != fitting:
        raise ValueError("its rules do not fit its points")
    return made_again(rule, range(rows), lambda other: arrays[other].copy())


def load(file: File) -> PointSet:
    """Read what `save` wrote."""
    try:
        return PointSet.load(*read(file))
    except (BadZipFile, KeyError, OverflowError, TypeError, ValueError) as error:
        raise InvalidInput(
            f"this is not a sample that Equipoint saved ({error}); import points as CSV or NPY"
        ) from None
