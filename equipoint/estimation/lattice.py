"""Results that come in steps, such as counts, scores and 0/1 flags. A smooth fit to them blurs every tie."""

import math
from typing import NamedTuple

import numpy as np

from equipoint.common.arrays import Array

TOLERANCE = 1e-6  # of a step
MOST_STEPS = 1e6
TIED_SHARE = 0.25  # of the runs


class Lattice(NamedTuple):
    origin: float
    step: float

    def nearest(self, value: float) -> float:
        return self.origin + self.step * float(np.rint((value - self.origin) / self.step))

    def boundary(self, threshold: float, inclusive: bool) -> float:
        """Midway between the last value that counts as below the threshold and the first that does not."""
        steps = (threshold - self.origin) / self.step + (TOLERANCE if inclusive else -TOLERANCE)
        return self.origin + self.step * (math.floor(steps) + 0.5)


def lattice_of(values: Array, all_discrete: bool) -> Lattice | None:
    """Where some variable is continuous, only ties at several values show that there are steps."""
    levels, counts = np.unique(values, return_counts=True)
    ties = np.sum(counts > 1) >= 2 and len(levels) <= (1 - TIED_SHARE) * len(values)
    if len(levels) < 2 or not (ties or all_discrete):
        return None
    gaps, span = np.diff(levels), levels[-1] - levels[0]
    gaps = gaps[gaps > TOLERANCE * span / MOST_STEPS]  # smaller ones are rounding
    count = np.rint(span / gaps.min())
    steps = (levels - levels[0]) / span * count
    if count > MOST_STEPS or np.abs(steps - np.rint(steps)).max() > TOLERANCE:
        return None
    return Lattice(float(levels[0]), float(span / count))
