"""Which moments matter most: products of one-dimensional basis functions, chosen by cost and held as a tree.

A moment is a product of factors from distinct columns. It costs what its factors do, plus a penalty for each factor
after the first. The chosen ones are all those under a limit, which is found by bisection. Dropping a moment's last
factor leaves a cheaper moment, its parent, so they form a tree, and each takes one multiplication to compute.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from equipoint.common.arrays import Array, Indices

WALLS = 2  # basis functions of a column that are given, ahead of its polynomials
CHANNELS = 1 + WALLS  # a column's inputs: the polynomials' variable, then the wall functions

# The entries of a branch: its number of factors, the table row of the last, and the range of moments that build on it.
DEPTH, ROW, START, STOP = range(4)

TILT = 1e-3  # later columns cost up to this much more, so that equal columns do not all come in or stay out together
HIGHEST_LIMIT = 512.0  # where the bisection starts: no moment that costs more is worth having
BISECTIONS = 20
SHORTFALL = 100  # the bisection may stop one moment in this many short of the count
# Candidates that repeat a column are listed before they are dropped. Past this many, the limit counts as too high.
CANDIDATES_PER_MOMENT, SPARE_CANDIDATES = 20, 10_000


@dataclass(frozen=True, eq=False)
class MomentTree:
    """Moment m is its branch's product times table row `rows[m]`. A branch is a moment that others build on."""

    offsets: Indices  # (d + 1,): where each column's rows begin in the table of basis functions
    recurrence: Array  # (table rows, 2): a and b of p[k] = a t p[k-1] - b p[k-2]
    branches: Indices  # (branches, 4): DEPTH, ROW, START and STOP, depth first from the constant 1
    rows: Indices  # (moments,)
    costs: Array  # (moments,)
    stiffness: Array  # (moments,): the sum of its factors'

    @property
    def depth(self) -> int:
        """The most factors in a branch."""
        return int(self.branches[:, DEPTH].max())

    def paths(self) -> Indices:
        """The table rows of each branch's factors, as (branches, depth or 1), padded with -1."""
        paths = np.full((len(self.branches), max(1, self.depth)), -1)
        for branch, (depth, row) in enumerate(self.branches[:, [DEPTH, ROW]].tolist()):
            if depth:
                paths[branch, :depth] = [*paths[branch - 1, : depth - 1], row]
        return paths

    def branch_of_each_moment(self) -> Indices:
        in_order = np.argsort(self.branches[:, START])
        return np.repeat(in_order, (self.branches[:, STOP] - self.branches[:, START])[in_order])


@dataclass(frozen=True)
class _Factors:
    """The basis functions of all columns, cheapest first. A moment lists its factors in this order."""

    costs: Array
    columns: Indices
    functions: Indices  # which of its column's basis functions each is
    combines: NDArray[np.bool_]  # whether it may be multiplied by others


@dataclass(frozen=True)
class _Level:
    """The moments with one number of factors, in the order of their parents."""

    parents: Indices  # places in the level before
    last: Indices  # the last factor, as a place in `_Factors`
    costs: Array
    columns: Indices  # (moments, factors)

    def __len__(self) -> int:
        return len(self.last)


_CONSTANT = _Level(parents=np.zeros(1, int), last=np.full(1, -1), costs=np.zeros(1), columns=np.empty((1, 0), int))


def cheapest(
    costs: Array, stiffness: Array, recurrence: Array, penalty: float, count: int, walls_alone: bool
) -> MomentTree | None:
    """The tree of the `count` or fewer cheapest moments, or None if that leaves none.

    `costs` and `stiffness` are (d, functions) and `recurrence` is (d, functions, 2), wall functions first. A function
    of infinite cost is left out, and an infinite `penalty` leaves out all products. With `walls_alone`, so are
    the products with a wall function.
    """
    factors = _ranked(costs, walls_alone)
    levels = _bisect(factors, penalty, count)
    if not levels:
        return None

    # A column's table runs up to the highest function that is used, and has at least the first polynomial.
    used = levels[0].last
    lengths = np.full(len(costs), WALLS + 1)
    np.maximum.at(lengths, factors.columns[used], factors.functions[used] + 1)
    offsets = np.append(0, np.cumsum(lengths))
    table_rows = offsets[factors.columns] + factors.functions

    factor_stiffness = stiffness[factors.columns, factors.functions]
    level_stiffness = [factor_stiffness[used]]
    for level in levels[1:]:
        level_stiffness.append(level_stiffness[-1][level.parents] + factor_stiffness[level.last])

    return MomentTree(
        offsets=offsets,
        recurrence=recurrence[np.arange(costs.shape[1]) < lengths[:, None]],
        branches=_branches(levels, table_rows),
        rows=np.concatenate([table_rows[level.last] for level in levels]),
        costs=np.concatenate([level.costs for level in levels]),
        stiffness=np.concatenate(level_stiffness),
    )


