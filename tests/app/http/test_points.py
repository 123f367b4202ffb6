"""Points by id and by recipe, in each format."""

import io
import json

import numpy as np
import pytest

from tests.support.service import fresh, points_of, refusal

VARIABLES = [
    {"name": "=1+1", "low": 10, "high": 20},
    {"name": "c", "distribution": "categorical", "values": ["a", "b"]},
]


@pytest.fixture(scope="module")
def recipe():
    return fresh(n=20)


@pytest.fixture(scope="module")
def sample(service, recipe):
    return service.sample(**recipe)


def test_formats_agree_to_the_last_bit(http, sample):
    path, points = sample["links"]["points"], points_of(http, sample["id"])
    assert http.get(path).json() == {"columns": ["x1", "x2"], "points": points.tolist()}
    csv = http.get(path, params={"format": "csv"})
    assert csv.headers["content-type"].startswith("text/csv")
    assert np.array_equal(np.loadtxt(io.StringIO(csv.text), delimiter=",", skiprows=1), points)


@pytest.mark.parametrize(("offset", "limit"), [(0, 5), (7, 100), (19, 1), (20, 3), (500, 2), (3, 0)])
def test_offset_and_limit_pick_rows(http, sample, offset, limit):
    expected = points_of(http, sample["id"])[offset : offset + limit]
    assert np.array_equal(points_of(http, sample["id"], offset=offset, limit=limit), expected)
    assert (
        http.get(sample["links"]["points"], params={"offset": offset, "limit": limit}).json()["points"]
        == expected.tolist()
    )


def test_units_labels_and_input(service, http):
    sample = service.sample(**fresh(variables=VARIABLES))
    table = http.get(sample["links"]["points"]).json()
    assert table["columns"] == ["=1+1", "c"]
    assert sorted(label for _, label in table["points"]) == ["a"] * 8 + ["b"] * 8
    unit, before = points_of(http, sample["id"], unit=True), points_of(http, sample["id"], unit=True, input=True)
    assert np.allclose([row[0] for row in table["points"]], 10 + 10 * unit[:, 0])
    assert np.allclose(points_of(http, sample["id"], input=True)[:, 0], 10 + 10 * before[:, 0])
    assert not np.array_equal(unit, before)


def test_the_etag_follows_the_content(service, http, sample):
    path = sample["links"]["points"]
    first = http.get(path)
    assert first.headers["cache-control"] == "no-cache"
    assert http.get(path, headers={"If-None-Match": first.headers["etag"]}).status_code == 304
    assert http.head(path).headers["etag"] == first.headers["etag"]
    others = [
        f"{path}?format=csv",
        f"{path}?limit=3",
        f"{path}?input=true",
        service.sample(**fresh(n=20))["links"]["points"],
    ]
    for other in others:
        assert http.get(other, headers={"If-None-Match": first.headers["etag"]}).status_code == 200


def test_look_up_by_recipe_never_trains(service, http):
    recipe = fresh(potential="yukawa", mu=2, method="particles")
    refusal(http.get("/points", params=recipe), 404, "POST /samples")
    refusal(http.get("/points", params=recipe), 404, "POST /samples")
    sample = service.sample(**recipe)
    found = http.get("/points", params=recipe | {"mu": "2.0", "format": "csv"})
    assert found.headers["content-location"] == f"/samples/{sample['id']}/points?format=csv"
    assert found.content == http.get(found.headers["content-location"]).content
    assert http.get("/points", params=recipe).status_code == 200
    http.delete(sample["links"]["self"])
    refusal(http.get("/points", params=recipe), 404)


def test_look_up_takes_lists_and_parents(service, http, sample):
    recipe = fresh(variables=VARIABLES, adaptive=True)
    named, child = service.sample(**recipe), service.sample(extend=sample["id"], n=25)
    found = http.get("/points", params=recipe | {"variables": json.dumps(VARIABLES)})
    assert found.headers["content-location"] == named["links"]["points"]
    assert (
        http.get("/points", params={"extend": sample["id"], "N": 25}).headers["content-location"]
        == child["links"]["points"]
    )


@pytest.mark.parametrize(
    ("query", "field"),
    [("d=2", "n"), ("d=2&n=8&format=xls", "format"), ("d=2&n=8&sed=1", "sed"), ("d=2&n=8&n=9", "n"), ("d=x&n=8", "d")],
)
def test_a_bad_look_up_names_its_field(http, query, field):
    assert refusal(http.get(f"/points?{query}"), 422)["field"] == field


def test_a_set_of_several_pieces_is_streamed_whole(http):
    points = np.random.default_rng(0).random((1_100, 500))
    file = io.BytesIO()
    np.save(file, points)
    sample = http.post("/samples/import", content=file.getvalue()).json()
    assert http.get(sample["links"]["points"], params={"format": "npy"}).headers["transfer-encoding"] == "chunked"
    assert np.array_equal(points_of(http, sample["id"]), points)
    assert np.array_equal(points_of(http, sample["id"], offset=1_040, limit=20), points[1_040:1_060])
    http.delete(sample["links"]["self"])
