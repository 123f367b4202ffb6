"""The Redis that `equipoint serve` runs for itself when no REDIS_URL is set."""

import fcntl
import hashlib
import logging
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import redis

from equipoint.errors import EquipointError, Unavailable
from equipoint_app.launcher.append_only import AppendOnlyFiles
from equipoint_app.launcher.redis_servers import find_server, remember
from equipoint_worker import children
from equipoint_worker.store.connection import connect

LONGEST_SOCKET_PATH = 100  # bytes; macOS takes 103, and Linux 107
SYNC_SECONDS = 1
MAX_BACKOFF_SECONDS = 16  # between attempts to restart Redis, or to rewrite a file that failed to sync

log = logging.getLogger("equipoint.redis")


class PrivateRedis(NamedTuple):
    url: str
    sync: Callable[[], None]  # returns once every change so far is on the disk


def socket_of(data: Path) -> Path:
    """The socket lies in a directory that only this user can enter: the data directory, unless its path is too long."""
    directory = data.resolve() / "redis"
    if len(bytes(directory / "redis.sock")) > LONGEST_SOCKET_PATH:
        directory = Path(tempfile.gettempdir()) / f"equipoint-{hashlib.sha256(bytes(directory)).hexdigest()[:16]}"
    _make_private(directory)
    if directory.lstat().st_uid != os.getuid():
        raise Unavailable(f"{directory} belongs to another user; choose another directory", "EQUIPOINT_DATA")
    directory.chmod(0o700)
    return directory / "redis.sock"


def url_of(data: Path) -> str:
    return f"unix://{quote(str(socket_of(data)))}"


@contextmanager
def private_redis(data: Path) -> Iterator[PrivateRedis]:
    """Run Redis on the data directory, and restart it whenever it ends."""
    url, directory = url_of(data), data.resolve() / "redis"
    _make_private(directory)
    with (directory / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Unavailable(f"another `equipoint serve` is using {data}; stop it, or set EQUIPOINT_DATA") from None
        with connect(url) as connection, suppress(redis.ConnectionError):
            connection.shutdown()  # one that outlived a killed launcher
        stop, files = threading.Event(), AppendOnlyFiles(directory)
        thread = threading.Thread(target=_supervise, args=[_start(directory, files), directory, files, stop])
        thread.start()
        try:
            yield PrivateRedis(url, files.sync)
        finally:
            stop.set()
            thread.join()


def _make_private(directory: Path) -> None:
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        cause = f"{directory} cannot be made ({error.strerror})"
        raise Unavailable(f"{cause}; choose a directory that this user can write to", "EQUIPOINT_DATA") from None


def _start(directory: Path, files: AppendOnlyFiles) -> subprocess.Popen[bytes]:
    """Return a server that has loaded the directory's data."""
    data = directory.parent
    program = find_server(data / "redis-server", directory)
    files.recover(program)
    options = {
        "port": 0,
        "unixsocket": socket_of(data),
        "unixsocketperm": 700,
        "dir": directory,
        "logfile": directory / "redis.log",
        "loglevel": "warning",
        "save": "",
        "appendonly": "yes",
        "appendfsync": "no",  # see AppendOnlyFiles.sync
        "aof-load-truncated": "no",  # only AppendOnlyFiles.recover decides what may be dropped
        "maxmemory-policy": "noeviction",
    }
    arguments = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    server = children.spawn([program, *arguments])
    try:
        _await_answer(server, url_of(data), directory)
    except BaseException:
        children.stop(server, grace=5)
        raise
    with suppress(OSError):  # on a full disk, stored samples are still to be served
        remember(program, directory)
    return server


def _await_answer(server: subprocess.Popen[bytes], url: str, directory: Path) -> None:
    with connect(url) as connection:
        while server.poll() is None:
            with suppress(redis.ConnectionError, redis.TimeoutError):
                connection.get("equipoint:probe:loaded")
                return
            time.sleep(0.02)
    raise Unavailable(f"the private Redis did not start; {directory / 'redis.log'} says why")


def _supervise(server: subprocess.Popen[bytes], directory: Path, files: AppendOnlyFiles, stop: threading.Event) -> None:
    interval = SYNC_SECONDS
    while not stop.wait(interval):
        try:
            if server.poll() is not None:
                log.warning("the private Redis ended with code %s; starting it again", server.returncode)
                server = _start(directory, files)
            _sync_or_rewrite(files, url_of(directory.parent))
            interval = SYNC_SECONDS
        except (EquipointError, OSError) as error:
            log.error("%s", error)
            interval = min(2 * interval, MAX_BACKOFF_SECONDS)
    children.stop(server, grace=30)
    try:
        files.sync()
    except EquipointError as error:
        log.error("%s", error)


def _sync_or_rewrite(files: AppendOnlyFiles, url: str) -> None:
    """After a failed sync only Redis's memory is known to hold all the data, so Redis writes a new file from it."""
    try:
        files.sync()
    except EquipointError:
        with suppress(redis.RedisError), connect(url) as connection:
            connection.bgrewriteaof()
        raise
