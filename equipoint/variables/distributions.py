"""From a distribution's name and parameters to its marginal."""

from types import SimpleNamespace

import numpy as np

from equipoint.common.rounding import format_exact
from equipoint.errors import InvalidInput
from equipoint.variables.continuous import Continuous, Normal, StudentT, Truncated, Uniform
from equipoint.variables.discrete import Categories, Empirical, Integers
from equipoint.variables.grid import Grid
from equipoint.variables.marginals import Marginal
from equipoint.variables.model import Variable
from equipoint.variables.poisson import Poisson
from equipoint.variables.solving import own_parameters, pert_shapes

LEAST_MASS = 1e-250  # that a truncation keeps, so that its own far tail does not underflow


def marginal_of(variable: Variable) -> Marginal:
    """The distribution of a completed variable."""
    kind = str(variable.distribution)
    parameters = own_parameters(kind, variable.parameters)
    low, high = parameters.get("low", -np.inf), parameters.get("high", np.inf)
    v = SimpleNamespace(**parameters)
    match kind:
        case "uniform" | "integer" if "step" in parameters and low < high:
            return Grid(low, high, v.step)
        case "uniform":
            return Uniform(low, high)
        case "log-uniform":
            return Continuous("loguniform", low, high, a=low, b=high)
        case "integer":
            return Integers(low, high)
        case "normal" if np.isinf([low, high]).all():
            return Normal(v.mean, v.sd)
        case "normal":
            a, b = (low - v.mean) / v.sd, (high - v.mean) / v.sd
            return Continuous("truncnorm", low, high, a=a, b=b, loc=v.mean, scale=v.sd)
        case "triangular":
            return Continuous("triang", low, high, c=(v.mode - low) / (high - low), loc=low, scale=high - low)
        case "beta" | "pert":
            a, b = (v.alpha, v.beta) if kind == "beta" else pert_shapes((v.mode - low) / (high - low))
            return Continuous("beta", low, high, a=a, b=b, loc=low, scale=high - low)
        case "categorical":
            return Categories(v.values, variable.probabilities)
        case "constant":
            return Categories([v.value], None)
        case "empirical":
            return Empirical(v.data)
        case "poisson":
            return Poisson(v.rate)
    return _truncated(_with_tails(kind, v), low, high)


def _with_tails(kind: str, v: SimpleNamespace) -> Continuous:
    match kind:
        case "lognormal":
            return Continuous("lognorm", 0, np.inf, s=v.log_sd, scale=np.exp(v.log_mean))
        case "gamma":
            return Continuous("gamma", 0, np.inf, a=v.shape, scale=v.scale)
        case "weibull":
            return Continuous("weibull_min", 0, np.inf, c=v.shape, scale=v.scale)
        case "exponential":
            return Continuous("expon", 0, np.inf, scale=1 / v.rate)
        case "gumbel":
            return Continuous("gumbel_r", -np.inf, np.inf, loc=v.location, scale=v.scale)
    return StudentT(v.df, v.location, v.scale)


def _truncated(whole: Continuous, low: float, high: float) -> Continuous:
    if low <= whole.low and high >= whole.high:
        return whole
    part = Truncated(whole, low, high)
    if not part.mass >= LEAST_MASS:
        raise InvalidInput(
            f"the truncation leaves nothing: from {format_exact(low)} to {format_exact(high)} "
            f"the probability is below {LEAST_MASS:g}, "
            "or lost in rounding; check `low`, `high` and their unit",
            "low" if low > whole.quantile(np.array([0.5]))[0] else "high",
        )
    return part
