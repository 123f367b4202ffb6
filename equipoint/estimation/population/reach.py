"""The parts of a population that no run has reached."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from equipoint.common.arrays import Array, Indices
from equipoint.common.text import listed
from equipoint.estimation.allowances import Unseen
from equipoint.estimation.population.design import PopulationDesign
from equipoint.estimation.population.marginals import Observed
from equipoint.estimation.reach import (
    CORNER_COLUMNS,
    FALSE_ALARM,
    FEW_VARIABLES,
    WIDE_END,
    Reach,
    empty_corner,
    is_gridded,
)
from equipoint.variables import Categories
from equipoint.variables.checks import label_of
from equipoint.variables.levels import missing_levels

RARE_LABEL_DRIFT = 5.0  # standard deviations, by which an output may differ at a label that no run has
TRAINED_SLACK = 2.7  # training evens out a population as a whole, and leaves each variable wider ends than in the cube
CORNER_BINS = 64
HOLE_CENTRES, HOLE_ROWS = 256, 2_048
NAMED_COLUMNS = 3


class PopulationReach(Reach):
    rare_labels: float = 0.0  # their share of a table

    @classmethod
    def in_population(
        cls, design: PopulationDesign, points: Array, places: Array, failed: float, trained: bool
    ) -> Reach:
        """`points` are the finished runs inside it. `places` are the ranks of some rows, a share of which `failed`."""
        space, reach = design.space, cls(max(design.space.d / FEW_VARIABLES, 1), failed)
        reach.slack = TRAINED_SLACK if trained and not failed else 1.0
        if not len(points):
            reach._note(1.0, f"inputs from {design.subject}")
            return reach
        for j in design.active:
            column = points[:, j]
            if not (reach._check_levels(design, j, column) or design.labelled[j]):
                on_grid = not design.is_table and is_gridded(space.marginals[j], column)
                reach._check_range(space.names[j], design.marginals[j], design.axes[j], np.sort(column), on_grid)
        if reach.allows_bounds and len(places):
            shares = partial(_corner_shares, design.reference_places[:, :CORNER_COLUMNS])
            if place := empty_corner(places, space.names, shares) or _hole(design, places):
                reach._note(1.0, place)
        return reach

    @property
    def unseen(self) -> Unseen:
        return max(super().unseen, Unseen(self.rare_labels, RARE_LABEL_DRIFT), key=lambda each: each.of_mean)

    def _counted_shares(self, shares: Array, variances: Array) -> Array:
        """Training goes by distance, so it may leave a dense but short end. That counts as a uniform's as long."""
        if self.slack == 1:
            return shares
        return np.where(variances > 0, np.minimum(shares, np.cbrt(variances / 4)), shares)

    def _check_levels(self, design: PopulationDesign, j: int, column: Array) -> bool:
        """Whether any is missing. A table's rarest labels are like a tail, which no even set would reach either."""
        marginal, observed = design.space.marginals[j], design.marginals[j]
        if not isinstance(observed, Observed):
            missing = missing_levels(marginal, column)
        elif missing_levels(marginal, column):
            missing = [_name(design, j, value) for value in np.setdiff1d(observed.values, column).tolist()]
        else:
            return False
        if not missing:
            return False
        place = f"{design.space.names[j]} = {listed(missing, 5)}"
        chances = observed.probabilities[~np.isin(observed.values, column)] if isinstance(observed, Observed) else None
        if design.is_table and chances is not None and chances.max() * len(column) < 1 and chances.sum() < WIDE_END:
            self.rare_labels += float(chances.sum())
            self._note(0.0, place)
        else:
            self._note(1.0, place)
        return True


def _name(design: PopulationDesign, j: int, value: float) -> str:
    marginal = design.space.marginals[j]
    return (
        repr(marginal.labels[int(value)]) if isinstance(marginal, Categories) and marginal.labels else label_of(value)
    )


def _corner_shares(reference: Array, j: int, sides: tuple[str, str], widths: Array, heights: Array) -> Array:
    """The population's share of corners of column j with each later one, to the next smaller of a few sizes."""
    own, others = (
        _bins(places if side == "low" else 1 - places)
        for places, side in zip((reference[:, j], reference[:, j + 1 :]), sides, strict=True)
    )
    later, size = np.arange(others.shape[1]), CORNER_BINS + 2
    cells = (later * size + own[:, None] + 1) * size + others + 1
    counts = np.bincount(cells.ravel(), minlength=len(later) * size**2).reshape(-1, size, size)
    return counts.cumsum(axis=1).cumsum(axis=2)[later, _bins(widths), _bins(heights)] / len(reference)


def _bins(places: Array) -> Indices:
    return (places * CORNER_BINS).astype(int)


def _hole(design: PopulationDesign, places: Array) -> str | None:
    """A ball that holds far more of the population than chance would leave empty, such as one of its pieces."""
    rows = design.reference_places[:HOLE_ROWS, design.active]
    centres = rows[:HOLE_CENTRES]
    empty = cdist(centres, rows) < cdist(centres, places[:, design.active]).min(axis=1, keepdims=True)
    shares = empty.mean(axis=1)
    share, widest = float(shares.max()), int(shares.argmax())
    if share <= WIDE_END or HOLE_CENTRES * (1 - share) ** len(places) > FALSE_ALARM:
        return None
    telling = np.sort(np.argsort(rows[empty[widest]].std(axis=0), kind="stable")[:NAMED_COLUMNS])
    named = []
    for place in telling.tolist():
        j = design.active[place]
        value = float(design.marginals[j].quantile(centres[widest, place : place + 1])[0])
        named.append(f"{design.space.names[j]} = {_name(design, j, value) if design.labelled[j] else f'{value:.3g}'}")
    return f"inputs near {' and '.join(named)}"
