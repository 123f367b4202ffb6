"""Tables to thin, as users hold and save them. Whatever the form, row k of the data set is the user's row k."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.io import saved_tables
from equipoint.io.tables import rows_of
from equipoint.local.thinning import read_request
from tests.support.service import workbook


def read(table, weights=None, **fields):
    _, data_set, notes = read_request(table, 1, weights, fields)
    return data_set, " ".join(notes)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    columns = {"load": rng.normal(900, 50, 60), "lanes": rng.integers(1, 5, 60), "g": 9.81}
    return pd.DataFrame(columns | {"de-icing": rng.choice(["salt", "none", "grit, coarse", "NA"], 60)})


FORMS = {
    "frame": lambda frame: frame.set_axis(range(900, 300, -10)),
    "nullable frame": lambda frame: frame.convert_dtypes().astype({"de-icing": "category"}),
    "named lists": lambda frame: frame.to_dict("list"),
    "records": lambda frame: frame.to_dict("records"),
    "structured array": lambda frame: frame.to_records(index=False),
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "european csv": lambda frame: frame.to_csv(index=False, sep=";", decimal=",").encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(frame, form):
    data_set, notes = read(FORMS[form](frame))
    assert rows_of(data_set.space, data_set.points) == list(frame.itertuples(index=False, name=None))
    assert [each.distribution for each in data_set.space.variables] == ["uniform", "uniform", "constant", "categorical"]
    assert (data_set.space.names, notes) == (list(frame), "")


@pytest.mark.parametrize(
    ("with_ids", "title"),
    [
        (lambda frame: frame.set_axis([*range(30)] * 2).to_csv(), "column 1"),
        (lambda frame: frame.set_axis([f"r{k}" for k in range(60)]).to_csv(), "column 1"),
        (lambda frame: pd.read_csv(io.StringIO(frame.to_csv())).assign(**frame), "Unnamed: 0"),
        (lambda frame: frame.assign(name=[f"bridge {k // 2 * 2 if k < 9 else k}" for k in range(60)]), "name"),
        (lambda frame: frame.assign(day=pd.date_range("2030-01-01", periods=60)), "day"),
        (lambda frame: frame.assign(BridgeId=range(700, 100, -10)), "BridgeId"),
        (lambda frame: frame.assign(scenario=range(60)), "scenario"),
    ],
)
def test_ids_are_left_out_and_named(frame, with_ids, title):
    data_set, notes = read(with_ids(frame))
    assert np.array_equal(data_set.points, read(frame)[0].points)
    assert list(data_set.identifiers) == ([] if title in ("column 1", "Unnamed: 0") else [title])
    assert notes.endswith(f"left out: {title}.")


def test_whole_numbers_that_are_no_ids_stay(frame):
    assert read(frame.assign(scenario=[1, 2, 3] * 20, grid=range(60)))[0].space.d == 6
    assert read(np.arange(120).reshape(60, 2))[0].space.d == 2


def test_weights_by_name_or_as_numbers(frame):
    weights = np.arange(60.0)
    named, _ = read(frame.assign(w=weights * 2.0**1015, junk=np.nan), "w", ignore=["junk"])
    assert np.array_equal(named.weights, weights / 59)
    assert named.digest == read(frame, weights)[0].digest != read(frame)[0].digest == read(frame, [3] * 60)[0].digest
    salt = named.space.variables[3].probabilities[-1]
    assert salt == pytest.approx(np.average(frame["de-icing"] == "salt", weights=weights), rel=1e-5)
    array = npy(np.column_stack([weights, frame.load]))
    assert read(array, "x1")[0].digest == read(array, "w", columns=["w", "a"])[0].digest


def test_labels_that_look_alike_are_kept_apart_with_a_note():
    data_set, notes = read({"deck": ["steel", "Steel", "wood"]})
    assert len(data_set.distinct.rows) == 3
    assert "'Steel' and 'steel' count as two" in notes


def test_rows_too_heavy_to_pick_once_get_a_note():
    table = np.concatenate([np.zeros(25), np.arange(1.0, 76)])
    notes = [read_request(table, n, None, {})[2] for n in (4, 20)]
    assert notes[0] == []
    assert "hold 25% of the table's weight" in notes[1][0]


def test_blank_lines_do_not_count_and_the_notes_say_so():
    data_set, notes = read(b"a,b\n1.5,2\n\n3.5,4\n,\n")
    assert data_set.points.tolist() == [[1.5, 2], [3.5, 4]]
    assert "line 3" in notes


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (b"a,b\n1.5,2\n2.5,\n", {}, "table: row 3, column 'b': the value is missing"),
        (b"a,b\n1.5,2\n,\n2.5,3\n", {}, "table: row 3: every value is missing"),
        (b"a,b\n,\n1.5,2\n2.5,3\n", {}, "table: row 2: every value is missing"),
        (b"a\n1.5\n2.5\n\n3.5\n", {}, "table: row 4: the value is missing"),
        (workbook(one=[["a", "b"], [1.5, 2], [], [2.5, 3]]), {}, "table: row 3: every value is missing"),
        (b"a,b\n1.5,dry\n2.5,\n", {}, "row 3, column 'b': the value is missing"),
        (pd.DataFrame({"a": ["dry", None, "wet"]}), {}, "row 2, column 'a': the value is missing"),
        (pd.DataFrame({"a": pd.array([1, None], "Int64")}), {}, "row 2, column 'a': the value is missing"),
        (np.ma.masked_equal([[1, 2], [3, -9]], -9), {}, "row 2, column 2: the value is missing"),
        ([[1, 2], [np.inf, 3]], {}, "row 2, column 1: 'inf' is not finite"),
        (b"a,b\n1.5,2\n2.5,3\n3.5,x\n", {}, "row 4, column 'b': 'x' is not a number"),
        (b"a,a\n1.5,2\n2.5,3\n", {}, "table: .*named 'a'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "table: .*named 'a'"),
        ({"a": ["dry", "w\0t"]}, {}, "row 2, column 'a': .* visible text"),
        ({"id": [1, 2]}, {}, "table: has no column to pick rows by"),
        ({"a": [1, 2], "w": [1, -1]}, {"weights": "w"}, "weights: row 2, column 'w': the weight is negative"),
        ({"a": [1, 2]}, {"weights": [1, None]}, "weights: row 2, .* the weight is missing"),
        (pd.DataFrame({"a": [1, 2]}), {"weights": pd.Series([1, 3], [1, 0])}, "weights: its index is in another order"),
        ({"a": [1, 2]}, {"weights": [0, 0]}, "weights: they are all 0"),
        ({"a": [1, 2]}, {"weights": [1, 2, 3]}, "weights: has 3 numbers for 2 rows"),
        ({"a": [1, 2]}, {"weights": "w"}, "weights: no column is named 'w'; the table has 'a'"),
        ({"a": [1, 2]}, {"ignore": ["b"]}, "ignore: no column is named 'b'"),
        ({"a": [1, 2]}, {"columns": ["a", "b"]}, "columns: has 2 names for 1 column"),
        ({"a": [1, 2]}, {"potential": "yukawa"}, "potential: unknown field"),
    ],
)
def test_refusals_name_the_place(table, options, message):
    with pytest.raises(InvalidInput, match=message):
        read(table, **options)


def test_a_table_may_have_a_million_rows_and_no_more():
    assert len(read(npy(np.arange(1e6)))[0].points) == 1_000_000
    assert len(read(b"0.5\n1.5\n" * 66_000)[0].points) == 132_000
    with pytest.raises(LimitExceeded, match="1,000,000"):
        read(np.zeros(1_000_001))


@pytest.mark.parametrize(
    "members",
    [
        {"table.npy": npy(np.zeros((60, 3)))},
        {"table.npy": npy(np.full((60, 4), 77.0))},
        {"weights.npy": npy(np.linspace(-1, 1, 60))},
        {"weights.npy": b"junk"},
        {"about.json": b"[]"},
    ],
)
def test_a_saved_table_reads_back_unless_it_was_altered(frame, members):
    data_set, _ = read(frame, np.arange(60))
    saved, altered = saved_tables.as_bytes(data_set), io.BytesIO()
    again, _ = read(saved)
    assert (again.digest, again.space.variables) == (data_set.digest, data_set.space.variables)
    with zipfile.ZipFile(io.BytesIO(saved)) as old, zipfile.ZipFile(altered, "w") as new:
        for name in old.namelist():
            new.writestr(name, members.get(name) or old.read(name))
    with pytest.raises(InvalidInput, match="not a thinned sample as Equipoint saves it"):
        read(altered.getvalue())


def test_labels_with_underscores_or_joiners_stay_labels():
    labels = ["1_11", "11_1", "3_0", "a\u200cb", "a\u200db"]
    for column in (labels[:3], labels[3:]):
        data_set, _ = read("\n".join(["arm,x", *(f"{label},0.5" for label in column)]).encode())
        assert data_set.space.variables[0].values == sorted(column)


@pytest.mark.parametrize(
    "text", ["1  0.5\t2.5\n2  1.5\t3.5\n", "1 0.5 2.5\n2\t1.5\t3.5\n", "1\t 0.5 2.5\n2 1.5 \t3.5\n"]
)
def test_spaces_and_tabs_may_be_mixed(text):
    assert read(text.encode())[0].points.tolist() == [[1, 0.5, 2.5], [2, 1.5, 3.5]]


def test_spaces_inside_cells_between_tabs_split_nothing():
    data_set, _ = read(b"site\tcost\nzone 1\t1 234,5\nzone 2\t2 345,5\n")
    assert rows_of(data_set.space, data_set.points) == [("zone 1", 1234.5), ("zone 2", 2345.5)]


@pytest.mark.parametrize("convert", [np.asarray, npy, np.ndarray.tolist, lambda chains: {"mu": chains[..., 0]}])
def test_chains_of_three_dimensions_are_refused_by_their_shape(convert):
    with pytest.raises(InvalidInput, match="shape"):
        read(convert(np.random.default_rng(0).random((30, 4, 2))))


def test_stan_s_warm_up_and_diagnostics_are_left_out_of_each_chain():
    chain = ["# save_warmup = 1", "lp__,accept_stat__,mu", "-9,0.5,30.5", "-8,0.6,20.5", "# Adaptation terminated"]
    chain += ["# Step size = 0.8", "-1,0.9,0.5", "-2,0.8,1.5", "# Elapsed Time: 0.1 seconds (Warm-up)"]
    data_set, notes = read("\n".join(chain * 2).encode())
    assert (data_set.space.names, data_set.weights.tolist()) == (["mu"], [0, 0, 1, 1] * 2)
    assert "warm-up draws, 4 of 8 rows" in notes
    assert "left out: lp__, accept_stat__" in notes


def test_a_serial_date_column_is_named_in_a_warning():
    assert "serial dates" in read(workbook(one=[["date", "wind"], [46030, 1.5], [46031, 2.5]]))[1]


def test_composed_and_decomposed_accents_are_one_label():
    assert read({"site": ["Orl\u00e9ans", "Orle\u0301ans", "Lyon"]})[0].points[:, 0].tolist() == [1, 1, 0]
