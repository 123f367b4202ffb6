"""Time and peak memory of imports, estimates and plots, from usual sizes to the limits. Each runs in a fresh process.

With `--service`: the answer to every use of the largest sets, from a service with the default limits on a task.

python -m benchmarks.large_inputs [--service]
"""

import io
import multiprocessing
import resource
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import orjson

import equipoint
from equipoint.common.limits import MAX_N
from equipoint.io.tables import stream
from equipoint.io.tables.table import POINTS
from equipoint.plots import Kind
from equipoint.training.job import prepare
from equipoint_worker.queue.jobs import Jobs
from equipoint_worker.store.samples import Store
from tests.support.deployment import Redis, Service

ROWS = 131_072
STORE_BYTES = 8 << 30  # a child of the widest set takes twice its room until it is trained


def _sample(n, d):
    """Random rows, since training does not change the work."""
    unit = np.random.default_rng(0).random((n, d))
    return replace(equipoint.import_sample(unit[:2]), points=unit, unit=unit, input=unit, stages=[n])


def _estimate(n, d, outputs=1):
    sample = _sample(n, d)
    return partial(sample.estimate, np.exp(sample.unit[:, :5] @ np.random.default_rng(0).random((5, outputs))))


def _sorted_results():
    sample = _sample(ROWS, 25)
    table = np.column_stack([sample.points, np.exp(sample.points[:, 0])])
    return partial(sample.estimate, b"".join(stream([*sample.columns, "y"], table[np.argsort(table[:, 1])], "csv")))


def _import(d, spelling, delimiter):
    rows = np.random.default_rng(0).random((1024, d))
    text = "".join(delimiter.join(map(spelling.format, row)) + "\n" for row in rows)
    return partial(equipoint.import_sample, text.replace(".", "," if delimiter == ";" else ".").encode() * 128)


def _untrained(n):
    equipoint.sample(d=2, n=10_000, effort="none")  # loads the compiled loop
    return partial(equipoint.sample, d=8, n=n, effort="none")


def _plot(kind):
    sample = _sample(ROWS, 3)
    return partial(replace(sample, input=sample.unit**2).plot, kind)


CASES = {
    "estimate, n = 200, d = 8": partial(_estimate, 200, 8),
    "estimate, n = 200, d = 8, 100 outputs": partial(_estimate, 200, 8, 100),
    "estimate, n = 1,000, d = 20": partial(_estimate, 1000, 20),
    "estimate, n = 4,096, d = 32": partial(_estimate, 4096, 32),
    "estimate, n = 10,000, d = 1,000": partial(_estimate, 10_000, 1000),
    "estimate, n = 131,072, d = 25, from a sorted CSV of 63 MiB": _sorted_results,
    "import, n = 131,072, d = 25, 63 MiB at full precision": partial(_import, 25, "{:.17f}", ","),
    "import, n = 131,072, d = 84, 63 MiB with decimal commas": partial(_import, 84, "{:.3f}", ";"),
    "plot `energy-map`, n = 131,072": partial(_plot, "energy-map"),
    "estimate, n = 1,048,576, d = 8": partial(_estimate, MAX_N, 8),
    "sample with `effort` `none`, n = 65,536, d = 8": partial(_untrained, 65_536),
    "sample with `effort` `none`, n = 1,048,576, d = 8": partial(_untrained, MAX_N),
}


def measure(name):
    call = CASES[name]()
    _estimate(16, 5)()  # loads SciPy, as a warm service has
    began = time.perf_counter()
    call()
    return time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _ask(http, name, path, body=None):
    """Print a row for one request, and return its answer."""
    content = body and orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
    began = time.perf_counter()
    answer = http.request(
        "POST" if body else "GET", path, content=content, headers={"Content-Type": "application/json"}
    )
    outcome = answer.status_code if answer.is_success else f"{answer.status_code}: {answer.json()['detail']}"
    print(f"| {name} | {time.perf_counter() - began:.1f} | {outcome} |", flush=True)
    return answer


def _use(http, sample_id, n, d):
    def ask(name, path, body=None):
        return _ask(http, f"{n:,} × {d:,}: {name}", path, body)

    path = f"/samples/{sample_id}"
    points = np.load(io.BytesIO(ask("points", f"{path}/points?format=npy").content))
    ask("archive", f"{path}/archive")
    for kind in get_args(Kind):
        ask(f"plot `{kind}`", f"{path}/plots/{kind}")
    ask("estimate", f"{path}/estimate", {"values": np.exp(points[:, 0]) + points[:, 1]})
    count = POINTS.cells // max(n, ROWS)
    outputs = (points[:, :3] @ np.random.default_rng(0).random((3, count))).round(2)
    ask(f"estimate of {count} outputs", f"{path}/estimate", {"values": outputs})
    ask("integrate", "/integrate", {"function": "sqrt(sum(x[j]^2))", "sample": sample_id})
    for child in ({"extend": sample_id, "n": n + 10}, {"improve": sample_id}):
        queued = ask(next(iter(child)), "/samples", child)
        if queued.is_success:
            http.post(f"{queued.headers['location']}/cancel")
    http.delete(path)


def use_the_largest_sets():
    print("| call | seconds | answer |\n| --- | --- | --- |")
    with (
        tempfile.TemporaryDirectory() as folder,
        Redis(Path(folder), "--appendonly", "no") as redis,
        Service(Path(folder), "--workers", "0", redis_url=redis.url, store_bytes=STORE_BYTES) as service,
    ):
        http = service.wait_until_warm().http
        rows = np.random.default_rng(0).random((ROWS, 91)).round(2)
        imported = _ask(http, f"{ROWS:,} × 91: import as JSON", "/samples/import", {"points": rows})
        _use(http, imported.json()["id"], *rows.shape)

        n, d = 48_000, 1_000
        order = prepare(equipoint.Recipe.parse({"d": d, "n": n}))
        Jobs(Store(redis.client)).add(replace(_sample(n, d), id=order.id, recipe=order.recipe))
        _use(http, order.id, n, d)

        longest = equipoint.sample(d=8, n=MAX_N, effort="none", variables={"distribution": "normal"})
        Jobs(Store(redis.client)).add(longest)
        _use(http, longest.id, *longest.points.shape)


def measure_the_library():
    print("| call | seconds | peak MiB |\n| --- | --- | --- |")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name, (seconds, memory) in zip(CASES, pool.imap(measure, CASES), strict=True):
            print(f"| {name} | {seconds:.2f} | {memory:.0f} |", flush=True)


if __name__ == "__main__":
    main = use_the_largest_sets if "--service" in sys.argv else measure_the_library
    main()
