"""Find input columns that do not have their variables' names, by their values."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from equipoint.common.arrays import Array, Indices
from equipoint.errors import InvalidInput
from equipoint.io.matching.coordinates import FLOAT32, ROUNDED, ROUNDED_TWICE, Coordinates
from equipoint.io.tables import Table
from equipoint.variables import Discrete, Space

Columns = dict[int, int]  # the table's column of each variable

SAMPLED_ROWS = 32
MIN_MATCHED_FRACTION = 0.8  # so that a few edited rows are refused by name, and do not turn inputs into outputs
MAX_COINCIDENCE = 1e-4  # many pairs of a column and a variable are tried
MIN_LEVELS = 4
MAX_COMPARISONS, TRIAL_COST = 2e8, 2_000  # about a second of search


class InputSearch:
    """Assigns `spare` columns to the variables that `named` lacks, so that most sampled rows are among `points`."""

    def __init__(self, table: Table, named: Columns, spare: Sequence[int], space: Space, points: Array) -> None:
        self.table, self.named, self.spare, self.space, self.points = table, named, spare, space, points
        # Evenly spaced rows of a digital net would lie in one part of the cube.
        self.rows = np.random.default_rng(0).choice(len(table), min(len(table), SAMPLED_ROWS), replace=False)
        widths, sizes = np.ptp(points[:SAMPLED_ROWS], axis=0), np.abs(points[:SAMPLED_ROWS]).max(axis=0)
        is_narrow = (widths > 0) & (widths < FLOAT32.relative * sizes * len(points))  # float32 would merge its values
        self.precision = ROUNDED if is_narrow.any() else ROUNDED_TWICE
        self._sampled = table.only_rows(self.rows)
        self._numbers = self._parse_columns(Space.of(1), 0, range(len(table.names)))

    def find(self, require_evidence: bool, is_complete: bool) -> Columns:
        """Return the inputs, or none. Refuse two assignments that differ, unless one keeps the runs' order.

        With `require_evidence`, a match that could be a coincidence does not count. `is_complete` says that the
        table has a row for each of the first `points`.
        """
        unnamed = {j: self._list_options(j) for j in range(self.space.d) if j not in self.named} if self.spare else {}
        is_partial = not all(unnamed.values()) or len(unnamed) + (not self.named) > len(self.spare)
        if is_partial:
            # Alone and in the runs' order, a column may be an output that equals an input, and it changes no pair.
            echoes = {c for j in unnamed for c in unnamed[j] if not self.named and self.is_in_order({j: c})}
            evident = {j: [c for c in unnamed[j] if c not in echoes and self._is_evident({j: c})] for j in unnamed}
            unnamed = {j: columns for j, columns in evident.items() if columns}
        assignments: list[Columns] = []
        for columns in self._search({j: [column] for j, column in self.named.items()} | unnamed):
            found = {j: columns[j] for j in unnamed}
            is_evident = is_partial or not require_evidence or self._is_evident(found)
            if is_evident or (is_complete and self._has_all_values(found)):
                if self.is_in_order(columns) or (not any(self.table.names) and np.all(np.diff([*found.values()]) == 1)):
                    return columns
                assignments.append(columns)
        for other in assignments[1:]:
            for j, column in assignments[0].items():
                if not np.array_equal(self._get_cells(j, column), self._get_cells(j, other[j]), equal_nan=True):
                    titles = ", ".join(repr(self.table.title(each)) for each in (column, other[j]))
                    cause = f"the columns {titles} could each be the variable {self.space.names[j]!r}"
                    raise InvalidInput(f"{cause}; give the input columns their variables' names", self.table.field)
        return next(iter(assignments), {})

    def is_in_order(self, columns: Columns) -> bool:
        if len(self.table) != len(self.points):
            return False
        cells = np.array([self._get_cells(j, column) for j, column in columns.items()]).reshape(-1, 2, len(self.rows))
        agrees = np.abs(self.points[self.rows][:, list(columns)].T - cells[:, 0]) <= cells[:, 1]
        return bool(agrees.all(axis=0).mean() > MIN_MATCHED_FRACTION)

    def _search(self, options: dict[int, list[int]]) -> Iterator[Columns]:
        """Depth first. Each column narrows the pairs of a sampled row and a point that agree so far."""
        variables, budget = list(options), MAX_COMPARISONS
        stack: list[tuple[Columns, Indices | None]] = [({j: c}, None) for j in variables[:1] for c in options[j][::-1]]
        while stack and budget > 0:
            columns, pairs = stack.pop()
            j = variables[len(columns) - 1]
            values, tolerance = self._get_cells(j, columns[j])
            budget -= TRIAL_COST + (len(values) * len(self.points) if pairs is None else pairs.shape[1])
            if pairs is None:
                own = np.ascontiguousarray(self.points[:, j])
                pairs = np.array(np.nonzero([np.abs(own - v) <= t for v, t in zip(values, tolerance, strict=True)]))
            pairs = pairs[:, np.abs(self.points[pairs[1], j] - values[pairs[0]]) <= tolerance[pairs[0]]]
            if np.count_nonzero(np.bincount(pairs[0])) <= MIN_MATCHED_FRACTION * len(values):
                continue
            if len(columns) == len(variables):
                yield columns
            else:
                j, taken = variables[len(columns)], set(columns.values())
                stack += [(columns | {j: column}, pairs) for column in options[j][::-1] if column not in taken]

    def _list_options(self, j: int) -> list[int]:
        """The spare columns in which most sampled cells are values of variable `j`."""
        cells, levels = self._get_columns(j, self.spare), np.sort(self.points[:, j])
        indices, max_misses = np.arange(len(self.spare)), (1 - MIN_MATCHED_FRACTION) * len(self.rows)
        for row_count in (int(max_misses) + 1, len(self.rows)):  # most columns fail on their first cells
            values, tolerance = cells[:, indices, :row_count]
            nearest = levels[np.searchsorted(levels, values - tolerance).clip(max=len(levels) - 1)]
            indices = indices[np.sum(~(np.abs(nearest - values) <= tolerance), axis=1) <= max_misses]
        return [self.spare[index] for index in indices.tolist()]

    def _is_evident(self, columns: Columns) -> bool:
        """Whether the cells have too many digits to match by chance."""
        if not columns:
            return True
        given = Coordinates(
            self.space, {j: np.nan_to_num(self._get_cells(j, column)[0]) for j, column in columns.items()}
        )
        probabilities = 2 * len(self.points) * given.compute_match_probabilities(self.precision)
        return bool(np.median(probabilities) < 1 and probabilities.clip(max=1).prod() < MAX_COINCIDENCE)

    def _has_all_values(self, columns: Columns) -> bool:
        """Whether each column holds its variable's values in some order. Results of 0 or 1 are no rounded inputs."""
        try:
            given = {j: np.sort(each) for j, each in Coordinates.read(self.table, columns, self.space).values.items()}
        except InvalidInput:
            return False
        expected = np.sort(self.points[: len(self.table)], axis=0)
        is_varied = (len(np.unique(given[j])) >= min(len(np.unique(expected[:, j])), MIN_LEVELS) for j in given)
        agrees = Coordinates(self.space, given).compare_rows(expected, np.arange(len(expected)), self.precision)
        return bool(agrees.all()) and all(is_varied)

    def _get_cells(self, j: int, column: int) -> Array:
        return self._get_columns(j, [column])[:, 0]

    def _get_columns(self, j: int, columns: Sequence[int]) -> Array:
        is_discrete = isinstance(self.space.marginals[j], Discrete)
        return self._parse_columns(self.space, j, columns) if is_discrete else self._numbers[:, columns]

    def _parse_columns(self, space: Space, j: int, columns: Sequence[int]) -> Array:
        """Return the values and tolerances, of shape (2, columns, rows). They are NaN where a column cannot be `j`."""
        cells = np.full((2, len(columns), len(self.rows)), np.nan)
        for index, column in enumerate(columns):
            with suppress(InvalidInput):
                given = Coordinates.read(self._sampled, {j: column}, space, complete=False)
                cells[:, index] = given.values[j], given.get_tolerance(j, self.precision)
        return cells