def _ranked(costs: Array, walls_alone: bool) -> _Factors:
    tilted = costs * (1 + TILT * np.linspace(0, 1, len(costs))[:, None])
    order = np.argsort(tilted, axis=None, kind="stable")[: np.isfinite(tilted).sum()]
    columns, functions = np.divmod(order, costs.shape[1])
    combines = functions >= (WALLS if walls_alone else 0)
    return _Factors(tilted[columns, functions], columns, functions, combines)


def _bisect(factors: _Factors, penalty: float, count: int) -> list[_Level]:
    """The moments under the highest limit that lets in no more than `count`."""
    # Without products the count is that of each column's own moments, and none of those may be missing.
    enough = count - count // SHORTFALL if penalty < np.inf else count
    low, high = 0.0, HIGHEST_LIMIT
    best: list[_Level] = []
    for _ in range(BISECTIONS):
        limit = (low + high) / 2
        levels = _levels_within(factors, penalty, limit, count)
        if levels is None:
            high = limit
        else:
            low, best = limit, levels
        if sum(map(len, best)) >= enough:
            break
    return best


def _levels_within(factors: _Factors, penalty: float, limit: float, most: int) -> list[_Level] | None:
    """Every moment that costs up to `limit`, or None if there are over `most`."""
    levels: list[_Level] = []
    level = _CONSTANT
    while True:
        surcharge = penalty if levels else 0.0
        # A parent's next factor lies in a range: after its last, and before the first that it cannot afford.
        starts = level.last + 1
        stops = np.searchsorted(factors.costs, limit - surcharge - level.costs, side="right")
        lengths = np.maximum(stops - starts, 0)
        if lengths.sum() > CANDIDATES_PER_MOMENT * most + SPARE_CANDIDATES:
            return None
        parents, last = _ranges(starts, lengths)

        allowed = (level.columns[parents] != factors.columns[last, None]).all(axis=1)
        if levels:
            allowed &= factors.combines[last] & factors.combines[level.last[parents]]
        parents, last = parents[allowed], last[allowed]
        if not len(last):
            return levels
        if sum(map(len, levels)) + len(last) > most:
            return None

        costs = level.costs[parents] + surcharge + factors.costs[last]
        level = _Level(parents, last, costs, np.column_stack([level.columns[parents], factors.columns[last]]))
        levels.append(level)


def _ranges(starts: Indices, lengths: Indices) -> tuple[Indices, Indices]:
    """Ranges laid end to end: for each number in them, which range it is from, and the number."""
    owners = np.repeat(np.arange(len(starts)), lengths)
    earlier = np.cumsum(lengths) - lengths
    return owners, starts[owners] + np.arange(len(owners)) - earlier[owners]


def _branches(levels: list[_Level], table_rows: Indices) -> Indices:
    """The constant and each moment that has children, depth first. Moments are numbered level by level."""
    numbered_before = np.cumsum([0, *map(len, levels)]).tolist()
    # The children of the moment at `place` among those of `depth` factors lie between cuts[depth][place] and the next.
    cuts = [
        np.searchsorted(children.parents, np.arange(len(parents) + 1)).tolist()
        for parents, children in pairwise([_CONSTANT, *levels])
    ]
    branches = []

    def visit(depth: int, place: int, row: int) -> None:
        start, stop = cuts[depth][place : place + 2]
        branches.append((depth, row, numbered_before[depth] + start, numbered_before[depth] + stop))
        if depth + 1 < len(levels):
            for child in range(start, stop):
                if cuts[depth + 1][child] < cuts[depth + 1][child + 1]:
                    visit(depth + 1, child, table_rows[levels[depth].last[child]])

    visit(depth=0, place=0, row=0)
    return np.array(branches)
