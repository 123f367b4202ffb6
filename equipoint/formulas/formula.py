"""A formula bound to its variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from equipoint.common.arrays import Indices
from equipoint.errors import InvalidInput
from equipoint.formulas.interpreter.graph import Node, ordered
from equipoint.formulas.language.binding import bind
from equipoint.formulas.language.names import NUMBERED, Names, NeedsDimension, Params
from equipoint.formulas.language.syntax import Syntax, mistake, parse, written
from equipoint.formulas.recursion import deeply_recursive
from equipoint.formulas.sampling.measure import Measure
from equipoint.formulas.ties import snap_ties


@dataclass(frozen=True, eq=False)
class Formula:
    root: Node

    @classmethod
    def of(cls, text: str, params: Params | None, measure: Measure) -> Self:
        try:
            root = bind(text, parse(text), Names(params or {}, measure.d, measure.names, measure.marginals))
        except InvalidInput as error:
            raise _unquoted_name(text, measure.names, error.position) or error from None
        return cls(snap_ties(root, measure.marginals))

    @cached_property
    def columns(self) -> Indices:
        """The variables that it uses."""
        used = [node.data for node in ordered(self.root) if node.op == "variable"]
        return np.unique(np.concatenate(used)) if used else np.empty(0, dtype=np.intp)


def _unquoted_name(text: str, names: Sequence[str], position: int | None) -> InvalidInput | None:
    """The real mistake, where the one at `position` lies within a variable's name such as `wind speed`."""
    if position is None:
        return None
    for name in sorted((name for name in names if written(name) != name), key=len, reverse=True):
        start = text.find(name, max(position - len(name), 0), position - 1 + len(name))
        if start >= 0 and not text.endswith(("`", '"', "'"), 0, start):
            mend = f"write {written(name)} with the backticks, or x{names.index(name) + 1}"
            return mistake(f"the variable {name!r} has more than letters and digits in its name; {mend}", start)
    return None


class InferredDimension(NamedTuple):
    d: int  # the highest index
    matters: bool  # the formula would mean something else with more variables


def dimension_of(text: str, params: Params | None) -> InferredDimension:
    tree = parse(text)
    try:
        formula = Formula(bind(text, tree, Names(params or {}, None)))
        return InferredDimension(int(formula.columns.max(initial=0)) + 1, matters=False)
    except NeedsDimension:
        if highest := _highest_index(tree):
            return InferredDimension(highest, matters=True)
        raise


@deeply_recursive
def _highest_index(tree: Syntax) -> int:
    """The highest index written out, as in `x3` or `x[3]`; 0 for none."""
    if tree.kind == "name":
        return int(numbered[1]) if (numbered := NUMBERED.fullmatch(tree.label)) else int(tree.label == "x")
    if tree.kind == "index" and tree.label == "x" and tree.parts[0].kind == "number":
        return int(float(tree.parts[0].label))
    return max([_highest_index(part) for part in tree.parts], default=0)
