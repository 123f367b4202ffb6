"""A fit takes a jump for a ramp between the nearest runs. Here those on the lower side lie much the farther from it."""

import numpy as np
import pytest
from scipy.stats import norm

import equipoint
from equipoint.goals import Goal, StudyRuns
from equipoint.goals.assessment import progress_of
from equipoint.goals.runs import NewRuns
from equipoint.goals.situation import Situation
from tests.support.data import sobol
from tests.support.goals import NORMAL, finish

EDGE, GOAL = 2.0, Goal(above=1.5)
ALONG = np.linspace(-3.5, 3.5, 8)


def study(rise, distances, angle):
    """With scouts all round, and runs at these distances from the edge, across which the results `rise` by 3."""
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    runs = StudyRuns.starting(equipoint.import_sample(norm.ppf(sobol(24, 2)), variables=NORMAL))
    turns = np.arange(8) * np.pi / 4
    scouts = 4.5 * np.column_stack([np.cos(turns), np.sin(turns)])
    beside = [(EDGE + distance, along + distance) for distance in distances for along in ALONG]
    steered = np.random.default_rng(0).permutation(np.vstack([scouts, beside @ axes]))
    runs = runs.with_runs(NewRuns.from_elsewhere(runs.origin, steered))
    return finish(runs, lambda x: 3 * rise(x @ axes[0] - EDGE) + x @ axes[1] / 10)


@pytest.mark.parametrize("angle", [0, 0.5])
def test_a_jump_between_the_runs_is_within_the_bound(angle):
    progress = progress_of(study(lambda distance: distance > 0, [-0.4, -0.15, 0.01, 0.3], angle), GOAL)
    assert abs(progress.estimate - norm.sf(EDGE)) <= progress.error < progress.estimate
    assert not progress.met
    assert "jump" in progress.reason


def test_a_steep_ramp_with_results_part_of_the_way_up_is_no_jump():
    runs = study(lambda distance: norm.cdf(distance / 0.15), [-0.3, -0.05, 0.05, 0.3], angle=0.5)
    assert Situation(runs, GOAL).jump_mass == 0
