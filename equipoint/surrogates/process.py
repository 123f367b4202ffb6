"""A Gaussian process with an unknown constant mean, on the kernel Π (1 - gⱼ + gⱼ k(|xⱼ - yⱼ| / ℓⱼ)).

Small shares g make it nearly additive, and shares near 1 give the usual product kernel, so one form spans both. A ridge
is one more factor, on a weighted sum of the inputs: on logarithmic scales, a dimensionless group.

Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, has the formulas, those for leaving out too.
"""

import math
from typing import Any

import numpy as np
from scipy.linalg import cho_solve, lapack

from equipoint.common.arrays import Array
from equipoint.surrogates.kernel import Smoothness, kernel_basis
from equipoint.surrogates.scales import InputScale
from equipoint.surrogates.smoothers import Smoother

LEAST_NUGGET = 1e-13  # of the diagonal: keeps the Cholesky factor sound
MAX_COORDINATE = 1e15  # in lengths: the kernel is 0 long before, and its compiled `exp` gives NaN at 1e22
INPUT_PARAMETERS, RIDGE_PARAMETERS = 2, 8  # what each input costs the fit, in runs: itself, and in each ridge


class GaussianProcess(Smoother):
    """Its basis is the kernel about each run, and last the constant.

    `lengths` follow `scales`. Each of the `ridges` weighs the scaled inputs into one more coordinate, of length 1.
    `shares` are those of the inputs, then those of the ridges.
    """

    def __init__(
        self,
        inputs: Array,
        scales: dict[int, InputScale],
        smoothness: Smoothness,
        shares: list[float],
        lengths: list[float],
        ridges: list[list[float]],
        nugget: float,
    ) -> None:
        self.scales, self.smoothness, self.runs, self.size = scales, smoothness, len(inputs), len(inputs) + 1
        self.shares, self.lengths, self.ridges = shares, lengths, ridges
        self.optimism = math.exp((INPUT_PARAMETERS + RIDGE_PARAMETERS * len(ridges)) * len(scales) / len(inputs))
        self._place_of = {j: place for place, j in enumerate(scales)}
        self._ridges, self._shares = np.reshape(ridges, (-1, len(scales))), np.array(shares)
        self._centres = self._coordinates(inputs)

        covariance = self.basis(inputs)[:, :-1]
        while True:
            self._factor, failed = lapack.dpotrf(covariance + nugget * np.eye(len(inputs)), lower=True, clean=True)
            if not failed:
                break
            nugget *= 10
        self.nugget = nugget
        self._root = lapack.dtrtri(self._factor, lower=True)[0]  # its square is the inverse of the covariance
        ones = self._solve(np.ones(len(inputs)))
        self._constant_precision = ones.sum()
        self._constant_weights = ones / ones.sum()
        precisions = (self._root**2).sum(axis=0) - ones * self._constant_weights
        self._precisions = np.maximum(precisions, np.finfo(float).tiny)

    @property
    def separable(self) -> bool:
        return not self.ridges

    def factors(self, column: int, values: Array) -> Array:
        place = self._place_of[column]
        return self._kernel(self.scales[column](values)[None] / self.lengths[place], [place])

    def joint_factors(self, inputs: Array) -> Array | float:
        if not self.ridges:
            return 1.0
        ridges = list(range(len(self.scales), len(self.shares)))
        return self._kernel(self._coordinates(inputs)[ridges], ridges)

    def basis(self, inputs: Array, columns: list[int] | None = None) -> Array:
        factors = list(range(len(self.shares))) if columns is None else [self._place_of[j] for j in columns]
        return self._kernel(self._coordinates(inputs)[factors], factors)

    def coefficients(self, latent: Array) -> Array:
        constant = self._constant_weights @ latent
        return np.append(self._solve(latent - constant), constant)

    def left_out(self, latent: Array) -> Array:
        return self.coefficients(latent)[:-1] / self._precisions

    def influence(self, gradient: Array) -> Array:
        weights = self._solve(gradient[:-1])
        return weights + (gradient[-1] - weights.sum()) * self._constant_weights

    def variances(self, basis: Array) -> Array:
        kernels = basis[:, :-1]
        explained = ((kernels @ self._root.T) ** 2).sum(axis=1)
        of_constant = self._constant_precision * (1 / self._constant_precision - kernels @ self._constant_weights) ** 2
        return np.maximum(1 - explained, 0) + of_constant + self.nugget

    def covariances(self, inputs: Array) -> Array:
        """Of the errors at these rows, less the noise, in the units of `variances`."""
        places, kernels = self._coordinates(inputs), self.basis(inputs)[:, :-1]
        explained = kernels @ self._root.T
        of_constant = math.sqrt(self._constant_precision) * (
            1 / self._constant_precision - kernels @ self._constant_weights
        )
        prior = kernel_basis(places, places, self._shares, self.smoothness)[:, :-1]
        return prior - explained @ explained.T + np.outer(of_constant, of_constant)

    def left_out_variances(self) -> Array:
        return 1 / self._precisions

    def describe(self) -> str:
        return f"a {self.smoothness} Gaussian process" + (" with ridges" if self.ridges else "")

    def shape(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("smoothness", "shares", "lengths", "ridges", "nugget")}

    def _coordinates(self, inputs: Array) -> Array:
        """Those of the inputs, then those of the ridges."""
        places = np.array([scale(inputs[:, j]) for j, scale in self.scales.items()])
        coordinates = np.concatenate([places / np.array(self.lengths)[:, None], self._ridges @ places])
        return coordinates.clip(-MAX_COORDINATE, MAX_COORDINATE)

    def _kernel(self, coordinates: Array, factors: list[int]) -> Array:
        return kernel_basis(coordinates, self._centres[factors], self._shares[factors], self.smoothness)

    def _solve(self, values: Array) -> Array:
        return cho_solve((self._factor, True), values, check_finite=False)
