"""Choose a study's next runs: near the threshold of a probability or a quantile, or else as more of the even set."""

import math
from typing import Any

import numpy as np

from equipoint.common.arrays import Array, Mask
from equipoint.common.limits import MAX_RUNS
from equipoint.common.threads import one_blas_thread
from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.estimation.analysis import analyse_columns
from equipoint.estimation.effort import KERNEL_FACTOR, fitting_seconds
from equipoint.estimation.options import EstimateOptions
from equipoint.estimation.twins import first_twins
from equipoint.goals.candidates import Candidate
from equipoint.goals.goal import Goal
from equipoint.goals.probes import PROBES, Probes
from equipoint.goals.runs import NewRuns, StudyRuns
from equipoint.goals.situation import Situation
from equipoint.goals.spreading import spread
from equipoint.goals.tail import Tail
from equipoint.recipes.request import Recipe
from equipoint.surrogates.process import GaussianProcess
from equipoint.surrogates.scales import input_scales
from equipoint.surrogates.surrogate import NEARLY_EXACT
from equipoint.training import Watcher, train
from equipoint.training.job import TrainingJob, prepare

SCOUTING_PERIOD = 4  # one run in so many scouts, until the fit is good enough; then all do
MOST_RETRIES, RETRIED_SHARE = 2, 1 / 4  # in one batch; of the tolerable mass, that crashes must hide to be retried
FILLING_TRIES = 3
FITTINGS, CHOOSING_DRAWS, PROBE_COORDINATE = 2, 6, 2e-7  # what steering costs; the last in seconds
PLAIN_SHARE, PLAIN_NUGGET, PLAIN_RUNS = 0.9, 1e-6, 1_024  # of the process that stands in where none was fitted


def next_runs(
    runs: StudyRuns, goal: Goal | None, n: int, seed: int = 0, device: str = "auto", watcher: Watcher | None = None
) -> NewRuns:
    """Choose n new runs. There are fewer only where the study has used up a finite population.

    They allow for the pending runs, repeat none, and keep away from where runs crash. `seed` settles the chance in
    steering them. `device` and `watcher` are for training, where the even set is extended.
    """
    _check_count(runs, n)
    goal = None if runs.find_goal_error(goal) else goal
    situation = Situation(runs, goal)
    with one_blas_thread():
        if situation.tail and _steering_pays(situation, situation.tail):
            return _filled(situation, _steered(situation, situation.tail, n, seed), n, seed)
        if situation.crashes.region or not _can_extend(runs, n):
            return _filled(situation, runs.points[:0], n, seed)
        learned = _learned_fields(runs, goal)
    extended = train(_extension(runs, n, learned), device, watcher)
    points, unit = extended.points[-n:], extended.unit[-n:]
    if (fresh := _are_fresh(points, runs.points)).all():
        return NewRuns(points, unit, np.ones(n, bool))
    with one_blas_thread():  # an even set of discrete variables repeats its likelier rows
        return _filled(situation, points[fresh], n, seed)


def choosing_work(runs: StudyRuns, goal: Goal | None, n: int) -> float:
    """Estimated seconds on two cores that `next_runs` may take."""
    _check_count(runs, n)
    outputs = 1 if goal and not runs.find_goal_error(goal) else len(runs.outputs)
    done, d, table = len(runs.finished), runs.origin.space.d, runs.origin.data_set
    fitting = FITTINGS * fitting_seconds(done, d, outputs) if runs.has_results else 0.0
    probes = CHOOSING_DRAWS * PROBES + n + (len(table.points) if table else 0)
    probing = probes * d * (PROBE_COORDINATE + KERNEL_FACTOR * min(done, PLAIN_RUNS))
    return fitting + probing + (_extension(runs, n, {}).work if _can_extend(runs, n) else 0.0)


def _check_count(runs: StudyRuns, n: int) -> None:
    if n < 1:
        raise InvalidInput("ask for at least one run", "n")
    if len(runs.points) + n > MAX_RUNS:
        raise LimitExceeded(f"the study would be past the limit of {MAX_RUNS:,} runs; ask for fewer", "n")


def _can_extend(runs: StudyRuns, n: int) -> bool:
    """Whether the space-filling set can grow by `n` rows. Removals may have left it empty."""
    return bool(runs.even.any()) and _rows_left(runs) > n


def _rows_left(runs: StudyRuns) -> float:
    table = runs.origin.data_set
    return len(table.distinct.rows) - int(table.contains(runs.points).sum()) if table else math.inf


def _extension(runs: StudyRuns, n: int, learned: dict[str, Any]) -> TrainingJob:
    parent = runs.as_set(np.flatnonzero(runs.even))
    request = {"extend": parent.id, "n": len(parent.points) + n, **learned}
    return prepare(Recipe.parse(request), parent)


