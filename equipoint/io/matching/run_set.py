"""The runs that the rows of a table are matched against."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from equipoint.common.arrays import Array, Indices
from equipoint.domains import Population
from equipoint.variables import Space

NO_RUN = 0  # run numbers start at 1
ROW_COLUMN = "row"


@dataclass(frozen=True)
class RunSet:
    """A sample's points, or a study's runs. For a small table, a study gives only the runs that it could refer to."""

    space: Space
    numbers: Indices  # ascending
    points: Array
    stages: Sequence[int]  # the row counts of a complete table; the last is the number of all runs
    load_population: Callable[[], Population | None]
    identifiers: Mapping[str, Sequence[str]] = field(default_factory=dict)  # `row` and the ids, of a thinned table
    unit: Array | None = None  # a sample's points in the unit cube
    last_number: int | None = None  # the highest that a study has assigned; None for a sample

    @property
    def is_study(self) -> bool:
        return self.last_number is not None

    def get_points(self, numbers: Indices) -> Array:
        """`NO_RUN` gets the first point."""
        return self.points[np.searchsorted(self.numbers, numbers)]
