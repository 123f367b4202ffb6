"""The FastAPI application, and uvicorn around it."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from equipoint_app.http import openapi, problems, study_openapi
from equipoint_app.http.access import Access
from equipoint_app.http.headers import RevalidateStatic, refuse_method
from equipoint_app.http.metrics import Metrics, Observer
from equipoint_app.http.routes import (
    analysis,
    archive,
    integrate,
    page,
    points,
    samples,
    status,
    studies,
    study_answers,
    study_runs,
)
from equipoint_app.http.service import Service, sync_after_write
from equipoint_app.settings import Settings

PAGE = Path(__file__).parents[1] / "page"


def create_app(service: Service, any_host: bool = False) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        background = [asyncio.create_task(duty) for duty in (service.watch.listen(), service.pool.warm_up())]
        yield
        for task in background:
            task.cancel()
        await asyncio.wait(background)
        await service.close()

    app = FastAPIOffline(
        title="Equipoint",
        version=version("equipoint"),
        description=openapi.DESCRIPTION,
        redoc_url=None,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
    )
    app.state.service, app.state.metrics = service, Metrics(service)
    for routes in (points, samples, archive, analysis, page, integrate, studies, study_runs, study_answers, status):
        dependencies = [Depends(sync_after_write, scope="function")] if routes in (studies, study_runs) else []
        app.include_router(routes.router, dependencies=dependencies, responses=openapi.PROBLEMS)
    app.mount("/static", StaticFiles(directory=PAGE, check_dir=False))

    @app.get("/", include_in_schema=False)
    async def index() -> FileResponse:
        return FileResponse(PAGE / "index.html", headers={"Cache-Control": "no-cache"})

    problems.install(app)
    app.add_exception_handler(405, refuse_method)
    openapi.install(app, study_openapi.BODY_MODELS, study_openapi.EXAMPLE_ID)
    app.add_middleware(RevalidateStatic)
    app.add_middleware(Access, settings=service.settings, any_host=any_host)
    app.add_middleware(Observer, metrics=app.state.metrics)
    return app


def run(listener: socket.socket, settings: Settings, url: str, any_host: bool, sync: Callable[[], None] | None) -> None:
    service = Service(settings, url, sync)

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            service.watch.release()
            service.pool.close()
            await super().shutdown(sockets)

    config = uvicorn.Config(
        create_app(service, any_host),
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=65,
        timeout_graceful_shutdown=3,
    )
    try:
        Server(config).run([listener])
    finally:
        service.pool.close()
