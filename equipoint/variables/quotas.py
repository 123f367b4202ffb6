"""How many new rows each level of a discrete variable should get."""

import numpy as np

from equipoint.common.arrays import Array, Indices

ROUNDING = 1e-9  # a count this near a whole number is that number
BISECTIONS = 40  # find a total to 1e-12 of its size


def fair_shares(probabilities: Array, held: Indices, rows: int) -> Array:
    """How many of `rows` new rows each level should get, beside those it has `held`.

    The levels fill like water: to the one height at which the rows wanted are the rows at hand.
    """
    order = np.argsort(held / probabilities)
    height = np.min((rows + np.cumsum(held[order])) / np.cumsum(probabilities[order]))
    return np.maximum(height * probabilities - held, 0)


def fair_quota(probabilities: Array, held: Indices, rows: int) -> tuple[Indices, Indices]:
    """The fewest and the most of `rows` new rows that leave each level within one row of its share of the total.

    Where the rows that are `held` rule that out, the shares are of the largest total that the new rows can fill.
    """

    def fewest(total: float) -> Indices:
        return lacking(np.floor(total * probabilities + ROUNDING))

    def lacking(counts: Array) -> Indices:
        return np.maximum(counts - held, 0).astype(np.int64)

    total = float(rows + held.sum())
    if fewest(total).sum() <= rows:
        return fewest(total), lacking(np.ceil(total * probabilities - ROUNDING))

    fillable, too_large = 0.0, total
    for _ in range(BISECTIONS):
        middle = (fillable + too_large) / 2
        if fewest(middle).sum() > rows:
            too_large = middle
        else:
            fillable = middle
    return fewest(fillable), lacking(np.floor(fillable * probabilities + ROUNDING) + 1)
