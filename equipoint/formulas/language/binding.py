"""Turns a syntax tree into a graph, with a row for each value of the loop indices in scope."""

import numpy as np

from equipoint.common.arrays import Indices
from equipoint.common.rounding import format_exact
from equipoint.errors import LimitExceeded
from equipoint.formulas.interpreter import graph
from equipoint.formulas.interpreter.graph import Node
from equipoint.formulas.interpreter.operations import DERIVED, LOCATED, LOOPS, OPERATIONS, overflow
from equipoint.formulas.language.builder import Builder, parse_definition
from equipoint.formulas.language.names import Names
from equipoint.formulas.language.scopes import Scope
from equipoint.formulas.language.syntax import COMPARISONS, Syntax, mistake
from equipoint.formulas.recursion import deeply_recursive

LOOP_NAMES = {"sum": "sum", "mean": "sum", "prod": "prod", "min": "least", "max": "greatest"}
MAX_TERMS = 2_000_000  # of one loop, counting the loops around it
NEARLY_WHOLE = 1e-9  # an index such as 0.1 * 30 misses its whole number by rounding


def bind(text: str, tree: Syntax, names: Names) -> Node:
    binder = _Binder(text, names)
    with np.errstate(all="ignore"):
        root = binder.bind_refined(tree, binder.top)
    if root.origin and not np.isfinite(root.data).all():
        raise mistake(overflow(root.origin.op), root.origin.start)
    return root


