"""Writes a formula as a sum of products of one-variable factors, where it can.

Every step works on arrays of factors, so that a thousand variables cost little more than one.
"""

from typing import Any

import numpy as np

from equipoint.common.arrays import Indices
from equipoint.formulas.arithmetic.precisions import EXTENDED
from equipoint.formulas.interpreter import graph
from equipoint.formulas.interpreter.graph import Node, apply, number
from equipoint.formulas.interpreter.operations import LOOPS, OPERATIONS
from equipoint.formulas.interpreter.program import widened_number
from equipoint.formulas.recursion import deeply_recursive
from equipoint.integration.quadrature.factors import MAX_ENTRIES, NONE, Factors, NotSeparable, Terms, padded

MAX_TERMS = 100_000
MAX_POWER = 20


def separate(root: Node) -> tuple[Terms, Factors]:
    """Each term of the result has at most one factor for each variable."""
    try:
        with np.errstate(all="raise"):
            expansion = _Expansion(root)
            return expansion.tidy(expansion.of(root)), expansion.factors
    except (FloatingPointError, graph.TooLarge):
        raise NotSeparable from None


class _Expansion:
    def __init__(self, root: Node) -> None:
        self.factors, self._entries = Factors(), 0
        self._done: dict[Node, Terms] = {}
        self._columns: dict[Node, tuple[Any, Any]] = {}  # each row's lowest and highest variable
        for node in graph.ordered(root):
            self._columns[node] = _column_range(node, [self._columns[arg] for arg in node.args])

    @deeply_recursive
    def of(self, node: Node, rows: int | None = None) -> Terms:
        if node not in self._done:
            self._done[node] = self._expand(node)
        terms = self._done[node]
        return terms if rows in (None, node.rows) else self._gathered(terms, np.zeros(rows or 0, dtype=np.intp))

    def tidy(self, terms: Terms) -> Terms:
        present = terms.factors != NONE
        merged = self.factors.merged("*", np.nonzero(present)[0], terms.factors[present], len(terms.scales))
        return terms._replace(factors=merged)

    def _expand(self, node: Node) -> Terms:
        ones = np.ones(node.rows, dtype=np.intp)
        if node.op == "number":
            with np.errstate(all="ignore"):
                scales = widened_number(node, EXTENDED)[:, 0]
            if not np.isfinite(scales).all():
                raise NotSeparable
            return Terms(ones, scales, np.empty((node.rows, 0), dtype=np.intp))
        if (columns := self._single_columns(node)) is not None:
            return Terms(ones, ones.astype(np.longdouble), self.factors.add(node, columns)[:, None])
        if node.op == "take":
            return self._gathered(self.of(node.args[0]), node.data)
        if node.op in ("sum", "prod"):
            rows, owners = graph.ragged(*node.data)
            terms = self._gathered(self.of(node.args[0]), rows)
            if node.op == "prod":
                return self._product_loop(terms, owners, node.rows)
            return terms._replace(counts=np.bincount(owners[terms.owners], minlength=node.rows))
        if node.op not in ("+", "-", "0-", "*", "/", "^", "sqrt", "abs", "exp", "log", "where"):
            raise NotSeparable
        return self._operation(node, [self.of(arg, node.rows) for arg in node.args])

    def _operation(self, node: Node, args: list[Terms]) -> Terms:
        a, b = args[0], args[-1]
        match node.op:
            case "+":
                return self._sum(a, b)
            case "-":
                return self._sum(a, b._replace(scales=-b.scales))
            case "0-":
                return a._replace(scales=-a.scales)
            case "*":
                return self._product(a, b)
            case "/":
                return self._product(a, self._raised(b, -1.0))
            case "sqrt":
                return self._raised(a, 0.5)
            case "exp":
                return self._exponential(a)
            case "abs":
                a = self._monomial(a)
                return Terms(a.counts, np.abs(a.scales), self._each("abs", a))
            case "log":
                a = self._monomial(a)
                logs = self._each("log", a)
                present = logs != NONE
                summed = Terms(present.sum(axis=1), np.ones(present.sum(), np.longdouble), logs[present][:, None])
                return self._sum(Terms(a.counts, np.log(a.scales), logs[:, :0]), summed)
            case "where":  # the condition is 1 or 0
                condition = a._replace(scales=(a.scales != 0).astype(np.longdouble))
                otherwise = Terms(a.counts, 1 - condition.scales, a.factors)
                if a.factors.size:
                    otherwise = condition._replace(
                        factors=self.factors.mapped(a.factors, lambda test, _: apply("-", number(1), test))
                    )
                branches = self._guarded(args[1], condition), self._guarded(b, otherwise)
                return self._sum(self._product(condition, branches[0]), self._product(otherwise, branches[1]))
        return self._power(node, a, b)

    def _guarded(self, branch: Terms, condition: Terms) -> Terms:
        """The branch, with 0 for factors of the condition's variable where it fails: they may be undefined there."""
        if condition.factors.shape != (1, 1):
            return branch
        test, column = self.factors.rows(condition.factors[0])
        own = self.factors.columns(branch.factors) == column
        guarded = self.factors.mapped(
            np.where(own, branch.factors, NONE), lambda node, _: apply("where", test, node, number(0))
        )
        return branch._replace(factors=np.where(own, guarded, branch.factors))

    def _power(self, node: Node, base: Terms, exponent: Terms) -> Terms:
        if node.args[0].op == "number":
            return self._exponential(exponent._replace(scales=exponent.scales * np.log(base.scales)[exponent.owners]))
        if node.args[1].op != "number":
            raise NotSeparable
        powers = exponent.scales
        if (base.counts == 1).all():
            return self._raised(base, powers)
        if (powers != powers[0]).any() or powers[0] not in range(1, MAX_POWER + 1):
            raise NotSeparable
        result = base
        for _ in range(int(powers[0]) - 1):
            result = self._product(result, base)
        return result

    def _raised(self, terms: Terms, powers: Any) -> Terms:
        terms = self._monomial(terms)
        each = np.broadcast_to(np.reshape(powers, (-1, 1)), terms.factors.shape).ravel()
        factors = self.factors.mapped(terms.factors, lambda node, places: apply("^", node, number(each[places])))
        return Terms(terms.counts, terms.scales**powers, factors)

    def _exponential(self, terms: Terms) -> Terms:
        terms = self.tidy(terms)
        if terms.factors.shape[1] > 1:
            raise NotSeparable
        rows, owners = len(terms.counts), terms.owners
        ids = terms.factors.max(axis=1, initial=NONE)
        constant, offsets = ids == NONE, np.zeros(rows, np.longdouble)
        np.add.at(offsets, owners[constant], terms.scales[constant])
        scales = terms.scales[~constant]
        scaled = self.factors.mapped(ids[~constant], lambda node, places: apply("*", number(scales[places]), node))
        exponents = Terms(np.ones(rows, np.intp), offsets, self.factors.merged("+", owners[~constant], scaled, rows))
        return Terms(exponents.counts, np.exp(offsets), self._each("exp", exponents))

    def _each(self, op: str, terms: Terms) -> Indices:
        return self.factors.mapped(terms.factors, lambda node, _: apply(op, node))

    def _monomial(self, terms: Terms) -> Terms:
        if (terms.counts != 1).any():
            raise NotSeparable
        return self.tidy(terms)

    def _sum(self, a: Terms, b: Terms) -> Terms:
        width = max(a.factors.shape[1], b.factors.shape[1])
        self._spend(len(a.scales) + len(b.scales), width)
        factors = np.full((len(a.scales) + len(b.scales), width), NONE)
        factors[: len(a.scales), : a.factors.shape[1]] = a.factors
        factors[len(a.scales) :, : b.factors.shape[1]] = b.factors
        order = np.argsort(np.concatenate([a.owners, b.owners]), kind="stable")
        return Terms(a.counts + b.counts, np.concatenate([a.scales, b.scales])[order], factors[order])

    def _product(self, a: Terms, b: Terms) -> Terms:
        counts = a.counts * b.counts
        self._spend(counts.sum(), a.factors.shape[1] + b.factors.shape[1])
        right, left = graph.ragged((b.ends - b.counts)[a.owners], b.ends[a.owners])
        return Terms(counts, a.scales[left] * b.scales[right], np.hstack([a.factors[left], b.factors[right]]))

    def _product_loop(self, terms: Terms, owners: Indices, rows: int) -> Terms:
        """The rows of one term are multiplied all at once, and the others one at a time."""
        single = terms.counts == 1
        simple = self._gathered(terms, np.flatnonzero(single))
        scales, present = np.ones(rows, np.longdouble), simple.factors != NONE
        np.multiply.at(scales, owners[single], simple.scales)
        factors = padded(owners[single][np.nonzero(present)[0]], simple.factors[present], rows)
        result = Terms(np.ones(rows, np.intp), scales, factors)
        if single.all():
            return result
        # A last row that holds 1 fills in for the owners with fewer such rows.
        filled = np.vstack([terms.factors, np.full(terms.factors.shape[1], NONE)])
        terms = Terms(np.append(terms.counts, 1), np.append(terms.scales, 1), filled)
        for step in padded(owners[~single], np.flatnonzero(~single), rows).T:
            result = self._product(result, self._gathered(terms, step))
        return result

    def _gathered(self, terms: Terms, rows: Indices) -> Terms:
        counts, ends = terms.counts[rows], terms.ends[rows]
        self._spend(int(counts.sum()), terms.factors.shape[1])
        picked, _ = graph.ragged(ends - counts, ends)
        return Terms(counts, terms.scales[picked], terms.factors[picked])

    def _spend(self, terms: int, width: int) -> None:
        self._entries += terms * width
        if terms > MAX_TERMS or self._entries > MAX_ENTRIES:
            raise NotSeparable

    def _single_columns(self, node: Node) -> Indices | None:
        lowest, highest = self._columns[node]
        if (lowest < highest).any():
            return None
        return np.broadcast_to(np.maximum(highest[:, 0], 0), node.rows).astype(np.intp)


def _column_range(node: Node, args: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    if node.op == "number":
        return np.full((1, 1), np.inf), np.full((1, 1), -np.inf)
    if node.op == "variable":
        return (node.data[:, None].astype(float),) * 2
    if node.op in OPERATIONS:
        lowest, highest = args[0]
        for low, high in args[1:]:
            lowest, highest = np.minimum(lowest, low), np.maximum(highest, high)
        return lowest, highest
    lowest, highest = (np.broadcast_to(ends, (node.args[0].rows, 1)) for ends in args[0])
    if node.op in LOOPS:
        return graph.fold("least", lowest, *node.data), graph.fold("greatest", highest, *node.data)
    return lowest[node.data], highest[node.data]
