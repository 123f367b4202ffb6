"""Samples on a service: wait for one, fetch it, and see that the service holds one of ours."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from equipoint.client.connection import Connection, as_query, path_of
from equipoint.client.waiting import Waiting
from equipoint.common.arrays import Array
from equipoint.errors import Cancelled, Conflict, NotFound, TrainingFailed
from equipoint.io import archives
from equipoint.io.tables import rows_of
from equipoint.local.files import load
from equipoint.local.keywords import parent_in, parents_in
from equipoint.local.sample import Sample
from equipoint.recipes.point_set import PointSet
from equipoint.recipes.request import Recipe
from equipoint.training import Watcher
from equipoint.training.job import prepare

View = dict[str, Any]  # a sample or a study as the API shows it


class RemoteSamples:
    def __init__(self, connection: Connection, timeout: float) -> None:
        self._call, self._timeout = connection.call, timeout

    def finished(self, view: View, watcher: Watcher | None) -> Sample:
        self.await_job(view, watcher)
        created_at = view["created_at"]
        sample = replace(self.download(view["id"]), created_at=created_at and datetime.fromisoformat(created_at))
        # The answer to this request may warn of more than the store does: of its file, or of an older engine.
        return replace(sample, warnings=view["warnings"]) if view["status"] == "finished" else sample

    def await_job(self, view: View, watcher: Watcher | None) -> None:
        sample_id, waiting = view["id"], Waiting(self._timeout, watcher)

        def preview() -> Array:
            return np.array(self._call("GET", sample_path(sample_id, "/preview")).json()["points"], dtype=float)

        while view["status"] in ("queued", "running"):
            wait = waiting.carry_on(f"sample {sample_id}", view, view["progress"], preview)
            view = self._call("GET", sample_path(sample_id), wait=wait).json()
        if view["status"] == "cancelled":
            raise Cancelled(f"sample {sample_id} was cancelled; ask again to queue it afresh")
        if view["status"] == "failed":
            raise TrainingFailed(view["error"])

    def download(self, sample_id: str) -> Sample:
        return load(io.BytesIO(self._call("GET", sample_path(sample_id, "/archive")).content))

    def stored_id(self, sample: PointSet | str) -> str:
        """The id under which the service holds these very rows. Another machine may train other bits for one id."""
        if isinstance(sample, str):
            return sample
        with suppress(NotFound, Conflict):
            held = self._call("GET", sample_path(sample.id, "/points"), format="npy").content
            if np.array_equal(np.load(io.BytesIO(held)), sample.points):
                return sample.id
        if sample.data_set:  # its table must go with it
            file = io.BytesIO()
            archives.save(sample, file)
            return self._call("POST", "/samples/import", file.getvalue()).json()["id"]
        recipe = sample.recipe
        described: dict[str, Any] = {"variables": recipe.variables, "correlation": recipe.correlation}
        if recipe.constraints:
            described |= {"constraints": recipe.constraints, "params": recipe.params}
        return self.upload(rows_of(sample.space, sample.points), described)["id"]

    def upload(
        self,
        points: Any,
        described: dict[str, Any],
        columns: Sequence[str] | None = None,
        sheet: str | None = None,
    ) -> View:
        if isinstance(points, bytes | str):
            file = points.encode() if isinstance(points, str) else points
            return self._call("POST", "/samples/import", file, sheet=sheet, **as_query(described)).json()
        if hasattr(points, "keys"):  # named columns, or a data frame
            names = list(points)
            columns = columns or [name if isinstance(name, str) else "" for name in names]
            points = list(zip(*(points[name] for name in names), strict=True))
        body = {"points": points, "columns": columns} | described
        return self._call("POST", "/samples/import", body, sheet=sheet).json()

    def with_stored_parent(self, recipe: Recipe, fields: Mapping[str, Any]) -> Recipe:
        parent = parent_in(fields)
        if parent and (stored := self.stored_id(parent)) != parent.id:
            # An import has no recipe to hand down, so send all that the child inherits.
            inherited = prepare(recipe, parent, float("inf")).recipe
            as_asked = {"engine": recipe.engine, "constraints": recipe.constraints}  # an empty list lifts the parent's
            recipe = inherited.model_copy(update=as_asked | dict.fromkeys(parents_in(fields), stored))
        return recipe


def sample_path(sample_id: str, rest: str = "") -> str:
    return path_of("samples", sample_id, rest)
