"""Which plots a report shows, and what each one says."""

from base64 import b64encode
from typing import NamedTuple

import numpy as np

from equipoint import plots
from equipoint.estimation.results import Estimate
from equipoint.goals import StudyRuns
from equipoint.goals.assessment import Assessment
from equipoint.plots.outputs.bands import MOST_SERIES, series_of
from equipoint.plots.outputs.panels import Output

FORMAT = "svg"
FEWEST_IN_SERIES = 4
PAIRED_VARIABLES = range(2, 7)  # the panels of more would be too small to read
PHONE_WIDTH = 330  # CSS pixels within the margins of a small phone
WIDE_KINDS = {"distribution", "effects", "shares", "bands"}  # too wide to read when scaled to `PHONE_WIDTH`


class Figure(NamedTuple):
    kind: str
    caption: str
    source: str  # a data URL: as an image, an SVG can run nothing, and its ids and styles stay its own
    phone_source: str | None = None  # the same plot, laid out for `PHONE_WIDTH`


def of_output(result: Estimate, assessment: Assessment) -> list[Figure]:
    fitted = result.sensitivity is not None
    shown = {
        "distribution": result.estimate is not None,
        "effects": fitted,
        "shares": fitted and assessment.models.space.d > 1,
        "fit": result.fit is not None,
    }
    return [_of_estimates(assessment, kind, result.name) for kind, wanted in shown.items() if wanted]


def of_series(assessment: Assessment) -> list[Figure]:
    outputs = [Output(*pair) for pair in zip(assessment.estimates.results, assessment.models.outputs, strict=True)]
    numbered = [each for each in series_of(outputs) if len(each.numbers or ()) >= FEWEST_IN_SERIES]
    return [_of_estimates(assessment, "bands", each.outputs[0].name) for each in numbered[:MOST_SERIES]]


def of_inputs(runs: StudyRuns, failed: list[int]) -> list[Figure]:
    if runs.origin.space.d not in PAIRED_VARIABLES:
        return []
    image = plots.plot_runs(runs.as_set(np.arange(len(runs.points))), failed, FORMAT)
    return [Figure("pairs", plots.CAPTIONS["pairs"], _encode_data_url(image))]


def _of_estimates(assessment: Assessment, kind: str, output: str) -> Figure:
    def render_source(screen_width: int | None) -> str:
        estimates, models = assessment.estimates, assessment.models
        return _encode_data_url(plots.plot_estimates(estimates, models, kind, output, FORMAT, screen_width))

    phone_source = render_source(PHONE_WIDTH) if kind in WIDE_KINDS else None
    return Figure(kind, plots.CAPTIONS[kind], render_source(None), phone_source)


def _encode_data_url(image: bytes) -> str:
    return f"data:{plots.MEDIA_TYPES[FORMAT]};base64,{b64encode(image).decode()}"
