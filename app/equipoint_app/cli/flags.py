"""A flag for each field of a request model. Only the library checks their values."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from equipoint.common.validation import Model
from equipoint.errors import InvalidInput
from equipoint.local.keywords import SAMPLE_FIELDS
from equipoint_app.cli.paths import register_path
from equipoint_app.estimates import typed_names
from equipoint_app.parsing import json_or_text, parse_json, typed_constraints

Schema = dict[str, Any]
Fields = dict[str, Any]

_METAVARS = {"integer": "INT", "number": "NUMBER", "array": "JSON", "object": "JSON"}
_SINGULARS = {"constraint": "constraints"}  # as a repeated flag reads best
_REQUEST = typer.Option("--json", metavar="JSON", help="The whole request, as for `curl --json`. Flags override it.")


@dataclass
class Flag:
    path: tuple[str, ...]  # a field, or a field of the object that a switch can stand for
    kinds: list[Schema]  # the members of its union
    description: str

    @property
    def name(self) -> str:
        return "_".join(self.path)

    @property
    def types(self) -> set[str]:
        return {kind.get("type", "object") for kind in self.kinds}

    @property
    def words(self) -> list[str]:
        """The names that it takes, such as `quick` and `best`."""
        return [word for kind in self.kinds for word in kind.get("enum", [])]

    @property
    def is_repeatable(self) -> bool:
        """A list of texts can be given an item at a time."""
        return [kind.get("items") for kind in self.kinds] == [{"type": "string"}]

    def parameter(self, aliases: list[str], panel: str) -> Parameter:
        """The flag as Typer takes it."""
        name = self.name.replace("_", "-")
        if "boolean" in self.types:
            switch = typer.Option(f"--{name}/--no-{name}", help=self.description, rich_help_panel=panel)
            return _parameter(self.name, Annotated[bool | None, switch])
        short = [f"-{each}" for each in (name, *aliases) if len(each) == 1 and each.isascii()]
        long = [f"--{each}" for each in (name, *aliases)]
        option = typer.Option(*short, *long, help=self._help(), metavar=self._metavar(), rich_help_panel=panel)
        return _parameter(
            self.name, Annotated[list[str] | None, option] if self.is_repeatable else Annotated[str | None, option]
        )

    def _help(self) -> str:
        if self.name in SAMPLE_FIELDS:
            return self.description.replace("Id of a", "A") + " Give its file, or with `--url` its id."
        if self.is_repeatable:
            return f"{self.description} Repeat the flag, or give a JSON list."
        quoted = [f"`{word}`" for word in self.words]
        if all(word in self.description for word in quoted):
            return self.description
        return f"{self.description} One of {', '.join(quoted)}."

    def _metavar(self) -> str:
        if self.name in SAMPLE_FIELDS:
            return "SAMPLE"
        if self.is_repeatable:
            return "TEXT" if self.name == "constraints" else "NAMES"
        if self.words:
            return "NAME" if self.types == {"string"} else "NAME|LIST"
        return next((metavar for kind, metavar in _METAVARS.items() if kind in self.types), "TEXT")

    def value(self, given: str | bool | list[str]) -> Any:
        """Read what was typed: JSON, `a=1,b=2`, `1,2,3`, a number or a word."""
        if isinstance(given, bool) or self.name in SAMPLE_FIELDS:
            return given
        if isinstance(given, list):
            texts = [text_of(each, self.name) for each in given]
            return typed_constraints(texts) if self.name == "constraints" else typed_names(texts)
        text = text_of(given, self.name)
        if self.types == {"string"}:
            return text
        if text.lstrip().startswith(("[", "{")):
            return parse_json(text, self.name)
        if self.types == {"object"} and "=" in text:
            pairs = (pair.partition("=") for pair in text.split(","))
            return {name.strip(): json_or_text(value) for name, _, value in pairs}
        if "array" in self.types and "," in text:
            return [json_or_text(item) for item in text.split(",")]
        return json_or_text(text)


def flags_of(model: type[Model], usual: tuple[str, ...], omit: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """Give a command a flag for each of the model's fields, and hand it their values as its `fields`."""
    flags = [flag for flag in _flags(_get_schema(model)) if flag.path[0] not in omit]
    flags.sort(key=lambda flag: flag.name not in usual)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(*, request: str | None, **given: Any) -> None:
            typed = [(flag, given.pop(flag.name)) for flag in flags]
            fields = _fields(model, request, typed)
            command(fields=fields, **given)

        parameters = [each for each in signature(command).parameters.values() if each.name != "fields"]
        parameters.append(_parameter("request", Annotated[str | None, _REQUEST]))
        for flag in flags:
            aliases = [alias for alias, name in (_SINGULARS | dict(model.aliases())).items() if name == flag.name][:1]
            parameters.append(flag.parameter(aliases, "Request" if flag.name in usual else "More of the recipe"))
        run.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _fields(model: type[Model], request: str | None, typed: list[tuple[Flag, str | bool | list[str] | None]]) -> Fields:
    """The fields of `--json`, overridden by the flags that were given."""
    fields = parse_json(text_of(request, "json"), "json") if request else {}
    if not isinstance(fields, dict):
        raise InvalidInput("must be a JSON object, with its fields by name", "json")
    fields = {model.aliases().get(name, name): value for name, value in fields.items()}
    for flag, text in typed:
        if text is None:
            continue
        match flag.path:
            case [field]:
                fields[field] = flag.value(text)
            case [field, inner]:
                others = fields[field] if isinstance(fields.get(field), dict) else {}
                fields[field] = others | {inner: flag.value(text)}
    if unknown := fields.keys() - model.model_fields.keys():
        model.parse(dict.fromkeys(unknown))  # raises, with the nearest known name
    return fields


def text_of(given: str, field: str) -> str:
    """As in curl, `@FILE` stands for the file's text, and `@-` for standard input."""
    return read(given[1:], field).decode("utf-8-sig", errors="replace").strip() if given.startswith("@") else given


def read(path: str, field: str) -> bytes:
    try:
        if path == "-":
            return sys.stdin.buffer.read()
        register_path(path, field)
        return Path(path).read_bytes()
    except OSError as error:
        raise InvalidInput(f"cannot read {path!r} ({error.strerror}); check the path", field) from None


@cache
def _get_schema(model: type[Model]) -> Schema:
    return model.model_json_schema()


def _flags(schema: Schema) -> Iterator[Flag]:
    for name, field in schema["properties"].items():
        kinds = [kind for kind in field.get("anyOf", [field]) if kind.get("type") != "null"]
        default = "" if field.get("default") in (None, False) else f" Default: {field['default']}."
        flag = Flag((name,), kinds, field.get("description", "") + default)
        yield flag
        if "boolean" in flag.types:  # a switch takes no value, so its object's fields get flags, as `--adaptive-first`
            for reference in (kind["$ref"] for kind in kinds if "$ref" in kind):
                members = schema["$defs"][reference.removeprefix("#/$defs/")]["properties"]
                yield from (Flag((name, inner), [each], each["description"]) for inner, each in members.items())


def _parameter(name: str, annotation: Any) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
