"""Killed workers, a Redis that goes away, and memory and disks that run out."""

import resource
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import psutil
import pytest

from equipoint.recipes.request import Recipe
from equipoint.training.job import prepare
from equipoint_worker.queue.jobs import Jobs
from equipoint_worker.store.records import key
from equipoint_worker.store.samples import Store
from tests.support.deployment import is_gone, until
from tests.support.service import fresh, job_of, lasting, points_of, refusal, running

pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="sets the limits of other processes")

LEASE = 3


class Site:
    """A Redis, an API and one worker, each a command of its own."""

    def __init__(self, launch):
        self.launch, self.redis = launch, launch.redis()
        self.store = Store(self.redis.client)
        self.start_worker()
        self.api = launch.service("--workers", "0", redis_url=self.redis.url, lease_seconds=LEASE)
        self.http = self.api.http

    def start_worker(self):
        self.worker = self.launch.worker("--no-short-worker", redis_url=self.redis.url, lease_seconds=LEASE)

    def trainer(self):
        """The warm process that takes the jobs."""
        pids = until(lambda: [w["pid"] for w in self.api.workers() if w["device"] and psutil.pid_exists(w["pid"])])
        return psutil.Process(pids[0])

    def start(self, recipe):
        return running(self.api, self.api.submit(**recipe)["id"])["id"]

    def next_attempt(self, sample_id, attempt_id):
        """Wait until the job runs again, and return its first report."""
        until(lambda: self.store.record(sample_id).attempt_id != attempt_id)
        return running(self.api, sample_id)

    def stored(self, sample_id):
        return self.store.load(self.store.record(sample_id))

    def cancel(self, sample_id):
        assert self.http.delete(f"/samples/{sample_id}").status_code == 204

    def holds_nothing_of(self, sample_id):
        record = self.store.record(sample_id)
        claimed = {blob for record in self.store.tagged("all") for blob in record.blobs}
        return not record.blobs and {name.decode() for name in self.redis.client.keys(key("blob", "*"))} == claimed


@pytest.fixture(scope="module")
def shared_site(launch_for_module):
    return Site(launch_for_module)


@pytest.fixture
def site(shared_site):
    """Tidies up after a test that fails midway, so that the next one does not fail with it."""
    yield shared_site
    if shared_site.redis.process.poll() is not None:
        shared_site.redis.start()
    for record in shared_site.store.tagged("all"):
        if record.active:
            shared_site.cancel(record.id)


def test_a_killed_job_resumes_from_its_checkpoint_and_fails_at_the_second_death(site):
    sample_id = site.start(fresh(d=4, n=4_000, adaptive={"first": 8, "step": 8}, method="network", steps=200))
    until(lambda: site.store.record(sample_id).checkpoint, seconds=300)
    attempt_id, reached = site.store.record(sample_id).attempt_id, site.api.view(sample_id)["progress"]
    site.trainer().kill()
    assert site.next_attempt(sample_id, attempt_id)["progress"] > 0.8 * reached
    assert f"job sample={sample_id} resumes from its checkpoint" in site.worker.log

    site.trainer().kill()
    failed = site.api.view(sample_id, wait=100)
    assert failed["status"] == "failed"
    assert "died twice" in failed["error"]
    assert "SIGKILL" in failed["error"]
    assert site.holds_nothing_of(sample_id)
    refusal(site.http.get(f"/samples/{sample_id}/points"), 409, "died twice")


def test_delete_stops_a_job_between_steps_or_else_kills_its_worker(site):
    recipe = lasting(600)
    sample_id, trainer = site.start(recipe), site.trainer()
    site.cancel(sample_id)
    until(lambda: f"job sample={sample_id} dropped" in site.worker.log or is_gone(trainer))
    assert site.api.view(sample_id)["status"] == "cancelled"

    assert site.start(recipe) == sample_id  # queued afresh
    trainer = site.trainer()
    trainer.suspend()  # as if inside one very long step
    site.cancel(sample_id)
    until(lambda: is_gone(trainer), seconds=20)
    assert site.api.view(sample_id)["status"] == "cancelled"
    assert site.holds_nothing_of(sample_id)


