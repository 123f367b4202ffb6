"""The SciPy engine, and saved samples."""

import io

import numpy as np
import pytest
from scipy.integrate import qmc_quad
from scipy.stats import qmc

import equipoint
from equipoint.qmc import Equipoint


def test_later_draws_extend_the_set():
    engine = Equipoint(3, rng=4, effort="quick")
    first, none, second = engine.random(40), engine.random(0), engine.random(24)
    parent = equipoint.sample(d=3, n=40, seed=4, effort="quick")
    assert np.array_equal(np.vstack([first, none, second]), equipoint.sample(extend=parent, n=64).points)
    assert engine.num_generated == 64
    assert np.array_equal(engine.reset().fast_forward(40).random(24), second)


def test_seeds_follow_scipy():
    def draw(**seed):
        return Equipoint(2, effort="quick", **seed).random(8).tolist()

    assert draw(rng=1) == draw(seed=1) != draw(rng=2)
    assert draw(rng=np.random.default_rng(1)) == draw(rng=np.random.default_rng(1))
    assert draw() != draw()


def test_scipy_takes_the_engine():
    def engine():
        return Equipoint(2, rng=0, effort="quick")

    result = qmc_quad(lambda x: np.exp(x.sum(axis=0)), [0, 0], [1, 1], n_points=50, n_estimates=2, qrng=engine())
    assert result.integral == pytest.approx((np.e - 1) ** 2, rel=3e-3)
    assert result.standard_error > 0
    assert qmc.MultivariateNormalQMC([5, 5], engine=engine()).random(50).mean() == pytest.approx(5, abs=0.05)
    assert set(engine().integers(3, n=30).ravel()) == {0, 1, 2}


@pytest.mark.parametrize("n", [32, 25])
def test_scipys_standard_error_holds_where_trained_sets_share_their_error(n):
    def cusps(x):
        return (1.25 * x**0.25).prod(axis=0)

    engine = Equipoint(2, rng=0, effort="quick")
    result = qmc_quad(cusps, [0, 0], [1, 1], n_points=n, n_estimates=40, qrng=engine)
    assert abs(result.integral - 1) < 3 * result.standard_error < 0.005


@pytest.mark.parametrize("n", [1, 2, 3, 8])
def test_an_unbiased_engine_gives_new_points_at_each_draw_and_repeats_after_a_reset(n):
    engine = Equipoint(3, rng=0, unbiased=True)
    first, second = engine.random(n), engine.random(n)
    assert first.shape == (n, 3)
    assert len(np.unique([first, second])) == 6 * n
    assert np.array_equal(engine.reset().random(n), first)


def test_the_engine_trains_on_a_service(service):
    engine = Equipoint(2, rng=77, effort="quick", client=equipoint.Client(service.url))
    engine.random(8), engine.random(8)
    assert service.view(engine.sample.id)["stages"] == [8, 16]


@pytest.mark.parametrize("fields", [{"variables": {"low": 2, "high": 3}}, {"n": 4}, {"efort": "quick"}])
def test_the_engine_refuses_what_it_would_ignore(fields):
    with pytest.raises(equipoint.InvalidInput, match=next(iter(fields))):
        Equipoint(2, **fields)


def test_a_saved_sample_extends_as_the_original_does(tmp_path):
    original = equipoint.sample(n=12, variables=[{"name": "a", "distribution": "gamma", "shape": 2}])
    equipoint.save(original, tmp_path / "a.npz")
    assert np.array_equal(np.load(tmp_path / "a.npz")["points"], original.points)
    children = [equipoint.sample(extend=parent, n=20) for parent in (original, equipoint.load(tmp_path / "a.npz"))]
    assert children[0].id == children[1].id


def test_another_file_is_not_loaded():
    file = io.BytesIO()
    np.savez(file, points=np.array([{}]))
    for body in (file, io.BytesIO(b"x1,x2")):
        with pytest.raises(equipoint.InvalidInput, match="not a sample"):
            equipoint.load(body)
