"""A store and files of format 1, which every later version must open. Never regenerate them to fix a test.

The store is an append-only file of plain commands, so that any Redis can load it.
"""

import hashlib
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from rq.job import Job
from rq.serializers import JSONSerializer

import equipoint
from equipoint.recipes.request import Recipe
from equipoint.training.job import prepare
from equipoint_worker.queue.jobs import Jobs
from equipoint_worker.store.records import SampleRecord
from equipoint_worker.store.samples import Store
from tests.support.service import points_of

FIXTURES = Path(__file__).with_name("fixtures") / "format-1"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


def test_format_1_is_served_extended_and_worked_off(upgraded):
    service, http = upgraded, upgraded.http

    listed = {sample["id"] for sample in http.get("/samples").json()["samples"]}
    assert listed >= {*EXPECTED["finished"], EXPECTED["queued"], EXPECTED["cancelled"]}
    for sample_id, expected in EXPECTED["finished"].items():
        csv = http.get(f"/samples/{sample_id}/points?format=csv").content
        assert hashlib.sha256(csv).hexdigest() == expected["sha256"]
        longer = service.sample(extend=sample_id, n=16, effort="quick")
        assert np.array_equal(points_of(http, longer["id"], limit=expected["n"]), points_of(http, sample_id))

    first = next(iter(EXPECTED["finished"]))
    by_recipe = http.get("/points?d=2&n=8&engine=1&format=npy")
    assert np.array_equal(np.load(io.BytesIO(by_recipe.content)), points_of(http, first))
    assert http.get(f"/samples/{first}/plots/training").status_code == 200
    assert service.view(EXPECTED["cancelled"])["status"] == "cancelled"
    queued = service.view(EXPECTED["queued"], wait=200)
    assert "engine" in queued["error"]  # a later engine cannot train it


def test_a_sample_of_format_1_has_no_date_and_starts_a_study(upgraded):
    sample_id = next(iter(EXPECTED["finished"]))
    assert upgraded.view(sample_id)["created_at"] is None
    study = equipoint.Client(upgraded.url).study("from an old store", sample=sample_id)
    assert np.array_equal(study.runs().points, points_of(upgraded.http, sample_id))
    assert study.tell(study.next(2), [1.0, 2.0]).runs.done == 2


@pytest.mark.parametrize("left", ["queued", "running"])
def test_an_old_job_is_settled_though_its_function_is_gone(launch, left):
    redis, sample_id = launch.redis(), EXPECTED["queued"]
    redis.stop()
    shutil.rmtree(redis.log_path.with_name("appendonlydir"), ignore_errors=True)
    shutil.copy(FIXTURES / "store.aof", redis.log_path.with_name("appendonly.aof"))
    redis.start()
    jobs = Jobs(Store(redis.client))
    old = jobs.store.record(sample_id)
    assert Job.fetch(old.attempt_id, redis.client, JSONSerializer).func_name == "worker.attempt.run"
    if left == "running":
        assert jobs.queues[old.queue].pop_job_id() == old.attempt_id
        assert jobs.claim(sample_id, old.attempt_id, "an-old-worker")

    # With so long a lease, recovery never gets to replace the queued job: a worker must run it as it was stored.
    service = launch.service(redis_url=redis.url, lease_seconds=3 if left == "running" else 10_000)
    assert "engine" in service.view(sample_id, wait=100)["error"]
    assert jobs.store.tally()["failed"] == 1
    assert jobs.queues.waiting() == set()
    assert "handed back" not in service.log  # as it would be by the supervisor of a worker that died


def test_a_record_keeps_the_field_names_of_format_1():
    stored = {"id": "a", "status": "failed", "d": 1, "n": 1, "job": "a-1", "lane": "long"}
    record = SampleRecord.read(json.dumps(stored | {"error": {"status": 500, "detail": "why"}}))
    assert (record.attempt_id, record.queue, record.error.detail) == ("a-1", "long", "why")
    assert json.loads(record.model_dump_json()).items() >= stored.items()


