"""Keeps one worker process running.

The supervisor is outside that process, so it can renew its lease during a step of any length, and kill it.
"""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass

import redis

from equipoint.errors import EquipointError, Unavailable
from equipoint_worker import children
from equipoint_worker.process.watchdog import CHECK_SECONDS, Watchdog
from equipoint_worker.queue.jobs import Jobs
from equipoint_worker.store import leases
from equipoint_worker.store.connection import logging_denials
from equipoint_worker.store.leases import WorkerInfo
from equipoint_worker.store.records import QueueName

# The pause before a restart doubles while workers fail to warm up.
FIRST_PAUSE = 0.5  # seconds
LONGEST_PAUSE = 10.0
STOP_GRACE = 2  # seconds between SIGTERM and SIGKILL

log = logging.getLogger("equipoint.jobs")


@dataclass
class Supervisor:
    jobs: Jobs
    url: str
    device: str
    queue_names: list[QueueName]
    lease: float

    def run(self, stop: threading.Event) -> None:
        pause = 0.0
        while not stop.wait(pause):
            warmed_up = self._run_worker(stop)
            pause = 0.0 if warmed_up else min(2 * pause + FIRST_PAUSE, LONGEST_PAUSE)

    def _run_worker(self, stop: threading.Event) -> bool:
        """Run a worker process until it ends, and hand its job back. Return whether it got as far as warming up."""
        name = uuid.uuid4().hex[:12]
        channel, their_end = socket.socketpair()
        with channel, their_end:
            child = children.spawn(
                [sys.executable, "-P", "-m", "equipoint_worker.process", name, *self.queue_names],
                stdin=their_end,
                env=os.environ | {"REDIS_URL": self.url, "EQUIPOINT_DEVICE": self.device},
            )
            worker = WorkerInfo(name=name, host=socket.gethostname(), pid=child.pid, queues=self.queue_names)
            channel.setblocking(False)
            death = self._watch(child, worker, channel, stop)
            children.stop(child, STOP_GRACE)
            warmed_up = bool(worker.device or _reported_device(channel))
        self._clear_up(name, death)
        if death and not warmed_up and child.returncode != -signal.SIGKILL:
            logged = child.returncode == children.CANNOT_START
            self._give_up_device("the log above says why" if logged else f"it {death}")
        return warmed_up

    def _watch(
        self, child: subprocess.Popen[bytes], worker: WorkerInfo, channel: socket.socket, stop: threading.Event
    ) -> str | None:
        """Renew the lease until the worker ends or is to stop. Return how it died, if its job may be to blame."""
        watchdog = Watchdog(self.jobs, worker.name)
        renewed, killed = 0.0, False
        while child.poll() is None and not stop.wait(CHECK_SECONDS):
            if device := _reported_device(channel):
                worker.device, renewed = device, 0.0
            with suppress(redis.RedisError, EquipointError), logging_denials():
                if watchdog.must_kill():
                    child.kill()
                    killed = True
                if time.monotonic() - renewed > self.lease / leases.RENEWALS_PER_LEASE:
                    leases.renew(self.jobs.store, worker, self.lease)
                    renewed = time.monotonic()
        # A worker killed for a cancelled job may just have taken another, which is not to blame.
        return watchdog.stall or (None if killed else _cause_of_death(child.returncode))

    def _clear_up(self, worker: str, death: str | None) -> None:
        with suppress(redis.RedisError, EquipointError):  # else the lease runs out, and recovery does this
            for attempt in self.jobs.store.running_on(worker):
                self.jobs.hand_back(attempt, death)
                log.warning("job sample=%s handed back: its worker %s", attempt.id, death or "was told to stop")
            self.jobs.retire_worker(worker)

    def _give_up_device(self, cause: str) -> None:
        """A worker that fails while it warms up would fail again, as on a GPU that is visible but unusable."""
        if self.device != "auto":
            raise Unavailable(f"the worker cannot start on `{self.device}`: {cause}", "EQUIPOINT_DEVICE")
        log.warning("the worker cannot start on the device it chose, and will use the CPU: %s", cause)
        self.device = "cpu"


def _reported_device(channel: socket.socket) -> str | None:
    with suppress(BlockingIOError):
        return channel.recv(64).decode()
    return None


def _cause_of_death(exit_code: int | None) -> str | None:
    if exit_code is None or exit_code == -signal.SIGTERM:
        return None
    if exit_code == -signal.SIGKILL:
        return "was killed by SIGKILL, as happens when memory runs out"
    if exit_code < 0:
        return f"was killed by a signal ({signal.strsignal(-exit_code)})"
    return f"exited with code {exit_code}"
