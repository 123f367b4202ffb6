"""What is printed must be as true as what was estimated."""

import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import equipoint
from equipoint.common.rounding import as_given, format_distinct, format_rounded, rounded, written
from equipoint.goals import Goal, stopping


def read(text):
    return Fraction(text.replace(",", "").replace("−", "-"))


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.floats(-1e290, 1e290), st.floats(1e-290, 1e290) | st.floats(1e-3, 10), st.booleans())
def test_a_printed_bound_holds_all_that_the_exact_one_does_and_little_more(estimate, error, relative):
    error = min(max(error * abs(estimate), 1e-290), 1e290) if relative else error
    value, bound = (read(written(number)) for number in rounded(estimate, error))
    assert abs(value - Fraction(estimate)) + Fraction(error) <= bound
    assert bound <= 1.25 * error + 2e-6 * abs(estimate)


@pytest.mark.parametrize(
    ("estimate", "error", "expected"),
    [
        (51.23456, 0.1201, ["51.23", "0.13"]),
        (-1234567.8, 996.0, ["−1,234,570", "1,000"]),
        (2.5e-9, 1.04e-10, ["2.50e−9", "1.1e−10"]),
        (0.25, 1e-17, ["0.2500000", "1e−7"]),
        (0.0, 1e-320, ["0", "0"]),
    ],
)
def test_the_digits_are_those_that_the_bound_supports(estimate, error, expected):
    assert [written(number) for number in rounded(estimate, error)] == expected


def test_a_number_that_a_user_gave_keeps_its_digits():
    assert [as_given(60.0), as_given(1234567.891), as_given(0.07, 2)] == ["60", "1,234,567.891", "7"]


@pytest.mark.parametrize(
    ("number", "expected"), [(99.7, "100"), (134.2, "134"), (0.01549, "0.015"), (1234.5, "1,234"), (3.21e15, "3.2e+15")]
)
def test_format_rounded_keeps_integer_digits(number, expected):
    assert format_rounded(number) == expected


def test_format_distinct_adds_digits_until_the_numbers_differ():
    assert format_distinct(0.01549, 0.01451) == ("0.0155", "0.0145")
    assert format_distinct(7200.4, 7200) == ("7,200.4", "7,200")
    assert format_distinct(0.015, 0.015) == ("0.015", "0.015")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"variables": [{"low": 1000000.2, "high": 1000000.1}]}, "(1000000.2) must be below `high` (1000000.1)"),
        ({"d": 2, "importance": [1]}, "has 1 number for 2 variables"),
        ({"d": 2, "variables": [{}]}, "lists 1 variable where"),
    ],
)
def test_errors_quote_exact_values_and_singular_counts(fields, expected):
    with pytest.raises(equipoint.InvalidInput) as raised:
        equipoint.sample(n=4, **fields)
    assert expected in str(raised.value)


def test_descriptions_show_no_exponent_and_no_equal_numbers_that_differ():
    sample = equipoint.sample(d=2, n=16, effort="none")
    [noise] = sample.estimate(1_000 * np.random.default_rng(0).normal(size=16)).results
    assert re.search(r"to about [\d,]+, or \d+% of", noise.fit.description)
    progress = stopping.of_mean(Goal(tolerance=0.05), noise.model_copy(update={"estimate": 1.0, "error": 0.0503}))
    assert progress.reason == "The bound is 5.03% of the estimate, and the goal is 5%."
