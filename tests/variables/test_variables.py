import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

from equipoint.errors import InvalidInput
from tests.support.data import sobol, space_of

# Each density as docs/variables.md writes it, up to its constant, and where it starts.
DENSITIES = [
    ({"low": -2, "high": 5}, lambda x: 1, -2, 5),
    ({"distribution": "log-uniform", "low": 0.1, "high": 30}, lambda x: 1 / x, 0.1, 30),
    ({"distribution": "normal", "mean": 3, "sd": 2}, lambda x: math.exp(-((x - 3) ** 2) / 8), -30, 30),
    ({"distribution": "normal", "mean": 3, "sd": 2, "low": 4}, lambda x: math.exp(-((x - 3) ** 2) / 8), 4, 30),
    (
        {"distribution": "lognormal", "log_mean": 1, "log_sd": 0.4},
        lambda x: math.exp(-((math.log(x) - 1) ** 2) / 0.32) / x,
        0,
        100,
    ),
    ({"distribution": "triangular", "low": 1, "mode": 2, "high": 5}, lambda x: min(x - 1, (5 - x) / 3), 1, 5),
    ({"distribution": "beta", "alpha": 2, "beta": 5, "low": 1, "high": 3}, lambda x: (x - 1) * (3 - x) ** 4, 1, 3),
    ({"distribution": "gamma", "shape": 3, "scale": 2}, lambda x: x**2 * math.exp(-x / 2), 0, 200),
    ({"distribution": "weibull", "shape": 2, "scale": 3}, lambda x: x * math.exp(-((x / 3) ** 2)), 0, 50),
    ({"distribution": "exponential", "rate": 4}, lambda x: math.exp(-4 * x), 0, 20),
    (
        {"distribution": "gumbel", "location": 1, "scale": 2},
        lambda x: math.exp(-(x - 1) / 2 - math.exp(-(x - 1) / 2)),
        -20,
        100,
    ),
]


@pytest.mark.parametrize(("variable", "density", "low", "high"), DENSITIES)
def test_quantiles_follow_the_documented_density(variable, density, low, high):
    space, unit = space_of(1, variable), np.array([[0.01], [0.3], [0.9]])
    points = space.transform(unit)
    shares = [quad(density, low, x)[0] / quad(density, low, high)[0] for x in points[:, 0]]
    assert shares == pytest.approx(unit[:, 0], rel=1e-6)
    assert space.to_cube(points) == pytest.approx(unit)
    assert space.marginals[0].upper_quantile(1 - unit) == pytest.approx(points)


def test_lognormal_mean():
    space = space_of(1, {"distribution": "lognormal", "log_mean": 5, "log_sd": 0.4})
    assert space.to_units(sobol(4096, 1)).mean() == pytest.approx(160.77, abs=0.05)


@pytest.mark.parametrize(
    ("variable", "field"),
    [
        ({"distribution": "log-uniform", "low": 0, "high": 1}, "low"),
        ({"low": 2, "high": 1}, "low"),
        ({"low": -1e308, "high": 1e308}, "high"),
        ({"mean": 3}, "mean"),
        ({"distribution": "normal", "sd": 0}, "sd"),
        ({"distribution": "gamma"}, "shape"),
        ({"distribution": "integer", "low": 0.5, "high": 3}, "low"),
        ({"distribution": "triangular", "low": 0, "mode": 2, "high": 1}, "mode"),
        ({"distribution": "categorical", "values": [1, "1"]}, "values"),
        ({"distribution": "categorical", "values": ["a\nb"]}, "values"),
        ({"distribution": "categorical", "values": [1, 2], "probabilities": [0.5, 0.6]}, "probabilities"),
        ({"distribution": "lognormal", "log_sd": 500}, ""),
    ],
)
def test_a_senseless_variable_is_named(variable, field):
    with pytest.raises(InvalidInput, match="'load'") as raised:
        space_of(variables=[{}, {"name": "load", **variable}])
    assert raised.value.field == f"variables.1.{field}".rstrip(".")


def test_names_are_distinct_also_from_the_defaults():
    with pytest.raises(InvalidInput, match="two variables are named 'x2'"):
        space_of(variables=[{"name": "x2"}, {}])


def test_equal_variables_have_one_spelling():
    assert space_of(variables=[{"name": "x1"}, {"low": -0.0, "distribution": "uniform"}]).canonical() is None
    normal = {"distribution": "normal"}
    assert space_of(2, normal).canonical() == space_of(variables=[normal, normal | {"sd": 1}]).canonical()
    assert space_of(2, {"name": "z"}).names == ["z1", "z2"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 30), st.lists(st.integers(4, 50), min_size=1, max_size=4))
def test_levels_stay_balanced_through_extensions(levels, groups):
    space = space_of(1, {"distribution": "integer", "low": 1, "high": levels})
    unit, earlier = np.random.default_rng(0).random((sum(groups), 1)), None
    for n in np.cumsum(groups):
        points = space.to_units(unit[:n], earlier)
        assert earlier is None or np.array_equal(points[: len(earlier)], earlier)
        assert np.ptp(np.bincount(points[:, 0].astype(int) - 1, minlength=levels)) <= 1
        earlier = points


def test_categories_get_their_probabilities_in_the_job_of_the_cube():
    space = space_of(1, {"distribution": "categorical", "values": [5, 1, 3], "probabilities": [0.5, 0.2, 0.3]})
    unit = np.random.default_rng(0).random((90, 1))
    points = space.to_units(unit)
    assert points[np.argsort(unit[:, 0]), 0].tolist() == [5] * 45 + [1] * 18 + [3] * 27
    assert np.array_equal(space.transform(space.to_cube(points)), points)


def test_a_brownian_path_has_its_covariance_and_its_largest_component_first():
    space = space_of(8, correlation="brownian")
    times = np.arange(1, 9) / 8
    unit = sobol(8192, 8)
    assert np.cov(space.transform(unit).T) == pytest.approx(np.minimum.outer(times, times), abs=3e-3)
    assert np.all(np.diff(((space.loadings * np.sqrt(times)[:, None]) ** 2).sum(axis=0)) < 0)
    assert space.to_cube(space.transform(unit)) == pytest.approx(unit)


def test_a_copula_keeps_the_marginals():
    space = space_of(variables=[{"distribution": "lognormal"}, {}], correlation=[[1, -0.7], [-0.7, 1]])
    points = space.to_units(sobol(4096, 2))
    assert points[:, 1].var() == pytest.approx(1 / 12, rel=0.01)
    assert np.corrcoef(np.log(points[:, 0]), points[:, 1])[0, 1] == pytest.approx(-0.7 * (3 / np.pi) ** 0.5, abs=0.005)


@pytest.mark.parametrize(
    ("correlation", "cause"),
    [
        ([[1, 0], [0, 1]], "3 rows"),
        ([[1, 0.5, 0], [0, 1, 0], [0, 0, 1]], "symmetric"),
        ([[4, 0, 0], [0, 1, 0], [0, 0, 1]], "not covariances"),
        ([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]], "eigenvalue"),
        ("brownian", "normal"),
    ],
)
def test_an_impossible_correlation_is_refused(correlation, cause):
    with pytest.raises(InvalidInput, match=cause):
        space_of(3, {"distribution": "uniform"}, correlation)
