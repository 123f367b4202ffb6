"""Models that played no part in tuning the estimator. Tune on none of them, or the README's figures mean nothing.

They were chosen before any was run: UQTestFuns's other families, and six textbook models written out here.
docs/estimation.md names the few that have since been in view of a change.
"""

import numpy as np

# Each with its dimension, where it takes any.
PUBLIC = {
    "CantileverBeam2D": None,
    "ConvexFailDomain": None,
    "FourBranch": None,
    "Franke1": None,
    "Moon3D": None,
    "Portfolio3D": None,
    "RSCircularPipeCrack": None,
    "BratleyA": 8,
    "GenzContinuous": 5,
    "GenzCornerPeak": 6,
    "GenzGaussian": 4,
    "GenzOscillatory": 7,
    "GenzProductPeak": 5,
    "Rosenbrock": 6,
}


def _lognormal(median, log_sd):
    return ("lognormal", float(np.log(median)), log_sd)


def _concrete_beam(x):
    """The bending capacity of a reinforced section, less its load."""
    steel_area, steel_yield, depth, concrete, width, dead, live = x.T
    force = steel_area * steel_yield
    return force * (depth - 0.59 * force / (concrete * width)) / 1e6 - dead - live


def _basket_call(x):
    return np.maximum(x.mean(axis=1) - 100, 0)


def _plume(x):
    """The concentration at ground level, a kilometre downwind of a stack."""
    rate, wind, height, lateral, vertical, offset = x.T
    return (
        rate / (np.pi * wind * lateral * vertical) * np.exp(-((offset / lateral) ** 2 + (height / vertical) ** 2) / 2)
    )


def _heat_exchanger(x):
    """The duty of a counterflow exchanger, by its effectiveness."""
    coefficient, area, hot_rate, cold_rate, hot, cold = x.T
    least, most = np.minimum(hot_rate, cold_rate), np.maximum(hot_rate, cold_rate)
    transfer_units, imbalance = coefficient * area / least, 1 - least / most + 1e-9
    gained = -np.expm1(-transfer_units * imbalance)
    return gained / (imbalance + (1 - imbalance) * gained) * least * (hot - cold)


def _drug_level(x):
    """The concentration six hours after an oral dose, in a model of one compartment."""
    absorption, clearance, volume, availability, dose = x.T
    elimination = clearance / volume
    decay = np.exp(-6 * elimination) - np.exp(-6 * absorption)
    return availability * dose * absorption / (volume * (absorption - elimination)) * decay


def _project_length(x):
    """The longest path through a network of ten tasks."""
    paths = [[0, 2, 6, 9], [0, 3, 7, 9], [1, 4, 7, 9], [1, 5, 8]]
    return np.max([x[:, path].sum(axis=1) for path in paths], axis=0)


# Name: function, marginals, correlation.
OWN = {
    "ConcreteBeam": (
        _concrete_beam,
        [
            ("normal", 1260, 60),
            _lognormal(460, 0.08),
            ("normal", 500, 12),
            _lognormal(30, 0.18),
            ("normal", 300, 6),
            ("normal", 95, 10),
            ("gumbel", 60, 14),
        ],
        None,
    ),
    "BasketCall": (
        _basket_call,
        [_lognormal(100, sd) for sd in (0.15, 0.2, 0.25, 0.3, 0.35)],
        (0.4 + 0.6 * np.eye(5)).tolist(),
    ),
    "Plume": (
        _plume,
        [
            _lognormal(100, 0.3),
            _lognormal(4, 0.4),
            ("uniform", 40, 70),
            ("uniform", 60, 140),
            ("uniform", 30, 90),
            ("normal", 0, 60),
        ],
        None,
    ),
    "HeatExchanger": (
        _heat_exchanger,
        [
            _lognormal(0.8, 0.2),
            ("uniform", 18, 22),
            ("uniform", 6, 12),
            ("uniform", 8, 14),
            ("normal", 120, 5),
            ("normal", 20, 4),
        ],
        None,
    ),
    "DrugLevel": (
        _drug_level,
        [_lognormal(1.5, 0.35), _lognormal(5, 0.3), _lognormal(50, 0.2), ("uniform", 0.6, 0.9), ("normal", 500, 10)],
        None,
    ),
    "ProjectLength": (_project_length, [_lognormal(days, 0.25) for days in (5, 6, 9, 7, 8, 12, 6, 7, 9, 4)], None),
}