def test_sigterm_hands_the_job_back_and_a_vanished_machine_loses_it(site):
    sample_id = site.start(lasting(600))
    family = site.worker.family()
    assert site.worker.stop() == 0
    assert all(map(is_gone, family))
    waiting = site.api.view(sample_id)
    assert (waiting["status"], site.store.record(sample_id).deaths) == ("queued", 0)
    assert "no worker is alive" in waiting["warnings"][0]

    site.start_worker()
    running(site.api, sample_id)
    site.worker.kill()
    until(lambda: site.api.view(sample_id)["status"] == "queued", seconds=30)
    site.start_worker()
    running(site.api, sample_id)
    site.cancel(sample_id)


def test_redis_is_killed_and_comes_back(site):
    stored = site.api.sample(**fresh())
    imported = site.http.post("/samples/import", json={"points": [[0.1, 0.2], [0.7, 0.9]]}).json()
    before = [points_of(site.http, sample["id"]).tobytes() for sample in (stored, imported)]
    trainer, under_way = site.trainer(), site.start(lasting(3))
    trainer.suspend()
    queued = site.api.submit(**fresh())["id"]
    with ThreadPoolExecutor() as threads:
        waiter = threads.submit(site.http.get, f"/samples/{queued}?wait=200")
        until(lambda: "equipoint_waiting_clients 1.0" in site.http.get("/metrics").text)
        site.redis.kill()
        trainer.resume()
        refusal(waiter.result(), 503, "Redis")
    for response in (site.http.post("/samples", json=fresh()), site.http.get("/ready"), site.http.get("/samples")):
        refusal(response, 503, "Redis")
        assert response.headers["retry-after"]
    assert site.http.get("/health").status_code == 200
    assert "equipoint_redis_up 0.0" in site.http.get("/metrics").text
    assert site.http.post("/integrate", json={"function": "2 * x1"}).json()["estimate"] == pytest.approx(1)
    time.sleep(LEASE)  # every lease runs out

    site.redis.start()
    assert [site.api.view(each, wait=200)["status"] for each in (under_way, queued)] == ["finished"] * 2
    assert site.store.record(under_way).deaths == 0
    assert site.trainer() == trainer
    assert [site.stored(sample["id"]).points.tobytes() for sample in (stored, imported)] == before
    # A checkpoint that the kill cut off is left to expire, and later tests would take it for a leak.
    for name in site.redis.client.keys(key("blob", "*")):
        if site.redis.client.ttl(name) > 0:
            site.redis.client.delete(name)


