"""Plots of a sample, plots at the width of the web page, and the points from which the page draws its own."""

from typing import Annotated

from pydantic import AfterValidator, Field

from equipoint.common.arrays import Array
from equipoint.common.text import format_count
from equipoint.common.validation import Model
from equipoint.domains.cube.starts import random_points, sobol_points
from equipoint.errors import InvalidInput
from equipoint.integration import Integral
from equipoint.local.estimates import estimate_options
from equipoint.plots import Format, Kind, plot_convergence, plot_estimates, plot_sample
from equipoint_app.estimates import typed_options
from equipoint_app.parsing import parse_object
from equipoint_app.schemas import Comparison, ComparisonQuery, OptionsQuery
from equipoint_app.tasks.backend import Backend
from equipoint_app.tasks.estimates import OPTIONS
from equipoint_worker.store.blobs import Blob
from equipoint_worker.store.records import SampleRecord
from equipoint_worker.store.reports import PREVIEW_DECIMALS
from equipoint_worker.store.samples import finished

COMPARED_ROWS = 4_096
MIN_SCREEN_WIDTH = 240  # CSS pixels; a narrower plot would have no room for its panels

ScreenWidth = Annotated[int, Field(gt=0, le=100_000), AfterValidator(lambda width: max(width, MIN_SCREEN_WIDTH))]


class ScreenQuery(Model):
    width: ScreenWidth


class StudyPlotQuery(OptionsQuery):
    width: ScreenWidth


class IntegralsPlotBody(Model):
    results: list[Integral] = Field(min_length=1)


def plot(backend: Backend, sample_id: str, kind: Kind, format: Format, screen_width: int | None = None) -> bytes:
    return plot_sample(backend.sample(sample_id), kind, format, screen_width)


def plot_study(backend: Backend, study_id: str, query: StudyPlotQuery) -> bytes:
    options = estimate_options(**typed_options(query.model_dump(include=OPTIONS)))
    estimates = backend.ledger(study_id, whole=True).estimate(options)
    return plot_estimates(estimates, estimates.fits(), query.plot or "distribution", query.output, "png", query.width)


def plot_integrals(_: Backend, body: bytes, screen_width: int) -> bytes:
    results = IntegralsPlotBody.parse(parse_object(body)).results
    return plot_convergence([each.n or 1 for each in results], results, "png", screen_width)


def compare(backend: Backend, sample_id: str, query: ComparisonQuery) -> Comparison:
    record = finished(sample_id, backend.store.record(sample_id))
    x = query.x
    y = (x + 1) % record.d if query.y is None else query.y
    for name, column in (("x", x), ("y", y)):
        if column >= record.d:
            raise InvalidInput(
                f"the sample has {format_count(record.d, 'column')}; give one from 0 to {record.d - 1}", name
            )
    blob = Blob(backend.store.redis, record.blob)
    rows = min(record.n, COMPARED_ROWS)
    sets = {"points": blob.array("unit", slice(rows)), "input": blob.array("input", slice(rows))}
    sets |= _baselines(backend, record, rows)
    return Comparison(**{name: unit[:, [x, y]].round(PREVIEW_DECIMALS).tolist() for name, unit in sets.items()})


def _baselines(backend: Backend, record: SampleRecord, rows: int) -> dict[str, Array]:
    """In the sample's own domain, as `quality` takes them. A table has no Sobol' points."""
    recipe = backend.store.about(record.id)["recipe"]
    cloud = backend.load(record).resolved.cloud if record.table or recipe.get("constraints") else None
    seed = recipe["seed"]
    if cloud is None:
        return {"sobol": sobol_points(record.d, rows, seed), "random": random_points(record.d, rows, seed)}
    random = cloud.in_cube(cloud.start("random", rows, seed))
    return {"sobol": random[:0] if record.table else cloud.in_cube(cloud.start("sobol", rows, seed)), "random": random}
