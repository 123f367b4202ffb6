"""`python -m benchmarks.gpu` reports every part, whichever of them fail."""

import os
import subprocess
import sys

from benchmarks.gpu import Check, run_isolated
from benchmarks.gpu.__main__ import collect_checks
from tests.support.manual import ROOT


def test_without_a_gpu_each_part_fails_in_the_table():
    command = [sys.executable, "-m", "benchmarks.gpu", "--parts", "tests", "jobs"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    _, _, *rows = (line.strip("| ").split(" | ") for line in result.stdout.splitlines() if line.startswith("|"))
    assert result.returncode == 1
    assert {(row[0], row[-1]) for row in rows} == {("tests", "FAILED"), ("jobs", "FAILED")}


def test_a_part_that_hangs_keeps_its_earlier_rows(tmp_path):
    (results_path := tmp_path / "results").write_text('["first", "1 s", "", "ok"]\n')
    first, last = collect_checks(["sleep", "600"], results_path, timeout=0.1)
    assert first == Check("first", "1 s")
    assert (last.result, last.status) == ("timed out after 0.1 s", "FAILED")


def test_a_check_that_raises_becomes_a_failed_row():
    assert run_isolated("name", {}.pop, "key") == Check("name", "KeyError: 'key'", status="FAILED")
