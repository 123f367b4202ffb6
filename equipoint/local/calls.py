"""Train a set, or integrate, in this process."""

from collections.abc import Callable
from typing import Any, Unpack, overload

from equipoint.common.arrays import Array
from equipoint.common.limits import MAX_WORK
from equipoint.integration import Integral, IntegralRequest, Integrals
from equipoint.integration.over_sets import integrate_over_sets
from equipoint.integration.request import LocalRequest
from equipoint.local.keywords import (
    IntegralKeywords,
    SampleKeywords,
    as_request,
    parent_in,
    parents_in,
    refuse_ids,
    spelled_out,
)
from equipoint.local.sample import Sample
from equipoint.recipes.request import Recipe
from equipoint.training import Watcher, train
from equipoint.training.job import prepare

Function = str | Callable[[Array], Any]
Functions = list[Any] | dict[str, Any]  # of `Function`; a checker would refuse a `list[str]` for a `list[Function]`


class _LocalIntegralKeywords(IntegralKeywords, total=False):
    """Spares each overload of `integrate` these three."""

    device: str
    watcher: Watcher | None
    max_work: float


@spelled_out(Recipe)
def sample(
    *,
    device: str = "auto",
    watcher: Watcher | None = None,
    max_work: float = MAX_WORK,
    **fields: Unpack[SampleKeywords],
) -> Sample:
    """Train a set of points. Give `n`, and `d` or `variables`; every other keyword has a default.

    Parameters
    ----------
    device
        Where to train: `auto`, `cpu` or `cuda`.
    watcher
        Its `progress(fraction, preview)` is called at every step, and may raise to cancel. In a long job its
        `checkpoint(state)` is called now and then.
    max_work
        A job is refused if it would take longer than this many seconds on two cores.

    Examples
    --------
    >>> design = equipoint.sample(d=5, n=64)
    >>> design.points.shape
    (64, 5)

    Add rows, and keep those that you have already run:

    >>> larger = equipoint.sample(extend=design, n=96)
    >>> np.array_equal(larger.points[:64], design.points)
    True
    """
    recipe = Recipe.parse(as_request(fields))
    refuse_ids(fields)
    return Sample.of(train(prepare(recipe, parent_in(fields), max_work), device, watcher))


@overload
def integrate(function: Function, *, n: int | None = None, **fields: Unpack[_LocalIntegralKeywords]) -> Integral: ...
@overload
def integrate(function: Function, *, n: list[int], **fields: Unpack[_LocalIntegralKeywords]) -> Integrals: ...
@overload
def integrate(
    function: Functions, *, n: int | list[int] | None = None, **fields: Unpack[_LocalIntegralKeywords]
) -> Integrals: ...
@spelled_out(IntegralRequest)
def integrate(
    function: Function | Functions,
    *,
    n: int | list[int] | None = None,
    device: str = "auto",
    watcher: Watcher | None = None,
    max_work: float = MAX_WORK,
    **fields: Unpack[IntegralKeywords],
) -> Integral | Integrals:
    """Integrate over the unit cube or `bounds`, or take the expectation over `variables`.

    Parameters
    ----------
    function
        A formula, or a Python function that gets an array of shape (points, d) and returns a number for each row.
        A list or a dict holds several.
    n
        Take the mean over a trained set of this size, or of each size in a list. The fields of a recipe describe it.
    device, watcher, max_work
        As for `sample`, where `n` asks for a set.

    Returns
    -------
    An `Integral`. With several functions or sizes it is `Integrals`, whose `results` is a list of them.

    Examples
    --------
    >>> round(equipoint.integrate("exp(x1 + x2)").estimate, 10)
    2.952492442
    >>> round(equipoint.integrate(lambda x: x.prod(axis=1), d=2, n=64).estimate, 2)
    0.25
    """

    def train_each(recipes: list[Recipe]) -> list[Sample]:
        options = {"device": device, "watcher": watcher, "max_work": max_work, **parents_in(fields)}
        return [sample(**recipe.as_json() | options) for recipe in recipes]

    refuse_ids(fields)
    request = integral_request(function, n, fields)
    given: Any = fields.get("sample")
    return integrate_over_sets(request, find=lambda _: given, train=train_each)


def integral_request(
    function: Function | Functions, n: int | list[int] | None, fields: IntegralKeywords
) -> LocalRequest:
    size = {} if n is None else {"n": n}  # None would clash with its alias `N`
    return LocalRequest.parse(as_request({**fields, **size}) | {"function": function})
