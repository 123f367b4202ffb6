"""What a study's results show."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from equipoint.studies.estimates import StudyEstimates
from equipoint_app.estimates import StudyPredictions
from equipoint_app.http import bodies, openapi, study_openapi, study_views
from equipoint_app.http.parameters import NO_QUERY, StudyId
from equipoint_app.http.service import service_of
from equipoint_app.schemas import OptionsQuery
from equipoint_app.tasks import studies

# The report holds users' text, and is served from the origin where the page keeps its key.
REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"

router = APIRouter(tags=["studies"])


@router.get("/studies/{id}/estimate", response_model=StudyEstimates, responses=openapi.ESTIMATES)
async def estimate_study(request: Request, id: StudyId, query: Annotated[OptionsQuery, Query()]) -> Response:
    """Estimate from the results so far, with the goal's statistic. A pending run is not a failed one."""
    content = await service_of(request).pool.run(studies.estimate, id, query)
    return Response(content, headers=study_views.NO_STORE, media_type=openapi.MEDIA_TYPES[query.format])


@router.post(
    "/studies/{id}/predict", response_model=StudyPredictions, dependencies=NO_QUERY, openapi_extra=study_openapi.PREDICT
)
async def predict_study(request: Request, id: StudyId, body: bodies.JsonOrFile) -> Response:
    """Predict each output at new inputs, with 95% bounds. The fit is kept until further results come."""
    return study_views.answer(await service_of(request).pool.run(studies.predict, id, *body))


@router.get("/studies/{id}/report", response_class=HTMLResponse, dependencies=NO_QUERY)
async def report_study(request: Request, id: StudyId) -> Response:
    """Write the study up for a colleague, as one HTML file that stands alone."""
    page = await service_of(request).pool.run_fit(studies.report, id)
    return HTMLResponse(page, headers=study_views.NO_STORE | {"Content-Security-Policy": REPORT_POLICY})
