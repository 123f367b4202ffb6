"""A variable as users write it, and its one spelling with every default filled in."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator

from equipoint.common.validation import Model
from equipoint.errors import InvalidInput
from equipoint.variables.checks import LEAST_PROBABILITY, check_names, check_text, check_values
from equipoint.variables.families import UNBOUNDED, Distribution, Parameters, statement_in, statements_of

MAX_CATEGORIES = 10_000
MAX_MEASUREMENTS = 100_000
MAX_NAME_LENGTH, MAX_UNIT_LENGTH = 200, 50
NOT_PARAMETERS = {"name", "distribution", "unit"}


def _spelled(value: Any) -> Any:
    """JSON has no infinity, so it travels as text."""
    return str(value) if isinstance(value, float) and math.isinf(value) else "inf" if value == "+inf" else value


Bound = Annotated[Literal["inf", "-inf"] | float, BeforeValidator(_spelled)]
Text = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


class Variable(Model):
    """One input of the user's problem. State its distribution by its parameters, its moments or its percentiles."""

    name: Text | None = Field(default=None, description="Defaults to x1, x2, …")
    distribution: Distribution | None = Field(
        default=None, description="Defaults to `uniform` (`normal` on a Brownian path)."
    )
    low: Bound | None = Field(default=None, description='Lower end: a number, or "-inf". It truncates a tail.')
    high: Bound | None = Field(default=None, description='Upper end: a number, or "inf". It truncates a tail.')
    mean: float | None = Field(default=None, description="Mean, before truncation. It goes with `sd` or `cov`.")
    sd: float | None = Field(default=None, description="Standard deviation, before truncation.")
    log_mean: float | None = Field(default=None, description="Mean of a `lognormal`'s natural logarithm.")
    log_sd: float | None = Field(default=None, description="Standard deviation of a `lognormal`'s natural logarithm.")
    mode: float | None = Field(default=None, description="Peak of a `triangular` or `pert`.")
    values: list[float | Text] | None = Field(
        default=None, min_length=1, max_length=MAX_CATEGORIES, description="Numbers or labels of a `categorical`."
    )
    probabilities: list[float] | None = Field(default=None, description="One for each of `values`; equal if left out.")
    alpha: float | None = Field(default=None, description="First shape of a `beta`.")
    beta: float | None = Field(default=None, description="Second shape of a `beta`.")
    shape: float | None = Field(default=None, description="Shape of a `gamma` or `weibull`.")
    scale: float | None = Field(default=None, description="Scale of a `gamma`, `weibull`, `gumbel` or `student-t`.")
    rate: float | None = Field(default=None, description="1 / mean of an `exponential`; the mean of a `poisson`.")
    location: float | None = Field(default=None, description="Peak of a `gumbel` or `student-t`.")
    df: float | None = Field(default=None, description="Degrees of freedom of a `student-t`.")
    cov: float | None = Field(default=None, description="Coefficient of variation: `sd` / |`mean`|, as a fraction.")
    quantiles: dict[str, float] | None = Field(
        default=None, description='Two percentiles before truncation, by level: {"0.1": 1, "0.9": 3}.'
    )
    step: float | None = Field(default=None, description="Puts a `uniform` or `integer` on a grid from `low`.")
    data: list[float] | None = Field(
        default=None, min_length=1, max_length=MAX_MEASUREMENTS, description="The measurements of an `empirical`."
    )
    value: float | None = Field(default=None, description="The value of a `constant`.")
    unit: str | None = Field(
        default=None, min_length=1, max_length=MAX_UNIT_LENGTH, description="Shown in headers and plots, such as MPa."
    )

    @classmethod
    def aliases(cls) -> Mapping[str, str]:
        return {"logMean": "log_mean", "logSd": "log_sd"}  # as generated TypeScript clients send them

    @field_validator("quantiles", mode="before")
    @classmethod
    def _by_rising_level(cls, given: Any) -> Any:
        """One spelling for each level, which Python may give as a number."""
        if not isinstance(given, Mapping):
            return given
        by_level = {_level(key): value for key, value in given.items()}
        if len(by_level) < len(given):
            raise InvalidInput("gives one level twice; give two different ones")
        return {repr(level): by_level[level] for level in sorted(by_level)}

    @property
    def parameters(self) -> Parameters:
        """The fields that describe its distribution, less those left out."""
        return {key: value for key, value in self if value is not None and key not in NOT_PARAMETERS}

    @property
    def unit_suffix(self) -> str:
        return f" [{self.unit}]" if self.unit else ""

    @property
    def title(self) -> str:
        """Its name with its unit, as headers and axes show it."""
        return str(self.name).removesuffix(self.unit_suffix) + self.unit_suffix

    def completed(self, name: str, distribution: Distribution, path: str) -> Self:
        """Return this variable, checked, with every default filled in. `path` is its place in the request.

        Moments and percentiles stay as stated. Solved parameters would put a machine's rounding into the sample's id.
        """
        kind = self.distribution or distribution
        try:
            check_text(name, "name")
            if self.unit:
                check_text(self.unit, "unit")
            parameters = self._checked_parameters(kind)
        except InvalidInput as error:
            raise naming(error, name, path) from None
        if _is_one_value(parameters) and kind != "integer":
            kind, parameters = "constant", {"value": parameters["low"]}
        fields = dict.fromkeys(self.parameters) | _one_spelling(kind, parameters)
        return self.model_copy(update={"name": name, "distribution": kind, **fields})

    def _checked_parameters(self, kind: str) -> Parameters:
        given = self.parameters
        statement = statement_in(kind, given)
        if statement != "parameters" and self.distribution is None and kind == "uniform":
            key = next(key for key in given if key in ("mean", "sd", "cov", "quantiles"))
            raise InvalidInput(f"`{key}` needs a family; set `distribution`, for example to `normal`", key)
        parameters = statements_of(kind)[statement] | given
        check_names(kind, statement, parameters)
        for key, no_limit in ("low", "-inf"), ("high", "inf"):
            if not isinstance(parameters.get(key), str):
                continue
            if kind not in UNBOUNDED:
                raise InvalidInput(f"`{kind}` has no tail, so `{key}` must be a finite number", key)
            if parameters.pop(key) != no_limit:
                raise InvalidInput(f'the truncation leaves nothing; for no limit, `{key}` is "{no_limit}"', key)
        parameters = {key: value for key, value in parameters.items() if value is not None}
        check_values(kind, parameters)
        if statement != "parameters" and kind not in UNBOUNDED and _is_one_value(parameters):
            raise InvalidInput(f"`low` equals `high`, which leaves no room for these {statement}", "low")
        return parameters


