"""What the web page needs beyond the API: its forms' schemas, plots at its width, and checks of inputs and results."""

from functools import cache
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Query, Request, Response

from equipoint.integration import IntegralRequest
from equipoint.io.tables import MEDIA_TYPES
from equipoint.plots import CAPTIONS, EstimateKind, Kind
from equipoint.recipes.request import Recipe
from equipoint.studies.receipts import Receipt
from equipoint.variables.families import PARAMETERS, REQUIRED, Parameters, statements_of
from equipoint_app.http import bodies, study_views
from equipoint_app.http.parameters import SampleId, StudyId
from equipoint_app.http.service import service_of, sync_after_write
from equipoint_app.schemas import Comparison, ComparisonQuery, ImportBody
from equipoint_app.tasks import pictures, tried_inputs
from equipoint_app.tasks.densities import Density, density
from equipoint_app.tasks.extension_results import ExtensionResultsQuery, record_extension_results
from equipoint_app.tasks.shortest_requests import shortest_request
from equipoint_worker.store.records import Status

ScreenQuery = Annotated[pictures.ScreenQuery, Query()]

router = APIRouter(tags=["analysis"])


@router.get("/samples/{id}/comparison")
async def compare_sample(request: Request, id: SampleId, query: Annotated[ComparisonQuery, Query()]) -> Comparison:
    """Give a finished sample's points beside its input, Sobol' points and random points, to draw."""
    return await service_of(request).pool.run(pictures.compare, id, query)


@router.get("/page/requests/{id}", include_in_schema=False)
async def get_shortest_request(request: Request, id: SampleId) -> dict[str, Any]:
    return await service_of(request).pool.run(shortest_request, id)


@router.post("/page/density", include_in_schema=False)
async def get_density(request: Request, body: bodies.Json) -> Density:
    return await service_of(request).perform(len(body) > bodies.SMALL, density, body)


@router.post("/page/studies/{id}/point", include_in_schema=False)
async def check_point(request: Request, id: StudyId, body: bodies.Json) -> tried_inputs.CheckedPoint:
    return await service_of(request).pool.run(tried_inputs.checked_point, id, body)


@router.post("/page/studies/{id}/predictions", include_in_schema=False)
async def get_predictions_csv(request: Request, id: StudyId, body: bodies.Raw) -> Response:
    content = await service_of(request).pool.run(tried_inputs.predictions_csv, id, body)
    return Response(content, media_type=MEDIA_TYPES["csv"])


@router.post(
    "/page/studies/{id}/results", include_in_schema=False, dependencies=[Depends(sync_after_write, scope="function")]
)
async def post_extension_results(
    request: Request, id: StudyId, body: bodies.Raw, query: Annotated[ExtensionResultsQuery, Query()]
) -> Receipt:
    return await service_of(request).pool.run(record_extension_results, id, body, query)


@router.get("/page/samples/{id}/plots/{kind}", include_in_schema=False)
async def plot_sample(request: Request, id: SampleId, kind: Kind, query: ScreenQuery) -> Response:
    return _to_png_response(await service_of(request).pool.run(pictures.plot, id, kind, "png", query.width))


@router.get("/page/studies/{id}/estimate", include_in_schema=False)
async def plot_study(request: Request, id: StudyId, query: Annotated[pictures.StudyPlotQuery, Query()]) -> Response:
    return _to_png_response(await service_of(request).pool.run(pictures.plot_study, id, query))


@router.post("/page/integrals/plot", include_in_schema=False)
async def plot_integrals(request: Request, body: bodies.Json, query: ScreenQuery) -> Response:
    """Draw the results that the page has, without integrating again."""
    return _to_png_response(await service_of(request).pool.run(pictures.plot_integrals, body, query.width))


@router.post("/page/key", include_in_schema=False)
async def try_key(request: Request) -> dict[str, bool]:
    """A POST that changes nothing. The status that it gets tells an unknown key from one that reads or writes."""
    return {"needed": service_of(request).settings.has_keys}


@router.get("/static/forms.json", include_in_schema=False, response_model=None)
@cache
def get_forms() -> dict[str, Any]:
    return {
        "recipe": Recipe.model_json_schema(),
        "integral": IntegralRequest.model_json_schema(),
        "import": ImportBody.model_json_schema(),
        "distributions": {
            kind: {way: _placeholders(fields) for way, fields in statements_of(kind).items()} for kind in PARAMETERS
        },
        "plots": get_args(Kind),
        "estimatePlots": {kind: CAPTIONS[kind] for kind in get_args(EstimateKind)},
        "statuses": get_args(Status),
    }


def _to_png_response(png: bytes) -> Response:
    return Response(png, headers=study_views.NO_STORE, media_type="image/png")


def _placeholders(fields: Parameters) -> Parameters:
    return {name: "required" if default is REQUIRED else default for name, default in fields.items()}