def _learned_fields(runs: StudyRuns, goal: Goal | None) -> dict[str, Any]:
    """Of an extension's recipe: the importance that the results show, and less effort where a fit leaves nothing."""
    if not runs.has_results:
        return {}
    rows, names = runs.finished, [goal.output_among(list(runs.outputs))] if goal else list(runs.outputs)
    columns = {name: runs.outputs[name][rows] for name in names}
    analysis = analyse_columns(runs.as_set(rows), columns, EstimateOptions.parse({"quantiles": []}), runs.counted)
    shares = [each.sensitivity for each in analysis.estimates.results if each.sensitivity]
    if not shares:
        return {}
    exact = len(shares) == len(names) and all(1 - each.r2 <= NEARLY_EXACT for each in shares)
    importance = np.mean([each.importance for each in shares], axis=0).tolist()
    return {"importance": importance, "effort": "quick" if exact and not runs.origin.resolved.untrained else None}


def _steering_pays(situation: Situation, tail: Tail) -> bool:
    """It does not where the even runs alone tell more than the fit, or have yet to reach much of the population."""
    if situation.crashes.region:
        return True
    return situation.output.coverage.reach.allows_bounds and tail.rough(0).error < situation.plain_statistic.error


def _steered(situation: Situation, tail: Tail, n: int, seed: int) -> Array:
    runs, crashes, outskirts, probes = situation.runs, situation.crashes, situation.outskirts, tail.probes
    taken, pending = runs.points, runs.points[runs.pending]

    chosen = taken[:0]
    if len(crashes.suspects) and situation.crashed_mass > RETRIED_SHARE * tail.tolerable_mass:
        others = probes.points[_are_fresh(probes.points, taken)]
        chosen = others[crashes.retries(others, pending)[: min(MOST_RETRIES, math.ceil(n / 2))]]

    estimate, error = tail.rough(0)
    settled = tail.crossed and error <= tail.goal.tolerance * abs(estimate)
    due = n if settled else (len(taken) + n) // SCOUTING_PERIOD - len(taken) // SCOUTING_PERIOD
    looked_at = np.concatenate([situation.output.coverage.reached, pending, chosen])
    allowed = _allowed(situation, outskirts.probes.points, chosen)
    chosen = np.concatenate([chosen, outskirts.scouts(looked_at, allowed, min(due, n - len(chosen)))])
    return _with_spread(situation, chosen, probes.points, tail.doubts(), tail.belief.members, n, seed)


def _filled(situation: Situation, chosen: Array, n: int, seed: int) -> NewRuns:
    """With further runs up to n, over all of the population. None counts as even."""
    prober, parts = situation.prober, math.ceil(2 * n / PROBES)
    for attempt in range(FILLING_TRIES):
        if len(chosen) == n:
            break
        draws = [prober.even(seed + attempt * parts + part) for part in range(parts)]
        probes = Probes.pooled([*draws, prober.outskirts(np.eye(1, prober.space.d), seed + attempt)])
        chosen = _with_spread(situation, chosen, probes.points, probes.weights, [], n, seed)
    return NewRuns.from_elsewhere(situation.runs.origin, chosen)


def _with_spread(
    situation: Situation, chosen: Array, points: Array, doubts: Array, fits: list[Candidate], n: int, seed: int
) -> Array:
    """`chosen`, and then some of the `points`. The first process among `fits` and the candidates spreads them."""
    if len(chosen) == n:
        return chosen
    runs, design = situation.runs, situation.output.coverage.design
    ranked = [each.fit.smoother for each in [*fits, *situation.candidates]]
    process = next((each for each in ranked if isinstance(each, GaussianProcess)), None)
    if process is None:
        inputs = design.inputs_at(runs.points[-PLAIN_RUNS:])
        d, powers = inputs.shape[1], dict(enumerate(axis.smooth_power for axis in design.axes))
        scales = input_scales(inputs, design.axes, powers)
        process = GaussianProcess(inputs, scales, "rough", [PLAIN_SHARE] * d, [math.sqrt(d)] * d, [], PLAIN_NUGGET)
    pending = design.inputs_at(np.concatenate([runs.points[runs.pending], chosen]))
    allowed = _allowed(situation, points, chosen)
    picked = spread(process, design.inputs_at(points), doubts, allowed, pending, n - len(chosen), seed)
    return np.concatenate([chosen, points[picked]])


def _allowed(situation: Situation, points: Array, chosen: Array) -> Mask:
    return _are_fresh(points, np.concatenate([situation.runs.points, chosen])) & ~situation.crashes.likely(points)


def _are_fresh(points: Array, taken: Array) -> Mask:
    """Which points repeat neither a taken one nor an earlier one of their own."""
    rows = np.concatenate([taken, points])
    return (first_twins(rows, range(rows.shape[1])) == np.arange(len(rows)))[len(taken) :]
