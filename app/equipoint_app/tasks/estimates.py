"""Estimates from the results that users send, as JSON, with their fits, or as a picture."""

from typing import Any

from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.estimation import EstimateOptions
from equipoint.io.imports import read_points
from equipoint.local.estimates import Estimates
from equipoint.local.sample import Sample
from equipoint_app.estimates import add_predictions, typed_options, typed_rows
from equipoint_app.parsing import merged, parse_object
from equipoint_app.schemas import MAX_INCLUDED, EstimateBody, EstimateQuery, OptionsQuery
from equipoint_app.tasks.backend import Backend
from equipoint_app.tasks.uploads import packed

OPTIONS = set(EstimateOptions.model_fields)


def estimate(backend: Backend, sample_id: str, body: bytes, is_json: bool, query: EstimateQuery) -> bytes:
    sample = Sample.of(backend.sample(sample_id))
    fields = _fields_in(query)
    if is_json:
        fields = dict(EstimateBody.parse(merged(parse_object(body), fields)))
        fields["values"] = packed(fields["values"], sample.recipe.variables)
    else:
        fields["values"] = body
    rows = fields.pop("predict", None)
    if rows is not None and query.format not in ("json", "npz"):
        raise InvalidInput("a picture holds no predictions; leave out this or `format`", "predict")
    points = None if rows is None else read_points(rows, sample.space, "predict")  # refused before the long fit

    answer = sample.estimate(sheet=query.sheet, **fields)
    if points is not None:
        check_prediction_count(len(points), len(answer.results), "predict", "send fewer, or name `outputs`")
        add_predictions(answer, points)
    return encoded(answer, query)


def encoded(answer: Estimates, query: OptionsQuery) -> bytes:
    if query.format == "json":
        return answer.model_dump_json().encode()
    if query.format == "npz":
        return answer.as_bytes()
    return answer.plot(query.plot or "distribution", query.output, query.format)


def check_prediction_count(points: int, outputs: int, field: str, mend: str) -> None:
    if points * outputs > MAX_INCLUDED:
        cause = f"{points:,} points for {outputs:,} outputs are past the limit of {MAX_INCLUDED:,} predictions"
        raise LimitExceeded(f"{cause}; {mend}", field)


def _fields_in(query: EstimateQuery) -> dict[str, Any]:
    fields = typed_options(query.model_dump(include=OPTIONS))
    return fields | {"predict": typed_rows(query.predict, "predict")} if query.predict else fields
