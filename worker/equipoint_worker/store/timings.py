"""How long recent jobs took against their estimated work, on each kind of device."""

from contextlib import suppress

import orjson
import redis

from equipoint_worker.store.records import TIMINGS
from equipoint_worker.store.samples import Store

PRIOR_SECONDS = 0.5  # the estimate itself counts as this much measurement
HALF_LIFE = 5.0  # seconds of work, after which earlier jobs count half
LEAST_WORK = 0.2  # smaller jobs are mostly overhead, and say little about a device


def seconds_per_work(store: Store, device: str | None) -> float:
    """Return the seconds that one second of estimated work takes.

    A worker that is warming up, or yet to come, has no device. It is taken to be of the slowest kind that is known.
    """
    if device is None:
        return max((seconds_per_work(store, known.decode()) for known in store.redis.hkeys(TIMINGS)), default=1.0)
    seconds, work = _totals(store, device)
    return (seconds + PRIOR_SECONDS) / (work + PRIOR_SECONDS)


def learn(store: Store, device: str, seconds: float, work: float) -> None:
    """Add a job to the moving totals. Two workers may overwrite each other here, which only loses one timing."""
    if work <= LEAST_WORK:
        return
    decay = 0.5 ** (work / HALF_LIFE)
    weight = min(1, HALF_LIFE / work)  # so that one long job does not outweigh all that come after it
    with suppress(redis.RedisError):
        old_seconds, old_work = _totals(store, device)
        totals = [decay * old_seconds + weight * seconds, decay * old_work + weight * work]
        store.redis.hset(TIMINGS, device, orjson.dumps(totals))


def _totals(store: Store, device: str) -> list[float]:
    return orjson.loads(store.redis.hget(TIMINGS, device) or "[0, 0]")
