"""How a study begins: from a recipe, from a finished set, or from another study's file."""

import io
import uuid
from datetime import UTC, datetime
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from equipoint.common.limits import MAX_RUN_NUMBER
from equipoint.common.names import stem
from equipoint.errors import InvalidInput
from equipoint.goals import NewRuns
from equipoint.io import archives
from equipoint.recipes.point_set import WORSE_THAN_SOBOL, PointSet
from equipoint.recipes.request import Recipe, space_of
from equipoint.studies.file import StudyFile
from equipoint.studies.records import (
    FORMAT,
    FORMAT_WITH_REMOVED_RUNS,
    REASON_COLUMN,
    RUN_COLUMN,
    Counts,
    Run,
    StudyRecord,
    check_size,
)
from equipoint.studies.requests import StudyChanges, StudyRequest
from equipoint.studies.snapshots import check_started, numbered, origin_of, recipe_of, report_damage, space_in
from equipoint.studies.storage import FIRST_JOB, MODEL, ORIGIN, RECIPE, REQUEST, Change, Reading, all_runs
from equipoint.training.job import TrainingJob

ID_LENGTH = 24
RESERVED_COLUMNS = {RUN_COLUMN: "numbers its runs", REASON_COLUMN: "is told why a run failed"}
NEEDS_RUNS = "a new study needs `n` with `variables` or `d`, or a `sample`"


def new_id() -> str:
    return uuid.uuid4().hex[:ID_LENGTH]


def check_source(request: StudyRequest, source: PointSet | TrainingJob) -> None:
    space = source.space
    for name in space.names:
        if use := RESERVED_COLUMNS.get(stem(name)):
            raise InvalidInput(f"a study {use} in the column `{stem(name)}`; rename {name!r}", "variables")
    check_size(source.recipe.n or 0, space.names, "sample" if request.sample else "n")


def founding(request: StudyRequest, source: PointSet | TrainingJob, study_id: str) -> Change:
    """A new study. From a set it has its first runs; from a job it has none until `first_runs`."""
    space = source.space
    check_source(request, source)
    now = datetime.now(UTC)
    record = StudyRecord(
        id=study_id,
        name=request.name,
        labels=request.labels or [],
        goal=request.goal,
        created_at=now,
        updated_at=now,
        sample=source.id,
        columns=space.names,
        units=[variable.unit for variable in space.variables],
        data_set_rows=len(source.data_set.points) if source.data_set else None,
        identifiers=list(source.data_set.identifiers) if source.data_set else [],
        format=FORMAT_WITH_REMOVED_RUNS if source.data_set and source.data_set.identifiers else FORMAT,
        outputs=[],
        runs=Counts(),
        met=False,
        progress=None,
    )
    parts = {RECIPE: to_json(source.recipe.as_json()), REQUEST: to_json(request.recipe.as_json())}
    if isinstance(source, TrainingJob):
        about, arrays = source.dump()
        archives.write(
            file := io.BytesIO(), about, (arrays | (source.data_set.dump() if source.data_set else {})).items()
        )
        return Change(record, parts=parts | {FIRST_JOB: file.getvalue()})
    first = first_runs(record, source)
    return Change(first.record, first.runs, {**parts, **first.parts})


def first_runs(record: StudyRecord, origin: PointSet) -> Change:
    runs = numbered(NewRuns(origin.points, origin.unit, np.ones(len(origin.points), bool)), 0, origin.data_set)
    most_telling = int(np.argmax([len(np.unique(column)) for column in origin.points.T]))
    archives.save(origin, file := io.BytesIO())
    # No recipe field changes rows that were imported (they have no `effort`) or that an extension keeps.
    has_fixed_rows = origin.recipe.effort is None or origin.recipe.extend is not None
    warnings = [each for each in origin.warnings if not (has_fixed_rows and each.startswith(WORSE_THAN_SOBOL))]
    record = record.touched(runs=record.runs.after([], runs), indexed=most_telling, warnings=warnings)
    return Change(record, runs, {ORIGIN: file.getvalue(), FIRST_JOB: None})


def check_same(reading: Reading, request: StudyRequest) -> None:
    """Refuse to reopen a study with fields other than those that it was made with. Any may be left out."""
    differing = "sample" if request.sample not in (None, reading.record.sample) else None
    with report_damage("recipe"):
        recipe, asked = recipe_of(reading), from_json(reading.part(REQUEST) or b"{}")
    for name, value in request.recipe.as_json().items():
        is_same = value in (asked.get(name), recipe.as_json().get(name))
        if not is_same and not (name == "variables" and _same_variables(reading, recipe, value)):
            differing = name
    if differing:
        cause = f"differs from what the study {reading.record.name!r} was made with"
        raise InvalidInput(f"{cause}; leave it out to carry on, or start a study under another name", differing)


def _same_variables(reading: Reading, recipe: Recipe, variables: Any) -> bool:
    return space_of(Recipe.parse({"d": recipe.d, "variables": variables})).variables == space_in(reading).variables


def copy_of(reading: Reading) -> Change:
    """A whole study, less its leases and fits."""
    check_started(reading.record)
    runs = [run._replace(holder=None, leased_until=0) for run in all_runs(reading)]
    record = reading.record.but(runs=Counts().after([], runs), has_fits=False, request_digest=None)
    if removed_count := reading.record.last_run_number - len(runs):  # includes removals since the record was read
        record = record.but(format=FORMAT_WITH_REMOVED_RUNS, removed_count=removed_count)
    # Results may have come since the record was read.
    outputs = list(dict.fromkeys([*record.outputs, *(name for run in runs for name in run.results)]))
    parts = {name: reading.part(name) for name in (RECIPE, REQUEST, ORIGIN, MODEL)}
    return Change(record.but(outputs=outputs), runs, parts)


def imported(archive: bytes, study_id: str, name: str | None) -> Change:
    """The study in a file that a user sent. Nothing in it is trusted, its claim to have met its goal included."""
    with StudyFile.of_bytes(archive).reading() as reading:
        try:
            record = reading.record
            check_size(record.runs.total, [*record.columns, *record.outputs], "file")
            copy = copy_of(reading)
            _check_sound(copy, reading)
        except InvalidInput:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, EOFError, RuntimeError):
            raise InvalidInput("the study in this file is damaged; save it again", "file") from None
    name = StudyChanges.parse({"name": record.name if name is None else name}).name
    record = copy.record.outdated().but(id=study_id, name=name, progress=None)
    return Change(record, copy.runs, copy.parts)


def _check_sound(study: Change, reading: Reading) -> None:
    record, space = study.record, space_in(reading)
    TypeAdapter(list[Run]).validate_python(study.runs, strict=True)
    TypeAdapter(dict[str, str]).validate_json(study.parts[MODEL] or b"{}")
    points, unit = np.array([run.point for run in study.runs]), np.array([run.unit for run in study.runs])
    is_sound = (
        record.runs.total == reading.record.runs.total
        and [run.number for run in study.runs] == reading.list_run_numbers()
        and 1 <= study.runs[0].number <= study.runs[-1].number <= record.last_run_number <= MAX_RUN_NUMBER
        and points.shape == (record.runs.total, space.d)
        and unit.shape[1:] == origin_of(reading).unit.shape[1:]
        and record.columns == space.names == origin_of(reading).columns
        and record.outputs == reading.record.outputs
        and 0 <= record.indexed < space.d
        and all(bool(run.results) == (run.status == "done") for run in study.runs)
        and isinstance(from_json(study.parts[REQUEST] or b""), dict)
    )
    if not is_sound:
        raise ValueError("its runs, its record and its recipe disagree")
