"""A small process that starts one command at a time, and sees that nothing of it is left.

It takes each `Order` as a line of JSON, and answers with a line of its own. It has its own session, so it outlives even
a runner that is killed: its input then ends, and it stops its command. It writes down how a command ended before it
answers, so a finished run is never known only to the runner.
"""

import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import psutil

from equipoint_app.runner.pipes import find_pipe_users, is_active

STDOUT, STDERR, UNSAVED = "stdout.txt", "stderr.txt", ".unsaved.json"  # in a run's folder
STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GRACE = 3.0  # seconds from SIGTERM to SIGKILL
DRAIN_TIMEOUT = 5.0  # seconds that a filter of the output, such as `tee`, may be idle after its command has exited
TAIL_BYTES = 1 << 20  # of each output, which hold the result or the error message
SHARED_STOP = 0.5  # seconds within which a scheduler that signals every process of a job reaches this one too
LONGEST_WAIT, KILLING_PAUSE = 3_600.0, 0.01
PR_SET_CHILD_SUBREAPER = 36  # from linux/prctl.h


class Order(NamedTuple):
    command: list[str]
    directory: str  # to start it in
    folder: str  # for its output
    timeout: float | None
    ticket: dict[str, Any]  # says which run this is, to whoever finds its end
    environment: dict[str, str]  # overrides


class CommandExit(NamedTuple):
    code: int | None  # None after a timeout
    timeout: float | None
    stdout: str  # the tail, as it was before any signal to leftover processes
    stderr: str


class LaunchError(OSError):
    """The command's program could not be executed."""


class Keeping:
    def __init__(self) -> None:
        if sys.platform == "linux":  # orphans become this process's children, so even a daemon can be found
            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        self._signals, alarm = os.pipe()
        os.set_blocking(alarm, False)
        signal.set_wakeup_fd(alarm)
        for number in (*STOPS, signal.SIGCHLD):
            signal.signal(number, lambda *_: None)  # the wakeup pipe tells which came
        self._stopped = False

    def serve(self) -> None:
        """The answer is null for a run that ended. Otherwise it is an error message, and whether the launch failed."""
        while not self._stopped:
            if not self._wait(LONGEST_WAIT):
                continue
            if not (line := sys.stdin.readline()).endswith("\n"):
                return
            try:
                self._carry_out(Order(*json.loads(line)))
                fault = None
            except OSError as error:
                fault = str(error), isinstance(error, LaunchError)
            if not self._stopped:
                with suppress(BrokenPipeError):
                    os.write(sys.stdout.fileno(), f"{json.dumps(fault)}\n".encode())

    def _carry_out(self, order: Order) -> None:
        folder = Path(order.folder)
        # The outputs are read through these descriptors, since a command may delete the files.
        with (folder / STDOUT).open("a+b") as stdout, (folder / STDERR).open("a+b") as stderr:
            child = _launch_command(order, stdout, stderr)
            try:
                deadline = time.monotonic() + (order.timeout or float("inf"))
                if not self._await_end(child, deadline):
                    return
                code: int | None = child.returncode
                if code is not None and not self._drain_pipes(child, stdout, deadline):
                    if self._stopped:
                        return
                    code = None
                command_exit = CommandExit(code, order.timeout, read_tail(stdout), read_tail(stderr))
                _write_end(folder, order.ticket | command_exit._asdict())
            finally:
                _end_all(child)

    def _drain_pipes(self, child: subprocess.Popen[bytes], stdout: IO[bytes], deadline: float) -> bool:
        """Wait for the filters that outlive `child` to flush and exit. Return False at a stop or at `deadline`."""
        idle_deadline, size = time.monotonic() + DRAIN_TIMEOUT, 0
        while _reap(child) and time.monotonic() < idle_deadline:
            filters, writers = find_pipe_users(psutil.Process().children(recursive=True))
            if not filters:
                break
            for process in writers:  # on SIGTERM it could write to the pipe, after the result
                with suppress(psutil.Error):
                    process.kill()
            previous_size, size = size, os.fstat(stdout.fileno()).st_size
            if size != previous_size or any(map(is_active, filters)):
                idle_deadline = time.monotonic() + DRAIN_TIMEOUT
            self._stopped |= self._wait(KILLING_PAUSE)
            if self._stopped or time.monotonic() > deadline:
                return False
        return True

    def _await_end(self, child: subprocess.Popen[bytes], deadline: float) -> bool:
        """Whether it ended or ran out of time, rather than being stopped."""
        while child.returncode is None and not self._stopped and (left := deadline - time.monotonic()) > 0:
            self._stopped |= self._wait(min(left, LONGEST_WAIT))
            _reap(child)
        if child.returncode in [code for number in STOPS for code in (-number, 128 + number)]:
            time.sleep(SHARED_STOP)
            self._stopped |= self._wait(0)
        return child.returncode == 0 or not self._stopped

    def _wait(self, seconds: float) -> bool:
        """For a signal or for input. Return whether there is input, which during a run can only be its end."""
        ready = select.select([sys.stdin, self._signals], [], [], seconds)[0]
        if self._signals in ready and not set(os.read(self._signals, 4_096)).isdisjoint(STOPS):
            self._stopped = True
        return sys.stdin in ready


def _launch_command(order: Order, stdout: IO[bytes], stderr: IO[bytes]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            order.command,
            cwd=order.directory,
            env=os.environ | order.environment | {"PWD": order.directory},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            process_group=0,
        )
    except OSError as error:
        if error.filename == order.command[0]:  # `exec` failed, and not `fork` or `chdir`
            raise LaunchError(error.strerror) from None
        raise


def read_tail(file: IO[bytes]) -> str:
    """Return the last TAIL_BYTES of `file`, without moving the offset that it shares with a command."""
    offset = max(os.fstat(file.fileno()).st_size - TAIL_BYTES, 0)
    return os.pread(file.fileno(), TAIL_BYTES, offset).decode(errors="replace")


def _write_end(directory: Path, end: dict[str, Any]) -> None:
    end = end | {"is_directory_deleted": not directory.exists()}
    directory.mkdir(parents=True, exist_ok=True)
    draft = directory / f"{UNSAVED}.draft"
    draft.write_text(json.dumps(end))
    draft.replace(directory / UNSAVED)


def _reap(child: subprocess.Popen[bytes]) -> bool:
    """Collect all children that have ended, adopted ones too. Return whether any is left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child.pid:
                child.returncode = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return False
    return True


def _end_all(child: subprocess.Popen[bytes]) -> None:
    """The command and all that it started, wherever they have moved. One that cannot be killed is given up on."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        deadline, told = time.monotonic() + GRACE, set[psutil.Process]()
        while _reap(child) and time.monotonic() < deadline:
            if number == signal.SIGKILL or not told:  # what starts after SIGTERM may be clearing up
                told = set(psutil.Process().children(recursive=True))
                for process in told:
                    with suppress(psutil.Error):
                        process.send_signal(number)
            time.sleep(KILLING_PAUSE)
    if sys.platform != "linux":  # orphans were not adopted
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)


if __name__ == "__main__":
    Keeping().serve()
