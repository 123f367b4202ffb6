"""From what is stored of a study to the arrays that the maths takes, and back."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
from pydantic_core import from_json

from equipoint.common.limits import MAX_RUN_NUMBER
from equipoint.domains.data_set import DataSet
from equipoint.errors import Conflict, InvalidInput, LimitExceeded
from equipoint.goals import NewRuns, StudyRuns
from equipoint.io import archives
from equipoint.recipes.point_set import PointSet
from equipoint.recipes.request import Recipe, space_of
from equipoint.studies.records import Run, StudyRecord
from equipoint.studies.runs import Runs
from equipoint.studies.storage import FITS, ORIGIN, RECIPE, Change, Reading, all_runs
from equipoint.variables import Space


def recipe_of(reading: Reading) -> Recipe:
    return _decode_recipe(reading.part(RECIPE))


def space_in(reading: Reading) -> Space:
    return _space(reading.part(RECIPE))


@lru_cache(16)
def _space(recipe: bytes) -> Space:
    """Solving for the variables' parameters would otherwise be most of the cost of posting a result."""
    return space_of(_decode_recipe(recipe))


def _decode_recipe(content: bytes | None) -> Recipe:
    with report_damage("recipe"):
        return Recipe.parse(from_json(content or b""))


@contextmanager
def report_damage(part_name: str) -> Iterator[None]:
    """Turn an error in decoding a stored part into one that names the damage."""
    try:
        yield
    except (ValueError, TypeError, EOFError, RuntimeError):  # RuntimeError covers what `zipfile` does not implement
        cause = f"the study is damaged (its {part_name} cannot be decoded)"
        raise InvalidInput(f"{cause}; restore it from a backup or an archive", "file") from None


def check_started(record: StudyRecord) -> None:
    if not record.runs.total:
        raise Conflict(f"the study has no runs yet; wait for them with `GET /studies/{record.id}?wait=60`")


def origin_of(reading: Reading) -> PointSet:
    check_started(reading.record)
    content = reading.part(ORIGIN)
    with report_damage("initial sample"):
        return archives.load(io.BytesIO(content or b""))


def snapshot(reading: Reading) -> StudyRuns:
    origin, runs = origin_of(reading), all_runs(reading)
    table = Runs.of(runs, origin.space, reading.record.outputs)
    unit, even = np.array([run.unit for run in runs]), np.array([run.even for run in runs])
    is_pending = np.array(table.status) == "pending"
    return StudyRuns(origin, table.points, unit, even, is_pending, table.results, table.numbers)


def numbered(new: NewRuns, earlier: int, data_set: DataSet | None) -> list[Run]:
    """Pending runs, numbered from `earlier` + 1. `earlier` is the record's `last_run_number`."""
    if earlier + len(new.points) > MAX_RUN_NUMBER:
        raise LimitExceeded(f"run numbers, including those of removed runs, would exceed {MAX_RUN_NUMBER:,}")
    rows: list[int | None] = [None] * len(new.points)
    if data_set:
        in_table = np.flatnonzero(data_set.contains(new.points))  # a run made elsewhere need not be
        for place, row in zip(in_table.tolist(), data_set.rows_of(new.points[in_table]).tolist(), strict=True):
            rows[place] = row
    entries = enumerate(zip(new.points.tolist(), new.unit.tolist(), new.even.tolist(), rows, strict=True), earlier + 1)
    return [
        Run(number, point, unit, even, "pending", {}, row=row, identifiers=_get_identifiers(data_set, row))
        for number, (point, unit, even, row) in entries
    ]


def _get_identifiers(data_set: DataSet | None, row: int | None) -> dict[str, str] | None:
    if data_set is None or row is None or not data_set.identifiers:
        return None
    return {name: cells[row] for name, cells in data_set.identifiers.items()}


def outdating(record: StudyRecord, runs: Sequence[Run] = ()) -> Change:
    """A change after which the study must be fitted again."""
    return Change(record.outdated(), runs, {FITS: None} if record.has_fits else {})
