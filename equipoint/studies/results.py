"""Merge a table of results into a study. Sending the same again changes nothing, and nothing is overwritten unasked."""

from collections import Counter, defaultdict, deque
from typing import Literal

from equipoint.common.arrays import Array
from equipoint.common.text import format_count, listed
from equipoint.errors import Conflict, InvalidInput, LimitExceeded
from equipoint.estimation.design import is_fitted_by_components
from equipoint.goals import NewRuns
from equipoint.io.inputs import read_inputs
from equipoint.io.matching.outputs import MAX_OUTPUTS
from equipoint.io.matching.rows import Match
from equipoint.io.matching.run_set import NO_RUN
from equipoint.io.tables import Table
from equipoint.studies.receipts import Receipt
from equipoint.studies.records import RUN_COLUMN, Run, StudyRecord, check_size
from equipoint.studies.requests import ResultsRequest
from equipoint.studies.snapshots import numbered, origin_of, outdating
from equipoint.studies.storage import Change, Reading, all_runs
from equipoint.studies.uploads import Outcome, Upload, match_upload, read_outcomes
from equipoint.variables import Space

Effect = Literal["recorded", "failed", "repeated", "replaced", "empty"]

SAVED_DIGITS = range(6, 17)  # a spreadsheet that saves our download again rounds its results to any of these
_TURN = {"pending": 0, "failed": 1, "done": 2}  # in which runs with the same inputs take results


def merge(upload: Upload, request: ResultsRequest, reading: Reading, space: Space) -> tuple[Change | None, Receipt]:
    record = reading.record
    table, match, runs = match_upload(upload, reading, space, request.add)
    outcomes, columns, warnings = read_outcomes(table, match, record, space)
    chosen = _choose_runs(match, runs, outcomes, request.add, warnings)
    stored = {run.number: run for run in chosen.values()}
    new_rows = [row for row in range(len(table)) if row not in chosen]
    if new_rows:
        points, notes = read_inputs(table.only_rows(new_rows), match.inputs, space, _get_bounds_hint(space))
        for index, row in enumerate(new_rows):
            if match.numbers[row]:  # a further replicate of a run
                points[index] = runs[match.numbers[row]].point
        chosen |= zip(new_rows, _create_runs(points, reading), strict=True)
        warnings[:0] = notes

    given = _given_by_run(table, chosen, outcomes)
    merged: dict[int, Run] = {}
    effects: Counter[str] = Counter(added=len(new_rows))
    for row, outcome in enumerate(outcomes):
        run = merged.get(chosen[row].number, chosen[row])
        if outcome.failed and given[run.number]:  # a failed try, listed beside the one that worked
            effects["repeated"] += 1
            continue
        clash = _clash(run, outcome)
        if clash and not request.replace:
            cause = f"row {table.rows[row]}: run {run.number} already has {clash} = {run.results[clash]!r}"
            raise Conflict(f"{cause}; nothing was stored. To overwrite results, set `replace`", table.field)
        merged[run.number], effect = _applied(run, outcome, request.replace)
        effects[effect] += 1

    changed = [run for number, run in merged.items() if run != stored.get(number)]
    before = [stored[run.number] for run in changed if run.number in stored]
    change = _change(record, before, changed, _outputs(reading, before, changed, columns))
    now = change.record if change else record
    warnings = warnings + _notes(record, now, effects["empty"])
    return change, Receipt(matched_by=match.matched_by, runs=now.runs, warnings=warnings, **effects)


def _choose_runs(
    match: Match, loaded: dict[int, Run], outcomes: list[Outcome], add: bool, warnings: list[str]
) -> dict[int, Run]:
    """Distribute rows over runs with equal inputs. With `add`, a row for which no run is left gets none."""
    rows_by_group = defaultdict(list)
    for row, number in enumerate(match.numbers.tolist()):
        if number != NO_RUN:
            rows_by_group[number, row in match.replicates].append(row)
    chosen: dict[int, Run] = {}
    is_partial = False
    for (number, _), rows in rows_by_group.items():
        runs = [loaded[each] for each in match.replicates.get(rows[0], [number])]
        shared = _shared_out(runs, {row: outcomes[row] for row in rows})
        is_partial |= len(rows) < len(runs)
        chosen |= shared if add and match.matched_by == "columns" else dict.fromkeys(rows, runs[0]) | shared
    if is_partial:
        cause = (
            "Some rows have the inputs of several runs, and a result that one of these has already counts as repeated"
        )
        warnings.append(f"{cause}. Add the column `{RUN_COLUMN}` to tell them apart.")
    return chosen


def _get_bounds_hint(space: Space) -> str | None:
    """Return why no new run may lie beyond the variables' bounds, or None if one may."""
    cause = "with more than 12 correlated inputs, every value must be inside them"
    return f"{cause}. Correct it, or leave the row out" if is_fitted_by_components(space) else None


