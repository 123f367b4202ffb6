"""A job's life: submitted, claimed by a worker, then finished, failed, cancelled or handed back.

The sample's record is the truth, and an entry in a queue only tells a worker to look at it. Each attempt at a job has
an id of its own, and may change the record only while the record holds that id: so a superseded attempt never writes.

Jobs with one `training_key` are equivalent: they differ at most in names and bounds. Only one of them is trained.
The others follow it, with no attempt, and then adopt its points.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic_core import to_json

from equipoint.errors import Cancelled, Conflict, EquipointError, QueueFull, TrainingFailed
from equipoint.recipes.point_set import PointSet
from equipoint.training.job import TrainingJob
from equipoint_worker.queue.queues import Queues
from equipoint_worker.store import leases
from equipoint_worker.store.records import Failure, SampleRecord, key, missing, new_attempt_id
from equipoint_worker.store.samples import Decision, Store

SHORT_WORK = 5.0  # estimated seconds, up to which a job goes to the short queue
MAX_DEATHS = 2  # one may be bad luck, but a job that kills two workers would kill more
MAX_OUTAGES = 10  # seldom the job's doing, but one that takes the whole machine down must not do so for ever
_NO_ATTEMPT: dict[str, Any] = {"attempt_id": None, "queue": None, "worker": None, "boot": None}


class Jobs:
    def __init__(self, store: Store, max_queued: float = float("inf")) -> None:
        self.store, self.max_queued = store, max_queued
        self.queues = Queues(store.redis)

    def submit(self, job: TrainingJob) -> SampleRecord:
        """Queue the job, unless an equal one is stored or on its way."""

        def check(old: SampleRecord | None) -> SampleRecord | None:
            """Refuse before a parent's rows are sent to Redis."""
            if not _standing(old):
                self._admit(job.size + self.store.room_for(job.data_set))
            return old

        if known := _standing(self._change(job.id, check)):
            return known
        head, arrays = job.dump()
        about = to_json(head)
        with self.store.staged(arrays) as (blob, size), self.store.staged_table(job.data_set) as table:
            size += job.size + len(about)
            fresh = _record(job, job.training_key, status="queued", blob=blob, size=size, work=job.work, table=table)

            def decide(old: SampleRecord | None) -> SampleRecord:
                if known := _standing(old):
                    return known
                self._admit(size + self.store.room_for(job.data_set))
                return self._placed(fresh)

            return self._change(job.id, decide, about) or fresh

    def enqueue(self, fresh: SampleRecord, about: bytes) -> SampleRecord:
        """Queue a job that brings no arrays, unless it is on its way."""

        def decide(old: SampleRecord | None) -> SampleRecord:
            if old and old.active:
                return old
            self._admit(fresh.size)
            return self._placed(fresh)

        return self._change(fresh.id, decide, about) or fresh

    def add(self, sample: PointSet, training_key: str | None = None) -> SampleRecord:
        """Store a sample that needed no training."""
        self.store.check_room(
            0 if self.store.record(sample.id) else sample.points.nbytes + self.store.room_for(sample.data_set)
        )
        with self.store.staged_sample(sample) as (fields, about):
            fresh = _record(sample, training_key, **fields)

            def decide(old: SampleRecord | None) -> SampleRecord:
                if old and old.status == "finished":
                    return old
                self.store.check_room(fresh.size - (old.size if old else 0) + self.store.room_for(sample.data_set))
                return fresh

            record = self._change(sample.id, decide, about) or fresh
        self.store.redis.ping()  # Redis takes the write that fills its disk, and complains only at the next command
        return record

    def cancel(self, sample_id: str) -> SampleRecord:
        """Stop a queued or running job. A sample that has ended is left as it is."""

        def decide(old: SampleRecord | None) -> SampleRecord:
            if old is None:
                raise missing(sample_id)
            if old.status == "cancelled":
                raise Cancelled(f"sample {sample_id} is already cancelled")
            if not old.active:
                raise Conflict(f"sample {sample_id} has already {old.status}, and is left as it is")
            return self._ended(old, status="cancelled")

        cancelled = self._change(sample_id, decide)
        assert cancelled
        return cancelled

    def remove(self, sample_id: str) -> None:
        """Cancel the job, or delete the sample once it has ended."""

        def decide(old: SampleRecord | None) -> SampleRecord | None:
            if old is None:
                raise missing(sample_id)
            return self._ended(old, status="cancelled") if old.active else None

        self._change(sample_id, decide)

    def claim(self, sample_id: str, attempt_id: str, worker: str) -> SampleRecord | None:
        """Return the running record, or None where the job was cancelled or superseded."""

        def decide(old: SampleRecord | None) -> SampleRecord | None:
            if old is None or old.attempt_id != attempt_id or old.worker:
                return old
            return old.but(status="running", worker=worker, boot=self.store.boot())

        record = self._change(sample_id, decide)
        return record if record and (record.attempt_id, record.worker) == (attempt_id, worker) else None

    def save_checkpoint(self, attempt: SampleRecord, state: bytes) -> None:
        with self.store.staged({"state": np.frombuffer(state, np.uint8)}) as (blob, _):
            self._amend(attempt, lambda old: old.but(checkpoint=blob))

    def finish(self, attempt: SampleRecord, sample: PointSet) -> SampleRecord | None:
        with self.store.staged_sample(sample) as (fields, about):
            return self._amend(attempt, lambda old: self._ended(old, **fields), about)

    def finish_for_study(self, attempt: SampleRecord) -> SampleRecord | None:
        return self._amend(attempt, lambda old: self._ended(old, status="finished"))

    def fail(self, attempt: SampleRecord, error: EquipointError) -> SampleRecord | None:
        return self._amend(attempt, lambda old: self._failed(old, error))

    def hand_back(self, attempt: SampleRecord, death: str | None = None, outage: bool = False) -> SampleRecord | None:
        """Queue the job again, with its checkpoint. `death` says how its worker died, if it died alone."""

        def decide(old: SampleRecord) -> SampleRecord:
            old = old.but(deaths=old.deaths + bool(death), outages=old.outages + outage)
            if old.deaths >= MAX_DEATHS:
                cause = f"its worker died twice; the last one {death}"
            elif old.outages >= MAX_OUTAGES:
                cause = f"the whole service went down {MAX_OUTAGES} times while it ran"
            else:
                return self._placed(old)
            return self._failed(old, TrainingFailed(f"{cause}; try a smaller `n` or `d`, or a worker with more memory"))

        record = self._amend(attempt, decide)
        if record:
            self.queues.drop(attempt.attempt_id)
        return record

    def wake_followers(self, training_key: str | None) -> None:
        """Give an attempt to the samples that followed an equivalent job, if that has ended."""
        for follower in self.store.tagged(f"following={training_key}"):
            if self._amend(follower, self._placed) is None:
                break

    def retire_worker(self, name: str) -> None:
        self.queues.forget_worker(name)
        leases.release(self.store, name)

    def _admit(self, size: int) -> None:
        if self.store.count("status=queued") >= self.max_queued:
            raise QueueFull(f"{self.max_queued:,} queued jobs are the limit (EQUIPOINT_MAX_QUEUED); try again later")
        self.store.check_room(size)

    def _placed(self, record: SampleRecord) -> SampleRecord:
        """Return the record queued: with a new attempt, or with none behind an equivalent job that has one."""
        record = record.but(status="queued", **_NO_ATTEMPT)
        trained = self.store.trained(record.training_key)
        if not trained and any(other.id != record.id for other in self.store.tagged(f"training={record.training_key}")):
            return record
        queue = "short" if trained or record.work <= SHORT_WORK else "long"
        return record.but(attempt_id=new_attempt_id(record.id), queue=queue)

    def _ended(self, record: SampleRecord, **fields: Any) -> SampleRecord:
        emptied = dict.fromkeys(("blob", "checkpoint", "table")) | {
            "size": self.store.redis.strlen(key("about", record.id))
        }
        return record.but(**_NO_ATTEMPT | emptied | fields)

    def _failed(self, record: SampleRecord, error: EquipointError) -> SampleRecord:
        return self._ended(record, status="failed", error=Failure(detail=str(error), code=type(error).__name__))

    def _amend(
        self, seen: SampleRecord, amend: Callable[[SampleRecord], SampleRecord], about: bytes | None = None
    ) -> SampleRecord | None:
        """Change a record only if it is still at the attempt that was `seen`. Return it if it changed."""

        def decide(old: SampleRecord | None) -> SampleRecord | None:
            if old and old.active and (old.status, old.attempt_id) == (seen.status, seen.attempt_id):
                return amend(old)
            return old

        old, new = self.store.change(seen.id, decide, about)
        self._follow_up(old, new)
        return new if new != old else None

    def _change(self, sample_id: str, decide: Decision, about: bytes | None = None) -> SampleRecord | None:
        old, new = self.store.change(sample_id, decide, about)
        self._follow_up(old, new)
        return new

    def _follow_up(self, old: SampleRecord | None, new: SampleRecord | None) -> None:
        """Bring the queues in line with a change. Recovery makes up for a process that dies before it gets here."""
        if new is None or new == old:
            return
        if old and old.status == "queued" and old.attempt_id != new.attempt_id:
            self.queues.drop(old.attempt_id)
        if new.attempt_id and new.queue and (old is None or old.attempt_id != new.attempt_id):
            retried = bool(old and old.attempt_id)  # so it has waited its turn already
            self.queues.push(new.queue, new.id, new.attempt_id, at_front=retried)
        if not new.active:
            self.wake_followers(new.training_key)


def _standing(record: SampleRecord | None) -> SampleRecord | None:
    """Return the record if it makes a new job needless."""
    return record if record and record.status not in ("failed", "cancelled") else None


def _record(source: TrainingJob | PointSet, training_key: str | None, **fields: Any) -> SampleRecord:
    recipe = source.recipe.model_dump(include={"d", "n", "potential"})
    return SampleRecord(id=source.id, training_key=training_key, **recipe, **fields)
