"""A study's variables, and what ties them together, in plain words."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from equipoint.common.rounding import as_given, short
from equipoint.common.text import format_count, listed
from equipoint.domains.data_set import DataSet
from equipoint.recipes.point_set import PointSet
from equipoint.variables import Variable
from equipoint.variables.correlation import without_names
from equipoint.variables.families import UNBOUNDED

MOST_VALUES, MOST_PAIRS = 12, 20
FAMILIES = {"student-t": "Student's t", "pert": "PERT", "integer": "Whole numbers", "empirical": "Measured"}
PARAMETERS = {
    "sd": "standard deviation",
    "cov": "coefficient of variation",
    "log_mean": "mean of the logarithm",
    "log_sd": "standard deviation of the logarithm",
    "mode": "most likely",
    "df": "degrees of freedom",
    "step": "in steps of",
}


class Input(NamedTuple):
    name: str
    unit: str | None
    family: str
    details: str


class Inputs(NamedTuple):
    variables: list[Input]
    table: str | None  # the size of the data set that the runs were picked from
    correlation: str | None
    constraints: list[str]
    constants: str | None  # the named numbers that the constraints may use


def of_study(origin: PointSet) -> Inputs:
    recipe, variables, table = origin.recipe, origin.space.variables, origin.data_set
    params = (recipe.params or {}) if recipe.constraints else {}
    constants = [
        f"{name} = {_values(value) if isinstance(value, list) else as_given(value)}" for name, value in params.items()
    ]
    return Inputs(
        [_column(table, j) if table else _stated(variable) for j, variable in enumerate(variables)],
        format_count(len(table.points), "row" if table.weights is None else "weighted row") if table else None,
        _correlation(origin),
        recipe.constraints or [],
        "; ".join(constants) or None,
    )


def _stated(variable: Variable) -> Input:
    kind = str(variable.distribution)
    return Input(
        str(variable.name), variable.unit, FAMILIES.get(kind, kind.capitalize()), ", ".join(_details(variable))
    )


def _column(table: DataSet, j: int) -> Input:
    """A table's variables give only names and labels: its rows are the distribution."""
    variable, column = table.space.variables[j], table.points[:, j]
    details = _values(variable.values) if variable.values else f"from {short(column.min())} to {short(column.max())}"
    return Input(str(variable.name), variable.unit, "As in the table", details)


def _details(variable: Variable) -> Iterator[str]:
    given = variable.parameters
    ends = [f"{word} {as_given(given.pop(end))}" for word, end in (("from", "low"), ("to", "high")) if end in given]
    if ends and variable.distribution not in UNBOUNDED:
        yield " ".join(ends)
    shares = given.pop("probabilities", None)
    for name, value in given.items():
        match name:
            case "values":
                yield _values(value, shares) + ("" if shares or len(value) == 1 else "; equally likely")
            case "data":
                yield f"{format_count(len(value), 'value')} from {as_given(min(value))} to {as_given(max(value))}"
            case "quantiles":
                yield from (f"{as_given(float(level), 2)}% below {as_given(each)}" for level, each in value.items())
            case "value":
                yield as_given(value)
            case _:
                yield f"{PARAMETERS.get(name, name)} {as_given(value)}"
    if ends and variable.distribution in UNBOUNDED:
        cuts = {"below": variable.low, "above": variable.high}
        yield "cut off " + " and ".join(f"{side} {as_given(float(at))}" for side, at in cuts.items() if at is not None)


def _values(values: Sequence[float | str], shares: list[float] | None = None) -> str:
    texts = [value if isinstance(value, str) else as_given(value) for value in values]
    if shares:
        total = sum(shares)
        texts = [f"{text} ({short(100 * share / total, 3)}%)" for text, share in zip(texts, shares, strict=True)]
    return listed(texts, MOST_VALUES)


def _correlation(origin: PointSet) -> str | None:
    names = origin.space.names
    correlation = without_names(origin.recipe.correlation, names)
    if correlation is None:
        return None
    if correlation == "brownian":
        return "they are the successive values of a Brownian path"
    matrix = np.triu(correlation, 1)
    pairs = np.argwhere(matrix)
    strongest = pairs[np.argsort(-np.abs(matrix[*pairs.T]), kind="stable")[:MOST_PAIRS]]
    more = [f"and {format_count(len(pairs) - MOST_PAIRS, 'weaker pair')}"] * (len(pairs) > MOST_PAIRS)
    return "; ".join([*(f"{names[i]} with {names[j]}, {short(matrix[i, j])}" for i, j in strongest), *more]) or None
