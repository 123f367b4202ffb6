"""No set wastes a run, whatever its variables, stages and imported rows."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import qmc, spearmanr

import equipoint

ONE_BY_ONE = {"first": 1, "step": 1}


def integers(*counts):
    return [{"distribution": "integer", "low": 1, "high": count} for count in counts]


def nearest_other(unit, first=0):
    """The least distance from a row at or after `first` to any other."""
    distances = cdist(unit[first:], unit)
    distances[np.arange(len(distances)), np.arange(first, len(unit))] = np.inf
    return distances.min()


def grown(parent, sizes, **fields):
    for n in sizes:
        parent = equipoint.sample(extend=parent, n=n, **fields)
    return parent


@pytest.mark.parametrize("fields", [{}, {"potential": "yukawa"}, {"potential": "centered"}])
@pytest.mark.parametrize("rows", [[[0, 0.3], [0.4, 0.7], [0.8, 0.2]], list(itertools.product([0, 1], repeat=3))])
@pytest.mark.parametrize("n", [20, 80])
def test_rows_on_the_bounds_extend(rows, n, fields):
    child = equipoint.sample(extend=equipoint.import_sample(rows), n=n, effort="quick", **fields)
    assert child.points[: len(rows)].tobytes() == np.array(rows, float).tobytes()
    assert child.trained
    assert nearest_other(child.unit, len(rows)) > 0.02


@pytest.mark.parametrize("fields", [{}, {"potential": "yukawa"}, {"potential": "centered"}, {"adaptive": ONE_BY_ONE}])
def test_new_rows_spread_over_the_part_that_an_import_left_empty(fields):
    corner = equipoint.import_sample(0.5 * qmc.LatinHypercube(5, seed=0).random(40))
    new = equipoint.sample(extend=corner, n=50, **fields).unit[40:]
    assert (new.max(axis=1) > 0.5).all()
    assert pdist(new).min() > 0.2
    assert new.std(axis=0).mean() > 0.15


@pytest.mark.parametrize("sizes", [[110], range(101, 111)], ids=["at once", "one by one"])
@pytest.mark.parametrize("d", [2, 5, 12])
def test_new_rows_go_where_a_range_was_widened(d, sizes):
    rows = equipoint.sample(d=d, n=100, effort="none").points  # trained ones would differ from CPU to CPU
    widened = equipoint.import_sample(rows, variables=[{"high": 1.3}] + [{}] * (d - 1))
    child = grown(widened, sizes)
    assert (child.points[100:, 0] > 1).sum() >= 7
    assert nearest_other(child.unit, 100) > 0.4 * 110 ** (-1 / d)


@pytest.mark.parametrize(
    "fields", [{}, {"variables": {"distribution": "normal"}}, {"adaptive": {"first": 4, "step": 3}}]
)
@pytest.mark.parametrize("n", [4, 5, 9, 13, 50])
def test_rows_on_a_line_keep_apart(n, fields):
    assert nearest_other(equipoint.sample(d=1, n=n, effort="quick", **fields).unit) > 0.29 / n


def test_rows_that_a_bare_energy_would_merge_are_parted():
    sample = equipoint.sample(d=2, n=30, potential="squared-distance", confinement="none", method="particles")
    assert nearest_other(sample.unit) > 0.05


@pytest.mark.parametrize("adaptive", [False, ONE_BY_ONE, {"first": 4, "step": 3}])
@pytest.mark.parametrize("counts", [(2, 2, 2), (3, 3, 3), (5, 3, 2), (2,) * 6])
def test_as_many_rows_as_combinations_are_the_full_factorial(counts, adaptive):
    sample = equipoint.sample(n=math.prod(counts), variables=integers(*counts), adaptive=adaptive, steps=10)
    assert sorted(map(tuple, sample.points)) == list(itertools.product(*(range(1, count + 1) for count in counts)))


def test_an_extension_first_adds_the_combinations_that_an_import_lacks():
    imported = equipoint.import_sample([[1, 1]] * 5 + [[2, 2]], variables=integers(2, 2))
    assert sorted(equipoint.sample(extend=imported, n=8).points[6:].tolist()) == [[1, 2], [2, 1]]


def test_few_rows_among_many_combinations_do_not_repeat():
    for counts in [(2,) * 9, (12, 12, 3)]:
        sample = equipoint.sample(n=50, variables=integers(*counts), start="random", steps=1, movement=1e9)
        assert len(np.unique(sample.points, axis=0)) == 50


@pytest.mark.parametrize(
    ("second", "asked", "expected"),
    [({"distribution": "normal"}, 0.9, 0.85), ({"distribution": "normal"}, 0, 0), (integers(4)[0], 0.9, 0.84)],
)
def test_small_groups_keep_the_correlation_of_a_discrete_variable(second, asked, expected):
    sample = equipoint.sample(
        n=100,
        variables=[*integers(5), second],
        correlation=[[1, asked], [asked, 1]],
        adaptive={"first": 10, "step": 1},
        effort="quick",
    )
    reached = np.corrcoef(sample.points.T)[0, 1]
    assert reached == pytest.approx(expected, abs=0.05 if asked else 0.1)
    assert sample.quality["max_correlation"]["points"] == pytest.approx(abs(reached), abs=1e-12)
    assert set(Counter(sample.points[:, 0]).values()) == {20}


@pytest.mark.parametrize("values", [[30, 20, 10], [10, 20, 30], [20, 30, 10]])
def test_numbers_correlate_by_value(values):
    variables = [{"distribution": "categorical", "values": values}, {"distribution": "normal"}]
    sample = equipoint.sample(n=99, variables=variables, correlation=[[1, 0.8], [0.8, 1]], effort="quick")
    assert np.corrcoef(sample.points.T)[0, 1] == pytest.approx(0.72, abs=0.05)


def test_a_shared_name_must_leave_room_for_its_numbers():
    with pytest.raises(equipoint.InvalidInput, match="200 characters"):
        equipoint.sample(d=3, n=8, variables={"name": "a" * 200})
    assert equipoint.sample(d=3, n=8, steps=1, variables={"name": "a" * 199}).columns[2] == "a" * 199 + "3"


def random_history(rng, variables, correlation=None, imports=True):
    """A set from a random recipe or import, then a chain of extensions. Also how many rows were imported."""
    described = {"variables": variables, "correlation": correlation}
    n, imported = int(rng.integers(3, 30)), 0
    if imports and rng.random() < 0.4:
        space = equipoint.sample(n=1, steps=1, **described).space
        rows = space.transform(rng.random((n, len(variables))) ** rng.choice([1, 3]))
        sample, imported = equipoint.import_sample(rows, **described), n
    else:
        groups = {"first": int(rng.integers(1, 6)), "step": int(rng.integers(1, 6))}
        adaptive = groups if rng.random() < 0.5 else False
        sample = equipoint.sample(n=n, steps=20, seed=int(rng.integers(99)), adaptive=adaptive, **described)
    return grown(sample, n + np.cumsum(rng.choice([1, 2, 7, 25], 3)), steps=20), imported


@pytest.mark.parametrize("seed", range(12))
def test_continuous_rows_are_apart_and_trained(seed):
    rng = np.random.default_rng(seed)
    kinds = [{}, {"distribution": "normal"}, {"distribution": "gamma", "shape": 2}]
    sample, imported = random_history(rng, list(rng.choice(kinds, rng.integers(1, 5))))
    n, d = sample.unit.shape
    assert nearest_other(sample.unit, imported) > 0.15 * n ** (-1 / d)
    assert sample.trained
    assert np.median(np.linalg.norm(sample.unit - sample.input, axis=1)[imported:]) > 0.01 / n


@pytest.mark.parametrize("seed", range(16))
def test_levels_and_their_combinations_are_balanced_after_every_stage(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(2, 6, rng.integers(1, 5)).tolist()
    sample, imported = random_history(rng, integers(*counts) + [{}] * rng.integers(2))
    rows = list(map(tuple, sample.points[:, : len(counts)]))
    everything = list(itertools.product(*(range(1, count + 1) for count in counts)))
    for end in sample.stages:
        seen = Counter(rows[:end])
        rarest = min(seen[combination] for combination in everything)
        assert all(seen[combination] <= rarest + 1 for combination in rows[imported:end])
        for j, count in enumerate(counts if not imported else []):
            spread = np.ptp(np.bincount(sample.points[:end, j].astype(int), minlength=count + 1)[1:])
            assert spread <= (1 if end == sample.stages[0] else 2)  # earlier rows can leave no balanced choice


@pytest.mark.parametrize("seed", range(8))
def test_unequal_levels_get_their_shares(seed):
    rng = np.random.default_rng(seed)
    chances = [rng.dirichlet(np.full(count, 2)) for count in rng.integers(2, 5, 3)]
    variables = [
        {"distribution": "categorical", "values": list(range(len(p))), "probabilities": list(p)} for p in chances
    ]
    sample, _ = random_history(rng, variables, imports=False)
    for column, p in zip(sample.points.T, chances, strict=True):
        assert np.abs(np.bincount(column.astype(int), minlength=len(p)) - len(column) * p).max() < 1.5


@pytest.mark.parametrize("seed", range(6))
def test_chains_keep_the_requested_correlation(seed):
    rng = np.random.default_rng(seed)
    asked = rng.choice([-0.8, 0.6, 0.9])
    variables = [*integers(int(rng.integers(4, 9))), {"distribution": "lognormal"}]
    sample, _ = random_history(rng, variables, [[1, asked], [asked, 1]], imports=False)
    sample = grown(sample, range(len(sample.unit) + 2, 130, 2), steps=5)
    reference = sample.space.transform(qmc.Sobol(2, rng=0).random(4096))
    assert spearmanr(sample.points).statistic == pytest.approx(spearmanr(reference).statistic, abs=0.1)
