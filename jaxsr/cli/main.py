"""The `jaxsr` command. Each command imports its own work, so that `--help` is instant."""

import atexit
import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import jaxsr
from jaxsr.cli import implicit_command, options, sweep_commands
from jaxsr.cli.messages import plain_errors

if TYPE_CHECKING:
    from jaxsr.tables import ReadOptions

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"jaxsr {jaxsr.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the formula behind a table of numbers."""


@app.command()
@options.reads_table
def fit(
    file: options.File,
    reading: "ReadOptions",
    target: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="The column to explain.  [default: the last that is not text]"
        ),
    ] = None,
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    weights: options.Weights = None,
    sigma: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The standard error of each row's target.")
    ] = None,
    time_limit: options.TimeLimit = None,
    seed: options.Seed = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="M",
            help="gp (genetic programming), ffx (a sparse sum of simple terms, deterministic), "
            "hybrid (the two feeding each other), or one of Icke and Bongard's set-ups: paper-gp, "
            "paper-ffx, paper-hybrid.  [default: hybrid]",
        ),
    ] = None,
    loss: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="What to minimise.  [default: squared error, absolute or relative as suits]",
        ),
    ] = None,
    operators: options.Operators = None,
    max_size: options.MaxSize = None,
    config: options.Config = None,
    checkpoint: options.Checkpoint = None,
    out: options.Out = None,
    as_json: options.AsJson = False,
) -> None:
    """Search for a formula that gives one column from the others.

    Ctrl-C ends the search and keeps the best formulas found so far.
    """
    with plain_errors():
        from jaxsr.cli.config import model_arguments
        from jaxsr.cli.fit import run_fit
        from jaxsr.tables import read_table

        arguments = model_arguments(
            config,
            time_limit=time_limit,
            random_state=seed,
            method=method,
            loss=loss,
            operators=options.listed_names(operators),
            max_size=max_size,
        )
        data = read_table(
            file,
            reading,
            target=True if target is None else target,
            columns=columns or (),
            exclude=exclude or (),
            weights=weights,
            sigma=sigma,
        )
        run_fit(data, arguments, checkpoint, out, as_json)


@app.command()
@options.reads_table
def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model.json, or the folder that holds it.")
    ],
    file: options.File,
    reading: "ReadOptions",
) -> None:
    """Print a saved model's predictions as CSV, finding its columns in FILE by name.

    For implicit equations, it prints each row's distance from where they hold.
    """
    with plain_errors():
        from jaxsr.cli.predict import run_predict

        run_predict(model, file, reading)


app.add_typer(implicit_command.app)
app.add_typer(sweep_commands.app)


def main() -> None:
    # JAX's imports and traces leave a million live objects, which take a second to scan.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app(prog_name="jaxsr")
