"""Check the whole GPU path in under 8 minutes, and print one table.

    python -m benchmarks.gpu [--parts tests service jobs kernels] [--device cuda]

Each part runs in its own process with a timeout, so a crash or a hang costs only that part's remaining rows. Progress
and tracebacks go to standard error. The exit code is 1 if a check failed; a missed speed target is marked `short`.
"""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.gpu import Check

TIMEOUT_SECONDS = {"tests": 70, "service": 70, "jobs": 170, "kernels": 160}


def write_checks(part, device, results_path):
    """Run a part in this process. Each row is flushed, so that it survives a later crash."""
    with results_path.open("w") as results:
        for check in importlib.import_module(f"benchmarks.gpu.{part}").run_checks(device):
            print(json.dumps(check), file=results, flush=True)
            print(part, *check, sep=" | ", file=sys.stderr, flush=True)


def collect_checks(command, results_path, timeout):
    """Return the rows that `command` writes to `results_path`, and a failed row if it crashes or times out."""
    results_path.touch()
    process = psutil.Popen(command, stdout=sys.stderr)
    try:
        exit_code = process.wait(timeout)
        error = exit_code and f"exit code {exit_code}"
    except psutil.TimeoutExpired:
        error = f"timed out after {timeout} s"
        for descendant in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                descendant.kill()
        process.communicate()
    checks = [Check(*json.loads(line)) for line in results_path.read_text().splitlines()]
    return [*checks, Check("remaining checks", error, status="FAILED")] if error else checks


def describe_machine():
    script = "import torch; print(torch.cuda.get_device_name(), 'with torch', torch.__version__)"
    probe = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    gpu = probe.stdout.strip() or f"No GPU ({probe.stderr.strip().splitlines()[-1]})"
    return f"{gpu}, Python {sys.version.split()[0]}, {psutil.cpu_count()} CPU cores"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=TIMEOUT_SECONDS, default=list(TIMEOUT_SECONDS))
    parser.add_argument(
        "--device", choices=["cuda", "cpu"], default="cuda", help="`cpu` tries the script without a GPU"
    )
    parser.add_argument("--results", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.results:
        write_checks(*arguments.parts, arguments.device, arguments.results)
        return 0
    start_time, rows = time.perf_counter(), []
    with tempfile.TemporaryDirectory() as directory:
        for part in arguments.parts:
            path = Path(directory, part)
            options = ["--parts", part, "--device", arguments.device, "--results", path]
            checks = collect_checks([sys.executable, "-m", "benchmarks.gpu", *options], path, TIMEOUT_SECONDS[part])
            rows += [(part, *check) for check in checks]
    print(f"{describe_machine()}; {time.perf_counter() - start_time:.0f} s in all\n")
    for row in [("part", "check", "result", "target", "status"), ["---"] * 5, *rows]:
        print("|", " | ".join(row), "|")
    return int(any(status == "FAILED" for *_, status in rows))


if __name__ == "__main__":
    sys.exit(main())
