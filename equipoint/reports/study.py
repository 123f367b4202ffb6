"""Gather what a study's report says, and fill in its template."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import jinja2

from equipoint.common.rounding import as_given
from equipoint.common.text import format_count
from equipoint.estimation import EstimateOptions
from equipoint.goals import Goal, StudyRuns
from equipoint.goals.assessment import Assessment, assess
from equipoint.reports import answers, failures, figures, inputs

MOST_IN_DETAIL = 3  # outputs with plots of their own; each takes about a second to draw

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"counted": format_count, "day": lambda time: f"{time.day} {time:%B %Y}"}


def study_report(
    name: str,
    runs: StudyRuns,
    *,
    goal: Goal | None = None,
    reasons: Sequence[str | None] | None = None,
    labels: Sequence[str] | Mapping[str, str] = (),
    created_at: datetime | None = None,
    assessment: Assessment | None = None,
) -> bytes:
    """Write a study up as one HTML file, in UTF-8, which has no script and loads nothing.

    Parameters
    ----------
    name, goal, labels, created_at
        The study's.
    runs
        All of its runs, with their results so far, if any.
    reasons
        For each run, why it failed, or None.
    assessment
        What `assess` gave for these runs and this goal. Default: it is fitted here.

    Examples
    --------
    >>> study_report("bridge", StudyRuns.starting(equipoint.sample(d=2, n=8)))[:15]
    b'<!doctype html>'
    """
    warnings, output = list(runs.origin.warnings), goal.output if goal else None
    if goal and runs.has_results and not runs.find_goal_error(goal):
        output = goal.output_among(list(runs.outputs))
    if assessment is None and runs.has_results:
        assessment = assess(runs, goal, EstimateOptions.parse({}))
    warnings += assessment.estimates.warnings if assessment else []
    results = assessment.estimates.results if assessment else []
    progress = assessment.progress if assessment else None
    failed, finished = failures.of_study(runs, reasons), len(runs.finished)
    known = [result for result in results if result.estimate is not None]
    detailed = sorted(known, key=lambda result: result.name != output)[:MOST_IN_DETAIL]
    outputs = [answers.of_output(result, finished) for result in results] if known else []
    page = _templates.get_template("study.html").render(
        name=name,
        labels=[f"{key}: {text}" for key, text in labels.items()] if isinstance(labels, Mapping) else labels,
        created_at=created_at,
        written_at=datetime.now(UTC),
        counts={
            "done": finished - len(failed.rows),
            "failed": len(failed.rows),
            "pending": len(runs.points) - finished,
        },
        steered=int((~runs.even).sum()),
        goal=goal and answers.of_goal(goal, output, progress),
        tolerance=goal and as_given(goal.tolerance, answers.PERCENT),
        progress=progress,
        outputs=outputs,
        shared_quantiles=answers.shared_quantiles(outputs),
        detailed=[
            (answers.of_output(each, finished), figures.of_output(each, assessment)) for each in detailed if assessment
        ],
        series_figures=figures.of_series(assessment) if assessment and known else [],
        warnings=[answers.in_plain_words(warning) for warning in dict.fromkeys(warnings)],
        inputs=inputs.of_study(runs.origin),
        input_figures=figures.of_inputs(runs, failed.rows),
        failures=failed,
    )
    return page.encode()
