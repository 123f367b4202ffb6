"""The calls on studies, as a program in any language meets them."""

import io
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest

import equipoint
from tests.support.service import fresh, points_of, refusal, rows_in

VARIABLES = [{"name": "load", "low": 1, "high": 3, "unit": "kN"}, {"name": "span"}]
RECIPE = {"n": 24, "variables": VARIABLES, "effort": "quick"}


@pytest.fixture
def study(http, service):
    """The path of a new study."""
    answer = http.post("/studies", json={"name": "bridge", "sample": service.sample(**RECIPE)["id"], "goal": {}})
    assert answer.status_code == 200, answer.text
    return answer.headers["Location"]


def results_of(http, study):
    return [{"run": run, "stress": load * span} for run, load, span in http.get(f"{study}/runs").json()["points"]]


def test_deleting_a_sample_never_harms_a_study(http, service):
    recipe = fresh()
    sample_id = service.sample(**recipe)["id"]
    points = points_of(http, sample_id)
    bodies = [{"sample": sample_id}, recipe, {"extend": sample_id, "n": 20}]
    paths = [http.post("/studies", json={"name": "a"} | body).headers["Location"] for body in bodies]
    assert http.delete(f"/samples/{sample_id}").status_code == 204
    for path in paths:
        assert http.get(path, params={"wait": 300}).json()["status"] == "ready"
        assert np.array_equal(np.array(http.get(f"{path}/runs").json()["points"])[:16, 1:], points)
    assert len(http.post(f"{paths[0]}/next?wait=300", json={"n": 2}).json()["points"]) == 2
    assert not [each for each in http.get("/samples?limit=1000").json()["samples"] if "study" in each["id"]]
    refusal(http.get(f"/samples/study-{paths[2].rpartition('/')[2]}-first"), 404)


def test_an_idempotency_key_makes_one_study_and_one_batch(http):
    key, body = {"Idempotency-Key": uuid.uuid4().hex}, {"name": "once", **fresh()}
    with ThreadPoolExecutor(4) as threads:
        views = list(threads.map(lambda _: http.post("/studies?wait=300", json=body, headers=key).json(), range(4)))
        [path] = {view["links"]["self"] for view in views}
        batches = threads.map(lambda _: http.post(f"{path}/next?wait=300", json={"n": 2}, headers=key), range(4))
        assert len({batch.text for batch in batches}) == 1
    assert http.get(path).json()["runs"]["total"] == 18
    refusal(http.post("/studies", json=body | {"name": "other"}, headers=key), 422, "Idempotency-Key")
    refusal(http.post(f"{path}/next", json={"n": 3}, headers=key), 422, "Idempotency-Key")
    assert http.post("/studies", json=body).json()["id"] != views[0]["id"]


def test_twenty_callers_post_at_once_and_one_of_rival_values_wins(http, study):
    def post(caller):
        own = http.post(f"{study}/results", json=[{"run": caller, "y": caller / 7}])
        return own.status_code, http.post(f"{study}/results", json={"run": 24, "y": caller}).status_code

    with ThreadPoolExecutor(20) as threads:
        own, rivals = zip(*threads.map(post, range(1, 21)), strict=True)
    assert (set(own), sorted(rivals)) == ({200}, [200] + [409] * 19)
    done = http.get(f"{study}/runs?status=done").json()["points"]
    assert [row[-1] for row in done] == [caller / 7 for caller in range(1, 21)] + [rivals.index(200) + 1]
    assert http.get(study).json()["runs"] == {"total": 24, "pending": 3, "done": 21, "failed": 0}


def test_results_come_as_any_json_or_file_with_their_switches(http, study):
    bodies = [{"values": {"run": [1], "y": [1.5]}}, {"run": [2], "y": [2.5]}, {"results": [{"run": 3, "y": None}]}]
    for body in bodies:
        assert http.post(f"{study}/results", json=body).status_code == 200
    refusal(http.post(f"{study}/results", content=b"run,y\n4,4.5\n1,7\n"), 409, "row 3", "run 1", "replace")
    assert http.post(f"{study}/results?replace=true", content=b"run,y\n1,7\n").json()["replaced"] == 1
    assert http.post(f"{study}/results", json={"run": 2, "y": 8, "replace": True}).json()["replaced"] == 1
    elsewhere = [{"load": 2.125, "span": 0.5625, "y": 9}]
    refusal(http.post(f"{study}/results", json=elsewhere), 422, "add")
    assert http.post(f"{study}/results?add=true", json=elsewhere).json()["added"] == 1

    runs = http.get(f"{study}/runs?limit=4").json()
    assert (runs["columns"], runs["status"]) == (["run", "load", "span", "y"], ["done", "done", "failed", "pending"])
    assert [row[-1] for row in runs["points"]] == [7, 8, None, None]
    assert (
        http.get(f"{study}/runs?status=done&offset=2&format=csv").text
        == 'run,"load [kN]",span,y\n25,2.125,0.5625,9.0\n'
    )
    assert len(rows_in(http.get(f"{study}/runs?status=pending&format=xlsx").content)) == 22
    assert np.load(io.BytesIO(http.get(f"{study}/runs?format=npy").content)).shape == (25, 4)


