"""What all plots share: the style, the saving, and axes that speak in the user's units."""

import io
import math
import threading
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from equipoint.common.arrays import Array
from equipoint.plots import layout
from equipoint.recipes.point_set import PointSet
from equipoint.variables import Categories, Discrete, Marginal, Space
from equipoint.variables.checks import label_of
from equipoint.variables.continuous import Uniform

INK, MUTED, RULE = "#1f2933", "#616e7c", "#cbd2d9"
BLUE, ORANGE, GREY = "#1d63c9", "#e8710a", "#8a96a3"
PALE_BLUE = "#a9c6f0"
SLANTED: dict[str, Any] = {"rotation": 40, "rotation_mode": "xtick"}  # tick labels that would collide
PANEL = 4.2  # inches
TAIL = 0.02  # the probability beyond the last tick of an unbounded variable
VECTOR_POINTS = 2_000  # more than this go into an SVG as one picture

STYLE: dict[Any, Any] = {
    "font.size": 10,
    "text.color": INK,
    "figure.titlesize": 12,
    "figure.titleweight": "bold",
    "axes.titlesize": 10.5,
    "axes.edgecolor": RULE,
    "axes.labelcolor": INK,
    "axes.axisbelow": True,
    "xtick.color": RULE,
    "ytick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "grid.color": "#e9edf1",
    "legend.frameon": False,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.1,
    "svg.fonttype": "none",  # text stays text, in any script
    "svg.hashsalt": "equipoint",
}
_style_lock = threading.Lock()  # Matplotlib's settings are global


def render(draw: Callable[[Figure], None], format: str, screen_width: int | None = None) -> bytes:
    file = io.BytesIO()
    with _style_lock, mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = layout.ScreenFigure(screen_width) if screen_width else Figure()
        figure.set_layout_engine("constrained")
        draw(figure)
        dpi: float = layout.FILE_DPI
        if isinstance(figure, layout.ScreenFigure):
            figure.wrap_titles()
            dpi = figure.compute_dpi()
        figure.savefig(file, format=format, dpi=dpi, metadata={"Date": None} if format == "svg" else None)
    return file.getvalue()


def panels(figure: Figure, count: int, columns: int, size: float = PANEL, **options: Any) -> list[Any]:
    columns = layout.fit_column_count(figure, min(count, columns), size)
    rows, width = math.ceil(count / columns), min(size, layout.get_max_width(figure) / columns)
    row_height = width + (0.2 if width == size else 0.5)  # the labels of a narrowed panel may wrap
    layout.set_size(figure, max(width * columns, 5.6), row_height * rows + 0.6)
    return [figure.add_subplot(rows, columns, index + 1, **options) for index in range(count)]


def headline(figure: Figure, sample: PointSet, what: str, shown: int | None = None) -> None:
    n, d = sample.unit.shape
    part = f", first {shown} shown" if shown and shown < d else ""
    figure.suptitle(f"{what}\n{n:,} point{'s' * (n > 1)} in {d:,} dimension{'s' * (d > 1)}{part}")


def dots(axes: Axes, *coordinates: Array, crowd: int, scale: float = 1, **options: Any) -> Any:
    """A scatter whose dots shrink as the `crowd` of points in the panel grows."""
    size = scale * float(np.clip(5000 / crowd, 0.5, 42))
    options.setdefault("linewidths", 0)
    return axes.scatter(*coordinates, s=size, rasterized=crowd > VECTOR_POINTS, **options)  # type: ignore[misc]


def shortened(text: str, most: int = 28) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def axis_title(space: Space, j: int, most: int = 28) -> str:
    """A long name is cut, but keeps its unit."""
    variable = space.variables[j]
    return shortened(variable.title.removesuffix(variable.unit_suffix), most) + shortened(variable.unit_suffix, most)


def few_levels(marginal: Marginal, most: int) -> Array | None:
    """All levels of a discrete variable, if it has so few. Those of an endless tail end with the last tick."""
    if not isinstance(marginal, Discrete):
        return None
    if np.isfinite(marginal.high):
        return marginal.levels()[0] if marginal.count <= most else None
    first, last = marginal.quantile(np.array([TAIL, 1 - TAIL]))
    return np.arange(first, last + 1) if last - first < most else None


def level_ticks(space: Space, j: int, most: int = 10) -> tuple[Array, list[str]] | None:
    """A few of a discrete variable's values with their labels; None for other variables."""
    marginal = space.marginals[j]
    if not isinstance(marginal, Discrete):
        return None
    values = few_levels(marginal, most)
    if values is None:
        tail = TAIL if np.isinf(marginal.high) else 0.0
        values = np.unique(marginal.quantile(np.linspace(tail, 1 - tail, min(most, 5))))
    labels = marginal.labels if isinstance(marginal, Categories) else None
    return values, [shortened(labels[int(value)] if labels else label_of(value), 12) for value in values]


def label_cube(axis: Any, space: Space, j: int, most: int = 10, span: tuple[float, float] | None = None) -> None:
    """Places are in the cube, where an even set looks even; ticks give the variable's values, in any `span`."""
    if not space.independent:
        axis.set_label_text(f"principal component {j + 1} (cube)")
        return
    marginal = space.marginals[j]
    spacing = "" if isinstance(marginal, Uniform | Discrete) else " (by quantile)"
    axis.set_label_text(axis_title(space, j) + spacing, parse_math=False)
    if levels := level_ticks(space, j, most):
        axis.set_ticks(marginal.cdf(levels[0]), levels[1], parse_math=False)
        return
    if span and isinstance(marginal, Uniform):
        low, high = marginal.quantile(np.array(span))
        scale = 10.0 ** math.floor(math.log10(max(abs(low), abs(high), 1)))  # the locator overflows near 1e308
        ticks = MaxNLocator(min(most + 1, 5), steps=[1, 2, 2.5, 5, 10]).tick_values(low / scale, high / scale)
        values = scale * ticks[(low / scale <= ticks) & (ticks <= high / scale)]
        axis.set_ticks(marginal.cdf(values), _distinct_labels(values))
        return
    first = TAIL if np.isinf(marginal.low) else 0.0
    last = 1 - TAIL if np.isinf(marginal.high) else 1.0
    inner = [0.25, 0.5, 0.75] if most > 3 else [0.5]
    places = np.interp([first, *inner, last], [0, 1], span or (0, 1))
    axis.set_ticks(places, _distinct_labels(marginal.quantile(places)))


def _distinct_labels(values: Array) -> list[str]:
    """With the fewest digits, from 3, that tell the values apart. Up to 99,999 they need no exponent."""
    digits = next((k for k in range(3, 17) if len({f"{value:.{k}g}" for value in values}) == len(values)), 3)
    rounded = [float(f"{value:.{digits}g}") for value in values]
    return [f"{value:.{max(digits, 5)}g}" for value in rounded]


def before_and_after(sample: PointSet) -> list[tuple[str, Array, str]]:
    """Title, rows and colour of the input and the output; an import has only the one set."""
    if not len(sample.history) and np.array_equal(sample.input, sample.unit):
        return [("As given", sample.unit, BLUE)]
    return [("Input", sample.input, ORANGE), ("Output", sample.unit, BLUE)]
