"""A blend of fits to one output, which predicts with bounds."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy

from equipoint.common.arrays import Array, Indices
from equipoint.surrogates.scales import OutputScale
from equipoint.surrogates.smoothers import Smoother

FEWEST_RUNS = 10
NEARLY_EXACT = 1e-12  # of the variance: with less unexplained, no other fit does better
WEIGHT_POWER = 1.5  # a fit's weight is its mean squared error to minus this power
LEAST_WEIGHT = 0.04
ROUNDING = 1e-13  # of the results' standard deviation, below which no error counts
PREDICTION_MARGIN = 1.15  # the errors have longer tails than the fits suppose
JUMP, JUMP_UNEXPLAINED = 0.1, 0.005  # of the results' range; a closer fit has found a discrete variable behind it

Limits = tuple[float, float]
UNLIMITED = (-math.inf, math.inf)


class Runs(NamedTuple):
    inputs: Array  # (runs, d)
    values: Array


class Prediction(NamedTuple):
    values: Array
    errors: Array  # 95% bounds; NaN where none can be given


@dataclass(frozen=True, eq=False)
class Fit:
    """One smoother through the `rows` of the runs, on one scale. Its values are clipped to `limits`."""

    smoother: Smoother
    output: OutputScale
    runs: Runs
    rows: Indices
    limits: Limits = UNLIMITED

    @cached_property
    def coefficients(self) -> Array:
        return self.smoother.coefficients(self.output.latent(self.runs.values[self.rows]))

    @property
    def clipped(self) -> bool:
        return self.limits != UNLIMITED

    @property
    def takes_first_runs(self) -> bool:
        """Rather than those within the limits."""
        return bool(self.rows[-1] == len(self.rows) - 1)

    @cached_property
    def others(self) -> Indices:
        """The runs that the smoother does not go through."""
        return np.setdiff1d(np.arange(len(self.runs.values)), self.rows)

    @cached_property
    def _at_others(self) -> Array:
        return self.smoother.predict(self.runs.inputs[self.others], self.coefficients)

    @cached_property
    def residuals(self) -> Array:
        """By how much each run's latent result lies above a prediction that has not seen it."""
        values, smoother = self.runs.values, self.smoother
        residuals = self.output.latent(values)
        residuals[self.rows] = smoother.left_out(residuals[self.rows]) * math.sqrt(smoother.optimism)
        clipped_alike = self.values(self._at_others) == values[self.others]
        residuals[self.others] = np.where(clipped_alike, 0, residuals[self.others] - self._at_others)
        return residuals

    @property
    def unseen_latent(self) -> Array:
        """Each run's latent result as it is predicted without it."""
        latent = self.output.latent(self.runs.values) - self.residuals
        latent[self.others] = self._at_others
        return latent

    @cached_property
    def unseen(self) -> Array:
        return self.values(self.unseen_latent)

    @cached_property
    def mean_square_error(self) -> float:
        values = self.runs.values
        return float(np.mean((values - self.unseen) ** 2) + ROUNDING**2 * values.var())

    @cached_property
    def variance_scale(self) -> float:
        """Turns the smoother's variances into those of latent errors, as the runs left out show them."""
        own = np.mean(self.residuals[self.rows] ** 2 / self.smoother.left_out_variances())
        rounding = ROUNDING * self.output.latent(self.runs.values[self.rows]).std()
        return float(own + rounding**2)

    def values(self, latent: Array) -> Array:
        values = self.output.values(latent)
        return values.clip(*self.limits) if self.clipped else values

    def latent_at(self, inputs: Array) -> tuple[Array, Array]:
        """The latent values, and the smoother's variances, which `variance_scale` has yet to scale."""
        return self.smoother.predict_with_variances(inputs, self.coefficients)

    def prediction(self, latent: Array, variances: Array, quantile: float) -> Prediction:
        sds = np.sqrt(self.variance_scale * variances)
        values, above, below = (self.values(latent + shift * sds) for shift in (0, quantile, -quantile))
        return Prediction(values, np.maximum(above - values, values - below))

    def describe(self) -> str:
        power, origin = self.output.power, self.output.origin
        subject = "the results" if origin == 0 or power == 1 else "the shifted results"
        scale = f"the logarithm of {subject}" if power == 0 else f"{subject} to the power {power:.2g}"
        on = "" if abs(power - 1) < 0.005 else f" on {scale}"
        return self.smoother.describe() + on + (", clipped" if self.clipped else "")


