"""The OpenAPI spec is true: its examples work, and generated requests find no fault."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from equipoint_app.http.study_openapi import EXAMPLE_ID
from tests.support.deployment import until

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.fixture(scope="module")
def spec(http):
    return http.get("/openapi.json").json()


def examples_of(operation):
    """Yield the keywords of a request for each example body."""
    content = operation.get("requestBody", {}).get("content")
    for media_type, entry in (content or {}).items():
        for example in entry.get("examples", {}).values():
            body = {"json" if media_type == "application/json" else "content": example["value"]}
            yield body | {"headers": {"Content-Type": media_type}}
    if not content:
        yield {}


def test_every_call_has_an_example_that_works(http, spec):
    calls = [(method, path, operation) for path, item in spec["paths"].items() for method, operation in item.items()]
    order = {"create_sample": -1, "remove_runs": 1, "delete_sample": 2, "delete_study": 2}
    calls.sort(key=lambda call: order.get(call[2]["operationId"], 0))
    assert len({operation["operationId"] for *_, operation in calls}) == len(calls) >= 14
    for method, path, operation in calls:
        assert re.fullmatch("[a-z]+(_[a-z]+)?", operation["operationId"])
        parameters = operation.get("parameters", [])
        path = path.format(**{p["name"]: p["example"] for p in parameters if p["in"] == "path"})
        query = {p["name"]: p["example"] for p in parameters if p["in"] == "query" and "example" in p}
        query |= {p["name"]: 200 for p in parameters if p["name"] == "wait"}
        answers = [http.request(method, path, params=query, **body) for body in examples_of(operation)]
        if operation["operationId"] == "import_study":  # whose body no example can spell
            answers = [http.post(path, content=http.get(f"/studies/{EXAMPLE_ID}/archive").content)]
        assert answers
        # The example's sample is finished by now, which is too late to cancel it.
        expected = (409,) if operation["operationId"] == "cancel_sample" else (200, 204)
        assert all(answer.status_code in expected for answer in answers), [answer.text for answer in answers]


def test_the_docs_page_loads_nothing_from_outside(http):
    links = re.findall(r'(?:src|href)="([^"]+)"', http.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and http.get(link).status_code == 200 for link in links)


def test_metrics_count_requests_by_route(http):
    http.get("/samples/absent")
    line = 'equipoint_request_seconds_count{method="GET",route="/samples/{id}",status="404"}'
    until(lambda: line in http.get("/metrics").text)


def test_schemathesis_finds_no_fault(launch, tmp_path):
    # Tight limits keep each generated job and formula short.
    service = launch.service(max_work=0.5, task_seconds=2)
    service.sample(d=2, n=8)
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"query.wait" = 0\n')
    options = ["--checks", CHECKS, "--seed", "1", "--max-examples", "15", "--phases", "examples,fuzzing"]
    options += ["--request-timeout", "120", "--suppress-health-check", "all", "--generation-database", "none"]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json", *options]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout[-6_000:]
    assert service.log.count("POST /samples ") >= 15
    assert "Traceback" not in service.log
