"""How results find their runs, and what they may change. The logic is the same in every store, so memory will do."""

import io
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest

import equipoint
from equipoint import InvalidInput, Study
from equipoint.errors import Conflict
from tests.support.service import rows_in, workbook

VARIABLES = [
    {"name": "load", "low": 800, "high": 1000, "unit": "kN"},
    {"name": "span", "low": 10, "high": 14},
    {"name": "steel", "distribution": "categorical", "values": ["S235", "=S355", "a, b"]},
]


@pytest.fixture(scope="module")
def design():
    return equipoint.sample(n=24, variables=VARIABLES, effort="quick")


@pytest.fixture
def study(design):
    return Study(sample=design)


def stored(study, output="y"):
    runs = study.runs("done")
    return dict(zip(runs.numbers.tolist(), runs.results[output].tolist(), strict=True))


def test_outputs_keep_the_order_of_their_columns_though_the_first_row_lacks_one(study):
    study.tell(b"run,stress,sag\n1,,0.1\n2,50,0.2\n")
    study.tell([3], [[60, 0.3]])
    assert study.outputs == ["stress", "sag"]
    assert stored(study, "stress")[3] == 60


def test_any_order_of_any_posts_gives_what_a_plain_dict_would(design):
    for seed in range(6):
        draw, study, expected = random.Random(seed), Study(sample=design), {}
        inputs = study.runs().inputs
        for _ in range(30):
            post = {number: draw.choice([None, 1.5, 2.5]) for number in draw.sample(range(1, 25), draw.randint(1, 4))}
            replace, by_number = draw.random() < 0.3, draw.random() < 0.5
            rows = [({"run": run} if by_number else inputs[run - 1]) | {"y": value} for run, value in post.items()]
            if not replace and any(expected.get(run) not in (None, value) for run, value in post.items()):
                with pytest.raises(Conflict, match="replace"):
                    study.tell(rows)
            else:
                study.tell(rows, replace=replace)
                assert study.tell(rows).repeated == len(rows)
                expected |= post
        failed = [run for run, value in expected.items() if value is None]
        assert stored(study) == {run: value for run, value in expected.items() if value is not None}
        assert study.runs("failed").numbers.tolist() == sorted(failed)
        assert tuple(dict(study.counts).values()) == (24, 24 - len(expected), len(expected) - len(failed), len(failed))


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_a_download_sent_back_changes_nothing(study, format):
    study.tell([1, 2, 3], {"=stress": [0.1 + 0.2, None, 1 / 3]})
    before = study.summary()
    receipt = study.tell(study.runs().as_file(format))
    assert (receipt.matched_by, receipt.repeated, receipt.empty) == ("run", 3, 21)
    assert study.summary() == before
    assert before.outputs == ["=stress"]


def test_a_download_holds_the_exact_runs_in_every_format(study, design):
    study.tell([2, 3], [1 / 3, None])
    runs = study.runs()
    frame = pd.read_csv(io.BytesIO(runs.as_file()), dtype=str)
    assert list(frame) == ["run", "load [kN]", "span", "steel", "y"] == rows_in(runs.as_file("xlsx"))[0]
    assert np.array_equal(list(map(float, frame["span"])), design.points[:, 1])
    assert [row[-1] for row in rows_in(runs.as_file("xlsx"))[1:4]] == [None, 1 / 3, "NaN"]
    sheet = openpyxl.load_workbook(io.BytesIO(runs.as_file("xlsx"))).active
    assert {cell.data_type for cell in sheet["D"]} == {"s"}
    matrix = np.load(io.BytesIO(runs.as_file("npy")))
    assert np.array_equal(matrix[:, :4], np.column_stack([np.arange(1, 25), design.points]))
    assert study.tell(study.runs("done").as_file("npy")).repeated == 1


def test_an_empty_cell_stays_pending_and_a_marked_one_fails(study):
    receipt = study.tell(b"Run;Stress (MPa);status;note\n1;5,25;;n/a\n2;;;n/a\n3;#N/A;;\n4;;crashed;\n")
    assert (receipt.recorded, receipt.empty, receipt.failed) == (1, 1, 2)
    assert study.runs().status[:4] == ["done", "pending", "failed", "failed"]
    assert study.tell(workbook(runs=[["run", "stress"], [2, 7], [5, None]])).recorded == 1
    assert stored(study, "Stress (MPa)") == {1: 5.25, 2: 7}


def test_a_failure_keeps_its_reason_until_the_run_works(study):
    study.fail([4], "exit code 137:\nout of memory" + "!" * 900)
    study.fail(5, "137")
    assert study.outputs == []
    first, second = study.runs("failed").reasons
    assert (first[:28], len(first), second) == ("exit code 137: out of memory", 500, "137")
    assert study.tell(4, 2.0).recorded == 1
    assert study.runs("done").reasons == [None]
    with pytest.raises(Conflict, match="run 4 already has y = 2"):
        study.fail(4, "a late twin crashed")


def test_a_clash_stores_none_of_the_rows(study):
    study.tell(2, 1000001.0)
    with pytest.raises(Conflict, match="row 2: run 2"):
        study.tell([1, 2], [5.0, 1000002.0])
    with pytest.raises(InvalidInput, match="row 2: an earlier row gives run 2"):
        study.tell([2, 2], [5.0, 6.0], replace=True)
    assert stored(study) == {2: 1000001}


