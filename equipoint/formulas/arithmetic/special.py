"""SciPy's special functions in every arithmetic. In extended precision they have its range, but float64's digits."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from equipoint.common.arrays import Array
from equipoint.formulas.arithmetic.precisions import EXTENDED, floats, precision_of

PI = 4 * np.arctan(np.longdouble(1))
SMALL = 1e-300
GAMMA_LIMIT = 170  # float64 overflows a little above it
TAIL = 5  # SciPy loses digits further out, and at last the whole value


def special(name: str) -> Callable[[Array], Array]:
    def function(x: Array) -> Array:
        if precision_of(x) is not EXTENDED:
            return _scipy(name, x)
        values: Any = _scipy(name, floats(x)).astype(np.longdouble)
        for applies, formula in FAR_RANGES[name]:
            if (far := applies(x)).any():
                values[far] = formula(x[far])
        return values

    return function


def _scipy(name: str, x: Array) -> Array:
    return getattr(scipy.special, name)(x)


def _small(x: Array) -> Any:
    return np.abs(x) < SMALL


def _erfc_tail(x: Array) -> Array:
    return _scipy("erfcx", floats(x)) * np.exp(-x * x)


def _stirling(x: Array) -> Array:
    """The logarithm of gamma, for a large argument."""
    square = x * x
    series = (1 / 12 - (1 / 360 - 1 / (1260 * square)) / square) / x
    return (x - 0.5) * (np.log(x) - 1) + (np.log(2 * PI) - 1) / 2 + series


def _reflected_gamma(x: Array) -> Array:
    nearest = np.rint(x)
    sine = np.sin(PI * (x - nearest)) * (-1) ** nearest
    return PI / sine * np.exp(-_stirling(1 - x))


# Where float64 falls short, and the formula to use there.
FAR_RANGES: dict[str, list[tuple[Callable[[Array], Any], Callable[[Array], Array]]]] = {
    "erf": [(_small, lambda x: 2 * x / np.sqrt(PI))],
    "erfinv": [(_small, lambda x: x * np.sqrt(PI) / 2)],
    "erfc": [(lambda x: x > TAIL, _erfc_tail)],
    "ndtr": [(lambda x: x < -TAIL, lambda x: _erfc_tail(-x / np.sqrt(np.longdouble(2))) / 2)],
    "ndtri": [(_small, lambda x: _scipy("ndtri_exp", floats(np.log(x))))],
    "gamma": [
        (_small, np.reciprocal),
        (lambda x: x > GAMMA_LIMIT, lambda x: np.exp(_stirling(x))),
        (lambda x: x < -GAMMA_LIMIT, _reflected_gamma),
    ],
    "gammaln": [(_small, lambda x: -np.log(np.abs(x))), (lambda x: x > GAMMA_LIMIT, _stirling)],
}
