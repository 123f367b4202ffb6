import math
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from equipoint import InvalidInput, integrate
from equipoint.errors import LimitExceeded
from equipoint.formulas.arithmetic.intervals import Interval
from equipoint.formulas.formula import Formula
from equipoint.formulas.integrands import on_cube
from equipoint.formulas.interpreter.operations import OPERATIONS
from equipoint.formulas.interpreter.program import Program
from equipoint.formulas.sampling.measure import Measure
from equipoint.variables import Space

POINTS = np.random.default_rng(0).uniform(0.05, 0.95, (50, 4))
X1, X2, X3, X4 = POINTS.T
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("5^1 + 1", 6),
        ("2^3^2", 512),
        ("2**-1**2", 0.5),
        ("-x1^2", -(X1**2)),
        ("x1 - x2 - x3 / x4 / 2", X1 - X2 - X3 / X4 / 2),
        ("2 * --x[d - 1]", 2 * X3),
        ("0.2 < x1 <= 0.6", (X1 > 0.2) & (X1 <= 0.6)),
        ("π × x1 − e", np.pi * X1 - np.e),
        ("c * sum(a[j] * x[j])", 2 * POINTS @ [4, 3, 2, 1]),
        ("mean(x[j]) + max(x[j]) - min(x[i], i, 2, 3)", POINTS.mean(1) + POINTS.max(1) - np.minimum(X2, X3)),
        ("max(x1, x2, x3, x4)", POINTS.max(1)),
        ("sum(exp(sum(x[i], i, 1, j)))", np.exp(POINTS.cumsum(1)).sum(1)),
        ("sum(j * prod(x[i], i, j + 1, d))", X2 * X3 * X4 + 2 * X3 * X4 + 3 * X4 + 4),
        ("sum(sum(x[i] * x[j], i, 1, j - 1))", (POINTS.sum(1) ** 2 - (POINTS**2).sum(1)) / 2),
        ("sum(prod(x[i], i, j, j + 1), j, 1, 3)", X1 * X2 + X2 * X3 + X3 * X4),
        ("sum(sum(x1^i, i, j, 2 * j), j, 1, 2)", X1 + 2 * X1**2 + X1**3 + X1**4),
        ("sum(where(j > 1, x[j - 1] / (j - 1), 7))", 7 + X1 + X2 / 2 + X3 / 3),
        ("sum(x1, i, 3, 2) + prod(x1, i, 3, 2) + sum(x2)", 1 + 4 * X2),
        (
            "x1 - 1 + x2 - x3 + 2*x1 + 3*x2 - 4*x3 + sin(x4) + sin(x1) + 5",
            3 * X1 + 4 * X2 - 5 * X3 + np.sin(X4) + np.sin(X1) + 4,
        ),
        ("x1 * x2 / x3 * 2 / x4 * x1 * x1 / 4 * x2 * x3", X1**3 * X2**2 / X4 / 2),
        ("where(x1 > x2, sqrt(x1 - x2), 0)", np.sqrt(np.maximum(X1 - X2, 0))),
        ("atan2(x1 - 0.5, x2 - 0.5)", np.arctan2(X1 - 0.5, X2 - 0.5)),
        ("tan(x1) + hypot(x2, x3) + mod(x4 - 1, 0.3)", np.tan(X1) + np.hypot(X2, X3) + (X4 - 1) % 0.3),
        ("clip(x1, 0.3, 0.6) + factorial(3) + ln(x2) + pow(x3, 3)", X1.clip(0.3, 0.6) + 6 + np.log(X2) + X3**3),
        ("normal_pdf(x1) + normal_cdf(x2)", np.exp(-(X1**2) / 2) / math.sqrt(2 * math.pi) + special.ndtr(X2)),
    ],
)
def test_meaning(formula, expected):
    values = on_cube(formula, {"c": 2, "a": [4, 3, 2, 1]}, Space.of(4))(POINTS)
    np.testing.assert_allclose(values, np.broadcast_to(expected, 50) * 1.0, rtol=1e-13)


@pytest.mark.parametrize(
    ("formula", "position", "mend"),
    [
        ("x1(1 + x1)", 1, "`x1 * (…)`"),
        ("2x1", 2, "`*` before 'x1'"),
        ("x0", 1, "start at 1"),
        ("1 + x[4]", 5, "raise `d`"),
        ("sine(x1)", 1, "write `sin`"),
        ("9^9^9", 2, "overflows"),
        ("sum(1, i, 1, 1e12)", 1, "limit of 2,000,000"),
        ('__import__("os")', 12, "out of place"),
        ("x1.real", 3, "no attributes"),
        ("", 1, "add it"),
        ("(x1 + 2", 1, "add `)`"),
        ("x1)", 3, "remove it"),
        ("x1 = 2", 4, "`==`"),
        ("1,5", 2, "with a point"),
        ("x1 if x2 else 1", 4, "where("),
        ("x", 1, "`x[1]`"),
        ("x[j]", 3, "sum(EXPR, j, LOW, HIGH)"),
        ("x[1.5]", 3, "whole number"),
        ("x[x1]", 3, "cannot depend"),
        ("2 * sigma", 5, "`params`"),
        ("sin(x1, x2)", 1, "takes 1 argument"),
        ("mean(x1, i, 2, 1)", 1, "no terms"),
        ("1e-999 * x1", 1, "rescale"),
        ("x1 + 1 / 0", 8, "must not be 0"),
    ],
)
def test_mistakes_name_the_position_and_the_mend(formula, position, mend):
    with pytest.raises(InvalidInput) as caught:
        integrate(formula, d=3)
    assert (caught.value.field, caught.value.position) == ("function", position)
    assert f"position {position}," in caught.value.detail
    assert mend in caught.value.detail


