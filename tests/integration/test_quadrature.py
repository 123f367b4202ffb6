from math import cos, e, exp, gamma, log, pi, sin, sqrt

import numpy as np
import pytest
from scipy.special import ndtr, sici

from equipoint import InvalidInput, integrate

LINE, HALF = {"bounds": [["-inf", "inf"]]}, {"bounds": [[0, "inf"]]}
WRITTEN_OUT = " + ".join(f"{j} * x{j}" for j in range(1, 651))


def under(distribution, **parameters):
    return {"variables": {"distribution": distribution, **parameters}}


def short(value):
    return value[:40] if isinstance(value, str) else ""


@pytest.mark.parametrize(
    ("formula", "exact", "fields"),
    [
        ("exp(x1 + x2)", (e - 1) ** 2, {}),
        ("5^1 + 1", 6, {}),
        ("2^3^2", 512, {}),
        ("-x1^2", -1 / 3, {}),
        ("4.0e-9 * x1", 2e-9, {}),
        ("1e-200 * exp(x1)", 1e-200 * (e - 1), {}),
        ("sum(j * x[j])", 60, {"d": 15}),
        (WRITTEN_OUT, 650 * 651 / 4, {}),
        ("sin(2 * pi * x1)", 0, {}),
        ("x1^2", 9, {"bounds": [[0, 3]]}),
        ("x1", 4, {"bounds": [[0, 2], [1, 3]]}),
        # Separable as people write it
        ("prod(2 * x[j])", 1, {"d": 100}),
        ("(x1 * x2)^-0.9", 100, {}),
        ("exp(-sum(x[j]^2))", pi**500, {"bounds": LINE["bounds"] * 1000}),
        ("exp(-x1^2 + 2 * x1 - x2^2)", pi * e, {"bounds": LINE["bounds"] * 2}),
        ("2^sum(x[j])", log(2) ** -9, {"d": 9}),
        ("sum(x[j])^2", 2500 + 100 / 12, {"d": 100}),
        ("x1 / ((1 + x2) * sqrt(x1 * x3))", 4 / 3 * log(2), {}),
        ("abs((x1 - 0.5) * (x2 - 0.5))", 1 / 16, {}),
        ("sum(100 * (x[i + 1] - x[i]^2)^2 + (1 - x[i])^2, i, 1, d - 1)", 99 * (20 + 1 / 3), {"d": 100}),
        ("sum(sum(x[i] * x[j], i, 1, j))", 5050 / 4 + 100 / 12, {"d": 100}),
        ("sum(prod(x[i] + x[i + 1], i, 1, j), j, 0, 3)", 4.25, {}),
        ("sum(where(j > 1, x[j] * x[j - 1], 0))", 9 / 4, {"d": 10}),
        ("sum(sum(x1^i, i, j, 2 * j), j, 1, 2) * x2", (1 / 2 + 2 / 3 + 1 / 4 + 1 / 5) / 2, {}),
        ("where(x1 > 0.5, sqrt(x1 - 0.5) * x2, log(0.5 - x1))", 0.5**1.5 / 3 + log(0.5) / 2 - 0.5, {}),
        # Products that overflow or underflow on the way
        ("prod(where(j <= 500, 1e5, 1e-5) * 2 * x[j])", 1, {"d": 1000}),
        ("prod(x[j])^(1 / d)", 1.001**-1000, {"d": 1000}),
        ("log(prod(x[j]))", -1000, {"d": 1000}),
        # Singular
        ("log(x1)", -1, {}),
        ("1/sqrt(x1)", 2, {}),
        ("x^-0.99", 100, {}),
        ("1 / sqrt(1 - x^2)", pi, {"bounds": [[-1, 1]]}),
        ("abs(x - 0.3)^-0.5", 2 * (sqrt(0.3) + sqrt(0.7)), {}),
        ("log(abs(x - 0.3))", 0.3 * log(0.3) + 0.7 * log(0.7) - 1, {}),
        ("(1 - cos(x)) / x^2", sici(1)[0] + cos(1) - 1, {}),
        ("1 / x", 100 * log(10), {"bounds": [[1e-100, 1]]}),
        # Narrow peaks, jumps and waves
        ("exp(-1e12 * (x1 - 0.3)^2)", sqrt(pi) * 1e-6, {}),
        ("1 + 1e6 * exp(-1e12 * (x1 - 0.3)^2)", 1 + sqrt(pi), {}),
        ("x + 1e-3 * exp(-1e12 * (x - 0.3)^2)", 0.5 + 1e-9 * sqrt(pi), {}),
        ("1 / (1e-12 + (x - 0.3)^2)", pi * 1e6 - 1 / 0.3 - 1 / 0.7, {}),
        ("1 / cosh(1e6 * (x - 0.3))", pi * 1e-6, {}),
        ("1 + 1e6 * (abs(x - 0.7) < 1e-6)", 3, {}),
        ("floor(100 * x)", 49.5, {}),
        ("x > 2", 0, {}),
        ("sin(1e4 * x)^2", 0.5 - sin(2e4) / 4e4, {}),
        # Infinite ranges
        ("exp(-x1^2)", sqrt(pi), LINE),
        ("exp(-x^2) + exp(-(x - 1e6)^2)", 2 * sqrt(pi), LINE),
        ("exp(x) / (1 + exp(x))^2", 1, LINE),
        ("1 / (1 + x^2)", pi, LINE),
        ("x^3 / (exp(x) - 1)", pi**4 / 15, HALF),
        ("x^-1.1", 10, {"bounds": [[1, "inf"]]}),
        ("exp(x)", exp(-5), {"bounds": [["-inf", -5]]}),
        ("exp(-x)", 1, {"bounds": [[0, 1e100]]}),
        # Distributions
        ("exp(20 * x)", exp(200), under("normal")),
        ("x > 9", ndtr(-9), under("normal")),
        ("log(abs(x))", -(np.euler_gamma + log(2)) / 2, under("normal")),
        ("x", sqrt(2 / pi), under("normal", low=0)),
        ("x", exp(5.08), under("lognormal", log_mean=5, log_sd=0.4)),
        ("x", 4.3 / 3, under("triangular", low=0, mode=1.3, high=3)),
        ("log(1 - x)", -2 * log(2), under("beta", alpha=0.5, beta=0.5)),
        ("x^2", 0.75, under("gamma", shape=0.5)),
        ("x", gamma(3), under("weibull", shape=0.5)),
        ("x", np.euler_gamma, under("gumbel")),
        ("x1 * x2^2", 3.5 * 91 / 6, under("integer", low=1, high=6)),
        ("x", 2.6, under("categorical", values=[1, 3], probabilities=[0.2, 0.8])),
        (
            "e * d",
            7,
            {
                "variables": [
                    {"name": "e", "low": 1, "high": 3},
                    {"name": "d", "distribution": "integer", "low": 1, "high": 6},
                ]
            },
        ),
        ("sum(exp(x[j]))", sum(exp(j / 64) for j in range(1, 33)), {"d": 32, "correlation": "brownian"}),
    ],
    ids=short,
)
def test_converges_to_the_right_value(formula, exact, fields):
    result = integrate(formula, **fields)
    assert (result.method, result.separable, result.converged, result.warnings) == ("quadrature", True, True, [])
    assert abs(result.estimate - exact) <= result.error + 1e-13 * abs(exact)


