"""A step as a CUDA graph, which the host starts with one launch however many kernels it has.

The rules are those under "CUDA Graphs" in torch's notes on CUDA semantics. A replay runs the kernels of the capture on
the same memory, and no Python. So a step must read nothing, upload nothing after its first call, and get whatever
changes as an argument or in a tensor that is written in place.
"""

import gc
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch

from equipoint.energy.backends.runners import Step, stacked

_one_capture_at_a_time = threading.Lock()


class CapturedStep:
    def __init__(self, step: Step) -> None:
        self.step = step  # which keeps alive the tables that the graph reads
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(
        self, vectors: Sequence[torch.Tensor], *settings: float
    ) -> tuple[Sequence[torch.Tensor], Sequence[float]]:
        if self.graph is None:
            self.vectors = torch.stack(tuple(vectors))
            self.settings = self.vectors.new_tensor(settings, dtype=torch.float64)
            self.graph = self._captured()
        if settings:  # CUDA copies unpinned memory aside before it returns, so this need not wait
            self.settings.copy_(torch.tensor(settings, dtype=torch.float64, device="cpu"), non_blocking=True)
        torch.stack(tuple(vectors), out=self.vectors)
        self.graph.replay()
        return self.new_vectors.clone().unbind(), self.numbers.tolist()

    def _captured(self) -> torch.cuda.CUDAGraph:
        # A stream of its own, since cuBLAS has a workspace for each, which torch may free along with a graph.
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        with _one_capture_at_a_time:
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self._run()  # compiles the loops, and uploads the tables
            torch.cuda.current_stream().wait_stream(stream)
            with _without_collection(), torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                self.new_vectors, self.numbers = self._run()
        return graph

    def _run(self) -> tuple[torch.Tensor, torch.Tensor]:
        new_vectors, numbers = self.step(self.vectors.unbind(), *self.settings.unbind())
        return torch.stack(tuple(new_vectors)), stacked(numbers, self.vectors)


@contextmanager
def _without_collection() -> Iterator[None]:
    """Freeing an older graph would spoil a capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
