"""Estimates for constrained regions and tables refer to those, and so do their bounds and warnings."""

import io
import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, norm, qmc, rankdata

import equipoint
from equipoint.domains.data_set import DataSet
from equipoint.errors import InvalidInput
from equipoint.estimation.population.design import PopulationDesign
from equipoint.estimation.population.sources import TableSource
from equipoint.io.matching.samples import read_sample_results
from equipoint.variables import Space
from tests.support.populations import SIMPLEX, TRIANGLE, curved, drawn, in_region, of_table

NORMAL = {"distribution": "normal"}
DIE = {"distribution": "integer", "low": 1, "high": 6}
LABELS = {"distribution": "categorical", "values": ["a", "b", "c"]}


@pytest.fixture(autouse=True)
def few_probes(monkeypatch):
    monkeypatch.setattr("equipoint.estimation.population.sources.DRAWING_SECONDS", 0.05)


def stated(result):
    return [result, result.spread, *result.quantiles, *result.above]


def assert_hold(result, truths, within):
    for statistic, truth in zip(stated(result), truths, strict=True):
        assert abs(statistic.estimate - truth) <= statistic.error < within


def sums_of(values, weights, level, threshold):
    mean = np.average(values, weights=weights)
    sd = math.sqrt(np.average((values - mean) ** 2, weights=weights))
    quantile = np.quantile(values, level, method="inverted_cdf", weights=weights)
    return mean, sd, quantile, np.average(values > threshold, weights=weights)


def test_a_mixture_s_statistics_are_the_simplex_s(monkeypatch):
    monkeypatch.undo()
    sample = in_region(32, **SIMPLEX)
    answer = sample.estimate(sample.points[:, 0] + sample.points[:, 1], quantiles=[0.1], above=[0.9])
    share = beta(2, 1)
    assert_hold(answer.results[0], [share.mean(), share.std(), share.ppf(0.1), share.sf(0.9)], within=2e-3)
    assert answer.results[0].error < 1e-4
    assert answer.warnings == []


def test_correlated_and_unbounded_variables_are_taken_given_the_constraint():
    sample = in_region(64, variables=[NORMAL] * 2, correlation=[["x1", "x2", 0.8]], constraints=["x1 >= 0"])
    result = sample.estimate(sample.points[:, 1]).results[0]
    assert abs(result.estimate - 0.8 * 2 * norm.pdf(0)) <= result.error < 0.01


def test_the_error_of_few_probes_is_in_the_bounds(monkeypatch):
    monkeypatch.setattr("equipoint.estimation.population.sources.DRAWING_SECONDS", 0)
    d = 12
    sample = in_region(64, variables=[{}] * d, constraints=[" + ".join(f"x{j + 1}" for j in range(d)) + " == 1"])
    results = sample.estimate(sample.points**2, quantiles=[]).results
    errors = np.array([abs(each.estimate - 2 / (d * (d + 1))) for each in results])
    assert errors.max() > 1e-6  # while each fit is exact
    assert np.sum(errors <= [each.error for each in results]) >= d - 1


def test_few_combinations_of_levels_are_summed():
    sample = in_region(64, variables=[DIE] * 3, constraints=["x1 + x2 + x3 >= 12"])
    throws = np.indices((6, 6, 6)).reshape(3, -1).T + 1
    products = throws[throws.sum(axis=1) >= 12].prod(axis=1)
    result = sample.estimate(sample.points.prod(axis=1)).results[0]
    assert abs(result.estimate - products.mean()) <= result.error
    assert result.estimate == pytest.approx(products.mean(), rel=1e-9)


@pytest.mark.parametrize(("constraint", "has_bound"), [("x2 <= 0.5", False), ("abs(x1) <= 3", True)])
def test_a_heavy_tail_counts_unless_a_constraint_cuts_it(constraint, has_bound):
    variables = [{"distribution": "student-t", "df": 2}, {}]
    sample = in_region(64, variables=variables, constraints=[constraint, "x1 + x2 >= -2"])
    assert (sample.estimate(sample.points.sum(axis=1)).results[0].spread.error is not None) == has_bound


