"""What a command's exit code and output say of its run."""

import json
import math
import re
import signal
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from equipoint.common.names import resolve_output_name
from equipoint.common.text import listed
from equipoint.errors import InvalidInput
from equipoint.io.tables import parse_number
from equipoint_app.runner.keeper import CommandExit

QUOTED = 200  # characters of a line, in a reason
MAX_OBJECT_STARTS = 1_000  # lines that are tried as the start of an indented JSON object
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")  # colours; control characters
_OBJECT_START = re.compile(r"^[ \t]*(?=\{)", re.MULTILINE)
# A JSON string, which is kept, or else a bare token such as `0.41-107`, `1.5D+01` or `*****`.
_JSON_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|([-+.*\w]++)')


class Outcome(NamedTuple):
    """A run has `values`, or else a `failure`."""

    values: float | dict[str, float | None] | None = None
    failure: str | None = None
    warning: str | None = None


def read_outcome(
    command_exit: CommandExit, echoed: Collection[str], goal_output: str | None = None, is_known: bool = False
) -> Outcome:
    """`echoed` are the names that a command may print back, which are no outputs.

    `goal_output` must be finite if it is printed, and must be printed if it `is_known` from other runs.
    """
    code, stdout = command_exit.code, _clean_text(command_exit.stdout)
    if code is None:
        return Outcome(failure=f"timed out after {command_exit.timeout:g} s")
    line = _get_last_line(stdout)
    if code:
        how = f"exit code {code}" if code > 0 else f"killed by signal {-code} ({signal.strsignal(-code)})"
        message = _get_last_line(_clean_text(command_exit.stderr)) or line
        return Outcome(failure=f"{how}: {message[:QUOTED]}" if message else how)
    if not line:
        return Outcome(failure="it printed nothing on standard output")
    if (number := parse_number(line)) is not None and math.isfinite(number):
        return Outcome(number)
    if not line.strip("*"):
        return Outcome(failure=f"it printed {line[:QUOTED]}, as Fortran does for a number that overflows its field")
    if (printed := _parse_last_object(stdout)) is not None:
        return _read_outputs(
            {name: value for name, value in printed.items() if name not in echoed}, goal_output, is_known
        )
    return Outcome(failure=f"its last line is not a finite number or the end of a JSON object: {line[:QUOTED]}")


def _parse_last_object(text: str) -> dict[str, object] | None:
    """Return the JSON object that starts a line and ends `text`, on one line or on several."""
    if text.endswith("}"):
        text, decoder = _JSON_TOKEN.sub(_normalize_token, text), json.JSONDecoder(parse_int=float)
        for start in islice(reversed([match.end() for match in _OBJECT_START.finditer(text)]), MAX_OBJECT_STARTS):
            with suppress(ValueError, RecursionError):
                printed, end = decoder.raw_decode(text, start)
                if end == len(text):
                    return printed
    return None


def _normalize_token(match: re.Match[str]) -> str:
    """Respell a number that a Fortran or C format has printed, so that it is valid JSON."""
    if match[1] is None:
        return match[0]
    number = parse_number(match[1]) if match[1].strip("*") else math.nan
    return match[0] if number is None else json.dumps(number)


def _read_outputs(printed: dict[str, object], goal_output: str | None, is_known: bool) -> Outcome:
    numbers = {name: value for name, value in printed.items() if value is None or isinstance(value, float | bool)}
    values = {name: float(x) if x is not None and math.isfinite(x) else None for name, x in numbers.items()}
    invalid = {
        name: f"{name!r} is {json.dumps(printed[name])[:QUOTED]}" for name in printed if values.get(name) is None
    }

    # NaN marks a missing value, as in a table. An infinite one cannot be stored, and omitting it biases estimates.
    required = [name for name, value in numbers.items() if value is not None and math.isinf(value)]
    if goal_output:
        try:
            required = [resolve_output_name(goal_output, list(printed), "goal.output")]
        except InvalidInput:
            if is_known:
                return Outcome(failure=f"it printed no value for the goal's output {goal_output!r}")
    if causes := [invalid[name] for name in required if name in invalid]:
        return Outcome(failure=f"an output is not a finite number: {listed(causes)}")
    if len(invalid) == len(printed):
        return Outcome(failure=f"it printed no output with a finite number: {listed(list(invalid.values())) or '{}'}")
    skipped = [cause if name in numbers else repr(name) for name, cause in invalid.items() if printed[name] is not None]
    warning = f"these are not finite numbers, so they are left out: {listed(skipped)}" if skipped else None
    return Outcome(values, warning=warning)


def _clean_text(text: str) -> str:
    return _UNPRINTABLE.sub("", text).replace("\r", "\n").strip()


def _get_last_line(text: str) -> str:
    return text.rpartition("\n")[2].strip()
