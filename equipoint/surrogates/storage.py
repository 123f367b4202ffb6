"""A surrogate as plain JSON and arrays. Only its shape and its runs are kept; the rest is solved for again."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from equipoint.common.arrays import Array
from equipoint.surrogates.chaos import PolynomialChaos
from equipoint.surrogates.process import GaussianProcess
from equipoint.surrogates.scales import Axis, InputScale, OutputScale
from equipoint.surrogates.smoothers import Smoother
from equipoint.surrogates.surrogate import Fit, Runs, Surrogate

KINDS: dict[str, Any] = {"chaos": PolynomialChaos, "process": GaussianProcess}


def dump(surrogate: Surrogate) -> dict[str, Any]:
    """All but its runs."""
    return {"weights": surrogate.weights.tolist(), "fits": [_dump_fit(fit) for fit in surrogate.fits]}


class Loader:
    """Of the surrogates over one array of inputs. Those that shared a smoother share it again: it is large."""

    def __init__(self, inputs: Array) -> None:
        self._inputs, self._smoothers = inputs, dict[str, Smoother]()

    def load(self, description: dict[str, Any], values: Array) -> Surrogate:
        fits = [self._fit(fit, Runs(self._inputs, values)) for fit in description["fits"]]
        return Surrogate(fits, np.array(description["weights"]))

    def _fit(self, description: dict[str, Any], runs: Runs) -> Fit:
        rows, (low, high) = np.array(description["rows"]), description["limits"]
        key = json.dumps([description[part] for part in ("kind", "scales", "shape", "rows")])
        if key not in self._smoothers:
            self._smoothers[key] = _load_smoother(description, self._inputs[rows])
        return Fit(self._smoothers[key], OutputScale(**description["output"]), runs, rows, (low, high))


def _dump_fit(fit: Fit) -> dict[str, Any]:
    return {
        "kind": next(name for name, kind in KINDS.items() if isinstance(fit.smoother, kind)),
        "scales": [{"column": j, **asdict(scale)} for j, scale in fit.smoother.scales.items()],
        "shape": fit.smoother.shape(),
        "output": asdict(fit.output),
        "rows": fit.rows.tolist(),
        "limits": fit.limits,
    }


def _load_smoother(description: dict[str, Any], inputs: Array) -> Smoother:
    scales = {
        each["column"]: InputScale(Axis(**each["axis"]), each["power"], each["centre"], each["spread"])
        for each in description["scales"]
    }
    return KINDS[description["kind"]](inputs, scales, **description["shape"])
