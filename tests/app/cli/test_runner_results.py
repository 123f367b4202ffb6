"""`equipoint run` stores each run's own result, from one model."""

import json
import shutil
import sys
import venv
from pathlib import Path

import numpy as np
import pytest

import equipoint
from equipoint_app.runner import model_files
from tests.support.deployment import EQUIPOINT, Command, environment, until
from tests.support.http_proxy import HttpProxy


@pytest.fixture
def study(run):
    return equipoint.Study("a.study", d=1, n=4, effort="none")


def write_script(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"#!/bin/bash\n{text}\n")
    Path(path).chmod(0o755)


def assert_results_equal_inputs(study):
    runs = study.runs()
    assert np.array_equal(runs.results["y"], runs.points[:, 0])


def test_parallel_runs_share_no_scratch_file_even_one_that_exists(run, study, tmp_path):
    Path("named.txt").write_text("stale")
    barrier = f"touch {tmp_path}/written.$$; until [ $(ls {tmp_path}/written.* | wc -l) = 4 ]; do sleep 0.02; done"
    write_script("sim.sh", f"echo $2 > scratch.txt; echo $2 > $1; {barrier}; cmp scratch.txt $1 && cat $1")
    run("run", "a.study", "-j", 4, "--", "./sim.sh", "named.txt", "{x1}")
    assert_results_equal_inputs(study)
    assert Path("named.txt").read_text() == "stale"


@pytest.mark.parametrize(
    "arguments",
    [
        ("--", sys.executable, "-S", "model.py", "{x1}"),
        ("--", sys.executable, "-S", "-m", "model", "{x1}"),
        ("--", "sh", "-c", f"{sys.executable} -S model.py {{x1}}"),
        ("--", "env", "A=1", "bin/sim", "data/header.txt", "{x1}"),
        ("--", "sh", "-c", 'bin/sim data/header.txt "$1" | tail -n 1', "sh", "{x1}"),
        ("--", "sh", "-c", "cat data/*.txt ${0#*=}/*.txt && echo $1", "--input=data", "{x1}"),
        ("--", "bin/sim", "large.dat", "{x1}"),
        ("--workdir", "bin", "--", "./sim", "../large.dat", "{x1}"),
        ("--workdir", ".", "--", "sh", "-c", "cat large.* && echo {x1}"),
    ],
)
def test_relative_paths_in_a_command_are_found(run, study, monkeypatch, arguments):
    monkeypatch.setattr(model_files, "MAX_COPIED_BYTES", 20_000)
    Path("helper.py").write_text("import sys\nvalue = sys.argv[1]")
    Path("model.py").write_text("import helper\nprint(helper.value)")
    Path("large.dat").write_text("mesh\n" * 5_000)
    write_script("data/header.txt", "")
    write_script("bin/sim", 'cat "$1" && echo $2')
    run("run", "a.study", "-j", 2, *arguments)
    assert_results_equal_inputs(study)


@pytest.mark.parametrize("changed", ["deck.txt", "sim.sh", "config.txt", "command"])
def test_a_changed_model_is_refused_unless_allowed(run, study, changed):
    Path("deck.txt").write_text("volts 5\n{x1}\n")
    Path("config.txt").write_text("fine\n")
    write_script("sim.sh", "grep . deck.txt | tail -n 1")
    options, command = ("run", "a.study", "--template", "deck.txt"), ["--", "./sim.sh", "config.txt"]
    run(*options, "--max-runs", 2, *command)
    if changed == "command":
        command.append("--fast")
    else:
        Path(changed).write_text(Path(changed).read_text() + "\n")
    error = run(*options, *command, code=3).err
    assert changed in error
    assert "--allow-changed-model" in error
    assert study.counts.done == 2
    run(*options, "--max-runs", 3, "--allow-changed-model", *command)
    run(*options, *command)
    assert_results_equal_inputs(study)


