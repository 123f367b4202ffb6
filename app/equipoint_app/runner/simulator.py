"""The user's command and templates, and what they become for one run."""

import hashlib
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from equipoint.common.text import listed
from equipoint.errors import InvalidInput
from equipoint.recipes.identity import digest
from equipoint.studies.requests import MAX_TEXT
from equipoint_app.runner import model_files
from equipoint_app.runner.dependencies import find_dependencies
from equipoint_app.runner.keeper import STDERR, STDOUT
from equipoint_app.runner.model_files import SCRIPT_SUFFIXES, FileSnapshot, SharedFile
from equipoint_app.runner.placeholders import Blanks

RUN, FOLDER, HERE = "run", "folder", "here"  # a variable of the same name comes first
UNDECODED = "surrogateescape"  # so that a template's other bytes come through, whatever its encoding
SEARCH_PATH_VARIABLES = ("PATH", "PYTHONPATH")


class Template(NamedTuple):
    name: str
    text: Blanks
    source: FileSnapshot


class Simulator:
    """A run starts in its own directory, unless `workdir` names another.

    `digests` identifies the model by its parts, with no path that depends on the machine or the checkout.
    """

    def __init__(
        self, command: Sequence[str], templates: Sequence[Path], variables: Sequence[str], workdir: Path | None = None
    ) -> None:
        names = dict.fromkeys([*variables, RUN, FOLDER, HERE])
        self._here, self._workdir = Path.cwd(), workdir and workdir.absolute()
        self._templates = {path.resolve(): _read_template(path, names) for path in templates}
        self._reserved_names = {STDOUT, STDERR, *(path.name for path in templates)}
        self._scripts: dict[Path, SharedFile] = {}
        self._copies: dict[Path, FileSnapshot | None] = {}  # by path in a run's directory; None is a directory
        self._links: dict[Path, SharedFile] = {}
        self._environments: set[Path] = set()  # linked, and not digested
        self._shared_inputs: list[Path] = []  # neither copied nor digested, since runs may write to them
        self.warnings: list[str] = []
        self._arguments = [self._parse_argument(word, index, names) for index, word in enumerate(command)]

        if module := model_files.find_python_module(command):
            self._add_script(module)
        self._add_dependencies()
        self.environment = _resolve_search_paths(self._here if module else None)
        self.digests = self._compute_digests(command)
        texts = [*self._arguments, *(template.text for template in self._templates.values())]
        used = {name for text in texts if isinstance(text, Blanks) for name in text.used}
        if unused := [f"{{{name}}}" for name in variables if name not in used]:
            self.warnings.append(f"the command is never given {listed(unused)}")

    @property
    def source_paths(self) -> list[Path]:
        return [*self._templates, *self._scripts, *self._copies, *self._links, *self._shared_inputs]

    def prepare(self, number: int, inputs: Mapping[str, object], directory: Path) -> tuple[list[str], Path]:
        """Write a run's input files to `directory`. Return its command and its working directory."""
        values = {RUN: number, FOLDER: directory, HERE: self._here, **inputs}
        for path, snapshot in self._copies.items():
            if snapshot:
                snapshot.write(directory / path)
            else:
                (directory / path).mkdir(parents=True, exist_ok=True)
        for path in (*self._links, *self._environments):
            if path not in self._copies:  # as part of a directory
                (directory / path).parent.mkdir(parents=True, exist_ok=True)
                (directory / path).symlink_to(self._here / path)
        for name, text, source in self._templates.values():
            source._replace(content=text.filled(values).encode(errors=UNDECODED)).write(directory / name)

        def format_argument(argument: Blanks | Template | Path) -> str:
            if isinstance(argument, Blanks):
                return argument.filled(values)
            return str(directory / argument.name if isinstance(argument, Template) else argument)

        return [format_argument(argument) for argument in self._arguments], self._workdir or directory

    def check_unchanged(self) -> None:
        """Raise `Conflict` if a file that runs read in place no longer has its digest."""
        for shared in (*self._scripts.values(), *self._links.values()):
            shared.check_unchanged()

    def _parse_argument(self, word: str, index: int, names: Mapping[str, None]) -> Blanks | Template | Path:
        """A template's path becomes that of the run's copy. A script's, or a path through `..`, becomes absolute."""
        if index == 0 and os.sep not in word:  # looked up in PATH
            return Blanks(word, names, "command")
        if os.path.exists(word):  # noqa: PTH110  # Path's raises for a long word
            if template := self._templates.get(Path(word).resolve()):
                return template
            if word not in self._reserved_names and model_files.is_script(word):
                self._add_script(Path(word))
                return Path(word).absolute()
            if word.startswith(os.pardir + os.sep):
                self._shared_inputs.append(Path(word))
                return Path(word).absolute()
        directory = self._workdir or self._here
        for path in model_files.find_paths(word.replace(f"{{{HERE}}}", str(self._here)), directory):
            if not Path(path).is_absolute() and not self._workdir:
                self._add_copy(Path(os.path.normpath(path)))
            elif model_files.is_script(path, directory):
                self._add_script(directory / path)
            else:
                self._shared_inputs.append(directory / path)
        return Blanks(word, names, "command")

    def _add_script(self, path: Path) -> None:
        if path.resolve() not in self._scripts and not model_files.is_installed_program(path):
            self._scripts[path.resolve()] = SharedFile(path)

    def _add_copy(self, path: Path, copy_source: bool = False) -> None:
        if not path.parts or path.parts[0] in (os.pardir, *self._reserved_names):
            return
        is_copied = not model_files.is_script(str(path)) or (copy_source and path.suffix.lower() in SCRIPT_SUFFIXES)
        if (environment := model_files.find_virtual_environment(path)) and environment.parts:
            self._environments.add(environment)
        elif is_copied and (tree := model_files.list_tree(path)) is not None:
            self._copies |= {each: FileSnapshot.read(each) if each.is_file() else None for each in tree}
        elif path.is_file():
            self._links[path] = SharedFile(path)
        else:
            cause = f"the directory {str(path)!r} is too large to copy for each run"
            self.warnings.append(f"{cause}; if the command reads it, write {{{HERE}}}/{path}")

    def _add_dependencies(self) -> None:
        """Digest the code that the scripts use, and give each run what they find through its working directory.

        Source files are copied and not linked, since a script may generate one for each run.
        """
        queue = [(path, False) for path in self._scripts]  # with whether a run finds it in its own directory
        queue += [(path.resolve(), True) for path in self._links if model_files.is_script(str(path))]
        import_roots = [path.parent for path, _ in queue] + [self._here]
        for script, is_copy in queue:
            for found in find_dependencies(script, self._workdir or self._here, [*import_roots, script.parent]):
                path, relative_path = found.path.resolve(), Path(os.path.relpath(found.path))
                if path == script or path in self._templates or relative_path.parts[0] in self._reserved_names:
                    continue
                needs_copy = (found.uses_workdir or is_copy) and not self._workdir
                if not needs_copy:
                    self._add_script(found.path)
                elif relative_path not in self._links and relative_path not in self._copies:
                    self._add_copy(relative_path, copy_source=True)
                if (path, needs_copy) not in queue and not model_files.is_installed_program(found.path):
                    queue.append((path, needs_copy))

    def _compute_digests(self, command: Sequence[str]) -> dict[str, str]:
        words = []
        for word, argument in zip(command, self._arguments, strict=True):
            text = word.replace(f"{self._here}{os.sep}", f"{{{HERE}}}{os.sep}")
            path = word.replace(f"{{{HERE}}}", str(self._here))
            is_file = isinstance(argument, Template) or model_files.is_script(path)
            words.append(Path(word).name if is_file else text)
        templates = sorted(template.name for template in self._templates.values())
        digests = {"the command": digest({"words": words}), "the list of templates": digest({"names": templates})}

        files = [(shared.path.name, shared.digest) for shared in self._scripts.values()]
        files += [(str(path), shared.digest) for path, shared in self._links.items()]
        snapshots = [*self._copies.items(), *((each.name, each.source) for each in self._templates.values())]
        files += [(str(path), hashlib.sha256(each.content).hexdigest()) for path, each in snapshots if each]
        for name, file_digest in files:
            part = f"the file {name!r}"[:MAX_TEXT]
            digests[part] = digest({"file": file_digest, "same_name": digests.get(part)})
        return digests


