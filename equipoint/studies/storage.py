"""What the logic of studies needs of the place where one is kept."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from equipoint.studies.records import Run, StudyRecord

T = TypeVar("T")

# The parts of a study, which are bytes that a change of one run does not touch.
RECIPE = "recipe"  # JSON, with defaults filled in
REQUEST = "request"  # JSON: the recipe as it was asked for
ORIGIN = "origin"  # the archive of the set that it began with
FIRST_JOB = "job"  # the archive of the job that trains that set, until it has
MODEL = "model"  # JSON: the digests of the model that computes its results
FITS = "fits"  # the archive of its estimates


@dataclass(frozen=True)
class Change:
    """Stored whole or not at all."""

    record: StudyRecord
    runs: Sequence[Run] = ()  # new ones, and those that differ
    parts: Mapping[str, bytes | None] = field(default_factory=dict)  # None deletes one
    removed: Sequence[Run] = ()  # runs to delete, as they were read


class Reading(Protocol):
    """A look at a study. Only reading every run takes time that grows with their number."""

    @property
    def record(self) -> StudyRecord: ...

    def now(self) -> float:
        """Seconds since 1970, by the clock that all who share the study go by."""

    def part(self, name: str) -> bytes | None: ...

    def runs(self, numbers: Sequence[int]) -> list[Run]:
        """These runs, in this order. A number that has no run, such as that of a removed run, is skipped."""

    def list_run_numbers(self) -> list[int]:
        """The numbers of the stored runs, in ascending order, up to the record's `last_run_number`."""

    def unleased(self, now: float, most: int) -> list[int]:
        """Pending runs: those that nobody holds, in order, and then those whose lease has run out."""

    def within(self, ranges: Sequence[tuple[float, float]]) -> set[int]:
        """The runs whose indexed variable lies in one of these closed ranges."""


Decision = Callable[[Reading], tuple[Change | None, T]]


class Storage(Protocol):
    def reading(self) -> AbstractContextManager[Reading]:
        """Runs may be newer than the record, and never older."""

    def change(self, decide: Decision[T]) -> T:
        """Store the change that `decide` returns, and return its outcome once no kill can undo it.

        Whatever `decide` reads still holds when the change is made, or it is asked again.
        """


def all_runs(reading: Reading) -> list[Run]:
    return reading.runs(get_run_numbers(reading))


def get_run_numbers(reading: Reading) -> Sequence[int]:
    """All run numbers, in ascending order. The storage is queried only if removals have left gaps."""
    record = reading.record
    return reading.list_run_numbers() if record.removed_count else range(1, record.runs.total + 1)