@pytest.mark.parametrize(
    ("command", "changed"),
    [
        ((sys.executable, "-S", "src/model.py"), "src/physics/units.py"),
        ((sys.executable, "-S", "src/model.py"), "src/physics/__init__.py"),
        (("bin/sourcing",), "bin/lib.sh"),
        (("bin/sourcing",), "settings.env"),
        (("sh", "-c", 'bin/sourcing "$0"'), "bin/lib.sh"),
        (("bin/wrapper",), "solver.awk"),
        (("bin/wrapper",), "src/physics/units.py"),
        (("sh", "-c", 'bin/wrapper "$0"'), "solver.awk"),
    ],
)
def test_the_code_that_a_script_uses_is_found_and_is_part_of_the_model(run, study, command, changed):
    write_script(
        "src/model.py", "import sys  # see plot.py\nfrom physics.beam import SCALE\nprint(sys.argv[1] * SCALE)"
    )
    write_script("src/physics/__init__.py", "")
    write_script("src/physics/beam.py", "from .units import SCALE")
    write_script("src/physics/units.py", "SCALE = 1")
    write_script("src/plot.py", "")
    write_script("bin/lib.sh", "source settings.env\nsimulate() { ${PRINT:?} $1; }")
    Path("settings.env").write_text("PRINT=echo")
    write_script("bin/sourcing", '. "$(dirname "$0")/lib.sh"; simulate $1')
    write_script("bin/wrapper", f"{sys.executable} -S src/model.py $1 | awk -f solver.awk")
    Path("solver.awk").write_text("{ print }")
    run("run", "a.study", "--max-runs", 2, "--", *command, "{x1}")
    write_script("src/plot.py", "print('unused by the model')")
    run("run", "a.study", "--", *command, "{x1}")
    assert_results_equal_inputs(study)
    Path(changed).write_text(Path(changed).read_text() + "\n")
    assert Path(changed).name in run("run", "a.study", "--", *command, "{x1}", code=3).err


@pytest.mark.parametrize("python", ["venv/bin/python", ". venv/bin/activate; python"])
def test_a_script_finds_its_python_environment(run, study, python):
    venv.create("venv", symlinks=True)
    (next(Path("venv").glob("lib/*/site-packages")) / "solver.py").write_text("import sys\nprint(sys.argv[1])")
    write_script("sim.sh", f"{python} -m solver $1")
    run("run", "a.study", "--", "./sim.sh", "{x1}")
    assert_results_equal_inputs(study)


def test_a_script_that_each_run_generates_is_not_shared(run, study):
    write_script("job.sh", "echo 0")
    write_script("sim.sh", 'echo "echo $1" > job.sh; sh job.sh')
    run("run", "a.study", "-j", 4, "--", "./sim.sh", "{x1}")
    assert_results_equal_inputs(study)
    assert "echo 0" in Path("job.sh").read_text()


@pytest.mark.parametrize("done_count", [0, 1])
def test_two_runners_do_not_retry_the_same_run(launch, study, tmp_path, done_count):
    def start_runner():
        command = [EQUIPOINT, "run", "a.study", "--retry-failed", "--", "./sim.sh", "{run}", "{x1}"]
        return launch.enter_context(Command(command, tmp_path, environment()))

    study.fail([1, 2, 3, 4], "no licence")
    if done_count:
        study.tell(4, study.runs().points[3, 0])
    write_script("sim.sh", f"cd {tmp_path}; echo $1 >> log; until [ -e go ]; do sleep 0.02; done; echo $2")
    runners = [start_runner()]
    until(Path("log").exists)
    runners.append(start_runner())
    until(lambda: f"another runner holds {4 - done_count} failed runs" in runners[1].log)
    Path("go").touch()
    assert [runner.process.wait(120) for runner in runners] == [0, 0], runners[1].log
    assert Path("log").read_text().split() == ["1", "2", "3", "4"][: 4 - done_count]
    assert_results_equal_inputs(study)


def test_a_study_with_results_takes_the_digest_of_its_next_start(run, study):
    study.tell(study.runs(), study.runs().points[:, 0])
    run("run", "a.study", "--", "echo", "{x1}")
    assert "the command" in run("run", "a.study", "--", "echo", "1{x1}", code=3).err


def test_a_script_that_changes_while_the_runner_works_stops_it(run, study):
    write_script("sim.sh", 'if [ $1 = 2 ]; then echo "# edited" >> "$0"; fi; echo $2')
    assert "'sim.sh' changed" in run("run", "a.study", "--", "./sim.sh", "{run}", "{x1}", code=3).err
    assert study.counts.done == 2


def test_checkouts_with_equal_files_share_a_study_on_a_service(run, service, tmp_path, monkeypatch):
    def run_in(checkout, max_runs, script, code=0):
        monkeypatch.chdir(tmp_path / checkout)
        options = ("-d", 1, "-n", 4, "--effort", "none", "--url", service.url, "--max-runs", max_runs)
        return run("run", tmp_path.name, *options, "--", "bash", script, "{x1}", code=code)

    write_script("first/sim.sh", "echo $1")
    shutil.copytree("first", "second")
    write_script("third/sim.sh", "echo 1$1")
    run_in("first", 2, tmp_path / "first/sim.sh")
    assert "sim.sh" in run_in("third", 4, "sim.sh", code=3).err
    run_in("second", 4, "{here}/sim.sh")
    assert_results_equal_inputs(equipoint.Client(service.url).study(tmp_path.name))


