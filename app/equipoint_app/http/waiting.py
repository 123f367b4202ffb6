"""Holds a request until its job ends, for as long as its client is there."""

import asyncio

from fastapi import Request

from equipoint_app.http.service import service_of
from equipoint_worker.store.records import SampleRecord


async def wait_for_job(request: Request, sample_id: str, seconds: float) -> SampleRecord | None:
    """Return the record once its job has ended, or as it stands after `seconds` or when the client leaves."""
    watch = service_of(request).watch
    record = await watch.record(sample_id)
    if record is None or not record.active or seconds <= 0:
        return record
    ending = asyncio.create_task(watch.wait(sample_id, seconds))
    leaving = asyncio.create_task(_disconnection(request))
    try:
        await asyncio.wait([ending, leaving], return_when=asyncio.FIRST_COMPLETED)
        return ending.result() if ending.done() else record
    finally:
        ending.cancel()
        leaving.cancel()


async def _disconnection(request: Request) -> None:
    """The server tells of a closed connection only to a request that asks for more of its body."""
    while (await request.receive())["type"] != "http.disconnect":
        pass
