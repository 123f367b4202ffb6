"""One statistic and its 95% bound, from the fits' estimates of it and the runs' own.

A fit's own variance is too small on real outputs, which are not draws from it. So both the blend and the bound lean on
residuals at runs left out, which need no model. The constants were set on the models of `benchmarks/judge_answers.py`,
and those for an overshoot on `benchmarks/skewed_models.py`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from equipoint.common.arrays import Array
from equipoint.estimation.fitted import Evidence, Overshoot
from equipoint.estimation.plain import Bounded
from equipoint.surrogates.surrogate import NEARLY_EXACT, Surrogate

TAIL_LOCAL_SHARE = 0.3  # of the fit's error near a threshold that does not average out along it
SCATTER_SHARE = 0.5  # of the change from adding the residuals, that may be wrong
PLAIN_SHARE = 0.7  # of Monte Carlo's standard error, that even points have
CORRECTION_TRUST = 3.0  # a correction to the plain mean counts once its square is over its variance divided by this
POOR_FIT_ODDS = 2.0  # as a fit explains less, the plain statistic takes over this fast
GOOD_FIT, ROUGH_FIT = 0.05, 0.1  # unexplained variance
LEAST_UNCANCELLED = 0.45
SD_MARGIN, SHARE_MARGIN = 1.35, 1.25  # on the bounds of the two statistics whose errors are most skewed
KINK_MARGIN = 2.0  # a fit through the runs within limits has to reach out to find where it meets them
FEW_RUNS = 30  # a bound on the fit's error grows by this over the number of runs, as its choices fit them by luck
DISTRUST = 0.5  # the share of a correction that may be wrong, where it reaches into a region with no runs
LEAST_WEIGHT = 0.03
OVERSHOOT_GROWTH = 2.0  # of a fit's bound, times the squared odds that its variance lies outside the results' range
UNSEEN_OVERSHOOTS = 2.0  # a plain bound knows nothing of what lies outside that range, so it may miss by so many


class _Fitted(NamedTuple):
    """The fits' statistic, with the two parts of its bound."""

    estimate: float
    variance: float
    fit_bound: float
    probe_bound: float


