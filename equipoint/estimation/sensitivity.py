"""Sobol' sensitivity indices of fits that share a smoother. Arrays of their values have the fits as the first axis."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate, combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
from scipy.stats import qmc

from equipoint.common.arrays import Array
from equipoint.estimation.allowances import luck
from equipoint.estimation.design import Design
from equipoint.estimation.results import Interaction, Sensitivity, Statistic
from equipoint.surrogates.surrogate import Fit, Surrogate
from equipoint.variables.space import normal_scores

LEAST_SHARE = 1e-6  # `importance` takes positive numbers only
PAIRED_INPUTS, MOST_PAIRS, LEAST_PAIR_SHARE = 5, 5, 0.005
CORRELATED_PREDICTIONS = 8  # for each probe, in all
MAIN_EFFECT_DEGREE = 6
SPREAD_DOUBT = 0.75  # times the root of a share and the relative bound on the sd; set on `benchmarks/skewed_models.py`

Pair = tuple[int, int]


class Variances(NamedTuple):
    """Of the fits themselves, as (fits,) and (fits, d)."""

    whole: Array
    first: Array
    total: Array
    by_column: Array  # `total`, for the columns of the cube
    pairs: dict[Pair, Array]
    probes: int
    doubts: Array | None = None  # how far `total` may be off, beyond what `probes` allows for


def variances_of(fits: Sequence[Fit], design: Design, probes: int) -> Variances:
    if design.space.independent:
        return _independent(fits, design, probes)
    return _correlated(fits, design, probes)


def shares_of(variances: Variances, place: int, surrogate: Surrogate, names: list[str], bounded: bool) -> Sensitivity:
    """For the fit at this `place`. What it leaves unexplained could be any input's."""
    values, d = surrogate.runs.values, len(names)
    missed = surrogate.unexplained * values.var()
    whole = variances.whole[place] + missed + np.finfo(float).tiny
    first = np.clip(variances.first[place] / whole, 0, 1)
    total = np.clip((variances.total[place] + missed / d) / whole, LEAST_SHARE, 1)
    importance = np.clip((variances.by_column[place] + missed / d) / whole, LEAST_SHARE, 1)

    def bound(share: Array | float) -> Array:
        """The unexplained share itself, the chance that the fit took some of it for this, and the probes' error."""
        unexplained, root = missed / whole, np.sqrt(np.maximum(share, LEAST_SHARE))
        by_chance = 2 * surrogate.quantile * root * np.sqrt(unexplained / len(values))
        return np.minimum(unexplained + luck(surrogate) / 2 + by_chance + root / np.sqrt(variances.probes), 1)

    errors = bound(np.maximum(first, total))
    if variances.doubts is not None:
        errors = np.minimum(errors + variances.doubts[place] / whole, 1)
    pairs = sorted(
        ((min(each[place] / whole, *total[list(pair)]), pair) for pair, each in variances.pairs.items()), reverse=True
    )
    return Sensitivity(
        variables=names,
        first=_rounded(first),
        total=_rounded(total),
        error=_rounded(errors) if bounded else None,
        pairs=[
            Interaction(
                variables=[names[j] for j in pair],
                share=_rounded([share])[0],
                error=_rounded([bound(min(total[j] for j in pair))])[0] if bounded else None,
            )
            for share, pair in pairs[:MOST_PAIRS]
            if share >= LEAST_PAIR_SHARE
        ],
        importance=_rounded(importance),
        r2=1 - surrogate.unexplained,
    )


def within_spread(shares: Sensitivity, spread: Statistic) -> Sensitivity:
    """Shares of a variance are known no better than it is, and have no bound where it has none."""

    def widened(error: float | None, share: float) -> float | None:
        if error is None or spread.error is None or not spread.estimate:
            return None
        return _rounded([min(error + SPREAD_DOUBT * share**0.5 * spread.error / spread.estimate, 1)])[0]

    largest = dict(zip(shares.variables, map(max, shares.first, shares.total), strict=True))
    errors = list(map(widened, shares.error or [], largest.values()))
    pairs = [
        pair.model_copy(update={"error": widened(pair.error, min(largest[name] for name in pair.variables))})
        for pair in shares.pairs
    ]
    return shares.model_copy(update={"error": errors if errors and None not in errors else None, "pairs": pairs})


def _rounded(shares: Sequence[Array | float] | Array) -> list[float]:
    return [float(f"{share:.4g}") for share in shares]


def _independent(fits: Sequence[Fit], design: Design, probes: int) -> Variances:
    """From two sets of probes, and the first with some columns from the second (Saltelli and others, 2010)."""
    columns = list(fits[0].smoother.scales)
    kept, fresh = design.probes(columns, probes, copies=2)
    at_kept, at_fresh, *swapped = _with_swaps(fits, kept, fresh, [(j,) for j in columns])
    at_fresh, means = at_fresh - at_fresh.mean(axis=1, keepdims=True), at_kept.mean(axis=1, keepdims=True)
    whole = (at_kept.var(axis=1) + at_fresh.var(axis=1)) / 2
    first, total, doubts = np.zeros((3, len(fits), design.space.d))
    for j, values in zip(columns, swapped, strict=True):
        share, error = total_share(at_kept - means, (values - means)[None])
        # With a long tail, a few probes hold much of the variance.
        total[:, j], doubts[:, j] = whole * share, whole * np.maximum(error - np.sqrt(share), 0) / np.sqrt(probes)
        first[:, j] = np.minimum(np.mean(at_fresh * (values - at_kept), axis=1), total[:, j])
    whole = np.maximum(whole, first.sum(axis=1))

    interacting = ((total - first) / (whole[:, None] + np.finfo(float).tiny)).max(axis=0)
    paired = [j for j in np.argsort(-interacting)[:PAIRED_INPUTS].tolist() if interacting[j] >= LEAST_PAIR_SHARE]
    pairs, alone = list(combinations(sorted(paired), 2)), dict(zip(columns, swapped, strict=True))
    both = _with_swaps(fits, kept, fresh, pairs)[2:] if pairs else []
    between = {
        (j, k): np.mean(at_fresh * (values - alone[j] - alone[k] + at_kept), axis=1)
        for (j, k), values in zip(pairs, both, strict=True)
    }
    return Variances(whole, first, total, total, between, probes, doubts)


