"""`equipoint run`, with real commands and a real service. Shell scripts stand in for simulators, being quick."""

import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import equipoint
from tests.support.deployment import EQUIPOINT, Command, environment, free_port, is_gone, until

SMALL = ("-d", 1, "-n", 6)
# Runs 3 and 4 hang until the file `go` is there. Each starts a child that is deaf to SIGTERM and leaves the session.
HANGING = """
echo $1 >> started
if [ $1 -gt 2 ] && [ ! -e go ]; then
  (trap '' TERM; setsid sleep 300 & echo $! >> pids)
  trap 'echo -1; exit 0' TERM
  sleep 300 & printf '%s\\n' $! $$ >> pids
  wait
fi
echo $2
"""


@pytest.fixture
def script(tmp_path):
    def write(text):
        (path := tmp_path / "simulate").write_text(f"#!/bin/sh\ncd '{tmp_path}'\n{text}\n")  # its runs share files
        path.chmod(0o755)
        return "./simulate"

    return write


@pytest.fixture
def start(launch, tmp_path):
    """In a process of its own."""
    return lambda *words: launch.enter_context(Command([EQUIPOINT, "run", *map(str, words)], tmp_path, environment()))


def numbers_in(path):
    return sorted(map(int, path.read_text().split())) if path.exists() else []


def processes_in(path, count):
    until(lambda: len(numbers_in(path)) >= count)
    return [psutil.Process(pid) for pid in numbers_in(path)]


def has_its_input_as_result(study):
    runs = study.runs()
    return np.array_equal(runs.results["y"], runs.points[:, 0])


def test_it_runs_until_the_goal_is_met_and_then_has_nothing_to_do(run, script, tmp_path):
    simulate = script("""echo $1 >> started; awk "BEGIN { print exp(3 * $2) + $3 }" """)
    recipe = ("-d", 2, "-n", 8, "--goal", '{"tolerance": 0.02}')
    line = ("run", "a.study", *recipe, "-j", 3, "--", simulate, "{run}", "{x1}", "{x2}")
    done = run(*line)
    goal, started = json.loads(done.out)["goal"], numbers_in(tmp_path / "started")
    assert abs(goal["estimate"] - (np.expm1(3) / 3 + 0.5)) <= goal["error"] <= 0.02 * goal["estimate"]
    assert "The goal is met" in done.err
    assert started == list(range(1, len(started) + 1))
    assert len(started) > 8
    assert json.loads(run(*line).out)["goal"] == goal
    assert numbers_in(tmp_path / "started") == started


def test_max_runs_holds_below_the_first_runs_and_above_them(run):
    line = ("run", "a.study", *SMALL, "--goal", '{"tolerance": 1e-9}', "-j", 4)
    run(*line, "--max-runs", 3, "--", "echo", "{x1}", code=4)
    assert equipoint.Study("a.study").counts.done == 3
    assert "not met" in run(*line, "--max-runs", 9, "--", "echo", "{x1}", code=4).err
    assert (study := equipoint.Study("a.study")).counts.total == 9
    assert has_its_input_as_result(study)


def test_it_ends_when_the_variables_allow_no_more_runs(run):
    variables = '[{"name": "k", "distribution": "integer", "low": 1, "high": 5}]'
    run("run", "a.study", "--variables", variables, "-n", 3, "--max-runs", 50, "--", "echo", "{k}")
    assert sorted(equipoint.Study("a.study").runs().results["y"]) == [1, 2, 3, 4, 5]


def test_labels_reach_the_command_as_they_are_and_constraints_hold(run, script, tmp_path):
    labels = ["a b; touch planted", "$(touch planted) 'q' {x}"]
    variables = json.dumps([{"name": "x"}, {"name": "kind", "distribution": "categorical", "values": labels}])
    simulate = script("""printf %s "$2" > "$3/kind"; echo "{\\"run\\": 0, \\"x\\": $1, \\"same\\": $1}" """)
    recipe = ("--variables", variables, "--constraint", "x < 0.3", "-n", 4)
    run("run", "a.study", *recipe, "--", simulate, "{x}", "{kind}", "{folder}")
    runs = equipoint.Study("a.study").runs()
    assert list(runs.results) == ["same"]
    assert np.array_equal(runs.results["same"], runs.points[:, 0])
    assert runs.points[:, 0].max() < 0.3
    assert [Path(f"a.runs/{k}/kind").read_text() for k in runs.numbers] == [each["kind"] for each in runs.inputs]
    assert not (tmp_path / "planted").exists()


