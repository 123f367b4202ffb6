"""The mass beside a singular point or at infinity, where floating point runs out.

Near such a point |f| t falls like t^p with the distance t, and the mass within t is |f| t / p. Where p is not above 0,
the integral diverges.
"""

from typing import Any, NamedTuple

import numpy as np

from equipoint.common.arrays import Array, Indices
from equipoint.formulas.arithmetic.precisions import MULTIPLE
from equipoint.integration.quadrature.panels import NEAREST, FactorBatch, Panels

# Distances from an end, in widths of its panel. They avoid round numbers, at which formulas tend to vanish.
RUNGS = np.concatenate([[0.9137], 0.7311 * 2.0 ** -np.concatenate([np.arange(1, 66, 2), np.arange(81, 1000, 16)])])
FINEST = 16  # floating-point numbers in the narrowest panel
TRUSTED_NOISE = 1e-3  # of a value
SLOWEST_DECAY = 2e-3  # a smaller p cannot be told from 0
FADED = 1e-20  # of the greatest mass on the way
UNDERFLOWED = 1e-165  # the mass that the smallest float has at the furthest rung
CHECKED_PANELS, CHECKED_RUNGS = 8, 12  # beyond an overflow


class End(NamedTuple):
    rungs: Panels  # still to integrate
    value: Array  # of the rest of each panel
    error: Array  # infinite where the integral seems to diverge
    size: Array  # a rough mass of each panel


def approach(batch: FactorBatch, panels: Panels) -> End:
    """Cut panels that touch an end of their piece into ever narrower ones, and extrapolate over the last."""
    ladder = _Ladder(batch, panels)
    ladder.refuse_if_undefined()
    value, error = ladder.beyond_the_last_rung()

    # Where interval arithmetic can bound what is left, that is surer than extrapolation.
    edge = np.where(ladder.last > 0, ladder.t[ladder.each, ladder.last], ladder.far_end)
    rest = panels._replace(start=np.minimum(edge, ladder.end), end=np.maximum(edge, ladder.end))
    (low, high, _), _ = batch.interval(rest, ladder.program)
    bounded, width = np.isfinite(high - low), rest.end - rest.start
    value = np.where(bounded, np.clip(value, low * width, high * width), value)
    error = np.where(bounded, (high - low) * width, error)

    cuts = np.column_stack([ladder.far_end, np.where(ladder.usable, ladder.t, edge[:, None])[:, 1:]])
    return End(panels.between(cuts), value, error, ladder.masses.max(axis=1))


class _Ladder:
    """A factor's values at rungs ever closer to a panel's singular end. The arrays are (panel, rung)."""

    def __init__(self, batch: FactorBatch, panels: Panels) -> None:
        self.batch, self.panels, self.program = batch, panels, batch.program(panels)
        at_start = panels.start == batch.start[panels.piece]
        self.end = np.where(at_start, panels.start, panels.end)
        self.far_end = np.where(at_start, panels.end, panels.start)
        end, width = self.end[:, None], (self.far_end - self.end)[:, None]
        nearest = np.maximum(batch.nearest[panels.piece, None], FINEST * np.spacing(np.abs(end)))
        rungs = RUNGS[: max(np.count_nonzero(RUNGS * np.max(np.abs(width) / nearest) >= 1), 2)]
        self.t = end + width * rungs
        self.distance = np.abs(self.t - end)
        self.resolved = self.distance >= nearest  # floating point can tell the rung from the end
        self.x = batch.place(panels, self.t)
        self.values = batch.values(panels, self.program, self.t, self.x)

        # Stop before the values overflow, or are mostly rounding.
        noisy, self.losses = self._rounding()
        self.usable = np.logical_and.accumulate(np.isfinite(self.values) & ~noisy & self.resolved, axis=1)
        self.masses = np.where(self.usable, np.abs(self.values) * self.distance, 0)
        self.each, self.count = np.arange(len(self.t)), self.usable.sum(axis=1)
        self.last = np.maximum(self.count - 1, 0)  # usable rung
        self.stop = np.minimum(self.count, len(rungs) - 1)  # the rung after it

    def refuse_if_undefined(self) -> None:
        failed = ~np.isfinite(self.values[self.each, self.stop]) & self.resolved[self.each, self.stop]
        for i in np.flatnonzero(failed):
            row, x, value = self.panels.row[i], self.x[i, self.stop[i]], self.values[i, self.stop[i]]
            if self.count[i] < 3 or (np.isnan(value) and self.batch.fault(row, x).kind == "domain"):
                raise self.batch.undefined(row, x)

    def beyond_the_last_rung(self) -> tuple[Array, Array]:
        """The integral from there to the end, and its error."""
        each, last, stop = self.each, self.last, self.stop
        value, error = _extrapolated(self.masses, self.distance, last)
        value = np.where(np.isfinite(error), np.copysign(value, self.values[each, last]), 0)
        last_signs = np.sign(self.values[each[:, None], np.maximum(last[:, None] - np.arange(4), 0)])
        error += np.where(np.ptp(last_signs, axis=1) > 0, 2 * np.abs(value), 0)

        cut_short = (self.count < self.t.shape[1]) & self.resolved[each, stop]
        error += np.where(cut_short, 10 * TRUSTED_NOISE * np.abs(value), 0)
        overflowed = cut_short & ~np.isfinite(self.values[each, stop] + self.losses[each, stop])
        for i in np.flatnonzero(overflowed & np.isfinite(error))[:CHECKED_PANELS]:
            beyond = np.flatnonzero(self.resolved[i])[last[i] :][:CHECKED_RUNGS]
            if _grows_again(self.batch, self.panels.pick([i]), self.distance[i, beyond], self.x[i, beyond]):
                error[i] = np.inf
        return value, error

    def _rounding(self) -> tuple[Any, Array]:
        """Which values are mostly rounding, and bounds on the digits that their steps lost."""
        places = self.panels, self.program, self.t, self.x
        nudged = self.batch.nudged(*places)
        noise, size = np.abs(self.values - nudged), np.abs(self.values)
        sure_masses = np.where(noise < size, size * self.distance, 0)
        harmless = np.maximum(FADED * np.maximum.accumulate(sure_masses, axis=1), UNDERFLOWED) / self.distance
        losses = self.batch.losses(*places, harmless)
        noisy = noise + losses > TRUSTED_NOISE * np.abs(nudged) + np.where(losses > 0, harmless, NEAREST)
        noisy[:, :-1] &= noisy[:, 1:]  # one noisy rung may just lie near a zero
        return noisy, losses


