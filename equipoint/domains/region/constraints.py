"""Constraints as users write them, read as comparisons that can be tested at points. Points are (d, count)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from equipoint.common.arrays import Array, Indices, Mask
from equipoint.errors import InvalidInput
from equipoint.formulas.formula import Formula
from equipoint.formulas.interpreter import graph
from equipoint.formulas.interpreter.graph import Node
from equipoint.formulas.interpreter.operations import SNAP
from equipoint.formulas.interpreter.program import Program
from equipoint.formulas.language.names import Params
from equipoint.formulas.language.syntax import COMPARISONS, parse
from equipoint.formulas.sampling.measure import Measure
from equipoint.variables import Space

TESTS = {"<": np.less, "<=": np.less_equal, "!=": np.not_equal}
TURNED = {">": "<", ">=": "<="}
EQUALITY_TOLERANCE = 1e-13  # of the terms: within the 1e-12 that is promised, however users add them up
# Users' earlier runs may have been rounded on their way through a file, by this share of a constraint's terms.
ROUNDED_EQUALITY, ROUNDED_INEQUALITY = 1e-5, 1e-12
NAMED_LENGTH = 80
FLOAT = np.finfo(float)


class Linear(NamedTuple):
    """coefficients · x + constant."""

    coefficients: Array
    constant: float


@dataclass(frozen=True, eq=False)
class Comparison:
    """`left sign right`, where the sign is <, <=, == or !=. A chain such as a < b < c has two."""

    number: int  # of its constraint, from 0
    text: str  # of the whole constraint
    sign: str
    left: Program
    right: Program
    d: int

    @cached_property
    def columns(self) -> Indices:
        return np.union1d(Formula(self.left.root).columns, Formula(self.right.root).columns)

    @cached_property
    def linear(self) -> Linear | None:
        """Left less right, if that is linear."""
        sides = [side.root.args[0] if side.root.op == SNAP else side.root for side in (self.left, self.right)]
        if not all(map(_is_linear, sides)):
            return None
        with np.errstate(all="ignore"):
            left, right = (Program(_drop_constant_terms(side))(np.eye(self.d))[0] for side in sides)
            constant, coefficients = self.excess(np.zeros((self.d, 1))), left - right
        return Linear(coefficients, float(constant[0])) if np.isfinite([*coefficients, *constant]).all() else None

    def excess(self, x: Array) -> Array:
        """Left less right. It is NaN where either is undefined."""
        with np.errstate(all="ignore"):
            return self.left(x)[0] - self.right(x)[0]

    def holds(self, x: Array, rounding: float = 0.0) -> Mask:
        """`rounding` is the share of its terms by which it may be missed."""
        excess = self.excess(x) if self.linear else self._compute_excess_with_exact_sign(x)
        if self.sign == "==":
            return np.abs(excess) <= max(rounding, EQUALITY_TOLERANCE) * self._size_of_terms(x)
        if rounding and self.sign == "<=":
            return excess <= rounding * self._size_of_terms(x)
        return TESTS[self.sign](excess, 0) & ~np.isnan(excess)

    def holds_as_rounded(self, x: Array) -> Mask:
        return self.holds(x, ROUNDED_EQUALITY if self.sign == "==" else ROUNDED_INEQUALITY)

    def _compute_excess_with_exact_sign(self, x: Array) -> Array:
        """Where both sides may have overflowed or underflowed, as in `a * b < c^2`, it takes extended precision."""
        excess = self.excess(x)
        if (out_of_range := ~(np.abs(excess) >= FLOAT.smallest_normal)).any():
            wide = self.excess(x[:, out_of_range].astype(np.longdouble))
            is_restored = (np.isnan(excess[out_of_range]) | (np.abs(wide) < FLOAT.smallest_normal)) & ~np.isnan(wide)
            restored = np.sign(wide) * np.abs(wide).clip(FLOAT.smallest_normal, FLOAT.max)
            excess[out_of_range] = np.where(is_restored, restored, excess[out_of_range])
        return excess

    def _size_of_terms(self, x: Array) -> Array:
        if self.linear:
            return np.abs(self.linear.coefficients) @ np.abs(x) + abs(self.linear.constant)
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.abs(self.left(x)[0]) + np.abs(self.right(x)[0]), posinf=0)


def comparisons_in(constraints: Sequence[str], params: Params | None, space: Space) -> list[Comparison]:
    measure, comparisons = Measure.of(space), []
    for number, text in enumerate(constraints):
        try:
            if parse(text).kind != "compare":
                raise InvalidInput(f"{named(text)} compares nothing; write it with <=, <, >=, > or ==")
            for sign, left, right in _sides(Formula.of(text, params, measure).root):
                comparisons.append(Comparison(number, text, sign, Program(left), Program(right), space.d))
                _check_equality(comparisons[-1], space)
        except InvalidInput as error:
            field = error.field if error.field not in (None, "function") else f"constraints.{number}"
            raise type(error)(error.detail, field, error.position) from None
    return comparisons


def named(text: str) -> str:
    """A constraint as a message quotes it."""
    return repr(text if len(text) <= NAMED_LENGTH else text[:NAMED_LENGTH] + "…")


def _sides(node: Node) -> Iterator[tuple[str, Node, Node]]:
    """A chain is bound as the product of its comparisons."""
    if node.op == "*":
        for part in node.args:
            yield from _sides(part)
    elif node.op in TURNED:
        yield TURNED[node.op], node.args[1], node.args[0]
    elif node.op in COMPARISONS:
        yield node.op, node.args[0], node.args[1]
    else:  # a comparison of numbers, or a very long chain
        yield "!=", node, graph.number(0)


def _check_equality(comparison: Comparison, space: Space) -> None:
    """Levels can meet any equality by chance. A continuous variable has to be solved for."""
    if comparison.sign != "==" or comparison.linear or set(comparison.columns) <= set(space.discrete_columns):
        return
    raise InvalidInput(
        f"{named(comparison.text)} is an equality that is not linear; multiply it out, compute one variable from the "
        "others yourself, or give a range with <=. To require a condition, write `CONDITION > 0`"
    )


def _is_linear(root: Node) -> bool:
    """By its form. Parts with no variable have been folded to numbers already."""
    for node in graph.ordered(root):
        numbers = [arg.op == "number" for arg in node.args]
        scales = (node.op == "*" and any(numbers)) or (node.op == "/" and numbers[1])
        if not (scales or node.op in ("number", "variable", "take", "sum", "+", "-", "0-")):
            return False
    return True


def _drop_constant_terms(root: Node) -> Node:
    """A linear formula without its constant, which could otherwise absorb the coefficients in rounding."""
    rebuilt: dict[Node, Node] = {}
    for node in graph.ordered(root):
        if node.op == "number":
            rebuilt[node] = graph.number(np.zeros(node.rows))
        else:
            args = (arg if arg.op == "number" and node.op in ("*", "/") else rebuilt[arg] for arg in node.args)
            rebuilt[node] = replace(node, args=tuple(args))
    return rebuilt[root]
