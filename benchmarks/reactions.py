"""How fast a service with default settings refuses, cancels and recovers, and how true its `eta_seconds` is.

python -m benchmarks.reactions
"""

import tempfile
import time
from pathlib import Path

import psutil

from equipoint_worker.store.samples import Store
from tests.support.deployment import Redis, Service, Worker, is_gone, until
from tests.support.service import PAST_LIMITS, fresh, lasting, running

ESTIMATED = [
    {"d": 10, "n": 1_500},
    {"d": 40, "n": 700},
    {"d": 6, "n": 900, "potential": "yukawa"},
    {"d": 8, "n": 3_000, "adaptive": True},
    {"d": 3, "n": 300, "potential": "l2-star"},
]


def timed(action, *args, **kwargs):
    began = time.perf_counter()
    action(*args, **kwargs)
    return time.perf_counter() - began


def reactions(service, store, start_worker):
    def refuse(path, body):
        assert service.http.post(path, json=body).status_code == 422

    def trainer(sample_id):
        name = store.record(sample_id).worker
        return psutil.Process(next(worker["pid"] for worker in service.workers() if worker["name"] == name))

    def start():
        service.wait_until_warm(workers=2)
        return running(service, service.submit(**lasting(600))["id"])["id"]

    def seconds_to_rerun(sample_id, kill):
        attempt_id, began = store.record(sample_id).attempt_id, time.perf_counter()
        kill()
        until(lambda: store.record(sample_id).attempt_id != attempt_id)
        running(service, sample_id)
        return time.perf_counter() - began

    def cancel(sample_id, stuck=None):
        """Wait until the worker has dropped the job, or its `stuck` process is gone."""
        service.http.delete(f"/samples/{sample_id}")
        until(lambda: is_gone(stuck) if stuck else f"{sample_id} dropped" in worker.log, pause=0.01)

    def replace_worker():
        nonlocal worker
        worker.kill()
        worker = start_worker()

    worker = start_worker()
    sample_id = start()
    yield "slowest refusal of input past a limit", max(timed(refuse, path, body) for path, body, *_ in PAST_LIMITS)
    yield "a short job, while a long one runs", timed(service.sample, **fresh(d=5, n=200, effort="standard"))
    yield "`DELETE` until training stops", timed(cancel, sample_id)

    sample_id = start()
    stuck = trainer(sample_id)
    stuck.suspend()
    yield "the same inside a step that never ends", timed(cancel, sample_id, stuck)

    sample_id = start()
    seconds = seconds_to_rerun(sample_id, trainer(sample_id).kill)
    yield "SIGKILL of the training process until the job runs again", seconds
    cancel(sample_id)

    sample_id = start()
    seconds = seconds_to_rerun(sample_id, replace_worker)
    yield "SIGKILL of a whole `equipoint worker` until another runs the job", seconds
    cancel(sample_id)


def estimates(service, recipe):
    """Return the job's seconds, and `eta_seconds` over the time then left: at submission, and about half way."""
    sample, began = service.submit(**recipe), time.perf_counter()
    readings = [(0.0, sample["eta_seconds"])]
    while (sample := service.view(sample["id"], wait=0.2))["status"] != "finished":
        assert not sample["error"], sample
        readings.append((time.perf_counter() - began, sample["eta_seconds"]))
    total = time.perf_counter() - began
    halfway = min(readings, key=lambda reading: abs(reading[0] - total / 2))
    return total, *(eta / (total - at) for at, eta in (readings[0], halfway))


def main():
    workers = []
    with (
        tempfile.TemporaryDirectory() as name,
        Redis(folder := Path(name)) as redis,
        Service(folder, "--workers", "0", redis_url=redis.url) as service,
    ):

        def start_worker():
            workers.append(Worker(folder, redis_url=redis.url))
            return workers[-1]

        try:
            print("| event | seconds |\n| --- | --- |")
            for event, seconds in reactions(service, Store(redis.client), start_worker):
                print(f"| {event} | {seconds:.2f} |", flush=True)
            print("\n| recipe | seconds | eta ÷ time left, at submission | half way |\n| --- | --- | --- | --- |")
            for recipe in ESTIMATED:
                fields = ", ".join(f"{key} = {value}" for key, value in recipe.items())
                print("| {} | {:.1f} | {:.2f} | {:.2f} |".format(fields, *estimates(service, recipe)), flush=True)
        finally:
            for worker in workers:
                worker.stop()


if __name__ == "__main__":
    main()