def _shared_out(runs: list[Run], outcomes: dict[int, Outcome]) -> dict[int, Run]:
    """A row goes to the run that has its very outcome, so that it can be sent again; else to a pending one."""
    by_results: dict[frozenset[tuple[str, float]], deque[Run]] = defaultdict(deque)
    for run in runs:
        if run.status != "pending":
            by_results[frozenset(run.results.items())].append(run)
    shared = {}
    for row, outcome in outcomes.items():
        if (outcome.values or outcome.failed) and (same := by_results[frozenset(outcome.values.items())]):
            shared[row] = same.popleft()
    taken = {run.number for run in shared.values()}
    free = sorted((run for run in runs if run.number not in taken), key=lambda run: _TURN[run.status])
    rest = sorted(
        outcomes.keys() - shared.keys(), key=lambda row: (not outcomes[row].values, not outcomes[row].failed, row)
    )
    return shared | dict(zip(rest, free, strict=False))


def _create_runs(points: Array, reading: Reading) -> list[Run]:
    origin = origin_of(reading)
    return numbered(NewRuns.from_elsewhere(origin, points), reading.record.last_run_number, origin.data_set)


def _given_by_run(table: Table, chosen: dict[int, Run], outcomes: list[Outcome]) -> dict[int, dict[str, float]]:
    """All that the table says of each run. It may list one twice, but not with two results."""
    given: dict[int, dict[str, float]] = defaultdict(dict)
    for row, outcome in enumerate(outcomes):
        number = chosen[row].number
        if any(given[number].setdefault(name, value) != value for name, value in outcome.values.items()):
            cause = f"an earlier row gives run {number} another result; keep one"
            raise InvalidInput(f"row {table.rows[row]}: {cause}", table.field)
    return given


def _clash(run: Run, outcome: Outcome) -> str | None:
    """An output whose stored result the outcome contradicts."""
    for name, stored in run.results.items():
        if outcome.failed or (name in outcome.values and not _is_rounding(outcome.values[name], stored)):
            return name
    return None


def _is_rounding(given: float, stored: float) -> bool:
    return given == stored or any(given == float(f"{stored:.{digits}g}") for digits in SAVED_DIGITS)


def _applied(run: Run, outcome: Outcome, replace: bool) -> tuple[Run, Effect]:
    """A failed run has no result to protect, so it takes a later one."""
    if not outcome.values and not outcome.failed:
        return run, "empty"
    if outcome.failed:
        results = {}
    elif replace:
        results = {name: value for name, value in run.results.items() if name not in outcome.lacking} | outcome.values
    else:
        results = outcome.values | run.results
    reason = None if results else outcome.reason or run.reason
    new = run._replace(
        status="done" if results else "failed", results=results, reason=reason, holder=None, leased_until=0
    )
    if new == run:
        return run, "repeated"
    if not run.results.items() <= results.items():
        return new, "replaced"
    return new, "recorded" if results else "failed"


def _change(record: StudyRecord, old: list[Run], new: list[Run], outputs: list[str]) -> Change | None:
    if not new:
        return None
    if len(outputs) > MAX_OUTPUTS:
        raise LimitExceeded(
            f"would give the study {len(outputs):,} outputs, past the limit of {MAX_OUTPUTS:,}", "values"
        )
    counts = record.runs.after(old, new)
    check_size(counts.total, [*record.columns, *outputs], "values")
    return outdating(record.touched(outputs=outputs, runs=counts), new)


def _outputs(reading: Reading, old: list[Run], new: list[Run], columns: list[str]) -> list[str]:
    """New ones come in the order of their `columns`. One goes with its last result, so a slip can be taken back."""
    given = {name for run in new for name in run.results}
    gone = {name for run in old for name in run.results} - given
    if gone:
        changed = {run.number for run in new}
        gone -= {name for run in all_runs(reading) if run.number not in changed for name in run.results}
    outputs = dict.fromkeys([*reading.record.outputs, *(name for name in columns if name in given)])
    return [name for name in outputs if name not in gone]


def _notes(before: StudyRecord, now: StudyRecord, empty_rows: int) -> list[str]:
    notes = []
    if empty_rows:
        notes.append(f"{format_count(empty_rows, 'row')} had no result, and changed no run. NaN marks a failure.")
    new = [name for name in now.outputs if name not in before.outputs]
    if 0 < len(new) < len(now.outputs):
        notes.append(f"These outputs are new, so earlier runs lack them: {listed(new)}.")
    if now.goal and now.outputs and now.outputs != before.outputs:
        try:
            now.goal.output_among(now.outputs)
        except InvalidInput as error:
            notes.append(f"{error}.")
    return notes
