"""Engineering models in their own units, as stand-ins for a user's simulation. `estimate` was not tuned on them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import qmc

from equipoint.variables import Space


@dataclass(frozen=True)
class Simulation:
    variables: list[dict[str, Any]]
    outputs: Callable[..., dict[str, np.ndarray]]  # of one array for each variable
    correlation: Any = None

    def expectations(self, space: Space) -> dict[str, float]:
        """From 2^19 Sobol' points: a thousand times the runs that are judged."""
        points = space.transform(qmc.Sobol(space.d, rng=12345).random_base2(19).clip(1e-12))
        return {name: float(values.mean()) for name, values in self.outputs(*points.T).items()}


def _uniform(*bounds):
    return [{"low": low, "high": high} for low, high in bounds]


def _normal(mean, sd, **bounds):
    return {"distribution": "normal", "mean": mean, "sd": sd, **bounds}


def _lognormal(log_mean, log_sd):
    return {"distribution": "lognormal", "log_mean": log_mean, "log_sd": log_sd}


def _borehole(rw, r, tu, hu, tl, hl, length, kw):
    spread = np.log(r / rw)
    flow = 2 * np.pi * tu * (hu - hl) / (spread * (1 + 2 * length * tu / (spread * rw**2 * kw) + tu / tl))
    return {"flow": flow, "overflow": np.maximum(flow - 80, 0)}


def _piston(mass, area, volume, spring, pressure, ambient, gas):
    force = pressure * area + 19.62 * mass - spring * volume / area
    energy = pressure * volume * ambient / gas
    stroke = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * energy) - force)
    return {"cycle": 2 * np.pi * np.sqrt(mass / (spring + area**2 * energy / stroke**2)), "volume": stroke}


def _arm(*joints):
    reach = np.abs(np.sum(np.array(joints[:4]) * np.exp(1j * np.cumsum(joints[4:], axis=0)), axis=0))
    return {"reach": reach}


def _column(strength, moment, load):
    margin = 1 - 4 * moment / (1125 * strength) - (load / (75 * strength)) ** 2
    return {"margin": margin, "tight": 1.0 * (margin < 0.7)}


def _flood(flow, friction, downstream, upstream, dyke, lanes, bed):
    slope = (upstream - downstream) / 5000
    depth = (flow / (100 * lanes * friction * (1 + 0.2 * bed) * np.sqrt(slope))) ** 0.6
    return {"depth": depth, "cost": 0.2 - 0.8 * np.expm1(-1000 / np.minimum(depth - 0.6 * dyke, -0.01) ** 4 / 100)}


def _path(*brownian):
    prices = 100 * np.exp(0.25 * np.array(brownian))
    return {"asian": np.maximum(prices.mean(axis=0) - 100, 0), "highest": prices.max(axis=0)}


SIMULATIONS = {
    "borehole": Simulation(
        [
            _normal(0.1, 0.016, low=0.03),
            _lognormal(7.71, 1.0),
            *_uniform((63070, 115600), (990, 1110), (63.1, 116), (700, 820), (1120, 1680), (9855, 12045)),
        ],
        _borehole,
    ),
    "piston": Simulation(
        _uniform((30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), (9e4, 11e4), (290, 296), (340, 360)), _piston
    ),
    "robot arm": Simulation(_uniform(*[(0, 1)] * 4, *[(0, 2 * np.pi)] * 4), _arm),
    "short column": Simulation(
        [_lognormal(3.5, 0.2), _normal(2000, 400), _normal(500, 100)], _column, [[1, 0, 0], [0, 1, 0.5], [0, 0.5, 1]]
    ),
    "flood": Simulation(
        [
            {"distribution": "weibull", "shape": 1.8, "scale": 1500},
            _normal(30, 8, low=15),
            {"distribution": "triangular", "low": 49, "mode": 50, "high": 51},
            {"distribution": "beta", "alpha": 2, "beta": 3, "low": 54, "high": 56},
            {"low": 7, "high": 9},
            {"distribution": "integer", "low": 2, "high": 4},
            {"distribution": "categorical", "values": ["gravel", "sand", "clay"], "probabilities": [0.5, 0.3, 0.2]},
        ],
        _flood,
    ),
    "price path": Simulation([{}] * 16, _path, "brownian"),
}
