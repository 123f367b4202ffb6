"""What a user does on a study's page, and studies to do it on."""

import csv
import io

from playwright.sync_api import expect

from tests.app.page.actions import bounded, field, open_tab, press
from tests.support.service import fresh


def parse_csv(file):
    return list(csv.DictReader(io.StringIO(file.decode("utf-8-sig"))))


def upload(scope, rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    file = {"name": "it's done.csv", "mimeType": "text/csv", "buffer": text.getvalue().encode()}
    field(scope, "Results file").set_input_files(file)
    press(scope, "Upload")


def expect_runs(page, tally):
    expect(page.locator("#study .tally")).to_have_text(tally)


def read_statistic(page, name):
    return bounded(page.get_by_role("table", name="Statistics").get_by_role("row", name=name).get_by_role("cell"))[0]


def create_finished_study(service, **fields):
    """Of the output y = 2 a + b, for uniform a and b."""
    body = {"name": "finished"} | fresh(variables=[{"name": "a"}, {"name": "b"}]) | fields
    study = service.http.post("/studies?wait=300", json=body).json()
    runs = service.http.get(study["links"]["runs"]).json()["points"]
    results = [{"run": run, "y": 2 * a + b} for run, a, b in runs]
    assert service.http.post(f"/studies/{study['id']}/results", json=results).is_success
    return study


def create_study(service, **fields):
    response = service.http.post("/studies?wait=300", json={"name": "pending"} | fields)
    assert response.status_code == 200, response.text
    return response.json()


def get_runs(service, study):
    return service.http.get(study["links"]["runs"]).json()["points"]


def post_results(service, study, results, **query):
    response = service.http.post(f"/studies/{study['id']}/results", json=results, params=query)
    assert response.is_success, response.text


def reopen_tab(page, name):
    """Leave the tab and return, which refreshes its view before the next poll is due."""
    for tab in ("Import", name):
        open_tab(page, tab)
