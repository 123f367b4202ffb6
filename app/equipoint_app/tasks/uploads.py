"""Tables that users send: their own points to import, and the packing of any that come as JSON."""

from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from equipoint.errors import InvalidInput
from equipoint.io import saved_tables
from equipoint.io.imports import import_sample
from equipoint.variables import Variables
from equipoint_app.parsing import parse_json, parse_object, typed_constraints
from equipoint_app.schemas import ImportBody, ImportQuery
from equipoint_app.tasks.backend import Backend
from equipoint_worker.store.records import SampleRecord


def import_points(backend: Backend, body: bytes, is_json: bool, query: ImportQuery) -> tuple[SampleRecord, list[str]]:
    """Return the record, and this upload's warnings: the same points may be stored already, from another file."""
    if saved_tables.holds_table(body):
        for name in query.model_dump(exclude_none=True):
            raise InvalidInput("has no use with a saved sample, which describes itself; leave it out", name)
        sample = saved_tables.import_thinned(body)
        return backend.jobs.add(sample), sample.warnings
    texts = query.model_dump(include={"variables", "correlation", "params"}, exclude_none=True)
    in_query = {name: text if text == "brownian" else parse_json(text, name) for name, text in texts.items()}
    if query.constraints:
        in_query["constraints"] = typed_constraints(query.constraints)
    if is_json:
        given = ImportBody.parse(in_query | parse_object(body))
        points, described = packed(given.points, given.variables), dict(given)
        del given, described["points"]
    else:
        points, described = body, in_query
    sample = import_sample(points, sheet=query.sheet, **described)
    return backend.jobs.add(sample), sample.warnings


def packed(table: Any, variables: Variables | None) -> Any:
    """Rows or named columns of numbers as arrays, which take a quarter of the memory. Anything else stays as it is."""
    described = variables if isinstance(variables, list) else [variables] if variables else []
    if any(isinstance(value, str) for variable in described for value in variable.values or ()):
        return table  # a number may spell a label, where in an array it would be a label's index
    if isinstance(table, dict):
        return {name: packed(column, None) for name, column in table.items()}
    if not isinstance(table, list):
        return table
    cells = chain.from_iterable(table) if all(isinstance(row, list) for row in table) else table
    if set(map(type, cells)) <= {float, int, type(None)}:
        with suppress(ValueError, OverflowError):  # uneven rows or a huge integer, which the library refuses by row
            return np.array(table, dtype=float)
    return table
