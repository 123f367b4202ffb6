"""How an optimiser's step is run. It is one function, so that a GPU can start all of it at once, and be read once."""

from collections.abc import Callable, Sequence

import numpy as np

from equipoint.common.arrays import Scalar, Tensor, namespace

# (vectors, *settings) -> (new vectors, numbers for the host). The vectors share one shape and type, and stay on their
# device. Within a step the settings and the numbers are `Scalar`s, and outside of it they are floats.
Step = Callable[..., tuple[Sequence[Tensor], Sequence[Scalar]]]
RunningStep = Callable[..., tuple[Sequence[Tensor], Sequence[float]]]
Runner = Callable[[Step], RunningStep]


def eagerly(step: Step) -> RunningStep:
    def run(vectors: Sequence[Tensor], *settings: float) -> tuple[Sequence[Tensor], Sequence[float]]:
        new_vectors, numbers = step(vectors, *settings)
        if isinstance(vectors[0], np.ndarray):
            return new_vectors, list(map(float, numbers))
        return new_vectors, stacked(numbers, vectors[0]).tolist()

    return run


def stacked(numbers: Sequence[Scalar], tensor: Tensor) -> Tensor:
    """As one float64 vector, on the device of a torch tensor."""
    torch = namespace(tensor)
    return torch.stack([torch.as_tensor(number, dtype=torch.float64, device=tensor.device) for number in numbers])
