"""A study's estimates as users hold them."""

from pydantic import Field

from equipoint.goals import GoalProgress
from equipoint.local.estimates import Estimates


class StudyEstimates(Estimates):
    """The estimates from a study's results so far. `missing` lists its failed runs, from 0."""

    goal: GoalProgress | None = Field(None, description="The goal's statistic, and whether it is met.")
