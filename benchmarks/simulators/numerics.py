"""Marginals and solvers that the simulators share. The last axis of every array runs over the input points."""

import zlib
from collections import deque

import numpy as np


def uniform(low, high):
    return ("uniform", low, high)


def normal(mean, sd):
    return ("normal", mean, sd)


def lognormal(median, log_sd):
    return ("lognormal", float(np.log(median)), log_sd)


def gumbel(location, scale):
    return ("gumbel", location, scale)


def register_in(simulators):
    """Return a decorator factory that adds `function(*inputs)` to `simulators`, as (function of rows, marginals)."""

    def with_marginals(*marginals):
        def register(function):
            def evaluate_rows(points):
                blocks = np.array_split(points, -(-len(points) // 2_048))  # small enough for the CPU's cache
                return np.concatenate([function(*np.ascontiguousarray(block.T)) for block in blocks])

            simulators[function.__name__.removeprefix("simulate_")] = evaluate_rows, list(marginals)
            return function

        return register

    return with_marginals


def integrate_ode(derivative, initial, duration, step_count):
    """Yield the state after each classical Runge-Kutta step. `derivative(t, *state)` returns a sequence."""
    state, step = np.array(np.broadcast_arrays(*initial), float), duration / step_count
    for index in range(step_count):
        time = index * step
        first = np.array(derivative(time, *state))
        second = np.array(derivative(time + step / 2, *(state + step / 2 * first)))
        third = np.array(derivative(time + step / 2, *(state + step / 2 * second)))
        fourth = np.array(derivative(time + step, *(state + step * third)))
        state = state + step / 6 * (first + 2 * (second + third) + fourth)
        yield state


def get_final_state(states):
    return deque(states, maxlen=1)[0]


def find_crossing_step(history, level):
    """Return the fractional index at which each column of `history` first reaches `level`, by linear interpolation."""
    history = np.array(history)
    after = (history >= level).argmax(axis=0)
    if not after.all():
        raise ValueError(f"a history starts at or above the level {level}, or never reaches it")
    low, high = (np.take_along_axis(history, index[None], 0)[0] for index in (after - 1, after))
    return after - 1 + (level - low) / (high - low)


def solve_tridiagonal(lower, diagonal, upper, right):
    """By Thomas's algorithm. `lower` and `upper` have one row fewer than `diagonal`."""
    diagonal, solution = np.array(diagonal, float), np.array(right, float)
    for row in range(1, len(diagonal)):
        ratio = lower[row - 1] / diagonal[row - 1]
        diagonal[row] -= ratio * upper[row - 1]
        solution[row] -= ratio * solution[row - 1]
    solution[-1] /= diagonal[-1]
    for row in reversed(range(len(diagonal) - 1)):
        solution[row] = (solution[row] - upper[row] * solution[row + 1]) / diagonal[row]
    return solution


def expand_field(coordinates, correlation_length, scores):
    """Return the leading modes of a Gaussian field with exponential covariance, at (nodes, axes) `coordinates`."""
    distances = np.abs(coordinates[:, None] - coordinates[None]) / np.asarray(correlation_length)
    variances, modes = np.linalg.eigh(np.exp(-distances.sum(axis=2)))
    modes = (modes * np.sign(modes[0]) * np.sqrt(variances))[:, ::-1]  # LAPACK's signs are arbitrary
    return modes[:, : len(scores)] @ np.array(scores)


def seed_noise(values):
    """Return a generator that differs between designs and repeats for one design."""
    return np.random.default_rng(zlib.crc32(values.tobytes()))
