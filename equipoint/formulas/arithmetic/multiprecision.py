"""Arrays of mpmath's numbers, which have any range and any number of bits, and pass for floats in NumPy's functions."""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import scipy

from equipoint.common.arrays import Array

# mpmath's time and memory grow with the size of these functions' arguments, so larger ones count as infinite.
GROWING = {
    "exp",
    "expm1",
    "sinh",
    "cosh",
    "tanh",
    "sin",
    "cos",
    "erf",
    "erfc",
    "ndtr",
    "gamma",
    "floor",
    "ceil",
    "rint",
}
LARGEST_EXPONENT = 1100  # of two
ASYMPTOTIC = 2**200  # beyond it erfc is its leading term
COMPARISONS = {
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
    "equal": "eq",
    "not_equal": "ne",
}


class Multiprecision(np.ndarray):
    """Each subclass has its own mpmath context, so the host program's precision is neither read nor changed."""

    bits: int
    context: Any

    @classmethod
    def of(cls, values: Array) -> Any:
        if values.dtype == object:
            return values.view(cls)
        leading = values.astype(float)
        trailing = np.where(np.isfinite(leading), values - leading, 0).astype(float)  # of extended precision
        return leading.astype(object).view(cls) + trailing

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        arrays = [np.asarray(given) for given in inputs]
        if "out" in options:
            options["out"] = tuple(np.asarray(target) for target in options["out"])
        name = ufunc.__name__
        if all(array.dtype != object for array in arrays):
            result = getattr(ufunc, method)(*arrays, **options)
        else:
            result = getattr(_ufunc(self.context, name, ufunc.nin), method)(*arrays, **options)
            if name in COMPARISONS or name in ("isnan", "isinf", "isfinite"):
                result = np.asarray(result, dtype=bool)
        return np.asarray(result).view(type(self))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        result = super().__array_function__(function, types, args, options)
        return result.view(type(self)) if isinstance(result, np.ndarray) else result


@cache
def with_bits(bits: int) -> type[Multiprecision]:
    import mpmath  # type: ignore[import-untyped, unused-ignore]

    context = mpmath.MPContext()
    context.prec = bits
    return type(f"Multiprecision{bits}", (Multiprecision,), {"bits": bits, "context": context})


@cache
def _ufunc(mp: Any, name: str, arity: int) -> np.ufunc:
    """NumPy's or SciPy's function of this name, with NaN outside its domain."""
    function = _functions(mp).get(name) or getattr(mp, name.replace("arc", "a"))

    def real(*args: Any) -> Any:
        numbers = [arg if type(arg) is mp.mpf else mp.mpf(arg) for arg in args]
        if name in GROWING:
            numbers = [_saturated(mp, number) for number in numbers]
        try:
            result = function(*numbers)
        except (ValueError, ArithmeticError):
            return mp.nan
        return mp.nan if type(result) is mp.mpc else result

    return np.frompyfunc(real, arity, 1, identity=None)


def _functions(mp: Any) -> dict[str, Callable[..., Any]]:
    """Those that mpmath lacks, or names or defines otherwise."""
    return {name: getattr(operator, short) for name, short in COMPARISONS.items()} | {
        "add": operator.add,
        "subtract": operator.sub,
        "multiply": operator.mul,
        "negative": operator.neg,
        "absolute": abs,
        "divide": lambda a, b: a / b if b else a * mp.inf,
        "remainder": lambda a, b: _saturated(mp, a) % b,
        "power": partial(_power, mp),
        "minimum": lambda a, b: a if a <= b or mp.isnan(a) else b,
        "maximum": lambda a, b: a if a >= b or mp.isnan(a) else b,
        "rint": mp.nint,
        "log2": lambda a: mp.log(a, 2),
        "cbrt": lambda a: mp.sign(a) * mp.cbrt(abs(a)),
        "erfc": partial(_erfc, mp),
        "ndtr": lambda a: _erfc(mp, -a / mp.sqrt(2)) / 2,
        "ndtri": partial(_normal_quantile, mp),
        "erfinv": lambda a: mp.erfinv(a) if abs(a) < 0.5 else -_normal_quantile(mp, (1 - a) / 2) / mp.sqrt(2),
        "gamma": lambda a: mp.gamma(a) if a else mp.inf,
        "gammaln": lambda a: mp.loggamma(a).real if a else mp.inf,
    }


def _saturated(mp: Any, a: Any) -> Any:
    return a * mp.inf if mp.mag(a) > LARGEST_EXPONENT else a


def _power(mp: Any, base: Any, exponent: Any) -> Any:
    if not base and exponent < 0:
        return mp.inf
    return base ** _saturated(mp, exponent)


def _erfc(mp: Any, a: Any) -> Any:
    return mp.exp(-a * a) / (a * mp.sqrt(mp.pi)) if a > ASYMPTOTIC else mp.erfc(a)


def _normal_quantile(mp: Any, p: Any) -> Any:
    """By Newton's method on the logarithm, which keeps the digits of a far tail."""
    if p > 0.5:
        return -_normal_quantile(mp, 1 - p)
    if not p > 0:
        return -mp.inf if p == 0 else mp.nan
    if p > 0.25:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)
    z = mp.mpf(scipy.special.ndtri_exp(float(mp.log(p))))
    for _ in range((mp.prec // 32).bit_length()):  # each step doubles the 40 or more bits of SciPy's value
        below = _erfc(mp, -z / mp.sqrt(2)) / 2
        z -= mp.log(below / p) * below / mp.npdf(z)
    return z