@pytest.mark.parametrize("d", [1, 50, 1000])
@pytest.mark.parametrize(("c", "b"), [(1, 2), (1, 0), (-1, 0), (30, 1), (0.01, 0.5)])
def test_the_thesis_function_to_twelve_digits(c, b, d):
    a = c / np.arange(1, d + 1, dtype=np.longdouble) ** b
    result = integrate("prod(exp(c * x[j] / j^b))", d=d, params={"c": c, "b": b}, tolerance=1e-12)
    assert result.converged
    assert abs(result.estimate - np.prod(np.expm1(a) / a)) <= result.error <= 1e-12 * result.estimate


@pytest.mark.parametrize(
    ("formula", "fields"),
    [
        ("1/x1", {}),
        ("1 / (1 - x)", {}),
        ("1 / (x - 0.5)", {}),
        ("x2 / (x1 - 0.3)^2", {}),
        ("1 + 1e-20 / x", {}),
        ("-1 / (x * log(x))", {"bounds": [[0, 0.5]]}),
        ("tan(x)", {"bounds": [[0, 3]]}),
        ("x / (1 + x^2)", LINE),
        ("x^3 / (1 + x^4)", HALF),
        ("sin(x)", HALF | {"max_evaluations": 100_000}),
        ("exp(-x1)", {"bounds": HALF["bounds"] * 2}),
        ("exp(x^2 / 2)", under("normal")),
        ("1 / x", under("normal")),
    ],
    ids=short,
)
def test_divergent_integrals_get_no_bound(formula, fields):
    result = integrate(formula, **fields)
    assert (result.error, result.converged) == (None, False)
    assert "diverge" in result.warnings[0]


