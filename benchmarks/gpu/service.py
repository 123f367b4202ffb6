"""`POST /samples` through an RQ worker on the device to Redis, then the cached set and `/integrate` over it."""

import math
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.gpu import Check, describe_recipe, get_status, run_isolated
from tests.support.deployment import Service

RECIPES = [
    {"d": 10, "n": 2000},
    {"d": 25, "N": 2000, "potential": "yukawa", "mu": 2, "adaptive": True},
    {"d": 5, "n": 200},
]


def time_request(service, recipe):
    start_time = time.perf_counter()
    sample = service.sample(**recipe)
    return sample, time.perf_counter() - start_time


def check_training(service, recipe, device):
    (sample, seconds), (cached, cached_seconds) = time_request(service, recipe), time_request(service, recipe)
    energies = sample["quality"]["energy"]
    is_correct = sample["device"] == device and energies["points"] < energies["sobol"] and cached == sample
    result = f"{seconds:.2f} s on `{sample['device']}`; {1e3 * cached_seconds:.0f} ms from Redis"
    return result, "lower energy than Sobol' points", get_status(is_correct)


def check_integral(service):
    sample = service.sample(**RECIPES[0])
    request = {"function": "prod(exp(x[j] / j^2))", "sample": sample["id"]}
    estimate = service.http.post("/integrate", json=request).raise_for_status().json()["estimate"]
    expected = math.prod(j**2 * math.expm1(1 / j**2) for j in range(1, RECIPES[0]["d"] + 1))
    error = abs(estimate / expected - 1)
    return f"relative error {error:.1e}", "under 1e-4", get_status(error < 1e-4)


def run_checks(device):
    start_time = time.perf_counter()
    with tempfile.TemporaryDirectory() as directory, Service(Path(directory), device=device) as service:
        try:
            devices = [worker["device"] for worker in service.wait_until_warm(workers=2).workers()]
            result = f"workers on {', '.join(devices)} after {time.perf_counter() - start_time:.0f} s"
            yield Check("`equipoint serve`", result, status=get_status(set(devices) == {device}))
            for recipe in RECIPES:
                yield run_isolated(
                    f"`POST /samples`, {describe_recipe(recipe)}", check_training, service, recipe, device
                )
            yield run_isolated("`POST /integrate`", check_integral, service)
        finally:
            print(service.log, file=sys.stderr)
