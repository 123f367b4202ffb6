"""What the fits to one output say near a threshold, and how far off they may be there."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from equipoint.common.arrays import Array
from equipoint.estimation.design import Design
from equipoint.goals.candidates import Candidate
from equipoint.surrogates.surrogate import ROUNDING, Fit

NEAR_RUNS, NEAR_SHARE = 8, 0.4  # the runs nearest to the threshold that judge a fit: at least so many, or this share
FAR_WEIGHT = 0.02  # of the other runs
WEIGHT_POWER = 4.0  # a fit's weight is its mean error to minus this power
LEAST_WEIGHT, MOST_FITS = 0.1, 3  # the first is of the best fit's
REACH = 1.25  # standard deviations. The fit is not off by so much on one side all along the threshold.


class Envelope(NamedTuple):
    low: Array
    middle: Array
    high: Array


@dataclass(frozen=True, eq=False)
class Belief:
    """A blend of fits, in the units of `Output.values`."""

    design: Design
    members: list[Candidate]  # the best first
    weights: Array
    variance_scales: Array

    @classmethod
    def near(cls, threshold: float, candidates: list[Candidate], design: Design) -> Self:
        """Weigh and scale the fits by their errors on the runs nearest to the threshold, each left out in turn."""
        ranks = np.argsort(np.argsort(np.abs(candidates[0].results - threshold), kind="stable"))
        relevance = np.where(ranks < max(NEAR_RUNS, NEAR_SHARE * len(ranks)), 1, FAR_WEIGHT)
        errors = np.average([np.abs(fit.runs.values - fit.unseen) for fit, _ in candidates], 1, relevance) + ROUNDING
        weights = (errors.min() / errors) ** WEIGHT_POWER
        kept = [place for place in np.argsort(-weights)[:MOST_FITS] if weights[place] >= LEAST_WEIGHT]
        members = [candidates[place] for place in kept]
        scales = np.array([_variance_scale(each.fit, relevance) for each in members])
        return cls(design, members, weights[kept] / weights[kept].sum(), scales)

    def values_at(self, points: Array) -> Array:
        inputs = self.design.inputs_at(points)
        return self.weights @ self._values(inputs, self._latent(inputs) + self._noise(len(inputs)))

    def noiseless(self, inputs: Array) -> Array:
        return self.weights @ self._values(inputs, self._latent(inputs))

    def envelope(self, points: Array) -> Envelope:
        """The fits' own doubts and their disagreement, `REACH` times."""
        inputs = self.design.inputs_at(points)
        latent, variances = np.swapaxes([each.fit.latent_at(inputs) for each in self.members], 0, 1)
        latent += self._noise(len(inputs))
        reach = REACH * np.sqrt(self.variance_scales[:, None] * variances)
        lows, middles, highs = (self._values(inputs, latent + side * reach) for side in (-1, 0, 1))
        middle = self.weights @ middles
        disagreement = (REACH * (middles - middle)) ** 2
        below, above = (np.sqrt(self.weights @ ((ends - middles) ** 2 + disagreement)) for ends in (lows, highs))
        return Envelope(middle - below, middle, middle + above)

    def _latent(self, inputs: Array) -> Array:
        return np.array([fit.smoother.predict(inputs, fit.coefficients) for fit, _ in self.members])

    def _values(self, inputs: Array, latent: Array) -> Array:
        return np.array([each.values(inputs, own) for each, own in zip(self.members, latent, strict=True)])

    def _noise(self, count: int) -> Array:
        """What a fit leaves to noise lengthens the tails too. All fits get the same draws, lest these average out."""
        sds = np.sqrt(self.variance_scales * [each.fit.smoother.nugget for each in self.members])
        return np.outer(sds, np.random.default_rng(0).standard_normal(count))


def _variance_scale(fit: Fit, relevance: Array) -> float:
    squares = fit.residuals[fit.rows] ** 2 / fit.smoother.left_out_variances()
    return float(np.average(squares, weights=relevance[fit.rows]) + ROUNDING**2)
