"""The store and the life of a job, in this process, on a real Redis with no worker."""

import threading
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from equipoint.errors import TrainingFailed, Unavailable
from equipoint.local.thinning import read_request
from equipoint.recipes.identity import KEPT_ARRAYS
from equipoint.recipes.request import Recipe
from equipoint.training import train
from equipoint.training.job import prepare
from equipoint_worker.process import supervisor, watchdog
from equipoint_worker.queue.eta import Forecast
from equipoint_worker.queue.jobs import Jobs
from equipoint_worker.queue.recovery import Recovery
from equipoint_worker.store import blobs, leases
from equipoint_worker.store.connection import unsafe_settings
from equipoint_worker.store.records import key
from equipoint_worker.store.samples import Store
from equipoint_worker.store.timings import learn
from tests.support.deployment import until
from tests.support.service import fresh, job_of, lasting


@pytest.fixture(scope="module")
def redis(launch_for_module):
    return launch_for_module.redis()


@pytest.fixture
def jobs(redis):
    redis.client.flushall()
    return Jobs(Store(redis.client))


def take(jobs, job):
    return jobs.claim(job.id, jobs.submit(job).attempt_id, "a-worker")


@contextmanager
def in_background(duty):
    stop = threading.Event()
    thread = threading.Thread(target=duty, args=[stop])
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 40), st.integers(1, 5), st.integers(0, 45), st.integers(0, 45))
def test_any_rows_of_a_blob_read_back(redis, n, d, first, last):
    array = np.arange(n * d, dtype=float).reshape(d, n).T
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blobs, "PIECE", 100)
        name, _ = blobs.stage(redis.client, {"a": array})
        assert np.array_equal(blobs.Blob(redis.client, name).array("a", slice(first, last)), array[first:last])


def test_a_cancelled_or_superseded_attempt_never_writes(jobs):
    job = job_of(fresh())
    sample, cancelled = train(job), take(jobs, job)
    jobs.remove(job.id)
    superseded = take(jobs, job)
    jobs.hand_back(superseded)
    current = take(jobs, job)
    for stale in (cancelled, superseded):
        assert jobs.claim(job.id, stale.attempt_id, "another") is None
        assert jobs.finish(stale, sample) is None
        assert jobs.fail(stale, TrainingFailed("late")) is None
        jobs.save_checkpoint(stale, b"late")
    assert jobs.claim(job.id, current.attempt_id, "another") is None
    assert jobs.store.record(job.id) == current
    assert jobs.finish(current, sample).size == jobs.store.used() <= current.size

    jobs.remove(job.id)
    assert jobs.store.used() == 0
    assert set(jobs.store.redis.keys("equipoint:*")) == {b"equipoint:revision", b"equipoint:used", b"equipoint:tally"}


def test_a_job_that_finishes_while_recovery_looks_stays_finished(jobs, monkeypatch):
    job = job_of(fresh())
    sample, attempt, read = train(job), take(jobs, job), jobs.store.records

    def finish_then_read(ids):
        monkeypatch.undo()
        jobs.finish(attempt, sample)
        return read(ids)

    monkeypatch.setattr(jobs.store, "records", finish_then_read)
    assert jobs.store.tagged("status=running") == []
    assert jobs.hand_back(jobs.store.record(job.id)) is None
    assert jobs.store.record(job.id).status == "finished"


def test_a_follower_trains_when_the_equivalent_job_is_cancelled(jobs):
    recipe = lasting(60)
    leader, *followers = (jobs.submit(job_of(recipe | {"variables": {"low": 0, "high": k}})) for k in (1, 2, 3))
    assert [record.queue for record in (leader, *followers)] == ["long", None, None]
    jobs.remove(leader.id)
    assert [jobs.store.record(record.id).queue for record in followers] == ["long", None]
    assert jobs.queues.lengths() == {"long": 1, "short": 0}


def test_recovery_finds_a_job_that_left_its_queue_unclaimed(jobs):
    record = jobs.submit(job_of(fresh()))
    assert jobs.queues["short"].pop_job_id() == record.attempt_id
    with in_background(Recovery(jobs, lease=1).run):
        (attempt_id,) = until(jobs.queues["short"].get_job_ids)
    assert jobs.store.record(record.id).attempt_id == attempt_id


