"""`jaxsr implicit`."""

from typing import TYPE_CHECKING, Annotated

import typer

from jaxsr.cli import options
from jaxsr.cli.messages import plain_errors

if TYPE_CHECKING:
    from jaxsr.tables import ReadOptions

app = typer.Typer()


@app.command()
@options.reads_table
def implicit(
    file: options.File,
    reading: "ReadOptions",
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    group: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Labels of trajectories. With it, find what is constant within each.",
        ),
    ] = None,
    time_limit: options.TimeLimit = None,
    seed: options.Seed = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="M",
            help="auto (a sparse fit, then genetic search if needed) or thesis (Ruijter's "
            "method).  [default: auto]",
        ),
    ] = None,
    operators: options.Operators = None,
    max_size: options.MaxSize = None,
    config: options.Config = None,
    out: options.Out = None,
    as_json: options.AsJson = False,
) -> None:
    """Search for the equations g = 0 that hold among the columns, with no target.

    Ctrl-C ends the search and keeps the best equations found so far.
    """
    with plain_errors():
        from jaxsr.cli.config import model_arguments
        from jaxsr.cli.implicit import run_implicit
        from jaxsr.estimators.implicit.regressor import ImplicitRegressor
        from jaxsr.tables import read_table

        arguments = model_arguments(
            config,
            ImplicitRegressor,
            time_limit=time_limit,
            random_state=seed,
            method=method,
            operators=options.listed_names(operators),
            max_size=max_size,
        )
        data = read_table(
            file, reading, target=False, columns=columns or (), exclude=exclude or (), group=group
        )
        run_implicit(ImplicitRegressor(**arguments), data, out, as_json)
