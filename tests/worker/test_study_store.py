"""Studies in a real Redis: their room in the store, rival writers, and the cost of a result."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import equipoint
from equipoint.errors import StoreFull
from equipoint.studies import starts
from equipoint.studies.ledger import Ledger
from equipoint.studies.requests import ResultsRequest, StudyRequest
from equipoint.studies.study import Study
from equipoint_worker.store.connection import ACL_RULES, connect
from equipoint_worker.store.samples import Store
from equipoint_worker.store.studies import INDEX_BYTES, Studies
from tests.support.deployment import Redis, other_server


@pytest.fixture(scope="module")
def server(launch_for_module):
    return launch_for_module.redis()


@pytest.fixture
def studies(server):
    server.client.flushall()
    return Studies(Store(server.client))


def start(studies, n=64):
    origin = equipoint.import_sample(np.random.default_rng(0).random((n, 2)))
    first = starts.founding(StudyRequest.parse({"name": "a"}), origin, starts.new_id())
    studies.create(first)
    return Study._over(Ledger(studies.storage(first.record.id)))


def test_a_full_store_takes_no_new_runs_but_still_takes_results_and_drops_none(studies):
    study = start(studies)
    studies.store.capacity = studies.store.used()
    runs = study.ask(64, lease=60)
    for grow in (lambda: start(studies), lambda: study.tell([[0.5, 0.5]], [1.0], add=True)):
        with pytest.raises(StoreFull, match="EQUIPOINT_STORE_BYTES"):
            grow()
    study.tell(runs, runs.points.sum(axis=1))
    assert study.estimate().results[0].estimate == pytest.approx(1)
    with pytest.raises(StoreFull, match="nothing was changed"):
        study.tell(runs, dict.fromkeys("abcdefgh", runs.points[:, 0]))
    assert (studies.count(), study.outputs, study.counts.done) == (1, ["y"], 64)


def test_the_store_counts_what_a_study_holds_and_deleting_frees_it_all(studies):
    study = start(studies)
    study.tell(study.ask(60, lease=60), np.linspace(0, 1, 60))
    study.estimate()
    study.tell(1, 5.0, replace=True)
    study.tell([[0.5, 0.5]], [1.0], add=True)
    study.estimate()
    redis, study_id = studies.redis, study.id
    held = sum(len(value) for kind in ("study", "runs") for value in redis.hvals(f"equipoint:{kind}:{study_id}"))
    assert studies.store.used() == pytest.approx(held + 65 * INDEX_BYTES, abs=50)  # less the revision and the size
    studies.delete(study_id)
    assert studies.store.used() == 0
    assert sorted(redis.keys()) == [b"equipoint:study-serial", b"equipoint:used"]


def test_removing_runs_frees_their_entries_indexes_and_bytes(studies):
    study = start(studies)
    used_bytes = studies.store.used()
    study.tell([[0.5, 0.5], [0.25, 0.5]], [1.0, None], add=True)
    study.remove([65, 66])
    assert studies.store.used() == pytest.approx(used_bytes, abs=10)  # the length of a timestamp varies
    study.remove(study.ask(4, lease=60))
    sizes = [studies.redis.zcard(f"equipoint:{kind}:{study.id}") for kind in ("pending", "inputs")]
    assert [*sizes, studies.redis.hlen(f"equipoint:runs:{study.id}")] == [60, 60, 60]


def test_a_long_upload_gets_through_a_stream_of_short_ones_from_other_processes(studies):
    study_id, is_over = start(studies, 3_000).id, threading.Event()

    def post(values, **options):
        """With a `Studies` of its own, as in another process."""
        ledger = Ledger(Studies(studies.store).storage(study_id))
        return ledger.record_results(ResultsRequest.parse({"values": values, **options}))

    def keep_posting(run):
        count = 0
        while not is_over.is_set():
            post({"run": run, "y": (count := count + 1)}, replace=True)
        return count

    with ThreadPoolExecutor() as threads:
        counts, long = (
            threads.map(keep_posting, [1, 2]),
            threads.submit(post, {"run": list(range(3, 3_001)), "y": [0.5] * 2_998}),
        )
        with suppress(TimeoutError):
            long.result(timeout=60)
        got_through = long.done()
        is_over.set()
    assert got_through
    stored = Ledger(studies.storage(study_id))
    assert stored.runs(limit=2).results["y"].tolist() == list(counts)
    assert stored.summary().runs.done == 3_000


def test_one_result_moves_as_few_bytes_in_a_large_study_as_in_a_small_one(studies):
    def traffic(study):
        inputs = study.ask(2).inputs[1]
        before = studies.redis.info("stats")
        study.tell(study.ask(1, lease=60), [0.5])
        study.tell([inputs | {"y": 0.5}])
        after = studies.redis.info("stats")
        return sum(after[name] - before[name] for name in ("total_net_input_bytes", "total_net_output_bytes"))

    assert traffic(start(studies, 3_000)) < 1.2 * traffic(start(studies, 100))


@pytest.mark.parametrize("package", ["redis-server 6.2.*", "valkey-server 9.*"])
def test_other_servers_keep_a_study_for_a_limited_user(tmp_path, package):
    with Redis(tmp_path, program=other_server(package)) as server:
        server.client.execute_command("ACL", "SETUSER", "limited", "resetchannels", "on", ">secret", *ACL_RULES.split())
        with connect(f"redis://limited:secret@127.0.0.1:{server.port}") as connection:
            study = start(Studies(Store(connection)))
            assert study.tell(study.ask(2, lease=60).points, [0.5, None]).runs.failed == 1
