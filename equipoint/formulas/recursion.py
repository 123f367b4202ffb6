"""Recursion deeper than Python's limit, which belongs to the host program and so stays as it is."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import wraps

LEVELS_PER_STACK = 32  # a level takes up to ten frames


_depth = ContextVar("depth", default=0)


def deeply_recursive[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """The limit counts each thread's frames, so every so many levels the call goes on in a new thread."""

    @wraps(function)
    def call(*args: P.args, **options: P.kwargs) -> T:
        depth = _depth.get() + 1
        token = _depth.set(depth)
        try:
            if depth % LEVELS_PER_STACK:
                return function(*args, **options)
            context = copy_context()  # it has NumPy's error state too
            with ThreadPoolExecutor(1) as thread:
                return thread.submit(lambda: context.run(function, *args, **options)).result()
        finally:
            _depth.reset(token)

    return call
