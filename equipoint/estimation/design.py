"""A sample's variables as a surrogate's inputs, and probes that follow their distribution."""

from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
import scipy

from equipoint.common.arrays import Array, Mask
from equipoint.surrogates.scales import SMALLEST, Axis, box_cox
from equipoint.variables import Categories, Discrete, Marginal, Space
from equipoint.variables.continuous import Normal
from equipoint.variables.discrete import is_range
from equipoint.variables.space import normal_scores

MOST_COUPLED_INPUTS = 12  # more correlated variables than this are fitted as their principal components
FAR_TAIL = 1e-6  # beyond the farthest probe
LOWEST_POWER, LOWEST_POWER_AT_ZERO = -2.0, 0.25
SMOOTH_POWERS = (1.0, 1 / 2, 1 / 3, 0.0)
SYMMETRY_LEVELS = (FAR_TAIL, 0.02, 0.5, 0.98, 1 - FAR_TAIL)


def is_fitted_by_components(space: Space) -> bool:
    return not space.independent and space.d > MOST_COUPLED_INPUTS and not space.discrete_columns


class Design:
    """The inputs are the variables in their own units, where models are simplest, or their principal components."""

    subject = "the variables' distributions"  # what the statistics refer to, for warnings

    def __init__(self, space: Space) -> None:
        self.space = space
        self.by_components = is_fitted_by_components(space)
        self.coupled = not space.independent and not self.by_components  # the inputs depend on each other
        axes = {marginal: axis_of(marginal, marginal.low) for marginal in set(space.marginals)}
        self.variable_marginals, self.variable_axes = space.marginals, [axes[marginal] for marginal in space.marginals]
        self.marginals = (Normal(0, 1),) * space.d if self.by_components else space.marginals
        self.axes = [Axis(-np.inf, np.inf)] * space.d if self.by_components else self.variable_axes
        self._strata = lru_cache(64)(_strata)

    @cached_property
    def active(self) -> list[int]:
        """The cube's columns that have an effect: a singular correlation leaves some with none."""
        loadings = self.space.loadings
        return list(range(self.space.d)) if loadings is None else np.flatnonzero(loadings.any(axis=0)).tolist()

    def contains(self, points: Array) -> Mask:
        """Which rows, in the variables' units, belong to what the statistics refer to."""
        return self.space.contains(points)

    def axes_over(self, inputs: Array) -> list[Axis]:
        return [_over_runs(*each) for each in zip(self.axes, self.marginals, inputs.T, strict=True)]

    def inputs_at(self, points: Array) -> Array:
        """From rows in the variables' units."""
        return self.inputs_from(self.space.to_cube(points)) if self.by_components else points

    def inputs_from(self, unit: Array) -> Array:
        """From rows in the cube."""
        if not self.by_components:
            return self.space.transform(unit)
        scores = np.zeros(unit.shape)
        scores[:, self.active] = normal_scores(unit[:, self.active])
        return scores

    def moved(self, points: Array, j: int, values: Array | float) -> Array:
        """Rows in the variables' units, with variable j at these values."""
        moved = points.copy()
        moved[:, j] = values
        return moved

    def probes(self, columns: list[int], count: int, copies: int = 1) -> list[Array]:
        """Independent copies of `count` Sobol' rows, a power of two. The first `columns` get the evenest coordinates.

        Where the inputs are independent, the other columns are left at 0.
        """
        if self.coupled:
            unit = scipy.stats.qmc.Sobol(copies * self.space.d, rng=0).random(count)
            strata = _stratum_places(count)[(unit * count).astype(int)]
            return [self.space.transform(strata[:, copy::copies]) for copy in range(copies)]
        unit = scipy.stats.qmc.Sobol(max(1, copies * len(columns)), rng=0).random(count)
        probes = [np.zeros((count, self.space.d), order="F") for _ in range(copies)]
        for place, j in enumerate(columns):
            for copy, rows in enumerate(probes):
                stratum = (unit[:, copies * place + copy] * count).astype(int)
                rows[:, j] = self._strata(self.marginals[j], count)[stratum]
        return probes


def _over_runs(axis: Axis, marginal: Marginal, values: Array) -> Axis:
    if is_range(marginal):  # counts and measurements: a degree above the runs' levels would swing at the rest
        axis = replace(axis, levels=len(np.unique(values)))
    if axis.least_positive and values.min() < 0:  # only runs outside are negative, but they rule out a power
        return Axis(axis.low, axis.high, axis.size, axis.levels)
    return axis


def _stratum_places(count: int) -> Array:
    """In each of `count` equal strata, the place where an exponential tail has its mean."""
    ends = np.arange(count // 2 + 1.0)
    lower = np.exp(np.diff(scipy.special.xlogy(ends, ends)) - 1) / count
    return np.concatenate([lower, 1 - lower[::-1]])


def _strata(marginal: Marginal, count: int) -> Array:
    """One value for each stratum. Its middle would leave a long tail's variance too small."""
    middles, half = (np.arange(count) + 0.5) / count, count // 2
    places = _stratum_places(count)
    lower = places[:half] if np.isinf(marginal.low) else middles[:half]
    upper = places[half:] if np.isinf(marginal.high) else middles[half:]
    return marginal.quantile(np.concatenate([lower, upper]))


def axis_of(marginal: Marginal, low: float) -> Axis:
    high = marginal.high
    levels = marginal.count if isinstance(marginal, Discrete) else 0
    if isinstance(marginal, Categories) and marginal.labels:
        return Axis(low, high, levels=levels, labelled=True)
    ordered = marginal.by_value() if isinstance(marginal, Categories) else marginal
    lowest, lower, median, upper, highest = ordered.quantile(np.array(SYMMETRY_LEVELS)).tolist()
    # A power needs positive values, whose ratios to the median float64 can hold.
    if lowest <= 0 or min(lowest / median, median / highest) < SMALLEST or levels == 2:
        return Axis(low, high, max(abs(lowest), abs(highest)) or 1.0, levels)
    powers = np.array(SMOOTH_POWERS)
    below, above = (np.abs(box_cox(np.log(end / median), powers)) for end in (lower, upper))
    smooth_power = float(powers[np.argmin(np.abs(above - below) / (above + below + 1e-300))])
    lowest_power = LOWEST_POWER_AT_ZERO if low == 0 and smooth_power else LOWEST_POWER
    return Axis(low, high, median, levels, False, max(lowest * FAR_TAIL, 1e-300), lowest_power, smooth_power)
