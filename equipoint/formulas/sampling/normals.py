"""The standard normal quantile, which is most of the work of sampling normal variables.

It is 3 times as fast as `scipy.special.ndtri`, which halves the time of an integral over 16 normal variables.
"""

from functools import cache

import numpy as np
import scipy

from equipoint.common.arrays import Array

CELLS = 2**15
TAIL = 2.3  # beyond it SciPy does the work
ROUNDER = np.float64(2**52 / CELLS)  # adding it rounds to a multiple of 1 / CELLS, and leaves the count in the low bits


@cache
def _table() -> tuple[Array, Array]:
    """The quantile at each multiple of 1 / CELLS, or NaN in the tails, and its slope."""
    scores = scipy.special.ndtri(np.arange(CELLS + 1) / CELLS)
    scores[np.abs(scores) > TAIL] = np.nan
    return scores, np.sqrt(2 * np.pi) * np.exp(scores**2 / 2)


def fast_normal_scores(unit: Array) -> Array:
    """By Taylor's series about the nearest entry of a table. The error is below 4e-10, and cancels over each cell."""
    scores, slopes = _table()
    rounded = np.add(unit, ROUNDER, order="C")
    cells = rounded.view(np.int64) - ROUNDER.view(np.int64)
    rounded -= ROUNDER
    step = np.subtract(unit, rounded, out=rounded)
    looked_up = slopes.take(cells, mode="wrap")  # the cells are in range, and this mode checks fastest
    step *= looked_up
    scores.take(cells, mode="wrap", out=looked_up)
    result = np.multiply(step, step, out=cells.view(float))  # z (1 + h² / 2) + h
    result *= 0.5
    result += 1
    result *= looked_up
    result += step
    tails = np.flatnonzero(np.isnan(result))
    result.put(tails, scipy.special.ndtri(unit.take(tails)))
    return result
