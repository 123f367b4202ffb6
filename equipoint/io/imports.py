"""The user's own points become a finished sample."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from equipoint.common.arrays import Array
from equipoint.common.limits import MAX_D
from equipoint.common.text import format_count, listed
from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.io.inputs import read_inputs
from equipoint.io.tables import Table, read
from equipoint.io.tables.bookkeeping import is_bookkeeping, is_index
from equipoint.io.tables.npy_file import read_npy
from equipoint.recipes.point_set import PointSet
from equipoint.recipes.request import Recipe
from equipoint.training.imported import sample_of
from equipoint.variables import Space, Variable, Variables
from equipoint.variables.correlation import are_pairs
from equipoint.variables.families import WITH_LEVELS
from equipoint.variables.model import MAX_NAME_LENGTH


def import_sample(
    body: Any,
    format: str | None = None,
    variables: Any = None,
    correlation: Any = None,
    columns: Sequence[str] | None = None,
    sheet: str | None = None,
    constraints: Any = None,
    params: Any = None,
) -> PointSet:
    """`body` is a CSV, XLSX or NPY file, or rows of values, which `columns` may name.

    Variables that have names pick their columns from a header. Otherwise columns go by order, and a header names them.
    """
    asked = Recipe.parse(
        {"variables": variables, "correlation": correlation, "constraints": constraints, "params": params}
    )
    known = _listed_variables(asked) if isinstance(asked.variables, list) else ()
    given = read_npy(body, "points") if format == "npy" else body
    table = read(given, "points", [variable.title for variable in known], width=len(known) or None, sheet=sheet)
    if columns is not None:
        if len(columns) != len(table.names):
            cause = f"has {format_count(len(columns), 'name')} for {format_count(len(table.names), 'column')}"
            raise InvalidInput(cause, "columns")
        table = replace(table, names=columns)
    chosen = _chosen_columns(table, known, asked.variables)
    named = _named(asked.variables, [table.names[column] for column in chosen])
    space = Space.of(len(chosen), named, asked.correlation)
    points, beyond = read_inputs(table, dict(enumerate(chosen)), space, _refusal_beyond_bounds(asked))
    notes = [*beyond, *_notes(table, chosen, space)]
    del table  # frees a large file's text before the set is measured
    recipe = asked.model_copy(update={"d": space.d, "n": len(points), "variables": named})
    sample = sample_of(recipe, points, space.to_cube(points))
    return replace(sample, warnings=[*sample.warnings, *notes])


def read_points(given: Any, space: Space, field: str) -> Array:
    """Rows of values for these variables, which may lie beyond their bounds. A flat list of d values is one row."""
    if isinstance(given, list | tuple | np.ndarray) and len(given) == space.d > 1 and np.isscalar(given[0]):
        given = [given]
    table = read(given, field, space.titles, space.d)
    try:
        columns = _columns_of_listed(table, space.variables, list(space.variables))
    except InvalidInput as error:
        raise InvalidInput(error.detail, field) from None
    pairs = zip(columns, space.marginals, strict=True)
    points = np.column_stack([marginal.snapped(table.coordinates(column, marginal)) for column, marginal in pairs])
    if not np.isfinite(points).all():
        raise InvalidInput("every coordinate must be finite", field)
    return points


def _listed_variables(asked: Recipe) -> Sequence[Variable]:
    """Before the file is read. Pairs may go by names that only its header gives."""
    return Space.of(None, asked.variables, None if are_pairs(asked.correlation) else asked.correlation).variables


def _chosen_columns(table: Table, known: Sequence[Variable], variables: Variables | None) -> list[int]:
    """The table's column for each variable."""
    if isinstance(variables, list):
        return _columns_of_listed(table, known, variables)
    shared = variables or Variable()
    columns = [column for column in range(len(table.names)) if not is_index(table, column)]
    if not shared.values:  # leave out columns of remarks
        has_header = any(table.names)
        columns = [column for column in columns if not (has_header and table.is_text(column))] or columns
    if shared.distribution not in WITH_LEVELS and not shared.step:  # whose own columns hold whole numbers too
        columns = [column for column in columns if not is_bookkeeping(table, column)] or columns
    if len(columns) > MAX_D:
        raise LimitExceeded(f"has {len(columns):,} columns, past the limit on `d` of {MAX_D:,}", "points")
    if shared.name:
        names = [f"{shared.name}{j}" for j in range(1, len(columns) + 1)]
        found = table.find_variables([shared.model_copy(update={"name": name}) for name in names])
        if None not in found:
            return [column for column in found if column is not None]
    return columns