def naming(error: InvalidInput, name: str | None, path: str) -> InvalidInput:
    """An error about one of a variable's fields, with that variable's name and its place in the request."""
    return InvalidInput(f"variable {name!r}: {error.detail}", f"{path}.{error.field}" if error.field else path)


def _is_one_value(parameters: Parameters) -> bool:
    return "low" in parameters and parameters["low"] == parameters.get("high")


def _level(key: Any) -> float:
    try:
        level = float(key)
    except (TypeError, ValueError):
        level = math.nan
    if not LEAST_PROBABILITY <= level <= 1 - LEAST_PROBABILITY:
        raise InvalidInput(f'the level {str(key)[:60]!r} must lie strictly between 0 and 1, such as "0.9" for 90%')
    return level


def _one_spelling(kind: str, parameters: Parameters) -> Parameters:
    """-0.0 and 0.0 must hash alike, as must equal probabilities and none, and measurements in any order."""
    parameters = {key: value + 0.0 if isinstance(value, float) else value for key, value in parameters.items()}
    if len(set(parameters.get("probabilities", []))) == 1:
        del parameters["probabilities"]
    if kind == "integer" and parameters.get("step") == 1:
        del parameters["step"]
    if "data" in parameters:
        parameters["data"] = sorted(value + 0.0 for value in parameters["data"])
    return parameters


# A single object stands for all d variables.
Variables = list[Variable] | Variable
