"""Make a study in the service, or find the one that an earlier request made."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from itertools import count

from equipoint.common.text import listed
from equipoint.errors import Conflict, InvalidInput, NotFound, QueueFull, StoreFull
from equipoint.recipes.identity import digest
from equipoint.recipes.point_set import PointSet
from equipoint.studies import starts
from equipoint.studies.idempotency import KEY_HEADER
from equipoint.studies.records import StudyRecord
from equipoint.studies.requests import StudyRequest
from equipoint.studies.storage import Change
from equipoint.training.job import TrainingJob
from equipoint_app.parsing import parse_object
from equipoint_app.tasks import recipes
from equipoint_app.tasks.backend import Backend
from equipoint_app.tasks.studies import reserved_bytes
from equipoint_worker.queue.study_jobs import FIRST, StudyOrder


def create(backend: Backend, body: bytes, key: str | None, reuse: bool) -> str:
    """Return the study's id."""
    request = StudyRequest.parse(parse_object(body))

    def found(study_id: str) -> Change:
        return starts.founding(request, _source(backend, request), study_id)

    if reuse:
        if key:
            raise InvalidInput("has no use with `reuse`, which is safe to repeat; leave it out", KEY_HEADER)
        study_id, is_new = _by_name(backend, request, found)
    else:
        study_id, is_new = _by_key(backend, key, digest(request.as_json()), found)
    try:
        queue_first_runs(backend, study_id)
    except (QueueFull, StoreFull):
        if is_new:
            backend.studies.delete(study_id)
        raise
    return study_id


def import_study(backend: Backend, body: bytes, key: str | None, name: str | None) -> str:
    backend.make_room(len(body))
    asked = digest({"name": name, "file": hashlib.sha256(body).hexdigest()})
    return _by_key(backend, key, asked, lambda study_id: starts.imported(body, study_id, name))[0]


def queue_first_runs(backend: Backend, study_id: str) -> None:
    """Unless the study has them. This also mends one whose API process was killed before it queued the job."""
    ledger = backend.ledger(study_id)
    record = ledger.summary()
    if not record.runs.total and (job := ledger.first_job()):
        order, n = StudyOrder(key=FIRST), job.resolved.n
        backend.study_jobs.submit(record, order, n, job.work, job.size + reserved_bytes(record, n))


def id_for_name(name: str, attempt: int = 0) -> str:
    return digest({"name": name, "attempt": attempt})


def _by_key(backend: Backend, key: str | None, asked: str, found: Callable[[str], Change]) -> tuple[str, bool]:
    """Return the study's id, and whether it is new. A key gives the id, so that only one study can have it."""
    study_id = digest({"key": key}) if key else starts.new_id()
    while (record := backend.studies.record(study_id)) is None:
        first = found(study_id)
        if backend.studies.create(replace(first, record=first.record.but(request_digest=asked))):
            return study_id, True
    if record.request_digest != asked:
        raise InvalidInput("was used for another request; use a new key for each study", KEY_HEADER)
    return study_id, False


def _by_name(backend: Backend, request: StudyRequest, found: Callable[[str], Change]) -> tuple[str, bool]:
    """The name gives the id, so that callers who race make one study. A renamed study may still have that id."""
    record = _named(backend, request.name)
    if record is None and not request.sample and not request.recipe.as_json():
        raise NotFound(f"there is no study {request.name!r}, and {starts.NEEDS_RUNS}", "name")
    attempts = count()
    while record is None:
        study_id = id_for_name(request.name, next(attempts))
        if backend.studies.record(study_id) is None and backend.studies.create(found(study_id)):
            return study_id, True
        if (holder := backend.studies.record(study_id)) and holder.name == request.name:
            record = holder
    backend.ledger(record.id).reopen(request.model_copy(update={"name": record.name}))
    return record.id, False


def _named(backend: Backend, name: str) -> StudyRecord | None:
    if by_id := backend.studies.record(name):
        return by_id
    records = [record for _, record in backend.studies.newest() if record.name == name]
    if len(records) > 1:
        ids = listed([record.id for record in records], 5)
        raise Conflict(f"{len(records)} studies have this name; rename all but one, or give an id: {ids}", "name")
    return next(iter(records), None)


def _source(backend: Backend, request: StudyRequest) -> PointSet | TrainingJob:
    """The set to copy, or the job that trains one. Either way the study needs no stored sample afterwards."""
    if request.sample:
        return backend.named("sample", request.sample)
    job = recipes.job_for(backend, request.recipe, backend.settings.max_work)
    return recipes.stored_set(backend, job, any_engine=request.engine is None) or job
