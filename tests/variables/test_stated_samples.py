"""Every kind of variable through ids, training, files and integrals."""

import json
import math

import numpy as np
import pytest
from scipy import special, stats

import equipoint
from equipoint import plots
from equipoint.errors import InvalidInput
from equipoint.plots import canvas
from equipoint.recipes.request import Recipe
from equipoint.training.job import prepare
from tests.support.data import sample_of, space_of, written

STATED = [
    {"name": "load", "distribution": "weibull", "mean": 20, "cov": 0.15, "high": 26, "unit": "kN"},
    {"name": "span", "distribution": "gamma", "quantiles": {"0.1": 1, "0.9": 3}, "high": math.inf, "unit": "m"},
    {"name": "gap[1]", "low": 0.1, "high": 0.8, "step": 0.1, "unit": "W/(m K)"},
    {"name": "g", "low": 9.81, "high": 9.81},
    {"name": "cracks", "distribution": "poisson", "rate": 2.5},
    {"name": "wind", "distribution": "empirical", "data": [3.5, 1.25, 2, 2]},
    {"name": "drift", "distribution": "student-t", "df": 5},
    {"name": "days", "distribution": "pert", "low": 1, "mode": 2, "high": 6},
]


def job(**fields):
    return prepare(Recipe.parse({"n": 16, **fields}))


def test_a_recipe_keeps_what_was_stated_and_gives_its_own_id_again():
    first = job(variables=STATED, correlation=[["span", "load", 0.5]])
    recipe = json.loads(json.dumps(first.recipe.as_json(), allow_nan=False))
    assert recipe["variables"][0] == STATED[0]  # no solved parameter, whose last bits would depend on the machine
    assert recipe["correlation"][0][:3] == [1, 0.5, 0]
    assert job(**recipe).id == first.id


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"low": 2, "high": 2}, {"distribution": "constant", "value": 2}),
        ({"distribution": "normal", "low": "-inf", "high": math.inf}, {"distribution": "normal"}),
        ({"distribution": "empirical", "data": [2, 1]}, {"distribution": "empirical", "data": [1, 2]}),
        (
            {"distribution": "normal", "quantiles": {0.9: 3, ".10": 1}},
            {"distribution": "normal", "quantiles": {"0.1": 1, "0.9": 3}},
        ),
    ],
)
def test_two_spellings_give_one_id(one, other):
    assert job(d=2, variables=one).id == job(d=2, variables=other).id != job(d=2).id


def test_a_unit_or_a_step_on_the_unit_range_is_kept():
    assert job(d=2, variables={"unit": "m"}).space.titles == ["x1 [m]", "x2 [m]"]
    assert job(variables=[{"unit": "m"}, {"unit": "s"}]).space.titles == ["x1 [m]", "x2 [s]"]
    assert job(d=2, variables={"step": 0.5}).space.discrete_columns == [0, 1]


def test_a_matrix_of_numbers_as_text_is_no_list_of_pairs():
    assert job(correlation=[["1", "0.5"], ["0.5", "1"]]).id == job(correlation=[[1, 0.5], [0.5, 1]]).id
    pairs = [["1", "2", 0.5], ["1", "3", 0.1], ["2", "3", 0.2]]
    assert job(variables=[{"name": name} for name in "123"], correlation=pairs).recipe.correlation[2] == [0.1, 0.2, 1]


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        ([["laod", "span", 0.5]], "no variable is named 'laod'; the nearest is 'load'"),
        ([["load", "load", 0.5]], "itself"),
        ([["load", "span"]], "two names and a number"),
        ([["load", "span", 2]], "between -1 and 1"),
        ([["load", "span", 0.5], ["span", "load", 0.4]], "twice"),
        ([["load", "span", 0.9], ["load", "days", 0.9], ["span", "days", -0.9]], "eigenvalue"),
    ],
)
def test_bad_pairs_are_refused(pairs, cause):
    with pytest.raises(InvalidInput, match=cause):
        space_of(variables=STATED, correlation=pairs)


@pytest.mark.parametrize("correlation", [None, [["load", "cracks", 0.6]]])
def test_levels_get_their_shares_through_an_extension(correlation):
    first = equipoint.sample(n=16, variables=STATED, correlation=correlation, steps=5)
    both = equipoint.sample(n=40, extend=first, correlation=correlation)
    assert np.array_equal(both.points[:16], first.points)
    assert all(each.holds(column).all() for each, column in zip(both.space.marginals, both.points.T, strict=True))
    _, _, gap, g, cracks, wind, _, _ = both.points.T
    assert np.unique(gap, return_counts=True)[1].tolist() == [5] * 8
    assert set(g) == {9.81}
    assert np.bincount(cracks.astype(int), minlength=12) == pytest.approx(40 * stats.poisson.pmf(range(12), 2.5), abs=1)
    assert np.unique(wind, return_counts=True)[1].tolist() == [10, 20, 10]
    assert not any("cracks" in warning for warning in both.warnings)


