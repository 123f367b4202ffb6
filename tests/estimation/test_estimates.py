import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

import equipoint
from benchmarks.integrands import FAMILIES, OF_NORMALS, draw
from equipoint.estimation import effort
from equipoint.surrogates.fitting import Effort
from tests.support.data import sample_of, sobol, space_of

MIXED = [
    {"low": 2, "high": 3},
    {"distribution": "normal"},
    {"distribution": "lognormal", "log_sd": 0.5},
    {"distribution": "gamma", "shape": 2},
    {"distribution": "integer", "low": 1, "high": 2},
    {"distribution": "categorical", "values": ["a", "b", "c"], "probabilities": [0.2, 0.3, 0.5]},
]


@pytest.fixture(scope="module")
def cube():
    return sample_of(128, 3)


def only(sample, values):
    answer = sample.estimate(values)
    return answer.results[0], " ".join(answer.warnings)


def covers(result, truth, within=np.inf):
    return abs(result.estimate - truth) <= result.error < within


def test_bounds_cover_and_are_narrow_on_every_family():
    rng, hits, widths = np.random.default_rng(5), [], []
    for family in FAMILIES:
        sample = sample_of(128, 4, {"distribution": "normal"} if family in OF_NORMALS else None)
        for _ in range(4):
            function, truth = draw(family, 4, "decaying", rng)
            result = only(sample, np.where(rng.random(128) < 0.05, np.nan, function(sample.unit)))[0]
            hits.append(covers(result, truth))
            widths.append(result.error / (1.96 * result.sd / 128**0.5))
    assert np.mean(hits) >= 0.93
    assert np.exp(np.mean(np.log(widths))) < 1 / 3


def test_failed_runs_are_made_up_for_under_any_distributions():
    sample = sample_of(128, variables=MIXED)
    x = sample.points.T
    values = x[0] * x[2] + x[1] ** 2 + x[3] * x[4] + np.array([0, 5, 1])[x[5].astype(int)]
    values[[3, 40, 41, 77, 100]] = np.nan
    result, warnings = only(sample, values)
    truth = 2.5 * np.exp(0.125) + 1 + 3 + 2
    assert covers(result, truth, within=abs(result.mean - truth) / 2)
    assert (result.missing, result.mean, warnings) == ([3, 40, 41, 77, 100], pytest.approx(np.nanmean(values)), "")


def test_failures_in_one_region_widen_the_bound_and_warn(cube):
    x = cube.points.T
    result, warnings = only(cube, np.where(x[0] > 0.85, np.nan, np.exp(3 * x[0]) + x[1]))
    truth = np.expm1(3) / 3 + 0.5
    assert covers(result, truth)
    assert abs(result.estimate - truth) < abs(result.mean - truth) / 5
    assert "not scattered" in warnings


def test_uneven_points_are_reweighted():
    sample = equipoint.import_sample(sobol(128, 2) ** 2)
    result, warnings = only(sample, np.exp(sample.points.sum(axis=1)))
    assert result.estimate == pytest.approx(np.expm1(1) ** 2, abs=0.01)
    assert "evenly" in warnings


def test_noise_gets_monte_carlos_bound(cube):
    result, warnings = only(cube, np.random.default_rng(0).normal(size=128))
    assert 0.9 < result.error / (1.96 / 128**0.5) < 1.4
    assert "r2" in warnings


@pytest.mark.parametrize("size", [1e-280, 1e280])
def test_the_answer_scales_with_the_results(cube, size):
    result = only(cube, size * np.exp(cube.points[:, 0]))[0]
    assert covers(result, size * np.expm1(1), within=1e-4 * size)


def test_values_that_support_no_bound_get_none(cube):
    heavy = np.exp(4 * space_of(3, {"distribution": "normal"}).transform(cube.unit).sum(axis=1))
    answer = cube.estimate({"flat": [0.1] * 128, "lost": [None] * 128, "heavy": heavy})
    assert [(result.name, result.error) for result in answer.results] == [
        ("flat", None),
        ("lost", None),
        ("heavy", None),
    ]
    assert [result.estimate for result in answer.results[:2]] == [0.1, None]
    assert len(answer.warnings) >= 3


