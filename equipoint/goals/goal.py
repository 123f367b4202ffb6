"""What a study wants to know, and how near it has come."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field, model_validator

from equipoint.common.names import resolve_output_name
from equipoint.common.rounding import format_exact
from equipoint.common.text import listed
from equipoint.common.validation import Model
from equipoint.errors import InvalidInput
from equipoint.estimation.results import Statistic

STATISTICS = ("above", "below", "quantile")


class Goal(Model):
    """One statistic of one output, and how closely to know it. With no `above`, `below` or `quantile` it is the mean.

    Examples
    --------
    >>> Goal.parse({"output": "stress", "above": 60, "tolerance": 0.1}).describe()
    'the probability that stress is above 60'
    """

    output: str | None = Field(None, min_length=1, description="The output's name. Default: the only one.")
    above: float | None = Field(None, description="Find the probability of lying above this threshold.")
    below: float | None = Field(None, description="Find the probability of lying below this threshold.")
    quantile: float | None = Field(None, gt=0, lt=1, description="Find the quantile at this level.")
    tolerance: float = Field(0.05, gt=0, lt=1, description="The 95% bound to stop at, as a share of the estimate.")

    @model_validator(mode="after")
    def _one_statistic(self) -> Self:
        given = [name for name in STATISTICS if getattr(self, name) is not None]
        if len(given) > 1:
            raise InvalidInput(f"cannot go with `{given[0]}`; a goal has one statistic", given[1])
        return self

    @property
    def threshold(self) -> float | None:
        return self.below if self.above is None else self.above

    @property
    def is_mean(self) -> bool:
        return self.threshold is None and self.quantile is None

    def output_among(self, names: Sequence[str]) -> str:
        """The goal's output, given the names of a study's results. Raises `InvalidInput` if they do not settle it."""
        if self.output is not None:
            return resolve_output_name(self.output, names, "goal.output")
        if len(names) == 1:
            return names[0]
        known = listed([repr(name) for name in names])
        raise InvalidInput(f"say which output the goal is for; the results have {known}", "goal.output")

    def describe(self) -> str:
        output = self.output or "the output"
        if self.threshold is not None:
            side = "below" if self.above is None else "above"
            return f"the probability that {output} is {side} {format_exact(self.threshold)}"
        return f"the mean of {output}" if self.quantile is None else f"the {self.quantile} quantile of {output}"

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class GoalProgress(Statistic):
    """The goal's statistic from the results so far."""

    met: bool = Field(description="Whether its bound is within the goal's tolerance.")
    reason: str = Field(description="One sentence on why the goal is met, or on what it still needs.")
