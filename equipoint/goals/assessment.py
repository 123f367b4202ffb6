"""A study's estimates from its results so far, and whether its goal is met."""

from typing import NamedTuple

from equipoint.common.names import resolve_output_name
from equipoint.common.threads import one_blas_thread
from equipoint.errors import Conflict
from equipoint.estimation.analysis import Analysis, analyse_columns
from equipoint.estimation.models import Models
from equipoint.estimation.options import EstimateOptions
from equipoint.estimation.results import Estimate, Estimates, Probability, Quantile
from equipoint.goals import stopping
from equipoint.goals.goal import Goal, GoalProgress
from equipoint.goals.runs import StudyRuns
from equipoint.goals.situation import Situation

CRASHES = (
    "runs crash in a part of the inputs that could change the goal's statistic. Its `error` allows for that, and those "
    "of other small probabilities and far quantiles may not; rerun them if you can"
)


class Assessment(NamedTuple):
    estimates: Estimates
    models: Models
    progress: GoalProgress | None  # None if there is no goal, or it selects no output


def assess(
    runs: StudyRuns, goal: Goal | None, options: EstimateOptions, judged: GoalProgress | None = None
) -> Assessment:
    """Estimate from the finished runs, as `Sample.estimate` does. The goal's output and statistic are always included.

    `missing` holds each failed run's number minus 1. `judged` is what `progress_of` gave for these runs.
    Raises `Conflict` while no run has a result.
    """
    if not runs.has_results:
        raise Conflict("no run has a result yet; send some first")
    requested = (resolve_output_name(name, list(runs.outputs), "outputs") for name in options.outputs or runs.outputs)
    names = list(dict.fromkeys(requested))
    goal_error = runs.find_goal_error(goal)
    if goal is None or goal_error:
        estimates, models = _analysis(runs, names, options)
        estimates.warnings += [f"The goal cannot be judged: {goal_error.detail}."] if goal_error else []
        return Assessment(estimates, models, None)
    output = goal.output_among(list(runs.outputs))
    names = list(dict.fromkeys([*names, output]))
    estimates, models = _analysis(runs, names, options)
    result = estimates.results[names.index(output)]
    if goal.is_mean and len(names) == 1:
        return Assessment(estimates, models, stopping.of_mean(goal, result))
    # Whether crashes matter is not kept with the progress.
    progress, crashes_matter = (judged, False) if judged and not result.missing else _progress(runs, goal)
    _include(goal, progress, result)
    if crashes_matter:
        estimates.warnings.append(f"{output}: {CRASHES}.")
    elif progress.error is None and not goal.is_mean:
        estimates.warnings.append(f"{output}: the goal's statistic has no `error` yet; add runs.")
    return Assessment(estimates, models, progress)


def progress_of(runs: StudyRuns, goal: Goal) -> GoalProgress:
    """How near the goal is. It is the same as in `assess`, and needs no results."""
    if not runs.has_results:
        return GoalProgress(estimate=None, error=None, met=False, reason="No run has a result yet.")
    return _progress(runs, goal)[0]


def _progress(runs: StudyRuns, goal: Goal) -> tuple[GoalProgress, bool]:
    """And whether crashes hide more of a tail than the goal tolerates."""
    if goal.is_mean:
        names, options = [goal.output_among(list(runs.outputs))], EstimateOptions.parse({"quantiles": []})
        return stopping.of_mean(goal, _analysis(runs, names, options).estimates.results[0]), False
    with one_blas_thread():
        situation = Situation(runs, goal)
        return stopping.of_tail(situation), situation.crashes_matter


def _analysis(runs: StudyRuns, names: list[str], options: EstimateOptions) -> Analysis:
    rows = runs.finished
    columns = {name: runs.outputs[name][rows] for name in names}
    analysis = analyse_columns(runs.as_set(rows), columns, options, runs.counted)
    for result in analysis.estimates.results:
        result.missing = (runs.get_run_numbers(rows[result.missing]) - 1).tolist()
    return analysis


def _include(goal: Goal, progress: GoalProgress, result: Estimate) -> None:
    """Put the goal's statistic in the place where the options asked for it, or else last."""
    stated = {"estimate": progress.estimate, "error": progress.error}
    if goal.quantile is not None:
        by_level = {each.level: each for each in result.quantiles}
        result.quantiles = list((by_level | {goal.quantile: Quantile(level=goal.quantile, **stated)}).values())
    elif goal.threshold is not None:
        side = result.below if goal.above is None else result.above
        by_threshold = {each.threshold: each for each in side}
        side[:] = (by_threshold | {goal.threshold: Probability(threshold=goal.threshold, **stated)}).values()
    else:
        result.estimate, result.error = progress.estimate, progress.error
