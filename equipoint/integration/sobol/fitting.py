"""Moves the points on an infinite range to where the functions have their mass."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from equipoint.common.arrays import Array
from equipoint.formulas.integrands import Function, integrand_of
from equipoint.formulas.language.syntax import about
from equipoint.formulas.sampling.measure import Measure
from equipoint.formulas.sampling.scrambles import Scrambles, floor_power_of_two

ROUNDS = 12
FITTING_POINTS = ROUNDS * 4_096
FEWEST_POINTS = 256  # in a round
EFFECTIVE_SHARE = 1 / 8  # of the points: the least effective sample size to fit to
TEMPERING = 0.8  # the power that flattens the weights by one step
FASTEST_SHRINKING = 3  # of a scale in one round, so that the peak stays in sight
SCALE = 1.9  # in geometric means of the distance from the centre: one standard deviation for a normal shape


def fitted(functions: Mapping[Any, Function], measure: Measure, points: int, seed: int) -> tuple[Measure, int]:
    """The measure with fitted centres and scales, and the evaluations spent. Any fit leaves the mean unbiased."""
    size = floor_power_of_two(points / ROUNDS)
    if size < FEWEST_POINTS:
        return measure, 0
    low, high = measure.low[measure.infinite], measure.high[measure.infinite]
    ends = np.where(np.isfinite(low), low, high)[:, None]
    scrambles, fit = Scrambles(measure.d, ROUNDS, seed + 2), measure.fit
    for turn in range(ROUNDS):
        measure = replace(measure, fit=fit)
        x, weights = measure.place(scrambles.first(turn, size))
        masses = np.zeros(size)
        for key, function in functions.items():
            with about(key):
                values = np.abs(integrand_of(function, measure)(x, weights))
            masses += np.nan_to_num(values / values.max())
        if np.count_nonzero(masses) < 4:
            return measure, (turn + 1) * size
        importance, places = _tempered(masses), x[measure.infinite]
        centres = np.where(np.isinf(ends), _medians(places, importance), ends)
        spreads = np.exp(np.log(np.abs(places - centres) + np.spacing(np.abs(centres))) @ importance)
        fit = centres, np.maximum(SCALE * spreads[:, None], (fit[1] if fit else 1) / FASTEST_SHRINKING)
    return replace(measure, fit=fit), ROUNDS * size


def _tempered(masses: Array) -> Array:
    """Each point's part of the mass, flattened until enough of them count: a few points would fit their own noise."""
    wanted, importance = EFFECTIVE_SHARE * np.count_nonzero(masses), masses / masses.sum()
    while 1 / (importance @ importance) < wanted:
        importance = importance**TEMPERING / (importance**TEMPERING).sum()
    return importance


def _medians(places: Array, importance: Array) -> Array:
    """Each lies between two points, so that no point is at distance 0."""
    order = np.argsort(places, axis=1)
    middle = (np.cumsum(importance[order], axis=1) < 0.5).sum(axis=1, keepdims=True).clip(max=len(importance) - 2)
    pairs = np.take_along_axis(order, middle + np.arange(2), axis=1)
    return np.take_along_axis(places, pairs, axis=1).mean(axis=1, keepdims=True)
