from math import asinh, exp, log, pi, sqrt

import numpy as np
import pytest
from scipy.special import ndtri, sici
from scipy.stats import qmc

from benchmarks.known_integrals import FAMILIES, Draw
from equipoint import InvalidInput, integrate
from equipoint.formulas.sampling.normals import fast_normal_scores
from equipoint.formulas.sampling.scrambles import Scrambles, direction_numbers

NORMAL = {"variables": {"distribution": "normal"}}
PLANE = [["-inf", "inf"]] * 2
BACKGROUND = sici(1)[0]  # the integral of cos(x1 * x2)


def sampled(function, **fields):
    return integrate(function, **{"max_evaluations": 2**17} | fields)


def short(value):
    return value[:40] if isinstance(value, str) else ""


def test_direction_numbers_are_scipys():
    last = qmc.Sobol(2000, scramble=False).fast_forward(2**16 - 1).random(1)[0]
    np.testing.assert_array_equal(direction_numbers()[:, 15] / 2**16, last)


def test_scrambles_are_nets_whatever_the_block_size():
    scrambles = Scrambles(3, 2, seed=5)
    points = np.hstack([*scrambles.blocks(1, 0, 64, 64), *scrambles.blocks(1, 64, 256, 16)])
    np.testing.assert_array_equal(points, next(Scrambles(3, 2, seed=5).blocks(1, 0, 256, 256)))
    assert (np.sort(np.floor(points * 256)) == np.arange(256)).all()
    assert (np.histogram2d(*points[:2], bins=16, range=[[0, 1]] * 2)[0] == 1).all()


def test_normal_scores_match_scipys():
    unit = np.append(np.random.default_rng(0).random(99_998), [2.0**-53, 1 - 2.0**-53]).reshape(-1, 10).T
    np.testing.assert_allclose(fast_normal_scores(unit), ndtri(unit), rtol=0, atol=4e-10)


@pytest.mark.parametrize(
    ("formula", "exact", "widest", "fields"),
    [
        ("hypot(x1, x2)", (sqrt(2) + asinh(1)) / 3, 1e-5, {}),
        ("hypot(x999, x1000)", (sqrt(2) + asinh(1)) / 3, 1e-5, {}),
        ("1e-200 * cos(x1 * x2)", 1e-200 * BACKGROUND, 1e-5, {}),
        ("1e305 * cos(x1 * x2)", 1e305 * BACKGROUND, 1e-5, {}),
        ("cos(x1 * x2) + 1e17 - 1e17", BACKGROUND, 1e-1, {}),
        ("cos(x1 * x2) + (x1 > 0.50001)", BACKGROUND + 0.49999, 1e-4, {}),
        ("x1^2 + x2^2 < 1", pi, 1e-2, {"bounds": [[-1, 1]] * 2}),
        ("x1 + x2 < 3", 1, 1e-14, {}),
        ("1 / (x1 + x2)", 2 * log(2), 2e-2, {}),
        ("where(x1 > x2, sqrt(x1 - x2), 0)", 4 / 15, 1e-3, {}),
        ("max(prod(x[j])^(1 / d), 0)", 1.001**-1000, 2e-2, {"d": 1000, "max_evaluations": 2048}),
        ("max(x1, x2)", 1 / sqrt(pi), 1e-3, NORMAL),
        ("exp(x1 + x2)", exp(1.5), 5e-2, NORMAL | {"correlation": [[1, 0.5], [0.5, 1]]}),
        ("x1 * x2", 1 / 4 + np.arcsin(0.25) / (2 * pi), 1e-4, {"correlation": [[1, 0.5], [0.5, 1]]}),
        ("exp(-x1^2 - x2^2 - x1 * x2)", 2 * pi / sqrt(3), 1e-3, {"bounds": PLANE}),
        ("exp(-(x1 - 20)^2 - (x1 - x2)^2)", pi, 1e-2, {"bounds": PLANE}),
        ("exp(-1e-6 * (x1 - x2)^2)", 5e5, 1e-3, {"bounds": [[0, "inf"], ["-inf", 0]]}),
        ("exp(-sum(x[j]^2)) * cos(sqrt(sum(x[j]^2)))", -1356914.0979, 1e-1, {"bounds": PLANE[:1] * 25}),
    ],
    ids=short,
)
def test_bound_covers_and_is_useful(formula, exact, widest, fields):
    result = sampled(formula, **fields)
    assert (result.method, result.separable) == ("sobol", False)
    assert abs(result.estimate - exact) <= result.error <= widest * abs(exact)


