"""The exact expectation under a few discrete variables: a sum over all their combinations."""

import math

import numpy as np

from equipoint.errors import InvalidInput
from equipoint.formulas.formula import Formula
from equipoint.formulas.integrands import Integrand, integrand_of, measure_used
from equipoint.formulas.sampling.measure import Measure
from equipoint.integration.answers import DIGITS_LOST, EPSILON, Answer, Goal, rest_of_series
from equipoint.variables import Discrete

COST = 15  # nanoseconds for each variable of a combination


def by_enumeration(formula: Formula, measure: Measure, goal: Goal) -> Answer | None:
    """None unless the formula's variables are independent and discrete, and the budget covers every combination."""
    used = measure_used([formula], measure)
    marginals = [marginal for marginal in used.marginals if isinstance(marginal, Discrete)]
    if len(marginals) < used.d or not used.independent:
        return None
    # A finite variable may have too many levels to list, so count first.
    counts = [each.count if np.isfinite(each.high) else len(each.summed_levels(0)[0]) for each in marginals]
    integrand, total = integrand_of(formula, used), math.prod(counts)
    if total > min(goal.work / (integrand.cost + COST * used.d), goal.max_evaluations or math.inf):
        return None
    try:
        return _summed(integrand, marginals, total)
    except InvalidInput:
        if used.tailed:  # sampling tells whether the formula fails only far out in a tail
            return None
        raise


def _summed(integrand: Integrand, marginals: list[Discrete], total: int) -> Answer | None:
    """None where the terms have not faded at the last level of a tail."""
    tables, sums, d = [marginal.summed_levels(0) for marginal in marginals], [], len(marginals)
    cuts = [marginal.at_cuts(values) for marginal, (values, _) in zip(marginals, tables, strict=True)]
    for first in range(0, total, integrand.block):
        rest = np.arange(first, min(first + integrand.block, total))
        x, probabilities = np.empty((d, len(rest))), np.ones(len(rest))
        at_cut = np.zeros(len(rest), dtype=bool)
        for row, (values, chances) in enumerate(tables):
            rest, level = np.divmod(rest, len(values))
            x[row], probabilities = values[level], probabilities * chances[level]
            at_cut |= cuts[row][level]
        values, errors = integrand.exactly(x)
        terms = values * probabilities
        sums.append((terms.sum(), np.abs(terms).sum(), errors @ probabilities, np.abs(terms[at_cut]).sum()))
    estimate, mass, rounding, outermost = (math.fsum(column) for column in zip(*sums, strict=True))
    left_out = float(rest_of_series(outermost, mass, total, 0)) if any(cut.any() for cut in cuts) else 0.0
    if math.isinf(left_out):
        return None
    warnings = [] if math.isfinite(rounding) else [DIGITS_LOST]
    return Answer(estimate, (4 + d) * EPSILON * mass + rounding + left_out, mass, "quadrature", total, warnings)
