"""Inputs that a user of the web page tries on a study's fit."""

from typing import Any

import numpy as np
from pydantic import BaseModel

from equipoint.common.arrays import Array, Mask
from equipoint.common.validation import Model
from equipoint.domains.region.constraints import Linear, comparisons_in
from equipoint.domains.region.equalities import spread_of
from equipoint.io import tables
from equipoint.io.imports import read_points
from equipoint.recipes.request import space_of
from equipoint.variables import Space
from equipoint_app.parsing import parse_object
from equipoint_app.tasks import studies
from equipoint_app.tasks.backend import Backend

LEAST_WEIGHT = 1e-6  # of a variable's spread, so that parts which are all 0 can still grow


class TriedPoint(Model):
    point: list[Any]
    moved: int | None = None  # the column of a slider, which the others then make room for


class CheckedPoint(BaseModel):
    changes: dict[int, float]  # new values by column
    broken: list[str]  # the constraints that the point breaks even so


def checked_point(backend: Backend, study_id: str, body: bytes) -> CheckedPoint:
    tried, recipe = TriedPoint.parse(parse_object(body)), backend.ledger(study_id).recipe()
    space = space_of(recipe)
    point = given = read_points([tried.point], space, "point")[0]
    comparisons = comparisons_in(recipe.constraints or [], recipe.params, space)
    equalities = [each.linear for each in comparisons if each.sign == "==" and each.linear]
    if equalities and tried.moved is not None:
        point = rebalanced(given, tried.moved, equalities, space)
    broken = (each.text for each in comparisons if not each.holds_as_rounded(point[:, None]).all())
    changes = {int(j): point[j] for j in np.flatnonzero(point != given)}
    return CheckedPoint(changes=changes, broken=list(dict.fromkeys(broken)))


def rebalanced(point: Array, moved: int, equalities: list[Linear], space: Space) -> Array:
    """The other continuous variables give way, within their bounds. Parts of a mixture keep their proportions."""
    matrix, constants = np.array([each.coefficients for each in equalities]), [each.constant for each in equalities]
    low, high = np.array([(marginal.low, marginal.high) for marginal in space.marginals]).T
    weights = np.abs(point) + LEAST_WEIGHT * np.array([spread_of(marginal) for marginal in space.marginals])
    free: Mask = matrix.any(axis=0) & ~np.isin(np.arange(space.d), [moved, *space.discrete_columns])
    point = point.copy()
    while free.any():
        scales = np.sqrt(weights[free])
        point[free] -= scales * np.linalg.lstsq(matrix[:, free] * scales, matrix @ point + constants, rcond=None)[0]
        stopped = free & ((point < low) | (point > high))
        if not stopped.any():
            break
        point[stopped] = point.clip(low, high)[stopped]
        free &= ~stopped
    return point


def predictions_csv(backend: Backend, study_id: str, file: bytes) -> bytes:
    """The file's inputs, then each output with its bound."""
    results = studies.predict(backend, study_id, file, is_json=False).results
    space = space_of(backend.ledger(study_id).recipe())
    inputs = tables.rows_of(space, read_points(file, space, "points"))
    header = [*space.titles, *(title for each in results for title in (each.name, f"95% bound of {each.name}"))]
    columns = (column for each in results for column in (each.values, each.errors))
    rows = ([*row, *predicted] for row, *predicted in zip(inputs, *columns, strict=True))
    return b"".join(map(tables.csv_line, [header, *rows]))
