"""Analyse all the outputs of one request, sharing what can be shared between them."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from equipoint.common.arrays import Array, Indices, Mask
from equipoint.common.text import listed
from equipoint.common.threads import one_blas_thread
from equipoint.estimation import sensitivity
from equipoint.estimation.answers import Answer
from equipoint.estimation.clouds import Cloud
from equipoint.estimation.coverage import Coverage
from equipoint.estimation.effort import Budget, budget_for
from equipoint.estimation.fitted import FittedDistribution
from equipoint.estimation.models import Models, OutputModel
from equipoint.estimation.options import EstimateOptions
from equipoint.estimation.outputs import Output, outputs_of
from equipoint.estimation.population.clouds import PopulationCloud
from equipoint.estimation.population.coverage import PopulationCoverage
from equipoint.estimation.population.design import PopulationDesign
from equipoint.estimation.population.fitted import PopulationDistribution
from equipoint.estimation.population.shares import PopulationShares
from equipoint.estimation.results import Estimate, Estimates, Sensitivity
from equipoint.estimation.statistics import FittedStatistics, Statistics, statistics_without_fit
from equipoint.recipes.point_set import PointSet
from equipoint.surrogates.fitting import fit_candidates, refit_candidates
from equipoint.surrogates.smoothers import Smoother
from equipoint.surrogates.surrogate import Fit, Runs, Surrogate

SIMILAR = 0.97  # outputs of a series that correlate this well need no second shape
COMPARED_RUNS = 2_048
OUTPUTS_AT_ONCE = 128
# The probes' own error need only lie well below the fit's. Past each share of unexplained variance, half as many do.
HALVING_ERRORS = (1e-5, 1e-3)
MISLED = 2.0  # runs outside a region that make a fit miss by so many times more inside it are set aside
NO_MISS = 1e-9  # of the largest result
MINOR_WEIGHT = 0.2  # a fit that weighs less gets fewer probes
FEWEST_PROBES, SENSITIVITY_SHARE = 2**11, 8


class Analysis(NamedTuple):
    estimates: Estimates
    models: Models


class _Finding(NamedTuple):
    estimate: Estimate
    model: OutputModel
    notes: list[str]


def analyse_columns(
    sample: PointSet, results: dict[str, Array], options: EstimateOptions, counted: Mask | None = None
) -> Analysis:
    """From a column for each output, in the order of the points, with NaN where a run failed.

    Rows that are not `counted` inform the fits, and are left out of the plain statistics and the checks of evenness.
    So are rows outside the sample's population.
    """
    options = options.resolve_names(list(results))
    counted = np.ones(len(sample.points), bool) if counted is None else counted
    with one_blas_thread():
        analyst = _Analyst(sample, results, options, counted)
        findings = analyst.findings()
    concerned: dict[str, list[str]] = defaultdict(list)
    for finding in findings:
        for note in finding.notes:
            concerned[note].append(finding.estimate.name)
    warnings = [f"{listed(names, 5)}: {note}." for note, names in concerned.items()]
    estimates = Estimates(results=[each.estimate for each in findings], matched_by="run", warnings=warnings)
    return Analysis(estimates, Models.of(sample.recipe, [each.model for each in findings], analyst.design))


class _Analyst:
    def __init__(self, sample: PointSet, results: dict[str, Array], options: EstimateOptions, counted: Mask) -> None:
        self.sample, self.results, self.options = sample, results, options
        self.outputs = outputs_of(sample, results, counted)
        self.design = self.outputs[0].coverage.design
        self._population_shares = PopulationShares(self.design) if isinstance(self.design, PopulationDesign) else None
        self._run_inputs: dict[tuple[Coverage, int], tuple[Indices, Array]] = {}

    def findings(self) -> list[_Finding]:
        fitted = [output for output in self.outputs if output.can_be_fitted]
        patterns = len({output.coverage for output in fitted})
        budget = budget_for(len(self.sample.points), self.sample.space.d, len(fitted), patterns) if fitted else None
        found: dict[str, _Finding] = {}
        if budget:
            for leader, followers in self._families(fitted, budget.shapes).items():
                found |= {finding.estimate.name: finding for finding in self._of_family(leader, followers, budget)}
        return [found.get(each.name) or self._finding(each, statistics_without_fit(each)) for each in self.outputs]

    def _families(self, outputs: list[Output], most: int) -> dict[Output, list[Output]]:
        """Leaders, which choose their own fits, each with the outputs that borrow those. The least alike lead."""
        if len(outputs) <= most:
            return {output: [] for output in outputs}
        columns = np.array([self.results[output.name][:COMPARED_RUNS] / output.size for output in outputs])
        means = np.array([output.values.mean() for output in outputs])
        columns = np.nan_to_num(columns - means[:, None])
        columns /= np.linalg.norm(columns, axis=1, keepdims=True) + np.finfo(float).tiny
        likeness = np.abs(columns @ columns.T)
        leaders = [int(likeness.sum(axis=1).argmax())]
        while len(leaders) < most and likeness[leaders].max(axis=0).min() < SIMILAR:
            # The output that would most improve how well all are represented.
            gains = np.maximum(likeness, likeness[leaders].max(axis=0)).sum(axis=1)
            gains[leaders] = -1
            leaders.append(int(gains.argmax()))
        families: dict[Output, list[Output]] = {outputs[leader]: [] for leader in leaders}
        for place, nearest in enumerate(likeness[leaders].argmax(axis=0)):
            if place not in leaders:
                families[outputs[leaders[nearest]]].append(outputs[place])
        return families

    def _of_family(self, leader: Output, followers: list[Output], budget: Budget) -> Iterator[_Finding]:
        candidates = self._candidates(leader, budget)
        if leader.coverage.outside and (inner := leader.inside_only()).can_be_fitted:
            # A model may break down outside its constraints, which is often why it has them.
            without = self._candidates(inner, budget)
            if MISLED * self._misses(inner, without) + NO_MISS * inner.size < self._misses(leader, candidates):
                leader, candidates = inner, without
                followers = [alone if (alone := each.inside_only()).can_be_fitted else each for each in followers]
        runs = candidates[0].runs
        # A chaos's terms and a process's ridges may suit the leader alone, so the followers get the best of each kind.
        worst_first = sorted(candidates, key=lambda fit: -fit.mean_square_error)
        by_kind = {(type(fit.smoother), fit.smoother.separable): fit for fit in worst_first}

        by_runs: dict[int, list[tuple[Output, Runs]]] = {id(runs.inputs): []}
        for output in followers:
            their_runs = self._runs(output, budget)
            by_runs.setdefault(id(their_runs.inputs), []).append((output, their_runs))
        for key, members in by_runs.items():
            fits = {leader: candidates} if key == id(runs.inputs) else {}
            if members:
                models = [(_lent(fit, members[0][1].inputs, budget), fit.output) for fit in by_kind.values()]
                fits |= {output: refit_candidates(models, each) for output, each in members}
            clouds: dict[Smoother, Cloud] = {}
            remaining = iter(fits.items())
            while batch := dict(islice(remaining, OUTPUTS_AT_ONCE)):
                yield from self._of_candidates(batch, clouds, budget)

    def _candidates(self, output: Output, budget: Budget) -> list[Fit]:
        runs = self._runs(output, budget)
        return fit_candidates(runs, self.design.axes_over(runs.inputs), budget.effort)

    def _misses(self, output: Output, candidates: list[Fit]) -> float:
        """The root-mean-square error at the runs inside the population, each left out in turn."""
        surrogate, (places, _) = Surrogate.blending(candidates), self._run_inputs[output.coverage, len(output.distinct)]
        inside = output.coverage.inside[output.coverage.ran[places]]
        misses = (surrogate.runs.values - surrogate.unseen)[inside]
        return output.size * float(np.linalg.norm(misses)) / math.sqrt(max(len(misses), 1))

    def _runs(self, output: Output, budget: Budget) -> Runs:
        """In a random order. Outputs with the same runs get the very same array of inputs."""
        key = output.coverage, len(output.distinct)
        if key not in self._run_inputs:
            places = np.random.default_rng(0).permutation(output.distinct)[: budget.runs]
            self._run_inputs[key] = places, output.coverage.inputs(output.coverage.ran[places])
        places, inputs = self._run_inputs[key]
        return Runs(inputs, output.values[places])

    def _of_candidates(
        self, candidates: dict[Output, list[Fit]], clouds: dict[Smoother, Cloud], budget: Budget
    ) -> Iterator[_Finding]:
        surrogates = {output: Surrogate.blending(fits) for output, fits in candidates.items()}
        least_unexplained = min(surrogate.unexplained for surrogate in surrogates.values())
        probes = max(FEWEST_PROBES, budget.probes >> int(np.searchsorted(HALVING_ERRORS, least_unexplained)))
        integrable = {output: each for output, each in surrogates.items() if not output.coverage.outlier_columns}
        shares = self._sensitivities(integrable, max(FEWEST_PROBES // 2, probes // SENSITIVITY_SHARE))
        for output, surrogate in surrogates.items():
            if output.chances is not None or output not in integrable:
                yield self._finding(output, statistics_without_fit(output), surrogate, shares.get(output))
                continue
            ranked = np.argsort(-np.array(shares[output].importance), kind="stable").tolist()
            for fit, weight in zip(surrogate.fits, surrogate.weights, strict=True):
                if fit.smoother not in clouds:
                    count = probes if weight >= MINOR_WEIGHT else max(FEWEST_PROBES, probes // 4)
                    clouds[fit.smoother] = self._cloud(fit.smoother, ranked, count, list(surrogates.values()))
            distributions = [_distribution(fit, clouds[fit.smoother], output) for fit in surrogate.fits]
            statistics = FittedStatistics(output, surrogate, distributions)
            others = [fit for fit in candidates[output] if fit not in statistics.exploding]
            if statistics.exploding and others:
                yield from self._of_candidates({output: others}, clouds, budget)
            else:
                yield self._finding(output, statistics, surrogate, shares[output])

    def _cloud(self, smoother: Smoother, ranked: list[int], probes: int, users: list[Surrogate]) -> Cloud:
        if isinstance(self.design, PopulationDesign):
            return PopulationCloud(self.design, smoother, probes, users, len(self.outputs))
        return Cloud(self.design, smoother, ranked, probes)

    def _sensitivities(self, surrogates: dict[Output, Surrogate], probes: int) -> dict[Output, Sensitivity]:
        """From each output's best fit."""
        by_smoother: dict[Smoother, list[Output]] = defaultdict(list)
        for output, surrogate in surrogates.items():
            by_smoother[surrogate.fits[0].smoother].append(output)
        shares, names = {}, self.sample.space.names
        for outputs in by_smoother.values():
            fits = [surrogates[output].fits[0] for output in outputs]
            if self._population_shares:
                variances = self._population_shares.variances_of(fits)
            else:
                variances = sensitivity.variances_of(fits, self.design, probes)
            for place, output in enumerate(outputs):
                bounded = output.coverage.reach.allows_bounds
                shares[output] = sensitivity.shares_of(variances, place, surrogates[output], names, bounded)
        return shares

    def _finding(
        self,
        output: Output,
        statistics: Statistics,
        surrogate: Surrogate | None = None,
        shares: Sensitivity | None = None,
    ) -> _Finding:
        answer = Answer(output, statistics, surrogate, self.options)
        estimate = answer.estimate()
        estimate.sensitivity = sensitivity.within_spread(shares, estimate.spread) if shares else None
        curve = output.size * statistics.curve() if len(output.values) else np.empty(0)
        model = OutputModel(
            output.name, output.size * output.plain_values, curve, surrogate, output.size, answer.bounded
        )
        return _Finding(estimate, model, answer.notes)


def _distribution(fit: Fit, cloud: Cloud, output: Output) -> FittedDistribution:
    if isinstance(cloud, PopulationCloud) and isinstance(coverage := output.coverage, PopulationCoverage):
        known = coverage.known(output.distinct)
        return PopulationDistribution(fit, cloud, coverage.numbers[known], output.values[known])
    return FittedDistribution(fit, cloud)


def _lent(fit: Fit, inputs: Array, budget: Budget) -> Smoother:
    """A fit's smoother, through the first of these inputs."""
    if inputs is fit.runs.inputs and fit.takes_first_runs:
        return fit.smoother
    return fit.smoother.through(inputs[: budget.effort.process_runs or budget.effort.chaos_runs])