@pytest.mark.parametrize(
    ("formula", "exact", "fields"),
    [
        ("(1 - x)^-0.9", 10, {}),
        ("abs(x - 0.3)^-0.9", 10 * (0.3**0.1 + 0.7**0.1), {}),
        ("1 / (x * log(x)^2)", 1 / log(2), {"bounds": [[0, 0.5]]}),
        ("sin(1 / x)", sin(1) - sici(1)[1], {}),
        ("cos(x) / (1 + x^2)", pi / e, LINE),
        ("sin(x)^2 / x^2", pi / 2, HALF),
        ("(1e20 + x) - 1e20", 0.5, {}),
        ("exp(1e-12 * x) - 1", 5e-13, {}),
        ("(x1 - x2)^2", 1 / 6, {"bounds": [[1e8, 1e8 + 1]] * 2}),
        ("exp(300 * x1 - 1500 * x2 * 0.2 - 300)", 1 / 300**2, {}),
        ("sqrt((x1 - 2) * (x2 - 2))", (2 / 3 * (2**1.5 - 1)) ** 2, {}),
    ],
    ids=short,
)
def test_hard_integrals_keep_an_honest_bound(formula, exact, fields):
    result = integrate(formula, max_evaluations=200_000, **fields)
    assert abs(result.estimate - exact) <= result.error


@pytest.mark.parametrize(
    ("formula", "low", "high"),
    [
        ("log(x1 - 0.5)", 0, 0.5),
        ("log(x1 - 0.5) > 0", 0, 0.5),
        ("x2 * log(x1 - 1e-9)", 0, 1e-9),
        ("sqrt(abs(x1 - 0.3) - 1e-8)", 0.3 - 1e-8, 0.3 + 1e-8),
    ],
)
def test_names_a_point_where_the_formula_is_undefined(formula, low, high):
    with pytest.raises(InvalidInput, match="undefined at x1 = ") as caught:
        integrate(formula)
    assert low <= float(caught.value.detail.split("x1 = ")[1].replace(",", ":").split(":")[0]) <= high


@pytest.mark.parametrize(("c", "b"), [(2, 0), (800, 2)])
def test_overflow_is_refused(c, b):
    with pytest.raises(InvalidInput, match="overflows"):
        integrate("prod(exp(c * x[j] / j^b))", d=1000, params={"c": c, "b": b})


def test_underflow_is_no_confident_zero():
    result = integrate("prod(x[j] / 4)", d=1000)
    assert not result.converged
    assert "1e-903" in result.warnings[0]


def test_few_discrete_variables_are_summed_exactly():
    result = integrate("x1 + x2 == 7", **under("integer", low=1, high=6))
    assert (result.estimate, result.evaluations, result.separable) == (pytest.approx(1 / 6, rel=1e-14), 36, False)


@pytest.mark.parametrize(
    ("formula", "exact"), [("1 / x1", 0.10103161565), ("log(x1) * x2", 22.975074513), ("log(x1 + x2 - 11)", 2.184)]
)
def test_a_fault_far_out_in_a_normal_tail_is_left_out_with_a_warning(formula, exact):
    result = integrate(formula, max_evaluations=2**16, **under("normal", mean=10))
    assert result.estimate == pytest.approx(exact, rel=1e-3)
    assert result.error < 1e-3
    assert "left out" in result.warnings[0]


def test_a_fault_in_a_nearer_tail_is_refused():
    for formula in ("log(x1)", "log(x1 + x2 - 1)"):
        with pytest.raises(InvalidInput, match="undefined"):
            integrate(formula, **under("normal", mean=4))
