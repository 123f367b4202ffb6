"""A table's columns as the inputs of runs that were made elsewhere.

A variable's range may have been narrowed since. So a value may lie beyond it, unless it looks like a slip.
"""

from collections.abc import Mapping

import numpy as np

from equipoint.common.arrays import Array, Mask
from equipoint.common.rounding import format_exact
from equipoint.common.text import format_count, listed
from equipoint.io.tables import Table
from equipoint.variables import Categories, Discrete, Marginal, Space, Variable
from equipoint.variables.discrete import Integers
from equipoint.variables.families import POSITIVE
from equipoint.variables.grid import Grid

NEAREST, FARTHEST = 0.5, 5.0  # widths of the range, beyond it: a column's nearest value, and any
OPEN_END = 0.001  # the probability beyond the place that stands for an infinite bound
SLIP = "check the column's unit, and that it is the right column; or widen the variable's bounds"


def read_inputs(table: Table, columns: Mapping[int, int], space: Space, refusal: str | None) -> tuple[Array, list[str]]:
    """The rows, and a warning if any lie beyond the bounds. With a `refusal`, which says what to do, none may."""
    points = np.empty((len(table), space.d))
    for j, column in columns.items():
        points[:, j] = _values(table, column, space.variables[j], space.marginals[j], refusal)
    beyond = [
        f"{name} in {count:,} of {format_count(len(points), 'row')} "
        f"({format_exact(values.min())} to {format_exact(values.max())}, against {_bounds(marginal)})"
        for name, marginal, values in zip(space.names, space.marginals, points.T, strict=True)
        if (count := np.count_nonzero(marginal.beyond(values)))
    ]
    effect = "Such rows are kept and inform fits, but count in no plain mean"
    warning = (
        f"Some values lie beyond their variables' bounds: {listed(beyond, 5)}. {effect}. If you did not expect this"
    )
    return points, [f"{warning}, check the columns' order and units."] * bool(beyond)


def _values(table: Table, column: int, variable: Variable, marginal: Marginal, refusal: str | None) -> Array:
    if not isinstance(marginal, Categories) and table.is_text(column):
        mend = "drop the column, or list its labels as a `categorical` in `variables`"
        raise table.error(0, column, f"{table.cell(0, column)} is text; {mend}")
    values = marginal.snapped(table.coordinates(column, marginal))
    outside = f"is outside the bounds of variable {variable.name!r}, {_bounds(marginal)}"

    def refuse(wrong: Mask, cause: str) -> None:
        if wrong.any():
            row = int(np.argmax(wrong))
            raise table.error(row, column, f"{table.cell(row, column)} {cause}")

    beyond = marginal.beyond(values)
    between_levels = ~marginal.holds(values) & ~beyond
    if isinstance(marginal, Discrete) and marginal.whole:
        between_levels |= values % 1 != 0
    refuse(between_levels, f"is not one of the levels of variable {variable.name!r}")
    if beyond.any():
        refuse(
            beyond & ~_past_a_stated_bound(values, variable, marginal), f"{outside}; correct it, or leave the row out"
        )
        refuse(beyond & bool(refusal), f"{outside}; {refusal}")
        widths = _widths_beyond(values, marginal)
        refuse(widths > FARTHEST, f"{outside}, and far from them; {SLIP}")
        refuse(beyond & (widths.min() > NEAREST), f"{outside}, and no row comes near them; {SLIP}")
    return values


def _past_a_stated_bound(values: Array, variable: Variable, marginal: Marginal) -> Mask:
    """As opposed to a limit of the family, such as a lognormal's 0, or of a list of levels."""
    if isinstance(marginal, Discrete) and not isinstance(marginal, Integers | Grid):
        return np.zeros(len(values), bool)
    can_be_lower = (values > 0) | (variable.distribution not in POSITIVE)
    return np.where(values < marginal.low, can_be_lower & (variable.low is not None), variable.high is not None)


def _widths_beyond(values: Array, marginal: Marginal) -> Array:
    ends = np.array([marginal.low, marginal.high])
    width = np.ptp(np.where(np.isinf(ends), marginal.quantile(np.array([OPEN_END, 1 - OPEN_END])), ends))
    with np.errstate(over="ignore"):
        return np.abs(values - values.clip(*ends)) / width


def _bounds(marginal: Marginal) -> str:
    return f"{format_exact(marginal.low)} to {format_exact(marginal.high)}"
