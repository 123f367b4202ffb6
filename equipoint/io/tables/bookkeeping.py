"""Columns that keep track of runs, and are neither inputs nor results."""

import re

import numpy as np

from equipoint.common.names import split_unit, stem
from equipoint.io.tables.table import Table

FRAME_INDEX = "(index)"  # the column that holds a data frame's nameless index
SERIAL_DATES = (25_569, 73_051)  # 1970 to 2100, in days since 1899-12-30

_NUMBER = "(id|no|nr|num|number|index|idx|[#])"
_RUN = "(run|eval|evaluation|case|sample|trial|sim|simulation|experiment|point|row|design|reali[sz]ation|scenario)"
RUN_LABEL = re.compile(rf"(?<![a-z])({_RUN}|dp)[\s_.#-]*\d", re.IGNORECASE)  # as in `out/case_12.csv`
_ID_SUFFIX = re.compile(r".*(?:[\s_.-](?i:id)|[a-z]I[dD])")  # as `user_id` or `BridgeId`
_ROLES = re.compile(
    rf"""(?P<run>run(id|no|nr|num|number|\#)?)
    |(?P<counter>{_RUN}{_NUMBER}?|{_NUMBER})
    |(?P<label>{_RUN}?(name|label|key)|{_RUN}(dir|directory|folder|file|path))
    |(?P<sequence>(job|task){_NUMBER}?|pid|std|(std|standard)order)
    |(?P<exit_code>(exit|return|error)(code|status)|retcode|rc)
    |(?P<other>runorder|pttype|centerpt|blocks?|(worker|batch){_NUMBER}?|seed|status(code)?)
    |(?P<draw>draw|iter|iteration)
    |(?P<date>\w*(date|datum|fecha|timestamp|datetime)|date\w+|(started|finished|created)(at|on)?)""",
    re.VERBOSE,
)


def get_role(name: str) -> str | None:
    """Return the group of `_ROLES` that a column's name is in. Any other id is a `counter`."""
    match = _ROLES.fullmatch(stem(name).replace("-", ""))
    return match.lastgroup if match else "counter" if _ID_SUFFIX.fullmatch(name) else None


def is_run_name(name: str) -> bool:
    return get_role(name) == "run"


def is_index(table: Table, column: int) -> bool:
    """The nameless first column of whole numbers that pandas and R write under a header."""
    return not table.names[column] and is_automatic_index(table, column) and table.holds_whole_numbers(column)


def is_automatic_index(table: Table, column: int) -> bool:
    """A data frame's index: as it is, in a file, after `reset_index`, or after a round trip through CSV."""
    name = table.names[column]
    is_nameless = not column and not name and (table.has_header or any(table.names)) and len(table.names) > 1
    if is_nameless or name == "index" or name.startswith("Unnamed: 0"):
        return table.is_text(column) or table.holds_whole_numbers(column)
    return name == FRAME_INDEX


def is_identifier(table: Table, column: int) -> bool:
    """Whole numbers that name a data set's rows. A `scenario` that groups rows is a variable like any other."""
    name = table.names[column]
    if name != "index" and is_automatic_index(table, column):  # frames that were joined repeat their indexes
        return True
    is_named = get_role(name) in ("run", "counter", "draw") if name else any(table.names)
    return is_named and table.holds_whole_numbers(column) and len(set(table.get_cells(column))) == len(table)


def is_serial_date(table: Table, column: int) -> bool:
    """Dates that a spreadsheet saved as plain numbers."""
    if get_role(table.names[column]) != "date" or split_unit(table.names[column])[1]:
        return False
    values = table.parse_numbers(column)
    values = values[~np.isnan(values)]
    return len(values) > 0 and bool(np.all((values >= SERIAL_DATES[0]) & (values <= SERIAL_DATES[1])))


def is_bookkeeping(table: Table, column: int) -> bool:
    """A column with fractions is a measurement, whatever its name, unless they are dates."""
    name = table.names[column]
    if stem(name) == "std":  # a design's standard order, or else a result
        return table.holds_whole_numbers(column) and len(set(table.get_cells(column))) == len(table)
    if get_role(name) in ("run", "counter", "sequence", "exit_code", "other") or is_automatic_index(table, column):
        return table.holds_whole_numbers(column)
    return is_serial_date(table, column)
