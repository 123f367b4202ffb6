"""Axes that stay readable for values of any size, and for long tails."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from matplotlib.ticker import MaxNLocator, NullLocator

from equipoint.common.arrays import Array
from equipoint.plots import canvas

PLAIN_EXPONENTS = range(-3, 6)  # of ten, at which ticks need no common factor
PLAIN_LOG_EXPONENTS = range(-100, 100)
LEAST_EXPONENT = -306  # a lower power of ten loses digits
LONG_TAIL = 25  # the range over that of the middle half
LOG_RATIO = 30  # the least of the largest value over the smallest, on a logarithmic axis
MOST_DECADES, MOST_SIGNED_DECADES = 100, 6
MARGIN = 0.04
NARROWEST = 1e-13  # of their size: values any closer are drawn as one


@dataclass(frozen=True)
class Ruler:
    """Values are drawn divided by 10 ** `exponent`, since Matplotlib's arithmetic fails near the ends of the floats."""

    exponent: int
    scale: str
    options: dict[str, float]
    low: float
    high: float

    @classmethod
    def of(cls, values: Any, logarithmic: bool = False) -> Self:
        """`logarithmic` asks for such an axis even with no long tail."""
        values = np.ravel(values)
        values = values[np.isfinite(values)]
        magnitude = math.floor(math.log10(np.abs(values).max() or 1))
        exponent = max(3 * (magnitude // 3), LEAST_EXPONENT)
        low, lower, upper, high = np.quantile(values / 10.0**exponent, [0, 0.25, 0.75, 1]).tolist()
        size, scale = max(-low, high), "linear"
        long_tailed = 0 < LONG_TAIL * (upper - lower) < high - low
        if (long_tailed or logarithmic) and high / 10.0**MOST_DECADES < low < high / LOG_RATIO:
            scale = "log"
        elif long_tailed and LONG_TAIL * max(-lower, upper) < size:
            scale = "symlog"
        linear_part = max(-lower, upper, size / 10.0**MOST_SIGNED_DECADES)
        if high - low <= NARROWEST * size:
            low, high = low - (size or 1) / 10, high + (size or 1) / 10
        if magnitude in (PLAIN_EXPONENTS if scale == "linear" else PLAIN_LOG_EXPONENTS):
            low, high, linear_part, exponent = *(each * 10.0**exponent for each in (low, high, linear_part)), 0
        options = {"linthresh": 10.0 ** math.ceil(math.log10(linear_part))} if scale == "symlog" else {}
        return cls(exponent, scale, options, low, high)

    def __call__(self, values: Any) -> Array:
        """Where to draw these values. None becomes NaN, which is not drawn."""
        with np.errstate(over="ignore"):
            return np.asarray(values, float) / 10.0**self.exponent

    def covering(self, values: Any) -> Self:
        """Widened to those of these values that its scale can show."""
        places = self(values)
        places = places[np.isfinite(places) & ((places > 0) | (self.scale != "log"))]
        return replace(self, low=places.min(initial=self.low), high=places.max(initial=self.high))

    def lay(self, axes: Any, side: str, label: str = "", ticks: int = 6) -> None:
        """Along the `side` "x" or "y"."""
        axis = getattr(axes, f"{side}axis")
        getattr(axes, f"set_{side}scale")(self.scale, **self.options)
        axes.set(**{f"{side}lim": self.spaced(axis, np.array([-MARGIN, 1 + MARGIN]))})
        if self.scale == "linear":
            axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10]))
        else:
            axis.get_major_locator().set_params(numticks=ticks + 1)
            axis.set(minor_locator=NullLocator(), major_formatter="{x:g}")
        notes = [f"in units of 1e{self.exponent}"] * (self.exponent != 0) + ["log scale"] * (self.scale != "linear")
        if label:
            noted = f" ({', '.join(notes)})" if notes else ""
            axis.set_label_text(canvas.shortened(label, 18 if notes else 28) + noted, parse_math=False)

    def spaced(self, axis: Any, shares: Array) -> Array:
        """The places at these shares of the way from `low` to `high`, on an axis along which it was laid."""
        transform = axis.get_transform()
        start, end = transform.transform(np.array([self.low, self.high]))
        return transform.inverted().transform(start + shares * (end - start))
