"""Statistics of the runs themselves, with the 95% bounds that hold for random points."""

import math
from typing import NamedTuple

import numpy as np
import scipy

from equipoint.common.arrays import Array

TAIL = 0.025


class Bounded(NamedTuple):
    estimate: float
    error: float  # infinite where the runs give none


def mean(values: Array) -> Bounded:
    return Bounded(float(values.mean()), _student(len(values)) * float(values.std(ddof=1)) / math.sqrt(len(values)))


def sd(values: Array) -> Bounded:
    """By the spread of the squared deviations, on a logarithmic scale (Bonett, 2006)."""
    n, estimate = len(values), float(values.std(ddof=1))
    kurtosis = float(np.mean(((values - values.mean()) / estimate) ** 4))
    log_variance_error = _student(n) * math.sqrt(max(kurtosis - (n - 3) / n, 0) / (n - 1))
    return Bounded(estimate, estimate * math.expm1(log_variance_error / 2))


def quantile(ordered: Array, level: float) -> Bounded:
    """Between the two order statistics that hold it, whatever the distribution."""
    n = len(ordered)
    estimate = float(np.interp(level * n - 0.5, np.arange(n), ordered))
    chances = scipy.special.bdtr(np.arange(n + 1), n, level)  # that at most so many runs lie below it
    lower, upper = int(np.searchsorted(chances, TAIL, "right")) - 1, int(np.searchsorted(chances, 1 - TAIL))
    if lower < 0 or upper >= n:
        return Bounded(estimate, math.inf)
    return Bounded(estimate, float(max(ordered[upper] - estimate, estimate - ordered[lower])))


def rough_quantile_error(ordered: Array, level: float) -> float:
    """Where no run bounds a quantile on the outer side: twice its distance from the run that does on the inner."""
    inner = level + math.copysign(2 * math.sqrt(level * (1 - level) / len(ordered)) + 1 / len(ordered), 0.5 - level)
    return 2 * float(np.ptp(np.quantile(ordered, np.clip([level, inner], 0, 1))))


def share(count: int, n: int) -> Bounded:
    """Clopper and Pearson's interval."""
    lower = scipy.special.betaincinv(count, n - count + 1, TAIL) if count else 0.0
    upper = scipy.special.betaincinv(count + 1, n - count, 1 - TAIL) if count < n else 1.0
    return Bounded(count / n, float(max(upper - count / n, count / n - lower)))


def _student(n: int) -> float:
    return float(scipy.special.stdtrit(n - 1, 1 - TAIL))
