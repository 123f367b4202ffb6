"""An action happens once, on the study that the user chose, and a mistake can be corrected."""

import pytest
from playwright.sync_api import expect

from tests.app.page.actions import (
    MARKUP,
    add_row,
    call_module,
    field,
    fill,
    form,
    press,
    problem_of,
)
from tests.app.page.study_actions import (
    create_finished_study,
    create_study,
    expect_runs,
    get_runs,
    post_results,
    reopen_tab,
    upload,
)
from tests.support.service import fresh, points_of

RUN_RANGES = {
    "17": [[17, 17]],
    "18, 17; 30 - 40 35-41": [[17, 18], [30, 41]],
    "3 to 5,7": [[3, 5], [7, 7]],
    **dict.fromkeys(["0", "5-3", "1.5", "-2", "1,024", "1,500", "all", ","], "refused"),
}


def drop_response(route):
    route.fetch()
    route.abort()


def test_add_runs_adds_one_batch_after_two_clicks_or_a_lost_response(page, service):
    study = create_study(service, **fresh(n=8))
    page.goto(f"/#/studies/{study['id']}")
    button = page.get_by_role("button", name="Add runs", exact=True)
    with page.expect_response("**/next?*"):
        button.click()
    button.click(force=True)
    expect(page.locator(".receipt")).to_contain_text("Added 8 runs")

    page.route("**/next?*", drop_response, times=1)
    button.click()
    expect(page.get_by_role("alert")).to_contain_text("out of reach")
    with page.expect_response("**/next?*"):
        button.click()
    assert service.http.get(study["links"]["self"], params={"wait": 300}).json()["runs"]["total"] == 24


def test_a_double_click_acts_once(page):
    page.goto("/#/points")
    recipe = form(page, "Make points")
    for name in "abc":
        add_row(recipe, "variable", name=name)
    page.get_by_role("button", name="Remove variable 1").dblclick()
    assert [each.input_value() for each in field(recipe, "name").all()] == ["b", "c"]


def test_an_extensions_results_go_to_the_chosen_study_and_another_samples_are_refused(page, service):
    def build_results(sample_id, start):
        points = points_of(service.http, sample_id)[start:].tolist()
        return [{"x1": f"{x1:.6f}", "x2": f"{x2:.6f}", "y": x1 + x2} for x1, x2 in points]

    parent_id = service.sample(**fresh(n=12))["id"]
    mine, colleagues = (create_study(service, name=name, sample=parent_id) for name in ("mine", "a colleague's"))
    extension_id = service.sample(extend=parent_id, n=24)["id"]
    page.goto(f"/#/points/{extension_id}")
    upload(page, build_results(service.sample(**fresh(n=12))["id"], 0))
    expect(problem_of(field(page, "Study"))).to_contain_text("Choose the study")

    field(page, "Study").select_option(field(page, "Study").get_by_text("mine ·").text_content())
    press(page, "Upload")
    expect(problem_of(field(page, "Results file"))).to_contain_text("check that the file holds this set's points")
    upload(page, [{"run": 13, "y": 1}])
    expect(problem_of(field(page, "Results file"))).to_contain_text("a column for every input")
    assert len(get_runs(service, mine)) == 12

    results = build_results(extension_id, 12)
    upload(page, [results[0] | {"y": "failed"}, results[1] | {"y": ""}, *results[2:]])
    expect(page.get_by_role("heading", name="mine")).to_be_visible()
    expect_runs(page, "10 done · 1 failed · 12 pending")
    expected = [[x1, x2, x1 + x2] for x1, x2 in points_of(service.http, extension_id)[14:].tolist()]
    assert [row[1:] for row in get_runs(service, mine)[13:]] == expected  # the exact points, though the file rounds
    assert len(get_runs(service, colleagues)) == 12


