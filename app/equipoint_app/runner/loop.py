"""Keep the slots busy with a study's runs until a stopping rule holds.

The loop may be interrupted at any point: a run that has ended is written down in its folder until it is saved, and a
run that is held comes free when its lease runs out.
"""

import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, Literal, NamedTuple

from equipoint.common.text import format_count
from equipoint.errors import EquipointError, Unavailable
from equipoint.studies.records import Counts
from equipoint.studies.study import Study
from equipoint_app.runner import pacing, reviews
from equipoint_app.runner.display import Display, tally
from equipoint_app.runner.folders import RunFolders, Saved
from equipoint_app.runner.keeper import Order
from equipoint_app.runner.simulator import Simulator
from equipoint_app.runner.slots import Slots

MAX_RUNS_FOR_A_GOAL = 1_000  # unless one is given, since some goals can never be met
FAILURES_AT_FIRST, FAILURES_LATER = 8, 20  # in a row, that stop the runner: before the study has a result, and after
RENEWALS_PER_LEASE = 4
LONGEST_OUTAGE = 600  # seconds to wait for a service that has gone away
MIN_GRACE, MAX_GRACE = 5, 15  # seconds for another runner to renew an expired lease, as after an outage
POLL_SECONDS = 1.0  # between looks for runs that others have added or abandoned

Ending = Literal["met", "max runs", "used up", "failing"]


class Settings(NamedTuple):
    folder: Path
    jobs: int
    timeout: float | None
    max_runs: int | None
    batch: int | None
    lease: float
    retry_failed: bool
    allow_changed_model: bool


class Started(NamedTuple):
    number: int
    folder: Path
    at: float


