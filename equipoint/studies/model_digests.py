"""The digests of the model that computes a study's results, which keep two models from blending in one study."""

import math
from collections.abc import Mapping

from pydantic_core import from_json, to_json

from equipoint.common.limits import MAX_RUNS
from equipoint.common.text import listed
from equipoint.errors import Conflict
from equipoint.studies.requests import ModelRequest
from equipoint.studies.snapshots import report_damage
from equipoint.studies.storage import MODEL, Change, Reading


def register_model(reading: Reading, request: ModelRequest) -> Change | None:
    """Return the change that stores the request's digests. Raise `Conflict` if another model is in use."""
    with report_damage("model digest"):
        stored: dict[str, str] = from_json(reading.part(MODEL) or b"{}")
    if changed := find_changed_parts(stored, request.digests):
        if not request.replace and (use := _describe_use(reading)):
            hint = "restore it, start another study, or accept both models with `replace` (--allow-changed-model)"
            raise Conflict(f"the model differs from the one that {use}, in {listed(changed)}; {hint}")
        stored = {}
    if request.digests.items() <= stored.items():
        return None
    return Change(reading.record, parts={MODEL: to_json(stored | request.digests)})


def find_changed_parts(first: Mapping[str, str], second: Mapping[str, str]) -> list[str]:
    """Only the parts that both have are compared: a file that the command names may exist on one machine alone."""
    return [part for part, digest in first.items() if second.get(part, digest) != digest]


def _describe_use(reading: Reading) -> str | None:
    """Return None if no run is done or leased. A command that has never worked can then be corrected."""
    if reading.record.runs.done:
        return "gave the study's results"
    is_leased = len(reading.unleased(reading.now(), MAX_RUNS)) < len(reading.unleased(math.inf, MAX_RUNS))
    return "holds leases on the study's runs" if is_leased else None
