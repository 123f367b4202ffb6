"""What every kind of fit offers, once its shape is chosen and only linear algebra is left."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from equipoint.common.arrays import Array
from equipoint.surrogates.scales import InputScale

TILE_VALUES = 2**16  # computed at a time, to stay in cache


class Smoother(ABC):
    """Predicts a weighted sum of `size` basis functions, each a product of one factor for each input that it reads.

    The weights are linear in the latent results at its runs, so outputs with the same runs can share one smoother.
    """

    scales: dict[int, InputScale]  # by column, for the inputs that it reads
    runs: int  # that it goes through
    size: int
    optimism: float  # by how much choosing its shape on the same runs flatters the squares of `left_out`
    nugget: float  # the part of `variances` that is noise, which no further run removes

    @abstractmethod
    def factors(self, column: int, values: Array) -> Array:
        """One input's factor in each basis function, as (values, size)."""

    @abstractmethod
    def basis(self, inputs: Array, columns: list[int] | None = None) -> Array:
        """As (rows, size). With `columns`, only the product of their own factors."""

    @abstractmethod
    def coefficients(self, latent: Array) -> Array: ...

    @abstractmethod
    def left_out(self, latent: Array) -> Array:
        """By how much each run lies above what the others predict for it."""

    @abstractmethod
    def influence(self, gradient: Array) -> Array:
        """A statistic's derivative by each run's latent result, from its gradient by the coefficients."""

    @abstractmethod
    def variances(self, basis: Array) -> Array:
        """Of the error at each row of basis functions, in the units of `left_out_variances`."""

    @abstractmethod
    def left_out_variances(self) -> Array: ...

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def shape(self) -> dict[str, Any]:
        """Its constructor's arguments beyond the runs and the scales, as JSON can hold them."""

    @property
    def separable(self) -> bool:
        """Whether `factors` are all there is, with no `joint_factors`."""
        return True

    def joint_factors(self, inputs: Array) -> Array | float:
        """The factor in each basis function that reads several inputs at once."""
        return 1.0

    def through(self, inputs: Array) -> Self:
        """The same shape, on other runs."""
        constructor: Any = type(self)
        return constructor(inputs, self.scales, **self.shape())

    def predict(self, inputs: Array, coefficients: Array) -> Array:
        """A tile at a time, since the whole basis may not fit in memory."""
        latent = np.empty((len(inputs), *coefficients.shape[1:]))
        for rows in self.tiles(len(inputs)):
            latent[rows] = self.basis(inputs[rows]) @ coefficients
        return latent

    def predict_with_variances(self, inputs: Array, coefficients: Array) -> tuple[Array, Array]:
        latent, variances = np.empty((len(inputs), *coefficients.shape[1:])), np.empty(len(inputs))
        for rows in self.tiles(len(inputs)):
            basis = self.basis(inputs[rows])
            latent[rows], variances[rows] = basis @ coefficients, self.variances(basis)
        return latent, variances

    def tiles(self, rows: int) -> Iterator[slice]:
        step = max(64, TILE_VALUES // self.size)
        return (slice(first, first + step) for first in range(0, rows, step))
