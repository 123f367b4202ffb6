"""The constants of training in the cube, each as a law of the set's size. `benchmarks/search.py` finds them.

The best balance changes with how finely the points resolve the cube: with many points for each variable, high moments
can be made exact; with few, the low ones must be kept from crowding out all else. See `docs/method.md`.
"""

import math
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from equipoint.common.arrays import Array
from equipoint.energy.potentials import SobolevShape

WALL_MARGIN = 0.1  # in strata: any nearer, and the wall functions' steepness stalls L-BFGS
RESOLUTIONS = 0.25, 4.5  # the laws are level beyond the sizes that were searched
FEWEST_ROWS, ENOUGH_ROWS, MOST_ROWS = 8, 128, 4_096
FULL_RESOLUTION = 1.6  # below it, Sobol' points keep less and less of their lead on jumps
SLACK_POWER = 0.4  # the squared error of Sobol' points on jumps goes about as n to this power, over n²


@dataclass(frozen=True)
class MomentRanking:
    """Which moments come first: the cheapest, by these costs."""

    degree_power: float  # a polynomial costs its degree to this power
    factor_cost: float  # for each factor after the first


@dataclass(frozen=True)
class Tuning:
    """The terms' weights are relative to the potential's energy as a phase begins."""

    shape: SobolevShape  # with which `sobolev` is trained
    first_rounding: float  # of its kink, in strata, in the first phase
    last_rounding: float
    moment_weight: float
    early_moment_factor: float  # on that weight, in the first phase
    shell_weight: float
    shell_ridge: float
    column_weight: float
    soft_share: float  # moments for each free coordinate
    exact_share: float  # the same, for those that are made exact at the end
    highest_degree: float  # over √n
    degree_power: float  # see `MomentRanking`
    factor_cost: float
    wall_cost: float  # of a wall function, beside a polynomial's
    minor_cost: float  # of a factor, times the squared logarithm of its column's weight
    fading: float  # a moment's weight falls as exp(-fading * cost)
    stretch: float  # p of an unbounded column's polynomials
    speed_power: float  # a column moves at a speed of its weight to minus this power


class Traits(NamedTuple):
    """What the constants depend on. As a law, it holds a constant's slopes: its logarithm is linear in the traits."""

    resolution: float = 0  # the logarithm of log₂ n over the effective number of variables
    few_rows: float = 0  # log(n / ENOUGH_ROWS), where that is negative
    unbounded: float = 0  # those columns' share of the weight
    later: float = 0  # 1 for a stage that follows frozen rows
    radial: float = 0  # 1 for a potential of distance. It cannot protect jumps, so the next two are then 0.
    many_rows: float = 0  # log(n / ENOUGH_ROWS), where that is positive: Sobol' points get ever better on jumps
    slack: float = 0  # how far n is from a power of two, at which they are at their best


# Each constant's value where all traits are 0, and its slopes.
LAWS: dict[str, tuple[float, Traits]] = {
    "gamma": (4.5, Traits(resolution=0.35, few_rows=0.2, unbounded=0.2, later=-0.3, many_rows=-0.15)),
    "quadratic": (3.8, Traits(few_rows=0.3)),
    "smooth": (1.1, Traits(resolution=0.5, later=0.5, many_rows=0.1)),
    "rough": (0.45, Traits(resolution=0.7, few_rows=0.7, unbounded=0.3, later=0.3, many_rows=0.35, slack=-0.8)),
    "gamma_power": (1.3, Traits()),
    "rough_power": (1.45, Traits(resolution=-0.6)),
    "first_rounding": (24, Traits(later=0.6, many_rows=0.25)),
    "last_rounding": (2.4, Traits(resolution=-0.8, many_rows=0.55)),
    "moment_weight": (110, Traits(resolution=0.95, later=-0.9, radial=0.35, many_rows=0.25)),
    "early_moment_factor": (0.5, Traits()),
    "shell_weight": (2.4, Traits(resolution=1.0, unbounded=1.0, radial=-0.3, many_rows=0.3)),
    "shell_ridge": (0.0075, Traits(resolution=1.15)),
    "column_weight": (0.085, Traits(resolution=0.7, later=-0.6, radial=0.45, many_rows=0.25)),
    "soft_share": (0.66, Traits(resolution=-0.48, unbounded=-0.52, many_rows=-0.33, slack=0.25)),
    "exact_share": (0.062, Traits(resolution=0.8, unbounded=-0.7, many_rows=-0.35)),
    "highest_degree": (0.74, Traits(resolution=0.5, few_rows=-0.17, many_rows=-0.05)),
    "degree_power": (1.47, Traits(resolution=-0.07, radial=-0.25, many_rows=-0.06)),
    "factor_cost": (1.65, Traits(resolution=-0.5, few_rows=0.2, later=0.6, radial=0.25)),
    "wall_cost": (6.1, Traits(resolution=0.8, unbounded=-0.35, many_rows=-0.06)),
    "minor_cost": (0.13, Traits()),
    "fading": (0.11, Traits(resolution=-1.65, few_rows=-0.2, many_rows=0.15)),
    "stretch": (0.25, Traits(resolution=0.3, many_rows=-0.1)),
    "speed_power": (0.85, Traits(resolution=-0.3)),
}


def traits_of(weights: Array, unbounded: tuple[bool, ...], radial: bool, moving: int, later: bool) -> Traits:
    """Of a stage. Its n is the number of `moving` rows."""
    resolution = math.log2(moving + 1) * (weights**2).sum() / weights.sum() ** 2
    rows = math.log(np.clip(moving, FEWEST_ROWS, MOST_ROWS) / ENOUGH_ROWS)
    power_below = 2 ** (moving.bit_length() - 1)
    off_a_power = min(moving - power_below, 2 * power_below - moving) / moving
    return Traits(
        resolution=math.log(np.clip(resolution, *RESOLUTIONS)),
        few_rows=min(0, rows),
        unbounded=float(np.average(unbounded, weights=weights)),
        later=later,
        radial=radial,
        many_rows=0 if radial else max(0, rows) * min(1, resolution / FULL_RESOLUTION),
        slack=0 if radial else off_a_power**SLACK_POWER,
    )


def tuning_for(traits: Traits) -> Tuning:
    values = {name: value * math.exp(np.dot(slopes, traits)) for name, (value, slopes) in LAWS.items()}
    shape = SobolevShape(**{field.name: values.pop(field.name) for field in fields(SobolevShape)})
    return Tuning(shape, **values)