def _with_swaps(fits: Sequence[Fit], kept: Array, fresh: Array, swaps: Sequence[tuple[int, ...]]) -> list[Array]:
    """The values at `kept`, at `fresh`, and at `kept` with each group of columns from `fresh`.

    Each input's factors are computed only twice, whatever the number of swaps.
    """
    smoother, coefficients = fits[0].smoother, np.column_stack([fit.coefficients for fit in fits])
    place_of = {j: place for place, j in enumerate(smoother.scales)}
    latent = np.empty((2 + len(swaps), len(kept), len(fits)))
    for rows in smoother.tiles(len(kept)):
        old = [smoother.factors(j, kept[rows, j]) for j in place_of]
        new = [smoother.factors(j, fresh[rows, j]) for j in place_of]
        ones = np.ones((len(kept[rows]), smoother.size))
        before, after = (list(accumulate(each, np.multiply, initial=ones)) for each in (old, old[::-1]))
        latent[0, rows] = (before[-1] * smoother.joint_factors(kept[rows])) @ coefficients
        latent[1, rows] = (reduce(np.multiply, new, ones) * smoother.joint_factors(fresh[rows])) @ coefficients
        for values, swap in zip(latent[2:], swaps, strict=True):
            places = [place_of[j] for j in swap]
            basis = before[min(places)] * after[len(old) - 1 - max(places)]
            for place in range(min(places), max(places) + 1):
                basis *= new[place] if place in places else old[place]
            if not smoother.separable:
                mixed = kept[rows].copy()
                mixed[:, swap] = fresh[rows][:, swap]
                basis *= smoother.joint_factors(mixed)
            values[rows] = basis @ coefficients
    return [values_of(fits, each) for each in latent]


def _correlated(fits: Sequence[Fit], design: Design, probes: int) -> Variances:
    """By variable: Var E[f | xⱼ] and E Var[f | the others]. Here the first may be the larger."""
    loadings, d = design.space.loadings, design.space.d
    assert loadings is not None
    coefficients = np.column_stack([fit.coefficients for fit in fits])

    def predict(scores: Array) -> Array:
        return values_of(fits, fits[0].smoother.predict(design.inputs_from(ndtr(scores)), coefficients))

    scores = normal_scores(qmc.Sobol(d, rng=0).random(probes))
    values = predict(scores)
    first = np.empty((len(fits), d))
    for j, own_scores in enumerate((scores @ loadings.T).T):
        polynomials = np.polynomial.hermite_e.hermevander(own_scores, MAIN_EFFECT_DEGREE)
        first[:, j] = np.var(polynomials @ np.linalg.lstsq(polynomials, values.T)[0], axis=0)

    # Along one direction only variable j moves, unless the others fix it.
    directions = np.linalg.pinv(loadings).T.astype(float)
    free = np.einsum("ij,ij->i", loadings, directions) > 1 - 1e-6
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    count = min(probes, 2 ** int(np.log2(CORRELATED_PREDICTIONS * probes / d)))
    total = _redrawn_along(directions, scores[:count], values[:, :count], predict) * free
    if design.by_components:
        by_column = _independent(fits, design, probes).total
    else:
        by_column = _redrawn_along(np.eye(d), scores[:count], values[:, :count], predict)
    return Variances(values.var(axis=1), first, total, by_column, {}, count // 16 + 1)


def _redrawn_along(directions: Array, scores: Array, values: Array, predict: Callable[[Array], Array]) -> Array:
    """The variance from drawing the normal scores afresh along each direction, as (fits, directions)."""
    along = scores @ directions.T
    moves = along[np.random.default_rng(0).permutation(len(scores))] - along
    variances, means = np.empty((len(values), len(directions))), values.mean(axis=1, keepdims=True)
    for block in np.array_split(np.arange(len(directions)), len(directions) // 64 + 1):
        moved = scores + moves.T[block, :, None] * directions[block, None]
        redrawn = predict(moved.reshape(-1, scores.shape[1])).reshape(len(values), len(block), -1)
        for place, each in zip(block, np.swapaxes(redrawn, 0, 1), strict=True):
            variances[:, place] = values.var(axis=1) * total_share(values - means, (each - means)[None])[0]
    return variances


def total_share(before: Array, after: Array) -> tuple[Array, Array]:
    """From centred values, as (fits, rows) and (draws, fits, rows); with its standard error for one row.

    Dividing by the variance of the same values cancels much of the rows' luck.
    """
    changes, squares = np.mean((after - before) ** 2, axis=0), np.mean(after**2 + before**2, axis=0)
    whole = squares.mean(axis=1) + np.finfo(float).tiny
    share = changes.mean(axis=1) / whole
    return share, ((changes - share[:, None] * squares) / whole[:, None]).std(axis=1)


def values_of(fits: Sequence[Fit], latent: Array) -> Array:
    return np.array([fit.values(column) for fit, column in zip(fits, latent.T, strict=True)])