def test_runs_outside_inform_the_fit_and_are_left_out_of_the_mean():
    inside = drawn(32, **TRIANGLE)
    sample = equipoint.import_sample(np.vstack([1 - inside[:12], inside]), **TRIANGLE)
    answer = sample.estimate(sample.points[:, 0] * sample.points[:, 1])
    result, products = answer.results[0], inside[:, 0] * inside[:, 1]
    assert (result.mean, result.sd) == pytest.approx((products.mean(), products.std(ddof=1)))
    assert (result.fit.runs, result.missing) == (44, [])
    assert abs(result.estimate - 1 / 12) <= result.error < 1e-3
    [warning] = answer.warnings
    assert "outside the constrained region (12 of them)" in warning


def test_a_run_beyond_a_bound_is_outside_the_region():
    sample = equipoint.import_sample([[0.2, 0.3], [0.1, 0.9]], variables=[{}, {"high": 0.5}], constraints=["x1 <= x2"])
    assert sample.estimate([1, 9]).results[0].mean == 1


def test_runs_outside_that_mislead_the_fit_are_set_aside():
    inside = drawn(32, **TRIANGLE)
    sample = equipoint.import_sample(np.vstack([1 - inside[:12], inside]), **TRIANGLE)
    answer = sample.estimate(np.append(np.arange(12) ** 3, inside[:, 0] * inside[:, 1]))
    result = answer.results[0]
    assert (result.fit.runs, result.missing) == (32, [])
    assert abs(result.estimate - 1 / 12) <= result.error < 1e-3
    [warning] = answer.warnings
    assert "(12 of them) made the fit worse" in warning


def test_with_every_run_outside_there_is_no_mean_and_no_bound():
    sample = equipoint.import_sample(qmc.Sobol(3, rng=0).random(32), **SIMPLEX)
    answer = sample.estimate(sample.points[:, 0])
    assert (answer.results[0].mean, answer.results[0].error) == (None, None)
    assert answer.results[0].estimate == pytest.approx(1 / 3, abs=1e-3)
    assert "no finished run has inputs from the constrained region" in " ".join(answer.warnings)


def test_results_that_vary_only_outside_keep_the_mean_of_those_inside():
    inside = drawn(32, **TRIANGLE)
    sample = equipoint.import_sample(np.vstack([inside, 1 - inside[:12]]), **TRIANGLE)
    result = sample.estimate(np.maximum(sample.points[:, :2].sum(axis=1), 1)).results[0]
    assert (result.mean, result.sd) == (1, 0)
    assert result.error is None or abs(result.estimate - 1) <= result.error


PIECES = {"variables": [{}] * 2, "constraints": ["sin(4 * pi * x1) * sin(4 * pi * x2) >= 0.2"]}
NARROW = {"variables": [{"low": 0.5}, {"high": 0.1}, {}, {}], "constraints": ["x1 + x2 + x3 + x4 == 1", "x3 <= x4"]}
NO_C = {"variables": [{}, {}, LABELS], "constraints": ["x3 != 'c'", "x1 <= x2"]}


def imported(points, fields):
    labels = [each.get("values") for each in fields["variables"]]
    rows = [[names[int(x)] if names else x for names, x in zip(labels, row, strict=True)] for row in points.tolist()]
    return equipoint.import_sample(rows, **fields)


@pytest.mark.parametrize("fields", [SIMPLEX, PIECES, NARROW, NO_C])
def test_an_even_set_gets_no_warning(fields):
    sample = imported(drawn(128, **fields), fields)
    assert sample.estimate(sample.points[:, 0]).warnings == []


