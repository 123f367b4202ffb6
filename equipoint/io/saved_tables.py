"""A data set in an NPZ archive, as a thinned sample is saved and as `Client` sends it. Anyone may have written it."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from zipfile import ZIP_STORED, BadZipFile, ZipFile

import numpy as np
from pydantic import TypeAdapter

from equipoint.common.arrays import Array
from equipoint.domains.data_set import DataSet
from equipoint.errors import InvalidInput
from equipoint.io import archives
from equipoint.io.tables.npy_file import read_npy
from equipoint.io.tables.table import SizeLimit
from equipoint.io.tables.workbook import ZIP_MAGIC
from equipoint.recipes.point_set import PointSet
from equipoint.recipes.request import Recipe
from equipoint.training.imported import sample_of
from equipoint.variables import Space

LIMIT = SizeLimit(1_000_000, 25_000_000, "for a table to thin")


def as_bytes(data_set: DataSet) -> bytes:
    variables = Recipe.parse({"variables": list(data_set.space.variables)})
    file = io.BytesIO()
    archives.write(file, {"recipe": variables.as_json()}, data_set.dump().items())
    return file.getvalue()


def holds_table(given: Any) -> bool:
    if isinstance(given, bytes) and given.startswith(ZIP_MAGIC):
        with suppress(BadZipFile, ValueError, NotImplementedError), ZipFile(io.BytesIO(given)) as archive:
            return {archives.ABOUT, "table.npy"} <= set(archive.namelist())
    return False


def read_table(body: bytes) -> DataSet:
    with _opened(body) as archive:
        recipe = Recipe.parse(json.loads(archive.read(archives.ABOUT))["recipe"])
        space, points = Space.of(recipe.d, recipe.variables), _array(archive, "table")
        if points.shape[1:] != (space.d,) or not np.isfinite(points).all():
            raise ValueError(f"its table must have {space.d} columns of finite numbers")
        if not all(marginal.holds(column).all() for marginal, column in zip(space.marginals, points.T, strict=True)):
            raise ValueError("its table has values that its variables cannot take")
        weights = _array(archive, "weights") if "weights.npy" in archive.namelist() else None
        if weights is not None and not (weights.shape == (len(points),) and weights.min() >= 0 and weights.max() == 1):
            raise ValueError("it must have a weight for each row, from 0 to a largest of 1")
        identifiers = _read_identifiers(archive, len(points))
    return DataSet(space, np.ascontiguousarray(points), weights, identifiers)


def _read_identifiers(archive: ZipFile, row_count: int) -> dict[str, list[str]]:
    if "identifiers.npy" not in archive.namelist():
        return {}
    _, _, content = archive.read("identifiers.npy").partition(b"\n")  # the NPY header is one line
    identifiers = TypeAdapter(dict[str, list[str]]).validate_json(content)
    if any(len(cells) != row_count for cells in identifiers.values()):
        raise ValueError("it must have an identifier for each row")
    return identifiers


def import_thinned(body: bytes) -> PointSet:
    """The rows of a saved thinned sample as a finished one, scored afresh."""
    data_set = read_table(body)
    with _opened(body) as archive:
        points = data_set.points[_array(archive, "rows").astype(int)]
        if points.ndim != 2 or len(set(data_set.rows_of(points))) < len(points):
            raise ValueError("its rows must be a list of distinct ones")
    recipe = Recipe.parse({"n": len(points), "variables": list(data_set.space.variables)})
    return sample_of(recipe, points, data_set.space.to_cube(points), data_set)


@contextmanager
def _opened(body: bytes) -> Iterator[ZipFile]:
    try:
        with ZipFile(io.BytesIO(body)) as archive:
            if any(part.compress_type != ZIP_STORED for part in archive.infolist()):  # so none outgrows the upload
                raise ValueError("it is compressed")
            yield archive
    except (BadZipFile, EOFError, LookupError, RuntimeError, TypeError, ValueError) as error:
        cause = f"this is not a thinned sample as Equipoint saves it ({error})"
        raise InvalidInput(f"{cause}; send the table as CSV or NPY", "table") from None


def _array(archive: ZipFile, name: str) -> Array:
    return read_npy(archive.read(f"{name}.npy"), name, LIMIT)
