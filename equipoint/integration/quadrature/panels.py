"""One-variable factors as functions on the pieces of their ranges, many panels at a time."""

from typing import Any, NamedTuple, Self

import numpy as np

from equipoint.common.arrays import Array, Indices
from equipoint.formulas.arithmetic.intervals import POLE_RATIO, Interval, corners
from equipoint.formulas.arithmetic.precisions import EXTENDED, PLAIN, Precision, floats
from equipoint.formulas.faults import Fault, fault_at
from equipoint.formulas.interpreter.accuracy import CHECK_COST, Accurate
from equipoint.formulas.interpreter.enclosures import Enclosure, checked
from equipoint.formulas.interpreter.graph import Node, select
from equipoint.formulas.interpreter.program import Program
from equipoint.formulas.sampling.measure import Measure, Piece
from equipoint.integration.answers import EPSILON
from equipoint.integration.quadrature.factors import groups

NEAREST, NEAREST_RECIPROCAL = 1e-300, 1e-140
INTERVAL_COST = 15
LOST = 1e-13  # a relative error that is more than a few roundings


class Undefined(Exception):
    """A factor has no finite value where its variable is `x`."""

    def __init__(self, row: int, column: int, x: float) -> None:
        self.row, self.column, self.x = row, column, x


class Panels(NamedTuple):
    row: Indices  # which factor
    piece: Indices
    start: Array
    end: Array

    def pick(self, which: Any) -> Self:
        return type(self)(self.row[which], self.piece[which], self.start[which], self.end[which])

    @classmethod
    def join(cls, *several: Self) -> Self:
        return cls._make(np.concatenate(parts) for parts in zip(*several, strict=True))

    def between(self, cuts: Array) -> Self:
        """The panels between each row's neighbouring cuts."""
        each = self.pick(np.repeat(np.arange(len(cuts)), cuts.shape[1] - 1))
        a, b = cuts[:, :-1].ravel(), cuts[:, 1:].ravel()
        return each._replace(start=np.minimum(a, b), end=np.maximum(a, b)).pick(a != b)


