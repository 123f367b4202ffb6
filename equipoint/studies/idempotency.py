"""Responses stored by idempotency key, so that a retried request does not change a study twice.

Each is one small part, written in the same transaction as its change.
"""

from dataclasses import replace
from typing import Any

from pydantic_core import from_json, to_json

from equipoint.errors import InvalidInput
from equipoint.recipes.identity import digest
from equipoint.studies.storage import Change, Reading

KEY_HEADER = "Idempotency-Key"


def find_response(reading: Reading, operation: str, key: str | None, request_body: dict[str, Any]) -> list[int] | None:
    """Return the run numbers that `add_response` stored for `key`, or None if the key is new."""
    if not key or not (stored := reading.part(_get_part_name(operation, key))):
        return None
    request_digest, numbers = from_json(stored)
    if request_digest != digest(request_body):
        raise InvalidInput("was used for another request; use a new key for a new request", KEY_HEADER)
    return numbers


def add_response(
    change: Change, operation: str, key: str | None, request_body: dict[str, Any], numbers: list[int]
) -> Change:
    """Return `change`, extended to store the run `numbers` under `key`."""
    if not key:
        return change
    part = {_get_part_name(operation, key): to_json([digest(request_body), numbers])}
    return replace(change, parts={**change.parts, **part})


def _get_part_name(operation: str, key: str) -> str:
    return f"{operation}-{digest({'key': key})}"
