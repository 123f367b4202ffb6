"""Holding BLAS to one thread: its threads spin while they wait, which slows a busy machine, and they change sums."""

import sys
from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _controller(scipy_is_loaded: bool) -> ThreadpoolController:
    """Finding the libraries takes milliseconds. SciPy brings a BLAS of its own, so they are sought again for it."""
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    return _controller("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")
