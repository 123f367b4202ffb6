"""What every trained set promises, whatever its potential, method and stages."""

import math

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import qmc

import equipoint
from benchmarks import integrands
from equipoint.domains.cube import spacing
from equipoint.energy.terms import Energy
from equipoint.errors import Cancelled, TrainingFailed
from equipoint.recipes.request import Recipe
from equipoint.training import costs, progress, train, warm_up
from equipoint.training.job import prepare
from tests.support.potentials import POTENTIALS
from tests.support.watching import Watching


def assert_sound(sample, n, d):
    assert sample.unit.shape == sample.input.shape == (n, d)
    assert 0 < sample.unit.astype(np.float32).min() <= sample.unit.astype(np.float32).max() < 1
    assert len(np.unique(sample.unit, axis=0)) == n


def assert_even_columns(points):
    np.testing.assert_allclose(points.mean(axis=0), 1 / 2, rtol=0.005)
    np.testing.assert_allclose(points.var(axis=0), 1 / 12, rtol=0.02)


def smooth_error(points):
    """The root-mean-square error on a few exponentials, which training knows nothing of."""
    slopes = np.random.default_rng(3).uniform(-1, 1, (points.shape[1], 20))
    return np.sqrt(np.mean((np.exp(points @ slopes).mean(axis=0) - np.prod(np.expm1(slopes) / slopes, axis=0)) ** 2))


def sobol_error(n, d):
    sets = (qmc.Sobol(d, rng=seed).random_base2(math.ceil(math.log2(n)))[:n] for seed in range(16))
    return np.sqrt(np.mean([smooth_error(points) ** 2 for points in sets]))


@pytest.mark.parametrize("method", ["network", "particles"])
@pytest.mark.parametrize("fields", POTENTIALS.values(), ids=POTENTIALS)
def test_every_potential_and_method_gives_an_even_set(fields, method):
    sample = equipoint.sample(d=8, n=100, method=method, effort="quick", **fields)
    assert_sound(sample, 100, 8)
    assert_even_columns(sample.unit)
    assert sample.quality["max_correlation"]["points"] < 0.1
    share = 1 if fields.get("norm") == 1 else 0.9  # it sees single columns only, where Sobol' points are near the best
    assert 0 <= sample.quality["energy"]["points"] < share * sample.quality["energy"]["sobol"]
    assert len(sample.history) > 8
    np.testing.assert_array_equal(sample.snapshots[[0, -1]], [sample.input[:, :3], sample.unit[:, :3]])


@pytest.mark.parametrize("d", [2, 50])
@pytest.mark.parametrize("mu", [0.01, 100])
@pytest.mark.parametrize("potential", ["yukawa", "yukawa2"])
def test_columns_are_even_at_any_damping(potential, mu, d):
    sample = equipoint.sample(d=d, n=200, potential=potential, mu=mu, start="random", effort="quick")
    assert_even_columns(sample.unit)


@pytest.mark.parametrize("fields", [{}, {"mu": 1}, {"potential": "centered"}, {"confinement": "quartic", "mu": 1}])
@pytest.mark.parametrize(("n", "d"), [(1, 3), (2, 1), (3, 50), (97, 4)])
def test_any_shape_comes_out(n, d, fields):
    sample = equipoint.sample(d=d, n=n, effort="quick", **fields)
    assert_sound(sample, n, d)


@pytest.mark.parametrize("fields", [{}, {"mu": 2}, {"potential": "mixture"}, {"adaptive": True}])
def test_a_seed_fixes_the_bytes_whatever_the_thread_count(fields, monkeypatch):
    sets = []
    for seed, threads in [(0, "1"), (0, "3"), (1, "1")]:
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        sets.append(equipoint.sample(d=6, n=500, steps=24, seed=seed, **fields).points.tobytes())
    assert sets[0] == sets[1] != sets[2]


@pytest.mark.parametrize(("d", "n", "gain"), [(2, 100, 1e4), (4, 300, 100), (12, 300, 3)])
def test_the_default_beats_sobol_on_smooth_functions(d, n, gain):
    sample = equipoint.sample(d=d, n=n)
    assert smooth_error(sample.points) < sobol_error(n, d) / gain
    assert sample.warnings == []


def test_the_default_keeps_up_on_jumps_where_sobol_is_at_its_best():
    rng = np.random.default_rng(0)
    rivals = [qmc.Sobol(5, rng=seed).random(1_024) for seed in range(6)]
    jumps = [integrands.draw("jump", 5, "equal", rng) for _ in range(200)]
    jumps = [(f, exact, f(rivals[0]).var()) for f, exact in jumps]

    def error(sets):
        return np.sqrt(np.mean([(f(x).mean() - exact) ** 2 / variance for x in sets for f, exact, variance in jumps]))

    assert error(rivals) > 0.9 * error([equipoint.sample(d=5, n=1_024).unit])


def test_rows_are_parted_before_their_moments_are_made_exact(monkeypatch):
    monkeypatch.setattr(spacing, "GAP_SHARE", 1.0)  # so that some must be
    points = equipoint.sample(d=2, n=200).unit
    assert pdist(points).min() >= spacing.least_gap(2, 200)
    assert smooth_error(points) < 1e-9


