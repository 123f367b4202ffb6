"""The files that a command names, which must be found from each run's own directory.

A script stays in place, since it may import other files. Any other file is copied, since a run may write to it.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from equipoint.errors import Conflict

MAX_COPIED_BYTES, MAX_COPIED_FILES = 16 << 20, 256  # for one path that the command names
SCRIPT_SUFFIXES = {".py", ".r", ".jl", ".m", ".js", ".mjs", ".ts", ".sh", ".bash", ".awk", ".pl", ".rb", ".lua", ".jar"}
SEPARATORS = re.compile(r"""[\s=<>|;&()'"`,]+""")  # between the paths in `--mesh=a.msh` or in the text of `sh -c`


class FileSnapshot(NamedTuple):
    """Read once, so that an edit while the runner works does not reach later runs."""

    content: bytes
    mode: int

    @classmethod
    def read(cls, path: Path) -> "FileSnapshot":
        return cls(path.read_bytes(), path.stat().st_mode)

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.content)
        path.chmod(self.mode)


class SharedFile:
    """A file that every run reads in place: a script, or a file that is too large to copy."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._version, self.digest = self._get_version(), self._compute_digest()

    def check_unchanged(self) -> None:
        if (version := self._get_version()) != self._version:
            if self._compute_digest() != self.digest:
                cause = (
                    f"{os.path.relpath(self.path)!r} changed after the runner started, so runs would differ in model"
                )
                raise Conflict(f"{cause}; restore it, or give --allow-changed-model. A run must not write to it")
            self._version = version

    def _get_version(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_ctime_ns, status.st_size

    def _compute_digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def is_script(word: str, directory: Path = Path()) -> bool:
    """Whether `word` is the path of a source file or an executable. A bare name may be a subcommand."""
    if not os.path.isfile(path := directory / word):  # noqa: PTH113  # Path's raises for a long word
        return False
    return path.suffix.lower() in SCRIPT_SUFFIXES or (os.sep in word and os.access(path, os.X_OK))


def is_installed_program(path: Path) -> bool:
    """Whether `path` is a binary outside the current directory, or in a Python environment. Its build may vary."""
    if find_virtual_environment(path):
        return True
    if path.resolve().is_relative_to(Path.cwd()) or path.suffix.lower() in SCRIPT_SUFFIXES:
        return False
    if shutil.which(path.name) == str(path) or not os.access(path, os.R_OK):
        return True
    with path.open("rb") as file:
        return file.read(2) != b"#!"


def find_virtual_environment(path: Path) -> Path | None:
    """Return the Python environment whose `bin` holds `path`. Its programs work only inside the whole directory."""
    return path.parent.parent if path.parent.name == "bin" and (path.parent.parent / "pyvenv.cfg").exists() else None


def find_paths(word: str, directory: Path) -> list[str]:
    """Return the paths in one argument that exist in `directory`: the argument itself, or else its parts."""
    parts = [word] if os.path.exists(directory / word) else SEPARATORS.split(word)  # noqa: PTH110
    return [part for part in parts if part and os.path.exists(directory / part)]  # noqa: PTH110


def find_python_module(command: Sequence[str]) -> Path | None:
    """Return the source of the module that `python -m NAME` would import from the current directory."""
    for index, word in enumerate(command[:-1]):
        if word == "-m" and any(Path(earlier).name.startswith("python") for earlier in command[:index]):
            stem = command[index + 1].replace(".", os.sep)
            return next((Path(path) for path in (f"{stem}.py", f"{stem}/__main__.py") if is_script(path)), None)
    return None


def list_tree(path: Path) -> list[Path] | None:
    """Return `path` and all regular files and directories below it, or None if they exceed the limits for copying."""
    paths, size = [], 0
    for each in _walk_tree(path):
        paths.append(each)
        size += each.stat().st_size
        if size > MAX_COPIED_BYTES or len(paths) > MAX_COPIED_FILES:
            return None
    return paths


def _walk_tree(path: Path) -> Iterator[Path]:
    if path.is_file() or path.is_dir():
        yield path
    if path.is_dir():
        for child in sorted(path.iterdir()):
            if child.name != "__pycache__":  # its content differs by machine
                yield from _walk_tree(child)
