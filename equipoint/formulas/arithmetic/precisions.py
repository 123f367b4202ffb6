"""The arithmetics that a formula can run in, from the fastest to the widest."""

from typing import Any, NamedTuple

import numpy as np

from equipoint.common.arrays import Array
from equipoint.formulas.arithmetic.multiprecision import Multiprecision, with_bits


class Precision(NamedTuple):
    bits: int
    cost: float  # in plain evaluations
    dtype: type[np.floating] | None = None  # None for mpmath's numbers

    def cast(self, values: Array) -> Array:
        return values.astype(self.dtype, copy=False) if self.dtype else with_bits(self.bits).of(values)

    @property
    def epsilon(self) -> Any:
        return np.finfo(self.dtype).eps if self.dtype else with_bits(self.bits).context.eps * 1


PLAIN = Precision(53, 1, np.float64)
EXTENDED = Precision(np.finfo(np.longdouble).nmant + 1, 30, np.longdouble)
MULTIPLE = (Precision(160, 1_200), Precision(640, 12_000), Precision(2_560, 120_000))
PRECISIONS = (PLAIN, EXTENDED, *MULTIPLE)


def precision_of(values: Array) -> Precision:
    if isinstance(values, Multiprecision):
        return next(precision for precision in MULTIPLE if precision.bits == values.bits)
    return EXTENDED if values.dtype.char == np.dtype(np.longdouble).char else PLAIN


def floats(values: Array) -> Array:
    return np.asarray(values, dtype=float)