def _columns_of_listed(table: Table, known: Sequence[Variable], variables: list[Variable]) -> list[int]:
    """Named variables must be in the header, if there is one. The others take the remaining columns in order."""
    found = table.find_variables(known)
    if None in found:
        found = [column if variable.name else None for variable, column in zip(variables, found, strict=True)]
    absent = [j for j, column in enumerate(found) if column is None]
    spare = [column for column in range(len(table.names)) if column not in found and not is_index(table, column)]
    if len(spare) > len(absent):
        spare = [column for column in spare if not is_bookkeeping(table, column)]

    absent_names = [repr(known[j].name) for j in absent if variables[j].name]
    if absent_names and any(table.names[column] for column in spare):
        header = listed([repr(name) for name in table.names if name])
        cause = f"no column is named {listed(absent_names)}; the header has {header}"
        raise InvalidInput(f"{cause}. Give the columns and the variables the same names", "points")
    if absent and len(spare) != len(absent):
        count = len(known) - len(absent) + len(spare)
        counts = f"{format_count(count, 'column')} for {format_count(len(known), 'variable')}"
        cause = f"has {counts}, and none is named {known[absent[0]].name!r}"
        raise InvalidInput(f"{cause}; give one column for each variable", "points")
    in_order = iter(spare)
    return [next(in_order) if column is None else column for column in found]


def _notes(table: Table, chosen: list[int], space: Space) -> list[str]:
    """What became of each row and column that is not in the sample as it was in the file."""
    notes = list(table.notes)
    has_own_names = space.names != [f"x{j}" for j in range(1, space.d + 1)]
    if any(table.names):
        if renamed := table.renamings(space.variables, dict(enumerate(chosen))):
            notes.append(f"These columns were read as variables of other names: {listed(renamed)}.")
    elif table.is_file and has_own_names and space.d > 1:
        notes.append(f"The file names no columns, so they were taken in the order {listed(space.names)}.")
    if unused := [table.title(column) for column in range(len(table.names)) if column not in chosen]:
        notes.append(f"These columns were left out: {listed(unused)}. To keep one, describe it in `variables`.")
    return notes


def _named(variables: Variables | None, header: list[str]) -> Variables | None:
    """The variables, with the header's names where they have none."""
    each = variables if isinstance(variables, list) else [variables or Variable()] * len(header)
    header = [name.removesuffix(variable.unit_suffix) for variable, name in zip(each, header, strict=True)]
    plain = all(name in ("", f"x{j}") for j, name in enumerate(header, 1))
    if plain or (isinstance(variables, Variable) and variables.name):
        return variables
    names = [
        variable.name or name[:MAX_NAME_LENGTH].strip() or None for variable, name in zip(each, header, strict=True)
    ]
    return [variable.model_copy(update={"name": name}) for variable, name in zip(each, names, strict=True)]


def _refusal_beyond_bounds(asked: Recipe) -> str | None:
    """A set in a region may have rows outside it. Those of a plain set are places in the cube, which has no outside."""
    if asked.variables is None:
        return "give `variables` with `low` and `high`"
    if asked.constraints:
        return None
    keeping = "repeat a bound in `constraints`, or add the run to a study with `add`"
    return f"correct it, or widen the variable's bounds. To keep it as an earlier run outside them, {keeping}"
