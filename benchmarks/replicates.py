"""How often the 95% interval of SciPy's `qmc_quad` holds with Equipoint's engine, and its gain over Sobol' points.

    python -m benchmarks.replicates [--cells 4x64 ...] [--runs 40]

Each run has 8 estimates. It meets 20 members of each family of `integrands.py`, for both kinds of importance.
"""

import argparse

import numpy as np
from scipy.integrate import qmc_quad
from scipy.stats import gmean, qmc, t

from benchmarks import integrands
from equipoint.qmc import Equipoint

CELLS = ["4x64", "2x128", "3x100", "8x256", "20x100"]
ESTIMATES, DRAWS = 8, 20


def sets_of(engine, n):
    """The points that `qmc_quad` gives to a function, so that many functions can share them."""
    seen = []

    def record(x):
        seen.append(x.T)
        return x[0]

    qmc_quad(record, np.zeros(engine.d), np.ones(engine.d), n_estimates=ESTIMATES, n_points=n, qrng=engine)
    return seen[-ESTIMATES:]


def errors(runs, family, d):
    """As (function, run, estimate), in units of each function's standard deviation."""
    rng, points = np.random.default_rng(5), np.asfortranarray(np.reshape(runs, (-1, d)))
    functions = [integrands.draw(family, d, kind, rng) for kind in integrands.IMPORTANCE for _ in range(DRAWS)]
    deviations = [f(points) - exact for f, exact in functions]
    return np.array([each.reshape(len(runs), ESTIMATES, -1).mean(axis=2) / each.std() for each in deviations])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cells", nargs="+", default=CELLS)
    parser.add_argument("--runs", type=int, default=40)
    arguments = parser.parse_args()
    print("| d × n | held | weakest family | gain |\n" + "| --- " * 4 + "|")
    for d, n in (map(int, cell.split("x")) for cell in arguments.cells):
        ours = [sets_of(Equipoint(d, rng=run), n) for run in range(arguments.runs)]
        sobol = [sets_of(qmc.Sobol(d, rng=run), n) for run in range(arguments.runs)]
        held, gains = {}, []
        for family in integrands.FAMILIES:
            own, rival = errors(ours, family, d), errors(sobol, family, d)
            bounds = t.ppf(0.975, ESTIMATES - 1) * own.std(axis=2, ddof=1) / ESTIMATES**0.5
            held[family] = np.mean(abs(own.mean(axis=2)) <= bounds)
            gains.append(np.linalg.norm(rival.mean(axis=2)) / np.linalg.norm(own.mean(axis=2)))
        weakest = min(held, key=held.get)
        print(f"| {d} × {n} | {np.mean([*held.values()]):.0%} | {held[weakest]:.0%} ({weakest}) | {gmean(gains):.1f} |")


if __name__ == "__main__":
    main()
