"""Studies with a goal: how close they come, whether they stop when they should, and what choosing costs.

    python -m benchmarks.goals [FIGURE ...] [--problems public | fresh | tuning] [--seeds 3] [--cache FILE]

A study starts from 24 trained points and grows in batches of 8. Errors are root-mean-square over the seeds.
`benchmarks.goals_problems` says which problems the method has been tuned on. Needs UQTestFuns, from the `peers` extra.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

import equipoint
from benchmarks import goals_awkward, goals_problems, held_out_models, judge_answers, jump_models, skewed_models
from benchmarks.goals_awkward import Setting
from benchmarks.goals_problems import Problem
from benchmarks.judge_answers import Model, model_named, seconds
from equipoint.estimation import EstimateOptions
from equipoint.goals import Goal, StudyRuns
from equipoint.goals.assessment import assess, progress_of
from equipoint.goals.choosing import next_runs

FIRST_RUNS, BATCH, RUNS, MOST_RUNS = 24, 8, 100, 124
SIZES = [*range(FIRST_RUNS, RUNS, BATCH), *range(RUNS, MOST_RUNS + 1, BATCH)]
RAREST, COMMONEST = 1e-5, 1e-2
MEAN_FLOOR = judge_answers.FLOORS[0]
REFERENCES = Path(__file__).parent / "data/peer_errors.json"
FIRST_SEED, FIRST_TUNING_SEED = 1_000, 100


class Case(NamedTuple):
    name: str
    model: Model | Setting
    goal: Goal
    truth: float
    judged_at: int = 0  # the study goes on to so many runs, even if its goal is met

    @classmethod
    def of(cls, problem: Problem) -> "Case":
        goal, truth = Goal(below=problem.truth["threshold"]), problem.truth["probability"]
        return cls(problem.name, problem.model, goal, truth, RUNS if RAREST <= truth <= COMMONEST else 0)


class Trials:
    """Runs each trial once for each seed. With a file, a benchmark that was stopped carries on."""

    def __init__(self, seeds: range, file: Path | None) -> None:
        self.seeds, self.file = seeds, file
        self.known = json.loads(file.read_text()) if file and file.exists() else {}

    def of(self, trial: Callable, case: Case, *more: int) -> list:
        outcomes = []
        for seed in self.seeds:
            key = "; ".join(map(str, [trial.__name__, case.name, case.goal.describe(), *more, seed]))
            if key not in self.known:
                self.known[key] = trial(case, seed, *more)
                if self.file:
                    self.file.write_text(json.dumps(self.known))
            outcomes.append(self.known[key])
        return outcomes


def growing(model: Model | Setting, goal: Goal | None, seed: int, sizes: list[int]) -> Iterator[StudyRuns]:
    """The study at each of these numbers of runs, with all their results."""
    start = model.start if isinstance(model, Setting) else partial(equipoint.sample, **model.recipe)
    runs = StudyRuns.starting(start(n=sizes[0], seed=seed))
    for size in sizes:
        if size > len(runs.points):
            runs = runs.with_runs(next_runs(runs, goal, size - len(runs.points), seed))
        rows = np.flatnonzero(runs.pending)
        runs = runs.with_results(rows, {"y": np.ravel(model.function(runs.points[rows]))})
        yield runs


def study(case: Case, seed: int) -> dict:
    """Its progress after each batch until it first says that its goal is met, and what it shows at `judged_at`."""
    looks, met, outcome = [], False, {}
    for runs in growing(case.model, case.goal, seed, SIZES):
        n = len(runs.points)
        if n == case.judged_at:
            outcome = _judged(case, runs)
        if not met:
            progress = progress_of(runs, case.goal)
            looks.append({"runs": n, **progress.model_dump(mode="json")})
            met = progress.met
        if met and n >= case.judged_at:
            break
    return {"looks": looks, **outcome}


def _judged(case: Case, runs: StudyRuns) -> dict:
    """The goal's estimate, and whether the bounds on the mean, the sd and the 0.95 quantile hold."""
    estimates, _, progress = assess(runs, case.goal, EstimateOptions(quantiles=[0.95]))
    [result], known = estimates.results, case.model.reference
    triples = zip((result, result.spread, *result.quantiles), ("mean", "sd", "q95"), judge_answers.FLOORS, strict=False)
    held = [
        None if each.error is None else bool(abs(each.estimate - known[name]) <= max(each.error, floor * known["sd"]))
        for each, name, floor in triples
    ]
    return {"estimate": progress.estimate, "others_held": held}


