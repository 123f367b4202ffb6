"""Statistics of an output from a fit to it, each with the signs of how far it may be off."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from equipoint.common.arrays import Array
from equipoint.estimation.clipping import Clipping
from equipoint.estimation.clouds import Cloud
from equipoint.surrogates.surrogate import Fit

PARTS = 4  # of the cloud, whose spread shows the probes' own error
FEWEST_BAND_PROBES, BAND_SHARE = 16, 0.5  # of those in the tail, that stand for the inputs near its threshold
# That spread is itself uncertain, so their error counts as at least this share of that of as many random probes.
# That of the standard deviation grows with the root of the number of inputs.
MEAN_PROBE_SHARE, SD_PROBE_SHARE, QUANTILE_PROBE_SHARE, TAIL_PROBE_SHARE = 0.01, 0.028, 0.6, 0.8
COMPARED_STRIDE = 31  # one value in so many shows what adding the residuals does
NOISE_DRAWS = 4_099  # a prime, so that the draws do not fall in step with the blocks


class Evidence(NamedTuple):
    """An estimate and, in its units, what each source of error amounts to."""

    estimate: float
    jackknife: float  # the root of the squared changes from leaving out each run
    local: float  # the fit's own error, where the statistic depends on it
    scatter: float  # the change from adding the residuals' spread to the fit
    probes: float


class Overshoot(NamedTuple):
    """What a fit's values owe to lying outside the range of the results, where no run has checked them."""

    of_mean: float
    of_sd: float
    variance_share: float


