"""Samples from files, and to them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from equipoint.io import archives, imports
from equipoint.io.archives import File
from equipoint.local.keywords import Correlation, Params, Variables
from equipoint.local.sample import Sample


def import_sample(
    body: Any,
    format: str | None = None,
    variables: Variables | None = None,
    correlation: Correlation | None = None,
    columns: Sequence[str] | None = None,
    sheet: str | None = None,
    *,
    constraints: Sequence[str] | None = None,
    params: Params | None = None,
) -> Sample:
    r"""Make your own points a sample, to measure them, extend them or estimate from them.

    Parameters
    ----------
    body
        The points: an array, rows, a data frame, or the bytes of a CSV, XLSX or NPY file.
    format
        `npy` takes nothing but an NPY file. Otherwise the content shows the format.
    variables, correlation
        The points' distribution, as for `sample`. Default: the unit cube. Variables that have names pick their
        columns from a header. Otherwise columns go by order, and a header names them.
    columns
        A name for each column, in place of a header.
    sheet
        The sheet of a workbook. Default: the first.
    constraints, params
        The region that the points stand for, as for `sample`. Rows outside it stay in the set.

    Examples
    --------
    >>> own = equipoint.import_sample(b"width,load\n2,7\n8,3\n", variables={"low": 0, "high": 10})
    >>> own.columns, own.unit.tolist()
    (['width', 'load'], [[0.2, 0.7], [0.8, 0.3]])
    """
    return Sample.of(imports.import_sample(body, format, variables, correlation, columns, sheet, constraints, params))


def save(sample: Sample, file: File) -> None:
    """Keep a sample with its recipe and quality, to extend it or estimate from it later.

    Parameters
    ----------
    sample
        The sample to keep.
    file
        A path, or a binary file. It gets an NPZ archive with nothing pickled, which NumPy can read too.

    Examples
    --------
    >>> equipoint.save(equipoint.sample(d=2, n=16), "design.npz")
    >>> with np.load("design.npz") as archive:
    ...     archive["points"].shape
    (16, 2)
    """
    archives.save(sample, file)


def load(file: File) -> Sample:
    """Read a sample that `save` wrote.

    Parameters
    ----------
    file
        A path, or a binary file.

    Examples
    --------
    >>> design = equipoint.sample(d=2, n=16)
    >>> equipoint.save(design, "design.npz")
    >>> equipoint.load("design.npz").id == design.id
    True
    """
    return replace(Sample.of(archives.load(file)), created_at=None)
