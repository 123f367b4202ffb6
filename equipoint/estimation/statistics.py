"""An output's statistics, by the best method that its runs support."""

import math
from functools import cached_property

import numpy as np

from equipoint.common.arrays import Array, Indices
from equipoint.estimation import allowances, checks, plain
from equipoint.estimation.blending import Blend
from equipoint.estimation.fitted import FittedDistribution
from equipoint.estimation.lattice import TOLERANCE, Lattice
from equipoint.estimation.outputs import Output
from equipoint.estimation.plain import Bounded
from equipoint.surrogates.surrogate import NEARLY_EXACT, Fit, Surrogate

POOR_FIT, CLOSE_FIT = 0.5, 0.01  # unexplained variance
EXACT = 1e-15
FEWEST_TAIL_PROBES = 4
FEWEST_COMPARED_FAILURES = 8
CURVE_LEVELS = (np.arange(500) + 0.5) / 500


class Statistics:
    """Those of the runs themselves, in the units of `Output.values`. An infinite error is no bound."""

    def __init__(self, output: Output) -> None:
        self.values, self.ordered = output.plain_values, np.sort(output.plain_values)

    def mean(self) -> Bounded:
        estimate, error = plain.mean(self.values)
        return Bounded(estimate, error + checks.tail_allowance(self.values, self.values - estimate))

    def sd(self) -> Bounded:
        return plain.sd(self.values)

    def quantile(self, level: float) -> Bounded:
        return plain.quantile(self.ordered, level)

    def share_below(self, threshold: float, inclusive: bool) -> Bounded:
        count = np.searchsorted(self.ordered, threshold, "right" if inclusive else "left")
        return plain.share(int(count), len(self.ordered))

    def curve(self) -> Array:
        """The quantiles at `CURVE_LEVELS`, to draw."""
        return np.quantile(self.ordered, CURVE_LEVELS, method="hazen")


class ConstantStatistics(Statistics):
    def mean(self) -> Bounded:
        return Bounded(float(self.values[0]), math.inf)

    def sd(self) -> Bounded:
        return Bounded(0.0 if len(self.values) > 1 else math.nan, math.inf)


class ExactStatistics(Statistics):
    """With every combination of levels or every row of a table run, each statistic is a finite sum."""

    def __init__(self, output: Output, chances: Array) -> None:
        values, chances = output.values[output.distinct][chances > 0], chances[chances > 0]
        order = np.argsort(values)
        self.ordered, self.chances = values[order], chances[order]

    def mean(self) -> Bounded:
        return Bounded(math.fsum(self.chances * self.ordered), EXACT)

    def sd(self) -> Bounded:
        return Bounded(math.sqrt(self.chances @ (self.ordered - self.mean().estimate) ** 2), EXACT)

    def quantile(self, level: float) -> Bounded:
        return Bounded(float(self.ordered[np.searchsorted(np.cumsum(self.chances)[:-1], level - 10 * EXACT)]), EXACT)

    def share_below(self, threshold: float, inclusive: bool) -> Bounded:
        count = np.searchsorted(self.ordered, threshold, "right" if inclusive else "left")
        return Bounded(min(math.fsum(self.chances[:count]), 1.0), EXACT)

    def curve(self) -> Array:
        return np.array([self.quantile(level).estimate for level in CURVE_LEVELS])


