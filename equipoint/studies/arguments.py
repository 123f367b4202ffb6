"""Turn the arguments of Python's calls on a study into requests."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from equipoint.errors import InvalidInput
from equipoint.goals import Goal
from equipoint.local.keywords import as_request
from equipoint.local.sample import Sample
from equipoint.studies.requests import ResultsRequest, StudyChanges, StudyRequest
from equipoint.studies.runs import Runs

GivenGoal = Goal | Mapping[str, Any]
GivenLabels = Sequence[str] | Mapping[str, str]
Numbers = Runs | int | Sequence[int]


def study_request(
    name: str,
    goal: GivenGoal | None,
    labels: GivenLabels | None,
    sample: Sample | str | None,
    fields: Mapping[str, Any],
) -> StudyRequest:
    return StudyRequest.parse(as_request({**fields, **_given(name=name, goal=goal, labels=labels, sample=sample)}))


def study_changes(**fields: Any) -> StudyChanges:
    return StudyChanges.parse(_given(**fields))


def results_request(runs: Any, values: Any, replace: bool, add: bool) -> ResultsRequest:
    """`values` is an ellipsis where it was left out, since None is a failed run."""
    runs, values = _loaded(runs), _loaded(values)
    if hasattr(runs, "reset_index") and hasattr(values, "reset_index") and runs.index.equals(values.index):
        runs, values = runs.reset_index(drop=True), values.reset_index(drop=True)  # they are aligned already
    if values is ...:
        if isinstance(runs, Runs):
            raise InvalidInput("give the results of these runs", "values")
        given = {"values": runs}
    elif isinstance(runs, Runs) or _are_numbers(runs):
        given = {"runs": numbers_of(runs), "values": values}
    else:
        given = {"points": runs, "values": values}
    return ResultsRequest.parse(given | {"replace": replace, "add": add})


def numbers_of(runs: Numbers) -> list[int]:
    return np.atleast_1d(runs.numbers if isinstance(runs, Runs) else runs).tolist()


def _given(**keywords: Any) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if value is not None}


def _loaded(given: Any) -> Any:
    """The bytes of a path, or the items of an iterator such as an executor's `map`."""
    if isinstance(given, PathLike):
        return Path(given).read_bytes()
    return list(given) if isinstance(given, Iterator) else given


def _are_numbers(runs: Any) -> bool:
    """Rather than rows of inputs, or one such row."""
    if isinstance(runs, Mapping) or (isinstance(runs, list | tuple) and not all(map(np.isscalar, runs))):
        return False
    flat = np.asarray(runs)
    has_fractions = flat.ndim == 1 and flat.dtype.kind == "f" and (flat != np.floor(flat)).any()
    return flat.ndim < 2 and not has_fractions
