"""Tells when a worker must be killed: it trains on after its job was cancelled, or it has stalled."""

import time

from equipoint_worker.queue.jobs import Jobs
from equipoint_worker.store import reports
from equipoint_worker.store.records import sample_id_of

CHECK_SECONDS = 0.2
LONGEST_GAP = 10 * CHECK_SECONDS  # after a longer one, Redis was away, and the worker could not have reported
CANCEL_GRACE = 1.0  # for a cancelled job to stop between steps, which keeps the process warm
STALL_SECONDS = 600.0  # or twice the job's whole estimated work, if that is more


class Watchdog:
    def __init__(self, jobs: Jobs, worker: str) -> None:
        self._store, self._queues, self._worker = jobs.store, jobs.queues, worker
        self._state: tuple[object, ...] = ()
        self._changed = self._checked = time.monotonic()
        self.stall: str | None = None  # how the worker stalled, once it has

    def must_kill(self) -> bool:
        """Call this every `CHECK_SECONDS`."""
        self._store.redis.ping()  # fails on a full disk too, while which a worker can only wait
        attempt_id = self._queues.taken_by(self._worker)
        record = self._store.record(sample_id_of(attempt_id)) if attempt_id else None
        wanted = record is not None and record.attempt_id == attempt_id
        quiet = self._seconds_unchanged(attempt_id, wanted, reports.unparsed(self._store, attempt_id))

        if record and wanted and quiet > max(STALL_SECONDS, 2 * record.work):
            self.stall = f"made no progress for {quiet:.0f} s"
        concluded = record is not None and record.status in ("finished", "failed")
        abandoned = attempt_id is not None and not wanted and not concluded
        return self.stall is not None or (abandoned and quiet > CANCEL_GRACE)

    def _seconds_unchanged(self, *state: object) -> float:
        now = time.monotonic()
        if state != self._state or now - self._checked > LONGEST_GAP:
            self._state, self._changed = state, now
        self._checked = now
        return now - self._changed
