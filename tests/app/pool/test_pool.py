"""The processes that run tasks: their crashes, and their memory for large sets."""

import io
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path

import numpy as np
import orjson
import psutil
import pytest

import equipoint
from equipoint_app.pool.parent import WAITERS_PER_PROCESS
from equipoint_worker.queue.jobs import Jobs
from equipoint_worker.store.samples import Store
from tests.support.deployment import is_gone, until
from tests.support.service import job_of, points_of, refusal

TASK_BYTES = 200 << 20
ENDLESS = {"function": "abs(sin(1000 * sum(x[j]^2)))", "d": 200, "tolerance": 1e-14, "max_evaluations": 10**9}


@pytest.fixture(scope="module")
def redis(launch_for_module):
    return launch_for_module.redis("--appendonly", "no")


@pytest.fixture(scope="module")
def small(launch_for_module, redis):
    """A service with little memory for a task, so that sets past it are quick to make."""
    settings = {"redis_url": redis.url, "task_bytes": TASK_BYTES, "task_seconds": 200}
    return launch_for_module.service("--workers", "0", **settings).wait_until_warm()


def post_json(http, path, body):
    content = orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
    return http.post(path, content=content, headers={"Content-Type": "application/json"})


def get_cpu_times(service):
    return {process: process.cpu_times().user for process in service.family()[1:] if not is_gone(process)}


def wait_for_busy_process(cpu_times):
    (process,) = until(lambda: [each for each, start in cpu_times.items() if each.cpu_times().user > start + 0.2])
    return process


@pytest.mark.parametrize("death", [signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL], ids=lambda death: death.name)
def test_a_crash_is_a_fault_with_its_cause_in_the_log(small, death):
    assert small.http.post("/integrate", json={"function": "x1"}).status_code == 200
    cpu_times = get_cpu_times(small)
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(small.http.post, "/integrate", json=ENDLESS)
        busy = wait_for_busy_process(cpu_times)
        busy.send_signal(death)
    refusal(answer.result(), 500, f"signal {death.value}", "log")
    assert f"process {busy.pid} was ended by signal {death.value}" in small.log
    if death != signal.SIGKILL:
        assert f"Fatal Python error: {signal.strsignal(death)}" in small.log  # with the stack
    assert small.http.post("/integrate", json={"function": "x1"}).status_code == 200


def test_small_reads_finish_while_the_queue_of_fits_is_held_and_full(launch, redis):
    service = launch.service("--workers", "0", redis_url=redis.url, task_processes=1, task_seconds=200)
    http, rng = service.http, np.random.default_rng(0)
    study = equipoint.Study(None, d=2, n=16, effort="none", goal={})
    study.tell(runs := study.ask(16), runs.points.sum(axis=1))
    cached, unfitted = (http.post("/studies/import", content=study.archive()).headers["location"] for _ in range(2))
    estimate = http.get(f"{cached}/estimate").json()
    sample = post_json(http, "/samples/import", {"points": rng.random((500, 8))}).headers["location"]
    fit_paths = [f"{unfitted}/estimate", f"{unfitted}?fit=true", f"{cached}/estimate?above=1", f"{cached}/report"]

    with ThreadPoolExecutor(2 + WAITERS_PER_PROCESS) as executor:
        cpu_times = get_cpu_times(service)
        fits = [executor.submit(post_json, http, f"{sample}/estimate", {"values": rng.random((500, 8))})]
        (fitting_process := wait_for_busy_process(cpu_times)).suspend()
        try:
            paths = [*fit_paths, *[f"{unfitted}/estimate"] * (1 + WAITERS_PER_PROCESS - len(fit_paths))]
            fits += [executor.submit(http.get, path) for path in paths]
            refusal(next(as_completed(fits, timeout=100)).result(), 429, "estimates and reports")

            assert len(http.get(f"{cached}/runs").json()["points"]) == 16
            assert http.get(f"{cached}/estimate").json() == estimate
            assert http.post(f"{cached}/predict", json={"points": [[0.5, 0.5]]}).is_success
            assert http.post("/integrate", json={"function": "x1"}).json()["estimate"] == pytest.approx(0.5)
            assert sum(fit.done() for fit in fits) == 1
        finally:
            fitting_process.kill()
    assert sum(fit.result().is_success for fit in fits) >= WAITERS_PER_PROCESS - 1


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux enforces the limit")
def test_a_crash_for_want_of_memory_names_the_limit(small):
    answer = post_json(small.http, "/samples/import", {"points": np.full(15_000_000, 0.5)})
    refusal(answer, 422, "EQUIPOINT_TASK_BYTES")


def test_a_set_larger_than_a_task_s_memory_can_be_used(small, redis):
    http, (n, d) = small.http, (9_000, 1_000)
    job, unit = job_of({"d": d, "n": n}), np.random.default_rng(0).random((n, d))
    assert 3 * unit.nbytes > TASK_BYTES  # once loaded, it is three arrays
    rows = dict.fromkeys(("points", "unit", "input"), unit)  # random ones, since training would take minutes
    sample = replace(equipoint.import_sample(unit[:2]), id=job.id, recipe=job.recipe, stages=[n], **rows)
    Jobs(Store(redis.client)).add(sample)
    path = f"/samples/{job.id}"

    assert np.array_equal(points_of(http, job.id), unit)
    assert np.array_equal(equipoint.load(io.BytesIO(http.get(f"{path}/archive").content)).unit, unit)
    refusal(http.get(f"{path}/points?format=xlsx"), 422, "cells", "`csv`")
    assert http.get(f"{path}/points?format=xlsx&input=true&limit=2").status_code == 200
    assert http.get(f"{path}/plots/points").status_code == 200
    integral = http.post("/integrate", json={"function": "x1 + x1000", "sample": job.id}).json()
    assert integral["estimate"] == pytest.approx((unit[:, 0] + unit[:, -1]).mean())
    for child in ({"extend": job.id, "n": n + 10}, {"improve": job.id}):
        queued = http.post("/samples", json=child)
        assert queued.status_code == 202, queued.text
        http.delete(queued.headers["location"])


def test_the_fork_server_has_what_tasks_need_and_not_torch():
    script = "import sys, equipoint_app.pool.preload; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    library = Path(equipoint.__file__).parent
    for package in ("estimation", "formulas", "integration", "plots", "surrogates"):
        for path in (library / package).rglob("[!_]*.py"):
            assert ".".join(path.relative_to(library.parent).with_suffix("").parts) in loaded
    assert "torch" not in loaded


def test_json_tables_near_the_limit_on_a_body_fit_in_a_task(http):
    rows = np.random.default_rng(1).random((131_072, 91)).round(2)
    imported = post_json(http, "/samples/import", {"points": rows})
    assert imported.status_code == 200, imported.text
    path, outputs = imported.headers["location"], np.exp(2 * rows).round(2)
    try:
        answer = post_json(http, f"{path}/estimate", {"values": outputs})
    finally:
        http.delete(path)
    assert answer.status_code == 200, answer.text
    assert [result["mean"] for result in answer.json()["results"]] == pytest.approx(outputs.mean(axis=0))
