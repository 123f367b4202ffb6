"""Results that tempt a fit into a confident wrong answer. Each gets a bound that holds, or a warning and none."""

import json
import math
from itertools import product

import numpy as np
import pytest
from scipy.stats import norm, qmc, truncnorm

import equipoint
from tests.support.data import sample_of, sobol

pytestmark = pytest.mark.filterwarnings("error")

NORMAL = {"distribution": "normal"}
DIE = {"distribution": "integer", "low": 1, "high": 6}


def statistics_of(result):
    return [result, result.spread, *result.quantiles, *result.above, *result.below]


def holds(statistic, truth, within=np.inf):
    return abs(statistic.estimate - truth) <= statistic.error < within


def assert_unbounded(sample, values, named):
    answer = sample.estimate(values, above=[0.7], below=[0.7])
    assert {each.error for each in statistics_of(answer.results[0])} == {None}
    assert named in " ".join(answer.warnings)
    return answer


def test_a_rare_level_that_no_run_has_is_named():
    rare = {"distribution": "categorical", "values": [0, 1000], "probabilities": [0.996, 0.004]}
    sample = equipoint.sample(n=100, variables=[{}, rare], effort="quick")
    assert "x2 = 1000" in " ".join(sample.warnings)
    assert_unbounded(sample, sample.points.sum(axis=1), "x2 = 1000")


def test_a_label_that_an_import_lacks_is_named():
    rows = [[x, "abcd"[k % 4]] for k, x in enumerate(sobol(40, 1)[:, 0])]
    sample = equipoint.import_sample(rows, variables=[{}, {"distribution": "categorical", "values": list("abcde")}])
    assert "x2 = 'e'" in " ".join(sample.warnings)
    answer = assert_unbounded(sample, sample.points[:, 0], "x2 = 'e'")
    assert np.isnan(answer.predict([[rows[0][0], "a"], [rows[0][0], "e"]])[0].errors).tolist() == [False, True]


