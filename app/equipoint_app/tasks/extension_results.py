"""Results that the web page uploads for an extension's points, to a study of its earlier rows.

The study does not have the new points, so it needs `add`, which alone would accept the rows of any other sample too.
The file is therefore matched to the extension first, in a temporary study, and only the matched runs are passed on.
"""

import math
import re
from dataclasses import replace
from typing import Any

from pydantic import Field

from equipoint.errors import Conflict, InvalidInput
from equipoint.io import tables
from equipoint.recipes.point_set import PointSet
from equipoint.studies import starts
from equipoint.studies.file import StudyFile
from equipoint.studies.ledger import Ledger
from equipoint.studies.receipts import Receipt
from equipoint.studies.records import REASON_COLUMN, StudyRecord
from equipoint.studies.requests import ResultsRequest, StudyRequest
from equipoint.studies.runs import FAILED_CELL, Runs
from equipoint_app.schemas import UploadQuery
from equipoint_app.tasks.backend import Backend


class ExtensionResultsQuery(UploadQuery):
    sample: str = Field(description="The id of the extension.")
    replace: bool = False


def record_extension_results(backend: Backend, study_id: str, file: bytes, query: ExtensionResultsQuery) -> Receipt:
    study = backend.ledger(study_id, whole=True)
    record = study.summary()
    runs, match_receipt = _match_to_sample(backend.sample(query.sample), record, file, query.sheet)
    if match_receipt.runs.pending == match_receipt.runs.total:
        return match_receipt.model_copy(update={"runs": record.runs})
    request = ResultsRequest.parse({"values": _write_results(runs), "add": True, "replace": query.replace})
    try:
        receipt = study.record_results(request)
    except Conflict as error:  # its row number is that of the intermediate table
        raise Conflict(re.sub(r"^row [\d,]+: ", "", error.detail), error.field) from None
    warnings = list(dict.fromkeys(match_receipt.warnings + receipt.warnings))
    return receipt.model_copy(update={"empty": match_receipt.empty, "warnings": warnings})


def _match_to_sample(sample: PointSet, record: StudyRecord, file: bytes, sheet: str | None) -> tuple[Runs, Receipt]:
    """Return the sample's points as runs, with the file's results under the names of the outputs in `record`."""
    from equipoint.studies.uploads import read_upload  # loads SciPy

    request = ResultsRequest.parse({"values": file})
    if None in read_upload(request, sample.space, sheet).table.find_variables(sample.space.variables):
        cause = "needs a column for every input, since the study and this set may number their runs differently"
        raise InvalidInput(f"{cause}; add your results to the downloaded file", "values")
    first = starts.founding(StudyRequest.parse({"name": record.name, "sample": sample.id}), sample, record.id)
    storage = StudyFile()
    storage.create(replace(first, record=first.record.but(outputs=record.outputs, goal=record.goal)))
    temporary_study = Ledger(storage)
    try:
        receipt = temporary_study.record_results(request, sheet)
    except InvalidInput as error:
        hint = "; check that the file holds this set's points. Runs made elsewhere are added on the study's own page"
        raise type(error)(re.sub(r"; [^;]*`add`.*", hint, error.detail), error.field) from None
    return temporary_study.runs(), receipt


def _write_results(runs: Runs) -> bytes:
    """Write the runs that are not pending as CSV, with their exact inputs and without their numbers."""
    lines: list[list[Any]] = [[*runs.space.titles, *runs.results, REASON_COLUMN]]
    for index, (status, inputs) in enumerate(zip(runs.status, runs.inputs, strict=True)):
        if status != "pending":
            values = [float(column[index]) for column in runs.results.values()]
            missing_cell = FAILED_CELL if status == "failed" else None
            cells = [missing_cell if math.isnan(value) else value for value in values]
            reason = (runs.reasons[index] or "failed") if not cells else runs.reasons[index]
            lines.append([*inputs.values(), *cells, reason])
    return b"".join(map(tables.csv_line, lines))
