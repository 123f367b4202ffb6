"""`Client` gives what the library gives."""

import copy
import json
import math
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest

import equipoint
from equipoint import errors
from equipoint.recipes.point_set import ARRAYS
from tests.support.deployment import free_port, until
from tests.support.service import fresh, job_of, lasting, workbook

VARIABLES = [
    {"name": "load", "distribution": "normal", "mean": 9, "sd": 2},
    {"name": "=steel", "distribution": "categorical", "values": ["a,b", "<b>"]},
]


@pytest.fixture(scope="module")
def client(service):
    with equipoint.Client(service.url) as client:
        yield client


def assert_same(remote, local):
    for name in ("id", "stages", "quality", "warnings", "columns"):
        assert getattr(remote, name) == getattr(local, name)
    assert remote.recipe.as_json() == local.recipe.as_json()
    for name in ARRAYS:
        np.testing.assert_array_equal(getattr(remote, name), getattr(local, name))


def test_stated_variables_travel_both_ways(client):
    stated = [
        {"name": "load", "distribution": "gumbel", "quantiles": {0.1: 1, 0.9: 3}, "high": math.inf, "unit": "kN"},
        {"name": "wind", "distribution": "empirical", "data": np.array([2.5, 1, 4])},
        {"name": "gap", "step": 0.1},
    ]
    recipe = fresh(variables=stated, d=3, correlation=[("load", "wind", 0.5)])
    remote = client.sample(**recipe)
    assert_same(remote, equipoint.sample(**recipe))
    assert client.sample(**remote.recipe.as_json()).id == remote.id
    with pytest.raises(errors.InvalidInput, match="no `beta` has these moments"):
        client.sample(n=8, variables=[{"distribution": "beta", "mean": 0.5, "sd": 1}])


def test_samples_and_their_children_are_those_of_the_library(client):
    recipe = fresh(variables=VARIABLES, importance=np.array([2.0, 1.0]), n=np.int64(20))
    remote, local = client.sample(**recipe), equipoint.sample(**recipe)
    assert_same(remote, local)
    assert_same(client.sample(extend=remote, n=30), equipoint.sample(extend=local, n=30))
    assert_same(client.sample(improve=remote.id), equipoint.sample(improve=local))
    assert_same(client.get(remote.id), local)


def test_a_parent_that_the_service_lacks_keeps_its_rows_and_recipe(client):
    local = equipoint.sample(**fresh(variables=VARIABLES, potential="gaussian", method="particles"))
    child = client.sample(extend=local, n=24)
    assert np.array_equal(child.points[:16], local.points)
    assert (child.recipe.potential, child.columns) == ("gaussian", local.columns)


def test_a_parent_with_other_bits_under_a_stored_id_keeps_its_own(client):
    stored = client.sample(**fresh())
    other = replace(stored, points=stored.points[::-1], unit=stored.unit[::-1])
    assert np.array_equal(client.sample(extend=other, n=20).points[:16], other.points)


@pytest.mark.parametrize(
    ("function", "fields"),
    [
        ("exp(x1 + x2)", {}),
        ("exp(-x1^2)", {"bounds": [(-math.inf, math.inf)]}),
        ({"a": "c * x1", "b": "sin(x1 * x2)"}, {"params": {"c": 2}, "tolerance": 1e-3}),
        ("exp(x1 * x2)", {"n": [8, 12], "effort": "quick", "tolerance": 1e-3}),
        (lambda x: x.prod(axis=1), {"d": 2, "n": 8, "effort": "quick", "tolerance": 1e-3}),
    ],
)
def test_integrals_are_those_of_the_library(client, function, fields):
    assert client.integrate(function, **fields) == equipoint.integrate(function, **fields)


def test_an_integral_over_a_sample_or_its_extension(client):
    stored = client.sample(**fresh())
    over = equipoint.integrate("x1 * x2", sample=stored)
    assert client.integrate("x1 * x2", sample=stored) == client.integrate("x1 * x2", sample=stored.id) == over
    assert client.integrate("x1", extend=stored, n=20) == equipoint.integrate("x1", extend=stored, n=20)


