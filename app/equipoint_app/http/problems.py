"""Every error as an RFC 9457 problem."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import redis
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from equipoint.common.validation import explain
from equipoint.errors import EquipointError, InvalidInput
from equipoint_worker.store.connection import explain_redis

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "10"}, 503: {"Retry-After": "2"}}


class Problem(BaseModel):
    """An error, as RFC 9457 lays it out."""

    type: str = Field("about:blank")
    title: str
    status: int
    detail: str = Field(description="The field, the cause and what to try.")
    code: str = Field(description="The Python library's exception for this error, such as `InvalidInput`.")
    field: str | None = Field(None, description="The field at fault, as a dotted path.")
    position: int | None = Field(None, description="The place in a formula.")


def problem(error: EquipointError, status: int | None = None, headers: Mapping[str, str] | None = None) -> Response:
    status = status or error.status

    def text(value: str) -> str:
        return value.encode(errors="replace").decode()

    body = Problem(
        type="about:blank",
        title=HTTPStatus(status).phrase,
        status=status,
        detail=text(str(error)),
        code=type(error).__name__,
        field=error.field and text(error.field),
        position=error.position,
    )
    return Response(body.model_dump_json(), status, {**_HEADERS.get(status, {}), **(headers or {})}, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    @app.exception_handler(EquipointError)
    async def ours(_: Request, error: EquipointError) -> Response:
        return problem(error)

    @app.exception_handler(redis.RedisError)
    async def redis_fault(_: Request, error: redis.RedisError) -> Response:
        return problem(explain_redis(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        complaints: list[Any] = [complaint | {"loc": complaint["loc"][1:]} for complaint in error.errors()]
        return problem(explain(complaints))

    @app.exception_handler(HTTPException)
    async def http(request: Request, error: HTTPException) -> Response:
        detail = error.detail
        if error.status_code == 404:
            detail = f"there is no call `{request.method} {request.scope['path'][:200]}`; /docs lists them all"
        return problem(InvalidInput(detail), error.status_code, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def gone(_: Request, __: ClientDisconnect) -> Response:
        return problem(InvalidInput("the body broke off; send it again"), 400)

    @app.exception_handler(Exception)
    async def fault(_: Request, error: Exception) -> Response:
        return problem(EquipointError(f"the service met a fault ({type(error).__name__}); its log has the details"))
