"""A probability or a quantile from a fit, by probes that are aimed at its threshold."""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.special import ndtr

from equipoint.common.arrays import Array
from equipoint.estimation.lattice import TOLERANCE
from equipoint.estimation.outputs import Output
from equipoint.estimation.plain import Bounded
from equipoint.goals.belief import REACH, Belief, Envelope
from equipoint.goals.candidates import Candidate, candidates_for
from equipoint.goals.goal import Goal
from equipoint.goals.probes import PROBES, RAREST, Prober, Probes
from equipoint.surrogates.fitting import limits_of
from equipoint.surrogates.surrogate import FEWEST_RUNS

ENVELOPE_DRAWS, DRAWS = 2, 6
PROBE_QUANTILE = 2.6  # Student's, for so many draws
PROBE_SHARE_OF_BOUND = 1 / 12  # that the probes' standard error should be within
MOST_GROWTH, PROBE_ORDER = 16, 2 / 3  # of the draws' size; their error falls as about this power of it
CHECKED_TOLERANCES = 4  # a bound within so many is checked against a fit without the latest runs
LATEST_RUNS, LATEST_SHARE = 8, 0.1
LATEST_MARGIN = 2.0  # the next runs may well change more than those did
KERNEL_VALUES = 2**29  # which larger draws may cost
FEWEST_DOUBTFUL = 512  # probes