@pytest.mark.parametrize(
    ("hidden", "mass", "d"),
    [
        ("1e6 * exp(-1e8 * ((x1 - 0.3)^2 + (x2 - 0.6)^2))", pi / 100, 2),
        ("exp(-1e6 * ((x1 - 0.3)^2 + (x2 - 0.6)^2))", pi / 1e6, 2),
        ("1e30 * exp(-1e12 * sum((x[j] - 0.3)^2))", pi**2.5, 5),
        ("exp(-100 * sum((x[j] - 0.5)^2)) / (pi / 100)^50", 1, 100),
        ("1e12 * exp(-1e4 * (x1 + x2)) * exp(-100 * (x3 + x4))", 1, 4),
        ("1e-20 / (1e-20 + (x1 - 0.3)^2 + (x2 - 0.3)^2)^2", pi, 2),
        ("1e9 * (sum(x[j]) > 4.99)", 0.1 / 120, 5),
        ("(x1 + x2 + x3 > 2.98)", 8e-6 / 6, 3),
        ("1e9 * (abs(x1 - x2) < 1e-9)", 2, 2),
        ("1e9 * prod(x[j] > 0.9)", 0.1, 10),
        ("1e12 * (x1 > 0.999) * (x2 > 0.999) * (x3 > 0.999)", 1000, 3),
        ("1e12 * max(x1 + x2 + x3 - 2.999, 0)", 1 / 24, 3),
        ("1e12 * (1 - tanh(1e6 * (x1 + x2 - 1e-4)))", 1e4, 2),
        ("1e16 * (x1 * x2 * x3 * x4)^1e4", 1, 4),
        ("1e-3 * prod(2 * x[j])", 1e-3, 100),
        ("1e-3 * exp(sum(log(2 * x[j])))", 1e-3, 100),
        ("1e25 - 1e25", 0, 2),
    ],
    ids=short,
)
def test_what_hides_behind_a_smooth_background_is_never_passed_over(hidden, mass, d):
    result = sampled(f"cos(x1 * x2) + {hidden}", d=d, max_evaluations=2**15)
    assert result.warnings if result.error is None else abs(result.estimate - BACKGROUND - mass) <= result.error


@pytest.mark.parametrize(
    ("function", "fields"),
    [
        ("sum(x[j]) > 4.9", {"d": 5}),
        ("prod(x[j] + x1)", {"d": 200, "max_evaluations": 2**14}),
        ("1 / (x1 + x2)^2", {}),
        ("1 / (x1 - x2)", {}),
        ("cos(x1 * x2) + 1e-9 / (x1 + x2)^3", {}),
        ("cos(x1 * x2) + 1e-9 / abs(x1 - x2)", {}),
        ("x1 + x2 > 20", NORMAL),
        ("x1 / (x2 + x3)", NORMAL),
        ("1 / (1 + x1^2 + x2^2)", {"bounds": PLANE}),
        (lambda x: np.prod(2 * x, axis=1), {"d": 100}),
        (lambda x: np.prod(x, axis=1) ** -0.9, {"d": 2}),
        (lambda x: np.zeros(len(x)), {"d": 1}),
        ("hypot(x1, x2)", {"max_evaluations": 7}),
    ],
    ids=short,
)
def test_no_bound_where_the_values_cannot_support_one(function, fields):
    result = sampled(function, **fields)
    assert (result.error, result.converged, len(result.warnings)) == (None, False, 1)


def test_a_thin_undefined_region_is_found():
    with pytest.raises(InvalidInput, match="`log` is undefined at x1 = "):
        sampled("log(x1 + x2 + x3 - 0.001)")


@pytest.mark.parametrize("most", [1, 5, 100, 1000, 30_000])
@pytest.mark.parametrize("formula", ["sqrt(x1 + x2)", "sin(1 / x1)"])
def test_max_evaluations_is_kept(formula, most):
    assert integrate(formula, max_evaluations=most, tolerance=0).evaluations <= most


def test_tolerance_stops_the_work_and_results_repeat():
    loose, tight = (integrate("cos(x1 * x2)", tolerance=tolerance) for tolerance in (1e-3, 1e-7))
    assert (loose.converged, tight.converged) == (True, True)
    assert loose.evaluations < tight.evaluations
    assert loose == integrate("cos(x1 * x2)", tolerance=1e-3) != integrate("cos(x1 * x2)", tolerance=1e-3, seed=1)


def test_asian_option_on_a_brownian_path_agrees_with_one_built_from_its_steps():
    payoff = "exp(-r) * max(mean(100 * exp((r - s^2 / 2) * j / d + s * {})) - 100, 0)"
    fields = {"d": 32, "params": {"r": 0.05, "s": 0.2}}
    path = sampled(payoff.format("x[j]"), correlation="brownian", **fields)
    steps = sampled(payoff.format("sum(x[i], i, 1, j) / sqrt(d)"), **NORMAL, **fields)
    assert abs(path.estimate - steps.estimate) < steps.error
    assert path.error < 2e-3 < steps.error


def test_coverage_over_all_families():
    random, covered = np.random.default_rng(7), []
    for family in [family for families in FAMILIES.values() for family in families]:
        for d in (2, 6, 30):
            draw = Draw(d, random)
            function, exact, fields = family(draw)
            result = sampled(function, d=d, params={"a": draw.a, "u": draw.u}, max_evaluations=2**14, **fields)
            covered.append(abs(result.estimate - exact) <= (result.error or 0) + 1e-13 * abs(exact))
    assert np.mean(covered) >= 0.93
