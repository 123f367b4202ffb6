import contextlib
import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.io.tables import read
from tests.support.data import space_of, written

seeded = settings(derandomize=True, deadline=None, max_examples=150)
FLOATS = st.floats(allow_nan=False, allow_infinity=False).map(lambda x: x + 0.0)  # whole numbers have no -0
NAN = float("nan")


def numbers(body, **hints):
    table = read(body, "points", **hints)
    return list(table.names), np.column_stack([table.numbers(j) for j in range(len(table.names))])


@seeded
@given(arrays(float, st.tuples(st.integers(1, 6), st.integers(1, 4)), elements=FLOATS))
def test_every_format_reads_back_to_the_same_bits(points):
    space = space_of(points.shape[1])
    assert numbers(written(space, points))[1].tobytes() == points.tobytes()
    assert numbers(written(space, points, "npy"))[1].tobytes() == points.tobytes()
    assert numbers(written(space, points, "xlsx"))[1].tobytes() == points.tobytes()
    assert json.loads(written(space, points, "json")) == {"columns": space.names, "points": points.tolist()}


@pytest.mark.parametrize("rows", [0, 50_000])
def test_streams_join_up_across_chunks(rows):
    space, points = space_of(3), np.random.default_rng(0).random((rows, 3))
    assert np.array_equal(np.load(io.BytesIO(written(space, points, "npy"))), points)
    assert json.loads(written(space, points, "json"))["points"] == points.tolist()
    np.testing.assert_allclose(pd.read_csv(io.BytesIO(written(space, points))).to_numpy(float), points, rtol=1e-11)


def test_text_stays_text_and_reads_back():
    labels = ["=1+1", "'=x", "@a", "-b", 'a;=2,"c"', "<b>", "],[", -1]
    categories = {"name": "=1+1", "distribution": "categorical", "values": labels}
    space = space_of(variables=[categories, {"distribution": "integer", "low": 0, "high": 9}])
    points = np.column_stack([np.arange(8.0)] * 2)
    cells = list(csv.reader(io.StringIO(written(space, points).decode())))
    assert [row[0] for row in cells] == ["'=1+1", "'=1+1", "''=x", "'@a", "'-b", 'a;=2,"c"', "<b>", "],[", "-1"]
    assert cells[2][1] == "1"
    assert json.loads(written(space, points, "json"))["points"][0] == ["=1+1", 0]
    table = read(written(space, points), "points", space.names)
    assert table.names == space.names
    assert np.array_equal(table.coordinates(0, space.marginals[0]), points[:, 0])


@seeded
@given(
    arrays(float, st.tuples(st.integers(2, 6), st.integers(2, 4)), elements=st.floats(-1e6, 1e6)),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), ("|", "."), (" ", "."), (" ", ",")]),
    st.sampled_from(["{:.4f}", "{:.6E}", '"{:.5f}"', " {:+.2f} "]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["", "header", "title"]),
)
def test_a_file_saved_in_any_usual_way_reads_alike(values, marks, spelling, newline, encoding, top):
    delimiter, mark = marks
    names = ["Länge", "b", "c", "d"][: values.shape[1]]
    lines = [delimiter.join(spelling.format(value).replace(".", mark) for value in row) for row in values]
    above = {"": [], "header": [delimiter.join(names)], "title": ["Report", "", delimiter.join(names)]}[top]
    found, got = numbers(newline.join([*above, *lines]).encode(encoding))
    assert got.tolist() == [[float(spelling.format(value).strip('"')) for value in row] for row in values]
    assert found == (names if top else [""] * len(names))


