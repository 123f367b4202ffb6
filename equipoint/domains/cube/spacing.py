"""No two rows of a set nearly coincide, as that would waste a run."""

import math

import numpy as np
import scipy

from equipoint.common.arrays import Array
from equipoint.domains.cube.tuning import WALL_MARGIN
from equipoint.variables.discrete import reflected

GAP_SHARE = 0.3  # of a grid's spacing: small enough that a free place always exists, even at d = 1
SMALL_SET = 30
RADII_APART = 1.5
TRIES = 16  # places tried at each distance from a crowded row
WIDENING = 1.2


def least_gap(d: int, n: int) -> float:
    """The distance in the cube that a new row keeps from every other.

    Good large sets have a few pairs far nearer than a grid's, and parting those would only break their strata.
    """
    leniency = min(1.0, (SMALL_SET / n) ** 0.5)
    return GAP_SHARE * max(1 / n, n ** (-1 / d) * leniency)


def even_gap(d: int, n: int) -> float:
    """About the distance between neighbours in an even set, from the radius of a ball that holds one row's share."""
    radius = math.exp((math.lgamma(d / 2 + 1) - math.log(n)) / d) / math.sqrt(math.pi)
    return RADII_APART * radius


def parted(rows: Array, frozen: int, gap: float, seed: int) -> Array:
    """Move each of the (n, d) rows after the `frozen` ones that is within `gap` of another to a free place close by."""
    distances, _ = scipy.spatial.KDTree(rows).query(rows[frozen:], k=[2], distance_upper_bound=gap)
    crowded = frozen + np.flatnonzero(distances < gap)
    rows, rng = rows.copy(), np.random.default_rng(seed)
    for row in crowded:
        rows[row] = _free_place(rows[row], np.delete(rows, row, axis=0), gap, rng)
    return rows


def _free_place(place: Array, others: Array, gap: float, rng: "np.random.Generator") -> Array:
    from_place = np.linalg.norm(others - place, axis=1)
    if from_place.min() >= gap:  # its neighbour has made way already
        return place
    margin, radius = WALL_MARGIN / (len(others) + 1), gap - float(from_place.min())
    while True:
        radius = WIDENING * max(radius, gap / 10)
        steps = rng.normal(size=(TRIES, len(place)))
        steps *= radius * rng.uniform(1 / WIDENING, 1, (TRIES, 1)) / np.linalg.norm(steps, axis=1, keepdims=True)
        tried = reflected(place + steps, 0.0, 1.0).clip(margin, 1 - margin)
        near = others[from_place < radius + gap + margin * len(place) ** 0.5]
        clearances = np.linalg.norm(tried[:, None] - near, axis=2).min(axis=1)
        if clearances.max() >= gap:
            return tried[clearances.argmax()]
