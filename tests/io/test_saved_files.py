"""Imports of files as other programs save them: the same points as a clean file, with nothing changed in silence."""

import numpy as np
import pytest

from equipoint.errors import InvalidInput
from equipoint.io.imports import import_sample
from equipoint.io.tables import read
from equipoint.recipes.request import Recipe
from equipoint.variables import Variable

A_AND_B = [{"name": "a"}, {"name": "b"}]


def imported(text, variables=A_AND_B):
    return import_sample(text.encode(), None, variables)


def said(sample):
    return " ".join(sample.warnings)


@pytest.mark.parametrize(
    ("text", "mentioned"),
    [
        ("b (m),a (m)\n0.9,0.1", "a (m) as a, b (m) as b"),
        ("B [kg/m³];A[°C]\n0,9;0,1", "A[°C] as a"),
        ("b / mm\ta, mm\n0.9\t0.1", "b / mm as b"),
        ("b (N m)   a (m)\n0.9   0.1", "b (N m) as b"),
        ("% a b y\n0.1 0.9 0.5", "left out: y"),
        ("%b a\n0.9 0.1", ""),
        ("#b a\n0.9 0.1", "#b as b"),
        ("! b a\n0.9 0.1", ""),
        ("// b a\n0.9 0.1", ""),
        ("## b,a\n0.9,0.1", ""),
        ("#\tb\ta\n0.9\t0.1", ""),
        ("# b,a\n0.9 0.1", ""),
        ("b;a\n0.9,0.1", ""),
        ("% b,a\n0.9,0.1", "% b as b"),
        ("Made on Monday\n# b a\n0.9 0.1", "1 ('Made on Monday')"),
        ("# a and b are lengths\nb a\n0.9 0.1", "a and b are lengths"),
        ("% Model,plate\n% a,b,y\n0.1,0.9,5", "Model,plate"),
        ("% Model:   plate.mph\n% Nodes:   1\n% b (m)   a (m)   Von Mises stress (Pa)\n0.9   0.1   5", "Von Mises"),
        ('"a" "b"\n"1" 0.1 0.9', "left out: column 1"),
        ('"b","a"\n"7",0.9,0.1', "left out: column 1"),
        ("b\ta\nfirst\t0.9\t0.1", "left out: column 1"),
        ('"","b","a"\n"1",0.9,0.1', "left out: column 1"),
        ("b,a\nmm,kg\n0.9,0.1", "2 ('mm,kg')"),
        ("a,b\n0.1,0.9\n# 0.5,0.5\nSaved on Monday", "3 ('0.5,0.5'), 4 ('Saved on Monday')"),
        ("0.1,0.9", "in the order a, b"),
        ("# drawn by hand on Monday\n0.1 0.9", "in the order a, b"),
        ("0,1\n0.1,0.9", "Row 1 only numbers the columns"),
    ],
)
def test_a_file_gives_the_clean_one_s_sample_and_says_what_it_took(text, mentioned):
    sample = imported(text)
    assert sample.points.tolist() == [[0.1, 0.9]]
    assert sample.id == imported("a,b\n0.1,0.9").id
    assert mentioned in said(sample)


def test_a_clean_file_adds_no_warning():
    assert imported("b,a\n0.9,0.1").warnings == import_sample([[0.1, 0.9]], None, A_AND_B).warnings


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Zulauf [°C];Ablauf [°C]", ["Ablauf", "Zulauf"]),
        ("t (s);T (K)", ["T", "t"]),
        ("wind.speed;Air_Density", ["air density", "wind speed"]),
        ("p;T (°C)", ["T [°C]", "p [bar]"]),
        ("L (ft);L (m)", ["L [m]", "L [ft]"]),
    ],
)
def test_names_are_found_in_another_order_and_spelling(header, names):
    assert imported(f"{header}\n0,9;0,1", [{"name": name} for name in names]).points.tolist() == [[0.1, 0.9]]


def test_numbered_copies_of_one_variable_are_found_by_name():
    assert imported("z2,z1\n0.9,0.1", {"name": "z"}).points.tolist() == [[0.1, 0.9]]


def test_without_variables_a_worksheet_s_own_columns_are_left_out():
    sample = imported("StdOrder,RunOrder,PtType,Blocks,% solids,b\n2,1,1,1,0.1,0.9\n1,2,1,1,0.3,0.7", None)
    assert sample.columns == ["% solids", "b"]
    assert "StdOrder, RunOrder, PtType, Blocks" in said(sample)
    assert imported("% solids,b\n0.1,0.9", None).columns == ["% solids", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p,q\n0.1,0.9", "no column is named 'a', 'b'; the header has 'p', 'q'"),
        ("a,y\n0.1,0.9", "no column is named 'b'"),
        ("a (m),a (ft),b\n0.1,0.3,0.9", r"2 columns are named 'a' \('a \(m\)', 'a \(ft\)'\)"),
        ("a,b\n0.1,0.2\n0.3,0.4\n0.5 0.6", "row 4: '0.5 0.6' is all in one cell"),
        ("a,b\n0.1,0.2\n0.3,0.4\n0.5; 0.6", "row 4"),
        ("a,b\n0.1,0.2\n0.3,0.4\nsteel 0.6", "row 4"),
        ("a,b\n0.1,0.2\n0.3,0.4\n0.5 0.6 ran on Monday", "row 4"),
        ("a,b\n0.5 0.6\n0.1,0.2\n0.3,0.4", "row 2"),
        ("0.5 0.6\n0.1,0.2\n0.3,0.4", "row 1"),
        ("0.5;0.6\n0.1,0.2\n0.3,0.4", "row 1"),
        ("a,b\nfailed,failed\n0.1,0.2\n0.3,0.4", "row 2"),
    ],
)
def test_what_stays_ambiguous_is_refused(text, message):
    with pytest.raises(InvalidInput, match=message):
        imported(text)


def test_a_name_in_another_unit_is_not_the_variable():
    with pytest.raises(InvalidInput, match=r"no column is named 'T \[°C\]'"):
        imported("T [K]\n0.5", [{"name": "T [°C]"}])


@pytest.mark.parametrize("rows", [2, 3_000])
@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["Температура", "Давление"], "cp1251"),
        (["Сила (Н)", "Масса (кг)"], "cp1251"),  # noqa: RUF001
        (["Größe", "Zulauf [°C]"], "cp1252"),
        (["Długość", "Szerokość"], "cp1250"),
        (["温度", "圧力"], "shift_jis"),
        (["Länge", "b"], "utf-16-le"),
    ],
)
def test_a_header_is_read_in_its_own_encoding_however_many_numbers_follow(names, encoding, rows):
    lines = [",".join(names), *(f"{a:.5f},{b:.5f}" for a, b in np.random.default_rng(0).random((rows, 2)))]
    assert read("\r\n".join(lines).encode(encoding), "points").names == names


@pytest.mark.parametrize("field", ["skew", "p10", "callback"])
def test_no_field_is_suggested_for_one_that_is_like_none(field):
    for model in (Recipe, Variable):
        with pytest.raises(InvalidInput, match="unknown field; leave it out, or use one of"):
            model.parse({field: 1})


def test_a_close_field_or_label_is_suggested():
    with pytest.raises(InvalidInput, match="nearest known one is `high`"):
        Variable.parse({"hgih": 1})
    metal = [{"name": "metal", "distribution": "categorical", "values": ["steel", "brass"]}]
    with pytest.raises(InvalidInput, match="the nearest is 'steel'"):
        imported("metal\nsteal", metal)
    with pytest.raises(InvalidInput, match="they are 'steel', 'brass'"):
        imported("metal\nwood", metal)
