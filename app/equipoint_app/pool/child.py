"""One process of the pool: it runs tasks in turn, each within its memory."""

import faulthandler
import logging
import math
import os
import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import psutil
import redis

from equipoint.errors import EquipointError, LimitExceeded
from equipoint_app.settings import Settings
from equipoint_app.tasks.backend import Backend
from equipoint_worker.children import log_to_stderr
from equipoint_worker.store.connection import explain_redis

STDERR = 2
ROOM_PER_STORED_BYTE = 3  # a set itself, and the working copies that an estimate or a child makes of it
LARGE_SHARE = 1 / 8  # of `task_bytes`: tasks that read more than this from the store take turns

log = logging.getLogger("equipoint.tasks")


@dataclass(frozen=True)
class Call:
    task: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    in_fit_queue: bool = False
    has_large_set_lock: bool = False


class Reschedule(Exception):
    """The task has changed nothing yet, and is to be run again under another condition."""


class NeedsFitQueue(Reschedule):
    """The task is about to fit a surrogate."""


class NeedsLargeSetLock(Reschedule):
    """The task is about to read a large set, which only one task may hold at a time."""


def out_of_memory(settings: Settings) -> LimitExceeded:
    cause = f"this needs more memory than the limit of {settings.task_bytes:,} bytes (EQUIPOINT_TASK_BYTES)"
    return LimitExceeded(f"{cause}; ask for less: fewer evaluations, variables or rows")


class _LimitedBackend(Backend):
    """The limit is on top of the library and of the sets that a task reads, so that any stored set can be used."""

    def __init__(self, settings: Settings, url: str) -> None:
        super().__init__(settings, url)
        memory = psutil.Process().memory_info()
        self._usual_limit = getattr(memory, "data", memory.vms) + settings.task_bytes
        self._in_fit_queue, self._has_large_set_lock, self._bytes_read = False, False, 0
        self.make_room(0)  # the limit also covers receiving the first call

    def begin_call(self, call: Call) -> None:
        self._in_fit_queue, self._has_large_set_lock, self._bytes_read = call.in_fit_queue, call.has_large_set_lock, 0
        self.make_room(0)

    def begin_fit(self) -> None:
        if not self._in_fit_queue:
            raise NeedsFitQueue

    def make_room(self, stored_bytes: int) -> None:
        self._bytes_read += stored_bytes
        if self._bytes_read > LARGE_SHARE * self.settings.task_bytes and not self._has_large_set_lock:
            raise NeedsLargeSetLock
        limit = self._usual_limit + ROOM_PER_STORED_BYTE * self._bytes_read
        _, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
        with suppress(ValueError):  # a lower limit is in force
            resource.setrlimit(resource.RLIMIT_DATA, (limit, hard_limit))


def run_tasks(pipe: Connection, stderr: Connection, settings: Settings, url: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(stderr.fileno(), STDERR)
    faulthandler.enable()
    log_to_stderr()
    backend = _LimitedBackend(settings, url)
    with suppress(EOFError, OSError):
        while True:
            call = pipe.recv()
            signal.alarm(math.ceil(settings.task_seconds) + 1)  # ends a task whose API process was killed
            backend.begin_call(call)
            pipe.send(_outcome(backend, call))
            signal.alarm(0)
            del call


def _outcome(backend: Backend, call: Call) -> Any:
    try:
        return call.task(backend, *call.args, **call.kwargs)
    except (EquipointError, Reschedule) as error:
        return error
    except redis.RedisError as error:
        return explain_redis(error)
    except MemoryError:
        return out_of_memory(backend.settings)
    except Exception as error:
        log.exception("%s met a fault", call.task.__name__)
        return EquipointError(f"the service met a fault ({type(error).__name__}); its log has the details")
