"""Fits a figure to the width of a screen. Its text keeps a readable size, and its panels move to further rows."""

import math
import textwrap
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Text

FILE_DPI = 130
MIN_SCREEN_DPI = 80  # CSS pixels for each inch; text of 9 points is then 10 pixels high
PIXEL_RATIO = 2  # image pixels for each CSS pixel, as in the page's common/pictures.js
MIN_PANEL_SCALE = 0.75  # of a panel's usual width
CHARACTER_WIDTH = 0.62  # of the font size; an upper estimate of the mean, for bold text


class ScreenFigure(Figure):
    """A figure to show within `screen_width` CSS pixels."""

    def __init__(self, screen_width: int, **options: Any) -> None:
        super().__init__(**options)
        self.screen_width = screen_width

    def compute_dpi(self) -> float:
        """A figure that has no narrower layout exceeds `screen_width`, and is not scaled down."""
        return PIXEL_RATIO * float(np.clip(self.screen_width / self.get_figwidth(), MIN_SCREEN_DPI, FILE_DPI))

    def wrap_titles(self) -> None:
        """Matplotlib's own wrapping parses `$` in users' names as mathematics."""
        for text in self.texts:
            wrap_text(text, self.get_figwidth())
        for axes in self.axes:
            grid = axes.get_gridspec()  # None for a colour bar
            for text in (axes.title, axes.xaxis.label):
                wrap_text(text, 0.85 * self.get_figwidth() / (grid.ncols if grid else 1))


def wrap_text(text: Text, inches: float) -> None:
    character_count = int(72 * inches / (CHARACTER_WIDTH * float(text.get_fontsize())))
    text.set_text("\n".join(textwrap.fill(line, character_count) for line in text.get_text().split("\n")))


def get_max_width(figure: Figure) -> float:
    """In inches. A figure for a file has no limit."""
    return figure.screen_width / MIN_SCREEN_DPI if isinstance(figure, ScreenFigure) else math.inf


def fit_column_count(figure: Figure, column_count: int, column_inches: float) -> int:
    """Return how many of `column_count` panels, usually `column_inches` wide, fit side by side."""
    return max(1, int(min(column_count, get_max_width(figure) / (MIN_PANEL_SCALE * column_inches))))


def set_size(figure: Figure, width: float, height: float) -> None:
    figure.set_size_inches(min(width, get_max_width(figure)), height)


def add_legend(figure: Figure, handles: list[Any], labels: list[str], ncols: int, **options: Any) -> None:
    """Add a legend with as many columns, up to `ncols`, as fit in the figure's width."""
    options = {"loc": "outside lower center"} | options
    legend = figure.legend(handles, labels, ncols=ncols, **options)
    if ncols > 1 and legend.get_window_extent().width > figure.bbox.width:
        legend.remove()
        add_legend(figure, handles, labels, ncols - 1, **options)