def test_a_result_that_a_spreadsheet_rounded_is_the_same_result(study):
    study.tell(1, 1 / 3)
    assert study.tell(b"run,y\n1,0.333333333\n").repeated == 1
    assert stored(study) == {1: 1 / 3}
    with pytest.raises(Conflict):
        study.tell(b"run,y\n1,0.3\n")


def test_a_log_of_tries_can_be_sent_again(study):
    log = b"run,y\n1,failed\n1,4.5\n2,3.5\n2,failed\n"
    assert [study.tell(log).recorded for _ in range(2)] == [2, 0]
    assert stored(study) == {1: 4.5, 2: 3.5}


def test_outputs_may_come_apart_and_unnamed_ones_go_by_place(study):
    study.tell([1, 2], {"stress": [1.0, 2.0]})
    assert "sag" in study.tell({"run": 1, "stress": None, "sag": 9.0}).warnings[0]
    study.tell(3, [[3.0, 8.0]])
    assert stored(study, "stress") == {1: 1, 2: 2, 3: 3}
    with pytest.raises(InvalidInput, match="name the columns"):
        study.tell(4, 1.0)


def test_an_unnamed_result_is_the_goals_output(design):
    study = Study(sample=design, goal={"output": "stress"})
    study.tell(1, 2.0)
    assert study.outputs == ["stress"]
    assert "goal.output" in Study(sample=design, goal={"output": "stress"}).tell(1, {"sag": 1.0}).warnings[0]


@pytest.mark.parametrize("count", [1, 24])
def test_rounded_inputs_in_any_order_find_their_runs(study, count):
    frame = pd.DataFrame(study.runs().inputs).assign(y=np.arange(1.0, 25)).sample(count, random_state=0)
    assert study.tell(frame.to_csv(index=False, float_format="%.5g").encode()).matched_by == "columns"
    assert stored(study) == {int(y): y for y in frame["y"]}


def test_inputs_win_over_a_users_own_numbering(study):
    rows = [inputs | {"run": place, "y": 9.0 + place} for place, inputs in enumerate(study.runs().inputs[9:13], 1)]
    assert study.tell(rows).matched_by == "columns"
    assert stored(study) == {10: 10, 11: 11, 12: 12, 13: 13}


def test_a_whole_table_with_no_labels_goes_by_order(study):
    assert study.tell(np.arange(1.0, 25)).matched_by == "order"
    assert stored(study) == {run: run for run in range(1, 25)}


@pytest.mark.parametrize(
    ("table", "add", "words"),
    [
        ([1.0, 2.0], False, "does not say which"),
        (b"id,y\n1,2.5\n", False, "does not say which"),
        (b"run,y\n0,2.5\n", False, "row 2, column 'run': there is no run 0"),
        (b"run,y\n25,2.5\n", False, "from 1 to 24"),
        (b"run,y\n1.5,2.5\n", False, "no run 1.5"),
        (b"run,y\n1,2.5\n,3.5\n", False, "number is empty"),
        (b"run,y\n1,abc\n", False, "'abc' is not a number"),
        (b"run,y\n1,inf\n", False, "not finite"),
        (b"run,y\n1,1e300\n", False, "NaN for a failed run"),
        (b"run,Run ID,y\n1,1,3.5\n", False, "both"),
        ({"run": [1]}, False, "no column of results"),
        (b"run,span,y\n1,11.123456,2.5\n", False, "run 1 has other inputs"),
        (b"load,span,steel,y\n901.2345,11.12345,S235,2.5\n", False, "no run has this row's inputs.*`add`"),
        (b"load,span,steel,y\n900,10,S235,2.5\n", False, "no run has this row's inputs"),
        (b"span,y\n11.5,2.5\n", True, "add the columns 'load', 'steel'"),
        (b"load,span,steel,y\n901.5,99.5,S235,2.5\n", True, "outside the bounds of variable 'span'.*far from them"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(study, table, add, words):
    with pytest.raises(InvalidInput, match=words):
        study.tell(table, add=add)
    assert study.counts.pending == study.counts.total == 24


def test_runs_made_elsewhere_are_added_once_and_never_taken_for_near_ones(study):
    own = study.runs().inputs[0]
    near = own | {"load": round(own["load"], -1), "span": round(own["span"])}
    rows = [near | {"run": 1, "y": 1.0}, own | {"run": 2, "y": 2.0}, near | {"run": 3, "y": 3.0}]
    assert [study.tell(rows, add=True).added for _ in range(2)] == [2, 0]
    assert stored(study) == {1: 2, 25: 1, 26: 3}
    assert study.runs().inputs[24] == near


def test_runs_with_the_same_inputs_share_out_their_results():
    study = Study(n=8, d=1, variables={"distribution": "integer", "low": 9, "high": 10})
    assert [study.tell([[10]], [value]).recorded for value in (1.0, 2.0, 2.0)] == [1, 1, 0]
    assert study.tell([[10]] * 4, [4.0, 3.0, 2.0, 1.0]).recorded == 2
    assert study.runs("done").points.tolist() == [[10]] * 4
    with pytest.raises(Conflict):
        study.tell([[10]], [5.0])


def test_a_line_break_in_a_quoted_cell_still_parts_its_words(study):
    study.tell(b'run,y,reason\r\n1,NaN,"mesh too\r\ncoarse"\r\n2,"2.5\n",\r\n')
    assert (study.runs("failed").reasons, study.counts.done) == (["mesh too coarse"], 1)
