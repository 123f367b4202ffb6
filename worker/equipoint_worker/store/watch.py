"""Reads records and waits for jobs under asyncio. All waiters share one subscription, and hold no thread."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from typing import Any

import redis

from equipoint_worker.store.connection import RETRY_SECONDS, connect_async
from equipoint_worker.store.records import ENDED, SampleRecord, key

_RECHECK_SECONDS = 15  # in case a connection goes silent without closing


class Watch:
    def __init__(self, url: str) -> None:
        self._redis: Any = connect_async(url)
        self._waiters: defaultdict[str, set[asyncio.Future[SampleRecord | None]]] = defaultdict(set)
        self._batch: tuple[set[str], asyncio.Task[dict[str, bytes | None]]] | None = None
        self._closing = False

    @property
    def waiting(self) -> int:
        return sum(map(len, self._waiters.values()))

    async def record(self, sample_id: str) -> SampleRecord | None:
        """Requests that arrive together share one trip to Redis, the dearest part of a cached read."""
        if self._batch is None:
            ids: set[str] = set()
            self._batch = ids, asyncio.create_task(self._fetch(ids))
        ids, fetch = self._batch
        ids.add(sample_id)
        stored = (await asyncio.shield(fetch))[sample_id]
        return SampleRecord.read(stored) if stored else None

    async def _fetch(self, ids: set[str]) -> dict[str, bytes | None]:
        self._batch = None  # later requests must not be answered from a read that began before them
        return dict(zip(ids, await self._redis.mget([key("record", name) for name in ids]), strict=True))

    async def wait(self, sample_id: str, seconds: float) -> SampleRecord | None:
        """Return the record as soon as its job has ended, or as it stands after `seconds`."""
        if seconds <= 0:
            return await self.record(sample_id)
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        while True:
            news: asyncio.Future[SampleRecord | None] = loop.create_future()
            self._waiters[sample_id].add(news)  # before the read, so that no ending falls between the two
            try:
                record = await self.record(sample_id)
                left = deadline - loop.time()
                if record is None or not record.active or left <= 0 or self._closing:
                    return record
                await asyncio.wait([news], timeout=min(left, _RECHECK_SECONDS))
                if news.done() and news.result():
                    return news.result()
            finally:
                self._waiters[sample_id].discard(news)
                if not self._waiters[sample_id]:
                    del self._waiters[sample_id]

    async def listen(self) -> None:
        """Wake waiters as their jobs end. While there is no subscription, they poll."""
        while True:
            with suppress(redis.RedisError):
                async with self._redis.pubsub() as subscription:
                    await self._relay(subscription)
            self._wake_all()
            await asyncio.sleep(RETRY_SECONDS)

    async def _relay(self, subscription: Any) -> None:
        await subscription.subscribe(ENDED)
        while True:
            message = await subscription.get_message(timeout=_RECHECK_SECONDS)
            if message is None:
                await subscription.ping()
            elif message["type"] == "message":
                record = SampleRecord.model_validate_json(message["data"])
                self._wake(record.id, record)
            elif message["type"] == "subscribe":
                self._wake_all()  # a job may have ended while nobody listened

    def release(self) -> None:
        """Answer every waiter now, so that the server can stop."""
        self._closing = True
        self._wake_all()

    async def close(self) -> None:
        await self._redis.aclose()

    def _wake_all(self) -> None:
        for sample_id in self._waiters:
            self._wake(sample_id, None)

    def _wake(self, sample_id: str, record: SampleRecord | None) -> None:
        for news in self._waiters.get(sample_id, ()):
            if not news.done():
                news.set_result(record)
