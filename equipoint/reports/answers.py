"""Estimates and their bounds, in plain words."""

from decimal import Decimal
from typing import NamedTuple

from equipoint.common.rounding import as_given, rounded, short, written
from equipoint.common.text import listed
from equipoint.estimation.results import Estimate, Statistic
from equipoint.goals import Goal, GoalProgress
from equipoint.plots.outputs.shares import ranked

MOST_DRIVERS, LEAST_SHARE = 3, 0.05
RARE = 0.1  # a smaller probability reads better as "1 in N"
PERCENT = 2  # places that the point moves
FIELDS_IN_WORDS = {  # warnings name the fields of an answer's JSON, which a report's reader never sees
    "`error`": "bound",
    "`mean`": "the runs' plain average",
    "`sd`": "standard deviation",
    "`spread`": "standard deviation",
    "`fit`": "fitted model",
    "`r2`": "R²",
    "`sensitivity`": "each input's share",
    "`extend` the sample to fill its gaps": "add runs to fill the gaps",
}


class Answer(NamedTuple):
    """One statistic. `bound` and `interval` are None where the runs support no bound, and `value` where no estimate."""

    question: str
    value: str | None = None
    bound: str | None = None
    interval: tuple[str, str] | None = None
    odds: str | None = None


class OutputAnswers(NamedTuple):
    name: str
    results: int  # how many runs gave one
    mean: Answer
    spread: Answer
    quantiles: list[Answer]
    probabilities: list[Answer]
    drivers: str | None  # the inputs that matter most
    fit: str | None


def of_output(result: Estimate, finished: int) -> OutputAnswers:
    sides = (("above", result.above), ("below", result.below))
    return OutputAnswers(
        result.name,
        finished - len(result.missing),
        _quantity("Mean", result),
        _quantity("Standard deviation", result.spread, least=Decimal(0)),
        [_quantity(_quantile_in_words(each.level), each) for each in sorted(result.quantiles, key=lambda q: q.level)],
        [_probability(f"Chance of lying {side} {as_given(p.threshold)}", p) for side, each in sides for p in each],
        _drivers(result),
        result.fit.description if result.fit else None,
    )


def of_goal(goal: Goal, output: str | None, progress: GoalProgress | None) -> Answer:
    name, statistic = output or "the output", progress or Statistic(estimate=None, error=None)
    if goal.threshold is not None:
        side = "below" if goal.above is None else "above"
        return _probability(f"The chance that {name} is {side} {as_given(goal.threshold)}", statistic)
    if goal.quantile is not None:
        share = as_given(goal.quantile, PERCENT)
        return _quantity(f"The value that {name} stays below in {share}% of cases", statistic)
    return _quantity(f"The mean of {name}", statistic)


def in_plain_words(warning: str) -> str:
    for field, words in FIELDS_IN_WORDS.items():
        warning = warning.replace(field, words)
    return warning


def shared_quantiles(outputs: list[OutputAnswers]) -> list[str]:
    """The questions that every output answers. The goal's own level is asked of its output alone."""
    return min(([answer.question for answer in output.quantiles] for output in outputs), key=len, default=[])


def _quantile_in_words(level: float) -> str:
    return "Median" if level == 0.5 else f"{as_given(level, PERCENT)}% of cases lie below"


def _quantity(question: str, statistic: Statistic | Estimate, least: Decimal = Decimal("-inf")) -> Answer:
    if statistic.estimate is None:
        return Answer(question)
    value, bound = rounded(statistic.estimate, statistic.error)
    if bound is None:
        return Answer(question, written(value))
    return Answer(
        question, written(value), written(bound), (written(max(value - bound, least)), written(value + bound))
    )


def _probability(question: str, statistic: Statistic) -> Answer:
    if statistic.estimate is None:
        return Answer(question)
    value, bound = rounded(statistic.estimate, statistic.error)
    odds = f"about 1 in {short(float(1 / value), 2)}" if 0 < value < RARE and bound and bound < value else None
    if bound is None:
        return Answer(question, _percent(value))
    interval = (_percent(max(value - bound, Decimal(0))), _percent(min(value + bound, Decimal(1))))
    return Answer(question, _percent(value), _percent(bound), interval, odds)


def _percent(share: Decimal) -> str:
    return f"{written(share.scaleb(PERCENT))}%"


def _drivers(result: Estimate) -> str | None:
    shares = result.sensitivity
    if shares is None or len(shares.variables) == 1:
        return None
    sizes = {shares.variables[j]: max(shares.first[j], shares.total[j]) for j in ranked(shares)[:MOST_DRIVERS]}
    return listed([f"{name} ({size:.0%})" for name, size in sizes.items() if size >= LEAST_SHARE]) or None
