"""Search for the constants of `equipoint/domains/cube/tuning.py`, and print them in that file's form.

    python -m benchmarks.search [--rounds 30] [--all-slopes] [--trait NAME] [--columns 2 80] [--rows 8 4096]

It is an evolution strategy that starts from today's constants. A trial takes a random size, and trains it with all
constants nudged one way and then the other. A round regresses its trials' differences on the sizes' traits.
Only the slopes that are not 0 move, unless `--all-slopes` is given. The slopes of `later` and `radial` have searches of
their own, with `--trait`: on sets in two to five stages, and on `yukawa`.

A set's merit is its mean log gain over Sobol' points, less a penalty for each family on which it is not safely ahead.
The judge's sizes, the held-out sizes and the benchmarks' integrands are never drawn. A round takes about a minute.
"""

import argparse
from dataclasses import dataclass
from functools import cached_property
from unittest.mock import patch

import numpy as np
from scipy.special import ndtri

import equipoint
from benchmarks import integrands, judge
from equipoint.domains.cube import tuning
from equipoint.domains.cube.tuning import Traits
from equipoint.recipes.request import Recipe
from equipoint.training.job import prepare

SIZES, TRIALS, SCRAMBLES, DRAW_SEED = 160, 100, 12, 21
MOST_PAIR_TERMS = 4e7
NUDGE, SMALL_NUDGE = 0.3, 0.12  # of a constant's logarithm
SENSITIVE = ("degree_power", "soft_share", "highest_degree", "stretch", "wall_cost")
SEARCHED_APART = ("later", "radial")
RATE, LARGEST_DIFFERENCE = 18, 0.25

SMOOTH_OF_NORMALS = ("lognormal", "wave")
DRAWS = {"jump": 120, "step": 36}  # they are the noisy ones
USUAL_DRAWS = 14
# How much each family counts, for bounded variables and for normal ones.
BOUNDED = dict.fromkeys(integrands.FAMILIES, 1.0) | dict.fromkeys(integrands.OF_NORMALS, 0.25)
NORMAL = dict.fromkeys(integrands.OF_NORMALS, 1.0) | dict.fromkeys((*SMOOTH_OF_NORMALS, "jump"), 0.4)
SAFE_GAIN, PENALTY_RAMP = 1.08, 0.05
PENALTIES = {"jump": 3.0, "step": 0.0}  # no constant changes the gain on `step` by more than its noise
USUAL_PENALTY = 0.5
PAST_THE_CAP = 0.03  # the worth of gains beyond the judge's largest


def draw(family, d, importance, rng):
    if family not in SMOOTH_OF_NORMALS:
        return integrands.draw(family, d, importance, rng)
    a = rng.normal(size=d) / (np.arange(1, d + 1) if importance == "decaying" else 1)
    a /= np.linalg.norm(a)
    if family == "lognormal":
        return lambda x: np.exp(ndtri(x) @ a / 2), np.exp(1 / 8)
    phase = 2 * np.pi * rng.random()
    return lambda x: np.cos(phase + ndtri(x) @ a), np.cos(phase) * np.exp(-1 / 2)


@dataclass
class Size:
    d: int
    n: int
    importance: str
    normal: bool
    fields: dict

    @property
    def recipe(self):
        variables = {"variables": {"distribution": "normal"}} if self.normal else {}
        return {"d": self.d, "n": self.n, "importance": self.importance, **self.fields, **variables}

    @property
    def families(self):
        return NORMAL if self.normal else BOUNDED

    @cached_property
    def traits(self):
        cube = prepare(Recipe.parse(self.recipe)).resolved.cube
        return tuning.traits_of(cube.weights, cube.unbounded, cube.radial, self.n, "adaptive" in self.fields)

    @cached_property
    def functions(self):
        """By importance and family: each function, its integral and its variance."""
        rng = np.random.default_rng([DRAW_SEED, self.d, self.n])
        cloud = np.asfortranarray(rng.random((1024, self.d)))

        def members(family, importance):
            drawn = [draw(family, self.d, importance, rng) for _ in range(DRAWS.get(family, USUAL_DRAWS))]
            return [(f, exact, f(cloud).var()) for f, exact in drawn]

        importances = ["equal"] if self.importance == "equal" else integrands.IMPORTANCE
        return [[members(family, importance) for family in self.families] for importance in importances]

    def squared_errors(self, points):
        points = np.asfortranarray(points)
        return np.array(
            [
                [np.mean([(f(points).mean() - exact) ** 2 / variance for f, exact, variance in each]) for each in row]
                for row in self.functions
            ]
        )

    @cached_property
    def of_sobol(self):
        rivals, counts = judge.sobol(self.d, self.n, SCRAMBLES), {self.n, 2 ** (self.n.bit_length() - 1)}
        return np.min([np.mean([self.squared_errors(x[:n]) for x in rivals], axis=0) for n in counts], axis=0)

    def log_gains(self, laws, seed):
        with patch.dict(tuning.LAWS, laws):
            points = equipoint.sample(**self.recipe, seed=seed).unit
        return np.log(self.of_sobol / self.squared_errors(points)) / 2

    def merit(self, log_gains):
        counted = log_gains - (1 - PAST_THE_CAP) * np.maximum(0, log_gains - np.log(judge.LARGEST_GAIN))
        merit = np.average(counted.mean(axis=0), weights=list(self.families.values()))
        if self.traits.radial:
            return merit
        shortfalls = PENALTY_RAMP * np.logaddexp(0, (np.log(SAFE_GAIN) - log_gains) / PENALTY_RAMP)
        return merit - shortfalls.mean(axis=0) @ [PENALTIES.get(family, USUAL_PENALTY) for family in self.families]


