"""Fit a Gaussian process's shape and both scales together, by restricted likelihood under weak priors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.special import expit

from equipoint.common.arrays import Array
from equipoint.surrogates.kernel import Smoothness, kernel_basis, kernel_gradient
from equipoint.surrogates.process import LEAST_NUGGET, GaussianProcess
from equipoint.surrogates.scales import Axis, InputScale, OutputScale, box_cox, box_cox_slope, input_scales

EVALUATIONS = 100
TOLERANCE = 1e-5
FAILED = 1e10  # the loss where the covariance cannot be factored


@dataclass(frozen=True)
class Prior:
    """Normal, on a parameter that the optimiser sees in units of `step`."""

    mean: float
    sd: float
    low: float = -math.inf
    high: float = math.inf
    step: float = 1.0


# An input's share and length are each the sum of a part common to all inputs and a part of its own.
COMMON_LOGIT_SHARE, OWN_LOGIT_SHARE = Prior(-1, 4, -12, 4), Prior(0, 3, -15, 6)
COMMON_LOG_LENGTH, OWN_LOG_LENGTH = Prior(1.3, 1.5, -1.5, 5, 0.5), Prior(0, 1, -3, 3, 0.5)
LOG_NUGGET = Prior(-14, 10, math.log(LEAST_NUGGET), 3, 2)
FIRST_LOG_NUGGET = -8.0
RIDGE_WEIGHT, UNUSED = Prior(0, 0.7, step=0.1), Prior(0, 1, 0, 0)
FIRST_RIDGE_LOGIT = 1.0
POWER_SD, HIGHEST_POWER, POWER_STEP = 1.0, 3.0, 0.5
OUTPUT_POWER = Prior(0.7, 0.7, 0, 2.5, 0.2)
PLAIN_OUTPUT, TIED_SHARE = Prior(1, 1, 1, 1, 1), 0.1
LOG_GAP = Prior(0.5, 1.5, -4, 5, 0.5)  # from a free origin to the nearest result, in standard deviations


@dataclass(frozen=True)
class Start:
    """The scales to set out from."""

    powers: dict[int, float]  # by column, for the inputs to read
    output_power: float
    ridges: tuple[Array, ...] = ()  # directions, over the inputs on their scales
    free_origin: bool = False  # even for results of one sign


@dataclass(frozen=True)
class ProcessShape:
    output: OutputScale
    smoothness: Smoothness
    shares: list[float]
    lengths: list[float]
    ridges: list[list[float]]
    nugget: float
    scales: dict[int, InputScale]

    def through(self, inputs: Array) -> GaussianProcess:
        return GaussianProcess(
            inputs, self.scales, self.smoothness, self.shares, self.lengths, self.ridges, self.nugget
        )


def fit_process(
    inputs: Array, axes: Sequence[Axis], values: Array, span: tuple[float, float], smoothness: Smoothness, start: Start
) -> ProcessShape:
    """`span` holds every result that the process will go through, so that the output's scale does too."""
    posterior = _Posterior(inputs, axes, values, span, smoothness, start)
    options = {"maxfun": EVALUATIONS, "ftol": TOLERANCE, "maxcor": 30}
    best = minimize(posterior, posterior.first, jac=True, method="L-BFGS-B", bounds=posterior.bounds, options=options)
    return posterior.shape(best.x)


