"""All that can be done to a study, wherever it is stored.

Fits and choices take seconds, so they work on a snapshot and hold no lock. What they find is stored only if the study
has not moved on meanwhile.
"""

import io
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from zipfile import BadZipFile, ZipFile

import numpy as np
from pydantic_core import from_json, to_json

from equipoint.common.limits import MAX_RUNS, MAX_WORK
from equipoint.common.rounding import format_distinct
from equipoint.common.text import format_count
from equipoint.errors import Conflict, EquipointError, InvalidInput, LimitExceeded
from equipoint.estimation import EstimateOptions
from equipoint.goals import GoalProgress, StudyRuns
from equipoint.io import archives
from equipoint.recipes.request import Recipe
from equipoint.studies import corrections, idempotency, leases, model_digests, starts
from equipoint.studies.estimates import StudyEstimates
from equipoint.studies.file import StudyFile
from equipoint.studies.receipts import Receipt
from equipoint.studies.records import Run, RunStatus, StudyRecord, check_size
from equipoint.studies.requests import (
    ClaimRequest,
    ModelRequest,
    NextRequest,
    RemovalRequest,
    RenewalRequest,
    ResultsRequest,
    StudyAttributes,
    StudyChanges,
    StudyRequest,
)
from equipoint.studies.runs import Runs
from equipoint.studies.snapshots import check_started, numbered, outdating, recipe_of, snapshot, space_in
from equipoint.studies.storage import FIRST_JOB, FITS, Change, Reading, Storage, all_runs, get_run_numbers
from equipoint.training import Watcher, train
from equipoint.training.job import TrainingJob

MOST_FIT_BYTES = 8 << 20  # larger fits are made again each time
DEFAULT_OPTIONS = EstimateOptions.parse({})


