"""RQ's worker loop, which takes attempts from the queues and runs them in this process, so that it stays warm."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import redis
from rq import SimpleWorker
from rq.job import Job
from rq.serializers import JSONSerializer

from equipoint_worker.queue.jobs import Jobs
from equipoint_worker.store.connection import RETRY_SECONDS, logging_denials
from equipoint_worker.store.records import QueueName

IDLE_CHECK_SECONDS = 3  # between looks for a job whose ending Redis lost
WORKER_TTL_SECONDS = IDLE_CHECK_SECONDS + 15  # RQ blocks on empty queues for 15 s less than this
HEARTBEAT_SECONDS = 7 * 86_400  # the lease tells whether a worker lives, so RQ must not give up on a long job

log = logging.getLogger("equipoint.jobs")


def consume(jobs: Jobs, worker: str, queue_names: Sequence[QueueName], run: Callable[[str, str], None]) -> NoReturn:
    """Call `run(sample_id, attempt_id)` for each attempt in the queues, and take from the first queue first."""

    class Attempt(Job):
        def perform(self) -> None:
            """The function that the job names is never imported, so jobs outlast a move of the code."""
            (sample_id,) = self.args
            run(sample_id, self.id)

    logging.getLogger("rq").setLevel(logging.CRITICAL)
    logging.getLogger("rq.worker").setLevel(logging.CRITICAL)
    while True:  # RQ's loop ends when Redis goes away
        with suppress(redis.RedisError), logging_denials():
            _WarmWorker(jobs, worker, queue_names, Attempt).work()
        time.sleep(RETRY_SECONDS)


class _WarmWorker(SimpleWorker):
    max_connection_wait_time = 1.0

    def __init__(self, jobs: Jobs, name: str, queue_names: Sequence[QueueName], job_class: type[Job]) -> None:
        self._jobs = jobs
        super().__init__(
            [jobs.queues[queue_name] for queue_name in queue_names],
            name,
            connection=jobs.store.redis,
            job_class=job_class,
            serializer=JSONSerializer,
            worker_ttl=WORKER_TTL_SECONDS,
            maintenance_interval=IDLE_CHECK_SECONDS,
        )

    def get_heartbeat_ttl(self, *_: Any, **__: Any) -> int:
        return HEARTBEAT_SECONDS

    def _install_signal_handlers(self) -> None:
        """SIGTERM ends the process at once, even inside a kernel, and the supervisor hands the job back."""

    def subscribe(self) -> None:
        """RQ's commands cannot stop a job that runs in the worker itself."""

    def bootstrap(self, *_: Any, **__: Any) -> None:
        self.connection.delete(self.key, self.executions_key)  # left over if Redis went away under the previous loop
        self.register_birth()

    def dequeue_job_and_maintain_ttl(self, *args: Any, **kwargs: Any) -> Any:
        with logging_denials():  # RQ's loop swallows the error
            return super().dequeue_job_and_maintain_ttl(*args, **kwargs)

    def execute_job(self, *args: Any, **kwargs: Any) -> None:
        with logging_denials():
            super().execute_job(*args, **kwargs)

    def run_maintenance_tasks(self) -> None:
        """This runs between jobs. If one still counts as ours, a failover or a restart of Redis lost its ending."""
        super().run_maintenance_tasks()
        self.connection.delete(self.executions_key)
        for record in self._jobs.store.running_on(self.name):
            self._jobs.hand_back(record, outage=True)
            log.warning("job sample=%s handed back: Redis lost its ending", record.id)
