"""Compiled pointwise functions, and the code whose derivatives and algebra are written out by hand."""

from itertools import islice

import numpy as np
import pytest
import torch

from equipoint.domains.cube.network import Network
from equipoint.energy.backends.devices import device_named
from equipoint.energy.pointwise import pointwise
from equipoint.training.optimisers import LEAST_FLOAT32_LENGTH, MOST_MEMORY, lbfgs


@pointwise(results=3)
def elementary(x, exponent, limit):
    return x.log(), exponent.exp(), exponent.clip(-limit, limit)


@pytest.mark.parametrize(("real", "decades"), [(np.float64, 200), (np.float32, 20)])
@pytest.mark.parametrize("shape", [(0,), (3, 5), (16,), (7, 151)])
def test_a_pointwise_function_is_right_to_rounding_at_any_size(real, decades, shape):
    rng = np.random.default_rng(0)
    exponent = (rng.uniform(-1, 1, shape[::-1]).T ** 5 * decades * np.log(10)).astype(real)
    x = np.exp(exponent)
    expected = [np.log(x), x, exponent.clip(-2, 2)]
    for results in (elementary(x, exponent, 2.0), elementary(torch.tensor(x), torch.tensor(exponent), 2.0).numpy()):
        assert results.dtype == real
        np.testing.assert_allclose(results, expected, rtol=4 * np.finfo(real).eps)


@pytest.mark.parametrize("layers", [2, 5])
def test_the_networks_gradient_matches_finite_differences(layers):
    rng = np.random.default_rng(0)
    start, by_points = rng.uniform(0.05, 0.95, (3, 20)), rng.uniform(-1, 1, (3, 20))
    network = Network(start, layers, 0, device_named("cpu"))
    np.testing.assert_allclose(network(network.initial)[0], start, rtol=1e-12)
    weights = network.initial + rng.normal(0, 0.02, len(network.initial)).astype(np.float32)
    gradient = network(weights)[1](by_points) * np.abs(by_points).max()
    for part in np.split(np.arange(len(weights)), np.cumsum([np.prod(shape) for shape in network.shapes])[:-1]):
        step = np.zeros_like(weights)
        step[part] = 3e-3 * gradient[part] / np.linalg.norm(gradient[part])
        above, below = ((network(weights + each)[0] * by_points).sum() for each in (step, -step))
        assert gradient @ step == pytest.approx((above - below) / 2, rel=0.02)


def two_loop_direction(steps, changes, gradient):
    """Algorithm 7.4 of Nocedal and Wright, "Numerical Optimization", 2006."""
    shares = []
    for step, change in zip(steps[::-1], changes[::-1], strict=True):
        shares.append(step @ gradient / (step @ change))
        gradient = gradient - shares[-1] * change
    direction = gradient * (steps[-1] @ changes[-1]) / (changes[-1] @ changes[-1])
    for step, change, share in zip(steps, changes, shares[::-1], strict=True):
        direction = direction + step * (share - change @ direction / (step @ change))
    return -direction


@pytest.mark.parametrize(("length", "tolerance"), [(200, 1e-9), (LEAST_FLOAT32_LENGTH, 1e-3)])
@pytest.mark.parametrize("put", [np.array, torch.tensor])
def test_lbfgs_steps_as_the_two_loop_recursion_does(length, tolerance, put):
    stiffness = np.geomspace(1, 1e3, length)
    descent = lbfgs(lambda x: (x @ (put(stiffness) * x) / 2, put(stiffness) * x), put(np.ones(length)), -np.inf)
    places = np.array([place.tolist() for place, _ in islice(descent, 3 * MOST_MEMORY)])
    *steps, last = (step for step in np.diff(places, axis=0) if step.any())
    remembered = np.array(steps[-MOST_MEMORY:])
    expected = two_loop_direction(remembered, remembered * stiffness, stiffness * (places[-1] - last))
    assert np.linalg.norm(last - expected) < tolerance * np.linalg.norm(expected)
