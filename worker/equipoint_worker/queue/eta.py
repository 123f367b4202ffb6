"""When each job will end, and what keeps one from starting."""

import heapq
from collections import deque
from functools import cached_property

import redis

from equipoint_worker.store import leases, reports, timings
from equipoint_worker.store.connection import check_writable, explain_redis
from equipoint_worker.store.records import QUEUE_NAMES, SampleRecord
from equipoint_worker.store.samples import Store


class Forecast:
    """One reading of the queues, made when first needed."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @cached_property
    def _workers(self) -> list[leases.WorkerInfo]:
        return leases.alive(self._store)

    @cached_property
    def _seconds_per_work(self) -> dict[str | None, float]:
        """By worker, and under None for one that is not known."""
        devices = {None: None} | {worker.name: worker.device for worker in self._workers}
        return {name: timings.seconds_per_work(self._store, device) for name, device in devices.items()}

    @cached_property
    def _ends(self) -> dict[str | None, float]:
        """Play the queues forward, and return the seconds until each training key is trained."""
        running = self._store.tagged("status=running")
        ends: dict[str | None, float] = {record.training_key: self._remaining(record) for record in running}
        busy_until = {record.worker: ends[record.training_key] for record in running}
        queued = self._store.tagged("status=queued")
        queues = {name: deque(record for record in queued if record.queue == name) for name in QUEUE_NAMES}

        # A heap of the workers, by the time at which each is next free.
        free = sorted((busy_until.get(worker.name, 0.0), worker.name, worker.queues) for worker in self._workers)
        while free:
            start, worker, queue_names = heapq.heappop(free)
            queue = next((queues[name] for name in queue_names if queues[name]), None)
            if queue is None:
                continue
            record = queue.popleft()
            end = ends.setdefault(record.training_key, start + self._duration(record, worker))
            heapq.heappush(free, (max(start, end), worker, queue_names))
        return ends

    def _remaining(self, record: SampleRecord) -> float:
        reported = reports.latest(self._store, record).eta_seconds
        return self._duration(record, record.worker) if reported is None else reported

    def _duration(self, record: SampleRecord, worker: str | None) -> float:
        return record.work * self._seconds_per_work.get(worker, self._seconds_per_work[None])

    def eta(self, record: SampleRecord) -> float:
        """With no worker to take the job, this is the time that it will need once one does."""
        if record.status == "running":
            return self._remaining(record)
        return self._ends.get(record.training_key, self._duration(record, None))

    def warnings(self, record: SampleRecord) -> list[str]:
        if record.active and self._fault:
            return [self._fault]
        if record.status == "queued" and not self._workers:
            return ["no worker is alive, so this job cannot start; run `equipoint worker` with the same REDIS_URL"]
        return []

    @cached_property
    def _fault(self) -> str | None:
        try:
            check_writable(self._store.redis)
        except redis.ResponseError as error:
            return str(explain_redis(error))
        return None
