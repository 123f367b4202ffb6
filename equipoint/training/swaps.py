"""Simulated annealing over swaps. The classical discrepancies have kinks, whose local minima hold gradients fast."""

import numpy as np

from equipoint.common.arrays import Array
from equipoint.domains.cube.backgrounds import OfDiscrepancy
from equipoint.energy.backends.numba.blocks import aligned_zeros
from equipoint.energy.backends.numba.swaps import WIDTH, swap_loops
from equipoint.energy.kernels import PairKernel, ProductKernel
from equipoint.training.optimisers import Steps
from equipoint.training.phases import SwapPhase
from equipoint.training.plan import swap_tries

COOLING = 0.02  # the last temperature over the first
MOST_CORRELATION, FEW_ROWS_CORRELATION = 0.07, 0.7  # the second over √n, where that is larger


class Swaps:
    """Its parameters are the moving rows themselves. It runs on the CPU, whatever the device.

    Where no row may shift alone, each value first goes to the middle of its stratum, and the columns stay even
    and uncorrelated throughout.
    """

    def __init__(self, kernel: PairKernel, rows: Array, frozen: int, phase: SwapPhase, seed: int) -> None:
        assert isinstance(kernel, ProductKernel)
        self.kernel, self.phase, self.seed = kernel, phase, seed
        middles = (rows.argsort(axis=1).argsort(axis=1) + 0.5) / rows.shape[1]
        self.frozen, self.initial = rows[:, :frozen], (rows if phase.shifting else middles)[:, frozen:].copy()

    def points(self, parameters: Array) -> Array:
        return parameters

    def descend(self, parameters: Array, steps: range) -> Steps:
        x = np.concatenate([self.frozen, parameters], axis=1)
        (d, n), frozen = x.shape, self.frozen.shape[1]
        stride = (n // WIDTH + 1 | 1) * WIDTH  # odd, or a column of the matrix would crowd into a few cache lines
        u, matrix = aligned_zeros(d, stride), aligned_zeros(n + 1, stride)
        u[:, :n] = x - 0.5
        fill, anneal = swap_loops(self.kernel.factor)
        fill(u, self.kernel.coefficients, matrix)

        # The energy times n², which the loop keeps up to date.
        background = OfDiscrepancy(self.kernel)
        pulls = np.append(-2 * n * background.factors(x)[0].prod(axis=0), 0)
        energy = matrix.sum() + pulls.sum() + n**2
        for_random_points = n * (self.kernel.mean_at_contact() - 1)

        products = u @ u.T
        largest_product = max(MOST_CORRELATION, FEW_ROWS_CORRELATION / np.sqrt(n)) * n / 12
        constants = (self.kernel.coefficients, background.rows[:, :, 0].copy(), aligned_zeros(2 * stride))
        rng = np.random.default_rng([self.seed, n, self.phase.steps, steps.start])
        for step in steps:
            draws = rng.random((swap_tries(d, n - frozen), 5))
            draws[:, 3] = -np.log1p(-draws[:, 3])  # the rise that Metropolis's rule accepts, in temperatures
            temperature = self.phase.heat * COOLING ** ((step + 1) / self.phase.steps) * energy / (n * d)
            by_rank = frozen + u[:, frozen:n].argsort(axis=1)
            state = (u, frozen, matrix, pulls, by_rank, products, largest_product)
            energy += anneal(*state, *constants, draws, self.phase.shifting, temperature)
            yield u[:, frozen:n] + 0.5, energy / for_random_points
