"""The largest miss of `estimate`'s first and total shares against known values, at n = 256.

python -m benchmarks.sensitivity
"""

from functools import partial

import numpy as np

import equipoint

N = 256
SEEDS = range(101, 106)


def ishigami(a: float, b: float, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values, and the exact first and total shares."""
    x = np.pi * (2 * unit.T - 1)
    alone = np.array([(1 + b * np.pi**4 / 5) ** 2 / 2, a**2 / 8, 0])
    joint = 8 * (b * np.pi**4) ** 2 / 225
    shares = np.array([alone, alone + joint * np.array([1, 0, 1])]) / (alone.sum() + joint)
    return np.sin(x[0]) * (1 + b * x[2] ** 4) + a * np.sin(x[1]) ** 2, shares


def g_function(coefficients: list[float], unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    a = np.array(coefficients)
    alone = 1 / (3 * (1 + a) ** 2)
    whole = np.prod(1 + alone)
    shares = np.array([alone, alone * whole / (1 + alone)]) / (whole - 1)
    return np.prod((np.abs(4 * unit - 2) + a) / (1 + a), axis=1), shares


G_COEFFICIENTS = ([0, 1, 4.5, 9, 99, 99, 99, 99], [78, 12, 0.5, 2, 97, 33], [0, 0.5, 1, 1.5, 2], [0, 0, 0, 0])
FUNCTIONS = {
    **{f"Ishigami, a = {a}, b = {b}": (3, partial(ishigami, a, b)) for a, b in ((7, 0.1), (7, 0.05), (2, 1))},
    **{f"g, a = {a}": (len(a), partial(g_function, a)) for a in G_COEFFICIENTS},
}


def main() -> None:
    print(
        "| function | first: largest miss | total: largest miss | within `error` | lowest `r2` |\n" + "| --- " * 5 + "|"
    )
    for name, (d, function) in FUNCTIONS.items():
        misses, fits, held = [], [], []
        for seed in SEEDS:
            sample = equipoint.sample(d=d, n=N, seed=seed, importance="equal")
            values, exact = function(sample.unit)
            found = sample.estimate(values).results[0].sensitivity
            misses.append(np.abs([found.first, found.total] - exact).max(axis=1))
            held.append(np.abs([found.first, found.total] - exact) <= found.error)
            fits.append(found.r2)
        first, total = np.max(misses, axis=0)
        print(f"| {name} | {first:.3f} | {total:.3f} | {np.mean(held):.0%} | {min(fits):.3f} |")


if __name__ == "__main__":
    main()
