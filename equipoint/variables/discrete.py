"""Distributions over levels: whole numbers and categories."""

from abc import abstractmethod
from typing import Any, TypeGuard

import numpy as np

from equipoint.common.arrays import Array, Indices
from equipoint.variables.checks import label_of
from equipoint.variables.marginals import Marginal
from equipoint.variables.quotas import fair_shares

LEVELS_PER_ROW = 8  # with more, even points fall on distinct levels anyway
TIE_BREAK = 1e-6  # sends a row that lies exactly between two levels the same way for every level


class Discrete(Marginal):
    """`count` levels, each of which owns one interval of (0, 1)."""

    count: int
    whole: bool  # every level is a whole number
    is_range = False  # the levels stand for a range of numbers, so a set need not have each one

    @abstractmethod
    def levels(self) -> tuple[Array, Array]:
        """All values and their probabilities. Mind `count` first: an integer's may be 2^53."""

    @abstractmethod
    def index(self, x: Array) -> Any:
        """Each value's level, from 0."""

    @abstractmethod
    def value(self, index: Indices) -> Array:
        """Each level's value."""

    @abstractmethod
    def chance(self, index: int) -> float:
        """A level's probability."""

    @abstractmethod
    def interval(self, x: Array) -> tuple[Array, Array]:
        """The start and the width of each value's interval."""

    def summed_levels(self, least_chance: float) -> tuple[Array, Array]:
        """The levels that an expectation sums over. Only a tail with no end is cut, at `least_chance`."""
        return self.levels()

    def at_cuts(self, levels: Array) -> Any:
        """Which of the summed levels have others beyond them, that were left out."""
        return np.zeros(len(levels), dtype=bool)

    def cdf(self, x: Array) -> Array:
        """The middle of each value's interval."""
        start, width = self.interval(x)
        return start + width / 2

    def by_rank(self, u: Array, earlier: Array) -> Array:
        """Give levels to new rows in the order of u, so that with the earlier rows each level has its share."""
        total = len(u) + len(earlier)
        if self.count > LEVELS_PER_ROW * total:
            return self.quantile(u)
        values, probabilities = self.levels()
        held = np.bincount(self.index(earlier), minlength=self.count)
        wanted = fair_shares(probabilities, held, len(u))
        ranks = np.argsort(np.argsort(u, kind="stable"))
        return values[np.searchsorted(np.cumsum(wanted)[:-1], ranks + 0.5 + TIE_BREAK)]

    def spread(self, x: Array, seed: int) -> Array:
        """Places in (0, 1) for given values: the rows of one level lie evenly across its interval."""
        shuffle = np.random.default_rng(seed).permutation(len(x))
        order = shuffle[np.argsort(x[shuffle], kind="stable")]
        _, first, level, counts = np.unique(x[order], return_index=True, return_inverse=True, return_counts=True)
        within = np.empty(len(x))
        within[order] = (np.arange(len(x)) - first[level] + 0.5) / counts[level]
        start, width = self.interval(x)
        return start + width * within


class Integers(Discrete):
    whole = True

    def __init__(self, low: float, high: float) -> None:
        self.low, self.high, self.count = low, high, int(high - low) + 1

    def quantile(self, u: Array) -> Array:
        return np.minimum(self.low + np.floor(u * self.count), self.high)

    def levels(self) -> tuple[Array, Array]:
        return self.low + np.arange(self.count, dtype=float), np.full(self.count, 1 / self.count)

    def index(self, x: Array) -> Any:
        return (x - self.low).astype(np.int64)

    def value(self, index: Indices) -> Array:
        return self.low + index.astype(float)

    def chance(self, index: int) -> float:
        return 1 / self.count

    def interval(self, x: Array) -> tuple[Array, Array]:
        return (x - self.low) / self.count, np.full(np.shape(x), 1 / self.count)

    def holds(self, x: Array) -> Any:
        return super().holds(x) & (x == np.floor(x))


class Categories(Discrete):
    """Numbers stand for themselves. With any text among them, each category is held as its index into `labels`."""

    def __init__(self, values: list[float | str], probabilities: list[float] | None) -> None:
        self.count = len(values)
        self.labels = [label_of(value) for value in values] if any(isinstance(v, str) for v in values) else None
        self.values = np.array(range(self.count) if self.labels else values, dtype=float)
        self.low, self.high = float(self.values.min()), float(self.values.max())
        self.whole = bool(np.all(self.values % 1 == 0) and np.all(np.abs(self.values) < 2.0**53))
        weights = np.array(probabilities or [1.0] * self.count)
        self.probabilities = weights / weights.sum()
        self._starts = np.cumsum(self.probabilities) - self.probabilities

    def quantile(self, u: Array) -> Array:
        return self.values[np.searchsorted(self._starts[1:], u, side="right")]

    def levels(self) -> tuple[Array, Array]:
        return self.values, self.probabilities

    def index(self, x: Array) -> Any:
        order = np.argsort(self.values)
        return order[np.searchsorted(self.values[order][:-1], x)]

    def value(self, index: Indices) -> Array:
        return self.values[index]

    def chance(self, index: int) -> float:
        return float(self.probabilities[index])

    def by_value(self) -> "Categories":
        """The same categories, with numbers in rising order, which is how they correlate. Labels keep theirs."""
        if self.labels:
            return self
        order = np.argsort(self.values)
        return Categories(self.values[order].tolist(), self.probabilities[order].tolist())

    def interval(self, x: Array) -> tuple[Array, Array]:
        level = self.index(x)
        return self._starts[level], self.probabilities[level]

    def holds(self, x: Array) -> Any:
        return np.isin(x, self.values)


class Empirical(Categories):
    """Each measurement is equally likely."""

    is_range = True

    def __init__(self, data: list[float]) -> None:
        values, counts = np.unique(data, return_counts=True)
        super().__init__(values.tolist(), counts.tolist())

    def by_value(self) -> "Empirical":
        return self


def is_range(marginal: Marginal) -> TypeGuard[Discrete]:
    return isinstance(marginal, Discrete) and marginal.is_range


def reflected(x: Array, start: Array | float, width: Array | float) -> Array:
    """Fold x into an interval, as between two mirrors."""
    return start + width * (1 - np.abs(1 - (x - start) / width % 2))
