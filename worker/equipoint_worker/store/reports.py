"""What running jobs last reported. A report's key exists for exactly as long as its attempt is running."""

from pydantic import BaseModel

from equipoint_worker.store.records import SampleRecord, key
from equipoint_worker.store.samples import Store

PREVIEW_DECIMALS = 4  # finer than a screen shows


class Report(BaseModel):
    progress: float = 0.0
    eta_seconds: float | None = None
    preview: list[list[float | None]] = []


def publish(store: Store, attempt: SampleRecord, report: Report) -> bool:
    """Return whether the attempt is still running."""
    return bool(store.redis.set(key("live", attempt.attempt_id or ""), report.model_dump_json(), xx=True))


def unparsed(store: Store, attempt_id: str | None) -> bytes | None:
    return store.redis.get(key("live", attempt_id or ""))


def latest(store: Store, record: SampleRecord) -> Report:
    return Report.model_validate_json(unparsed(store, record.attempt_id) or "{}")
