"""How points move in a region, and what keeps them inside it. Points are (d, rows).

While they move, a spring pushes back any that come too near a wall. Those that end outside anyway are then drawn in,
which also serves for a constraint that has no slope.
"""

import numpy as np
import scipy

from equipoint.common.arrays import Array, Mask, Tensor, like, to_host
from equipoint.domains.domain import PullBack
from equipoint.domains.region import Region
from equipoint.domains.region.constraints import Comparison
from equipoint.energy.backends.devices import Device

# Lengths are in the cloud's standard deviations.
MARGIN, TOUCHING, NUDGE = 4e-3, 1e-4, 1e-7
NEAR_WALL_ROWS = 64  # at which a curved wall's slope is measured
ANCHORS = 4  # rows inside, towards each of which an outside row is drawn
FRACTIONS = np.append(2.0 ** np.arange(-24, 0, 2), 1)  # of the way to an anchor
BISECTIONS, INSIDE = 16, 1e-6  # the second is the share of the way that a row goes on, so rounding cannot put it out
FLAT = 1e-18  # of the largest variance


class Walls:
    """As a term: the sum of the squared depths by which points pass the margin. `cloud` has even points."""

    def __init__(self, region: Region, cloud: Array) -> None:
        self.region, self.cloud = region, cloud
        self.spreads = _spreads(cloud)
        self.directions = _directions(region, cloud, self.spreads)
        inequalities = [each for each in region.comparisons if "<" in each.sign]
        linear = [[*each.linear.coefficients, each.linear.constant] for each in inequalities if each.linear]
        eye = np.eye(len(cloud))
        planes = np.vstack([np.hstack([eye, -region.high]), np.hstack([-eye, region.low]), *linear])
        with np.errstate(over="ignore"):  # a plane that far away is dropped below
            planes /= np.abs(planes[:, :-1]) @ self.spreads + ~planes[:, :-1].any(axis=1, keepdims=True)
        slopes = np.linalg.norm(planes[:, :-1] @ self.directions, axis=1, keepdims=True)
        movable = np.isfinite(planes[:, -1]) & (slopes[:, 0] > FLAT**0.5 / 2)
        self.planes = planes[movable] / slopes[movable]
        self.curved = {each: slope for each in inequalities if not each.linear and (slope := self._usual_slope(each))}

    def __call__(self, x: Tensor) -> tuple[float, Tensor]:
        planes = like(self.planes, x)
        depths = (planes[:, :-1] @ x + planes[:, -1:] + MARGIN).clip(0, None)
        value, gradient = float((depths * depths).sum()), 2 * planes[:, :-1].T @ depths
        if not self.curved:
            return value, gradient
        on_host, by_curves = to_host(x), np.zeros(x.shape)  # formulas run on the CPU
        for comparison, usual in self.curved.items():
            depth = comparison.excess(on_host) / usual + MARGIN
            if (near := np.flatnonzero((depth > 0) & (depth < np.inf))).size:
                slopes = self._slopes(comparison, on_host[:, near]) / usual
                depth = depth[near] * slopes.any(axis=0)
                value += float(depth @ depth)
                by_curves[:, near] += 2 * depth * slopes
        return value, gradient + like(by_curves, x)

    def touching(self, x: Array) -> Mask:
        """Which points lie right at a wall, as those do that were drawn in."""
        steps = TOUCHING * np.hstack([self.directions, -self.directions])
        return ~np.all([self._meets(x + step[:, None]) for step in steps.T], axis=0)

    def settled(self, x: Array, origins: Array | None = None) -> Array:
        """The points, each exactly in the region. `origins` are points inside that have the same levels."""
        x = x.copy() if self.region.meets(x).all() else self._solved(x)
        outside = np.flatnonzero(~self.region.meets(x))
        if not len(outside):
            return x
        strays = x[:, outside]
        distances = scipy.spatial.distance.cdist((strays / self.spreads).T, (self.cloud / self.spreads).T)
        nearest = self.cloud[:, np.argsort(distances, axis=1, kind="stable")[:, :ANCHORS].T]
        anchors = [*nearest.transpose(1, 0, 2), *([] if origins is None else [origins[:, outside]])]
        drawn_in = self._drawn_in(np.tile(strays, len(anchors)), np.hstack(anchors))
        tried = np.array(np.hsplit(drawn_in, len(anchors)))
        best = np.linalg.norm((tried - strays) / self.spreads, axis=1).argmin(axis=0)
        x[:, outside] = tried[best, :, np.arange(len(outside))].T
        return x

    def _drawn_in(self, strays: Array, anchors: Array) -> Array:
        """The first place inside on the way to each anchor, with the stray's own levels; failing that, the anchor."""
        way = anchors - strays
        way[self.region.space.discrete_columns] = 0
        places = strays[:, None] + FRACTIONS[:, None] * way[:, None]
        inside = self._meets(places.reshape(len(way), -1)).reshape(len(FRACTIONS), -1)
        far = FRACTIONS[inside.argmax(axis=0)]
        near = far / 4
        for _ in range(BISECTIONS):
            middle = (near + far) / 2
            met = self._meets(strays + middle * way)
            near, far = np.where(met, near, middle), np.where(met, middle, far)
        reached = self._solved(strays + np.minimum(far + INSIDE, 1) * way)
        return np.where(self.region.meets(reached), reached, anchors)

    def _meets(self, x: Array) -> Mask:
        return self.region.meets(self._solved(x))

    def _solved(self, x: Array) -> Array:
        """With the equalities met to the last digit."""
        equalities, x = self.region.chart.equalities, x.copy()
        continuous = ~np.isin(equalities.pivots, self.region.space.discrete_columns)
        x[np.array(equalities.pivots, int)[continuous]] = equalities.solve(x)[continuous]
        return x

    def _slopes(self, comparison: Comparison, x: Array) -> Array:
        """By forward differences, in one call of the formula. 0 where it jumps or is undefined."""
        columns = np.setdiff1d(comparison.columns, self.region.space.discrete_columns)
        steps = NUDGE * self.spreads[columns] + 4 * np.spacing(np.abs(x[columns]))
        nudged = np.repeat(x[:, None], len(columns) + 1, axis=1)
        nudged[columns, np.arange(len(columns))] += steps
        values = comparison.excess(nudged.reshape(len(x), -1)).reshape(len(columns) + 1, -1)
        slopes = np.zeros(x.shape)
        with np.errstate(invalid="ignore", over="ignore"):
            slopes[columns] = np.nan_to_num((values[:-1] - values[-1]) / steps, posinf=0, neginf=0)
        return slopes

    def _usual_slope(self, comparison: Comparison) -> float:
        near = self.cloud[:, np.argsort(-comparison.excess(self.cloud), kind="stable")[:NEAR_WALL_ROWS]]
        slopes = self.directions.T @ self._slopes(comparison, near)
        scale = np.ldexp(0.5, np.frexp(np.abs(slopes).max(initial=0))[1])  # keeps the squares in range
        slopes = scale * np.linalg.norm(slopes / scale, axis=0)
        return float(np.median(slopes[slopes > 0])) if slopes.any() else 0.0


