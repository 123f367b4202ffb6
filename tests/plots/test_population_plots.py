import numpy as np
import pytest
from matplotlib.figure import Figure

import equipoint
from equipoint.plots import energy_map, pairs, scatters
from equipoint.plots.outputs import effects, panels
from tests.plots.svg import texts
from tests.support.populations import SIMPLEX, curved, drawn, in_region, of_table

APART = {"variables": [{}, {}], "constraints": ["abs(x1 - 0.5) >= 0.2", "x2 <= 0.1"]}
STRAY = [0.5, 0.05]


@pytest.fixture(scope="module")
def apart():
    return equipoint.import_sample(np.vstack([[STRAY], drawn(32, **APART)]), **APART)


def drawn_by(draw, subject):
    draw(figure := Figure(), subject)
    return figure


@pytest.mark.parametrize(
    ("draw", "panel"), [(scatters.points, 0), (scatters.snapshots, 0), (scatters.stages, 0), (pairs.draw, 1)]
)
def test_the_region_lies_behind_the_points_and_a_row_outside_is_marked(apart, draw, panel):
    figure = drawn_by(draw, apart)
    axes = figure.axes[panel]
    cloud, inside, outside = (each.get_offsets() for each in axes.collections if len(each.get_offsets()))
    assert len(cloud) > 1_000
    assert apart.population.contains(np.array(cloud)).all()
    assert (len(inside), outside.tolist()) == (32, [STRAY])
    assert axes.get_ylim()[1] < 0.11
    assert [text.get_text() for text in figure.legends[0].texts] == ["the region", "outside the region: 1"]


def test_three_parts_are_drawn_in_a_triangle():
    sample = equipoint.import_sample([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.5, 0.25, 0.25]], **SIMPLEX)
    places = drawn_by(scatters.points, sample).axes[0].collections[1].get_offsets()
    height = 0.75**0.5
    assert np.allclose(places, [[0.5, height], [0, 0], [1, 0], [0.5, height / 2]], atol=1e-6)


def test_the_energy_map_is_blank_outside_the_region_and_shows_a_crowded_piece():
    points = drawn(64, **APART)
    image = drawn_by(energy_map.draw, equipoint.import_sample(points[points[:, 0] < 0.5], **APART)).axes[0].images[0]
    left, middle, right = (image.get_array()[10:-10, columns] for columns in (15, 60, -15))
    assert left.min() > 0 > right.max()
    assert middle.mask.all()


def test_effects_are_drawn_only_where_inputs_can_occur(apart):
    answer = apart.estimate(apart.points[:, 0] ** 2)
    models = answer.fits()
    output = panels.Output(answer.results[0], models.outputs[0])
    first, second = drawn_by(effects.draw, panels.Subject([output], None, models)).axes
    x, y = first.lines[-1].get_data()
    assert np.isnan(x).sum() == 1
    assert np.nanmin(np.abs(x - 0.5)) >= 0.2
    assert y == pytest.approx(x**2, abs=1e-3, nan_ok=True)
    assert second.lines[-1].get_xdata().max() <= 0.1


@pytest.mark.parametrize("kind", ["points", "energy-map", "pairs"])
def test_a_table_and_a_single_variable_are_drawn(kind):
    assert any("the table" in text for text in texts(of_table(curved(300), 20).plot(kind, "svg")))
    single = in_region(8, variables=[{}], constraints=["x1 <= 0.3"])
    assert any("the region" in text for text in texts(single.plot(kind, "svg")))
