"""Where arrays live, and which loops run there."""

import warnings
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from equipoint.common.arrays import Array, Scalar, Tensor
from equipoint.energy import pair_functions
from equipoint.energy.backends.runners import Runner, eagerly
from equipoint.energy.kernels import RadialKernel
from equipoint.errors import InvalidInput

INSTALL_HINT = "run `uv pip install '.[gpu]'` in Equipoint's clone, or `pip install torch`"


@dataclass(frozen=True)
class Device:
    name: str
    pair_loop: Any
    moment_loop: Any
    uses_torch: bool
    runner: Runner = eagerly  # for a step that never leaves the device

    def put(self, array: Array) -> Tensor:
        if not self.uses_torch:
            return np.array(array, order="C")
        import torch

        return torch.tensor(np.ascontiguousarray(array), device=self.name)


@cache
def device_named(name: str = "cpu") -> Device:
    """`auto` is `cuda` where there is one that works, else `cpu`."""
    if name not in ("auto", "cpu", "cuda"):
        raise InvalidInput(f"should be `auto`, `cpu` or `cuda`, not {name!r}", "device")
    if name != "cpu":
        try:
            if has_cuda():
                return _checked(triton_device("cuda"))
        except Exception as error:  # torch, Triton, the driver and the C compiler each raise their own kinds
            message = f"the GPU cannot be used ({type(error).__name__}: {error})"
            if isinstance(error, ModuleNotFoundError) and error.name in ("torch", "triton"):
                message = f"the GPU needs {error.name}, which is not installed ({INSTALL_HINT})"
            if name == "cuda":
                raise InvalidInput(f"{message}; use `cpu` or `auto` to train on the CPU", "device") from error
            warnings.warn(f"{message}; training on the CPU", RuntimeWarning, stacklevel=2)
    if name == "cuda":
        raise InvalidInput("no CUDA device was found; use `cpu` or `auto`", "device")
    from equipoint.energy.backends.numba.moments import MomentLoop
    from equipoint.energy.backends.numba.pairs import PairLoop

    return Device("cpu", PairLoop, MomentLoop, uses_torch=False)


def triton_device(name: str) -> Device:
    """On `cpu` this needs Triton's interpreter, and a stand-in for CUDA's graphs."""
    from equipoint.energy.backends.cuda_graph import CapturedStep
    from equipoint.energy.backends.triton.moments import MomentLoop
    from equipoint.energy.backends.triton.pairs import PairLoop

    return Device(name, PairLoop, MomentLoop, uses_torch=True, runner=CapturedStep)


def reference_device(name: str = "cpu") -> Device:
    from equipoint.energy.backends.torch import MomentLoop, PairLoop

    return Device(name, PairLoop, MomentLoop, uses_torch=True)


def _checked(device: Device) -> Device:
    """Run one small loop as a step. A card that is too old, or a missing C compiler, shows no sooner."""
    points = np.eye(2)
    kernel = RadialKernel(pair_functions.euclidean, pair_functions.negated, np.zeros((1, 2)), np.ones((2, 1)))
    loop = device.pair_loop(kernel, device.put(points[:, :0]), len(points))

    def step(vectors: list[Tensor], scale: Scalar) -> tuple[list[Tensor], list[Scalar]]:
        energy, gradient = loop(scale * vectors[0])
        return [gradient], [energy]

    run = device.runner(step)
    for u, scale in ((points, 1.0), (3 * points, 2.0)):  # a graph must follow both kinds of input
        _, (energy,) = run([device.put(u)], scale)
        if not np.isclose(energy, kernel.between(scale * u, scale * u).sum()):
            raise RuntimeError("a step gave a wrong sum")
    return device


def has_cuda() -> bool:
    """Importing torch takes seconds, so first ask whether NVIDIA's driver is there at all."""
    import ctypes

    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
