"""RQ's two queues. They hold attempts: each is an RQ job, whose id is the attempt's and whose argument the sample's."""

from contextlib import suppress

import redis
from rq import Queue, Worker
from rq.exceptions import InvalidJobOperation, NoSuchJobError
from rq.executions import WORKER_EXECUTIONS_KEY_TEMPLATE
from rq.job import Job
from rq.serializers import JSONSerializer

from equipoint_worker.store.records import QUEUE_NAMES, QueueName

FAILED_JOB_SECONDS = 600  # that RQ keeps a job which raised; the sample's record holds the outcome


class Queues:
    def __init__(self, connection: redis.Redis) -> None:
        self._redis = connection
        self._queues = {name: Queue(f"equipoint-{name}", connection, serializer=JSONSerializer) for name in QUEUE_NAMES}

    def __getitem__(self, name: QueueName) -> Queue:
        return self._queues[name]

    def lengths(self) -> dict[str, int]:
        return {name: len(queue) for name, queue in self._queues.items()}

    def waiting(self) -> set[str]:
        """Return the ids of the attempts that no worker has taken."""
        return {attempt_id for queue in self._queues.values() for attempt_id in queue.get_job_ids()}

    def taken_by(self, worker: str) -> str | None:
        """Return the id of the attempt that the worker is running, whether or not its record still wants it."""
        for execution in self._redis.smembers(WORKER_EXECUTIONS_KEY_TEMPLATE.format(worker)):
            assert isinstance(execution, bytes)
            return execution.decode().partition(":")[0]
        return None

    def push(self, name: QueueName, sample_id: str, attempt_id: str, at_front: bool) -> None:
        self._queues[name].enqueue_call(
            "attempt",  # RQ requires a function name; the consumer's job class never imports it
            [sample_id],
            job_id=attempt_id,
            at_front=at_front,
            timeout=-1,
            result_ttl=0,
            failure_ttl=FAILED_JOB_SECONDS,
        )

    def drop(self, attempt_id: str | None) -> None:
        if attempt_id:
            with suppress(NoSuchJobError, InvalidJobOperation):
                Job.fetch(attempt_id, self._redis, JSONSerializer).delete()

    def forget_worker(self, worker: str) -> None:
        self._redis.delete(Worker.redis_worker_namespace_prefix + worker)
