"""Results that come from an iterator, such as an executor's `map`, which may raise after some have finished."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

from equipoint.common.text import format_count
from equipoint.errors import EquipointError
from equipoint.studies.runs import Runs


def collect_items(items: Iterator[Any], save_prefix: Callable[[list[Any]], object]) -> list[Any]:
    """Return all `items`. If the iterator raises, pass the earlier ones to `save_prefix`, and re-raise."""
    collected: list[Any] = []
    try:
        for item in items:
            collected.append(item)  # `list` would discard the prefix
    except BaseException as error:  # Ctrl-C too
        if collected:
            results = f"the {format_count(len(collected), 'result')} before this exception"
            try:
                save_prefix(collected)
                error.add_note(f"The study saved {results}.")
            except EquipointError as refusal:
                error.add_note(f"The study could not save {results}: {refusal}")
        raise
    return collected


def select_first_runs(runs: Any, count: int) -> Any:
    """Return the first `count` of the `runs` that `Study.tell` takes: `Runs`, numbers, or a table of inputs."""
    if isinstance(runs, Runs):
        return runs.numbers[:count]
    if isinstance(runs, Mapping):
        return {name: select_first_runs(column, count) for name, column in runs.items()}
    if hasattr(runs, "head"):  # a data frame or a series
        return runs.head(count)
    return list(islice(runs, count))
