"""Equipoint's points behind SciPy's interface for quasi-Monte Carlo engines."""

from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

import numpy as np
from scipy.stats.qmc import QMCEngine

from equipoint.common.arrays import Array
from equipoint.errors import InvalidInput
from equipoint.local.calls import sample
from equipoint.local.keywords import EngineKeywords, SampleKeywords, as_request, spelled_out
from equipoint.local.sample import Sample
from equipoint.recipes.request import Recipe
from equipoint.training import plan
from equipoint.training.job import prepare

if TYPE_CHECKING:  # only programs that have a client need to load httpx
    from equipoint.client.client import Client

_NOT_FOR_ENGINES = SampleKeywords.__annotations__.keys() - EngineKeywords.__annotations__.keys()


class Equipoint(QMCEngine):
    """Each `random(n)` trains n more points among the earlier ones, so that all the points so far are one even set.

    Parameters
    ----------
    d
        The dimension.
    rng, seed
        An integer is the recipe's seed. As in SciPy, a generator or None gives a seed drawn from it.
    client
        Have this client's service train the points.
    device
        Where to train without a client: `auto`, `cpu` or `cuda`.
    unbiased
        Give trained nets or lattices under a random shift. They are less accurate, but the errors of different seeds
        average to 0, so that their spread is an honest standard error. `qmc_quad` gets these after its first set.
        They are made in this process, each draw by itself, and only `importance` and `effort` bear on them.
    scramble, optimization
        Cannot be changed. SciPy passes them on when it makes more engines.

    Attributes
    ----------
    sample
        The `Sample` of all the points so far, or None before the first, and always if `unbiased`.

    Examples
    --------
    >>> engine = equipoint.qmc.Equipoint(d=3, rng=0, effort="quick")
    >>> engine.random(100).shape, engine.random(50).shape, engine.sample.stages
    ((100, 3), (50, 3), [100, 150])
    """

    @spelled_out(Recipe)
    def __init__(
        self,
        d: int,
        *,
        rng: Any = None,
        seed: Any = None,
        client: "Client | None" = None,
        device: str | None = None,
        unbiased: bool = False,
        scramble: Literal[True] = True,
        optimization: None = None,
        **recipe: Unpack[EngineKeywords],
    ) -> None:
        """The keywords after `optimization` are those of a recipe."""
        if rng is not None and seed is not None:
            raise InvalidInput("is the older name of `rng`; give only one of the two", "seed")
        if not scramble or optimization:
            cause = "cannot be changed: the points always start from a scrambled sequence, and are then trained"
            raise InvalidInput(cause, "optimization" if optimization else "scramble")
        self.scramble, self.unbiased = scramble, unbiased
        rng = seed if rng is None else rng
        if isinstance(rng, np.random.RandomState):  # it cannot spawn the generators that SciPy asks for
            rng = np.random.default_rng(rng.randint(2**32, size=4, dtype=np.uint32))
        super().__init__(d, rng=np.random.default_rng(rng))
        for name in recipe.keys() & _NOT_FOR_ENGINES:
            raise InvalidInput("has no use in an engine, which gives points in the cube through `random(n)`", name)
        self._seed = int(rng if isinstance(rng, Integral) else self.rng.integers(2**63))
        self._recipe = Recipe.parse(as_request({**recipe, "d": d, "seed": self._seed})).as_json()
        self._train: Callable[..., Sample] = client.sample if client else sample
        self._device: dict[str, Any] = {} if device is None else {"device": device}
        # How `scipy.integrate.qmc_quad` makes more engines, whose spread it reports as the error.
        self._init_quad = {"d": d, "unbiased": True, **recipe}
        self.sample: Sample | None = None

    def _random(self, n: int = 1, *, workers: int = 1) -> Array:
        if n == 0:
            return np.empty((0, self.d))
        if self.unbiased:
            return self._shifted_rule(n)
        earlier = len(self.sample.unit) if self.sample else 0
        fields: dict[str, Any] = {"extend": self.sample} if self.sample else self._recipe
        self.sample = self._train(n=earlier + n, **self._device, **fields)
        return self.sample.unit[earlier:].copy()

    def _shifted_rule(self, n: int) -> Array:
        from equipoint.domains.cube.rules import unbiased_points  # loads Numba

        recipe = prepare(Recipe.parse(self._recipe | {"n": n})).resolved
        seed = np.random.default_rng([self._seed, int(self.num_generated)]).integers(2**63)
        return unbiased_points(recipe.weights, recipe.n, int(seed), plan.sweeps(recipe, recipe.n))

    def reset(self) -> Self:
        """Start again: the same calls then give the same points."""
        super().reset()
        self.sample = None
        return self
