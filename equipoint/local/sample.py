"""A finished set as users hold it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any, Self

from equipoint import plots
from equipoint.common.arrays import Array
from equipoint.io.tables.float32 import Float32, Singles
from equipoint.local.estimates import Estimates, Thresholds, estimate_options
from equipoint.local.stages import Stage, rows_of_stage
from equipoint.recipes.point_set import PointSet


@dataclass(frozen=True, eq=False)
class Sample(PointSet):
    """A set of points, how it was made, and how good it is. `sample`, `thin`, `import_sample` and `load` give one.

    Attributes
    ----------
    points, columns
        The (n, d) array in the variables' units, and their names. A text category is held as its index in `values`.
    unit, input
        The points in the unit cube, after and before training.
    rows
        For a set from `thin`: the points' row numbers in the table, from 0. Otherwise None.
    id, recipe
        The name under which a service stores the set, and its recipe with the defaults filled in.
    stages
        The set is even after each of these numbers of rows.
    created_at
        When it was first asked for. A saved sample's file does not hold that, so after `load` it is None.
    trained
        False for an import, for `effort` `none`, and where training found nothing better than its start.
    quality
        Each measure of evenness, for these `points` and for `sobol` and `random` ones.
    warnings, seconds, device
        What to know before you use the set, and how long and where it was trained.

    Examples
    --------
    >>> design = equipoint.sample(n=32, variables=[{"name": "width", "low": 2, "high": 3}, {"name": "load"}])
    >>> design.columns, design.points.shape
    (['width', 'load'], (32, 2))
    >>> errors = design.quality["integration_error"]
    >>> errors["points"] < errors["sobol"] < errors["random"]
    True
    """

    created_at: datetime | None = field(default=None, repr=False, kw_only=True)

    @classmethod
    def of(cls, point_set: PointSet) -> Self:
        """The same data, with a sample's methods."""
        data = {each.name: getattr(point_set, each.name) for each in fields(PointSet)}
        return cls(**data, created_at=datetime.now(UTC))

    def dump(self) -> tuple[dict[str, Any], dict[str, Array]]:
        about, arrays = super().dump()
        del about["created_at"]  # so that equal sets give equal files
        return about, arrays

    def stage(self, stage: Stage) -> slice:
        """Give the rows of one stage, to index `points` or `unit` with.

        Parameters
        ----------
        stage
            From 1; or `last`, which for an extension is all its new rows.

        Examples
        --------
        >>> larger = equipoint.sample(extend=equipoint.sample(d=2, n=16), n=24)
        >>> larger.points[larger.stage("last")].shape
        (8, 2)
        """
        return rows_of_stage(self.stages, stage, self.recipe, lambda: self)

    def as_float32(self, unit: bool = False) -> Singles:
        """Give the points in float32. Unlike `astype`, it keeps them within their bounds and inequalities.

        Parameters
        ----------
        unit
            Coordinates in the unit cube, strictly inside (0, 1), not in the variables' units.

        Examples
        --------
        >>> equipoint.sample(d=2, n=16, effort="none").as_float32().dtype
        dtype('float32')
        """
        return Float32().rounded(self.unit) if unit else Float32(self.space, self.recipe).rounded(self.points)

    def estimate(
        self,
        values: Any,
        sheet: str | None = None,
        *,
        outputs: Sequence[str] | None = None,
        quantiles: Sequence[float] | None = None,
        above: Thresholds | None = None,
        below: Thresholds | None = None,
    ) -> Estimates:
        """Estimate each output's mean, spread, quantiles and probabilities, with bounds, from your results.

        Parameters
        ----------
        values
            Your results at the points: an array, named columns, a data frame, or the bytes of a CSV, XLSX or NPY
            file. NaN marks a failed run. With the inputs' columns or run numbers, rows may come in any order.
        sheet
            The sheet of a workbook. Default: the first.
        outputs
            The columns to analyse. Default: all numeric ones but inputs and run numbers.
        quantiles
            Levels between 0 and 1. Default: 0.05, 0.5 and 0.95.
        above, below
            Thresholds to give the probability of lying above or below: a list, or a dict of lists by output.

        Examples
        --------
        >>> design = equipoint.sample(d=2, n=32)
        >>> [area] = design.estimate({"area": design.points.prod(axis=1)}, quantiles=[0.9]).results
        >>> area.name, round(area.estimate, 3), round(area.quantiles[0].estimate, 2)
        ('area', 0.25, 0.59)
        """
        from equipoint.estimation.analysis import analyse_columns  # loads SciPy
        from equipoint.io.matching.samples import read_sample_results

        options = estimate_options(outputs=outputs, quantiles=quantiles, above=above, below=below)
        results = read_sample_results(values, self, sheet, options.outputs)
        estimates, models = analyse_columns(self, results.outputs, options)
        estimates.matched_by = results.matched_by
        estimates.warnings[:0] = results.warnings
        return Estimates.of(estimates, models)

    def plot(self, kind: plots.Kind | str = "points", format: plots.Format | str = "png") -> bytes:
        """Draw a picture, and return the bytes of its file.

        Parameters
        ----------
        kind
            `points`, `energy-map`, `pairs`, `snapshots`, `stages` or `training`.
        format
            `png` or `svg`.

        Examples
        --------
        >>> with open("pairs.svg", "wb") as file:
        ...     size = file.write(equipoint.sample(d=2, n=16).plot("pairs", "svg"))
        """
        return plots.plot_sample(self, kind, format)