@pytest.mark.parametrize(
    "prelude",
    [
        "exec > >(tee -a log)",
        "exec > >(while read line; do sleep 0.1; echo $line; done)",
        "exec > >(sed s/a/b/); (trap 'echo 0; exit' TERM; touch ready; sleep 300 & wait) &",
        "(trap 'echo 0; exit' TERM; touch ready; sleep 300 & wait) &",
    ],
    ids=["tee", "slow filter", "buffered filter and background child", "background child"],
)
def test_the_result_is_the_last_line_that_the_command_printed(run, study, prelude):
    wait_for_child = "until [ -e ready ]; do sleep 0.01; done" if "ready" in prelude else ""
    write_script("sim.sh", f"{prelude}\n{wait_for_child}\necho 7\necho $1")
    run("run", "a.study", "-j", 2, "--", "./sim.sh", "{x1}")
    assert_results_equal_inputs(study)


def test_a_nan_for_the_goal_fails_the_run_and_can_be_retried(run, study, tmp_path):
    write_script("sim.sh", f"""y=$2; [ $1 = 1 ] && mkdir {tmp_path}/once && y=NaN; echo '{{"y": '$y', "s": 2.5}}'""")
    line = (
        "a.study",
        "--goal",
        '{"output": "y", "tolerance": 1e-9}',
        "--max-runs",
        4,
        "--",
        "./sim.sh",
        "{run}",
        "{x1}",
    )
    assert "run 1 failed: an output is not a finite number: 'y' is NaN" in run("run", *line, code=4).err
    run("run", "--retry-failed", *line, code=4)
    assert_results_equal_inputs(study)


def test_a_simulator_that_deletes_its_directory_keeps_its_result(run, study):
    assert "deleted its run's directory" in run("run", "a.study", "--", "sh", "-c", "echo {x1}; rm -r {folder}").err
    assert_results_equal_inputs(study)


def test_a_full_disk_is_named_as_the_cause(run, study):
    command = ("sh", "-c", "ln -s /dev/full .unsaved.json.draft; echo {x1}")
    error = run("run", "a.study", "--", *command, code=1).err
    assert "No space left on device" in error
    assert "#!" not in error
    assert len(study.ask(4, max_runs=0)) == 4


def test_a_run_that_is_removed_while_it_runs_does_not_stop_the_runner(launch, study, tmp_path):
    write_script("sim.sh", f"touch {tmp_path}/started; until [ -e {tmp_path}/go ]; do sleep 0.02; done; echo $1")
    command = [EQUIPOINT, "run", "a.study", "--", "./sim.sh", "{x1}"]
    runner = launch.enter_context(Command(command, tmp_path, environment()))
    until(Path("started").exists)
    study.remove(1)
    Path("go").touch()
    assert runner.process.wait(120) == 0, runner.log
    assert "run 1 was removed" in runner.log
    assert_results_equal_inputs(study)


def test_an_outage_longer_than_the_lease_gives_no_run_to_a_second_runner(launch, service, study, tmp_path):
    def start_runner(proxy):
        command = [EQUIPOINT, "run", remote.id, "--url", proxy.url, "--lease", "2", "--", "./sim.sh", "{run}", "{x1}"]
        return launch.enter_context(Command(command, tmp_path, environment()))

    def record_claim(method, path, body):
        claims.extend([json.loads(body)] if path.endswith("/claim") else [])

    remote, claims = equipoint.Client(service.url).import_study(study.archive()), []
    write_script("sim.sh", f"cd {tmp_path}; echo $1 >> log; until [ $1 != 1 -o -e go ]; do sleep 0.02; done; echo $2")
    holder_proxy, rival_proxy = (launch.enter_context(HttpProxy(service.url)) for _ in range(2))
    runners = [start_runner(holder_proxy)]
    until(Path("log").exists)
    runners.append(start_runner(rival_proxy))
    until(lambda: remote.counts.done == 3)

    holder_proxy.is_blocked = rival_proxy.is_blocked = lambda *_: True
    until(lambda: len(remote.ask(max_runs=0)))  # the lease has expired
    rival_proxy.is_blocked = record_claim  # the rival reconnects first
    until(lambda: sum(claim["seconds"] > 0 for claim in claims) >= 2, pause=0.01)
    holder_proxy.is_blocked = record_claim
    Path("go").touch()
    assert [runner.process.wait(120) for runner in runners] == [0, 0]
    assert sorted(Path("log").read_text().split()) == ["1", "2", "3", "4"]
