"""The service's own query, body and answer models. Those of the library are used as they are."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, Field, model_validator

from equipoint.common.validation import Model
from equipoint.errors import InvalidInput
from equipoint.estimation import EstimateOptions
from equipoint.io.tables import Format
from equipoint.io.tables.float32 import DType
from equipoint.plots import EstimateKind
from equipoint.plots import Format as Picture
from equipoint.recipes.request import PotentialName
from equipoint.recipes.thinning import ThinRequest
from equipoint.variables import Correlation, Variables
from equipoint_worker.store.leases import WorkerInfo
from equipoint_worker.store.records import Status

MAX_WAIT = 300
MAX_INCLUDED = 1_000_000

Cell = float | str
Wait = Annotated[float, Field(ge=0, le=MAX_WAIT, description="Seconds to hold the answer until the job ends.")]


class SampleQuery(Model):
    wait: Wait = 0
    include: Literal["points"] | None = Field(None, description="Adds `columns` and `points`, up to 1e6 values.")


class PointsQuery(Model):
    format: Format = "json"
    dtype: DType = Field("float64", description="`float32` halves the size, and keeps the points within their bounds.")
    unit: bool = Field(False, description="Coordinates in the unit cube, not in the variables' units.")
    input: bool = Field(False, description="The points before training.")
    rows: bool = Field(False, description="For a thinned sample: a first column, `row`, with the numbers in its table.")
    stage: str | None = Field(
        None,
        pattern="^(last|[0-9]{1,9})$",
        description="Only this stage's rows, from 1; `last` gives an extension's new rows. `offset` counts in them.",
    )
    offset: int = Field(0, ge=0, lt=2**63, description="The first row, from 0.")
    limit: int | None = Field(None, ge=0, lt=2**63, description="The most rows to give.")
    wait: Wait = 0


class PageQuery(Model):
    limit: int = Field(50, ge=1, le=1_000, description="The most entries on a page.")
    cursor: int | None = Field(None, ge=1, lt=2**53, description="Where the page starts; `next` has it filled in.")


class ListQuery(PageQuery):
    d: int | None = Field(None, ge=1)
    n: int | None = Field(None, ge=1)
    potential: PotentialName | None = None
    status: Status | None = None
    search: str | None = Field(
        None, max_length=1_000, description="Words that are all in the variables' titles, or start the id."
    )

    @classmethod
    def aliases(cls) -> dict[str, str]:
        return {"N": "n"}


class PlotQuery(Model):
    format: Picture = "png"


class ComparisonQuery(Model):
    x: int = Field(0, ge=0, description="The first cube column, from 0.")
    y: int | None = Field(None, ge=0, description="The second. Default: the next one.")


class IntegrateQuery(Model):
    wait: Wait = 60
    format: Literal["json", Picture] = Field("json", description="`png` or `svg` draws error against a list of `n`.")


class UploadQuery(Model):
    sheet: str | None = Field(None, description="For a workbook: the sheet to read. Default: the first.")


class ImportQuery(UploadQuery):
    variables: str | None = Field(None, description="For a raw file: the `variables`, as JSON.")
    correlation: str | None = Field(None, description="For a raw file: the `correlation`, as JSON.")
    constraints: list[str] | None = Field(None, description="For a raw file: one comparison each, or a JSON list.")
    params: str | None = Field(None, description="For a raw file: the `params` of its `constraints`, as JSON.")


class ThinQuery(UploadQuery, SampleQuery):
    """The body's options, for use beside a file."""

    n: int | None = Field(None, description="Number of rows to pick. Needed here or in the body.")
    weights: str | None = Field(None, description="The name of a column of weights.")
    ignore: list[str] | None = Field(None, description="Columns to leave out: `chain,draw`, or a JSON list.")
    columns: list[str] | None = Field(None, description="Names in place of a header: `load,span`, or a JSON list.")
    seed: int | None = Field(None, description="Another seed gives other rows.")
    effort: str | None = Field(None, description="`quick`, `standard` or `best`.")
    adaptive: str | None = Field(None, description='`true`, or groups as JSON: `{"first": 20, "step": 10}`.')
    importance: str | None = Field(
        None, description="`equal`, `decaying`, or a JSON list with a share for each column."
    )

    @classmethod
    def aliases(cls) -> dict[str, str]:
        return {"N": "n"}


