"""`estimate` in constrained regions and on tables: how often its bounds hold, and its gain over the plain statistics.

    uv pip install '.[peers]' && python -m benchmarks.population_answers [--points trained] [--sizes 30 100 400]

The outputs are the six kinds of `ridge_functions`, a quadratic and an exponential. A table's truths are exact sums. A
region's come from its own draws under other seeds, and a miss within their standard error does not count.
"""

import argparse
import time
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import gmean

import equipoint
from benchmarks.estimate import LEVEL, STATISTICS, THRESHOLD_LEVEL, cell
from benchmarks.ridge_functions import KINDS, Functions
from benchmarks.thin import table_named
from equipoint.local.sample import Sample
from equipoint.local.thinning import read_request
from equipoint.recipes.regions import region_for
from equipoint.recipes.request import Recipe
from equipoint.training.imported import sample_of

OUTPUTS = (*KINDS, "quadratic", "exponential")
TRUTH_PARTS, TRUTH_SECONDS, MOST_TRUTH_ROWS = 8, 2.0, 2**21
PREDICTED_ROWS = 200
LEAST_ERROR = 1e-4  # of the standard deviation, or as a probability: two errors below it tie
WARNINGS = {
    "uneven": "do not follow",
    "no bound": "no `error` can be given",
    "wider": "each `error` is wider",
    "stray rows": "far beyond every run",
    "tied": "depend on each other",
}


def total(d):
    return " + ".join(f"x{j}" for j in range(1, d + 1))


NORMAL, LOGNORMAL = {"distribution": "normal"}, {"distribution": "lognormal", "log_mean": 0, "log_sd": 0.5}
REGIONS = {
    "simplex of 3": {"d": 3, "constraints": [f"{total(3)} == 1"]},
    "simplex of 6": {"d": 6, "constraints": [f"{total(6)} == 1"]},
    "narrow mixture": {
        "variables": [{"low": 0.5, "high": 0.7}, *({"low": 0.01, "high": 0.03 + 0.01 * j} for j in range(9))],
        "constraints": [f"{total(10)} == 1"],
    },
    "polytope": {"d": 6, "constraints": ["x1 + x2 + x3 <= 1.4", "x4 >= x1", "x5 - x6 + x2 <= 0.6"]},
    "ring": {"d": 3, "constraints": ["0.06 <= (x1 - 0.5)^2 + (x2 - 0.5)^2 <= 0.25"]},
    "two pieces": {"d": 4, "constraints": ["(x1 - 0.5) * (x2 - 0.4) >= 0.03"]},
    "categories": {
        "variables": [
            {},
            {},
            {"distribution": "categorical", "values": ["a", "b", "c"]},
            {"distribution": "integer", "low": 1, "high": 6},
        ],
        "constraints": ["x1 + x2 <= 0.6 + 0.2 * x4", "x1 >= 0.5 * (x3 == 'c')"],
    },
    "correlated, unbounded": {
        "variables": [NORMAL, NORMAL, LOGNORMAL, LOGNORMAL],
        "correlation": [["x1", "x2", 0.7], ["x2", "x3", 0.4]],
        "constraints": ["x1 + x2 <= 1.5", "x3 >= 0.8 * x4"],
    },
    "unbounded, with a sum": {"variables": [NORMAL, NORMAL, LOGNORMAL, {}], "constraints": ["x1 + x2 + x3 == 2"]},
}
TABLES = {  # the name in `benchmarks.thin`, its rows, and whether they get unequal weights
    "curved": ("curved", 20_000, False),
    "clusters": ("clusters", 20_000, False),
    "weighted": ("curved", 5_000, True),
    "small": ("curved", 450, False),
    "large": ("curved", 1_000_000, False),
    "diamonds": ("diamonds", 50_000, False),
    "weather": ("weather", 16_000, False),
    "insurance": ("insurance", 20_000, False),
    "flights": ("flights", 50_000, False),
}


