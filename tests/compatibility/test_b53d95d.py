"""Files and a store that commit b53d95d wrote, with `write_fixtures.py`. Never regenerate them to fix a test."""

import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

import equipoint
from tests.compatibility.snapshots import describe_predictions, describe_sample, describe_study

FIXTURES = Path(__file__).with_name("fixtures") / "b53d95d"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
STORE = EXPECTED["store"]
STUDIES = [(storage, name) for storage in ("file", "store") for name in ("bridge", "mixture", "weather")]


def assert_contains(actual, expected, path="root"):
    """Assert equality, except that a later version may add keys to any dict."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{path} has no key {key}"
            assert_contains(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), path
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{path}[{index}]")
    else:
        assert actual == expected, path


def assert_same_predictions(predictor, expected):
    """The values must be the recorded ones. A bound may be computed differently, but must not be lost."""
    actual = describe_predictions(predictor.predict(expected["prediction_points"]))
    assert list(actual) == list(expected["predictions"])
    for name, recorded in expected["predictions"].items():
        values, recorded_values = np.array([actual[name]["values"], recorded["values"]], float)
        np.testing.assert_allclose(values, recorded_values, rtol=1e-5, atol=1e-7, err_msg=name)
        for error, recorded_error in zip(actual[name]["errors"], recorded["errors"], strict=True):
            assert error is not None or recorded_error is None, name


def read_description(path):
    with ZipFile(path) as archive:
        return json.loads(archive.read("about.json"))


@pytest.fixture(scope="module")
def client(upgraded):
    with equipoint.Client(upgraded.url) as client:
        yield client


@pytest.fixture
def open_study(request, tmp_path):
    def open_with_expectations(storage, name):
        if storage == "store":
            return request.getfixturevalue("client").study(name), STORE["studies"][name]
        path = shutil.copy(FIXTURES / f"{name}.study", tmp_path)
        return equipoint.Study(path), EXPECTED["study_files"][f"{name}.study"]

    return open_with_expectations


@pytest.mark.parametrize("name", EXPECTED["saved_estimates"])
def test_saved_estimates_keep_their_answers_and_predictions(name, tmp_path):
    estimates = equipoint.Estimates.load(FIXTURES / name)
    estimates.save(tmp_path / name)
    for loaded in (estimates, equipoint.Estimates.load(tmp_path / name)):
        assert_contains(loaded.model_dump(mode="json"), read_description(FIXTURES / name)["estimates"])
        assert_same_predictions(loaded, EXPECTED["saved_estimates"][name])
    assert b"<svg" in estimates.plot("effects", estimates.results[0].name, "svg")


def test_saved_estimates_cover_both_formats_and_every_kind_of_fit():
    descriptions = [read_description(FIXTURES / name) for name in EXPECTED["saved_estimates"]]
    outputs = [output for description in descriptions for output in description["outputs"] if "surrogate" in output]
    fits = [fit for output in outputs for fit in output["surrogate"]["fits"]]
    assert {description["format"] for description in descriptions} == {1, 2}
    assert {fit["shape"].get("smoothness", fit["kind"]) for fit in fits} == {"chaos", "smooth", "rough"}
    assert {fit["output"]["power"] for fit in fits} > {0, 1}
    assert any(fit["shape"].get("ridges") for fit in fits)
    assert any(fit["output"]["unit"] < 0 for fit in fits)
    assert any(np.isfinite(fit["limits"]).any() for fit in fits)
    assert any(scale["axis"]["labelled"] for fit in fits for scale in fit["scales"])


@pytest.mark.parametrize("name", EXPECTED["sample_files"])
def test_a_sample_file_opens_and_extends(name):
    sample = equipoint.load(FIXTURES / name)
    assert_contains(describe_sample(sample), EXPECTED["sample_files"][name])
    assert np.array_equal(equipoint.sample(extend=sample, n=20).points[:16], sample.points)


@pytest.mark.parametrize("name", STORE["samples"])
def test_a_stored_sample_opens_and_extends(client, name):
    sample = client.get(STORE["samples"][name]["id"])
    assert_contains(describe_sample(sample), STORE["samples"][name])
    row_count = len(sample.points)
    extended = client.sample(extend=sample.id, n=row_count + 4, effort="none" if name == "large" else "quick")
    assert np.array_equal(extended.points[:row_count], sample.points)


def test_stored_leases_and_idempotency_keys_still_hold(upgraded):
    post, path = upgraded.http.post, f"/studies/{STORE['studies']['mixture']['study']['summary']['id']}"
    renewal = {"runs": list(range(1, 19)), "holder": "node-1", "seconds": 0}
    assert post(f"{path}/renew", json=renewal).json()["runs"] == STORE["leased_runs"]
    assert (
        post(f"{path}/next", json={"n": 2}, headers={"Idempotency-Key": "batch-1"}).json()["points"] == STORE["batch"]
    )


def test_a_queued_job_adds_its_runs(upgraded, client):
    view = upgraded.http.get(f"/studies/{client.study('queued').id}?wait=200").json()
    assert (view["status"], view["runs"]["pending"]) == ("ready", 10)


@pytest.mark.parametrize(("storage", "name"), STUDIES)
def test_a_study_keeps_its_runs_and_answers_and_continues(open_study, storage, name):
    study, expected = open_study(storage, name)
    assert_contains(describe_study(study), expected["study"])
    assert_contains(study.estimate().model_dump(mode="json"), expected["estimates"])
    assert_same_predictions(study, expected)

    before, output = study.runs(), study.outputs[0]
    pending = study.ask(100)  # the recorded leases have expired
    assert pending.numbers.tolist() == before.numbers[np.equal(before.status, "pending")].tolist()
    study.tell(pending, {output: study.predict(pending.points)[output].values})
    assert study.next(1).numbers.tolist() == [len(before) + 1]
    after, was_done = study.runs(), np.equal(before.status, "done")
    assert np.array_equal(after.points[:-1], before.points)
    assert np.array_equal(after.results[output][:-1][was_done], before.results[output][was_done])
    mean, recorded_mean = study.estimate().results[0], expected["estimates"]["results"][0]
    assert mean.estimate == pytest.approx(recorded_mean["estimate"], rel=0.05)


def test_a_study_file_imports_into_a_service(client):
    study = client.import_study((FIXTURES / "bridge.study").read_bytes(), "imported")
    expected = EXPECTED["study_files"]["bridge.study"]["study"]
    assert_contains(describe_study(study), {key: value for key, value in expected.items() if key != "summary"})
