"""Underflow, overflow and cancellation inside a formula are carried through, or show in `error`."""

from math import log, pi

import mpmath
import numpy as np
import pytest

from equipoint import integrate
from equipoint.formulas.arithmetic.precisions import PRECISIONS
from equipoint.formulas.formula import Formula
from equipoint.formulas.interpreter.accuracy import Accurate
from equipoint.formulas.interpreter.enclosures import checked
from equipoint.formulas.interpreter.operations import FUNCTIONS
from equipoint.formulas.interpreter.program import Program
from equipoint.formulas.sampling.measure import Measure

mp = mpmath.MPContext()
mp.prec = 2_300  # enough for 1 - 1e-300 and for the sine of 1e300
SI = {"h": 6.62607015e-34, "c": 299792458, "k": 1.380649e-23}
PLANCK = "2*h*x^3/c^2/(exp(h*x/(k*T))-1)"


def over(low, high):
    return {"bounds": [[low, high]]}


def integers(low, high):
    return {"variables": {"distribution": "integer", "low": low, "high": high}}


def radiance(kelvin):
    return 2 * (pi * SI["k"] * kelvin) ** 4 / (15 * SI["h"] ** 3 * SI["c"] ** 2)


@pytest.mark.parametrize(
    ("formula", "fields", "exact"),
    [
        ("exp(x^2)*(1+erf(x))", over(-10, 0), 1.85439054388),
        ("exp(x^2)*erfc(x)", over(0, 30), 2.47297267523),
        ("exp(x^2)*erfc(x)", over(28, 30), 0.0389019127504),
        ("200^x*exp(-200)/gamma(x+1)", over(0, 400), 1),
        ("401*200^x*exp(-200)/factorial(x)", integers(0, 400), 1),
        ("1-x^2/(1+x^2)", over(0, "inf"), pi / 2),
        *[(PLANCK, over(0, "inf") | {"params": SI | {"T": T}}, radiance(T)) for T in (2.725, 5778, 1e9)],
        ("normal_pdf(x)*log(normal_pdf(x)/normal_pdf(x-1))", over("-inf", "inf"), 0.5),
        ("x^199*exp(-x)/gamma(200)", over(0, "inf"), 1),
        ("x^4999*exp(-x)/gamma(5000)", over(0, "inf"), 1),
        ("x*normal_pdf(x, 800, 1)", over("-inf", "inf"), 800),
        ("normal_cdf(x, 800, 2)", over(0, 1000), 200),
        ("normal_quantile(x, 800, 2)", {}, 800),
        ("normal_pdf(x)/(1-normal_cdf(9))", over(9, "inf"), 1),
        ("exp(2*x)*(1-tanh(x))", over(0, 50), 100 - log(2)),
        ("exp(x1+x2)*exp(-800)", {"bounds": [[0, 400]] * 2}, 1),
        ("(1e40+x)-1e40", {}, 0.5),
        ("exp(-x) > 0", over(0, 20_000), 20_000),
        ("x^499*(1-x)^599*gamma(1100)/gamma(500)/gamma(600)", {}, 1),
        ("1001*factorial(1000)/factorial(x)/factorial(1000-x)*0.3^x*0.7^(1000-x)", integers(0, 1000), 1),
        ("401^2*exp(-200)*100^(x1+x2)/factorial(x1)/factorial(x2)*(x1+x2>0)", integers(0, 400), 1),
        # Ties go as they do in floating point
        ("x/10 <= 0.3", integers(1, 10), 0.3),
        ("mod(x, 3) == 0", integers(1, 9), 1 / 3),
    ],
)
def test_the_value_is_carried_through(formula, fields, exact):
    result = integrate(formula, **fields)
    assert result.converged
    assert abs(result.estimate - exact) <= result.error + 3e-12 * exact


@pytest.mark.parametrize(
    ("formula", "fields", "exact"),
    [("exp(-x) + x^4999*exp(-x)/gamma(5000)", over(0, "inf"), 2), ("atanh(tanh(x))", over(0, 100), 5000)],
)
def test_what_is_lost_shows_in_the_error(formula, fields, exact):
    result = integrate(formula, **fields)
    assert result.warnings if result.error is None else abs(result.estimate - exact) <= result.error