def test_a_few_runs_get_students_bound():
    result = only(sample_of(4, 2), [1, 2, 3, 4])[0]
    assert (result.estimate, result.error, result.sensitivity) == (2.5, pytest.approx(2.0543, abs=1e-4), None)
    result = only(sample_of(1, 2), [7])[0]
    assert (result.estimate, result.error, result.sd) == (7, None, None)


def test_every_combination_of_levels_gives_the_exact_sum():
    sample = sample_of(50, variables=MIXED[4:])
    result = only(sample, sample.points[:, 0] * 10.0 ** sample.points[:, 1])[0]
    assert covers(result, 1.5 * 53.2, within=1e-12)


def test_noisy_repeats_at_a_level_are_not_exact():
    sample = sample_of(200, variables=MIXED[4:])
    result = only(sample, 1.0 * (np.random.default_rng(0).random(200) < 0.2))[0]
    assert covers(result, 0.2, within=0.1)
    assert result.error > 0.04


def test_ishigamis_shares_can_steer_an_extension():
    sample = sample_of(256, 3, {"low": -np.pi, "high": np.pi})
    x = sample.points.T
    shares = only(sample, np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2)[0].sensitivity
    assert shares.first == pytest.approx([0.3139, 0.4424, 0], abs=0.02)
    assert shares.total == pytest.approx([0.5576, 0.4424, 0.2437], abs=0.02)
    assert shares.r2 > 0.99
    assert equipoint.sample(extend=sample, n=260, importance=shares.total).points.shape == (260, 3)


def test_shares_of_correlated_variables():
    sample = sample_of(128, 3, {"distribution": "normal"}, [[1, 0.6, 0], [0.6, 1, 0], [0, 0, 1]])
    shares = only(sample, sample.points[:, 0] + sample.points[:, 2])[0].sensitivity
    assert shares.first == pytest.approx([0.5, 0.18, 0.5], abs=0.02)
    assert shares.total == pytest.approx([0.32, 0, 0.5], abs=0.03)


def test_variables_that_move_as_one():
    sample = sample_of(64, 2, {"distribution": "normal"}, [[1, 1], [1, 1]])
    assert covers(only(sample, sample.points.prod(axis=1))[0], 1, within=0.01)


def test_a_few_late_variables_are_found_among_many():
    sample = sample_of(256, 200)
    x = sample.points.T
    result = only(sample, np.exp(2 * x[150]) * x[199] + 0.02 * x.sum(axis=0))[0]
    assert covers(result, np.expm1(2) / 4 + 2, within=0.02)
    assert set(np.argsort(result.sensitivity.total)[-2:]) == {150, 199}


def test_rows_beyond_the_process_still_count(monkeypatch):
    monkeypatch.setattr(effort, "EFFORTS", [Effort(256, 128, 256)])
    sample = sample_of(2048, 2, {"distribution": "normal"})
    values = 1.0 * (sample.points.sum(axis=1) > 1)
    values[::37] = np.nan
    assert covers(only(sample, values)[0], ndtr(-(0.5**0.5)), within=0.015)


def test_too_many_outputs_to_fit_get_the_plain_mean(cube, monkeypatch):
    monkeypatch.setattr(effort, "SECONDS", 0)
    result, warnings = only(cube, cube.points[:, 0])
    assert result.estimate == result.mean
    assert covers(result, 0.5)
    assert "fewer" in warnings


def test_a_trained_set_keeps_its_plain_mean_where_that_is_better_than_the_fits():
    sample = equipoint.sample(d=2, n=120)
    result = sample.estimate(np.exp(sample.points.sum(axis=1))).results[0]
    assert abs(result.estimate - np.expm1(1) ** 2) < 1e-6 < result.error < 1e-4