@pytest.mark.parametrize(
    ("fields", "kept", "named"),
    [
        (SIMPLEX, lambda x: x[:, 0] < 0.4, "x1 above 0.39"),
        (SIMPLEX, lambda x: np.linalg.norm(x - 1 / 3, axis=1) > 0.25, "inputs near"),
        (TRIANGLE, lambda x: (x[:, 0] < 0.3) | (x[:, 2] < 0.6), "a high x1 with a high x3"),
        (NO_C, lambda x: x[:, 2] == 0, "x3 = 'b', so no"),
    ],
)
def test_a_part_with_no_run_is_named(fields, kept, named):
    points = drawn(512, **fields)
    sample = imported(points[kept(points)][:128], fields)
    answer = sample.estimate(sample.points[:, 0])
    assert answer.results[0].error is None
    assert named in " ".join(answer.warnings)


def test_a_lopsided_import_is_made_up_for():
    points = np.random.default_rng(0).dirichlet([1.6, 1, 0.7], 200)
    answer = equipoint.import_sample(points, **SIMPLEX).estimate(points[:, 0])
    assert "do not follow the constrained region evenly" in " ".join(answer.warnings)
    assert answer.results[0].estimate == pytest.approx(1 / 3, abs=1e-3)


@pytest.mark.parametrize("constraints", [None, ["x1 <= 0.99"]])
def test_a_sum_that_no_constraint_states_points_to_constraints(constraints):
    points = drawn(40, **SIMPLEX)
    answer = equipoint.import_sample(points, constraints=constraints).estimate(points[:, 0])
    assert answer.results[0].error is None
    assert "x1, x2, x3 depend on each other" in answer.warnings[0]
    assert "`constraints`" in answer.warnings[0]


@pytest.mark.parametrize("is_table", [False, True])
def test_a_part_s_shares_are_for_the_others_in_proportion(is_table):
    """On a simplex, x1 is independent of the others' proportions. Moving x2 dilutes x1 by 1 - x2."""
    fields = {"variables": [{}] * 5, "constraints": ["x1 + x2 + x3 + x4 == 1"]}
    sample = of_table(drawn(4_096, **fields), 64) if is_table else in_region(64, **fields)
    shares = sample.estimate(sample.points[:, 0]).results[0].sensitivity
    diluted = beta(1, 2).moment(2)
    for found, truths in ((shares.first, [1, *[1 / 9] * 3, 0]), (shares.total, [1, *[diluted] * 3, 0])):
        assert np.all(np.abs(np.subtract(found, truths)) <= shares.error)
    assert max(shares.error[1:]) < 0.1


def test_shares_under_an_inequality():
    """Given x2, x1 is uniform up to 1 - x2, which leaves 3/4 of its variance."""
    sample = in_region(32, **TRIANGLE)
    shares = sample.estimate(sample.points[:, 0]).results[0].sensitivity
    assert shares.first == pytest.approx([1, 1 / 4, 0], abs=0.01)
    assert np.all(np.abs(np.subtract(shares.total, [3 / 4, 0, 0])) <= shares.error)
    assert max(shares.error) < 0.25


def test_moves_keep_every_tie():
    fields = {"variables": [{}] * 5, "constraints": ["x1 + x2 + x3 + x4 == 1", "2 * x1 + x2 - x5 == 0.2"]}
    sample = in_region(32, **fields)
    design = PopulationDesign(sample.population)
    for j in range(5):
        moved = design.moved(sample.points, j, sample.points[::-1, j])
        assert np.array_equal(moved[:, j], sample.points[::-1, j])
        assert all(tie.holds_as_rounded(moved.T).all() for tie in sample.population.comparisons)


def test_a_prediction_outside_the_region_has_no_bound():
    sample = in_region(32, **SIMPLEX)
    answer = sample.estimate(sample.points[:, 0] * sample.points[:, 1])
    file = io.BytesIO()
    answer.save(file)
    for each in (answer, equipoint.Estimates.load(io.BytesIO(file.getvalue()))):
        [predicted] = each.predict([[0.2, 0.3, 0.5], [0.2, 0.3, 0.6]])
        assert abs(predicted.values[0] - 0.06) <= predicted.errors[0] < 1e-6
        assert np.isnan(predicted.errors[1])


