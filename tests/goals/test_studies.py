"""Whole studies, on models whose truth is known in closed form."""

from unittest.mock import Mock

import numpy as np
import pytest
from scipy import stats

from equipoint.estimation import EstimateOptions
from equipoint.goals import Goal, choosing
from equipoint.goals.assessment import assess, progress_of
from equipoint.goals.choosing import next_runs
from tests.support.goals import NORMAL, finish, grown, started, until_met


def test_a_mean_is_met_by_extending_the_even_set():
    goal = Goal(tolerance=0.001)
    runs, progress = until_met(started(d=2, n=12), goal, lambda x: np.exp(x.sum(axis=1)))
    assert progress.met
    assert runs.even.all()
    assert len(runs.points) > 12
    assert abs(progress.estimate - (np.e - 1) ** 2) <= progress.error


@pytest.mark.parametrize("goal", [Goal(above=np.exp(4.5)), Goal(below=np.exp(-4.5))])
def test_a_probability_of_three_in_a_million_is_met(goal):
    runs, progress = until_met(started(d=4, variables=NORMAL), goal, lambda x: np.exp(x.sum(axis=1) / 2))
    assert progress.met
    assert len(runs.points) <= 64
    assert abs(progress.estimate - stats.norm.sf(4.5)) <= progress.error


def test_a_second_way_to_fail_is_found_though_the_first_runs_fit_a_plane():
    def margin(x):
        return np.minimum(3.1 - x[:, 0], 8 * (3.2 + x[:, 1]))

    first = finish(started(d=2, variables=NORMAL, seed=3), margin)
    assert np.array_equal(first.outputs["y"], 3.1 - first.points[:, 0])
    assert not progress_of(first, Goal(below=0)).met
    _, progress = until_met(first, Goal(below=0), margin, most=160)  # its steep side can pass for a jump
    assert progress.met
    assert progress.estimate == pytest.approx(1 - stats.norm.cdf(3.1) * stats.norm.cdf(3.2), rel=0.05)


@pytest.mark.parametrize("level", [1e-4, 0.5, 0.99])
def test_a_quantile_of_correlated_variables_is_met(level):
    runs = started(d=2, variables=NORMAL, correlation=[["x1", "x2", 0.6]])
    _, progress = until_met(runs, Goal(quantile=level, tolerance=0.02), lambda x: np.exp(x.sum(axis=1) / 4))
    assert progress.met
    assert abs(progress.estimate - np.exp(3.2**0.5 / 4 * stats.norm.ppf(level))) <= progress.error


def test_discrete_variables_and_labels_are_steered():
    variables = [
        {"distribution": "categorical", "values": ["a", "b", "c"], "probabilities": [0.6, 0.3, 0.1]},
        {"distribution": "integer", "low": 1, "high": 4},
        NORMAL,
    ]
    shifts = np.array([0, -1, 0.8])
    runs, progress = until_met(
        started(variables=variables), Goal(above=4.5), lambda x: shifts[x[:, 0].astype(int)] + x[:, 1] / 4 + x[:, 2]
    )
    truth = [0.6, 0.3, 0.1] @ stats.norm.sf(4.5 - shifts[:, None] - np.arange(1, 5) / 4).mean(axis=1)
    assert progress.met
    assert progress.estimate == pytest.approx(truth, rel=0.05)
    assert set(runs.points[:, 1]) == {1, 2, 3, 4}


