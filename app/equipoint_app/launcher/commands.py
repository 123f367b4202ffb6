"""Starts and stops what `equipoint serve` and `equipoint worker` run."""

import ipaddress
import logging
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import redis

from equipoint.errors import InvalidInput, Unavailable
from equipoint_app.launcher.caches import place_caches
from equipoint_app.launcher.private_redis import private_redis, url_of
from equipoint_app.settings import Settings
from equipoint_worker.children import log_to_stderr
from equipoint_worker.process.background import background_work
from equipoint_worker.store.connection import check_writable, connect, explain_redis, unsafe_settings

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

log = logging.getLogger("equipoint")


def serve(host: str = "127.0.0.1", port: int = 8000, workers: int = 1, no_auth: bool = False) -> None:
    """Run the API until a signal stops it, with `workers` for any job and one more for short jobs (0: none)."""
    settings = Settings.load()
    place_caches(settings.data)
    with _until_stopped() as stack:
        listener = stack.enter_context(_listen(host, port, settings.has_keys or no_auth))
        if settings.redis_url:
            url, sync = settings.redis_url.get_secret_value(), None
        else:
            url, sync = stack.enter_context(private_redis(settings.data))
        _check(url, is_private=not settings.redis_url)
        stack.enter_context(background_work(url, settings.device, workers, workers > 0, settings.lease_seconds))

        from equipoint_app.http.server import run  # only now, so that workers warm up meanwhile

        store = "the Redis at REDIS_URL" if settings.redis_url else settings.data.resolve()
        address = f"[{host}]" if ":" in host else host
        log.info("serving on http://%s:%d, with samples in %s", address, listener.getsockname()[1], store)
        run(listener, settings, url, any_host=no_auth, sync=sync)


def work(workers: int = 1, short_worker: bool = True) -> None:
    """Train jobs from REDIS_URL, or from the data folder's private Redis, until a signal stops it."""
    settings = Settings.load()
    place_caches(settings.data)
    if not workers and not short_worker:
        raise InvalidInput("there would be no worker at all; ask for 1 or more", "--workers")
    with _until_stopped() as stack:
        url = settings.redis_url.get_secret_value() if settings.redis_url else url_of(settings.data)
        _check(url, is_private=not settings.redis_url)
        stack.enter_context(background_work(url, settings.device, workers, short_worker, settings.lease_seconds))
        log.info("waiting for jobs")
        while True:
            signal.pause()


@contextmanager
def _until_stopped() -> Iterator[ExitStack]:
    def leave(*_: object) -> None:
        for number in STOP_SIGNALS:  # a second Ctrl-C must not cut the clean-up short
            signal.signal(number, signal.SIG_IGN)
        sys.exit()

    log_to_stderr()
    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, leave)
    with suppress(SystemExit), ExitStack() as stack:
        yield stack


def _listen(host: str, port: int, may_be_public: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if not may_be_public and not ipaddress.ip_address(address[0]).is_loopback:
            mend = "set EQUIPOINT_API_KEYS, or pass --no-auth"
            raise InvalidInput(f"with no keys, anyone who reaches {host} could use the service; {mend}", "--host")
        return socket.create_server(address, family=family, backlog=2_048)
    except (OSError, OverflowError) as error:
        raise Unavailable(f"cannot listen on {host}:{port} ({error}); choose another --host or --port") from None


def _check(url: str, is_private: bool) -> None:
    """A Redis that is away may yet come, so nothing here stops the start."""
    try:
        with connect(url) as connection:
            check_writable(connection)
            faults = unsafe_settings(connection, is_private)
    except redis.RedisError as error:
        faults = [str(explain_redis(error))]
    for fault in faults:
        log.warning("%s", fault)
