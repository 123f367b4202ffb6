"""The pair term: every point repels every other, and a uniform charge of the opposite sign holds them in."""

import math
from copy import copy
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from equipoint.common.arrays import Scalar, Tensor, namespace
from equipoint.energy.backends.devices import Device
from equipoint.energy.kernels import PairKernel

# Rounding each row's numbers to float32 moves the energy by up to this much of U, times √(d / n).
FLOAT32_NOISE = 1e-7


class Background(Protocol):
    """The pull of a uniform charge that fills the domain, b(x) = ∫ U(x, y) dy: its sum over x (d, n), and gradient."""

    own_energy: float  # ∬ U

    def __call__(self, x: Tensor) -> tuple[Scalar, Tensor]: ...


class Pairs:
    """The mean of U over all pairs, less twice the mean background, plus ∬ U: a squared discrepancy.

    Without the background it is the thesis's Σ U over i ≠ j, divided by n².
    """

    def __init__(self, kernel: PairKernel, background: Background | None, device: Device) -> None:
        self.kernel, self.background, self.device = kernel, background, device
        self.axes = device.put(self.kernel.axes)
        self.frozen = device.put(np.empty((len(self.kernel.axes), 0)))
        self.frozen_pairs = self.frozen_background = 0.0
        self.coarse = False
        self._loops: dict[int, Any] = {}

    @cached_property
    def _at_contact(self) -> float:
        return self.kernel.mean_at_contact()

    def float32_noise(self, n: int) -> float:
        """How far the value of `coarsened` wanders, for n rows. It is also off by a constant, which moves no point."""
        assert self.background is not None
        size = max(abs(self._at_contact), abs(self.background.own_energy))
        return FLOAT32_NOISE * size * math.sqrt(len(self.axes) / n)

    def coarsened(self, background: Background) -> Self:
        """A faster copy, whose loop may work in float32, with a background that need be no finer."""
        coarse = copy(self)
        coarse.background, coarse.coarse, coarse._loops = background, True, {}
        return coarse

    def nearly(self, kernel: PairKernel) -> Self:
        """A copy for a slightly different kernel. It keeps the frozen rows' sum, so its value is off by a constant."""
        near = copy(self)
        near.kernel, near._loops = kernel, {}
        return near

    def for_random_points(self, n: int) -> float:
        """The mean value for n independent uniform points."""
        assert self.background is not None
        return (self._at_contact - self.background.own_energy) / n

    def freeze(self, x: Tensor) -> None:
        """Add rows that no longer move. Their pairs are summed here, once."""
        u = self.axes * (x - 0.5)
        self.frozen_pairs += self._loop(x).value(u)
        self.frozen_background += float(self.background(x)[0]) if self.background else 0.0
        self.frozen, self._loops = namespace(x).concatenate([self.frozen, u], axis=1), {}

    def value(self, x: Tensor) -> float:
        pulled = self.background(x)[0] if self.background else 0.0
        return float(self._combine(x, self._loop(x).value(self.axes * (x - 0.5)), pulled))

    def __call__(self, x: Tensor) -> tuple[Scalar, Tensor]:
        n = self.frozen.shape[1] + x.shape[1]
        pairs, gradient = self._loop(x)(self.axes * (x - 0.5))
        gradient *= self.axes / n**2
        pulled, pull = self.background(x) if self.background else (0.0, 0.0)
        if not isinstance(pull, float):
            gradient -= 2 / n * pull
        return self._combine(x, pairs, pulled), gradient

    def _combine(self, x: Tensor, pairs: Scalar, pulled: Scalar) -> Scalar:
        n = self.frozen.shape[1] + x.shape[1]
        own = self.background.own_energy if self.background else 0.0
        return (self.frozen_pairs + pairs) / n**2 - 2 * (self.frozen_background + pulled) / n + own

    def _loop(self, x: Tensor) -> Any:
        m = x.shape[1]
        if m not in self._loops:
            self._loops[m] = self.device.pair_loop(
                self.kernel, self.frozen, m, self.background is not None, self.coarse
            )
        return self._loops[m]