class RegionParticles:
    """Each point's move along the directions that keep the equalities. Those that are `pinned` stay."""

    def __init__(self, walls: Walls, start: Array, pinned: Mask, device: Device) -> None:
        self.start, self.directions, self.free = map(device.put, (start, walls.directions, (~pinned).astype(float)))
        self.initial = device.put(np.zeros(walls.directions.shape[1] * len(pinned)))

    def __call__(self, parameters: Tensor) -> tuple[Tensor, PullBack]:
        moves = self.directions @ (parameters.reshape(-1, len(self.free)) * self.free)
        return self.start + moves, lambda gradient: (self.directions.T @ gradient * self.free).reshape(-1)


def _spreads(cloud: Array) -> Array:
    """As (d, 1). A heavy tail would make a standard deviation its own."""
    deviations = np.abs(cloud - np.median(cloud, axis=1, keepdims=True))
    usual = 1.25 * np.minimum(deviations, np.quantile(deviations, 0.99, axis=1, keepdims=True)).mean(axis=1)
    return np.where(usual > 0, usual, 1.0)[:, None]


def _directions(region: Region, cloud: Array, spreads: Array) -> Array:
    """As (d, freedom): moves that change no level and break no equality, each as long as the cloud is wide there."""
    equalities, eye = region.chart.equalities, np.eye(len(cloud))
    fixed = np.vstack([eye[equalities.pivots] - equalities.slopes, eye[region.space.discrete_columns]]) * spreads.T
    fixed /= np.abs(fixed).max(axis=1, keepdims=True)
    free = scipy.linalg.null_space(fixed) if len(fixed) else eye
    if not free.size:
        return free
    free[region.space.discrete_columns] = 0
    scores = (cloud - np.median(cloud, axis=1, keepdims=True)) / spreads
    ordinary = np.abs(scores).max(axis=0) <= np.quantile(np.abs(scores).max(axis=0), 0.99)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(free.T @ scores[:, ordinary])))
    return spreads * (free @ axes) * np.sqrt(np.maximum(variances, FLAT))
