"""Each feature's time at a usual size and at ten times that, and what HTTP, `Client` and the command line add to it.

    python -m benchmarks.interfaces [--repeats 3] [--cpu] [WORD ...]

HTTP and `Client` are set against the call in a warm process. The command line is set against a fresh Python process
that makes the same call, since both pay for their imports. The service's store never holds the set that is asked for.
Needs the `peers` extra.
"""

import argparse
import gc
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import psutil

import equipoint
from benchmarks.interface_cases import Case, Cases, features
from equipoint.io.tables import stream
from tests.support.deployment import EQUIPOINT, Service, environment

ALLOWED_SHARE, ALLOWED_SECONDS = 0.2, 0.5
BASES = {"http": "library", "client": "library", "command": "fresh"}
COLUMNS = {
    "peer": "peer, s",
    "library": "library, s",
    "http": "HTTP",
    "client": "`Client`",
    "fresh": "fresh Python, s",
    "command": "command",
}
WARM = {"peer", "library", "http"}  # a first call may import or compile something
FRESH_PROGRAM = """import equipoint as api; from equipoint import load; from equipoint.io.tables import stream
from pathlib import Path
{}
print(Path('/proc/self/status').read_text())"""  # `ru_maxrss` would count the parent's memory


class Timer:
    def __init__(self, cases: Cases, clock: Callable[[], float]) -> None:
        self._client, self._parents, self._clock = cases.client, cases.parents, clock
        self.peak_mib = 0  # of the latest fresh process

    def seconds(self, case: Case, way: str) -> float:
        kept = {parent.id for parent in self._parents.values()}
        for stored in {view["id"] for view in self._client.samples()} - kept:
            self._client.delete(stored)
        case.reset(way in ("http", "client"))
        gc.freeze()  # or the library would pay to search the peers' modules
        began = self._clock()
        self._run(case, way)
        return self._clock() - began

    def _run(self, case: Case, way: str) -> None:
        names = {"load": self._parents.get, "Path": Path, "stream": stream}
        match way:
            case "peer":
                case.peer()
            case "library":
                exec(case.code, names | {"api": equipoint})
            case "http":
                case.http()
            case "client":
                exec(case.client_code or case.code, names | {"api": self._client})
            case "fresh":
                status = output_of(sys.executable, "-c", FRESH_PROGRAM.format(case.code))
                self.peak_mib = int(re.search(rb"VmHWM:\s*(\d+)", status)[1]) // 1024
            case "command":
                output_of(EQUIPOINT, *case.arguments)


def output_of(*words: str) -> bytes:
    done = subprocess.run(words, env=environment(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def cpu_seconds() -> float:
    """Of this process and all under it, the service included."""
    me = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (me, *me.children(recursive=True)))


def cell(way: str, seconds: dict[str, float]) -> str:
    if way not in seconds:
        return ""
    if way not in BASES:
        return f"{seconds[way]:.2f}"
    base = seconds[BASES[way]]
    added = seconds[way] - base
    return f"{added:+.2f}{' (over)' * (added > max(ALLOWED_SHARE * base, ALLOWED_SECONDS))}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", help="run only the features whose names hold one of these")
    parser.add_argument("--repeats", type=int, default=1, help="the best of this many runs counts")
    parser.add_argument("--cpu", action="store_true", help="count all processes' CPU time, as on a busy machine")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")
    print(f"| feature | size | {' | '.join(COLUMNS.values())} | peak MiB |\n{'| --- ' * (len(COLUMNS) + 3)}|")
    misses = 0
    with tempfile.TemporaryDirectory() as folder, chdir(folder), Service(Path(folder)) as service:
        cases = Cases(service, equipoint.Client(service.wait_until_warm(workers=2).url))
        timer = Timer(cases, cpu_seconds if options.cpu else time.perf_counter)
        for name, (case_of, usual) in features(cases).items():
            if options.words and not any(word in name for word in options.words):
                continue
            for size in (usual, 10 * usual):
                case = case_of(size)
                ways = [way for way in COLUMNS if way != "peer" or case.peer]
                if size == usual:
                    for way in WARM.intersection(ways):
                        timer.seconds(case, way)
                seconds = {way: min(timer.seconds(case, way) for _ in range(options.repeats)) for way in ways}
                row = " | ".join(cell(way, seconds) for way in COLUMNS)
                misses += row.count("(over)")
                print(f"| {name if size == usual else ''} | {size:,} | {row} | {timer.peak_mib} |", flush=True)
    print(f"\n{misses} timings add more than both {ALLOWED_SHARE:.0%} and {ALLOWED_SECONDS} s.")


if __name__ == "__main__":
    main()
