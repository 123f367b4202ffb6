"""The query, body and answer models of the calls on studies. Those of the library are used as they are."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from equipoint.common.validation import Model
from equipoint.io.tables import Format
from equipoint.studies.records import RunStatus, StudySummary
from equipoint_app.schemas import PageQuery, UploadQuery, Wait


class CreationQuery(Model):
    wait: Wait = 0
    reuse: bool = Field(
        False,
        description="Carry on with the study that has this name or id, if there is one. Its recipe must be the same.",
    )


class StudyQuery(Model):
    wait: Wait = 0
    fit: bool | None = Field(
        None, description="Whether to fit for `met` and `progress` if they are old. Default: if no run is pending."
    )


class StudyListQuery(PageQuery):
    search: str = Field(
        "", max_length=1_000, description="Words that are all in the name, labels or variables, or start an id."
    )


class StudyImportQuery(Model):
    name: str | None = Field(None, description="Default: the name in the file.")


class RunsQuery(Model):
    status: RunStatus | None = None
    format: Format = "json"
    offset: int = Field(0, ge=0, lt=2**53, description="How many of these runs to pass over.")
    limit: int | None = Field(None, ge=0, lt=2**53, description="The most runs to give.")


class RemovalQuery(Model):
    run: list[str] = Field(description="A run number, or a range such as `17-24`. Repeatable.")


class ResultsQuery(UploadQuery):
    replace: bool | None = Field(None, description="Overwrite results that differ from those already stored.")
    add: bool | None = Field(None, description="Add the rows whose inputs no run has, as runs made elsewhere.")


class NextQuery(Model):
    wait: Wait = 60


class PredictBody(Model):
    points: Any = Field(description="New inputs, in the variables' units: rows, records or named lists.")


class StudyJob(BaseModel):
    """What makes a study's first or next runs."""

    n: int = Field(description="How many runs it is to add.")
    progress: float
    eta_seconds: float | None
    error: str | None = Field(default=None, description="Why it failed.")
    code: str | None = Field(default=None, description="The Python library's exception for that error.")


class StudyLinks(BaseModel):
    self: str
    runs: str
    estimate: str
    report: str
    archive: str


class StudyView(StudySummary):
    """One user's runs, their results, and how near the goal is."""

    status: Literal["ready", "queued", "running", "failed"] = Field(description="`ready`, or the state of its `job`.")
    job: StudyJob | None
    recipe: dict[str, Any] | None = Field(description="Of its first runs, with defaults filled in. Null in a list.")
    links: StudyLinks


class StudyPage(BaseModel):
    studies: list[StudyView]
    next: str | None = Field(description="The path of the next page.")


class RunsView(BaseModel):
    columns: list[str] = Field(description="`run`, the variables, and the outputs.")
    units: list[str | None]
    points: list[list[Any]] = Field(description="A row for each run. A result that it lacks is null.")
    status: list[RunStatus]
    reasons: list[str | None] = Field(description="For each failed run, the cause that was given.")
    rows: list[int | None] = Field(description="For a study of a table, each run's row in it, from 0.")
    identifiers: dict[str, list[str]] = Field({}, description="That table's id and label columns, if it has any.")


class HeldRuns(BaseModel):
    runs: list[int] = Field(description="Those that were still the holder's.")
