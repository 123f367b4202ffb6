"""Samples as the API shows them."""

from collections.abc import Sequence
from typing import Any

import orjson
from fastapi import Response
from fastapi.concurrency import run_in_threadpool

from equipoint.errors import NotFound
from equipoint.recipes.point_set import was_moved
from equipoint_app.http.search import compute_relevance
from equipoint_app.http.service import Service
from equipoint_app.schemas import MAX_INCLUDED, PointsQuery
from equipoint_app.tasks.downloads import stream_points
from equipoint_worker.queue.eta import Forecast
from equipoint_worker.store import reports
from equipoint_worker.store.blobs import Blob
from equipoint_worker.store.records import SampleRecord
from equipoint_worker.store.samples import Store

LONGEST_RETRY_AFTER = 60  # seconds; an estimate of hours may shrink when a worker joins
MOVED_ROWS = 64  # the last rows, which tell whether a set was trained where its `about` does not


def describe(store: Store, record: SampleRecord, forecast: Forecast) -> dict[str, Any]:
    """Return a `SampleView`, without validating again a recipe that may be megabytes long."""
    return _view(store, record, forecast, store.about(record.id))


def _view(store: Store, record: SampleRecord, forecast: Forecast, about: dict[str, Any]) -> dict[str, Any]:
    done = record.status == "finished"
    result = about if done else {}
    path = f"/samples/{record.id}"
    progress = float(done)
    eta: float | None = 0 if done else None
    if record.status == "running":
        progress = round(reports.latest(store, record).progress, 4)
    if record.active:
        eta = round(forecast.eta(record), 2)
    return {
        "id": record.id,
        "status": record.status,
        "created_at": record.model_dump(mode="json", include={"created_at"})["created_at"],
        "recipe": about["recipe"],
        "progress": progress,
        "eta_seconds": eta,
        **{name: result.get(name) for name in ("seconds", "device", "stages", "quality")},
        "rows": Blob(store.redis, record.blob).array("rows").tolist() if done and record.table else None,
        "trained": _trained(store, record, about) if done else None,
        "warnings": result.get("warnings", []) + forecast.warnings(record),
        "error": record.error.detail if record.error else None,
        "links": {"self": path, "points": f"{path}/points", "preview": f"{path}/preview"},
    }


def _trained(store: Store, record: SampleRecord, about: dict[str, Any]) -> bool:
    if "trained" in about:
        return about["trained"]
    blob, last_rows = Blob(store.redis, record.blob), slice(-MOVED_ROWS, None)
    return was_moved(blob.array("unit", last_rows), blob.array("input", last_rows))


def _body(
    store: Store, record: SampleRecord, include_points: bool, warnings: list[str] | None, notes: Sequence[str]
) -> tuple[bytes, float]:
    view = describe(store, record, Forecast(store))
    if warnings is not None:
        view["warnings"] = warnings
    view["warnings"] = [*view["warnings"], *notes]
    include_points &= record.status == "finished"
    if include_points and record.n * record.d > MAX_INCLUDED:
        view["warnings"].append(f"`include=points` stops at {MAX_INCLUDED:,} values; fetch `links.points`")
    elif include_points:
        points = b"".join(stream_points(store, record, PointsQuery.parse({})))
        joined = orjson.dumps(view).removesuffix(b"}") + b"," + points.removeprefix(b"{")  # two objects as one
        return joined, 0
    return orjson.dumps(view), view["eta_seconds"] or 0


async def answer(
    service: Service,
    record: SampleRecord,
    include_points: bool = False,
    posted: bool = False,
    warnings: list[str] | None = None,
    notes: Sequence[str] = (),
) -> Response:
    """`warnings` stand in for the stored ones, and `notes` on this request's file come after them."""
    body, eta = await run_in_threadpool(_body, service.store, record, include_points, warnings, notes)
    return _response(record, body, eta, posted)


async def answer_gone(service: Service, record: SampleRecord, recipe: dict[str, Any]) -> Response:
    """Answer the POST of a job that was cancelled, and whose recipe the store no longer holds."""

    def body() -> bytes:
        return orjson.dumps(_view(service.store, record, Forecast(service.store), {"recipe": recipe}))

    return _response(record, await run_in_threadpool(body), 0, posted=True)


def _response(record: SampleRecord, body: bytes, eta: float, posted: bool) -> Response:
    headers = {"Cache-Control": "no-store"}
    if posted:
        headers["Location"] = f"/samples/{record.id}"
    pending = posted and record.status != "finished"
    if pending:
        headers["Retry-After"] = retry_after(eta)
    return Response(body, 202 if pending else 200, headers, "application/json")


def retry_after(eta: float) -> str:
    return str(min(int(eta) + 1, LONGEST_RETRY_AFTER))


def compute_sample_relevance(store: Store, search: str, record: SampleRecord) -> int:
    """Search the id, and the variables' names and units."""
    try:
        given = store.about(record.id)["recipe"].get("variables") or []
    except NotFound:  # deleted meanwhile
        return 0
    variables = given if isinstance(given, list) else [given]
    texts = (each.get(part, "") for each in variables for part in ("name", "unit"))
    return compute_relevance(search, "", texts, [record.id])
