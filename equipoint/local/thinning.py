"""Pick rows of a table in this process."""

from dataclasses import replace
from typing import Any, Unpack

from equipoint.common.limits import MAX_WORK
from equipoint.domains.data_set import DataSet
from equipoint.io.data_sets import read_data_set
from equipoint.local.keywords import Numbers, ThinKeywords, as_request, spelled_out
from equipoint.local.sample import Sample
from equipoint.recipes.thinning import ThinRequest
from equipoint.training import Watcher, train
from equipoint.training.job import prepare

Weights = str | Numbers


@spelled_out(ThinRequest)
def thin(
    table: Any,
    n: int | None = None,
    *,
    weights: Weights | None = None,
    device: str = "auto",
    watcher: Watcher | None = None,
    max_work: float = MAX_WORK,
    **fields: Unpack[ThinKeywords],
) -> Sample:
    """Pick n distinct rows that stand for a whole table, such as posterior draws or scenarios.

    Parameters
    ----------
    table
        Up to 1,000,000 rows: an array, a data frame, named columns, or the bytes of a CSV, XLSX or NPY file. Text
        columns are categories. An index or a column of ids is left out, with a warning.
    n
        Number of rows to pick.
    weights
        A number for each row, or the name of a column of them. The rows that are picked all weigh the same.
    device, watcher, max_work
        As for `sample`.

    Returns
    -------
    A `Sample` whose `rows` are its points' places in the table, from 0. Its `estimate` refers to the whole table.

    Examples
    --------
    >>> draws = np.random.default_rng(0).normal(size=(500, 2))
    >>> chosen = equipoint.thin(draws, n=20)
    >>> np.array_equal(draws[chosen.rows], chosen.points)
    True

    Pick more, and keep those that you have already run:

    >>> more = equipoint.sample(extend=chosen, n=30)
    >>> np.array_equal(more.rows[:20], chosen.rows)
    True
    """
    request, data_set, notes = read_request(table, n, weights, fields)
    job = prepare(request.recipe(data_set.space), max_work=max_work, data_set=data_set)
    picked = train(job, device, watcher)
    return Sample.of(replace(picked, warnings=[*picked.warnings, *notes]))


def read_request(
    table: Any, n: int | None, weights: Weights | None, fields: ThinKeywords
) -> tuple[ThinRequest, DataSet, list[str]]:
    """Return the request, its data set, and notes on what reading left out."""
    name, numbers = (weights, None) if isinstance(weights, str) else (None, weights)
    given = {"n": n, "weights": name, **fields}
    request = ThinRequest.parse(as_request({key: value for key, value in given.items() if value is not None}))
    return request, *read_data_set(table, request, numbers)