def one_at_a_time(d, steps):
    return np.vstack([np.where(np.arange(d) == j, np.linspace(0, 1, steps)[:, None], 0.5) for j in range(d)])


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        (np.random.default_rng(15).random((20, 2)), "x1 above 0.78"),
        (list(product([0.25, 0.75], repeat=5)), "x1 below 0.25"),
        (list(product([0, 1], repeat=3)), "x1 between 0 and 1"),
        (list(product(np.linspace(0, 1, 5), repeat=2)), "x1 between 0 and 0.25"),
        (sobol(40, 2) * [1, 0] + [0, 0.5], "x2 above 0.5"),
        (sobol(128, 2)[sobol(128, 2).sum(axis=1) < 1.2], "a high x1 with a high x2"),
        (one_at_a_time(3, 30), "x1 with a"),
        (np.random.default_rng(0).dirichlet([1] * 3, 40), "depend on each other"),
        (np.random.default_rng(0).dirichlet([1] * 5, 12), "depend on each other"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_perfect_fit_says_nothing_of_where_no_run_is(rows, named):
    sample = equipoint.import_sample(np.array(rows, float))
    shares = assert_unbounded(sample, sample.points[:, 0] + 2 * sample.points[:, 1], named).results[0].sensitivity
    assert shares is None or shares.error is None


@pytest.mark.parametrize(
    "variable", [{"distribution": "gamma", "shape": 0.002}, {"distribution": "beta", "alpha": 5, "beta": 0.002}]
)
def test_a_thin_tail_that_holds_the_variance_rules_out_bounds(variable):
    sample = equipoint.sample(n=20, variables=[variable, {}], effort="quick")
    assert_unbounded(sample, sample.points[:, 0] / 0.002 + sample.points[:, 1], "no finished run has x1")


def test_an_end_that_chance_leaves_empty_widens_every_bound():
    sample = equipoint.import_sample(sobol(32, 2) * [0.9, 1])
    answer = sample.estimate(sample.points[:, 1], above=[1])
    probes = sobol(2**14, 2)
    truth = probes[:, 1] + 50 * np.maximum(probes[:, 0] - 0.9, 0)
    truths = [truth.mean(), truth.std(), *np.quantile(truth, [0.05, 0.5, 0.95]), np.mean(truth > 1)]
    assert all(map(holds, statistics_of(answer.results[0]), truths))
    assert "x1 above 0.8" in " ".join(answer.warnings)


def test_ordinary_random_imports_keep_useful_bounds():
    rng, widths = np.random.default_rng(0), []
    for _ in range(8):
        sample = equipoint.import_sample(rng.random((100, 3)))
        result = sample.estimate(np.exp(sample.points.sum(axis=1))).results[0]
        assert holds(result, np.expm1(1) ** 3)
        widths.append(result.error / (1.96 * result.sd / 10))
    assert np.median(widths) < 0.1


def test_a_kink_that_few_runs_pass_is_bounded():
    mean, hits = norm.pdf(1) - norm.sf(1), []
    sd = np.sqrt(2 * norm.sf(1) - norm.pdf(1) - mean**2)
    for seed in range(20):
        points = norm.ppf(qmc.LatinHypercube(2, rng=seed).random(48))
        sample = equipoint.import_sample(points, variables=NORMAL)
        result = sample.estimate(np.maximum(points.sum(axis=1) / 2**0.5 - 1, 0)).results[0]
        hits += [holds(each, truth) for each, truth in ((result, mean), (result.spread, sd)) if each.error]
    assert len(hits) > 24
    assert np.mean(hits) >= 0.9


def test_a_rare_flag_is_bounded_as_a_mean_and_as_a_probability():
    for seed in range(6):
        sample = equipoint.import_sample(sobol(64, 2, seed))
        result = sample.estimate(1.0 * (sample.points.sum(axis=1) > 1.7), above=[0]).results[0]
        assert holds(result, 0.045, within=0.5)
        assert holds(result.above[0], 0.045, within=0.15)


@pytest.mark.parametrize(
    "model",
    [
        lambda x: np.floor(5 * x.prod(axis=1)),
        lambda x: 1.0 * (x[:, 0] + x[:, 1] > 1.1),
        lambda x: np.exp(x[:, 0] + x[:, 2]) * (x[:, 0] < 0.6) * (x[:, 1] < 0.5),
        lambda x: np.maximum(np.sin(9 * x[:, 0]) * np.cos(7 * x[:, 1]) + x[:, 2] - 0.8, 0),
    ],
    ids=["counts", "flag", "jump", "rough kink"],
)
@pytest.mark.parametrize("failed", [0, 3])
def test_clipping_a_poor_fit_leaves_the_mean_unbiased(model, failed):
    sample, truth = sample_of(128, 3), model(sobol(2**16, 3))
    values = np.where(np.arange(128) < failed, np.nan, model(sample.points))
    result = sample.estimate(values).results[0]
    assert holds(result, truth.mean())
    assert holds(result.spread, truth.std())
    assert abs(result.estimate - truth.mean()) < truth.std() / np.sqrt(128)


def test_a_few_events_of_any_size_give_the_plain_mean_and_no_bound():
    sample = sample_of(128, 5)
    values = np.exp(12 * sample.points[:, 2:].sum(axis=1)) * (sample.points[:, :2].max(axis=1) < 0.18)
    result = sample.estimate(values).results[0]
    assert 2 < np.count_nonzero(values) < 6
    assert result.estimate == pytest.approx(values.mean())
    assert result.error is None


def test_failures_between_finished_runs_leave_a_narrow_bound():
    sample = sample_of(256, 4)
    values = np.exp(sample.points[:, 0]) + sample.points[:, 1]
    by_first = np.argsort(sample.points[:, 0])
    values[by_first[192::4]] = np.nan
    answer = sample.estimate(values)
    assert "not scattered" in " ".join(answer.warnings)
    assert holds(answer.results[0], np.e - 0.5, within=0.04)


def test_a_listed_number_that_no_run_has_is_named():
    variable = {"distribution": "categorical", "values": list(range(12))}
    rows = [[x, [*range(5), *range(6, 12)][k % 11]] for k, x in enumerate(sobol(32, 1)[:, 0])]
    sample = equipoint.import_sample(rows, variables=[{}, variable])
    assert_unbounded(sample, sample.points[:, 0], "x2 = 5")


def test_a_pole_leaves_the_spread_unbounded_though_the_fit_is_good():
    sample = sample_of(128, 2)
    answer = sample.estimate(np.tan(np.pi * (sample.points[:, 0] - 0.5)) * (1 + sample.points[:, 1]))
    assert answer.results[0].spread.error is None
    assert "dominate" in " ".join(answer.warnings)


def corner_peak(d, gap, seed):
    """Its estimates from 64 runs, and its true mean, which is a d-th difference."""
    sample = equipoint.import_sample(sobol(64, d, seed))
    truth = sum((-1) ** k * math.comb(d, k) / (gap + k) for k in range(d + 1)) / math.factorial(d)
    return sample.estimate((gap + sample.points.sum(axis=1)) ** -(d + 1.0)), truth


def test_a_peak_that_no_run_has_climbed_is_within_the_bound():
    answer, truth = corner_peak(5, 0.4, seed=2)
    assert holds(answer.results[0], truth, within=truth / 2)


def test_a_close_fit_cannot_bound_a_peak_that_holds_most_of_the_mean():
    answer, _ = corner_peak(2, 0.05, seed=3)
    assert answer.results[0].fit.r2 > 0.999
    assert answer.results[0].error is None
    assert "dominate" in " ".join(answer.warnings)


def test_a_fit_that_explodes_far_out_gives_way_to_another():
    sample = equipoint.import_sample(norm.ppf(sobol(64, 2, 2)), variables=NORMAL)
    result = sample.estimate(np.exp(sample.points[:, 0] + np.sin(sample.points.prod(axis=1)) / 2)).results[0]
    assert holds(result, 1.722, within=1)


def test_a_jump_that_a_ridge_takes_for_a_ramp_is_within_the_bound_on_the_mean():
    sample = equipoint.import_sample(sobol(64, 2, seed=6))
    a, b = sample.points.T
    result = sample.estimate(a**2 + b / 2 + 0.7 * (b - a / 3 > 0.55)).results[0]
    assert holds(result, 1 / 3 + 1 / 4 + 0.7 * (0.45 - 1 / 6), within=0.05)


def test_the_spread_of_a_skewed_output_is_within_the_bound_though_the_fit_is_close():
    sample = equipoint.import_sample(sobol(32, 5, seed=3))
    result = sample.estimate(5 - (0.1 + sample.points.mean(axis=1)) ** -2).results[0]
    assert holds(result.spread, 1.918, within=1)


@pytest.mark.parametrize("seed", range(1, 4))
def test_shares_of_a_variance_that_lies_far_out_hold_or_have_no_bound(seed):
    sample = equipoint.import_sample(norm.ppf(sobol(64, 2, seed)), variables=NORMAL)
    answer = sample.estimate(np.exp(sample.points[:, 0] + np.sin(sample.points.prod(axis=1)) / 2))
    shares = answer.results[0].sensitivity
    assert shares.total[0] == pytest.approx(0.984, abs=0.05)
    if shares.error is None:
        assert "`sensitivity`" in " ".join(answer.warnings)
    else:
        assert np.all(np.abs(np.subtract(shares.total, [0.984, 0.146])) <= shares.error)


def test_an_exact_fit_keeps_its_narrow_bound_far_beyond_the_results():
    sample = equipoint.import_sample(norm.ppf(sobol(40, 2)), variables=NORMAL)
    assert holds(sample.estimate(sample.points[:, 0] ** 4 + sample.points[:, 1]).results[0], 3, within=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_margin_that_is_positive_in_every_run_keeps_its_long_tail(seed):
    load = {"distribution": "normal", "mean": 1, "sd": 0.2}
    height = {"distribution": "normal", "mean": 1, "sd": 0.15, "low": 0.4}
    sample = equipoint.sample(n=64, variables=[load, height], seed=seed, effort="quick")
    sags = sample.points[:, 0] / sample.points[:, 1] ** 3
    limit, mean_sag = 1.2 * sags.max(), truncnorm(-4, np.inf, 1, 0.15).expect(lambda height: height**-3)
    assert holds(sample.estimate(limit - sags).results[0], limit - mean_sag, within=2e-3)


def test_clustered_failures_are_named():
    sample = sample_of(128, 2)
    values = sample.points[:, 0] * sample.points[:, 1] ** 2
    assert_unbounded(sample, np.where(values > 0.5, values, np.nan), "not scattered")


def test_a_model_may_change_where_its_runs_fail():
    sample = sample_of(64, 2, NORMAL)
    total = sample.points.sum(axis=1)
    result = sample.estimate(np.where(total > 1.8, np.nan, total)).results[0]
    assert holds(result, 0.341, within=1)  # of total + 5 max(total - 1.8, 0)


def test_the_first_stage_alone_gives_an_estimate():
    sample = equipoint.sample(d=2, n=48, effort="quick", adaptive={"first": 32, "step": 16})
    assert holds(sample.estimate(sample.points[:32].prod(axis=1)).results[0], 0.25, within=1e-3)


def test_results_that_tie_at_a_threshold_are_neither_above_nor_below():
    sample = sample_of(64, 3, DIE)
    result = sample.estimate(sample.points.sum(axis=1) / 10, above=[1], below=[1], quantiles=[0.3, 0.5]).results[0]
    assert holds(result.above[0], 0.5, within=0.005)
    assert holds(result.below[0], 0.375, within=0.005)
    assert holds(result.quantiles[0], 0.9, within=1e-6)
    assert holds(result.quantiles[1], 1.0)
    assert holds(result.quantiles[1], 1.1)


def test_thresholds_at_the_limits_of_clipped_results():
    sample = sample_of(64, 2)
    result = sample.estimate(sample.points.sum(axis=1).clip(0.5, 1.5), above=[0.5, 1.5], below=[0.5, 1.5]).results[0]
    assert all(holds(*pair, 0.005) for pair in zip(result.above + result.below, [0.875, 0, 0, 0.875], strict=True))


SHAPES = {
    "smooth": lambda x: 1e-200 * np.exp(3 * x.sum(axis=1)),
    "flag": lambda x: 1.0 * (x.sum(axis=1) > 1.3),
    "steps": lambda x: np.round(3 * x[:, 0]) / 10,
    "sentinel": lambda x: np.where(np.arange(len(x)) == 0, 1e30, x.prod(axis=1)),
    "noise": lambda x: np.random.default_rng(0).standard_cauchy(len(x)),
}


@pytest.mark.parametrize("n", [1, 2, 9, 10, 40])
def test_answers_are_always_well_formed(n):
    sample = sample_of(n, 2)
    levels, thresholds = [1e-12, 0.04, 0.05, 0.051, 0.5, 0.97, 0.971], [-1e308, 0, 0.1, 1, 1e308]
    results = {name: shape(sample.points) for name, shape in SHAPES.items()}
    answer = sample.estimate(results, quantiles=levels, above=thresholds, below=thresholds)
    json.dumps(answer.model_dump(), allow_nan=False)
    for result in answer.results:
        assert np.all(np.diff([each.estimate for each in result.quantiles]) >= 0)
        assert all(0 <= each.estimate <= 1 for each in result.above + result.below)
        assert result.quantiles[0].error is None
        assert result.name in " ".join(answer.warnings)
    assert not any(np.isinf(each[1:]).any() for each in answer.predict([[0.5, 0.5], [1e300, 0]]))


def test_ties_among_discrete_results_are_not_taken_for_a_limit():
    for seed in range(4):
        sample = equipoint.import_sample(
            np.round(sobol(40, 8, seed)), variables={"distribution": "integer", "low": 0, "high": 1}
        )
        assert holds(sample.estimate(sample.points.sum(axis=1)).results[0].spread, 2**0.5, within=0.01)


@pytest.mark.parametrize(
    ("variable", "model", "truth"),
    [
        ({"low": 1e200, "high": 3e200}, lambda x: x / 1e200, 2),
        (NORMAL | {"sd": 1e-200}, lambda x: x * 1e200, 0),
        ({"distribution": "log-uniform", "low": 1e-200, "high": 1e200}, lambda x: np.log10(x) / 200, 0),
        ({"distribution": "integer", "low": 0, "high": 2**50}, lambda x: x / 2**50, 0.5),
    ],
)
def test_variables_of_extreme_size(variable, model, truth):
    sample = sample_of(48, variables=[variable, {}])
    result = sample.estimate(model(sample.points[:, 0]) + sample.points[:, 1] ** 2).results[0]
    assert holds(result, truth + 1 / 3, within=0.1)


def test_random_imports_of_many_variables_keep_a_bound():
    sample = equipoint.import_sample(np.random.default_rng(0).random((64, 60)))
    result = sample.estimate(sample.points[:, 0] * sample.points[:, 1]).results[0]
    assert holds(result, 0.25, within=0.1)


@pytest.mark.parametrize(("n", "d"), [(14, 3), (40, 20)])
def test_predictions_from_few_runs_for_each_variable_are_bounded(n, d):
    def model(x):
        return np.exp(2 * x[:, 0] * x[:, 1]) + np.sin(4 * x[:, 2]) + x.sum(axis=1)

    probes, hits = sobol(128, d), []
    for seed in range(4):
        sample = equipoint.import_sample(qmc.LatinHypercube(d, rng=seed).random(n))
        [predicted] = sample.estimate(model(sample.points)).predict(probes)
        hits.append(np.abs(predicted.values - model(probes)) <= predicted.errors)
    assert np.mean(hits) >= 0.9
