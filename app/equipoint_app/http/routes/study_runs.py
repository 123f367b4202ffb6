"""A study's runs: hand them out, take their results, and add more."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from equipoint import errors
from equipoint.io.tables import MEDIA_TYPES
from equipoint.io.tables.workbook import ZIP_MAGIC
from equipoint.studies.receipts import Receipt
from equipoint.studies.requests import ClaimRequest, NextRequest
from equipoint_app.http import bodies, study_openapi, study_views
from equipoint_app.http.headers import attachment
from equipoint_app.http.parameters import NO_QUERY, IdempotencyKey, StudyId
from equipoint_app.http.service import service_of
from equipoint_app.http.waiting import wait_for_job
from equipoint_app.parsing import parse_object
from equipoint_app.study_schemas import HeldRuns, NextQuery, RemovalQuery, ResultsQuery, RunsQuery, RunsView, StudyView
from equipoint_app.tasks import studies

FEW_RUNS = 100  # that a thread hands out, without stalling other requests

router = APIRouter(tags=["studies"])


@router.get("/studies/{id}/runs", response_model=RunsView, responses=study_openapi.RUNS)
async def get_runs(request: Request, id: StudyId, query: Annotated[RunsQuery, Query()]) -> Response:
    """Give the runs with their numbers and results. In a file, a pending result is empty and a failed one is NaN."""
    content = await service_of(request).pool.run(studies.runs, id, query)
    headers = {} if query.format == "json" else attachment(f"{id}-{query.status or 'runs'}.{query.format}")
    return Response(content, headers=study_views.NO_STORE | headers, media_type=MEDIA_TYPES[query.format])


@router.delete("/studies/{id}/runs", response_model=StudyView)
async def remove_runs(request: Request, id: StudyId, query: Annotated[RemovalQuery, Query()]) -> Response:
    """Delete runs with their results. Other runs keep their numbers, and a removed number is never reused.

    Removing a run twice changes nothing.
    """
    service = service_of(request)
    await service.perform(True, studies.remove_runs, id, query)
    return study_views.answer(await study_views.show(service, id))


@router.post("/studies/{id}/results", response_model=Receipt, openapi_extra=study_openapi.RESULTS)
async def post_results(
    request: Request, id: StudyId, body: bodies.JsonOrFile, query: Annotated[ResultsQuery, Query()]
) -> Response:
    """Store results for any runs, matched by `run` or by their inputs: all of them, or with an error none.

    Sending the same again changes nothing. The body may also be the table itself, without `values`.
    """
    service, (content, is_json) = service_of(request), body
    heavy = len(content) > bodies.SMALL or content.startswith(ZIP_MAGIC) or bool(query.add)
    receipt = await service.perform(heavy, studies.record_results, id, content, is_json, query)
    return study_views.answer(receipt)


@router.post(
    "/studies/{id}/next", response_model=RunsView, responses=study_openapi.QUEUED, openapi_extra=study_openapi.NEXT
)
async def add_runs(
    request: Request, id: StudyId, body: bodies.Json, query: Annotated[NextQuery, Query()], key: IdempotencyKey = None
) -> Response:
    """Add runs where they help the goal most, allowing for those still pending, and give them."""
    service = service_of(request)
    order = await service.perform(False, studies.order_for, id, NextRequest.parse(parse_object(body)), key)
    if (added := await service.perform(False, studies.added_runs, id, order)) is not None:
        return _json(added)
    job = await service.pool.run(studies.queue_next, id, order)
    ended = await wait_for_job(request, job.id, query.wait)
    if (added := await service.perform(False, studies.added_runs, id, order)) is not None:
        return _json(added)
    if ended and ended.active:
        return study_views.answer_posted(await study_views.show(service, id), is_done=False)
    if ended and ended.error:
        raise getattr(errors, ended.error.code or "TrainingFailed")(ended.error.detail)
    raise errors.Cancelled("the choice of these runs was cancelled; ask again to queue it afresh")


@router.post("/studies/{id}/claim", response_model=RunsView, dependencies=NO_QUERY, openapi_extra=study_openapi.CLAIM)
async def claim_runs(request: Request, id: StudyId, body: bodies.Json, key: IdempotencyKey = None) -> Response:
    """Lease pending runs that nobody holds. One that gets no result and no renewal in time is given out again."""
    claim = ClaimRequest.parse(parse_object(body))
    return _json(await service_of(request).perform(claim.n > FEW_RUNS, studies.claim, id, claim, key))


@router.post("/studies/{id}/renew", response_model=HeldRuns, dependencies=NO_QUERY, openapi_extra=study_openapi.RENEWAL)
async def renew_runs(request: Request, id: StudyId, body: bodies.Json) -> Response:
    """Keep leased runs for longer or, with `seconds` 0, give them back."""
    held = await service_of(request).perform(len(body) > bodies.SMALL, studies.renew, id, body)
    return study_views.answer(HeldRuns(runs=held))


@router.post(
    "/studies/{id}/model",
    status_code=204,
    response_class=Response,
    dependencies=NO_QUERY,
    openapi_extra=study_openapi.MODEL,
)
async def register_model(request: Request, id: StudyId, body: bodies.Json) -> None:
    """Record which model computes the results. One that differs from the study's gets 409, unless `replace` is set."""
    await service_of(request).perform(len(body) > bodies.SMALL, studies.register_model, id, body)


def _json(content: bytes) -> Response:
    return Response(content, headers=study_views.NO_STORE, media_type="application/json")