class _Binder:
    def __init__(self, text: str, names: Names) -> None:
        self.text, self.names = text, names
        self.builder = Builder()
        self.top = Scope({}, rows=1)

    @deeply_recursive
    def bind(self, tree: Syntax, scope: Scope) -> Node:
        """Each part is built once for each value of the indices that it uses, however often it is written."""
        used = tree.names.intersection(scope.indices)
        if not used:
            scope = self.top
        elif tree.kind not in ("name", "index") and len(used) < len(scope.indices):
            narrow, rows = scope.keeping(used)
            node = self.bind(tree, narrow)
            return self._counted(graph.take(node, rows), tree.start) if node.rows > 1 else node
        key = self.text[tree.start : tree.end].rstrip()
        if key not in scope.bound:
            scope.bound[key] = self._counted(self._build(tree, scope), tree.start)
        return scope.bound[key]

    def bind_refined(self, tree: Syntax, scope: Scope) -> Node:
        return self.builder.refined(self.bind(tree, scope))

    def _build(self, tree: Syntax, scope: Scope) -> Node:
        match tree.kind:
            case "number":
                return graph.number(float(tree.label))
            case "name":
                return self.names.value(tree, scope)
            case "index":
                return self.names.element(tree, self._whole(tree.parts[0], scope, "an index"))
            case "call":
                return self._call(tree, scope)
            case "compare" if any(part.kind == "text" for part in tree.parts):
                return self._with_label(tree, scope)
        return self.builder.operators(tree, [self.bind(part, scope) for part in tree.parts])

    def _with_label(self, tree: Syntax, scope: Scope) -> Node:
        other, text = sorted(tree.parts, key=lambda part: part.kind == "text")
        category = None if other.kind == "text" else self.bind(other, scope)
        if category is None or category.op != "variable":
            mend = f"write a category's name alone on the other side of `{tree.signs[0].text}`"
            raise mistake(f"the text {text.label[:30]!r} can only be compared with a variable; {mend}", text.start)
        return self.builder.operators(tree, [category, self.names.label(text, category.data)])

    def _call(self, tree: Syntax, scope: Scope) -> Node:
        name, count = self.names.function(tree, scope), len(tree.parts)
        if name in ("min", "max") and not self._runs_over_an_index(tree, scope):
            return self.builder.joined(name, [self.bind(part, scope) for part in tree.parts], tree.start)
        if name in LOOP_NAMES:
            return self._loop(name, tree, scope)
        if name in LOCATED and count != 1:
            return self._located(name, tree, scope)
        arity = len(parse_definition(DERIVED[name]).names & set("abc")) if name in DERIVED else OPERATIONS[name].arity
        if count != arity:
            raise mistake(f"`{name}` takes {arity} argument{'s' * (arity > 1)}, not {count}; mend the call", tree.start)
        if name == "where":
            return self._where(tree, scope)
        args = [self.bind(part, scope) for part in tree.parts]
        if name in DERIVED:
            return self.builder.expanded(DERIVED[name], args, tree.start)
        return self.builder.apply(name, args, tree.start)

    def _located(self, name: str, tree: Syntax, scope: Scope) -> Node:
        if len(tree.parts) != 3:
            raise mistake(f"write `{name}(x)`, or `{name}(x, MEAN, SD)`", tree.start)
        x, mean, sd = (self.bind_refined(part, scope) for part in tree.parts)
        if sd.op != "number":  # undefined where it is negative
            sd = self.builder.expanded("sqrt(a)^2", [sd], tree.parts[2].start)
        elif (sd.data <= 0).any():
            raise mistake(f"the standard deviation is {sd.data.min():g}; make it above 0", tree.parts[2].start)
        return self.builder.expanded(LOCATED[name], [x, mean, sd], tree.start)

    def _runs_over_an_index(self, tree: Syntax, scope: Scope) -> bool:
        """Tell `max(EXPR)` and `max(EXPR, i, LOW, HIGH)` from the greatest of several values."""
        parts = tree.parts
        if len(parts) == 4:
            return parts[1].kind == "name" and not self.names.defines(parts[1].label, scope)
        return len(parts) == 1

    def _where(self, tree: Syntax, scope: Scope) -> Node:
        condition = self.bind_refined(tree.parts[0], scope)
        if condition.op != "number":
            if condition.op not in COMPARISONS:
                condition = self.builder.apply("!=", [condition, graph.number(0)], tree.start)
            branches = [self.bind(part, scope) for part in tree.parts[1:]]
            return self.builder.apply("where", [condition, *branches], tree.start)
        # Each branch sees only its own rows, as in where(j > 1, x[j - 1], 0).
        holds = condition.data[:, 0] != 0
        if holds.all() or not holds.any():
            return self.bind(tree.parts[1 if holds[0] else 2], scope)
        branches = []
        for part, rows in zip(tree.parts[1:], (holds, ~holds), strict=True):
            node = self.bind(part, scope.pick(np.flatnonzero(rows)))
            branches.append(graph.take(node, np.maximum(np.cumsum(rows) - 1, 0)) if node.rows > 1 else node)
        return self.builder.apply("where", [condition, *branches], tree.start)

    def _loop(self, name: str, tree: Syntax, scope: Scope) -> Node:
        body = tree.parts[0]
        index, low, high = self._range(name, tree, scope)
        outer_indices = body.names.intersection(scope.indices) - {index}
        counts = np.maximum(high - low + 1, 0)
        # Where the ranges share an end and the body ignores the outer indices, one run of terms serves every outer row.
        shared = not outer_indices and ((low == low[0]).all() or (high == high[0]).all())
        if not shared:
            counts = np.broadcast_to(counts, scope.rows)
        terms = counts.max() if shared else counts.sum(dtype=float)
        if terms > MAX_TERMS:
            cause = f"`{name}` has {terms:,.0f} terms, past the limit of {MAX_TERMS:,}; narrow its range"
            raise mistake(cause, tree.start, LimitExceeded)
        if name not in ("sum", "prod") and not counts.all():
            raise mistake(f"`{name}` has no terms; make its upper limit at least the lower", tree.start)
        if terms == 0:
            return graph.number(LOOPS[LOOP_NAMES[name]].empty)

        if shared:
            inner = Scope({index: low.min() + np.arange(terms)}, int(terms))
            first = np.minimum(low - low.min(), terms)
        else:
            values, outer_rows = graph.ragged(np.broadcast_to(low, scope.rows), low + counts)
            kept = {key: scope.indices[key][outer_rows] for key in body.names.intersection(scope.indices)}
            inner = Scope(kept | {index: values}, len(values))
            first = np.cumsum(counts) - counts
        self.builder.count(inner.rows * len(inner.indices), tree.start)
        bound_body = graph.widen(self.bind(body, inner), inner.rows)
        node = graph.loop(LOOP_NAMES[name], bound_body, first, first + counts, tree.start)
        return self.builder.apply("/", [node, graph.number(counts)], tree.start) if name == "mean" else node

    def _range(self, name: str, tree: Syntax, scope: Scope) -> tuple[str, Indices, Indices]:
        """A loop's index, and its limits for each outer row."""
        if len(tree.parts) == 1:
            return "j", np.array([1]), np.array([self.names.dimension(tree)])
        if len(tree.parts) != 4 or tree.parts[1].kind != "name":
            raise mistake(f"write `{name}(EXPR)` for j from 1 to d, or `{name}(EXPR, i, LOW, HIGH)`", tree.start)
        low, high = np.broadcast_arrays(*[self._whole(part, scope, "a limit") for part in tree.parts[2:]])
        return tree.parts[1].label, low, high

    def _whole(self, tree: Syntax, scope: Scope, role: str) -> Indices:
        node = self.bind_refined(tree, scope)
        if node.op != "number":
            raise mistake(f"{role} cannot depend on the variables; use `where` to choose terms", tree.start)
        values = node.data[:, 0]
        wrong = np.abs(values - np.rint(values)) > NEARLY_WHOLE
        if wrong.any():
            raise mistake(
                f"{role} must be a whole number, not {format_exact(values[wrong][0])}; use `floor(…)`", tree.start
            )
        if not np.abs(values).max() <= 2**53:
            raise mistake(f"{role} is past the limit of 2^53; lower it", tree.start, LimitExceeded)
        return np.rint(values).astype(np.intp)

    def _counted(self, node: Node, start: int) -> Node:
        self.builder.count(node.rows / 2, start)
        return node