def test_a_study_is_fitted_when_its_runs_are_in_and_a_list_never_fits(http, study):
    results = results_of(http, study)
    refusal(http.get(f"{study}/estimate"), 409, "no run has a result")
    http.post(f"{study}/results", json=results[1:])
    assert http.get(study).json()["progress"] is None
    assert http.get(f"{study}/estimate").json()["results"][0]["missing"] == []
    http.post(f"{study}/results", json=results)
    [listed] = http.get("/studies", params={"search": study.rpartition("/")[2]}).json()["studies"]
    assert (listed["met"], listed["progress"]["current"]) == (False, False)
    shown = http.get(study).json()
    assert shown["met"]
    assert shown["progress"]["estimate"] == pytest.approx(1, abs=0.01)

    assert http.get(f"{study}/estimate?format=svg&plot=effects").text.count("<svg") == 1
    [stress] = http.post(f"{study}/predict", json={"points": [[2, 0.25], [9, 0.25]]}).json()["results"]
    assert (stress["name"], stress["values"][0], stress["errors"][1]) == ("stress", pytest.approx(0.5, abs=0.01), None)
    changed = http.patch(study, json={"goal": {"output": "sag"}}).json()
    assert (changed["met"], changed["progress"]) == (False, None)
    assert "no output is named 'sag'" in http.get(study).json()["warnings"][-1]
    assert http.patch(study, json={"goal": None}).json()["goal"] is None


def test_studies_are_searched_paged_renamed_and_deleted(http, service):
    word, sample_id = uuid.uuid4().hex, service.sample(**RECIPE)["id"]
    bodies = [{"name": f"Über {word}"}, {"name": "b", "labels": [word]}, {"name": "c", "labels": {"team": word}}]
    made = [http.post("/studies", json=body | {"sample": sample_id}).json() for body in bodies]

    def found(search):
        return [view["name"] for view in equipoint.Client(service.url).studies(f"{word} {search}")]

    assert (found("LOAD"), found("über"), found("team"), found("absent")) == (
        ["c", "b", f"Über {word}"],
        [f"Über {word}"],
        ["c"],
        [],
    )
    first = http.get("/studies", params={"search": word, "limit": 2}).json()
    assert [view["id"] for view in http.get(first["next"]).json()["studies"]] == [made[0]["id"]]

    path = made[1]["links"]["self"]
    renamed = http.patch(path, json={"name": 'a "b"\r\n/ü'}).json()
    assert (renamed["labels"], renamed["created_at"]) == ([word], made[1]["created_at"])
    assert http.get(f"{path}/archive").headers["Content-Disposition"].endswith("''a%20%22b%22%0D%0A%2F%C3%BC.study")
    refusal(http.patch(path, json={"name": None}), 422, "name")
    assert http.delete(path).status_code == 204
    for answer in (http.get(path), http.delete(path), http.post(f"{path}/results", json=[{"run": 1, "y": 1}])):
        refusal(answer, 404, "there is no study")


def test_a_name_finds_its_study_after_another_was_renamed_away(service):
    client, name = equipoint.Client(service.url), uuid.uuid4().hex
    first = client.study(name, **RECIPE)
    first.update(name=f"old {name}")
    second = client.study(name, **RECIPE)
    assert first.id != second.id == client.study(name).id
    assert client.study(first.id).name == f"old {name}"
    first.update(name=name)
    with pytest.raises(equipoint.errors.Conflict, match="2 studies have this name"):
        client.study(name)


