"""Models with a jump near the edge of their upper tail: along an axis, oblique or curved, and small or large.

    python -m benchmarks.goals jumps [--problems tuning]

The allowance for a jump was tuned on `TUNING`. Tune on none of `FRESH`, which were written before any was run.
"""

from collections.abc import Callable

import numpy as np

from benchmarks.judge_answers import Model

UNIFORM, NORMAL = ("uniform", 0, 1), ("normal", 0, 1)

# Name: the number of variables, the distribution of each, and a function of their columns.
Functions = dict[str, tuple[int, tuple, Callable]]
TUNING: Functions = {
    "large, on an axis": (2, NORMAL, lambda a, b: a + b / 3 + 3 * (b > 1.2)),
    "small, on an axis": (2, NORMAL, lambda a, b: a + b / 2 + 0.3 * (b > 1.2)),
    "down, on an axis": (3, NORMAL, lambda a, b, c: a + b + 0.1 * c**2 - 1.5 * (a > 1.5)),
    "large, oblique": (3, NORMAL, lambda a, b, c: a + b / 2 + 3 * (c + a / 2 > 1.5)),
    "middling, oblique": (3, NORMAL, lambda a, b, c: np.exp(a / 3) + b / 2 + 0.8 * (b - c > 1)),
    "small, oblique": (2, NORMAL, lambda a, b: a + 0.1 * b**2 + 0.25 * (a + b > 2.5)),
    "the whole edge": (2, NORMAL, lambda a, b: np.sin(a) + b / 4 + 5 * (a + b > 3.3)),
    "a factor": (4, NORMAL, lambda a, b, c, d: np.exp((a + b + c / 2) / 4) * (1 + 0.6 * (d + a > 1.5))),
    "large, curved": (2, NORMAL, lambda a, b: a - b / 2 + 2.5 * (b + 0.3 * a**2 > 1.6)),
    "small, curved": (3, NORMAL, lambda a, b, c: a + b / 2 + c / 3 + 0.4 * (b**2 + c**2 > 3)),
    "in a square": (2, UNIFORM, lambda a, b: a**2 + b / 2 + 0.7 * (b - a / 3 > 0.55)),
    "in a cube": (3, UNIFORM, lambda a, b, c: a + np.sin(b) + 0.5 * (a * c > 0.6)),
    "two steps": (3, NORMAL, lambda a, b, c: a + 1.0 * (b > 0.8) + 1.0 * (c - b / 2 > 0.3)),
    "in five": (5, NORMAL, lambda a, b, c, d, e: (a + b + c) / 2 + 2 * (d + e / 2 + a / 2 > 1.5)),
}
FRESH: Functions = {
    "relief valve": (2, NORMAL, lambda a, b: np.exp(a / 4 + b / 5) - 0.5 * (a > 1.9)),
    "tariff": (3, UNIFORM, lambda a, b, c: (1 + a) * (1 + b) + c / 2 + 0.15 * (b > 0.85)),
    "turbulence": (3, NORMAL, lambda a, b, c: np.exp(0.3 * a + 0.1 * c) * np.where(a - b > 1.8, 1.9, 1)),
    "breach": (3, NORMAL, lambda a, b, c: np.logaddexp(0, a + c / 2) + 6 * (a / 2 - b > 1.7)),
    "slip": (2, NORMAL, lambda a, b: 2 * a + np.tanh(b) + 0.5 * (b - a / 3 > 0)),
    "snap": (2, NORMAL, lambda a, b: a / 2 + b + 4 * (a * b > 1.5)),
    "hot spot": (2, UNIFORM, lambda a, b: a + b**2 + 1.0 * (np.hypot(a - 0.7, b - 0.6) < 0.2)),
    "stall": (4, NORMAL, lambda a, b, c, d: a + 0.4 * b * np.cos(c / 2) + 1.2 * (d + 0.2 * b**2 > 1)),
    "two regimes": (3, NORMAL, lambda a, b, c: np.where(c + b / 3 > 0.9, 2 + a + b / 2, 1.3 * a - b / 4)),
    "penalty": (4, UNIFORM, lambda a, b, c, d: np.sqrt(1 + a + 2 * b) + c / 4 + 0.4 * (c + d > 1.5)),
    "batches": (2, NORMAL, lambda a, b: a + 0.6 * np.floor(b + a / 4)),
    "trip": (6, NORMAL, lambda a, b, c, d, e, f: a + (b + c + d) / 3 + 2.5 * (e - f + b > 2)),
}


def models(functions: Functions) -> list[Model]:
    return [
        Model(name, lambda x, function=function: function(*x.T), [marginal] * d)
        for name, (d, marginal, function) in functions.items()
    ]
