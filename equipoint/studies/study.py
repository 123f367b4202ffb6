"""A study as users hold it."""

import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, Unpack, get_args

from equipoint.common.limits import MAX_WORK
from equipoint.errors import InvalidInput
from equipoint.goals import Goal, GoalProgress
from equipoint.local.estimates import Predictions, Thresholds, estimate_options
from equipoint.local.keywords import SampleKeywords, as_request, parent_in, refuse_ids, spelled_out
from equipoint.local.sample import Sample
from equipoint.recipes.request import Recipe
from equipoint.studies import starts
from equipoint.studies.arguments import (
    GivenGoal,
    GivenLabels,
    Numbers,
    numbers_of,
    results_request,
    study_changes,
    study_request,
)
from equipoint.studies.calls import StudyCalls
from equipoint.studies.estimates import StudyEstimates
from equipoint.studies.file import StudyFile, refuse_to_overwrite
from equipoint.studies.iterators import collect_items, select_first_runs
from equipoint.studies.ledger import Ledger
from equipoint.studies.receipts import Receipt
from equipoint.studies.records import REASON_COLUMN, Counts, RunStatus, StudySummary
from equipoint.studies.requests import (
    MAX_TEXT,
    ClaimRequest,
    ModelRequest,
    NextRequest,
    RemovalRequest,
    RenewalRequest,
)
from equipoint.studies.runs import Runs
from equipoint.training import Watcher, train
from equipoint.training.job import prepare

UNNAMED = "study"


