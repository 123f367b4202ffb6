"""The calls that only the page makes."""

import csv

import numpy as np
import pytest
from scipy import stats

from equipoint.domains.region.constraints import comparisons_in
from equipoint.variables import Space, Variable
from equipoint_app.tasks.tried_inputs import rebalanced
from tests.support.service import fresh, refusal


def density(http, **variable):
    response = http.post("/page/density", json=variable)
    assert response.status_code == 200, response.text
    return response.json()


@pytest.mark.parametrize(
    ("variable", "truth"),
    [
        ({"distribution": "normal", "mean": 300, "low": 299}, stats.truncnorm(-1, np.inf, 300)),
        ({"distribution": "gamma", "mean": 6, "cov": 0.5}, stats.gamma(4, scale=1.5)),
        ({"distribution": "student-t", "df": 3, "low": -1e9, "high": 1e9}, stats.t(3)),
    ],
)
def test_a_density_is_that_of_the_distribution(http, variable, truth):
    shape = density(http, **variable)
    edges = np.linspace(*shape["ends"], len(shape["shares"]) + 1)
    assert shape["shares"] == pytest.approx(np.diff(truth.cdf(edges)))
    assert sum(shape["shares"]) > 0.98 > 10 * max(shape["shares"])
    assert shape["usual_range"] == pytest.approx(truth.ppf([0.05, 0.95]))


def test_levels_have_a_bar_each_unless_they_are_many(http):
    labels = density(http, distribution="categorical", values=["b", "a"], probabilities=[0.75, 0.25])
    assert (labels["levels"], labels["shares"], labels["are_labels"]) == (["b", "a"], [0.75, 0.25], True)
    assert density(http, low=0, high=1, step=0.5)["levels"] == ["0", "0.5", "1"]
    counts = density(http, distribution="poisson", rate=3)
    assert counts["shares"] == pytest.approx(stats.poisson(3).pmf(np.arange(counts["ends"][1] + 1)))
    assert density(http, distribution="integer", low=0, high=10**15)["ends"] == [0, 10**15]
    assert sum(density(http, distribution="empirical", data=[0.5] * 9_000 + list(range(30)))["shares"]) > 0.99
    refusal(http.post("/page/density", json={"distribution": "gamma"}), 422, "shape")


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"potential": "yukawa", "method": "particles", "steps": 3},
        {"adaptive": {"first": 8, "step": 4}, "importance": [3.0, 1.0]},
        {"function": "a * x1 + x2", "params": {"a": 3.0}},
        {"constraints": ["x1 < a * x2"], "params": {"a": 2.0}},
        {"seed": str(2**62 + 1)},
    ],
)
def test_the_shortest_request_has_no_defaults_and_gives_the_same_set(service, http, fields):
    asked = fresh(**fields)
    sample = service.submit(**asked)
    assert http.get(f"/page/requests/{sample['id']}").json() == asked
    refusal(http.get("/page/requests/none"), 404, "none")


def balance(point, moved, constraints, variables):
    space = Space.of(None, [Variable.parse(each) for each in variables])
    equalities = [each.linear for each in comparisons_in(constraints, None, space)]
    return rebalanced(np.array(point, float), moved, equalities, space)


@pytest.mark.parametrize(
    ("point", "expected"),
    [
        ([0.6, 0.2, 0.6, 0.5], [0.6, 0.1, 0.3, 0.5]),  # the others keep their proportions
        ([0.1, 0.3, 0.3, 0.5], [0.1, 0.4, 0.5, 0.5]),  # until one meets its bound
        ([0.6, 0.0, 0.0, 0.5], [0.6, 0.4 * 0.4 / 1.4, 0.4 / 1.4, 0.5]),
    ],
)
def test_the_other_parts_of_a_mixture_make_room(point, expected):
    assert balance(point, 0, ["x1 + x2 + x3 == 1"], [{}, {"high": 0.4}, {}, {}]) == pytest.approx(expected, abs=1e-5)


