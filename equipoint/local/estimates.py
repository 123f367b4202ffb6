"""Estimates as users hold them."""

import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self
from zipfile import BadZipFile

from pydantic import PrivateAttr

from equipoint import estimation, plots
from equipoint.errors import InvalidInput
from equipoint.io import archives
from equipoint.io.archives import File
from equipoint.io.imports import read_points

if TYPE_CHECKING:
    from equipoint.estimation.models import Models, OutputPrediction

Thresholds = Sequence[float] | Mapping[str, Sequence[float]]


def estimate_options(**given: Any) -> estimation.EstimateOptions:
    """From keywords, of which None leaves the default."""
    return estimation.EstimateOptions.parse({name: value for name, value in given.items() if value is not None})


class Predictions(list["OutputPrediction"]):
    """One for each output, by its place or by its name."""

    def __getitem__(self, key: Any) -> Any:
        return {each.name: each for each in self}[key] if isinstance(key, str) else super().__getitem__(key)


class Estimates(estimation.Estimates):
    """What `Sample.estimate` answers: `results` for each output, `matched_by` and `warnings`, and the fits behind them.

    Examples
    --------
    >>> design = equipoint.sample(d=2, n=32)
    >>> answer = design.estimate({"area": design.points.prod(axis=1)}, above=[0.5])
    >>> round(answer.results[0].above[0].estimate, 2)
    0.15
    """

    _models: "Models | bytes | None" = PrivateAttr(None)

    @classmethod
    def of(cls, estimates: estimation.Estimates, models: "Models") -> Self:
        held = cls(**dict(estimates))
        held._models = models
        return held

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """What a service or a study kept. Loading the fits loads SciPy and Numba, so it waits until they are used."""
        held = cls.model_validate(archives.description(io.BytesIO(content))["estimates"])
        held._models = content
        return held

    def as_bytes(self) -> bytes:
        """Of the file that `save` writes."""
        self.save(file := io.BytesIO())
        return file.getvalue()

    def predict(self, points: Any) -> Predictions:
        """Predict each output at new points, with 95% bounds.

        Parameters
        ----------
        points
            Rows in the variables' units: an array, a data frame, named columns, or the bytes of a file.

        Returns
        -------
        For each output, by its place or its name, an object with the arrays `values` and `errors`. An error is NaN at
        a point beyond the variables' ranges, or in a part of them that the answer's warnings say no run has reached.

        Examples
        --------
        >>> design = equipoint.sample(d=2, n=32)
        >>> answer = design.estimate({"area": design.points.prod(axis=1)})
        >>> answer.predict([[0.5, 0.4], [0.9, 0.9]])["area"].values.round(3).tolist()
        [0.2, 0.81]
        """
        models = self.fits()
        return Predictions(models.predict(read_points(points, models.space, "points")))

    def plot(
        self,
        kind: plots.EstimateKind | str = "distribution",
        output: str | None = None,
        format: plots.Format | str = "png",
    ) -> bytes:
        """Draw a picture of the outputs, and return the bytes of its file.

        Parameters
        ----------
        kind
            `distribution`, `fit`, `effects`, `shares` or `bands`.
        output
            The name of the output to draw or, for `bands`, of one in the series to draw. Default: the first few.
        format
            `png` or `svg`.

        Examples
        --------
        >>> design = equipoint.sample(d=2, n=32)
        >>> answer = design.estimate({"area": design.points.prod(axis=1)})
        >>> with open("effects.png", "wb") as file:
        ...     size = file.write(answer.plot("effects", "area"))
        """
        return plots.plot_estimates(self, self.fits(), kind, output, format)

    def save(self, file: File) -> None:
        """Keep the estimates with their fits, as an NPZ archive with nothing pickled.

        Parameters
        ----------
        file
            A path, or a binary file.

        Examples
        --------
        >>> design = equipoint.sample(d=2, n=32)
        >>> design.estimate(design.points.sum(axis=1)).save("answer.npz")
        """
        about, arrays = self.fits().dump()
        archives.write(file, about | {"estimates": self.model_dump(mode="json")}, arrays.items())

    @classmethod
    def load(cls, file: File) -> Self:
        """Read what `save` wrote.

        Parameters
        ----------
        file
            A path, or a binary file.

        Examples
        --------
        >>> design = equipoint.sample(d=2, n=32)
        >>> design.estimate(design.points.sum(axis=1)).save("answer.npz")
        >>> equipoint.Estimates.load("answer.npz").predict([0.25, 0.5])[0].values.round(3).tolist()
        [0.75]
        """
        from equipoint.estimation.models import FORMAT, Models  # loads SciPy

        try:
            about, arrays = archives.read(file)
            if about["format"] <= FORMAT:
                held, models = cls.model_validate(about["estimates"]), Models.load(about, arrays)
                if [each.name for each in held.results] != [each.name for each in models.outputs]:
                    raise ValueError("its fits and its answers are of different outputs")
                return cls.of(held, models)
        except (BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
            raise InvalidInput(f"these are not estimates that Equipoint saved ({error})") from None
        raise InvalidInput(
            f"a later Equipoint saved these estimates, in format {about['format']}, "
            f"and this one reads up to format {FORMAT}; upgrade Equipoint"
        )

    def __eq__(self, other: object) -> bool:
        """By the answers alone, wherever the fits are."""
        return isinstance(other, estimation.Estimates) and dict(self) == dict(other)

    def fits(self) -> "Models":
        if self._models is None:
            raise InvalidInput("these estimates were read from JSON, which holds no fits; use `save` and `load`")
        if isinstance(self._models, bytes):
            self._models = self.load(io.BytesIO(self._models)).fits()
        return self._models
