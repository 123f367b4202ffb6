"""Comparisons and other jumps on grid values, against exact rational arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import equipoint

VARIABLES = [{"name": name, "low": 0, "high": 1, "step": 0.1} for name in "ab"]
TENTH = Fraction(1, 10)
GRID = [(i * TENTH, j * TENTH) for i, j in itertools.product(range(11), repeat=2)]
CONDITIONS = {
    "a + b <= 0.3": lambda a, b: a + b <= 3 * TENTH,
    "a + b < 0.8": lambda a, b: a + b < 8 * TENTH,
    "0.6 <= a + b <= 0.6": lambda a, b: a + b == 6 * TENTH,
    "a + b > 0.3": lambda a, b: a + b > 3 * TENTH,
    "a + b >= 0.8": lambda a, b: a + b >= 8 * TENTH,
    "a + b == 0.6": lambda a, b: a + b == 6 * TENTH,
    "a + b != 0.3": lambda a, b: a + b != 3 * TENTH,
    "a - b - 0.1 > 0": lambda a, b: a - b > TENTH,
    "sum(x[j]) <= 0.3": lambda a, b: a + b <= 3 * TENTH,
    "3 * a <= b": lambda a, b: 3 * a <= b,
    "a >= 3 * 0.1": lambda a, b: a >= 3 * TENTH,
    "a + b >= 1000.7 - 1000": lambda a, b: a + b >= 7 * TENTH,
    "a * b <= 0.02": lambda a, b: a * b <= 2 * TENTH**2,
    "a / (b + 0.1) >= 1.5": lambda a, b: a >= 15 * TENTH * (b + TENTH),
    "hypot(a - 0.7, b - 0.7) <= 0.5": lambda a, b: (a - 7 * TENTH) ** 2 + (b - 7 * TENTH) ** 2 <= 25 * TENTH**2,
    "sqrt(abs(a - b)) >= 0.5": lambda a, b: abs(a - b) >= 25 * TENTH**2,
    "max(a + b, 0.2) <= 0.3": lambda a, b: a + b <= 3 * TENTH,
    "where(a > 0, b / a, 0) >= 3": lambda a, b: a > 0 and b >= 3 * a,
    "mod(a + b, 0.3) == 0": lambda a, b: (a + b) % (3 * TENTH) == 0,
    "a + b <= 0.29999999999999": lambda a, b: a + b <= 2 * TENTH,
}


def assert_exact(integral, values):
    expected = float(sum(values) / len(values))
    assert abs(integral.estimate - expected) <= integral.error + 1e-15 < 1e-12


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_condition_on_a_grid_is_exact_in_formulas_and_constraints(condition):
    satisfied = [CONDITIONS[condition](a, b) for a, b in GRID]
    assert_exact(equipoint.integrate(condition, variables=VARIABLES), satisfied)
    feasible = list(itertools.compress(GRID, satisfied))
    integral = equipoint.integrate("a + 2 * b", variables=VARIABLES, constraints=[condition])
    assert_exact(integral, [a + 2 * b for a, b in feasible])


@pytest.mark.parametrize("condition", ["a + b <= 0.3", "a + b < 0.8", "a + b == 0.6", "3 * a <= b"])
def test_samples_and_imports_have_exactly_the_feasible_grid_points(condition):
    feasible = sorted([float(a), float(b)] for a, b in GRID if CONDITIONS[condition](a, b))
    sample = equipoint.sample(n=len(feasible), variables=VARIABLES, constraints=[condition], effort="quick")
    assert sorted(sample.points.tolist()) == feasible
    imported = equipoint.import_sample(np.array(GRID, float), variables=VARIABLES, constraints=[condition])
    assert imported.estimate(imported.points[:, 0]).results[0].mean == pytest.approx(np.mean(feasible, axis=0)[0])


@pytest.mark.parametrize(
    ("formula", "function"),
    [
        ("floor((a + b) / 0.1)", lambda a, b: math.floor((a + b) / TENTH)),
        ("ceil(10 * (a + b))", lambda a, b: math.ceil(10 * (a + b))),
        ("round(5 * (a + b))", lambda a, b: round(5 * (a + b))),
        ("sign(a + b - 0.3)", lambda a, b: np.sign(a + b - 3 * TENTH)),
        ("where(a + b <= 0.3, sqrt(0.3 - a - b), 0)", lambda a, b: math.sqrt(max(3 * TENTH - a - b, 0))),
    ],
)
def test_steps_and_roots_on_a_grid_are_exact(formula, function):
    assert_exact(equipoint.integrate(formula, variables=VARIABLES), [function(a, b) for a, b in GRID])


@pytest.mark.parametrize(
    ("variable", "formula", "expected"),
    [
        ({"low": 1e6, "high": 1e6 + 0.003, "step": 0.001}, "(x1 - 1e6)^2 + (x2 - 1e6)^2 <= 5e-6", 8 / 16),
        ({"low": 0, "high": 3e-20, "step": 1e-20}, "x1 + x2 <= 3e-20", 10 / 16),
        ({"low": 0, "high": 1, "step": 1 / 3}, "x1 - x2 <= 1 / 3", 13 / 16),
        ({"low": 0, "high": 3, "step": 1}, "x1 / 10 + x2 / 10 <= 0.3", 10 / 16),
        ({"distribution": "categorical", "values": [10**15, 10**15 + 1]}, "mod(x1 + x2, 2) == 0", 8 / 16),
        ({"distribution": "categorical", "values": [0.1, 0.2]}, "x1 + x2 == 0.3", 2 / 4),
    ],
)
def test_ties_are_exact_at_any_scale_and_for_any_discrete_variable(variable, formula, expected):
    assert_exact(equipoint.integrate(formula, variables=[variable] * 2), [expected])


def test_a_tie_is_exact_beside_a_continuous_variable():
    integral = equipoint.integrate("max(a + b, c) <= 0.3", variables=[*VARIABLES, {"name": "c"}], tolerance=1e-2)
    assert abs(integral.estimate - 10 / 121 * 0.3) <= integral.error < 1e-3


def test_a_pole_on_a_grid_point_is_refused():
    with pytest.raises(equipoint.InvalidInput, match="undefined"):
        equipoint.integrate(
            "1 / (a + b - 0.3)",
            variables=[VARIABLES[0] | {"low": 0.1, "high": 0.2}, VARIABLES[1] | {"low": 0.1, "high": 0.2}],
        )
