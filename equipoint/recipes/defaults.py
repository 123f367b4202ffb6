"""Fill in what a recipe leaves out, and refuse fields that would have no effect."""

import math
from typing import Any, get_args

from equipoint.common.arrays import Array
from equipoint.common.limits import MAX_COORDINATES
from equipoint.common.text import format_count
from equipoint.common.threads import one_blas_thread
from equipoint.energy.potentials import typical_distance
from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.formulas.sensitivity import variance_shares, variance_shares_in
from equipoint.recipes.outside_cube import CUBE_ONLY, check_domain
from equipoint.recipes.regions import region_for
from equipoint.recipes.request import ENGINE, Discrepancy, DistancePotential, Recipe, space_of
from equipoint.recipes.untrained import TRAINING_ONLY, check_untrained
from equipoint.variables import Space
from equipoint.variables.correlation import without_names

Fields = dict[str, Any]

# Giving the key anew drops what the parent's recipe chose because of it.
FOLLOWS = {
    "potential": ("mu", "s", "norm", "method", "layers", "finish", "steps"),
    "method": ("layers", "finish", "steps"),
    "effort": ("steps",),
    "confinement": ("delta", "finish"),
    "importance": ("function", "params", "anchor"),
    "function": ("importance", "params"),
    "params": ("importance",),
}
NO_SHARE = 1e-9  # the importance of a variable that has no effect
GAUSSIAN_WIDTH = 1.2  # typical distances
THESIS_LAYERS = {5: 10, 10: 12, 25: 13, math.inf: 15}  # the network's depth, up to each dimension
PLAIN: Fields = {
    "potential": "sobolev",
    "adaptive": False,
    "seed": 0,
    "effort": "standard",
    "confinement": "background",
    "delta": 1.0,
    "movement": 0.0,
    "anchor": 0.0,
    "engine": ENGINE,
}


def complete(recipe: Recipe, parent: Recipe | None = None, of_table: bool = False) -> tuple[Recipe, Space]:
    """Return the recipe with every default but `steps` filled in, and its variables. `of_table` picks rows."""
    fields = _given(recipe)
    if "mu" in fields and (parent is None or parent.mu is None):
        fields.setdefault("potential", "yukawa")
    if parent is not None:
        fields = _inherit(fields, parent)
    if not fields.get("constraints"):  # an empty list lifts a parent's
        fields.pop("constraints", None)
    space = Space.of(fields.get("d"), fields.get("variables"), fields.get("correlation"))
    if "n" not in fields:
        raise InvalidInput("give the number of points", "n")
    if fields["n"] * space.d > MAX_COORDINATES:
        cause = f"{fields['n']:,} points of {space.d:,} variables are past the limit of {MAX_COORDINATES:,} values"
        raise LimitExceeded(f"{cause}; ask for fewer", "n")
    in_cloud = of_table or "constraints" in fields
    fields = PLAIN | ({"potential": "spectral"} if in_cloud else {}) | fields | {"d": space.d}
    if fields["effort"] == "none":
        check_untrained(fields, of_table)
    check_domain(fields, space, of_table)
    _fill_potential(fields)
    _fill_method(fields)
    _check_penalties(fields)
    fields["importance"] = _importance(fields, space, in_cloud)
    if "improve" not in fields:
        fields.setdefault("start", "sobol")
    elif "start" in fields:
        raise InvalidInput("has no use with `improve`, whose points are the input; leave it out", "start")
    if fields["engine"] > ENGINE:
        raise InvalidInput(f"this service has engines up to {ENGINE}; leave it out, or upgrade", "engine")
    return _recipe(fields, space), space


def _recipe(fields: Fields, space: Space) -> Recipe:
    correlation = without_names(fields.get("correlation"), space.names)
    canonical: Fields = fields | {"variables": space.canonical(), "correlation": correlation}
    return Recipe.model_construct(**canonical)


def _given(recipe: Recipe) -> Fields:
    return {name: value for name, value in recipe if value is not None}


