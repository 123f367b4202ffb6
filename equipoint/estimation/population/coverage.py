"""Whether the runs cover a population. They are compared with its rows, since its variables alone would mislead."""

from functools import cached_property
from itertools import compress

import numpy as np

from equipoint.common.arrays import Array, Indices, Mask
from equipoint.estimation import checks
from equipoint.estimation.coverage import Coverage
from equipoint.estimation.population.design import PopulationDesign
from equipoint.estimation.population.reach import PopulationReach
from equipoint.estimation.population.sources import TableSource
from equipoint.estimation.reach import Reach, dependent_columns
from equipoint.recipes.point_set import PointSet
from equipoint.surrogates.surrogate import FEWEST_RUNS

HEAVY_SHARE = 0.1  # of a table's weight, that its rows may have beyond one run's share each
MAX_RANGE_RATIO = 1e4  # of a column's range in a table to its range in the runs, up to which a fit is extrapolated


class PopulationCoverage(Coverage):
    design: PopulationDesign

    def __init__(self, sample: PointSet, design: PopulationDesign, ran: Indices, counted: Mask) -> None:
        super().__init__(sample, design, ran, counted)
        if design.is_table and (whole := design.source.whole) and len(self.rows):
            self.has_heavy_rows = bool(np.maximum(whole.shares - 1 / len(self.rows), 0).sum() > HEAVY_SHARE)

    @cached_property
    def unit(self) -> Array:
        unit = np.empty(self.sample.points.shape)
        is_counted = np.isin(np.arange(len(unit)), self.rows)
        for group in (is_counted, ~is_counted):  # equal values are spread among the counted rows alone
            unit[group] = self.design.places(self.sample.points[group])
        return unit

    @cached_property
    def even(self) -> bool:
        return len(self.rows) > 0 and not self.has_heavy_rows and self._is_fair(self.rows)

    @cached_property
    def reach(self) -> Reach:
        places, trained = self.unit[self._corner_rows], self.sample.trained and self.even
        return PopulationReach.in_population(self.design, self.reached, places, self.failed_share, trained)

    @cached_property
    def gridded(self) -> bool:
        return not self.design.is_table and super().gridded

    @cached_property
    def dependent(self) -> list[str]:
        if self.design.source.whole:  # the runs are some of its own rows
            return []
        return dependent_columns(self.design.space, self.points, self.design.source.reference.points)

    @cached_property
    def outlier_columns(self) -> list[str]:
        if not (self.design.is_table and len(self.points) and (whole := self.design.source.whole)):
            return []
        run_range, table_range = (np.ptp(points / 2, axis=0) for points in (self.points, whole.points))
        has_outliers = (run_range > 0) & (table_range / MAX_RANGE_RATIO > run_range)
        return list(compress(self.design.space.names, has_outliers))

    @cached_property
    def numbers(self) -> Indices:
        """Each finished run's place among the rows of a finite population, or -1."""
        source = self.design.source
        return source.numbers_of(self.points) if isinstance(source, TableSource) else np.full(len(self.ran), -1)

    def known(self, distinct: Indices) -> Indices:
        """The runs that settle their rows of a table: none, if repeats show noise."""
        known = distinct[self.numbers[distinct] >= 0]
        return known if self.design.is_table and len(np.unique(self.numbers[known])) == len(known) else known[:0]

    def chances(self, distinct: Indices) -> Array | None:
        whole, numbers = self.design.source.whole, self.numbers[distinct]
        has_no_noise = self.design.is_table or len(self.ran) - len(distinct) >= FEWEST_RUNS
        if (
            whole is None
            or not has_no_noise
            or not np.array_equal(np.sort(numbers[numbers >= 0]), range(len(whole.shares)))
        ):
            return None
        return np.where(numbers >= 0, whole.shares[numbers], 0)

    def _is_fair(self, rows: Indices) -> bool:
        """Training puts some points on a region's walls, whose ranks would pass for far tails."""
        margin = 1 / max(len(self.rows), 2 * FEWEST_RUNS)
        return checks.is_fair(
            self.unit.clip(margin, 1 - margin), rows, self.design.active, self.design.reference_places
        )