class FittedStatistics(Statistics):
    """Blends of the fits' statistics and the plain ones."""

    def __init__(self, output: Output, surrogate: Surrogate, distributions: list[FittedDistribution]) -> None:
        super().__init__(output)
        self.output = output
        self.least_share = allowances.least_share_of_plain_bound(surrogate, self.values)
        self.surrogate, self.distributions, coverage = surrogate, distributions, output.coverage
        failed = np.random.default_rng(0).permutation(coverage.failed)[: len(surrogate.runs.values)]
        guesses = surrogate.values_at(coverage.inputs(failed))
        self.scattered = coverage.scattered and (
            not len(failed) or checks.are_typical(guesses, self._counted_guesses())
        )
        self.fail_together = not self.scattered and self._fail_together(failed, guesses)
        self._means = [each.mean() for each in distributions]
        overshoots, unknown_share = [each.overshoot() for each in distributions], distributions[0].unknown_share
        self.blend = Blend.of(surrogate, output.even and self.scattered, self._means, unknown_share, overshoots)
        self._filled = float(self.values.mean())  # the mean over the whole set, with guesses for the failed runs
        if len(failed) and self.blend.fair:
            self._filled += (guesses.mean() - self._filled) * len(coverage.failed) / len(coverage.rows)

    @cached_property
    def exploding(self) -> list[Fit]:
        """The fits whose mean rests on a few probes far out, as where a polynomial in a logarithm takes off."""
        sd = self.surrogate.runs.values.std()
        return [
            fit
            for fit, mean in zip(self.surrogate.fits, self._means, strict=True)
            if fit.output.power < 1 and mean.probes > sd and fit.mean_square_error > NEARLY_EXACT * sd**2
        ]

    def mean(self) -> Bounded:
        if self.exploding:
            return Bounded(self._filled, math.inf)
        estimate, error = self.blend.mean(self._means, Bounded(self._filled, plain.mean(self.values).error))
        residuals = self.surrogate.runs.values - self.surrogate.unseen
        tail = self.blend.uncancelled * self.blend.unknown_share * checks.tail_allowance(self.values, residuals)
        return self._widened(Bounded(estimate, error + tail), super().mean())

    def sd(self) -> Bounded:
        own = super().sd()
        if self.exploding:
            return own._replace(error=math.inf)
        estimate, error = self.blend.sd([each.sd() for each in self.distributions], own)
        tail = allowances.of_skewed_sd(self.surrogate, self.values, self.blend.overshoot.of_sd)
        return self._widened(Bounded(estimate, error + self.blend.unknown_share * tail), own)

    def quantile(self, level: float) -> Bounded:
        own = rough = super().quantile(level)
        if math.isinf(own.error):
            rough = own._replace(error=plain.rough_quantile_error(self.ordered, level))
        evidence = [each.quantile(level) for each in self.distributions]
        blended = self.blend.quantile(evidence, rough if self.surrogate.unexplained > POOR_FIT else own)
        if min(level, 1 - level) * self.distributions[0].latent.size < FEWEST_TAIL_PROBES:
            return blended._replace(error=math.inf)
        # With a poor fit only the runs can tell, and they say nothing of what lies well past them all.
        if self.surrogate.unexplained > POOR_FIT and min(level, 1 - level) * len(self.values) < 1:
            return blended._replace(error=math.inf)
        blended = self._widened(blended, rough)
        return self._on_lattice(self.output.lattice, level, blended) if self.output.lattice else blended

    def share_below(self, threshold: float, inclusive: bool) -> Bounded:
        own = super().share_below(threshold, inclusive)
        threshold = self.output.boundary(threshold, inclusive)
        evidence = [each.share_below(threshold, inclusive) for each in self.distributions]
        return self._widened(self.blend.share(evidence, own, len(self.values)), own)

    def _counted_guesses(self) -> Array:
        """What the finished runs that count are predicted to give."""
        return self.surrogate.unseen if self.output.coverage.counted.all() else self.values

    def _fail_together(self, failed: Indices, guesses: Array) -> bool:
        """They count as such unless a close, unclipped fit to all the runs can show otherwise."""
        coverage, surrogate = self.output.coverage, self.surrogate
        close = surrogate.unexplained < CLOSE_FIT and not surrogate.fits[0].clipped
        if not close or len(failed) < FEWEST_COMPARED_FAILURES or len(surrogate.unseen) < len(coverage.ran):
            return True
        unit = coverage.unit[np.concatenate([failed, coverage.ran])][:, coverage.design.active]
        outputs = np.concatenate([guesses, self.output.values])
        return checks.fail_together(unit, np.arange(len(failed)), outputs)

    def _widened(self, fitted: Bounded, own: Bounded) -> Bounded:
        """With few runs, a rare event or a jump, the fit's bound comes near to the plain one."""
        return fitted._replace(error=max(fitted.error, self.least_share * own.error))

    def _on_lattice(self, lattice: Lattice, level: float, smooth: Bounded) -> Bounded:
        """It may lie one step further out, where the probability up to that step is within its bound of the level."""
        if not math.isfinite(smooth.error):
            return smooth
        low, estimate, high = (lattice.nearest(smooth.estimate + side * smooth.error) for side in (-1, 0, 1))
        below, up_to = self.share_below(low, inclusive=False), self.share_below(high, inclusive=True)
        low -= lattice.step * (below.estimate + below.error >= level)
        high += lattice.step * (up_to.estimate - up_to.error <= level)
        return Bounded(estimate, max(high - estimate, estimate - low) + TOLERANCE * lattice.step)

    def curve(self) -> Array:
        if self.blend.fair and self.surrogate.unexplained > POOR_FIT:
            return super().curve()
        return self.blend.weights @ [each.curve(CURVE_LEVELS) for each in self.distributions]


def statistics_without_fit(output: Output) -> Statistics:
    if output.chances is not None:
        return ExactStatistics(output, output.chances)
    return Statistics(output) if output.varies else ConstantStatistics(output)
