"""The latency of small reads while a service with default settings has 32 estimates to fit.

python -m benchmarks.fit_queue
"""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import equipoint
from tests.support.deployment import Service

ESTIMATE_COUNT = 32


def measure_latency(request):
    start = time.perf_counter()
    request().raise_for_status()
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as directory, Service(Path(directory)) as service:
        http, client = service.wait_until_warm(workers=2).http, equipoint.Client(service.url)
        study, sample = client.study("small", d=2, n=16), client.sample(d=6, n=200, effort="none")
        study.tell(runs := study.ask(16), np.abs(runs.points - 0.4).sum(axis=1))
        body = {"values": np.abs(sample.points - 0.4).prod(axis=1).tolist()}
        reads = {
            "The 16 runs of a study": lambda: http.get(f"/studies/{study.id}/runs"),
            "Its cached estimate": lambda: http.get(f"/studies/{study.id}/estimate"),
            "The integral of `x1`": lambda: http.post("/integrate", json={"function": "x1"}),
        }
        idle = {name: min(measure_latency(read) for _ in range(5)) for name, read in reads.items()}
        latencies = {name: [] for name in reads}
        with ThreadPoolExecutor(ESTIMATE_COUNT) as executor:
            fits = [
                executor.submit(http.post, f"/samples/{sample.id}/estimate", json=body) for _ in range(ESTIMATE_COUNT)
            ]
            while not all(fit.done() for fit in fits):
                time.sleep(0.25)
                for name, read in reads.items():
                    latencies[name].append(measure_latency(read))
        for fit in fits:
            fit.result().raise_for_status()
    print("| request | ms when idle | median ms during the fits | slowest |\n| --- | --- | --- | --- |")
    for name, seconds in latencies.items():
        print(
            f"| {name} | {1e3 * idle[name]:.0f} | {1e3 * statistics.median(seconds):.0f} | {1e3 * max(seconds):,.0f} |"
        )


if __name__ == "__main__":
    main()
