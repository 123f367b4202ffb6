"""The scales on which a model is fitted. Engineering models are near power laws, so powers make them nearly linear.

Box and Cox (1964), "An analysis of transformations", Journal of the Royal Statistical Society B 26.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from equipoint.common.arrays import Array

LARGEST_EXPONENT = 200.0  # keeps a wild extrapolation, and its square, finite
SMALLEST, SMALLEST_DISTANCE = 1e-300, 1e-3  # the second keeps a slope finite at the origin
LOGARITHMIC = 1e-4  # a lower power counts as 0
LABEL_SPREAD = 1e-6  # puts labels so far apart that no kernel reaches from one to another


def box_cox(logarithms: Array, power: Array | float) -> Array:
    """(x^p - 1) / p from log x, which is log x at p = 0."""
    return logarithms * scipy.special.exprel(power * logarithms)


def box_cox_slope(logarithms: Array, power: Array | float) -> Array:
    """Its derivative by the power."""
    exponent = power * logarithms
    small = np.abs(exponent) < 1e-4
    safe = np.where(small, 1.0, exponent)
    return logarithms**2 * np.where(small, 1 / 2 + exponent / 3, (np.exp(safe) - scipy.special.exprel(safe)) / safe)


def sd_of(values: Array) -> float:
    """The standard deviation, even where the squares would leave the range of floats."""
    size = 2.0 ** (math.frexp(np.abs(values).max())[1] - 1)  # dividing by it is exact
    return size * float((values / size).std())


@dataclass(frozen=True)
class Axis:
    """What a fit needs to know of one input."""

    low: float  # its range, which may be infinite
    high: float
    size: float = 1.0  # a typical magnitude, which is divided out so that nothing overflows
    levels: int = 0  # how many values it takes, if it is discrete
    labelled: bool = False  # its values are names, in no order
    least_positive: float = 0.0  # above 0 where it takes a power: smaller values count as this one
    lowest_power: float = 1.0
    smooth_power: float = 1.0  # makes its distribution roughly symmetric


@dataclass(frozen=True)
class InputScale:
    """One input to a power, with mean 0 and variance 1 over the runs."""

    axis: Axis
    power: float = 1.0
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def over(cls, values: Array, axis: Axis, power: float) -> Self:
        if axis.labelled:
            return cls(axis, spread=LABEL_SPREAD)
        raw = cls(axis, power)
        scaled = raw(values)
        return replace(raw, centre=float(scaled.mean()), spread=sd_of(scaled) or 1.0)

    def logarithms(self, values: Array) -> Array:
        return np.log(np.maximum(values, self.axis.least_positive) / self.axis.size)

    def __call__(self, values: Array) -> Array:
        scaled = values / self.axis.size if self.power == 1 else box_cox(self.logarithms(values), self.power)
        return (scaled - self.centre) / self.spread


def input_scales(inputs: Array, axes: Sequence[Axis], powers: dict[int, float]) -> dict[int, InputScale]:
    """By column, for those that have a power."""
    return {j: InputScale.over(inputs[:, j], axes[j], float(power)) for j, power in powers.items()}


@dataclass(frozen=True)
class OutputScale:
    """The power of an output's distance from `origin`, in units of `unit`. Values on this scale are called latent.

    Unless it is logarithmic it goes on past the origin, as a mirror image: a safety margin that is positive in every
    run may still fall below 0.
    """

    origin: float
    unit: float  # negative where the results lie below the origin
    power: float = 1.0

    @classmethod
    def plain(cls, values: Array) -> Self:
        return cls(float(values.mean()), float(values.std()))

    @classmethod
    def about(cls, origin: float, values: Array, power: float) -> Self:
        """The unit is the geometric mean distance, so that the scale's slope is about 1 at a typical result."""
        distances = values - origin
        return cls(
            origin,
            float(np.sign(distances[0]) * np.exp(np.log(np.abs(distances)).mean())),
            power if power > LOGARITHMIC else 0.0,
        )

    def latent(self, values: Array) -> Array:
        """It rises with the values."""
        distances = (values - self.origin) / self.unit
        if self.power != 1:
            scaled = box_cox(np.log(np.maximum(np.abs(distances), SMALLEST)), self.power)
            mirrored = -scaled - 2 / self.power if self.power > LOGARITHMIC else -np.inf
            distances = np.where(distances >= 0, scaled, mirrored)
        return distances * np.sign(self.unit)

    def values(self, latent: Array) -> Array:
        distances = latent * np.sign(self.unit)
        if self.power == 1:
            return self.origin + self.unit * distances
        if self.power <= LOGARITHMIC:
            return self.origin + self.unit * np.exp(np.minimum(distances, LARGEST_EXPONENT))
        bases = 1 + self.power * distances
        logarithms = np.log(np.maximum(np.abs(bases), SMALLEST)) / self.power
        return self.origin + self.unit * np.copysign(np.exp(np.minimum(logarithms, LARGEST_EXPONENT)), bases)

    def slopes(self, values: Array) -> Array:
        """Of the values by the latent ones."""
        distances = np.maximum(np.abs((values - self.origin) / self.unit), SMALLEST_DISTANCE if self.power > 1 else 0)
        return abs(self.unit) * distances ** (1 - self.power)
