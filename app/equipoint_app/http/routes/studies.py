"""Make studies, list them, show, change and delete them, and move them as files."""

import time
from collections.abc import Iterable
from functools import partial
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from equipoint.errors import EquipointError, NotFound
from equipoint.studies.records import StudyRecord
from equipoint_app.http import bodies, study_openapi, study_views
from equipoint_app.http.headers import attachment
from equipoint_app.http.parameters import NO_QUERY, IdempotencyKey, StudyId
from equipoint_app.http.search import rank_matches
from equipoint_app.http.service import service_of
from equipoint_app.http.waiting import wait_for_job
from equipoint_app.study_schemas import (
    CreationQuery,
    StudyImportQuery,
    StudyListQuery,
    StudyPage,
    StudyQuery,
    StudyView,
)
from equipoint_app.tasks import studies, study_starts
from equipoint_worker.queue.eta import Forecast

router = APIRouter(tags=["studies"])


@router.post("/studies", response_model=StudyView, responses=study_openapi.QUEUED, openapi_extra=study_openapi.STUDY)
async def create_study(
    request: Request, body: bodies.Json, query: Annotated[CreationQuery, Query()], key: IdempotencyKey = None
) -> Response:
    """Start a study, with its own copy of a recipe's or a sample's points as its first runs."""
    service = service_of(request)
    study_id = await service.pool.run(study_starts.create, body, key, query.reuse)
    view = await _after_jobs(request, study_id, query.wait)
    return study_views.answer_posted(view, is_done=view.runs.total > 0)


@router.get("/studies", response_model=StudyPage)
def list_studies(request: Request, query: Annotated[StudyListQuery, Query()]) -> Response:
    """List studies, newest first. With `search`, the most relevant come first."""
    backend = service_of(request).backend
    forecast, page, cursor = Forecast(backend.store), StudyPage(studies=[], next=None), 0
    entries: Iterable[tuple[int, StudyRecord]] = backend.studies.newest(query.cursor)
    if query.search:
        entries = rank_matches(
            backend.studies.newest(), partial(study_views.compute_study_relevance, query.search), query.cursor
        )
    for position, record in entries:
        if len(page.studies) == query.limit:
            page.next = "/studies?" + urlencode(query.model_dump(exclude_defaults=True) | {"cursor": cursor})
            break
        page.studies.append(study_views.describe(backend, record, forecast))
        cursor = position
    return study_views.answer(page)


@router.post("/studies/import", response_model=StudyView, openapi_extra=study_openapi.IMPORT)
async def import_study(
    request: Request, body: bodies.LargeTable, query: Annotated[StudyImportQuery, Query()], key: IdempotencyKey = None
) -> Response:
    """Make a new study from the file of one: an archive, or what `equipoint.Study` keeps."""
    service = service_of(request)
    study_id = await service.pool.run(study_starts.import_study, body[0], key, query.name)
    return study_views.answer_posted(await study_views.show(service, study_id), is_done=True)


@router.get("/studies/{id}", response_model=StudyView)
async def get_study(request: Request, id: StudyId, query: Annotated[StudyQuery, Query()]) -> Response:
    """Show a study: its counts of runs, its job, and whether its goal is met."""
    service = service_of(request)
    view = await _after_jobs(request, id, query.wait)
    is_old = view.goal and view.runs.total and not (view.progress and view.progress.current)
    if is_old and (query.fit or (query.fit is None and not view.runs.pending)):
        try:
            view = await study_views.show(service, id, await service.pool.run(studies.fit_progress, id))
        except EquipointError as error:
            if query.fit or isinstance(error, NotFound):
                raise
            view.warnings.append(f"The goal could not be judged: {error}.")
    return study_views.answer(view)


@router.patch("/studies/{id}", response_model=StudyView, dependencies=NO_QUERY, openapi_extra=study_openapi.CHANGES)
async def update_study(request: Request, id: StudyId, body: bodies.Json, key: IdempotencyKey = None) -> Response:
    """Change a study's name, labels or goal, or rename its outputs. Null removes the labels or the goal."""
    service = service_of(request)
    changes = await service.perform(len(body) > bodies.SMALL, studies.parse_changes, body)
    await service.perform(bool(changes.rename), studies.amend, id, changes, key)
    return study_views.answer(await study_views.show(service, id))


@router.delete("/studies/{id}", status_code=204, response_class=Response, dependencies=NO_QUERY)
def delete_study(request: Request, id: StudyId) -> None:
    """Delete a study with its results, and stop its job."""
    studies.delete(service_of(request).backend, id)


@router.post("/studies/{id}/cancel", response_model=StudyView, dependencies=NO_QUERY)
async def cancel_study(request: Request, id: StudyId) -> Response:
    """Stop the jobs that make a study's first or next runs, if it has any. Its runs and results stay."""
    service = service_of(request)
    await run_in_threadpool(service.backend.study_jobs.cancel, id)
    return study_views.answer(await study_views.show(service, id))


@router.get("/studies/{id}/archive", response_class=Response, responses=study_openapi.FILE, dependencies=NO_QUERY)
async def export_study(request: Request, id: StudyId) -> Response:
    """Give the whole study as one file, which `equipoint.Study` opens and `POST /studies/import` takes."""
    name, content = await service_of(request).pool.run(studies.archive, id)
    headers = study_views.NO_STORE | attachment(f"{name}.study")
    return Response(content, headers=headers, media_type=study_openapi.FILE_TYPE)


async def _after_jobs(request: Request, study_id: str, seconds: float) -> StudyView:
    """The study once its jobs have ended, or as it stands after `seconds`."""
    service, deadline = service_of(request), time.monotonic() + seconds
    view = await study_views.show(service, study_id)
    if view.job is None and not view.runs.total:
        await service.pool.run(study_starts.queue_first_runs, study_id)
    elif view.job is None or not seconds:
        return view
    for job in await run_in_threadpool(service.backend.study_jobs.of, study_id):
        await wait_for_job(request, job.id, deadline - time.monotonic())
    return await study_views.show(service, study_id)
