"""The terms and loops: against each other, against finite differences, and against quadrature."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.special import ndtri
from scipy.stats import qmc

from equipoint.domains import Cube
from equipoint.domains.cube.columns import Columns
from equipoint.domains.cube.moments import Moments, soft
from equipoint.domains.cube.shells import Shells
from equipoint.energy import potentials
from equipoint.energy.backends.devices import device_named, reference_device
from equipoint.energy.backends.numba.neighbours import neighbour_distances
from equipoint.energy.terms.pairs import Pairs
from equipoint.energy.terms.penalties import Anchor, Confinement, Movement
from equipoint.energy.terms.separation import Separation
from equipoint.training.phases import SwapPhase
from equipoint.training.swaps import Swaps
from tests.support.potentials import POTENTIALS, pair_term, resolved

CPU = device_named("cpu")
each_potential = pytest.mark.parametrize("fields", POTENTIALS.values(), ids=POTENTIALS)


def cloud(d, n, seed=0):
    return np.random.default_rng(seed).uniform(0.01, 0.99, (d, n))


def pairs_of(fields, d, device=CPU, bare=False):
    return pair_term(resolved(d, **fields), device, bare)


def assert_gradient(term, x):
    direction = np.random.default_rng(1).normal(size=x.shape)
    above, below = term(x + 1e-7 * direction)[0], term(x - 1e-7 * direction)[0]
    assert (term(x)[1] * direction).sum() == pytest.approx((above - below) / 2e-7, rel=2e-5)


@each_potential
@settings(max_examples=6, deadline=None, derandomize=True)
@given(d=st.integers(1, 9), frozen=st.integers(0, 70), moving=st.integers(1, 150), bare=st.booleans())
def test_the_fused_loop_agrees_with_the_reference(fields, d, frozen, moving, bare):
    x, results = cloud(d, frozen + moving), []
    for device in (CPU, reference_device()):
        pairs = pairs_of(fields, d, device, bare)
        if frozen:
            pairs.freeze(device.put(x[:, :frozen]))
        results.append(pairs(device.put(x[:, frozen:])))
    (energy, gradient), (expected, expected_gradient) = results
    assert energy == pytest.approx(float(expected), rel=1e-11, abs=1e-13)
    np.testing.assert_allclose(gradient, expected_gradient.numpy(), rtol=1e-9, atol=1e-14)


@pytest.mark.parametrize("name", ["sobolev", "yukawa"])
def test_chunks_and_tiles_add_up_whatever_the_thread_count(name, monkeypatch):
    x, results = cloud(24, 900), []
    for threads in "125":
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        results.append(pairs_of(POTENTIALS[name], 24)(x))
    assert len({(energy, gradient.tobytes()) for energy, gradient in results}) == 1
    expected, gradient = pairs_of(POTENTIALS[name], 24, reference_device())(reference_device().put(x))
    assert results[0][0] == pytest.approx(float(expected), rel=1e-10)
    np.testing.assert_allclose(results[0][1], gradient.numpy(), atol=1e-15, rtol=1e-8)


@each_potential
def test_the_pair_gradient_matches_finite_differences(fields):
    assert_gradient(pairs_of(fields, 4), cloud(4, 50))


@pytest.mark.parametrize("rounding", [0.01, 0.1, 0.4])
def test_a_rounded_kink_keeps_the_mean_the_gradient_and_a_positive_spectrum(rounding):
    shape = potentials.SobolevShape(gamma=2, quadratic=3, smooth=1, rough=1.5)
    kernel = potentials.sobolev(np.ones(1), shape, rounding).kernel
    u = (np.arange(400)[None] + 0.5) / 400 - 0.5
    np.testing.assert_allclose(kernel.between(u, u).mean(axis=1), 1, atol=1e-5)
    assert np.linalg.eigvalsh(kernel.between(u, u)).min() > -1e-10
    kernel = potentials.sobolev(np.ones(3), shape, rounding).kernel
    assert_gradient(Pairs(kernel, Cube.background(kernel), CPU), cloud(3, 50))


@each_potential
def test_frozen_rows_count_as_if_they_moved_too(fields):
    x, staged = cloud(3, 120), pairs_of(fields, 3)
    staged.freeze(x[:, :17])
    staged.freeze(x[:, 17:80])
    (energy, gradient), (whole, whole_gradient) = staged(x[:, 80:]), pairs_of(fields, 3)(x)
    assert (energy, staged.value(x[:, 80:])) == pytest.approx((whole, whole), abs=1e-13)
    np.testing.assert_allclose(gradient, whole_gradient[:, 80:], atol=1e-15)


@pytest.mark.parametrize("name", ["sobolev", "yukawa", "centered", "distance-1"])
def test_order_and_reflection_leave_the_energy_alone(name):
    x, pairs = cloud(3, 77), pairs_of(POTENTIALS[name], 3)
    mirrored = np.array([x[0], 1 - x[1], x[2]])
    assert (pairs.value(x[:, ::-1]), pairs.value(mirrored)) == pytest.approx((pairs.value(x),) * 2, abs=1e-13)


SHARP = {"mu-100": {"potential": "yukawa", "mu": 100.0}, "s-0.03": {"potential": "gaussian", "s": 0.03}}
SOFT = {"mu-0.01": {"potential": "yukawa2", "mu": 0.01}}


def panels(*cuts):
    nodes, weights = np.polynomial.legendre.leggauss(60)
    spans = np.diff(np.sort([0, *cuts, 1]))[:, None]
    return (np.sort([0, *cuts])[:, None] + spans * (nodes + 1) / 2).ravel(), (spans * weights / 2).ravel()


@pytest.mark.parametrize("fields", (POTENTIALS | SHARP | SOFT).values(), ids=POTENTIALS | SHARP | SOFT)
def test_the_background_matches_direct_quadrature(fields):
    pairs = pairs_of(fields, 2)
    kernel, background = pairs.kernel, pairs.background

    def grid(*rules):
        return np.reshape(np.meshgrid(rules[0][0], rules[1][0]), (2, -1)), np.outer(rules[1][1], rules[0][1]).ravel()

    for place in ([0.3, 0.8], [0.001, 0.45]):
        x, (y, weights) = np.array(place)[:, None], grid(*(panels(0.5, at) for at in place))
        direct = kernel.between(kernel.axes * (x - 0.5), kernel.axes * (y - 0.5))[0] @ weights
        assert background(x)[0] == pytest.approx(direct, abs=2e-13)
    y, weights = grid(panels(0.5), panels(0.5))
    by_place = [background(y[:, weights == weight])[0] * weight for weight in np.unique(weights)]
    assert background.own_energy == pytest.approx(sum(by_place), abs=2e-13)


@pytest.mark.parametrize(
    ("name", "method"), [("l2-star", "L2-star"), ("centered", "CD"), ("wrap-around", "WD"), ("mixture", "MD")]
)
@pytest.mark.parametrize("d", [1, 3, 12])
def test_the_discrepancies_are_scipys(name, method, d):
    x, recipe = cloud(d, 90), resolved(d, potential=name, importance="equal")
    expected = qmc.discrepancy(x.T, method=method) ** (2 if name == "l2-star" else 1)
    assert pair_term(recipe, CPU).value(x) * recipe.pair_potential().scale == pytest.approx(expected, rel=1e-9)


@each_potential
def test_random_points_have_the_expected_energy(fields):
    pairs, rng = pairs_of(fields, 3), np.random.default_rng(0)
    mean = np.mean([pairs.value(rng.random((3, 8))) for _ in range(1500)])
    assert mean == pytest.approx(pairs.for_random_points(8), rel=0.08)


def moments_of(unbounded, frozen, n, device=CPU):
    cube = Cube(resolved(len(unbounded)).weights, unbounded)
    return Moments(soft(cube.weights, unbounded, cube.tuning(n, n), n, count=300), device.put(frozen), n, device)


@pytest.mark.parametrize("unbounded", [(False,), (False,) * 5, (True,) * 3, (True, False, False, True)])
def test_the_fused_moment_loop_agrees_with_the_reference(unbounded):
    x, reference = cloud(len(unbounded), 200), reference_device()
    fused = moments_of(unbounded, x[:, :30], 200)
    energy, gradient = fused(x[:, 30:])
    expected, expected_gradient = moments_of(unbounded, x[:, :30], 200, reference)(reference.put(x[:, 30:]))
    assert (energy, moments_of(unbounded, x[:, :0], 200)(x)[0]) == pytest.approx([float(expected)] * 2, rel=1e-11)
    np.testing.assert_allclose(gradient, expected_gradient.numpy(), rtol=1e-8, atol=1e-12)
    assert_gradient(fused, x[:, 30:])


@pytest.mark.parametrize("unbounded", [False, True])
def test_moments_and_shells_vanish_on_the_uniform_distribution(unbounded):
    x = qmc.Sobol(2, rng=0).random(2**17).T
    cube = Cube(resolved(2).weights, (unbounded,) * 2)
    choice = soft(cube.weights, cube.unbounded, cube.tuning(50, 50), n=50, count=30)
    # Random points score 1, so any function whose mean is not exactly 0 would score far more at this n.
    assert Moments(choice, x[:, :0], 2**17, CPU)(x)[0] < 0.1
    assert Shells(x[:, :0], 2**17, np.array([1, 0.5]), 0.01)(x)[0] < 0.01


def test_the_other_terms_match_finite_differences():
    x, frozen, weights = cloud(3, 40), cloud(3, 9, seed=1), np.array([1, 0.5, 0.1])
    start = cloud(3, 40, seed=2)
    anchor = Anchor(start, lambda rows: np.exp(ndtri(rows[:, 0]) * rows[:, 2]))
    terms = [Columns(frozen, 49), Shells(frozen, 49, weights, 0.01), Movement(start), anchor]
    for term in [*terms, Separation(frozen, 40, 0.3), Confinement(frozen, 2), Confinement(frozen, 4)]:
        assert_gradient(term, x)


@pytest.mark.parametrize(("d", "n"), [(1, 2), (3, 33), (20, 700)])
def test_neighbour_distances_match_a_tree(d, n):
    points = cloud(d, n).T
    np.testing.assert_allclose(neighbour_distances(points), KDTree(points).query(points, 2)[0][:, 1], rtol=1e-12)


@pytest.mark.parametrize("shifting", [0, 0.5])
@pytest.mark.parametrize("name", ["l2-star", "mixture"])
def test_annealing_keeps_count_of_the_true_energy(name, shifting):
    x, pairs = cloud(3, 45), pairs_of(POTENTIALS[name], 3)
    swaps = Swaps(pairs.kernel, x, 10, SwapPhase(5, heat=0.3, shifting=shifting), seed=0)
    *_, (moving, energy) = swaps.descend(swaps.initial, range(5))
    reached = pairs.value(np.concatenate([x[:, :10], moving], axis=1))
    assert energy == pytest.approx(reached / pairs.for_random_points(45), rel=1e-8)
    assert reached < pairs.value(x) / 2
