"""The region or the table behind a sample's points, and the marks for rows outside it."""

from functools import cached_property
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from equipoint.common.arrays import Array, Mask
from equipoint.estimation.population.rows import Rows
from equipoint.estimation.population.sources import source_for
from equipoint.plots import canvas, layout
from equipoint.recipes.point_set import PointSet

PALE, RED = "#d3dae2", "#c81e1e"
CROSSES: dict[str, Any] = {"marker": "x", "color": RED, "linewidths": 1.1}
CLOUD_ROWS = 8_192
CLOUD_AREA = 9.0  # of each dot, in square points


class Backdrop:
    """For a sample with no population, it draws no cloud."""

    def __init__(self, sample: PointSet) -> None:
        self.sample, population = sample, sample.population
        self.source = source_for(population) if population else None
        self.outside: Mask = ~(population or sample.space).contains(sample.points)
        self.label = "the table" if sample.data_set else "the region"

    @property
    def rows(self) -> Rows | None:
        return self.source.reference if self.source else None

    @cached_property
    def points(self) -> Array:
        """Equally weighted rows, in the variables' units."""
        return self.source.even(CLOUD_ROWS) if self.source else self.sample.points[:0]

    @cached_property
    def unit(self) -> Array:
        return self.sample.space.to_cube(self.points) if self.source else self.sample.unit[:0]

    def cloud(self, axes: Any, *coordinates: Array, scale: float = 1, **options: Any) -> None:
        if self.source:
            style = {"s": scale * CLOUD_AREA, "color": PALE, "linewidths": 0, "rasterized": True, "zorder": 0.6}
            axes.scatter(*coordinates, **style | options)

    def dots(self, axes: Any, places: Array, first: int = 0, *, crowd: int, scale: float = 1, **options: Any) -> None:
        """`places` are (coordinates, rows) for the sample's rows from `first`. Those outside become crosses."""
        outside = self.outside[first : first + places.shape[1]]
        if "c" in options:
            options["c"] = options["c"][~outside]
        canvas.dots(axes, *places[:, ~outside], crowd=crowd, scale=scale, **options)
        if outside.any():
            canvas.dots(axes, *places[:, outside], crowd=crowd, scale=0.8 * scale, **CROSSES)

    def legend(
        self, figure: Figure, *marks: tuple[str, str], cloud: bool = True, ncols: int = 2, **options: Any
    ) -> None:
        """`marks` are the labels and colours of further dots."""
        entries = [(label, colour, "o") for label, colour in marks]
        entries += [(self.label, PALE, "s")] * (cloud and self.source is not None)
        entries += [(f"outside {self.label}: {self.outside.sum():,}", RED, "x")] * bool(self.outside.any())
        handles = [Line2D([], [], linestyle="", color=colour, marker=mark) for _, colour, mark in entries]
        if handles:
            layout.add_legend(figure, handles, [label for label, _, _ in entries], ncols, **options)