def test_runs_are_removed_after_confirmation_and_the_others_keep_their_numbers(page, service, dialogs):
    study = create_finished_study(service, n=12)
    page.goto(f"/#/studies/{study['id']}")
    field(page, "Add rows that are not yet runs").check()
    upload(page, [{"a": 0.123456, "b": b, "y": 999} for b in (0.111111, 0.777777)])
    expect_runs(page, "14 done")
    press(page, "Remove the 2 added runs")
    expect_runs(page, "12 done")

    fill(page, {"Runs to remove": "2-5"})
    field(page, "Select run 4").uncheck()
    field(page, "Select run 9").check()
    expect(field(page, "Runs to remove")).to_have_value("2-3, 5, 9")
    dialogs.should_accept = False
    press(page, "Remove runs")
    assert "runs 2-3, 5, 9 from" in dialogs.messages[-1]
    assert len(get_runs(service, study)) == 12
    dialogs.should_accept = True
    press(page, "Remove runs")
    expect(page.get_by_role("table", name="Runs").get_by_role("rowheader")).to_have_text(
        ["1", "4", "6", "7", "8", "10", "11", "12"]
    )

    field(page, "Type them in").check()
    inputs = form(page, "Save the result").locator("p.muted")
    for run, a, *_ in get_runs(service, study):
        fill(page, Run=run)
        expect(inputs).to_contain_text("a = ")
        assert float(inputs.inner_text().split()[2].rstrip(",")) == pytest.approx(a, rel=1e-5)
    fill(page, Run=5)
    expect(inputs).to_have_text("The study has no run 5.")

    fill(page, {"Runs to remove": "1-12"})
    press(page, "Remove runs")
    expect(form(page, "Remove runs").get_by_role("alert")).to_contain_text("It would remove every run")


def test_run_ranges_are_parsed_or_refused(page):
    page.goto("/")
    script = """(ranges, texts) => texts.map((text) => {
        try { return ranges.parseRanges(text); }
        catch (error) { return error.constructor.name === "Unreadable" ? "refused" : String(error); }
    })"""
    assert call_module(page, "studies/run-ranges", script, list(RUN_RANGES)) == list(RUN_RANGES.values())


def test_a_goal_of_two_outputs_asks_for_one_and_outputs_are_merged_and_renamed(page, service, dialogs):
    study = create_study(service, goal={"above": 1}, **fresh(n=12))
    post_results(
        service, study, [{"run": run, "stress" if run > 6 else "stres": a} for run, a, _ in get_runs(service, study)]
    )
    page.goto(f"/#/studies/{study['id']}")
    expect(page.get_by_role("table", name="Outputs").get_by_role("rowheader")).to_have_text(["stres", "stress"])
    expect(page.get_by_role("alert")).to_contain_text("Change the goal: say which output the goal is for")
    press(form(page, "Predict"), "Predict")
    expect(form(page, "Predict").locator(".number")).to_have_count(2)
    press(page, "Add runs")
    expect_runs(page, "12 done · 8 pending")
    expect(page.get_by_text("say which output")).to_have_count(1)

    page.get_by_text("Rename or merge an output").click()
    fill(form(page, "Rename"), {"Output": "stres", "New name": "stress"})
    press(page, "Rename")
    expect(page.locator("#study h3")).to_have_text(["stress", "stress"])  # the answer and the prediction
    assert dialogs.messages == ["Merge “stres” into “stress”? They cannot be separated again."]
    expect(page.get_by_role("alert")).to_have_count(0)

    fill(form(page, "Rename"), {"New name": "x1"})
    press(page, "Rename")
    expect(problem_of(field(page, "New name"))).to_contain_text("choose another output name")
    fill(form(page, "Rename"), {"New name": MARKUP})
    press(page, "Rename")
    expect(page.locator(".goal")).to_contain_text(f"the probability that {MARKUP} is above 1")

    fill(page, {"Runs to remove": "1-12"})
    press(page, "Remove runs")
    reopen_tab(page, "Studies")
    expect(page.get_by_text("Your answers will be here")).to_be_visible()
    expect(page.locator("#study .number:visible")).to_have_count(0)
