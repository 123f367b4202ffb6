"""All d variables together: the map from the unit cube to the user's units, and back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from equipoint.common.arrays import Array, Mask
from equipoint.common.limits import MAX_D
from equipoint.common.text import format_count
from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.variables.continuous import Normal, Uniform
from equipoint.variables.correlation import Correlation, are_pairs, loadings, without_names
from equipoint.variables.discrete import Categories, Discrete
from equipoint.variables.distributions import marginal_of
from equipoint.variables.families import UNBOUNDED, Distribution
from equipoint.variables.marginals import Marginal
from equipoint.variables.model import MAX_NAME_LENGTH, Variable, Variables, naming

EDGE = 2.0**-53  # the nearest that a float below 1 comes to it
MAX_ALL_MEASUREMENTS = 1_000_000  # a recipe holds them, and each request reads it again
WALL_GAP = 1e-7  # the nearest that a point comes to a wall: strictly inside (0, 1) in float32 too


@dataclass(frozen=True, eq=False)
class Space:
    """Build one with `Space.of`."""

    variables: tuple[Variable, ...]  # named, with defaults filled in
    marginals: tuple[Marginal, ...]  # equal distributions share one object
    loadings: Array | None  # (variable, cube column): the copula's factor; None when independent

    @classmethod
    def of(cls, d: int | None, variables: Variables | None = None, correlation: Correlation | None = None) -> Self:
        """Check the three fields against each other. `d` may be None where the other two fix it."""
        d = _dimension(d, variables, correlation)
        brownian = correlation == "brownian"
        completed = _completed(d, Variable() if variables is None else variables, "normal" if brownian else "uniform")
        marginals = _marginals(completed, listed=isinstance(variables, list))
        if brownian:
            marginals = _along_path(completed, marginals)
        unnamed = without_names(correlation, [str(variable.name) for variable in completed])
        factor = None if unnamed is None or (d == 1 and brownian) else loadings(unnamed, d)
        if factor is not None:
            marginals = tuple(each.by_value() if isinstance(each, Categories) else each for each in marginals)
        return cls(completed, marginals, factor)

    @property
    def d(self) -> int:
        return len(self.variables)

    @cached_property
    def names(self) -> list[str]:
        return [str(variable.name) for variable in self.variables]

    @cached_property
    def titles(self) -> list[str]:
        """The names with their units, for headers and axes."""
        return [variable.title for variable in self.variables]

    @property
    def independent(self) -> bool:
        return self.loadings is None

    @property
    def discrete_columns(self) -> list[int]:
        return [j for j, marginal in enumerate(self.marginals) if isinstance(marginal, Discrete)]

    @property
    def unbounded(self) -> tuple[bool, ...]:
        """For each cube column: it feeds an unbounded tail. By family alone, so that bounds change no training."""
        return tuple(not self.independent or variable.distribution in UNBOUNDED for variable in self.variables)

    def canonical(self) -> Variables | None:
        """The one spelling of these variables: None for the plain cube, one object for d unnamed equal ones."""
        unnamed = self.names == [f"x{j + 1}" for j in range(self.d)]
        first = self.variables[0]
        if not unnamed or not all(_are_alike(first, other) and first.unit == other.unit for other in self.variables):
            return list(self.variables)
        plain = (first.distribution, first.parameters, first.unit) == ("uniform", {"low": 0, "high": 1}, None)
        return None if plain else first.model_copy(update={"name": None})

    def transform(self, unit: Array) -> Array:
        """Map (n, d) places in the cube to the variables' units, each row on its own."""
        if self.loadings is not None and all(isinstance(marginal, Normal) for marginal in self.marginals):
            means, sds = np.array([(m.mean, m.sd) for m in self.marginals if isinstance(m, Normal)]).T
            return normal_scores(unit) @ (self.loadings.T * sds) + means
        return self._quantiles(self.coupled(unit))

    def to_units(self, unit: Array, earlier: Array | None = None) -> Array:
        """Map a whole set. Its first rows are `earlier`, bit for bit; discrete levels are balanced over all rows."""
        earlier = np.empty((0, self.d)) if earlier is None else earlier
        new = unit[len(earlier) :]
        points = self.transform(new)
        discrete = [(j, marginal) for j, marginal in enumerate(self.marginals) if isinstance(marginal, Discrete)]
        coupled = self.coupled(new) if discrete else new
        for j, marginal in discrete:
            points[:, j] = marginal.by_rank(coupled[:, j], earlier[:, j])
        return np.concatenate([earlier, points]) if len(earlier) else np.ascontiguousarray(points)

    def contains(self, points: Array) -> Mask:
        """Which rows lie within every variable's bounds."""
        low, high = np.array([(marginal.low, marginal.high) for marginal in self.marginals]).T
        return np.all((low <= points) & (points <= high), axis=1)

    def to_cube(self, points: Array) -> Array:
        """Places in the closed cube. A value beyond a bound is placed as the bound is."""
        unit = np.empty(points.shape)
        for j, marginal in enumerate(self.marginals):
            column = points[:, j].clip(marginal.low, marginal.high)
            unit[:, j] = marginal.spread(column, j) if isinstance(marginal, Discrete) else marginal.cdf(column)
        if self.loadings is None:
            return np.clip(unit, 0, 1, out=unit)
        return scipy.special.ndtr(normal_scores(unit) @ np.linalg.pinv(self.loadings).T)

    def coupled(self, unit: Array) -> Array:
        """Uniform columns with the copula's dependence."""
        if self.loadings is None:
            return unit
        return np.clip(scipy.special.ndtr(normal_scores(unit) @ self.loadings.T), EDGE, 1 - EDGE)

    def _quantiles(self, unit: Array) -> Array:
        if len(self._columns_by_marginal) == 1:
            return self.marginals[0].quantile(unit)
        points = np.empty_like(unit, dtype=float)
        for marginal, columns in self._columns_by_marginal.items():
            points[:, columns] = marginal.quantile(unit[:, columns])
        return points

    @cached_property
    def _columns_by_marginal(self) -> dict[Marginal, list[int]]:
        """Equal distributions are mapped in one call, since each call to SciPy has a large fixed cost."""
        columns: dict[Marginal, list[int]] = {}
        for j, marginal in enumerate(self.marginals):
            columns.setdefault(marginal, []).append(j)
        return columns


