"""Checks of the GPU path. Each module is one part, whose `run_checks(device)` yields the rows of the table."""

import traceback
from typing import NamedTuple


class Check(NamedTuple):
    """One row. `status` is `ok`, `short` where a speed target is missed, or `FAILED` for an error or a wrong result."""

    name: str
    result: str
    target: str = ""
    status: str = "ok"


def get_status(is_correct=True, meets_target=True):
    return "FAILED" if not is_correct else "ok" if meets_target else "short"


def describe_recipe(recipe):
    return ", ".join(
        field if isinstance(value, list | dict) else f"{field} = {value}" for field, value in recipe.items()
    )


def run_isolated(name, check, *arguments):
    """Return the row of `check(*arguments)`, or a failed row if it raises."""
    try:
        return Check(name, *check(*arguments))
    except Exception as error:
        traceback.print_exc()
        return Check(name, f"{type(error).__name__}: {error}".partition("\n")[0][:200], status="FAILED")