def test_a_template_is_filled_in_where_the_command_starts(run, tmp_path):
    (tmp_path / "decks").mkdir()
    (tmp_path / "decks/in.txt").write_bytes(b"caf\xe9 {{x1}} {run}\r\n{x1}\r\n")
    (tmp_path / "model.sh").write_text('cmp in.txt "$1" && tail -n 1 in.txt')
    run("run", "a.study", *SMALL, "--template", "decks/in.txt", "-j", 2, "--", "sh", "model.sh", "decks/in.txt")
    assert has_its_input_as_result(equipoint.Study("a.study"))
    assert Path("a.runs/5/in.txt").read_bytes().startswith(b"caf\xe9 {x1} 5\r\n0.")


def test_crashes_and_timeouts_are_failed_runs_whose_output_is_kept(run, script, tmp_path):
    simulate = script("""case $1 in
        1) echo 5; echo mesh folded >&2; exit 3 ;;
        2) echo so far; sleep 300 & echo $! > pids; wait ;;
        3) kill -KILL $$ ;;
        4) echo 1e300 ;;
        *) sleep 300 & echo $! >> pids; echo $2 ;;
    esac""")
    run("run", "a.study", *SMALL, "-j", 2, "--timeout", 2, "--", simulate, "{run}", "{x1}")
    reasons = equipoint.Study("a.study").runs("failed").reasons
    assert reasons[:3] == ["exit code 3: mesh folded", "timed out after 2 s", "killed by signal 9 (Killed)"]
    assert "refused" in reasons[3]
    assert not any(map(psutil.pid_exists, numbers_in(tmp_path / "pids")))
    run("run", "a.study", "--retry-failed", "--allow-changed-model", "--", "echo", "{x1}")
    assert has_its_input_as_result(equipoint.Study("a.study"))
    assert Path("a.runs/2/stdout.txt").read_text() == "so far\n"


def test_a_broken_command_stops_early_and_spoils_nothing(run):
    assert "every run so far has failed" in run("run", "a.study", "-d", 1, "-n", 12, "--", "false", code=1).err
    assert equipoint.Study("a.study").counts.failed == 8
    run("run", "a.study", "-j", 4, "--", "echo", "{x1}")
    assert has_its_input_as_result(equipoint.Study("a.study"))


def test_quick_crashes_do_not_stop_it_while_a_run_may_yet_succeed(run, script):
    simulate = script(
        "case $1 in 1) until [ -e a.runs/9 ]; do sleep 0.02; done; sleep 0.3 ;; ?) exit 1 ;; esac; echo $1"
    )
    run("run", "a.study", "-d", 1, "-n", 12, "-j", 2, "--", simulate, "{run}")
    assert equipoint.Study("a.study").runs("done").numbers.tolist() == [1, 10, 11, 12]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("--", "no-such-simulator"), "no such program"),
        (("--", "echo {x1}"), "no shell"),
        (("--", "echo", "{x9}"), "{x9} is no placeholder"),
        (("--template", "deck", "--", "true"), "deck: {load} is no placeholder"),
        (("--report", "a.study", "--", "true"), "--report: the formats are html"),
        (("--timeout", "nan", "--", "true"), "above 0"),
        (("--", "./deck"), "cannot run './deck'"),
    ],
)
def test_a_slip_is_refused_and_costs_no_run(run, tmp_path, words, said):
    (tmp_path / "deck").write_text("#!/no/such/interpreter\n{load}")
    (tmp_path / "deck").chmod(0o755)
    study = equipoint.Study("a.study", d=1, n=6)
    assert said in run("run", "a.study", *words, code=2).err
    assert len(study.ask(6, max_runs=0)) == 6


def test_a_goal_that_names_no_output_is_noticed_at_the_first_result(run):
    done = run("run", "a.study", *SMALL, "--goal", "{}", "--", "echo", '{"a": {x1}, "b": 2}', code=2)
    assert "say which output" in done.err
    assert equipoint.Study("a.study").counts.done == 1


