"""A family's own parameters, from the moments or the percentiles that state it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from equipoint.common.arrays import Array
from equipoint.common.rounding import format_exact
from equipoint.errors import InvalidInput
from equipoint.variables.checks import SHAPE_RANGE, check_values
from equipoint.variables.families import PEAKED, POSITIVE, Parameters, statement_in

AGREEMENT = 1e-3  # a figure that the others fix may still be given, rounded to this share
EPSILON = float(np.finfo(float).eps)
LOG_WIDTHS = (1e-12, 700.0)  # of a log-uniform: ln(high / low)
SMALL = 0.01  # below it, a few terms of a series are exact where the closed form cancels
STATED = ("mean", "sd", "cov", "quantiles")


class NoMember(Exception):
    """No member of the family has what was stated. The message says why."""


class Moments(NamedTuple):
    mean: float
    sd: float


class Percentiles(NamedTuple):
    levels: Array
    values: Array


def own_parameters(kind: str, stated: Parameters) -> Parameters:
    """The parameters of `families.PARAMETERS`, for a completed variable."""
    statement = statement_in(kind, stated)
    if statement == "parameters":
        return stated
    beside = {key: value for key, value in stated.items() if key not in STATED}
    try:
        if statement == "moments":
            solved = _by_moments(kind, _moments(kind, stated), beside)
        else:
            solved = _by_percentiles(kind, _percentiles(kind, stated["quantiles"]), beside)
        parameters = beside | {key: float(value) for key, value in solved.items()}
        _check_solved(kind, parameters)
    except NoMember as cause:
        field = next(key for key in ("quantiles", "cov", "sd", "mean") if key in stated)
        raise InvalidInput(f"no `{kind}` has these {statement}: {cause}", field) from None
    return parameters


def pert_shapes(peak: float) -> tuple[float, float]:
    """Those of the beta distribution whose mode lies at this share of its range."""
    return 1 + 4 * peak, 5 - 4 * peak


def _check_solved(kind: str, parameters: Parameters) -> None:
    if not all(map(math.isfinite, parameters.values())):
        raise NoMember("its parameters would overflow")
    if parameters.get("low", -math.inf) == parameters.get("high"):
        raise NoMember("its values could not be told apart in floating point")
    try:
        check_values(kind, parameters)
    except InvalidInput as error:
        raise NoMember(f"its {error.detail}") from None


def _moments(kind: str, stated: Parameters) -> Moments:
    """`sd` is NaN where it is left to the family. They are NumPy's floats, which overflow without raising."""
    mean = np.float64(stated["mean"])
    if "sd" in stated and "cov" in stated:
        raise InvalidInput("`sd` conflicts with `cov`; give one of the two", "cov")
    if kind in POSITIVE and mean <= 0:
        raise InvalidInput(f"`mean` is {format_exact(mean)}; that of a `{kind}` is above 0", "mean")
    if "cov" in stated and mean == 0:
        raise InvalidInput("`cov` is a share of `mean`, which is 0; give `sd`", "cov")
    fixed_by_mean = kind in ("exponential", "poisson") or (kind in PEAKED and ("low" in stated or "high" in stated))
    if not fixed_by_mean and "sd" not in stated and "cov" not in stated:
        raise InvalidInput("`mean` needs `sd` or `cov` beside it", "sd")
    return Moments(mean, np.float64(stated.get("sd", stated.get("cov", math.nan) * abs(mean))))


def _percentiles(kind: str, quantiles: dict[str, float]) -> Percentiles:
    if len(quantiles) != 2 and (kind, len(quantiles)) != ("exponential", 1):
        raise InvalidInput('give two levels with their values, such as {"0.1": 1, "0.9": 3}', "quantiles")
    levels, values = np.array([(float(level), value) for level, value in quantiles.items()]).T
    if (np.diff(values) <= 0).any():
        raise NoMember("the higher level must have the higher value")
    if kind in POSITIVE and values[0] <= 0:
        raise NoMember("all its values are above 0")
    return Percentiles(levels, values)


