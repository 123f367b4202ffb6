"""The `equipoint` command."""

import atexit
import gc
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from equipoint.errors import EquipointError, InvalidInput, TrainingFailed
from equipoint_app.cli import commands, paths, servers

FAILED, BAD_INPUT, REFUSED = 1, 2, 3
# Each module has a `cli` of its own.
LATE_COMMANDS = {"run": "equipoint_app.cli.running", "study": "equipoint_app.cli.studies"}


class _Commands(TyperGroup):
    """Building the late commands would add a fifth to the time of a quick integral."""

    def list_commands(self, ctx: Any) -> list[str]:
        return [*super().list_commands(ctx), *LATE_COMMANDS]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name in LATE_COMMANDS:
            return typer.main.get_command(import_module(LATE_COMMANDS[cmd_name]).cli)
        return super().get_command(ctx, cmd_name)


cli = typer.Typer(
    cls=_Commands,
    help="Sample points trained to least energy, and integrals over them.",
    epilog=(
        f"Exit codes: 0 done, {FAILED} the job or a file failed, {BAD_INPUT} bad input, "
        f"{REFUSED} the service is out of reach or refused, 130 interrupted."
    ),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
ANSWERING = (commands.sample, commands.thin, commands.integrate, commands.estimate, commands.cancel)
for command in (*ANSWERING, servers.serve, servers.worker):
    cli.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"equipoint {version('equipoint')}")
        raise typer.Exit


@cli.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    paths.clear_paths()


def main() -> None:
    atexit.register(gc.freeze)  # spares a last, slow collection of all that torch and Numba have loaded
    try:
        cli()
    except (EquipointError, OSError) as error:
        print(f"equipoint: {error}", file=sys.stderr)
        failed = isinstance(error, TrainingFailed | OSError)
        sys.exit(FAILED if failed else BAD_INPUT if isinstance(error, InvalidInput) else REFUSED)
