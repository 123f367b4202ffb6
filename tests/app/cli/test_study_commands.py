"""`equipoint study`, on a file and on a service."""

import json
from pathlib import Path

import numpy as np
import pytest

import equipoint

NEW = ("--variables", '[{"name": "a", "low": 1, "high": 2}, {"name": "b"}]', "-n", 32, "--effort", "quick")


@pytest.mark.parametrize("place", ["file", "service"])
def test_a_study_from_first_run_to_answer(run, place, request, tmp_path):
    url = ("--url", request.getfixturevalue("service").url) if place == "service" else ()
    name = f"{tmp_path.name}.study"

    def study(command, *arguments, code=0):
        return run("study", command, name, *arguments, *url, code=code)

    assert "there is no study" in study("show", code=3 if url else 2).err
    made = json.loads(study("new", *NEW, "--goal", '{"tolerance": 0.1}', "--label", "draft").out)
    assert (made["runs"]["pending"], made["labels"], made["met"]) == (32, ["draft"], False)
    assert json.loads(study("new", *NEW).out) == made

    study("runs", "--status", "pending", "-o", "runs.csv")
    runs = np.loadtxt("runs.csv", delimiter=",", skiprows=1)
    Path("results.csv").write_text("run,area\n" + "".join(f"{run:.0f},{a * b}\n" for run, a, b in runs[::-1]))
    assert json.loads(study("tell", "results.csv").out)["recorded"] == 32
    Path("other.csv").write_text("run,area\n1,99\n")
    assert "`replace`" in study("tell", "other.csv", code=3).err
    assert json.loads(study("show").out)["met"]

    answer = json.loads(study("estimate", "--above", 1).out)
    assert answer["goal"]["estimate"] == pytest.approx(0.75, abs=0.01)
    assert answer["results"][0]["above"][0]["threshold"] == 1
    Path("new.csv").write_text("b,a\n0.5,1.5\n")
    assert json.loads(study("predict", "new.csv").out)["results"][0]["values"] == pytest.approx([0.75], abs=0.01)
    Path("new.csv").write_text("b,a\n0.5,2.5\n")
    assert "area: some values have no bound" in study("predict", "new.csv").err
    assert [line.split(",")[0] for line in study("next", "-n", 2).out.splitlines()] == ["run", "33", "34"]
    assert json.loads(study("update", "--goal", '{"below": 1}').out)["goal"]["below"] == 1

    assert "area" in study("report").out
    study("archive", "copy.study")
    assert "is a study" in study("runs", "-o", "copy.study", "--format", "csv", code=2).err
    assert equipoint.Study("copy.study").counts.done == 32
    assert "exists" in study("archive", "copy.study", code=2).err


def test_a_file_goes_to_a_service_and_is_listed_and_deleted_there(run, service):
    url = ("--url", service.url)
    run("study", "new", "a.study", *NEW)
    assert "--url" in run("study", "delete", "a.study", code=2).err
    imported = json.loads(run("study", "import", "a.study", "--name", "Moved by command", *url).out)
    assert json.loads(run("study", "list", "moved COMMAND", *url).out)["id"] == imported["id"]
    run("study", "delete", "Moved by command", *url)
    assert run("study", "list", "moved command", *url).out == ""


def test_stage_gives_an_extensions_new_rows(run):
    run("sample", "-d", 2, "-n", 12, "-o", "a.npz")
    whole, new = (run("sample", "--extend", "a.npz", "-n", 16, *more).out for more in ([], ["--stage", "last"]))
    assert new.splitlines() == ["x1,x2", *whole.splitlines()[13:]]
    assert "from 1 to 1" in run("sample", "-d", 2, "-n", 12, "--stage", 2, code=2).err


def test_remove_and_rename_correct_a_study(run):
    study = equipoint.Study("a.study", d=1, n=8)
    study.tell(1, {"stres": 1.0, "a=b": 2.0})
    assert json.loads(run("study", "remove", "a.study", 2, "4-6,8").out)["runs"]["total"] == 3
    assert study.runs().numbers.tolist() == [1, 3, 7]
    assert "OLD=NEW" in run("study", "update", "a.study", "--rename", "a=b=c", code=2).err
    run("study", "update", "a.study", "--rename", "stres=stress", "--rename", '{"a=b": "sag"}')
    assert study.outputs == ["stress", "sag"]


@pytest.mark.parametrize(
    "line",
    [
        "run same.json -d 1 -n 4 -o ./same.json -- echo {x1}",
        "run same.html -d 1 -n 4 --report same.html -- echo {x1}",
        "run a.study --variables @input.json -n 4 -o input.json -- echo {x1}",
        "run a.study -d 1 -n 4 --template input.json -o link.json -- echo {x1}",
        "run a.study -d 1 -n 4 -o input.json -- echo input.json {x1}",
        "sample --extend points.csv -n 4 -o points.csv",
        "thin points.csv -n 2 -o points.csv",
        "estimate points.csv input.json -o input.json",
    ],
)
def test_an_output_never_overwrites_the_study_or_an_input(run, line):
    contents = {"input.json": '[{"name": "x1"}]', "points.csv": "x1\n0.1\n0.5\n0.9\n"}
    for name, content in contents.items():
        Path(name).write_text(content)
    Path("link.json").hardlink_to("input.json")
    assert "the output would overwrite" in run(*line.split(), code=2).err
    assert {name: Path(name).read_text() for name in contents} == contents


def test_estimate_takes_the_variables_of_a_file_of_points(run):
    variables = ("--variables", '[{"name": "load", "low": 10, "high": 20}]')
    loads = np.linspace(10, 20, 33)[1::2]
    np.savetxt("points.csv", loads, header="load", comments="")
    np.savetxt("results.csv", 2 * loads, header="stress", comments="")
    [stress] = json.loads(run("estimate", "points.csv", "results.csv", *variables).out)["results"]
    assert stress["estimate"] == pytest.approx(30, abs=0.01)
    run("sample", *variables, "-n", 16, "-o", "saved.npz")
    assert "variables: is not used" in run("estimate", "saved.npz", "results.csv", *variables, code=2).err
