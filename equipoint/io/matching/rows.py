"""Which run each row of a table belongs to: by its inputs, else by a key, else by its position."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from equipoint.common.arrays import Indices, Mask
from equipoint.common.text import format_count, listed
from equipoint.errors import InvalidInput
from equipoint.estimation.results import MatchedBy
from equipoint.estimation.twins import first_twins
from equipoint.io.matching.coordinates import EXACT, FLOAT32, ROUNDED, TRUNCATED, Coordinates, Precision
from equipoint.io.matching.foreign import refuse_foreign_inputs
from equipoint.io.matching.inputs import Columns, InputSearch
from equipoint.io.matching.keys import Key, check_order, find_keys, merge_exact_keys, read_counter
from equipoint.io.matching.run_set import NO_RUN, RunSet
from equipoint.io.tables import Table
from equipoint.io.tables.bookkeeping import is_bookkeeping
from equipoint.variables import Space, Variable

MAX_COINCIDENCE = 0.05  # the probability that rounded inputs from elsewhere would all match runs


@dataclass
class Match:
    numbers: Indices  # each row's run; `NO_RUN` for a row to add
    matched_by: MatchedBy
    warnings: list[str] = field(default_factory=list)
    replicates: dict[int, list[int]] = field(default_factory=dict)  # by row: the runs with its inputs, if several
    inputs: Columns = field(default_factory=dict)
    keys: list[Key] = field(default_factory=list)


def match_rows(
    table: Table, runs: RunSet, outputs: Collection[int] = (), requested: Indices | None = None, add: bool = False
) -> Match:
    """Match every row, or raise `InvalidInput`.

    The columns in `outputs` are known to identify nothing. `requested` are the runs that the caller named beside the
    table. With `add`, a row whose inputs no run has gets `NO_RUN`.
    """
    space = runs.space
    inputs = {j: column for j, column in enumerate(table.find_variables(space.variables)) if column is not None}
    if add and len(inputs) < space.d:
        absent = listed([repr(name) for j, name in enumerate(space.names) if j not in inputs])
        raise InvalidInput(f"a run made elsewhere needs every input; add the columns {absent}", table.field)
    free = sorted(set(range(len(table.names))) - {*inputs.values(), *outputs})
    keys = find_keys(table, free, runs, requested)
    exact = [key for key in keys if key.kind == "exact"]
    is_explicit = bool(exact) or requested is not None
    if len(table) > 1 or not is_explicit:
        inputs, runs = _find_inputs(table, runs, inputs, free, requested, keys)
        keys = [key for key in keys if key.column not in inputs.values()]

    if not inputs:
        match = _match_keys(table, runs, keys, requested)
    else:
        proposed = merge_exact_keys(table, exact, runs, is_required=False) if exact else np.full(len(table), NO_RUN)
        if not exact:
            with suppress(InvalidInput):  # the inputs decide, so keys that are unclear only propose nothing
                proposed = _match_keys(table, runs, keys, requested).numbers
        match = _match_inputs(table, runs, inputs, proposed, is_explicit, add)
    if len(inputs) < space.d and not (runs.is_study and is_explicit):
        spare = sorted(set(free) - {*inputs.values(), *(key.column for key in keys)})
        refuse_foreign_inputs(table, spare, inputs, runs, match.numbers)
    return replace(match, inputs=inputs, keys=keys)


def _find_inputs(
    table: Table, runs: RunSet, named: Columns, free: list[int], requested: Indices | None, keys: list[Key]
) -> tuple[Columns, RunSet]:
    """Complete `named` by the columns' values. Return the runs in the same units: the variables', or the cube's."""
    exact = [key.column for key in keys if key.kind == "exact"]
    spare = [column for column in free if column not in exact and not is_bookkeeping(table, column)]
    spare = spare if len(named) < runs.space.d and len(spare) > (not named) and len(runs.numbers) else []
    frames = [runs]
    if runs.unit is not None and (named or spare) and not np.array_equal(runs.unit, runs.points):
        cube = Space.of(None, [Variable(name=name) for name in runs.space.names])
        frames.append(replace(runs, space=cube, points=runs.unit))
    has_fallback = bool(named or keys or _match_positions(table, runs, requested))
    complete_counts = runs.stages if requested is None else [len(requested)]
    is_complete = len(table) > 2 and len(table) in complete_counts and bool(named or not exact)
    for frame in frames if spare or len(frames) > 1 else ():
        points = frame.points if requested is None else frame.get_points(requested)
        search = InputSearch(table, named, spare, frame.space, points)
        columns = search.find(require_evidence=has_fallback, is_complete=is_complete)
        # Beside explicit runs, columns that equal the inputs may be outputs.
        is_echo = bool(exact) and len(columns) < max(runs.space.d, 2)
        is_echo |= requested is not None and search.is_in_order(columns)
        if columns and (named or not is_echo):
            return columns, frame
    return named, runs


