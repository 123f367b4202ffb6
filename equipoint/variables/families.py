"""The families of distributions, and the ways in which each can be stated."""

from typing import Any, Literal

Distribution = Literal[
    "uniform",
    "log-uniform",
    "integer",
    "normal",
    "lognormal",
    "triangular",
    "categorical",
    "beta",
    "gamma",
    "weibull",
    "exponential",
    "gumbel",
    "student-t",
    "pert",
    "poisson",
    "empirical",
    "constant",
]
Statement = Literal["parameters", "moments", "percentiles"]
Parameters = dict[str, Any]

REQUIRED = object()

_LIMITS = {"low": None, "high": None}
_ENDS = {"low": REQUIRED, "high": REQUIRED}
_UNIT_RANGE = {"low": 0.0, "high": 1.0}

# Each family's own parameters, with their defaults.
PARAMETERS: dict[str, Parameters] = {
    "uniform": {**_UNIT_RANGE, "step": None},
    "log-uniform": _ENDS,
    "integer": {**_ENDS, "step": None},
    "normal": {"mean": 0.0, "sd": 1.0, **_LIMITS},
    "lognormal": {"log_mean": 0.0, "log_sd": 1.0, **_LIMITS},
    "triangular": {"low": REQUIRED, "mode": REQUIRED, "high": REQUIRED},
    "categorical": {"values": REQUIRED, "probabilities": None},
    "beta": {"alpha": REQUIRED, "beta": REQUIRED, **_UNIT_RANGE},
    "gamma": {"shape": REQUIRED, "scale": 1.0, **_LIMITS},
    "weibull": {"shape": REQUIRED, "scale": 1.0, **_LIMITS},
    "exponential": {"rate": 1.0, **_LIMITS},
    "gumbel": {"location": 0.0, "scale": 1.0, **_LIMITS},
    "student-t": {"df": REQUIRED, "location": 0.0, "scale": 1.0, **_LIMITS},
    "pert": {"low": REQUIRED, "mode": REQUIRED, "high": REQUIRED},
    "poisson": {"rate": REQUIRED},
    "empirical": {"data": REQUIRED},
    "constant": {"value": REQUIRED},
}

UNBOUNDED = {"normal", "lognormal", "gamma", "weibull", "exponential", "gumbel", "student-t"}  # `low` and `high` cut
POSITIVE = {"log-uniform", "lognormal", "gamma", "weibull", "exponential", "poisson"}
PEAKED = {"triangular", "pert"}
WITH_LEVELS = {"integer", "categorical", "poisson", "empirical", "constant"}

# What a family takes beside its moments or percentiles, which stand for the rest of its parameters.
_BESIDE: dict[str, Parameters] = {
    **dict.fromkeys(UNBOUNDED, _LIMITS),
    **{kind: {"mode": None} for kind in PEAKED},
    "uniform": {},
    "log-uniform": {},
    "beta": _UNIT_RANGE,
    "student-t": {"df": REQUIRED, **_LIMITS},
}
_MOMENTS = {"mean": REQUIRED, "sd": None, "cov": None}


def statements_of(kind: str) -> dict[Statement, Parameters]:
    """The fields of each way to state a family, with their defaults."""
    statements: dict[Statement, Parameters] = {"parameters": PARAMETERS[kind]}
    if kind in _BESIDE:
        statements["moments"] = _MOMENTS | _BESIDE[kind] | (_LIMITS if kind in PEAKED else {})
        statements["percentiles"] = {"quantiles": REQUIRED} | _BESIDE[kind]
    elif kind == "poisson":
        statements["moments"] = _MOMENTS
    return statements


def statement_in(kind: str, given: Parameters) -> Statement:
    """The way that these fields state a family. A normal's own parameters are its moments."""
    ways = statements_of(kind)
    if "quantiles" in given and "percentiles" in ways:
        return "percentiles"
    if "moments" in ways and given.keys() & _MOMENTS.keys() - PARAMETERS[kind].keys():
        return "moments"
    return "parameters"
