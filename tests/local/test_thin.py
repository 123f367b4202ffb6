"""`equipoint.thin` on all sorts of small tables: distinct rows, bit for bit, that survive a file and an extension."""

import io

import numpy as np
import pytest

import equipoint
from benchmarks.ridge_functions import Functions, gains
from equipoint.io.tables import stream
from tests.support.populations import curved


@pytest.mark.parametrize("seed", range(12))
def test_the_points_are_distinct_rows_that_have_weight(seed):
    rng = np.random.default_rng(seed)
    rows, d = rng.integers(8, 120), rng.integers(1, 5)
    table = rng.standard_t(2, (rows, d)).round(rng.integers(0, 4)) * 10.0 ** rng.integers(-100, 100, d)
    table = np.column_stack([table, np.full(rows, 7)])[rng.integers(rows, size=rows)]  # with repeats
    weights = rng.integers(0, 4, rows) if seed % 2 else np.ones(rows)
    distinct = len(np.unique(table[weights > 0] + 0.0, axis=0))

    first, file = equipoint.thin(table, n=distinct // 2, weights=weights, seed=seed, effort="quick"), io.BytesIO()
    equipoint.save(first, file)
    every = equipoint.sample(extend=equipoint.load(file), n=distinct)
    assert np.array_equal(every.rows[: distinct // 2], first.rows)
    for sample in (first, every):
        assert sample.points.tobytes() == table[sample.rows].tobytes()
        assert len(np.unique(sample.points + 0.0, axis=0)) == len(sample.rows)
        assert weights[sample.rows].all()
    with pytest.raises(equipoint.InvalidInput, match=f"distinct ones.*, {distinct};"):
        equipoint.sample(extend=first, n=distinct + 1)


def test_the_id_follows_the_table_and_the_sample_keeps_its_own_copy():
    table = np.random.default_rng(0).normal(size=(60, 2))
    chosen, before = equipoint.thin(table, N=5), table.copy()
    table[np.argsort(table[:, 0])[30], 0] += 1e-9  # within the column's range, so the recipe is the same
    changed = equipoint.thin(table, 5)
    assert changed.recipe == chosen.recipe
    assert changed.id != chosen.id == equipoint.thin(np.asfortranarray(before), n=5).id
    assert np.array_equal(chosen.data_set.points, before)


def test_one_row_may_hold_nearly_all_the_weight():
    table = np.random.default_rng(5).normal(size=(400, 3))
    chosen = equipoint.thin(table, n=20, weights=np.r_[1, np.full(399, 1e-9)])
    assert 0 in chosen.rows
    assert "hold 100% of the table's weight" in " ".join(chosen.warnings)


@pytest.mark.parametrize("seed", range(3))
def test_a_row_that_weighs_as_much_as_a_picked_one_is_picked(seed):
    table, weights = np.random.default_rng(seed).normal(size=(2_000, 2)), np.ones(2_000)
    weights[[7, 900, 1_500]] = 300, 130, 70  # of about 2,500
    first = equipoint.thin(table, n=20, weights=weights, seed=seed)
    assert {7, 900} <= set(first.rows)
    assert 1_500 in equipoint.sample(extend=first, n=40).rows


def test_picked_rows_beat_random_ones_on_every_kind_of_function():
    table = curved(4_000)
    functions = Functions(table)
    random = [table[np.random.default_rng(seed).choice(4_000, 50, replace=False)] for seed in range(20)]
    errors = (functions.errors(sets, functions.means(table)) for sets in (random, [equipoint.thin(table, 50).points]))
    assert (gains(*errors) > [8, 8, 8, 8, 4, 1.5]).all()


@pytest.fixture(scope="module")
def weather():
    rng = np.random.default_rng(0)
    wind = 8 * rng.weibull(2, 2_000)
    table = {"wind": wind, "wave": 0.3 * wind + rng.normal(0, 0.5, 2_000), "hour": rng.integers(24, size=2_000)}
    return equipoint.thin(table, n=24, effort="quick")


def test_a_column_of_whole_numbers_is_handed_back_as_such(weather):
    runs = equipoint.Study(None, sample=weather).runs()
    assert {type(run["hour"]) for run in runs.inputs} == {int}
    for file in (b"".join(stream(weather.space, weather.points, "csv")), runs.as_file()):
        assert [line.rpartition(b",")[2] for line in file.splitlines()[1:]] == [b"%d" % x for x in weather.points[:, 2]]


def test_an_exact_fit_is_sure_at_its_runs_alone_and_its_shares_allow_for_dependence(weather):
    answer = weather.estimate(10 * weather.points[:, 0])
    [at_runs], [elsewhere] = answer.predict(weather.points), answer.predict(weather.data_set.points[:10])
    assert at_runs.errors.max() < 1e-6
    assert np.nanmedian(elsewhere.errors) > 1  # so few runs could miss a jump
    shares, tie = answer.results[0].sensitivity, np.corrcoef(weather.data_set.points.T)[0, 1] ** 2
    assert shares.first[:2] == pytest.approx([1, tie], abs=0.05)
    assert shares.total[:2] == pytest.approx([1 - tie, 0], abs=0.05)
    assert b"once the others are known" in answer.plot("shares", format="svg")


def test_tuning_is_refused_under_its_own_name(weather):
    with pytest.raises(equipoint.InvalidInput, match=r"^tune: does not work on the rows of a table"):
        equipoint.integrate("wind", extend=weather, n=30, tune=True)
