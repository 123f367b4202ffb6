"""The moment loop on a GPU: the sums are entries of (branches, n) @ (n, table rows), and their gradient is by hand.

Triton fills the table and the branches' products, and torch multiplies the matrices. As on the CPU, `by_x` is the
derivative by x. No two programs write to one place, so the sums repeat bit for bit.
"""

from functools import cached_property, reduce
from types import SimpleNamespace

import numpy as np
import torch
import triton
import triton.language as tl

from equipoint.energy import moment_trees
from equipoint.energy.backends.torch import points_in_a_block
from equipoint.energy.backends.triton import OPTIONS
from equipoint.energy.moment_trees import MomentTree

POINTS, BRANCHES = 128, 8  # a tile
WALLS = tl.constexpr(moment_trees.WALLS)


@triton.jit
def _tabulate(
    channels: tl.tensor, offsets: tl.tensor, recurrence: tl.tensor, table: tl.tensor, n: tl.tensor, POINTS: tl.constexpr
) -> None:
    """A column's rows are its wall functions, then its polynomials: p[k] = a[k] t p[k-1] - b[k] p[k-2]."""
    j, d, i = tl.program_id(0), tl.num_programs(0), tl.program_id(1) * POINTS + tl.arange(0, POINTS)
    first = tl.load(offsets + j)
    for wall in tl.static_range(WALLS):
        tl.store(table + (first + wall) * n + i, tl.load(channels + ((wall + 1) * d + j) * n + i, i < n), i < n)
    t = tl.load(channels + j * n + i, i < n, 0.0)
    older, old = tl.zeros((POINTS,), tl.float64), tl.full((POINTS,), 1.0, tl.float64)
    for row in range(first + WALLS, tl.load(offsets + j + 1)):
        older, old = old, tl.load(recurrence + 2 * row) * t * old - tl.load(recurrence + 2 * row + 1) * older
        tl.store(table + row * n + i, old, i < n)


@triton.jit
def _pull_back_table(
    channels: tl.tensor,
    offsets: tl.tensor,
    recurrence: tl.tensor,
    table: tl.tensor,
    by_table: tl.tensor,
    by_channels: tl.tensor,
    n: tl.tensor,
    POINTS: tl.constexpr,
) -> None:
    """The polynomials' slopes follow from the derivative of their recurrence."""
    j, d, i = tl.program_id(0), tl.num_programs(0), tl.program_id(1) * POINTS + tl.arange(0, POINTS)
    first = tl.load(offsets + j)
    for wall in tl.static_range(WALLS):
        by_wall = tl.load(by_table + (first + wall) * n + i, i < n)
        tl.store(by_channels + ((wall + 1) * d + j) * n + i, by_wall, i < n)
    t, old = tl.load(channels + j * n + i, i < n, 0.0), tl.full((POINTS,), 1.0, tl.float64)
    older_slope, old_slope = tl.zeros((POINTS,), tl.float64), tl.zeros((POINTS,), tl.float64)
    by_t = tl.zeros((POINTS,), tl.float64)
    for row in range(first + WALLS, tl.load(offsets + j + 1)):
        a, b = tl.load(recurrence + 2 * row), tl.load(recurrence + 2 * row + 1)
        older_slope, old_slope = old_slope, a * (t * old_slope + old) - b * older_slope
        old = tl.load(table + row * n + i, i < n, 0.0)
        by_t += old_slope * tl.load(by_table + row * n + i, i < n, 0.0)
    tl.store(by_channels + j * n + i, by_t, i < n)


@triton.jit
def _times_factors(
    product: tl.tensor,
    table: tl.tensor,
    paths: tl.tensor,
    depth: tl.tensor,
    n: tl.tensor,
    branch: tl.tensor,
    is_branch: tl.tensor,
    i: tl.tensor,
    left_out: tl.tensor,
) -> tl.tensor:
    """A (branches, points) tile, times each branch's factors other than the table row that is `left_out`."""
    for k in range(depth):
        row = tl.load(paths + branch * depth + k, is_branch, -1)[:, None]
        product *= tl.load(table + row * n + i[None, :], (row >= 0) & (row != left_out) & (i[None, :] < n), 1.0)
    return product


@triton.jit
def _multiply(
    table: tl.tensor,
    paths: tl.tensor,
    products: tl.tensor,
    branches: tl.tensor,
    depth: tl.tensor,
    n: tl.tensor,
    POINTS: tl.constexpr,
    BRANCHES: tl.constexpr,
) -> None:
    branch, i = tl.program_id(0) * BRANCHES + tl.arange(0, BRANCHES), tl.program_id(1) * POINTS + tl.arange(0, POINTS)
    ones = tl.full((BRANCHES, POINTS), 1.0, tl.float64)
    product = _times_factors(ones, table, paths, depth, n, branch, branch < branches, i, -1)
    tl.store(products + branch[:, None] * n + i[None, :], product, (branch[:, None] < branches) & (i[None, :] < n))


