"""At any screen width, a plot's text is readable, inside the picture, and clear of other text."""

import io
from itertools import combinations
from typing import get_args

import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

from equipoint import plots
from equipoint.plots import layout
from tests.support.data import sample_of

PHONE_WIDTH = 262  # CSS pixels inside a card, on a screen of 320
VARIABLES = [
    {"name": "wind load on the $x^{$ deck", "unit": "kN", "distribution": "lognormal", "mean": 4000, "cov": 0.2},
    {"name": "span", "low": 8, "high": 12},
]


@pytest.fixture(scope="module")
def sample():
    return sample_of(24, variables=VARIABLES)


@pytest.fixture(scope="module")
def estimates(sample):
    return sample.estimate({"stress": 30 * sample.points.prod(axis=1)}, above=[1.5e6])


@pytest.fixture
def text_boxes(monkeypatch):
    """The titles, labels, annotations and legends of the next saved figure, with their boxes in its pixels."""
    boxes, save = [], Figure.savefig

    def save_and_measure(figure, file, **options):
        figure.set_dpi(options["dpi"])
        save(figure, file, **options)
        texts = [*figure.texts]
        for axes in figure.axes:
            texts += [axes.title, axes.xaxis.label, axes.yaxis.label, *axes.texts]
        boxes.extend((each, each.get_window_extent()) for each in texts if each.get_text())
        boxes.extend((each, each.get_window_extent()) for each in figure.legends)
        assert 9 / 72 * options["dpi"] / layout.PIXEL_RATIO >= 10, "tick labels are below 10 CSS pixels"

    monkeypatch.setattr(Figure, "savefig", save_and_measure)
    return boxes


@pytest.mark.parametrize(
    ("kind", "screen_width"),
    [(kind, PHONE_WIDTH) for kind in get_args(plots.EstimateKind) + get_args(plots.Kind)]
    + [("distribution", 680), ("distribution", 800)],
)
def test_a_plot_fits_the_screen(sample, estimates, text_boxes, kind, screen_width):
    if kind in get_args(plots.Kind):
        png = plots.plot_sample(sample, kind, screen_width=screen_width)
    else:
        png = plots.plot_estimates(estimates, estimates.fits(), kind, screen_width=screen_width)
    height, width, _ = imread(io.BytesIO(png)).shape
    assert width <= layout.PIXEL_RATIO * screen_width
    assert text_boxes
    assert [text for text, box in text_boxes if box.x0 < 0 or box.x1 > width or box.y0 < 0 or box.y1 > height] == []
    assert [(a, b) for (a, box_a), (b, box_b) in combinations(text_boxes, 2) if box_a.padded(-1).overlaps(box_b)] == []
