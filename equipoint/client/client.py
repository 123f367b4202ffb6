"""The library's calls, answered by a service."""

import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus
from typing import Any, Self, Unpack, overload

from equipoint.client.connection import Connection, as_json, as_query, path_of
from equipoint.client.samples import RemoteSamples, View, sample_path
from equipoint.client.studies import RemoteStudy
from equipoint.client.waiting import Waiting
from equipoint.errors import Cancelled, InvalidInput
from equipoint.integration import Integral, IntegralRequest, Integrals
from equipoint.integration.over_sets import integrate_over_sets
from equipoint.io import saved_tables
from equipoint.io.tables import expose_keys
from equipoint.local.calls import Function, Functions, integral_request
from equipoint.local.estimates import Estimates, Thresholds, estimate_options
from equipoint.local.keywords import (
    Correlation,
    IntegralKeywords,
    Params,
    SampleKeywords,
    ThinKeywords,
    Variables,
    as_request,
    parent_in,
    parents_in,
    spelled_out,
)
from equipoint.local.sample import Sample
from equipoint.local.thinning import Weights, read_request
from equipoint.recipes.point_set import PointSet
from equipoint.recipes.request import Recipe
from equipoint.recipes.thinning import RECIPE_FIELDS, ThinRequest
from equipoint.studies.arguments import GivenGoal, GivenLabels, study_request
from equipoint.studies.study import Study
from equipoint.training import Watcher

DEFAULT_URL = "http://127.0.0.1:8000"


