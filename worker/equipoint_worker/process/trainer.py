"""Runs one attempt at a job after another, inside the worker process: claim it, train, and store the outcome."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import redis

from equipoint.errors import Cancelled, EquipointError, NotFound, StoreFull, TrainingFailed, Unavailable
from equipoint.recipes.point_set import PointSet
from equipoint.training import train
from equipoint.training.device_selection import select_device
from equipoint.training.job import TrainingJob
from equipoint_worker.process.reporter import Reporter
from equipoint_worker.process.study_work import add_runs
from equipoint_worker.queue.jobs import SHORT_WORK, Jobs
from equipoint_worker.store import timings
from equipoint_worker.store.blobs import Blob
from equipoint_worker.store.connection import RETRY_SECONDS, explain_redis, logging_denials
from equipoint_worker.store.records import SampleRecord

Outcome = PointSet | Literal["added"] | EquipointError | None  # a study's job adds its runs itself; None hands back

log = logging.getLogger("equipoint.jobs")


@dataclass(frozen=True)
class Trainer:
    jobs: Jobs
    worker: str
    device: str

    def run(self, sample_id: str, attempt_id: str) -> None:
        began = time.monotonic()
        attempt = _patiently(lambda: self.jobs.claim(sample_id, attempt_id, self.worker))
        if attempt is None:
            return
        must_restart = False
        try:
            with logging_denials():
                outcome: Outcome = self._serve_study(attempt) if attempt.study else self._train(attempt)
        except (redis.RedisError, NotFound, Cancelled):
            outcome = None  # a hand-back changes nothing if the job is no longer ours
        except EquipointError as error:
            outcome = error.with_traceback(None)
        except MemoryError:
            outcome = TrainingFailed("the worker ran out of memory; try a smaller `n` or `d`")
        except Exception as error:
            log.exception("job sample=%s met a fault", sample_id)
            must_restart = True  # a CUDA fault, for one, would fail every later job
            outcome = TrainingFailed(f"training met a fault ({type(error).__name__}); the worker's log has the details")
        record = _patiently(lambda: self._conclude(attempt, outcome))
        status = record.status if record else "dropped"
        log.info("job sample=%s %s %.3fs device=%s", sample_id, status, time.monotonic() - began, self.device)
        if must_restart:
            self.jobs.queues.drop(attempt_id)
            os._exit(1)  # the supervisor starts a fresh process

    def _train(self, attempt: SampleRecord) -> PointSet | None:
        store = self.jobs.store
        job = TrainingJob.load(store.about(attempt.id), dict(store.arrays(attempt)))
        if equivalent := store.trained(attempt.training_key):
            return job.adopt(store.load(equivalent))
        if attempt.queue == "short" and attempt.work > SHORT_WORK:
            return None  # it was short only thanks to an equivalent sample, which has been deleted
        device = select_device(self.device, job.resolved, job.frozen).name
        sample = train(job, device, Reporter(self.jobs, attempt, device), self._checkpoint(attempt))
        timings.learn(store, device, sample.seconds, attempt.work)
        return sample

    def _serve_study(self, attempt: SampleRecord) -> Outcome:
        try:
            add_runs(
                self.jobs, attempt, self.device, Reporter(self.jobs, attempt, self.device), self._checkpoint(attempt)
            )
        except Unavailable:  # Redis takes no writes just now
            return None
        return "added"

    def _checkpoint(self, attempt: SampleRecord) -> bytes | None:
        if not attempt.checkpoint:
            return None
        log.info("job sample=%s resumes from its checkpoint", attempt.id)
        return Blob(self.jobs.store.redis, attempt.checkpoint).array("state").tobytes()

    def _conclude(self, attempt: SampleRecord, outcome: Outcome) -> SampleRecord | None:
        if outcome is None:
            return self.jobs.hand_back(attempt)
        if isinstance(outcome, EquipointError):
            return self.jobs.fail(attempt, outcome)
        if outcome == "added":
            return self.jobs.finish_for_study(attempt)
        try:
            return self.jobs.finish(attempt, outcome)
        except redis.OutOfMemoryError as error:
            return self.jobs.fail(attempt, explain_redis(error))
        except MemoryError:
            return self.jobs.fail(attempt, TrainingFailed("the worker ran out of memory while it stored the set"))


def _patiently(change: Callable[[], SampleRecord | None]) -> SampleRecord | None:
    """Hours of training are worth holding on to until Redis is back, or its disk has room again."""
    while True:
        with suppress(redis.RedisError, Unavailable, StoreFull), logging_denials():
            return change()
        time.sleep(RETRY_SECONDS)
