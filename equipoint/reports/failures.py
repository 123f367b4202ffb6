"""The runs that gave no result: where they were, and why."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from equipoint.common.rounding import short
from equipoint.common.text import listed
from equipoint.goals import StudyRuns
from equipoint.io import tables

MOST_RUNS, MOST_INPUTS, MOST_NUMBERS = 50, 12, 100
INPUT_DIGITS = 6


class FailedRun(NamedTuple):
    number: int
    inputs: str
    reason: str | None


class Failures(NamedTuple):
    rows: list[int]  # from 0
    first: list[FailedRun]
    others: str  # the numbers of the rest


def of_study(runs: StudyRuns, reasons: Sequence[str | None] | None) -> Failures:
    failed = ~runs.pending
    for column in runs.outputs.values():
        failed &= np.isnan(column)
    rows, space = np.flatnonzero(failed).tolist(), runs.origin.space
    numbers = runs.get_run_numbers(np.flatnonzero(failed)).tolist()
    first = [
        FailedRun(number, _inputs(space.names, values), reasons[row] if reasons else None)
        for row, number, values in zip(
            rows, numbers, tables.rows_of(space, runs.points[rows[:MOST_RUNS]]), strict=False
        )
    ]
    return Failures(rows, first, listed([str(number) for number in numbers[MOST_RUNS:]], MOST_NUMBERS))


def _inputs(names: list[str], values: Sequence[float | int | str]) -> str:
    texts = (short(value, INPUT_DIGITS) if isinstance(value, float) else value for value in values)
    return listed(
        [f"{name}\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{text}" for name, text in zip(names, texts, strict=True)],
        MOST_INPUTS,
    )
