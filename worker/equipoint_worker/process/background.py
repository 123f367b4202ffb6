"""The background work of one `serve` or `worker` command: its supervisors and the recovery of lost jobs."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from equipoint_worker.process.supervisor import Supervisor
from equipoint_worker.queue.jobs import Jobs
from equipoint_worker.queue.recovery import Recovery
from equipoint_worker.store.connection import connect
from equipoint_worker.store.records import QUEUE_NAMES, QueueName
from equipoint_worker.store.samples import Store


@contextmanager
def background_work(url: str, device: str, workers: int, short_worker: bool, lease: float) -> Iterator[None]:
    """Run `workers` that take any job, long ones first, and one that is kept free for short jobs."""
    queues_by_worker: list[list[QueueName]] = [list(QUEUE_NAMES)] * workers
    if short_worker:
        queues_by_worker.append(["short"])
    stop, faults = threading.Event(), list[Exception]()

    def perform(duty: Callable[[threading.Event], None]) -> None:
        """A command with no supervisor or recovery would look alive and do nothing, so it stops."""
        try:
            duty(stop)
        except Exception as fault:
            faults.append(fault)
            os.kill(os.getpid(), signal.SIGTERM)

    with connect(url) as connection:
        jobs = Jobs(Store(connection))
        supervisors = [Supervisor(jobs, url, device, queue_names, lease) for queue_names in queues_by_worker]
        duties = [Recovery(jobs, lease).run, *(supervisor.run for supervisor in supervisors)]
        threads = [threading.Thread(target=perform, args=[duty]) for duty in duties]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()
            if faults:
                raise faults[0]
