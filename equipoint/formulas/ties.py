"""Makes ties between discrete values come out as in exact arithmetic, although 0.1 + 0.2 > 0.3 in binary.

A tie has probability 0 for a continuous variable, but not on a grid. So where an operation is discontinuous and its
arguments are discrete, an argument within its rounding error of the discontinuity is snapped to it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from equipoint.common.arrays import Mask
from equipoint.formulas.interpreter import graph
from equipoint.formulas.interpreter.graph import Node, apply, number
from equipoint.formulas.interpreter.operations import JUMPS, LOOPS, SNAP
from equipoint.formulas.language.syntax import COMPARISONS
from equipoint.formulas.recursion import deeply_recursive
from equipoint.variables import Discrete, Marginal

RELATIVE_TOLERANCE = 4 * np.finfo(float).eps  # of an error scale; one rounding is at most half an eps
INTEGER_OPERATIONS = {"+", "-", "*", "0-", "abs", "min", "max", "where", "take", *LOOPS}
SINGULAR_ARGUMENTS = {"/": 1, "^": 0, "sqrt": 0, "log": 0, "log2": 0, "log10": 0}  # the index of the one singular at 0
ZERO, ONE = number(0), number(1)

# The partial derivatives, up to sign, from the result and the arguments. Other operations add only their rounding.
DERIVATIVES: dict[str, Callable[..., Sequence[Node]]] = {
    **dict.fromkeys(("+", "-", "0-", "abs", "sin", "cos", SNAP), lambda *_: (ONE, ONE)),
    **dict.fromkeys(("min", "max"), lambda result, a, b: (apply("==", result, a), apply("==", result, b))),
    **dict.fromkeys(("log", "log2", "log10"), lambda _, a: (apply("/", ONE, a),)),
    "*": lambda _, a, b: (b, a),
    "/": lambda result, _, b: (apply("/", ONE, b), apply("/", result, b)),
    "^": lambda _, a, b: (apply("*", b, apply("^", a, apply("-", b, ONE))),),
    "sqrt": lambda result, _: (apply("/", number(0.5), result),),
    "exp": lambda result, _: (result,),
}


def snap_ties(root: Node, marginals: Sequence[Marginal]) -> Node:
    """Return the graph with `SNAP` nodes inserted. `marginals` is empty for a box."""
    is_discrete = np.array([isinstance(each, Discrete) or each.low == each.high for each in marginals], bool)
    if not is_discrete.any():
        return root
    snapper = _Snapper(marginals)
    rebuilt: dict[Node, Node] = {}
    continuous: set[Node] = set()
    with np.errstate(all="ignore"):
        for node in graph.ordered(root):
            if _is_continuous(node, continuous, is_discrete):
                continuous.add(node)
            args, index = [rebuilt[arg] for arg in node.args], SINGULAR_ARGUMENTS.get(node.op, 0)
            if node.op in JUMPS and node not in continuous:
                args[0] = snapper.snap(args[0], _locate_jump(node.op, args))
            elif _can_cancel_to_singularity(node) and node.args[index] not in continuous:
                args[index] = snapper.snap(args[index], ZERO)
            rebuilt[node] = replace(node, args=tuple(args)) if args else node
    return rebuilt[root]


def _is_continuous(node: Node, continuous: set[Node], is_discrete: Mask) -> bool:
    """A choice such as `max(a + b, x)` is discrete for part of the time, so it counts as discrete."""
    if node.op == "variable":
        return not is_discrete[node.data].all()
    if node.op in ("min", "max", "where") and any(arg.args and arg not in continuous for arg in node.args[-2:]):
        return False
    return not continuous.isdisjoint(node.args)


def _can_cancel_to_singularity(node: Node) -> bool:
    """Only a sum cancels to 0. Products and polynomials are left alone, so that they remain separable."""
    if node.op not in SINGULAR_ARGUMENTS or _is_polynomial_power(node):
        return False
    return node.args[SINGULAR_ARGUMENTS[node.op]].op in ("+", "-", "sum")


def _locate_jump(op: str, args: Sequence[Node]) -> Node:
    """The nearest value of the first argument at which `op` jumps."""
    if op in COMPARISONS:
        return args[1]
    if op == "round":
        return apply("+", apply("floor", args[0]), number(0.5))
    return ZERO if op == "sign" else apply("round", args[0])


def _is_polynomial_power(node: Node) -> bool:
    return (
        node.op == "^" and node.args[1].op == "number" and _are_integers(node.args[1]) and node.args[1].data.min() >= 0
    )


def _are_integers(constant: Node) -> bool:
    return bool((constant.data == np.rint(constant.data)).all())


class _Snapper:
    """A node's error scale, times the unit roundoff, bounds its rounding error to first order. It is None if exact."""

    def __init__(self, marginals: Sequence[Marginal]) -> None:
        self._is_integer = np.array([isinstance(each, Discrete) and each.whole for each in marginals])
        self._error_scales: dict[Node, Node | None] = {}

    def snap(self, value: Node, target: Node) -> Node:
        if self._is_correctly_rounded(value) and self._is_correctly_rounded(target):
            return value
        scales = [scale for scale in map(self._get_error_scale, (value, target)) if scale]
        tolerance = apply("*", number(RELATIVE_TOLERANCE), _add_all(scales))
        return apply(SNAP, value, target, tolerance, start=value.start)

    def _is_correctly_rounded(self, node: Node) -> bool:
        """Two such values are the same float whenever they are equal in exact arithmetic."""
        node = node.origin or node
        return self._get_error_scale(node) is None or not any(map(self._get_error_scale, node.args))

    @deeply_recursive
    def _get_error_scale(self, node: Node) -> Node | None:
        if node not in self._error_scales:
            self._error_scales[node] = self._build_error_scale(node)
        return self._error_scales[node]

    def _build_error_scale(self, node: Node) -> Node | None:
        if node.op in JUMPS or (node.op == "variable" and self._is_integer[node.data].all()):
            return None
        if node.op == "number" and _are_integers(node):
            return None
        if node.origin:
            return self._get_error_scale(node.origin)
        scales = [self._get_error_scale(arg) for arg in node.args]
        if not any(scales) and (node.op in INTEGER_OPERATIONS or _is_polynomial_power(node)):
            return None
        magnitude = apply("abs", node)
        if node.op == "where":
            return apply("where", node.args[0], scales[1] or ZERO, scales[2] or ZERO)
        if scales and scales[0] and (node.op == "take" or node.op in LOOPS):
            return _propagate_over_rows(node, graph.widen(scales[0], node.args[0].rows), magnitude)
        derivatives = DERIVATIVES[node.op](node, *node.args) if node.op in DERIVATIVES else ()
        terms = [
            scale if derivative is ONE else apply("*", apply("abs", derivative), scale)
            for derivative, scale in zip(derivatives, scales, strict=False)
            if scale
        ]
        return _add_all([magnitude, *terms])


def _propagate_over_rows(node: Node, row_scales: Node, magnitude: Node) -> Node:
    """The error scale of a `take` or a loop, from those of the rows that it reads."""
    if node.op == "take":
        return graph.take(row_scales, node.data)
    first, end = node.data
    if node.op in ("least", "greatest"):
        return graph.loop("greatest", row_scales, first, end)
    scale = graph.loop("sum", row_scales, first, end) if node.op == "sum" else magnitude
    return apply("*", number(end - first), scale)  # each term adds a rounding


def _add_all(terms: Sequence[Node]) -> Node:
    return reduce(lambda total, term: apply("+", total, term), terms)
