"""What the routes share in one API process."""

from collections.abc import AsyncIterator, Callable
from typing import Concatenate, ParamSpec, TypeVar

from cachetools import LRUCache
from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from equipoint_app.pool.parent import Pool
from equipoint_app.settings import Settings
from equipoint_app.tasks.backend import Backend
from equipoint_worker.store.watch import Watch

P = ParamSpec("P")
T = TypeVar("T")

RENDERED_BYTES = 64 << 20  # of answers with points, which are kept by their ETag
ENTRY_BYTES = 200  # the cost of an entry itself, so that empty answers cannot pile up


class Service:
    def __init__(self, settings: Settings, url: str, sync: Callable[[], None] | None = None) -> None:
        self.settings, self.sync = settings, sync
        self.backend = Backend(settings, url)
        self.store, self.jobs = self.backend.store, self.backend.jobs
        self.watch = Watch(url)
        self.pool = Pool(settings, url)
        self.uploaded = 0  # bytes of request bodies held now
        self.rendered: LRUCache[str, bytes] = LRUCache(RENDERED_BYTES, lambda body: len(body) + ENTRY_BYTES)

    async def perform(
        self, heavy: bool, task: Callable[Concatenate[Backend, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Light tasks run in a thread, so that a pool full of heavy ones does not hold them up."""
        if heavy:
            return await self.pool.run(task, *args, **kwargs)
        return await run_in_threadpool(task, self.backend, *args, **kwargs)

    async def close(self) -> None:
        await self.watch.close()
        self.store.redis.close()


def service_of(request: Request) -> Service:
    return request.app.state.service


async def sync_store(request: Request) -> None:
    """Put what the private Redis has written on the disk itself, so that it survives a power cut."""
    if sync := service_of(request).sync:
        await run_in_threadpool(sync)


async def sync_after_write(request: Request) -> AsyncIterator[None]:
    """A dependency that syncs the store between a successful write and its response."""
    yield
    if request.method != "GET":
        await sync_store(request)
