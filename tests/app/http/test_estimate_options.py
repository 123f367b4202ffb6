"""An estimate's options, predictions and pictures over HTTP."""

import json

import numpy as np
import pytest

from tests.support.service import fresh, points_of, refusal


@pytest.fixture(scope="module")
def runs(http, service):
    """A sample's path, and results at its points as JSON and as CSV."""
    sample_id = service.sample(**fresh(n=32))["id"]
    x, y = points_of(http, sample_id).T
    values = {"stress": (100 * x).tolist(), "2030": (x + y).tolist(), "sag": (y**2).tolist()}
    lines = [",".join(map(repr, row)) for row in zip(*values.values(), strict=True)]
    return f"/samples/{sample_id}/estimate", values, "\n".join([",".join(values), *lines])


def test_options_in_the_body_and_in_every_spelling_of_a_query(http, runs):
    path, values, csv = runs
    options = {
        "outputs": ["stress", "2030"],
        "quantiles": [0.25, 0.9],
        "above": {"stress": [60, 70], "2030": [1]},
        "below": [0.5],
        "predict": [[0.3, 0.4], [7, 0.5]],
    }
    answer = http.post(path, json={"values": values} | options).json()
    stress, total = answer["results"]
    assert [each["estimate"] for each in stress["quantiles"]] == pytest.approx([25, 90], abs=0.5)
    assert [each["estimate"] for each in stress["above"]] == pytest.approx([0.4, 0.3], abs=0.01)
    assert total["below"][0]["estimate"] == pytest.approx(1 / 8, abs=0.01)
    assert stress["predictions"]["values"][0] == pytest.approx(30, abs=0.1)
    assert [error is None for error in stress["predictions"]["errors"]] == [False, True]
    queries = [
        {name: json.dumps(value) for name, value in options.items()},
        "outputs=stress,2030&quantiles=.25, 0.9&above=stress=60,70,2030=1&below=0.5&predict=x2,x1%0A0.4,0.3%0A0.5,7",
        "outputs=stress&outputs=2030&quantiles=0.25&quantiles=0.9&above=stress=60&above=2030=1&above=stress=70"
        "&below=[0.5]&predict=0.3,0.4&predict=7,0.5",
    ]
    for query in queries:
        assert http.post(path, params=query, content=csv).json() == answer, query


@pytest.mark.parametrize(
    ("query", "field", "word"),
    [
        ("quantiles=95", "quantiles.0", "less than 1"),
        ("quantiles=[0.5", "quantiles", "JSON"),
        ("above=high", "above.0", "number"),
        ("above=60&above=sag=1", "above", "only some"),
        ("below=strain=1", "below", "'stress'"),
        ("outputs=strain", "outputs", "'stress'"),
        ("quantile=0.5", "quantile", "`quantiles`"),
        ("predict=[[1,2,3]]", "predict", "2 variables"),
        ("plot=fit", "plot", "format=png"),
        ("output=sag", "output", "`outputs`"),
        ("format=png&predict=0.5,0.5", "predict", "picture"),
        ("format=png&plot=pie", "plot", "distribution"),
    ],
)
def test_a_bad_option_is_refused_by_name(http, runs, query, field, word):
    path, _, csv = runs
    assert refusal(http.post(path, params=query, content=csv), 422, word)["field"] == field


def test_an_option_is_given_once(http, runs):
    path, values, _ = runs
    refusal(http.post(f"{path}?above=1", json={"values": values, "above": [2]}), 422, "above", "once")


def test_predictions_are_limited(http, runs):
    body = {"values": np.ones((32, 101)).tolist(), "predict": [[0.5, 0.5]] * 10_000}
    refusal(http.post(runs[0], json=body), 422, "predict", "1,000,000")


def test_pictures_of_the_outputs(http, runs):
    path, values, csv = runs
    png = http.post(f"{path}?format=png&outputs=stress", content=csv)
    assert (png.headers["content-type"], png.content[:4]) == ("image/png", b"\x89PNG")
    fit, shares = (
        http.post(f"{path}?format=svg&plot={kind}&output=sag", json={"values": values}) for kind in ("fit", "shares")
    )
    assert fit.headers["content-type"] == "image/svg+xml"
    assert "sag" in fit.text
    assert fit.text != shares.text
    refusal(http.post(f"{path}?format=png&output=strain", content=csv), 422, "output", "stress")