def _match_positions(table: Table, runs: RunSet, requested: Indices | None) -> Match | None:
    """Pair by position, if the row count allows. Empty rows are spacing if the others are complete."""
    count = runs.stages[-1]
    if requested is not None:
        return Match(requested, "run") if len(table) == len(requested) else None
    if len(runs.numbers) < count or runs.numbers[-1] > count:  # a removal shifts positions
        return None
    if len(table) == count or (len(table) in runs.stages and len(table.span) < count):
        note = f"These results were taken for the sample's first {len(table):,} rows, which are a whole stage."
        return Match(np.arange(len(table)) + 1, "order", [note] if len(table) < count else [])
    numbers = np.array(table.rows) - table.span.start + 1
    note = "Empty rows were taken for runs without a result. If one is only spacing, remove it."
    return Match(numbers, "order", [note]) if count in (numbers[-1], len(table.span)) else None


def _match_keys(table: Table, runs: RunSet, keys: list[Key], requested: Indices | None) -> Match:
    """By the exact keys, else by counters, else by position."""
    if exact := [key for key in keys if key.kind == "exact"]:
        numbers = merge_exact_keys(table, exact, runs, is_required=True)
        if requested is not None and not np.isin(numbers, requested).all():
            row = int(np.argmin(np.isin(numbers, requested)))
            raise table.error(row, exact[0].column, f"run {numbers[row]} is not among `runs`; leave out `runs`")
        return Match(numbers, "run")
    if match := _match_counters(table, runs, keys, requested):
        return match
    check_order(table, keys, runs, requested)
    if match := _match_positions(table, runs, requested):
        return match

    count = runs.stages[-1] if requested is None else len(requested)
    rows, noun = table.rows, "run" if runs.is_study else "point"
    counts = f"{format_count(len(rows), 'row')} of results for {format_count(count, noun)}"
    where = f"row {rows[count]} is one too many" if len(rows) > count else f"rows {rows[0]} to {rows[-1]}"
    header = f", under the header {listed([repr(name) for name in table.names], 3)}" if any(table.names) else ""
    cause = f"does not say which run each row is, and has {counts} ({where}{header})"
    hint = f"give one row for each, NaN if it failed, or add the column `run` or {listed(runs.space.names, 3)}"
    raise InvalidInput(". ".join([f"{cause}; {hint}", *(note[:-1] for note in table.notes)]), table.field)


def _match_counters(table: Table, runs: RunSet, keys: list[Key], requested: Indices | None) -> Match | None:
    """A named counter outranks an index, and an index that reorders the rows outranks one that counts them."""
    expected, notes = runs.numbers if requested is None else requested, []
    is_stage = len(table) in runs.stages[:-1] and not any((key.values > len(table)).any() for key in keys)
    if is_stage and (stage := _match_positions(table, runs, requested)):
        expected, notes = stage.numbers, stage.warnings
    numbered = {key.column: read_counter(table, key, runs, expected, requested is not None) for key in keys}
    readings = [(key, each) for key in keys if (each := numbered[key.column]) is not None]
    reordering = [reading for reading in readings if not np.array_equal(reading[1], expected)]
    readings = [reading for reading in readings if reading[0].kind == "counter"] or reordering or readings
    if not readings:
        return None
    key, numbers = readings[0]
    for other, other_numbers in readings:
        if not np.array_equal(numbers, other_numbers):
            cause = f"{table.title(key.column)!r} and {table.title(other.column)!r} number the runs differently"
            raise InvalidInput(f"{cause}; keep only the one that follows the order of the runs", table.field)
    if np.array_equal(numbers, expected):  # it only counts the rows, so a key of at least its rank may contradict it
        unread = [each for each in keys if numbered[each.column] is None and key.kind in ("index", each.kind)]
        check_order(table, unread, runs, requested)
    elif not runs.identifiers:  # a thinned table's results usually carry its index
        notes.append(f"Rows were matched by {table.title(key.column)}, not by their order.")
    return Match(numbers, "run", notes)


