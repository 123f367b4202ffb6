"""The one training loop, whatever moves the points: stages, their phases, and the legs of each phase.

A leg is a run of steps between checkpoints. A resumed job walks through the same legs, and skips those that are done.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np

from equipoint.common.arrays import Array, Tensor, like, to_host
from equipoint.energy.backends.devices import Device
from equipoint.energy.terms import Energy
from equipoint.errors import TrainingFailed
from equipoint.recipes.point_set import was_moved
from equipoint.recipes.resolved import ResolvedRecipe
from equipoint.training import costs, plan
from equipoint.training.cube_objectives import guarded_gap
from equipoint.training.large_stages import train_large_stage
from equipoint.training.movers import Mover, mover_for
from equipoint.training.objectives import Objectives, objectives_for
from equipoint.training.phases import ExactPhase, FillingPhase, LastResortPhase, LevellingPhase, Phase
from equipoint.training.plan import LargeStage, Stage
from equipoint.training.progress import Progress
from equipoint.training.state import SNAPSHOT_ROWS

NEARLY_EXACT = 1e-9
PLACES_TRIED = 128
SPARE_GAP = 1.2  # times the least gap


@dataclass
class _RunningStage:
    stage: Stage
    start: Tensor
    moving: Array  # (d, rows): a view of the state's rows
    frozen: Array  # (d, rows): those that it is trained against
    objectives: Objectives  # with these rows frozen

    @cached_property
    def start_energy(self) -> float:
        return self.objectives.own_energy(self.start)

    def whole(self) -> Array:
        return np.concatenate([self.frozen, self.moving], axis=1)


class Training:
    """Trains `progress.state.rows` in place, all but the first `frozen`. `function` is that of an `anchor`."""

    def __init__(
        self,
        recipe: ResolvedRecipe,
        frozen: int,
        progress: Progress,
        device: Device,
        function: Callable[[Array], Array] | None = None,
    ) -> None:
        self.recipe, self.domain, self.frozen, self.device = recipe, recipe.domain, frozen, device
        self.progress, self.state = progress, progress.state
        self.stages = [plan.stage(recipe, *rows) for rows in plan.stage_rows(recipe, frozen)]
        paired = [stage for stage in self.stages if isinstance(stage, Stage)]
        self.planned_steps = sum(phase.steps for stage in paired for phase in stage.phases)
        self.new_objectives = partial(objectives_for, recipe, device, function)
        self.objectives = self.new_objectives()
        self.legs_passed = 0

    def run(self, inputs: Array) -> None:
        """`inputs` is (n, d)."""
        if not self.state.snapshots:
            self.state.snapshot(self.progress.corner())
        for stage in self.stages:
            self._run(stage, inputs)
        # Each stage beats its own start, yet very small groups can paint the whole into a corner.
        all_paired = all(isinstance(stage, Stage) for stage in self.stages)
        in_small_groups = len(self.stages) > 1 and self.recipe.adaptive is not True
        at_risk = in_small_groups and all_paired and not self.recipe.bare
        if at_risk and (self._next_leg_is_done() or self._loses_to(inputs)):
            self.objectives = self.new_objectives()
            self._run(plan.stage(self.recipe, self.frozen, self.recipe.n), inputs)
        self.state.snapshot(self.progress.corner())

    def _next_leg_is_done(self) -> bool:
        return self.state.legs > self.legs_passed

    def _loses_to(self, inputs: Array) -> bool:
        start = self.state.rows.copy()
        start[:, self.frozen :] = self.domain.movable(inputs[self.frozen :], self.recipe.seed).T
        whole = self.new_objectives()
        return whole.own_energy(self.device.put(self.state.rows)) > whole.own_energy(self.device.put(start))

    def _run(self, stage: Stage | LargeStage, inputs: Array) -> None:
        work_after = self.progress.done + costs.stage_seconds(self.recipe, stage)
        if isinstance(stage, Stage):
            self._run_stage(stage, inputs)
        else:
            self._run_large_stage(stage, inputs)
        self.progress.done = max(self.progress.done, work_after)

    def _begins_with_imports(self, inputs: Array) -> bool:
        """Imported rows come first, and are their own input."""
        return not was_moved(self.state.rows[:, 0], inputs[0])

    def _run_large_stage(self, stage: LargeStage, inputs: Array) -> None:
        """It is one leg."""
        state, skipped = self.state, self._next_leg_is_done()
        self.legs_passed += 1
        if not skipped:
            # Untrained rows are their own input too, but they have strata to lose.
            from_sobol = not was_moved(inputs[0], self.domain.start("sobol", 1, self.recipe.seed)[0])
            rows, imported = state.rows[:, : stage.end], self._begins_with_imports(inputs) and not from_sobol
            state.trained |= train_large_stage(stage, self.recipe, rows, imported, self.progress, self.device)
            state.legs = self.legs_passed
            self.progress.checkpoint_if_due()

    def _run_stage(self, stage: Stage, inputs: Array) -> None:
        rows = self.state.rows[:, : stage.end]
        frozen, moving, start = rows[:, : stage.first], rows[:, stage.first :], self._start(stage, inputs)
        if not self._next_leg_is_done():
            moving[:] = start
        objectives, phases = self.objectives, stage.phases
        objectives.begin_stage(frozen, stage.moving)

        if stage.first and not (self.recipe.bare or self.recipe.for_a_model):
            counted = self.domain.rows_that_count(frozen, stage.moving, self._begins_with_imports(inputs))
            if counted is not None:
                phases = plan.filling(self.recipe, stage)
            if counted is not None and len(counted) < stage.first:
                frozen, objectives = frozen[:, counted], self.new_objectives()
                objectives.begin_stage(frozen, stage.moving)

        running = _RunningStage(stage, self.device.put(start), moving, frozen, objectives)
        if stage.moving == 1 and isinstance(phases[0], FillingPhase) and not self._next_leg_is_done():
            moving[:] = self._best_place(phases[0], running)
        for phase in phases + plan.last_resort(self.recipe):
            if isinstance(phase, ExactPhase):  # parting rows later would undo its work
                self._part(stage, SPARE_GAP)
            self._run_phase(phase, running)
        self._part(stage)

    def _part(self, stage: Stage, gaps: float = 1.0) -> None:
        if not self._next_leg_is_done():
            rows, gap = self.state.rows[:, : stage.end], gaps * self.domain.least_gap(stage.end)
            rows[:] = self.domain.parted(rows.T, stage.first, gap, self.recipe.seed).T

    def _best_place(self, phase: Phase, running: _RunningStage) -> Array:
        """For a lone row, which could not pass its neighbours on the way there."""
        earlier = self.device.put(self.state.rows[:, : running.stage.first])
        energy = running.objectives.of(phase, running.start, running.start, earlier)
        places = self.domain.start("sobol", PLACES_TRIED, self.recipe.seed + running.stage.first)[:, :, None]
        return min(places, key=lambda place: energy(self.device.put(place))[0])

    def _start(self, stage: Stage, inputs: Array) -> Array:
        """The stage's input as (d, rows), clear of earlier rows and of the stiff term that keeps rows apart."""
        start = self.domain.movable(inputs[stage.first : stage.end], self.recipe.seed)
        gap = (
            self.domain.least_gap(stage.end) if self.recipe.cloud else guarded_gap(self.recipe, stage.end, stage.moving)
        )
        if gap is not None:
            whole = np.concatenate([self.state.rows[:, : stage.first].T, start])
            start = self.domain.parted(whole, stage.first, gap, self.recipe.seed)[stage.first :]
        return start.T

    def _run_phase(self, phase: Phase, running: _RunningStage) -> None:
        stage, state = running.stage, self.state
        length = costs.leg_steps(self.recipe, stage, phase)
        legs = [range(first, min(first + length, phase.steps)) for first in range(0, phase.steps, length)]
        planned = not isinstance(phase, LastResortPhase)
        step_work = costs.phase_seconds(self.recipe, stage, phase) / phase.steps if planned else 0.0

        skipped = len(legs) if self._is_needless(phase, running) else max(0, state.legs - self.legs_passed)
        self.legs_passed += len(legs[:skipped])
        self.progress.done += step_work * sum(map(len, legs[:skipped]))
        if not legs[skipped:]:
            return

        earlier = state.rows[:, : stage.first]
        energy = running.objectives.of(phase, running.start, self.device.put(running.moving), self.device.put(earlier))
        mover = mover_for(phase, self.recipe, energy, running.frozen, running.moving, earlier, self.device)
        for leg in legs[skipped:]:
            parameters = like(state.parameters, mover.initial) if leg.start else mover.initial
            parameters = self._run_leg(mover, parameters, leg, stage, step_work)
            if leg is legs[-1]:
                state.parameters = np.empty(0)
                self._keep_if_better(to_host(mover.points(parameters)), phase, energy, running)
            else:
                state.parameters = to_host(parameters)
            state.legs = self.legs_passed = self.legs_passed + 1
            self.progress.checkpoint_if_due()

    def _is_needless(self, phase: Phase, running: _RunningStage) -> bool:
        if isinstance(phase, LevellingPhase):
            return self.recipe.cube.is_level(running.whole())
        return isinstance(phase, LastResortPhase) and was_moved(running.moving, to_host(running.start))

    def _run_leg(self, mover: Mover, parameters: Tensor, leg: range, stage: Stage, step_work: float) -> Tensor:
        state = self.state
        work_after = self.progress.done + step_work * len(leg)  # an optimiser may stop early

        def corner(parameters: Tensor) -> Array:
            return self.progress.corner(stage.first, to_host(mover.points(parameters)[:, :SNAPSHOT_ROWS]))

        for reached, energy in islice(mover.descend(parameters, leg), len(leg)):
            if not math.isfinite(energy):
                raise TrainingFailed(f"the energy became {energy} at step {state.steps}; try other parameters")
            parameters = reached
            if state.energy_due():
                state.note(self.objectives.reported(self.device.put(to_host(mover.points(parameters)))))
            state.steps += 1
            if state.snapshot_due(self.planned_steps):
                state.snapshot(corner(parameters))
            self.progress.advance(step_work, partial(corner, parameters))
        self.progress.done = work_after
        return parameters

    def _keep_if_better(self, reached: Array, phase: Phase, energy: Energy, running: _RunningStage) -> None:
        """A phase is dropped if it cannot keep its exact moments, or if other terms raised the potential's energy."""
        if not (self.recipe.bare or isinstance(phase, FillingPhase)):
            x, objectives = self.device.put(reached), running.objectives
            if isinstance(phase, ExactPhase) and (energy(x)[0] > NEARLY_EXACT or self._crowds(reached, running.stage)):
                return
            if objectives.own_energy(x) > running.start_energy + objectives.rounding:
                return
        self.state.trained |= was_moved(reached, running.moving)
        running.moving[:] = reached

    def _crowds(self, reached: Array, stage: Stage) -> bool:
        """Whether these moving rows would have to be parted."""
        rows = np.concatenate([self.state.rows[:, : stage.first], reached], axis=1).T
        return was_moved(self.domain.parted(rows, stage.first, self.domain.least_gap(stage.end), 0), rows)
