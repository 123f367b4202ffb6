"""The faster terms of a joint phase stay as near to the float64 ones as the rule that chooses them counts on."""

from dataclasses import replace

import numpy as np
import pytest

from equipoint.domains.cube.moments import Moments, soft
from equipoint.domains.cube.starts import sobol_points
from equipoint.energy.backends.devices import device_named
from equipoint.training.cube_objectives import CubeObjectives
from equipoint.training.phases import JointPhase
from tests.support.potentials import POTENTIALS, pair_term, resolved

CPU = device_named("cpu")


def coarse_and_fine(name, d, frozen):
    recipe = resolved(d, **POTENTIALS[name])
    fine = pair_term(recipe, CPU)
    if frozen.size:
        fine.freeze(frozen)
    return fine.coarsened(recipe.cube.background(fine.kernel, coarse=True)), fine


@pytest.mark.parametrize("name", ["sobolev", "yukawa"])
@pytest.mark.parametrize(("d", "frozen", "moving"), [(1, 0, 65), (2, 37, 300), (70, 5, 400)])
def test_coarse_pairs_wander_no_more_than_their_stated_noise(name, d, frozen, moving):
    x, rng = sobol_points(d, frozen + moving, 0).T, np.random.default_rng(0)
    coarse, fine = coarse_and_fine(name, d, x[:, :frozen])
    errors = []
    for _ in range(8):
        moved = (x[:, frozen:] + rng.normal(0, 1e-3, (d, moving))).clip(1e-4, 1 - 1e-4)
        (energy, gradient), (expected, expected_gradient) = coarse(moved), fine(moved)
        errors.append(energy - expected)
        assert np.linalg.norm(gradient - expected_gradient) < 1e-2 * np.linalg.norm(expected_gradient)
    assert 0 < np.std(errors) < fine.float32_noise(frozen + moving)
    assert np.abs(errors).max() < 1e-6


@pytest.mark.parametrize("name", ["sobolev", "yukawa"])
def test_coarse_pairs_do_not_depend_on_the_thread_count(name, monkeypatch):
    x, results = sobol_points(24, 900, 0).T, set()
    for threads in "125":
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        energy, gradient = coarse_and_fine(name, 24, x[:, :0])[0](x)
        results.add((energy, gradient.tobytes()))
    assert len(results) == 1


def test_coarse_moments_agree_with_fine_ones():
    x, cube = sobol_points(6, 1_500, 0).T, resolved(6).cube
    choice = soft(cube.weights, (True, False) * 3, cube.tuning(1_500, 1_500), 1_500, count=2_500)
    (energy, gradient), (expected, expected_gradient) = (
        Moments(choice, x[:, :70], 1_500, CPU, coarse)(x[:, 70:]) for coarse in (True, False)
    )
    assert energy == pytest.approx(expected, rel=1e-4)
    assert 0 < np.linalg.norm(gradient - expected_gradient) < 1e-4 * np.linalg.norm(expected_gradient)


@pytest.mark.parametrize(("d", "coarse"), [(1, False), (8, True)])
def test_a_joint_phase_is_coarse_only_where_the_energy_is_far_above_the_noise(d, coarse):
    x = sobol_points(d, 512, 0).T
    objectives = CubeObjectives(replace(resolved(d, potential="gaussian"), n=512), CPU)
    objectives.begin_stage(x[:, :0], 512)
    (_, pairs), *_ = objectives.of(JointPhase(10, 1.0, 50, 2.0), x, x, x[:, :0]).terms
    assert pairs.coarse == coarse
    assert not objectives.own.coarse
