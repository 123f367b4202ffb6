"""What a bound must allow for that no fit's residuals can show: a part with no runs, few runs, a rare event."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from equipoint.common.arrays import Array
from equipoint.estimation import plain
from equipoint.surrogates.ramps import RampFinder
from equipoint.surrogates.surrogate import FEWEST_RUNS, NEARLY_EXACT, Surrogate

TRUSTED_RUNS, FEW_INPUTS = 30, 6  # more inputs need more runs in proportion
NOISELESS = 1e-5  # unexplained variance
NEAR_RUN = 0.002  # of the runs' span in every input: so close that a jump seldom lies between
RARE_RUNS = 10
FEWEST_SIZED_EVENTS = 6  # fewer say too little of how large an event can be
EVENT_TAIL = 0.05
JUMP_SHARE = 0.6  # few runs lie near enough to a jump to show how far off the fit is there

RAMP_SHARE, LEAST_RAMP = 0.25, 0.5  # the same where a ramp may hide one; its height, in standard deviations
MILD_SKEW, STRONG_SKEW = 1.0, 2.0
TRUSTED_BEYOND = 3e-6  # unexplained variance, below which a fit is partly believed in a long tail


class Unseen(NamedTuple):
    """A `share` of the inputs, over which an output may drift from its fit, on average by `drift` times its sd."""

    share: float = 0.0
    drift: float = 0.0

    @property
    def of_mean(self) -> float:
        return self.share * self.drift

    @property
    def of_sd(self) -> float:
        """A drift that rises evenly from 0 has a mean square of 4/3 its squared mean."""
        return math.sqrt(1 + 4 / 3 * self.share * self.drift**2) - 1

    @property
    def of_extreme(self) -> float:
        return 2 * self.drift


def luck(surrogate: Surrogate) -> float:
    """The share of Monte Carlo's bound that stays: among many fits, one passes through a few runs by chance."""
    runs: float = len(surrogate.runs.values)
    if surrogate.unexplained > NEARLY_EXACT:  # tuning a length for each input flatters the runs left out, too
        runs *= min(1, FEW_INPUTS / max(len(surrogate.fits[0].smoother.scales), 1))
    return min(max(TRUSTED_RUNS - runs, 0) / (TRUSTED_RUNS - FEWEST_RUNS), 1) ** 2


def remoteness(surrogate: Surrogate, inputs: Array) -> Array | float:
    """How much of its `luck` a prediction keeps. With no noise, none at a run, and all a short way from it."""
    if surrogate.unexplained > NOISELESS:
        return 1.0
    runs = surrogate.runs.inputs
    spans = np.ptp(runs, axis=0)
    offsets, places = ((each - runs[0]) / np.where(spans > 0, spans, np.inf) for each in (inputs, runs))
    distances = scipy.spatial.KDTree(places).query(offsets, p=np.inf)[0]
    differs = np.any((inputs != runs[0]) & (spans == 0), axis=1)  # in an input that no run varied
    return np.where(differs, 1, np.minimum(distances / NEAR_RUN, 1))


def least_share_of_plain_bound(surrogate: Surrogate, values: Array) -> float:
    if len(rare_events(values)):
        return 1.0
    return max(luck(surrogate), JUMP_SHARE if surrogate.jumps else RAMP_SHARE * _hides_jump(surrogate))


def _hides_jump(surrogate: Surrogate) -> bool:
    """Whether no run lies on its highest ramp. Only ridges follow a jump so closely that the runs left out hide it."""
    if all(fit.smoother.separable for fit in surrogate.fits):
        return False
    values = surrogate.runs.values
    ramps = RampFinder(surrogate.fits, surrogate.values_at).at_runs(values)
    height = float(ramps.heights.max())
    return bool(height > LEAST_RAMP * values.std() and ramps.suspicion(height) == 1)


def of_skewed_sd(surrogate: Surrogate, values: Array, overshoot: float) -> float:
    """A long tail holds much of the variance and few of the runs, and those left out say little of the fit there.

    So what the sd owes to the fit's `overshoot`, and to the farthest run, is in doubt unless the fit is nearly exact.
    """
    scores = (values - values.mean()) / values.std()
    skewed = float(np.interp(abs(np.mean(scores**3)), [MILD_SKEW, STRONG_SKEW], [0, 1])) ** 2
    of_farthest = plain.sd(values).error * float(np.max(scores**2)) / len(values) / 2
    return skewed * math.sqrt(min(surrogate.unexplained / TRUSTED_BEYOND, 1)) * (overshoot + of_farthest)


def rare_events(values: Array) -> Array:
    """Where all but a few results are the same, by how much those differ from the rest."""
    deviations = values - np.median(values)
    events = deviations[deviations != 0]
    return events if len(events) <= min(RARE_RUNS, len(values) / 2) else events[:0]


def of_rare_events(values: Array) -> tuple[float, float]:
    """Bounds on the mean and the sd, since Student's are far too small there."""
    events = rare_events(values)
    n, count, sd = len(values), len(events), float(values.std(ddof=1))
    if not count:
        return 0.0, 0.0
    if count > 1 and not np.ptp(events):  # their size is known, so only their chance is in doubt
        chance, error = plain.share(count, n)
        return abs(float(events[0])) * error, sd * (math.sqrt(1 + error / chance) - 1)
    if count < FEWEST_SIZED_EVENTS:
        return math.inf, math.inf
    growth = count / float(scipy.special.gammaincinv(count, EVENT_TAIL)) - 1  # as for the mean of so many exponentials
    return growth * float(np.abs(events).sum()) / n, growth * sd
