"""The commands that give an answer: in this process, or from a service with `--url`."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Annotated, get_args

import typer

import equipoint
from equipoint import plots
from equipoint.common.limits import MAX_WORK
from equipoint.common.rounding import format_rounded
from equipoint.errors import InvalidInput
from equipoint.integration import Integral, IntegralRequest, Integrals
from equipoint.io import tables
from equipoint.io.tables.float32 import DType
from equipoint.local.sample import Sample
from equipoint.recipes.request import Recipe
from equipoint.recipes.thinning import ThinRequest
from equipoint_app.cli.estimating import (
    Above,
    Below,
    EstimateFormat,
    EstimateOutput,
    EstimatePlot,
    Outputs,
    PlotOutput,
    Quantiles,
    ResultsFile,
    ResultsSheet,
    estimate_keywords,
)
from equipoint_app.cli.flags import Fields, flags_of, read, text_of
from equipoint_app.cli.options import Destination, Device, MaxWork, Quiet, Url, client_for, with_samples
from equipoint_app.cli.output import PICTURES, Bar, Output, warn
from equipoint_app.estimates import add_predictions
from equipoint_app.parsing import json_or_text

ALL_ROWS = slice(None)
POINTS_DESCRIPTION = ("variables", "correlation", "constraints", "params")
POINT_FORMATS = ("csv", "json", "npy", "xlsx", "npz", *PICTURES)

Sheet = Annotated[
    str | None, typer.Option(metavar="NAME", help="The sheet of a workbook of points to read. Default: the first.")
]
PointFormat = Annotated[
    str | None, typer.Option(metavar="NAME", help="`csv` (the default), `json`, `npy`, `xlsx`, `npz`, `png` or `svg`.")
]
Precision = Annotated[str, typer.Option(metavar="NAME", help="`float64`, or `float32` for a table of half the size.")]
Plot = Annotated[str, typer.Option(metavar="KIND", help="What `png` and `svg` show, such as `pairs`.")]


@flags_of(
    Recipe,
    usual=("d", "n", "variables", "correlation", "constraints", "importance", "effort", "seed", "extend", "improve"),
)
def sample(
    *,
    fields: Fields,
    output: Destination = None,
    format: PointFormat = None,
    unit: Annotated[bool, typer.Option("--unit", help="Coordinates in the cube, not in the variables' units.")] = False,
    dtype: Precision = "float64",
    stage: Annotated[
        str | None,
        typer.Option(metavar="K", help="Only this stage's rows, from 1; `last` for an extension's new rows."),
    ] = None,
    plot: Plot = "points",
    sheet: Sheet = None,
    url: Url = None,
    device: Device = "auto",
    max_work: MaxWork = MAX_WORK,
    quiet: Quiet = False,
) -> None:
    """Train a set of points and write it out.

    `equipoint sample -d 5 -n 200 -o points.csv`

    An `npz` file holds the whole sample, for `--extend` and `estimate`. Any value can be `@FILE`.
    """
    destination, client = Output(output, format, POINT_FORMATS), client_for(url)
    _check_plot(plot)
    if stage and destination.format not in tables.MEDIA_TYPES:
        raise InvalidInput(f"is only for a table of points, and {destination.format} holds the whole set", "--stage")
    _check_dtype(dtype, destination)
    with Bar(quiet) as bar:
        fields = with_samples(fields, client, sheet)
        train = client.sample if client else partial(equipoint.sample, device=device, max_work=max_work)
        made = train(watcher=bar, **fields)
    _write_sample(made, destination, plot, quiet, dtype, unit, made.stage(json_or_text(stage)) if stage else ALL_ROWS)


@flags_of(ThinRequest, usual=("n", "weights", "ignore", "columns", "sheet", "seed", "effort"))
def thin(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A CSV, XLSX or NPY file, or `-` for standard input.")],
    *,
    fields: Fields,
    output: Destination = None,
    format: PointFormat = None,
    dtype: Precision = "float64",
    plot: Plot = "points",
    url: Url = None,
    device: Device = "auto",
    max_work: MaxWork = MAX_WORK,
    quiet: Quiet = False,
) -> None:
    """Pick rows that stand for a whole table, and write them out after their row numbers, which count from 0.

    `equipoint thin draws.csv -n 200 -o chosen.csv`

    An `npz` file holds the table too, for `estimate` and for `sample --extend`.
    """
    destination, client = Output(output, format, POINT_FORMATS), client_for(url)
    _check_plot(plot)
    _check_dtype(dtype, destination)
    with Bar(quiet) as bar:
        pick = client.thin if client else partial(equipoint.thin, device=device, max_work=max_work)
        made = pick(read(table, "table"), watcher=bar, **fields)
    _write_sample(made, destination, plot, quiet, dtype)


def _check_plot(plot: str) -> None:
    if plot not in (kinds := get_args(plots.Kind)):
        raise InvalidInput(f"must be one of {', '.join(kinds)} (got {plot!r})", "--plot")


def _check_dtype(dtype: str, destination: Output) -> None:
    if dtype not in (dtypes := get_args(DType)):
        raise InvalidInput(f"must be one of {', '.join(dtypes)} (got {dtype!r})", "--dtype")
    if dtype != "float64" and destination.format not in tables.MEDIA_TYPES:
        raise InvalidInput(f"is only for a table of points, and not for {destination.format}", "--dtype")


def _write_sample(
    made: Sample, destination: Output, plot: str, quiet: bool, dtype: str, unit: bool = False, rows: slice = ALL_ROWS
) -> None:
    warn(made.warnings)
    if not quiet:
        print(_summary(made), file=sys.stderr)
    if destination.format == "npz":
        with destination.open() as file:
            equipoint.save(made, file)
    elif destination.format in PICTURES:
        destination.write([made.plot(plot, destination.format)])
    elif made.rows is not None and not unit:
        numbered = tables.with_row_numbers(made.space, made.points[rows], made.rows[rows])
        destination.write(tables.stream(*numbered, destination.format, dtype))
    else:
        columns, points = (made.columns, made.unit) if unit else (made.space, made.points)
        destination.write(tables.stream(columns, points[rows], destination.format, dtype, made.recipe))


@flags_of(
    IntegralRequest,
    usual=(
        "d",
        "variables",
        "correlation",
        "constraints",
        "bounds",
        "params",
        "tolerance",
        "max_evaluations",
        "n",
        "sample",
        "tune",
    ),
    omit=("function",),
)
def integrate(
    formulas: Annotated[
        list[str] | None, typer.Argument(metavar="FORMULA...", help="Put `--` before one that starts with a minus.")
    ] = None,
    *,
    fields: Fields,
    output: Destination = None,
    format: Annotated[
        str | None, typer.Option(metavar="NAME", help="`json` (the default); with a list for `-n`, `png` or `svg`.")
    ] = None,
    sheet: Sheet = None,
    url: Url = None,
    device: Device = "auto",
    max_work: MaxWork = MAX_WORK,
    quiet: Quiet = False,
) -> None:
    """Integrate formulas: at once, or with `-n` over a trained set.

    `equipoint integrate "prod(exp(x[j] / j^2))" -d 50`

    Any value can be `@FILE`, and a list of numbers can be written `64,128,256`.
    """
    destination, client = Output(output, format, ("json", *PICTURES)), client_for(url)
    if destination.format in PICTURES and not isinstance(fields.get("n"), list):
        raise InvalidInput("a picture shows error against n; give a list, such as -n 64,128,256", "n")
    texts = [text_of(formula, "function") for formula in formulas or ()]
    if texts:
        fields["function"] = texts if len(texts) > 1 else texts[0]
    if "function" not in fields:
        raise InvalidInput('give a formula, as in: equipoint integrate "exp(x1 + x2)"', "function")
    with Bar(quiet) as bar:
        fields = with_samples(fields, client, sheet)
        run: Callable[..., Integral | Integrals]
        run = client.integrate if client else partial(equipoint.integrate, device=device, max_work=max_work)
        answer = run(watcher=bar, **fields)
    results = answer.results if isinstance(answer, Integrals) else [answer]
    warn(warning for result in results for warning in result.warnings)
    if destination.format in PICTURES:
        destination.write([plots.plot_convergence([result.n or 0 for result in results], results, destination.format)])
    else:
        destination.write_json(answer)


@flags_of(Recipe, usual=POINTS_DESCRIPTION, omit=tuple(Recipe.model_fields.keys() - set(POINTS_DESCRIPTION)))
def estimate(
    sample: Annotated[
        str, typer.Argument(metavar="SAMPLE", help="A saved `npz` file, a file of points, or with `--url` an id.")
    ],
    results: ResultsFile,
    *,
    fields: Fields,
    sheet: ResultsSheet = None,
    outputs: Outputs = None,
    quantiles: Quantiles = None,
    above: Above = None,
    below: Below = None,
    predict: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Predict each output at the points in this CSV, XLSX or NPY file."),
    ] = None,
    output: Destination = None,
    format: EstimateFormat = None,
    plot: EstimatePlot = None,
    plot_output: PlotOutput = None,
    url: Url = None,
) -> None:
    """Estimate means, spreads, quantiles, probabilities and sensitivities from your results at a sample's points.

    `equipoint estimate design.npz results.csv --quantiles 0.95 --above 60`

    A list can be `1,2,3`, JSON, `@FILE` or a repeated flag.
    """
    destination, client = EstimateOutput(output, format, plot, plot_output), client_for(url)
    if destination.format in PICTURES and predict is not None:
        raise InvalidInput("a picture holds no predictions; leave it out, or write JSON", "--predict")
    options = estimate_keywords(outputs=outputs, quantiles=quantiles, above=above, below=below)
    new_points = None if predict is None else read(predict, "predict")
    values, unused = read(results, "values"), with_samples(fields | {"sample": sample}, client)
    given = unused.pop("sample")
    if fields.get("constraints") and "constraints" not in unused:
        unused.pop("params", None)
    for field in unused:
        cause = "is not used here: `variables`, `correlation`, `constraints` and `params` describe a file of points"
        raise InvalidInput(f"{cause}, and a saved or stored sample has its own; leave it out", field)

    answer = (client.estimate if client else Sample.estimate)(given, values, sheet, **options)
    if new_points is not None:
        add_predictions(answer, new_points)
    destination.write_estimates(answer)


def cancel(sample: Annotated[str, typer.Argument(metavar="ID", help="The sample's id.")], url: Url = None) -> None:
    """Stop a job that is queued or running on a service. A finished set is left as it is.

    `equipoint cancel ID --url http://127.0.0.1:8000`
    """
    client = client_for(url)
    if client is None:
        raise InvalidInput("give the address of the service that has the job, or set EQUIPOINT_URL", "--url")
    client.cancel(sample)


def _summary(made: Sample) -> str:
    n, d = made.points.shape
    errors = made.quality["integration_error"].values()
    own, sobol, random = ("unknown" if error is None else f"{error:.2g}" for error in errors)
    if made.data_set:
        picked = f"{n:,} of {len(made.data_set.points):,} rows, d = {d}, picked in {format_rounded(made.seconds)} s"
        return f"Sample {made.id}: {picked}. Integration error {own} (random rows {random})."
    verb = "drawn" if made.resolved.untrained else "trained"
    return (
        f"Sample {made.id}: n = {n}, d = {d}, {verb} in {format_rounded(made.seconds)} s. "
        f"Integration error {own} (Sobol' {sobol}, random {random})."
    )