@pytest.mark.parametrize(
    "formula",
    [
        "1+" * 50_000 + "1",
        "(" * 201 + "x" + ")" * 201,
        "x^" * 201 + "x",
        "x1001",
        "sum(sum(sum(x1 * i * j * k, i, 1, 1000), j, 1, 1000), k, 1, 1000)",
        "+".join(f"sum(i + {k}, i, 1, 1e6)" for k in range(100)),
        "sum(sin(i * x1 * x2), i, 1, 2e6)",
    ],
    ids=lambda formula: formula[:20],
)
def test_limits(formula):
    with pytest.raises(LimitExceeded):
        integrate(formula)


def test_formulas_at_the_limits():
    assert integrate("1 + x * (" * 199 + "1" + ")" * 199).estimate == pytest.approx(sum(1 / k for k in range(1, 201)))
    assert integrate("-" * 10_000 + "x").estimate == 0.5
    # Each level uses its argument twice, which must not double the work.
    assert integrate("tan(" * 100 + "x / 1e9" + ")" * 100).estimate == pytest.approx(5e-10)


def grow(parts):
    return st.one_of(
        st.builds("({} {} {})".format, parts, st.sampled_from(["+", "-", "*", "/", "^", "<", ">=", "=="]), parts),
        st.builds(
            "{}({})".format, st.sampled_from([n for n, o in OPERATIONS.items() if o.arity == 1 and n != "0-"]), parts
        ),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max", "mod", "atan2"]), parts, parts),
        st.builds("where({}, {}, {})".format, parts, parts, parts),
        st.builds("{}({} + x[j] / j)".format, st.sampled_from(["sum", "prod", "max", "min"]), parts),
    )


LEAVES = st.sampled_from(["x1", "x2", "x[3]", "(x1 - 0.4)", "(3 * x2 - 1)", "2", "0.5", "(-1)"])
FORMULAS = st.recursive(LEAVES, grow, max_leaves=6)
WORDS = ["x1", "x", "j", "d", "a", "sum", "max", "where", "log", "2", "0", "1e308", ".", " ", "é", *"()[],+-*/^<=!"]


@seeded
@given(st.one_of(st.text(max_size=20), st.lists(st.sampled_from(WORDS), max_size=10).map("".join), FORMULAS))
def test_any_text_gives_a_finite_answer_or_a_clear_refusal(text):
    try:
        result = integrate(text, d=3, params={"a": [1, 2]}, max_evaluations=4096)
    except InvalidInput as error:
        refusal = error
    else:
        assert math.isfinite(result.estimate)
        assert result.warnings if result.error is None else 0 <= result.error < math.inf
        return
    assert refusal.field == "function"
    assert refusal.position is None or 1 <= refusal.position <= len(text) + 1


ARITHMETIC = st.recursive(
    st.sampled_from(["x1", "x2", "2.0", "3.0"]),
    lambda parts: (
        st.builds("{} {} {}".format, parts, st.sampled_from("+-*"), parts)
        | st.builds(str.format, st.sampled_from(["({})", "-{}", "({})**2", "{} / x2", "x1**-({}*0 + 2)"]), parts)
    ),
    max_leaves=14,
)


@seeded
@given(ARITHMETIC)
def test_precedence_is_pythons(text):
    expected = eval(text, {"x1": X1[:5] / 2 + 0.5, "x2": X2[:5] / 2 + 0.5})
    values = on_cube(text, None, Space.of(4))(POINTS[:5] / 2 + 0.5)
    np.testing.assert_allclose(values, np.broadcast_to(expected, 5), rtol=1e-9, atol=1e-9)


@seeded
@given(FORMULAS, st.integers(0, 1000))
def test_interval_bounds_hold_every_value(text, seed):
    try:
        program = Program(Formula.of(text, None, Measure.cube(3)).root)
    except InvalidInput:
        return
    random = np.random.default_rng(seed)
    low, high = np.sort(random.uniform(-2, 3, (3, 1)) + random.normal(size=(2, 3, 20)) * random.random(20) ** 3, axis=0)
    with np.errstate(all="ignore"):
        interval = program.intervals(Interval(low, high))[program.root]
        for _ in range(20):
            values = program(low + (high - low) * random.random(low.shape))
            slack = 1e-9 * (1 + np.abs(values))
            assert not (values < interval.low - slack).any()
            assert not (values > interval.high + slack).any()


def test_deep_formulas_leave_the_recursion_limit_alone(monkeypatch):
    monkeypatch.delattr(sys, "setrecursionlimit")
    assert integrate("(x2 + " * 199 + "x1" + ")" * 199).estimate == pytest.approx(100)


@pytest.mark.parametrize("name", ["wind speed", "T [°C]", "2nd-stage"])
def test_the_message_shows_how_to_write_a_name(name):
    variables = [{"name": "a"}, {"name": name, "low": 2, "high": 4}]
    with pytest.raises(InvalidInput) as caught:
        integrate(f"2 * {name}", variables=variables)
    assert f"write `{name}` with the backticks, or x2" in caught.value.detail
    assert integrate(f"2 * `{name}`", variables=variables).estimate == pytest.approx(6)