def _grows_again(batch: FactorBatch, panel: Panels, distance: Array, x: Array) -> bool:
    """Whether the mass rises at rungs where the formula's steps left the range of floating point."""
    values = batch.program(panel)(MULTIPLE[0].cast(x[None]))[0]
    masses = np.abs(values) * distance ** (-1 if batch.reciprocal[panel.piece[0]] else 1)
    masses = masses[np.isfinite(masses)]  # x itself may have been rounded onto a pole
    return bool((masses[1:] > masses[:-1]).any())


def _extrapolated(masses: Array, distance: Array, last: Indices) -> tuple[Array, Array]:
    """The mass beyond the last rung and its error, from the powers p between three of the last rungs."""
    each, step = np.arange(len(last))[:, None], np.minimum(last // 2, 4)[:, None]
    picked: Any = last[:, None] - step * np.arange(3)
    logs = np.log(distance[each, picked])
    powers = np.diff(np.log(masses[each, picked])) / np.diff(logs)
    final = masses[each[:, 0], last]
    value = final / powers[:, 0]
    # A logarithmic factor makes 1/p drift. At the rate 1, as for 1 / (t log t), the integral diverges.
    drift = np.abs(np.diff(1 / powers) / np.diff(logs)[:, :1])[:, 0]
    error = np.where((powers.min(axis=1) > SLOWEST_DECAY) & (drift < 0.8), 3 * value * drift / (1 - drift), np.inf)
    # Values that follow no power still bound the rest, if they have died away.
    recent, earlier = (masses[each, np.maximum(last[:, None] - k, 0)].max(axis=1) for k in np.arange(8).reshape(2, 4))
    faded = np.isinf(error) & (last >= 2) & ((final == 0) | (recent < 0.1 * earlier))
    return np.where(faded, 0, value), np.where(faded, np.where(final == 0, 0, 10 * recent), error)


def pole_bound(batch: FactorBatch, panels: Panels) -> Array:
    """A bound on the mass of the narrowest panels, from how the values grow towards them on both sides."""
    width, middle = (panels.end - panels.start)[:, None], (panels.start + panels.end)[:, None] / 2
    distance = width * 2.0 ** np.array([7, 15, 7, 15])
    t = np.clip(middle + distance * [1, 1, -1, -1], batch.start[panels.piece, None], batch.end[panels.piece, None])
    masses = np.abs(batch.values(panels, batch.program(panels), t, batch.place(panels, t))) * distance
    close, far = masses[:, ::2], masses[:, 1::2]
    powers = np.minimum(np.log2(far / close) / 8, 1)
    bounds = np.where(powers > 0.02, 2 * close * 2 ** (-7 * powers) / powers, np.inf)
    return np.where(close == 0, 0, bounds).sum(axis=1)
