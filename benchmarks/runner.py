"""What `equipoint run` adds to each run, with a study in a file and on a service, and how busy it keeps its slots.

python -m benchmarks.runner
"""

import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import equipoint
from equipoint_app.cli.running import NOT_MET
from tests.support.deployment import EQUIPOINT, Command, Service, environment, until

RUNS, EDGE = 300, 25  # CPU time is taken without so many runs at each end
CLOCK = ["date", "+%s.%N"]  # its result is when it ran, so start-up and the last estimate stay out of the figure
SLOW_SECONDS, SLOW_JOBS, SLOW_RUNS = 3, 4, 48
SLOW = f"""began=$(date +%s.%N); sleep {SLOW_SECONDS}; echo $began $(date +%s.%N) >> spans
awk "BEGIN {{ print exp($1) + $2 }}" """


def start(folder, *words):
    return Command([EQUIPOINT, "run", *map(str, words)], folder, environment())


def cpu_seconds_at(mark, commands):
    """Of all their living processes, once the file is there. The simulator's own time is not among them."""
    until(mark.exists, pause=0.01)
    total = 0.0
    for process in (process for command in commands for process in command.family()):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:2])
    return total


def bare_milliseconds():
    began = time.perf_counter()
    for _ in range(RUNS):
        subprocess.run(CLOCK, stdout=subprocess.DEVNULL, check=True)
    return 1e3 * (time.perf_counter() - began) / RUNS


def added_to_a_run(folder, service):
    """Milliseconds on the clock for each run, and their mean on the CPU."""
    flags, helpers = (["--url", service.url], [service]) if service else ([], [])
    with start(folder, "clock", "-d", 4, "-n", RUNS, *flags, "--", *CLOCK) as runner:
        first, last = (cpu_seconds_at(folder / f"clock.runs/{k}", [runner, *helpers]) for k in (EDGE, RUNS - EDGE))
        assert runner.process.wait() == 0, runner.log
    study = equipoint.Client(service.url).study("clock") if service else equipoint.Study(folder / "clock")
    gaps = 1e3 * np.diff(np.sort(study.runs().results["y"]))
    return gaps - bare_milliseconds(), 1e3 * (last - first) / (RUNS - 2 * EDGE)


def busy_share(folder, service):
    """Through four choices of further runs, for a goal that is never met."""
    flags = ["--goal", '{"tolerance": 1e-12}', "--max-runs", SLOW_RUNS, "--jobs", SLOW_JOBS, "--workdir", "."]
    flags += ["--url", service.url] if service else []
    with start(folder, "slow", "-d", 2, "-n", 16, *flags, "--", "sh", "-c", SLOW, "sh", "{x1}", "{x2}") as runner:
        assert runner.process.wait() == NOT_MET, runner.log
    spans = np.loadtxt(folder / "spans")
    return np.diff(spans).sum() / (SLOW_JOBS * np.ptp(spans))


def measure(place, folder, service=None):
    added, cpu = added_to_a_run(folder, service)
    figures = " | ".join(f"{each:.1f}" for each in (added.mean(), np.quantile(added, 0.95), cpu))
    print(f"| {place} | {figures} | {busy_share(folder, service):.0%} |")


def main():
    print("| study | ms added to a run | 95th percentile | ms of CPU | slots busy |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as name:
        measure("in a file", Path(name))
    with tempfile.TemporaryDirectory() as name, Service(Path(name)) as service:
        measure("with `--url`", Path(name), service.wait_until_warm(workers=2))


if __name__ == "__main__":
    main()
