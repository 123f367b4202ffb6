"""Which of a sample's runs an output has, and what they can be trusted for. Outputs that fail together share this."""

import math
from functools import cached_property
from typing import Self

import numpy as np

from equipoint.common.arrays import Array, Indices, Mask
from equipoint.estimation import checks
from equipoint.estimation.design import Design
from equipoint.estimation.reach import CORNER_RUNS, Reach, dependent_columns, is_gridded
from equipoint.estimation.twins import first_twins
from equipoint.recipes.point_set import PointSet
from equipoint.surrogates.surrogate import FEWEST_RUNS
from equipoint.variables import Discrete


class Coverage:
    """`ran` are the rows that have a result. If they are just an earlier stage, the later rows have not failed.

    Only the `counted` rows stand for the variables' distribution, so `rows` and `failed` are among them. The others,
    such as runs that were steered to a threshold or that lie outside, inform the fit alone.
    """

    set_aside = 0  # finished runs outside the population that are not even in `ran`
    has_heavy_rows = False  # a table's, too unequal in weight for so many distinct ones to stand for it

    def __init__(self, sample: PointSet, design: Design, ran: Indices, counted: Mask) -> None:
        self.sample, self.design, self.ran = sample, design, ran
        self.inside = design.contains(sample.points)
        counted = counted & self.inside
        self.is_earlier_stage = len(ran) in sample.stages[:-1] and ran[-1] == len(ran) - 1
        self.rows = np.flatnonzero(counted[: len(ran)] if self.is_earlier_stage else counted)
        self.counted, self._counted_rows = counted[ran], counted
        self.failed = self.rows[~np.isin(self.rows, ran)]

    @cached_property
    def points(self) -> Array:
        return self.sample.points if len(self.ran) == len(self.sample.points) else self.sample.points[self.ran]

    @cached_property
    def outside(self) -> int:
        """How many finished runs lie outside."""
        return int(np.sum(~self.inside[self.ran]))

    @cached_property
    def inside_only(self) -> Self:
        coverage = type(self)(self.sample, self.design, self.ran[self.inside[self.ran]], self._counted_rows)
        coverage.set_aside, coverage.rows, coverage.failed = self.outside, self.rows, self.failed
        return coverage

    @cached_property
    def reached(self) -> Array:
        """Those of `points` that are inside."""
        return self.points[self.inside[self.ran]] if self.outside else self.points

    @cached_property
    def unit(self) -> Array:
        """Each row of the sample, in coordinates that are uniform for an even set."""
        return self.sample.unit

    @property
    def failed_share(self) -> float:
        return len(self.failed) / max(len(self.rows), 1)

    @cached_property
    def even(self) -> bool:
        """Whether the points, failed ones included, follow the variables' distribution."""
        return self._is_fair(self.rows)

    @cached_property
    def scattered(self) -> bool:
        """Whether the failures show no pattern. Where most runs fail, it is the few others that show one."""
        fewer = min(self.failed, self.ran[self.counted], key=len)
        return not len(fewer) or self._is_fair(fewer)

    @cached_property
    def reach(self) -> Reach:
        return Reach.of(self.design, self.reached, self.unit[self._corner_rows], self.failed_share)

    @cached_property
    def gridded(self) -> bool:
        return any(map(is_gridded, self.design.space.marginals, self.points.T))

    @cached_property
    def outlier_columns(self) -> list[str]:
        """The columns in which a table has values too far from every run for any fit to extrapolate to them."""
        return []

    @cached_property
    def dependent(self) -> list[str]:
        return dependent_columns(self.design.space, self.points)

    def distinct(self, values: Array) -> Indices:
        """Places in `ran`, less repeats, which would predict each other. If any repeat differs, all count as noise."""
        first, original = self._repeats
        return first if np.array_equal(values[first[original]], values) else np.arange(len(values))

    def chances(self, distinct: Indices) -> Array | None:
        """Each distinct run's probability, if they are every combination of levels and repeats show no noise."""
        space = self.design.space
        marginals = [marginal for marginal in space.marginals if isinstance(marginal, Discrete)]
        if len(marginals) < space.d or not space.independent or len(self.ran) - len(distinct) < FEWEST_RUNS:
            return None
        if self.outside or len(distinct) != math.prod(marginal.count for marginal in marginals):
            return None
        columns = zip(marginals, self.points[distinct].T, strict=True)
        return np.prod([marginal.interval(column)[1] for marginal, column in columns], axis=0)

    def inputs(self, rows: Indices) -> Array:
        """The surrogate's, at these rows of the sample."""
        return (
            self.design.inputs_from(self.sample.unit[rows]) if self.design.by_components else self.sample.points[rows]
        )

    def _is_fair(self, rows: Indices) -> bool:
        return checks.is_fair(self.unit, rows, self.design.active)

    @property
    def _corner_rows(self) -> Indices:
        return np.random.default_rng(0).choice(self.rows, min(len(self.rows), CORNER_RUNS), replace=False)

    @cached_property
    def _repeats(self) -> tuple[Indices, Indices]:
        twins = first_twins(self.points, range(self.design.space.d))
        _, first, original = np.unique(twins, return_index=True, return_inverse=True)
        return first, original
