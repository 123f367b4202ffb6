import numpy as np
import pytest

import equipoint
from equipoint.errors import InvalidInput
from equipoint.io.imports import import_sample
from tests.support.data import sample_of, written

NAMED = [{"name": "a", "low": 0, "high": 10}, {"name": "kind", "distribution": "categorical", "values": ["u", "v"]}]


def test_the_centred_discrepancy_of_a_published_design():
    design = (np.array([(1, 3), (2, 6), (3, 2), (4, 5), (5, 1), (6, 4)]) - 0.5) / 6
    assert import_sample(design).quality["centered"]["points"] == pytest.approx(0.09023325, abs=1e-8)


def test_the_id_follows_the_points_not_the_file():
    first = import_sample([[0.1, 0.2], [0.3, 0.4]])
    assert import_sample(b"x1;x2\r\n0,1;0,2\r\n0,3;0,4\r\n").id == first.id
    assert import_sample([[0.1, 0.2], [0.3, 0.5]]).id != first.id


def test_a_header_gives_the_names_and_an_index_or_remarks_are_left_out():
    sample = import_sample(b",width,'=1+1,note\n0,0.1,0.2,fine\n1,0.3,0.4,late\n", "csv")
    assert sample.columns == ["width", "=1+1"]
    assert sample.points.tolist() == [[0.1, 0.2], [0.3, 0.4]]
    assert "note" in sample.warnings[-1]


def test_named_variables_pick_their_columns():
    assert import_sample(b"Kind,y,a\nv,7,2.5\nU,8,5\n", "csv", NAMED).points.tolist() == [[2.5, 1], [5, 0]]
    assert import_sample([[2.5, "v"], [5, "u"]], None, NAMED).points.tolist() == [[2.5, 1], [5, 0]]


def test_a_table_of_labels_alone_reads_back():
    variables = {"distribution": "categorical", "values": ["red", "NA", "dark blue"]}
    sample = sample_of(9, 2, variables)
    assert import_sample(written(sample.space, sample.points), "csv", variables).id == sample.id


def test_an_extension_keeps_imported_rows_bit_for_bit():
    low, high = np.array([1e-7, 1e3, 1e5]), np.array([1e-6, 1e4, 1e6])
    rows = np.random.default_rng(0).uniform(low, high, (20, 3))
    parent = import_sample(rows, None, [{"low": a, "high": b} for a, b in zip(low, high, strict=True)])
    points = equipoint.sample(extend=parent, n=27).points
    assert points[:20].tobytes() == rows.tobytes()
    assert np.all((low < points) & (points < high))


def test_repeated_rows_on_the_bounds_improve():
    parent = import_sample([[0, 0], [0, 0], [1, 1], [1, 1], [0, 1], [0.5, 0.5]])
    better = equipoint.sample(improve=parent)
    assert len(np.unique(better.points, axis=0)) == 6
    assert better.quality["energy"]["points"] < parent.quality["energy"]["points"]


@pytest.mark.parametrize(
    ("body", "variables", "message"),
    [
        (b"a,b\n0.1,0.2\n0.3,\n", None, "row 3, column 'b'.*empty"),
        (b"a,b\n0.1,0.2\n1.3,0.4\n", None, "row 3, column 'a'.*outside the bounds.*`variables`"),
        (b"a,kind\n1,u\n2,w\n", NAMED, "row 3, column 'kind'.*not one of"),
        (b"kind,b\nu,1\n", NAMED, "no column is named 'a'"),
        (b"a,a\n0.1,0.2\n", None, "named 'a'"),
        ([[1], [1.5]], {"distribution": "integer", "low": 1, "high": 3}, "row 2.*levels"),
        ([[0.1, 0.2], [0.3]], None, "row 2"),
        ([[0.1, [0.2]]], None, "row 1, column 2"),
        ([[0.1, 10**400]], None, "row 1, column 2"),
        ([[0.1]], NAMED, "1 column for 2 variables"),
        ([[0.5] * 1001], None, "1,000"),
        ([], None, "empty"),
        ([[]], None, "empty"),
        (3, None, "list"),
    ],
)
def test_bad_points_are_refused_by_row_and_cause(body, variables, message):
    with pytest.raises(InvalidInput, match=message):
        import_sample(body, None, variables)
