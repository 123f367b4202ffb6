"""Classical discrepancies beside the published records, and beside SciPy's optimiser. SciPy scores every set.

    python -m benchmarks.records [mpmc | random-cd]

`data/mpmc_l2_star.csv` holds the L2-star discrepancy of the Message-Passing Monte Carlo sets that Rusch, Kirk and
others published (LDData repository, branch `mpmc`, loss `L2star`).
"""

import sys
import time
from itertools import count
from pathlib import Path

import numpy as np
from scipy.stats import qmc

import equipoint


def mpmc():
    published = np.loadtxt(Path(__file__).parent / "data/mpmc_l2_star.csv", delimiter=",", skiprows=1)
    sizes, margins = np.unique(published[:, 1]).astype(int), []
    print("| d |", *(f"n = {n} |" for n in sizes), "\n" + "| --- " * (1 + len(sizes)) + "|", end="")
    for d, n, theirs in published:
        sample = equipoint.sample(d=int(d), n=int(n), potential="l2-star", effort="best")
        margins.append(100 * (1 - qmc.discrepancy(sample.unit, method="L2-star") / theirs))
        print(
            f"\n| {d:.0f} |" if n == sizes[0] else "",
            f"{margins[-1]:.1f}% ({sample.seconds:.0f} s) |",
            end="",
            flush=True,
        )
    print(
        f"\n\nLower in {np.sum(np.array(margins) > 0)} of {len(margins)} cells, by {np.mean(margins):.1f}% on average."
    )


def random_cd():
    """Doubles `steps` until the set is as good as SciPy's; the time is that of the one call that gets there."""
    print("| d × n | SciPy's | seconds | ours | `steps` | seconds | times faster |\n" + "| --- " * 7 + "|")
    equipoint.sample(d=2, n=8, potential="centered")
    for d, n in [(2, 64), (5, 200), (10, 100), (10, 1000), (20, 500), (5, 4000)]:
        began = time.perf_counter()
        theirs = qmc.discrepancy(qmc.LatinHypercube(d, optimization="random-cd", rng=0).random(n))
        their_seconds = time.perf_counter() - began
        for steps in (2**power for power in count()):
            began = time.perf_counter()
            points = equipoint.sample(d=d, n=n, potential="centered", steps=steps).unit
            seconds = time.perf_counter() - began
            if (ours := qmc.discrepancy(points)) <= theirs:
                break
        cells = (
            f"{theirs:.3g} | {their_seconds:.3g} | {ours:.3g} | {steps} | {seconds:.2g} | {their_seconds / seconds:.0f}"
        )
        print(f"| {d} × {n:,} | {cells} |", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["random-cd", "mpmc"]:
        {"mpmc": mpmc, "random-cd": random_cd}[name]()
