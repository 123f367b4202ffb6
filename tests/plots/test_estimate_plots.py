import copy
import io
from typing import get_args

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

from equipoint.errors import InvalidInput
from equipoint.plots import EstimateKind
from equipoint.plots.outputs import bands, distribution, effects, fit, shares
from equipoint.plots.outputs.panels import Output, Subject
from equipoint.plots.outputs.rulers import Ruler
from tests.plots.svg import texts
from tests.support.data import sample_of

KINDS = get_args(EstimateKind)
VARIABLES = [
    {"name": "$x^{$ <b>", "low": 10, "high": 20},
    {"name": "grade", "distribution": "categorical", "values": ["=1+1", "$\\b$"]},
]


def drawn(module, answer):
    models = answer.fits()
    outputs = [Output(*pair) for pair in zip(answer.results, models.outputs, strict=True)]
    module.draw(figure := Figure(), Subject(outputs, None, models))
    return figure.axes


def line(axes, label):
    return next(each for each in axes.lines if each.get_label() == label).get_xydata().T


@pytest.fixture(scope="module")
def linear():
    """Uniform from 10 to 20, or from 30 to 40."""
    design = sample_of(32, variables=VARIABLES)
    return design.estimate({"$y^{$ <i>": design.points @ [1, 20]}, quantiles=[0.25], above=[35])


@pytest.fixture(scope="module")
def awkward():
    design = sample_of(32, 1)
    x = design.points[:, 0]
    tiny = np.where(np.arange(32) % 7, 1e-300 * x, np.nan)
    return design.estimate({"dead": np.nan * x, "flat": 0 * x + 3, "huge": 1e280 * np.exp(20 * x), "tiny": tiny})


@pytest.mark.parametrize("kind", KINDS)
def test_users_text_stays_text(linear, kind):
    found = texts(linear.plot(kind, format="svg"))
    assert any(text.startswith("$y^{$ <i>") for text in found)
    assert {"effects": {"$x^{$ <b>", "=1+1", "$\\b$"}, "shares": {"$x^{$ <b>"}}.get(kind, set()) <= found


@pytest.mark.parametrize("kind", KINDS)
def test_awkward_results_are_drawn_or_explained(awkward, kind):
    assert imread(io.BytesIO(awkward.plot(kind))).std() > 0.01
    assert any("Every run failed" in text or "no results" in text for text in texts(awkward.plot(kind, "dead", "svg")))


def test_outputs_left_out_are_counted_and_can_be_named(awkward):
    assert any(text.startswith("3 of 4 outputs") for text in texts(awkward.plot(format="svg")))
    named = texts(awkward.plot(output="tiny", format="svg"))
    assert "tiny: 27 runs, 5 failed" in named
    assert not any("outputs" in text for text in named)


@pytest.mark.parametrize(
    ("given", "cause"), [({"output": "fat"}, "'fat'.*'flat'"), ({"kind": "pie"}, "bands"), ({"format": "gif"}, "svg")]
)
def test_an_unknown_choice_lists_the_known_ones(awkward, given, cause):
    with pytest.raises(InvalidInput, match=cause):
        awkward.plot(**given)


def test_the_distribution_marks_quantiles_and_thresholds_on_its_curve(linear):
    histogram, cumulative, _ = drawn(distribution, linear)
    chances, edges, _ = histogram.patches[0].get_data()
    assert chances[edges[1:] < 25].sum() == pytest.approx(0.5, abs=0.01)
    quantile, threshold = (each.lines[0].get_xydata()[0].tolist() for each in cumulative.containers)
    assert quantile == pytest.approx([15, 0.25], rel=0.02)
    assert threshold == pytest.approx([35, 0.75], rel=0.02)


def test_the_fit_is_drawn_in_the_outputs_units(linear):
    actual, predicted = np.array(drawn(fit, linear)[0].collections[0].get_offsets()).T
    assert np.sort(actual) == pytest.approx(np.sort(linear.fits().outputs[0].results))
    assert predicted == pytest.approx(actual, abs=0.1)


def test_effects_are_conditional_means_with_the_most_important_first(linear):
    (_, by_grade), (x, by_x) = (line(axes, effects.EFFECT) for axes in drawn(effects, linear))
    assert by_grade == pytest.approx([15, 35], abs=0.1)
    assert by_x == pytest.approx(x + 10, abs=0.1)


def test_an_effect_includes_that_of_correlated_variables():
    design = sample_of(32, 2, {"distribution": "normal"}, [[1, 0.6], [0.6, 1]])
    x2, means = line(drawn(effects, design.estimate({"y": 2 * design.points[:, 0]}))[1], effects.EFFECT)
    assert means == pytest.approx(1.2 * x2, abs=0.05)


def test_shares_are_ranked(linear):
    [axes] = drawn(shares, linear)
    assert axes.get_yticklabels()[0].get_text() == "grade"
    assert [bar.get_width() for bar in axes.containers[0]] == pytest.approx([12 / 13, 1 / 13], abs=0.02)


@pytest.mark.parametrize(
    ("names", "places"),
    [
        (["t=-1.5", "t=10", "t=2"], [-1.5, 2, 10]),
        (["day-1", "day-7"], [1, 7]),
        (["0.5", "1e1"], [0.5, 10]),
        (["may", "june"], [0, 1]),
        (["t1", "t01"], [0, 1]),
    ],
)
def test_bands_follow_the_numbers_in_the_names(names, places):
    design = sample_of(4, 1)
    [axes] = drawn(bands, design.estimate({name: np.arange(4.0) + k for k, name in enumerate(names)}))
    along, medians = line(axes, "median")
    assert along.tolist() == places
    assert medians - 1.5 == pytest.approx([0, 2, 1] if len(names) == 3 else [0, 1])


@pytest.mark.parametrize("seed", range(40))
def test_an_axis_holds_values_of_any_size_and_they_fill_it(seed):
    rng = np.random.default_rng(seed)
    values = [rng.normal, rng.standard_cauchy, lambda size: rng.lognormal(0, 5, size)][seed % 3](size=100)
    values *= rng.choice([-1, 1]) * 10 ** rng.uniform(-300, 280)
    ruler, axes = Ruler.of(values), Figure().add_subplot()
    ruler.lay(axes, "x")
    across = (axes.transScale + axes.transLimits).transform(np.column_stack([ruler(values)] * 2))[:, 0]
    assert 0 < across.min() < 0.1 < 0.9 < across.max() < 1


def test_a_printed_bound_is_rounded_up(linear):
    answer = copy.deepcopy(linear)
    answer.results[0].estimate, answer.results[0].error = 25.0, 0.01201
    assert "25.000 ± 0.013" in [text.get_text() for text in drawn(distribution, answer)[2].texts]
