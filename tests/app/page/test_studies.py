"""A study on the page, from its first runs to its report."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.app.page.actions import (
    MARKUP,
    add_row,
    bounded,
    downloaded,
    field,
    fill,
    finished_id,
    form,
    open_tab,
    press,
    problem_of,
    run_curl,
)
from tests.app.page.study_actions import create_finished_study, expect_runs, parse_csv, read_statistic, upload
from tests.support.deployment import until
from tests.support.service import fresh, points_of


def test_from_variables_to_the_report_and_back_next_week(page, service, tmp_path):
    page.goto("/")
    start = form(page, "Start the study")
    variables = start.get_by_role("group", name="variable ")
    fill(variables.nth(0), name=MARKUP, low=1, high=3)
    fill(variables.nth(1), name="load", unit="kN", distribution="normal", mean=900, sd=50)
    add_row(start, "variable", name="steel", distribution="categorical", values="<b>; 007")
    fill(start, {"First runs": 32, "What to find": "The mean", "To within (%)": 2})
    press(start, "Start the study")
    expect(problem_of(field(start, "Name of the study"))).to_be_visible()
    fill(start, {"Name of the study": f"Pier {MARKUP}", "Labels": "<u>harbour"})
    press(start, "Start the study")
    expect_runs(page, "32 pending")
    address = page.url

    runs = [row | {"<i>y": 5 * float(row[MARKUP])} for row in parse_csv(downloaded(page, "Download"))]
    assert {row["steel"] for row in runs} == {"<b>", "007"}
    upload(page, [runs[0] | {"<i>y": "failed"}, *runs[:11:-1], *(row | {"<i>y": ""} for row in runs[1:12])])
    expect(page.locator(".receipt")).to_contain_text("Saved 20 new results. Noted 1 failed run.")
    expect_runs(page, "20 done · 1 failed · 11 pending")
    expect(page.get_by_text("with 11 runs still pending")).to_be_visible()
    assert [row["run"] for row in parse_csv(downloaded(page, "Download"))] == [row["run"] for row in runs[1:12]]
    upload(page, runs[:12])
    expect_runs(page, "32 done")
    expect(page.get_by_role("status")).to_have_text("goal met")
    assert bounded(page.locator(".goal .number"))[0] == pytest.approx(10, rel=0.02)

    press(page, "Add runs")
    expect_runs(page, "32 done · 8 pending")
    assert [row["run"] for row in parse_csv(downloaded(page, "Download"))] == [str(run) for run in range(33, 41)]
    field(page, "Type them in").check()
    expect(field(page, "Run")).to_have_value("33")
    assert "&lt;img src=x" in downloaded(page, "Get the report").decode()
    assert page.locator("main :is(img:not(.plot), b, i, u)").count() == 0

    page.goto("/#/stored")
    page.reload()
    fill(form(page, "Search"), Words="harbour pier")
    press(page, "Search")
    page.locator("#stored-studies").get_by_role("link", name=f"Pier {MARKUP}").click()
    expect(page).to_have_url(address)
    expect_runs(page, "32 done · 8 pending")
    assert "33," in run_curl(form(page, "Download"), tmp_path) + next(tmp_path.glob("*.csv")).read_text()


def test_answers_can_be_asked_tried_kept_and_saved(page, service):
    page.goto(f"/#/studies/{create_finished_study(service)['id']}")
    expect(page.get_by_role("table", name="Shares").get_by_role("rowheader")).to_have_text(["a", "b"])
    assert read_statistic(page, "Standard deviation") == pytest.approx((5 / 12) ** 0.5, rel=0.01)
    page.get_by_text("Other quantiles and probabilities").click()
    asking = form(page, "Estimate")
    fill(asking, {"Quantile levels": "0,25"})
    add_row(asking, "probability", That="y", threshold="2,5")
    add_row(asking, "probability", lies="below", threshold=1)
    press(asking, "Estimate")
    field(page, "effects").check()

    for tab in ("Integrate", "Studies"):
        open_tab(page, tab)
    assert read_statistic(page, "Quantile 0.25") == pytest.approx(1, rel=0.02)
    assert read_statistic(page, "Probability above 2.5") == pytest.approx(1 / 16, rel=0.05)
    assert read_statistic(page, "Probability below 1") == pytest.approx(1 / 4, rel=0.02)
    assert json.loads(downloaded(page, "Save the answers"))["results"][0]["above"][0]["threshold"] == 2.5
    until(lambda: page.get_by_role("img", name="Picture: effects").evaluate("image => image.naturalWidth"))

    trying = form(page, "Predict")
    fill(trying, a="0,5", b=0.25)
    press(trying, "Predict")
    expect(trying.locator(".number")).to_contain_text("1.25")
    field(trying, "Slide a").press("End")
    highest = float(field(trying, "a").input_value())
    until(lambda: bounded(trying.locator(".number"))[0] == pytest.approx(2 * highest + 0.25, abs=0.01))
    field(page, "A file of points").check()
    field(page, "File of inputs").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": b"b,a\n.1,.4\n"})
    press(page, "Predict for the file")
    assert bounded(page.get_by_role("table", name="Predictions").get_by_role("cell"))[0] == pytest.approx(0.9, abs=0.01)
    [saved] = parse_csv(downloaded(page, "Save 1 row as CSV"))
    assert (saved["a"], saved["b"], float(saved["y"])) == ("0.4", "0.1", pytest.approx(0.9, abs=0.01))


def test_results_for_an_extensions_new_rows_join_the_earlier_ones(page, service):
    def with_results(rows):
        return [row | {"y": float(row["x1"]) + float(row["x2"])} for row in rows]

    parent = service.sample(**fresh(n=12))["id"]
    page.goto(f"/#/points/{parent}")
    earlier = parse_csv(downloaded(page, "Download"))
    fill(page, {"Name of a new study": "Two batches"})
    press(page, "Start a study")
    expect_runs(page, "12 pending")
    upload(page, with_results(earlier))
    expect_runs(page, "12 done")

    open_tab(page, "Points")
    expect(page.get_by_role("list", name="Studies of these points")).to_contain_text("12 of 12 runs done")
    press(page, "Extend")
    finished_id(page, "24 points")
    upload(page, with_results(parse_csv(downloaded(page, "Download"))))
    expect_runs(page, "24 done")
    expect(page.locator(".receipt")).to_contain_text("Added 12 runs")


def test_a_study_is_corrected_renamed_copied_and_deleted(page, service, tmp_path):
    study = create_finished_study(service, n=6, labels={"site": "north"})
    page.goto(f"/#/studies/{study['id']}")
    upload(page, [{"run": 1, "y": 77}])
    expect(form(page, "Upload").get_by_role("alert")).to_contain_text("run 1")
    field(page, "Replace results that differ").check()
    press(page, "Upload")
    expect(page.get_by_role("table", name="Runs").get_by_role("row").nth(1)).to_contain_text("77")
    expect(field(page, "Replace results that differ")).not_to_be_checked()

    press(page, "Set a goal")
    settings = form(page, "Save changes")
    fill(settings, {"Name of the study": "renamed", "What to find": "A quantile", "Level": "0,9", "Of the output": "z"})
    press(page, "Save changes")
    expect(page.get_by_role("alert")).to_contain_text("Change the goal: no output is named 'z'")
    press(page, "Change the goal")
    fill(settings, {"Of the output": "y"})
    press(page, "Save changes")
    expect(page.locator(".goal")).to_contain_text("the 0.9 quantile of y, to within 5%")
    assert service.http.get(study["links"]["self"]).json()["labels"] == {"site": "north"}

    (tmp_path / "copy.study").write_bytes(downloaded(page, "Save a copy"))
    press(page, "Delete the study")
    field(page, "Saved copy").set_input_files(tmp_path / "copy.study")
    assert service.http.get(study["links"]["self"]).status_code == 404
    press(page, "Open it")
    expect(page.get_by_role("heading", name="renamed")).to_be_visible()
    expect_runs(page, "6 done")
    assert study["id"] not in page.url


def test_a_study_of_a_mixture_keeps_to_its_constraints_and_so_do_its_sliders(page):
    page.goto("/")
    start = form(page, "Start the study")
    press(page, "A mixture")
    fill(start, {"First runs": 16, "Constraints": "resin + filler + solvent == 1\nresin > 2"})
    press(start, "Start the study")
    expect(problem_of(field(start, "Constraints"))).to_contain_text("resin > 2")
    fill(start, Constraints="resin + filler + solvent == 1\nresin > filler")
    press(start, "Start the study")
    expect_runs(page, "16 pending")
    runs, names = parse_csv(downloaded(page, "Download")), ("resin", "filler", "solvent")
    parts = np.array([[row[name] for name in names] for row in runs], float)
    assert parts.sum(axis=1) == pytest.approx(1)
    assert (parts[:, 0] > parts[:, 1]).all()

    upload(page, [row | {"gloss": 3 * float(row["resin"])} for row in runs])
    expect(page.get_by_text("These inputs depend on each other")).to_be_visible()
    trying = form(page, "Predict")
    field(trying, "Slide resin").press("End")
    assert bounded(trying.locator(".number"))[0] == pytest.approx(3 * parts[:, 0].max(), rel=0.01)
    assert sum(float(field(trying, name).input_value()) for name in names) == pytest.approx(1, abs=1e-5)
    fill(trying, solvent=0.39)
    press(trying, "Predict")
    expect(trying.locator(".warning")).to_have_text("This point breaks resin + filler + solvent == 1.")
    expect(field(trying, "solvent")).to_have_value("0.39")


def test_a_study_of_a_data_set_runs_its_rows(page, service, tmp_path):
    draws = np.random.default_rng(3).normal(size=(300, 2)).round(5)
    table = np.column_stack([np.arange(300), draws, draws[:, 0] > 0])
    np.savetxt(tmp_path / "draws.csv", table, "%g", ",", header="id,a,b,weight", comments="")
    page.goto("/")
    field(page, "Upload a data set").check()
    picking = form(page, "Pick the runs")
    field(picking, "Data set").set_input_files(tmp_path / "draws.csv")
    fill(picking, {"Name of the study": "Posterior", "First runs": 10, "Weights": "weight"})
    press(picking, "Pick the runs")
    expect_runs(page, "10 pending")
    expect(page.locator("#study .warning", has_text="left out")).to_be_visible()
    expect(page.get_by_text("a data set of 300 rows")).to_be_visible()
    runs = {(float(row["a"]), float(row["b"])) for row in parse_csv(downloaded(page, "Download"))}
    expect(page.get_by_role("table", name="Runs").get_by_role("columnheader")).to_have_text(
        ["run", "status", "id", "a", "b"]
    )
    assert runs < {(a, b) for a, b in draws if a > 0}

    open_tab(page, "Import")
    field(page, "Data set").set_input_files(tmp_path / "draws.csv")
    fill(form(page, "Pick rows"), {"Rows": 7, "Leave out": "weight"})
    press(page, "Pick rows")
    picked = points_of(service.http, finished_id(page, "7 points in 2 dimensions"))
    expect(page.locator("#sample canvas")).to_have_count(2)  # a table has no Sobol' points
    assert np.array_equal(draws[[int(row["row"]) for row in parse_csv(downloaded(page, "Download"))]], picked)


def test_the_keyboard_alone_starts_a_study_and_types_in_results(page, service):
    def tab_to(control):
        control.wait_for()
        target = control.element_handle()
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("each => each === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {control}")

    page.goto("/")
    tab_to(field(page, "Name of the study"))
    page.keyboard.type("At the bench\n")
    expect(page.get_by_role("heading", name="At the bench")).to_be_focused()
    expect_runs(page, "24 pending")
    tab_to(page.get_by_role("button", name="Download", exact=True))
    with page.expect_download():
        page.keyboard.press("Enter")
    tab_to(field(page, "A file"))
    page.keyboard.press("ArrowRight")
    expect(field(page, "Run")).to_have_value("1")
    tab_to(field(page, "Names of the outputs"))
    page.keyboard.type("yield, purity")
    tab_to(field(page, "yield"))
    page.keyboard.type("4,5")
    tab_to(field(page, "purity"))
    page.keyboard.type("98%\n")
    expect(field(page, "Run")).to_have_value("2")
    expect(field(page, "yield")).to_be_focused()
    page.keyboard.type("failed")
    tab_to(field(page, "purity"))
    page.keyboard.type("failed\n")
    expect_runs(page, "1 done · 1 failed · 22 pending")
    runs = service.http.get(f"/studies/{page.url.rpartition('/')[2]}/runs?limit=1").json()
    assert runs["points"][0][-2:] == [4.5, 0.98]
    controls = "[...document.querySelectorAll('input, select, textarea')]"  # in one step, since answers are redrawn
    assert page.evaluate(f"{controls}.filter(e => !e.labels.length && !e.ariaLabel).map(e => e.outerHTML)") == []


def test_a_plot_is_laid_out_again_for_a_phone_and_not_scaled_down(page, service):
    def measure_plot():
        return page.locator("#study .plot").evaluate("image => [image.width, image.height, image.naturalWidth]")

    page.goto(f"/#/studies/{create_finished_study(service, n=8)['id']}")
    width, height, _ = measure_plot()
    assert width > 2 * height
    page.set_viewport_size({"width": 360, "height": 640})
    until(lambda: measure_plot()[1] > 2 * measure_plot()[0])
    width, _, natural_width = measure_plot()
    assert natural_width / 2 == pytest.approx(width, abs=1)


def test_everything_fits_a_narrow_screen(page, service):
    page.set_viewport_size({"width": 320, "height": 640})
    variables = [{"name": "w" * 150, "unit": "u" * 50}, {}]
    study = create_finished_study(service, name="n" * 150, labels=["l" * 90], variables=variables, goal={"above": 2})
    sample = service.sample(**fresh(d=3, variables=[*variables, {}]))
    seen = {
        "studies": "#latest-studies li",
        f"studies/{study['id']}": "#study .plot",
        f"points/{sample['id']}": "text=Replay",
        "stored": "#stored-samples li",
        "integrate": "#integrate form",
        "import": "#import form",
    }
    off_screen = """all => all.filter((each) => each.checkVisibility() && !each.closest("table"))
        .filter((each) => each.getBoundingClientRect().right > innerWidth).map((each) => each.outerHTML)"""
    for address, sign in seen.items():
        page.goto(f"/#/{address}")
        expect(page.locator(sign).first).to_be_visible()
        assert not page.locator("button, input, select, nav a, .status").evaluate_all(off_screen), address
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, address
