"""Finds the jobs that a killed process left behind, and queues them again."""

import logging
import threading
import time

import redis

from equipoint.errors import EquipointError
from equipoint_worker.queue.jobs import Jobs
from equipoint_worker.store import leases
from equipoint_worker.store.records import key

# Both are fractions of a lease.
OUTAGE_GAP = 1 / 2  # a longer gap between two looks means that Redis, or this process, stood still
CLAIM_GRACE = 1 / 4  # for a worker that has taken an attempt from its queue to claim it

log = logging.getLogger("equipoint.jobs")


class Recovery:
    """Every API and worker process runs one. Any number may work at once."""

    def __init__(self, jobs: Jobs, lease: float) -> None:
        self._jobs, self._store, self._lease = jobs, jobs.store, lease
        self._missing_since: dict[str | None, float] = {}  # by the id of a queued attempt that is in no queue

    def run(self, stop: threading.Event) -> None:
        writable_since = last_look = time.monotonic()
        while not stop.wait(self._lease / leases.RENEWALS_PER_LEASE):
            try:
                self._store.redis.set(key("probe", "writable"), 1, ex=60)
                now = time.monotonic()
                if now - last_look > OUTAGE_GAP * self._lease:
                    writable_since = now
                last_look = now
                # While Redis took no writes nobody could renew a lease, so all get time to do so.
                if now - writable_since > self._lease:
                    self._recover_from_dead_workers()
                self._requeue_lost(now)
            except (redis.RedisError, EquipointError):
                writable_since = time.monotonic()

    def _recover_from_dead_workers(self) -> None:
        running = self._store.tagged("status=running")
        workers = leases.holders(self._store)
        for record in running:
            if workers.get(record.worker or ""):
                continue
            outage = record.boot is None or record.boot != self._store.boot()  # in doubt, the job is not to blame
            if self._jobs.hand_back(record, None if outage else "stopped answering", outage):
                log.warning("job sample=%s lost its worker %s", record.id, record.worker)
        for name, worker in workers.items():
            if worker is None:
                self._jobs.retire_worker(name)

    def _requeue_lost(self, now: float) -> None:
        """An attempt is lost when its worker dies between taking it from the queue and claiming it."""
        queued = self._store.tagged("status=queued")
        waiting = self._jobs.queues.waiting() if queued else set()
        lost = [record for record in queued if record.attempt_id and record.attempt_id not in waiting]
        self._missing_since = {record.attempt_id: self._missing_since.get(record.attempt_id, now) for record in lost}
        for record in lost:
            if now - self._missing_since[record.attempt_id] > CLAIM_GRACE * self._lease:
                self._jobs.hand_back(record)
        for training_key in {record.training_key for record in queued if not record.attempt_id}:
            self._jobs.wake_followers(training_key)