def test_normal_variables_get_their_own_moments():
    z = equipoint.sample(d=4, n=256, variables={"distribution": "normal"}).points
    np.testing.assert_allclose(z.mean(axis=0), 0, atol=5e-4)
    np.testing.assert_allclose(z.T @ z / 256, np.eye(4), atol=5e-3)


def test_one_dimension_is_as_good_as_the_midpoints():
    sample, midpoints = equipoint.sample(d=1, n=8192, effort="quick"), (np.arange(8192)[:, None] + 0.5) / 8192
    assert 0 <= sample.quality["energy"]["points"] < 1e-12
    assert smooth_error(sample.points) <= smooth_error(midpoints)
    assert sample.quality["l2_star"]["points"] == pytest.approx(1 / (math.sqrt(12) * 8192), rel=0.02)


def test_the_network_alone_improves_random_points():
    sample = equipoint.sample(d=3, n=100, potential="yukawa", start="random", finish=False, steps=200)
    assert sample.quality["energy"]["points"] < sample.quality["energy"]["random"] / 5


def test_best_frees_a_discrepancys_columns_and_beats_the_published_set():
    points = equipoint.sample(d=2, n=32, potential="l2-star", effort="best", steps=2000).points
    assert qmc.discrepancy(points, method="L2-star") < 1.33908e-02  # see benchmarks/data


@pytest.mark.parametrize("fields", [{}, {"potential": "yukawa"}, {"potential": "centered"}])
def test_stages_and_extensions_keep_earlier_rows(fields):
    groups = {"first": 16, "step": 10}
    first = equipoint.sample(d=5, n=36, adaptive=groups, steps=60, **fields)
    whole = equipoint.sample(d=5, n=56, adaptive=groups, steps=60, **fields)
    extended = equipoint.sample(extend=first, n=56)
    assert whole.stages == extended.stages == [16, 26, 36, 46, 56]
    assert whole.points[:36].tobytes() == extended.points[:36].tobytes() == first.points.tobytes()
    np.testing.assert_array_equal(extended.input, whole.input)
    assert whole.quality["energy"]["points"] < 0.9 * whole.quality["energy"]["sobol"]


def test_every_stage_is_even():
    sample = equipoint.sample(d=3, n=256, adaptive=True)
    assert sample.stages == [32, 64, 128, 256]
    assert all(smooth_error(sample.points[:rows]) < sobol_error(rows, 3) / 2 for rows in sample.stages)


def test_discrete_levels_are_balanced_after_every_stage():
    variables = [{"distribution": "integer", "low": 1, "high": 4}, {}]
    sample = equipoint.sample(n=128, adaptive=True, variables=variables, steps=20)
    assert [set(np.unique(sample.points[:rows, 0], return_counts=True)[1]) for rows in sample.stages] == [
        {8},
        {16},
        {32},
    ]


def test_imported_rows_extend_bit_for_bit():
    low, high = np.array([1e-7, 1e3, 1e5]), np.array([1e-6, 1e4, 1e6])
    rows = np.random.default_rng(0).uniform(low, high, (20, 3))
    parent = equipoint.import_sample(rows, variables=[{"low": a, "high": b} for a, b in zip(low, high, strict=True)])
    child = equipoint.sample(extend=parent, n=27)
    assert child.points[:20].tobytes() == rows.tobytes()
    assert ((low < child.points) & (child.points < high)).all()
    assert child.quality["energy"]["points"] < parent.quality["energy"]["points"] / 3


@pytest.mark.parametrize("fields", [{}, {"potential": "yukawa"}, {"potential": "l2-star"}])
def test_improve_parts_rows_that_repeat_or_lie_on_the_bounds(fields):
    poor = equipoint.import_sample([[0, 0], [0, 0], [1, 1], [1, 0], *[[0.5, 0.5]] * 12])
    better = equipoint.sample(improve=poor, **fields)
    assert_sound(better, 16, 2)
    np.testing.assert_array_equal(better.input, poor.unit)
    assert better.quality["integration_error"]["points"] < poor.quality["integration_error"]["points"] / 4
    assert "`improve`" in poor.warnings[0]


def test_the_bare_energy_piles_points_at_the_walls_unless_confined():
    def at_walls(**fields):
        sample = equipoint.sample(d=2, n=60, potential="coulomb", method="particles", **fields)
        assert ("`confinement`" in "".join(sample.warnings)) == bool(fields)
        return np.mean(np.abs(sample.unit - 0.5) > 0.45)

    assert at_walls(confinement="none") > 0.3 > 0.12 > at_walls() > 0.08
    assert at_walls(confinement="quadratic", delta=1e4) == at_walls(confinement="quartic", delta=1e5) == 0


