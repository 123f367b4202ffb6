"""Constrained sets and integrals do not depend on the variables' units."""

import math

import numpy as np
import pytest

import equipoint
from equipoint.errors import LimitExceeded


def create_variables(*highs):
    return [{"name": name, "low": 0, "high": high} for name, high in zip("abc", highs, strict=False)]


def assert_means(variables, constraint, expected, scale):
    """`expected` are the means of the first variables, over `scale`."""
    sample = equipoint.sample(n=16, variables=variables, constraints=[constraint], effort="quick")
    assert (sample.points[:, : len(expected)] / scale).mean(axis=0) == pytest.approx(expected, abs=0.02)
    integral = equipoint.integrate(f"a / {scale}", variables=variables, constraints=[constraint], tolerance=1e-2)
    assert abs(integral.estimate - expected[0]) <= integral.error < 0.01


@pytest.mark.parametrize("scale", [1e160, 1e-170])
@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ("a < b", [1 / 3, 2 / 3]),
        ("a + b + c == {scale}", [1 / 3, 1 / 3]),
        ("a * a <= b * b", [1 / 3, 2 / 3]),
        ("sqrt(a) * sqrt(b) <= b", [1 / 3, 2 / 3]),
    ],
)
def test_a_region_is_sampled_at_an_extreme_scale(constraint, expected, scale):
    assert_means(create_variables(scale, scale, scale), constraint.format(scale=scale), expected, scale)


def test_a_constant_does_not_absorb_the_coefficients():
    assert_means(create_variables(1e90, 1e90), "a + 2 * b == 1e90", [1 / 2, 1 / 4], 1e90)


@pytest.mark.parametrize("constraint", ["a + b + c == 1", "a + b < c"])
def test_a_variable_far_smaller_than_the_others_in_a_sum_stays_uniform(constraint):
    assert_means(create_variables(1e-20, 1e-30 if "==" in constraint else 1, 2), constraint, [1 / 2], 1e-20)


@pytest.mark.parametrize(
    ("bounds", "constraint", "expected"),
    [([[0, 1e-100]] * 3, "sum(x[j]) <= 1e-100", 1e-300 / 6), ([[0, 1e-20], [0, 1], [0, 1]], "sum(x[j]) <= 1", 5e-21)],
)
def test_a_volume_is_right_at_an_extreme_scale(bounds, constraint, expected):
    integral = equipoint.integrate("1", bounds=bounds, constraints=[constraint], tolerance=1e-3)
    assert math.isclose(integral.estimate, expected, rel_tol=1e-3)


def test_a_limit_near_the_largest_float_is_no_limit():
    sample = equipoint.sample(n=8, d=2, constraints=["x1 + x2 <= 1.7e308"], effort="quick")
    assert np.allclose(sample.points.mean(axis=0), 0.5, atol=0.02)


@pytest.mark.parametrize(
    ("high", "constraint"), [(1.7e308, "a < b"), (1e-310, "a * b < a"), (1e200, "1e200 * a < b"), (1, "a + b < 1e-310")]
)
def test_a_scale_near_the_limits_of_float64_is_refused(high, constraint):
    with pytest.raises(LimitExceeded, match="other units"):
        equipoint.sample(n=8, variables=create_variables(high, high), constraints=[constraint])
