"""The loop indices in scope while a formula is bound."""

from dataclasses import dataclass, field

import numpy as np

from equipoint.common.arrays import Indices
from equipoint.formulas.interpreter.graph import Node


@dataclass(eq=False)
class Scope:
    """The values of the indices in scope, one row for each combination."""

    indices: dict[str, Indices]
    rows: int
    bound: dict[str, Node] = field(default_factory=dict)  # by text, so that a repeated part is computed once
    narrower: dict[frozenset[str], tuple["Scope", Indices]] = field(default_factory=dict)

    def pick(self, rows: Indices) -> "Scope":
        return Scope({name: values[rows] for name, values in self.indices.items()}, len(rows))

    def keeping(self, names: frozenset[str]) -> tuple["Scope", Indices]:
        """The distinct rows of some of the indices, and which of them each row here has."""
        if names not in self.narrower:
            keys = np.zeros(self.rows, dtype=np.intp)
            for name in sorted(names):
                levels, ranks = np.unique(self.indices[name], return_inverse=True)
                _, first, keys = np.unique(keys * len(levels) + ranks, return_index=True, return_inverse=True)
            self.narrower[names] = Scope({name: self.indices[name][first] for name in names}, len(first)), keys
        return self.narrower[names]