class Ledger:
    """`device`, `watcher` and `max_work` are for choosing next runs. `on_fit` is called before each estimate's fit."""

    def __init__(
        self,
        storage: Storage,
        device: str = "auto",
        watcher: Watcher | None = None,
        max_work: float = MAX_WORK,
        on_fit: Callable[[], None] | None = None,
    ) -> None:
        self._on_fit = on_fit
        self.storage, self._device, self._watcher, self._max_work = storage, device, watcher, max_work

    def summary(self) -> StudyRecord:
        with self.storage.reading() as reading:
            return reading.record

    def recipe(self) -> Recipe:
        with self.storage.reading() as reading:
            return recipe_of(reading)

    def amend(self, changes: StudyChanges, key: str | None = None) -> StudyRecord:
        """With the idempotency `key` of an earlier rename, change nothing: a repeated swap would undo itself."""

        def decide(reading: Reading) -> tuple[Change | None, StudyRecord]:
            old, request_body = reading.record, changes.model_dump(mode="json", exclude_unset=True)
            if idempotency.find_response(reading, "update", key, request_body) is not None:
                return None, old
            renamed, runs = corrections.rename_outputs(reading, changes.rename or {})
            fields = changes.model_fields_set & set(StudyAttributes.model_fields)
            new = renamed.but(**{name: getattr(changes, name) for name in fields})
            new = new.but(labels=new.labels or [])
            if runs or new.goal != old.goal:
                change = outdating(new.touched(progress=None), runs)
                change = idempotency.add_response(change, "update", key, request_body, [])
                return change, change.record
            if new == old:
                return None, old
            return Change(new := new.touched()), new

        return self.storage.change(decide)

    def remove_runs(self, request: RemovalRequest) -> StudyRecord:
        def decide(reading: Reading) -> tuple[Change | None, StudyRecord]:
            change = corrections.remove_runs(reading, request.runs)
            return change, change.record if change else reading.record

        return self.storage.change(decide)

    def reopen(self, request: StudyRequest) -> None:
        """Carry on with this study, as a repeat of the request that made it does. Its goal and labels may be new."""
        with self.storage.reading() as reading:
            starts.check_same(reading, request)
            record = reading.record
        fields = set(StudyAttributes.model_fields)
        if any(getattr(request, name) not in (None, getattr(record, name)) for name in fields):
            self.amend(StudyChanges.parse(request.model_dump(include=fields, exclude_none=True)))

    def first_job(self) -> TrainingJob | None:
        """What is to train the first runs, until the study has them."""
        with self.storage.reading() as reading:
            stored = reading.part(FIRST_JOB)
        return TrainingJob.load(*archives.read(io.BytesIO(stored))) if stored else None

    def train_first(self, resume: bytes | None = None) -> None:
        def decide(reading: Reading) -> tuple[Change | None, None]:
            return None if reading.record.runs.total else starts.first_runs(reading.record, origin), None

        if job := self.first_job():
            origin = train(job, self._device, self._watcher, resume)
            self.storage.change(decide)

    def runs(self, status: RunStatus | None = None, offset: int = 0, limit: int | None = None) -> Runs:
        with self.storage.reading() as reading:
            check_started(reading.record)
            wanted = slice(offset, None if limit is None else offset + limit)
            if status is None:
                return _table(reading, reading.runs(get_run_numbers(reading)[wanted]))
            if status == "pending":  # which have an index; at the end of time, no lease holds
                runs = reading.runs(sorted(reading.unleased(math.inf, MAX_RUNS))[wanted])
                return _table(reading, [run for run in runs if run.status == status])
            return _table(reading, [run for run in all_runs(reading) if run.status == status][wanted])

    def record_results(self, request: ResultsRequest, sheet: str | None = None) -> Receipt:
        from equipoint.studies.results import merge  # loads SciPy
        from equipoint.studies.uploads import read_upload

        with self.storage.reading() as reading:
            check_started(reading.record)
            space = space_in(reading)
        upload = read_upload(request, space, sheet)
        return self.storage.change(lambda reading: merge(upload, request, reading, space))

    def claim(self, request: ClaimRequest, key: str | None = None) -> Runs:
        def decide(reading: Reading) -> tuple[Change | None, Runs]:
            change, runs = leases.claim_runs(reading, request, key)
            return change, _table(reading, runs)

        return self.storage.change(decide)

    def renew(self, request: RenewalRequest) -> list[int]:
        return self.storage.change(lambda reading: leases.renew_runs(reading, request))

    def register_model(self, request: ModelRequest) -> None:
        self.storage.change(lambda reading: (model_digests.register_model(reading, request), None))

    def add_next(self, request: NextRequest, key: str | None = None) -> Runs:
        """Choose runs and add them. With the `key` of an earlier call, give the runs that it added."""
        from equipoint.goals.choosing import next_runs  # loads SciPy

        while True:
            with self.storage.reading() as reading:
                if (settled := _settled(reading, request, key)) is not None:
                    return settled
                record, runs = reading.record, snapshot(reading)
            self._work(record, runs, request.n)
            seed = (runs.origin.recipe.seed or 0) + record.last_run_number
            new = next_runs(runs, record.goal, request.n, seed, self._device, self._watcher)
            if not len(new.points):
                raise Conflict("there is no run left to add: the study has every point that its variables allow")
            batch = numbered(new, record.last_run_number, runs.origin.data_set)
            if (added := self.storage.change(partial(_adding, batch, request, key))) is not None:
                return added

    def settled(self, request: NextRequest, key: str | None) -> Runs | None:
        """What `add_next` would give, if it would choose nothing."""
        with self.storage.reading() as reading:
            return _settled(reading, request, key)

    def choosing_work(self, request: NextRequest) -> float:
        """Check the request, and estimate its seconds on two cores."""
        with self.storage.reading() as reading:
            record, runs = reading.record, snapshot(reading)
        return self._work(record, runs, request.n)

    def _work(self, record: StudyRecord, runs: StudyRuns, n: int) -> float:
        from equipoint.goals.choosing import choosing_work  # loads SciPy

        check_size(record.runs.total + n, [*record.columns, *record.outputs], "n")
        work = choosing_work(runs, record.goal, n)
        if work > self._max_work:
            seconds, limit = format_distinct(work, self._max_work)
            cause = f"choosing these runs would take about {seconds} s on two cores"
            raise LimitExceeded(f"{cause}, past the limit of {limit} s (MAX_WORK); ask for fewer", "n")
        return work

    def progress(self) -> GoalProgress | None:
        """How near the goal is with the results as they stand. It is fitted once for each change of them."""
        with self.storage.reading() as reading:
            record = reading.record
            if record.goal is None:
                return None
            if known := _current_progress(record):
                return known
            runs = snapshot(reading)
        from equipoint.goals.assessment import progress_of  # loads SciPy

        if self._on_fit:
            self._on_fit()
        progress = progress_of(runs, record.goal)
        self._keep(record, progress)
        return progress

    def estimate(self, options: EstimateOptions) -> StudyEstimates:
        """The fit for the default options is kept, so that predictions, plots and reports need none of their own."""
        with self.storage.reading() as reading:
            record = reading.record
            if options == DEFAULT_OPTIONS and (cached := _load_cached_estimates(reading)):
                return cached
            runs = snapshot(reading)
        return self._fit(record, runs, options)

    def _fit(self, record: StudyRecord, runs: StudyRuns, options: EstimateOptions) -> StudyEstimates:
        from equipoint.goals.assessment import assess  # loads SciPy

        if self._on_fit:
            self._on_fit()
        known = _current_progress(record)
        assessment = assess(runs, record.goal, options, known)
        estimates = StudyEstimates.of(assessment.estimates, assessment.models)
        estimates.goal = assessment.progress
        if not known:
            self._keep(record, estimates.goal)
        if options == DEFAULT_OPTIONS and len(fits := estimates.as_bytes()) <= MOST_FIT_BYTES:
            self._keep(record, fits=fits)
        return estimates

    def report(self) -> bytes:
        from equipoint.goals.assessment import Assessment
        from equipoint.reports import study_report  # loads SciPy and Matplotlib

        with self.storage.reading() as reading:
            record, runs, cached = reading.record, snapshot(reading), _load_cached_estimates(reading)
            reason_by_number = {run.number: run.reason for run in all_runs(reading)}
        reasons = [
            reason_by_number.get(number) for number in runs.get_run_numbers(np.arange(len(runs.points))).tolist()
        ]
        assessment = None
        with suppress(Conflict):  # the report says that there is no result
            found = cached or self._fit(record, runs, DEFAULT_OPTIONS)
            assessment = Assessment(found, found.fits(), found.goal)
        return study_report(
            record.name,
            replace(runs, origin=replace(runs.origin, warnings=record.warnings)),
            reasons=reasons,
            goal=record.goal,
            labels=record.labels,
            created_at=record.created_at,
            assessment=assessment,
        )

    def archive(self) -> bytes:
        with self.storage.reading() as reading:
            copy = starts.copy_of(reading)
        file = StudyFile()
        file.create(copy)
        return file.as_bytes()

    def _keep(self, fitted: StudyRecord, progress: GoalProgress | None = None, fits: bytes | None = None) -> None:
        """A full store or a read-only file costs only the time to fit again."""

        def decide(reading: Reading) -> tuple[Change | None, None]:
            record = reading.record
            if record.version != fitted.version:
                return None, None
            if progress:
                return Change(record.with_progress(progress)), None
            return Change(record.but(has_fits=True), parts={FITS: fits}), None

        if progress or fits:
            with suppress(EquipointError):
                self.storage.change(decide)


