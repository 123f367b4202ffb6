"""Interval arithmetic: what each operation can give when its arguments lie between bounds.

NaN in a bound means that the value may be undefined. An interval is `irregular` where the formula may have a jump,
a kink, a pole or a peak that is small beside the box, so that samples of the box prove nothing.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from equipoint.common.arrays import Array

EXPONENT_WIDTH = 30.0  # a 20-point rule sees every feature of exp(t) over this range of t
ANGLE_WIDTH = 20.0
POLE_RATIO = 4.5  # the furthest distance from a pole over the nearest
POLYNOMIAL_DEGREE = 16
LOG_OVERFLOW = 710.0
GAMMA_MINIMUM = 1.4616321449683623

Function = Callable[..., Array]


class Interval(NamedTuple):
    low: Array
    high: Array
    irregular: Any = False


Rule = Callable[
    ..., Interval
]  # from the operation's function and its arguments' intervals; `irregular` is its own alone


def size(a: Interval) -> Interval:
    return Interval(np.maximum(np.maximum(a.low, -a.high), 0), np.maximum(-a.low, a.high))


def straddles(a: Interval) -> Any:
    return (a.low <= 0) & (a.high >= 0)


def never(a: Interval) -> Any:
    return False


def exponential(a: Interval) -> Any:
    return (a.high - a.low > EXPONENT_WIDTH) & (a.low < LOG_OVERFLOW)


def saturating(a: Interval) -> Any:
    return a.high - a.low > 2 + 3 * size(a).low


def near(*poles: float) -> Callable[[Interval], Any]:
    def irregular(a: Interval) -> Any:
        found: Any = False
        for pole in poles:
            close, far, _ = size(Interval(a.low - pole, a.high - pole) if pole else a)
            found = found | (far > POLE_RATIO * close) | (close == 0)
        return found

    return irregular


def monotone(irregular: Callable[[Interval], Any]) -> Rule:
    return lambda function, a: _hull(function(a.low), function(a.high), irregular=irregular(a))


def even(irregular: Callable[[Interval], Any]) -> Rule:
    return lambda function, a: monotone(never)(function, size(a))._replace(irregular=irregular(a))


def staircase(function: Function, a: Interval) -> Interval:
    return Interval(function(a.low), function(a.high), True)


def wave(crest: float) -> Rule:
    def rule(function: Function, a: Interval) -> Interval:
        low, high, _ = _hull(function(a.low), function(a.high))
        first, last = (a.low - crest) / (2 * np.pi), (a.high - crest) / (2 * np.pi)
        high = np.where(np.ceil(first) <= last, 1, high)
        low = np.where(np.ceil(first - 0.5) <= last - 0.5, -1, low)
        return Interval(low, high, ~(a.high - a.low <= ANGLE_WIDTH))

    return rule


def gamma(function: Function, a: Interval) -> Interval:
    lowest = np.minimum(np.maximum(GAMMA_MINIMUM, a.low), a.high)
    low, high, _ = _hull(function(a.low), function(a.high), function(lowest))
    pole = np.minimum(np.rint(a.low), 0)
    widest = np.where(a.low > 0, np.maximum(np.sqrt(np.abs(a.low)), 5), 0.25)  # a peak at x that it shapes is √x wide
    irregular = near(0)(Interval(a.low - pole, a.high - pole)) | (a.high - a.low > widest)
    return Interval(np.where(a.low >= 0, low, np.nan), np.where(a.low >= 0, high, np.nan), irregular)


def rising(function: Function, a: Interval, b: Interval) -> Interval:
    return Interval(function(a.low, b.low), function(a.high, b.high))


def extreme(function: Function, a: Interval, b: Interval) -> Interval:
    return rising(function, a, b)._replace(irregular=(a.low < b.high) & (b.low < a.high))


def opposed(function: Function, a: Interval, b: Interval) -> Interval:
    return Interval(function(a.low, b.high), function(a.high, b.low))


def order(function: Function, a: Interval, b: Interval) -> Interval:
    return _hull(function(a.low, b.high), function(a.high, b.low), irregular=True)


def equality(function: Function, a: Interval, b: Interval) -> Interval:
    gap = size(opposed(np.subtract, a, b))
    return _hull(function(gap.low, 0.0), function(gap.high, 0.0), irregular=True)


def truth(function: Function, a: Interval) -> Interval:
    unknown = np.isnan(a.low) | np.isnan(a.high)
    return Interval(np.where(unknown, 0, a.low), np.where(unknown, 1, a.high), True)


def corners(function: Function, a: Interval, b: Interval) -> Interval:
    return _hull(*[function(x, y) for x in a[:2] for y in b[:2]])


def quotient(function: Function, a: Interval, b: Interval) -> Interval:
    # A divisor that only touches 0 keeps its sign there.
    low, high, _ = corners(function, a, Interval(np.where(b.low == 0, 0.0, b.low), np.where(b.high == 0, -0.0, b.high)))
    through = (b.low < 0) & (b.high > 0)
    return Interval(np.where(through, -np.inf, low), np.where(through, np.inf, high), near(0)(b))


def power(function: Function, a: Interval, b: Interval) -> Interval:
    if b.low is b.high and b.low.size == 1 and b.low.item() in range(POLYNOMIAL_DEGREE + 1):
        return _monomial(a, b.low)
    low, high, _ = corners(np.power, a, b)
    whole = (b.low == b.high) & (b.low % 1 == 0)
    at_zero = np.where(straddles(a), np.power(0.0, b.low), low)
    low, high = np.minimum(low, at_zero), np.maximum(high, at_zero)
    low = np.where((a.low < 0) & ~whole, np.nan, low)
    low = np.where((a.low < 0) & (a.high >= 0) & (b.low < 0) & (b.low % 2 == 1), -np.inf, low)
    polynomial = whole & (b.low >= 0) & (b.low <= POLYNOMIAL_DEGREE)
    if polynomial.all():
        return Interval(low, high)
    exponent = corners(np.multiply, monotone(never)(np.log, size(a)), b)
    return Interval(low, high, ~polynomial & (near(0)(a) | exponential(exponent)))


def _monomial(a: Interval, degree: Array) -> Interval:
    """The commonest power, which needs none of the general one's special cases."""
    low, high, _ = _hull(np.power(a.low, degree), np.power(a.high, degree))
    at_zero = np.where(straddles(a), np.power(0.0, degree), low)
    return Interval(np.minimum(low, at_zero), np.maximum(high, at_zero))


def choice(function: Function, condition: Interval, a: Interval, b: Interval) -> Interval:
    """`irregular` covers the arguments too here, since a branch that is not taken does not count."""
    distance = size(condition)
    first, second = distance.low > 0, distance.high == 0
    either = _hull(a.low, a.high, b.low, b.high, a.low + 0 * distance.low, irregular=True)
    return Interval(*(np.where(first, x, np.where(second, y, z)) for x, y, z in zip(a, b, either, strict=True)))


def snap(function: Function, value: Interval, target: Interval, tolerance: Interval) -> Interval:
    gap = size(opposed(np.subtract, value, target))
    always = (gap.high <= tolerance.low) & np.isfinite(tolerance.high)
    never = ~((gap.low <= tolerance.high) & np.isfinite(tolerance.low))
    either = _hull(value.low, value.high, target.low, target.high)
    ends = zip(target[:2], value[:2], either[:2], strict=True)
    low, high = (np.where(always, x, np.where(never, y, z)) for x, y, z in ends)
    return Interval(low, high)


def _hull(first: Array, *others: Array, irregular: Any = False) -> Interval:
    low = high = first
    for other in others:
        low, high = np.minimum(low, other), np.maximum(high, other)
    return Interval(low, high, irregular)
