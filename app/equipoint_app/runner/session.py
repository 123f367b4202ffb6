"""One invocation of the runner: its signals, its last words and its exit status."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from equipoint.errors import EquipointError
from equipoint.studies.estimates import StudyEstimates
from equipoint.studies.study import Study
from equipoint_app.runner.display import Display, tally
from equipoint_app.runner.keeper import STOPS
from equipoint_app.runner.loop import Ending, Runner, Settings
from equipoint_app.runner.simulator import Simulator

MOST_OUTPUTS_SAID = 5


class Stopped(BaseException):
    """By a signal, whose number it holds."""


def carry_out(study: Study, simulator: Simulator, settings: Settings, quiet: bool) -> Ending:
    """Run until a stopping rule holds. Raises `ChildProcessError` if that is because the runs keep failing."""
    display = Display(quiet)
    runner = Runner(study, simulator, settings, display)
    try:
        with display, _on_stops(_raise_stopped):
            try:
                ending = runner.run()
            finally:
                with _on_stops(lambda *_: None):  # this takes seconds at most, unlike a service that is away
                    runner.stop()
                with suppress(EquipointError, OSError):  # the folders keep what could not be saved
                    runner.hand_back()
    except Stopped as stop:
        _leave(128 + stop.args[0], f"Stopped with {tally(runner.counts)}. The same command carries on.")
    if ending == "failing":
        streak = f"the last {runner.failures:,} runs failed" if runner.counts.done else "every run so far has failed"
        again = "with --retry-failed and --allow-changed-model" if runner.counts.done else "again"
        mend = f"see their output in {os.path.relpath(settings.folder)}, mend the command, and run it {again}"
        note = "Unless --workdir names another, a run starts in its own directory"
        raise ChildProcessError(f"{streak}; {mend}. {note}")
    return ending


def summary(study: Study, estimates: StudyEstimates, ending: Ending) -> Iterator[str]:
    from equipoint.reports import answers  # loads Matplotlib

    def said(question: str, answer: answers.Answer) -> str:
        return f"{question} {answer.value or 'unknown'} {f'± {answer.bound}' if answer.bound else '(no bound)'}"

    counts, goal, progress = study.counts, study.goal, estimates.goal
    yield f"{tally(counts)}."
    for result in estimates.results[:MOST_OUTPUTS_SAID]:
        output = answers.of_output(result, counts.done + counts.failed)
        yield f"{output.name}: {said('mean', output.mean)}, {said('standard deviation', output.spread)}"
    if goal and progress:
        answer = answers.of_goal(goal, goal.output_among(study.outputs), progress)
        yield f"{said(f'{answer.question} is', answer)}."
        mend = "The variables allow no further run." if ending == "used up" else "A higher --max-runs carries on."
        yield (
            f"The goal is met. {progress.reason}" if progress.met else f"The goal is not met. {progress.reason} {mend}"
        )


@contextmanager
def _on_stops(handler: Callable[..., Any]) -> Iterator[None]:
    """A signal that is ignored, as under `nohup`, stays so."""
    before = {stop: signal.signal(stop, handler) for stop in STOPS if signal.getsignal(stop) != signal.SIG_IGN}
    try:
        yield
    finally:
        for stop, earlier in before.items():
            signal.signal(stop, earlier)


def _raise_stopped(number: int, _: object) -> NoReturn:
    raise Stopped(number)


def _leave(status: int, words: str) -> NoReturn:
    """At once: Python's own exit would wait for a fit in another thread, which cannot be interrupted."""
    with suppress(OSError):  # the terminal may be gone
        print(words, file=sys.stderr, flush=True)
    os._exit(status)