def check_files(command: Sequence[str], templates: Sequence[Path], workdir: Path | None) -> None:
    """What can be refused before a study is made."""
    names = [STDOUT, STDERR, *(path.name for path in templates)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InvalidInput(f"a run's folder would hold two files named {twice[0]!r}; rename one", "--template")
    program = command[0]
    if "{" in program.split(" ")[0] or shutil.which(program):
        return
    if workdir and os.sep in program and shutil.which(workdir.absolute() / program):
        return
    if os.path.isfile(program):  # noqa: PTH113
        hint = "make it executable, or put its interpreter first" if os.sep in program else f"write ./{program}"
    elif " " in program:
        hint = "no shell is used, so give the program and each argument as separate words"
    else:
        hint = "there is no such program; check its name and PATH"
    raise InvalidInput(f"cannot start {program!r}: {hint}", "command")


def _read_template(path: Path, names: Mapping[str, None]) -> Template:
    source = FileSnapshot.read(path)
    text = source.content.decode(errors=UNDECODED)
    if "\0" in text:
        raise InvalidInput(f"{str(path)!r} is binary or UTF-16; save it as UTF-8 text", "--template")
    return Template(path.name, Blanks(text, names, str(path)), source)


def _resolve_search_paths(module_directory: Path | None) -> dict[str, str]:
    """Return the search path variables with absolute entries, which keep their meaning in a run's directory."""
    entries = {name: os.environ[name].split(os.pathsep) for name in SEARCH_PATH_VARIABLES if os.environ.get(name)}
    if module_directory:
        entries["PYTHONPATH"] = [str(module_directory), *entries.get("PYTHONPATH", ())]
    return {name: os.pathsep.join(str(Path(each).absolute()) for each in paths) for name, paths in entries.items()}
