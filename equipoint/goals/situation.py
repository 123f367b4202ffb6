"""What a study's runs show of one output, worked out only as far as it is asked for."""

import math
from functools import cached_property

import numpy as np

from equipoint.common.arrays import Array
from equipoint.estimation.outputs import Output, outputs_of
from equipoint.estimation.plain import Bounded
from equipoint.estimation.statistics import statistics_without_fit
from equipoint.goals.candidates import Candidate, candidates_for
from equipoint.goals.crashes import Crashes
from equipoint.goals.goal import Goal
from equipoint.goals.jumps import mass_at_jumps
from equipoint.goals.probes import Prober, prober_for
from equipoint.goals.runs import StudyRuns
from equipoint.goals.scouts import Outskirts
from equipoint.goals.sides import signed_distances, tell_only_sides
from equipoint.goals.tail import Tail
from equipoint.surrogates.surrogate import FEWEST_RUNS


class Situation:
    """With no goal, it is that of the mean of the output that fails most."""

    def __init__(self, runs: StudyRuns, goal: Goal | None) -> None:
        self.runs, self.goal = runs, goal or Goal.parse({})
        self.rows = runs.finished if runs.has_results else runs.finished[:0]
        columns = {name: column[self.rows] for name, column in runs.outputs.items()}
        if goal and runs.has_results:
            self.results = columns[goal.output_among(list(columns))]
        else:
            self.results = max(columns.values(), key=lambda column: np.isnan(column).sum(), default=np.empty(0))
        self.output = self._output_of(self.results)

    @cached_property
    def prober(self) -> Prober:
        return prober_for(self.runs.origin)

    @cached_property
    def candidates(self) -> list[Candidate]:
        return candidates_for(self.output, self.output.distinct) if self.output.can_be_fitted else []

    @cached_property
    def tail(self) -> Tail | None:
        """None for a mean, and where there is no fit or no need of one."""
        if self.goal.is_mean or not self.candidates or self.output.chances is not None:
            return None
        goal, output, candidates = self.goal, self.output, self.candidates
        if goal.threshold is not None:
            threshold, ran = output.scaled(goal.threshold), output.coverage.ran
            higher = output.values >= threshold if goal.above is None else output.values > threshold
            if tell_only_sides(output.values, higher, candidates):
                distances = np.full(len(self.rows), np.nan)
                distances[ran] = signed_distances(self.prober.scores(self.runs.points[self.rows[ran]]), higher)
                output = self._output_of(distances)
                goal = goal.model_copy(update={"below" if goal.above is None else "above": 0.0})
                candidates = candidates_for(output, output.distinct) if output.can_be_fitted else []
        return Tail(goal, output, candidates, self.prober) if candidates else None

    @property
    def nearly_flat(self) -> bool:
        """A fit can steer by a few results that stand out from a flat rest, but cannot tell how wrong it is."""
        values = self.output.values[self.output.distinct]
        return len(values) - int(np.unique(values, return_counts=True)[1].max()) < FEWEST_RUNS

    @cached_property
    def outskirts(self) -> Outskirts:
        assert self.tail is not None
        return Outskirts(self.prober, self.tail.tolerable_mass)

    @cached_property
    def crashes(self) -> Crashes:
        crashed = np.isnan(self.results)
        predict = self._predict if crashed.any() and self.candidates else None
        return Crashes(self.runs.points[self.rows], crashed, self.prober.scores, predict)

    @cached_property
    def unseen_mass(self) -> float:
        """Beyond the farthest run that has a result, in the worst direction."""
        return float(self.outskirts.unknown_masses(self.output.coverage.reached).max())

    @cached_property
    def crashed_mass(self) -> float:
        assert self.tail is not None
        probes = self.tail.probes
        return float(probes.weights @ self.crashes.likely(probes.points))

    @cached_property
    def jump_mass(self) -> float:
        assert self.tail is not None
        return mass_at_jumps(self.tail)

    @property
    def crashes_matter(self) -> bool:
        """Whether they could hide more than the goal tolerates."""
        return self.tail is not None and self.crashed_mass > self.tail.tolerable_mass

    @cached_property
    def plain_statistic(self) -> Bounded:
        """The goal's probability or quantile among the even runs, with no bound unless they are a fair sample."""
        goal, output, statistics = self.goal, self.output, statistics_without_fit(self.output)
        if goal.threshold is None:
            estimate, error = statistics.quantile(float(goal.quantile or 0))
        else:
            below, error = statistics.share_below(output.scaled(goal.threshold), inclusive=goal.above is not None)
            estimate = below if goal.above is None else 1 - below
        fair = output.varies and output.even and output.coverage.scattered and not self.crashes.region
        return Bounded(estimate, error if fair or output.chances is not None else math.inf)

    def _output_of(self, results: Array) -> Output:
        return outputs_of(self.runs.as_set(self.rows), {"": results}, self.runs.counted[: len(self.rows)])[0]

    def _predict(self, points: Array) -> Array:
        best, inputs = self.candidates[0], self.output.coverage.design.inputs_at(points)
        return best.values(inputs, best.fit.smoother.predict(inputs, best.fit.coefficients))
