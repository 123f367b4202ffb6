"""A service with keys, tight limits and no worker, whose API process runs under a cap on memory."""

import http.client
import json
import resource
import select
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import httpx
import psutil
import pytest

from tests.support.deployment import is_gone, until
from tests.support.service import PAST_LIMITS, fresh, refusal

KEY, OTHER_KEY, READ_KEY = "key-7c1e", "key-52ab", "key-read-90d4"
HEAVY = {"function": "abs(sin(1000 * sum(x[j]^2)))", "d": 200, "tolerance": 1e-14, "max_evaluations": 10**9}


@pytest.fixture(scope="module")
def limited(launch_for_module):
    keys = {"api_keys": f"{KEY}, {OTHER_KEY}", "read_keys": READ_KEY}
    limits = {"max_queued": 3, "store_bytes": 3_000_000, "task_seconds": 4}
    service = launch_for_module.service("--workers", "0", **keys, **limits).wait_until_warm()
    if psutil.LINUX:
        api = psutil.Process(service.process.pid)
        api.rlimit(resource.RLIMIT_DATA, (api.memory_info().data + (1 << 30),) * 2)
    return service


@pytest.fixture
def api(limited):
    yield limited.http
    for sample in limited.http.get("/samples").json()["samples"] * 2:
        limited.http.delete(sample["links"]["self"])
    assert limited.http.get("/ready").json()["store_bytes"] == 0


def test_keys(limited, api):
    def call(method, path, key=None, **options):
        headers = {"Host": "sets.example"} | ({"Authorization": f"Bearer {key}"} if key else {})
        return httpx.request(method, limited.url + path, headers=headers, trust_env=False, timeout=100, **options)

    for path in ("/health", "/docs", "/openapi.json", "/static-offline-docs/swagger-ui.css"):
        assert call("GET", path).status_code == 200
    for path in ("/samples", "/points?d=2&n=8", "/ready", "/metrics", f"/samples?key={KEY}", "/static"):
        assert refusal(answer := call("GET", path), 401, "Bearer")
        assert answer.headers["www-authenticate"] == "Bearer"
    assert KEY[:-1] not in refusal(call("GET", "/samples", KEY[:-1]), 401, "not known")["detail"]

    path = call("POST", "/samples", OTHER_KEY, json=fresh()).headers["location"]
    assert call("GET", path, READ_KEY).json()["status"] == "queued"
    refusal(call("DELETE", path, READ_KEY), 403, "GET")
    refusal(call("POST", "/integrate", READ_KEY, json={"function": "1"}), 403, "GET")
    until(lambda: "POST /integrate 403" in limited.log)
    commands = [" ".join(process.cmdline()) for process in limited.family()]
    assert not any(key in text for key in (KEY, OTHER_KEY, READ_KEY) for text in [limited.log, *commands])


@pytest.mark.parametrize(("path", "body", "words"), PAST_LIMITS, ids=range(len(PAST_LIMITS)))
def test_input_past_a_limit_is_refused_by_name(api, path, body, words):
    refusal(api.post(path, json=body), 422, *words)
    assert api.get("/samples").json()["samples"] == []


def test_a_large_body_is_refused_before_it_is_sent_or_once_it_has_grown(limited, api):
    connection = http.client.HTTPConnection(limited.url.removeprefix("http://"), timeout=100)
    connection.request(
        "POST", "/samples/import", headers={"Content-Length": str(10**12), "Authorization": f"Bearer {KEY}"}
    )
    with connection.getresponse() as answer:
        assert (answer.status, b"64 MiB" in answer.read()) == (413, True)
    connection.close()
    refusal(api.post("/samples/import", content=(b"0.5\n" * 2**18 for _ in range(65))), 413, "64 MiB")


def test_uploads_share_a_bounded_memory(limited, api):
    headers = {"Content-Length": str(64 << 20), "Authorization": f"Bearer {KEY}"}
    with ExitStack() as stack:
        address = limited.url.removeprefix("http://")
        uploads = [stack.enter_context(closing(http.client.HTTPConnection(address))) for _ in range(9)]
        for upload in uploads:
            upload.request("POST", "/samples/import", bytes((64 << 20) - 1), headers)
        answered, _, _ = select.select([upload.sock for upload in uploads], [], [], 100)
        assert answered[0].recv(12) == b"HTTP/1.1 429"
        assert api.post("/integrate", json={"function": "x1"}).status_code == 200
    until(lambda: api.post("/integrate", json={"function": " " * 50_000 + "x1"}).status_code == 200)


