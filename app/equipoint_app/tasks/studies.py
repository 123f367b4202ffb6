"""The calls on a study that exists. Each hands a request to the study's `Ledger`."""

from collections.abc import Mapping
from typing import Any

from equipoint.io.imports import read_points
from equipoint.local.estimates import estimate_options
from equipoint.recipes.identity import digest
from equipoint.recipes.request import space_of
from equipoint.studies import starts
from equipoint.studies.receipts import Receipt
from equipoint.studies.records import StudyRecord
from equipoint.studies.requests import (
    ClaimRequest,
    ModelRequest,
    NextRequest,
    RemovalRequest,
    RenewalRequest,
    ResultsRequest,
    StudyChanges,
)
from equipoint.studies.run_ranges import parse_run_ranges
from equipoint_app.estimates import StudyPredictions, named_predictions, typed_options
from equipoint_app.parsing import merged, parse_json, parse_object
from equipoint_app.schemas import OptionsQuery
from equipoint_app.study_schemas import (
    PredictBody,
    RemovalQuery,
    ResultsQuery,
    RunsQuery,
)
from equipoint_app.tasks.backend import Backend
from equipoint_app.tasks.estimates import OPTIONS, check_prediction_count, encoded
from equipoint_worker.queue.study_jobs import StudyOrder
from equipoint_worker.store.records import SampleRecord
from equipoint_worker.store.studies import INDEX_BYTES

RUN_BYTES, COORDINATE_BYTES = (
    INDEX_BYTES + 60,
    2 * 25,
)  # the most that a pending run takes, and each input in both its frames


def reserved_bytes(record: StudyRecord, runs: int) -> int:
    return runs * (RUN_BYTES + COORDINATE_BYTES * len(record.columns))


def parse_changes(_: Backend, body: bytes) -> StudyChanges:
    return StudyChanges.parse(parse_object(body))


def amend(backend: Backend, study_id: str, changes: StudyChanges, key: str | None) -> None:
    backend.ledger(study_id, whole=bool(changes.rename)).amend(changes, key)


def remove_runs(backend: Backend, study_id: str, query: RemovalQuery) -> None:
    backend.ledger(study_id, whole=True).remove_runs(RemovalRequest(runs=parse_run_ranges(query.run, "run")))


def delete(backend: Backend, study_id: str) -> None:
    backend.study_jobs.remove(study_id)
    backend.studies.delete(study_id)


def runs(backend: Backend, study_id: str, query: RunsQuery) -> bytes:
    return backend.ledger(study_id, whole=True).runs(query.status, query.offset, query.limit).as_file(query.format)


def record_results(backend: Backend, study_id: str, body: bytes, is_json: bool, query: ResultsQuery) -> Receipt:
    fields = _results_in(parse_json(body)) if is_json else {"values": body}
    request = ResultsRequest.parse(merged(fields, query.model_dump(exclude={"sheet"}, exclude_none=True)))
    return backend.ledger(study_id, whole=request.add).record_results(request, query.sheet)


def _results_in(body: Any) -> dict[str, Any]:
    """The table may be the whole body. Then a switch beside its columns must not pass for an output."""
    if not isinstance(body, Mapping):
        return {"values": body}
    if body.keys() & {"values", *ResultsRequest.aliases()}:
        return dict(body)
    switches = {name: body[name] for name in ("replace", "add") if isinstance(body.get(name), bool)}
    return {"values": {name: column for name, column in body.items() if name not in switches}} | switches


def claim(backend: Backend, study_id: str, request: ClaimRequest, key: str | None) -> bytes:
    return backend.ledger(study_id).claim(request, key).as_file("json")


def renew(backend: Backend, study_id: str, body: bytes) -> list[int]:
    return backend.ledger(study_id).renew(RenewalRequest.parse(parse_object(body)))


def register_model(backend: Backend, study_id: str, body: bytes) -> None:
    backend.ledger(study_id).register_model(ModelRequest.parse(parse_object(body)))


def order_for(backend: Backend, study_id: str, request: NextRequest, key: str | None) -> StudyOrder:
    """Requests that should add one batch between them share a key, and so a job."""
    if key is None and request.after is None:
        return StudyOrder(key=starts.new_id(), next=request)
    if key:
        return StudyOrder(key=digest({"key": key}), next=request)
    # After a removal, the study can return to an earlier total; the same `after` then requests a new batch.
    removed_count = backend.ledger(study_id).summary().removed_count
    return StudyOrder(key=digest(request.model_dump() | {"removed_count": removed_count}), next=request)


def added_runs(backend: Backend, study_id: str, order: StudyOrder) -> bytes | None:
    """The answer to an order, once it needs no job."""
    assert order.next
    settled = backend.ledger(study_id).settled(order.next, order.key)
    return None if settled is None else settled.as_file("json")


def queue_next(backend: Backend, study_id: str, order: StudyOrder) -> SampleRecord:
    assert order.next
    ledger = backend.ledger(study_id, whole=True)
    work, record, n = ledger.choosing_work(order.next), ledger.summary(), order.next.n
    return backend.study_jobs.submit(record, order, n, work, reserved_bytes(record, n))


def fit_progress(backend: Backend, study_id: str) -> StudyRecord:
    """The record with its goal's progress, even where a full store cannot keep that."""
    ledger = backend.ledger(study_id, whole=True)
    record, progress = ledger.summary(), ledger.progress()
    return record.with_progress(progress) if progress else record


def estimate(backend: Backend, study_id: str, query: OptionsQuery) -> bytes:
    options = estimate_options(**typed_options(query.model_dump(include=OPTIONS)))
    return encoded(backend.ledger(study_id, whole=True).estimate(options), query)


def predict(backend: Backend, study_id: str, body: bytes, is_json: bool) -> StudyPredictions:
    ledger = backend.ledger(study_id, whole=True)
    given = parse_json(body) if is_json else body
    if isinstance(given, Mapping):
        given = PredictBody.parse(given).points
    points = read_points(given, space_of(ledger.recipe()), "points")  # refused before the long fit
    check_prediction_count(len(points), len(ledger.summary().outputs), "points", "send fewer")
    return named_predictions(ledger.estimate(estimate_options()).predict(points))


def report(backend: Backend, study_id: str) -> bytes:
    return backend.ledger(study_id, whole=True).report()


def archive(backend: Backend, study_id: str) -> tuple[str, bytes]:
    """Return the study's name too."""
    ledger = backend.ledger(study_id, whole=True)
    return ledger.summary().name, ledger.archive()