def test_a_job_out_of_memory_fails_and_the_worker_goes_on(site):
    trainer = site.trainer()
    trainer.rlimit(resource.RLIMIT_DATA, (trainer.memory_info().data + (40 << 20), resource.RLIM_INFINITY))
    try:
        sample_id = site.api.submit(d=200, n=40_000, steps=1)["id"]
        failed = site.api.view(sample_id, wait=200)
    finally:
        trainer.rlimit(resource.RLIMIT_DATA, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    assert failed["status"] == "failed"
    assert "out of memory" in failed["error"]
    assert site.holds_nothing_of(sample_id)
    site.api.sample(**fresh())
    assert site.trainer() == trainer


def test_a_nan_in_training_fails_and_the_worker_goes_on(site):
    parent, trainer = site.stored(site.api.sample(**fresh())["id"]), site.trainer()
    poisoned = replace(parent, unit=np.full_like(parent.unit, np.nan))
    sample_id = Jobs(site.store).submit(prepare(Recipe.parse({"extend": parent.id, "n": 20}), poisoned)).id
    failed = site.api.view(sample_id, wait=200)
    assert failed["status"] == "failed"
    assert "nan" in failed["error"].lower()
    assert site.holds_nothing_of(sample_id)
    site.api.sample(**fresh())
    assert site.trainer() == trainer


def test_an_unforeseen_fault_fails_the_job_and_renews_the_worker(site):
    job, trainer = job_of(fresh()), site.trainer()
    sample_id = Jobs(site.store).submit(replace(job, earlier_stages=[4])).id  # frozen rows that it does not have
    assert "the worker's log has the details" in site.api.view(sample_id, wait=200)["error"]
    until(lambda: is_gone(trainer))
    site.api.sample(**fresh())


def test_a_redis_out_of_memory_fails_the_job_and_still_deletes(site):
    stored, trainer = site.api.sample(**fresh()), site.trainer()
    sample_id = site.start(lasting(2))
    trainer.suspend()
    site.redis.client.config_set("maxmemory", 1)
    try:
        trainer.resume()
        refusal(site.http.post("/samples", json=fresh()), 507, "memory")
        failed = site.api.view(sample_id, wait=200)
        site.cancel(stored["id"])
    finally:
        site.redis.client.config_set("maxmemory", 0)
    assert failed["status"] == "failed"
    assert "memory" in failed["error"]
    assert site.holds_nothing_of(sample_id)
    site.api.sample(**fresh())


def test_a_full_disk_refuses_writes_and_the_job_waits_for_room(site):
    stored, trainer = site.api.sample(**fresh()), site.trainer()
    sample_id, redis = site.start(lasting(2)), psutil.Process(site.redis.process.pid)
    trainer.suspend()
    redis.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    try:
        trainer.resume()
        refusal(site.http.post("/samples/import", json={"points": [[0.3, 0.4]]}), 507, "disk")
        refusal(site.http.post("/samples", json=fresh()), 507, "disk")
        refusal(site.http.get("/ready"), 507, "disk")
        assert "disk" in site.api.view(sample_id)["warnings"][0]
        assert points_of(site.http, stored["id"]).shape == (16, 2)
    finally:
        redis.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    assert site.api.view(sample_id, wait=200)["status"] == "finished"
    assert site.trainer() == trainer


def test_a_studys_job_outlasts_its_worker_and_redis_and_adds_its_runs_once(site):
    trainer = site.trainer()
    trainer.suspend()  # it takes the job from the queue, and never ends it
    path = site.http.post("/studies", json={"name": "a", **fresh()}).headers["Location"]
    trainer.kill()
    assert site.http.get(path, params={"wait": 200}).json()["runs"]["total"] == 16
    assert site.http.post(f"{path}/results", json=[{"run": 1, "y": 0.5}]).is_success

    key = {"Idempotency-Key": "a"}
    assert site.http.post(f"{path}/next?wait=0", json={"n": 300}, headers=key).status_code == 202
    until(lambda: site.http.get(path).json()["status"] != "queued", pause=0.005)
    site.trainer().kill()
    site.redis.kill()
    site.redis.start()
    added = until(
        lambda: (answer := site.http.post(f"{path}/next", json={"n": 300}, headers=key)).status_code == 200 and answer
    )
    assert [row[0] for row in added.json()["points"]] == list(range(17, 317))
    assert site.http.get(path).json()["runs"] == {"total": 316, "pending": 315, "done": 1, "failed": 0}


def test_results_are_acknowledged_only_if_redis_could_write_them(site):
    path = site.http.post("/studies?wait=200", json={"name": "a", **fresh()}).headers["Location"]

    def post(run):
        return site.http.post(f"{path}/results", json=[{"run": run, "y": 0.5}])

    assert post(1).is_success
    site.redis.client.config_set("maxmemory", 1)
    try:
        refusal(post(2), 507, "memory")
        assert site.http.get(f"{path}/estimate").json()["results"][0]["mean"] == 0.5
    finally:
        site.redis.client.config_set("maxmemory", 0)
    psutil.Process(site.redis.process.pid).rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    try:
        for _ in range(2):  # the second finds the first in Redis's memory, and must not call that stored
            refusal(post(3), 507, "disk")
    finally:
        site.redis.kill()
        site.redis.start()
    assert site.http.get(f"{path}/runs?limit=3").json()["status"] == ["done", "pending", "pending"]


def test_the_redis_password_is_in_no_log_and_on_no_command_line(site):
    site.trainer()
    logs = [path.read_text() for path in site.launch.folder.glob("*.log")]
    commands = [" ".join(process.cmdline()) for process in site.api.family() + site.worker.family()]
    assert any("equipoint_worker.process" in command for command in commands)
    assert not any(site.redis.PASSWORD in text for text in logs + commands)