class Runner:
    """After `run`, however it ends, call `stop` and then `hand_back`."""

    def __init__(self, study: Study, simulator: Simulator, settings: Settings, display: Display) -> None:
        self._study, self._simulator, self._settings, self._display = study, simulator, settings, display
        self._folders = RunFolders(settings.folder, study, simulator.digests, settings.allow_changed_model)
        self._slots, self._pace = Slots(settings.jobs), pacing.Pace()
        self._goal, self._goal_checked = study.goal, False
        self.max_runs = settings.max_runs or max(self.counts.total, MAX_RUNS_FOR_A_GOAL if self._goal else 0)
        self.failures = 0  # in a row
        self._known_failures: set[int] = set()  # runs that fail where others work, and so say nothing of the command
        self._running: dict[Future[None], Started] = {}
        self._spare: list[tuple[int, dict[str, Any]]] = []  # leased, and not yet started
        self._retries: list[tuple[int, dict[str, Any]]] = []  # failed runs, likewise
        self._awaits_retries = False  # of another runner, while the study has no result
        self._renewal_due = 0.0
        self._fault: Exception | None = None  # raised once the runs under way have ended
        self._away_since: float | None = None
        self._reviewer = ThreadPoolExecutor(1)
        self._reviewing: Future[reviews.Review | None] | None = None
        self._review: reviews.Review | None = None
        self._judge_at = study.recipe.n or 0  # finished runs: the end of a batch
        self._has_free_runs = False  # known to, since the last claim

    @property
    def counts(self) -> Counts:
        return self._folders.counts

    def run(self) -> Ending:
        self._save_left_over()
        if self.counts.failed and (self._settings.retry_failed or not self.counts.done):
            self._lease_failed_runs()
            if (held_count := self.counts.failed - len(self._retries)) > 0:
                self._display.warn([f"another runner holds {format_count(held_count, 'failed run')} to retry"])
        while True:
            pause = POLL_SECONDS
            try:
                self._catch_up()
                self._renew()
                if not self._fault and not self._is_failing:
                    if self._awaits_retries and not self._running:
                        self._lease_failed_runs()
                    self._judge_if_due()
                    self._start_runs()
                    pause = min(pause, self._add_if_due())
            except (EquipointError, OSError) as error:
                self._note_fault(error)
            if not self._running and not self._reviewing and (ending := self._ending()):
                return ending
            self._display.state(self.counts, len(self._running), self._reviewing is not None)
            self._collect(min(pause, self._settings.lease / RENEWALS_PER_LEASE))

    def stop(self) -> None:
        self._slots.close()
        self._reviewer.shutdown(wait=False)

    def hand_back(self) -> None:
        """Save what has ended, and let the rest be given out again at once."""
        self._save_left_over()
        if self._held:
            self._study.renew(self._held, 0)

    @property
    def _held(self) -> list[int]:
        return [each.number for each in self._running.values()] + [number for number, _ in self._spare + self._retries]

    @property
    def _finished(self) -> int:
        return self.counts.done + self.counts.failed

    @property
    def _is_failing(self) -> bool:
        """Crashes come sooner than results, so a run under way may yet end the streak."""
        return self.failures >= (FAILURES_LATER if self.counts.done else FAILURES_AT_FIRST)

    @property
    def _is_met(self) -> bool:
        return self._review is not None and self._review.met

    @property
    def _is_used_up(self) -> bool:
        return self._review is not None and self._review.used_up

    def _ending(self) -> Ending | None:
        """With nothing under way. None while other runners hold runs, since they may abandon them."""
        if self._fault:
            raise self._fault
        if self._away_since is not None or (self._awaits_retries and not self._is_failing):
            return None
        is_over = self._finished >= self.max_runs or not self.counts.pending
        if self._is_failing or (is_over and not self.counts.done):
            return "failing"
        if self._is_met:
            return "met"
        if self._finished >= self.max_runs:
            return "max runs"
        return "used up" if is_over and self._is_used_up else None

    def _judge_if_due(self) -> None:
        """Once for each batch, and again if results came after the goal was found met."""
        if not self._goal or self._reviewing or self._retries or not self.counts.done:
            return
        if self._review and self._review.met:
            is_due = not self._running and self.counts.done > self._review.counts.done
        else:  # with nothing pending, adding runs judges too
            is_due = self._finished >= self._judge_at and self.counts.pending > 0
        if is_due:
            self._reviewing = self._reviewer.submit(reviews.judge, self._study)

    def _start_runs(self) -> None:
        free = self._settings.jobs - len(self._running)
        if not free or self._is_met or (self._reviewing and self._pace.can_wait):
            return
        if len(self._spare) < free:
            self._lease(free + self._pace.spare_runs)
        if (self._spare or self._retries) and not self._settings.allow_changed_model:
            self._simulator.check_unchanged()
        runs, self._spare = self._spare[:free], self._spare[free:]
        while self._retries and len(runs) < free:
            runs.append(self._retries.pop(0))
        for number, inputs in runs:
            folder = self._folders.make(number)
            command, directory = self._simulator.prepare(number, inputs, folder)
            ticket = self._folders.ticket(number, inputs)
            timeout, environment = self._settings.timeout, self._simulator.environment
            order = Order(command, str(directory), str(folder), timeout, ticket, environment)
            self._running[self._slots.start(order)] = Started(number, folder, time.monotonic())
        if len(runs) < free:
            self._folders.counts = self._study.counts

    def _lease(self, wanted: int) -> None:
        """Until there are so many spare runs."""
        room = min(wanted, self.max_runs - self._finished - len(self._running)) - len(self._spare)
        if room > 0:
            lease = self._settings.lease
            grace = min(max(lease, MIN_GRACE), MAX_GRACE)
            claimed, held = self._study.ask(room, max_runs=0, lease=lease, grace=grace), self._held
            runs = zip(claimed.numbers.tolist(), claimed.inputs, strict=True)
            # One of our own comes again if its lease ran out, as while the machine slept.
            self._spare += [run for run in runs if run[0] not in held]
            self._has_free_runs = False

    def _lease_failed_runs(self) -> None:
        """Lease all at once, so that one which fails again is not retried by every other runner in turn."""
        self._folders.counts = counts = self._study.counts
        if self._awaits_retries and (counts.done or not counts.failed):
            self._awaits_retries = False
            return
        failed = self._study.ask(max(counts.failed, 1), lease=self._settings.lease, status="failed")
        self._retries = list(zip(failed.numbers.tolist(), failed.inputs, strict=True))
        self._known_failures = set(failed.numbers.tolist() if counts.done else ())
        self._awaits_retries = not self._retries and not counts.done
        if self._retries:
            self._display.note(f"{format_count(len(failed), 'failed run')} will be tried again.")

    def _add_if_due(self) -> float:
        """Return the seconds after which to ask again. A choice needs results, so at most half may be outstanding."""
        counts, settings = self.counts, self._settings
        has_room = counts.total < self.max_runs and not self._is_met and not self._is_used_up
        is_informed = counts.done > 0 and counts.pending <= self._finished and not self._retries
        if self._reviewing or self._spare or self._has_free_runs or not has_room or not is_informed:
            return POLL_SECONDS
        starts = [each.at for each in self._running.values()]
        if (early := self._pace.choice_due(starts, settings.jobs) - time.monotonic()) > 0:
            return early
        usual = pacing.batch_size(counts.total, settings.jobs) if self._goal else self.max_runs - counts.total
        self._reviewing = self._reviewer.submit(
            reviews.judge_and_add, self._study, settings.batch or usual, self.max_runs
        )
        return POLL_SECONDS

    def _catch_up(self) -> None:
        """After an outage, and before a finished run could be claimed again."""
        if self._away_since is not None:
            self._folders.counts = self._study.counts
            self._save_left_over()
            self._away_since = None

    def _renew(self) -> None:
        if time.monotonic() >= self._renewal_due:
            next_due = time.monotonic() + self._settings.lease / RENEWALS_PER_LEASE
            if self._held:
                kept = set(self._study.renew(self._held, self._settings.lease))
                self._retries = [run for run in self._retries if run[0] in kept]
                self._spare = [run for run in self._spare if run[0] in kept]
            self._renewal_due = next_due  # a failed renewal is retried at the next poll

    def _collect(self, seconds: float) -> None:
        awaited: list[Future[Any]] = [*self._running, *filter(None, [self._reviewing])]
        if not awaited:
            time.sleep(seconds)
        for future in wait(awaited, seconds, FIRST_COMPLETED).done:
            try:
                if future is self._reviewing:
                    self._reviewing = None
                    self._take_review(future.result())
                else:
                    self._take_run(future)
            except (EquipointError, OSError) as error:
                self._note_fault(error)

    def _take_review(self, review: reviews.Review | None) -> None:
        self._has_free_runs = review is None or review.choice_seconds is not None
        if review is None:
            return
        self._review, self._folders.counts = review, self._study.counts
        self._judge_at = review.counts.total if review.counts.pending else self.counts.total
        self._pace.choice_seconds = review.choice_seconds or self._pace.choice_seconds
        if review.progress:
            self._display.note(f"{tally(review.counts)}. {review.progress.reason}")

    def _take_run(self, future: Future[None]) -> None:
        started = self._running.pop(future)
        if fault := future.exception():
            self._study.renew(started.number, 0)
            raise fault
        if saved := self._folders.save(started.folder):
            self._display.saved(saved)
            if saved.outcome.failure:
                self.failures += saved.number not in self._known_failures
            elif saved.outcome.values is not None:  # else the run was removed
                self.failures = 0
                self._pace.run_seconds.append(time.monotonic() - started.at)
                self._check_goal(saved)

    def _check_goal(self, saved: Saved) -> None:
        """At the first result, and not a whole batch later."""
        if self._goal and not self._goal_checked:
            values, self._goal_checked = saved.outcome.values, True
            lacking = [name for name in values if name == self._goal.output] if isinstance(values, dict) else []
            self._goal.output_among([*self._study.outputs, *lacking])

    def _note_fault(self, error: Exception) -> None:
        if isinstance(error, Unavailable):
            if self._away_since is None:
                self._away_since = time.monotonic()
                self._display.warn([f"{error}. Results are kept here meanwhile"])
            if time.monotonic() < self._away_since + LONGEST_OUTAGE:
                return
        if not self._fault and self._running:
            self._display.warn([f"{error}. No further run is started; Ctrl-C stops those under way"])
        self._fault = self._fault or error

    def _save_left_over(self) -> None:
        for saved in self._folders.save_left_over():
            self._display.saved(saved)
