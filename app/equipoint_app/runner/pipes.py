"""Which processes still read or write pipes, from Linux's /proc. On other systems none is found."""

import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil


def find_pipe_users(processes: Sequence[psutil.Process]) -> tuple[list[psutil.Process], list[psutil.Process]]:
    """Return the filters, which read a pipe, and the other processes that keep a filter from reaching end of file."""
    ends = {process: _list_pipe_ends(process.pid) for process in processes}
    # An idle process that holds both ends only signals itself. An active one may be a filter that was just forked.
    filters = [each for each, (read, write) in ends.items() if read - write or (read and is_active(each))]
    read_pipes = {pipe for each in filters for pipe in ends[each][0]}
    return filters, [each for each, (_, write) in ends.items() if write & read_pipes and each not in filters]


def is_active(process: psutil.Process) -> bool:
    """Whether `process` is runnable or waits for a disk."""
    with suppress(psutil.Error):
        return process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
    return False


def _list_pipe_ends(pid: int) -> tuple[set[int], set[int]]:
    """Return the inodes of the pipes that are open for reading, and of those that are open for writing."""
    read, write = set(), set()
    with suppress(OSError):  # the process has exited
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):  # the descriptor was closed
                if stat.S_ISFIFO((target := link.stat()).st_mode):
                    access_mode = link.lstat().st_mode  # a link's permissions are its descriptor's access mode
                    read |= {target.st_ino} if access_mode & stat.S_IRUSR else set()
                    write |= {target.st_ino} if access_mode & stat.S_IWUSR else set()
    return read, write
