"""The checks on a variable's fields that need no distribution to be built."""

import math
import re

from equipoint.common.rounding import format_exact
from equipoint.errors import InvalidInput
from equipoint.variables.families import (
    PARAMETERS,
    POSITIVE,
    REQUIRED,
    UNBOUNDED,
    Parameters,
    Statement,
    statements_of,
)

SHAPE_RANGE = (1e-3, 1e6)  # SciPy's quantiles lose their accuracy outside it
RANGES = {"alpha": SHAPE_RANGE, "beta": SHAPE_RANGE, "shape": SHAPE_RANGE, "df": (0.2, 1e6)}
POISSON_RATES = (1e-9, 1e6)  # an expectation sums over about 75 √rate levels
LARGEST_INTEGER = 2.0**52
FINEST_STEP = 1e-12  # of the grid's largest value, so that a value's level survives rounding
LEAST_PROBABILITY = 1e-12  # a narrower interval of (0, 1) would be mostly rounding
SUM_TOLERANCE = 2e-3  # thirds typed as 0.333 are meant to add up to 1

# Format characters that ordinary text needs: the soft hyphen, the Mongolian vowel separator, zero-width spaces and
# joiners, the left-to-right and right-to-left marks, and emoji tags. Bidirectional overrides stay refused.
_SHAPING_CONTROLS = re.compile("[\u00ad\u061c\u180e\u200b-\u200f\u2060\U000e0020-\U000e007f]")


def label_of(value: float | str) -> str:
    """Spell a category as a table shows it."""
    return value if isinstance(value, str) else repr(float(value)).removesuffix(".0")


def check_text(text: str, field: str) -> None:
    visible = "".join(_SHAPING_CONTROLS.sub("", text).split())
    if not visible or not visible.isprintable() or len(text.splitlines()) > 1 or text != text.strip():
        raise InvalidInput(f"{text!r} must be one line of visible text with no spaces around it", field)


def check_names(kind: str, statement: Statement, parameters: Parameters) -> None:
    """Each field belongs to this way of stating the family, and none is missing."""
    statements = statements_of(kind)
    takes = f"`{kind}` takes " + "; or ".join(_quoted(fields) for fields in statements.values())
    for key in (key for key in parameters if key not in statements[statement]):
        if any(key in fields for fields in statements.values()):
            rival = "`quantiles`" if statement == "percentiles" else "`mean`, `sd` or `cov`"
            raise InvalidInput(f"`{key}` conflicts with {rival}; {takes}", key)
        owners = [other for other in PARAMETERS if any(key in fields for fields in statements_of(other).values())]
        raise InvalidInput(f"{takes}; leave `{key}` out, or set `distribution` to {_quoted(owners, ' or ')}", key)
    for key, value in parameters.items():
        if value is REQUIRED:
            raise InvalidInput(f"`{key}` is missing; {takes}", key)


def _quoted(names: Parameters | list[str], separator: str = ", ") -> str:
    return separator.join(f"`{name}`" for name in names)


def check_values(kind: str, parameters: Parameters) -> None:
    """`parameters` has no field that is None."""
    if kind == "categorical":
        _check_categories(parameters)
        return
    for key in ("sd", "cov", "log_sd", "scale", "rate", "step"):
        if parameters.get(key, 1) <= 0:
            raise InvalidInput(f"`{key}` is {format_exact(parameters[key])}; it must be above 0", key)
    for key, (least, most) in (RANGES | {"rate": POISSON_RATES} if kind == "poisson" else RANGES).items():
        if not least <= parameters.get(key, 1) <= most:
            raise InvalidInput(f"`{key}` must lie between {least:g} and {most:g}", key)
    if kind in POSITIVE and kind in UNBOUNDED and parameters.get("high", 1) <= 0:
        raise InvalidInput(f"the truncation leaves nothing, since `{kind}` has only values above 0", "high")
    if "low" in parameters and "high" in parameters:
        _check_range(kind, parameters)


def _check_range(kind: str, parameters: Parameters) -> None:
    low, high = parameters["low"], parameters["high"]
    if low > high:
        raise InvalidInput(f"`low` ({format_exact(low)}) must be below `high` ({format_exact(high)})", "low")
    if not math.isfinite(high - low):
        raise InvalidInput("the range from `low` to `high` overflows; rescale the variable", "high")
    if kind == "log-uniform" and low <= 0:
        raise InvalidInput(f"`low` is {format_exact(low)}; it must be above 0 on a logarithmic scale", "low")
    if not low <= parameters.get("mode", low) <= high:
        raise InvalidInput(
            f"`mode` must lie between `low` ({format_exact(low)}) and `high` ({format_exact(high)})", "mode"
        )
    for key in ("low", "high", "step") if kind == "integer" else ():
        if parameters.get(key, 1) % 1 or abs(parameters.get(key, 1)) > LARGEST_INTEGER:
            raise InvalidInput(f"`{key}` must be a whole number, at most 2^52 in size", key)
    if "step" in parameters and low < high:
        size = max(abs(low), abs(high))
        if parameters["step"] > high - low + FINEST_STEP * size:
            raise InvalidInput(
                f"`step` is wider than the range from `low` ({format_exact(low)}) to `high` ({format_exact(high)})",
                "step",
            )
        if parameters["step"] < FINEST_STEP * size:
            raise InvalidInput("`step` is too fine for floating point to tell the levels apart; leave it out", "step")


def _check_categories(parameters: Parameters) -> None:
    values, probabilities = parameters["values"], parameters.get("probabilities")
    seen = set()
    for label in (label_of(value or 0.0) for value in values):
        check_text(label, "values")
        if label in seen:
            raise InvalidInput(f"{label!r} is listed twice; list it once and give `probabilities`", "values")
        seen.add(label)
    if probabilities is None:
        return
    if len(probabilities) != len(values):
        raise InvalidInput(f"give one probability for each of the {len(values)} values", "probabilities")
    total = sum(probabilities)
    if min(probabilities) < LEAST_PROBABILITY or abs(total - 1) > SUM_TOLERANCE:
        cause = f"they must be at least {LEAST_PROBABILITY:g} and add up to 1 (got {total:.12g})"
        raise InvalidInput(cause, "probabilities")
