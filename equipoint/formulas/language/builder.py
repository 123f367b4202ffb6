"""Makes a graph's nodes: folds constants, regroups long chains, and keeps the graph within its limit.

Each `start` is the place in the formula's text to blame for a mistake.
"""

from functools import cache

import numpy as np

from equipoint.errors import LimitExceeded
from equipoint.formulas.interpreter import graph
from equipoint.formulas.interpreter.accuracy import Accurate
from equipoint.formulas.interpreter.graph import MAX_VALUES, Node
from equipoint.formulas.interpreter.operations import OPERATIONS, failure, outside_domain
from equipoint.formulas.interpreter.program import NO_POINTS, Program
from equipoint.formulas.language.names import CONSTANTS
from equipoint.formulas.language.syntax import Syntax, mistake, parse

NUMBER_ACCURACY = 1e-14  # a folded number with a larger relative error is computed again
SHORT_CHAIN = 8  # longer chains are regrouped, so that terms of one shape run as one array
LOOP_OF = {"+": "sum", "*": "prod", "min": "least", "max": "greatest"}  # the loop that repeats each operation

parse_definition = cache(parse)


class Builder:
    def __init__(self) -> None:
        self._values = 0
        self._refined: set[Node] = set()
        self._mpmath_work = 0.0  # nanoseconds, shared by all of the formula's numbers

    def apply(self, op: str, args: list[Node], start: int) -> Node:
        self.count(max(arg.rows for arg in args) / 2, start)
        node = graph.apply(op, *args, start=start)
        if node.op == "number" and np.isfinite(node.data).all():
            return node
        args = [self.refined(arg) for arg in args]
        if node.op != "number":
            return node
        # A number may overflow, since a later step can bring it back, as in `x^199 / gamma(200)`.
        node = graph.apply(op, *args, start=start)
        if not any(arg.out_of_range for arg in args):
            for row in np.flatnonzero(~np.isfinite(node.data))[:1]:
                given = [arg.data[min(row, arg.rows - 1), 0] for arg in args]
                if outside_domain(op, given):
                    raise mistake(failure(op, given), start)
        return node

    def operators(self, tree: Syntax, parts: list[Node], start: int | None = None) -> Node:
        """Apply a tree's operators to its bound parts. `start` replaces the operators' own places."""
        if tree.kind == "negate":
            return self.apply("0-", parts, tree.start if start is None else start)
        signs = [(sign.text, sign.start if start is None else start) for sign in tree.signs]
        if tree.kind == "compare":  # a < b < c holds where both comparisons do
            tests = [self.apply(sign, parts[i : i + 2], at) for i, (sign, at) in enumerate(signs)]
            return self.joined("*", tests, signs[0][1])
        if len(parts) > SHORT_CHAIN:  # a - b + c - d becomes (a + c) - (b + d)
            direct, inverse = "+-" if tree.kind == "add" else "*/"
            sides = {direct: parts[:1], inverse: []}
            for (sign, _), part in zip(signs, parts[1:], strict=True):
                sides[sign].append(part)
            parts = [self.joined(direct, side, tree.start) for side in sides.values() if side]
            signs = [(sign, at) for sign, at in signs if sign == inverse][:1]
        result = parts[0]
        for (sign, at), part in zip(signs, parts[1:], strict=True):
            result = self.apply(sign, [result, part], at)
        return result

    def joined(self, op: str, parts: list[Node], start: int) -> Node:
        """Join any number of parts by an associative operation, in pairs, so that the graph stays shallow."""
        if len(parts) > SHORT_CHAIN and all(part.rows == 1 for part in parts):
            parts = [self.refined(part) for part in parts]
            alike: dict[object, list[Node]] = {}
            for part in parts:
                alike.setdefault(graph.shape_of(part), []).append(part)
            parts = [_as_loop(op, group, start) for group in alike.values()]
        while len(parts) > 1:
            pairs = [parts[i : i + 2] for i in range(0, len(parts), 2)]
            parts = [self.apply(op, pair, start) if len(pair) == 2 else pair[0] for pair in pairs]
        return parts[0]

    def expanded(self, definition: str, args: list[Node], start: int) -> Node:
        """A function that is written in the language itself, of the arguments a, b and c."""
        return self._substituted(parse_definition(definition), dict(zip("abc", args, strict=False)), start)

    def refined(self, node: Node) -> Node:
        """Give a folded number the digits that its steps lost, as in `1 - normal_cdf(9)`."""
        if node.origin is None or node in self._refined:
            return node
        self._refined.add(node)
        if node.origin.op in OPERATIONS and not any(arg.args for arg in node.origin.args) and not node.out_of_range:
            return node  # one step rounds once
        accurate = Accurate(Program(node.origin), NUMBER_ACCURACY, self._mpmath_work)
        node.data, errors = accurate(NO_POINTS)
        self._mpmath_work = accurate.work
        if not errors.any():
            node.origin = None
        return node

    def count(self, values: float, start: int) -> None:
        """Most nodes come here twice, when they are made and when they are bound, with half their rows each time."""
        self._values += int(values)
        if self._values > MAX_VALUES:
            cause = f"the formula passes the limit of {MAX_VALUES:,} operations a point; narrow its sums"
            raise mistake(cause, start, LimitExceeded)

    def _substituted(self, tree: Syntax, args: dict[str, Node], start: int) -> Node:
        if not tree.parts:
            return args.get(tree.label) or graph.number(CONSTANTS.get(tree.label) or float(tree.label))
        parts = [self._substituted(part, args, start) for part in tree.parts]
        return self.apply(tree.label, parts, start) if tree.kind == "call" else self.operators(tree, parts, start)


def _as_loop(op: str, alike: list[Node], start: int) -> Node:
    if len(alike) == 1:
        return alike[0]
    body = graph.widen(graph.stack(alike), len(alike))
    return graph.loop(LOOP_OF[op], body, np.array([0]), np.array([len(alike)]), start)
