"""Shares of the variance over a population.

The first is Var E[f | xⱼ]. The total is E Var[f | the others], where variables that are tied to xⱼ keep their
proportions rather than their values: else each part of a mixture would have a total of 0.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from equipoint.common.arrays import Array
from equipoint.estimation.population.bins import Bins
from equipoint.estimation.population.design import PopulationDesign
from equipoint.estimation.population.redraws import Redraws
from equipoint.estimation.sensitivity import Variances, total_share, values_of
from equipoint.surrogates.surrogate import Fit

ROWS_PER_PROBE = 16  # rows give a first share as closely as so many times fewer of the cube's probes


class PopulationShares:
    """Keeps what depends on the population alone, for all of a request's fits."""

    def __init__(self, design: PopulationDesign) -> None:
        self.design = design

    def variances_of(self, fits: Sequence[Fit]) -> Variances:
        """Of fits that share a smoother."""
        design, reference, smoother = self.design, self.design.source.reference, fits[0].smoother
        coefficients = np.column_stack([fit.coefficients for fit in fits])

        def predict(points: Array) -> Array:
            return values_of(fits, smoother.predict(points, coefficients))

        values = predict(reference.points)
        means = (values @ reference.shares)[:, None]
        whole = (values - means) ** 2 @ reference.shares
        first, total, doubts = np.zeros((3, len(fits), design.space.d))
        points = self._redraws.points
        before = predict(points) - means
        tied_are_read = design.ties.tied[list(smoother.scales)].any()
        for j in design.active:
            bins = Bins(design, j)
            first[:, j] = [bins.explained(each) for each in values]
            if j in smoother.scales or (tied_are_read and design.ties.tied[j]):
                redraw = self._redraws.of(j)
                (near, errors), (far, _) = (
                    total_share(before, np.array([predict(design.moved(points, j, new)) - means for new in draws]))
                    for draws in (redraw.near, redraw.far)
                )
                # Neighbours are not twins. Farther ones show how much that matters.
                bias = redraw.extrapolation * np.abs(far - near)
                by_chance = 2 * errors / np.sqrt(min(len(points), reference.effective_count))
                total[:, j], doubts[:, j] = whole * near, whole * (bias + by_chance)
        probes = int(reference.effective_count / ROWS_PER_PROBE) + 1
        return Variances(whole, first, total, np.maximum(first, total), {}, probes, doubts)

    @cached_property
    def _redraws(self) -> Redraws:
        return Redraws(self.design)
