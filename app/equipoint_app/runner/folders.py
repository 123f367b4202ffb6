"""The directories of a study's runs, and saving the result in each to the study."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from equipoint.errors import Conflict, InvalidInput
from equipoint.goals import Goal
from equipoint.studies.model_digests import find_changed_parts
from equipoint.studies.records import RUN_COLUMN
from equipoint.studies.study import Study
from equipoint_app.runner.keeper import STDERR, STDOUT, UNSAVED, CommandExit, read_tail
from equipoint_app.runner.outcomes import Outcome, read_outcome


class Saved(NamedTuple):
    number: int
    folder: Path
    outcome: Outcome
    warnings: list[str]


class RunFolders:
    """Nothing is overwritten: a second try at run 7 gets the folder `7.2`."""

    def __init__(self, root: Path, study: Study, digests: dict[str, str], allow_changed_model: bool) -> None:
        summary = study.summary()
        self._root, self._study, self._id, self._echoed = root, study, summary.id, {RUN_COLUMN, *summary.columns}
        self._digests, self._allow_changed_model = digests, allow_changed_model
        self._goal, self._outputs = summary.goal, summary.outputs
        self._is_model_final = False  # until the study has a result, another runner may replace its digests
        self.counts = summary.runs  # as last heard

    def make(self, number: int) -> Path:
        for attempt in count(1):
            folder = self._root / (str(number) if attempt == 1 else f"{number}.{attempt}")
            with suppress(FileExistsError):
                folder.mkdir(parents=True)
                break
        return folder

    def ticket(self, number: int, inputs: Mapping[str, object]) -> dict[str, Any]:
        return {"study": self._id, "run": number, "inputs": inputs, "digests": self._digests}

    def save(self, folder: Path) -> Saved | None:
        """Tell the study how the folder's run ended. None if a runner that shares the folder has done so."""
        end = _read_end(folder)
        return self._save(folder, end) if end else None

    def save_left_over(self) -> Iterator[Saved]:
        """The runs that ended without their runner saving them. The folder may have served another study or model."""
        ends = {path.parent: end for path in self._root.glob(f"*/{UNSAVED}") if (end := _read_end(path.parent))}
        if not ends:
            return
        runs = self._study.runs()
        tickets = dict(zip(runs.numbers.tolist(), runs.inputs, strict=True))
        for folder, end in ends.items():
            is_same_run = end["study"] == self._id and end["inputs"] == tickets.get(end["run"])
            is_same_model = not find_changed_parts(end.get("digests", {}), self._digests)
            if is_same_run and (is_same_model or (self._allow_changed_model and self.counts.done)):
                yield self._save(folder, end)

    def _save(self, folder: Path, end: dict[str, Any]) -> Saved:
        number, outcome = end["run"], self._read_outcome(folder, end)
        if not self._is_model_final and not outcome.failure:
            self._study.register_model(self._digests, replace=self._allow_changed_model)
        try:
            try:
                warnings = self._tell(number, outcome)
            except InvalidInput as error:
                outcome = Outcome(failure=f"its result was refused: {error.detail}")
                warnings = self._tell(number, outcome)
        except Conflict:  # its lease ran out, or someone sent a result by hand
            warnings = [f"run {number} already has another result, which stays; this try's output is in {folder}"]
        except InvalidInput:
            if number in self._study.runs().numbers:
                raise
            outcome, warnings = Outcome(), [f"run {number} was removed from the study; its output is in {folder}"]
            self.counts = self._study.counts
        (folder / UNSAVED).unlink(missing_ok=True)
        if end.get("is_directory_deleted"):
            root = os.path.relpath(self._root)
            warnings.append(f"the command deleted its run's directory in {root}; only what it printed was kept")
        return Saved(number, folder, outcome, warnings + ([outcome.warning] if outcome.warning else []))

    def _read_outcome(self, folder: Path, end: dict[str, Any]) -> Outcome:
        if "stdout" not in end:  # an earlier release wrote it
            end = end | {"stdout": _read_file_tail(folder / STDOUT), "stderr": _read_file_tail(folder / STDERR)}
        command_exit = CommandExit(*(end[name] for name in CommandExit._fields))
        return read_outcome(command_exit, self._echoed, *_select_goal_output(self._goal, self._outputs))

    def _tell(self, number: int, outcome: Outcome) -> list[str]:
        study = self._study
        receipt = study.fail(number, outcome.failure) if outcome.failure else study.tell(number, outcome.values)
        self.counts = receipt.runs
        if not outcome.failure and not self._is_model_final:
            self._is_model_final, self._outputs = True, study.outputs
        return receipt.warnings


def _select_goal_output(goal: Goal | None, outputs: list[str]) -> tuple[str | None, bool]:
    """Return the goal's output, and whether the study has results for it. If not, the goal may be misspelt."""
    if goal is None:
        return None, False
    try:
        return goal.output_among(outputs), True
    except InvalidInput:
        return goal.output, False


def _read_file_tail(path: Path) -> str:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return read_tail(file)
    return ""


def _read_end(folder: Path) -> dict[str, Any] | None:
    """A power cut may have left the file empty."""
    with suppress(FileNotFoundError, ValueError):
        return json.loads((folder / UNSAVED).read_bytes())
    return None
