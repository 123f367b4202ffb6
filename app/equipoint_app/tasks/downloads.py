"""A finished sample's points as a table, in any format."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from equipoint.errors import InvalidInput
from equipoint.io import tables
from equipoint.io.tables.table import MAX_WORKBOOK_CELLS
from equipoint.local.stages import rows_of_stage
from equipoint.recipes.request import Recipe, space_of
from equipoint_app.schemas import PointsQuery
from equipoint_app.tasks.backend import Backend
from equipoint_worker.store.blobs import Blob
from equipoint_worker.store.records import SampleRecord
from equipoint_worker.store.samples import Store


def within_stage(backend: Backend, record: SampleRecord, query: PointsQuery) -> PointsQuery:
    """The query with an `offset` and a `limit` in place of its `stage`."""
    about, stage = backend.store.about(record.id), query.stage or "last"
    rows = rows_of_stage(
        about["stages"],
        int(stage) if stage.isdecimal() else stage,
        Recipe.parse(about["recipe"]),
        lambda: backend.load(record),
    )
    wanted = range(record.n)[rows][query.offset :][: query.limit]
    return query.model_copy(update={"stage": None, "offset": wanted.start, "limit": len(wanted)})


def render_points(backend: Backend, record: SampleRecord, query: PointsQuery) -> bytes:
    if query.input:  # which may be mapped to the variables' units as a whole
        backend.make_room(record.loaded_size)
    return b"".join(stream_points(backend.store, record, query))


def stream_points(store: Store, record: SampleRecord, query: PointsQuery) -> Iterator[bytes]:
    fields, blob = store.about(record.id)["recipe"], Blob(store.redis, record.blob)
    mapped = query.input and not query.unit  # the input is stored in the cube only
    # Names and labels do not depend on a correlation matrix, which takes long to factor.
    recipe = Recipe.parse(fields if mapped else fields | {"correlation": None})
    space = space_of(recipe)
    rows = slice(query.offset, None if query.limit is None else query.offset + query.limit)
    if query.rows:
        if record.table is None or query.unit or query.input:
            raise InvalidInput("is only for a thinned sample's own points, with no `unit` or `input`", "rows")
        numbered = tables.with_row_numbers(space, blob.array("points", rows), blob.array("rows", rows))
        return tables.stream(*numbered, query.format, query.dtype)
    points: Any = blob.rows("input" if query.input else "unit" if query.unit else "points", rows)
    if mapped and space.discrete_columns and not (recipe.constraints or record.table):
        points = space.to_units(blob.array("input"))[rows]  # in the cube, levels are dealt over the whole set
    elif mapped:
        points = replace(points, mapping=space.transform)
    if query.format == "xlsx":  # which takes an array, and refuses one with a row too many
        points = points[: MAX_WORKBOOK_CELLS // record.d + 1]
    return tables.stream(space.names if query.unit else space, points, query.format, query.dtype, recipe)