class Study:
    """Runs, their results as they come in, and the answers so far. `Client.study` gives one that a service keeps.

    Attributes
    ----------
    met, progress
        Whether the goal is met, and its statistic with the reason. Without a goal they are False and None.
    counts
        How many runs there are: `total`, `pending`, `done` and `failed`.
    id, name, labels, goal, created_at, recipe
        What the study is.
    columns, outputs
        The names of its variables, and of its results so far.
    """

    @spelled_out(Recipe)
    def __init__(
        self,
        file: str | os.PathLike[str] | None = None,
        *,
        goal: GivenGoal | None = None,
        sample: Sample | None = None,
        name: str | None = None,
        labels: GivenLabels | None = None,
        device: str = "auto",
        watcher: Watcher | None = None,
        max_work: float = MAX_WORK,
        **fields: Unpack[SampleKeywords],
    ) -> None:
        """Make a study, or reopen it. A new one needs `sample`, or `n` with `d` or `variables`.

        To reopen one, any keyword may be left out. A recipe's fields must be as they were; the others may change.

        Parameters
        ----------
        file
            Where each result is saved as it is told. Several processes may share it. None keeps the study in memory.
        goal
            What to place runs for: `output`, one of `above`, `below` and `quantile` (none for the mean), and
            `tolerance`, the relative bound to stop at.
        sample
            A finished set, whose points are the first runs.
        name, labels
            What to call the study, and words to find it by. Default: the file's name, and none.
        device, watcher, max_work
            As for `equipoint.sample`, for the first runs and for each choice of further ones.

        Examples
        --------
        >>> study = equipoint.Study("area.study", d=2, n=16, goal={"tolerance": 0.02})
        >>> while not study.met:
        ...     runs = study.ask(8)
        ...     receipt = study.tell(runs, runs.points.prod(axis=1))
        >>> round(equipoint.Study("area.study").progress.estimate, 2)
        0.25
        """
        refuse_ids({**fields, "sample": sample})
        storage = StudyFile(file)
        ledger = Ledger(storage, device, watcher, max_work)
        self._attach(ledger)
        exists = storage.exists()
        if name is None:
            name = ledger.summary().name if exists else Path(file or UNNAMED).stem[:MAX_TEXT].strip() or UNNAMED
        request = study_request(name, goal, labels, sample, fields)
        if not exists:
            if sample is None and not request.recipe.as_json():
                cause = starts.NEEDS_RUNS
                raise InvalidInput(cause if file is None else f"there is no study {os.fspath(file)!r}, and {cause}")
            if sample is None:
                job = prepare(request.recipe, parent_in(fields), max_work)
                starts.check_source(request, job)  # before training, and not after it
                sample = Sample.of(train(job, device, watcher))
            exists = not storage.create(starts.founding(request, sample, starts.new_id()))
        if exists:
            ledger.reopen(request)

    @classmethod
    def _over(cls, calls: StudyCalls) -> Self:
        study = cls.__new__(cls)
        study._attach(calls)
        return study

    def _attach(self, calls: StudyCalls) -> None:
        self._calls, self._holder = calls, uuid.uuid4().hex

    def ask(
        self,
        n: int = 1,
        *,
        max_runs: int | None = None,
        lease: float | None = None,
        grace: float = 0,
        status: Literal["pending", "failed"] = "pending",
    ) -> Runs:
        """Give up to n pending runs. New ones are added only when none is left, where they help the goal most.

        Parameters
        ----------
        n
            The most runs to give.
        max_runs
            Add no runs past this total. Once it is reached and none is pending, the answer is empty.
        lease
            Keep the runs from every other `ask` for this many seconds, for callers that work side by side. A run that
            is then neither told nor renewed is given out again. Without a lease, runs are given until they are told.
        grace
            Take another caller's expired lease only after extending it once by this many seconds. Its holder can then
            renew a lease that expired while the service was unreachable.
        status
            With `failed`, give failed runs to retry, and add none. They stay failed until they get a result.

        Examples
        --------
        >>> study = equipoint.Study(None, d=2, n=8)
        >>> study.ask(3, lease=60).numbers.tolist(), study.ask(9).numbers.tolist()
        ([1, 2, 3], [4, 5, 6, 7, 8])
        """
        fields = {"n": n, "holder": self._holder, "seconds": lease or 0, "grace": grace, "status": status}
        claim = ClaimRequest.parse(as_request(fields))
        while True:
            total = self.counts.total
            runs = self._calls.claim(claim)
            room = claim.n if max_runs is None else min(claim.n, max_runs - total)
            if len(runs) or room <= 0 or status == "failed":
                return runs
            self._calls.add_next(NextRequest(n=room, after=total))

    def tell(
        self,
        runs: Any,
        values: Any = ...,
        *,
        replace: bool = False,
        add: bool = False,
        sheet: str | None = None,
    ) -> Receipt:
        """Save results: all of them, or with an error none. Telling the same again changes nothing.

        Parameters
        ----------
        runs
            What `ask` gave, run numbers, or rows of inputs. Without `values`, a whole table with a `run` column or
            the inputs' columns: a data frame, records, named columns, or a CSV, XLSX or NPY file's `Path` or bytes.
        values
            A number for each run, rows of several outputs, or outputs by name. NaN or None marks a failed run.
            A dict by run number, or a pandas index of run numbers, may be in any order.
            If it is an iterator that raises, the results before the exception are saved, and the exception propagates.
        replace
            Overwrite results that differ from those saved. A failed run takes a later result without it.
        add
            Add the rows whose inputs no run has, as runs made elsewhere.
        sheet
            The sheet of a workbook. Default: the first.

        Returns
        -------
        How many rows were `recorded`, `failed`, `repeated`, `replaced`, `empty` and `added`, and `warnings`.

        Examples
        --------
        >>> study = equipoint.Study(None, d=2, n=8)
        >>> study.tell([1, 2], {"stress": [51.0, None]}).runs
        Counts(total=8, pending=6, done=1, failed=1)
        >>> study.tell([{"x1": 0.5, "x2": 0.5, "stress": 48.0}], add=True).added
        1
        """

        def record_results(runs: Any, values: Any) -> Receipt:
            return self._calls.record_results(results_request(runs, values, replace, add), sheet)

        if isinstance(runs, Iterator):
            runs = collect_items(runs, lambda rows: record_results(rows, ...)) if values is ... else list(runs)
        if isinstance(values, Iterator):
            values = collect_items(values, lambda rows: record_results(select_first_runs(runs, len(rows)), rows))
        return record_results(runs, values)

    def fail(self, runs: Numbers, reason: str) -> Receipt:
        """Mark runs as failed, so that they are not given out again and later runs keep away from them.

        Parameters
        ----------
        runs
            What `ask` gave, or run numbers.
        reason
            The cause. Its first 500 characters are kept, on one line.

        Examples
        --------
        >>> study = equipoint.Study(None, d=2, n=8)
        >>> receipt = study.fail(3, "the mesh folded")
        >>> study.runs("failed").reasons
        ['the mesh folded']
        """
        numbers = numbers_of(runs)
        return self.tell(numbers, {REASON_COLUMN: [reason.strip() or "failed"] * len(numbers)})

    def remove(self, runs: Numbers) -> Counts:
        """Delete runs with their results, and return the new counts. Other runs keep their numbers.

        A removed number is never reused, and a later result for it is refused. Removing a run twice changes nothing.

        Parameters
        ----------
        runs
            What `ask` gave, or run numbers.

        Examples
        --------
        >>> study = equipoint.Study(None, d=2, n=8)
        >>> study.remove([7, 8]).total, study.next(1).numbers.tolist()
        (6, [9])
        """
        return self._calls.remove_runs(RemovalRequest.parse({"runs": numbers_of(runs)})).runs

    def renew(self, runs: Numbers, lease: float) -> list[int]:
        """Keep runs that this object's `ask` leased, and return the numbers of those that were still its own.

        Parameters
        ----------
        runs
            What `ask` gave, or run numbers.
        lease
            Seconds from now. 0 gives the runs back at once.

        Examples
        --------
        >>> study = equipoint.Study(None, d=2, n=8)
        >>> study.renew(study.ask(2, lease=60), 60)
        [1, 2]
        """
        request = RenewalRequest.parse({"runs": numbers_of(runs), "holder": self._holder, "seconds": lease})
        return self._calls.renew(request)

    def register_model(self, digests: Mapping[str, str], *, replace: bool = False) -> None:
        """Record which model computes the results, and raise `Conflict` if the study has another's.

        While no run is done or leased, any model is accepted. `equipoint run` calls this when it starts.

        Parameters
        ----------
        digests
            A digest or a version for each part of the model, by name. Parts that both models have are compared.
        replace
            Accept a model that differs. Earlier results stay.

        Examples
        --------
        >>> equipoint.Study(None, d=2, n=8).register_model({"solver": "4.2", "mesh": "fine"})
        """
        self._calls.register_model(ModelRequest.parse({"digests": digests, "replace": replace}))

    def next(self, n: int) -> Runs:
        """Add runs where they help the goal most, allowing for those still pending, and return them.

        Parameters
        ----------
        n
            How many. There are fewer if the variables allow no more distinct points.

        Examples
        --------
        >>> equipoint.Study(None, d=2, n=8).next(2).numbers.tolist()
        [9, 10]
        """
        return self._calls.add_next(NextRequest.parse(as_request({"n": n})))

    def runs(self, status: RunStatus | None = None) -> Runs:
        """Give the runs with their results.

        Parameters
        ----------
        status
            Only those that are `pending`, `done` or `failed`.

        Examples
        --------
        >>> study = equipoint.Study(None, d=2, n=8)
        >>> receipt = study.tell(5, 1.5)
        >>> study.runs("done").results
        {'y': array([1.5])}
        """
        if status is not None and status not in get_args(RunStatus):
            raise InvalidInput(f"must be one of {', '.join(get_args(RunStatus))} (got {status!r})", "status")
        return self._calls.runs(status)

    def estimate(
        self,
        *,
        outputs: Sequence[str] | None = None,
        quantiles: Sequence[float] | None = None,
        above: Thresholds | None = None,
        below: Thresholds | None = None,
    ) -> StudyEstimates:
        """Estimate from the results so far. The goal's statistic is among the `results`, and is the answer's `goal`.

        Parameters
        ----------
        outputs, quantiles, above, below
            As for `Sample.estimate`.

        Examples
        --------
        >>> study = equipoint.Study(None, d=2, n=32, goal={"above": 0.5})
        >>> runs = study.ask(32)
        >>> receipt = study.tell(runs, runs.points.prod(axis=1))
        >>> round(study.estimate().goal.estimate, 2)
        0.15
        """
        return self._calls.estimate(estimate_options(outputs=outputs, quantiles=quantiles, above=above, below=below))

    def predict(self, points: Any) -> Predictions:
        """Predict each output at new inputs, with 95% bounds. The fit is kept until further results come.

        Parameters
        ----------
        points
            As for `Estimates.predict`.

        Examples
        --------
        >>> study = equipoint.Study(None, d=2, n=32)
        >>> runs = study.ask(32)
        >>> receipt = study.tell(runs, {"area": runs.points.prod(axis=1)})
        >>> study.predict([[0.5, 0.4]])["area"].values.round(3).tolist()
        [0.2]
        """
        return self.estimate().predict(points)

    def report(self, file: str | os.PathLike[str] | None = None) -> str:
        """Write the study up for a colleague, as one HTML file that stands alone, and return its text.

        Parameters
        ----------
        file
            Where to save it. Default: nowhere.

        Examples
        --------
        >>> "<title>bridge" in equipoint.Study(None, name="bridge", d=2, n=8).report("bridge.html")
        True
        """
        if file is not None:
            refuse_to_overwrite(file, "file")
        page = self._calls.report()
        if file is not None:
            Path(file).write_bytes(page)
        return page.decode()

    def update(
        self,
        *,
        name: str | None = None,
        labels: GivenLabels | None = None,
        goal: GivenGoal | None = None,
        rename: Mapping[str, str] | None = None,
    ) -> None:
        """Change the study's name, labels or goal, or the names of its outputs. Its runs and results stay.

        Parameters
        ----------
        name, labels, goal
            As for `Study`. One that is left out stays as it is.
        rename
            New names of outputs, by old name. Two outputs are merged if no run has both. The goal follows its output.

        Examples
        --------
        >>> study = equipoint.Study(None, d=2, n=8)
        >>> study.update(name="bridge", goal={"quantile": 0.95})
        >>> study.name, study.goal.quantile
        ('bridge', 0.95)
        >>> receipt = study.tell(1, {"stres": 51.0})
        >>> study.update(rename={"stres": "stress"})
        >>> study.outputs
        ['stress']
        """
        self._calls.amend(study_changes(name=name, goal=goal, labels=labels, rename=rename))

    def archive(self) -> bytes:
        """Give the whole study as the bytes of one file, which `Study` opens and `Client.import_study` takes.

        Examples
        --------
        >>> with open("copy.study", "wb") as file:
        ...     size = file.write(equipoint.Study(None, d=2, n=8).archive())
        >>> equipoint.Study("copy.study").counts.total
        8
        """
        return self._calls.archive()

    def summary(self) -> StudySummary:
        """Give the attributes at one moment, with no fit: its `met` and `progress` are as they were last found.

        Examples
        --------
        >>> equipoint.Study(None, d=2, n=8).summary().runs.pending
        8
        """
        return StudySummary(**dict(self._calls.summary()))

    @property
    def progress(self) -> GoalProgress | None:
        return self._calls.progress()

    @property
    def met(self) -> bool:
        progress = self.progress
        return progress is not None and progress.met

    @property
    def counts(self) -> Counts:
        return self._calls.summary().runs

    @property
    def id(self) -> str:
        return self._calls.summary().id

    @property
    def name(self) -> str:
        return self._calls.summary().name

    @property
    def labels(self) -> list[str] | dict[str, str]:
        return self._calls.summary().labels

    @property
    def goal(self) -> Goal | None:
        return self._calls.summary().goal

    @property
    def created_at(self) -> datetime:
        return self._calls.summary().created_at

    @cached_property
    def recipe(self) -> Recipe:
        return self._calls.recipe()

    @property
    def columns(self) -> list[str]:
        return self._calls.summary().columns

    @property
    def outputs(self) -> list[str]:
        return self._calls.summary().outputs

    def __repr__(self) -> str:
        summary = self._calls.summary()
        return f"<Study {summary.name!r}: {summary.runs}>"
