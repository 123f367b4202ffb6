"""Skewed and peaked outputs, where a part of the inputs that few runs reach holds much of the mean.

    python -m benchmarks.goals skewed [--problems tuning]

The bound on a mean was tuned on `TUNING`. Tune on none of `FRESH`, which were written before that.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.judge_answers import Model

UNIFORM, NORMAL = ("uniform", 0, 1), ("normal", 0, 1)
DIMENSIONS = (2, 3, 5, 8)


def _resonance(x, w, c):
    ratio = 0.75 + 0.2 * x @ w
    return 1 / np.hypot(1 - ratio**2, 0.1 * ratio * (1 + 0.3 * np.tanh(x[:, -1])))


def _squares(x, w, c):
    return (x - c) ** 2 @ w**2


# Name: every variable's distribution, and a function of the rows, of weights of length 1 and of a place in the cube.
Families = dict[str, tuple[tuple, Callable]]
TUNING: Families = {
    "well": (UNIFORM, lambda x, w, c: (0.03 + x**2 @ w**2) ** -2.5),
    "bump": (UNIFORM, lambda x, w, c: 1 / np.cosh(40 * _squares(x, w, c))),
    "cone": (UNIFORM, lambda x, w, c: np.exp(-12 * np.sqrt(_squares(x, w, c)))),
    "hill on a slope": (UNIFORM, lambda x, w, c: x @ w + 8 * np.exp(-50 * _squares(x, w, c))),
    "queue": (UNIFORM, lambda x, w, c: (1.02 - x @ w / w.sum()) ** -3),
    "yields": (UNIFORM, lambda x, w, c: np.prod(np.sin(2 * x + 0.05) ** (3 * w), axis=1)),
    "two growths": (UNIFORM, lambda x, w, c: np.exp(6 * x @ w) + np.exp(6 * (1 - x) @ w[::-1] - 1)),
    "dip": (UNIFORM, lambda x, w, c: 5 - 1 / (0.1 + x @ w / w.sum()) ** 2),
    "resonance": (NORMAL, _resonance),
    "fatigue": (NORMAL, lambda x, w, c: np.logaddexp(0, 2 * x @ w + 0.3 * x[:, 0] * x[:, 1]) ** 3),
    "largest loss": (NORMAL, lambda x, w, c: np.exp(1.5 * x * w).max(axis=1)),
    "coupled growth": (NORMAL, lambda x, w, c: np.exp(x @ w + 0.5 * np.sin(x[:, 0] * x[:, 1]))),
}
FRESH: Families = {
    "gravity": (UNIFORM, lambda x, w, c: (0.01 + _squares(x, w, c)) ** -1.5),
    "two hills": (UNIFORM, lambda x, w, c: sum(k * np.exp(-35 * _squares(x, w, p)) for k, p in ((1, c), (3, c**3)))),
    "ignition": (UNIFORM, lambda x, w, c: np.exp(-14 / (0.5 + x @ w / w.sum())) * (1 + x[:, -1])),
    "weakest link": (UNIFORM, lambda x, w, c: ((0.05 + x) ** -2 @ w) ** 1.2),
    "all at once": (UNIFORM, lambda x, w, c: np.prod(1 / (1 + np.exp(12 * w * (c - x))), axis=1)),
    "crest": (UNIFORM, lambda x, w, c: (1 + x[:, 0]) / (1 + 60 * ((x - c**2) @ w) ** 2)),
    "thin wall": (UNIFORM, lambda x, w, c: (1 + x[:, 0]) / (0.04 + x**1.5 @ w / w.sum()) ** 3),
    "flood damage": (NORMAL, lambda x, w, c: np.maximum(np.exp(0.6 * x @ w) - 0.7, 0) ** 2 + 0.1 * np.exp(x[:, 0] / 4)),
    "outbreak": (NORMAL, lambda x, w, c: 1 / (0.01 + np.exp(-2 * x @ w - 0.3 * x[:, 0] ** 2 + 1))),
    "wind power": (NORMAL, lambda x, w, c: ((x + c) ** 2 @ w) ** 2),
}


def models(families: Families) -> Iterator[Model]:
    rng = np.random.default_rng(0)
    for name, (marginal, function) in families.items():
        for d in DIMENSIONS:
            weights, place = rng.uniform(0.3, 1, d), rng.uniform(0.2, 0.8, d)
            yield Model(
                f"{name} in {d}", partial(function, w=weights / np.linalg.norm(weights), c=place), [marginal] * d
            )