def test_a_stalled_worker_is_killed(jobs, redis, monkeypatch):
    monkeypatch.setattr(watchdog, "STALL_SECONDS", 1.0)
    job = job_of(lasting(600))
    record = jobs.submit(job)
    jobs.store.change(job.id, lambda old: old.but(work=0.1, deaths=1))
    with in_background(supervisor.Supervisor(jobs, redis.url, "cpu", ["long"], lease=10).run):
        until(lambda: jobs.store.record(record.id).status != "queued")
        for worker in leases.alive(jobs.store):
            psutil.Process(worker.pid).suspend()
        assert "made no progress" in until(lambda: jobs.store.record(record.id).error).detail


def test_the_eta_counts_the_jobs_ahead_the_workers_and_their_timings(jobs):
    records = [jobs.submit(job_of(lasting(100))) for _ in range(3)] + [jobs.submit(job_of(lasting(2)))]
    for name, queues in (("a", ["long", "short"]), ("b", ["long", "short"]), ("c", ["short"])):
        leases.renew(
            jobs.store, leases.WorkerInfo(name=name, host="here", pid=1, queues=queues, device="cpu"), lease=100
        )
    assert [Forecast(jobs.store).eta(record) for record in records] == pytest.approx([100, 100, 200, 2], rel=0.1)
    learn(jobs.store, "cpu", seconds=300, work=100)
    assert Forecast(jobs.store).eta(records[2]) == pytest.approx(600, rel=0.2)


def test_the_eta_has_the_learned_timings_before_a_worker_is_warm(jobs):
    learn(jobs.store, "cpu", seconds=2_000, work=100)
    record, worker = jobs.submit(job_of(lasting(100))), leases.WorkerInfo(name="a", host="h", pid=1, queues=["long"])
    etas = []
    for state in (None, worker, worker.model_copy(update={"device": "cpu"})):
        if state:
            leases.renew(jobs.store, state, lease=100)
        etas.append(Forecast(jobs.store).eta(record))
    assert etas == pytest.approx([2_000] * 3, rel=0.2)


def test_a_later_format_is_refused_and_not_misread(jobs):
    record = jobs.submit(job_of(fresh()))
    jobs.store.redis.set(key("record", record.id), record.but(format=3).model_dump_json())
    with pytest.raises(Unavailable, match="upgrade"):
        jobs.store.record(record.id)


def test_a_redis_that_would_lose_data_is_reported(launch, redis):
    assert unsafe_settings(redis.client, is_private=True) == []
    careless = launch.redis("--appendonly", "no", "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru")
    assert len(unsafe_settings(careless.client)) == 2


def test_a_table_is_kept_once_and_for_as_long_as_a_job_or_a_sample_names_it(jobs, redis):
    request, data_set, _ = read_request(np.random.default_rng(0).normal(size=(500, 3)), 4, None, {})
    recipes = (request.model_copy(update={"seed": seed}).recipe(data_set.space) for seed in range(3))
    cancelled, failed, done = (prepare(recipe, data_set=data_set) for recipe in recipes)
    with jobs.store.staged_table(data_set) as late:  # a request that began while the store had no such table
        record = jobs.submit(cancelled)
        jobs.store.change("late", lambda _: record.but(id="late", status="finished", blob=None, size=0, table=late))
    attempts = [take(jobs, job) for job in (failed, done)]
    records = jobs.store.tagged("all")
    assert {each.table for each in records} == {record.table}
    assert jobs.store.used() == sum(each.size for each in records) + record.table.size

    jobs.remove("late")
    jobs.cancel(cancelled.id)
    jobs.fail(attempts[0], TrainingFailed("why"))
    finished = jobs.finish(attempts[1], train(done))
    assert np.array_equal(jobs.store.load(finished).data_set.points, data_set.points)
    assert redis.client.ttl(key("blob", finished.table.blob)) == -1
    jobs.remove(done.id)
    assert redis.client.keys(key("blob", "*")) == []
    assert jobs.store.used() == sum(each.size for each in jobs.store.tagged("all"))


@pytest.mark.parametrize(
    ("fields", "arrays"), [({}, 0), ({"variables": {"high": 9}}, 1), ({"start": "random", "variables": {"high": 9}}, 2)]
)
def test_a_large_set_keeps_each_array_once_and_none_that_a_rule_makes(jobs, fields, arrays):
    job = prepare(Recipe.parse({"d": 3, "n": 50_000, "effort": "none", **fields}))
    sample = train(job)
    record = jobs.add(sample)
    assert record.size == pytest.approx(arrays * sample.points.nbytes, abs=10_000)
    assert (record.format, record.size <= job.size, record.loaded_size) == (2, True, 3 * sample.points.nbytes)
    loaded = jobs.store.load(record)
    assert all(getattr(loaded, name).tobytes() == getattr(sample, name).tobytes() for name in KEPT_ARRAYS)
