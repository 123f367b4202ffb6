import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from equipoint.errors import InvalidInput, LimitExceeded
from equipoint.io.imports import import_sample
from equipoint.io.tables import read, stream
from tests.support.data import sample_of, space_of, written

SHEET = "xl/worksheets/sheet1.xml"


def saved(workbook):
    file = io.BytesIO()
    workbook.save(file)
    return file.getvalue()


def workbook_of(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return saved(workbook)


def edited(body, old, new, part=SHEET):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(body)) as source, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as target:
        assert old in source.read(part)
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new) if name == part else source.read(name))
    return file.getvalue()


def test_a_workbook_gives_the_sample_that_its_csv_does():
    rows = [["Trial of May"], [], [None, "b (m)", "a (m)"], [None, 0.9, 0.1], [None, "0.7", 0.3]]
    variables = [{"name": "a"}, {"name": "b"}]
    sample = import_sample(workbook_of(runs=rows), variables=variables)
    assert sample.id == import_sample(b"a,b\n0.1,0.9\n0.3,0.7", variables=variables).id


def test_the_first_sheet_is_read_unless_another_is_named():
    body = workbook_of(Plan=[["a"], [0.1]], Final=[["a"], [0.2]])
    first = import_sample(body)
    assert first.points.tolist() == [[0.1]]
    assert "only 'Plan' was read" in " ".join(first.warnings)
    assert import_sample(body, sheet="final").points.tolist() == [[0.2]]
    with pytest.raises(InvalidInput, match=r"sheet: .* it has 'Plan', 'Final'"):
        import_sample(body, sheet="Draft")
    with pytest.raises(InvalidInput, match="sheet: is only for"):
        import_sample(b"a\n0.1", sheet="Plan")


def test_a_refusal_of_results_names_the_sheet_that_was_read():
    with pytest.raises(InvalidInput, match=r"only 'Notes' was read\. Name another in `sheet`"):
        sample_of(4, 2).estimate(workbook_of(Notes=[["version"], [2]], Results=[["y"], [1], [2], [3], [4]]))


def test_results_added_to_the_download_are_matched():
    sample = sample_of(16, 2)
    workbook = openpyxl.load_workbook(io.BytesIO(written(sample.space, sample.points, "xlsx")))
    for row, value in enumerate(["y", "#DIV/0!", *sample.points[1:].sum(axis=1)], 1):
        workbook["points"].cell(row, 3, value)
    answer = sample.estimate(saved(workbook), sheet="points")
    assert (answer.matched_by, answer.results[0].missing) == ("columns", [0])
    assert answer.results[0].estimate == pytest.approx(1, abs=1e-3)


def test_a_typed_number_is_never_taken_for_thousands():
    table = read(workbook_of(runs=[["a", "b"], [1.234, "0,5"], [2.345, "1,5"]]), "points")
    assert table.numbers(0).tolist() == [1.234, 2.345]


def test_text_is_written_as_text_and_reads_back():
    labels = ["=1+1", "{=A1}", "'=x", "@a", "https://example.org", "007", "#N/A", "<r>&</r>"]
    variables = [{"name": "=2+2", "distribution": "categorical", "values": labels}, {"name": "b"}]
    sample = sample_of(8, variables=variables)
    body = written(sample.space, sample.points, "xlsx")
    cells = [row[0] for row in openpyxl.load_workbook(io.BytesIO(body)).active]
    assert {cell.data_type for cell in cells} == {"s"}
    assert {cell.value for cell in cells} == {"=2+2", *labels}
    assert import_sample(body, variables=variables).id == sample.id


def test_a_wrong_stated_size_loses_no_row():
    body = edited(workbook_of(runs=[["a"], [0.1], [0.2]]), b'ref="A1:A3"', b'ref="A1:A2"')
    assert len(read(body, "points")) == 2


def test_a_formula_that_was_never_calculated_is_not_a_failed_run():
    with pytest.raises(InvalidInput, match=r"B2.*never calculated"):
        read(workbook_of(runs=[["a", "y"], [0.1, "=A2*2"], [0.2, 0.4]]), "values")


@pytest.mark.parametrize("engine", ["xlsxwriter", "openpyxl"])
@pytest.mark.parametrize("row", [2, 300])
def test_a_formula_that_a_script_wrote_is_refused_in_any_row(engine, row):
    frame, file = pd.DataFrame({"a": np.arange(299) / 7, "y": 1.5}, dtype=object), io.BytesIO()
    frame.loc[row - 2, "y"] = f"=A{row}*2"
    frame.to_excel(file, index=False, engine=engine)
    with pytest.raises(InvalidInput, match=f"B{row} has a formula that was never calculated"):
        read(file.getvalue(), "values")


def test_a_formula_gives_its_saved_value():
    with xlsxwriter.Workbook(file := io.BytesIO()) as workbook:
        workbook.add_worksheet().write_formula("A1", "=1+1.5", value=2.5)
    assert read(file.getvalue(), "values").numbers(0).tolist() == [2.5]
    cells = b'<row r="3"><c r="A3"><f>A2*0</f><v>0</v></c><c r="B3" t="str"><f>""</f><v></v></c></row>'
    body = edited(workbook_of(runs=[["y", "z"], [0.5, 1.5]]), b"</sheetData>", cells + b"</sheetData>")
    calculated = edited(body, b'fullCalcOnLoad="1"', b"", "xl/workbook.xml")
    assert read(calculated, "values").numbers(0).tolist() == [0.5, 0]


def test_hidden_rows_and_columns_are_named_in_warnings():
    workbook = openpyxl.load_workbook(io.BytesIO(workbook_of(runs=[["a", "b"], [0.1, 0.2], [0.3, 0.4], [0.5, 0.6]])))
    workbook.active.row_dimensions[3].hidden = workbook.active.column_dimensions["B"].hidden = True
    table = read(saved(workbook), "values")
    assert len(table) == 3
    assert [(note.split()[1], note[-3:]) for note in table.notes] == [("rows", " 3."), ("columns", " 2.")]


def test_cells_without_addresses_are_read():
    body = edited(workbook_of(runs=[["a"]]), b"</sheetData>", b"<row><c><v>0.5</v></c></row></sheetData>")
    assert read(body, "values").numbers(0).tolist() == [0.5]


FAR_CELL = b'<row r="1000"><c r="XFD1000"><v>1</v></c></row>'


@pytest.mark.parametrize(
    "rows",
    [b"<row/>" * 2_000_000, FAR_CELL, b'<row r="2000000000"><c><v>1</v></c></row>'],
    ids=["packed", "wide", "tall"],
)
def test_a_small_workbook_that_would_fill_the_memory_is_refused(rows):
    body = edited(workbook_of(runs=[[0.5]]), b"</sheetData>", rows + b"</sheetData>")
    assert len(body) < 50_000
    with pytest.raises(LimitExceeded, match="as CSV"):
        read(body, "points")


def test_a_damaged_workbook_or_one_with_entities_is_refused():
    body = workbook_of(runs=[[0.5]])
    with_entity = edited(body, b"<worksheet", b'<!DOCTYPE worksheet [<!ENTITY a "b">]><worksheet')
    for bad in (body[:-100], edited(body, b"</sheetData>", b""), with_entity):
        with pytest.raises(InvalidInput, match="damaged"):
            read(bad, "points")


def test_too_many_points_for_a_workbook_are_refused_before_any_byte():
    with pytest.raises(LimitExceeded, match="ask for `csv`"):
        stream(space_of(100), np.zeros((20_000, 100)), "xlsx")