def test_every_statistic_of_a_power_law():
    """The product of powers of lognormal variables is lognormal too."""
    sample = equipoint.sample(d=4, n=64, variables={"distribution": "lognormal", "log_sd": 0.2}, effort="quick")
    powers = np.array([3, -1, 0.5, 1])
    truth = stats.lognorm(0.2 * np.linalg.norm(powers))
    options = {"quantiles": [0.01, 0.5, 0.99], "above": [truth.ppf(0.999)], "below": [1, 0]}
    [result] = sample.estimate((sample.points**powers).prod(axis=1), **options).results
    assert covers(result, truth.mean(), within=1e-3)
    assert covers(result.spread, truth.std(), within=5e-3)
    assert all(covers(each, truth.ppf(each.level), within=0.02 * each.estimate) for each in result.quantiles)
    assert covers(result.above[0], 0.001, within=2e-4)
    assert [covers(each, truth.cdf(each.threshold), within=2e-3) for each in result.below] == [True, True]
    assert result.fit.r2 > 0.999999
    assert "logarithm" in result.fit.description


def test_a_margin_that_is_positive_in_every_run_can_still_fail():
    sample = equipoint.sample(d=3, n=64, variables={"distribution": "normal"}, effort="quick")
    x = sample.points.T
    margin = 3.1 - x[0] + 0.1 * np.sin(x[1] * x[2] / 2)
    assert margin.min() > 0
    probes = stats.norm.ppf(sobol(2**16, 2)).T
    truth = ndtr(-3.1 - 0.1 * np.sin(probes[0] * probes[1] / 2)).mean()
    assert covers(sample.estimate(margin, below=[0]).results[0].below[0], truth, within=truth)


def test_a_payoff_with_a_kink_along_a_ridge():
    sample = equipoint.sample(d=5, n=100, variables={"distribution": "normal"}, effort="quick")
    payoff = np.maximum(sample.points.sum(axis=1) / 5**0.5 - 0.5, 0)
    [result] = sample.estimate(payoff, quantiles=[0.3, 0.9], above=[0]).results
    assert covers(result, stats.norm.pdf(0.5) - 0.5 * ndtr(-0.5), within=1e-3)
    assert [each.estimate for each in result.quantiles] == [0, pytest.approx(stats.norm.ppf(0.9) - 0.5, abs=0.01)]
    assert covers(result.above[0], ndtr(-0.5), within=0.01)


def test_predictions_hold_their_bounds_and_have_none_outside_the_ranges(cube):
    def model(x):
        return np.sqrt(0.1 + x[:, 0]) * np.cos(3 * x[:, 1]) + np.abs(x[:, 2] - 0.4) ** 1.5

    answer, fresh = cube.estimate({"y": model(cube.points)}), np.random.default_rng(0).random((500, 3))
    [predicted] = answer.predict(fresh)
    assert np.mean(np.abs(predicted.values - model(fresh)) <= predicted.errors) >= 0.93
    assert np.median(predicted.errors) < 0.02
    assert np.isnan(answer.predict([[0.5, 0.5, 1.5], [0.5, 0.5, 0.5]])["y"].errors).tolist() == [True, False]


def test_shares_have_bounds_and_name_the_pair_that_interacts():
    sample = sample_of(200, 3, {"low": -np.pi, "high": np.pi})
    x = sample.points.T
    shares = only(sample, np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2)[0].sensitivity
    misses = np.abs(np.array([shares.first, shares.total]) - [[0.3139, 0.4424, 0], [0.5576, 0.4424, 0.2437]])
    assert (misses <= shares.error).all()
    assert max(shares.error) < 0.02
    [pair] = shares.pairs
    assert pair.variables == ["x1", "x3"]
    assert abs(pair.share - 0.2437) <= pair.error


def test_a_series_of_outputs_shares_a_few_fits(cube):
    times = np.linspace(0.1, 3, 40)
    series = cube.points[:, :1] * np.exp(-times * cube.points[:, 1:2]) + cube.points[:, 2:] * times
    series[5, 7] = np.nan
    results = cube.estimate(series).results
    assert [
        covers(each, -np.expm1(-t) / t / 2 + t / 2, within=1e-3) for each, t in zip(results, times, strict=True)
    ] == [True] * 40
    assert [each.missing for each in results[6:9]] == [[], [5], []]


def test_numeric_categories_may_be_listed_in_any_order():
    design = sample_of(24, variables=[{"distribution": "categorical", "values": [0.5, 0, 1]}, {}])
    result = design.estimate(design.points.sum(axis=1)).results[0]
    assert abs(result.estimate - 1) <= min(result.error, 1e-3)
