"""Plots of a sample, and estimates from results at its points."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from equipoint.estimation.results import Estimates
from equipoint.plots import Kind
from equipoint_app.http import bodies, openapi
from equipoint_app.http.parameters import SampleId
from equipoint_app.http.service import service_of
from equipoint_app.schemas import EstimateQuery, PlotQuery
from equipoint_app.tasks import estimates, pictures

router = APIRouter(tags=["analysis"])


@router.get("/samples/{id}/plots/{kind}", response_class=Response, responses=openapi.PICTURE)
async def plot_sample(request: Request, id: SampleId, kind: Kind, query: Annotated[PlotQuery, Query()]) -> Response:
    """Draw a finished sample."""
    picture = await service_of(request).pool.run(pictures.plot, id, kind, query.format)
    return Response(picture, media_type=openapi.MEDIA_TYPES[query.format])


@router.post(
    "/samples/{id}/estimate", response_model=Estimates, responses=openapi.ESTIMATES, openapi_extra=openapi.ESTIMATE
)
async def estimate(
    request: Request, id: SampleId, body: bodies.JsonOrFile, query: Annotated[EstimateQuery, Query()]
) -> Response:
    """Estimate each output's mean, spread, quantiles, probabilities and sensitivities from your results at the points.

    Each comes with a 95% bound. The same call predicts at new points, and draws the outputs.
    """
    answer = await service_of(request).pool.run_fit(estimates.estimate, id, *body, query)
    return Response(answer, media_type=openapi.MEDIA_TYPES[query.format])
