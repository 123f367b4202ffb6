"""The commands that run until they are stopped."""

from importlib.util import find_spec
from typing import Annotated

import typer

from equipoint.errors import Unavailable


def serve(
    host: Annotated[str, typer.Option(help="Address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="Port to listen on; 0 picks a free one.")] = 8000,
    workers: Annotated[int, typer.Option(min=0, help="Workers for any job, beside one for short jobs; 0: none.")] = 1,
    no_auth: Annotated[bool, typer.Option("--no-auth", help="Listen beyond loopback without API keys.")] = False,
) -> None:
    """Run the API, workers and, unless REDIS_URL is set, a private Redis."""
    _require_posix()
    from equipoint_app.launcher import commands

    commands.serve(host, port, workers, no_auth)


def worker(
    workers: Annotated[int, typer.Option(min=0, help="Workers for any job.")] = 1,
    short_worker: Annotated[bool, typer.Option(help="Keep one more worker free for short jobs.")] = True,
) -> None:
    """Train jobs from the Redis at REDIS_URL."""
    _require_posix()
    from equipoint_app.launcher import commands

    commands.work(workers, short_worker)


def _require_posix() -> None:
    if find_spec("fcntl") is None:
        raise Unavailable("the service does not run on Windows; start it under WSL, or use the library alone")
