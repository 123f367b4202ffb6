"""How the rows of a user's results find their points."""

import io
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import equipoint
from equipoint.errors import InvalidInput
from equipoint.io.matching.samples import read_sample_results
from tests.support.data import sobol, space_of, written

SPACE = space_of(
    variables=[
        {"name": "load", "low": 1000, "high": 5000},
        {"name": "=1+1", "distribution": "categorical", "values": ["steel", "=2", "old, bent"]},
        {"name": "k", "distribution": "log-uniform", "low": 1e-7, "high": 1e3},
    ]
)
POINTS = SPACE.to_units(sobol(200, 3))
RESULTS = np.arange(200.0)


def sheet(space=SPACE, points=POINTS):
    """The product's own CSV with a column of results, shuffled."""
    frame = pd.read_csv(io.BytesIO(written(space, points)))
    return frame.assign(y=np.arange(float(len(points)))).sample(frac=1, random_state=0)


def runs(given, space=SPACE, points=POINTS):
    sample = SimpleNamespace(
        space=space, points=points, unit=space.to_cube(points), stages=[len(points)], rows=None, population=None
    )
    return read_sample_results(given.encode() if isinstance(given, str) else given, sample).outputs


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"index": True},
        {"header": False},
        {"float_format": "%.3g"},
        {"float_format": "%.2f"},
        {"float_format": "%.2E", "sep": ";", "decimal": ","},
        {"float_format": "%.4g", "header": False, "sep": "\t"},
        {"header": ["Load (kN)", "material", "k", "y"]},
        {"columns": ["y", "k", "load"]},
    ],
    ids=str,
)
def test_sorted_and_rounded_rows_find_their_points(options):
    outputs = runs(sheet().to_csv(**{"index": False} | options))
    assert list(outputs) == ["y"]
    assert np.array_equal(outputs["y"], RESULTS)


def test_frames_records_and_columns_are_read_alike():
    for given in (sheet(), sheet().to_dict("records"), sheet().to_dict("list"), RESULTS, RESULTS.tolist()):
        assert np.array_equal(runs(given)["y"], RESULTS)


def test_rows_left_out_or_marked_are_failed_runs_and_a_rerun_replaces_one():
    frame = sheet().astype({"y": object})
    frame.loc[[3, 5, 7, 9], "y"] = ["#N/A", None, "NaN", None]
    text = pd.concat([frame.drop(index=[0, 199]), sheet().loc[[9]]]).to_csv(index=False)
    assert np.flatnonzero(np.isnan(runs(text)["y"])).tolist() == [0, 3, 5, 7, 199]


def test_copies_of_a_discrete_point_each_take_a_row():
    space = space_of(2, {"distribution": "integer", "low": 1, "high": 3})
    points = space.to_units(sobol(40, 2))
    placed = runs(sheet(space, points).to_csv(index=False), space, points)["y"].astype(int)
    assert sorted(placed) == list(range(40))
    assert np.array_equal(points[placed], points)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y\n1\n\n3\n", [1, np.nan, 3]),
        ("y\n\n1\n\n2\n3\n\n", [1, 2, 3]),
        ("y\n1\n2\n\n", [1, 2, np.nan]),
        ("1.5, 2.5, 3.5", [1.5, 2.5, 3.5]),
        ("y,note\n1,fine\n,ran out of memory\n3,fine\n", [1, np.nan, 3]),
    ],
)
def test_rows_go_by_order_without_coordinates(text, expected):
    np.testing.assert_array_equal(runs(text, points=POINTS[:3])["y"], expected)


def test_outputs_that_could_pass_for_coordinates_stay_outputs():
    space, points = space_of(1), sobol(64, 1)
    assert list(runs(np.round(np.hstack([points**2, points**3]), 2), space, points)) == ["y1", "y2"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([1.0] * 199, "199 rows of results for 200 points"),
        ("y\n" + "1\n" * 201, "row 202 is one too many"),
        ("y\n" + "1\n" * 198 + "\n" * 5, "198 rows"),
        (sheet().assign(load=np.sort(POINTS[:, 0])).to_csv(index=False), "row 2, column .*no point of the sample"),
        (sheet().assign(load=lambda f: f.load.mask(f.y == 18)).to_csv(index=False, header=False), "row 1, .*empty"),
        (pd.concat([sheet(), sheet()[:1].assign(y=-1)]).to_csv(index=False), "row 2, column 'y': row 202"),
        (sheet()[["'=1+1", "y"]].to_csv(index=False), "add the column 'load'"),
        (written(SPACE, POINTS), "no column of results"),
        ([*[1.0] * 199, "oops"], "row 200.*not a number"),
        ([*[1.0] * 199, 1.7e308], "row 200.*failed run"),
    ],
    ids=range(10),
)
def test_results_that_do_not_fit_are_refused(given, message):
    with pytest.raises(InvalidInput, match=message):
        runs(given)


def test_weighted_sums_of_normal_inputs_are_results_not_another_samples_inputs():
    sample = equipoint.sample(d=4, n=96, variables={"distribution": "normal"}, effort="quick")
    a, b, c, d = sample.points.T
    answer = sample.estimate({"sum": (a + b + c + d) / 2, "contrast": (a - b + c - d) / 2, "product": a * b})
    assert [result.name for result in answer.results] == ["sum", "contrast", "product"]