def test_stalled_uploads_time_out_and_give_back_their_memory(launch):
    size = 1 << 20
    service = launch.service("--workers", "0", body_bytes=size, task_seconds=2).wait_until_warm()
    with ExitStack() as stack:
        address = service.url.removeprefix("http://")
        uploads = [stack.enter_context(closing(http.client.HTTPConnection(address, timeout=100))) for _ in range(8)]
        for upload in uploads:
            upload.request("POST", "/samples/import", bytes(size - 1_000), {"Content-Length": str(size)})
        trickling = uploads[0].sock
        with suppress(ConnectionError):
            while not select.select([trickling], [], [], 0.1)[0]:
                trickling.send(b"0")
        for upload in uploads[1:]:
            with upload.getresponse() as answer:
                assert (answer.status, b"stalled" in answer.read()) == (408, True)
        until(lambda: service.log.count("POST /samples/import 408") == len(uploads))
        assert service.http.post("/integrate", json={"function": " " * 90_000 + "x1"}).status_code == 200


@pytest.mark.parametrize(
    "call", ["GET /samples/{id}", "GET /samples/{id}/points", "GET /points", "POST /samples", "POST /integrate"]
)
def test_a_client_that_leaves_no_longer_counts_as_waiting(limited, api, call):
    recipe = fresh()
    method, path = call.format(id=api.post("/samples", json=recipe).json()["id"]).split()
    bodies = {"/samples": recipe, "/integrate": recipe | {"function": "x1"}}
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    query = "d=2&n=16&effort=quick&seed={seed}&".format(**recipe) if path == "/points" else ""
    with closing(http.client.HTTPConnection(limited.url.removeprefix("http://"))) as waiter:
        waiter.request(method, f"{path}?{query}wait=300", json.dumps(bodies[path]) if path in bodies else None, headers)
        until(lambda: "equipoint_waiting_clients 1.0" in api.get("/metrics").text)
    until(lambda: "equipoint_waiting_clients 0.0" in api.get("/metrics").text)


def test_a_full_queue(api):
    recipes = [fresh() for _ in range(4)]
    assert [api.post("/samples", json=recipe).status_code for recipe in recipes[:3]] == [202] * 3
    refusal(full := api.post("/samples", json=recipes[3]), 429, "3 queued jobs")
    assert full.headers["retry-after"]
    api.delete(api.post("/samples", json=recipes[0]).headers["location"])
    assert api.post("/samples", json=recipes[3]).status_code == 202


def test_a_full_store_counts_what_is_reserved(api):
    first = api.post("/samples", json=fresh(d=20, n=4_000))
    assert "no worker is alive" in first.json()["warnings"][0]
    refusal(api.post("/samples", json=fresh(d=20, n=4_000)), 507, "EQUIPOINT_STORE_BYTES")
    api.delete(first.headers["location"])
    assert api.post("/samples", json=fresh(d=20, n=4_000)).status_code == 202


def test_a_heavy_formula_is_stopped_and_stalls_nothing(limited, api):
    assert api.post("/integrate", json={"function": "2 * x1"}).status_code == 200
    spent = {process: process.cpu_times().user for process in limited.family()[1:]}
    with ThreadPoolExecutor() as threads:
        heavy = threads.submit(api.post, "/integrate", json=HEAVY)
        (busy,) = until(lambda: [process for process in spent if process.cpu_times().user > spent[process] + 0.1])
        busy.suspend()  # so that it outlasts the limit on a machine of any speed
        assert api.get("/health").status_code == 200
        assert api.post("/samples", json=fresh()).status_code == 202
        assert api.post("/integrate", json={"function": "2 * x1"}).json()["estimate"] == pytest.approx(1)
        assert not heavy.done()
    refusal(heavy.result(), 422, "4 s", "EQUIPOINT_TASK_SECONDS")
    until(lambda: is_gone(busy))
    assert api.post("/integrate", json={"function": "2 * x1"}).status_code == 200


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux enforces the limit")
def test_a_task_is_held_to_its_memory(launch):
    api = launch.service("--workers", "0", task_bytes=250 << 20).http
    body = b'{"points": [' + b"0.5," * 15_000_000 + b"0.5]}"  # 60 MB that swell tenfold
    answer = api.post("/samples/import", content=body, headers={"Content-Type": "application/json"})
    refusal(answer, 422, "EQUIPOINT_TASK_BYTES")
    assert api.post("/integrate", json={"function": "2 * x1"}).status_code == 200