def _match_inputs(
    table: Table, runs: RunSet, inputs: Columns, proposed: Indices, is_explicit: bool, add: bool
) -> Match:
    """Try the precisions from the strictest, until every row has a run. `proposed` are the runs by key or position."""
    given, first_copies = Coordinates.read(table, inputs, runs.space), np.empty(0, np.intp)
    for precision in (EXACT, ROUNDED, TRUNCATED):
        confirmed = _find_confirmed_rows(given, runs, proposed, precision, is_explicit, add)
        numbers, counts = np.where(confirmed, proposed, NO_RUN), confirmed.astype(np.intp)
        if len(runs.numbers) and not confirmed.all():
            first_copies = first_copies if len(first_copies) else first_twins(runs.points, range(runs.space.d))
            distinct = np.flatnonzero(first_copies == np.arange(len(first_copies)))
            points = runs.points if len(distinct) == len(first_copies) else runs.points[distinct]
            # A run made elsewhere must not pass for a rounding of a nearby run.
            found, indices = given.join(points, FLOAT32 if add and precision != EXACT else precision)
            numbers = np.where(confirmed | (found == 0), numbers, runs.numbers[distinct[indices]])
            counts = np.where(confirmed, 1, found)
        if counts.all():
            break
    if not counts.all() and not add:
        raise _explain_unmatched(table, runs, inputs, given, counts == 0, proposed * is_explicit)
    is_coarse = not (add or confirmed.all() or precision == EXACT)
    if is_coarse:
        probabilities = -np.expm1(-runs.stages[-1] * given.compute_match_probabilities(precision)[~confirmed])
        is_coarse = bool(probabilities.prod() > MAX_COINCIDENCE)
    if is_coarse or counts.max() > 1:
        absent = [repr(name) for j, name in enumerate(runs.space.names) if j not in inputs]
        hint = f"add the column {absent[0]} or `run`" if absent else "keep more digits, or add the column `run`"
        cause = f"the inputs have too few digits or columns to tell which run this is; {hint}"
        raise table.error(int(np.argmax(counts * ~confirmed)), min(inputs.values()), cause)

    match = Match(numbers, "run" if runs.is_study and is_explicit and confirmed.all() else "columns")
    groups: dict[int, list[int]] = {}
    for index in np.flatnonzero(np.bincount(first_copies)[first_copies] > 1).tolist():
        groups.setdefault(int(runs.numbers[first_copies[index]]), []).append(int(runs.numbers[index]))
    match.replicates = {
        row: groups[numbers[row]] for row in np.flatnonzero(np.isin(numbers, [*groups]) & ~confirmed).tolist()
    }
    if (renamed := table.renamings(runs.space.variables, inputs)) and (any(table.names) or table.is_file):
        match.warnings.append(f"These columns hold the inputs, and identify the rows: {listed(renamed)}.")
    return match


def _find_confirmed_rows(
    given: Coordinates, runs: RunSet, proposed: Indices, precision: Precision, is_explicit: bool, add: bool
) -> Mask:
    """Return the rows whose inputs agree with their proposed run: all of them or, for explicit runs, most."""
    is_proposed, confirmed = proposed != NO_RUN, np.zeros(len(proposed), bool)
    if not is_proposed.any():
        return confirmed
    rows = is_proposed | (not add)  # with `add`, new rows may have other digits than the downloaded ones
    given = given if rows.all() else given.select(rows)
    agrees = given.compare_rows(runs.points, np.searchsorted(runs.numbers, proposed[rows]), precision)
    needs_evidence = agrees.any() and precision != EXACT and (add or not is_explicit)
    if not needs_evidence or given.compute_match_probabilities(precision).prod() <= MAX_COINCIDENCE:
        confirmed[rows] = agrees & is_proposed[rows]
    return confirmed & (2 * confirmed.sum() > is_proposed.sum() if is_explicit else confirmed.all())


def _explain_unmatched(
    table: Table, runs: RunSet, inputs: Columns, given: Coordinates, is_unmatched: Mask, proposed: Indices
) -> InvalidInput:
    """Name the first such row, and a cell in it that no run has."""
    row = int(np.argmax(is_unmatched))
    points = runs.get_points(proposed[[row]]) if proposed[row] else runs.points
    matches = {j: np.abs(points[:, j] - given.values[j][row]) <= given.get_tolerance(j, TRUNCATED)[row] for j in inputs}
    column = inputs[min(inputs, key=lambda j: bool(matches[j].any()))]
    subject, hint = "no run", "check that the file is of this study or, for runs made elsewhere, set `add`"
    if not runs.is_study:
        subject, hint = "no point of the sample", "use the sample that they came from (after `extend`, the new one)"
    cause = f"{f'run {proposed[row]} has other inputs, and ' if proposed[row] else ''}{subject} has this row's inputs"
    count = f"unmatched rows: {is_unmatched.sum():,} of {len(table):,}"
    return table.error(row, column, f"{cause} (here {table.cell(row, column)}; {count}); {hint}")
