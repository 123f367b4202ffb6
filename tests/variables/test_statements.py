"""Variables as engineers state them, against SciPy's own moments and quantiles."""

import math

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from equipoint.errors import InvalidInput
from equipoint.variables.solving import own_parameters
from tests.support.data import space_of

LEVELS = np.array([1e-6, 0.03, 0.5, 0.8, 1 - 1e-6])
seeded = settings(derandomize=True, deadline=None, max_examples=12)

# From a shape in (0, 1) and a scale: a member of each family, and what is stated beside its moments.
MEMBERS = {
    "uniform": lambda c, s: (stats.uniform(c - 2, s), {}),
    "log-uniform": lambda c, s: (stats.loguniform(s, s * math.exp(8 * c * c)), {}),
    "normal": lambda c, s: (stats.norm(c - 2, s), {}),
    "lognormal": lambda c, s: (stats.lognorm(2 * c, scale=s), {}),
    "triangular": lambda c, s: (stats.triang(c, 1, s), {"mode": 1 + c * s}),
    "pert": lambda c, s: (stats.beta(1 + 4 * c, 5 - 4 * c, 1, s), {"mode": 1 + c * s}),
    "beta": lambda c, s: (stats.beta(0.5 / c, 1 + s, 2, 3), {"low": 2, "high": 5}),
    "gamma": lambda c, s: (stats.gamma(0.3 / c**2, scale=s), {}),
    "weibull": lambda c, s: (stats.weibull_min(0.4 / c**1.5, scale=s), {}),
    "exponential": lambda c, s: (stats.expon(scale=s), {}),
    "gumbel": lambda c, s: (stats.gumbel_r(c, s), {}),
    "student-t": lambda c, s: (stats.t(2 + 1 / c, c, s), {"df": 2 + 1 / c}),
}
TAILED = ["normal", "lognormal", "gamma", "weibull", "exponential", "gumbel", "student-t"]
shapes, scales = st.floats(0.02, 0.98), st.floats(0.01, 100)


def marginal(kind, **fields):
    return space_of(1, {"distribution": kind, **fields}).marginals[0]


@pytest.mark.parametrize("kind", MEMBERS)
@seeded
@given(shapes, scales, st.floats(0.01, 0.4), st.floats(0.5, 0.999))
def test_moments_and_percentiles_give_the_member_that_has_them(kind, shape, scale, lower, upper):
    member, beside = MEMBERS[kind](shape, scale)
    for stated in (
        {"mean": member.mean(), "sd": member.std()},
        {"mean": member.mean(), "cov": member.std() / abs(member.mean())},
        {"quantiles": {upper: member.ppf(upper), str(lower): member.ppf(lower)}},
    ):
        found = marginal(kind, **stated, **beside).quantile(LEVELS)
        assert found == pytest.approx(member.ppf(LEVELS), rel=1e-7, abs=1e-7 * member.std())


def test_a_peak_is_central_unless_the_mode_or_the_range_places_it():
    half = 2 * math.sqrt(6)
    assert own_parameters("triangular", {"mean": 1, "sd": 2}) == pytest.approx(
        {"low": 1 - half, "mode": 1, "high": 1 + half}
    )
    assert own_parameters("pert", {"mean": 3, "low": 0, "high": 10})["mode"] == pytest.approx(2)


@pytest.mark.parametrize("kind", TAILED)
@seeded
@given(shapes, scales, st.floats(0.01, 0.7), st.sampled_from([0.8, 0.99, 1]))
def test_truncation_cuts_the_distribution_that_was_stated(kind, shape, scale, first, last):
    member, beside = MEMBERS[kind](shape, scale)
    low, high = member.ppf([first, last])
    cut = marginal(kind, mean=member.mean(), sd=member.std(), low=low, high=high, **beside)
    expected = member.ppf(first + (last - first) * LEVELS)
    assert cut.quantile(LEVELS) == pytest.approx(expected, rel=1e-7, abs=1e-7 * member.std())
    assert cut.upper_quantile(1 - LEVELS) == pytest.approx(cut.quantile(LEVELS))
    assert cut.cdf(expected) == pytest.approx(LEVELS, abs=1e-7)


@pytest.mark.parametrize("kind", TAILED)
@pytest.mark.parametrize("chance", [1e-20, 1e-90])
def test_a_far_tail_keeps_its_digits(kind, chance):
    member, beside = MEMBERS[kind](0.4, 3)
    stated = {"mean": member.mean(), "sd": member.std(), **beside}
    upper = marginal(kind, low=member.isf(chance), high="inf", **stated)
    assert member.sf(upper.quantile(LEVELS)) / chance == pytest.approx(1 - LEVELS, rel=1e-6)
    assert upper.cdf(upper.quantile(LEVELS)) == pytest.approx(LEVELS, abs=1e-9)
    lower = marginal(kind, low="-inf", high=member.ppf(chance), **stated)
    assert member.cdf(lower.quantile(LEVELS)) / chance == pytest.approx(LEVELS, rel=1e-6)


@pytest.mark.parametrize("df", [1, 2.5, 4, 30])
def test_students_quantiles_hold_as_far_as_floating_point_goes(df):
    tails = np.array([0.4999999, 0.1, 1e-20, 1e-150, 1e-300])
    for tail, x in zip(tails, marginal("student-t", df=df).upper_quantile(tails), strict=True):
        with mpmath.workdps(40):
            beyond = mpmath.betainc(df / 2, 0.5, 0, df / (df + mpmath.mpf(x) ** 2), regularized=True) / 2
        assert float(beyond / tail) == pytest.approx(1, rel=1e-11)