def even_set(case: Case, seed: int) -> list[float]:
    """The probability from one trained set: by `estimate`, and by the goal's own estimator."""
    [runs] = growing(case.model, None, seed, [case.judged_at])
    [ordinary] = assess(runs, None, EstimateOptions(below=[case.goal.below])).estimates.results[0].below
    return [ordinary.estimate, progress_of(runs, case.goal).estimate]


def grown_mean(case: Case, seed: int, total: int, batches: int) -> float:
    *_, runs = growing(case.model, case.goal, seed, [total * (batch + 1) // batches for batch in range(batches)])
    return progress_of(runs, case.goal).estimate


def rms(errors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(np.square(errors), axis=0))


def print_heading(*titles: str) -> None:
    print("\n|", " | ".join(titles), "|\n" + "| --- " * len(titles) + "|")


def probabilities(cases: list[Case], trials: Trials) -> None:
    rows, held = [], []
    print_heading("problem", "d", "truth", "error", "worst", "no goal", "gain", "no goal, aimed probes")
    for case in filter(lambda each: each.judged_at, cases):
        studies = trials.of(study, case)
        held += [each["others_held"] for each in studies]
        estimates = np.column_stack([[each["estimate"] for each in studies], trials.of(even_set, case)])
        errors = np.abs(estimates / case.truth - 1)
        ours, ordinary, aimed = rms(errors)
        rows.append((ours, ordinary / ours, aimed / ours))
        cells = f"{ours:.2%} | {errors[:, 0].max():.2%} | {ordinary:.1%} | {ordinary / ours:.1f} | {aimed:.2%}"
        print(f"| {case.name} | {len(case.model.marginals)} | {case.truth:.1e} | {cells} |", flush=True)
    errors, gains, aimed_gains = np.transpose(rows)
    print(f"\nWithin 5% on {np.sum(errors <= 0.05)} of {len(rows)}. A gain of 10 on {np.sum(gains >= 10)}.")
    print(f"Geometric mean of the gains: {stats.gmean(gains):.1f}; over aimed probes: {stats.gmean(aimed_gains):.1f}.")
    for name, each in zip(("mean", "sd", "0.95 quantile"), zip(*held, strict=True), strict=True):
        print(f"Bounds on the {name}: {each.count(True)} held, {each.count(False)} missed, {each.count(None)} absent.")


def stopping(title: str, cases: list[Case], trials: Trials) -> None:
    print_heading(title, "met", "right", "median runs", "bounds that held", "last error")
    everything = []
    for case in cases:
        studies = [(case, each["looks"]) for each in trials.of(study, case)]
        everything += studies
        last_error = rms([looks[-1]["estimate"] / case.truth - 1 for _, looks in studies])
        print(f"| {case.name} | {_stop_cells(studies)} | {last_error:.1%} |", flush=True)
    print(f"| all | {_stop_cells(everything)} | |")


def _stop_cells(studies: list[tuple[Case, list[dict]]]) -> str:
    stops = [(case, looks[-1]) for case, looks in studies if looks[-1]["met"]]
    right = sum(abs(stop["estimate"] / case.truth - 1) <= case.goal.tolerance for case, stop in stops)
    median = f"{np.median([stop['runs'] for _, stop in stops]):.0f}" if stops else ""
    bounded = [(case, look) for case, looks in studies for look in looks if look["error"] is not None]
    held = sum(abs(look["estimate"] - case.truth) <= look["error"] for case, look in bounded)
    return f"{len(stops)} of {len(studies)} | {right} | {median} | {held} of {len(bounded)}"


def _reference(name: str) -> dict[str, float]:
    """From 2^21 Sobol' points, as `judge_answers` keeps them."""
    known = json.loads(REFERENCES.read_text())[f"{name} 128 6"]
    return {"mean": known["truth"][0], "sd": known["truth"][1], "q99": known["threshold"]}


def batches(cases: list[Case], trials: Trials) -> None:
    totals, ratios = (64, 128), []
    print_heading("error of four batches over one set", *(f"n = {total}" for total in totals))
    for case in cases:
        ratios.append([])
        for total in totals:
            means = np.column_stack([trials.of(grown_mean, case, total, count) for count in (4, 1)])
            grown, whole = np.maximum(rms(means - case.truth), MEAN_FLOOR * _reference(case.name)["sd"])
            ratios[-1].append(grown / whole)
        print(f"| {case.name} |", *(f"{ratio:.2f} |" for ratio in ratios[-1]), flush=True)
    print("| geometric mean |", *(f"{ratio:.2f} |" for ratio in stats.gmean(ratios)))


def timings(n: int) -> None:
    """CPU time on one thread."""
    normal = [goals_problems.NORMAL] * 10
    models = [
        model_named("WingWeight"),
        model_named("Friedman10D"),
        Model("two modes", lambda x: np.maximum(x[:, :5].sum(axis=1), np.exp(x[:, 5:].sum(axis=1) / 4)), normal),
        Model("a plane", lambda x: x.sum(axis=1), normal),
    ]
    print_heading(f"n = {n}", "estimate, s", "mean", "probability", "quantile")
    for model in models:
        [runs] = growing(model, None, 0, [n])
        values = runs.outputs["y"]
        estimating = seconds(runs.origin.estimate, values)
        goals = [Goal(), Goal(above=float(values.max())), Goal(quantile=0.999)]
        ratios = [seconds(next_runs, runs, goal, BATCH) / estimating for goal in goals]
        print(f"| {model.name} | {estimating:.2f} |", *(f"{ratio:.1f} |" for ratio in ratios), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "figures", nargs="*", help="probabilities, stopping, means, skewed, jumps, quantiles, awkward, batches or time"
    )
    parser.add_argument("--problems", choices=goals_problems.SETS, default="public")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cache", type=Path, help="keeps each study's outcome; delete it when the method changes")
    parser.add_argument("-n", type=int, default=200, help="the runs that a study has when choosing is timed")
    args = parser.parse_args()
    if args.problems == "tuning":
        names, first = [*judge_answers.FIXED, *judge_answers.ANY_DIMENSION], FIRST_TUNING_SEED
        families, jumping = skewed_models.TUNING, jump_models.TUNING
    else:
        names, first = [*held_out_models.PUBLIC, *held_out_models.OWN], FIRST_SEED
        families, jumping = skewed_models.FRESH, jump_models.FRESH
    trials = Trials(range(first, first + args.seeds), args.cache)
    problems = [Case.of(problem) for problem in goals_problems.SETS[args.problems]]

    def cases(goal: Goal, statistic: str) -> list[Case]:
        return [Case(name, model_named(name), goal, _reference(name)[statistic]) for name in names]

    def skewed_cases() -> list[Case]:
        models = skewed_models.models(families)
        return [Case(model.name, model, Goal(tolerance=0.01), model.reference["mean"]) for model in models]

    def jumps() -> None:
        models = jump_models.models(jumping)
        chances = [Case(model.name, model, Goal(above=model.reference["q99"]), 0.01) for model in models]
        stopping("a jump, probability to 5%", chances, trials)
        goal = Goal(quantile=0.99, tolerance=0.01)
        quantiles = [Case(model.name, model, goal, model.reference["q99"]) for model in models]
        stopping("a jump, 0.99 quantile to 1%", quantiles, trials)

    figures = {
        "probabilities": lambda: probabilities(problems, trials),
        "stopping": lambda: stopping("probability to 5%", problems, trials),
        "means": lambda: stopping("mean to 1%", cases(Goal(tolerance=0.01), "mean"), trials),
        "skewed": lambda: stopping("skewed mean to 1%", skewed_cases(), trials),
        "jumps": jumps,
        "quantiles": lambda: stopping("0.99 quantile to 1%", cases(Goal(quantile=0.99, tolerance=0.01), "q99"), trials),
        "awkward": lambda: stopping("awkward case", [Case(*each) for each in goals_awkward.cases()], trials),
        "batches": lambda: batches(cases(Goal(), "mean"), trials),
        "time": lambda: timings(args.n),
    }
    for name in args.figures or figures:
        figures[name]()


if __name__ == "__main__":
    main()
