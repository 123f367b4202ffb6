"""A study behaves alike in a file and on a service."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import equipoint
from equipoint import InvalidInput
from equipoint.errors import Conflict, NotFound
from tests.support.deployment import until

VARIABLES = [{"name": "load", "low": 1, "high": 3, "unit": "kN"}, {"name": "span"}]
RECIPE = {"n": 12, "variables": VARIABLES, "effort": "quick"}


def stress(points):
    return points[:, 0] * np.exp(points[:, 1])


def test_the_loop_meets_its_goal_and_the_study_reopens_with_its_answers(open_study):
    study = open_study(**RECIPE, goal={"tolerance": 0.002})
    with pytest.raises(Conflict, match="no run has a result"):
        study.estimate()
    while not study.met:
        runs = study.ask(8)
        study.tell(runs, {"stress": stress(runs.points)})
    again = open_study()
    assert again.summary().met
    answer = again.estimate(above=[4])
    assert answer.goal.estimate == answer.results[0].estimate == pytest.approx(2 * (np.e - 1), rel=0.002)
    assert answer.results[0].above[0].threshold == 4
    assert again.estimate() == study.estimate()
    assert again.estimate().goal.met
    assert again.predict([[2, 0.5]])["stress"].values == pytest.approx([2 * np.exp(0.5)], rel=0.01)

    again.tell(1, 1e3, replace=True)
    assert not again.summary().met
    assert not study.met
    assert study.estimate().results[0].mean > 10


def test_pending_runs_are_not_failed_ones(open_study):
    study = open_study(**RECIPE)
    runs = study.ask(10)
    study.tell(runs, np.where(runs.numbers == 3, np.nan, stress(runs.points)))
    assert study.estimate().results[0].missing == [2]
    assert (study.met, study.progress) == (False, None)


def test_ask_adds_runs_only_when_none_is_pending(open_study):
    study = open_study(**RECIPE)
    assert np.array_equal(study.ask(99).points, equipoint.sample(**RECIPE).points)
    assert study.ask(2).numbers.tolist() == study.ask(2).numbers.tolist() == [1, 2]
    study.tell(range(1, 12), np.arange(11.0))
    assert study.ask(4).numbers.tolist() == [12]
    study.fail(12, "crashed")
    assert not study.ask(4, max_runs=12)
    assert study.ask(4, max_runs=14).numbers.tolist() == [13, 14]
    assert study.next(2).numbers.tolist() == [15, 16]
    assert len(np.unique(study.runs().points, axis=0)) == 16


def test_no_run_is_leased_twice_and_rivals_add_one_batch(open_study):
    open_study(**RECIPE)

    def take_all(_):
        study, taken = open_study(), []
        while runs := study.ask(2, lease=600, max_runs=16):
            taken += runs.numbers.tolist()
        return taken

    with ThreadPoolExecutor(4) as threads:
        assert sorted(run for taken in threads.map(take_all, range(4)) for run in taken) == list(range(1, 17))


def test_an_abandoned_run_is_given_out_again_and_a_renewed_one_is_not(open_study):
    first, second = open_study(**RECIPE), open_study()
    assert len(first.ask(12, lease=0.05)) == 12
    assert first.renew(range(2, 13), 600) == list(range(2, 13))
    assert until(lambda: second.ask(12, lease=600, max_runs=0)).numbers.tolist() == [1]
    first.tell(2, 1.0)
    assert first.renew([1, 2, 3, 99], 0) == [3]
    assert second.ask(12).numbers.tolist() == [3]


def test_reopening_takes_a_new_goal_and_refuses_another_recipe(open_study):
    open_study(**RECIPE, goal={"above": 4}).tell(1, 2.0)
    respelled = [VARIABLES[0] | {"distribution": "uniform"}, VARIABLES[1] | {"low": 0, "high": 1}]
    study = open_study(variables=respelled, seed=0, goal={"above": 5}, labels={"team": "north"})
    assert (study.goal.above, study.labels, study.counts.done) == (5, {"team": "north"}, 1)
    for name, value in {"n": 13, "seed": 1, "variables": VARIABLES[::-1]}.items():
        with pytest.raises(InvalidInput, match=f"{name}: differs"):
            open_study(**RECIPE | {name: value})


def test_text_categories_reach_the_caller_as_labels(open_study):
    steel = {"name": "steel", "distribution": "categorical", "values": ["2", "1", "S 355"]}
    design = equipoint.sample(n=6, variables=[steel, {"name": "bolts", "distribution": "integer", "low": 1, "high": 9}])
    study = open_study(sample=design)
    runs = study.ask(6)
    assert np.array_equal(runs.points, design.points)
    assert [run["steel"] for run in runs.inputs] == [steel["values"][int(level)] for level in design.points[:, 0]]
    study.tell(runs.points[::-1], runs.numbers[::-1] + 0.5)
    assert study.runs().results["y"].tolist() == (runs.numbers + 0.5).tolist()


def test_results_come_from_an_executor_for_one_point_or_from_a_path(open_study, tmp_path):
    study = open_study(**RECIPE)
    runs = study.ask(12)
    with ThreadPoolExecutor(2) as executor:
        study.tell(range(1, 10), executor.map(lambda inputs: inputs["load"], runs.inputs[:9]))
    study.tell(runs.points[9], runs.points[9, 0])
    study.tell(runs.inputs[10], runs.points[10, 0])
    (tmp_path / "last.csv").write_text(f"run,y\n12,{runs.points[11, 0]}\n")
    study.tell(tmp_path / "last.csv")
    assert np.array_equal(study.runs().results["y"], runs.points[:, 0])
    assert study.predict({"span": 0.5, "load": 2})["y"].values == pytest.approx([2], abs=0.01)


def test_a_misspelt_output_goes_with_its_last_result(open_study):
    study = open_study(**RECIPE, goal={})
    study.tell([1, 2], {"stres": [5.0, 6.0]})
    study.tell([3], {"stress": [7.0]})
    study.tell(1, {"stres": None, "stress": 5.0}, replace=True)
    assert study.outputs == ["stres", "stress"]
    assert not study.tell(2, {"stres": None, "stress": 6.0}, replace=True).warnings
    assert [(result.name, result.mean) for result in study.estimate().results] == [("stress", 6)]


def test_an_archive_opens_as_a_file(open_study, tmp_path):
    study = open_study(**RECIPE, goal={"quantile": 0.9})
    study.tell([1, 2], [0.1 + 0.2, None])
    study.ask(12, lease=600)
    (tmp_path / "copy").write_bytes(study.archive())
    copy = equipoint.Study(tmp_path / "copy")
    assert copy.summary() == study.summary()
    assert copy.runs().as_file() == study.runs().as_file()
    assert len(copy.ask(12)) == 10


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (RECIPE | {"goal": {"above": 1, "below": 2}}, "goal.below"),
        (RECIPE | {"labels": [""]}, "labels"),
        (RECIPE | {"gaol": {}}, "nearest known one is `goal`"),
        ({"n": 8, "variables": [{"name": "Run"}]}, "rename 'Run'"),
        ({"n": 8, "variables": [{"name": "reason"}]}, "rename 'reason'"),
        ({"n": 131_072, "d": 40, "steps": 1, "effort": "quick"}, "past"),
        ({}, "there is no study"),
    ],
)
def test_a_bad_study_is_refused_and_leaves_nothing(open_study, fields, words):
    with pytest.raises((InvalidInput, NotFound), match=words):
        open_study(**fields)
    assert open_study(**RECIPE).counts.total == 12


def test_every_run_of_a_constrained_study_meets_its_constraints(open_study):
    study = open_study(n=12, d=3, constraints=["x1 + x2 + x3 == 1", "x1 <= x2"], effort="quick")
    first = study.ask(12)
    study.tell(first, first.points[:, 2] + first.points[:, 0] ** 2)
    assert study.tell([[0.9, 0.9, 0.9]], [1.71], add=True).added == 1  # outside, and kept
    more = study.ask(4).points
    assert more.sum(axis=1) == pytest.approx([1] * 4)
    assert (more[:, 0] <= more[:, 1]).all()
    assert open_study(constraints=["x1 + x2 + x3 == 1", "x1 <= x2"]).estimate().results[0].estimate == pytest.approx(
        1 / 3 + 1 / 24, abs=0.02
    )


def test_a_study_of_a_thinned_sample_takes_further_rows_of_its_table(open_study):
    table = np.random.default_rng(0).gamma(2, size=(300, 2))
    chosen = equipoint.thin(table, n=16, effort="quick")
    study = open_study(sample=chosen)
    assert study.runs().as_file().startswith(b"run,row,x1,x2\n1,%d," % chosen.rows[0])
    study.tell({"row": chosen.rows[::-1], "sum": chosen.points.sum(axis=1)[::-1]})
    more = study.ask(4)
    assert np.array_equal(table[more.rows], more.points)
    assert len({*more.rows, *chosen.rows}) == 20
    study.tell(more, more.points.sum(axis=1))
    assert study.tell(study.runs().as_file()).warnings == []
    assert study.summary().data_set_rows == 300
    assert study.estimate().results[0].estimate == pytest.approx(table.sum(axis=1).mean(), rel=0.01)
    assert study.predict([[1, 2]])[0].values == pytest.approx([3], rel=0.01)


def test_the_report_has_the_failures_as_text_and_never_overwrites_a_study(open_study, tmp_path):
    study = open_study(**RECIPE, labels=["<i>draft</i>"])
    study.fail(1, "<b>folded</b>")
    page = study.report(tmp_path / "report.html")
    assert page == (tmp_path / "report.html").read_bytes().decode()
    assert all(text in page for text in ("&lt;b&gt;folded", "&lt;i&gt;draft"))
    (tmp_path / "copy.study").write_bytes(study.archive())
    with pytest.raises(InvalidInput, match="is a study"):
        study.report(tmp_path / "copy.study")


def test_what_a_study_has_fitted_is_not_fitted_again(monkeypatch):
    first, second = (equipoint.Study(**RECIPE, goal={"above": 4}) for _ in range(2))
    for study in (first, second):
        study.tell(runs := study.runs(), stress(runs.points))
    assert second.progress.estimate
    expected = first.estimate()
    monkeypatch.delattr("equipoint.goals.assessment.Situation")
    assert second.estimate() == expected
    monkeypatch.delattr("equipoint.goals.assessment.analyse_columns")
    monkeypatch.setattr("equipoint.plots.canvas.Figure.savefig", lambda *_, **__: None)  # drawing takes a second
    assert "data:image/svg" in second.report()


@pytest.mark.parametrize("goal", [{"above": 1}, {"output": "absent"}])
def test_a_goal_that_selects_no_output_fails_only_the_goal(open_study, goal):
    study = open_study(d=2, n=16, effort="quick", goal=goal)
    runs = study.runs()
    study.tell(runs, {"sum": runs.points.sum(axis=1), "product": runs.points.prod(axis=1)})
    estimates = study.estimate()
    assert (len(estimates.results), estimates.goal) == (2, None)
    assert "The goal cannot be judged" in estimates.warnings[-1]
    assert study.predict([[0.5, 0.25]])["sum"].values == pytest.approx([0.75], abs=0.01)
    assert study.next(2).numbers.tolist() == [17, 18]
    with pytest.raises(InvalidInput, match=r"goal\.output"):
        bool(study.met)


def test_advice_on_the_design_ends_with_the_first_finished_run(open_study):
    study = open_study(d=2, n=64, effort="none", start="random")
    assert "raise `effort`" in study.summary().warnings[0]
    study.tell(1, 0.5)
    assert study.summary().warnings == []
    assert "integrates worse" not in study.report()


def test_a_study_of_imported_rows_has_no_advice_on_training():
    imported = equipoint.import_sample(np.random.default_rng(0).random((32, 2)) / 2)
    for sample in (imported, equipoint.sample(extend=imported, n=34, effort="quick")):
        assert "integrates worse" in sample.warnings[0]
        assert equipoint.Study(sample=sample).summary().warnings == []


def test_an_expired_lease_gets_one_grace_period_in_which_its_holder_can_renew(open_study):
    holder, rival = open_study(d=1, n=2, effort="none"), open_study()
    runs = holder.ask(2, lease=1e-6)
    assert len(rival.ask(2, max_runs=0)) == 2  # without a lease, this does not end the holder's
    assert len(rival.ask(2, max_runs=0, lease=600, grace=1e-6)) == 0
    assert holder.renew(1, 600) == [1]
    assert rival.ask(2, max_runs=0, lease=600, grace=600).numbers.tolist() == [2]
    assert holder.renew(runs, 600) == [1]


def test_another_model_is_refused_once_a_run_is_leased_or_done(open_study, tmp_path):
    study = open_study(d=1, n=2, effort="none")
    study.register_model({"solver": "typo"})
    study.register_model({"solver": "1"})
    runs = study.ask(lease=600)
    with pytest.raises(Conflict, match="holds leases"):
        study.register_model({"solver": "2"})
    study.tell(runs, [0.5])
    study.register_model({"solver": "1", "mesh": "a"})
    (tmp_path / "copy.study").write_bytes(study.archive())
    for each in (study, equipoint.Study(tmp_path / "copy.study")):
        with pytest.raises(Conflict, match="results, in mesh;"):
            each.register_model({"solver": "1", "mesh": "b"})
    study.register_model({"solver": "2"}, replace=True)
    with pytest.raises(Conflict, match="in solver;"):
        study.register_model({"solver": "1"})


@pytest.mark.parametrize("select_runs", [lambda runs: runs, lambda runs: runs.points, lambda runs: runs.inputs])
def test_results_before_an_iterators_exception_are_saved(open_study, select_runs):
    def model(inputs):
        if inputs == runs.inputs[15]:
            raise ZeroDivisionError("run 16")
        return {"y": inputs["x1"]}

    study = open_study(d=2, n=20, effort="none")
    runs = study.ask(20)
    with ThreadPoolExecutor(2) as executor, pytest.raises(ZeroDivisionError, match="saved the 15 results"):
        study.tell(select_runs(runs), executor.map(model, runs.inputs))
    assert np.array_equal(study.runs("done").results["y"], runs.points[:15, 0])
    assert study.counts.pending == 5


def test_records_before_an_interrupt_are_saved_and_a_refusal_does_not_hide_it(open_study):
    def generate_records(value):
        yield {"run": 2, "y": value}
        raise KeyboardInterrupt

    study = open_study(d=2, n=4, effort="none")
    for value, note in ((1.0, "saved the 1 result "), (2.0, "could not save")):
        with pytest.raises(KeyboardInterrupt, match=note):
            study.tell(generate_records(value))
    assert study.runs("done").results["y"].tolist() == [1.0]


def test_a_pickled_study_works_in_another_process(open_study):
    study = open_study(d=2, n=4, effort="none")
    runs = study.ask(2, lease=600)
    script = "import pickle, sys; study, runs = pickle.load(sys.stdin.buffer); study.tell(runs, runs.points[:, 0])"
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps((study, runs)), check=True)
    assert np.array_equal(study.runs("done").results["y"], runs.points[:, 0])


def test_failed_runs_can_be_leased_for_a_retry(open_study):
    first, second = open_study(d=2, n=8, effort="none"), open_study()
    first.fail([2, 5, 7], "no licence")
    assert first.ask(2, lease=600, status="failed").numbers.tolist() == [2, 5]
    assert second.ask(8, lease=600, status="failed").numbers.tolist() == [7]
    assert not second.ask(8, lease=600, status="failed")
    assert (second.counts.total, second.counts.failed) == (8, 3)
    first.tell(2, 1.5)
    assert first.renew([2, 5], 0) == [5]
    assert second.ask(8, status="failed").numbers.tolist() == [5]
