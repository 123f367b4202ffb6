"""Watches training: publishes progress, keeps checkpoints, and stops a job that is no longer ours."""

import time
from collections.abc import Callable
from contextlib import suppress

import redis

from equipoint.common.arrays import Array
from equipoint.errors import Cancelled, Unavailable
from equipoint_worker.queue.jobs import Jobs
from equipoint_worker.store import reports, timings
from equipoint_worker.store.records import SampleRecord

# Reports start often, so that a short job is seen to move, and grow rarer, so that a long one loses little time.
FIRST_INTERVAL = 0.1  # seconds
LONGEST_INTERVAL = 0.4
INTERVAL_GROWTH = 1 / 50  # for each second of training

LEAST_EXPECTED_SECONDS = 1e-3  # a job of no work must not divide by zero


class Reporter:
    """Training goes on while Redis is away."""

    def __init__(self, jobs: Jobs, attempt: SampleRecord, device: str) -> None:
        self._jobs, self._attempt = jobs, attempt
        expected = attempt.work * timings.seconds_per_work(jobs.store, device)
        self._expected_seconds = max(expected, LEAST_EXPECTED_SECONDS)
        self._began = time.monotonic()
        self._due = self._began + FIRST_INTERVAL
        self._first_step: tuple[float, float] | None = None  # its time and progress, which are past the set-up

    def progress(self, fraction: float, preview: Callable[[], Array]) -> None:
        now = time.monotonic()
        self._first_step = self._first_step or (now, fraction)
        if now < self._due:
            return
        first_time, first_fraction = self._first_step
        speed = self._speed(now - first_time, max(fraction - first_fraction, 0))
        points = preview().round(reports.PREVIEW_DECIMALS).tolist()
        report = reports.Report(progress=fraction, eta_seconds=(1 - fraction) / speed, preview=points)
        with suppress(redis.RedisError):
            if not reports.publish(self._jobs.store, self._attempt, report):
                raise Cancelled("the job was cancelled or superseded")
        interval = FIRST_INTERVAL + INTERVAL_GROWTH * (now - self._began)
        self._due = time.monotonic() + min(interval, LONGEST_INTERVAL)

    def checkpoint(self, state: bytes) -> None:
        with suppress(redis.RedisError, Unavailable):
            self._jobs.save_checkpoint(self._attempt, state)

    def _speed(self, seconds: float, done: float) -> float:
        """Return progress per second. The estimate counts as a short measurement, and fades as the real one grows."""
        prior_done = timings.PRIOR_SECONDS / self._expected_seconds
        return (done + prior_done) / (seconds + timings.PRIOR_SECONDS)
