"""Corrections of a study's stored data: removing runs, and renaming or merging outputs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from equipoint.common.names import stem
from equipoint.common.text import listed
from equipoint.errors import Conflict, InvalidInput
from equipoint.goals import Goal
from equipoint.io.tables.bookkeeping import is_run_name
from equipoint.studies.records import FORMAT_WITH_REMOVED_RUNS, REASON_COLUMN, Run, StudyRecord
from equipoint.studies.snapshots import check_started, outdating, space_in
from equipoint.studies.storage import Change, Reading, all_runs


def remove_runs(reading: Reading, numbers: Sequence[int]) -> Change | None:
    """Return the change that deletes the runs `numbers`. Runs that were removed before are skipped."""
    record = reading.record
    check_started(record)
    if (highest := max(numbers, default=0)) > record.last_run_number:
        cause = f"there is no run {highest}; the highest run number is {record.last_run_number}"
        raise InvalidInput(f"{cause}. No run was removed", "runs")
    removed = reading.runs(sorted(set(numbers)))
    if not removed:
        return None
    if len(removed) == record.runs.total:
        raise InvalidInput("would remove every run; keep at least one, or delete the study", "runs")

    outputs = record.outputs
    if any(run.results for run in removed):
        removed_numbers = set(numbers)
        in_use = {name for run in all_runs(reading) if run.number not in removed_numbers for name in run.results}
        outputs = [name for name in outputs if name in in_use]
    updated = record.touched(
        format=FORMAT_WITH_REMOVED_RUNS,
        removed_count=record.removed_count + len(removed),
        runs=record.runs.after(removed, []),
        outputs=outputs,
        progress=None,  # an outdated one is still shown, and may rest on removed results
    )
    return replace(outdating(updated), removed=removed)


def rename_outputs(reading: Reading, new_names: Mapping[str, str]) -> tuple[StudyRecord, list[Run]]:
    """Return the record and the changed runs. All of `new_names` apply at once, so two outputs can be swapped."""
    record = reading.record
    for old_name in new_names:
        if old_name not in record.outputs:
            known = listed([repr(name) for name in record.outputs]) or "none yet"
            raise InvalidInput(f"no output is named {old_name!r:.60}; the study has {known}", "rename")
    new_names = {old_name: new_name for old_name, new_name in new_names.items() if old_name != new_name}
    if not new_names:
        return record, []

    space = space_in(reading)
    reserved_stems = {stem(name) for name in (*space.names, *space.titles, *record.identifiers, REASON_COLUMN)}
    for name in set(new_names.values()).difference(record.outputs):
        if stem(name) in reserved_stems or is_run_name(name):
            cause = f"{name!r} would be read as an input, an id, the run number or the failure reason in a table"
            raise InvalidInput(f"{cause}; choose another output name", "rename")
    runs = [
        _rename_results(run, new_names) for run in all_runs(reading) if not new_names.keys().isdisjoint(run.results)
    ]
    outputs = list(dict.fromkeys(new_names.get(name, name) for name in record.outputs))
    return record.but(outputs=outputs, goal=_rename_goal_output(record, new_names)), runs


def _rename_results(run: Run, new_names: Mapping[str, str]) -> Run:
    old_names: dict[str, str] = {}  # by new name
    for name in run.results:
        if (other := old_names.setdefault(new_names.get(name, name), name)) != name:
            cause = f"run {run.number} has both {other!r} and {name!r}, so they cannot be merged; nothing was changed"
            raise Conflict(f"{cause}. Remove one of the two results first", "rename")
    return run._replace(results={new_name: run.results[old_name] for new_name, old_name in old_names.items()})


def _rename_goal_output(record: StudyRecord, new_names: Mapping[str, str]) -> Goal | None:
    if record.goal and record.goal.output:
        with suppress(InvalidInput):  # the goal's output has no result yet
            if new_name := new_names.get(record.goal.output_among(record.outputs)):
                return record.goal.model_copy(update={"output": new_name})
    return record.goal
