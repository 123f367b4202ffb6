"""Sets that are too large for pairs: nets and lattices."""

import numpy as np
import pytest

import equipoint
from benchmarks import integrands
from benchmarks.judge import sobol
from equipoint.domains.cube import rules
from equipoint.domains.cube.starts import sobol_points
from equipoint.energy.backends.numba.digits import DIGITS, digit_kernels, improve_column
from equipoint.energy.backends.numba.lattices import lattice_kernels, multiplier_energies
from equipoint.recipes.request import Recipe
from equipoint.training import costs, progress, train
from equipoint.training.job import prepare
from tests.support.watching import Watching


@pytest.mark.parametrize("n", [37, 2_050, 4_999])
def test_the_energies_of_multipliers_are_the_plain_sums(n):
    rng = np.random.default_rng(n)
    multipliers, by_kernel = rng.integers(1, n, 5), rng.normal(size=(2, n))
    expected = [(by_kernel * lattice_kernels(np.arange(n) * z % n / n)).sum() for z in multipliers]
    assert multiplier_energies(multipliers, n, *by_kernel) == pytest.approx(expected)


@pytest.mark.parametrize("n", [16, 2**13])
def test_a_digit_gets_the_best_of_all_masks(n):
    rng, rows, decay = np.random.default_rng(n), np.arange(n), np.array([0.5])
    by_kernel = rng.random((2, n))

    def column_with(mask):
        return (np.bitwise_count(rows & mask).astype(np.int64) & 1) << (DIGITS - 1) | rows

    def energy(column):
        return (by_kernel * digit_kernels(column, decay)).sum()

    column = column_with(1)
    improve_column(column, *by_kernel, decay, 0.0)
    assert np.array_equal(column, column_with(min(rows, key=lambda mask: energy(column_with(mask)))))


@pytest.mark.parametrize("n", [512, 600, 601])
def test_no_choice_of_a_column_raises_the_energy_and_each_fills_its_strata(n):
    rule = rules.rule_for(np.array([1, 0.8, 0.5, 0.1]), n, seed=n)
    energies = [rule.energy]
    for j in [0, 1, 2, 3] * 2:
        rule.improve(j)
        energies.append(rule.energy)
    assert (np.diff(np.log(energies)) < 1e-9).all()
    assert energies[-1] < 0.8 * energies[0]
    for j in range(4):
        assert np.array_equal(np.sort(n * rule.coordinates(j)).astype(int), np.arange(n))


@pytest.mark.parametrize("n", [8_192, 6_000])
def test_smooth_functions_gain_and_jumps_keep_up(n):
    samples = [equipoint.sample(d=5, n=n, seed=seed) for seed in range(3)]
    assert all(sample.trained and not sample.warnings for sample in samples)
    contenders = {"ours": [sample.unit for sample in samples], "sobol": sobol(5, n, 6)}
    errors = integrands.errors(contenders, "equal", draws=10)
    gains = dict(zip(integrands.FAMILIES, errors["sobol"] / errors["ours"], strict=True))
    assert min(gains[family] for family in integrands.FAMILIES[:4]) > 3
    assert gains["jump"] > 0.85


@pytest.mark.parametrize(("d", "n"), [(1, 4_097), (2, 8_192), (2, 5_000), (60, 4_100)])
def test_rows_are_distinct_and_inside_with_exact_means(d, n):
    unit = equipoint.sample(d=d, n=n, effort="quick").unit
    assert len(np.unique(unit, axis=0)) == n
    assert 0.1 / n < unit.min() < unit.max() < 1 - 0.1 / n
    assert np.abs(unit.mean(axis=0) - 0.5).max() < 1e-7


def test_large_stages_of_one_variable_repeat_no_value():
    unit = equipoint.sample(d=1, n=15_000, adaptive={"first": 5_000, "step": 5_000}).unit
    assert np.diff(np.sort(unit[:, 0])).min() > 1e-10


def test_large_stages_keep_earlier_rows_and_resume(monkeypatch):
    monkeypatch.setattr(progress, "CHECKPOINT_SECONDS", 0)
    parent, watcher = equipoint.sample(d=2, n=50), Watching(1_000)
    fields = {"extend": parent.id, "n": 15_000, "adaptive": {"first": 5_000, "step": 5_000}}
    job = prepare(Recipe.parse(fields), parent)
    whole = train(job, watcher=watcher)
    assert whole.stages == [50, 5_000, 10_000, 15_000]
    assert whole.unit[:50].tobytes() == parent.unit.tobytes()
    assert watcher.fractions == sorted(watcher.fractions)
    assert len(watcher.states) == 3
    assert all(train(job, resume=state).unit.tobytes() == whole.unit.tobytes() for state in watcher.states)


def test_a_large_extension_makes_up_for_random_imported_rows():
    imported = equipoint.import_sample(np.random.default_rng(0).random((200, 3)))
    unit = equipoint.sample(extend=imported, n=5_200).unit
    assert np.exp(unit.sum(axis=1)).mean() == pytest.approx(np.expm1(1) ** 3, rel=1e-7)


def test_a_large_extension_of_untrained_rows_keeps_its_strata():
    unit = equipoint.sample(extend=equipoint.sample(d=12, n=4_096, effort="none"), n=8_192, effort="quick").unit
    off_the_middles = np.sort(unit[4_096:], axis=0) * 4_096 - np.arange(0.5, 4_096)[:, None]
    assert np.abs(off_the_middles).mean() < 0.6


def test_where_training_cannot_help_the_set_is_sobol_points_and_says_so(monkeypatch):
    monkeypatch.setattr(rules.Net, "improve", lambda self, j: None)
    sample = equipoint.sample(d=3, n=8_192)
    assert not sample.trained
    assert np.array_equal(sample.unit, sobol_points(3, 8_192, 0))
    assert "Sobol' points" in " ".join(sample.warnings)


def test_the_work_of_training_grows_in_line_with_the_rows():
    jobs = [prepare(Recipe.parse({"d": 8, "n": n})).resolved for n in (12_000, 120_000)]
    small, large = (costs.work(job, 0) - costs.scoring_work(job) for job in jobs)
    assert large < 10 * small
