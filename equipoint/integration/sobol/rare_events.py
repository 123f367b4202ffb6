"""Names the operations of a formula that can go far beyond what the first points showed of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from equipoint.common.arrays import Array
from equipoint.formulas.arithmetic.intervals import Interval, opposed
from equipoint.formulas.interpreter.graph import Node
from equipoint.formulas.interpreter.operations import OPERATIONS
from equipoint.formulas.recursion import deeply_recursive

SUSPICIOUS_REACH = 8  # of the bounds beyond the values seen, in spreads of those values
STEEP = 4.0  # a logarithm with a larger standard deviation has its mean out of any sample's reach
ROWS = 24  # of one node, at most
MILD_EVENTS = 2  # of one node, at most, that are not sharp
DIRECTIONS: dict[str, Callable[[Array], Array]] = {
    "up": np.positive,
    "down": np.negative,
    "far": np.abs,
    "pole": lambda t: -np.abs(t),
    "power": np.positive,
}

Trace = dict[Node, Array]


class RareEvent(NamedTuple):
    """One row of an operation to drive towards an extreme. With no node, the formula's distance from its centre."""

    node: Node | None = None
    row: int = 0
    direction: str = "up"  # a key of DIRECTIONS
    median: float = 0.0  # of the node's values
    sharp: bool = False  # a few points hold all of its variation
    steep: bool = False  # it grows exponentially on the way

    def progress(self, trace: Trace, points: slice) -> tuple[Array, Array]:
        """The score to raise, and how far the node has moved."""
        node = self.node
        assert node is not None
        own, *args = (
            trace[each][min(self.row, each.rows - 1), slice(None) if each.op == "number" else points]
            for each in (node, *node.args)
        )
        if node.op in ("*", "prod"):
            return _log_size(node, trace, self.row)[points], np.abs(own - self.median)
        score = DIRECTIONS[self.direction](_driver(node, args, self.direction))
        return score, (score >= 0).astype(float) if _switches(node) else np.abs(own - self.median)


def find_rare_events(trace: Trace, intervals: dict[Node, Interval]) -> tuple[list[RareEvent], bool]:
    """The events, most pressing first, and whether some product has its mass where no search can go."""
    found: list[tuple[bool, int, RareEvent]] = []
    unreachable = False
    for node, values in trace.items():
        if node.op == "prod" or (node.op == "*" and all(arg.op != "number" for arg in node.args)):
            unreachable |= _unreachable(node, trace, intervals[node])
            events = [event for event in _outliers(node, values, intervals[node], ["far"]) if event.sharp]
        elif _switches(node):
            events = _crossings(node, trace, intervals)
        elif (directions := _directions(node, intervals[node])) is not None:
            events = _outliers(node, values, intervals[node], directions)
            events = [event._replace(steep=event.sharp and _steep(event, trace)) for event in events]
        else:
            continue
        found += [
            (not event.sharp, rank, event) for rank, event in enumerate(events) if event.sharp or rank < MILD_EVENTS
        ]
    return [event for *_, event in sorted(found, key=lambda entry: entry[:2])], unreachable


def _switches(node: Node) -> bool:
    return node.op in OPERATIONS and OPERATIONS[node.op].danger in ("switch", "step")


def _directions(node: Node, interval: Interval) -> list[str] | None:
    danger = OPERATIONS[node.op].danger if node.op in OPERATIONS else None
    if danger == "power" and node.args[1].op == "number" and np.isin(node.args[1].data, range(5)).all():
        return None
    if danger == "power" and np.isnan(interval.low).any():
        return ["down", "power"]
    if danger == "both":
        return ["up", "down"]
    if danger == "saturate":
        return ["pole"]
    return None if danger is None else [danger]