class FittedDistribution:
    """The distribution of a fit's values with its residuals added, since a poor fit alone has tails too short.

    That is Duan's smearing estimate (1983, Journal of the American Statistical Association 78).
    """

    unknown_share = 1.0  # of the inputs' distribution, that has no result of its own

    def __init__(self, fit: Fit, cloud: Cloud) -> None:
        self.fit, self.cloud = fit, cloud
        self.at_probes = cloud.basis @ fit.coefficients
        self.variances = fit.variance_scale * cloud.variances
        # Runs left out lie farther from the others than most places do.
        shrinkage = min(
            1.0, math.sqrt(cloud.weights @ self.variances / (np.mean(fit.residuals**2) + np.finfo(float).tiny))
        )
        spread = np.sort(fit.residuals)[np.arange(NOISE_DRAWS) * len(fit.residuals) // NOISE_DRAWS]
        noise = np.random.default_rng(0).permutation(shrinkage * (spread - spread.mean()))
        self.clipping = Clipping(fit, noise) if fit.clipped else None
        self._tally(cloud.latent(fit.coefficients), noise)

    def mean(self) -> Evidence:
        fit = self.fit
        means = self._part_means(self.values)
        scatter = fit.values(self.scattered).mean() - fit.values(self.smooth).mean()
        probes = self._probe_error(means, MEAN_PROBE_SHARE * self.values[0].std())
        lost = self.clipping.lost_mean if self.clipping else 0.0
        evidence = self._of_moment(float(means.mean() + lost), np.ones(len(self.at_probes)), scatter, probes)
        if not (len(fit.others) and fit.takes_first_runs):
            return evidence
        # The runs that the fit left out measure its mean error directly.
        misses, share = (fit.runs.values - fit.unseen)[fit.others], len(fit.others) / len(fit.runs.values)
        estimate = evidence.estimate + share * (misses.mean() - scatter - lost)
        jackknife = math.hypot((1 - share) * evidence.jackknife, np.linalg.norm(misses) / len(fit.runs.values))
        return evidence._replace(estimate=float(estimate), jackknife=jackknife, scatter=(1 - share) * evidence.scatter)

    def sd(self) -> Evidence:
        fit, mean = self.fit, self._mean(self.values)
        squares = (self.values - mean) ** 2
        variances = self._part_means(squares)
        ratio = self.clipping.variance_ratio if self.clipping else 1.0
        sd = math.sqrt(variances.mean() * ratio) or np.finfo(float).tiny
        scatter = fit.values(self.scattered).std() - fit.values(self.smooth).std()
        for_one_probe = SD_PROBE_SHARE * math.sqrt(len(fit.smoother.scales)) * (squares[0] / (2 * sd)).std()
        probes = self._probe_error(variances / (2 * sd), for_one_probe)
        return self._of_moment(sd, (fit.values(self.at_probes) - mean) / sd, scatter, probes)

    def overshoot(self) -> Overshoot:
        weights, results = self.cloud.weights, self.fit.runs.values
        values = self.fit.values(self.at_probes)
        within = values.clip(results.min(), results.max())
        sd, sd_within = (math.sqrt(weights @ (each - weights @ each) ** 2) for each in (values, within))
        if sd <= sd_within:
            return Overshoot(0.0, 0.0, 0.0)
        return Overshoot(float(weights @ np.abs(values - within)), sd - sd_within, 1 - (sd_within / sd) ** 2)

    def quantile(self, level: float) -> Evidence:
        parts = self._part_quantiles(level)
        latent = self._quantile(level, parts)
        jackknife, local = self._errors_near(latent, level)
        reach = 2 * math.hypot(jackknife, local / 3)
        below, estimate, above = self.fit.values(latent + np.array([-reach, 0, reach]))
        slope = max(above - estimate, estimate - below) / reach
        step = min(level, 1 - level) / 2
        sparsity = (_at(self.scattered, level + step) - _at(self.scattered, level - step)) / (2 * step)
        probes = self._probe_error(parts, QUANTILE_PROBE_SHARE * math.sqrt(level * (1 - level)) * sparsity)
        scatter = _at(self.scattered, level) - _at(self.smooth, level)
        return Evidence(float(estimate), *(float(slope * each) for each in (jackknife, local, scatter, probes)))

    def share_below(self, threshold: float, inclusive: bool) -> Evidence:
        low, high = self.fit.limits
        latent = float(self.fit.output.latent(np.array([threshold]))[0])
        if threshold < low or (threshold == low and not inclusive):
            latent = -math.inf
        if threshold > high or (threshold == high and inclusive):
            latent = math.inf
        parts = self._shares_below(latent)
        estimate = float(parts.mean())
        jackknife, local = self._errors_near(latent, estimate)
        reach = 2 * math.hypot(jackknife, local / 3)
        below, above = (self._shares_below(latent + shift).mean() for shift in (-reach, reach))
        slope = max(above - estimate, estimate - below) / reach
        scatter = np.mean(self.scattered < latent) - np.mean(self.smooth < latent)
        probes = self._probe_error(parts, TAIL_PROBE_SHARE * math.sqrt(estimate * (1 - estimate)))
        probes = math.hypot(probes, self._unseen_share)
        if self.clipping:
            estimate += self.clipping.lost_share(threshold, inclusive)
        return Evidence(estimate, slope * jackknife, slope * local, float(scatter), probes)

    def curve(self, levels: Array) -> Array:
        """Rough quantiles, to draw."""
        return self.fit.values(self.latent[:, (levels * self.latent.shape[1]).astype(int)].mean(axis=0))

    def _tally(self, latent: Array, noise: Array) -> None:
        some = slice(None, None, COMPARED_STRIDE)
        self.smooth = np.sort(latent[some])
        latent += np.resize(noise, len(latent))
        self.scattered = np.sort(latent[some])
        self.values = self.fit.values(latent).reshape(PARTS, -1)
        self.latent = latent.reshape(PARTS, -1)
        self.latent.sort(axis=1)

    def _of_moment(self, estimate: float, by_value: Array, scatter: float, probes: float) -> Evidence:
        """`by_value` is the statistic's derivative by the value at each probe, times the number of probes."""
        fit = self.fit
        values = fit.values(self.at_probes)
        free = (fit.limits[0] < values) & (values < fit.limits[1])
        by_latent = by_value * fit.output.slopes(values) * free
        jackknife = self._jackknife((self.cloud.weights * by_latent) @ self.cloud.basis)
        local = np.linalg.norm(np.sqrt(self.cloud.weights) * (by_value * self._errors))
        return Evidence(estimate, jackknife, float(local), float(scatter), probes)

    def _errors_near(self, latent: float, level: float) -> tuple[float, float]:
        """Of the fit's latent values, over the probes that are nearest to this one."""
        ordinary = self.at_probes[: self.cloud.ordinary]
        count = max(FEWEST_BAND_PROBES, int(BAND_SHARE * min(level, 1 - level) * len(ordinary)))
        band = np.argpartition(np.abs(ordinary - np.clip(latent, ordinary.min(), ordinary.max())), count)[:count]
        return self._jackknife(self.cloud.basis[band].mean(axis=0)), math.sqrt(self.variances[band].mean())

    @cached_property
    def _errors(self) -> Array:
        """The standard deviation of the fit's value at each probe."""
        sds = np.sqrt(self.variances)
        return (self.fit.values(self.at_probes + sds) - self.fit.values(self.at_probes - sds)) / 2

    @property
    def _unseen_share(self) -> float:
        """A share this small can lie between the probes."""
        return float(self.cloud.block**0.5 / self.latent.size)

    def _mean(self, values: Array) -> float:
        return float(values.mean())

    def _part_means(self, values: Array) -> Array:
        return values.mean(axis=1)

    def _part_quantiles(self, level: float) -> Array:
        return self.latent[:, min(int(level * self.latent.shape[1]), self.latent.shape[1] - 1)]

    def _probe_error(self, parts: Array, for_one_probe: float) -> float:
        return math.hypot(parts.std(ddof=1) / math.sqrt(PARTS), for_one_probe / math.sqrt(self.latent.size))

    def _jackknife(self, gradient: Array) -> float:
        fit = self.fit
        return float(np.linalg.norm(fit.smoother.influence(gradient) * fit.residuals[fit.rows]))

    def _shares_below(self, latent: float) -> Array:
        return np.array([np.searchsorted(part, latent) for part in self.latent]) / self.latent.shape[1]

    def _quantile(self, level: float, parts: Array) -> float:
        """That of the whole cloud lies between those of its parts."""
        low, high = parts.min(), parts.max()
        firsts = [np.searchsorted(part, low) for part in self.latent]
        between = [
            part[first : np.searchsorted(part, high, "right")] for part, first in zip(self.latent, firsts, strict=True)
        ]
        values = np.sort(np.concatenate(between))
        return float(values[np.clip(int(level * self.latent.size) - sum(firsts), 0, len(values) - 1)])


def _at(ordered: Array, level: float) -> float:
    return float(ordered[min(int(level * len(ordered)), len(ordered) - 1)])