@triton.jit
def _pull_back_products(
    table: tl.tensor,
    paths: tl.tensor,
    users: tl.tensor,
    first_users: tl.tensor,
    by_products: tl.tensor,
    by_last_factors: tl.tensor,
    by_table: tl.tensor,
    depth: tl.tensor,
    n: tl.tensor,
    POINTS: tl.constexpr,
    BRANCHES: tl.constexpr,
) -> None:
    """A program owns one table row, and adds up its part in each of the branches that use it."""
    row, i = tl.program_id(0), tl.program_id(1) * POINTS + tl.arange(0, POINTS)
    by_row, stop = tl.load(by_last_factors + row * n + i, i < n, 0.0), tl.load(first_users + row + 1)
    for start in range(tl.load(first_users + row), stop, BRANCHES):
        user = start + tl.arange(0, BRANCHES)
        branch = tl.load(users + user, user < stop, 0)
        present = (user[:, None] < stop) & (i[None, :] < n)
        by_product = tl.load(by_products + branch[:, None] * n + i[None, :], present, 0.0)
        by_row += tl.sum(_times_factors(by_product, table, paths, depth, n, branch, user < stop, i, row), 0)
    tl.store(by_table + row * n + i, by_row, i < n)


class MomentLoop:
    """Sums of a tree's moments over n points."""

    def __init__(self, tree: MomentTree, n: int, coarse: bool = False) -> None:
        self.tree, self.step = tree, points_in_a_block(tree)
        self.d, self.table_rows = len(tree.offsets) - 1, int(tree.offsets[-1])

    @cached_property
    def _tables(self) -> SimpleNamespace:
        """Uploaded at the first call, which shows the device."""
        tree, paths = self.tree, self.tree.paths()
        users, places = np.nonzero(paths >= 0)
        used_rows = paths[users, places]
        by_row = np.argsort(used_rows, kind="stable")
        arrays = {
            "offsets": tree.offsets,
            "recurrence": tree.recurrence,
            "paths": paths,
            "users": users[by_row],
            "first_users": np.searchsorted(used_rows[by_row], np.arange(self.table_rows + 1)),
            "entries": tree.branch_of_each_moment() * self.table_rows + tree.rows,
            "by_entries": np.zeros((len(paths), self.table_rows)),
        }
        return SimpleNamespace(
            **{name: torch.tensor(np.ascontiguousarray(array), device=self.device) for name, array in arrays.items()}
        )

    def sums(self, channels: torch.Tensor) -> torch.Tensor:
        """Points that fit in one block keep their factors for `pull_back`. More are computed again there."""
        self.device, self.blocks = channels.device, [block.contiguous() for block in channels.split(self.step, dim=1)]
        self.kept = self._factors(self.blocks[0]) if len(self.blocks) == 1 else None
        factors = (self.kept or self._factors(block) for block in self.blocks)
        return reduce(torch.add, (products @ table.T for products, table in factors)).take(self._tables.entries)

    def pull_back(self, weights: torch.Tensor) -> torch.Tensor:
        """The gradient of weights · sums, by the channels that `sums` last saw."""
        self._tables.by_entries.view(-1)[self._tables.entries] = weights
        by_blocks = [self._pulled_back(block, *(self.kept or self._factors(block))) for block in self.blocks]
        return by_blocks[0] if self.kept else torch.cat(by_blocks, dim=1)

    def _factors(self, channels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The branches' products, and the table."""
        tables, n = self._tables, channels.shape[1]
        (branches, depth), tiles = tables.paths.shape, triton.cdiv(n, POINTS)
        products, table = channels.new_empty((branches, n)), channels.new_empty((self.table_rows, n))
        _tabulate[self.d, tiles](channels, tables.offsets, tables.recurrence, table, n, POINTS, **OPTIONS)
        grid = triton.cdiv(branches, BRANCHES), tiles
        _multiply[grid](table, tables.paths, products, branches, depth, n, POINTS, BRANCHES, **OPTIONS)
        return products, table

    def _pulled_back(self, channels: torch.Tensor, products: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
        tables, n = self._tables, channels.shape[1]
        depth, tiles = tables.paths.shape[1], triton.cdiv(n, POINTS)
        by_products, by_last_factors = tables.by_entries @ table, tables.by_entries.T @ products
        by_table, by_channels = torch.empty_like(table), torch.empty_like(channels)
        uses = tables.paths, tables.users, tables.first_users
        _pull_back_products[self.table_rows, tiles](
            table, *uses, by_products, by_last_factors, by_table, depth, n, POINTS, BRANCHES, **OPTIONS
        )
        _pull_back_table[self.d, tiles](
            channels, tables.offsets, tables.recurrence, table, by_table, by_channels, n, POINTS, **OPTIONS
        )
        return by_channels
