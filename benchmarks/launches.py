"""What one training step asks of a GPU. These are counts, taken on the CPU in Triton's interpreter, and not times.

    python -m benchmarks.launches [--cell 5x128] [--names]

A kernel is a torch operation that is not a view, or a Triton loop. A launch is a kernel or a whole CUDA graph that the
host starts. A read waits for the GPU. Each row is the median of a job's first steps, since a few also note the history.
"""

import argparse
import os
from collections import Counter
from contextlib import suppress
from unittest.mock import patch

from benchmarks.recording import recorded_graphs, recording

STEPS = 9
RECIPES = {
    "default": {},
    "`yukawa`, network": {"potential": "yukawa"},
    "`yukawa`, particles": {"potential": "yukawa", "method": "particles"},
}


class Enough(Exception):
    pass


class StepCutter:
    """A job's watcher, which cuts the events into steps."""

    def __init__(self, events, count):
        self.events, self.count, self.steps = events, count, []

    def progress(self, fraction, preview):
        self.steps.append(self.events.copy())
        self.events.clear()
        if len(self.steps) == self.count:
            raise Enough

    def checkpoint(self, state):
        pass


def usual_step(train, count=STEPS):
    """The events of the median step of `train(watcher)`."""
    with recording() as events, suppress(Enough):
        train(cutter := StepCutter(events, count))
    return sorted(cutter.steps, key=len)[(count - 1) // 2]


def counts(events):
    """Launches, kernels, reads and uploads."""
    kinds = Counter(event.kind for event in events)
    kernels = sum(event.kernels for event in events if event.kind == "launch")
    return kinds["launch"], kernels, kinds["read"], kinds["upload"]


def step_of(fields, count=STEPS):
    from equipoint.energy.backends.devices import triton_device
    from equipoint.recipes.request import Recipe
    from equipoint.training import run
    from equipoint.training.job import prepare

    job = prepare(Recipe.parse(fields))
    with recorded_graphs(), patch.object(run, "select_device", return_value=triton_device("cpu")):
        return usual_step(lambda watcher: run.train(job, watcher=watcher), count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cell", default="5x128")
    parser.add_argument("--names", action="store_true", help="also list each step's events")
    arguments = parser.parse_args()
    os.environ["TRITON_INTERPRET"] = "1"
    d, n = map(int, arguments.cell.split("x"))
    print("| recipe | launches | kernels | reads | uploads |\n" + "| --- " * 5 + "|")
    for name, fields in RECIPES.items():
        events = step_of({"d": d, "n": n, **fields})
        print("|", " | ".join(map(str, [name, *counts(events)])), "|", flush=True)
        if arguments.names:
            print(*(event.name for event in events if event.kind != "allocation"))


if __name__ == "__main__":
    main()
