"""The table of operations that formulas are made of. A new function is one row here."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from equipoint.common.arrays import Array
from equipoint.formulas.arithmetic import intervals as iv
from equipoint.formulas.arithmetic.intervals import Function, Rule, monotone, near
from equipoint.formulas.arithmetic.special import special

# Where an operation's argument must go for something to happen that samples may have missed: `switch` and `step` are
# at a change of sign, the first a kink and the second a jump; `far` is away from 0 and `pole` towards it.
Danger = Literal["up", "down", "far", "pole", "power", "both", "switch", "step", "saturate"]


class Operation(NamedTuple):
    function: Function
    rule: Rule
    cost: float  # nanoseconds a value on a typical core; it sets budgets, so results never depend on a clock
    danger: Danger | None = None
    domain: str = ""  # what the arguments must be
    arity: int = 1


class Loop(NamedTuple):
    """An operation that runs over an index."""

    join: np.ufunc  # of two terms
    empty: float  # the value for no terms


def _comparison(test: Any) -> Function:
    def function(a: Array, b: Array) -> Array:
        result = test(a, b).astype(np.result_type(a, b))
        if np.isnan(np.min(a)) or np.isnan(np.min(b)):
            result[np.isnan(a) | np.isnan(b)] = np.nan
        return result

    return function


def _where(condition: Array, a: Array, b: Array) -> Array:
    result = np.where(condition != 0, a, b)
    return np.where(np.isnan(condition), np.nan, result) if np.isnan(condition.min()) else result


def _is_true(comparison: Array) -> Array:
    """A constraint that is undefined does not hold."""
    return np.where(np.isnan(comparison), 0, comparison)


def _snap(value: Array, target: Array, tolerance: Array) -> Array:
    return np.where((np.abs(value - target) <= tolerance) & np.isfinite(tolerance), target, value)


def _power(base: Array, exponent: Array) -> Array:
    if exponent.size == 1 and exponent.item() in (2, 3, 4):  # pow() is slow, above all for a negative base
        square = base * base
        return square if exponent.item() == 2 else square * (base if exponent.item() == 3 else square)
    result = np.power(base, exponent)
    if np.isnan(base.min()) or np.isnan(exponent.min()):  # pow() makes 1 of nan^0 and 1^nan
        result[np.isnan(base) | np.isnan(exponent)] = np.nan
    return result


SNAP = "snap to"  # see formulas/ties.py
POSITIVE, WITHIN_ONE = "its argument must be above 0", "its argument must lie between -1 and 1"
NO_POLE = "its argument must not be 0, -1, -2, …"

# The operators' names cannot be written as calls.
OPERATIONS: dict[str, Operation] = {
    "+": Operation(np.add, iv.rising, 0.4, arity=2),
    "-": Operation(np.subtract, iv.opposed, 0.4, arity=2),
    "*": Operation(np.multiply, iv.corners, 0.4, arity=2),
    "/": Operation(np.divide, iv.quotient, 0.7, "pole", "the divisor must not be 0", 2),
    "^": Operation(_power, iv.power, 2, "power", "a base below 0 needs a whole power, and 0 a positive one", 2),
    "0-": Operation(np.negative, monotone(iv.never), 0.3),
    "<": Operation(_comparison(np.less), iv.order, 1, "step", arity=2),
    "<=": Operation(_comparison(np.less_equal), iv.order, 1, "step", arity=2),
    ">": Operation(_comparison(np.greater), iv.order, 1, "step", arity=2),
    ">=": Operation(_comparison(np.greater_equal), iv.order, 1, "step", arity=2),
    "==": Operation(_comparison(np.equal), iv.equality, 1, "step", arity=2),
    "!=": Operation(_comparison(np.not_equal), iv.equality, 1, "step", arity=2),
    "is true": Operation(_is_true, iv.truth, 1),
    SNAP: Operation(_snap, iv.snap, 5, arity=3),
    "min": Operation(np.minimum, iv.extreme, 0.6, "switch", arity=2),
    "max": Operation(np.maximum, iv.extreme, 0.6, "switch", arity=2),
    "where": Operation(_where, iv.choice, 3, arity=3),
    "abs": Operation(np.abs, iv.even(lambda a: (a.low < 0) & (a.high > 0)), 0.3, "switch"),
    "sign": Operation(np.sign, iv.staircase, 1, "step"),
    "floor": Operation(np.floor, iv.staircase, 0.4, "both"),
    "ceil": Operation(np.ceil, iv.staircase, 0.4, "both"),
    "round": Operation(np.rint, iv.staircase, 0.4, "both"),
    "exp": Operation(np.exp, monotone(iv.exponential), 2, "up"),
    "expm1": Operation(np.expm1, monotone(iv.exponential), 2, "up"),
    "log": Operation(np.log, monotone(near(0)), 2, "down", POSITIVE),
    "log2": Operation(np.log2, monotone(near(0)), 2, "down", POSITIVE),
    "log10": Operation(np.log10, monotone(near(0)), 2, "down", POSITIVE),
    "log1p": Operation(np.log1p, monotone(near(-1)), 2, "down", "its argument must be above -1"),
    "sqrt": Operation(np.sqrt, monotone(near(0)), 1, "down", "its argument must not be below 0"),
    "cbrt": Operation(np.cbrt, monotone(near(0)), 3, "saturate"),
    "sin": Operation(np.sin, iv.wave(np.pi / 2), 9),
    "cos": Operation(np.cos, iv.wave(0), 9),
    "asin": Operation(np.arcsin, monotone(near(-1, 1)), 3, "far", WITHIN_ONE),
    "acos": Operation(np.arccos, monotone(near(-1, 1)), 3, "far", WITHIN_ONE),
    "atan": Operation(np.arctan, monotone(iv.saturating), 3, "saturate"),
    "sinh": Operation(np.sinh, monotone(iv.exponential), 3, "far"),
    "cosh": Operation(np.cosh, iv.even(iv.exponential), 3, "far"),
    "tanh": Operation(np.tanh, monotone(iv.saturating), 3, "saturate"),
    "asinh": Operation(np.arcsinh, monotone(iv.saturating), 4),
    "acosh": Operation(np.arccosh, monotone(near(1)), 4, "down", "its argument must not be below 1"),
    "atanh": Operation(np.arctanh, monotone(near(-1, 1)), 4, "far", WITHIN_ONE),
    "erf": Operation(special("erf"), monotone(iv.saturating), 10, "saturate"),
    "erfc": Operation(special("erfc"), monotone(iv.saturating), 10, "saturate"),
    "erfinv": Operation(special("erfinv"), monotone(near(-1, 1)), 15, "far", WITHIN_ONE),
    "normal_cdf": Operation(special("ndtr"), monotone(iv.saturating), 12, "saturate"),
    "normal_quantile": Operation(
        special("ndtri"), monotone(near(0, 1)), 12, "both", "its argument must lie between 0 and 1"
    ),
    "gamma": Operation(special("gamma"), iv.gamma, 25, "both", NO_POLE),
    "lgamma": Operation(special("gammaln"), iv.gamma, 25, "both", NO_POLE),
}
JUMPS = {"floor", "ceil", "round"} | {name for name, operation in OPERATIONS.items() if operation.danger == "step"}

# Functions written in the language itself, of the arguments a, b and c.
DERIVED = {
    "tan": "sin(a) / cos(a)",
    "pow": "a^b",
    "hypot": "sqrt(a^2 + b^2)",
    "atan2": "where(b > 0, atan(a / b), where(a == 0, pi * (b < 0), sign(a) * pi / 2 - atan(b / a)))",
    "mod": "a - b * floor(a / b)",
    "clip": "min(max(a, b), c)",
    "factorial": "gamma(a + 1)",
    "normal_pdf": "exp(-a^2 / 2) / sqrt(2 * pi)",
}
# The same with a mean b and a standard deviation c.
LOCATED = {
    "normal_pdf": "exp(-((a - b) / c)^2 / 2) / (c * sqrt(2 * pi))",
    "normal_cdf": "normal_cdf((a - b) / c)",
    "normal_quantile": "b + c * normal_quantile(a)",
}
SYNONYMS = {"ln": "log", "minimum": "min", "maximum": "max", "ndtr": "normal_cdf", "ndtri": "normal_quantile"} | {
    f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
}

LOOPS = {
    "sum": Loop(np.add, 0.0),
    "prod": Loop(np.multiply, 1.0),
    "least": Loop(np.minimum, np.inf),
    "greatest": Loop(np.maximum, -np.inf),
}
FUNCTIONS = sorted({*filter(str.isidentifier, OPERATIONS), *DERIVED, "sum", "prod", "mean"})


def outside_domain(op: str, args: Sequence[Any]) -> bool:
    """Whether a value that is not finite comes from a wrong argument, rather than from overflow."""
    if op not in OPERATIONS or not OPERATIONS[op].domain:
        return False
    if op in ("/", "^"):
        return bool(args[1] == 0 if op == "/" else args[0] == 0 or (args[0] < 0 and args[1] % 1))
    return op not in ("gamma", "lgamma") or bool(args[0] <= 0)


def overflow(op: str, place: str = "") -> str:
    return f"`{op}` overflows{place}, past 1.8e308; rescale the formula"


def failure(op: str, args: Sequence[Any], place: str = "") -> str:
    """Say why an operation gave no finite value."""
    if not outside_domain(op, args):
        return overflow(op, place)
    given = " and ".join(f"{float(arg):.6g}" for arg in args)
    mend = "; change the range, or guard it with `where`" if place else ""
    return f"`{op}` is undefined{place}: it gets {given}, but {OPERATIONS[op].domain}{mend}"
