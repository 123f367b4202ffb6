"""Workbooks in and out, and what an upload is told."""

import numpy as np
import pytest

from equipoint.io.tables import MEDIA_TYPES
from tests.support.service import fresh, points_of, refusal, rows_in, workbook

NOTES = [["Runs of March"]]


def test_points_come_as_a_workbook_on_both_calls(service, http):
    recipe = fresh()
    sample_id = service.sample(**recipe)["id"]
    by_id = http.get(f"/samples/{sample_id}/points?format=xlsx")
    assert by_id.headers["content-type"] == MEDIA_TYPES["xlsx"]
    assert by_id.headers["content-disposition"].endswith('.xlsx"')
    assert rows_in(by_id.content) == [["x1", "x2"], *points_of(http, sample_id).tolist()]
    options = {"input": True, "offset": 3, "limit": 2}
    by_recipe = http.get("/points", params=recipe | options | {"format": "xlsx"})
    assert rows_in(by_recipe.content)[1:] == points_of(http, sample_id, **options).tolist()


def test_a_workbook_is_imported_from_the_sheet_that_is_named(http):
    rows = [[0.125, 0.625], [0.75, 0.375]]
    file = workbook(Notes=NOTES, **{"2024": [["a", "b"], *rows]})
    sample = http.post("/samples/import?sheet=2024", content=file).json()
    assert http.get(sample["links"]["points"]).json() == {"columns": ["a", "b"], "points": rows}
    assert sample["trained"] is False
    assert refusal(http.post("/samples/import?sheet=2025", content=file), 422, "2024")["field"] == "sheet"
    refusal(http.post("/samples/import?sheet=2024", json={"points": rows}), 422, "sheet")


def test_results_come_from_a_sheet_and_the_answer_says_how_they_were_matched(service, http):
    sample = service.sample(**fresh())
    assert sample["trained"] is True
    points, path = points_of(http, sample["id"]), f"/samples/{sample['id']}/estimate"
    runs = [["x1", "x2", "y"], *([a, b, 4 * a] for a, b in points[::-1].tolist())]
    answer = http.post(f"{path}?sheet=Runs", content=workbook(Notes=NOTES, Runs=runs)).json()
    assert (answer["matched_by"], answer["results"][0]["estimate"]) == ("columns", pytest.approx(2, abs=0.01))
    values = {"values": points[:, 0].tolist()}
    assert http.post(path, json=values).json()["matched_by"] == "order"
    refusal(http.post(f"{path}?sheet=Runs", json=values), 422, "sheet")


def test_the_same_points_again_get_the_warnings_of_their_own_upload(http):
    def upload(remarks):
        text = f"a,b{remarks and ','}{remarks}\n" + "".join(f"{row}{remarks and ',fine'}\n" for row in rows)
        sample = http.post("/samples/import", content=text).json()
        return sample["id"], [name for name in ("notes", "operator") if name in " ".join(sample["warnings"])]

    rows = ["0.13,0.71", "0.59,0.23", "0.87,0.47"]
    ids, left_out = zip(*map(upload, ["notes", "", "operator"]), strict=True)
    assert len(set(ids)) == 1
    assert left_out == (["notes"], [], ["operator"])


def test_json_numbers_that_spell_labels_stay_labels(http):
    body = {
        "points": [[1, 0.25], [0, 0.75]],
        "variables": [{"distribution": "categorical", "values": ["1", "0", "x"]}, {}],
    }
    sample = http.post("/samples/import", json=body).json()
    assert np.array_equal(points_of(http, sample["id"])[:, 0], [0, 1])