def test_several_equalities_hold_together_and_levels_stay():
    variables = [{"distribution": "normal"}] * 4 + [{"distribution": "integer", "low": 0, "high": 5}]
    for point in np.random.default_rng(0).normal(size=(20, 4)):
        a, b, c, d, k = balance([*point, 2], 1, ["x1 + 2 * x2 - x3 == x5", "x2 + x3 + x4 == 3"], variables)
        assert (a + 2 * b - c, b + c + d, b, k) == pytest.approx((2, 3, point[1], 2))


def test_tried_inputs_keep_their_labels_and_text_stays_text(http):
    variables = [{"name": "a"}, {"name": "kind", "distribution": "categorical", "values": ["=1+1", "b, c"]}]
    body = {"name": "tried", "constraints": ["a < 0.8"]} | fresh(n=16, variables=variables)
    path = http.post("/studies?wait=300", json=body).json()["links"]["self"]
    runs = http.get(f"{path}/runs").json()["points"]
    assert http.post(f"{path}/results", json=[{"run": run, "=y": a} for run, a, _ in runs]).is_success
    checked = http.post(f"/page{path}/point", json={"point": [0.9, "b, c"], "moved": 0})
    assert checked.json() == {"changes": {}, "broken": ["a < 0.8"]}
    refusal(http.post(f"/page{path}/point", json={"point": [0.5, "d"]}), 422, "point")

    saved = http.post(f"/page{path}/predictions", content=b'kind,a\n"b, c",0.5\n=1+1,0.9\n')
    header, inside, outside = csv.reader(saved.text.splitlines())
    assert header == ["a", "kind", "'=y", "95% bound of =y"]
    assert (inside[:2], float(inside[2])) == (["0.5", "b, c"], pytest.approx(0.5, abs=0.01))
    assert (outside[1], outside[3]) == ("'=1+1", "")


def test_an_extension_of_a_table_keeps_its_ids_and_labels_and_overwrites_only_on_request(service, http):
    rows = np.random.default_rng(21).random((60, 2)).tolist()
    lines = [f"s{index},{a},{b},{'=1+1' if index % 2 else 'steel'}" for index, (a, b) in enumerate(rows)]
    table = "\n".join(["scenario_id,a,b,kind", *lines])
    parent_id = http.post("/samples/thin?n=6&wait=300", content=table).json()["id"]
    path = http.post("/studies", json={"name": "table", "sample": parent_id}).json()["links"]["self"]
    extension_id = service.sample(extend=parent_id, n=10)["id"]
    download = http.get(f"/samples/{extension_id}/points", params={"format": "csv", "offset": 6, "rows": True})
    header, *new_rows = download.text.splitlines()

    def upload(results, **query):
        content = "\n".join([f"{header},y", *(f"{row},{y}" for row, y in zip(new_rows, results, strict=True))])
        return http.post(f"/page{path}/results", params={"sample": extension_id} | query, content=content)

    assert upload([""] * 4).json()["runs"] == {"total": 6, "pending": 6, "done": 0, "failed": 0}
    assert upload(["failed", "", "", ""]).json()["runs"] == {"total": 7, "pending": 6, "done": 0, "failed": 1}
    assert upload([1, 2, 3, 4]).json()["added"] == 3
    refusal(upload([1, 2, 3, 5]), 409, "values: run 10 already has y")
    assert upload([1, 2, 3, 5], replace=True).json()["replaced"] == 1
    runs = http.get(f"{path}/runs", params={"status": "done"}).json()
    indices = service.view(extension_id)["rows"][6:]
    assert runs["identifiers"] == {"scenario_id": [f"s{index}" for index in indices]}
    expected = [[*rows[index], "=1+1" if index % 2 else "steel"] for index in indices]
    assert [row[1:] for row in runs["points"]] == [
        [*inputs, y] for inputs, y in zip(expected, [1, 2, 3, 5], strict=True)
    ]
