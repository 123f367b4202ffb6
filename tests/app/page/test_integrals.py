"""The Integrate page."""

import math

import pytest
from playwright.sync_api import expect

from tests.app.page.actions import add_row, body_of, bounded, field, fill, form, press, problem_of, run_curl
from tests.support.deployment import until
from tests.support.service import lasting


@pytest.fixture
def integral(page):
    page.goto("/#/integrate")
    return form(page, "Integrate")


def answer_to(page, formula):
    expect(page.locator("#integral h2")).to_have_text(formula)
    return page.locator("#integral .number")


def test_formulas_over_bounds_as_they_are_typed(page, integral, tmp_path):
    fill(integral, Formula="x1\nx1 + sine(x2)")
    press(integral, "Integrate")
    expect(problem_of(field(integral, "Formula"))).to_contain_text("sin")
    assert field(integral, "Formula").evaluate("box => box.value.slice(box.selectionStart)") == "sine(x2)"

    fill(integral, Formula="x1 * x2 * x3")
    add_row(integral, "range", {"x1 from": "[0, 2]"})
    add_row(integral, "range", {"x2 from": "0, 2"})
    add_row(integral, "range", {"x3 from": "0,5", "to": "1,5"})
    press(integral, "Integrate")
    assert bounded(answer_to(page, "x1 * x2 * x3"))[0] == pytest.approx(4)
    expect(page.locator("#integral")).to_contain_text("x2 from 0 to 2, x3 from 0.5 to 1.5")
    assert '"converged":true' in run_curl(integral, tmp_path)


def test_formula_bounds_and_constraints_give_the_same_triangle(page, integral):
    fill(integral, Formula="x1 * x2")
    add_row(integral, "range")
    add_row(integral, "range", {"x2 from": 0, "to": "x1"})
    press(integral, "Integrate")
    expect(problem_of(field(integral, "x1 from"))).to_be_visible()
    fill(integral.get_by_role("group", name="range 1"), {"x1 from": 0, "to": 1})
    press(integral, "Integrate")
    assert bounded(answer_to(page, "x1 * x2"))[0] == pytest.approx(1 / 8, rel=1e-3)

    fill(integral, Formula="x2 * x1", Constraints="x2 <= x1")
    fill(integral.get_by_role("group", name="range 2"), to=1)
    press(integral, "Integrate")
    assert bounded(answer_to(page, "x2 * x1"))[0] == pytest.approx(1 / 8, rel=1e-2)
    expect(page.locator("#integral")).to_contain_text("where x2 <= x1")

    press(page, "All mixtures")
    assert bounded(answer_to(page, "x1 * x2"))[0] == pytest.approx(1 / 12, rel=1e-2)
    expect(page.locator("#integral")).to_contain_text("The mean over the unit cube · where")


def test_a_new_request_replaces_the_old_and_nothing_hidden_changes_it(page, integral):
    held = []
    page.route("**/integrate?*", lambda route: held.append(route), times=1)
    press(page, "An Asian option")
    expect(field(integral, "Correlation")).to_have_value("Steps of a Brownian path")
    with page.expect_event("requestfailed"):
        press(page, "The whole line")
    assert bounded(answer_to(page, "exp(-x1^2)"))[0] == pytest.approx(math.sqrt(math.pi))
    assert body_of(integral) == {"function": "exp(-x1^2)", "bounds": [["-inf", "inf"]]}

    integral.get_by_text("More options").click()
    fill(integral, Formula="exp(-x1^4)", tolerance="1%")
    press(integral, "Integrate")
    answer_to(page, "exp(-x1^4)")
    expect(page.locator("#integral")).to_contain_text("tolerance: 0.01")


def test_a_list_of_sizes_gives_one_table_and_its_plot(page, integral):
    fill(integral, Formula="exp(x1 + x2)", Points="13 21 32")
    press(integral, "Integrate")
    errors = page.get_by_role("table", name="Errors")
    expect(errors.get_by_role("rowheader")).to_have_text(["13", "21", "32"])
    for cell in errors.locator(".bounded").all():
        estimate, bound = bounded(cell)
        assert abs(estimate - (math.e - 1) ** 2) <= bound
    until(lambda: page.get_by_role("img", name="Error against").evaluate("image => image.naturalWidth"))


def test_cancel_stops_waiting_and_asks_before_it_stops_the_job_of_every_size(page, integral, service, dialogs):
    slow = lasting(300)
    integral.get_by_text("More options").click()
    fill(integral, Formula="x1", Dimension=slow["d"], Points="601, 602, 603", method="network", finish="no")
    fill(integral, layers=slow["layers"], steps=slow["steps"], seed=slow["seed"])

    def jobs():
        listed = service.http.get("/samples", params={"d": slow["d"]}).json()["samples"]
        return [sample for sample in listed if sample["recipe"]["seed"] == slow["seed"]]

    try:
        press(integral, "Integrate")
        expect(page.get_by_role("progressbar")).to_be_visible()
        page.route("**/samples/*?wait=*", lambda route: route.fulfill(status=500), times=1)
        expect(page.get_by_role("alert")).to_contain_text("out of date. Trying again")
        expect(page.get_by_role("alert")).to_have_count(0)
        dialogs.should_accept = False
        press(page, "Cancel")
        expect(page.get_by_text("Stopped waiting. The training goes on")).to_be_visible()
        assert "for everyone" in dialogs.messages[0]
        assert len(jobs()) == 3
        assert {job["status"] for job in jobs()} <= {"queued", "running"}

        dialogs.should_accept = True
        press(integral, "Integrate")
        expect(page.get_by_role("progressbar")).to_be_visible()
        press(page, "Cancel")
        expect(page.get_by_text("The integral was cancelled")).to_be_visible()
        assert [job["status"] for job in jobs()] == ["cancelled"] * 3
    finally:
        for job in jobs():
            service.http.delete(f"/samples/{job['id']}")