def _unreachable(node: Node, trace: Trace, interval: Interval) -> bool:
    """A product of rare factors is 0 everywhere in sight, and one of very many factors has its mass far out."""
    values = trace[node]
    vanishes = ~values.any(axis=1) & (interval.low != interval.high)[:, 0]
    if node.op == "prod":
        logs = np.log(np.abs(values))
        spread = np.std(logs, axis=1, where=np.isfinite(logs)) if np.isfinite(logs).any(axis=1).all() else 0
        many = node.data[1] - node.data[0] > 8
        return bool((vanishes | (many & (spread > STEEP))).any())
    if not vanishes.any():
        return False
    # The search for one rare factor finds the product too, unless the other is rare as well.
    first, second = (
        np.mean(np.abs(trace[arg]) > 1e-3 * np.abs(trace[arg]).max(initial=0), axis=1) for arg in node.args
    )
    return bool((vanishes & ((np.maximum(first, second) < 0.25) | (np.minimum(first, second) > 0))).any())


def _crossings(node: Node, trace: Trace, intervals: dict[Node, Interval]) -> list[RareEvent]:
    """Rows that can switch, but hardly did."""
    args, few = [intervals[arg] for arg in node.args], _few(trace[node])
    gap = args[0] if len(args) == 1 else opposed(np.subtract, *args)
    low, high, jumps = gap.low[:, 0], gap.high[:, 0], OPERATIONS[node.op].danger == "step"
    driver = _driver(node, [trace[arg] for arg in node.args])
    above, below = (driver > 0).sum(axis=1), (driver < 0).sum(axis=1)
    rise = ~(high < 0 if jumps else high <= 0) & (above < few) & (below >= few)
    fall = ~(low > 0 if jumps else low >= 0) & (below < few) & (above >= few)
    return [RareEvent(node, row, "up" if rise[row] else "down", sharp=True) for row in _some(rise | fall)]


def _outliers(node: Node, values: Array, interval: Interval, directions: list[str]) -> list[RareEvent]:
    """Rows whose bounds lie far beyond their values."""
    ranked, few = np.sort(values, axis=1), _few(values)
    least, median, most = ranked[:, few], ranked[:, ranked.shape[1] // 2], ranked[:, -1 - few]
    reach = np.maximum(interval.high[:, 0] - most, 0 if directions == ["up"] else least - interval.low[:, 0])
    suspicious = ~(reach <= SUSPICIOUS_REACH * (most - least))
    deviations = np.abs(ranked - median[:, None])
    sharp = ~(deviations[:, few:-few].sum(axis=1) > deviations.sum(axis=1) / 2)
    rows = _some(suspicious & sharp) + _some(suspicious & ~sharp)
    return [RareEvent(node, row, direction, median[row], bool(sharp[row])) for row in rows for direction in directions]


def _steep(event: RareEvent, trace: Trace) -> bool:
    assert event.node is not None
    return event.node.op == "exp" and bool(np.std(event.progress(trace, slice(None))[0]) > STEEP)


@deeply_recursive
def _log_size(node: Node, trace: Trace, row: int) -> Array:
    """Unlike the size itself, it still shows the way where a product of peaks underflows."""
    row = min(row, node.rows - 1)
    if node.op == "*":
        return _log_size(node.args[0], trace, row) + _log_size(node.args[1], trace, row)
    if node.op == "prod" and node.args[0].op == "exp":
        return trace[node.args[0].args[0]][node.data[0][row] : node.data[1][row]].sum(axis=0)
    return trace[node.args[0]][row] if node.op == "exp" else np.log(np.abs(trace[node][row]))


def _few(values: Array) -> int:
    """How many of the points count as hardly any."""
    return max(values.shape[1] // 128, 2)


def _some(suspicious: Any) -> list[int]:
    """From both ends inwards, since a loop's terms tend to grow or shrink with the index."""
    rows = np.flatnonzero(suspicious)
    return list(dict.fromkeys(np.column_stack([rows, rows[::-1]]).ravel()[:ROWS].tolist()))


def _driver(node: Node, args: list[Array], direction: str = "") -> Array:
    """The quantity that takes an operation to its extreme: an exponent, a divisor, an argument or a difference."""
    if direction == "power":
        return args[1] * np.log(np.abs(args[0]))
    if node.op == "/":
        return args[1]
    return args[0] if len(args) == 1 or node.op == "^" else args[0] - args[1]
