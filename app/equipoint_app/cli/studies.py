"""`equipoint study`: a study in a file or, with `--url`, on a service."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

import equipoint
from equipoint.common.limits import MAX_WORK
from equipoint.common.text import format_count
from equipoint.errors import InvalidInput
from equipoint.recipes.request import Recipe
from equipoint.studies.run_ranges import parse_run_ranges
from equipoint.training import Watcher
from equipoint_app.cli import estimating
from equipoint_app.cli.flags import Fields, flags_of, read, text_of
from equipoint_app.cli.options import Destination, Device, MaxWork, Quiet, Url, client_for, with_samples
from equipoint_app.cli.output import Bar, Output, warn
from equipoint_app.cli.paths import register_path
from equipoint_app.estimates import named_predictions
from equipoint_app.parsing import parse_json

if TYPE_CHECKING:  # `--help` loads this module too
    from equipoint.client.client import Client
    from equipoint.studies.study import Study

RUN_FORMATS = ("csv", "json", "npy", "xlsx")

Name = Annotated[str, typer.Argument(metavar="STUDY", help="Its file or, with `--url`, its name or id.")]
Goal = Annotated[
    str | None,
    typer.Option(metavar="JSON", help='What to place runs for, and when to stop: `{"above": 60, "tolerance": 0.05}`.'),
]
Labels = Annotated[list[str] | None, typer.Option("--label", metavar="TEXT", help="A word to find it by. Repeatable.")]
RunFormat = Annotated[str | None, typer.Option(metavar="NAME", help="`csv` (the default), `json`, `npy` or `xlsx`.")]

cli = typer.Typer(
    name="study",
    add_completion=False,
    rich_markup_mode="markdown",
    help="Keep runs and their results, add runs for a goal, and get the answers.",
    no_args_is_help=True,
)


def opened(
    study: str,
    url: str | None,
    fields: Fields | None = None,
    device: str = "auto",
    max_work: float = MAX_WORK,
    watcher: Watcher | None = None,
) -> "Study":
    """Reopen a study, or make it from `fields`, which are the keywords of `Study` with samples named by their files."""
    client = client_for(url)
    keywords = with_samples(fields or {}, client)
    if client:
        return client.study(study, watcher=watcher, **keywords)
    register_path(study, "study")
    return equipoint.Study(study, device=device, max_work=max_work, watcher=watcher, **keywords)


def goal_in(text: str | None) -> Any:
    return None if text is None else parse_json(text_of(text, "goal"), "goal")


@cli.command()
@flags_of(Recipe, usual=("d", "n", "variables", "correlation", "constraints", "effort", "seed"))
def new(
    study: Name,
    *,
    fields: Fields,
    goal: Goal = None,
    sample: Annotated[
        str | None,
        typer.Option("--sample", metavar="SAMPLE", help="Start from this set: its file, or with `--url` its id."),
    ] = None,
    labels: Labels = None,
    url: Url = None,
    device: Device = "auto",
    max_work: MaxWork = MAX_WORK,
    quiet: Quiet = False,
) -> None:
    """Start a study, and show it. The same command again carries on with it.

    `equipoint study new bridge.study --variables @bridge.json -n 24 --goal '{"above": 60}'`
    """
    with Bar(quiet) as bar:
        keywords = fields | {"goal": goal_in(goal), "sample": sample, "labels": labels}
        _show(opened(study, url, keywords, device, max_work, bar), fit=False)


@cli.command()
def show(study: Name, url: Url = None) -> None:
    """Show a study's counts of runs, and whether its goal is met."""
    _show(opened(study, url), fit=True)


@cli.command()
def runs(
    study: Name,
    status: Annotated[str | None, typer.Option(metavar="NAME", help="Only `pending`, `done` or `failed` runs.")] = None,
    output: Destination = None,
    format: RunFormat = None,
    url: Url = None,
) -> None:
    """Write out the runs, with their numbers and results.

    `equipoint study runs bridge.study --status pending -o runs.csv`
    """
    destination, wanted = Output(output, format, RUN_FORMATS), cast(Any, status)
    destination.write([opened(study, url).runs(wanted).as_file(destination.format)])


@cli.command()
def tell(
    study: Name,
    results: estimating.ResultsFile,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite results that differ from those saved.")] = False,
    add: Annotated[
        bool, typer.Option("--add", help="Add rows whose inputs no run has, as runs made elsewhere.")
    ] = False,
    sheet: estimating.ResultsSheet = None,
    url: Url = None,
) -> None:
    """Save results for any runs, from a table with a `run` column or the inputs' columns.

    `equipoint study tell bridge.study results.csv`
    """
    receipt = opened(study, url).tell(read(results, "values"), replace=replace, add=add, sheet=sheet)
    warn(receipt.warnings)
    print(receipt.model_dump_json(indent=2))


@cli.command("next")
def add_next(
    study: Name,
    n: Annotated[int, typer.Option("-n", "--n", metavar="INT", help="How many runs to add.")],
    output: Destination = None,
    format: RunFormat = None,
    url: Url = None,
    device: Device = "auto",
    max_work: MaxWork = MAX_WORK,
    quiet: Quiet = False,
) -> None:
    """Add runs where they help the goal most, and write them out.

    `equipoint study next bridge.study -n 8 -o more.csv`
    """
    destination = Output(output, format, RUN_FORMATS)
    with Bar(quiet) as bar:
        added = opened(study, url, None, device, max_work, bar).next(n)
    if len(added) < n:
        warn([f"added only {format_count(len(added), 'run')}, since the variables allow no more distinct points"])
    destination.write([added.as_file(destination.format)])


