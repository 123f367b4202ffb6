"""Bounds that allow for rounding, underflow and overflow, and so hold the formula's true value."""

from functools import reduce
from typing import Any

import numpy as np

from equipoint.common.arrays import Array
from equipoint.formulas.arithmetic.intervals import POLYNOMIAL_DEGREE, Interval, size
from equipoint.formulas.arithmetic.precisions import EXTENDED, PLAIN, Precision, floats, precision_of
from equipoint.formulas.interpreter.graph import Node, fold
from equipoint.formulas.interpreter.operations import JUMPS, SNAP
from equipoint.formulas.interpreter.program import Program

EXACT = JUMPS | {"take", "0-", "abs", "min", "max", "least", "greatest", "where", SNAP}
KEEP_WHOLE_NUMBERS = {"+", "-", "*", "/", "^", "sum", "prod", "sqrt", "gamma"}
UNDERFLOWING = {"number", "*", "/", "^", "prod", "exp", "erfc", "normal_cdf", "gamma"}
SPECIAL = {"erf", "erfc", "erfinv", "normal_cdf", "normal_quantile", "gamma", "lgamma"}
SPECIAL_ROUNDINGS = 4
NARROW = 1e-12  # the relative width of bounds that have lost nothing but their last digits
VALID_ARGUMENTS: dict[str, tuple[Any, Any]] = {
    **dict.fromkeys(("sqrt", "log", "log2", "log10"), (0, np.inf)),
    **dict.fromkeys(("asin", "acos", "atanh", "erfinv"), (-1, 1)),
    "normal_quantile": (0, 1),
    "log1p": (-1, np.inf),
    "acosh": (1, np.inf),
}