def normal_quantile(p):
    return mp.sqrt(2) * mp.erfinv(2 * p - 1)


RANDOM = np.random.default_rng(0)
SMALL, LARGE = 10 ** RANDOM.uniform(-300, 0, 4), 10 ** RANDOM.uniform(0, 300, 4)
MIDDLE, NEAR_ONE = 10 ** RANDOM.uniform(0.5, 4, 6), 1 - 10 ** RANDOM.uniform(-15, 0, 4)
POSITIVE, MODERATE = np.concatenate([SMALL, NEAR_ONE, MIDDLE, LARGE]), np.concatenate([SMALL, MIDDLE, -SMALL, -MIDDLE])
ANY, WITHIN_ONE = np.concatenate([POSITIVE, -POSITIVE]), np.concatenate([SMALL, NEAR_ONE, -SMALL, -NEAR_ONE])
FAR_RANGES = {
    **{name: (getattr(mp, name), ANY) for name in ("sin", "cos", "tan", "atan", "asinh", "sign", "floor", "ceil")},
    **{name: (getattr(mp, name), MODERATE) for name in ("exp", "expm1", "sinh", "cosh", "tanh", "erf", "erfc")},
    **{name: (getattr(mp, name), POSITIVE) for name in ("log", "log10", "log1p", "sqrt", "cbrt")},
    **{name: (getattr(mp, name), WITHIN_ONE) for name in ("asin", "acos", "atanh", "erfinv")},
    "abs": (abs, ANY),
    "round": (mp.nint, ANY),
    "log2": (lambda x: mp.log(x, 2), POSITIVE),
    "acosh": (mp.acosh, np.concatenate([1 / NEAR_ONE, LARGE])),
    "gamma": (mp.gamma, MODERATE),
    "factorial": (mp.factorial, MODERATE),
    "lgamma": (lambda x: mp.loggamma(x).real, np.concatenate([POSITIVE, -MIDDLE])),
    "normal_pdf": (mp.npdf, MODERATE),
    "normal_cdf": (mp.ncdf, MODERATE),
    "normal_quantile": (normal_quantile, np.concatenate([SMALL[:1], NEAR_ONE])),
}
CALLS = {f"{name}(x)": row for name, row in FAR_RANGES.items()} | {
    "pow(x, 300.5)": (lambda x: x**300.5, POSITIVE),
    "hypot(x, x)": (lambda x: mp.hypot(x, x), ANY),
    "atan2(x, -3)": (lambda x: mp.atan2(x, -3), ANY),
    "mod(x, 0.7)": (lambda x: x % 0.7, MODERATE),
}


def test_every_function_has_a_far_range():
    choices_and_loops = {"clip", "min", "max", "where", "sum", "prod", "mean"}
    assert {call.partition("(")[0] for call in CALLS} == set(FUNCTIONS) - choices_and_loops


@pytest.mark.parametrize("call", CALLS)
def test_functions_agree_with_mpmath_over_their_far_ranges(call):
    reference, points = CALLS[call]
    for x in points:
        # Two equal factors bring the value back into the range of float64.
        truth = reference(mp.mpf(x))
        half = -int(mp.mag(truth)) // 2 if truth else 0
        exact, at = float(mp.ldexp(truth, 2 * half)), np.array([[x]])
        program = Program(Formula.of(f"{call} * 2^{half} * 2^{half}", None, Measure.cube(1)).root)
        with np.errstate(all="ignore"):
            for precision in PRECISIONS[:3]:
                value, error = (part.item() for part in checked(program, at, precision))
                assert error == np.inf or abs(value - exact) <= error + 3e-16 * abs(exact), (x, precision)
            assert Accurate(program)(at)[0].item() == pytest.approx(exact, rel=1e-10), x


def test_the_mean_over_a_set_keeps_its_digits():
    lossy, safe = (
        integrate(formula, n=16, effort="quick", **over(-9, -7)).estimate
        for formula in ("exp(x^2)*(1+erf(x))", "exp(x^2)*erfc(-x)")
    )
    assert lossy == pytest.approx(safe, rel=1e-10)
