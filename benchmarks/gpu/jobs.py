"""Whole jobs on the device and on two threads of the same machine's CPU: their time, and their gain over Sobol' points.

A job is timed with a second seed, after the first has compiled its kernels. The gain is a geometric mean over the
families of `integrands.py`, on both seeds.
"""

import os
import time
from unittest.mock import patch

import numpy as np
from scipy.stats import gmean

import equipoint
from benchmarks import integrands, judge
from benchmarks.gpu import describe_recipe, get_status, run_isolated
from equipoint.recipes.request import Recipe
from equipoint.training.device_selection import select_device
from equipoint.training.job import prepare

TARGET_SPEEDUP, TARGET_MIN_WORK = 10, 10 * 2_000**2  # the target holds from this n² d, over pairs in the cube
MIN_GAIN_RATIO = 0.75  # of the device's gain over the CPU's; two seeds differ by up to a fifth
RECIPES = [
    {"d": 5, "n": 200},
    {"d": 10, "n": 1000},
    {"d": 10, "n": 2000},
    {"d": 10, "n": 4096},
    {"d": 50, "n": 1000},
    {"d": 25, "n": 2000, "potential": "yukawa"},
    {"d": 10, "n": 1000, "adaptive": True},
    {"d": 8, "n": 1000, "variables": {"distribution": "normal"}},
    {"d": 6, "n": 1000, "constraints": ["x1 + x2 + x3 <= 1.2"]},
    {"d": 6, "n": 4000, "constraints": ["x1 + x2 + x3 <= 1.2"]},
    {"d": 4, "n": 256, "potential": "l2-star"},
    {"d": 10, "n": 16_384},
]
LARGE_RECIPE = {"d": 50, "n": 8_000, "effort": "best", "steps": 141}  # only `best` trains this many rows over pairs
LARGE_TARGET_SECONDS = 5


def train_sets(recipe, device):
    """Return the sets of two seeds, and the seconds that the second took."""
    first = equipoint.sample(**recipe, seed=0, device=device)
    with patch.dict(os.environ, NUMBA_NUM_THREADS="2"):
        start_time = time.perf_counter()
        second = equipoint.sample(**recipe, seed=1, device=device)
        return [first, second], time.perf_counter() - start_time


def compute_gains(recipe, sets_by_device):
    """The families are integrands over the cube, so a region is scored by its own `integration_error`."""
    if "constraints" in recipe:
        errors = ([sample.quality["integration_error"] for sample in sets] for sets in sets_by_device)
        return [gmean([error["sobol"] / error["points"] for error in seeds]) for seeds in errors]
    contenders = {index: [sample.unit for sample in sets] for index, sets in enumerate(sets_by_device)}
    errors = integrands.errors(contenders | {"sobol": judge.sobol(recipe["d"], recipe["n"], 4)}, "decaying", draws=10)
    return [gmean(np.minimum(errors["sobol"] / errors[index], judge.LARGEST_GAIN)) for index in contenders]


def compare_job(recipe, device):
    (sets, seconds), (cpu_sets, cpu_seconds) = train_sets(recipe, device), train_sets(recipe, "cpu")
    gain, cpu_gain = compute_gains(recipe, [sets, cpu_sets])
    speedup = cpu_seconds / seconds
    has_target = (
        "constraints" not in recipe and recipe["n"] <= 4_096 and recipe["d"] * recipe["n"] ** 2 >= TARGET_MIN_WORK
    )
    automatic = select_device("auto", prepare(Recipe.parse(recipe)).resolved, 0).name
    return (
        f"{seconds:.2f} s against {cpu_seconds:.2f} s: {speedup:.1f} times; gain {gain:.1f} against {cpu_gain:.1f}; "
        f"`auto` takes `{automatic}`",
        f"{TARGET_SPEEDUP} times; the same gain" if has_target else "the same gain",
        get_status(gain >= MIN_GAIN_RATIO * cpu_gain, speedup >= TARGET_SPEEDUP or not has_target),
    )


def time_large_job(device):
    sets, seconds = train_sets(LARGE_RECIPE, device)
    return f"{seconds:.2f} s", f"{LARGE_TARGET_SECONDS} s", get_status(sets[1].trained, seconds <= LARGE_TARGET_SECONDS)


def run_checks(device):
    for recipe in RECIPES:
        yield run_isolated(describe_recipe(recipe), compare_job, recipe, device)
    yield run_isolated(describe_recipe(LARGE_RECIPE), time_large_job, device)
