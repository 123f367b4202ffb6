"""Results are paired with the right points, or refused; and the answer says how, and what it left out."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

from equipoint.errors import InvalidInput
from equipoint.io.matching.samples import read_sample_results
from tests.support.data import sample_of, sobol, space_of

N = 64
VARIABLES = [{"name": "load", "low": 1, "high": 3}, {"name": "span", "distribution": "normal", "mean": 4, "sd": 0.5}]
SPACE = space_of(variables=VARIABLES)
UNIT = sobol(N, 2)
POINTS = SPACE.to_units(UNIT)
Y = POINTS[:, 0] ** 2 * POINTS[:, 1]
TABLE = pd.DataFrame({"load": POINTS[:, 0], "span": POINTS[:, 1], "y": Y})
SORTED = TABLE.sort_values("y")


def runs(given, space=SPACE, points=POINTS, unit=UNIT):
    sample = SimpleNamespace(space=space, points=points, unit=unit, stages=[len(points)], rows=None, population=None)
    return read_sample_results(given, sample)


def csv(frame, **options):
    return frame.to_csv(**{"index": False} | options)


def assert_paired(answer, matched_by, mentioned=""):
    assert list(answer.outputs) == ["y"]
    np.testing.assert_allclose(answer.outputs["y"], Y, rtol=1e-3)
    assert answer.matched_by == matched_by
    assert mentioned in " ".join(answer.warnings)


def test_the_answer_says_how_rows_were_matched():
    sample = sample_of(N, variables=VARIABLES)
    answers = [sample.estimate(given) for given in (csv(SORTED), SORTED.y.to_csv(), Y)]
    assert [answer.matched_by for answer in answers] == ["columns", "run", "order"]
    assert [answer.results[0].estimate for answer in answers] == pytest.approx([answers[2].results[0].estimate] * 3)


def test_dakota_s_table_is_matched_by_its_values():
    rows = [f"{k} NO_ID {a:.10g} {b:.10g} {y:.10g}" for k, (a, b, y) in enumerate(SORTED.to_numpy(), 1)]
    answer = runs("\n".join(["%eval_id interface x1 x2 response_fn_1", *rows]))
    assert list(answer.outputs) == ["response_fn_1"]
    np.testing.assert_allclose(answer.outputs["response_fn_1"], Y)
    assert answer.matched_by == "columns"
    for mentioned in ("eval_id", "interface", "x1 as load, x2 as span"):
        assert mentioned in " ".join(answer.warnings)


@pytest.mark.parametrize(
    ("given", "mentioned"),
    [
        (csv(SORTED[["span", "y", "load"]], header=["q", "y", "p"]), "p as load, q as span"),
        (csv(SORTED[["span", "y", "load"]], header=["q", "y", "p"], float_format="%.4g"), "p as load"),
        (csv(SORTED[["y", "span"]], header=["y", "q"]), "q as span"),
        (csv(SORTED, header=["LOAD [kN]", "Span (m)", "y"]), "LOAD [kN] as load"),
        (csv(SORTED[["span", "load", "y"]], header=False), "column 2 as load"),
        (csv(pd.DataFrame({"load": UNIT[:, 0], "span": UNIT[:, 1], "y": Y}).sort_values("y")), ""),
        (csv(pd.DataFrame({"u": UNIT[:, 0], "v": UNIT[:, 1], "y": Y}).sort_values("y")), "u as load"),
    ],
    ids=["swapped", "rounded", "one input", "units", "no header", "cube", "cube renamed"],
)
def test_inputs_are_found_wherever_they_stand(given, mentioned):
    assert_paired(runs(given), "columns", mentioned)


def test_the_cube_s_download_is_matched_where_variables_have_labels():
    space = space_of(variables=[VARIABLES[0], {"name": "kind", "distribution": "categorical", "values": ["u", "v"]}])
    table = pd.DataFrame({"load": UNIT[:, 0], "kind": UNIT[:, 1], "y": Y}).sort_values("y")
    assert_paired(runs(csv(table), space, space.to_units(UNIT)), "columns")


def test_renamed_columns_that_could_be_swapped_are_refused_unless_their_order_tells():
    space = space_of(2, {"distribution": "integer", "low": 1, "high": 3})
    grid = np.array([(a, b) for a in (1.0, 2.0, 3.0) for b in (1.0, 2.0, 3.0)])
    table = pd.DataFrame({"q": grid[:, 1], "p": grid[:, 0], "y": 10 * grid[:, 0] + grid[:, 1]})
    answer = runs(csv(table), space, grid, space.to_cube(grid))
    assert answer.outputs["y"].tolist() == table.y.tolist()
    with pytest.raises(InvalidInput, match="'q', 'p' could each be"):
        runs(csv(table[::-1]), space, grid, space.to_cube(grid))


@pytest.mark.parametrize(
    "inputs",
    [
        SPACE.to_units(sobol(N, 2, seed=1)),
        SPACE.to_units(np.random.default_rng(0).random((N, 2))),
        100 + 50 * qmc.LatinHypercube(3, rng=0).random(N),
    ],
    ids=["another seed", "random", "other variables"],
)
@pytest.mark.parametrize("options", [{}, {"index": True}, {"header": False}], ids=str)
def test_another_sample_s_results_are_refused(inputs, options):
    table = pd.DataFrame(inputs).add_prefix("p").assign(y=np.exp(inputs[:, 0] / inputs[:, 1]) ** 5)
    with pytest.raises(InvalidInput, match="not this sample's points"):
        runs(csv(table, **options))


def test_a_few_random_inputs_of_another_study_are_told_by_the_results_that_they_explain():
    p, q = np.random.default_rng(0).uniform(10, 20, (2, 24))
    with pytest.raises(InvalidInput, match="'p', 'q' are spread like inputs"):
        runs({"p": p, "q": q, "y": np.exp(p + q)}, points=POINTS[:24], unit=UNIT[:24])


@pytest.mark.parametrize(
    "other", [1 + 2 * sobol(N, 2, seed=1)[:, 0], 4 - SORTED.load.to_numpy()], ids=["new", "mirror"]
)
def test_another_sample_that_shares_one_variable_s_values_is_refused(other):
    with pytest.raises(InvalidInput, match="'p' are spread like inputs"):
        runs({"p": other, "q": SORTED.span.to_numpy(), "y": other * SORTED.span.to_numpy() ** 4})


def test_many_outputs_alone_go_by_order_even_where_they_resemble_inputs():
    load, span = POINTS.T
    outputs = {"same": load, "mass": 7 * load + 0.01 * span, "length": 1000 * span, "broke": 1.0 * (Y > 20), "y": Y}
    answer = runs(csv(pd.DataFrame(outputs)))
    assert (list(answer.outputs), answer.matched_by, answer.warnings) == (list(outputs), "order", [])


@pytest.mark.parametrize(
    "given",
    [
        SORTED[["y"]].to_csv(),
        SORTED.y.rename(None).to_csv(),
        SORTED.y.to_csv(header=False),
        SORTED[["y"]].reset_index().to_csv(),
        csv(SORTED[["y"]].assign(Run=SORTED.index + 1)),
        '"y"\n' + "".join(f'"{row + 1}" {y}\n' for row, y in SORTED.y.items()),
        SORTED[["y"]],
        SORTED.y,
    ],
    ids=["pandas", "nameless series", "no header", "reset", "run", "R", "frame", "series"],
)
def test_sorted_results_alone_follow_their_numbers(given):
    assert_paired(runs(given), "run", "not by their order")


def test_a_run_whose_number_is_absent_has_failed():
    answer = runs(SORTED[["y"]].drop(index=[5, N - 1]).to_csv())
    assert np.flatnonzero(np.isnan(answer.outputs["y"])).tolist() == [5, N - 1]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (SORTED[["y"]].assign(run=SORTED.index + 1000), "'run' .* does not number the 64 runs"),
        (TABLE[["y"]].assign(run=TABLE.index)[1:], "from 0 or from 1"),
        (SORTED[["y"]].assign(run=SORTED.index, case=SORTED.index[::-1]), "'run' and 'case' number the runs"),
        (
            SORTED[["y"]].assign(StdOrder=SORTED.index + 1, RunOrder=range(1, N + 1)),
            "'StdOrder' .* could identify the rows",
        ),
    ],
    ids=range(4),
)
def test_numbers_that_do_not_settle_the_pairs_are_refused(table, message):
    with pytest.raises(InvalidInput, match=message):
        runs(csv(table))


@pytest.mark.parametrize(("table", "matched_by"), [(SORTED, "columns"), (TABLE[["y"]], "run")], ids=["inputs", "alone"])
def test_columns_that_track_runs_are_left_out_and_listed(table, matched_by):
    count = np.arange(1, N + 1)
    answer = runs(csv(table.assign(run=count, exit_code=0, StdOrder=count[::-1], RunOrder=count)))
    assert_paired(answer, matched_by, "run, exit_code, StdOrder, RunOrder")


def test_a_result_beside_a_bad_exit_code_is_pointed_out():
    assert_paired(runs(csv(TABLE.assign(returncode=139 * (TABLE.index == 3)))), "columns", "not 0 in row 5")


def test_a_measurement_stays_an_output_whatever_its_name():
    assert list(runs(csv(TABLE.assign(index=Y / 7, std=Y / 9))).outputs) == ["y", "index", "std"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y\nerror\n2\n3", {"y": [np.nan, 2, 3]}),
        ("y\nERROR: no mesh\n2\nDiverged", {"y": [np.nan, 2, np.nan]}),
        ("cost,\n1.5,\n2.5,\n3.5,", {"cost": [1.5, 2.5, 3.5]}),
        ("error\n2\n3", {"y": [np.nan, 2, 3]}),
        ("error\n1\n2\n3", {"error": [1, 2, 3]}),
        ("y,error\nerror,error\n2,5\n3,6", {"y": [np.nan, 2, 3], "error": [np.nan, 5, 6]}),
        ("name,y\ncase_1,failed\ncase_2,2\ncase_3,3", {"y": [np.nan, 2, 3]}),
        ("note,error\nfirst,1\nsecond,2\nthird,3", {"error": [1, 2, 3]}),
        (
            "stress (Pa)   mass (kg)\n100    1\n200    2\n300    3",
            {"stress (Pa)": [100, 200, 300], "mass (kg)": [1, 2, 3]},
        ),
        (
            "peak stress   dry mass\n100    1\n200    2\n300    3",
            {"peak stress": [100, 200, 300], "dry mass": [1, 2, 3]},
        ),
    ],
)
def test_a_header_is_told_from_a_failed_run_and_from_its_own_spaces(text, expected):
    np.testing.assert_equal(runs(text, points=POINTS[:3], unit=UNIT[:3]).outputs, expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("peak stress dry mass\n100 1\n200 2\n300 3", "4 words for 2 columns"),
        ("y,z\noops,4\n2,5\n3,6", "row 2, column 'y'.*not a number"),
        ("error\nnan,5", "2 rows of results"),
        ("y,z\n1,1.7976931348623157e308\n2,5\n3,6", "row 2.*NaN for a failed run"),
        ("y\noops\n2\n3", "rows 3 to 4, under the header 'oops'"),
    ],
)
def test_a_doubtful_header_is_refused_with_its_cause(text, message):
    with pytest.raises(InvalidInput, match=message):
        runs(text, points=POINTS[:3], unit=UNIT[:3])


def test_outputs_of_one_name_are_renamed_aloud():
    answer = runs(csv(TABLE[["y", "y"]]))
    assert list(answer.outputs) == ["y", "y (2)"]
    assert "y as y (2)" in answer.warnings[0]


@pytest.mark.parametrize("columns", [{}, {"run": np.arange(1, N + 1)}], ids=["order", "run"])
def test_pass_or_fail_results_are_not_taken_for_rounded_inputs(columns):
    flags = {"a": 1.0 * (UNIT[:, 0] > 0.5), "b": 1.0 * (UNIT[:, 1] > 0.5), "y": Y}
    assert list(runs(flags | columns).outputs) == ["a", "b", "y"]


def test_inputs_in_a_range_too_narrow_for_float32_are_told_apart_or_refused():
    space = space_of(2, {"low": 1e9, "high": 1e9 + 1})
    points = space.to_units(UNIT)
    table = pd.DataFrame({"y": Y, "q": points[:, 1], "p": points[:, 0]}).sort_values("y")
    assert_paired(runs(csv(table), space, points), "columns")
    with pytest.raises(InvalidInput, match="too few digits"):
        runs(csv(table.set_axis(["y", "x2", "x1"], axis=1), float_format="%.4g"), space, points)