class Client:
    """Calls a service with the arguments, results and exceptions of `equipoint.sample` and its neighbours.

    Parameters
    ----------
    url
        The service. Default: EQUIPOINT_URL, else http://127.0.0.1:8000.
    key
        The API key. Default: EQUIPOINT_API_KEY.
    retry_seconds
        How long to keep trying while the service is away or its queue is full.
    timeout
        Seconds to wait for a job before raising `Timeout`. The job goes on. Default: until it ends.

    Examples
    --------
    >>> with equipoint.Client() as client:
    ...     client.sample(d=2, n=16).points.shape
    (16, 2)
    """

    def __init__(
        self, url: str | None = None, key: str | None = None, *, retry_seconds: float = 30, timeout: float | None = None
    ) -> None:
        key = os.environ.get("EQUIPOINT_API_KEY", "") if key is None else key
        self._connection = Connection(url or os.environ.get("EQUIPOINT_URL") or DEFAULT_URL, key.strip(), retry_seconds)
        self._call = self._connection.call
        self._timeout = float("inf") if timeout is None else timeout
        self._samples = RemoteSamples(self._connection, self._timeout)

    @spelled_out(Recipe)
    def sample(self, *, watcher: Watcher | None = None, **fields: Unpack[SampleKeywords]) -> Sample:
        """Have a set trained, or fetch it from the store. `extend` and `improve` take a `Sample` or its id.

        Parameters
        ----------
        watcher
            Its `progress(fraction, preview)` is called while the job is queued or running.

        Examples
        --------
        >>> client = equipoint.Client()
        >>> design = client.sample(d=2, n=16)
        >>> client.sample(extend=design.id, n=24).stages
        [16, 24]
        """
        _refuse_settings(fields)
        recipe = self._samples.with_stored_parent(Recipe.parse(as_request(fields)), fields)
        view = self._call("POST", "/samples", recipe.as_json(), wait=self._wait(watcher)).json()
        return self._samples.finished(view, watcher)

    @spelled_out(ThinRequest)
    def thin(
        self,
        table: Any,
        n: int | None = None,
        *,
        weights: Weights | None = None,
        watcher: Watcher | None = None,
        **fields: Unpack[ThinKeywords],
    ) -> Sample:
        """Have the service pick rows of a table, or fetch them from its store. The table is read in this process.

        Parameters
        ----------
        table, n, weights
            As for `equipoint.thin`.
        watcher
            As for `sample`.

        Examples
        --------
        >>> draws = np.random.default_rng(0).normal(size=(500, 2))
        >>> chosen = equipoint.Client().thin(draws, n=20)
        >>> np.array_equal(draws[chosen.rows], chosen.points)
        True
        """
        _refuse_settings(fields)
        request, data_set, notes = read_request(table, n, weights, fields)
        asked = request.model_dump(include=RECIPE_FIELDS)
        query = {
            name: value if isinstance(value, str | None) else as_json(value).decode() for name, value in asked.items()
        }
        response = self._call(
            "POST", "/samples/thin", saved_tables.as_bytes(data_set), wait=self._wait(watcher), **query
        )
        sample = self._samples.finished(response.json(), watcher)
        return replace(sample, warnings=[*sample.warnings, *notes])

    @overload
    def integrate(
        self,
        function: Function,
        *,
        n: int | None = None,
        watcher: Watcher | None = None,
        **fields: Unpack[IntegralKeywords],
    ) -> Integral: ...
    @overload
    def integrate(
        self, function: Function, *, n: list[int], watcher: Watcher | None = None, **fields: Unpack[IntegralKeywords]
    ) -> Integrals: ...
    @overload
    def integrate(
        self,
        function: Functions,
        *,
        n: int | list[int] | None = None,
        watcher: Watcher | None = None,
        **fields: Unpack[IntegralKeywords],
    ) -> Integrals: ...
    @spelled_out(IntegralRequest)
    def integrate(
        self,
        function: Function | Functions,
        *,
        n: int | list[int] | None = None,
        watcher: Watcher | None = None,
        **fields: Unpack[IntegralKeywords],
    ) -> Integral | Integrals:
        """Integrate formulas on the service. Python functions run here, over sets that the service trains.

        Parameters
        ----------
        function, n
            As for `equipoint.integrate`.
        watcher
            As for `sample`, where `n` asks for a set.

        Examples
        --------
        >>> round(equipoint.Client().integrate("exp(x1 + x2)").estimate, 10)
        2.952492442
        """
        _refuse_settings(fields)
        request, given = integral_request(function, n, fields), fields.get("sample")

        def find(sample_id: str) -> PointSet:
            return given if isinstance(given, PointSet) else self.get(sample_id)

        def train_each(recipes: list[Recipe]) -> list[Sample]:
            return [self.sample(watcher=watcher, **recipe.as_json() | parents_in(fields)) for recipe in recipes]

        formulas_only = all(isinstance(each, str) for each in request.functions().values())
        if not formulas_only or parent_in(fields):  # the service may lack the parent, which `sample` sees to
            return integrate_over_sets(request, find, train_each)

        body = request.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        if given:
            body["sample"] = self._samples.stored_id(given)
        while (response := self._call("POST", "/integrate", body, wait=0)).status_code == HTTPStatus.ACCEPTED:
            self._samples.await_job(response.json(), watcher)
        return (Integrals if request.several else Integral).model_validate_json(response.content)

    def estimate(
        self,
        sample: Sample | str,
        values: Any,
        sheet: str | None = None,
        *,
        outputs: Sequence[str] | None = None,
        quantiles: Sequence[float] | None = None,
        above: Thresholds | None = None,
        below: Thresholds | None = None,
    ) -> Estimates:
        """Estimate from your results on the service, as `Sample.estimate` does in this process.

        The answer holds its fits, so its `predict`, `plot` and `save` need no service.

        Parameters
        ----------
        sample
            A `Sample`, or the id of a stored one.
        values, sheet, outputs, quantiles, above, below
            As for `Sample.estimate`.

        Examples
        --------
        >>> client = equipoint.Client()
        >>> design = client.sample(d=2, n=32)
        >>> [area] = client.estimate(design.id, design.points.prod(axis=1), above=[0.5]).results
        >>> round(area.estimate, 3), round(area.above[0].estimate, 2)
        (0.25, 0.15)
        """
        options = estimate_options(outputs=outputs, quantiles=quantiles, above=above, below=below)
        asked, path = options.model_dump(exclude_unset=True), sample_path(self._samples.stored_id(sample), "/estimate")
        values = values.encode() if isinstance(values, str) else expose_keys(values)
        if isinstance(values, bytes):
            response = self._call("POST", path, values, sheet=sheet, format="npz", **as_query(asked))
        else:
            response = self._call("POST", path, {"values": values} | asked, sheet=sheet, format="npz")
        return Estimates.from_bytes(response.content)

    def import_sample(
        self,
        body: Any,
        *,
        variables: Variables | None = None,
        correlation: Correlation | None = None,
        columns: Sequence[str] | None = None,
        sheet: str | None = None,
        constraints: Sequence[str] | None = None,
        params: Params | None = None,
    ) -> Sample:
        """Store your own points on the service.

        Parameters
        ----------
        body, variables, correlation, columns, sheet, constraints, params
            As for `equipoint.import_sample`.

        Examples
        --------
        >>> equipoint.Client().import_sample([[0.2, 0.7], [0.8, 0.3]], columns=["width", "load"]).columns
        ['width', 'load']
        """
        described = {"variables": variables, "correlation": correlation, "constraints": constraints, "params": params}
        return self._samples.finished(self._samples.upload(body, described, columns, sheet), None)

    def get(self, sample_id: str, *, watcher: Watcher | None = None) -> Sample:
        """Fetch a stored sample, once its job has ended.

        Parameters
        ----------
        sample_id
            The sample's `id`.
        watcher
            As for `sample`.

        Examples
        --------
        >>> client = equipoint.Client()
        >>> client.get(client.sample(d=2, n=16).id).points.shape
        (16, 2)
        """
        return self._samples.finished(self._call("GET", sample_path(sample_id)).json(), watcher)

    def samples(
        self,
        *,
        d: int | None = None,
        n: int | None = None,
        N: int | None = None,
        potential: str | None = None,
        status: str | None = None,
        search: str | None = None,
        limit: int | None = None,
        cursor: int | None = None,
    ) -> Iterator[View]:
        """Describe the stored samples, newest first, each as the dict that `GET /samples` shows.

        Parameters
        ----------
        d, n, potential, status
            Only the samples that have these. `N` means the same as `n`.
        search
            Only those with each of these words in their variables' names and units, or at the start of their id.
        limit, cursor
            How many to fetch at a time, and where the first page starts.

        Examples
        --------
        >>> client = equipoint.Client()
        >>> design = client.sample(d=2, n=16)
        >>> design.id in [view["id"] for view in client.samples(d=2, status="finished")]
        True
        """
        filters = {"d": d, "n": n, "N": N, "potential": potential, "status": status, "search": search}
        return self._pages("samples", **filters, limit=limit, cursor=cursor)

    @spelled_out(Recipe)
    def study(
        self,
        name: str,
        *,
        goal: GivenGoal | None = None,
        sample: Sample | str | None = None,
        labels: GivenLabels | None = None,
        watcher: Watcher | None = None,
        **fields: Unpack[SampleKeywords],
    ) -> Study:
        """Make a study on the service, or reopen it. It is the same object as `equipoint.Study` gives.

        Parameters
        ----------
        name
            The study's name or, to reopen one, its id. Callers who give the same name share one study.
        goal, sample, labels
            As for `equipoint.Study`. `sample` may be an id.
        watcher
            As for `sample`, for the first runs and for each choice of further ones.

        Examples
        --------
        >>> study = equipoint.Client().study("area", d=2, n=16)
        >>> runs = study.ask(16)
        >>> study.tell(runs, runs.points.prod(axis=1)).recorded
        16
        """
        _refuse_settings(fields)
        request = study_request(name, goal, labels, sample and self._samples.stored_id(sample), fields)
        body = request.as_json() | self._samples.with_stored_parent(request.recipe, fields).as_json()
        return self._opened(self._call("POST", "/studies", body, reuse=True, wait=self._wait(watcher)).json(), watcher)

    def import_study(self, archive: bytes, name: str | None = None) -> Study:
        """Make a new study on the service from a study's file.

        Parameters
        ----------
        archive
            The bytes of the file, as `Study.archive` gives them.
        name
            Default: the name in the file.

        Examples
        --------
        >>> equipoint.Client().import_study(equipoint.Study(None, d=2, n=8).archive(), "copy").counts.total
        8
        """
        return self._opened(self._call("POST", "/studies/import", archive, key=uuid.uuid4().hex, name=name).json())

    def studies(self, search: str | None = None) -> Iterator[View]:
        """Describe the service's studies, newest first, each as the dict that `GET /studies` shows.

        Parameters
        ----------
        search
            Only those with each of these words in their name, labels or variables. The closest matches come first.

        Examples
        --------
        >>> client = equipoint.Client()
        >>> study = client.study("harbour crane", d=2, n=8)
        >>> [view["name"] for view in client.studies("Crane")]
        ['harbour crane']
        """
        return self._pages("studies", search=search)

    def delete_study(self, study: Study | str) -> None:
        """Delete a study from the service, with all its results.

        Parameters
        ----------
        study
            What `study` gave, or its id.

        Examples
        --------
        >>> client = equipoint.Client()
        >>> client.delete_study(client.study("a trial", d=2, n=8))
        """
        self._call("DELETE", path_of("studies", study if isinstance(study, str) else study.id))

    def cancel(self, sample: Sample | str) -> None:
        """Stop a queued or running job. One that has finished or failed is left as it is, with `Conflict`.

        Parameters
        ----------
        sample
            A `Sample`, or its id.

        Examples
        --------
        >>> client = equipoint.Client(timeout=0)
        >>> try:
        ...     client.sample(d=12, n=5000)
        ... except equipoint.errors.Timeout:
        ...     client.cancel(next(client.samples(d=12, n=5000))["id"])
        >>> next(client.samples(d=12, n=5000))["status"]
        'cancelled'
        """
        with suppress(Cancelled):  # perhaps by this very call, repeated after its answer was lost
            self._call("POST", sample_path(_id_of(sample), "/cancel"))

    def delete(self, sample: Sample | str) -> None:
        """Delete a stored sample, or cancel its job.

        Parameters
        ----------
        sample
            A `Sample`, or its id.

        Examples
        --------
        >>> client = equipoint.Client()
        >>> client.delete(client.import_sample([[0.1], [0.6]]))
        """
        self._call("DELETE", sample_path(_id_of(sample)))

    def close(self) -> None:
        """Close the connection, as the end of a `with` block does.

        Examples
        --------
        >>> equipoint.Client().close()
        """
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _pages(self, collection: str, **query: Any) -> Iterator[View]:
        page = self._call("GET", f"/{collection}", None, **query).json()
        yield from page[collection]
        while page["next"]:
            page = self._call("GET", page["next"]).json()
            yield from page[collection]

    def _opened(self, view: View, watcher: Watcher | None = None) -> Study:
        return Study._over(RemoteStudy(self._connection, view, self._timeout, watcher))

    def _wait(self, watcher: Watcher | None) -> float:
        return Waiting(self._timeout, watcher).seconds


def _refuse_settings(fields: Mapping[str, Any]) -> None:
    for name in ("device", "max_work"):
        if name in fields:
            raise InvalidInput(f"is the service's setting EQUIPOINT_{name.upper()}; leave it out", name)


def _id_of(sample: Sample | str) -> str:
    return sample.id if isinstance(sample, Sample) else sample
