"""A distribution that is the rows of a user's table, each with its weight."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import orjson
import scipy
from numpy.typing import NDArray

from equipoint.common.arrays import Array, Indices
from equipoint.errors import InvalidInput
from equipoint.variables import Space

TABLE_ARRAYS = ("table", "weights", "identifiers")  # a data set's arrays, by their names in an archive and in the store
ABSENT = -1


class DistinctRows(NamedTuple):
    """The rows that can be picked: one of each set of equal rows, unless they all have weight 0."""

    rows: Indices  # the number of the first that has any weight, rising
    shares: Array  # of the table's weight, the repeats' included; they add up to 1


@dataclass(frozen=True, eq=False)
class DataSet:
    """The table as the user gave it, repeats and rows of weight 0 included, so that its row numbers are theirs."""

    space: Space  # names, ranges and labels. Its marginals are not the table's distribution.
    points: Array = field(repr=False)  # (rows, d), finite; a text category is its index in `values`
    weights: Array | None = field(default=None, repr=False)  # (rows,), from 0 to 1; None where all are equal
    identifiers: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)  # id and label columns, by name

    @cached_property
    def digest(self) -> str:
        """A hash of the numbers and the identifiers, which enters a sample's id."""
        hashed = hashlib.sha256(str(self.points.shape).encode())
        for array in self.dump().values():
            hashed.update(np.ascontiguousarray(array, dtype=None if array.dtype == np.uint8 else "<f8").data)
        return hashed.hexdigest()[:32]

    @cached_property
    def distinct(self) -> DistinctRows:
        ordered = self._keys[self._sorted_rows]
        starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
        rows = self._sorted_rows[starts]
        totals = np.add.reduceat(self._row_weights[self._sorted_rows], starts)
        kept = np.flatnonzero(totals)
        kept = kept[np.argsort(rows[kept])]
        return DistinctRows(rows[kept], totals[kept] / totals.sum())

    def check_enough(self, n: int) -> None:
        if n > (count := len(self.distinct.rows)):
            weighted = "" if self.weights is None or self.weights.all() else " with a weight above 0"
            cause = f"{n:,} rows are more than the table has distinct ones{weighted}, {count:,}"
            raise InvalidInput(f"{cause}; ask for at most that many", "n")

    def draw(self, count: int, seed: int) -> Array:
        """Equally weighted rows, in random order. Each comes as often as its share asks, to within one.

        Systematic resampling along an order that keeps neighbours together, so every region gets its share too.

        Gerber, Chopin and Whiteley (2019), "Negative association, ordering and convergence of resampling methods",
        Annals of Statistics 47, sort along a Hilbert curve to the same end.
        """
        rng = np.random.default_rng(seed)
        rows, shares = (array[self._neighbourly_order] for array in self.distinct)
        places = (np.arange(count) + rng.random()) / count
        drawn = rows[np.searchsorted(np.cumsum(shares)[:-1], places, side="right")]
        return self.points[rng.permutation(drawn)]

    def contains(self, points: Array) -> NDArray[np.bool_]:
        """Which of these are rows of the table, with a weight above 0."""
        return self._find(points) != ABSENT

    def rows_of(self, points: Array) -> Indices:
        """The table's number for each of these very rows, as in `distinct`."""
        rows = self._find(points)
        if (rows == ABSENT).any():
            raise InvalidInput(f"point {np.argmax(rows == ABSENT) + 1} is not a row of the table", "points")
        return rows

    def dump(self) -> dict[str, NDArray[Any]]:
        """The identifiers are an array of the bytes of their JSON."""
        arrays: dict[str, NDArray[Any]] = {"table": self.points}
        if self.weights is not None:
            arrays["weights"] = self.weights
        if self.identifiers:
            arrays["identifiers"] = np.frombuffer(orjson.dumps(self.identifiers), np.uint8)
        return arrays

    @classmethod
    def load(cls, space: Space, arrays: Mapping[str, NDArray[Any]]) -> Self:
        identifiers = orjson.loads(arrays["identifiers"].tobytes()) if "identifiers" in arrays else {}
        return cls(space, arrays["table"], arrays.get("weights"), identifiers)

    @property
    def _row_weights(self) -> Array:
        return np.ones(len(self.points)) if self.weights is None else self.weights

    @cached_property
    def _keys(self) -> NDArray[Any]:
        return _as_keys(self.points)

    @cached_property
    def _sorted_rows(self) -> Indices:
        """Equal rows lie together, and among them those with any weight come first, in the table's order."""
        return np.lexsort([self._row_weights == 0, self._keys])

    def _find(self, points: Array) -> Indices:
        keys = _as_keys(points)
        places = np.searchsorted(self._keys, keys, sorter=self._sorted_rows)
        rows = self._sorted_rows[np.minimum(places, len(self.points) - 1)]
        return np.where((self._keys[rows] == keys) & (self._row_weights[rows] > 0), rows, ABSENT)

    @cached_property
    def _neighbourly_order(self) -> Indices:
        """Of the distinct rows: that of a k-d tree's leaves, with each column scaled by its spread."""
        scaled = self.points[self.distinct.rows]
        for column in scaled.T:
            column /= np.abs(column).max() or 1  # first, so that no square overflows
            column /= column.std() or 1
        return scipy.spatial.KDTree(scaled, leafsize=2, compact_nodes=False).indices


def _as_keys(points: Array) -> NDArray[Any]:
    """Each row as one string of bytes, which NumPy can sort and search. A view, unless a -0.0 must be made 0.0."""
    rows = np.ascontiguousarray(points, dtype=float)
    if np.signbit(rows[rows == 0]).any():
        rows = rows + 0.0
    return rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()
