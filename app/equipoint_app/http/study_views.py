"""Studies as the API shows them."""

from typing import Any

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from pydantic_core import from_json

from equipoint.studies.records import StudyRecord
from equipoint.studies.storage import RECIPE
from equipoint_app.http.search import compute_relevance
from equipoint_app.http.service import Service
from equipoint_app.http.views import retry_after
from equipoint_app.study_schemas import StudyJob, StudyLinks, StudyView
from equipoint_app.tasks.backend import Backend
from equipoint_worker.queue.eta import Forecast
from equipoint_worker.store import reports
from equipoint_worker.store.records import Failure, SampleRecord

NO_STORE = {"Cache-Control": "no-store"}
CANCELLED = "the training of its first runs was cancelled; delete the study, or post it again with `reuse=true`"


def describe(backend: Backend, record: StudyRecord, forecast: Forecast, recipe: Any = None) -> StudyView:
    job, path = job_at_hand(backend, record), f"/studies/{record.id}"
    status: Any = "ready" if record.runs.total else "queued"
    shown = None
    if job and job.active:
        progress = round(reports.latest(backend.store, job).progress, 4) if job.status == "running" else 0
        status, shown = job.status, StudyJob(n=job.n, progress=progress, eta_seconds=forecast.eta(job))
    elif job and (job.error or (job.status == "cancelled" and not record.runs.total)):
        failure = job.error or Failure(detail=CANCELLED, code="Cancelled")
        status, shown = (
            "failed",
            StudyJob(n=job.n, progress=0, eta_seconds=None, error=failure.detail, code=failure.code),
        )
    links = StudyLinks(self=path, **{name: f"{path}/{name}" for name in ("runs", "estimate", "report", "archive")})
    warnings = record.warnings + (forecast.warnings(job) if job else [])
    fields: dict[str, Any] = dict(record) | {"warnings": warnings}
    return StudyView(**fields, status=status, job=shown, recipe=recipe, links=links)


def compute_study_relevance(search: str, record: StudyRecord) -> int:
    labels = record.labels
    texts = [f"{key}={text}" for key, text in labels.items()] if isinstance(labels, dict) else labels
    return compute_relevance(search, record.name, [*texts, *record.columns], [record.id, record.sample])


def job_at_hand(backend: Backend, record: StudyRecord) -> SampleRecord | None:
    """The oldest that is at work, or else the last to be submitted."""
    jobs = backend.study_jobs.of(record.id)
    return next((job for job in jobs if job.active), jobs[-1] if jobs else None)


async def show(service: Service, study_id: str, fitted: StudyRecord | None = None) -> StudyView:
    def view() -> StudyView:
        with service.backend.studies.storage(study_id).reading() as reading:
            recipe = from_json(reading.part(RECIPE) or b"")
            return describe(service.backend, fitted or reading.record, Forecast(service.store), recipe)

    return await run_in_threadpool(view)


def answer(model: BaseModel) -> Response:
    return Response(model.model_dump_json(), headers=NO_STORE, media_type="application/json")


def answer_posted(view: StudyView, is_done: bool) -> Response:
    response = answer(view)
    response.headers["Location"] = view.links.self
    if not is_done:
        response.status_code = 202
        response.headers["Retry-After"] = retry_after((view.job and view.job.eta_seconds) or 0)
    return response