@cli.command()
def estimate(
    study: Name,
    outputs: estimating.Outputs = None,
    quantiles: estimating.Quantiles = None,
    above: estimating.Above = None,
    below: estimating.Below = None,
    output: Destination = None,
    format: estimating.EstimateFormat = None,
    plot: estimating.EstimatePlot = None,
    plot_output: estimating.PlotOutput = None,
    url: Url = None,
) -> None:
    """Estimate from the results so far, with the goal's statistic."""
    destination = estimating.EstimateOutput(output, format, plot, plot_output)
    options = estimating.estimate_keywords(outputs=outputs, quantiles=quantiles, above=above, below=below)
    destination.write_estimates(opened(study, url).estimate(**options))


@cli.command()
def predict(
    study: Name,
    points: Annotated[
        str, typer.Argument(metavar="POINTS", help="A CSV, XLSX or NPY file, or `-` for standard input.")
    ],
    output: Destination = None,
    url: Url = None,
) -> None:
    """Predict each output at new inputs, with 95% bounds."""
    destination = Output(output, None, ["json"])
    answer = named_predictions(opened(study, url).predict(read(points, "points")))
    warn(answer.warnings)
    destination.write_json(answer)


@cli.command()
def report(study: Name, output: Destination = None, url: Url = None) -> None:
    """Write a study up for a colleague, as one HTML file that stands alone.

    `equipoint study report bridge.study -o bridge.html`
    """
    Output(output, None, ["html"]).write([opened(study, url).report().encode()])


@cli.command()
def update(
    study: Name,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="What to call it.")] = None,
    labels: Labels = None,
    goal: Goal = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Rename an output, or merge two. Repeat the flag, or give a JSON object."),
    ] = None,
    url: Url = None,
) -> None:
    """Change a study's name, labels or goal, or rename its outputs."""
    held = opened(study, url)
    held.update(name=name, labels=labels, goal=goal_in(goal), rename=_parse_renames(rename or []))
    _show(held, fit=False)


@cli.command("remove")
def remove_runs(
    study: Name,
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Run numbers, or ranges such as `17-24`.")],
    url: Url = None,
) -> None:
    """Delete runs with their results. Other runs keep their numbers.

    `equipoint study remove bridge.study 17 18`
    """
    numbers = parse_run_ranges((text for argument in runs for text in argument.split(",")), "runs")
    held = opened(study, url)
    held.remove(numbers)
    _show(held, fit=False)


@cli.command()
def archive(
    study: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that is not there yet.")],
    url: Url = None,
) -> None:
    """Copy a study to a file, even while results come in."""
    if file.exists():  # it may be a study too
        raise InvalidInput(f"{str(file)!r} exists; remove it, or give another name", "file")
    Output(file, "study", ["study"]).write([opened(study, url).archive()])


@cli.command("import")
def import_study(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A study's file.")],
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="Default: the name in the file.")] = None,
    url: Url = None,
) -> None:
    """Copy a study's file to a service."""
    _show(_service(url).import_study(equipoint.Study(file).archive(), name), fit=False)


@cli.command("list")
def list_studies(
    search: Annotated[str | None, typer.Argument(metavar="WORDS", help="In names, labels and variables.")] = None,
    url: Url = None,
) -> None:
    """List a service's studies, by relevance and then newest first, as a line of JSON each."""
    for view in _service(url).studies(search):
        print(json.dumps({name: view[name] for name in ("id", "name", "labels", "created_at", "runs", "met")}))


@cli.command()
def delete(study: Name, url: Url = None) -> None:
    """Delete a study from a service, with all its results."""
    client = _service(url)
    ids = [view["id"] for view in client.studies(study) if study in (view["id"], view["name"])]
    if len(ids) > 1:
        raise InvalidInput(f"{len(ids)} studies have this name; give one of their ids: {', '.join(ids)}", "name")
    client.delete_study(ids[0] if ids else study)


def _parse_renames(texts: list[str]) -> dict[str, str]:
    new_names: dict[str, str] = {}
    for text in texts:
        if text.lstrip().startswith("{"):
            pairs = parse_json(text, "rename")
        elif text.count("=") == 1:
            pairs = dict([text.split("=")])
        else:
            raise InvalidInput(f"must be OLD=NEW, or a JSON object if a name contains `=` (got {text!r})", "rename")
        if repeated := pairs.keys() & new_names.keys():
            raise InvalidInput(f"gives the output {repeated.pop()!r} twice; give it once", "rename")
        new_names |= pairs
    return new_names


def _service(url: str | None) -> "Client":
    client = client_for(url)
    if client is None:
        raise InvalidInput("this is for studies on a service; give its address, or set EQUIPOINT_URL", "--url")
    return client


def _show(study: "Study", fit: bool) -> None:
    progress = study.progress if fit else None
    summary = study.summary()
    warn(summary.warnings)
    print((summary.with_progress(progress) if progress else summary).model_dump_json(indent=2))