def test_steered_runs_bias_no_statistic_and_raise_no_warning():
    def model(x):
        return np.exp(x[:, 0] / 3) + np.abs(x[:, 1]) / 2 + x[:, 2] / 4

    goal = Goal(above=4)
    runs = grown(started(d=3, variables=NORMAL), goal, model, batches=5)
    assert runs.outputs["y"].mean() > 2.5  # where the truth is 1.46
    estimates, _, progress = assess(runs, goal, EstimateOptions(above=[2]))
    [result] = estimates.results
    truth = model(stats.norm.ppf(stats.qmc.Sobol(3, rng=1).random(2**18)))
    pairs = [(result, truth.mean()), (result.spread, truth.std()), (result.above[0], np.mean(truth > 2))]
    pairs += [(each, np.quantile(truth, each.level)) for each in result.quantiles]
    for statistic, true in pairs:
        assert abs(statistic.estimate - true) <= statistic.error < 0.5 * true
    assert result.mean == pytest.approx(runs.outputs["y"][runs.even].mean())
    assert estimates.warnings == []
    assert (result.above[1].threshold, result.above[1].estimate) == (4, progress.estimate)
    assert progress == progress_of(runs, goal)


def test_a_threshold_out_of_reach_is_never_met():
    goal = Goal(above=5)
    progress = progress_of(grown(started(d=2), goal, lambda x: x.sum(axis=1), batches=2), goal)
    assert (progress.estimate, progress.met) == (0, False)


def test_an_even_set_is_extended_with_the_importance_that_it_has_shown(monkeypatch):
    monkeypatch.setattr(choosing, "train", train := Mock(wraps=choosing.train))
    runs = finish(started(d=6, n=32), lambda x: np.abs(x[:, 5] - 0.4) * (1 + x[:, 4]) + x[:, 4])
    assert next_runs(runs, None, 32).even.all()
    importance = train.call_args.args[0].recipe.importance
    assert importance[4] > importance[5] > 3 * max(importance[:4])


def test_a_quantile_of_counts_is_a_count_and_one_at_a_limit_stays_within_it():
    runs = started(n=48, d=2, variables=NORMAL)
    counts = finish(runs, lambda x: np.floor(x.sum(axis=1)))
    assert progress_of(counts, Goal(quantile=0.85)).estimate == 1
    clipped = finish(runs, lambda x: np.maximum(x.sum(axis=1) - 1, 0))
    assert progress_of(clipped, Goal(quantile=0.3)).estimate == 0


def test_a_margin_is_fitted_apart_from_its_capacity():
    """Its demand is a product of powers, which is exact on logarithmic scales once the capacity is taken away."""
    runs = started(d=5, variables={"distribution": "lognormal", "log_sd": 0.2})
    runs = finish(runs, lambda x: x[:, 0] - 0.3 * x[:, 1] ** 2 * x[:, 2] / (x[:, 3] * x[:, 4] ** 0.5))
    truth = stats.norm.cdf(np.log(0.3) / (0.2 * 7.25**0.5))
    assert progress_of(runs, Goal(below=0)).estimate == pytest.approx(truth, rel=0.005)


def test_a_result_of_pass_or_fail_is_steered_by_its_sides():
    goal = Goal(above=0.5)
    runs = grown(started(d=2, variables=NORMAL), goal, lambda x: 1.0 * (x[:, 0] + 0.3 * x[:, 1] ** 2 > 2.2), batches=7)
    truth, progress = stats.norm.expect(lambda x: stats.norm.sf(2.2 - 0.3 * x**2)), progress_of(runs, goal)
    assert abs(progress.estimate - truth) <= min(progress.error, 0.2 * truth)


def test_a_threshold_at_the_limit_of_the_results_is_met():
    _, progress = until_met(started(d=2, variables=NORMAL), Goal(above=0), lambda x: np.maximum(x.sum(axis=1) - 2, 0))
    assert progress.met
    assert progress.estimate == pytest.approx(stats.norm.sf(2**0.5), rel=0.05)


def test_a_fit_to_a_few_results_that_jump_from_0_gives_no_bound_that_misses():
    def model(x):
        return (x[:, :2] < 0.3).all(axis=1) * np.exp(6 * x[:, 2:].sum(axis=1))

    goal, runs = Goal(above=np.exp(9)), started(d=4, n=48)
    for _ in range(4):
        runs = grown(runs, goal, model, batches=1)
        progress = progress_of(runs, goal)
        assert abs(progress.estimate - 0.09 / 8) <= progress.error
