"""The life of a sample, through the shared service."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import equipoint
from tests.support.deployment import until
from tests.support.service import fresh, lasting, points_of, refusal, running


def trainings(service, *samples):
    """How many of these samples a worker has ended."""
    return sum(service.log.count(f"job sample={sample['id']} ") for sample in samples)


def test_a_worker_trains_the_same_points_as_the_library(service, http):
    recipe = fresh(d=5, n=200)
    sample = service.sample(**recipe)
    expected = equipoint.sample(**recipe)
    assert sample["id"] == expected.id
    assert (sample["progress"], sample["eta_seconds"], sample["error"], sample["stages"]) == (1, 0, None, [200])
    assert sample["quality"]["energy"]["points"] < sample["quality"]["energy"]["sobol"]
    assert np.array_equal(points_of(http, sample["id"]), expected.points)
    until(lambda: f"job sample={sample['id']} finished" in service.log)
    until(lambda: f"sample={sample['id']}\n" in service.log.partition("POST /samples 200")[2])


def test_a_repeat_in_another_spelling_comes_from_the_store(service, http):
    recipe = fresh(n=24, mu=2, method="particles")
    first = service.sample(**recipe)
    spelling = {"N": 24.0, "μ": 2.0, "potential": "yukawa"} | {k: v for k, v in recipe.items() if k not in ("n", "mu")}
    again = http.post("/samples", json=spelling)
    assert (again.status_code, again.json()) == (200, first)


def test_a_job_is_accepted_followed_previewed_and_cancelled(service, http):
    accepted = http.post("/samples", json=lasting(600))
    sample_id = accepted.json()["id"]
    assert accepted.status_code == 202
    assert accepted.headers["location"] == f"/samples/{sample_id}"
    assert int(accepted.headers["retry-after"]) >= 1
    assert accepted.json()["eta_seconds"] > 30
    refusal(http.get(f"/samples/{sample_id}/points"), 409, "wait")

    assert running(service, sample_id)["eta_seconds"] > 0
    preview = http.get(f"/samples/{sample_id}/preview").json()
    assert np.shape(preview["points"]) == (600, 2)
    until(lambda: http.get(f"/samples/{sample_id}/preview").json()["points"] != preview["points"])

    # A short job passes it under the default settings.
    service.sample(**fresh())
    with ThreadPoolExecutor() as threads:
        waiter = threads.submit(service.view, sample_id, wait=200)
        until(lambda: "equipoint_waiting_clients 1.0" in http.get("/metrics").text)
        assert service.view(sample_id)["status"] == "running"
        assert http.delete(f"/samples/{sample_id}").status_code == 204
        assert waiter.result()["status"] == "cancelled"
    assert refusal(http.get(f"/samples/{sample_id}/points"), 409, "cancelled")["code"] == "Cancelled"
    assert http.delete(f"/samples/{sample_id}").status_code == 204
    refusal(http.get(f"/samples/{sample_id}"), 404, sample_id)
    refusal(http.delete(f"/samples/{sample_id}"), 404)


def test_a_cancel_stops_a_job_and_can_be_repeated(service, http):
    sample_id = service.submit(**lasting(600))["id"]
    running(service, sample_id)
    answer = http.post(f"/samples/{sample_id}/cancel")
    assert (answer.status_code, answer.json()["status"]) == (200, "cancelled")
    until(lambda: f"{sample_id} dropped" in service.log)
    assert refusal(http.post(f"/samples/{sample_id}/cancel"), 409, "already cancelled")["code"] == "Cancelled"
    assert service.view(sample_id)["status"] == "cancelled"
    refusal(http.post("/samples/absent/cancel"), 404, "absent")


def test_a_late_cancel_leaves_the_finished_set(service, http):
    sample = service.sample(**fresh())
    assert refusal(http.post(f"/samples/{sample['id']}/cancel"), 409, "already finished")["code"] == "Conflict"
    assert service.view(sample["id"]) == sample


@pytest.mark.parametrize(
    "path", ["/samples?include=points", "/samples?wait=0.01", "/samples/import", "/integrate?wait=0"]
)
def test_a_post_that_races_a_delete_is_served(http, path):
    body = {"points": [[0.11, 0.93], [0.57, 0.21]]} if "import" in path else fresh()
    body |= {"function": "x1"} if "integrate" in path else {}
    location, done = http.post(path, json=body).headers["location"], threading.Event()

    def keep_deleting():
        while not done.wait(0.002):
            http.delete(location)

    with ThreadPoolExecutor() as threads:
        threads.submit(keep_deleting)
        try:
            statuses = {http.post(path, json=body).status_code for _ in range(30)}
        finally:
            done.set()
    assert statuses <= ({200, 202, 409} if "integrate" in path else {200, 202})  # its job may be cancelled


def test_other_names_and_bounds_train_nothing(service, http):
    recipe = fresh(importance="equal")
    cube = service.sample(**recipe)
    answer = http.post("/samples", json=recipe | {"variables": [{"name": "a", "low": 2, "high": 4}, {"name": "b"}]})
    assert answer.status_code == 200
    assert answer.json()["id"] != cube["id"]
    assert trainings(service, answer.json()) == 0
    assert np.allclose(points_of(http, answer.json()["id"]), points_of(http, cube["id"]) * [2, 1] + [2, 0])


def test_children_outlive_their_parent(service, http):
    parent = service.sample(**fresh())
    rows = points_of(http, parent["id"])
    longer, better = service.submit(extend=parent["id"], n=24), service.submit(improve=parent["id"])
    assert http.delete(f"/samples/{parent['id']}").status_code == 204
    assert np.array_equal(points_of(http, longer["id"], wait=200)[:16], rows)
    assert points_of(http, better["id"], wait=200).shape == (16, 2)
    assert refusal(http.post("/samples", json={"extend": parent["id"], "n": 30}), 404)["field"] == "extend"


def test_include_adds_the_points(http):
    sample = http.post("/samples?wait=200&include=points", json=fresh()).json()
    assert sample["columns"] == ["x1", "x2"]
    assert np.array_equal(sample["points"], points_of(http, sample["id"]))
    assert http.get(f"/samples/{sample['id']}?include=points").json() == sample
    assert "points" not in http.get(f"/samples/{sample['id']}").json()
    assert np.allclose(http.get(sample["links"]["preview"]).json()["points"], sample["points"], atol=1e-4)


def test_the_listing_is_filtered_and_paged_newest_first(service, http):
    ids = [service.sample(**fresh(d=3, n=13))["id"] for _ in range(5)]
    service.sample(**fresh(d=2, n=13))
    listed, path = [], "/samples?d=3&n=13&status=finished&potential=sobolev&limit=2"
    while path:
        page = http.get(path).json()
        assert 1 <= len(page["samples"]) <= 2
        listed, path = listed + [sample["id"] for sample in page["samples"]], page["next"]
    assert listed == ids[::-1]
    assert http.get("/samples?d=3&n=13&status=failed").json() == {"samples": [], "next": None}


@pytest.mark.skipif(not psutil.LINUX, reason="reads the process's memory map")
def test_the_api_process_loads_neither_torch_nor_numba(service, http):
    http.get(service.sample(**fresh(potential="yukawa"))["links"]["points"])
    libraries = " ".join(region.path for region in psutil.Process(service.process.pid).memory_maps())
    assert "numpy" in libraries
    assert "torch" not in libraries
    assert "numba" not in libraries


def test_an_older_engine_is_never_trained(http):
    refusal(http.post("/samples", json=fresh(engine=0)), 409, "engine")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b'{"d": 2, "n": 8, "potental": "yukawa"}', ["potental", "`potential`"]),
        (b'{"d": 2, "n": 0}', ["n:"]),
        (b'{"d": 2, "n": 8, "mu": NaN}', ["mu:"]),
        (b'{"d": 2, "n": 8, "mu": 1e999}', ["mu:"]),
        (b'{"d": 2, "n": 8', ["body", "JSON"]),
        (b'{"d": 2, "n": 8, "\\ud800": 1}', ["JSON"]),
        (b"[" * 100_000, ["JSON"]),
        (b"\xff\xfe", ["JSON"]),
        (b"[1]", ["object"]),
        (b"", ["body"]),
    ],
    ids=range(10),
)
def test_bad_bodies_are_named_and_queue_nothing(http, body, words):
    before = http.get("/samples?limit=1").json()["samples"]
    refusal(http.post("/samples", content=body, headers={"Content-Type": "application/json"}), 422, *words)
    assert [s["id"] for s in http.get("/samples?limit=1").json()["samples"]] == [s["id"] for s in before]


def test_every_other_error_is_a_problem_too(http):
    refusal(http.post("/samples", data={"d": 2}), 415, "--json")
    refusal(http.post("/samples?wait=301", json=fresh()), 422, "wait", "300")
    refusal(http.post("/samples?wait=nan", json=fresh()), 422, "wait")
    refusal(http.post("/samples?wiat=3", json=fresh()), 422, "wiat", "`wait`")
    refusal(http.delete("/samples/any?force=true"), 422, "force")
    refusal(http.get("/nowhere"), 404, "/docs")
    refusal(http.put("/samples"), 405, "PUT")


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/samples", "GET, HEAD, POST"),
        ("/samples/any", "DELETE, GET, HEAD"),
        ("/samples/any/cancel", "POST"),
        ("/health", "GET, HEAD"),
        ("/static/js/main.js", "GET, HEAD"),
    ],
)
def test_a_wrong_method_is_told_all_the_right_ones(http, path, allowed):
    refusal(answer := http.put(path), 405, allowed)
    assert answer.headers["allow"] == allowed


@pytest.mark.parametrize(
    "path", ["/", "/static/js/main.js", "/static/forms.json", "/static-offline-docs/swagger-ui.css"]
)
def test_a_browser_checks_its_copy_of_the_page(http, path):
    answer = http.get(path)
    assert (answer.status_code, answer.headers["cache-control"]) == (200, "no-cache")
