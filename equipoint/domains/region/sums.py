"""Uniform variables whose weighted sum is held to a value or a range, drawn with no rejection.

Each part in turn follows its distribution given the earlier ones (Rosenblatt's transformation). That depends only on
the distribution of the sum of the later parts, which is tabulated. So the map is smooth, Sobol' points stay even under
it, and it does not matter how little of the box the sum leaves.
"""

import math
from functools import cached_property

import numpy as np

from equipoint.common.arrays import Array

FEWEST_CELLS, CELLS_PER_PART, MOST_CELLS = 4_096, 256, 2**15  # the moments are off by about (parts / cells)² / 12
NEGLIGIBLE_WIDTH = 1e-9  # of the total: such a part is uniform, and the tables would lose it in rounding


class BoundedSum:
    """x from `low` to `high`, with `least` <= coefficients · x <= `most`. Points are (variables, count).

    Each term is measured from its own least value, and a range becomes one more part, so the parts sum to a total.
    """

    def __init__(self, coefficients: Array, low: Array, high: Array, least: float, most: float) -> None:
        ends = np.sort([coefficients * low, coefficients * high], axis=0)
        lowest, highest = ends.sum(axis=1)
        least, most = max(least, lowest), min(most, highest)
        self.has_room = least <= most and most > lowest and least < highest
        # From the nearer end, where the tables keep their digits.
        from_low = most - lowest <= highest - least
        total = most - lowest if from_low else highest - least
        self.slopes = coefficients if from_low else -coefficients
        self.origins, self.low, self.high = np.where(self.slopes > 0, low, high), low, high
        widths = np.append(ends[1] - ends[0], [most - least] * bool(most > least))
        order = np.argsort(widths, kind="stable")  # the widest takes what is left
        is_negligible = widths[order] < NEGLIGIBLE_WIDTH * total
        self.order, self._negligible_parts = order[~is_negligible], order[is_negligible]
        self._negligible_widths = widths[self._negligible_parts]
        # The tables are in units of a power of two near the total, so that no scale overflows and no digit changes.
        self._scale = math.ldexp(0.5, math.frexp(total)[1])
        self.total, self.widths = total / self._scale, np.minimum(widths[self.order], total) / self._scale
        self.grid = np.linspace(0, self.total, np.clip(CELLS_PER_PART * len(widths), FEWEST_CELLS, MOST_CELLS))
        # How far out the sum lies, in its own standard deviations, or how narrow its range is.
        spread = math.hypot(*(ends[1] - ends[0])) / math.sqrt(12)
        self.rarity = math.inf
        if most > least:
            outwards = max((highest - lowest) / 2 - total, 0) / spread
            self.rarity = outwards**2 / 2 - math.log(most - least) + math.log(spread)

    def __call__(self, unit: Array) -> Array:
        negligible_count = len(self._negligible_parts)
        parts = np.empty((negligible_count + len(self.order), unit.shape[1]))
        parts[self._negligible_parts] = self._negligible_widths[:, None] * unit[:negligible_count]
        left = self.total - parts[self._negligible_parts].sum(axis=0) / self._scale
        columns = unit[negligible_count:]
        for part, width, table, places in zip(self.order, self.widths, self._later_sums, columns, strict=False):
            top, bottom = self._at(table, left), self._at(table, left - width)
            rest = self._inverse(table, top - places * (top - bottom))
            parts[part] = np.clip(left - rest, 0, width)
            left = left - parts[part]
        parts[self.order[-1]] = left
        parts[self.order] *= self._scale
        x = self.origins[:, None] + parts[: len(unit)] / self.slopes[:, None]
        return x.clip(self.low[:, None], self.high[:, None])

    @property
    def log_share(self) -> float:
        """The logarithm of the share of the box that a sum with a range leaves."""
        tables, log_factor = self._tabulated
        log_volume = np.log(self._negligible_widths).sum() + (len(self.widths) - 1) * math.log(self._scale)
        if len(self.widths) > 1:
            top, bottom = self._at(tables[0], np.array([self.total, self.total - self.widths[0]]))
            log_volume += log_factor + math.log(top - bottom)
        return float(log_volume - np.log(np.abs(self.slopes) * (self.high - self.low)).sum())

    @property
    def _later_sums(self) -> list[Array]:
        """For each part but the last, the distribution function of the sum of those after it, up to a factor."""
        return self._tabulated[0][: len(self.widths) - 1]

    @cached_property
    def _tabulated(self) -> tuple[list[Array], float]:
        """The tables, and the logarithm of the factor that makes the first one a volume."""
        middles = (self.grid[1:] + self.grid[:-1]) / 2
        tables, log_factor = [np.minimum(self.grid, self.widths[-1])], 0.0
        for width in self.widths[-2:0:-1]:
            density = self._at(tables[0], middles) - self._at(tables[0], middles - width)
            tables.insert(0, np.append(0, np.cumsum(density / density.sum())))
            log_factor += math.log(density.sum() * self.grid[1])
        return tables, log_factor

    def _inverse(self, table: Array, levels: Array) -> Array:
        """`np.interp` starts each search where the last one ended, so sorting pays for itself."""
        order, sums = np.argsort(levels), np.empty(len(levels))
        sums[order] = np.interp(levels[order], table, self.grid)
        return sums

    def _at(self, table: Array, sums: Array) -> Array:
        """As `np.interp`, which would search a grid that is even."""
        places = np.clip(sums / self.grid[1], 0, len(table) - 1)
        cells = np.minimum(places.astype(np.intp), len(table) - 2)
        below = table[cells]
        return below + (places - cells) * (table[cells + 1] - below)
