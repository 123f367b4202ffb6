"""Data for standard output or a file, and everything else for standard error."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from pydantic import BaseModel

from equipoint.common.arrays import Array
from equipoint.errors import InvalidInput
from equipoint_app.cli.paths import register_path

PICTURES = ("png", "svg")


class Output:
    """Checks the destination before the work starts. The first format is the default."""

    def __init__(self, path: Path | None, format: str | None, formats: Sequence[str], flag: str = "--output") -> None:
        self._path = None if path == Path("-") else path
        self.format = format or (self._path.suffix[1:].lower() if self._path else formats[0])
        if self.format not in formats:
            mend = "" if format else "; end the name in one of them"
            cause = f"the formats are {', '.join(formats)} (got {self.format!r}){mend}"
            raise InvalidInput(cause, "--format" if format else flag)
        if self._path is None:
            if self.format in ("npy", "xlsx", "npz", "png") and sys.stdout.isatty():
                raise InvalidInput(f"{self.format} is not text; give -o FILE, or redirect the output", "--format")
        elif self._path.is_dir() or not os.access(self._path if self._path.exists() else self._path.parent, os.W_OK):
            raise InvalidInput(f"cannot write to {str(path)!r}; name a file in a folder that exists", flag)
        else:
            from equipoint.studies.file import refuse_to_overwrite  # loads SQLite

            refuse_to_overwrite(self._path, flag)
            register_path(self._path, flag, is_output=True)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            file = stack.enter_context(self._path.open("wb")) if self._path else sys.stdout.buffer
            yield file
            file.flush()

    def write(self, chunks: Iterable[bytes]) -> None:
        with self.open() as file:
            file.writelines(chunks)

    def write_json(self, answer: BaseModel) -> None:
        self.write([answer.model_dump_json(indent=2).encode(), b"\n"])


class Bar:
    """A training `Watcher` that draws on standard error, where that is a terminal."""

    def __init__(self, quiet: bool) -> None:
        self._due = 0.0
        self._bar = None
        if not quiet and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._task = self._bar.add_task("Working", total=None)

    def __enter__(self) -> "Bar | None":
        if self._bar is None:
            return None
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def progress(self, fraction: float, preview: Callable[[], Array]) -> None:
        if self._bar and (now := time.monotonic()) > self._due:
            self._bar.update(self._task, description="Training", total=1, completed=fraction)
            self._due = now + 0.1

    def checkpoint(self, state: bytes) -> None:
        """The command line does not resume jobs."""


def warn(warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        print(f"warning: {warning}", file=sys.stderr)