class _Posterior:
    """The negative log posterior and its gradient."""

    def __init__(
        self,
        inputs: Array,
        axes: Sequence[Axis],
        values: Array,
        span: tuple[float, float],
        smoothness: Smoothness,
        start: Start,
    ) -> None:
        self.inputs, self.axes, self.values, self.smoothness = inputs, axes, values, smoothness
        self.columns, self.n, self.sd = list(start.powers), len(values), float(values.std())
        own_axes = [axes[j] for j in self.columns]
        self.powered = np.flatnonzero([axis.lowest_power < 1 for axis in own_axes])
        self.places = np.array([InputScale.over(inputs[:, j], axes[j], 1.0)(inputs[:, j]) for j in self.columns])
        powered = [self.columns[k] for k in self.powered]
        self.logarithms = np.array([InputScale(axes[j]).logarithms(inputs[:, j]) for j in powered]).reshape(-1, self.n)

        # Results of one sign are measured from 0. Others get an origin beyond their short tail, at a fitted gap.
        self.free_origin = start.free_origin or bool(span[0] <= 0 <= span[1])
        self.side = np.sign(((values - values.mean()) ** 3).sum() if self.free_origin else values[0]) or 1.0
        self.nearest = span[0] if self.side > 0 else span[1]

        # A power that squeezes tied results away from the rest always seems likelier, and explodes on the way back.
        tied = self.free_origin and np.mean(values == self.nearest) >= TIED_SHARE and len(np.unique(values)) < self.n

        d = len(self.columns)
        groups = {
            "shares": [COMMON_LOGIT_SHARE] + [OWN_LOGIT_SHARE] * (d + len(start.ridges)),
            "lengths": [COMMON_LOG_LENGTH] + [OWN_LOG_LENGTH] * d,
            "powers": [
                Prior(start.powers[j], POWER_SD, axes[j].lowest_power, HIGHEST_POWER, POWER_STEP) for j in powered
            ],
            "ridges": [UNUSED if axis.labelled else RIDGE_WEIGHT for _ in start.ridges for axis in own_axes],
            "nugget": [LOG_NUGGET],
            "output": [PLAIN_OUTPUT if tied else OUTPUT_POWER] + [LOG_GAP] * self.free_origin,
        }
        priors = [prior for group in groups.values() for prior in group]
        self.cuts = np.cumsum([len(group) for group in groups.values()])[:-1]
        self.groups = [slice(*ends) for ends in pairwise([0, *self.cuts.tolist(), len(priors)])]
        self.means, self.sds, self.steps = np.array([(prior.mean, prior.sd, prior.step) for prior in priors]).T
        self.bounds = [(prior.low / prior.step, prior.high / prior.step) for prior in priors]
        first = self.means.copy()
        first[self.cuts[2] : self.cuts[4] + 1] = [*np.ravel(start.ridges), FIRST_LOG_NUGGET, start.output_power]
        first[1 + d : self.cuts[0]] = FIRST_RIDGE_LOGIT
        self.first = first / self.steps

    def shape(self, scaled: Array) -> ProcessShape:
        shares, lengths, fitted_powers, ridges, nugget, output = self._parameters(scaled * self.steps)
        powers = dict.fromkeys(self.columns, 1.0)
        powers |= {self.columns[k]: float(power) for k, power in zip(self.powered, fitted_powers, strict=True)}
        scale = OutputScale.about(self._origin(output), self.values, float(output[0]))
        scales = input_scales(self.inputs, self.axes, powers)
        return ProcessShape(scale, self.smoothness, shares.tolist(), lengths.tolist(), ridges.tolist(), nugget, scales)

    def __call__(self, scaled: Array) -> tuple[float, Array]:
        parameters = scaled * self.steps
        shares, lengths, powers, ridges, nugget, output = self._parameters(parameters)
        places, places_by_power = self._places(powers)
        coordinates = np.concatenate([places / lengths[:, None], ridges @ places])
        covariances = kernel_basis(coordinates, coordinates, shares, self.smoothness)[:, :-1]
        latent, latent_slopes = self._latent(output)
        solved = self._solve(covariances, nugget, latent)
        if solved is None:
            return FAILED, np.zeros_like(scaled)
        loss, by_covariance, by_latent = solved

        weights = by_covariance * covariances
        np.fill_diagonal(weights, 0)  # which is 1 whatever the parameters
        by_logit, by_coordinate = kernel_gradient(coordinates, shares, self.smoothness, weights)
        by_own_place, by_ridge_place = by_coordinate[: len(places)], by_coordinate[len(places) :]
        by_log_length = -np.einsum("jn,jn->j", by_own_place, coordinates[: len(places)])
        by_place = by_own_place / lengths[:, None] + ridges.T @ by_ridge_place
        by_power = np.einsum("jn,jn->j", by_place[self.powered], places_by_power)
        gradient = np.concatenate(
            [
                [by_logit.sum(), *by_logit],
                [by_log_length.sum(), *by_log_length],
                by_power,
                (by_ridge_place @ places.T).ravel(),
                [np.trace(by_covariance) * nugget],
                latent_slopes @ by_latent,
            ]
        )
        surprises = (parameters - self.means) / self.sds
        return loss + surprises @ surprises / 2, (gradient + surprises / self.sds) * self.steps

    def _parameters(self, parameters: Array) -> tuple[Array, Array, Array, Array, float, Array]:
        logits, log_lengths, powers, ridges, log_nugget, output = (parameters[group] for group in self.groups)
        shares, lengths = expit(logits[0] + logits[1:]), np.exp(log_lengths[0] + log_lengths[1:])
        return shares, lengths, powers, ridges.reshape(-1, len(lengths)), math.exp(log_nugget[0]), output

    def _places(self, powers: Array) -> tuple[Array, Array]:
        """The inputs on their scales, and the derivatives of the powered ones by their powers."""
        if not len(powers):
            return self.places, self.logarithms  # which has no rows
        raw, slopes = box_cox(self.logarithms, powers[:, None]), box_cox_slope(self.logarithms, powers[:, None])
        spreads = np.maximum(raw.std(axis=1, keepdims=True), np.finfo(float).tiny)
        standard = (raw - raw.mean(axis=1, keepdims=True)) / spreads
        places = self.places.copy()
        places[self.powered] = standard
        return places, (slopes - standard * (standard * slopes).mean(axis=1, keepdims=True)) / spreads

    def _gap(self, output: Array) -> float:
        return math.exp(output[1]) * self.sd

    def _origin(self, output: Array) -> float:
        return float(self.nearest - self.side * self._gap(output)) if self.free_origin else 0.0

    def _latent(self, output: Array) -> tuple[Array, Array]:
        """The results on their scale, and their derivatives by its parameters.

        They are in the results' own units at the geometric mean, so the likelihood needs no Jacobian.
        """
        power, distances = output[0], self.side * (self.values - self._origin(output))
        logarithms = np.log(distances)
        unit = math.exp(logarithms.mean())
        logarithms -= logarithms.mean()
        latent = box_cox(logarithms, power)
        slopes = [box_cox_slope(logarithms, power)]
        if self.free_origin:
            by_gap = self._gap(output) / distances  # of the logarithms
            slopes.append(np.exp(power * logarithms) * (by_gap - by_gap.mean()) + latent * by_gap.mean())
        size = unit / self.sd
        return size * latent, size * np.array(slopes)

    def _solve(self, covariances: Array, nugget: float, latent: Array) -> tuple[float, Array, Array] | None:
        """The loss with the constant and the variance profiled out, and its slopes by the covariances and results."""
        matrix = covariances.copy()
        np.fill_diagonal(matrix, 1 + nugget)
        factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
        if failed:
            return None
        log_determinant = 2 * np.log(factor.diagonal()).sum()
        root = lapack.dtrtri(factor, overwrite_c=True)[0]  # root @ root.T is the inverse
        ones, whitened = root.sum(axis=0), latent @ root
        precision = ones @ ones
        whitened -= (ones @ whitened) / precision * ones
        variance = whitened @ whitened / (self.n - 1) + np.finfo(float).tiny
        loss = ((self.n - 1) * math.log(variance) + log_determinant + math.log(precision)) / 2
        pulls = root @ np.column_stack([ones / math.sqrt(precision), whitened / math.sqrt(variance)])
        return loss, (root @ root.T - pulls @ pulls.T) / 2, pulls[:, 1] / math.sqrt(variance)
