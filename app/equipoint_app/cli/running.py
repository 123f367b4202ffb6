"""`equipoint run`: drive a simulator through a study."""

import math
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from equipoint.common.limits import MAX_WORK
from equipoint.errors import InvalidInput, Unavailable
from equipoint.recipes.request import Recipe
from equipoint_app.cli import studies
from equipoint_app.cli.estimating import EstimateOutput
from equipoint_app.cli.flags import Fields, flags_of
from equipoint_app.cli.options import Destination, Device, MaxWork, Quiet, Url
from equipoint_app.cli.output import Bar, Output, warn
from equipoint_app.cli.paths import register_path

NOT_MET = 4  # the exit code
MAX_JOBS = 256  # each takes two of a process's usual 1,024 files
DAY = 86_400

cli = typer.Typer(add_completion=False, rich_markup_mode="markdown")


@cli.command(
    epilog=f"Exit codes: 0 done, 1 the runs keep failing, 2 bad input, 3 the service is out of reach or refused, "
    f"{NOT_MET} the goal is not met, 130 interrupted."
)
@flags_of(Recipe, usual=("d", "n", "variables", "correlation", "constraints", "effort", "seed"))
def run(
    study: studies.Name,
    command: Annotated[
        list[str], typer.Argument(metavar="COMMAND", help="After `--`, with `{name}` for each variable.")
    ],
    *,
    fields: Fields,
    goal: studies.Goal = None,
    max_runs: Annotated[
        int | None,
        typer.Option(min=1, metavar="INT", help="Stop at this total. Default: 1,000 with a goal, else add no runs."),
    ] = None,
    jobs: Annotated[int, typer.Option("-j", "--jobs", min=1, max=MAX_JOBS, metavar="INT", help="Runs at a time.")] = 1,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="A run that takes longer fails.")] = None,
    templates: Annotated[
        list[Path] | None,
        typer.Option(
            "--template",
            exists=True,
            dir_okay=False,
            metavar="FILE",
            help="Fill in this file in each run's folder. Repeatable.",
        ),
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(metavar="PATH", help="For the runs' folders. Default: `NAME.runs`.")
    ] = None,
    workdir: Annotated[
        Path | None,
        typer.Option(
            exists=True, file_okay=False, metavar="PATH", help="Start every run here. Default: in its own folder."
        ),
    ] = None,
    allow_changed_model: Annotated[
        bool,
        typer.Option("--allow-changed-model", help="Accept another command, script or template than the study's."),
    ] = False,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Try the failed runs again.")] = False,
    batch: Annotated[
        int | None, typer.Option(min=1, metavar="INT", help="Runs to add at a time. Default: 8 or more.")
    ] = None,
    lease: Annotated[
        int, typer.Option(min=1, max=DAY, metavar="SECONDS", help="How long a lost runner's runs stay its own.")
    ] = 15,
    sample: Annotated[
        str | None, typer.Option("--sample", metavar="SAMPLE", help="A set to start from, in place of a recipe.")
    ] = None,
    labels: studies.Labels = None,
    output: Destination = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write the study's report here at the end.")
    ] = None,
    url: Url = None,
    device: Device = "auto",
    max_work: MaxWork = MAX_WORK,
    quiet: Quiet = False,
) -> None:
    """Run your simulator for each run of a study, until its goal is met. The same command again carries on.

    `equipoint run bridge.study --variables @bridge.json -n 24 --jobs 4 -- ./simulate --load {load} --span {span}`

    No shell is used. The last thing that the command prints is a number, or a JSON object of outputs.
    """
    if os.name != "posix":
        raise Unavailable("the runner does not run on Windows; start it under WSL, or use `Study.ask` and `tell`")
    from equipoint_app.runner import loop, session, simulator  # `--help` needs none of them

    if timeout is not None and not 0 < timeout < math.inf:
        raise InvalidInput(f"must be a number of seconds above 0 (got {timeout:g})", "--timeout")
    destination = EstimateOutput(output, None, None, None)
    report_file = report and Output(report, None, ["html"], "--report")
    simulator.check_files(command, templates or [], workdir)
    with Bar(quiet) as bar:
        keywords = fields | {"goal": studies.goal_in(goal), "sample": sample, "labels": labels}
        held = studies.opened(study, url, keywords, device, max_work, bar)
    model = simulator.Simulator(command, templates or [], held.columns, workdir)
    for path in model.source_paths:
        register_path(path, "script, template or input file")
    held.register_model(model.digests, replace=allow_changed_model)
    warn([*held.summary().warnings, *model.warnings])
    folder = (folder or _default_folder(study, url)).absolute()
    folder.mkdir(parents=True, exist_ok=True)

    settings = loop.Settings(folder, jobs, timeout, max_runs, batch, lease, retry_failed, allow_changed_model)
    ending = session.carry_out(held, model, settings, quiet)
    estimates = held.estimate()
    destination.write_estimates(estimates)
    if report_file:
        report_file.write([held.report().encode()])
    if not quiet:
        print(*session.summary(held, estimates, ending), sep="\n", file=sys.stderr)
    if held.goal and not (estimates.goal.met if estimates.goal else held.met):  # `met` raises for an unknown output
        raise typer.Exit(NOT_MET)


def _default_folder(study: str, url: str | None) -> Path:
    """Beside a study's file. On a service a name is any text, so it must not be read as a path."""
    name = study.replace(os.sep, "-") if url else study
    return Path(f"{name.removesuffix('.study')}.runs")
