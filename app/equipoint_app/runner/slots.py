"""The runner's side of its keepers: one for each command that may run at a time."""

import json
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from equipoint.errors import InvalidInput
from equipoint_app.runner import keeper
from equipoint_app.runner.keeper import Order


class Slots:
    """Keepers start as they are needed. Closing stops every command, and waits until all are gone."""

    def __init__(self, most: int) -> None:
        self._threads = ThreadPoolExecutor(most)
        self._keepers: list[subprocess.Popen[bytes]] = []
        self._free: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()

    def start(self, order: Order) -> Future[None]:
        """The future is done once the run's folder says how it ended."""
        try:
            process = self._free.get_nowait()
        except Empty:
            command = [sys.executable, "-P", "-m", keeper.__name__]  # -P: a user's `json.py` is not ours to import
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
            self._keepers.append(process)
        assert process.stdin
        process.stdin.write(f"{json.dumps(order)}\n".encode())
        process.stdin.flush()
        return self._threads.submit(self._await_answer, process, order)

    def close(self) -> None:
        for process in self._keepers:
            assert process.stdin
            with suppress(BrokenPipeError):
                process.stdin.close()
        self._threads.shutdown()
        for process in self._keepers:
            with process:  # which closes its pipes, and waits
                pass

    def _await_answer(self, process: subprocess.Popen[bytes], order: Order) -> None:
        assert process.stdout
        if not (answer := process.stdout.readline()):
            raise ChildProcessError(f"the process that watched the run in {order.folder} was stopped from outside")
        self._free.put(process)
        if fault := json.loads(answer):
            cause, is_launch_error = fault
            if is_launch_error:
                program = order.command[0].replace(f"{Path.cwd()}/", "./", 1)
                raise InvalidInput(f"cannot run {program!r} ({cause}); check it, and a script's #! line", "command")
            raise OSError(f"the run in {order.folder} could not be started or recorded, and stays pending: {cause}")
