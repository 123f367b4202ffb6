"""Accuracy beside other point sets, on sizes, integrands and engineering models that played no part in tuning.

    uv pip install qmcpy && python -m benchmarks.peers

Each figure is the error of scrambled Sobol' points over the contender's, so above 1 is better.
"""

import warnings

import numpy as np
import qmcpy
from scipy.stats import gmean, qmc

import equipoint
from benchmarks import integrands
from benchmarks.simulations import SIMULATIONS
from equipoint.recipes.request import Recipe
from equipoint.variables import Space

CELLS = [(1, 64), (2, 1024), (4, 64), (4, 512), (7, 256), (14, 512), (36, 256)]  # powers of two, where peers do best
DRAW_SEED, OUR_SEEDS, PEER_SEEDS = 2718, 4, 16
PEERS = {
    "Sobol'": lambda d, n, seed: qmc.Sobol(d, rng=seed).random(n),
    "Halton": lambda d, n, seed: qmc.Halton(d, rng=seed).random(n),
    "optimised Latin hypercube": lambda d, n, seed: qmc.LatinHypercube(d, optimization="random-cd", rng=seed).random(n),
    "lattice": lambda d, n, seed: qmcpy.Lattice(d, seed=seed)(n),
    "lattice, tent-folded": lambda d, n, seed: 1 - abs(2 * qmcpy.Lattice(d, seed=seed)(n) - 1),
    "net of order 2": lambda d, n, seed: qmcpy.DigitalNetB2(d, seed=seed, alpha=2)(n),
}


def peer_sets(d, n):
    seeds = {"Sobol'": 4 * PEER_SEEDS, "optimised Latin hypercube": OUR_SEEDS}
    return {
        name: [draw(d, n, seed).clip(1e-12, 1 - 1e-12) for seed in range(seeds.get(name, PEER_SEEDS))]
        for name, draw in PEERS.items()
    }


def print_table(corner, columns, rows):
    print(f"\n| {corner} |", *(f"{column} |" for column in columns), "\n" + "| --- " * (1 + len(columns)) + "|")
    for name, values in rows.items():
        print(f"| {name} |", *(f"{value:.2g} |" if value < 99.5 else f"{value:,.0f} |" for value in values))


def families():
    gains = []  # (cell, importance, contender, family)
    for d, n in CELLS:
        sets = {"Equipoint": [equipoint.sample(d=d, n=n, seed=seed).unit for seed in range(OUR_SEEDS)]} | peer_sets(
            d, n
        )
        backwards = {name: [points[:, ::-1] for points in each] for name, each in sets.items()}
        cases = [(sets, "equal"), (sets, "decaying"), (backwards, "decaying")]
        found = [integrands.errors(*case, DRAW_SEED, draws=20) for case in cases]
        names = [name for name in sets if name != "Sobol'"]
        gains.append([[errors["Sobol'"] / errors[name] for name in names] for errors in found])
    gains = np.array(gains)
    print_table("points", [f"{d} × {n}" for d, n in CELLS], dict(zip(names, gmean(gains, axis=(1, 3)).T, strict=True)))
    several = gains[1:]  # one dimension would swamp the means
    print_table("points, d > 1", integrands.FAMILIES, dict(zip(names, gmean(several, axis=(0, 1)), strict=True)))
    orders = ["all alike", "first matter most", "last matter most"]
    print_table(
        "Equipoint, d > 1", integrands.FAMILIES, dict(zip(orders, gmean(several[:, :, 0], axis=0), strict=True))
    )


def simulations(n=256):
    rows = {}
    for title, model in SIMULATIONS.items():
        fields = {"variables": model.variables, "correlation": model.correlation}
        recipe = Recipe.parse(fields)
        space = Space.of(None, recipe.variables, recipe.correlation)
        sets = {"Equipoint": [equipoint.sample(n=n, seed=seed, **fields).points for seed in range(2 * OUR_SEEDS)]}
        sets |= {name: [space.transform(unit) for unit in each] for name, each in peer_sets(space.d, n).items()}
        for output, truth in model.expectations(space).items():
            errors = {
                name: np.sqrt(np.mean([(model.outputs(*points.T)[output].mean() - truth) ** 2 for points in each]))
                for name, each in sets.items()
            }
            sobol = errors.pop("Sobol'")
            rows[f"{title}: {output}"] = [sobol / error for error in errors.values()]
    print_table(f"model, n = {n}", list(errors), rows | {"geometric mean": gmean(list(rows.values()))})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    families()
    simulations()