def draw_sizes(trait, columns, rows, rng):
    """Half are powers of two, where Sobol' points are hardest to beat."""
    sizes = []
    while len(sizes) < SIZES:
        d, n = (round(np.exp(rng.uniform(*np.log(limits)))) for limits in (columns, rows))
        n = 2 ** round(np.log2(n)) if rng.random() < 0.5 else n
        if d < n and d * n * n <= MOST_PAIR_TERMS and f"{d}x{n}" not in judge.CELLS + judge.HELD_OUT_CELLS:
            sizes.append(Size(d, n, "equal" if rng.random() < 0.15 else "decaying", rng.random() < 0.35, {}))
    for size in sizes:
        if trait == "later":
            size.fields["adaptive"] = {"first": size.n // 2, "step": -(-size.n // int(rng.choice([2, 2, 4, 8])))}
        elif trait == "radial":
            size.fields["potential"] = "yukawa"
    return sizes


def laws_of(table):
    """Each row of the table is the logarithm of a constant's value, and then its slopes."""
    return {name: (np.exp(row[0]), Traits(*row[1:])) for name, row in zip(tuning.LAWS, table, strict=True)}


def ascent(table, free, nudged, sizes, rng):
    """One round's change of the table, and its mean log gains: over all families, and on jumps.

    `free` marks the entries that may move, and `nudged` the column that a trial changes.
    """
    nudges = np.array([SMALL_NUDGE if name in SENSITIVE else NUDGE for name in tuning.LAWS])
    traits, estimates, gains = [], [], []
    for size in rng.choice(sizes, TRIALS, replace=False):
        signs, seed = rng.choice([-1, 1], len(table)), int(rng.integers(1_000, 2**31))
        change = np.outer(nudges * signs, nudged)
        up, down = (size.log_gains(laws_of(table + way * change), seed) for way in (1, -1))
        difference = LARGEST_DIFFERENCE * np.tanh((size.merit(up) - size.merit(down)) / 2 / LARGEST_DIFFERENCE)
        traits.append([1, *size.traits])
        estimates.append(difference * signs * nudges)
        both = np.minimum([up, down], np.log(judge.LARGEST_GAIN))
        gains.append([both.mean(), both[..., list(size.families).index("jump")].mean()])
    step = np.zeros_like(table)
    for row, moves, estimate in zip(step, free, np.transpose(estimates), strict=True):
        row[moves] = np.linalg.lstsq(np.array(traits)[:, moves], estimate)[0]
    return RATE * step, np.mean(gains, axis=0)


def as_source(table):
    lines = []
    for name, (value, slopes) in laws_of(table).items():
        named = ", ".join(f"{trait}={slope:.2f}" for trait, slope in slopes._asdict().items() if round(slope, 2))
        lines.append(f'    "{name}": ({float(f"{value:.3g}"):g}, Traits({named})),')
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--all-slopes", action="store_true")
    parser.add_argument("--trait", default="value", choices=Traits._fields, help="move its slopes alone")
    parser.add_argument("--columns", type=int, nargs=2, default=(2, 80), help="the least and the most")
    parser.add_argument("--rows", type=int, nargs=2, default=(8, 4_096))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    sizes = draw_sizes(arguments.trait, arguments.columns, arguments.rows, rng)
    table = np.array([[np.log(value), *slopes] for value, slopes in tuning.LAWS.values()])
    columns = np.array(["value", *Traits._fields])
    nudged = columns == (arguments.trait if arguments.trait in SEARCHED_APART else "value")
    free = np.tile(columns == arguments.trait, (len(table), 1))
    if arguments.trait == "value":
        free |= ((table != 0) | arguments.all_slopes) & ~np.isin(columns, SEARCHED_APART)
    tables = []
    for count in range(1, arguments.rounds + 1):
        step, gains = ascent(table, free, nudged, sizes, rng)
        table = table + step
        tables.append(table)
        # The table wanders about its best, so the mean of the later rounds is better than the last.
        print(f"round {count}: gain {np.exp(gains[0]):.2f}, on jumps {np.exp(gains[1]):.2f}")
        print(as_source(np.mean(tables[2 * count // 3 :], axis=0)), flush=True)


if __name__ == "__main__":
    main()
