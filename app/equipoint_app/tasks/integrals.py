"""Integrals of formulas, over sets that may first have to be queued."""

from typing import Literal

from equipoint.errors import InvalidInput
from equipoint.integration import IntegralRequest, Integrals
from equipoint.integration.over_sets import integrate_over_sets
from equipoint.plots import Format as Picture
from equipoint.plots import plot_convergence
from equipoint.recipes.point_set import PointSet
from equipoint.recipes.request import ENGINE, Recipe
from equipoint_app.parsing import parse_object
from equipoint_app.tasks.backend import Backend
from equipoint_app.tasks.recipes import find_or_queue, job_for, older_engine_warning


def integrate(
    backend: Backend, body: bytes, format: Literal["json", Picture], awaited_ids: list[str] | None = None
) -> tuple[list[str], bytes | None]:
    """Return the ids of the sets that the request needs, and the answer unless one is still being trained.

    In that case, wait for them and call again with those ids, which queues nothing.
    """
    request = IntegralRequest.parse(parse_object(body))
    if format != "json" and not isinstance(request.n, list):
        raise InvalidInput("a picture shows error against n; give a list for `n`, such as [64, 128, 256]", "format")
    sets = _StoredSets(backend, awaited_ids)
    try:
        result = integrate_over_sets(request, sets.find, sets.train)
    except _StillTraining:
        return sets.ids, None
    integrals = result.results if isinstance(result, Integrals) else [result]
    for integral in integrals:
        if request.engine is None and integral.sample in sets.older_engines:
            integral.warnings.append(older_engine_warning(sets.older_engines[integral.sample]))
    if format == "json":
        return sets.ids, result.model_dump_json().encode()
    return sets.ids, plot_convergence([integral.n or 0 for integral in integrals], integrals, format)


class _StillTraining(Exception):
    pass


class _StoredSets:
    """Gives one integral its sets, and notes which they were."""

    def __init__(self, backend: Backend, awaited_ids: list[str] | None) -> None:
        self._backend, self._has_waited = backend, awaited_ids is not None
        self.ids = awaited_ids or []
        self.older_engines: dict[str | None, int] = {}  # by id, where an older engine's set answers a recipe

    def find(self, sample_id: str) -> PointSet:
        self.ids = [sample_id]
        record = self._backend.store.record(sample_id)
        if record and record.active and not self._has_waited:
            raise _StillTraining
        return self._backend.named("sample", sample_id)

    def train(self, recipes: list[Recipe]) -> list[PointSet]:
        if not self._has_waited:
            self._queue(recipes)
        samples = [self._backend.named("n", sample_id) for sample_id in self.ids]
        for sample in samples:
            if sample.recipe.engine and sample.recipe.engine < ENGINE:
                self.older_engines[sample.id] = sample.recipe.engine
        return samples

    def _queue(self, recipes: list[Recipe]) -> None:
        """All the recipes are checked before any is queued."""
        jobs = [job_for(self._backend, recipe, self._backend.settings.max_work) for recipe in recipes]
        any_engine = all(recipe.engine is None for recipe in recipes)
        records = [find_or_queue(self._backend, job, any_engine) for job in jobs]
        self.ids = [record.id for record in records]
        if any(record.active for record in records):
            raise _StillTraining