def test_estimates_are_those_of_the_library(client):
    stored = client.sample(**fresh(n=30))
    y = np.exp(stored.points).sum(axis=1)
    y[3] = np.nan
    frame = pd.DataFrame(stored.points, columns=stored.columns).assign(y=y).sort_values("y")
    for values in (y, {"y": y}, frame, frame["y"], frame[["y"]], frame.to_csv(index=False).encode()):
        assert client.estimate(stored, values) == stored.estimate(values)


def test_an_estimate_takes_the_librarys_options_beside_json_or_a_file(client):
    stored = client.sample(**fresh(n=30))
    frame = pd.DataFrame({"a, b": stored.points[:, 0], "sum": stored.points.sum(axis=1), "spare": 1.5})
    options = {"outputs": ["a, b", "sum"], "quantiles": np.array([0.9]), "above": {"a, b": [0.25]}, "below": 1}
    for values in (frame, frame.to_csv(index=False)):
        answer = client.estimate(stored.id, values, **options)
        assert answer == stored.estimate(values, **options)
        assert answer.results[0].above[0].estimate == pytest.approx(0.75, abs=0.01)
        assert [each.name for each in answer.predict([0.5, 0.5])] == options["outputs"]
    assert client.estimate(stored, b"1\n" * 30, quantiles=[]).results[0].quantiles == []


@pytest.mark.parametrize("by_id", [False, True])
def test_an_answer_outlasts_its_client_its_sample_and_its_values(service, tmp_path, by_id):
    with equipoint.Client(service.url, key="secret-of-the-client") as client:
        stored = client.sample(**fresh(n=30))
        values = {"y": np.exp(stored.points.sum(axis=1))}
        expected = stored.estimate(values).predict([0.3, 0.6])["y"]
        answer = client.estimate(stored.id if by_id else stored, values)
        client.delete(stored)
    values["y"][:] = 0
    assert b"secret-of-the-client" not in pickle.dumps(answer)
    twins = [pickle.loads(pickle.dumps(answer)), copy.copy(answer), copy.deepcopy(answer)]
    answer.save(tmp_path / "answer.npz")
    for twin in (*twins, pickle.loads(pickle.dumps(answer)), equipoint.Estimates.load(tmp_path / "answer.npz")):
        assert twin == answer
        _, *predicted = twin.predict([0.3, 0.6])["y"]
        assert np.allclose(predicted, [expected.values, expected.errors], rtol=1e-6, atol=1e-9)
    assert twins[0].plot("fit").startswith(b"\x89PNG")


def test_imports_are_those_of_the_library(client):
    frame = pd.DataFrame(np.random.default_rng(0).random((9, 2)) * 3, columns=["a", "b"])
    for given in (frame, frame.to_numpy(), frame.to_csv(index=False).encode()):
        described = {"variables": {"low": 0, "high": 3}}
        assert_same(client.import_sample(given, **described), equipoint.import_sample(given, **described))


@pytest.mark.parametrize(
    "call",
    [
        lambda api: api.sample(d=2, n=8, potentail="yukawa"),
        lambda api: api.sample(d=2, n=8, potential="gaussian", mu=1),
        lambda api: api.sample(d=1_000, n=131_072, effort="best"),
        lambda api: api.sample(n=8, variables=[{"low": 2, "high": 1}]),
        lambda api: api.integrate("x1 + sine(x1)"),
        lambda api: api.integrate(["x1", "2x1"], n=8),
        lambda api: api.import_sample([[0.5], [math.inf]]),
    ],
)
def test_errors_are_those_of_the_library(client, call):
    raised = []
    for api in (client, equipoint):
        with pytest.raises(errors.InvalidInput) as caught:
            call(api)
        raised.append((caught.type, caught.value.detail, caught.value.field, caught.value.position))
    assert raised[0] == raised[1]


def test_listing_and_deleting(client):
    made = [client.sample(**fresh(n=23)).id for _ in range(3)]
    assert [view["id"] for view in client.samples(n=23, limit=2)][:3] == made[::-1]
    assert next(client.samples(N=23))["id"] == made[-1]
    client.delete(made[0])
    for unknown in (made[0], "..", "a?b"):
        with pytest.raises(errors.NotFound):
            client.get(unknown)


