"""Errors and warnings name the page's own labels, and give only advice that its user can follow."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.app.page.actions import call_module, field, fill, form, press, problem_of
from tests.app.page.study_actions import create_finished_study, create_study, expect_runs, upload

REWORDED = {
    "see that the file is of this study or set `add`": "see that the file is of this study or turn on "
    "Add rows that are not yet runs",
    "sample 1f is queued; wait for it with `GET /samples/1f?wait=60`": "sample 1f is queued",
    "it was cancelled; delete the study, or post it again with `reuse=true`": "it was cancelled; delete the study",
    "tune a set with POST /samples and give its `sample`": "tune a set with Make points and give its Stored set",
    "`mean` is biased; `spread` has no `error`": "the plain mean is biased; the standard deviation has no bound",
    "set `adaptive` to false": "turn off Build it in stages",
    "`extend` the sample to fill its gaps": "press Add runs to fill its gaps",
    "y: some values are null": "y: some values are missing",
    "write `mod(a, b)`, not `constructor`": "write mod(a, b), not constructor",
}


def test_the_apis_names_and_calls_are_reworded(page):
    page.goto("/")
    script = "(messages, texts) => messages.renderWarnings(texts).map((each) => each.textContent)"
    assert call_module(page, "common/messages", script, list(REWORDED)) == list(REWORDED.values())


def test_an_error_names_the_labels_of_its_own_form(page, service):
    page.goto(f"/#/studies/{create_finished_study(service, n=6)['id']}")
    upload(page, [{"a": 0.123456, "b": 0.654321, "y": 1}])
    expect(problem_of(field(page, "Results file"))).to_contain_text("turn on Add rows that are not yet runs")
    upload(page, [{"run": 1, "y": 77}])
    expect(problem_of(field(page, "Results file"))).to_contain_text("turn on Replace results that differ")
    field(page, "Type them in").check()
    fill(page, Run=1, y=77)
    press(page, "Save the result")
    expect(page.get_by_role("alert")).to_contain_text("turn on Replace a result that differs")

    page.goto("/#/integrate")
    fill(form(page, "Integrate"), Formula="x1 * n")  # here `n` is the user's name, not the field "Points"
    press(page, "Integrate")
    expect(problem_of(field(page, "Formula"))).to_contain_text(re.compile(r"\bn is unknown"))


def test_a_study_of_imported_runs_gets_no_advice_to_train_them(page, service):
    points = 0.2 * np.random.default_rng(1).random((12, 2))
    sample = service.http.post("/samples/import", json={"points": points.tolist()}).json()
    page.goto(f"/#/points/{sample['id']}")
    expect(page.locator("#sample .warning")).to_contain_text(re.compile("worse than Sobol.*press Improve"))
    page.goto(f"/#/studies/{create_study(service, sample=sample['id'])['id']}")
    expect_runs(page, "12 pending")
    expect(page.locator("#study").get_by_text("worse than Sobol")).to_have_count(0)


def test_a_study_gets_no_advice_to_train_runs_that_are_done(page, service):
    study = create_study(service, d=2, n=12, confinement="quadratic", effort="quick")
    page.goto(f"/#/studies/{study['id']}")
    advice = page.locator("#study").get_by_text("worse than Sobol")
    expect(advice).to_be_visible()
    upload(page, [{"run": run, "y": run} for run in range(1, 13)])
    expect_runs(page, "12 done")
    expect(advice).to_have_count(0)