class Enclosure:
    """The bounds of a program over boxes, in the boxes' arithmetic."""

    def __init__(
        self, program: Program, box: Interval, trace: dict[Node, Array] | None = None, past_branch_points: bool = False
    ) -> None:
        """`trace` has each node's value, where the boxes are points.

        With `past_branch_points`, arguments are taken to be valid, and a bounded branch point counts as regular.
        """
        self._past_branch_points = past_branch_points
        self._program, self._trace, self._precision = program, trace, precision_of(box.low)
        self.out_of_range = False  # some step underflowed or overflowed
        self._clipped = False
        self.interval: Interval = program.run(self._step, box, keep=False)[program.root]
        # Only plain bounds tell a wrong argument from a rounded one.
        if self._clipped and trace is None and not past_branch_points:
            plain = program.intervals(box)[program.root]
            undefined = np.isnan(plain.low) | np.isnan(plain.high)
            low, high = (np.where(undefined, np.nan, end) for end in self.interval[:2])
            self.interval = Interval(low, high, self.interval.irregular | (undefined & plain.irregular))

    def _step(self, node: Node, args: list[Interval], box: Interval) -> Interval:
        if node.op == "variable" or (node.op == "number" and node.origin is None):
            return self._program.interval(node, args, box)
        if node.op == "is true":  # a constraint holds as floating point has it, with no argument clipped
            value = None if self._trace is None else self._trace[node]
            return Program(node, self._program.slots).intervals(box)[node] if value is None else Interval(value, value)
        if node.op == "^" and node.args[1].op == "number":  # a whole power must stay whole
            args = [args[0], self._program.interval(node.args[1], [], box)]
        interval = self._program.interval(node, self._prepared(node, args), box)
        if self._trace is not None and args and node.op != "take" and not isinstance(node.data, tuple):
            interval = self._decided(node, args, interval, self._trace[node])
        if self._past_branch_points and has_branch_point(node):
            interval = interval._replace(irregular=args[0].irregular)
        if node.op in EXACT:
            return interval
        low, high = self._rounded(node, args, interval)
        if self._precision.dtype:
            low, high = self._in_range(node, args, low, high)
        return Interval(low, high, interval.irregular)

    def _prepared(self, node: Node, args: list[Interval]) -> list[Interval]:
        """Arguments that allow for SciPy's rounding of them, and that no rounding has moved out of the domain."""
        if node.op in SPECIAL and self._precision.dtype:
            args = [Interval(*_widened(args[0], PLAIN.epsilon), args[0].irregular)]
        if node.op in VALID_ARGUMENTS:
            least, most = VALID_ARGUMENTS[node.op]
        elif node.op == "^" and (args[0].low < 0).any():
            least, most = np.where((args[1].low % 1 != 0) & (args[0].high >= 0), 0, -np.inf), np.inf
        else:
            return args
        low, high, irregular = args[0]
        if not ((low < least) | (high > most)).any():
            return args
        self._clipped = True
        return [Interval(np.maximum(low, least), np.minimum(high, most), irregular), *args[1:]]

    def _decided(self, node: Node, args: list[Interval], interval: Interval, value: Array) -> Interval:
        """A tie such as `x / 10 <= 0.3` goes as floating point has it, unless an argument has lost its digits."""
        open_ended = np.True_ if node.op in JUMPS else np.isnan(interval.low)
        if not open_ended.any():
            return interval
        narrow = reduce(np.logical_and, [arg.high - arg.low <= NARROW * np.abs(arg.low) for arg in args])
        return Interval(*(np.where(open_ended & narrow, value, end) for end in interval[:2]))

    def _rounded(self, node: Node, args: list[Interval], interval: Interval) -> tuple[Array, Array]:
        has_float64_digits = self._precision is EXTENDED and (node.op in SPECIAL or node.op == "number")
        epsilon = (PLAIN if has_float64_digits else self._precision).epsilon
        if node.op == "sum":
            slack = fold("sum", size(args[0]).high, *node.data) * epsilon
            slack = np.where(np.isinf(slack), 0, slack)
            low, high = interval.low - slack, interval.high + slack
        else:
            low, high = _widened(interval, epsilon * (SPECIAL_ROUNDINGS if node.op in SPECIAL else 1))
        if self._trace is None or node.op not in KEEP_WHOLE_NUMBERS:
            return low, high
        if not (exact := _whole(interval)).any():
            return low, high
        for arg in args:
            exact = exact & (fold("sum", ~_whole(arg) * 1.0, *node.data) == 0 if node.data else _whole(arg))
        return np.where(exact, interval.low, low), np.where(exact, interval.high, high)

    def _in_range(self, node: Node, args: list[Interval], low: Array, high: Array) -> tuple[Array, Array]:
        """An infinite result may be just above the largest number, and a zero just below the smallest."""
        limits = np.finfo(low.dtype)
        smallest, largest = limits.smallest_normal, limits.max
        sizes = np.abs(np.concatenate([low, high], axis=None))
        if smallest <= sizes.min() and sizes.max() < np.inf:
            return low, high
        self.out_of_range |= bool(np.isinf(low).any() or np.isinf(high).any())
        low, high = np.minimum(low, largest), np.maximum(high, -largest)
        if node.op not in UNDERFLOWING:
            return low, high
        inexact: Any = True
        if node.op == "prod":  # it may have left the range part of the way through
            least, most = (np.exp(fold("sum", np.log(end), *node.data)) for end in size(args[0])[:2])
            inexact = fold("least", size(args[0]).high, *node.data) > 0
            sizes = np.abs([low, high])
            lost = inexact & ((np.maximum(*sizes) < smallest) | (np.minimum(*sizes) == np.inf))
            lost &= (most >= smallest) & (least <= largest)
            low, high = np.where(lost, -most, low), np.where(lost, most, high)
        elif node.op in ("*", "/", "^"):
            factors = args if node.op == "*" else args[:1]
            inexact = reduce(np.logical_and, [(arg.low != 0) | (arg.high != 0) for arg in factors])
        below = inexact & (np.abs(low) < smallest) & np.signbit(low)
        above = inexact & (np.abs(high) < smallest) & ~np.signbit(high)
        self.out_of_range |= bool(below.any() or above.any())
        return np.where(below, -smallest, low), np.where(above, smallest, high)


def has_branch_point(node: Node) -> bool:
    """Whether it is a root or the like, whose slope is infinite somewhere although its value is not."""
    if node.op != "^" or node.args[1].op != "number":
        return node.op in ("sqrt", "cbrt", "asin", "acos", "acosh")
    powers = node.args[1].data
    return bool(((powers > 0) & (powers < POLYNOMIAL_DEGREE)).all() and (powers % 1).any())


def _widened(interval: Interval, relative: Any) -> tuple[Array, Array]:
    outward, inward = 1 + relative, 1 - relative
    low, high, _ = interval
    if (low >= 0).all():
        return low * inward, high * outward
    return np.minimum(low * inward, low * outward), np.maximum(high * inward, high * outward)


def _whole(interval: Interval) -> Any:
    return (interval.low == interval.high) & (np.abs(interval.low) < 2.0**53) & (np.floor(interval.low) == interval.low)


def checked(program: Program, x: Array, precision: Precision) -> tuple[Array, Array]:
    """Values at exact points, and bounds on their errors; both in float64, and the bounds infinite for no value."""
    x = precision.cast(x)
    trace = program.trace(x)
    values = trace[program.root]
    low, high, _ = Enclosure(program, Interval(x, x), trace).interval
    shape = program.root.rows, x.shape[1]
    errors = np.full(shape, floats(np.maximum(high - values, values - low)))
    values = np.full(shape, floats(values))
    return values, np.where(np.isfinite(values) & ~np.isnan(errors), errors, np.inf)
