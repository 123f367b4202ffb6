"""Frozen rows that are too lopsided for a stage to make up for.

The least energy would then put every new row at the one place that pulls hardest against the imbalance. So the stage
overlooks rows from the crowded parts until the rest can be balanced, and its own rows spread over the empty parts.
"""

import numpy as np
from numpy.polynomial.legendre import legvander

from equipoint.common.arrays import Array, Indices

DEGREE = 4  # of the polynomials that measure a column's imbalance
SPARE_ROWS = 2  # even a good set is off balance by a row or two
FEWEST_ROWS = 10  # within a column, a smaller stage counts as this large, or it would overlook the gap too
# What new rows can make up for, as the χ² of their density against the uniform one. Rows that keep to a share s of the
# cube have χ² = 1/s - 1.
COLUMN_CHI_SQUARED = 3.0  # within one column
TILT_CHI_SQUARED = 1.5  # in the means of the other columns together, or in the correlation of a pair
MILD_CHI_SQUARED = 0.3  # within one column: so little that the usual training can mend it
# An imbalance must also stand out, in variances of random rows' imbalance: clearly so, unless some rows are imported.
COLUMN_NOISE, IMPORTED_COLUMN_NOISE, PAIR_NOISE = 6.0, 0.25, 25.0
DROPPED_AT_ONCE = 0.02


def rows_that_count(frozen: Array, moving: int, imported: bool) -> Indices | None:
    """Which frozen rows, of (d, rows), a stage of `moving` rows is trained against. None if they are even enough."""
    kept = np.arange(frozen.shape[1])
    # Orthonormal Legendre polynomials, as (degree, d, rows). Over even rows each sums to 0.
    norms = np.sqrt(2 * np.arange(1, DEGREE + 1) + 1)
    features = np.moveaxis(legvander(2 * frozen - 1, DEGREE)[:, :, 1:] * norms, 2, 0).astype(np.float64)
    reach = (moving + SPARE_ROWS) ** 2
    sums, products = _imbalance(features)
    tied_pairs = products**2 > max(TILT_CHI_SQUARED * reach, PAIR_NOISE * len(kept))
    worst_column = (sums**2).sum(axis=0).max()
    noise = (IMPORTED_COLUMN_NOISE if imported else COLUMN_NOISE) * DEGREE * len(kept)
    if not tied_pairs.any() and worst_column <= max(MILD_CHI_SQUARED * reach, noise):
        return None
    column_reach = max(reach, FEWEST_ROWS**2)
    while len(kept):
        remaining = features[:, :, kept]
        sums, products = _imbalance(remaining)
        products *= tied_pairs
        means = sums[0] ** 2
        tilt = max(means.sum() - means.max(), (products**2).max())
        if (sums**2).sum(axis=0).max() <= COLUMN_CHI_SQUARED * column_reach and tilt <= TILT_CHI_SQUARED * reach:
            break
        # How far the squared imbalance falls when a row goes.
        relief = 2 * np.einsum("kd,kdr->r", sums, remaining) - (remaining**2).sum(axis=(0, 1))
        relief += ((products @ remaining[0]) * remaining[0]).sum(axis=0)
        dropped = 1 + int(DROPPED_AT_ONCE * len(kept))
        kept = np.delete(kept, np.argsort(relief, kind="stable")[-dropped:])
    return kept


def _imbalance(features: Array) -> tuple[Array, Array]:
    """Each polynomial's sum, as (degree, d), and the sums of the products of two columns' lines, as (d, d)."""
    products = features[0] @ features[0].T
    np.fill_diagonal(products, 0)
    return features.sum(axis=2), products
