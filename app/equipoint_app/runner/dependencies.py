"""The local code that a script uses, found in its text: the files that it runs, sources or imports."""

import ast
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from equipoint_app.runner.model_files import MAX_COPIED_BYTES, SEPARATORS, is_script

_COMMENT = re.compile(r"(?:^|\s)#.*")
_SOURCE_COMMAND = re.compile(r"(?:^|[;&])[ \t]*(?:source|\.)[ \t]+([^=;&|\n][^;&|\n]*)", re.MULTILINE)
_DIRECTORY_PREFIX = re.compile(r"^(?:\$[^/]*)?/")  # of `$DIR/lib.sh`, or what is left of `$(dirname "$0")/lib.sh`


class Dependency(NamedTuple):
    path: Path
    uses_workdir: bool  # it is found through the working directory, and not through the script's own


def find_dependencies(script: Path, workdir: Path, import_roots: Sequence[Path]) -> Iterator[Dependency]:
    """Yield the direct dependencies of `script`. A binary has none."""
    if script.stat().st_size > MAX_COPIED_BYTES or b"\0" in (content := script.read_bytes()):
        return
    text = _COMMENT.sub("", os.fsdecode(content))
    sourced_words = set(SEPARATORS.split(" ".join(_SOURCE_COMMAND.findall(text))))
    for word in dict.fromkeys(SEPARATORS.split(text)):
        candidates = [] if Path(word).is_absolute() else [(workdir, word, True)]
        for directory, name, uses_workdir in (*candidates, (script.parent, _DIRECTORY_PREFIX.sub("./", word), False)):
            if is_script(name, directory) or (word in sourced_words and os.path.isfile(directory / name)):  # noqa: PTH113
                yield Dependency(directory / name, uses_workdir)
                break
    for level, module in _list_imports(content):
        roots = script.parents[level - 1 : level] if level else import_roots
        names = (f"{module}.py", f"{module}/__init__.py")
        if path := next((root / name for root in roots for name in names if is_script(name, root)), None):
            yield Dependency(path, False)


def _list_imports(source: bytes) -> Iterator[tuple[int, str]]:
    """Yield the relative level and the path of each module or parent package that Python `source` may import."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # another language
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, package = (0, None) if isinstance(node, ast.Import) else (node.level, node.module)
            for alias in node.names:
                parts = (f"{package}.{alias.name}" if package else alias.name).split(".")
                yield from ((level, "/".join(parts[:length])) for length in range(1, len(parts) + 1))
