"""A short-range repulsion, which keeps rows from merging."""

import numpy as np

from equipoint.common.arrays import Scalar, Tensor, like, namespace


class Separation:
    """Σ (1 - r / reach)² over the pairs with a moving row that are nearer than `reach`. It holds all pairs at once."""

    def __init__(self, frozen: Tensor, moving: int, reach: float) -> None:
        self.frozen, self.reach = frozen, reach
        first = frozen.shape[1]
        # A pair of moving rows is met from both sides, and a row is not its own neighbour.
        self.others = like(1 - np.eye(moving, first + moving, first), frozen)
        self.shares = like(np.where(np.arange(first + moving) < first, 1.0, 0.5), frozen)

    def __call__(self, x: Tensor) -> tuple[Scalar, Tensor]:
        offsets = x[:, :, None] - namespace(x).concatenate([self.frozen, x], axis=1)[:, None, :]
        distances = ((offsets * offsets).sum(0) + 1e-30) ** 0.5
        overlaps = (1 - distances / self.reach).clip(0, None) * self.others
        gradient = (offsets * (overlaps / distances)).sum(2) * (-2 / self.reach)
        return (overlaps * overlaps * self.shares).sum(), gradient
