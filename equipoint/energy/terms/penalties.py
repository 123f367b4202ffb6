"""The thesis's confinement and its two penalties (Wu, 2021)."""

from collections.abc import Callable

import numpy as np

from equipoint.common.arrays import Array, Scalar, Tensor, like, to_host

RELATIVE_STEP = 1e-5  # of a central difference, in units that vanish at the walls


class Confinement:
    """The thesis's Σ V, divided by n², with V = |x - centre|^power / power."""

    def __init__(self, frozen: Tensor, power: int) -> None:
        self.power, self.frozen_rows = power, frozen.shape[1]
        self.frozen_sum = self._sum(frozen)[0]

    def _sum(self, x: Tensor) -> tuple[Scalar, Tensor]:
        u = x - 0.5
        squared = (u * u).sum(0)
        slope = squared ** (self.power // 2 - 1)
        return (slope * squared).sum() / self.power, slope * u

    def __call__(self, x: Tensor) -> tuple[Scalar, Tensor]:
        total, gradient = self._sum(x)
        n = self.frozen_rows + x.shape[1]
        return (self.frozen_sum + total) / n**2, gradient / n**2


class Movement:
    """The mean squared distance from the input."""

    def __init__(self, start: Tensor) -> None:
        self.start = start

    def __call__(self, x: Tensor) -> tuple[Scalar, Tensor]:
        moved = x - self.start
        return (moved * moved).sum() / x.shape[1], 2 / x.shape[1] * moved


class Anchor:
    """The squared change in the mean of a function since the input. `function` takes (n, d) places in the cube."""

    def __init__(self, start: Tensor, function: Callable[[Array], Array]) -> None:
        self.function, self.before = function, function(to_host(start).T).mean()

    def __call__(self, x: Tensor) -> tuple[float, Tensor]:
        places = np.array(to_host(x).T)
        change, slopes = self.function(places).mean() - self.before, np.empty(x.shape)
        for j, column in enumerate(places.T.copy()):  # each value depends on its own row alone
            step = RELATIVE_STEP * column * (1 - column)
            places[:, j] = column + step
            above = self.function(places).copy()
            places[:, j] = column - step
            slopes[j] = (above - self.function(places)) / (2 * step)
            places[:, j] = column
        return float(change**2), like(2 * change / len(places) * slopes, x)