def test_training_spends_nothing_on_a_constant():
    weights = job(variables=[{"low": 1, "high": 1}, {}, {}]).resolved.weights
    assert weights[0] < 0.01
    assert weights[1] == weights[2] == 1


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_headers_with_units_read_back(format):
    sample = sample_of(16, variables=STATED)
    again = equipoint.import_sample(written(sample.space, sample.points, format), variables=STATED[::-1])
    assert np.array_equal(again.points[:, ::-1], sample.points)
    assert not any("column" in warning for warning in again.warnings)


def test_units_are_in_a_header_but_apart_from_the_names_in_json():
    sample = sample_of(8, variables=STATED[:3])
    lines = written(sample.space, sample.points).decode().splitlines()
    assert lines[0] == '"load [kN]","span [m]","gap[1] [W/(m K)]"'
    assert sorted(line.split(",")[2] for line in lines[1:]) == [f"0.{k}" for k in range(1, 9)]
    table = json.loads(written(sample.space, sample.points, "json"))
    assert (table["columns"], table["units"]) == (["load", "span", "gap[1]"], ["kN", "m", "W/(m K)"])


def test_an_import_needs_no_units_but_refuses_other_ones():
    rows = b"0.30000000000000004,20,2\n0.5,21,1\n"
    assert equipoint.import_sample(b"gap[1],load,span\n" + rows, variables=STATED[:3]).points[0].tolist() == [
        20,
        2,
        0.3,
    ]
    with pytest.raises(InvalidInput, match="is not in kN"):
        equipoint.import_sample(b"gap[1],load (lbf),span\n" + rows, variables=STATED[:3])
    with pytest.raises(InvalidInput, match="not one of the levels"):
        equipoint.import_sample([[0.35]], variables=STATED[2:3])


def test_an_import_may_have_a_rare_count_and_pair_the_names_of_its_header():
    made = equipoint.import_sample(
        b"a,b\n1,90\n3,0\n", variables=STATED[4] | {"name": None}, correlation=[["a", "b", 0.3]]
    )
    assert made.points.tolist() == [[1, 90], [3, 0]]
    assert made.recipe.correlation == [[1, 0.3], [0.3, 1]]


POISSON, STUDENT = {"distribution": "poisson", "rate": 3}, {"distribution": "student-t", "df": 3}


@pytest.mark.parametrize(
    ("function", "variables", "exact"),
    [
        ("x1^2", [{"distribution": "lognormal", "mean": 2, "cov": 0.5}], 5),
        ("x1", [{"distribution": "exponential", "low": 300}], 301),
        ("x1", [{"distribution": "gamma", "shape": 2, "high": 1}], 2 * special.gammainc(3, 1) / special.gammainc(2, 1)),
        ("x1^2", [STUDENT], 3),
        ("x1", [STUDENT | {"low": 0}], 2 * math.sqrt(3) / math.pi),
        ("1 / (1 + x1^2)", [STUDENT | {"df": 1}], 0.5),
        ("x1", [STATED[7] | {"name": None}], 2.5),
        ("exp(3 * x1)", [POISSON], math.exp(3 * math.expm1(3))),
        ("x1 > 40", [POISSON], stats.poisson.sf(40, 3)),
        ("(x1 - 1e6)^2", [POISSON | {"rate": 1e6}], 1e6),
        ("abs(x1 - x2)", [POISSON, POISSON], 6 * (special.i0e(6) + special.i1e(6))),
        ("x1 * x2 * x3", [{"step": 0.1}, {"low": 4, "high": 4}, {"distribution": "empirical", "data": [1, 1, 7]}], 6),
    ],
)
def test_an_expectation_is_exact_and_within_its_bound(function, variables, exact):
    result = equipoint.integrate(function, variables=variables)
    assert abs(result.estimate - exact) <= result.error + 2e-14 * exact
    assert result.error < 1e-9 * exact


@pytest.mark.parametrize(
    ("function", "variable"),
    [
        ("x1", STUDENT | {"df": 1}),
        ("x1", STUDENT | {"df": 0.5}),
        ("x1^2", STUDENT | {"df": 2}),
        ("x1^3", STUDENT | {"low": 1e6}),
        ("gamma(x1 + 1)", POISSON),
    ],
)
def test_a_moment_that_does_not_exist_has_no_bound(function, variable):
    result = equipoint.integrate(function, variables=[variable])
    assert result.error is None
    assert result.warnings


