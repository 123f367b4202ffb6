"""Whether a goal is met, and if not, what stands in the way."""

import math

from equipoint.common.rounding import as_given, format_distinct
from equipoint.estimation.results import Estimate
from equipoint.goals.goal import Goal, GoalProgress
from equipoint.goals.situation import Situation
from equipoint.goals.tail import Tail

ALL_FAILED = "Every run has failed."
NO_BOUND = "The runs give no bound yet."
AT_ZERO = "The estimate is 0, so no bound can be a share of it."
NOT_CROSSED = "No run has crossed the threshold yet."
CRASHED = "Crashed runs hide a probability of about {:.2g}; mend them, or give them a result."
UNSEEN = "Runs have yet to look at the far ends of the variables."
JUMPS = "The results may jump at the threshold, and the runs have yet to show just where."


def of_mean(goal: Goal, result: Estimate) -> GoalProgress:
    if result.estimate is None:
        return GoalProgress(estimate=None, error=None, met=False, reason=ALL_FAILED)
    return _progress(goal, result.estimate, math.inf if result.error is None else result.error)


def of_tail(situation: Situation) -> GoalProgress:
    """From the fit or from the even runs alone, whichever bounds it more tightly."""
    goal, output, tail = situation.goal, situation.output, situation.tail
    if not len(output.values):
        return GoalProgress(estimate=None, error=None, met=False, reason=ALL_FAILED)
    statistic, obstacle = situation.plain_statistic, None
    if tail:
        fitted = tail.statistic(situation.unseen_mass + situation.crashed_mass + situation.jump_mass)
        if situation.nearly_flat or tail.rests_on_ties:
            fitted = fitted._replace(error=math.inf)
        elif situation.jump_mass > tail.mass:  # the fit has seen too little of the far side to bound anything
            statistic = fitted = fitted._replace(error=statistic.error + abs(fitted.estimate - statistic.estimate))
        if fitted.error <= statistic.error:
            statistic, obstacle = fitted, _obstacle(situation, tail)
    size = 1.0 if goal.quantile is None else output.size
    error = size * statistic.error if output.coverage.reach.allows_bounds else math.inf
    return _progress(goal, size * statistic.estimate, error, obstacle)


def _obstacle(situation: Situation, tail: Tail) -> str | None:
    """What keeps the goal from being met, however good the fit."""
    if situation.crashes_matter:
        return CRASHED.format(situation.crashed_mass)
    if not tail.crossed and tail.mass > 0 and tail.tolerable_mass < tail.mass:
        return NOT_CROSSED
    if situation.unseen_mass > tail.tolerable_mass:
        return UNSEEN
    return JUMPS if situation.jump_mass > tail.tolerable_mass else None


def _progress(goal: Goal, estimate: float, error: float, obstacle: str | None = None) -> GoalProgress:
    if math.isinf(error):
        return GoalProgress(estimate=estimate, error=None, met=False, reason=obstacle or NO_BOUND)
    if not estimate:
        return GoalProgress(estimate=estimate, error=error, met=False, reason=AT_ZERO)
    share = error / abs(estimate)
    percent, _ = format_distinct(100 * share, 100 * goal.tolerance)
    state = f"The bound is {percent}% of the estimate, and the goal is {as_given(goal.tolerance, 2)}%."
    met = share <= goal.tolerance and not obstacle
    return GoalProgress(estimate=estimate, error=error, met=met, reason=obstacle or state)
