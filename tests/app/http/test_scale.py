"""Two API processes and two workers on one Redis, under many clients."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.deployment import until
from tests.support.service import call, fresh, job_of, lasting, points_of, running


@pytest.fixture(scope="module")
def cluster(launch_for_module):
    launch, redis = launch_for_module, launch_for_module.redis()
    workers = [launch.worker("--no-short-worker", redis_url=redis.url) for _ in range(2)]
    apis = [launch.service("--workers", "0", redis_url=redis.url) for _ in range(2)]
    return redis, [api.wait_until_warm(workers=2) for api in apis], workers


def post_at_once(apis, recipes):
    async def post():
        return await asyncio.gather(*(call(apis[k % 2], "POST", "/samples?wait=200", r) for k, r in enumerate(recipes)))

    return asyncio.run(post())


def test_200_equal_requests_make_one_job(cluster):
    _, apis, workers = cluster
    samples = post_at_once(apis, [lasting(1)] * 200)
    assert {(sample["id"], sample["status"]) for sample in samples} == {(samples[0]["id"], "finished")}
    assert until(lambda: sum(worker.log.count(f"job sample={samples[0]['id']} ") for worker in workers)) == 1
    assert 'equipoint_jobs_total{status="queued"} 1.0' in apis[1].http.get("/metrics").text


def test_requests_that_differ_in_bounds_train_once_when_they_come_together(cluster):
    _, apis, _ = cluster
    recipe = lasting(1)
    samples = post_at_once(apis, [recipe | {"variables": {"low": 0, "high": high}} for high in range(1, 13)])
    assert len({sample["id"] for sample in samples}) == 12
    assert len({sample["seconds"] for sample in samples}) == 1  # the clock of one training
    assert 11 < points_of(apis[0].http, samples[-1]["id"]).max() < 12


def test_two_workers_train_side_by_side_while_500_clients_wait(cluster):
    redis, apis, _ = cluster
    stored = apis[0].sample(**fresh())["id"]
    jobs = [api.submit(**lasting(600))["id"] for api in apis]
    for job in jobs:
        running(apis[0], job)

    async def crowd():
        waiters = [asyncio.create_task(call(apis[0], "GET", f"/samples/{jobs[0]}?wait=200")) for _ in range(500)]
        await asyncio.to_thread(until, lambda: "equipoint_waiting_clients 500.0" in apis[0].http.get("/metrics").text)
        assert psutil.Process(apis[0].process.pid).num_threads() < 100
        assert redis.client.info("clients")["connected_clients"] < 200
        assert apis[0].http.get("/health").status_code == 200
        assert points_of(apis[0].http, stored).shape == (16, 2)
        for job in jobs:
            apis[1].http.delete(f"/samples/{job}")
        return await asyncio.gather(*waiters)

    assert {sample["status"] for sample in asyncio.run(crowd())} == {"cancelled"}


def test_a_job_that_is_cancelled_and_deleted_behind_its_waiter_stays_gone(cluster):
    _, (slow, other), _ = cluster
    recipe, process = lasting(600), psutil.Process(slow.process.pid)
    path = f"/samples/{job_of(recipe).id}"
    with ThreadPoolExecutor() as threads:
        waiter = threads.submit(slow.http.post, "/samples?wait=20", json=recipe)
        until(lambda: "equipoint_waiting_clients 1.0" in slow.http.get("/metrics").text)
        process.suspend()
        try:
            assert [other.http.delete(path).status_code for _ in range(2)] == [204, 204]
        finally:
            process.resume()
    answer = waiter.result()
    assert (answer.status_code, answer.json()["status"], answer.json()["recipe"]["n"]) == (202, "cancelled", 600)
    assert other.http.get(path).status_code == 404
