"""A fit takes a jump for a steep ramp between the runs on either side, and can be sure of it.

No run left out shows that error, since none lies on the ramp. But that is itself the sign: on a true ramp, some results
lie part of the way up. The constants were set on `benchmarks/jump_models.py`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from equipoint.common.arrays import Array
from equipoint.surrogates.scales import sd_of
from equipoint.surrogates.surrogate import Fit

GRADIENT_STEP, STEPS = 0.02, np.array([0.15, 0.3, 0.6, 1.2])  # in standard deviations; each is twice the last
LEAST_EXCESS = 0.3  # of the rise that the slopes beside a ramp would give, which it must add
MOST_FALL = 0.25  # of its height, by which a fit may fall back beside a ramp. A crest falls by more.
PART_WAY = 0.15  # of its height, by which a result must be clear of both ends
CONVINCING_RUNS, CONVINCING_SHARE = 3, 0.4  # of the runs by a ramp: with so many part of the way up, it is no jump
FARTHEST = 100.0  # times its largest value in a run, that a skewed input is taken to
MOST_RUNS = 512  # to look at, which come in a random order


class Ramps(NamedTuple):
    """How far a ramp rises above each place, and falls below it. Both are 0 where there is none."""

    rises: Array
    falls: Array

    @property
    def heights(self) -> Array:
        return self.rises + self.falls

    def suspicion(self, height: float) -> float:
        """Of runs: from 1, where none lies part of the way up a ramp of about this height, to 0 where enough do."""
        beside = self.heights > height / 2
        part_way = beside & (np.minimum(self.rises, self.falls) > PART_WAY * self.heights)
        return float(max(1 - part_way.sum() / max(CONVINCING_RUNS, CONVINCING_SHARE * beside.sum()), 0))


class RampFinder:
    """For a blend of `fits`, whose values `predict` gives. Its places are inputs, the skewed ones as logarithms."""

    def __init__(self, fits: list[Fit], predict: Callable[[Array], Array]) -> None:
        self._predict, self._runs = predict, fits[0].runs.inputs[:MOST_RUNS]
        scales = [each for fit in fits for each in fit.smoother.scales.items()]
        axes = {j: scale.axis for j, scale in scales if not (scale.axis.levels or scale.axis.labelled)}
        self._powered = [j for j, scale in scales if scale.power != 1 and j in axes]
        self._skewed = [j for j, axis in axes.items() if axis.smooth_power < 1]
        self._lowest = [axes[j].least_positive for j in self._skewed]
        places = self._places_of(self._runs)
        self._highest = places[:, self._skewed].max(axis=0) + np.log(FARTHEST)
        self._sds = {j: sd_of(places[:, j]) for j in axes}
        self.predictions_per_place = len(axes) + 2 * len(STEPS)

    def at_runs(self, results: Array) -> Ramps:
        return self.at(self._runs, results[:MOST_RUNS])

    def at(self, inputs: Array, values: Array) -> Ramps:
        """Along the fit's gradient: what a step each way changes, beyond what the next such step does."""
        places = self._places_of(inputs)
        uphill = self._uphill(places)
        above, below = (np.array([self._values_at(places + way * step * uphill) for step in STEPS]) for way in (1, -1))
        beyond = np.array([np.diff(above, axis=0), -np.diff(below, axis=0)])
        rises, falls = np.array([above[:-1] - values, values - below[:-1]]) - beyond.clip(0)
        heights = rises + falls
        stands_out = heights > 2 * LEAST_EXCESS * beyond.max(axis=0).clip(0)
        rises, falls = np.where(stands_out & (beyond.min(axis=0) > -MOST_FALL * heights), [rises, falls], 0)
        highest = np.argmax(rises + falls, axis=0), np.arange(len(places))
        return Ramps(rises[highest], falls[highest])

    def _uphill(self, places: Array) -> Array:
        """One standard deviation long."""
        values, uphill = self._values_at(places), np.zeros_like(places)
        for j, sd in self._sds.items():
            moved = places.copy()
            moved[:, j] += GRADIENT_STEP * sd
            uphill[:, j] = np.nan_to_num(self._values_at(moved) - values)
        uphill /= np.linalg.norm(uphill, axis=1, keepdims=True) + np.finfo(float).eps
        uphill[:, list(self._sds)] *= list(self._sds.values())
        return uphill

    def _places_of(self, inputs: Array) -> Array:
        places = inputs.copy()
        places[:, self._skewed] = np.log(np.maximum(inputs[:, self._skewed], self._lowest))
        return places

    def _values_at(self, places: Array) -> Array:
        """NaN where an input that takes a power is below 0: the fit levels off there, like the top of a ramp."""
        inputs = places.copy()
        inputs[:, self._skewed] = np.exp(np.minimum(places[:, self._skewed], self._highest))
        return np.where((inputs[:, self._powered] < 0).any(axis=1), np.nan, self._predict(inputs))