def test_the_next_runs_start_while_a_slow_one_is_still_going(run, script):
    simulate = script("if [ $1 = 6 ]; then until [ -e a.runs/8 ]; do sleep 0.02; done; fi; echo $2")
    run("run", "a.study", *SMALL, "--max-runs", 8, "-j", 2, "--timeout", 120, "--", simulate, "{run}", "{x1}")
    assert equipoint.Study("a.study").counts.done == 8


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stop_leaves_no_process_and_loses_no_run(run, start, script, tmp_path, stop):
    lease = 2 if stop == signal.SIGKILL else 3_600  # only a killed runner cannot give its runs back
    line = ("a.study", *SMALL, "-j", 2, "--lease", lease, "--", script(HANGING), "{run}", "{x1}")
    equipoint.Study("a.study", d=1, n=6)
    runner = start(*line)
    family = processes_in(tmp_path / "pids", 6) + runner.family()
    os.killpg(runner.process.pid, stop)
    assert runner.process.wait() == (-stop if stop == signal.SIGKILL else 128 + stop)
    until(lambda: all(map(is_gone, family)), 60 if stop == signal.SIGKILL else 0)
    assert "Traceback" not in runner.log
    (tmp_path / "go").touch()
    run("run", *line)
    assert numbers_in(tmp_path / "started") == [1, 2, 3, 3, 4, 4, 5, 6]
    assert has_its_input_as_result(equipoint.Study("a.study"))


def test_a_run_that_ended_unseen_by_a_killed_runner_is_not_run_again(run, start, script, tmp_path):
    simulate = script("echo $1 >> started; until [ -e go ]; do sleep 0.02; done; echo $2")
    line = ("a.study", *SMALL, "--lease", 600, "--", simulate, "{run}", "{x1}")
    equipoint.Study("a.study", d=1, n=6)
    runner = start(*line)
    until((tmp_path / "started").exists)
    runner.process.send_signal(signal.SIGSTOP)
    (tmp_path / "go").touch()
    until(lambda: list(tmp_path.glob("a.runs/1/.*.json")))
    runner.kill()
    run("run", *line)
    assert numbers_in(tmp_path / "started") == [1, 2, 3, 4, 5, 6]
    assert has_its_input_as_result(equipoint.Study("a.study"))


def test_machines_share_a_study_and_take_over_only_abandoned_runs(start, script, service, tmp_path):
    simulate = script("echo $1 >> started; if [ $1 = 1 ] && mkdir once; then sleep 300; fi; echo $2")
    line = (tmp_path, *SMALL, "--max-runs", 12, "--url", service.url, "--lease", 5, "--", simulate, "{run}", "{x1}")
    lost = start(*line)
    until((tmp_path / "once").exists)
    others, study = [start("-j", 2, *line) for _ in range(2)], equipoint.Client(service.url).study(str(tmp_path))
    until(lambda: study.counts.done == 11)
    assert numbers_in(tmp_path / "started") == list(range(1, 13))
    lost.kill()
    assert [other.process.wait(120) for other in others] == [0, 0]
    assert numbers_in(tmp_path / "started") == [1, *range(1, 13)]
    assert has_its_input_as_result(study)


def test_it_outlasts_a_restart_of_the_service(launch, script, tmp_path):
    serve = ("--workers", "0", "--port", str(free_port()))
    service = launch.service(*serve)
    study = equipoint.Client(service.url).import_study(equipoint.Study(None, d=1, n=6).archive())
    simulate = script("echo $1 >> started; until [ -e go ]; do sleep 0.02; done; echo $2")
    impatient = "from equipoint_app import cli; cli.options.RETRY_SECONDS = 0; cli.main()"
    line = ["run", study.id, "--url", service.url, "--", simulate, "{run}", "{x1}"]
    runner = launch.enter_context(Command([sys.executable, "-c", impatient, *line], tmp_path, environment()))
    until((tmp_path / "started").exists)
    service.stop()
    (tmp_path / "go").touch()
    until(lambda: "kept here meanwhile" in runner.log)
    launch.service(*serve)
    assert runner.process.wait(120) == 0, runner.log
    assert numbers_in(tmp_path / "started") == [1, 2, 3, 4, 5, 6]
    assert has_its_input_as_result(study)
