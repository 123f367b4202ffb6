"""The runner's progress, on standard error: a bar on a terminal, and a line now and then in a log."""

import os
import sys
import time
from collections.abc import Iterable
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from equipoint.common.text import format_count
from equipoint.studies.records import Counts
from equipoint_app.runner.folders import Saved

LINE_SECONDS = 5.0  # the least between two counts in a log


def tally(counts: Counts) -> str:
    return f"{counts.done:,} of {format_count(counts.total, 'run')} done" + f", {counts.failed:,} failed" * bool(
        counts.failed
    )


class Display:
    """`quiet` leaves only failures and warnings."""

    def __init__(self, quiet: bool) -> None:
        self._quiet, self._has_bar = quiet, not quiet and sys.stderr.isatty()
        columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}")
        self._bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._task = self._bar.add_task("", total=None)
        self._warned: set[str] = set()
        self._line, self._line_due = "", 0.0

    def __enter__(self) -> Self:
        if self._has_bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_bar:
            self._bar.stop()

    def state(self, counts: Counts, running: int, reviewing: bool) -> None:
        idle = "fitting" if reviewing else f"waiting for {counts.pending:,} that another runner holds"
        line = f"{tally(counts)}; {f'{running:,} running' if running else idle}"
        if self._has_bar:  # one short of the end, where the clock would stop
            self._bar.update(
                self._task, description=line, total=counts.total + 1, completed=counts.done + counts.failed
            )
        elif line != self._line and time.monotonic() >= self._line_due:
            self._line, self._line_due = line, time.monotonic() + LINE_SECONDS
            self.note(line)

    def saved(self, run: Saved) -> None:
        if run.outcome.failure:
            self._write(f"run {run.number} failed: {run.outcome.failure} (see {os.path.relpath(run.folder)})")
        self.warn(run.warnings)

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                self._write(f"warning: {warning}")

    def note(self, line: str) -> None:
        if not self._quiet:
            self._write(line)

    def _write(self, line: str) -> None:
        if self._has_bar:
            self._bar.console.out(line, highlight=False)
        else:
            print(line, file=sys.stderr)
