"""The state of the service itself."""

from typing import Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from equipoint_app.http.service import service_of, sync_store
from equipoint_app.schemas import Health, Readiness
from equipoint_worker.store import leases
from equipoint_worker.store.connection import check_writable, unsafe_settings

router = APIRouter(tags=["status"])


@router.get("/health")
async def get_health() -> Health:
    """Say that this process is alive, whatever the state of Redis."""
    return Health(status="alive")


@router.get("/ready", dependencies=[Depends(sync_store)])
def get_readiness(request: Request) -> Readiness:
    """Show the workers, queues and store. Stored points are served even with no worker, so only Redis gives 503."""
    service = service_of(request)
    store = service.store
    check_writable(store.redis)
    workers = leases.alive(store)
    warm = service.pool.warm and all(worker.device for worker in workers)
    status: Literal["ready", "no-worker"] = "ready" if workers else "no-worker"
    return Readiness(
        status=status if warm else "starting",
        redis="ok",
        workers=workers,
        queues=service.jobs.queues.lengths(),
        store_bytes=store.used(),
        store_limit_bytes=service.settings.store_bytes,
        warnings=unsafe_settings(store.redis, is_private=not service.settings.redis_url),
    )


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> Response:
    """Give figures for Prometheus."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
