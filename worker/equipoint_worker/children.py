"""Child processes that stop only when their parent says so, and the log format that all processes share."""

import logging
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

CANNOT_START = 78  # the exit code of a worker that no restart will help


def spawn(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """Ctrl-C reaches a whole process group, but a worker must hand its job back before Redis stops.

    So the child starts with the terminal's signals blocked.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP})
    try:
        return subprocess.Popen(command, **options)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def stop(child: subprocess.Popen[bytes], grace: float) -> None:
    child.terminate()
    try:
        child.wait(grace)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


def log_to_stderr() -> None:
    logging.basicConfig(stream=sys.stderr, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("equipoint").setLevel(logging.INFO)
