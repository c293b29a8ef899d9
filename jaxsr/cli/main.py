"""The `jaxsr` command. Each command imports its own work, so that `--help` is instant."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import jaxsr
from jaxsr.cli import implicit_command, sweep_commands
from jaxsr.cli.messages import plain_errors

if TYPE_CHECKING:
    from jaxsr.tables.numbers import Decimal

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Mark(StrEnum):
    POINT = "."
    COMMA = ","


File = Annotated[
    Path, typer.Argument(metavar="FILE", help="A table of delimited text, such as CSV or TSV.")
]
DecimalOption = Annotated[
    Mark | None, typer.Option(help="The decimal mark, for a file that leaves it in doubt.")
]


def _decimal(mark: Mark | None) -> "Decimal | None":
    return None if mark is None else "." if mark is Mark.POINT else ","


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
def fit(
    file: File,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="The column to explain.  [default: the last that is not text]"
        ),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column to leave out. May be given again."),
    ] = None,
    time_limit: Annotated[
        float | None,
        typer.Option(
            metavar="S",
            help="Seconds to search, not counting compilation.  [default: a fixed amount of work]",
        ),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The random seed.  [default: 0]")
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="M",
            help="gp (genetic programming), ffx (a sparse sum of simple terms, deterministic), "
            "hybrid (the two feeding each other), or one of Icke and Bongard's set-ups: paper-gp, "
            "paper-ffx, paper-hybrid.  [default: hybrid]",
        ),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="F",
            help="A TOML file with SymbolicRegressor's arguments under [model]. Flags override it.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder for model.json and front.csv.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the result as one JSON object.")
    ] = False,
    decimal: DecimalOption = None,
) -> None:
    """Search for a formula that gives one column from the others.

    Ctrl-C ends the search and keeps the best formulas found so far.
    """
    with plain_errors():
        from jaxsr.cli.config import model_arguments
        from jaxsr.cli.fit import run_fit
        from jaxsr.cli.inputs import read_problem

        arguments = model_arguments(config, time_limit=time_limit, random_state=seed, method=method)
        problem = read_problem(file, target, exclude or [], _decimal(decimal))
        run_fit(problem, arguments, out, as_json)


@app.command()
def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model.json, or the folder that holds it.")
    ],
    file: File,
    decimal: DecimalOption = None,
) -> None:
    """Print a saved model's predictions as CSV, finding its columns in FILE by name."""
    with plain_errors():
        from jaxsr.cli.predict import run_predict

        run_predict(model, file, _decimal(decimal))


app.add_typer(implicit_command.app)
app.add_typer(sweep_commands.app)


def main() -> None:
    app(prog_name="jaxsr")