def _by_moments(kind: str, moments: Moments, beside: Parameters) -> Parameters:
    mean, sd = moments
    cov = sd / mean
    match kind:
        case "lognormal":
            log_variance = np.log1p(cov**2)
            return {"log_mean": np.log(mean) - log_variance / 2, "log_sd": np.sqrt(log_variance)}
        case "gamma":
            return {"shape": cov**-2, "scale": sd * cov}
        case "weibull":
            shape = _positive_root(lambda shape: _weibull_spread(1 / shape) - np.log1p(cov**2), SHAPE_RANGE)
            return {"shape": shape, "scale": mean / scipy.special.gamma(1 + 1 / shape)}
        case "log-uniform":
            width = _positive_root(lambda width: _log_uniform_cov(width) - cov, LOG_WIDTHS)
            low = mean * width / np.expm1(width)
            return {"low": low, "high": low * np.exp(width)}
        case "exponential":
            _check_agrees(sd, mean, "with this `mean`, its `sd`")
            return {"rate": 1 / mean}
        case "poisson":
            _check_agrees(sd, math.sqrt(mean), "with this `mean`, its `sd`")
            return {"rate": mean}
        case "beta":
            return _beta_by_moments(moments, beside["low"], beside["high"])
        case "student-t" if beside["df"] <= 2:
            raise NoMember("with `df` of 2 or less it has no standard deviation; give `scale` or `quantiles`")
        case "triangular" | "pert" if "low" in beside or "high" in beside:
            return _peak_by_mean(kind, moments, beside)

    def placed(peak: float) -> tuple[float, float]:
        standard = _standard_moments(kind, peak, beside)
        return mean - sd / standard.sd * standard.mean, sd / standard.sd

    return _shifted_and_scaled(kind, placed, beside)


def _by_percentiles(kind: str, percentiles: Percentiles, beside: Parameters) -> Parameters:
    levels, values = percentiles
    match kind:
        case "lognormal":
            log_mean, log_sd = _line(scipy.special.ndtri(levels), np.log(values))
            return {"log_mean": log_mean, "log_sd": log_sd}
        case "log-uniform":
            start, width = _line(levels, np.log(values))
            return {"low": np.exp(start), "high": np.exp(start + width)}
        case "weibull":
            log_scale, slope = _line(np.log(-np.log1p(-levels)), np.log(values))
            return {"shape": 1 / slope, "scale": np.exp(log_scale)}
        case "exponential":
            standard = -np.log1p(-levels)
            rate = standard[-1] / values[-1]
            _check_agrees(values[0], standard[0] / rate, "give only one; by the higher one, the lower")
            return {"rate": rate}
        case "gamma":
            inverse, ratio = scipy.special.gammaincinv, values[0] / values[1]
            shape = _positive_root(
                lambda a: np.nan_to_num(inverse(a, levels[0]) / inverse(a, levels[1])) - ratio, SHAPE_RANGE
            )
            return {"shape": shape, "scale": values[1] / inverse(shape, levels[1])}
        case "beta":
            return _beta_by_percentiles(percentiles, beside["low"], beside["high"])
    return _shifted_and_scaled(
        kind, lambda peak: _line(_standard_quantiles(kind, peak, beside, levels), values), beside
    )


def _shifted_and_scaled(kind: str, placed: Callable[[float], tuple[float, float]], beside: Parameters) -> Parameters:
    """`placed` gives the location and scale for a standard member, which may peak at some share of its range."""

    def mode_at(peak: float) -> float:
        location, scale = placed(peak)
        return location + scale * peak

    peak = 0.5
    if "mode" in beside:
        least, most = mode_at(0.0), mode_at(1.0)
        if not least <= beside["mode"] <= most:
            raise NoMember(f"its `mode` would have to lie between {least:.6g} and {most:.6g}")
        peak = scipy.optimize.brentq(lambda peak: mode_at(peak) - beside["mode"], 0, 1, xtol=EPSILON)
    location, scale = placed(peak)
    if kind in PEAKED:
        return {"low": location, "mode": location + scale * peak, "high": location + scale}
    if kind == "uniform":
        return {"low": location, "high": location + scale}
    return {"mean": location, "sd": scale} if kind == "normal" else {"location": location, "scale": scale}


def _standard_moments(kind: str, peak: float, beside: Parameters) -> Moments:
    """At location 0 and scale 1."""
    match kind:
        case "uniform":
            return Moments(0.5, math.sqrt(1 / 12))
        case "triangular":
            return Moments((1 + peak) / 3, math.sqrt((1 - peak + peak**2) / 18))
        case "pert":
            mean = (1 + 4 * peak) / 6
            return Moments(mean, math.sqrt(mean * (1 - mean) / 7))
        case "gumbel":
            return Moments(np.euler_gamma, math.pi / math.sqrt(6))
        case "student-t":
            return Moments(0.0, math.sqrt(beside["df"] / (beside["df"] - 2)))
    return Moments(0.0, 1.0)


