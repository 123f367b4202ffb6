"""A surrogate's mean given one variable, over the distribution that the others then have."""

import numpy as np
from scipy.special import ndtr
from scipy.stats import qmc

from equipoint.common.arrays import Array
from equipoint.estimation.design import Design
from equipoint.surrogates.surrogate import Surrogate
from equipoint.variables import Discrete
from equipoint.variables.space import normal_scores

FEWEST_PROBES, MOST_PROBES = 16, 1_024
FACTORS = 4e7  # of a basis function at a probe, for a whole picture
COUPLING_FACTORS = 30  # mapping one correlated value takes as long as so many


class ConditionalMeans:
    """`places` is how many means the picture needs, in all. They share probes, so that each curve is smooth."""

    def __init__(self, surrogate: Surrogate, design: Design, ranked: list[int], places: int) -> None:
        self.surrogate, self.design, space = surrogate, design, design.space
        factors = sum(fit.smoother.size * len(fit.smoother.scales) for fit in surrogate.fits)
        factors += space.d * (1 if space.independent else COUPLING_FACTORS)
        count = 2 ** int(np.log2(np.clip(FACTORS / (places * factors), FEWEST_PROBES, MOST_PROBES)))
        if space.independent:
            [self._probes] = design.probes(ranked, count)
        else:
            strata = np.floor(qmc.Sobol(space.d, rng=0).random(count) * count)
            self._probes = normal_scores((strata + 0.5) / count)

    def given(self, j: int, values: Array) -> Array:
        """At each of these values of variable j."""
        return self.surrogate.values_at(self._inputs(j, values)).reshape(len(values), -1).mean(axis=1)

    def _inputs(self, j: int, values: Array) -> Array:
        space, count = self.design.space, len(self._probes)
        rows, values = np.tile(self._probes, (len(values), 1)), np.repeat(values, count)
        if space.loadings is None:
            rows[:, j] = values
            return rows
        # Moving normal scores along the variable's loadings conditions the copula on it.
        marginal, loadings = space.marginals[j], space.loadings[j]
        own = rows @ loadings
        if isinstance(marginal, Discrete):
            start, width = marginal.interval(values)
            levels = start + width * ndtr(own)
        else:
            levels = marginal.cdf(values)
        return self.design.inputs_from(ndtr(rows + np.outer(normal_scores(levels) - own, loadings)))