@seeded
@given(st.floats(-3, 6))
def test_poisson_has_scipys_quantiles(log_rate):
    rate, levels = 10**log_rate, np.random.default_rng(0).random(50)
    assert np.array_equal(marginal("poisson", mean=rate).quantile(levels), stats.poisson.ppf(levels, rate))


@seeded
@given(st.lists(st.integers(-20, 20).map(lambda k: k / 4), min_size=1, max_size=60))
def test_measurements_are_equally_likely(data):
    levels = np.random.default_rng(0).random(50)
    expected = np.quantile(data, levels, method="inverted_cdf")
    assert np.array_equal(marginal("empirical", data=data).quantile(levels), expected)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(-999, 999), st.integers(1, 99), st.integers(1, 40), st.integers(-25, 25))
def test_a_grid_has_the_values_that_users_would_type(first, stride, steps, exponent):
    typed = [float(f"{first + k * stride}e{exponent}") for k in range(steps + 1)]
    grid = marginal("uniform", low=typed[0], high=typed[-1], step=float(f"{stride}e{exponent}"))
    assert grid.levels()[0].tolist() == typed
    assert grid.quantile(grid.cdf(np.array(typed))).tolist() == typed


def test_a_grid_ends_at_its_last_whole_step():
    assert marginal("uniform", step=0.3).levels()[0].tolist() == [0, 0.3, 0.6, 0.9]
    assert marginal("uniform", step=1 / 3).levels()[0].tolist() == [0, 1 / 3, 2 / 3, 1]
    assert marginal("integer", low=1, high=8, step=3).levels()[0].tolist() == [1, 4, 7]


@pytest.mark.parametrize(
    ("kind", "fields", "field", "cause"),
    [
        ("lognormal", {"mean": -1, "sd": 1}, "mean", "above 0"),
        ("lognormal", {"mean": 1}, "sd", "needs `sd` or `cov`"),
        ("lognormal", {"mean": 1, "sd": 1, "log_sd": 1}, "log_sd", "conflicts"),
        ("lognormal", {"mean": 1e-300, "sd": 1e300}, "sd", "overflow"),
        ("lognormal", {"quantiles": {"0.1": 0, "0.9": 1}}, "quantiles", "above 0"),
        ("lognormal", {"high": 0}, "high", "leaves nothing"),
        ("normal", {"mean": 1, "sd": 1, "cov": 1}, "cov", "conflicts"),
        ("normal", {"mean": 0, "cov": 0.1}, "cov", "which is 0"),
        ("normal", {"cov": 0.1}, "mean", "missing"),
        ("normal", {"mean": 1, "quantiles": {"0.1": 0, "0.9": 1}}, "mean", "conflicts"),
        ("normal", {"quantiles": {"0.1": 3, "0.9": 1}}, "quantiles", "higher value"),
        ("normal", {"quantiles": {"0.1": 3}}, "quantiles", "two levels"),
        ("normal", {"quantiles": {"10": 1, "90": 3}}, "quantiles", "between 0 and 1"),
        ("normal", {"quantiles": {"0.1": 1, ".10": 3}}, "quantiles", "twice"),
        ("normal", {"low": "inf"}, "low", "leaves nothing"),
        ("normal", {"low": 0, "high": 1, "step": 0.1}, "step", "`uniform` or `integer`"),
        ("uniform", {"high": "inf"}, "high", "finite"),
        ("uniform", {"mean": 1, "sd": 1, "low": 0}, "low", "conflicts"),
        ("uniform", {"mean": 1, "sd": 1e-30}, "sd", "told apart"),
        ("uniform", {"step": 2}, "step", "wider"),
        ("uniform", {"step": 1e-15}, "step", "too fine"),
        ("integer", {"low": 0, "high": 9, "step": 1.5}, "step", "whole"),
        ("beta", {"mean": 0.5, "sd": 0.6}, "sd", "below 0.5"),
        ("beta", {"quantiles": {"0.1": 0.5, "0.9": 2}}, "quantiles", "between `low`"),
        ("beta", {"mean": 1, "sd": 1, "low": 1}, "low", "no room"),
        ("gamma", {"mean": 1, "cov": 1e-5}, "cov", "`shape` must lie"),
        ("gamma", {"quantiles": {"0.1": 1, "0.9": 1.000001}}, "quantiles", "too close"),
        ("exponential", {"mean": 2, "sd": 1}, "sd", "its `sd` is 2"),
        ("exponential", {"quantiles": {"0.1": 1, "0.9": 3}}, "quantiles", "only one"),
        ("exponential", {"low": 900}, "low", "leaves nothing"),
        ("triangular", {"mean": 0, "sd": 1, "mode": 2}, "sd", "`mode` would have to lie"),
        ("pert", {"mean": 0.1, "low": 0, "high": 1}, "mean", "between 0.166667"),
        ("student-t", {"df": 2, "mean": 0, "sd": 1}, "sd", "no standard deviation"),
        ("student-t", {}, "df", "missing"),
        ("poisson", {"rate": 1e9}, "rate", "between"),
        ("poisson", {"mean": 4, "sd": 1}, "sd", "its `sd` is 2"),
        ("constant", {"value": 1, "unit": "a\nb"}, "unit", "one line"),
    ],
)
def test_a_statement_that_cannot_hold_is_refused_with_its_cause(kind, fields, field, cause):
    with pytest.raises(InvalidInput) as raised:
        space_of(variables=[{}, {"distribution": kind, **fields}])
    assert raised.value.field == f"variables.1.{field}"
    assert cause in raised.value.detail
