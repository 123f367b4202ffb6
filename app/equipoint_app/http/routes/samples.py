"""Ask for samples, follow their jobs, list them and delete them."""

import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Annotated
from urllib.parse import urlencode

import orjson
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from equipoint.errors import NotFound
from equipoint_app.http import bodies, openapi, views
from equipoint_app.http.parameters import NO_QUERY, SampleId
from equipoint_app.http.search import rank_matches
from equipoint_app.http.service import service_of
from equipoint_app.http.waiting import wait_for_job
from equipoint_app.parsing import parse_object
from equipoint_app.schemas import ImportQuery, ListQuery, Preview, SamplePage, SampleQuery, SampleView, ThinQuery
from equipoint_app.tasks import recipes, thinning, uploads
from equipoint_worker.queue.eta import Forecast
from equipoint_worker.store import reports
from equipoint_worker.store.blobs import Blob
from equipoint_worker.store.records import SampleRecord, missing

PREVIEW_ROWS = 1_000
PAGE_BYTES = 8 << 20  # a recipe with a correlation matrix can be megabytes long

router = APIRouter(tags=["samples"])


@router.post("/samples", response_model=SampleView, responses=openapi.QUEUED, openapi_extra=openapi.RECIPE)
async def create_sample(request: Request, body: bodies.Json, query: Annotated[SampleQuery, Query()]) -> Response:
    """Train a set of points, or find it in the store. Equal requests share one id, one job and one set."""
    service = service_of(request)
    heavy = len(body) > bodies.SMALL or recipes.is_heavy(parse_object(body))
    deadline = time.monotonic() + query.wait
    while True:
        record, warnings = await service.perform(heavy, recipes.submit, body)
        request.state.sample = record.id
        if query.wait:
            record = await _awaited(request, record, deadline)
        with suppress(NotFound):
            return await views.answer(service, record, query.include == "points", posted=True, warnings=warnings)
        # Deleted meanwhile. A cancelled job stays so; otherwise this request takes its turn after the DELETE.
        if record.status == "cancelled":
            return await views.answer_gone(service, record, await service.perform(heavy, recipes.complete, body))


async def _awaited(request: Request, record: SampleRecord, deadline: float) -> SampleRecord:
    if not record.active:
        return record
    return await wait_for_job(request, record.id, deadline - time.monotonic()) or record.but(status="cancelled")


@router.post("/samples/thin", response_model=SampleView, responses=openapi.QUEUED, openapi_extra=openapi.THIN)
async def thin_table(request: Request, body: bodies.LargeTable, query: Annotated[ThinQuery, Query()]) -> Response:
    """Pick n distinct rows that stand for a whole table. Equal tables and options share one id, one job and one set."""
    service = service_of(request)
    deadline = time.monotonic() + query.wait
    while True:
        record, recipe, notes = await service.pool.run(thinning.submit, *body, query)
        request.state.sample = record.id
        if query.wait:
            record = await _awaited(request, record, deadline)
        with suppress(NotFound):  # deleted meanwhile, as in `create_sample`
            return await views.answer(service, record, query.include == "points", posted=True, notes=notes)
        if record.status == "cancelled":
            return await views.answer_gone(service, record, recipe)


@router.post("/samples/import", response_model=SampleView, openapi_extra=openapi.IMPORT)
async def import_sample(request: Request, body: bodies.JsonOrFile, query: Annotated[ImportQuery, Query()]) -> Response:
    """Make your own points a finished sample, to score, plot, extend, improve or integrate on."""
    service = service_of(request)
    while True:
        record, warnings = await service.pool.run(uploads.import_points, *body, query)
        request.state.sample = record.id
        with suppress(NotFound):  # deleted meanwhile, so this request takes its turn after the DELETE
            return await views.answer(service, record, posted=True, warnings=warnings)


@router.get("/samples", response_model=SamplePage)
def list_samples(request: Request, query: Annotated[ListQuery, Query()]) -> Response:
    """List samples, newest first. With `search`, the most relevant come first."""
    store = service_of(request).store
    filters = query.model_dump(exclude={"limit", "cursor"}, exclude_none=True)
    tags = {f"{name}={value}" for name, value in filters.items() if name != "search"}
    records = store.newest(tags, None if query.search else query.cursor)
    matches: Iterable[tuple[int, SampleRecord]] = ((record.serial, record) for record in records)
    if query.search:
        matches = rank_matches(matches, partial(views.compute_sample_relevance, store, query.search), query.cursor)
    forecast = Forecast(store)
    samples: list[bytes] = []
    size = cursor = 0
    next_page = None
    for position, record in matches:
        try:
            view = views.describe(store, record, forecast)
        except NotFound:  # deleted meanwhile
            continue
        if len(samples) == query.limit or size > PAGE_BYTES:
            next_page = "/samples?" + urlencode(filters | {"limit": query.limit, "cursor": cursor})
            break
        samples.append(orjson.dumps(view))
        size, cursor = size + len(samples[-1]), position
    page = {"samples": [orjson.Fragment(sample) for sample in samples], "next": next_page}
    return Response(orjson.dumps(page), media_type="application/json")


@router.get("/samples/{id}", response_model=SampleView)
async def get_sample(request: Request, id: SampleId, query: Annotated[SampleQuery, Query()]) -> Response:
    """Show a sample, in whatever state it is."""
    service = service_of(request)
    record = await wait_for_job(request, id, query.wait)
    if record is None:
        raise missing(id)
    return await views.answer(service, record, query.include == "points")


@router.get("/samples/{id}/preview", dependencies=NO_QUERY)
def preview_sample(request: Request, id: SampleId) -> Preview:
    """Show the points as they spread out. Empty until training has begun."""
    store = service_of(request).store
    record = store.record(id)
    if record is None:
        raise missing(id)
    if record.status == "finished":
        rows = Blob(store.redis, record.blob).array("unit", slice(PREVIEW_ROWS))
        return Preview(status=record.status, progress=1, points=rows[:, :2].round(reports.PREVIEW_DECIMALS).tolist())
    report = reports.latest(store, record)
    return Preview(status=record.status, progress=report.progress, points=report.preview)


@router.post("/samples/{id}/cancel", response_model=SampleView, dependencies=NO_QUERY)
async def cancel_sample(request: Request, id: SampleId) -> Response:
    """Stop a queued or running job. Any other sample is left as it is, with 409, so this is safe to repeat."""
    service = service_of(request)
    record = await run_in_threadpool(service.jobs.cancel, id)
    return await views.answer(service, record)


@router.delete("/samples/{id}", status_code=204, response_class=Response, dependencies=NO_QUERY)
def delete_sample(request: Request, id: SampleId) -> None:
    """Cancel the job, or delete the sample once it has ended. Sets that extend or improve it are untouched."""
    service_of(request).jobs.remove(id)
