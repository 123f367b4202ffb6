"""The shares of each output's variance that the variables explain, alone, in all and in pairs."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from equipoint.estimation.population.design import PopulationDesign
from equipoint.estimation.results import Sensitivity
from equipoint.plots import canvas, layout
from equipoint.plots.canvas import BLUE, INK, MUTED, ORANGE, PALE_BLUE
from equipoint.plots.outputs.panels import Subject, explain, shared_legend

MOST_OUTPUTS = 4
MOST_VARIABLES, MOST_VARIABLES_AMONG_OUTPUTS = 15, 6
BAR = 0.38  # of a row's height
ROW_INCHES, FEWEST_ROWS = 0.38, 3
NARROW_INCHES = 5.5  # in a narrower figure, long names would leave no room for the bars
TOTAL, DEPENDENT_TOTAL = "with others (total)", "once the others are known (total)"


def ranked(shares: Sensitivity) -> list[int]:
    """The most important variable first. Under correlation, the first share may be the larger one."""
    return np.argsort(-np.maximum(shares.first, shares.total), kind="stable").tolist()


def draw(figure: Figure, subject: Subject) -> None:
    shown = subject.first(MOST_OUTPUTS)
    subject.headline(figure, "Shares of the variance, with 95% bounds", len(shown))
    most = MOST_VARIABLES if len(shown) <= 2 else MOST_VARIABLES_AMONG_OUTPUTS
    column_count = layout.fit_column_count(figure, min(len(shown), 2), 5.75)
    panels = canvas.panels(figure, len(shown), column_count)
    found = [shares for output in shown if (shares := output.estimate.sensitivity)]
    rows = max([FEWEST_ROWS] + [min(len(shares.variables), most) + len(shares.pairs) for shares in found])
    height = (ROW_INCHES * rows + 1) * math.ceil(len(shown) / column_count) + 1
    layout.set_size(figure, 7.6 if column_count == 1 else 11.5, height)
    design = subject.models.design
    total = TOTAL if design.space.independent and not isinstance(design, PopulationDesign) else DEPENDENT_TOTAL
    for axes, output in zip(panels, shown, strict=True):
        if shares := output.estimate.sensitivity:
            _bars(axes, shares, ranked(shares)[:most], total)
            axes.set_ylim(rows - 0.4, -0.6)
            axes.set_title(output.title, parse_math=False)
        else:
            explain(axes, output.title, output.why_no_fit)
    shared_legend(figure, 3)


def _bars(axes: Any, shares: Sensitivity, columns: list[int], total: str) -> None:
    rows = np.arange(len(columns) + len(shares.pairs))
    single, paired = rows[: len(columns)], rows[len(columns) :]
    errors = [shares.error[j] if shares.error else None for j in columns]
    ends = [
        _group(axes, single - BAR / 2, [shares.first[j] for j in columns], errors, BLUE, "alone (first)"),
        _group(axes, single + BAR / 2, [shares.total[j] for j in columns], errors, PALE_BLUE, total),
    ]
    if pairs := shares.pairs:
        values, errors = [pair.share for pair in pairs], [pair.error for pair in pairs]
        ends.append(_group(axes, paired, values, errors, ORANGE, "a pair's interaction"))
        axes.axhline(len(columns) - 0.5, color=canvas.RULE, linewidth=0.8)
    is_narrow = axes.figure.get_figwidth() < NARROW_INCHES
    names = [canvas.shortened(shares.variables[j], 14 if is_narrow else 24) for j in columns]
    separator = " &\n" if is_narrow else " & "
    names += [separator.join(canvas.shortened(name, 12) for name in pair.variables) for pair in pairs]
    axes.set_yticks(rows, names, parse_math=False, color=INK)
    notes = [f"the top {len(columns)} of {len(shares.variables):,} variables"] * (len(columns) < len(shares.variables))
    notes += [f"the fit leaves {1 - max(shares.r2, 0):.0%} unexplained"] * (shares.r2 < 0.99)
    notes += ["no bounds"] * (shares.error is None)
    axes.set_xlabel("; ".join(notes), color=MUTED, size=9)
    axes.set_xlim(0, (1.25 if is_narrow else 1.12) * max(*ends, 0.01))
    axes.set_xticks([tick for tick in axes.get_xticks() if tick <= min(axes.get_xlim()[1], 1)])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def _group(axes: Any, rows: Any, shares: list[float], errors: list[float | None], colour: str, label: str) -> float:
    """Bars of one colour. Gives how far right they reach."""
    axes.barh(rows, shares, BAR, color=colour, label=label)
    bounds = np.array(errors, float)
    starts, ends = np.clip([shares - bounds, shares + bounds], 0, 1)
    axes.hlines(rows, starts, ends, color=INK, linewidth=1)
    ends = np.fmax(ends, shares)
    for row, share, end in zip(rows, shares, ends, strict=True):
        text = f" {share:.0%}" if share >= 0.01 else " <1%"
        axes.text(end, row, text, va="center_baseline", size=8, color=MUTED, in_layout=False)
    return float(ends.max())
