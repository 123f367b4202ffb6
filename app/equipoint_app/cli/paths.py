"""The files that one command reads and writes, so that no output overwrites an input."""

import os
from pathlib import Path

from equipoint.errors import InvalidInput

_registered: list[tuple[Path, str, bool]] = []  # each path, its parameter, and whether it is an output


def clear_paths() -> None:
    """Called at the start of each command."""
    _registered.clear()


def register_path(path: str | os.PathLike[str], field: str, *, is_output: bool = False) -> None:
    """Record that the parameter `field` names `path`. Raise if another names the same file, and one is an output."""
    for other_path, other_field, is_other_output in _registered:
        if (is_output or is_other_output) and _is_same_file(Path(path), other_path):
            output_field, input_field = (field, other_field) if is_output else (other_field, field)
            cause = f"{os.fspath(path)!r} is also this command's {input_field}, which the output would overwrite"
            raise InvalidInput(f"{cause}; name another file", output_field)
    _registered.append((Path(path), field, is_output))


def _is_same_file(first: Path, second: Path) -> bool:
    """A file that does not exist yet, such as a new study, is compared by its resolved path. Devices never match."""
    if first.exists() and second.exists():
        return first.is_file() and first.samefile(second)
    return first.resolve() == second.resolve()
