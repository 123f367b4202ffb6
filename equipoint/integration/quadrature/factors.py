"""Sums of products of one-variable factors, held as arrays of the factors' numbers.

A factor is one row of a node whose rows have one variable each.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from equipoint.common.arrays import Indices
from equipoint.formulas.interpreter.graph import Node, apply, take

MAX_ENTRIES = 4_000_000  # terms times factors, over all steps
MAX_SOURCES = 30_000
NONE = -1  # pads a term's row of factors


class NotSeparable(Exception):
    pass


class Terms(NamedTuple):
    """Sums of products, one sum for each row of a node."""

    counts: Indices  # (rows,): how many of the terms, in order, each row has
    scales: Any  # (terms,), in extended precision
    factors: Indices  # (terms, width)

    @property
    def ends(self) -> Indices:
        return np.cumsum(self.counts)

    @property
    def owners(self) -> Indices:
        return np.repeat(np.arange(len(self.counts)), self.counts)


class Factors:
    """The numbering: each source node's rows in turn."""

    def __init__(self) -> None:
        self._sources: list[tuple[Node, Indices]] = []
        self._offsets = [0]

    def add(self, node: Node, columns: Indices) -> Indices:
        if len(self._sources) == MAX_SOURCES:
            raise NotSeparable
        self._sources.append((node, columns))
        self._offsets.append(self._offsets[-1] + len(columns))
        return np.arange(*self._offsets[-2:])

    def source(self, ids: Indices) -> Indices:
        return np.searchsorted(self._offsets, ids, side="right") - 1

    def columns(self, ids: Indices) -> Indices:
        """Each factor's variable; NONE for padding."""
        return np.concatenate([*[columns for _, columns in self._sources], [NONE]])[ids]

    def rows(self, ids: Indices) -> tuple[Node, Indices]:
        """Factors of one source as a node, and their variables."""
        source = int(self.source(ids[:1])[0])
        node, columns = self._sources[source]
        return take(node, ids - self._offsets[source]), columns[ids - self._offsets[source]]

    def mapped(self, ids: Indices, build: Callable[[Node, Indices], Node]) -> Indices:
        """New factors made by `build` from old ones and their places in the flattened `ids`."""
        result = np.full(ids.size, NONE)
        present = np.flatnonzero(ids != NONE)
        for group in groups(self.source(ids.ravel()[present])):
            node, columns = self.rows(ids.ravel()[present[group]])
            result[present[group]] = self.add(build(node, present[group]), columns)
        return result.reshape(ids.shape)

    def merged(self, op: str, owners: Indices, ids: Indices, count: int) -> Indices:
        """Join the factors that share an owner and a variable, and give each of `count` owners a padded row."""
        columns = self.columns(ids)
        keys = owners * (columns.max(initial=0) + 1) + columns
        if (np.diff(keys) <= 0).any():
            order = np.lexsort((ids, keys))
            owners, ids, keys = owners[order], ids[order], keys[order]
        while (repeated := keys[1:] == keys[:-1]).any():
            left = np.flatnonzero(repeated & (_ranks(keys)[:-1] % 2 == 0))
            pairs, back = np.unique(ids[left] * self._offsets[-1] + ids[left + 1], return_inverse=True)
            a, b = np.divmod(pairs, self._offsets[-1])
            for group in groups(self.source(a) * len(self._sources) + self.source(b)):
                (first, columns), (second, _) = self.rows(a[group]), self.rows(b[group])
                pairs[group] = self.add(apply(op, first, second), columns)
            ids[left] = pairs[back]
            owners, ids, keys = (np.delete(values, left + 1) for values in (owners, ids, keys))
        return padded(owners, ids, count)


def groups(keys: Indices) -> list[Indices]:
    """The places of each distinct key."""
    order = np.argsort(keys, kind="stable")
    ranked = keys[order]
    starts = np.flatnonzero(ranked[1:] != ranked[:-1]) + 1
    return [order[start:end] for start, end in pairwise([0, *starts, len(keys)]) if start < end]


def _ranks(keys: Indices) -> Indices:
    """Each entry's place among the equal ones of sorted keys."""
    places = np.arange(len(keys))
    return places - np.maximum.accumulate(np.where(np.diff(keys, prepend=-1) != 0, places, 0))


def padded(owners: Indices, values: Indices, count: int) -> Indices:
    ranks = _ranks(owners)
    width = ranks.max(initial=-1) + 1
    if count * width > MAX_ENTRIES:
        raise NotSeparable
    table = np.full((count, width), NONE)
    table[owners, ranks] = values
    return table
