"""Array types, and the few helpers that let one piece of code run on NumPy arrays and on torch tensors."""

import sys
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]
Tensor = Any  # an `Array`, or a torch tensor on any device
Scalar = Any  # a float, or a tensor of one number that stays on its device, since reading it waits for a GPU


def namespace(tensor: Tensor) -> Any:
    return np if isinstance(tensor, np.ndarray) else sys.modules["torch"]


def special(tensor: Tensor) -> Any:
    return scipy.special if isinstance(tensor, np.ndarray) else namespace(tensor).special


def like(array: NDArray[Any], tensor: Tensor) -> Tensor:
    """The array, where the tensor lives."""
    return array if isinstance(tensor, np.ndarray) else namespace(tensor).tensor(array, device=tensor.device)


class Tables:
    """Constant arrays, which are uploaded to a device once."""

    def __init__(self, *arrays: NDArray[Any]) -> None:
        self._arrays = arrays
        self._by_device: dict[Any, list[Tensor]] = {}

    def beside(self, tensor: Tensor) -> list[Tensor]:
        if tensor.device not in self._by_device:
            self._by_device[tensor.device] = [like(array, tensor) for array in self._arrays]
        return self._by_device[tensor.device]


def to_host(tensor: Tensor) -> Array:
    return tensor if isinstance(tensor, np.ndarray) else tensor.detach().cpu().numpy()


class _Methods(np.ndarray):  # type: ignore[type-arg,unused-ignore]
    """An array with the methods of a torch tensor that pair functions and pointwise ones call."""

    def abs(self) -> Any:
        return np.abs(self)

    def sqrt(self) -> Any:
        return np.sqrt(self)

    def exp(self) -> Any:
        return np.exp(self)

    def log(self) -> Any:
        return np.log(self)


def with_methods(tensor: Tensor) -> Tensor:
    return tensor.view(_Methods) if isinstance(tensor, np.ndarray) else tensor
