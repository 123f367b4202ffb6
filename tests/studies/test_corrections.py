"""Removing runs and renaming outputs, in a file and on a service."""

import json
import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import equipoint
from equipoint.errors import Conflict, InvalidInput
from equipoint.studies.run_ranges import format_run_ranges, parse_run_ranges
from equipoint.studies.starts import imported

RECIPE = {"d": 2, "n": 16, "effort": "quick"}
EXTERNAL_RUNS = [{"x1": 0.25, "x2": 0.5, "y": 90.0, "extra": 1.0}, {"x1": 0.75, "x2": 0.5, "y": 80.0, "extra": 2.0}]


def compute_output(points):
    return np.sin(6 * points[:, 0]) + np.abs(points[:, 1] - 0.4)


def complete_runs(study):
    runs = study.runs("pending")
    study.tell(runs, compute_output(runs.points))


def test_removing_a_wrong_upload_restores_the_counts_outputs_and_estimates(open_study):
    study = open_study(**RECIPE, goal={"output": "y"})
    complete_runs(study)
    expected = study.counts, study.outputs, study.progress, study.estimate().results
    study.tell(EXTERNAL_RUNS, add=True)
    assert study.estimate().results != expected[-1]
    assert study.remove([17, 18]) == study.remove([18]) == study.remove([]) == expected[0]
    assert (study.counts, study.outputs, study.progress, study.estimate().results) == expected


def test_no_progress_is_shown_for_removed_results(open_study):
    study = open_study(goal={"tolerance": 0.05}, **RECIPE)
    study.tell([1, 2, 3], [1.0, 2.0, 4.0])
    assert study.progress.estimate == study.summary().progress.estimate > 0
    study.remove([1, 2, 3])
    assert study.summary().progress is None


def test_a_removed_number_is_not_reused_and_takes_no_result_or_lease(open_study):
    study = open_study(**RECIPE)
    leased = study.ask(2, lease=600)
    study.remove([2, 16])
    assert study.renew(leased, 600) == [1]
    assert study.next(1).numbers.tolist() == [17]
    study.tell(EXTERNAL_RUNS[:1], add=True)
    assert study.runs().numbers.tolist() == [1, *range(3, 16), 17, 18]
    assert study.ask(99).numbers.tolist() == [*range(3, 16), 17]
    for late_result in ((2, 1.0), ([1, 16], [1.0, 2.0]), ([{"run": 2, "y": 1.0} | leased.inputs[1]],)):
        with pytest.raises(InvalidInput, match=r"run (2|16) was removed"):
            study.tell(*late_result)
    with pytest.raises(InvalidInput):
        study.tell([leased.inputs[1] | {"y": 1.0}])
    assert study.counts.done == 1
    study.tell([17, 18], {"y": [5.0, 6.0]}, replace=True)
    assert study.runs("done").results["y"].tolist() == [5, 6]


def test_results_are_not_matched_by_order_across_a_gap(open_study):
    study = open_study(**RECIPE)
    values = compute_output(study.runs().points)
    study.remove(3)
    study.next(1)
    with pytest.raises(InvalidInput):
        study.tell({"y": values})
    assert study.counts.done == 0


def test_a_download_with_gaps_can_be_uploaded_again(open_study):
    study = open_study(**RECIPE)
    complete_runs(study)
    study.remove([1, 7])
    for file_format in ("csv", "xlsx", "npy"):
        assert study.tell(study.runs().as_file(file_format)).repeated == 14


def test_ask_adds_a_new_batch_after_its_last_batch_was_removed(open_study):
    study = open_study(**RECIPE)
    complete_runs(study)
    study.remove(study.ask(2))
    assert study.ask(2).numbers.tolist() == [19, 20]


def test_estimates_treat_removed_runs_as_never_run_and_keep_the_numbers_of_failed_runs():
    with_gaps, with_pending = equipoint.Study(None, **RECIPE), equipoint.Study(None, **RECIPE)
    for study in (with_gaps, with_pending):
        runs = study.runs()
        study.tell(runs.numbers[3:-1], compute_output(runs.points[3:-1]))
        study.fail(16, "diverged")
    with_gaps.remove([1, 2, 3])
    assert with_gaps.estimate().results == with_pending.estimate().results
    assert with_gaps.estimate().results[0].missing == [15]
    assert re.search(r">\s*16\s*<(?:(?!</tr>).)*diverged", with_gaps.report(), re.DOTALL)


