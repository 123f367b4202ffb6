"""Numbers as people read them. Decimal arithmetic keeps a bound true of the very digits that are shown."""

from decimal import ROUND_CEILING, Context, Decimal
from typing import NamedTuple

BOUND_DIGITS, MOST_DIGITS, UNBOUNDED_DIGITS = 2, 7, 4
PLAIN_EXPONENTS = range(-5, 10)  # beyond these, a number is written with an exponent
SMALLEST_BOUND = Decimal("1e-300")  # anything less is only the allowance for rounding an exact 0
FLOAT_DIGITS = 17  # significant digits that distinguish any two floats
MINUS = "−"

_upwards = Context(prec=BOUND_DIGITS, rounding=ROUND_CEILING)


class Rounded(NamedTuple):
    """`value` ± `bound` holds all that the exact estimate ± its error does."""

    value: Decimal
    bound: Decimal | None


def rounded(estimate: float, error: float | None) -> Rounded:
    """The estimate to the digits that its error supports. The bound grows by what they drop, and rounds up."""
    exact = Decimal(estimate)
    if error is None:
        return Rounded(Context(prec=UNBOUNDED_DIGITS).normalize(exact), None)
    bound = Decimal(error)
    if not exact and bound < SMALLEST_BOUND:
        return Rounded(Decimal(0), Decimal(0))
    last_places = [
        size.adjusted() + 1 - digits for size, digits in ((bound, BOUND_DIGITS), (exact, MOST_DIGITS)) if size
    ]
    last_place = Decimal(1).scaleb(max(last_places))
    value = exact.quantize(last_place)
    bound = _upwards.add(bound, _upwards.subtract(max(value, exact), min(value, exact)))
    return Rounded(value, _upwards.plus(bound.quantize(last_place, ROUND_CEILING)))


def written(number: Decimal) -> str:
    """With the digits that it has, trailing zeros included."""
    if not number:
        return "0"
    return format(number, ",f" if number.adjusted() in PLAIN_EXPONENTS else "e").replace("-", MINUS)


def as_given(number: float, shift: int = 0) -> str:
    """A number that a user typed, with all its digits. `shift` moves its point, by 2 for a percentage."""
    return written(Decimal(repr(number)).scaleb(shift).normalize())


def short(number: float, digits: int = UNBOUNDED_DIGITS) -> str:
    return written(Context(prec=digits).normalize(Decimal(number)))


def format_rounded(number: float, digits: int = BOUND_DIGITS) -> str:
    """Round to `digits` significant digits, but keep every integer digit: 134.2 gives `134`, not `1.3e+02`."""
    exponent = Decimal(number).adjusted()
    return short(number, max(digits, exponent + 1) if exponent in PLAIN_EXPONENTS else digits)


def format_distinct(first: float, second: float, digits: int = BOUND_DIGITS) -> tuple[str, str]:
    """Format two compared numbers with at least `digits` significant digits, and enough to show that they differ."""
    while True:
        texts = format_rounded(first, digits), format_rounded(second, digits)
        if texts[0] != texts[1] or first == second or digits >= FLOAT_DIGITS:
            return texts
        digits += 1


def format_exact(number: float) -> str:
    """Return the shortest text that parses to `number`, for a message that quotes a user's value."""
    return repr(float(number)).removesuffix(".0")
