"""The loops in plain torch, a block of rows at a time, on any device. Gradients come from autograd.

The fused loops are checked against these.
"""

import numpy as np
import torch

from equipoint.energy.kernels import PairKernel
from equipoint.energy.moment_trees import CHANNELS, WALLS, MomentTree

# The most numbers in one block of each loop, which bounds its memory.
PAIR_BLOCK_VALUES = 2**21
MOMENT_BLOCK_VALUES = 2**27


def points_in_a_block(tree: MomentTree) -> int:
    return max(1, MOMENT_BLOCK_VALUES // (len(tree.branches) + int(tree.offsets[-1])))


class PairLoop:
    """Σ U over the ordered pairs of which at least one moves."""

    def __init__(
        self, kernel: PairKernel, frozen: torch.Tensor, moving: int, self_pairs: bool = True, coarse: bool = False
    ) -> None:
        self.kernel, self.frozen, self.self_pairs = kernel, frozen, self_pairs

    def value(self, u: torch.Tensor) -> float:
        return self(u)[0]

    def __call__(self, u: torch.Tensor) -> tuple[float, torch.Tensor]:
        u = u.detach().requires_grad_()
        energy = 0.0
        step = max(1, PAIR_BLOCK_VALUES // (u.numel() + self.frozen.numel()))
        for first in range(0, u.shape[1], step):
            rows = u[:, first : first + step]
            among_moving = self.kernel.between(rows, u)
            if not self.self_pairs:
                among_moving = among_moving.tril(first - 1) + among_moving.triu(first + 1)
            block = among_moving.sum() + 2 * self.kernel.between(rows, self.frozen).sum()
            block.backward()
            energy += block.item()
        assert u.grad is not None
        return energy, u.grad


class MomentLoop:
    """Sums of a tree's moments over n points: entries of (branches, n) @ (n, table rows)."""

    def __init__(self, tree: MomentTree, n: int, coarse: bool = False) -> None:
        d = len(tree.offsets) - 1
        table_rows = int(tree.offsets[-1])
        self.step = points_in_a_block(tree)

        # All columns run the recurrence together, up to the longest. `places` then picks out the tree's table, and a
        # last row of ones, which pads the paths.
        lengths = np.diff(tree.offsets)
        columns = np.repeat(np.arange(d), lengths)
        functions = np.arange(table_rows) - tree.offsets[columns]
        recurrence = np.zeros((lengths.max(), 2, d, 1))
        recurrence[functions, :, columns, 0] = tree.recurrence
        places = np.append(functions * d + columns, lengths.max() * d)
        constants = recurrence, places, tree.paths(), tree.branch_of_each_moment(), tree.rows
        self.constants = [torch.as_tensor(array) for array in constants]

    def _block_sums(self, channels: torch.Tensor) -> torch.Tensor:
        self.constants = [tensor.to(channels.device) for tensor in self.constants]
        recurrence, places, paths, branch_of_moment, rows = self.constants
        t, *functions = channels.reshape(CHANNELS, -1, channels.shape[1])
        older, old = torch.zeros_like(t), torch.ones_like(t)
        for a, b in recurrence[WALLS:]:
            older, old = old, a * t * old - b * older
            functions.append(old)
        table = torch.cat([*functions, torch.ones_like(t[:1])])[places]
        products = table[paths[:, 0]]
        for factors in paths.T[1:]:
            products = products * table[factors]
        return (products @ table.T)[branch_of_moment, rows]

    def sums(self, channels: torch.Tensor) -> torch.Tensor:
        """Points that fit in one block keep their graph for `pull_back`. More are computed again there."""
        self.channels = channels.detach().requires_grad_()
        self.kept = self._block_sums(self.channels) if channels.shape[1] <= self.step else None
        if self.kept is not None:
            return self.kept.detach()
        return torch.stack([self._block_sums(block) for block in channels.split(self.step, dim=1)]).sum(0)

    def pull_back(self, weights: torch.Tensor) -> torch.Tensor:
        """The gradient of weights · sums, by the channels that `sums` last saw."""
        if self.kept is not None:
            self.kept.backward(weights)
        else:
            for block in self.channels.split(self.step, dim=1):
                self._block_sums(block).backward(weights)
        assert self.channels.grad is not None
        return self.channels.grad
