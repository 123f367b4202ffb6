"""Views follow changes made elsewhere, recover from failed requests, and never overwrite what the user typed."""

import pytest
from playwright.sync_api import expect

from tests.app.page.actions import (
    bounded,
    downloaded,
    field,
    fill,
    finished_id,
    form,
    hold_request,
    press,
)
from tests.app.page.study_actions import (
    create_finished_study,
    create_study,
    expect_runs,
    get_runs,
    parse_csv,
    post_results,
    reopen_tab,
)
from tests.support.deployment import until
from tests.support.service import fresh, lasting


def shift_results(service, study, offset):
    results = [{"run": run, "y": 2 * a + b + offset} for run, a, b, _ in get_runs(service, study)]
    post_results(service, study, results, replace=True)


def test_a_sample_that_is_restarted_or_deleted_elsewhere_shows_its_current_status(page, service):
    recipe = lasting(300)
    sample_id = service.submit(**recipe)["id"]
    try:
        service.http.post(f"/samples/{sample_id}/cancel")
        page.goto(f"/#/points/{sample_id}")
        expect(page.get_by_role("status")).to_have_text("cancelled")
        service.submit(**recipe)
        reopen_tab(page, "Points")
        expect(page.get_by_role("button", name="Cancel the job", exact=True)).to_be_visible()
    finally:
        service.http.delete(f"/samples/{sample_id}")

    sample_id = service.sample(**fresh())["id"]
    page.goto(f"/#/points/{sample_id}")
    finished_id(page)
    service.http.delete(f"/samples/{sample_id}")
    reopen_tab(page, "Points")
    expect(page.get_by_role("alert")).to_have_text(f"There is no sample '{sample_id}'; Stored lists those there are.")
    expect(page.locator("#sample :is(.status, button, canvas)")).to_have_count(0)


def test_predictions_show_their_warnings_and_follow_the_results(page, service):
    study = create_finished_study(service)
    page.goto(f"/#/studies/{study['id']}")
    one_point = form(page, "Predict")
    fill(one_point, a=3, b=0.25)
    press(one_point, "Predict")
    expect(one_point.locator(".warning")).to_contain_text("outside the variables' domain")
    fill(one_point, a=0.5)
    press(one_point, "Predict")
    expect(one_point.locator(".number")).to_contain_text("1.25")

    field(page, "A file of points").check()
    file = {"name": "inputs.csv", "mimeType": "text/csv", "buffer": b"a,b\n.4,.1\n3,.5\n"}
    field(page, "File of inputs").set_input_files(file)
    press(page, "Predict for the file")
    first_cell = page.get_by_role("table", name="Predictions").get_by_role("cell").first
    assert bounded(first_cell)[0] == pytest.approx(0.9, abs=0.01)
    expect(page.locator(".warning:visible", has_text="outside the variables' domain")).to_have_count(1)

    shift_results(service, study, 100)
    reopen_tab(page, "Studies")
    until(lambda: bounded(first_cell)[0] == pytest.approx(100.9, abs=0.01))
    assert float(parse_csv(downloaded(page, "Save 2 rows as CSV"))[0]["y"]) == pytest.approx(100.9, abs=0.01)
    field(page, "One point").check()
    expect(one_point.locator(".number")).to_contain_text("101.25")


def test_a_study_marks_old_answers_and_retries_each_failed_request(page, service):
    study = create_finished_study(service, n=8)
    study_url = f"**/studies/{study['id']}"
    page.route("**/forms.json", lambda route: route.abort(), times=1)
    page.goto(f"/#/studies/{study['id']}")
    mean = page.locator("#study h3 + .number")
    assert bounded(mean)[0] == pytest.approx(1.5, abs=0.2)

    page.route(study_url, lambda route: route.fulfill(status=500))
    reopen_tab(page, "Studies")
    expect(page.get_by_role("alert")).to_contain_text("What is shown is out of date. Trying again")
    page.route(f"{study_url}/estimate", lambda route: route.fulfill(body="<html>a proxy's page"))
    page.route(f"{study_url}/runs?*", lambda route: route.abort())
    shift_results(service, study, 100)
    page.unroute(study_url)
    runs_table = page.get_by_role("table", name="Runs")
    for view in ("h3 + .number", "[aria-label=Runs]"):
        expect(page.locator(f".card .stale {view}")).to_be_visible()
    assert bounded(mean)[0] == pytest.approx(1.5, abs=0.2)

    page.unroute_all()
    until(lambda: bounded(mean)[0] == pytest.approx(101.5, abs=0.2))
    expect(page.locator(".stale, [role=alert]:visible")).to_have_count(0)
    assert float(runs_table.get_by_role("cell").last.inner_text()) > 100

    service.http.delete(study["links"]["self"])
    reopen_tab(page, "Studies")
    expect(page.get_by_role("alert")).to_contain_text("There is no study")
    expect(page.get_by_role("button", name="Upload", exact=True)).to_be_hidden()


def test_an_integral_is_retried(page):
    page.goto("/#/integrate")
    page.route("**/integrate?*", lambda route: route.abort())
    press(page, "The whole line")
    expect(page.get_by_role("alert")).to_contain_text("Trying again")
    page.unroute_all()
    expect(page.locator("#integral .number")).to_contain_text("1.772")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_recipe_that_loads_late_fills_only_the_unedited_fields(page, service):
    sample = service.sample(**fresh(variables=[{"name": "a"}, {"name": "b"}]))
    wait_for_recipe = hold_request(page, "**/page/requests/*")
    page.goto(f"/#/points/{sample['id']}")
    route, recipe = wait_for_recipe(), form(page, "Make points")
    fill(recipe, Points=77, Dimension=5)
    route.continue_()
    expect(field(recipe, "Effort")).to_have_value("quick")
    expect(field(recipe, "Points")).to_have_value("77")
    expect(field(recipe, "Dimension")).to_have_value("5")


def test_a_studys_forms_keep_what_is_typed_and_send_only_that(page, service):
    study = create_study(service, **fresh(n=8))
    page.goto(f"/#/studies/{study['id']}")
    page.get_by_text("Change its name, labels or goal").click()
    fill(page, {"Name of the study": "mine"})
    service.http.patch(study["links"]["self"], json={"labels": ["a colleague's"]})
    press(page, "Save changes")
    expect(page.get_by_role("heading", name="mine")).to_be_visible()
    assert service.http.get(study["links"]["self"]).json()["labels"] == ["a colleague's"]

    field(page, "Type them in").check()
    expect(field(page, "Run")).to_have_value("1")
    fill(page, result=10)
    wait_for_save = hold_request(page, "**/results*")
    press(page, "Save the result")
    route = wait_for_save()
    fill(page, Run=7, result=70)
    route.continue_()
    expect_runs(page, "1 done · 7 pending")
    press(page, "Save the result")
    expect_runs(page, "2 done · 6 pending")
    assert {run: result for run, *_, result in get_runs(service, study) if result} == {1: 10, 7: 70}