class Domain:
    """`parts` are independent rows for the truths, each with its weights."""

    def __init__(self, name):
        if name in REGIONS:
            self.recipe, self.table = Recipe.parse(REGIONS[name]), None
            self.population = region_for(self.recipe)
            count = int(min(TRUTH_SECONDS / self.population.row_seconds, MOST_TRUTH_ROWS)) // TRUTH_PARTS
            count = 1 << (count.bit_length() - 1)
            self.parts = [(self.population.draw(count, 1_000 + k), np.ones(count)) for k in range(TRUTH_PARTS)]
            return
        source, rows, weighted = TABLES[name]
        self.table = pd.DataFrame(table_named(source, rows))
        self.weights = np.random.default_rng(2).lognormal(size=rows) if weighted else None
        request, self.population, _ = read_request(self.table, 1, self.weights, {})
        self.recipe = request.recipe(self.population.space)
        self.parts = [(self.population.points, self.weights if weighted else np.ones(rows))]

    def random_rows(self, count, rng):
        """Distinct ones, for a table."""
        if self.table is None:
            return rng.permutation(self.parts[0][0])[:count]
        rows, shares = self.population.distinct
        return self.population.points[rng.choice(rows, count, replace=False, p=shares)]

    def sample(self, kind, n, seed):
        rng, space = np.random.default_rng(seed), self.population.space
        if kind == "trained" and self.table is None:
            return equipoint.sample(n=n, seed=seed, **self.recipe.as_json())
        if kind == "trained":
            return equipoint.thin(self.table, n, weights=self.weights, seed=seed)
        points = self.random_rows(n, rng)
        if kind == "lopsided":
            many = self.random_rows(min(3 * n, len(self.parts[0][0])), rng)
            leaning = (many[:, :2] / many[:, :2].std(axis=0)).sum(axis=1) + 2 * rng.normal(size=len(many))
            points = many[np.argsort(leaning)[:n]]
        if kind == "outside":
            anywhere = space.transform(rng.random((100 * n, space.d)))
            points[: n // 3] = anywhere[~self.population.contains(anywhere)][: n // 3]
        recipe = self.recipe.model_copy(update={"n": n})
        table = None if self.table is None else self.population
        return Sample.of(sample_of(recipe, points, space.to_cube(points), table))


class Model:
    def __init__(self, domain, seed):
        self.functions = Functions(domain.population.draw(4_096, 999), count=2, seed=seed)
        parts = [(self(points), weights) for points, weights in domain.parts]
        values, weights = np.hstack([each for each, _ in parts]), np.concatenate([each for _, each in parts])
        self.thresholds = np.quantile(parts[0][0], THRESHOLD_LEVEL, axis=1)
        self.thresholds[OUTPUTS.index("step")] = 0.5
        self.truths = self.statistics(values, weights)
        self.doubts = np.zeros(self.truths.shape)
        if len(parts) > 1:
            self.doubts = np.std([self.statistics(*part) for part in parts], axis=0, ddof=1) / np.sqrt(len(parts))

    def __call__(self, points):
        """As (output, rows)."""
        along, across = (self.functions._standard(points) @ self.functions.directions).T
        further = [along + 0.4 * along * across + 0.3 * across**2, np.exp(0.6 * np.minimum(along, 6))]
        return np.vstack([self.functions.values(points)[:, :, 0], further])

    def statistics(self, values, weights):
        """As (output, statistic)."""
        weights = weights / weights.sum()
        means = values @ weights
        sds = np.sqrt((values - means[:, None]) ** 2 @ weights)
        weighing = {"weights": weights} if np.ptp(weights) else {}
        quantiles = np.quantile(values, LEVEL, axis=1, method="inverted_cdf", **weighing)
        return np.column_stack([means, sds, quantiles, (values > self.thresholds[:, None]) @ weights])


class Outcome(NamedTuple):
    """Of one output. The first four are arrays over the statistics."""

    errors: np.ndarray
    bounds: np.ndarray
    doubts: np.ndarray
    gains: np.ndarray
    predicted: float  # the share of the population's rows whose prediction has a bound
    held: float  # and the share where that holds too


def outcomes(domain, model, sample, rng):
    values = model(sample.points)
    above = {name: [threshold] for name, threshold in zip(OUTPUTS, model.thresholds.tolist(), strict=True)}
    answer = sample.estimate(dict(zip(OUTPUTS, values, strict=True)), quantiles=[LEVEL], above=above)
    inside = domain.population.contains(sample.points)
    plain = model.statistics(values[:, inside], np.ones(inside.sum()))
    plain[:, 1] = values[:, inside].std(axis=1, ddof=1)  # as `sd` is
    places = domain.random_rows(PREDICTED_ROWS, rng)
    found = {}
    for k, (result, predicted, truths) in enumerate(
        zip(answer.results, answer.predict(as_rows(sample, places)), model(places), strict=True)
    ):
        stated = [result, result.spread, result.quantiles[0], result.above[0]]
        estimates, bounds = np.array([(each.estimate, each.error) for each in stated], float).T
        errors, plain_errors = np.abs([estimates, plain[k]] - model.truths[k])
        least = np.maximum(LEAST_ERROR * np.array([model.truths[k, 1]] * 3 + [1]), model.doubts[k])
        gains = np.maximum(plain_errors, least) / np.maximum(errors, least)
        held = np.mean(np.abs(predicted.values - truths) <= predicted.errors + 1e-12)
        doubts = model.doubts[k] + 1e-12
        found[result.name] = Outcome(errors, bounds, doubts, gains, np.mean(~np.isnan(predicted.errors)), held)
    return found, [kind for kind, words in WARNINGS.items() if words in " ".join(answer.warnings)]


def as_rows(sample, points):
    """With labels for categories."""
    labels = [getattr(marginal, "labels", None) for marginal in sample.space.marginals]
    return [[names[int(x)] if names else x for names, x in zip(labels, row, strict=True)] for row in points.tolist()]


def print_table(heading, groups, notes=None):
    print(f"\n| {heading} | cases | {' | '.join(STATISTICS)} | predictions | warnings |\n" + "| --- " * 8 + "|")
    for title, found in groups.items():
        errors, bounds, doubts, gains, predicted, held = map(np.array, zip(*found, strict=True))
        cells = [f"{cell(errors[:, k], bounds[:, k], doubts[:, k])}; {gmean(gains[:, k]):.1f}" for k in range(4)]
        predictions = f"{held.sum() / predicted.sum():.0%} of {predicted.mean():.0%}" if predicted.any() else "none"
        warned = ", ".join(f"{kind} {count}" for kind, count in (notes or {}).get(title, {}).items())
        print(f"| {title} | {len(found)} | {' | '.join(cells)} | {predictions} | {warned} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", choices=["trained", "random", "lopsided", "outside"], default="trained")
    parser.add_argument("--domains", nargs="+", choices=[*REGIONS, *TABLES], default=[*REGIONS, *TABLES])
    parser.add_argument("--sizes", nargs="+", type=int, default=[30, 100, 400])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    asked = parser.parse_args()
    print("Each cell: the bounds that hold, median bound over error (cases with no bound); gain over the plain one.")
    by_domain, by_size, by_output = defaultdict(list), defaultdict(list), defaultdict(list)
    notes, seconds = defaultdict(Counter), []
    for place, name in enumerate(asked.domains):
        domain = Domain(name)
        for seed in asked.seeds:
            model = Model(domain, 100 * seed + place)
            for n in asked.sizes:
                sample, began = domain.sample(asked.points, n, seed), time.process_time()
                found, warned = outcomes(domain, model, sample, np.random.default_rng(seed + 1))
                seconds.append((time.process_time() - began) / len(OUTPUTS))
                for title in (name, n, "all"):
                    notes[title].update(warned)
                for output, outcome in found.items():
                    for group in (by_domain[name], by_size[n], by_output[output], by_output["all"]):
                        group.append(outcome)
    print_table("domain", by_domain, notes)
    print_table("runs", by_size, notes)
    print_table("output", {title: by_output[title] for title in (*OUTPUTS, "all")}, notes)
    print(f"\nCPU seconds for each output: {np.median(seconds):.2f} at the median, {max(seconds):.2f} at most.")


if __name__ == "__main__":
    main()
