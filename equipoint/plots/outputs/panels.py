"""Which outputs a picture shows, and the words around them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from equipoint.common.arrays import Array
from equipoint.estimation.models import Models, OutputModel
from equipoint.estimation.results import Estimate
from equipoint.plots import canvas, layout

ALL_FAILED = "Every run failed."


class Output(NamedTuple):
    estimate: Estimate
    model: OutputModel

    @property
    def name(self) -> str:
        return self.estimate.name

    @property
    def levels(self) -> Array:
        """Those of the quantiles in `model.curve`."""
        return (np.arange(len(self.model.curve)) + 0.5) / len(self.model.curve)

    @property
    def title(self) -> str:
        fit, failed = self.estimate.fit, len(self.estimate.missing)
        ran = max(len(self.model.results), fit.runs if fit else 0)  # a fit takes runs that plain statistics leave out
        return f"{canvas.shortened(self.name)}: {ran:,} run{'s' * (ran != 1)}" + f", {failed:,} failed" * (failed > 0)

    @property
    def why_no_fit(self) -> str:
        results = self.model.results
        if not len(results):
            return ALL_FAILED
        if results.min() == results.max():
            return f"Every run gave {results[0]:.6g}, so nothing was fitted."
        return "Nothing was fitted to these runs."


@dataclass(frozen=True)
class Subject:
    """All the outputs, and the one that was asked for, if any."""

    outputs: list[Output]
    asked: Output | None
    models: Models

    def first(self, most: int) -> list[Output]:
        return [self.asked] if self.asked else self.outputs[:most]

    def headline(self, figure: Figure, what: str, shown: int, *remarks: str) -> None:
        if not self.asked and shown < len(self.outputs):
            remarks = (*remarks, f"{shown:,} of {len(self.outputs):,} outputs shown; name an output to see it")
        figure.suptitle("\n".join([what, *remarks]))


def explain(axes: Any, title: str, why_empty: str) -> None:
    axes.set_title(title, parse_math=False)
    axes.text(0.5, 0.5, why_empty, ha="center", va="center", color=canvas.MUTED, transform=axes.transAxes, wrap=True)
    axes.set(xticks=[], yticks=[])


def shared_legend(figure: Figure, columns: int) -> None:
    """One entry for each label in any panel."""
    marks = {label: mark for axes in figure.axes for mark, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if marks:
        layout.add_legend(figure, list(marks.values()), list(marks), columns)
