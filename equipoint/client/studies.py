"""The calls on a study, sent to the service that keeps it."""

import uuid
from functools import cached_property
from http import HTTPStatus
from itertools import batched
from typing import Any

import httpx
import numpy as np

from equipoint import errors
from equipoint.client.connection import Connection, as_query, path_of
from equipoint.client.waiting import Waiting
from equipoint.estimation import EstimateOptions
from equipoint.goals import GoalProgress
from equipoint.io.tables import expose_keys
from equipoint.io.tables.npy_file import encode_if_pending
from equipoint.recipes.request import Recipe, space_of
from equipoint.studies.estimates import StudyEstimates
from equipoint.studies.receipts import Receipt
from equipoint.studies.records import RunStatus, StudySummary
from equipoint.studies.requests import (
    ClaimRequest,
    ModelRequest,
    NextRequest,
    RemovalRequest,
    RenewalRequest,
    ResultsRequest,
    StudyChanges,
)
from equipoint.studies.run_ranges import format_run_ranges
from equipoint.studies.runs import Runs
from equipoint.training import Watcher
from equipoint.variables import Space

MAX_RANGES_PER_QUERY = 400  # keeps a request line under the 8 KB that proxies commonly allow


class RemoteStudy:
    """`view` is the study as the service first showed it."""

    def __init__(self, connection: Connection, view: dict[str, Any], timeout: float, watcher: Watcher | None) -> None:
        self._connection, self._timeout, self._watcher = connection, timeout, watcher
        self._id, self._recipe = view["id"], Recipe.parse(view["recipe"])
        waiting = Waiting(timeout, watcher)
        while not view["runs"]["total"]:
            if view["status"] == "failed":
                raise _failure(view["job"])
            view = self._call("GET", wait=self._next_wait(waiting, view), fit=False).json()

    def summary(self) -> StudySummary:
        return StudySummary.model_validate_json(self._call("GET", fit=False).content)

    def recipe(self) -> Recipe:
        return self._recipe

    def amend(self, changes: StudyChanges) -> StudySummary:
        answer = self._call("PATCH", body=changes.model_dump(mode="json", exclude_unset=True), key=uuid.uuid4().hex)
        return StudySummary.model_validate_json(answer.content)

    def remove_runs(self, request: RemovalRequest) -> StudySummary:
        """The highest numbers are sent first, so that an unknown one is refused before any run is removed."""
        response = None
        for ranges in batched(reversed(format_run_ranges(request.runs)), MAX_RANGES_PER_QUERY):
            response = self._call("DELETE", "/runs", run=ranges)
        return StudySummary.model_validate_json(response.content) if response else self.summary()

    def runs(self, status: RunStatus | None = None) -> Runs:
        return self._runs(self._call("GET", "/runs", status=status))

    def record_results(self, request: ResultsRequest, sheet: str | None = None) -> Receipt:
        row_count = None if request.runs is None else np.size(request.runs)
        values, switches = expose_keys(request.values, row_count), {"replace": request.replace, "add": request.add}
        body: bytes | dict[str, Any]
        if request.runs is not None or request.points is not None:
            body = {"runs": request.runs, "points": request.points, "values": values}
        elif isinstance(values := encode_if_pending(values), bytes | str):
            body = values.encode() if isinstance(values, str) else values
        else:
            body = {"values": values}
        return Receipt.model_validate_json(self._call("POST", "/results", body, sheet=sheet, **switches).content)

    def claim(self, request: ClaimRequest) -> Runs:
        return self._runs(self._call("POST", "/claim", request.model_dump(), key=uuid.uuid4().hex))

    def renew(self, request: RenewalRequest) -> list[int]:
        return self._call("POST", "/renew", request.model_dump()).json()["runs"]

    def register_model(self, request: ModelRequest) -> None:
        self._call("POST", "/model", request.model_dump())

    def add_next(self, request: NextRequest) -> Runs:
        """With `after`, the service gives rival callers one job. Otherwise a key makes the call safe to repeat."""
        key = None if request.after is not None else uuid.uuid4().hex
        waiting = Waiting(self._timeout, self._watcher)
        answer = self._call("POST", "/next", request.model_dump(), key=key, wait=waiting.seconds)
        while answer.status_code == HTTPStatus.ACCEPTED:
            view = answer.json()
            while view["status"] in ("queued", "running"):
                view = self._call("GET", wait=self._next_wait(waiting, view), fit=False).json()
            if view["status"] == "failed":
                raise _failure(view["job"])
            answer = self._call("POST", "/next", request.model_dump(), key=key, wait=waiting.seconds)
        return self._runs(answer)

    def progress(self) -> GoalProgress | None:
        progress = self._call("GET", fit=True).json()["progress"]
        return GoalProgress.model_validate(progress) if progress else None

    def estimate(self, options: EstimateOptions) -> StudyEstimates:
        answer = self._call("GET", "/estimate", format="npz", **as_query(options.model_dump(exclude_unset=True)))
        return StudyEstimates.from_bytes(answer.content)

    def report(self) -> bytes:
        return self._call("GET", "/report").content

    def archive(self) -> bytes:
        return self._call("GET", "/archive").content

    @cached_property
    def _space(self) -> Space:
        return space_of(self._recipe)

    def _runs(self, answer: httpx.Response) -> Runs:
        return Runs.from_json(answer.json(), self._space)

    def _next_wait(self, waiting: Waiting, view: dict[str, Any]) -> float:
        progress = view["job"]["progress"] if view["job"] else 0
        return waiting.carry_on(f"the job of study {self._id}", view, progress)

    def _call(self, method: str, rest: str = "", body: Any = None, **options: Any) -> httpx.Response:
        return self._connection.call(method, path_of("studies", self._id, rest), body, **options)


def _failure(job: dict[str, Any]) -> errors.EquipointError:
    return getattr(errors, job["code"], errors.TrainingFailed)(job["error"])
