"""How a caller follows a job."""

from collections.abc import Callable
from typing import Protocol

from equipoint.common.arrays import Array


class Watcher(Protocol):
    def progress(self, fraction: float, preview: Callable[[], Array]) -> None:
        """Called at every step; raise to cancel. `preview` gives the first rows and columns as they stand."""

    def checkpoint(self, state: bytes) -> None:
        """Called now and then in a long job. Given back as `resume`, the state leads to the very same points."""
