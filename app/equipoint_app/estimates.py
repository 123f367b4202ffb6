"""What the API and the command line share for an estimate: options as users type them, and predictions as JSON."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from equipoint.common.arrays import Array
from equipoint.common.text import listed
from equipoint.errors import InvalidInput
from equipoint.estimation.results import Predictions
from equipoint.local.estimates import Estimates
from equipoint_app.parsing import json_or_text, parse_json

if TYPE_CHECKING:
    from equipoint.estimation.models import OutputPrediction


class NamedPredictions(Predictions):
    name: str


class StudyPredictions(BaseModel):
    results: list[NamedPredictions]
    warnings: list[str]


def typed_options(typed: Mapping[str, Sequence[str] | None]) -> dict[str, Any]:
    """From the texts of each query parameter or flag, which may be repeated. The library checks the values."""
    return {
        field: typed_names(texts) if field == "outputs" else _numbers(texts, field)
        for field, texts in typed.items()
        if texts
    }


def typed_rows(texts: Sequence[str], field: str) -> Any:
    """JSON, or lines of CSV."""
    text = "\n".join(texts)
    return parse_json(text, field) if _is_json(text) else text


def add_predictions(answer: Estimates, points: Any) -> None:
    """Fill each result's `predictions`."""
    try:
        predictions = answer.predict(points)
    except InvalidInput as error:
        raise type(error)(error.detail, "predict") from None
    for result, prediction in zip(answer.results, predictions, strict=True):
        result.predictions = _as_predictions(prediction)


def named_predictions(predictions: Sequence["OutputPrediction"]) -> StudyPredictions:
    results = [NamedPredictions(name=each.name, **dict(_as_predictions(each))) for each in predictions]
    return StudyPredictions(results=results, warnings=list(_gaps(predictions)))


def _gaps(predictions: Sequence["OutputPrediction"]) -> Iterator[str]:
    """Why there are nulls."""
    if unknown := [each.name for each in predictions if np.isnan(each.values).any()]:
        cause = "nothing was fitted, as `estimate` explains, or a point lies far beyond the runs"
        yield f"{listed(unknown)}: some values are null, since {cause}."
    if unbounded := [each.name for each in predictions if (np.isnan(each.errors) > np.isnan(each.values)).any()]:
        cause = "their points lie outside the variables' domain, or where no run has finished"
        yield f"{listed(unbounded)}: some values have no bound, since {cause}."


def _as_predictions(prediction: "OutputPrediction") -> Predictions:
    return Predictions(values=_with_nulls(prediction.values), errors=_with_nulls(prediction.errors))


def _with_nulls(values: Array) -> list[float | None]:
    return [value if finite else None for value, finite in zip(values.tolist(), np.isfinite(values), strict=True)]


def _is_json(text: str) -> bool:
    return text.lstrip().startswith(("[", "{"))


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def typed_names(texts: Sequence[str]) -> list[Any]:
    """Only a JSON list or string is read as JSON, since a column may be named `2030` or `[Fe]`."""
    names: list[Any] = []
    for text in texts:
        listed = json_or_text(f"[{text}]" if text.startswith('"') else text)
        names += listed if isinstance(listed, list) else _items(text)
    return names


def _numbers(texts: Sequence[str], field: str) -> list[Any] | dict[str | None, list[Any]]:
    """One list, or lists by output."""
    by_output: dict[str | None, list[Any]] = {}
    for text in texts:
        for output, numbers in _numbers_in(text, field):
            by_output.setdefault(output, []).extend(numbers if isinstance(numbers, list) else [numbers])
    if by_output.keys() <= {None}:
        return by_output.get(None, [])
    if None in by_output:
        raise InvalidInput("names an output for only some of its numbers; name one for all, or for none", field)
    return by_output


def _numbers_in(text: str, field: str) -> Iterator[tuple[str | None, Any]]:
    """Read JSON, `60,70` or `stress=60,70,sag=2`."""
    if _is_json(text):
        given = parse_json(text, field)
        yield from given.items() if isinstance(given, dict) else [(None, given)]
        return
    output = None
    for item in _items(text):
        name, _, number = item.rpartition("=")
        output = name.strip() or output
        yield output, number