@settings(seeded, max_examples=500)
@given(st.text('01259.,;\t "\n\r-e#ax%(', max_size=40) | st.binary(max_size=40), st.sampled_from([(), ("a", "x")]))
def test_any_file_is_read_or_refused_clearly(body, known):
    with contextlib.suppress(InvalidInput):
        table = read(body, "points", known)
        assert all(len(table.numbers(j)) == len(table) for j in range(len(table.names)))


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("y\n1,5\n2,25\n3\n", ["y"], [[1.5], [2.25], [3]]),
        ("y\n3,7e+05\n2e+06\n1,5e+05\n", ["y"], [[3.7e5], [2e6], [1.5e5]]),
        ("Report 2024\n\na;b\n 0,5 ; 1,5 \n", ["a", "b"], [[0.5, 1.5]]),
        ("a b\n-33.4 485\n", ["a", "b"], [[-33.4, 485]]),
        ("0,05\n0,5\n", [""], [[0.05], [0.5]]),
        ("a,b\n1,5\n2,25\n", ["a", "b"], [[1, 5], [2, 25]]),
        ('a,b\n"1,234.5","1,234"\n2.5,"12,345,678"\n', ["a", "b"], [[1234.5, 1234], [2.5, 12345678]]),
        ("a;b\n1.234,5;1.234\n2,5;12\n", ["a", "b"], [[1234.5, 1234], [2.5, 12]]),
        ("a;b\n0.25;1,5\n0.75;2,25\n", ["a", "b"], [[0.25, 1.5], [0.75, 2.25]]),
        ("y\n1\xa0234,5\n2 345,5\n", ["y"], [[1234.5], [2345.5]]),
        ("a,b\n(1.5),12%\n−2,1.0D+03\n3-,$4\n", ["a", "b"], [[-1.5, 0.12], [-2, 1000], [-3, 4]]),
        ("a,b\nNaN,#N/A\n1,#DIV/0!\nnull,TRUE\n2\n", ["a", "b"], [[NAN, NAN], [1, NAN], [NAN, 1], [2, NAN]]),
        ('Report\n""\ny\n""\n1.5\n', ["y"], [[NAN], [1.5]]),
        (
            "sep=;\nRuns;2\nVersion;1.2\na;b\n[m];[s]\n1;2\n3;4\n5;6\n7;8\n",
            ["a", "b"],
            [[1, 2], [3, 4], [5, 6], [7, 8]],
        ),
        ("a,b,\n-,-,\n1,2,\n,,\na,b,\n3,4,\nSaved on Monday,,\n", ["a", "b"], [[1, 2], [3, 4]]),
        ("# a b\n1.0e+00 2.0e+00\n# 5 6\n3.0e+00  4.0e+00\n", ["a", "b"], [[1, 2], [3, 4]]),
        ("0,1\n0.5,0.25\n", ["", ""], [[0.5, 0.25]]),
    ],
)
def test_spellings_and_layouts(text, names, rows):
    found, got = numbers(text.encode())
    assert found == names
    np.testing.assert_array_equal(got, rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,5", "row 1.*decimal comma"),
        ("y\n2\n1,5\n3\n", "row 3.*decimal comma"),
        ("y\n2.5\n1,5\n3.5\n", "row 3.*decimal"),
        ("a,b\n0.5,2.5\n0.5,1,5\n0.1,0.2\n", "row 3.*decimal comma"),
        ("a,b\n0.5,2,5\n0.5,1,5\n", "row 2.*decimal comma"),
        ("a;b\n0,5;2,5\n0,5;1.5\n0,1;0,2\n", "row 3, column 'b'.*decimal mark"),
        ("a\tb\n1,234\t2\n2,345\t3\n", "row 2, column 'a'.*thousands"),
        ("a,b\nabout 0.4,0.9\n0.1,0.2\n0.3,0.4\n0.5,0.6\n", "row 2, column 'a'.*not a number"),
        ("0..4,0.9\n0.1,0.2\n0.3,0.4\n", "row 1, column 1.*not a number"),
        ('a,b\n0.1,"0.2\n0.3,0.4\n', "row 2.*quotation mark"),
        ("a,b\n0.1,inf\n", "row 2, column 'b'.*not finite"),
        ('a,b\n0.1,0.2\n0.3,"1.5,234"\n0.5,0.6\n', "row 3, column 'b'.*not a number"),
        ("", "no rows"),
        ("PK\x03\x04", "not an XLSX workbook"),
    ],
)
def test_an_ambiguous_file_is_refused_by_row_and_cause(text, message):
    with pytest.raises(InvalidInput, match=message):
        numbers(text.encode())


def test_too_many_rows_are_refused():
    with pytest.raises(LimitExceeded, match="1,048,576"):
        read(b"0.5\n" * (2**20 + 1), "points")


def npy(array, **header):
    file = io.BytesIO()
    if header:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False} | header)
        return file.getvalue() + array.tobytes()
    np.save(file, array)
    return file.getvalue()


def test_npy_of_any_order_and_type():
    values = np.arange(6).reshape(3, 2)
    for saved in (np.asfortranarray(values), values.astype(">f4"), values.astype(np.uint8)):
        assert np.array_equal(numbers(npy(saved))[1], values)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (npy(np.array([{}, 1])), "pickled"),
        (npy(np.zeros(4), shape=(10**12, 2)), "promises"),
        (npy(np.zeros(4), shape=(-2, -2)), "shape"),
        (npy(np.zeros((2, 2, 2))), "shape"),
        (npy(np.zeros(4, complex)), "complex"),
        (npy(np.zeros(4))[:20], "not an NPY file"),
    ],
    ids=range(6),
)
def test_a_bad_npy_is_refused(body, message):
    with pytest.raises(InvalidInput, match=message):
        read(body, "points")


def test_digits_in_spaced_groups_are_never_guessed_at():
    with pytest.raises(InvalidInput, match="thousands"):
        read(b"122 105\n340 220\n", "values")
    assert read(b"a b\n122 105\n340 220\n", "values").names == ["a", "b"]
    assert read(b"cost\n122 105\n340 220\n", "values").names == ["cost"]
    assert len(read(b"122 105\n340 220\n", "points", width=2).names) == 2
