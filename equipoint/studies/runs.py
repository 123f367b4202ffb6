"""Some of a study's runs, as users hold them and as files."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Self

import numpy as np
import orjson

from equipoint.common.arrays import Array, Indices
from equipoint.common.names import stem
from equipoint.errors import InvalidInput
from equipoint.io import tables
from equipoint.io.imports import read_points
from equipoint.io.matching.run_set import ROW_COLUMN
from equipoint.io.tables.npy_file import PENDING
from equipoint.io.tables.workbook_writing import check_workbook_size, workbook_of
from equipoint.studies.records import RUN_COLUMN, Run, RunStatus
from equipoint.variables import Space

FAILED_CELL = "NaN"  # a pending run's cell is empty, so that a file sent back as it came changes nothing


@dataclass(frozen=True, eq=False)
class Runs:
    """Runs of a study, as `Study.ask` and `Study.runs` give them. `len` counts them.

    Attributes
    ----------
    numbers
        Each run's number, from 1.
    points, columns
        The (k, d) array of inputs in the variables' units, and their names. A text category is held as its index.
    inputs
        A dict for each run, of its inputs by name. A text category is its label.
    status, reasons
        For each run, `pending`, `done` or `failed`; and the cause of a failure, if one was given.
    results
        An array for each output, with NaN where a run has no result.
    rows
        For a study of a thinned sample, each run's row in the table, from 0. Otherwise each is None.
    identifiers
        For such a study, the table's id and label columns: a list of texts for each name.
    """

    space: Space = field(repr=False)
    numbers: Indices
    points: Array = field(repr=False)
    status: list[RunStatus] = field(repr=False)
    reasons: list[str | None] = field(repr=False)
    results: dict[str, Array] = field(repr=False)
    rows: list[int | None] = field(repr=False)
    identifiers: dict[str, list[str]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, runs: Sequence[Run], space: Space, outputs: Sequence[str]) -> Self:
        names = dict.fromkeys(name for run in runs for name in run.identifiers or ())
        return cls(
            space,
            np.array([run.number for run in runs], dtype=np.int64),
            np.array([run.point for run in runs], dtype=float).reshape(-1, space.d),
            [run.status for run in runs],
            [run.reason for run in runs],
            {name: np.array([run.results.get(name) for run in runs], dtype=float) for name in outputs},
            [run.row for run in runs],
            {name: [(run.identifiers or {}).get(name, "") for run in runs] for name in names},
        )

    @classmethod
    def from_json(cls, answer: Mapping[str, Any], space: Space) -> Self:
        """Undo `as_file("json")`."""
        rows, first_output = answer["points"], 1 + space.d
        points = read_points([row[1:first_output] for row in rows], space, "points") if rows else np.empty((0, space.d))
        outputs = enumerate(answer["columns"][first_output:], first_output)
        results = {name: np.array([row[column] for row in rows], dtype=float) for column, name in outputs}
        numbers = np.array([row[0] for row in rows], dtype=np.int64)
        identifiers = answer.get("identifiers", {})
        return cls(space, numbers, points, answer["status"], answer["reasons"], results, answer["rows"], identifiers)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def columns(self) -> list[str]:
        return self.space.names

    @property
    def inputs(self) -> list[dict[str, float | int | str]]:
        return [dict(zip(self.columns, row, strict=True)) for row in tables.rows_of(self.space, self.points)]

    def as_file(self, format: tables.Format | str = "csv") -> bytes:
        """Give a table of the runs' numbers, inputs and results, which `Study.tell` takes once it is filled in.

        Parameters
        ----------
        format
            `csv`, `json`, `npy` or `xlsx`.

        Examples
        --------
        >>> equipoint.Study(None, d=2, n=8).ask(1).as_file().splitlines()[0]
        b'run,x1,x2'
        """
        header = [RUN_COLUMN, *self.space.titles, *self.results]
        lines: Iterator[list[Any]] = chain([header], self._lines(FAILED_CELL))
        has_rows = any(row is not None for row in self.rows) and ROW_COLUMN not in map(stem, header)
        keys: dict[str, Sequence[Any]] = {**({ROW_COLUMN: self.rows} if has_rows else {}), **self.identifiers}
        if keys:
            key_lines: Iterator[Sequence[Any]] = chain([list(keys)], zip(*keys.values(), strict=True))
            lines = ([number, *cells, *rest] for (number, *rest), cells in zip(lines, key_lines, strict=True))
        match format:
            case "json":
                return orjson.dumps(self._as_json())
            case "csv":
                return b"".join(map(tables.csv_line, lines))
            case "npy":
                matrix = np.column_stack([self.numbers, self.points, *self.results.values()])
                matrix[np.isnan(matrix) & (np.array(self.status) != "failed")[:, None]] = PENDING
                return b"".join(tables.stream(header, matrix, format))
            case "xlsx":
                check_workbook_size("runs", (len(self) + 1) * (len(header) + len(keys)))
                return workbook_of("runs", lines)
        raise InvalidInput(f"must be one of {', '.join(tables.MEDIA_TYPES)} (got {format!r})", "format")

    def _as_json(self) -> dict[str, Any]:
        return {
            "columns": [RUN_COLUMN, *self.columns, *self.results],
            "units": [None, *(variable.unit for variable in self.space.variables), *[None] * len(self.results)],
            "points": list(self._lines(None)),
            "status": self.status,
            "reasons": self.reasons,
            "rows": self.rows,
        } | ({"identifiers": self.identifiers} if self.identifiers else {})

    def _lines(self, failed: str | None) -> Iterator[list[Any]]:
        columns = (self.numbers.tolist(), self.status, tables.rows_of(self.space, self.points))
        for number, status, inputs, *results in zip(
            *columns, *(c.tolist() for c in self.results.values()), strict=True
        ):
            absent = failed if status == "failed" else None
            yield [number, *inputs, *(absent if math.isnan(value) else value for value in results)]