@pytest.mark.parametrize("rows", [3_000, 40_000])
def test_a_table_s_statistics_and_predictions(rows):
    table, weights = curved(rows), np.random.default_rng(1).uniform(size=rows)
    values = table[:, 1] + table[:, 0] * table[:, 2]
    sample = of_table(table, 100, weights)
    answer = sample.estimate(values[sample.rows], quantiles=[0.9], above=[3])
    assert_hold(answer.results[0], sums_of(values, weights, 0.9, 3), within=0.05)
    assert answer.results[0].estimate == pytest.approx(np.average(values, weights=weights), abs=1e-9)

    file = io.BytesIO()
    answer.save(file)
    assert len(file.getvalue()) < 1e6
    places = np.vstack([[[0, 1.5, 1], [1, 0.3, 1]], curved(100, seed=5)])  # the first two lie off the curve
    [ours], [loaded] = (
        each.predict(places) for each in (answer, equipoint.Estimates.load(io.BytesIO(file.getvalue())))
    )
    assert np.isnan(ours.errors[:2]).all()
    assert np.mean(np.isnan(ours.errors[2:])) < 0.1
    np.testing.assert_allclose(loaded.errors, ours.errors, atol=1e-9)


def test_a_table_with_every_row_run_is_exact():
    rng = np.random.default_rng(0)
    table, weights, values = curved(40), rng.lognormal(size=40), rng.normal(size=40)
    sample = of_table(table, rng.permutation(40), weights)
    answer = sample.estimate(values[sample.rows], quantiles=[0.3], above=[0.5])
    assert_hold(answer.results[0], sums_of(values, weights, 0.3, 0.5), within=1e-13)
    assert answer.results[0].fit.runs == 40


def test_the_rows_that_were_run_count_as_known():
    rng = np.random.default_rng(0)
    table, weights, values = curved(100), rng.lognormal(0, 2, size=100), rng.normal(size=100)
    sample = of_table(table, np.argsort(weights)[20:], weights)
    answer = sample.estimate(values[sample.rows], quantiles=[])
    assert_hold(answer.results[0], sums_of(values, weights, 0.5, 0)[:2], within=0.02)
    assert "weigh far more than one run" in " ".join(answer.warnings)


def test_a_large_table_s_parts_keep_its_moments_and_its_strays():
    table = curved(60_000)
    table[7, 2] = 1e4
    parts = TableSource(DataSet(Space.of(3), table)).parts(2**13)
    assert len(parts) > 1
    for part in parts:
        assert 7 in part.numbers
        assert part.shares @ part.points**2 == pytest.approx(np.mean(table**2, axis=0), rel=1e-3)


@pytest.mark.parametrize(("count", "effect"), [(4, "each `error` is wider"), (200, "no `error` can be given")])
def test_a_table_s_label_with_no_run(count, effect):
    frame = pd.DataFrame(curved(2_000), columns=["u", "v", "w"]).assign(kind=["rare"] * count + ["a"] * (2_000 - count))
    sample = of_table(frame, np.arange(1_000, 1_200))
    answer = sample.estimate(sample.points[:, 0])
    assert f"kind = 'rare', so {effect}" in " ".join(answer.warnings)
    assert np.isnan(answer.predict(frame.iloc[[0, 1_000]])[0].errors).tolist() == [True, False]


def test_an_exact_fit_to_repeated_values_does_not_vouch_for_the_tail():
    """Every run has a count of 14 or less, where the output is a plane. Beyond that it bends."""
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.geometric(0.25, 4_000), rng.uniform(size=4_000)])
    values = table.sum(axis=1) + 0.2 * np.maximum(table[:, 0] - 14, 0)
    sample = of_table(table, np.flatnonzero(table[:, 0] <= 14)[:200])
    answer = sample.estimate(values[sample.rows], quantiles=[])
    assert answer.results[0].fit.rmse < 1e-9
    assert_hold(answer.results[0], [values.mean(), values.std()], within=0.5)


