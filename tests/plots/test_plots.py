import io
from typing import get_args

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

import equipoint
from equipoint.errors import InvalidInput
from equipoint.plots import Kind, curves, energy_map, plot_convergence, scatters
from tests.plots.svg import texts
from tests.support.data import sample_of

ODD = [
    {"name": "$x^{$ <b>", "distribution": "normal"},
    {"name": "温度", "distribution": "categorical", "values": ["=1+1", "$\\b$"]},
    {"distribution": "log-uniform", "low": 1e-9, "high": 1},
]


@pytest.fixture(scope="module")
def staged():
    return equipoint.sample(d=2, n=36, start="random", adaptive={"first": 16, "step": 10})


@pytest.mark.parametrize("kind", get_args(Kind))
def test_every_kind_draws_a_trained_sample(staged, kind):
    assert imread(io.BytesIO(staged.plot(kind))).std() > 0.01


@pytest.mark.parametrize("kind", get_args(Kind))
@pytest.mark.parametrize(("n", "d", "title"), [(1, 1, "1 point in 1 dimension"), (5, 1000, "5 points in 1,000 dim")])
def test_every_kind_draws_an_import_of_any_shape(kind, n, d, title):
    assert any(text.startswith(title) for text in texts(sample_of(n, d).plot(kind, "svg")))


@pytest.mark.parametrize("kind", ["points", "pairs", "energy-map"])
def test_users_text_stays_text(kind):
    found = texts(sample_of(12, variables=ODD).plot(kind, "svg"))
    assert {"温度", "=1+1", "$\\b$"} <= found
    assert any(text.startswith("$x^{$ <b>") for text in found)


def test_stages_show_the_frozen_rows_apart_from_the_new(staged):
    scatters.stages(figure := Figure(), staged)
    frozen, added = figure.axes[1].collections
    assert np.array_equal(frozen.get_offsets(), staged.unit[:16])
    assert np.array_equal(added.get_offsets(), staged.unit[16:26])


def test_the_energy_map_is_hot_where_the_points_crowd():
    energy_map.draw(figure := Figure(), equipoint.import_sample([[0.9, 0.1], [0.85, 0.15]]))
    heat = figure.axes[0].images[0].get_array()
    up, across = np.array(np.unravel_index(heat.argmax(), heat.shape)) / len(heat)
    assert up < 0.3 < 0.7 < across


def test_error_against_n_draws_each_formula_beside_its_baselines():
    results = equipoint.integrate({"$a$": "exp(x1 + x2)", "flat": "2"}, d=2, n=[64, 16]).results
    ns = [result.n for result in results]
    curves.convergence(figure := Figure(), ns, results)
    random, _, ours = figure.axes[0].lines
    assert list(ours.get_xdata()) == [16, 64]
    assert ours.get_ydata() == pytest.approx([abs(results[k].estimate - np.expm1(1) ** 2) for k in (2, 0)], abs=1e-6)
    assert random.get_ydata()[1] == results[0].baselines.random
    assert {"$a$", "flat", "Equipoint"} <= texts(plot_convergence(ns, results, "svg"))


def test_an_unknown_kind_lists_the_known_ones(staged):
    with pytest.raises(InvalidInput, match="energy-map"):
        staged.plot("heat")