def _standard_quantiles(kind: str, peak: float, beside: Parameters, levels: Array) -> Array:
    """At location 0 and scale 1."""
    match kind:
        case "uniform":
            return levels
        case "triangular":
            return np.where(levels < peak, np.sqrt(peak * levels), 1 - np.sqrt((1 - peak) * (1 - levels)))
        case "pert":
            return scipy.special.betaincinv(*pert_shapes(peak), levels)
        case "gumbel":
            return -np.log(-np.log(levels))
        case "student-t":
            return scipy.special.stdtrit(beside["df"], levels)
    return scipy.special.ndtri(levels)


def _peak_by_mean(kind: str, moments: Moments, beside: Parameters) -> Parameters:
    if beside.keys() != {"low", "high"}:
        key = "mode" if "mode" in beside else next(iter(beside))
        raise InvalidInput("`mean` goes with both `low` and `high`, or with `sd` and perhaps `mode`", key)
    low, width = beside["low"], beside["high"] - beside["low"]
    least, most = (low + width * _standard_moments(kind, peak, beside).mean for peak in (0, 1))
    if not least <= moments.mean <= most:
        raise NoMember(f"in this range, its `mean` lies between {least:.6g} and {most:.6g}")
    peak = (moments.mean - least) / (most - least)
    _check_agrees(moments.sd, width * _standard_moments(kind, peak, beside).sd, "with this range and `mean`, its `sd`")
    return {"mode": min(low + width * peak, beside["high"])}


def _beta_by_moments(moments: Moments, low: float, high: float) -> Parameters:
    below, above = moments.mean - low, high - moments.mean
    if min(below, above) <= 0:
        raise NoMember(f"its `mean` lies between `low` ({format_exact(low)}) and `high` ({format_exact(high)})")
    total = below / moments.sd * above / moments.sd - 1
    if total <= 0:
        raise NoMember(f"with this range and `mean`, its `sd` is below {math.sqrt(below * above):.6g}")
    return {"alpha": total * below / (high - low), "beta": total * above / (high - low)}


def _beta_by_percentiles(percentiles: Percentiles, low: float, high: float) -> Parameters:
    levels, places = percentiles.levels, (percentiles.values - low) / (high - low)
    if places[0] <= 0 or places[1] >= 1:
        raise NoMember(f"its values lie between `low` ({format_exact(low)}) and `high` ({format_exact(high)})")

    def beta_for(alpha: float) -> float:
        """The second shape that meets the lower percentile. It may leave the allowed range on the way."""
        return _positive_root(lambda beta: scipy.special.betainc(alpha, beta, places[0]) - levels[0], (1e-30, 1e30))

    alpha = _positive_root(lambda a: scipy.special.betainc(a, beta_for(a), places[1]) - levels[1], SHAPE_RANGE)
    return {"alpha": alpha, "beta": beta_for(alpha)}


def _weibull_spread(inverse_shape: float) -> float:
    """ln(1 + cov²)."""
    if inverse_shape > SMALL:
        return scipy.special.gammaln(1 + 2 * inverse_shape) - 2 * scipy.special.gammaln(1 + inverse_shape)
    powers = np.arange(2.0, 12)
    return float(np.sum(scipy.special.zeta(powers) * (2**powers - 2) / powers * (-inverse_shape) ** powers))


def _log_uniform_cov(log_width: float) -> float:
    half = log_width / 2
    return math.sqrt(half / math.tanh(half) - 1 if half > SMALL else half**2 / 3 - half**4 / 45 + 2 * half**6 / 945)


def _line(standard: Array, values: Array) -> tuple[float, float]:
    """The intercept and slope through two points."""
    slope = (values[1] - values[0]) / (standard[1] - standard[0])
    return values[0] - slope * standard[0], slope


def _positive_root(function: Callable[[float], float], limits: tuple[float, float]) -> float:
    """Of a monotone function, sought on a logarithmic scale."""
    if not np.sign(function(limits[0])) * np.sign(function(limits[1])) < 0:
        raise NoMember("they are too close together, or too far apart, for any shape that can be computed")
    least, most = map(math.log, limits)
    return math.exp(scipy.optimize.brentq(lambda log: function(math.exp(log)), least, most, xtol=EPSILON, maxiter=500))


def _check_agrees(given: float, fixed: float, what: str) -> None:
    if abs(given - fixed) > AGREEMENT * fixed:  # false for NaN, which was not given
        raise NoMember(f"{what} is {fixed:.6g}")