@dataclass(frozen=True, eq=False)
class Surrogate:
    fits: list[Fit]  # the best first
    weights: Array

    @classmethod
    def blending(cls, candidates: list[Fit]) -> Self:
        """Weigh the fits by their errors on runs that they have not seen, and drop those that count for little."""
        ranked = sorted(candidates, key=lambda fit: fit.mean_square_error)
        weights = np.array([(ranked[0].mean_square_error / fit.mean_square_error) ** WEIGHT_POWER for fit in ranked])
        weights /= weights.sum()
        kept = weights >= LEAST_WEIGHT
        return cls([ranked[place] for place in np.flatnonzero(kept)], weights[kept] / weights[kept].sum())

    @property
    def runs(self) -> Runs:
        return self.fits[0].runs

    @cached_property
    def unseen(self) -> Array:
        """Each run's value as it is predicted without it."""
        return self.weights @ [fit.unseen for fit in self.fits]

    @cached_property
    def unexplained(self) -> float:
        """The share of the results' variance that it misses on runs left out."""
        return float(np.mean((self.runs.values - self.unseen) ** 2) / self.runs.values.var())

    @cached_property
    def jumps(self) -> bool:
        """Whether the results jump away from a limit."""
        best, values = self.fits[0], self.runs.values
        if not best.clipped:
            return False
        if np.isin(values, best.limits, invert=True).sum() < FEWEST_RUNS:
            return True  # too few runs leave the limits to show that they do so smoothly
        gaps = np.diff(np.unique(values))[[0, -1]][np.isfinite(best.limits)]
        return bool(gaps.max() > JUMP * np.ptp(values) and self.unexplained > JUMP_UNEXPLAINED)

    @cached_property
    def quantile(self) -> float:
        """Student's for 95%, with as many degrees of freedom as the residuals that matter support."""
        squares = self.fits[0].residuals ** 2
        weighty = squares.sum() ** 2 / ((squares**2).sum() + np.finfo(float).tiny)
        return float(scipy.special.stdtrit(min(len(squares) - 1, 3 + 2 * weighty), 0.975))

    def values_at(self, inputs: Array) -> Array:
        return self.weights @ [fit.values(fit.smoother.predict(inputs, fit.coefficients)) for fit in self.fits]

    def prediction(self, latents: dict[Fit, tuple[Array, Array]]) -> Prediction:
        """From what `latent_at` gives for each fit."""
        each = [fit.prediction(*latents[fit], PREDICTION_MARGIN * self.quantile) for fit in self.fits]
        values, errors = np.array(each).transpose(1, 0, 2)
        blend = self.weights @ values
        return Prediction(blend, np.sqrt(self.weights @ (errors**2 + (self.quantile * (values - blend)) ** 2)))

    def describe(self) -> str:
        *first, last = (f"{fit.describe()} ({weight:.0%})" for fit, weight in zip(self.fits, self.weights, strict=True))
        if not first:
            return self.fits[0].describe()
        return f"a blend of {', '.join(first)} and {last}"


def predictions(surrogates: list[Surrogate], inputs: Array) -> Iterator[Prediction]:
    """The outputs of a series share their smoothers, whose bases and variances are most of the work."""
    sharing: dict[Smoother, list[Fit]] = defaultdict(list)
    for fit in (fit for surrogate in surrogates for fit in surrogate.fits):
        sharing[fit.smoother].append(fit)
    latents: dict[Fit, tuple[Array, Array]] = {}
    for smoother, fits in sharing.items():
        latent, variances = smoother.predict_with_variances(inputs, np.column_stack([fit.coefficients for fit in fits]))
        latents |= {fit: (own, variances) for fit, own in zip(fits, latent.T, strict=True)}
    return (surrogate.prediction(latents) for surrogate in surrogates)
