"""The options that several commands take, and what they stand for."""

import io
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from zipfile import BadZipFile, ZipFile

import typer

import equipoint
from equipoint.errors import InvalidInput
from equipoint.io.tables.workbook import ZIP_MAGIC
from equipoint.local.keywords import SAMPLE_FIELDS
from equipoint_app.cli.flags import Fields, read
from equipoint_app.cli.output import warn

if TYPE_CHECKING:  # only a command with `--url` needs to load httpx
    from equipoint.client.client import Client

RETRY_SECONDS = 10
WORKBOOK_MANIFEST = "[Content_Types].xml"

Destination = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write here, in the format of its extension.")
]
Url = Annotated[
    str | None,
    typer.Option(
        "--url",
        metavar="URL",
        envvar="EQUIPOINT_URL",
        help="Ask this service, with the key in the environment's `EQUIPOINT_API_KEY`.",
    ),
]
Device = Annotated[
    str,
    typer.Option(metavar="NAME", envvar="EQUIPOINT_DEVICE", help="Without `--url`: `auto`, `cpu` or `cuda`."),
]
MaxWork = Annotated[
    float,
    typer.Option(
        metavar="SECONDS", envvar="EQUIPOINT_MAX_WORK", help="Without `--url`: refuse a job that would take longer."
    ),
]
Quiet = Annotated[bool, typer.Option("-q", "--quiet", help="Show no progress or summary; warnings stay.")]


def client_for(url: str | None) -> "Client | None":
    return equipoint.Client(url, retry_seconds=RETRY_SECONDS) if url else None


def with_samples(fields: Fields, client: "Client | None", sheet: str | None = None) -> Fields:
    """Load the samples that fields name by their files. For a service, any other name is an id."""
    loaded: dict[str, Any] = {}
    fields = {name: value for name, value in fields.items() if value is not None}
    for name in fields.keys() & SAMPLE_FIELDS:
        path = str(fields[name])
        if path != "-" and not Path(path).exists():
            if client:
                continue
            raise InvalidInput(f"there is no file {path!r}; for a stored sample's id, give --url", name)
        body = read(path, name)
        if body.startswith(ZIP_MAGIC) and not _is_workbook(body):
            loaded[name] = equipoint.load(io.BytesIO(body))
        else:
            described = {field: fields.pop(field, None) for field in ("variables", "correlation", "constraints")}
            described["params"] = fields.get("params") if described["constraints"] else None
            loaded[name] = (client or equipoint).import_sample(body, sheet=sheet, **described)
            warn(loaded[name].warnings)
            sheet = None
    if sheet is not None:
        raise InvalidInput("is only for points in an XLSX workbook; leave it out", "--sheet")
    return fields | loaded


def _is_workbook(archive: bytes) -> bool:
    """A saved sample is a ZIP archive too."""
    with suppress(BadZipFile), ZipFile(io.BytesIO(archive)) as opened:
        return WORKBOOK_MANIFEST in opened.namelist()
    return False