def test_an_archive_comes_back_as_a_study_of_its_own(http, study):
    http.post(f"{study}/results", json=results_of(http, study)[:5])
    archive = http.get(f"{study}/archive").content
    copy = http.post("/studies/import?name=copy", content=archive).headers["Location"]
    assert http.get(f"{copy}/runs").json() == http.get(f"{study}/runs").json()
    http.delete(study)
    inputs = dict(zip(["load", "span"], http.get(f"{copy}/runs").json()["points"][9][1:], strict=False))
    assert http.post(f"{copy}/results", json=inputs | {"stress": 1.0}).json()["runs"]["done"] == 6
    for body, cause in ((b"", "not a study"), (b"run,y\n", "not a study"), (archive[: len(archive) // 2], "damaged")):
        refusal(http.post("/studies/import", content=body), 422, cause)


def test_a_used_up_domain_is_a_conflict(http):
    body = {"name": "few", "n": 3, "d": 1, "variables": {"distribution": "integer", "low": 1, "high": 3}}
    path = http.post("/studies?wait=300", json=body).headers["Location"]
    refusal(http.post(f"{path}/next?wait=300", json={"n": 2}), 409, "no run left")


def test_with_no_worker_a_study_waits_and_can_be_cancelled_and_a_reader_cannot_write(guarded):
    http = guarded.http
    answer = http.post("/studies?reuse=true", json={"name": "waiting", **fresh()})
    path, view = answer.headers["Location"], answer.json()
    assert (answer.status_code, view["status"], view["runs"]["total"]) == (202, "queued", 0)
    assert "no worker" in view["warnings"][0]
    refusal(http.get(f"{path}/runs"), 409, "no runs yet")
    refusal(http.patch(path, json={}, headers={"Authorization": "Bearer reader"}), 403, "read-only")
    assert http.post(f"{path}/cancel").json()["status"] == "failed"
    assert http.post("/studies?reuse=true", json={"name": "waiting"}).json()["status"] == "queued"
    http.delete(path)


def test_a_sample_says_when_it_was_first_asked_for_and_gives_its_stages(http, service):
    began, recipe = datetime.now(UTC), fresh(variables={"name": "staged"}, adaptive={"first": 8, "step": 4})
    parent = service.sample(**recipe)
    assert began <= datetime.fromisoformat(parent["created_at"]) <= datetime.now(UTC)
    assert service.sample(**recipe)["created_at"] == parent["created_at"]
    assert equipoint.Client(service.url).get(parent["id"]).created_at == datetime.fromisoformat(parent["created_at"])
    child = service.sample(extend=parent["id"], n=28)
    whole = points_of(http, child["id"])
    assert child["stages"][:3] == [8, 12, 16]
    for options, rows in [
        ({"stage": 1}, whole[:8]),
        ({"stage": "last"}, whole[16:]),
        ({"stage": 2, "offset": 3, "limit": 9}, whole[11:12]),
    ]:
        assert np.array_equal(points_of(http, child["id"], **options), rows)
    by_recipe = http.get("/points", params={"extend": parent["id"], "n": 28, "stage": "last"})
    assert by_recipe.json()["points"] == whole[16:].tolist()
    for stage in (0, 99, "first"):
        refusal(http.get(f"/samples/{child['id']}/points?stage={stage}"), 422, "stage")
    assert [each["id"] for each in http.get("/samples?search=STAGED").json()["samples"]] == [child["id"], parent["id"]]


def test_removed_runs_leave_pages_and_replayed_batches(http, study):
    def add_batch():
        response = http.post(f"{study}/next?wait=300", json={"n": 2}, headers={"Idempotency-Key": "batch"})
        return [row[0] for row in response.json()["points"]]

    assert add_batch() == [25, 26]
    assert http.delete(f"{study}/runs?run=2&run=4-23&run=25").json()["runs"]["total"] == 4
    assert add_batch() == [26]
    assert [row[0] for row in http.get(f"{study}/runs?offset=1&limit=2").json()["points"]] == [3, 24]
    refusal(http.delete(f"{study}/runs"), 422, "run")
    refusal(http.delete(f"{study}/runs?run=27"), 422, "no run 27")


def test_search_ranks_by_relevance_across_pages_and_ignores_the_inside_of_ids(http, service):
    def search_names(text):
        names, path = [], f"/studies?limit=2&search={text}"
        while path:
            page = http.get(path).json()
            names, path = names + [view["name"] for view in page["studies"]], page["next"]
        return names

    sample_id = service.sample(**RECIPE)["id"]
    expected = ["Bracket trial 2", "Old bracket trial 2", "Bracket 2, trial", "Bracket trial 21", "Bracket trial 12"]
    for name in (*expected[:3], expected[4], expected[3], "Bracket trial 3"):
        study_id = http.post("/studies", json={"name": name, "sample": sample_id}).json()["id"]
    assert search_names("bracket TRIAL 2") == expected
    assert search_names(study_id[:8]) == search_names(f"bracket {study_id}") == ["Bracket trial 3"]
    assert search_names(study_id[1:]) == search_names(f"bracket {sample_id[:5]}") == []


def test_sample_search_lists_whole_words_first_and_ignores_the_inside_of_ids(http, service):
    def search_ids(text):
        return [view["id"] for view in equipoint.Client(service.url).samples(search=text, limit=1)]

    ids = [service.sample(n=4, variables=[{"name": name}], effort="none")["id"] for name in ("gusset", "gussets")]
    assert search_ids("gusset") == ids
    assert search_ids(ids[1]) == ids[1:]
    assert search_ids(f"gusset {ids[0][3:6]}") == []
