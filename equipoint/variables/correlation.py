"""Dependence between variables: a Gaussian copula, factored by principal components."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator

from equipoint.common.arrays import Array
from equipoint.common.rounding import format_exact
from equipoint.common.text import format_count
from equipoint.common.validation import closest
from equipoint.errors import InvalidInput

ROUNDING = 1e-9  # what a matrix computed in floating point may be off by

Matrix = list[list[float]]


def are_pairs(correlation: Any) -> bool:
    """Whether it lists pairs by name. An empty list has none of them."""
    return isinstance(correlation, list) and (not correlation or any(str in map(type, row) for row in correlation))


def _numbers_in_a_matrix(correlation: Any) -> Any:
    """Like any number of a request, a matrix's entries may come as text."""
    if are_pairs(correlation) and all(len(row) == len(correlation) for row in correlation):
        with suppress(ValueError):
            if (np.abs(matrix := np.array(correlation, dtype=float)) <= 1 + ROUNDING).all():
                return matrix.tolist()
    return correlation


Correlation = Annotated[Literal["brownian"] | list[list[float | str]], AfterValidator(_numbers_in_a_matrix)]


def without_names(correlation: Any, names: Sequence[str]) -> Literal["brownian"] | Matrix | None:
    """Named pairs become the matrix that they stand for, so that both spellings give one sample."""
    if not are_pairs(correlation):
        return correlation
    places = {name: j for j, name in enumerate(names)}
    entries: dict[frozenset[int], float] = {}
    for number, pair in enumerate(correlation):
        field = f"correlation.{number}"
        if [type(each) for each in pair] != [str, str, float]:
            raise InvalidInput('must be two names and a number, such as ["load", "span", 0.5]', field)
        *both, value = pair
        for name in (name for name in both if name not in places):
            nearest = closest(name, names)
            hint = f"the nearest is {nearest!r}" if nearest else f"the first is {names[0]!r}"
            raise InvalidInput(f"no variable is named {name[:200]!r}; {hint}", field)
        if both[0] == both[1]:
            raise InvalidInput(f"pairs {both[0]!r} with itself; name two different variables", field)
        if abs(value) > 1:
            raise InvalidInput(
                f"{format_exact(value)} must lie between -1 and 1; give correlations, not covariances", field
            )
        if entries.setdefault(frozenset(places[name] for name in both), value) != value:
            raise InvalidInput(f"{both[0]!r} and {both[1]!r} are paired twice, with different values", field)
    matrix = np.eye(len(names))
    for (i, j), value in entries.items():
        matrix[i, j] = matrix[j, i] = value
    return matrix.tolist() if entries else None


def loadings(correlation: Literal["brownian"] | Matrix, d: int) -> Array | None:
    """Return A with A Aᵀ the correlation matrix, columns by falling variance; None for independent variables."""
    if isinstance(correlation, str):
        return _brownian(d)
    matrix = _checked(correlation, d)
    if np.array_equal(matrix, np.eye(d)):
        return None
    variances, axes = np.linalg.eigh(matrix)
    if variances[0] < -ROUNDING * d:
        raise InvalidInput(
            f"no variables can have these correlations all at once (the matrix has the eigenvalue {variances[0]:.3g}); "
            "move the largest ones towards 0",
            "correlation",
        )
    order = np.argsort(-variances, kind="stable")
    variances, axes = variances[order], axes[:, order]
    # LAPACK's signs are arbitrary: make each axis's first clear entry positive.
    signs = np.sign(axes[np.argmax(np.abs(axes) > 1e-6, axis=0), np.arange(d)])
    return axes * signs * np.sqrt(np.where(variances > ROUNDING, variances, 0))


def _brownian(d: int) -> Array:
    """The components of the covariance min(s, t), in closed form, with each row scaled to variance 1."""
    steps = np.arange(1, d + 1)
    angles = (2 * steps - 1) * np.pi / (2 * d + 1)
    components = np.sin(np.outer(steps, angles)) / np.sin(angles / 2)
    return components / np.linalg.norm(components, axis=1, keepdims=True)


def _checked(rows: Matrix, d: int) -> Array:
    if len(rows) != d or any(len(row) != d for row in rows):
        raise InvalidInput(
            f"must have {format_count(d, 'row')} of {format_count(d, 'number')}, one for each variable", "correlation"
        )
    matrix = np.array(rows, dtype=float)
    _refuse(np.abs(matrix) > 1 + ROUNDING, "must lie between -1 and 1; give correlations, not covariances")
    _refuse(np.diag(np.abs(np.diag(matrix) - 1) > ROUNDING), "must be 1; give correlations, not covariances")
    _refuse(np.abs(matrix - matrix.T) > ROUNDING, "differs from its mirror image; the matrix must be symmetric")
    return matrix


def _refuse(wrong: np.typing.NDArray[np.bool_], cause: str) -> None:
    if wrong.any():
        row, column = np.argwhere(wrong)[0] + 1
        raise InvalidInput(f"the entry in row {row}, column {column} {cause}", "correlation")