class OptionsQuery(Model):
    """The options of an estimate, and the choice of a picture."""

    outputs: list[str] | None = Field(None, description="The columns to analyse: `stress,sag`, or a JSON list.")
    quantiles: list[str] | None = Field(None, description="Levels between 0 and 1: `0.5,0.95`, or a JSON list.")
    above: list[str] | None = Field(
        None, description="Thresholds to give the probability of lying above: `60,70`, `stress=60,sag=2`, or JSON."
    )
    below: list[str] | None = Field(None, description="The same, for lying below.")
    format: Literal["json", "npz", Picture] = Field(
        "json", description="`png` or `svg` draws the outputs, and `npz` is the file of `Estimates.load`."
    )
    plot: EstimateKind | None = Field(None, description="What a picture shows. Default: `distribution`.")
    output: str | None = Field(None, description="The output that a picture shows. Default: the first few.")

    @model_validator(mode="after")
    def _only_for_a_picture(self) -> Self:
        is_picture = self.format in get_args(Picture)
        if not is_picture and self.plot:
            raise InvalidInput("is only for a picture; add `format=png` or `format=svg`", "plot")
        if not is_picture and self.output is not None:
            raise InvalidInput("is only for a picture; add `format=png`, or choose columns with `outputs`", "output")
        return self


class EstimateQuery(UploadQuery, OptionsQuery):
    """The body's options, for use beside a file."""

    predict: list[str] | None = Field(None, description="New points to predict at: `0.1,900` for each, or JSON rows.")


class ImportBody(Model):
    """Your own points. The JSON that `/points` gives is a valid body."""

    points: list[Any] = Field(description="One list of coordinates for each point.")
    columns: list[str] | None = Field(None, description="The columns' names.")
    variables: Variables | None = Field(None, description="Names and distributions. Default: the unit cube.")
    correlation: Correlation | None = None
    constraints: list[str] | None = Field(None, description="Comparisons that describe the points' region.")
    params: dict[str, float | list[float]] | None = Field(None, description="Named numbers for `constraints`.")


class ThinBody(ThinRequest):
    """A table, and which rows to pick from it. Any option may be in the query instead."""

    points: list[Any] | dict[str, Any] = Field(description="The table: rows, records or named lists.")
    n: int | None = Field(None, description="Number of rows to pick.")  # type: ignore[assignment]
    weights: str | list[Any] | None = Field(  # type: ignore[assignment]
        None, description="The name of a column of weights, or a number for each row."
    )


class EstimateBody(EstimateOptions):
    """Your results at the sample's points, and what to estimate from them."""

    values: list[Any] | dict[str, Any] = Field(
        description="A number for each row, with null for a failed run; or rows, records or named lists of them."
    )
    predict: list[Any] | dict[str, Any] | None = Field(
        None, description="New points, in the variables' units, for each result's `predictions`: rows or named lists."
    )


class Points(BaseModel):
    columns: list[str]
    units: list[str | None] = Field(default_factory=list, description="Of each column, if any variable has one.")
    points: list[list[Cell]]


class Links(BaseModel):
    self: str
    points: str
    preview: str


class SampleView(BaseModel):
    """A set of points, or the job that makes it."""

    id: str
    status: Status
    created_at: datetime | None = Field(description="When it was first asked for; null where that is not known.")
    # Not typed as Recipe: the code from openapi-python-client cannot read a model that has a field named `d`.
    recipe: dict[str, Any] = Field(description="The request, as a `Recipe` with its defaults filled in.")
    progress: float
    eta_seconds: float | None = Field(description="Until the job ends, its time in the queue included.")
    seconds: float | None = Field(description="The time that training took.")
    device: str | None
    stages: list[int] | None = Field(description="The set is even after each of these numbers of rows.")
    quality: dict[str, dict[str, float | None]] | None = Field(
        description="Each measure for the `points`, and for `sobol` and `random` sets of the same size."
    )
    rows: list[int] | None = Field(description="Of a thinned sample: the points' row numbers in its table, from 0.")
    trained: bool | None = Field(description="Whether training moved the points; null until the sample is finished.")
    warnings: list[str]
    error: str | None = Field(description="Why the job failed.")
    links: Links
    columns: list[str] | None = Field(None, description="With `include=points`.")
    units: list[str | None] | None = Field(None, description="With `include=points`, if any variable has one.")
    points: list[list[Cell]] | None = Field(None, description="With `include=points`.")


class SamplePage(BaseModel):
    samples: list[SampleView]
    next: str | None = Field(description="The path of the next page.")


class Preview(BaseModel):
    """Up to 1,000 rows of the first two cube columns, as training has them now."""

    status: Status
    progress: float
    points: list[list[float | None]]


class Comparison(BaseModel):
    """Two cube columns of up to 4,096 rows, beside the sets that `quality` scores."""

    points: list[list[float]]
    input: list[list[float]]
    sobol: list[list[float]]
    random: list[list[float]]


class Health(BaseModel):
    status: Literal["alive"]


class Readiness(BaseModel):
    status: Literal["ready", "starting", "no-worker"]
    redis: Literal["ok"]
    workers: list[WorkerInfo]
    queues: dict[str, int] = Field(description="Jobs waiting in each queue.")
    store_bytes: int
    store_limit_bytes: int
    warnings: list[str]
