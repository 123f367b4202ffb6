"""The terms of an energy. Each maps the moving rows, as (d, m), to a value and its gradient.

Each is written once, for NumPy arrays and torch tensors alike. A term that scores the whole set is given the frozen
rows once. The terms that know a domain's shape are that domain's.

A GPU replays the cube's terms as a CUDA graph, unless one is an `Anchor`. So they leave their value on the device, and
upload their tables once.
"""

import math
from dataclasses import dataclass
from typing import Protocol

from equipoint.common.arrays import Scalar, Tensor


class Term(Protocol):
    def __call__(self, x: Tensor, /) -> tuple[Scalar, Tensor]: ...


@dataclass(frozen=True)
class Energy:
    """A weighted sum of terms."""

    terms: list[tuple[float, Term]]
    floor: float = -math.inf  # training stops here

    def __call__(self, x: Tensor) -> tuple[float, Tensor]:
        energy, gradient = self.unread(x)
        return float(energy), gradient

    def unread(self, x: Tensor) -> tuple[Scalar, Tensor]:
        """With the value left on its device."""
        energy, gradient = 0.0, None
        for weight, term in self.terms:
            value, slope = term(x)
            slope *= weight
            if gradient is not None:
                slope += gradient
            energy, gradient = energy + weight * value, slope
        return energy, gradient
