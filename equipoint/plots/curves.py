"""Energy by training step, and integration error by number of points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from equipoint.integration import Integral
from equipoint.plots import canvas, layout
from equipoint.plots.canvas import BLUE, GREY, ORANGE
from equipoint.recipes.point_set import PointSet

MOST_FORMULAS = 6


def training(figure: Figure, sample: PointSet) -> None:
    layout.set_size(figure, 7.2, 4.6)
    canvas.headline(figure, sample, "Energy by step")
    axes = figure.add_subplot(xlabel="step", ylabel="energy of the rows so far")
    if len(sample.history) < 2:
        note = "A large set is not trained in steps." if sample.trained else "These points were not trained."
        axes.text(0.5, 0.5, note, ha="center", color=canvas.MUTED, wrap=True)
        axes.set(xticks=[], yticks=[])
        return
    steps, energies = sample.history.T
    # A bare energy may be negative, and a squared discrepancy may round to 0.
    logarithmic = sample.recipe.confinement == "background" and energies.max() > 0
    axes.plot(steps, energies, color=BLUE, marker="o", markersize=4, markevery=[0, len(steps) - 1])
    axes.set_yscale("log" if logarithmic else "linear")
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
    axes.grid()


def convergence(figure: Figure, ns: Sequence[int], results: Sequence[Integral]) -> None:
    by_name: dict[str | None, list[tuple[int, Integral]]] = {}
    for n, result in sorted(zip(ns, results, strict=True), key=lambda pair: pair[0]):
        by_name.setdefault(result.name, []).append((n, result))
    shown = list(by_name.items())[:MOST_FORMULAS]
    figure.suptitle("Integration error" + (f", first {len(shown)} formulas" if len(shown) < len(by_name) else ""))
    panels = canvas.panels(figure, len(shown), 2 if len(shown) == 4 else 3)
    layout.set_size(figure, max(figure.get_figwidth(), 7.2), max(figure.get_figheight(), 5))
    for axes, (name, own) in zip(panels, shown, strict=True):
        axes.set_title(canvas.shortened(name or "", 48), parse_math=False)
        _errors(axes, [n for n, _ in own], [result for _, result in own])
    labelled = {label: line for axes in panels for line, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    layout.add_legend(figure, list(labelled.values()), list(labelled), 4 if len(shown) > 2 else 2)


def _errors(axes: Any, ns: list[int], results: Sequence[Any]) -> None:
    series = {
        "random points (root mean square)": ([r.baselines and r.baselines.random for r in results], GREY, "s--"),
        "scrambled Sobol' (root mean square)": ([r.baselines and r.baselines.sobol for r in results], ORANGE, "^--"),
        "Equipoint": ([r.reference and abs(r.estimate - r.reference.estimate) for r in results], BLUE, "o-"),
    }
    errors = np.array([values for values, _, _ in series.values()], dtype=float)
    # An exact result has no place on a logarithmic axis, so it is drawn at the floats' own precision.
    floor = max(np.finfo(float).eps * max(abs(r.estimate) for r in results), 1e-300)
    errors = np.maximum(errors, floor)
    axes.set(xscale="log", yscale="log", xlabel="points, n", ylabel="absolute error")
    for (label, (_, colour, style)), values in zip(series.items(), errors, strict=True):
        axes.plot(ns, values, style, color=colour, label=label, markersize=5)
    doubt = max((r.reference.error or 0 for r in results if r.reference), default=0)
    if doubt > np.nanmin(errors, initial=np.inf) / 3:
        axes.axhspan(
            axes.get_ylim()[0], doubt, color=GREY, alpha=0.15, linewidth=0, label="within the reference's error"
        )
    if len(ns) <= 8:
        axes.set_xticks(ns, [f"{n:,}" for n in ns])
        axes.xaxis.set_minor_locator(NullLocator())
    axes.grid()
