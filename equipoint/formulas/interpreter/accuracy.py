"""Values of a formula at points, each in the fastest arithmetic that keeps its digits."""

from typing import Any

import numpy as np

from equipoint.common.arrays import Array
from equipoint.formulas.arithmetic.precisions import PLAIN, PRECISIONS
from equipoint.formulas.interpreter.enclosures import checked
from equipoint.formulas.interpreter.program import Program

ACCURATE = 1e-11  # of a typical value: an error that is not worth a wider arithmetic
NEGLIGIBLE_ERROR = 1e-300
CHECK_COST = 6  # of a value with its error, in values alone
ALLOWANCE = 5e9  # nanoseconds in mpmath


class Accurate:
    """Once its allowance of work is spent, values keep the errors that they have."""

    def __init__(self, program: Program, tolerance: float = ACCURATE, work: float = 0.0) -> None:
        self.program, self.tolerance, self.work = program, tolerance, work

    def __call__(self, x: Array, weights: Any = 1.0) -> tuple[Array, Array]:
        """Values, and bounds on their errors. Errors are judged by what they add to each row's weighted sum."""
        values, errors = checked(self.program, x, PLAIN)
        for precision in PRECISIONS[1:]:
            least_size = np.where(np.isfinite(errors), np.maximum(np.abs(values) - errors, 0), 0)
            by_the_mean = self.tolerance * (least_size * weights / x.shape[1]).sum(axis=1, keepdims=True)
            allowed = np.maximum(by_the_mean, self.tolerance * least_size * weights) + NEGLIGIBLE_ERROR
            wanting = ~(errors * weights <= allowed)
            points = np.flatnonzero(wanting.any(axis=0))
            if not len(points):
                break
            if not precision.dtype:
                work = len(points) * self.program.cost_in(precision) * CHECK_COST
                if self.work + work > ALLOWANCE:
                    break
                self.work += work
            wider, wider_errors = checked(self.program, x[:, points], precision)
            better = wanting[:, points] & (wider_errors < errors[:, points])
            values[:, points] = np.where(better, wider, values[:, points])
            errors[:, points] = np.where(better, wider_errors, errors[:, points])
        return values, errors
