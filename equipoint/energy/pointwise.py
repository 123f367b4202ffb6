"""Functions of single numbers that are written once, and run on torch tensors or, fused, on NumPy arrays.

A small step's time goes to calling NumPy, and a large one's to passing over memory. One compiled call spares both.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from equipoint.common.arrays import Tensor, namespace, with_methods

WIDTH = 16


class Pointwise:
    """`function` uses only arithmetic, comparisons and the methods `abs`, `sqrt`, `exp`, `log` and `clip`.

    Its arguments are `Scalar`s, or tensors of one shape and type, of which the first is one. It returns a tuple of as
    many `results` of that shape.
    """

    def __init__(self, function: Callable[..., tuple[Any, ...]], results: int) -> None:
        self.function, self.results = function, results

    @cached_property
    def _loop(self) -> Callable[..., None]:
        from equipoint.energy.backends.numba.pointwise import pointwise_loop  # loads Numba

        return pointwise_loop(self.function, self.results, WIDTH)

    def __call__(self, *arguments: Any, out: Tensor = None) -> Tensor:
        """The results, stacked. `out` is contiguous, and shares no memory with the arguments."""
        first = arguments[0]
        if not isinstance(first, np.ndarray) or first.size < WIDTH:
            stacked = namespace(first).stack(self.function(*map(with_methods, arguments)), out=out)
            return np.asarray(stacked) if isinstance(first, np.ndarray) else stacked
        if out is None:
            out = np.empty((self.results, *first.shape), first.dtype)
        self._loop(out, *[each if isinstance(each, float) else np.ascontiguousarray(each) for each in arguments])
        return out


def pointwise(results: int) -> Callable[[Callable[..., tuple[Any, ...]]], Pointwise]:
    return partial(Pointwise, results=results)
