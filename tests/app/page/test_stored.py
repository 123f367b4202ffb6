"""The Stored page, and API keys."""

import numpy as np
from playwright.sync_api import expect

from tests.app.page.actions import field, fill, form, open_tab, press, run_curl
from tests.app.page.study_actions import create_study
from tests.support.service import fresh


def test_one_of_many_samples_is_found_and_the_list_keeps_its_place(page, service):
    def imported(name):
        points = np.random.default_rng(0).random((3, 2)).tolist()
        body = {"points": points, "variables": [{"name": name}, {"name": "span"}]}
        return service.http.post("/samples/import", json=body).json()

    oldest, *_ = [imported(f"girder {number}") for number in range(52)]
    page.goto("/#/stored")
    fill(form(page, "Search"), Words="GIRDER")
    page.get_by_text("Filter the samples").click()
    fill(form(page, "Search"), Status="finished")
    rows = page.get_by_role("list", name="Stored samples").get_by_role("listitem")
    expect(page).to_have_url(f"{service.url}/#/stored?search=GIRDER&status=finished")
    page.reload()
    expect(field(page, "Status")).to_have_value("finished")
    expect(rows).to_have_count(50)
    press(page.locator("#stored-samples"), "Show more")
    expect(rows.last).to_contain_text("3 points of girder 0, span")
    expect(rows.last.locator("time")).to_have_attribute("datetime", oldest["created_at"])

    press(page, f"Delete {oldest['id']}")
    expect(rows).to_have_count(51)
    rows.last.get_by_role("link").focus()
    service.sample(**fresh(variables=[{"name": "girder at last"}, {}]))
    expect(rows.first).to_contain_text("girder at last")
    expect(rows.last.get_by_role("link")).to_be_focused()
    page.goto(f"/#/points/{oldest['id']}")
    expect(page.get_by_role("alert")).to_contain_text(oldest["id"])


def test_the_study_with_the_searched_name_comes_first(page, service):
    sample_id = service.sample(**fresh())["id"]
    for number in (2, 12, 20, 21, 3, 4, 5):
        create_study(service, name=f"Bracket trial {number}", sample=sample_id)
    page.goto("/#/stored")
    fill(form(page, "Search"), Words="Bracket trial 2")
    press(page, "Search")
    expect(page.locator("#stored-studies li a").first).to_have_text("Bracket trial 2")


def test_keys_are_asked_for_named_and_kept_out_of_curl_lines(page, guarded, tmp_path):
    def enter(key, reason=""):
        expect(page.get_by_role("dialog")).to_contain_text(reason)
        field(page, "Key").fill(key)
        page.keyboard.press("Enter")

    queued = guarded.submit(**fresh())
    page.goto(f"{guarded.url}/#/stored?search={queued['id']}")
    enter("wrong", "needs a key")
    expect(page.get_by_role("dialog")).to_contain_text("does not know this key")
    page.keyboard.press("Escape")
    expect(page.get_by_role("alert")).to_contain_text("does not know this key")
    press(page, "Key: not known")
    enter("reader")
    expect(page.locator("#stored-samples .status")).to_have_text("queued")
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_role("button", name="Key: read-only")).to_be_visible()

    open_tab(page, "Points")
    press(page, "Make points")
    enter("writer", "This key is read-only")
    expect(page.get_by_role("status")).to_have_text("queued")
    page.reload()
    expect(page.get_by_role("button", name="Key: read and write")).to_be_visible()
    expect(page.locator(".warning")).to_contain_text("worker")
    assert "writer" not in page.content()
    assert '"queued"' in run_curl(form(page, "Make points"), tmp_path, api_key="writer")
