"""Pictures of a sample, of its errors and of estimates, as PNG or SVG. Matplotlib loads with the first one.

With a `screen_width`, in CSS pixels, a picture is laid out to be readable at that width.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

from equipoint.common.names import resolve_output_name
from equipoint.common.threads import one_blas_thread
from equipoint.errors import InvalidInput
from equipoint.estimation import Estimates
from equipoint.integration import Integral
from equipoint.recipes.point_set import PointSet

if TYPE_CHECKING:
    from equipoint.estimation.models import Models

__all__ = [
    "CAPTIONS",
    "MEDIA_TYPES",
    "EstimateKind",
    "Format",
    "Kind",
    "plot_convergence",
    "plot_estimates",
    "plot_runs",
    "plot_sample",
]

Kind = Literal["points", "energy-map", "pairs", "snapshots", "stages", "training"]
EstimateKind = Literal["distribution", "fit", "effects", "shares", "bands"]
Format = Literal["png", "svg"]
MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml"}
CAPTIONS = {
    "distribution": "How likely each value is, with the evenly placed runs marked along the bottom.",
    "shares": "How much of the variation each input explains, alone and together with others.",
    "effects": "The mean result as one input changes and the others vary. Each dot is a run.",
    "fit": "A check of the fitted model: each run against its prediction from the others. Near the line is good.",
    "bands": "The mean and the likely range along a series of outputs.",
    "pairs": "Where the runs lie, for each pair of inputs.",
}


def plot_sample(sample: PointSet, kind: str = "points", format: str = "png", screen_width: int | None = None) -> bytes:
    _check(kind, Kind, "kind")
    _check(format, Format, "format")
    from equipoint.plots import canvas, curves, energy_map, pairs, scatters

    draw = {
        "points": scatters.points,
        "energy-map": energy_map.draw,
        "pairs": pairs.draw,
        "snapshots": scatters.snapshots,
        "stages": scatters.stages,
        "training": curves.training,
    }[kind]
    return canvas.render(lambda figure: draw(figure, sample), format, screen_width)


def plot_runs(runs: PointSet, failed: Sequence[int], format: str = "png") -> bytes:
    """The `pairs` of a study's runs, with the rows in `failed` marked."""
    _check(format, Format, "format")
    from equipoint.plots import canvas, pairs

    return canvas.render(lambda figure: pairs.draw(figure, runs, failed), format)


def plot_convergence(
    ns: Sequence[int], results: Sequence[Integral], format: str = "png", screen_width: int | None = None
) -> bytes:
    """Error against n, beside random and Sobol' points. `results[i]` is the mean over a set of `ns[i]` points."""
    _check(format, Format, "format")
    from equipoint.plots import canvas, curves

    return canvas.render(lambda figure: curves.convergence(figure, ns, results), format, screen_width)


def plot_estimates(
    estimates: Estimates,
    models: "Models",
    kind: str,
    output: str | None = None,
    format: str = "png",
    screen_width: int | None = None,
) -> bytes:
    """Draw the named `output`, or the first few. For `bands`, it picks the series that it is part of."""
    _check(kind, EstimateKind, "kind")
    _check(format, Format, "format")
    names = [result.name for result in estimates.results]
    output = None if output is None else resolve_output_name(output, names, "output")
    from equipoint.plots import canvas
    from equipoint.plots.outputs import bands, distribution, effects, fit, panels, shares

    draw = {
        "distribution": distribution.draw,
        "fit": fit.draw,
        "effects": effects.draw,
        "shares": shares.draw,
        "bands": bands.draw,
    }[kind]
    outputs = [panels.Output(*pair) for pair in zip(estimates.results, models.outputs, strict=True)]
    subject = panels.Subject(outputs, None if output is None else outputs[names.index(output)], models)
    with one_blas_thread():
        return canvas.render(lambda figure: draw(figure, subject), format, screen_width)


def _check(value: str, choices: Any, field: str) -> None:
    if value not in get_args(choices):
        raise InvalidInput(f"must be one of {', '.join(get_args(choices))} (got {value!r})", field)