def normal_scores(unit: Array) -> Array:
    return scipy.special.ndtri(np.clip(unit, EDGE, 1 - EDGE))


def _dimension(d: int | None, variables: Variables | None, correlation: Correlation | None) -> int:
    if isinstance(variables, list):
        if d is not None and d != len(variables):
            raise InvalidInput(
                f"lists {format_count(len(variables), 'variable')} where `d` is {d}; make the two agree", "variables"
            )
        d = len(variables)
    elif d is None and isinstance(correlation, list) and not are_pairs(correlation):
        d = len(correlation)
    if d is None or d < 1:
        raise InvalidInput("give the dimension, from 1, or a list of `variables`", "d")
    if d > MAX_D:
        raise LimitExceeded(f"{d:,} variables are past the limit of {MAX_D:,}", "d")
    return d


def _completed(d: int, variables: Variables, default: Distribution) -> tuple[Variable, ...]:
    if not isinstance(variables, list):
        stem = variables.name or "x"
        shared = variables.completed(variables.name or "x1", default, "variables")
        if d > 1 and len(f"{stem}{d}") > MAX_NAME_LENGTH:
            cause = f"with their numbers, the {d} names would be past the limit of {MAX_NAME_LENGTH} characters"
            raise LimitExceeded(f"{cause}; shorten it", "variables.name")
        return (shared,) if d == 1 else tuple(shared.model_copy(update={"name": f"{stem}{j + 1}"}) for j in range(d))
    if sum(len(variable.data or ()) for variable in variables) > MAX_ALL_MEASUREMENTS:
        raise LimitExceeded(f"their `data` are past the limit of {MAX_ALL_MEASUREMENTS:,} numbers in all", "variables")
    completed = tuple(v.completed(v.name or f"x{j + 1}", default, f"variables.{j}") for j, v in enumerate(variables))
    places: dict[str | None, int] = {}
    for j, variable in enumerate(completed):
        if places.setdefault(variable.name, j) != j:
            raise InvalidInput(f"two variables are named {variable.name!r}; rename one", f"variables.{j}.name")
        if places.setdefault(variable.title, j) != j:
            raise InvalidInput(f"two columns would be headed {variable.title!r}; rename one", f"variables.{j}.name")
    return completed


def _are_alike(first: Variable, second: Variable) -> bool:
    return (first.distribution, first.parameters) == (second.distribution, second.parameters)


def _marginals(variables: tuple[Variable, ...], listed: bool) -> tuple[Marginal, ...]:
    if not listed:
        return (_checked_marginal(variables[0], "variables"),) * len(variables)
    distinct: dict[str, Marginal] = {}
    keys = [variable.model_dump_json(exclude={"name", "unit"}, exclude_none=True) for variable in variables]
    for j, (key, variable) in enumerate(zip(keys, variables, strict=True)):
        if key not in distinct:
            distinct[key] = _checked_marginal(variable, f"variables.{j}")
    return tuple(distinct[key] for key in keys)


def _checked_marginal(variable: Variable, path: str) -> Marginal:
    with np.errstate(all="ignore"):
        try:
            marginal = marginal_of(variable)
        except InvalidInput as error:
            raise naming(error, variable.name, path) from None
        if isinstance(marginal, Uniform | Discrete):
            return marginal
        ends = marginal.quantile(np.array([EDGE, 1 - EDGE]))
    if not (np.isfinite(ends).all() and ends[0] < ends[1]):
        cause = "its values overflow or cannot be told apart in floating point; check its parameters"
        raise naming(InvalidInput(cause), variable.name, path)
    return marginal


def _along_path(variables: tuple[Variable, ...], marginals: tuple[Marginal, ...]) -> tuple[Marginal, ...]:
    """Variable j becomes mean + sd W(j / d)."""
    scaled = []
    for j, (variable, marginal) in enumerate(zip(variables, marginals, strict=True)):
        if not isinstance(marginal, Normal):
            raise InvalidInput(
                f"a Brownian path's values are normal and not truncated, unlike variable {variable.name!r}; "
                "leave `variables` out, or give a correlation matrix",
                "correlation",
            )
        scaled.append(Normal(marginal.mean, marginal.sd * ((j + 1) / len(marginals)) ** 0.5))
    return tuple(scaled)
