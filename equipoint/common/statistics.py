"""Estimators that both integration and estimation use."""

from typing import Any

import numpy as np

from equipoint.common.arrays import Array


def hill_tail_index(largest: Array) -> float:
    """The index k of a tail whose chance above t falls like t^(-1/k), from its largest values in rising order.

    The first value is the threshold. From k = 1/2 on the tail has no variance, and from 1 on no mean.

    Hill (1975), "A simple general approach to inference about the tail of a distribution", Annals of Statistics 3.
    """
    return float(np.mean(np.log(largest[1:] / largest[0])))


def jansen_total_variance(values: Array, redrawn: Array) -> Any:
    """The variance that involves one input, from values before and after it alone is drawn again (last axis).

    Over the whole variance, it is the input's total Sobol' index.

    Jansen (1999), "Analysis of variance designs for model output", Computer Physics Communications 117.
    """
    return np.mean(np.square(redrawn - values), axis=-1) / 2