def test_a_formula_that_fails_only_at_rare_counts_says_so():
    result = equipoint.integrate("sqrt(40 - x1)", variables=[POISSON])
    exact = stats.poisson.pmf(range(41), 3) @ np.sqrt(40 - np.arange(41))
    assert abs(result.estimate - exact) <= result.error < 1e-5
    assert "left out" in result.warnings[0]


def test_pairs_count_towards_the_dimension_of_an_integral():
    pairs = [["x1", "x3", 0.5], ["x1", "x2", 0.3]]
    result = equipoint.integrate("x1 * x2", variables={"distribution": "normal"}, correlation=pairs, tolerance=1e-3)
    assert abs(result.estimate - 0.3) <= result.error < 1e-3


def estimates(variable, n=64, **outputs):
    sample = sample_of(n, variables=[variable, {}])
    x, y = sample.points.T
    return sample.estimate({name: output(x, y) for name, output in outputs.items()})


def test_a_spread_that_does_not_exist_has_no_bound_while_other_outputs_keep_theirs():
    variable = STUDENT | {"name": "drift", "df": 2}
    answer = estimates(variable, linear=lambda x, y: x + 3 * y, apart=lambda x, y: np.exp(y))
    linear, apart = answer.results
    assert abs(linear.estimate - 1.5) <= linear.error
    assert linear.spread.error is None
    assert abs(apart.spread.estimate - math.sqrt((math.e**2 - 1) / 2 - (math.e - 1) ** 2)) <= apart.spread.error
    assert any(warning.startswith("linear: it grows with drift") for warning in answer.warnings)


def test_quantiles_keep_their_bounds_where_the_mean_does_not_exist():
    [cauchy] = estimates(STUDENT | {"df": 1}, cauchy=lambda x, y: 2 * x + 1).results
    assert (cauchy.error, cauchy.spread.error) == (None, None)
    assert abs(cauchy.quantiles[1].estimate - 1) <= cauchy.quantiles[1].error


def test_a_bound_allows_for_a_heavy_tail_past_the_runs():
    [square] = estimates(STUDENT | {"df": 5}, square=lambda x, y: x**2 + y).results
    assert abs(square.spread.estimate - math.sqrt(25 - 25 / 9 + 1 / 12)) <= square.spread.error


@pytest.mark.parametrize(("rate", "n"), [(0.3, 64), (0.3, 256), (4, 64)])
def test_a_bound_allows_for_counts_that_no_run_has(rate, n):
    [square] = estimates(POISSON | {"rate": rate}, n, square=lambda x, y: x**2 * (1 + y) - y).results
    assert abs(square.estimate - (1.5 * (rate + rate**2) - 0.5)) <= square.error < 0.1 * square.sd


def test_stated_variables_are_estimated_predicted_and_drawn():
    measured = {"name": "wind", "distribution": "empirical", "data": np.linspace(1, 3, 50).tolist(), "unit": "m/s"}
    sample = sample_of(64, variables=[measured, *STATED[2:5]])
    wind, gap, g, cracks = sample.points.T
    table = dict(zip(sample.space.titles, sample.points[::-1].T, strict=True))
    answer = sample.estimate(table | {"sag": (wind * g + gap + cracks)[::-1]})
    [sag] = answer.results
    assert (answer.matched_by, answer.warnings) == ("columns", [])
    assert abs(sag.estimate - (2 * 9.81 + 0.45 + 2.5)) <= sag.error < 0.1
    assert sag.sensitivity.total[2] <= 1e-6
    [predicted] = answer.predict([[1.5, 0.1 + 0.2, 9.81, 3], [1.5, 0.3, 9, 3]])
    assert abs(predicted.values[0] - (1.5 * 9.81 + 3.3)) <= predicted.errors[0]
    assert np.isnan(predicted.errors[1])  # no run says what another constant would do
    assert b"wind [m/s]" in plots.plot_sample(sample, "pairs", "svg")


@pytest.mark.parametrize("rate", [0.01, 3, 500])
def test_the_ticks_of_a_count_stay_where_its_points_are(rate):
    ticks, _ = canvas.level_ticks(space_of(1, POISSON | {"rate": rate}), 0)
    assert ticks[[0, -1]].tolist() == stats.poisson.ppf([0.02, 0.98], rate).tolist()
