"""A sample's points, by its id or by its recipe."""

import hashlib
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, NamedTuple
from urllib.parse import parse_qsl, urlencode

from cachetools import LRUCache
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from equipoint.errors import InvalidInput, NotFound
from equipoint.io.tables import MEDIA_TYPES
from equipoint_app.http import openapi
from equipoint_app.http.parameters import SampleId
from equipoint_app.http.service import Service, service_of
from equipoint_app.http.waiting import wait_for_job
from equipoint_app.parsing import json_or_text
from equipoint_app.schemas import Points, PointsQuery
from equipoint_app.tasks import downloads, recipes
from equipoint_worker.store.records import SampleRecord
from equipoint_worker.store.samples import finished

CACHED_VALUES = 100_000  # larger answers are streamed
TEXT_FIELDS = ("extend", "improve", "function")  # never JSON, though an id can look like a number

router = APIRouter(tags=["points"])


class Lookup(NamedTuple):
    """What a query to `/points` comes to."""

    sample_id: str
    query: PointsQuery
    headers: dict[str, str]


_lookups: LRUCache[bytes, Lookup] = LRUCache(1_024)  # by query string


@router.get("/points", response_model=Points, responses=openapi.POINTS, openapi_extra=openapi.LOOKUP)
async def find_points(request: Request) -> Response:
    """Give the stored points of exactly this recipe, with defaults filled in as for `POST /samples`. Never trains."""
    service, text = service_of(request), request.scope["query_string"]
    remembered = _lookups.get(text)
    record = await service.watch.record(remembered.sample_id) if remembered else None
    if remembered and record and record.status == "finished":
        sample_id, query, headers = remembered
    else:  # with the current engine's set gone, an older one's may answer
        sample_id, query, headers = await _look_up(service, text)
        record = await wait_for_job(request, sample_id, query.wait)
    request.state.sample = sample_id
    if record is None or record.status != "finished":
        state = f"its sample {sample_id} is {record.status}" if record else "send it to `POST /samples` to train it"
        raise NotFound(f"no points are stored for this recipe; {state}")
    return await _send(request, service, record, query, dict(headers))


@router.get("/samples/{id}/points", response_model=Points, responses=openapi.POINTS)
async def get_points(request: Request, id: SampleId, query: Annotated[PointsQuery, Query()]) -> Response:
    """Give a finished sample's points, at full precision unless `dtype` asks for less."""
    service = service_of(request)
    return await _send(request, service, finished(id, await wait_for_job(request, id, query.wait)), query, {})


async def _look_up(service: Service, text: bytes) -> Lookup:
    given: dict[str, str] = {}
    for name, value in parse_qsl(text.decode(errors="replace"), keep_blank_values=True):
        if given.setdefault(name, value) != value:
            raise InvalidInput("is given twice with different values; give it once, and a list as JSON", name)
    options = {name: given.pop(name) for name in PointsQuery.model_fields if name in given}
    query = PointsQuery.parse(options)
    fields = {name: value if name in TEXT_FIELDS else json_or_text(value) for name, value in given.items()}
    sample_id, older_engine = await service.perform(recipes.is_heavy(fields), recipes.identify, fields)
    options.pop("wait", None)
    headers = {"Content-Location": f"/samples/{sample_id}/points?{urlencode(options)}".removesuffix("?")}
    if older_engine and "engine" not in fields:
        headers["Warning"] = f'299 - "{recipes.older_engine_warning(older_engine)}"'
    lookup = Lookup(sample_id, query, headers)
    # A child's id depends on what is stored, and an older engine's set answers only until a newer one is.
    if not (older_engine or "extend" in fields or "improve" in fields):
        _lookups[text] = lookup
    return lookup


@lru_cache(1_024)
def _etag(*content: object) -> str:
    return f'"{hashlib.sha256(repr(content).encode()).hexdigest()[:32]}"'


async def _send(
    request: Request, service: Service, record: SampleRecord, query: PointsQuery, headers: dict[str, str]
) -> Response:
    if query.stage:
        query = await service.perform(query.stage == "last", downloads.within_stage, record, query)
    first = min(query.offset, record.n)
    count = min(record.n - first, record.n if query.limit is None else query.limit)
    etag = _etag(record.digest, record.d, query.format, query.unit, query.input, first, count)
    if query.rows:  # equal points may come from different tables
        etag = _etag(etag, record.id)
    if query.dtype == "float32":  # and be rounded within different constraints
        etag = _etag(etag, record.id, query.dtype)
    headers |= {"ETag": etag, "Cache-Control": "no-cache"}
    held = request.headers.get("if-none-match", "")
    if etag in held or held == "*":
        return Response(status_code=304, headers=headers)
    if query.format != "json":
        headers["Content-Disposition"] = f'attachment; filename="{record.id}.{query.format}"'
    body = service.rendered.get(etag)
    if body is None:
        is_workbook = query.format == "xlsx"  # made whole, in seconds of pure Python that would stall other requests
        if count * record.d > CACHED_VALUES and not is_workbook:
            chunks = await run_in_threadpool(downloads.stream_points, service.store, record, query)
            return StreamingResponse(chunks, headers=headers, media_type=MEDIA_TYPES[query.format])
        body = await service.perform(is_workbook, downloads.render_points, record, query)
        with suppress(ValueError):  # long labels can make it larger than the whole cache
            service.rendered[etag] = body
    return Response(body, headers=headers, media_type=MEDIA_TYPES[query.format])