def test_a_long_job_is_watched_outlives_a_timeout_and_can_be_cancelled(client, service):
    recipe, seen = lasting(300), []

    class Watcher:
        def progress(self, fraction, preview):
            seen.append((fraction, preview().shape))

    with pytest.raises(errors.Timeout, match="is still"):
        equipoint.Client(service.url, timeout=0.05).sample(**recipe)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.sample, watcher=Watcher(), **recipe)
        try:
            until(lambda: seen and seen[-1][0] > 0)
        finally:
            client.cancel(job_of(recipe).id)
        with pytest.raises(errors.Cancelled):
            waiting.result()
    assert (600, 2) in {shape for _, shape in seen}
    client.cancel(job_of(recipe).id)
    assert service.view(job_of(recipe).id)["status"] == "cancelled"


def test_a_late_cancel_leaves_the_finished_set(client):
    sample = client.sample(**fresh())
    with pytest.raises(errors.Conflict, match="already finished"):
        client.cancel(sample)
    assert np.array_equal(client.get(sample.id).points, sample.points)


def test_workbooks_are_read_by_sheet_and_each_upload_gets_its_own_warnings(client):
    rows = np.random.default_rng(8).random((12, 2)).round(6).tolist()
    runs = [["a", "b", "y"], *([a, b, a + b] for a, b in rows[::-1])]
    file = workbook(Runs=runs, Plain=[["a", "b"], *rows], Noted=[["a", "b", "notes"], *([*row, "ok"] for row in rows)])
    plain, noted = (client.import_sample(file, sheet=sheet) for sheet in ("Plain", "Noted"))
    assert (plain.id, plain.points.tolist()) == (noted.id, rows)
    assert ["notes" in " ".join(sample.warnings) for sample in (plain, noted)] == [False, True]
    answer = client.estimate(plain, workbook(Notes=[["March"]], Runs=runs), sheet="Runs")
    assert (answer.matched_by, answer.results[0].estimate) == ("columns", pytest.approx(1, abs=0.05))


def test_keys_come_from_the_environment_and_stay_out_of_errors(guarded, monkeypatch):
    with pytest.raises(errors.Unauthorized):
        equipoint.Client(guarded.url, key="").integrate("x1")
    with pytest.raises(errors.Forbidden):
        equipoint.Client(guarded.url, key="reader").integrate("x1")
    with pytest.raises(errors.InvalidInput) as caught:
        equipoint.Client(guarded.url, key="sec\nret")
    assert "sec" not in str(caught.value)
    monkeypatch.setenv("EQUIPOINT_API_KEY", "writer\n")
    monkeypatch.setenv("EQUIPOINT_URL", guarded.url)
    assert equipoint.Client().integrate("x1").estimate == pytest.approx(0.5)


def test_it_says_when_no_worker_is_alive(guarded, caplog):
    with pytest.raises(errors.Conflict):  # as programs that do not know `Timeout` catch it
        equipoint.Client(guarded.url, key="writer", timeout=0.1).sample(**fresh())
    assert "worker" in caplog.text


def test_it_retries_through_a_dropped_connection_an_outage_and_a_full_queue():
    statuses = [None, 502, 503, 429, 200]

    class Flaky(BaseHTTPRequestHandler):
        def do_GET(self):
            if status := statuses.pop(0):
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps({"samples": [{"id": "a"}], "next": None}).encode())

    with HTTPServer(("127.0.0.1", 0), Flaky) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            assert list(equipoint.Client(f"127.0.0.1:{server.server_port}").samples()) == [{"id": "a"}]
        finally:
            server.shutdown()
    assert not statuses


def test_it_gives_up_in_the_end_without_showing_a_password():
    with pytest.raises(errors.Unavailable, match="equipoint serve") as caught:
        equipoint.Client(f"http://me:secret@127.0.0.1:{free_port()}", retry_seconds=0.1).sample(d=1, n=1)
    assert "secret" not in str(caught.value)