class Tail:
    """The rarer side of the goal's threshold. Values are times `side`, so that it is always the upper one."""

    def __init__(self, goal: Goal, output: Output, candidates: list[Candidate], prober: Prober) -> None:
        self.goal, self.output, design = goal, output, output.coverage.design
        if goal.threshold is None:
            level = float(goal.quantile or 0)
            near, self.side = float(np.quantile(output.plain_values, level)), 1 if level >= 0.5 else -1
        else:
            near = output.boundary(output.scaled(goal.threshold), inclusive=goal.above is not None)
            self.side = 1 if np.mean(output.plain_values > near) <= 0.5 else -1
        self._given = self.side * near
        self._lowest, self._highest = sorted(self.side * limit for limit in limits_of(output.values))
        self.belief = Belief.near(near, candidates, design)
        self._draw = prober.aimed(self._values_at, self._mass_of)
        self._parts = [self._draw(seed, 1) for seed in range(ENVELOPE_DRAWS)]
        self.probes = Probes.pooled(self._parts)
        if goal.threshold is None:
            near = self.side * self._threshold_of(self.probes, self._values_at(self.probes.points))
            self.belief = Belief.near(near, candidates, design)
        low, middle, high = self.belief.envelope(self.probes.points)
        self.envelope = Envelope(low, middle, high) if self.side > 0 else Envelope(-high, -middle, -low)
        self.threshold = self._threshold_of(self.probes, self.envelope.middle)
        self.mass = self._mass_of(self.probes, self.envelope.middle)

    @property
    def crossed(self) -> bool:
        """Whether some run lies in the tail."""
        return bool((self.side * self.output.values >= self.threshold).any())

    @property
    def rests_on_ties(self) -> bool:
        """Whether most runs of the best fit tie at a limit. They are easy to predict, and make it sure of the rest."""
        fit = self.belief.members[0].fit
        return bool(np.isin(fit.runs.values[fit.rows], fit.limits).mean() > 1 / 2)

    @cached_property
    def tolerable_mass(self) -> float:
        """How much of the population may be misjudged before the statistic leaves its tolerance."""
        if self.goal.threshold is not None:
            return self.goal.tolerance * max(self._probability(self.mass), RAREST)
        farthest = self.threshold + self.goal.tolerance * abs(self.threshold)
        return max(self.mass - self.probes.mass_above(self.envelope.middle, farthest), RAREST)

    def rough(self, unknown_mass: float) -> Bounded:
        """The statistic and its bound, less the probes' error. `unknown_mass` could lie on either side."""
        probes, (low, _, high) = self.probes, self.envelope
        if self.goal.threshold is not None:
            least, most = (probes.mass_above(ends, self.threshold) for ends in (low, high))
            return Bounded(self._probability(self.mass), max(most - self.mass, self.mass - least) + unknown_mass)
        if unknown_mass >= self.mass:
            return Bounded(self.side * self.threshold, math.inf)
        least = self._quantile(probes, low, self.mass + unknown_mass)
        most = self._quantile(probes, high, self.mass - unknown_mass)
        return Bounded(self.side * self.threshold, max(most - self.threshold, self.threshold - least))

    def statistic(self, unknown_mass: float) -> Bounded:
        """From as many probes as keep their own error small beside the fit's."""
        estimate, error = self.rough(0)
        checked = error < CHECKED_TOLERANCES * self.goal.tolerance * abs(estimate)
        of_fit = self.rough(unknown_mass).error + (
            max(LATEST_MARGIN * self._latest_change() - error, 0) if checked else 0
        )
        more = (self._draw(seed, 1) for seed in range(ENVELOPE_DRAWS, DRAWS))
        estimate, probe_error = self._mean_over(chain(self._parts, more))
        if (growth := self._growth(probe_error, PROBE_SHARE_OF_BOUND * of_fit)) > 1:
            # One long Sobol' sequence does better than many short ones.
            estimate, probe_error = self._mean_over(self._draw(DRAWS + seed, growth) for seed in range(DRAWS))
        return self._in_steps(estimate, math.hypot(of_fit, PROBE_QUANTILE * probe_error))

    def doubts(self) -> Array:
        """Each probe's weight times its chance of lying on the other side. Enough always have some."""
        low, middle, high = self.envelope
        gaps = self.threshold - middle
        sds = np.where(gaps > 0, high - middle, middle - low) / REACH
        distances = np.abs(gaps) / (sds + np.finfo(float).eps)
        widening = max(1, np.sort(distances)[min(FEWEST_DOUBTFUL, len(distances) // 8)] / 2)
        return self.probes.weights * ndtr(-distances / widening)

    def _values_at(self, points: Array) -> Array:
        return self.side * self.belief.values_at(points)

    def _mass_of(self, probes: Probes, values: Array) -> float:
        if self.goal.quantile is not None:
            return min(self.goal.quantile, 1 - self.goal.quantile)
        return probes.mass_above(values, self._given) if self._given < self._highest else 0.0

    def _threshold_of(self, probes: Probes, values: Array) -> float:
        if self.goal.quantile is None:
            return self._given
        return self._quantile(probes, values, self._mass_of(probes, values))

    def _quantile(self, probes: Probes, values: Array, mass: float) -> float:
        return float(np.clip(probes.value_with_mass_above(values, mass), self._lowest, self._highest))

    def _statistic_of(self, probes: Probes, belief: Belief) -> float:
        values = self.side * belief.values_at(probes.points)
        if self.goal.quantile is None:
            return self._probability(self._mass_of(probes, values))
        return self.side * self._threshold_of(probes, values)

    def _mean_over(self, draws: Iterable[Probes]) -> tuple[float, float]:
        """The statistic, and its standard error."""
        estimates = [self._statistic_of(probes, self.belief) for probes in draws]
        return float(np.mean(estimates)), float(np.std(estimates, ddof=1)) / math.sqrt(len(estimates))

    def _growth(self, probe_error: float, wanted: float) -> int:
        """The power of 2 by which draws should grow, as far as the fits' cost allows."""
        cost = DRAWS * PROBES * sum(fit.smoother.size * len(fit.smoother.scales) for fit, _ in self.belief.members)
        growth = 1
        while probe_error / growth**PROBE_ORDER > wanted and growth < MOST_GROWTH and growth * cost < KERNEL_VALUES / 2:
            growth *= 2
        return growth

    def _in_steps(self, estimate: float, error: float) -> Bounded:
        """A quantile of results that come in steps is one of those."""
        lattice = self.output.lattice
        if lattice is None or self.goal.quantile is None or math.isinf(error):
            return Bounded(estimate, error)
        low, middle, high = (lattice.nearest(estimate + side * error) for side in (-1, 0, 1))
        return Bounded(middle, max(high - middle, middle - low) + TOLERANCE * lattice.step)

    def _latest_change(self) -> float:
        """How far the latest runs moved the statistic. A fit that has just bent to a surprise flatters itself."""
        runs = self.output.distinct
        earlier = runs[: -max(LATEST_RUNS, int(LATEST_SHARE * len(runs)))]
        if len(earlier) < FEWEST_RUNS or not np.ptp(self.output.values[earlier]):
            return math.inf
        before = Belief.near(self.side * self.threshold, candidates_for(self.output, earlier), self.belief.design)
        return abs(self._statistic_of(self.probes, self.belief) - self._statistic_of(self.probes, before))

    def _probability(self, mass: float) -> float:
        mass = min(mass, 1)
        return mass if (self.goal.above is not None) == (self.side > 0) else 1 - mass