@pytest.mark.parametrize("remaining", [[17, 18], [16, 17, 18]])
def test_runs_can_be_added_after_the_initial_design_was_removed(remaining):
    study = equipoint.Study(None, **RECIPE)
    study.tell(EXTERNAL_RUNS, add=True)
    study.remove(range(1, remaining[0]))
    study.next(3)
    assert study.runs().numbers.tolist() == [*remaining, 19, 20, 21]


@pytest.mark.parametrize(
    ("numbers", "message"),
    [([1, 17], "no run 17"), ([0], "runs"), ([1.5], "runs"), ([True], "runs"), (range(1, 17), "every run")],
)
def test_an_invalid_removal_removes_nothing(open_study, numbers, message):
    study = open_study(**RECIPE)
    with pytest.raises(InvalidInput, match=message):
        study.remove(numbers)
    assert study.counts.total == 16


def test_many_scattered_runs_are_removed(open_study):
    study = open_study(d=1, n=2_000, effort="none")
    with pytest.raises(InvalidInput, match="no run 2001"):
        study.remove(range(1, 2_002, 2))
    assert study.counts.total == 2_000
    study.remove(range(1, 2_000, 2))
    assert study.runs().numbers.tolist() == list(range(2, 2_001, 2))


def test_an_archive_keeps_the_gaps_and_has_a_format_that_older_readers_refuse(open_study, tmp_path):
    def read_format():
        (tmp_path / "copy.study").write_bytes(study.archive())
        with closing(sqlite3.connect(tmp_path / "copy.study")) as database:
            return json.loads(database.execute("SELECT content FROM parts WHERE name = 'record'").fetchone()[0])[
                "format"
            ]

    study = open_study(**RECIPE)
    assert read_format() == 1
    study.remove([4, 16])
    assert read_format() == 2
    assert [run.number for run in imported(study.archive(), "id", None).runs] == [1, 2, 3, *range(5, 16)]
    assert equipoint.Study(tmp_path / "copy.study").next(1).numbers.tolist() == [17]


def test_rename_merges_outputs_and_the_goal_follows(open_study):
    study = open_study(**RECIPE, goal={"output": "stres", "above": 1})
    runs = study.runs()
    values = compute_output(runs.points)
    study.tell(runs.numbers[:10], {"stres": values[:10]})
    study.tell(runs.numbers[10:], {"stress": values[10:]})
    assert len(study.estimate().results) == 2
    study.update(rename={"stres": "stress"})
    assert (study.outputs, study.goal.output, study.goal.above) == (["stress"], "stress", 1)
    assert np.array_equal(study.runs().results["stress"], values)
    assert [(result.name, result.missing) for result in study.estimate().results] == [("stress", [])]


def test_rename_swaps_outputs(open_study):
    study = open_study(**RECIPE, goal={"output": "a"})
    study.tell(1, {"a": 1.0, "b": 2.0})
    study.update(rename={"a": "b", "b": "a"})
    assert {name: values[0] for name, values in study.runs().results.items()} == {"b": 1, "a": 2}
    assert study.goal.output == "b"


def test_an_invalid_rename_changes_nothing(open_study):
    study = open_study(**RECIPE)
    study.tell([1, 2], {"a": [1.0, 2.0], "b": [None, 3.0]})
    expected = study.summary()
    for rename in ({"a": "b"}, {"a": "c", "b": "c"}):
        with pytest.raises(Conflict, match="run 2 has both 'a' and 'b'"):
            study.update(name="other", rename=rename)
    for rename in ({"c": "d"}, *({"a": name} for name in ("x1", "X1 (mm)", "Run", "reason", " ", "b\nc"))):
        with pytest.raises(InvalidInput, match="rename"):
            study.update(name="other", rename=rename)
    assert study.summary() == expected


def test_an_output_cannot_take_the_name_of_a_tables_id_column():
    table = {"case_id": [f"c{row}" for row in range(50)], "load": np.arange(50.0) ** 1.5}
    study = equipoint.Study(None, sample=equipoint.thin(table, n=4, effort="quick"))
    study.tell(1, {"a": 1.5})
    with pytest.raises(InvalidInput, match="an id"):
        study.update(rename={"a": "case_id"})


def test_run_ranges_round_trip():
    assert format_run_ranges([9, 1, 2, 3, 3, 7, 10]) == ["1-3", "7", "9-10"]
    assert parse_run_ranges(["1-3", "7", "9-10"], "run") == [1, 2, 3, 7, 9, 10]
    for text in ("", "0", "3-1", "-1", "1.0", "1-99999999999"):
        with pytest.raises(InvalidInput, match="run: "):
            parse_run_ranges([text], "run")
