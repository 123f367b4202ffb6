"""What torch and Triton's interpreter do on a CPU, as the events that a GPU would see, and CUDA graphs made of those.

A recorded graph keeps the rules of a real one. Capture refuses reads and uploads, and leaves no results behind. A
replay runs the same kernels on the same memory, and none of the Python between them.
"""

from collections.abc import Callable
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

ALLOCATIONS = {"empty", "empty_like", "empty_strided", "new_empty"}
VIEWS = {"_unsafe_view", "_reshape_alias", "squeeze_"}  # besides those that torch marks
READS = {"_local_scalar_dense", "nonzero", "masked_select", "equal"}


@dataclass
class Event:
    kind: str  # launch, read, upload or allocation
    name: str
    again: Callable[[], object] = lambda: None
    made: tuple = ()  # new tensors
    kernels: int = 1


_tapes: list[list[Event]] = [[]]  # events go to the last


@contextmanager
def _taped():
    _tapes.append(events := [])
    try:
        yield events
    finally:
        _tapes.pop()


def _run_again(operation, args, kwargs, results):
    for old, new in zip(results, tree_leaves(operation(*args, **kwargs)), strict=True):
        old.copy_(new)


class _Operations(TorchDispatchMode):
    uploaded = None

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # or torch would import its compiler, which takes seconds

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name, kwargs = operation.overloadpacket.__name__, kwargs or {}
        result = operation(*args, **kwargs)
        results = tuple(each for each in tree_leaves(result) if isinstance(each, torch.Tensor))
        by_mask = name.startswith("index") and any(
            getattr(each, "dtype", None) == torch.bool for each in tree_leaves(args[1:])
        )
        if name == "lift_fresh":
            self.uploaded = result
            _tapes[-1].append(Event("upload", name))
        elif name in READS or by_mask:
            _tapes[-1].append(Event("read", name))
        elif name in ALLOCATIONS:
            _tapes[-1].append(Event("allocation", name, made=results))
        elif not (operation.is_view or name in VIEWS or (name == "copy_" and args[1] is self.uploaded)):
            made = () if operation._schema.is_mutable else results
            memory = tree_map_only(torch.Tensor, torch.detach, (args, kwargs, results))  # in today's shapes
            _tapes[-1].append(Event("launch", name, partial(_run_again, operation, *memory), made))
        return result


class _Downloads(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ in ("numpy", "tolist", "__array__"):
            _tapes[-1].append(Event("read", function.__name__))
        return function(*args, **kwargs or {})


@contextmanager
def recording():
    """Yields the list of events, which grows."""
    from triton.runtime.interpreter import InterpretedFunction

    run = InterpretedFunction.run

    def launch(kernel, *args, **kwargs):
        _tapes[-1].append(Event("launch", kernel.__name__, partial(run, kernel, *args, **kwargs)))
        with _taped():  # the interpreter's own copies
            run(kernel, *args, **kwargs)

    with ExitStack() as stack:
        if len(_tapes) == 1:  # or an outer recording has done so
            for watch in (_Operations(), _Downloads(), patch.object(InterpretedFunction, "run", launch)):
                stack.enter_context(watch)
        yield stack.enter_context(_taped())


class RecordedGraph:
    @contextmanager
    def capturing(self, **_):
        with recording() as events:
            yield
            self.launches = [event for event in events if event.kind == "launch"]
            if forbidden := [f"{event.kind} ({event.name})" for event in events if event.kind in ("read", "upload")]:
                raise RuntimeError(f"not permitted when stream is capturing: {', '.join(forbidden)}")
            for tensor in [tensor for event in events for tensor in event.made if tensor.is_floating_point()]:
                tensor.fill_(torch.nan)

    def replay(self):
        with _taped():
            for event in self.launches:
                event.again()
        if len(_tapes) > 1:
            _tapes[-1].append(Event("launch", "graph", kernels=len(self.launches)))


def recorded_graphs():
    """A context in which `torch.cuda` captures work on the CPU."""
    stream = SimpleNamespace(wait_stream=lambda other: None)
    return patch.multiple(
        torch.cuda,
        CUDAGraph=RecordedGraph,
        graph=RecordedGraph.capturing,
        Stream=lambda: stream,
        current_stream=lambda: stream,
        stream=nullcontext,
    )