@dataclass(frozen=True)
class Blend:
    """`fair` says that the runs cover the variables' distribution, so that their own statistics are unbiased."""

    surrogate: Surrogate
    fair: bool
    weights: Array  # of the fits, for the moments, which far tails can sway
    unknown_share: float  # under 1 only where the runs are part of a table
    overshoot: Overshoot

    @classmethod
    def of(
        cls, surrogate: Surrogate, fair: bool, means: list[Evidence], unknown_share: float, overshoots: list[Overshoot]
    ) -> "Blend":
        """A fit that predicts the runs well can still swing wildly beyond them, as its doubt about the mean shows."""
        doubts = np.array([sum(_variances(each, 1 / len(surrogate.runs.values))) for each in means]) + 1e-300
        weights = surrogate.weights * (doubts.min() / doubts)
        weights /= weights.sum()
        overshoot = Overshoot(*np.average(overshoots, axis=0, weights=weights * (weights >= LEAST_WEIGHT)).tolist())
        return cls(surrogate, fair, weights, unknown_share, overshoot)

    @property
    def uncancelled(self) -> float:
        """A good fit's errors swing quickly in sign, and so cancel in a moment by more than independent ones would."""
        poorness = min(1.0, self.surrogate.unexplained / ROUGH_FIT) ** 0.25
        return LEAST_UNCANCELLED + (1 - LEAST_UNCANCELLED) * poorness

    def mean(self, evidence: list[Evidence], plain: Bounded) -> Bounded:
        """The mean over an even set can be far better than Monte Carlo's, so it moves only for a clear correction."""
        fitted = self._fitted(evidence, self.weights, 1 / len(self.surrogate.runs.values), self.uncancelled)
        signal = CORRECTION_TRUST * (fitted.estimate - plain.estimate) ** 2
        trust = max(0.0, 1 - fitted.variance / signal) if signal else 0.0
        return self._blended(fitted, plain, trust, self.overshoot.of_mean)

    def sd(self, evidence: list[Evidence], plain: Bounded) -> Bounded:
        fitted = self._fitted(evidence, self.weights, 1 / len(self.surrogate.runs.values), SD_MARGIN * self.uncancelled)
        return self._blended(fitted, plain, self._trust(fitted.variance, plain.error / 2), self.overshoot.of_sd)

    def quantile(self, evidence: list[Evidence], plain: Bounded) -> Bounded:
        fitted = self._fitted(evidence, self.surrogate.weights, TAIL_LOCAL_SHARE**2)
        # Where many runs tie at the quantile, it is that very value unless a good fit says otherwise.
        at_limit = plain.estimate in self.surrogate.fits[0].limits and self.surrogate.unexplained > GOOD_FIT
        return self._blended(fitted, plain, 0.0 if at_limit else self._trust(fitted.variance, plain.error / 2))

    def share(self, evidence: list[Evidence], plain: Bounded, n: int) -> Bounded:
        fitted = self._fitted(evidence, self.surrogate.weights, TAIL_LOCAL_SHARE**2, SHARE_MARGIN)
        rarer = max(min(fitted.estimate, 1 - fitted.estimate), 0.5 / n)
        return self._blended(fitted, plain, self._trust(fitted.variance, math.sqrt(rarer * (1 - rarer) / n)))

    def _fitted(self, evidence: list[Evidence], weights: Array, local_share: float, margin: float = 1.0) -> _Fitted:
        """The fits' disagreement counts as error too."""
        counted = np.flatnonzero(weights >= LEAST_WEIGHT)
        weights, estimates = (
            weights[counted] / weights[counted].sum(),
            np.array([evidence[k].estimate for k in counted]),
        )
        estimate = float(weights @ estimates)
        of_fits, of_probes = weights @ [_variances(evidence[k], local_share) for k in counted]
        of_fits += weights @ (estimates - estimate) ** 2
        luck = 1 + FEW_RUNS / len(self.surrogate.runs.values)
        widening = margin * luck * self.surrogate.quantile
        if not all(self.surrogate.fits[k].takes_first_runs for k in counted):
            widening *= KINK_MARGIN
        return _Fitted(estimate, of_fits + of_probes, widening * math.sqrt(of_fits), 2 * math.sqrt(of_probes))

    def _trust(self, variance: float, plain_sd: float) -> float:
        """The fit's weight beside the plain statistic: by their variances, and less where it explains little."""
        if math.isinf(plain_sd):
            return 1.0
        unexplained, plain_variance = self.surrogate.unexplained, (PLAIN_SHARE * plain_sd) ** 2
        if unexplained >= 1 or not plain_variance:
            return 0.0
        odds = POOR_FIT_ODDS * unexplained / (1 - unexplained)
        return plain_variance / (plain_variance * (1 + odds**2) + variance)

    def _blended(self, fitted: _Fitted, plain: Bounded, trust: float, overshoot: float = 0.0) -> Bounded:
        """`overshoot` is what the fits' statistic owes to values outside the results' range."""
        if not self.fair:
            bound = math.hypot(fitted.fit_bound, fitted.probe_bound) + self._doubted(overshoot, fitted.fit_bound)
            correction = abs(fitted.estimate - plain.estimate)
            return Bounded(fitted.estimate, bound + DISTRUST * self.unknown_share * correction)
        if self.surrogate.jumps:  # a smooth fit misplaces a jump by more than even points do
            trust = 0.0
        estimate = plain.estimate + trust * (fitted.estimate - plain.estimate)
        fit_bound = math.hypot(fitted.fit_bound, 2 * (estimate - fitted.estimate))
        bound = math.hypot(fit_bound, fitted.probe_bound)
        if math.isfinite(plain.error):  # a fit can do no better than on the share that it explains
            bound = max(bound, plain.error * min(self.surrogate.unexplained, 1))
        by_plain = plain.error + abs(estimate - plain.estimate) + UNSEEN_OVERSHOOTS * overshoot
        return Bounded(estimate, min(bound, by_plain) + self._doubted(overshoot, fit_bound))

    def _doubted(self, overshoot: float, fit_bound: float) -> float:
        """Runs left out show how a fit interpolates. Up a peak that no run has climbed, it misses by far more."""
        if self.surrogate.unexplained <= NEARLY_EXACT:
            return 0.0
        share = self.overshoot.variance_share
        return min(OVERSHOOT_GROWTH * fit_bound * (share / (1 - share)) ** 2, overshoot) if share < 1 else overshoot


def _variances(evidence: Evidence, local_share: float) -> tuple[float, float]:
    """From the fit, and from its probes."""
    of_fit = evidence.jackknife**2 + local_share * evidence.local**2 + (SCATTER_SHARE * evidence.scatter) ** 2
    return of_fit, evidence.probes**2