def _current_progress(record: StudyRecord) -> GoalProgress | None:
    kept = record.progress
    return GoalProgress(**kept.model_dump(exclude={"current"})) if kept and kept.current else None


def _load_cached_estimates(reading: Reading) -> StudyEstimates | None:
    """Return None if there are none, or if they fail their checksums: the next fit then replaces them."""
    if content := reading.part(FITS):
        with (
            suppress(BadZipFile, EOFError, RuntimeError, ValueError, KeyError),
            ZipFile(io.BytesIO(content)) as archive,
        ):
            return None if archive.testzip() else StudyEstimates.from_bytes(content)
    return None


def _table(reading: Reading, runs: Sequence[Run]) -> Runs:
    return Runs.of(runs, space_in(reading), reading.record.outputs)


def _batch(key: str) -> str:
    """The part that holds what a request asked for, and the first and last run that it added."""
    return f"batch-{key}"


def _settled(reading: Reading, request: NextRequest, key: str | None) -> Runs | None:
    if key and (stored := reading.part(_batch(key))):
        asked, first, last = from_json(stored)
        if asked != request.n:
            cause = f"was used to ask for {format_count(asked, 'run')}"
            raise InvalidInput(f"{cause}; use a new key for a new request", idempotency.KEY_HEADER)
        return _table(reading, reading.runs(range(first, last + 1)))
    return None if request.after in (None, reading.record.runs.total) else _table(reading, [])


def _adding(
    runs: list[Run], request: NextRequest, key: str | None, reading: Reading
) -> tuple[Change | None, Runs | None]:
    """Runs that were added meanwhile were not allowed for, so the choice is then made again."""
    record = reading.record
    if runs[0].number != record.last_run_number + 1:
        return None, None
    parts = {_batch(key): to_json([request.n, runs[0].number, runs[-1].number])} if key else {}
    return Change(record.touched(runs=record.runs.after([], runs)), runs, parts), _table(reading, runs)
