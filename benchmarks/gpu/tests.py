"""The GPU tests, on the real device."""

import subprocess
import sys

from benchmarks.gpu import Check, get_status
from equipoint.energy.backends.devices import device_named

TEST_FILE = "tests/energy/test_gpu.py"


def run_checks(device):
    device_named(device)  # raises without a usable GPU, where the tests would pass in Triton's interpreter
    plugins = [
        "--disable-plugin-autoload",
        "-p",
        "xdist",
    ]  # a GPU image's other plugins may warn, which is an error here
    command = [sys.executable, "-m", "pytest", *plugins, "-q", "--numprocesses=auto", "--maxprocesses=8", TEST_FILE]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    print(result.stdout, file=sys.stderr)
    yield Check(f"`{TEST_FILE}`", result.stdout.strip().rpartition("\n")[2], status=get_status(result.returncode == 0))
