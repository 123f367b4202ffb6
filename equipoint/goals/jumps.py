"""What a jump could do to a tail, where the fit has a ramp in its place."""

import math

import numpy as np

from equipoint.common.arrays import Array
from equipoint.goals.tail import Tail
from equipoint.surrogates.ramps import RampFinder

MISJUDGED_SHARE = 0.6  # of the mass that a jump anywhere on the ramp could move across the threshold
PREDICTIONS = 2**15  # to spend on the probes


def mass_at_jumps(tail: Tail) -> float:
    """Runs are steered to the threshold, so a true ramp that crosses it soon has results part of the way up."""
    belief, threshold, (points, weights) = tail.belief, tail.threshold, tail.probes

    def predict(inputs: Array) -> Array:
        return tail.side * belief.noiseless(inputs)

    finder = RampFinder([fit for fit, _ in belief.members], predict)
    stride = math.ceil(len(points) * finder.predictions_per_place / PREDICTIONS) | 1  # odd, to suit Sobol' points
    inputs, weights = belief.design.inputs_at(points[::stride]), stride * weights[::stride]
    values = predict(inputs)
    ramps = finder.at(inputs, values)
    on_ramp = np.minimum(*ramps) > 0
    lifted = on_ramp & (values <= threshold) & (values + ramps.rises > threshold)
    dropped = on_ramp & (values > threshold) & (values - ramps.falls <= threshold)
    if not (lifted | dropped).any():
        return 0.0
    height = float(np.median(ramps.heights[lifted | dropped]))
    suspicion = finder.at_runs(tail.side * belief.members[0].results).suspicion(height)
    return MISJUDGED_SHARE * suspicion * float(max(weights @ lifted, weights @ dropped))