def _inherit(fields: Fields, parent: Recipe) -> Fields:
    inherited = _given(parent)
    before = space_of(parent)
    asked = fields | {"correlation": without_names(fields.get("correlation"), before.names)}
    for name in ("d", "correlation"):
        if name in fields and asked[name] != inherited.get(name):
            raise InvalidInput("cannot change from that of the parent sample; leave it out", name)
    if Space.of(parent.d, fields.get("variables", parent.variables), parent.correlation).variables != before.variables:
        raise InvalidInput("cannot change from those of the parent sample; leave them out", "variables")
    rows = inherited["n"]
    if "improve" in fields and fields.get("n", rows) != rows:
        raise InvalidInput(f"`improve` keeps the sample's {rows} rows; leave `n` out, or use `extend`", "n")
    if "extend" in fields and fields.get("n", 0) <= rows:
        raise InvalidInput(f"is the new total, so it must be above the {rows} rows of the sample in `extend`", "n")
    dropped = {"extend", "improve", "engine"} | ({"start"} if "improve" in fields else set())
    for name, followers in FOLLOWS.items():
        if name in fields and fields[name] != inherited.get(name):
            dropped.update(followers)
    if fields.get("effort") == "none":
        dropped.update(TRAINING_ONLY)
    elif parent.effort == "none" and "improve" in fields:  # to improve is to train
        dropped.add("effort")
    constrained = bool((inherited | fields).get("constraints"))
    if "constraints" in fields and constrained != ("constraints" in inherited):  # the two are trained in other ways
        dropped.update(
            ["potential", *FOLLOWS["potential"], *CUBE_ONLY], ["importance"] * (parent.importance == "decaying")
        )
    if constrained:  # they may use `params`
        dropped.discard("params")
    elif "function" not in inherited:
        dropped.add("params")
    return {name: value for name, value in inherited.items() if name not in dropped} | fields


def _fill_potential(fields: Fields) -> None:
    distance = typical_distance(fields["d"])
    parameters = {
        "mu": (("yukawa", "yukawa2"), round(1 / distance, 3)),
        "s": (("gaussian",), round(GAUSSIAN_WIDTH * distance, 3)),
        "norm": (("distance",), 2),
    }
    for name, (users, default) in parameters.items():
        if fields["potential"] in users:
            fields.setdefault(name, default)
        elif name in fields:
            cause = f"the potential `{fields['potential']}` has no use for it"
            raise InvalidInput(f"{cause}; leave it out, or set `potential` to `{users[0]}`", name)


def _fill_method(fields: Fields) -> None:
    fields.setdefault("method", "network" if fields["potential"] in get_args(DistancePotential) else "particles")
    if fields["method"] == "network":
        fields.setdefault("layers", next(layers for most_d, layers in THESIS_LAYERS.items() if fields["d"] <= most_d))
        fields.setdefault("finish", fields["confinement"] == "background")
        return
    for name in ("layers", "finish"):
        if name in fields:
            raise InvalidInput("only a network has it; leave it out, or set `method` to `network`", name)


def _check_penalties(fields: Fields) -> None:
    if fields["delta"] != 1 and fields["confinement"] not in ("quadratic", "quartic"):
        cause = "weighs a `quadratic` or `quartic` confinement (the background cancels the bias only at weight 1)"
        raise InvalidInput(f"{cause}; leave it out, or set `confinement`", "delta")
    if not fields.get("params"):
        fields.pop("params", None)
    for name in ("anchor",) if "constraints" in fields else ("params", "anchor"):
        if fields.get(name) and "function" not in fields:
            raise InvalidInput("has no use without `function`; give one, or leave it out", name)


def _importance(fields: Fields, space: Space, in_cloud: bool) -> str | list[float]:
    given = fields.get("importance")
    if isinstance(given, list) and len(given) != space.d:
        raise InvalidInput(
            f"has {format_count(len(given), 'number')} for {format_count(space.d, 'variable')}; give one for each",
            "importance",
        )
    if "function" in fields:
        # Rounded, so that the last bits of a machine's arithmetic do not change the id.
        with one_blas_thread():
            shares = _variance_shares(fields, space)
        tuned = [float(f"{max(share, NO_SHARE):.2g}") for share in shares]
        if given not in (None, tuned) and not fields["anchor"] and not {"extend", "improve"} & set(fields):
            raise InvalidInput("is set by `function`; give only one of the two", "importance")
        return given or tuned
    fixed = [variable.distribution == "constant" for variable in space.variables]
    if space.independent and any(fixed) and not all(fixed):  # spend no evenness on a column that does not vary
        return given or [NO_SHARE if is_fixed else 1.0 for is_fixed in fixed]
    equal = in_cloud or isinstance(fields.get("variables"), list) or fields["potential"] in get_args(Discrepancy)
    return given or ("equal" if equal else "decaying")


def _variance_shares(fields: Fields, space: Space) -> Array:
    """Under constraints, from rows of the region alone: outside it the formula may differ, or be undefined."""
    if region := region_for(_recipe(fields, space)):
        return variance_shares_in(fields["function"], fields.get("params"), space, region.draw)
    return variance_shares(fields["function"], fields.get("params"), space)
