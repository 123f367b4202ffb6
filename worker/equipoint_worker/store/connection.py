"""Connections to Redis, and its faults as Equipoint's errors."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.exceptions import NoPermissionError
from redis.retry import Retry

from equipoint.errors import EquipointError, StoreFull, Unavailable
from equipoint_worker.store.records import key

OLDEST_REDIS = (6, 2)
# After a failover the old primary still answers reads, maybe stale ones. Only a new connection finds the new one.
CONNECTION_SECONDS = 5.0
RETRY_SECONDS = 0.25  # between tries while Redis is away
ACL_RULES = "~equipoint:* ~rq:* &equipoint:* +@all -@dangerous +info"

_OPTIONS: dict[str, Any] = {"protocol": 2, "socket_connect_timeout": 2, "socket_timeout": 5}
_DENIAL = re.compile(r"no permissions|user executing the script can't", re.IGNORECASE)
_DENIED_COMMAND = re.compile(r"run the '([\w|-]+)' command")
_FSYNC_WARNINGS = {
    ("appendfsync", "everysec"): (
        "With `appendfsync everysec`, Redis can lose acknowledged results when it is killed; set `appendfsync always`"
    ),
    ("appendfsync", "no"): (
        "With `appendfsync no`, Redis loses acknowledged results in a power cut; set `appendfsync always`"
    ),
    ("no-appendfsync-on-rewrite", "yes"): (
        "Redis loses acknowledged results in a power cut during a rewrite; set `no-appendfsync-on-rewrite no`"
    ),
}
_opened: WeakKeyDictionary[object, float] = WeakKeyDictionary()

log = logging.getLogger("equipoint.redis")


def _due_for_renewal(connection: object) -> bool:
    now = time.monotonic()
    if now - _opened.setdefault(connection, now) < CONNECTION_SECONDS:
        return False
    _opened[connection] = now
    return True


class _RenewingPool(redis.ConnectionPool):
    def get_connection(self, *args: Any, **kwargs: Any) -> Any:
        connection = super().get_connection(*args, **kwargs)
        if _due_for_renewal(connection):
            connection.disconnect()  # the next command opens it again
        return connection


class _RenewingAsyncPool(redis.asyncio.BlockingConnectionPool):
    async def ensure_connection(self, connection: Any) -> None:
        if _due_for_renewal(connection):
            await connection.disconnect()
        await super().ensure_connection(connection)


def connect(url: str) -> redis.Redis:
    """A write that a replica refuses is sent again on a new connection. Others are not, as they may have been made."""
    retry = Retry(NoBackoff(), 1, supported_errors=(redis.ReadOnlyError,))
    return redis.Redis.from_pool(_RenewingPool.from_url(url, max_connections=1_000, retry=retry, **_OPTIONS))


def connect_async(url: str) -> redis.asyncio.Redis:
    """A burst of requests queues for a few connections rather than opening one each."""
    return redis.asyncio.Redis.from_pool(_RenewingAsyncPool.from_url(url, max_connections=32, timeout=5, **_OPTIONS))


def check_writable(connection: redis.Redis) -> None:
    """Raise unless Redis takes scripts, and writes to our keys and RQ's. A full memory still allows a deletion."""
    absent = [key("probe", "absent"), "rq:probe:absent"]
    connection.delete(*absent)
    connection.register_script("return 0")()


def explain_redis(error: redis.RedisError) -> EquipointError:
    """Redis's own words are left out, since they can quote an address or a command's arguments."""
    words = str(error)  # some versions give a script's faults no class of their own
    if isinstance(error, redis.OutOfMemoryError):
        return StoreFull("Redis is out of memory; delete samples, or raise its `maxmemory`")
    if "MISCONF" in words:
        return StoreFull("Redis cannot write to its disk, which is most likely full; free some space there")
    if isinstance(error, redis.AuthenticationError):
        return Unavailable("Redis refused the password; mend REDIS_URL")
    if denial := _denial(error):
        return Unavailable(denial)
    if isinstance(error, redis.ReadOnlyError) or "READONLY" in words:
        return Unavailable("Redis is a read-only replica; wait for its failover, or point REDIS_URL at the primary")
    if "NOREPLICAS" in words:
        return Unavailable("Redis takes no writes until it has `min-replicas-to-write` replicas; try again shortly")
    return Unavailable(f"Redis is out of reach ({type(error).__name__}); try again shortly")


def _denial(error: redis.RedisError) -> str | None:
    if not isinstance(error, NoPermissionError) and not _DENIAL.search(str(error)):
        return None
    command = _DENIED_COMMAND.search(str(error))
    if command:
        lack = f"the permission `+{command[1]}`"
    elif "key" in str(error):
        lack = "permission for the keys `equipoint:*` or `rq:*`"
    else:
        lack = "a permission"
    return f"the Redis user lacks {lack}; these ACL rules suffice: `{ACL_RULES}`"


@contextmanager
def logging_denials() -> Iterator[None]:
    """For work that is tried again in silence: a missing permission does not pass with time, so it is logged."""
    try:
        yield
    except redis.RedisError as error:
        if denial := _denial(error):
            _log_once(denial)
        raise


@cache
def _log_once(message: str) -> None:
    log.error("%s", message)


def server_info(connection: redis.Redis, *sections: str) -> dict[str, Any]:
    """Return nothing if the user may not ask: INFO is among the commands of `@dangerous`."""
    try:
        return connection.info(*sections)
    except NoPermissionError:
        return {}


def unsafe_settings(connection: redis.Redis, is_private: bool = False) -> list[str]:
    """Return how this Redis is set up to lose data. The launcher syncs the files of a private one."""
    info = server_info(connection)
    if not info:
        return ["Redis's settings cannot be checked for loss of data; give its user the permission `+info`"]
    faults = []
    version = str(info["redis_version"])
    if tuple(int(part) for part in version.split(".")[:2]) < OLDEST_REDIS:
        faults.append("Redis {} is too old; use {}.{} or later".format(version, *OLDEST_REDIS))
    if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
        faults.append("Redis evicts keys when it is full, which loses samples; set `maxmemory-policy noeviction`")
    if info.get("aof_enabled") == 0:
        faults.append("Redis loses its latest samples when it is killed; set `appendonly yes`")
    elif not is_private:
        faults += _list_fsync_warnings(connection)
    return faults


def _list_fsync_warnings(connection: redis.Redis) -> list[str]:
    """INFO lacks these settings, and managed servers and restricted users often lack CONFIG. They get no warning."""
    try:
        settings = connection.config_get("*appendfsync*")
    except redis.ResponseError:
        return []
    return [warning for (name, value), warning in _FSYNC_WARNINGS.items() if settings.get(name) == value]
