"""Time to an error, beside SciPy's `qmc_quad` on the same function in NumPy: python -m benchmarks.integrate_speed

The peer is told the smallest number of points that is enough, so it pays for no search. For formulas that are not
separable, both sides must reach the same true root-mean-square error, and times are interpolated to it.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import special
from scipy.integrate import qmc_quad
from scipy.stats import qmc

from benchmarks.known_integrals import call_price, inverse_power, sum_ramp
from equipoint import integrate

SEEDS = 12
Run = Callable[[int, int], float]  # from a number of evaluations and a seed to an estimate


def peer(function: Callable[[np.ndarray], np.ndarray], d: int, evaluations: int, seed: int) -> float:
    def columns(x: np.ndarray) -> np.ndarray:  # qmc_quad first tries single points
        return function(x.reshape(d, -1)).reshape(x.shape[1:])

    return qmc_quad(columns, np.zeros(d), np.ones(d), n_points=evaluations // 8, qrng=qmc.Sobol(d, rng=seed)).integral


def ours(formula: str, fields: dict, evaluations: int, seed: int) -> float:
    return integrate(formula, max_evaluations=evaluations, tolerance=0, seed=seed, **fields).estimate


def measure(run: Run, evaluations: int, exact: float, seeds: int = SEEDS) -> tuple[float, float]:
    """The relative root-mean-square error, and the median seconds."""
    errors, seconds = [], []
    for seed in range(seeds):
        start = time.perf_counter()
        errors.append(run(evaluations, seed) / exact - 1)
        seconds.append(time.perf_counter() - start)
    return float(np.sqrt(np.mean(np.square(errors)))), float(np.median(seconds))


def separable() -> None:
    print("| separable, d = 1,000 | our error | our ms | `qmc_quad`'s error | its points | its ms | times faster |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    d = 1000
    for power in (2, 1):
        a, formula = 1 / np.arange(1, d + 1) ** power, f"prod(exp(x[j] / j^{power}))"
        exact = float(np.prod(np.expm1(a.astype(np.longdouble)) / a))
        run = partial(peer, lambda x, a=a: np.exp(a @ x), d)
        error, seconds = measure(lambda *_, f=formula: integrate(f, d=d, tolerance=1e-12).estimate, 0, exact, 50)
        n = 2**10
        while (theirs := measure(run, n, exact, 6))[0] > 1e-5:
            n *= 2
        print(
            f"| `{formula}` | {error:.0e} | {1e3 * seconds:.1f} "
            f"| {theirs[0]:.0e} | {n:,} | {1e3 * theirs[1]:.0f} | {theirs[1] / seconds:.0f} |"
        )


def not_separable() -> None:
    print("\n| not separable | d | error | our ms | `qmc_quad`'s ms | times faster |")
    print("| --- | --- | --- | --- | --- | --- |")
    a = 1 / np.arange(1, 101)
    normal = {"variables": {"distribution": "normal"}}
    cases = [
        ("cos(sum(x[j]))", 5, {}, lambda x: np.cos(x.sum(axis=0)), np.cos(2.5) * (2 * np.sin(0.5)) ** 5),
        ("max(5 - sum(x[j]), 0)", 10, {}, lambda x: np.maximum(5 - x.sum(axis=0), 0), sum_ramp(10, 5, 1)),
        ("1 / (1 + sum(x[j] / j))", 20, {}, lambda x: 1 / (1 + a[:20] @ x), inverse_power(a[:20], 1, 1)),
        ("sqrt(1 + sum(x[j] / j))^-3", 100, {}, lambda x: (1 + a @ x) ** -1.5, inverse_power(a, 1, 1.5)),
        (
            "max(exp(sum(x[j] / j) / 4) - 1, 0)",
            16,
            normal,
            lambda x: np.maximum(np.exp(a[:16] @ special.ndtri(x) / 4) - 1, 0),
            call_price(0, np.linalg.norm(a[:16]) / 4, 1),
        ),
    ]
    for formula, d, fields, function, exact in cases:
        top = 2 ** int(np.log2(4e7 / d / (3 if fields else 1)))
        sizes = [top // 64, top // 16, top // 4, top]
        runs = partial(ours, formula, fields | {"d": d}), partial(peer, function, d)
        curves = [np.log([measure(run, n, exact) for n in sizes]).T for run in runs]
        # Single errors are noisy, so read them off straight lines with one slope.
        logs = np.log(sizes)
        slope = np.mean([np.polyfit(logs, errors, 1)[0] for errors, _ in curves])
        fitted = [errors.mean() + slope * (logs - logs.mean()) for errors, _ in curves]
        target = max(errors[-1] for errors in fitted)
        own, theirs = (np.exp(np.interp(-target, -line, curve[1])) for line, curve in zip(fitted, curves, strict=True))
        label = f"`{formula}`" + (", normal" if fields else "")
        print(f"| {label} | {d} | {np.exp(target):.0e} | {1e3 * own:.0f} | {1e3 * theirs:.0f} | {theirs / own:.1f} |")


if __name__ == "__main__":
    separable()
    not_separable()
