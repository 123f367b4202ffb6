"""How often `estimate`'s 95% bounds hold, and how wide they are, for the mean, spread, a quantile and a probability.

python -m benchmarks.estimate [--seed 2718]
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

import equipoint
from benchmarks.integrands import FAMILIES, IMPORTANCE, OF_NORMALS, draw
from benchmarks.simulations import SIMULATIONS

SIZES = ((2, 80), (4, 150), (7, 128), (15, 180))  # d, n
SIMULATED_RUNS = (60, 128)
FAILED = 0.05
SCENARIOS = ("no run fails", "5% fail at random", "5% fail: the largest x1", "5% fail: the largest results")
LEVEL, THRESHOLD_LEVEL = 0.95, 0.9
STATISTICS = ("mean", "spread", f"{LEVEL} quantile", "probability")
PROBES, PARTS = 2**18, 4
NORMAL = {"distribution": "normal"}

Model = Callable[[np.ndarray], np.ndarray]  # of rows in the cube


class Case(NamedTuple):
    title: str
    sample: equipoint.Sample
    values: np.ndarray
    threshold: float
    truths: np.ndarray
    doubts: np.ndarray  # of the truths; a miss by less does not count

    @classmethod
    def of(cls, title: str, sample: equipoint.Sample, model: Model) -> "Case":
        values = model(qmc.Sobol(sample.space.d, rng=12345).random(PROBES).clip(1e-12))
        threshold = float(np.quantile(values, THRESHOLD_LEVEL, method="inverted_cdf"))
        truths, *parts = (
            np.array(
                [each.mean(), each.std(), np.quantile(each, LEVEL, method="inverted_cdf"), np.mean(each > threshold)]
            )
            for each in (values, *np.split(values, PARTS))
        )
        return cls(title, sample, model(sample.unit), threshold, truths, np.std(parts, axis=0, ddof=1))


class Outcome(NamedTuple):
    """An array over the statistics in each."""

    errors: np.ndarray
    bounds: np.ndarray  # NaN where none was given
    doubts: np.ndarray


def cases(seed: int) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    for d, n in SIZES:
        cube, normal = (equipoint.sample(d=d, n=n, seed=seed, variables=kind) for kind in ({}, NORMAL))
        for family, importance in product(FAMILIES, IMPORTANCE):
            yield Case.of(family, normal if family in OF_NORMALS else cube, draw(family, d, importance, rng)[0])
    for (name, model), n in product(SIMULATIONS.items(), SIMULATED_RUNS):
        sample = equipoint.sample(n=n, seed=seed, variables=model.variables, correlation=model.correlation)
        for output in model.outputs(*sample.points.T):
            case = Case.of(name, sample, lambda u, m=model, s=sample, o=output: m.outputs(*s.space.transform(u).T)[o])
            yield case._replace(values=model.outputs(*sample.points.T)[output])


def hard_cases(seed: int) -> Iterator[Case]:
    """Where a bound is most likely to fail."""
    rng = np.random.default_rng(seed)
    shapes: dict[str, Model] = {
        "noise as large as the signal": lambda z: z + rng.normal(size=len(z)),
        "an event of probability 0.05": lambda z: 1.0 * (z > ndtri(0.95)),
        "results in whole numbers": lambda z: np.round(2 * z),
        "lognormal results, log sd 1": np.exp,
        "lognormal results, log sd 2": lambda z: np.exp(2 * z),
    }
    for d in (2, 5, 10):
        few = equipoint.sample(d=d, n=16, seed=seed)
        for family, importance in product(FAMILIES, IMPORTANCE):
            model, crowding = draw(family, d, importance, rng)[0], np.where(np.arange(d) < 2, 0.75, 1)
            yield (case := Case.of("16 runs", few, model))
            for title, power in (("100 random runs", 1), ("100 runs, crowded to one corner", crowding)):
                sample = equipoint.import_sample(rng.random((100, d)) ** power)
                yield case._replace(title=title, sample=sample, values=model(sample.unit))
        normal = equipoint.sample(d=d, n=128, seed=seed, variables=NORMAL)
        for direction, (title, shape) in product(rng.normal(size=(6, d)), shapes.items()):
            yield Case.of(title, normal, lambda u, f=shape, w=direction: f(ndtri(u) @ w / np.linalg.norm(w)))


def outcome(case: Case, failed: np.ndarray) -> Outcome:
    values = case.values.copy()
    values[failed] = np.nan
    result = case.sample.estimate(values, quantiles=[LEVEL], above=[case.threshold]).results[0]
    found = [result, result.spread, result.quantiles[0], result.above[0]]
    estimates, bounds = np.array([(each.estimate, each.error) for each in found], float).T
    return Outcome(np.abs(estimates - case.truths), bounds, case.doubts)


def cell(errors: np.ndarray, bounds: np.ndarray, doubts: np.ndarray) -> str:
    given = ~np.isnan(bounds)
    if not given.any():
        return "no bound"
    errors, bounds, doubts = errors[given], bounds[given], doubts[given]
    ratio = np.median(bounds / np.maximum(errors, np.maximum(doubts, bounds / 1e3)))
    return f"{np.mean(errors <= bounds + doubts):.0%}, {ratio:.1f}" + f" ({np.sum(~given)})" * (not given.all())


def print_table(heading: str, found: dict[str, list[Outcome]]) -> None:
    print(f"\n| {heading} | cases | {' | '.join(STATISTICS)} |\n" + "| --- " * (2 + len(STATISTICS)) + "|")
    for title, outcomes in found.items():
        cells = [cell(*each) for each in np.transpose(outcomes, (2, 1, 0))]
        print(f"| {title} | {len(outcomes)} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2718)
    seed = parser.parse_args().seed
    rng = np.random.default_rng(seed + 1)
    print("Each cell: the share of bounds that hold, the median bound over error (and the cases with no bound).")
    by_scenario, by_family, hard = defaultdict(list), defaultdict(list), defaultdict(list)
    for number, case in enumerate(cases(seed)):
        shuffled, count = rng.permutation(len(case.values)), round(FAILED * len(case.values))
        failures = [shuffled[:0], shuffled[:count]]
        for by in (case.sample.points[:, 0], case.values):
            failures.append(shuffled[np.argsort(by[shuffled], kind="stable")[-count:]])
        for place in (0, 1 + number % 3):  # the failures take turns, to save time
            by_scenario[SCENARIOS[place]].append(outcome(case, failures[place]))
        by_family[case.title].append(by_scenario[SCENARIOS[0]][-1])
    print_table("scenario", by_scenario)
    print_table("family, where no run fails", by_family)
    for case in hard_cases(seed):
        hard[case.title].append(outcome(case, np.arange(0)))
    print_table("hard case", hard)


if __name__ == "__main__":
    main()
