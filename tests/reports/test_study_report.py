"""The report, as Chromium shows it."""

import re
import shutil
from base64 import b64decode

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import equipoint
from equipoint.goals import Goal, StudyRuns
from equipoint.reports import study_report
from tests.support.goals import finish, started

PHONE = {"width": 360, "height": 700}
MARKUP = "</title></text><script>alert(1)</script><img src=//x>{{7*7}}$\\frac$&amp;"


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def read(browser):
    """Opens a report on a phone, and checks what must hold of every one."""

    def opened(report):
        page, requests = context.new_page(), []
        page.on("request", lambda request: request.url.startswith("data:") or requests.append(request.url))
        page.set_content(report.decode())
        assert not requests
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0) && !document.scripts.length")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert not re.search(r"\b(None|nan|NaN|inf)\b", page.inner_text("body"))
        return page

    with browser.new_context(viewport=PHONE, offline=True) as context:
        yield opened


def test_it_states_the_goal_with_a_range_that_holds_the_truth(read):
    runs = finish(started(32, d=2), lambda x: x.sum(axis=1))
    page = read(study_report("Sum", runs, goal=Goal.parse({"above": 1.6, "tolerance": 0.5})))
    goal = page.locator("#goal").text_content()
    low, high = map(float, re.search(r"between ([\d.]+)% and ([\d.]+)%", goal).groups())
    assert low <= 8 <= high
    assert "Goal met" in goal
    assert "The chance that y is above 1.6" in goal
    assert page.locator("img").count() == 5


def test_plots_are_readable_on_a_phone_without_scrolling(read):
    page = read(study_report("Sum", finish(started(16, d=3), lambda x: x.sum(axis=1))))
    for kind in ("distribution", "effects", "shares", "fit"):
        image = page.locator(f"figure.{kind} img")
        assert image.evaluate("image => image.width") <= PHONE["width"]
        assert image.evaluate("image => 12 * image.width / image.naturalWidth") >= 7, kind  # pixels of 9-point text
    page.set_viewport_size({"width": 1_200, "height": 700})
    page.wait_for_function("[...document.images].every(image => image.currentSrc == image.src)")


def test_plots_count_the_runs_that_were_placed_for_the_goal():
    study = equipoint.Study(None, d=2, n=12, goal={"above": 1.6})
    for n in (12, 4):
        runs = study.ask(n)
        study.tell(runs, runs.points.sum(axis=1))
    assert b"y: 16 runs" in study.estimate().plot("fit", format="svg")


def test_before_any_result_it_gives_the_inputs_and_their_constraints(read):
    variables = [
        {"name": "load", "unit": "kN", "distribution": "lognormal", "mean": 900, "cov": 0.15, "high": 1500},
        {"name": "span", "distribution": "normal", "quantiles": {"0.1": 10, "0.9": 14}},
    ]
    tied = {"correlation": [["load", "span", 0.3]], "constraints": ["load <= k * span"], "params": {"k": 100}}
    page = read(study_report("Bridge", started(8, variables=variables, **tied), goal=Goal.parse({"quantile": 0.95})))
    text = page.text_content("main")
    assert "Lognormal: mean 900, coefficient of variation 0.15, cut off above 1,500" in text
    for said in ("10% below 10, 90% below 14", "load with span, 0.3", "load <= k * span", "k = 100", "8 still to run"):
        assert said in text
    assert "Goal not met" in text
    assert "No run has a result yet" in text


def test_a_table_is_described_by_its_rows(read):
    table = np.arange(200.0)[:, None]
    text = read(study_report("Draws", StudyRuns.starting(equipoint.thin(table, n=8)))).inner_text("#inputs")
    assert "a table of 200 rows" in text
    assert "from 0 to 199" in text


@pytest.mark.parametrize("results", [{}, {"y": np.nan}])
def test_failed_runs_are_listed_with_their_reasons(read, results):
    runs = started(60, d=1).with_results(np.arange(1, 60), results)
    page = read(study_report("Crashes", runs, goal=Goal(), reasons=[f"cause {k + 1}." for k in range(60)]))
    assert "Every run so far has failed" in page.inner_text("#answers")
    assert re.match(r"2\s+cause 2\.", page.locator("#failed tbody tr").first.inner_text())
    assert "59 failed runs" in page.inner_text("#failed")
    assert "59, 60." in page.inner_text("#failed")


def test_crashes_in_one_corner_are_marked_and_warned_of_in_plain_words(read):
    runs = finish(started(32, d=2), lambda x: np.where(x[:, 0] > 0.75, np.nan, np.sin(5 * x[:, 1])))
    page = read(study_report("Corner", runs))
    assert "the runs' plain average is biased" in page.inner_text("#warnings")
    assert "`" not in page.inner_text("body")
    assert b"failed: 8" in b64decode(page.get_attribute("figure.pairs img", "src").partition(",")[2])


def test_a_hundred_outputs_get_a_row_each_and_the_goals_comes_first(read):
    runs = started(6, d=1)
    runs = runs.with_results(np.arange(6), {f"T{k}": k * runs.points[:, 0] for k in range(100)})
    page = read(study_report("Cooling", runs, goal=Goal.parse({"output": "T70", "quantile": 0.8})))
    assert page.locator("#answers tbody tr").count() == 100
    assert page.locator("#answers td").count() == 500
    assert page.locator(".output h2").all_inner_texts() == ["T70", "T0", "T1"]
    assert page.locator("figure.bands").count() == 1
    assert "do not vary" in page.inner_text("#warnings")


def test_users_text_stays_text(read):
    variable = {"name": MARKUP, "unit": "<b>&", "distribution": "categorical", "values": [MARKUP, "</svg>" + "w" * 190]}
    runs = started(16, variables=[variable, {"name": "<x>"}])
    results = np.append(np.nan, runs.points[1:].sum(axis=1))
    runs = runs.with_results(np.arange(16), {f"<y>{MARKUP}": results})
    goal = Goal.parse({"output": "<i>absent"})
    page = read(study_report(MARKUP, runs, goal=goal, reasons=[MARKUP] * 16, labels={MARKUP: MARKUP}))
    assert page.title().startswith(MARKUP)
    for part in ("h1", ".labels", ".output h2", "#inputs th[scope]", "#inputs td", "#failed td"):
        assert MARKUP in page.locator(part).first.text_content()
    assert "no output is named '<i>absent'" in page.inner_text("#warnings")
    elements_in_plots = """[...document.images].flatMap(image => {
        const svg = new DOMParser().parseFromString(atob(image.src.split(",")[1]), "image/svg+xml");
        return [...svg.querySelectorAll("script, img, x, y, b")].map(element => element.tagName)})"""
    assert page.evaluate(elements_in_plots) == []