def test_the_bare_energy_is_the_thesiss():
    sample = equipoint.sample(d=2, n=9, mu=2, confinement="quadratic", delta=3, steps=3)
    r = np.linalg.norm(sample.unit[:, None] - sample.unit, axis=2)[~np.eye(9, dtype=bool)]
    expected = np.sum(np.exp(-2 * r) / r) + 3 * np.sum((sample.unit - 0.5) ** 2) / 2
    assert sample.quality["energy"]["points"] * 81 == pytest.approx(expected, rel=1e-3)


def test_the_penalties_hold_points_and_a_mean_in_place():
    def moved(**fields):
        sample = equipoint.sample(d=2, n=40, start="random", **fields)
        before, after = (np.exp(rows.sum(axis=1)).mean() for rows in (sample.input, sample.unit))
        return np.abs(sample.unit - sample.input).mean(), abs(after - before)

    assert moved(movement=1e6)[0] < moved(movement=100)[0] < moved()[0]
    assert moved(function="exp(x1 + x2)", anchor=1e8)[1] < moved()[1] / 100


@pytest.mark.parametrize("steps", [1, 2, 5])
@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"potential": "l2-star", "effort": "best"},
        {"potential": "gaussian", "finish": False},
        {"adaptive": {"first": 1, "step": 1}},
    ],
)
def test_a_tiny_budget_gives_a_better_set_or_says_that_it_is_untrained(fields, steps):
    sample = equipoint.sample(d=3, n=64, steps=steps, **fields)
    energy = sample.quality["energy"]
    assert any("nothing better" in warning for warning in sample.warnings) == (not sample.trained)
    if sample.trained:
        assert energy["points"] < energy["sobol"]
    else:
        np.testing.assert_allclose(sample.unit, sample.input, atol=1e-9)


@pytest.mark.parametrize(("d", "n", "step"), [(2, 32, 1), (3, 64, 1), (2, 64, 2)])
def test_the_smallest_groups_still_beat_sobol(d, n, step):
    sample = equipoint.sample(d=d, n=n, effort="quick", adaptive={"first": step, "step": step})
    assert sample.trained
    assert sample.quality["energy"]["points"] < 0.9 * sample.quality["energy"]["sobol"]


@pytest.mark.parametrize("fields", [{}, {"mu": 1}, {"potential": "centered"}, {"confinement": "quartic", "mu": 1}])
def test_the_history_is_of_the_energy_that_quality_reports(fields):
    sample = equipoint.sample(d=3, n=64, effort="quick", **fields)
    steps, energies = sample.history.T
    assert (np.diff(steps) > 0).all()
    assert energies[-1] == sample.quality["energy"]["points"]
    assert energies.min() > energies[-1] / 10
    if fields.get("potential") != "centered":  # whose first move is to the middles of the strata
        assert energies[0] == pytest.approx(sample.quality["energy"]["sobol"], rel=0.2)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"mu": 1, "layers": 2, "finish": False},
        {"potential": "centered"},
        {"variables": [{}, {}, {"distribution": "integer", "low": 0, "high": 2}], "constraints": ["x1 * x3 < x2"]},
    ],
)
def test_a_job_resumed_from_any_checkpoint_gives_the_same_set(fields, monkeypatch):
    monkeypatch.setattr(costs, "LEG_SECONDS", 0)
    monkeypatch.setattr(progress, "CHECKPOINT_SECONDS", 0)
    order, watcher = prepare(Recipe.parse({"d": 3, "n": 70, "steps": 220, "adaptive": True, **fields})), Watching(70)
    whole = train(order, watcher=watcher)
    assert watcher.fractions == sorted(watcher.fractions)
    assert watcher.fractions[-1] == pytest.approx(1)
    assert len(watcher.states) >= 6
    for state in watcher.states[::2]:
        resumed = train(order, resume=state)
        assert (resumed.unit.tobytes(), resumed.history.tobytes()) == (whole.unit.tobytes(), whole.history.tobytes())


def test_a_watcher_cancels_at_once():
    watcher = Watching(70, stop_after=3)
    with pytest.raises(Cancelled):
        equipoint.sample(d=3, n=70, watcher=watcher)
    assert len(watcher.fractions) == 3


def test_nan_and_full_memory_are_clear_failures(monkeypatch):
    monkeypatch.setattr(Energy, "__call__", lambda self, x: (math.nan, x))
    with pytest.raises(TrainingFailed, match="nan"):
        equipoint.sample(d=2, n=10)
    monkeypatch.setattr(Energy, "__call__", lambda self, x: np.empty(2**55))
    with pytest.raises(TrainingFailed, match="out of memory"):
        equipoint.sample(d=2, n=10)


def test_warming_up_catches_a_wrong_kernel(monkeypatch):
    from equipoint.energy.backends.numba.pairs import PairLoop

    assert warm_up("cpu") == "cpu"
    monkeypatch.setattr(PairLoop, "value", lambda self, u: 1.0)
    with pytest.raises(TrainingFailed, match="reference"):
        warm_up("cpu")


def test_doubling_stages_stay_even_though_the_start_is_a_lucky_scramble():
    unit = equipoint.sample(d=2, n=1_024, adaptive=True).unit
    assert np.exp(unit[:256].sum(axis=1)).mean() == pytest.approx(np.expm1(1) ** 2, rel=1e-5)