class FactorBatch:
    """The rows of a node, each along the range of its variable. It counts the work that it does."""

    def __init__(self, node: Node, columns: Indices, measure: Measure, cut: float, precision: Precision) -> None:
        """Unbounded tails are followed to the probability `cut`, or as far as floating point goes."""
        self.node, self.columns, self.precision = node, columns, precision
        self.wider = EXTENDED if precision is PLAIN else precision  # the arithmetic that checks the values
        self.imprecise = False  # a wider arithmetic might do better
        self._pieces: list[Piece] = []
        rows, pieces = [], []
        for group in groups(measure.kinds[columns]):
            for piece in measure.pieces(columns[group[0]]):
                rows.append(group)
                pieces.append(np.full(len(group), len(self._pieces)))
                self._pieces.append(piece)
        table = np.array([(p.start, p.end, p.density, p.place is not None, p.reciprocal, p.cost) for p in self._pieces])
        self.start, self.end, self._density = table.T[:3]
        self.mapped, self.reciprocal = table.T[3:5].astype(bool)
        self._any_mapped, self._any_reciprocal = self.mapped.any(), self.reciprocal.any()
        self.nearest = np.where(self.reciprocal, NEAREST_RECIPROCAL, np.maximum(NEAREST, cut * self.mapped))  # to t = 0
        which = np.concatenate(pieces)
        self.whole = Panels(np.concatenate(rows), which, self.start[which], self.end[which])
        sampled = np.array(sorted({0, node.rows - 1}))  # these rows stand for all in the costs
        probe = Program(select(node, sampled))
        self._program, self._program_rows = probe, sampled.tobytes()
        self.width = probe.widest  # of the arrays, for each panel
        self._wider_cost = probe.cost_in(self.wider) / probe.root.rows + 3 * EXTENDED.cost
        self.cost = probe.cost_in(precision) / probe.root.rows + table[:, 5].max() + 3  # nanoseconds a value
        self.overhead = 200_000 + 25_000 * len(probe.nodes) + 300_000 * np.count_nonzero(table[:, 5])  # a round
        self.evaluations, self.work = 0, 0.0

    def program(self, panels: Panels) -> Program:
        """The panels' factors. Successive rounds often have the same ones, so the last program is kept."""
        rows = panels.row.tobytes()
        if rows != self._program_rows:
            self._program, self._program_rows = Program(select(self.node, panels.row)), rows
        return self._program

    def place(self, panels: Panels, t: Array) -> Array:
        if not self._any_mapped:
            return t
        x = t.copy()
        for group in groups(panels.piece):
            if place := self._pieces[panels.piece[group[0]]].place:
                x[group] = place(t[group])
        return x

    def values(self, panels: Panels, program: Program, t: Array, x: Array) -> Array:
        self.evaluations += t.size
        self.work += t.size * self.cost
        values = program.robust(x) if self.precision is PLAIN else program(self.precision.cast(x))
        return floats(self._weighted(panels, values, t))

    def nudged(self, panels: Panels, program: Program, t: Array, x: Array) -> Array:
        """Values in the wider arithmetic, at x moved by its rounding: they differ from `values` by its noise."""
        self.work += t.size * self._wider_cost
        moved: Any = x.astype(np.longdouble) * (1 + np.longdouble(EPSILON) / 2)
        return floats(self._weighted(panels, program(self.wider.cast(moved)), t))

    def losses(self, panels: Panels, program: Program, t: Array, x: Array, harmless: Array) -> Array:
        """Bounds on the errors that `nudged` may share with `values`, and so cannot show; 0 where `harmless`."""
        self.work += t.size * self.cost * (not self.precision.dtype) * CHECK_COST
        values, errors = (self._weighted(panels, part, t) for part in checked(program, x, self.precision))
        lost = ~(errors <= harmless + LOST * np.abs(values)) | np.isinf(errors)
        if not lost.any():
            return np.zeros_like(t)
        self.imprecise = True
        if self.wider is not self.precision:
            rows = lost.any(axis=1)
            some = panels.pick(rows)
            errors[rows] = self._weighted(some, checked(self.program(some), x[rows], self.wider)[1], t[rows])
        return np.where(lost, errors, 0)

    def interval(self, panels: Panels, program: Program, harmless: Any = 0.0) -> tuple[Interval, Array]:
        """Bounds on the values, and how many floating-point numbers each panel holds.

        Bounds that left the range of float64 are taken again in extended precision, unless they are below `harmless`.
        """
        self.work += len(panels.row) * self.cost * INTERVAL_COST
        t = np.column_stack([panels.start, panels.end])
        x = np.sort(self.place(panels, t), axis=1)
        (low, high, irregular), out_of_range = self._bounds(panels, program, t, self.precision.cast(x))
        again = ~(np.maximum(-low, high) < harmless)
        if out_of_range and self.wider is not self.precision and again.any():
            some = panels.pick(again)
            (low[again], high[again], irregular[again]), out_of_range = self._bounds(
                some, self.program(some), t[again], self.wider.cast(x[again])
            )
        self.imprecise |= out_of_range and bool((again & irregular & (panels.start * panels.end > 0)).any())
        irregular |= self.mapped[panels.piece] & (panels.end > POLE_RATIO * panels.start)
        room = [(ends[:, 1] - ends[:, 0]) / np.spacing(np.abs(ends).max(axis=1)) for ends in (t, x)]
        return Interval(low, high, irregular), np.fmin(*room)

    def _bounds(self, panels: Panels, program: Program, t: Array, x: Array) -> tuple[Interval, bool]:
        enclosure = Enclosure(program, Interval(x[:, :1], x[:, 1:]))
        low, high, irregular = enclosure.interval
        weights = self._weighted(panels, np.ones_like(t), t)
        low, high, _ = corners(np.multiply, Interval(low, high), Interval(weights[:, :1], weights[:, 1:]))
        irregular = np.full(low.shape, irregular)[:, 0]
        return Interval(floats(low[:, 0]), floats(high[:, 0]), irregular), enclosure.out_of_range

    def fault(self, row: int, x: float) -> Fault:
        return fault_at(Program(select(self.node, np.array([row]))), np.array([x]))

    def has_value(self, fault: Undefined) -> bool:
        """Whether the factor failed there only for want of range or digits."""
        program = Program(select(self.node, np.array([fault.row])))
        return bool(np.isfinite(Accurate(program)(np.array([[fault.x]]))[0]).all())

    def undefined(self, row: int, x: float) -> Undefined:
        return Undefined(row, int(self.columns[row]), x)

    def _weighted(self, panels: Panels, values: Array, t: Array) -> Array:
        values = values * self._density[panels.piece, None]
        if not self._any_reciprocal:
            return values
        return np.where(self.reciprocal[panels.piece, None], values / t / t, values)
