"""Integrals of formulas."""

import time
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from equipoint.errors import NotFound
from equipoint.integration import Integral, Integrals
from equipoint_app.http import bodies, openapi, views
from equipoint_app.http.service import service_of
from equipoint_app.http.waiting import wait_for_job
from equipoint_app.schemas import IntegrateQuery
from equipoint_app.tasks import integrals

router = APIRouter(tags=["integrals"])


@router.post(
    "/integrate",
    response_model=Integral | Integrals,
    responses=openapi.PICTURE | openapi.QUEUED,
    openapi_extra=openapi.INTEGRAL,
)
async def integrate(request: Request, body: bodies.Json, query: Annotated[IntegrateQuery, Query()]) -> Response:
    """Integrate a formula: at once, or over a trained set beside a reference and baselines.

    A set that is not stored yet is queued and waited for. After a 202, send the same request again.
    """
    deadline = time.monotonic() + query.wait
    while True:
        try:
            return await _integrate(request, body, query, deadline)
        except NotFound as error:
            if error.field != "n":  # else a set was deleted meanwhile, and this request takes its turn after the DELETE
                raise


async def _integrate(request: Request, body: bytes, query: IntegrateQuery, deadline: float) -> Response:
    service = service_of(request)
    ids, answer = await service.pool.run(integrals.integrate, body, query.format)
    request.state.sample = ",".join(ids)
    if answer is None:
        for sample_id in ids:
            record = await wait_for_job(request, sample_id, deadline - time.monotonic())
            if record and record.active:
                with suppress(NotFound):  # deleted, which the task below reports
                    return await views.answer(service, record, posted=True)
        _, answer = await service.pool.run(integrals.integrate, body, query.format, ids)
    return Response(answer, media_type=openapi.MEDIA_TYPES[query.format])
