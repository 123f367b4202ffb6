"""The workers that are alive: each holds a lease, which its supervisor renews."""

from pydantic import BaseModel

from equipoint_worker.store.records import WORKERS, QueueName, key
from equipoint_worker.store.samples import Store

RENEWALS_PER_LEASE = 10  # so that a lease outlasts several slow or lost renewals


class WorkerInfo(BaseModel):
    """A process that trains. Its `device` is null while it warms up."""

    name: str
    host: str
    pid: int
    queues: list[QueueName]
    device: str | None = None


def renew(store: Store, worker: WorkerInfo, lease: float) -> None:
    with store.redis.pipeline(transaction=False) as batch:
        batch.set(key("worker", worker.name), worker.model_dump_json(), px=int(1_000 * lease))
        batch.sadd(WORKERS, worker.name)
        batch.execute()


def release(store: Store, name: str) -> None:
    with store.redis.pipeline(transaction=False) as batch:
        batch.delete(key("worker", name))
        batch.srem(WORKERS, name)
        batch.execute()


def holders(store: Store) -> dict[str, WorkerInfo | None]:
    """Return each worker by name, or None where its lease has run out."""
    names = sorted(name.decode() for name in store.redis.smembers(WORKERS))
    leases = store.redis.mget([key("worker", name) for name in names]) if names else []
    return {
        name: WorkerInfo.model_validate_json(lease) if lease else None
        for name, lease in zip(names, leases, strict=True)
    }


def alive(store: Store) -> list[WorkerInfo]:
    return [worker for worker in holders(store).values() if worker]