def test_a_recipe_keeps_its_old_points_until_a_new_engine_is_asked_for(upgraded):
    http, old = upgraded.http, next(iter(EXPECTED["finished"]))
    recipe = {"d": 2, "n": 8}

    posted, found = http.post("/samples", json=recipe).json(), http.get("/points", params=recipe)
    assert (posted["id"], posted["trained"]) == (old, True)
    assert "engine 1" in posted["warnings"][-1]
    assert found.json()["points"] == points_of(http, old).tolist()
    assert "engine 1" in found.headers["warning"]
    spelled_out = http.post("/samples", json=posted["recipe"]).json()  # with its engine and default steps
    assert (spelled_out["id"], spelled_out["warnings"]) == (old, posted["warnings"][:-1])
    assert http.post("/integrate", json={"function": "x1", **recipe}).json()["sample"] == old
    assert "warning" not in http.get("/points", params=recipe | {"engine": 1}).headers
    assert http.get("/points", params=recipe | {"steps": 7}).status_code == 404
    assert http.get("/points", params=recipe | {"engine": 2}).status_code == 404

    new = upgraded.sample(**recipe, engine=2)
    assert new["id"] != old
    assert upgraded.sample(**recipe) == new
    assert http.get("/points", params=recipe).headers["content-location"] == f"/samples/{new['id']}/points"
    http.delete(f"/samples/{new['id']}")
    assert http.get("/points", params=recipe).headers["content-location"] == f"/samples/{old}/points"


def test_an_old_set_has_no_date_and_starts_a_study(upgraded):
    sample_id, expected = next(iter(EXPECTED["finished"].items()))
    assert upgraded.view(sample_id)["created_at"] is None
    study = equipoint.Client(upgraded.url).study("old", sample=sample_id)
    assert np.array_equal(study.runs().points, points_of(upgraded.http, sample_id))
    assert study.next(2).numbers.tolist() == [expected["n"] + 1, expected["n"] + 2]


def test_old_sets_give_estimates(upgraded):
    for sample_id in EXPECTED["finished"]:
        values = points_of(upgraded.http, sample_id)[:, 0]
        answer = upgraded.http.post(f"/samples/{sample_id}/estimate", json={"values": values.tolist()}).json()
        assert answer["results"][0]["mean"] == pytest.approx(values.mean())


def test_a_file_of_format_1_opens_extends_and_estimates():
    """An import of 6 rows, extended to 24 in 50 steps."""
    old = equipoint.load(FIXTURES / "sample.npz")
    with np.load(FIXTURES / "sample.npz") as arrays:
        assert old.points.tobytes() == arrays["points"].tobytes()
    assert (old.recipe.engine, old.trained, old.stages, old.columns) == (1, True, [6, 24], ["load", "span"])
    longer = equipoint.sample(extend=old, n=40)
    assert longer.points[:24].tobytes() == old.points.tobytes()
    assert (longer.recipe.engine, longer.recipe.steps) == (2, 50)
    result = old.estimate(old.points.prod(axis=1)).results[0]
    assert abs(result.estimate - 10 * 2.5) <= result.error < 1


def test_old_imports_and_their_children_are_found_again():
    old = equipoint.load(FIXTURES / "sample.npz")
    imported = equipoint.import_sample(old.points[:6], variables=old.recipe.variables)
    assert imported.id == old.recipe.extend
    job = prepare(Recipe.parse({"extend": imported.id, "n": 24, "steps": 50}), imported)
    assert (old.id, 50) in job.ids_under(1)


def test_a_study_file_of_format_1_opens_and_continues(tmp_path):
    study = equipoint.Study(shutil.copy(FIXTURES / "bridge.study", tmp_path))
    assert (study.name, study.goal.above, study.runs("failed").reasons) == ("bridge", 2, ["the mesh folded"])
    study.tell([study.ask().inputs[0] | {"stress": 3.5}])
    assert study.runs("done").results["stress"].tolist() == [1.5, 2.5, 3.5]
    assert study.next(2).numbers.tolist() == [9, 10]


def test_an_older_engine_s_set_comes_with_a_warning(upgraded):
    def has_engine_warning(answer):
        return any("engine 1" in warning for warning in answer.warnings)

    with equipoint.Client(upgraded.url, timeout=0) as client:
        old = client.sample(d=2, n=8)
        assert (old.recipe.engine, has_engine_warning(old)) == (1, True)
        integral = client.integrate("x1 * x2", d=2, n=8)
        assert (integral.sample, has_engine_warning(integral)) == (old.id, True)
        assert not has_engine_warning(client.integrate("x1 * x2", sample=old.id))
