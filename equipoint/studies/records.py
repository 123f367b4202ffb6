"""The stored format of a study: one small record, and one entry for each run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from equipoint.common.limits import MAX_RUNS
from equipoint.common.text import format_count
from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.goals import Goal, GoalProgress
from equipoint.recipes.point_set import DESIGN_ADVICE
from equipoint.studies.requests import Labels

FORMAT = 1
# Run numbers have gaps. A reader of format 1 would reuse a number, so a study gets this format at its first removal.
# So does a study whose runs have `identifiers`, which such a reader cannot decode.
FORMAT_WITH_REMOVED_RUNS = 2
MAX_VALUES = 4_000_000  # inputs and results of all runs, which are read whole for an estimate
RUN_COLUMN, REASON_COLUMN = "run", "reason"
GRACE_SUFFIX = "\n"  # on a run's `holder` once its expired lease has been extended; no valid holder ends in it

RunStatus = Literal["pending", "done", "failed"]


class Run(NamedTuple):
    number: int  # from 1
    point: list[float]  # in the variables' units
    unit: list[float]  # in the cube
    even: bool  # it carries on the even set, rather than being steered or made elsewhere
    status: RunStatus
    results: dict[str, float]  # empty unless it is done
    reason: str | None = None  # why it failed
    holder: str | None = None  # of its lease
    leased_until: float = 0  # seconds since 1970
    row: int | None = None  # its number in the table of a thinned sample, from 0
    identifiers: dict[str, str] | None = None  # that row's cells in the table's id and label columns

    def is_held_by(self, holder: str) -> bool:
        return self.holder in (holder, holder + GRACE_SUFFIX)

    def encode(self) -> bytes:
        return orjson.dumps(tuple(self) if self.identifiers else self[:-1])

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        return cls(*orjson.loads(stored))


class Counts(BaseModel):
    """How many runs there are of each status."""

    total: int = 0
    pending: int = 0
    done: int = 0
    failed: int = 0

    def after(self, old: Iterable[Run], new: Iterable[Run]) -> "Counts":
        """With the `old` states of some runs replaced by the `new`, which may include further runs."""
        counts = Counter(self.model_dump(exclude={"total"}))
        counts.subtract(run.status for run in old)
        counts.update(run.status for run in new)
        return Counts(total=counts.total(), **counts)


class KeptProgress(GoalProgress):
    """The goal's statistic when it was last estimated."""

    current: bool = Field(description="False if results have come since.")


class StudySummary(BaseModel):
    """What a study shows of itself."""

    model_config = ConfigDict(frozen=True)

    id: str
    name: str
    labels: Labels
    goal: Goal | None
    created_at: datetime
    updated_at: datetime = Field(description="When its results, runs, name, labels or goal last changed.")
    sample: str = Field(description="The id of the set that it began with, which need not be stored.")
    columns: list[str] = Field(description="The variables' names.")
    units: list[str | None]
    data_set_rows: int | None = Field(default=None, description="For a study of a table: how many rows that has.")
    outputs: list[str] = Field(description="The names of the results so far.")
    runs: Counts
    met: bool = Field(description="Whether the goal is known to be met by the results as they stand.")
    progress: KeptProgress | None
    warnings: list[str] = Field(default=[], description="What to know of its first runs.")

    @field_validator("warnings")
    @classmethod
    def _drop_design_advice(cls, warnings: list[str], context: ValidationInfo) -> list[str]:
        """Once a run has finished, the initial design can no longer be replaced. Estimates report what it lacks."""
        counts = context.data.get("runs")
        if counts and counts.pending < counts.total:
            return [warning for warning in warnings if not warning.startswith(DESIGN_ADVICE)]
        return warnings

    def with_progress(self, progress: GoalProgress) -> Self:
        return self.model_copy(update={"met": progress.met, "progress": KeptProgress(**dict(progress), current=True)})


class StudyRecord(StudySummary):
    """Its size does not grow with the runs, so neither does the cost of changing one."""

    format: int = FORMAT
    version: int = 0  # counts the changes that outdate an estimate
    indexed: int = 0  # the variable by whose value a run can be looked up
    identifiers: list[str] = []  # the names of a thinned table's id and label columns
    has_fits: bool = False  # of this version
    request_digest: str | None = None  # tells a repeated request from another with the same idempotency key
    removed_count: int = Field(default=0, ge=0)  # of runs; `runs` does not count them

    @property
    def last_run_number(self) -> int:
        """The highest number ever assigned, whether or not that run was removed."""
        return self.runs.total + self.removed_count

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def touched(self, **changes: Any) -> Self:
        return self.but(updated_at=datetime.now(UTC), **changes)

    def outdated(self) -> Self:
        """With nothing left that claims to be an estimate from the present results."""
        progress = self.progress and self.progress.model_copy(update={"current": False})
        return self.but(version=self.version + 1, has_fits=False, met=False, progress=progress)

    def encode(self) -> bytes:
        return self.model_dump_json().encode()

    @classmethod
    def decode(cls, stored: bytes) -> Self:
        fields = orjson.loads(stored)
        if fields["format"] > FORMAT_WITH_REMOVED_RUNS:
            cause = f"a later Equipoint saved this study, in format {fields['format']}"
            raise InvalidInput(
                f"{cause}, and this one reads up to format {FORMAT_WITH_REMOVED_RUNS}; upgrade Equipoint"
            )
        return cls.model_validate(fields)


def check_size(runs: int, columns: Sequence[str], field: str) -> None:
    """`columns` are the inputs and the outputs."""
    if runs > MAX_RUNS or runs * len(columns) > MAX_VALUES:
        cause = f"{format_count(runs, 'run')} of {format_count(len(columns), 'column')} are past a study's limit"
        raise LimitExceeded(f"{cause} of {MAX_RUNS:,} runs or {MAX_VALUES:,} values; use fewer, or a sample", field)
