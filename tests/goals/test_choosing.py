import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.goals import Goal, NewRuns
from equipoint.goals.assessment import progress_of
from equipoint.goals.choosing import choosing_work, next_runs
from tests.support.goals import NORMAL, finish, grown, started

GOALS = [None, Goal(), Goal(above=3), Goal(quantile=0.99)]


def curved(x):
    return x[:, 0] + np.sin(2 * x[:, 1]) / 2


def test_the_same_data_and_seed_give_the_same_runs():
    runs = finish(started(d=2, variables=NORMAL), curved)
    first, again, other = (next_runs(runs, Goal(above=3), 48, seed).points for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("results", [None, [1.0, 2, 3], [1.0] * 24, [np.nan] * 24])
def test_the_even_set_grows_while_nothing_can_be_fitted(goal, results):
    runs = started(d=2)
    if results:
        runs = runs.with_results(np.arange(len(results)), {"y": np.array(results)})
    new = next_runs(runs, goal, 3)
    assert new.points.shape == (3, 2)
    assert new.even.all()
    assert not (goal and progress_of(runs, goal).met)


def test_pending_runs_push_new_ones_elsewhere():
    goal = Goal(above=3)
    runs = grown(started(d=2, variables=NORMAL), goal, lambda x: x[:, 0] + np.abs(x[:, 1]) / 3, batches=4)
    pending = next_runs(runs, goal, 4)
    unaware, aware = (next_runs(each, goal, 4).points for each in (runs, runs.with_runs(pending)))
    gaps = [np.median(cdist(points, pending.points).min(axis=1)) for points in (unaware, aware)]
    assert gaps[0] == 0
    assert gaps[1] > 0.08


@pytest.mark.parametrize("goal", GOALS)
def test_every_combination_of_levels_is_run_once_and_then_no_more(goal):
    levels = {"distribution": "categorical", "values": [0, 1, 2], "probabilities": [0.5, 0.3, 0.2]}
    runs = started(n=12, variables=[levels, {"distribution": "integer", "low": 0, "high": 8}])
    repeats = 12 - len(np.unique(runs.points, axis=0))
    runs = grown(runs, goal, curved, batches=3)
    assert len(np.unique(runs.points, axis=0)) == 27 == len(runs.points) - repeats
    assert not len(next_runs(runs, goal, 1).points)


def test_a_large_batch_is_whole_and_distinct():
    runs = finish(started(d=2, variables=NORMAL), curved)
    assert len(np.unique(next_runs(runs, Goal(above=3), 20_000).points, axis=0)) == 20_000


def test_runs_from_elsewhere_can_be_all_that_is_known():
    runs, points = started(d=2, variables=NORMAL), np.random.default_rng(0).normal(size=(60, 2))
    runs = runs.with_runs(NewRuns.from_elsewhere(runs.origin, points))
    runs = runs.with_results(np.arange(24, 84), {"y": curved(points)})
    assert not next_runs(runs, Goal(above=3), 8).even.any()
    truth = stats.norm.expect(lambda x: stats.norm.sf(3 - np.sin(2 * x) / 2))
    assert progress_of(runs, Goal(above=3)).estimate == pytest.approx(truth, rel=0.1)


def test_the_work_grows_with_the_batch_and_bad_counts_are_refused():
    runs = finish(started(d=2), curved)
    assert choosing_work(runs, None, 8) < 1 < choosing_work(runs, None, 4_000)
    for call in (next_runs, choosing_work):
        with pytest.raises(InvalidInput, match="at least one"):
            call(runs, None, 0)
        with pytest.raises(LimitExceeded):
            call(runs, None, 10**7)
