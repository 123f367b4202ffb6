"""The stored format: the keys in Redis, and the record that holds a sample's state."""

import uuid
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from equipoint.errors import NotFound, Unavailable
from equipoint.recipes.identity import KEPT_ARRAYS

FORMAT = 2  # format 1 is the same, without rules in place of arrays

Status = Literal["queued", "running", "finished", "failed", "cancelled"]
QueueName = Literal["short", "long"]
QUEUE_NAMES: tuple[QueueName, ...] = ("long", "short")  # in the order in which a worker looks at them

REVISION = "equipoint:revision"  # counts the changes to records
USED = "equipoint:used"  # bytes stored or reserved
TALLY = "equipoint:tally"  # how often a sample has taken each status
TIMINGS = "equipoint:pace"  # seconds taken and work done, by device
WORKERS = "equipoint:workers"  # the names of those that took a lease
ENDED = "equipoint:ended"  # the channel that carries each record whose job has ended
STUDIES = "equipoint:studies"  # their ids, in order of creation
STUDY_SERIAL = "equipoint:study-serial"
STUDY_JOB_PREFIX = "study-"  # of the id of a study's job; a sample's is hexadecimal

SampleKind = Literal["record", "about", "blob", "live", "index", "worker", "probe"]
StudyKind = Literal["study", "runs", "pending", "inputs", "turn"]


def key(kind: SampleKind | StudyKind, name: str) -> str:
    return f"equipoint:{kind}:{name}"


class Failure(BaseModel):
    """Why a job ended without a set."""

    detail: str
    code: str | None = None  # the error's class


class StoredTable(BaseModel):
    """The table of a thinned sample. All records with one digest share one blob, which goes with the last of them."""

    model_config = ConfigDict(frozen=True)

    digest: str
    blob: str
    size: int  # counts once towards the store's limit, and not towards a record's `size`


def table_tag(digest: str) -> str:
    return f"table={digest}"


def study_tag(study_id: str) -> str:
    return f"study={study_id}"


class SampleRecord(BaseModel):
    """The state of a sample, and of the job that makes it.

    It is small, so that it is cheap to read. The recipe and quality lie under `about`, and arrays in blobs.
    """

    model_config = ConfigDict(frozen=True, serialize_by_alias=True)

    format: int = FORMAT
    id: str
    status: Status
    d: int
    n: int
    potential: str | None = None
    training_key: str | None = None
    serial: int = 0  # the revision at submission, which orders the listing
    size: int = 0
    work: float = 0
    blob: str | None = None  # the job's arrays until it ends, then the sample's
    checkpoint: str | None = None
    attempt_id: str | None = Field(default=None, alias="job")  # None while it follows another sample's training
    queue: QueueName | None = Field(default=None, alias="lane")
    worker: str | None = None
    boot: str | None = None  # Redis's run when the worker claimed the job
    deaths: int = 0
    outages: int = 0  # attempts that ended together with Redis
    digest: str | None = None  # of a finished sample's content
    error: Failure | None = None
    table: StoredTable | None = None
    created_at: datetime | None = None  # earlier versions did not record it
    study: str | None = None  # set for a job that makes runs for this study, and no sample

    @property
    def active(self) -> bool:
        return self.status in ("queued", "running")

    @property
    def loaded_size(self) -> int:
        """Bytes in memory, where the arrays that the store has only rules for are made again."""
        return max(self.size, 8 * len(KEPT_ARRAYS) * self.n * self.d) + (self.table.size if self.table else 0)

    @property
    def blobs(self) -> set[str]:
        return {key("blob", name) for name in (self.blob, self.checkpoint) if name}

    @property
    def tags(self) -> set[str]:
        """The indexes that list this record."""
        if self.study:
            at_work = {f"status={self.status}", f"training={self.training_key}"} if self.active else set()
            return {study_tag(self.study), *at_work}
        tags = {"all", *(f"{name}={getattr(self, name)}" for name in ("d", "n", "potential", "status"))}
        if self.status == "finished" and self.training_key:
            tags.add(f"trained={self.training_key}")
        elif self.active:
            tags.add(f"{'training' if self.attempt_id else 'following'}={self.training_key}")
        if self.table:
            tags.add(table_tag(self.table.digest))
        return tags

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    @classmethod
    def read(cls, stored: bytes) -> Self:
        record = cls.model_validate_json(stored)
        if record.format > FORMAT:
            raise Unavailable(f"sample {record.id} is in format {record.format}; upgrade this Equipoint to read it")
        return record


def new_attempt_id(sample_id: str) -> str:
    return f"{sample_id}-{uuid.uuid4().hex[:12]}"


def sample_id_of(attempt_id: str) -> str:
    return attempt_id.rpartition("-")[0]


def missing(sample_id: str) -> NotFound:
    return NotFound(f"there is no sample {sample_id[:80]!r}; `GET /samples` lists those there are")
