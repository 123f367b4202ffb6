"""A fit's values over the inputs' distribution: about a million of them, for the cost of far fewer.

Each basis function is a product over the inputs. So with the inputs cut into two halves, one matrix product gives the
fit at every pairing of a block of probes' first halves with the same block's second halves.
"""

import numpy as np

from equipoint.common.arrays import Array
from equipoint.estimation.design import Design
from equipoint.surrogates.smoothers import Smoother

BLOCK = 32
UNPAIRED_FACTOR = 4  # more probes make up for some of the pairings, where a fit or the inputs do not come in halves
PROBES_AT_ONCE = 512  # to stay in cache
BASIS_VALUES = 2**23
ORDINARY_PROBES, OUTERMOST_PROBES = 2_048, 64


class Cloud:
    """Probes with one smoother's basis at them. `ranked` are the inputs, the most important first.

    `basis`, `variances` and `weights` are at a few of the probes, the first `ordinary` of which are an even sample.
    """

    def __init__(self, design: Design, smoother: Smoother, ranked: list[int], probes: int, block: int = BLOCK) -> None:
        self.smoother = smoother
        columns = [j for j in ranked if j in smoother.scales]
        in_halves = smoother.separable and not design.coupled
        self.block = block if in_halves else 1
        most = 2 ** int(np.log2(BASIS_VALUES / max(smoother.size, design.space.d)))
        probes = min(probes if in_halves else UNPAIRED_FACTOR * probes, most)
        [inputs] = design.probes(columns, probes)
        if in_halves:
            self._halves = [smoother.basis(inputs, columns[::2]), smoother.basis(inputs, columns[1::2])]
        else:
            self._halves = [smoother.basis(inputs)]

        # The bounds look at the first probes, and at the outermost too, where a fit may have nothing to go by.
        self.ordinary = min(ORDINARY_PROBES, probes // 4)
        read = inputs[self.ordinary :, columns]
        read = read / (np.abs(read).max(axis=0) + 1e-300)  # keeps the squares in range
        remoteness = (np.abs(read - read.mean(axis=0)) / (read.std(axis=0) + 1e-300)).max(axis=1, initial=0)
        outermost = self.ordinary + np.argpartition(remoteness, -OUTERMOST_PROBES)[-OUTERMOST_PROBES:]
        rows = np.concatenate([np.arange(self.ordinary), outermost])
        self.weights = np.where(rows < self.ordinary, (1 - OUTERMOST_PROBES / probes) / self.ordinary, 1 / probes)
        self.basis = np.prod([half[rows] for half in self._halves], axis=0)
        self.variances = smoother.variances(self.basis)

    def latent(self, coefficients: Array) -> Array:
        """At every pairing. Each quarter of them comes from a quarter of the probes."""
        if len(self._halves) == 1:
            return self._halves[0] @ coefficients
        first, second = self._halves
        latent = np.empty((len(first) // self.block, self.block, self.block))
        for start in range(0, len(first), PROBES_AT_ONCE):
            rows, shape = slice(start, start + PROBES_AT_ONCE), (-1, self.block, self.smoother.size)
            blocks = slice(start // self.block, rows.stop // self.block)
            weighted = (first[rows] * coefficients).reshape(shape)
            np.matmul(weighted, second[rows].reshape(shape).transpose(0, 2, 1), out=latent[blocks])
        return latent.ravel()