def test_a_table_s_outliers_are_named_and_allowed_for():
    table = np.random.default_rng(0).normal(size=(5_000, 2))
    table[-1, 1] = 25
    values = np.sin(table[:, 0]) + np.logaddexp(0, table[:, 1]) ** 1.5
    sample = of_table(table, np.arange(100))
    answer = sample.estimate(values[sample.rows])
    assert "far beyond every run in x2," in " ".join(answer.warnings)
    assert abs(answer.results[0].spread.estimate - values.std()) <= answer.results[0].spread.error


THINNED = of_table(curved(500), np.random.default_rng(0).permutation(500)[:20])
RESULTS = pd.DataFrame({"y": THINNED.points[:, 0] + 7}, index=THINNED.rows)


@pytest.mark.parametrize(
    "given",
    [
        RESULTS,
        RESULTS.sort_index(),
        RESULTS.sort_index().to_csv().encode(),
        RESULTS.sort_index().reset_index(names="row"),
        RESULTS.set_axis(THINNED.rows + 1).sort_index().reset_index(names="row"),
        RESULTS.assign(run=range(1, 21)).sort_index().reset_index(drop=True),
        RESULTS.reset_index(drop=True).sort_values("y"),
    ],
)
def test_results_are_matched_by_the_table_s_row_numbers_or_by_run(given):
    runs = read_sample_results(given, THINNED)
    assert runs.matched_by == "run"
    assert runs.outputs["y"] == pytest.approx(RESULTS["y"].to_numpy())


def test_a_row_left_out_has_failed_and_one_that_was_not_picked_is_refused():
    assert np.flatnonzero(np.isnan(read_sample_results(RESULTS.iloc[1:], THINNED).outputs["y"])).tolist() == [0]
    with pytest.raises(InvalidInput, match="does not number the 20 runs"):
        read_sample_results(RESULTS.set_axis(THINNED.rows + 1_000).sort_index(), THINNED)


def test_an_index_that_could_be_rows_or_runs_is_refused():
    sample = of_table(curved(20), np.random.default_rng(0).permutation(20))
    results = pd.DataFrame({"y": np.arange(20.0) / 3}, index=sample.rows)
    assert read_sample_results(results, sample).outputs["y"].tolist() == results["y"].tolist()
    with pytest.raises(InvalidInput, match="name it `row`"):
        read_sample_results(results.iloc[::-1], sample)


def test_another_mixture_s_results_are_refused():
    theirs = drawn(64, seed=1, **SIMPLEX)
    with pytest.raises(InvalidInput, match="spread like inputs"):
        read_sample_results(np.column_stack([theirs, np.exp(4 * theirs[:, 0])]), in_region(64, **SIMPLEX))


def test_closely_related_results_are_not_taken_for_a_region_s_inputs():
    """Each is spread like an input, but no two inputs move together as these do."""
    sample = in_region(128, variables=[{}] * 3, constraints=["x1 <= x2 + 0.9"])
    a, b = ((rankdata(sample.points @ weights) - 0.5) / 128 for weights in ([1, 1, 1], [1.2, 1, 0.8]))
    results = {"a": a, "b": b, "c": np.exp(5 * a)}
    assert list(read_sample_results(results, sample).outputs) == ["a", "b", "c"]


def test_trained_sets_get_bounds_and_no_warning():
    """Training leaves wider ends than in the cube, and puts points on the walls."""
    parts = equipoint.sample(d=6, n=30, constraints=["x1 + x2 + x3 + x4 + x5 + x6 == 1"], effort="quick")
    answer = parts.estimate(parts.points[:, 0] ** 2, quantiles=[])
    assert answer.warnings == []
    assert abs(answer.results[0].estimate - 1 / 21) <= answer.results[0].error < 1e-3

    table = curved(2_000)
    chosen = equipoint.thin(table, n=40, effort="quick")
    answer = chosen.estimate(pd.Series(table[:, 1] * table[:, 2]).iloc[chosen.rows].sort_index(), quantiles=[])
    assert answer.warnings == []
    assert abs(answer.results[0].estimate - np.mean(table[:, 1] * table[:, 2])) <= answer.results[0].error < 1e-3
