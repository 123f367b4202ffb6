"""Uploads that must reach their own runs or be refused, in a file and through a service."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

import equipoint
from equipoint import InvalidInput, Study

VARIABLES = [{"name": "load", "distribution": "normal", "mean": 40, "sd": 6}, {"name": "span", "low": 1, "high": 1.3}]
NUMBERS = np.arange(1, 17)
SHUFFLED = np.random.default_rng(0).permutation(16)


@pytest.fixture(scope="module")
def design():
    return equipoint.sample(n=16, variables=VARIABLES, effort="quick")


@pytest.fixture
def study(design):
    return Study(sample=design)


@pytest.fixture
def frame(design):
    return pd.DataFrame(design.points, columns=["load", "span"]).assign(stress=design.points.prod(axis=1))


def get_results(study):
    [values] = study.runs().results.values()
    return values


def encode_csv(frame, **options):
    return frame.to_csv(**{"index": False} | options).encode()


KEYED_FORMS = {
    "dict": lambda series: series.to_dict(),
    "dict of dicts": lambda series: {number: {"stress": value} for number, value in series.items()},
    "series by run": lambda series: series.rename_axis("run"),
    "nameless index": lambda series: series,
    "labelled index": lambda series: series.rename(lambda number: f"case_{number}"),
    "dict of columns": lambda series: series.to_frame("stress").to_dict(),
    "dict with a run column": lambda series: series.rename_axis("run").reset_index().to_dict(),
    "dict of series": lambda series: {"stress": series},
    "run column": lambda series: series.rename_axis("run").reset_index(),
}


def test_keyed_results_go_by_key_in_every_container(open_study, design, frame):
    study, series = open_study(sample=design), frame["stress"].set_axis(NUMBERS).iloc[SHUFFLED]
    study.tell(1, {"stress": 0.5})
    for index, form in enumerate(KEYED_FORMS.values()):
        assert study.tell(NUMBERS, form(series + index), replace=True).matched_by == "run"
        np.testing.assert_array_equal(get_results(study), frame["stress"] + index)


def test_a_dict_may_hold_some_of_the_runs(open_study, design):
    study = open_study(sample=design)
    study.tell(study.ask(8), {3: 30.5, 1: 10.5})
    study.tell({6: 60.5, 5: None})
    study.tell(7, {7: 70.5})
    np.testing.assert_array_equal(get_results(study)[:7], [10.5, np.nan, 30.5, np.nan, np.nan, 60.5, 70.5])
    assert (study.counts.done, study.counts.failed) == (4, 1)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({3: 1.5, 9: 2.5}, "run 9 is not among `runs`"),
        ({0: 1.5, 1: 2.5, 2: 3.5}, "there is no run 0"),
        ({3: [1.5, 2.5, 3.5], 1: [4.5, 5.5, 6.5], 2: [7.5, 8.5, 9.5]}, "keys could be runs or columns"),
        (pd.Series([1.5, 2.5, 3.5], index=[2, 0, 1]), "could identify the rows.*remove the index"),
        ({"index": [3, 1, 2], "y": [1.5, 2.5, 3.5]}, "could identify the rows"),
        ([(3, 1.5), (1, 2.5), (2, 3.5)], "could identify the rows"),
        (pd.Series([1.5, 2.5, 3.5], index=["c", "a", "b"]), "could identify the rows"),
        ({"a": pd.Series([1.5, 2.5, 3.5], [1, 2, 3]), "b": pd.Series([1.5, 2.5, 3.5], [3, 2, 1])}, "different indexes"),
    ],
)
def test_keys_that_do_not_number_the_given_runs_are_refused(study, values, message):
    with pytest.raises(InvalidInput, match=message):
        study.tell([1, 2, 3], values)
    assert study.counts.pending == 16


def test_columns_of_one_sorted_or_filtered_frame_stay_aligned(study, frame):
    table = frame.assign(run=NUMBERS).sort_values("stress")
    study.tell(table["run"][:4], table["stress"][:4])
    study.tell(table[["load", "span"]][4:8], table["stress"][4:8])
    study.tell(NUMBERS[8:], frame["stress"][8:])
    done = study.runs("done")
    np.testing.assert_array_equal(done.results["y"], done.points.prod(axis=1))


def test_keyed_results_beside_points_in_another_order_are_refused(study, design, frame):
    with pytest.raises(InvalidInput, match="could identify the rows"):
        study.tell(design.points, frame["stress"].set_axis(NUMBERS).iloc[SHUFFLED].to_dict())


@pytest.mark.parametrize(
    ("name", "label"), [("case", "case_{}"), ("run_id", "Run_{}"), ("output", "out/sim{}.txt"), ("Name", "DP {}")]
)
def test_labels_in_lexicographic_order_go_by_their_numbers(study, frame, name, label):
    table = frame[["stress"]].assign(**{name: [label.format(number) for number in NUMBERS]}).sort_values(name)
    assert study.tell(encode_csv(table)).matched_by == "run"
    np.testing.assert_array_equal(get_results(study), frame["stress"])


@pytest.mark.parametrize(
    "column",
    [
        {"case": list("qwertyuiopasdfgh")},
        {"host": [f"node{index + 1:02}" for index in SHUFFLED]},
        {"job": 8_800 + 3 * SHUFFLED},
        {"scenario_id": 5 * NUMBERS},
        {"Lauf": SHUFFLED + 1},
        {"slurm_job": 48_211 + SHUFFLED},
        {"pid": 48_211 + 3 * SHUFFLED},
        {"tag": [chr(ord("A") + index) for index in SHUFFLED]},
    ],
    ids=lambda column: next(iter(column)),
)
def test_rows_are_not_paired_by_position_beside_a_possible_identifier(study, frame, column):
    with pytest.raises(InvalidInput, match=f"'{next(iter(column))}' .* could identify the rows"):
        study.tell(frame[["stress"]].assign(**column))


def test_distinct_whole_results_go_by_position(study, design):
    cycles = 48_211 + 7 * SHUFFLED
    assert study.tell({"cycles": cycles, "stress": NUMBERS / 3}).matched_by == "order"
    np.testing.assert_array_equal(study.runs().results["cycles"], cycles)
    batch = {"iterations": [12, 10, 14, 11, 13], "stress": NUMBERS[:5] / 3}
    assert Study(sample=design).tell(NUMBERS[:5], batch).recorded == 5


def test_remarks_times_and_ascending_job_numbers_leave_rows_in_order(study, frame):
    tracking = {
        "note": ["fine", "slow"] * 8,
        "end": pd.date_range("2030-01-01", periods=16)[SHUFFLED],
        "job": 7 * NUMBERS,
    }
    assert study.tell(frame[["stress"]].assign(**tracking)).matched_by == "order"
    np.testing.assert_array_equal(get_results(study), frame["stress"])


def test_a_table_s_ids_identify_runs_and_stay_in_downloads(open_study):
    rng = np.random.default_rng(0)
    ids = {"scenario_id": 2**60 + rng.permutation(200), "site": [f"=site {index}" for index in range(200)]}
    table = pd.DataFrame(rng.random((200, 2)), columns=["wind", "wave"]).assign(**ids)
    chosen = equipoint.thin(table, n=12, effort="quick")
    study = open_study(sample=chosen)
    study.next(2)
    picked = table.iloc[study.runs().rows].assign(cost=lambda rows: rows["wind"] + 2)
    assert study.runs().identifiers == {name: list(map(str, picked[name])) for name in ids}
    study.tell(encode_csv(picked[["scenario_id", "cost"]].sort_values("scenario_id")[:9]))
    study.tell(picked[["site", "cost"]].sort_values("site"))
    np.testing.assert_array_equal(get_results(study), picked["cost"])
    assert study.runs().as_file().startswith(b"run,row,scenario_id,site,wind,wave,cost\n")
    for format in ("csv", "xlsx"):
        receipt = study.tell(study.runs().as_file(format))
        assert (receipt.repeated, receipt.warnings) == (14, [])
    with pytest.raises(InvalidInput, match="'7' does not identify one run"):
        study.tell(b"scenario_id,cost\n7,1.5\n")
    with pytest.raises(InvalidInput, match="identify different runs"):
        study.tell({"run": 1, "site": picked["site"].iloc[1], "cost": 1.5})

    by_id = picked[:12].set_index("scenario_id")["cost"].sort_index()
    assert chosen.estimate(by_id).results == chosen.estimate(picked["cost"][:12].to_numpy()).results
    assert equipoint.thin(table.assign(site=table["site"] + "!"), n=12, effort="quick").id != chosen.id


@pytest.mark.parametrize("number_format", [None, "%.3f", "%.5g"])
def test_a_round_value_among_precise_ones_is_not_a_rounding(study, design, frame, number_format):
    download = encode_csv(frame.assign(run=NUMBERS), float_format=number_format).decode().splitlines()
    load, span, _, number = download[13].split(",")
    retyped = "\n".join([*download[:13], f"{round(float(load))},{span},44,{number}", *download[14:]]).encode()
    with_nominal = "\n".join([*download[:9], "40,1.1,44,"]).encode()
    for table, row in ((retyped, 14), (with_nominal, 10)):
        with pytest.raises(InvalidInput, match=f"row {row}, .*no run has this row's inputs"):
            study.tell(table)
    assert study.tell(retyped, add=True).added == 1
    assert study.runs("pending").numbers.tolist() == [13]
    assert study.runs().points[-1, 0] == round(design.points[12, 0])


def test_inputs_that_could_be_either_of_two_runs_are_refused():
    study = Study(sample=equipoint.import_sample([[0.1231, 0.5], [0.1234, 0.5], [0.9, 0.1]]))
    with pytest.raises(InvalidInput, match="too few digits"):
        study.tell(b"x1,x2,y\n0.123,0.5,1.5\n0.9,0.1,2.5\n")


def test_one_coarse_row_that_could_match_by_coincidence_is_refused():
    study = Study(sample=equipoint.import_sample(np.linspace(0.103, 0.903, 9)))
    with pytest.raises(InvalidInput, match="too few digits"):
        study.tell(b"x1,y\n0.5,1.5\n")


@pytest.mark.parametrize(
    "text",
    [
        "run,stress,sag\n1,50.5,0.1\nrun,sag,stress\n2,0.2,60.5\n",
        "# run stress sag\n1 50.5 0.1\n# run sag stress\n2 0.2 60.5\n",
        "run,stress,sag\n1,50.5,0.1\n# run,sag,stress\n2,0.2,60.5\n",
        "# run stress\n1 50.5\n# run sag\n2 0.2\n",
        "run,stress\n1,50.5\nrun,sag,stress\n2,0.2,60.5\n",
    ],
)
def test_a_second_header_that_differs_is_refused(study, text):
    with pytest.raises(InvalidInput, match=r"row 3: .* is another header than that of row 1"):
        study.tell(text.encode())


@pytest.mark.parametrize("has_header", [False, True])
def test_fixed_width_fields_that_touch_are_split(study, frame, has_header):
    lines = [f"{load:13.6E}{span:13.6E}{-stress:13.6E}" for load, span, stress in frame.to_numpy()]
    lines[2] = lines[2][:26] + "*" * 13
    study.tell("\n".join(["load span stress"] * has_header + lines).encode())
    np.testing.assert_allclose(get_results(study), -frame["stress"].mask(NUMBERS == 3), rtol=1e-6)
    assert study.counts.failed == 1


def test_a_blank_field_between_spaces_is_refused(study):
    with pytest.raises(InvalidInput, match="row 3 has too few cells"):
        study.tell(b"run stress sag\n1   50.5   0.1\n2          0.2\n3   70.5   0.3\n")


def test_fortran_exponents_asterisks_and_underscored_labels(study):
    study.tell(b"run,arm,y\n1,3_0,0.4123456-107\n2,1_11,*\n3,11_1,-1.5+100\n4,4_0,**********\n")
    np.testing.assert_array_equal(get_results(study)[:4], [4.123456e-108, np.nan, -1.5e100, np.nan])
    assert study.counts.failed == 2


def test_masked_results_are_failed_runs(open_study, design):
    study, masked = open_study(sample=design), np.ma.masked_values([1.5, -9999], -9999)
    study.tell([1, 2], {"y": masked})
    study.tell([3, 4], masked)
    study.tell([5, 6], masked[:, None])
    study.tell([7, 8], masked.astype([("y", float)]))
    np.testing.assert_array_equal(get_results(study)[:8], [1.5, np.nan] * 4)
    assert study.counts.failed == 4


def test_a_download_of_npy_leaves_pending_runs_pending(open_study, design):
    study = open_study(sample=design)
    study.tell([1, 2, 3], {"stress": [1.5, None, 2.5], "sag": [0.5, None, None]})
    receipt = study.tell(study.runs().as_file("npy"), replace=True)
    assert (receipt.matched_by, receipt.repeated, receipt.empty) == ("run", 3, 13)
    pending = np.load(io.BytesIO(study.runs("pending").as_file("npy")))
    pending[:2, 3:] = [[4.5, 5.5], [np.nan, np.nan]]
    study.tell(pending)
    assert study.runs().status[:6] == ["done", "failed", "done", "done", "failed", "pending"]


def test_a_name_that_looks_like_an_xlsx_escape_survives_a_round_trip():
    labels = {"name": "b", "distribution": "categorical", "values": ["c_x0042_", "d"]}
    study = Study(n=8, variables=[{"name": "a_x0041_b"}, labels], effort="quick")
    study.tell(1, {"y_x0043_": 1.5})
    download, resaved, rewritten = study.runs().as_file("xlsx"), io.BytesIO(), io.BytesIO()
    openpyxl.load_workbook(io.BytesIO(download)).save(resaved)
    pd.read_csv(io.BytesIO(study.runs().as_file())).to_excel(rewritten, index=False, engine="openpyxl")
    for file in (download, resaved.getvalue(), rewritten.getvalue()):
        receipt = study.tell(file)
        assert (receipt.repeated, receipt.empty, study.outputs) == (1, 7, ["y_x0043_"])


def test_a_serial_date_is_no_result(study):
    receipt = study.tell(b"run,date,y\n1,46030.5,1.5\n2,46031.25,\n")
    assert (study.outputs, study.counts.done) == (["y"], 1)
    assert "not outputs: date" in receipt.warnings[0]


def test_outputs_are_named_as_inputs_are(study, frame):
    study.tell(frame.rename(columns={"stress": "peak stress (MPa)"})[:15])
    study.update(goal={"output": "Peak_Stress"})
    study.tell(16, {"Peak_Stress": frame["stress"][15]})
    answer = study.estimate(outputs=["PEAK STRESS"], above={"peak stress": [50]})
    assert [(result.name, len(result.above)) for result in answer.results] == [("peak stress (MPa)", 1)]
    assert answer.goal.estimate == pytest.approx(46, rel=0.01)
    with pytest.raises(InvalidInput, match="above: no output is named 'peak stress \\(psi\\)'"):
        study.estimate(above={"peak stress (psi)": [50]})
