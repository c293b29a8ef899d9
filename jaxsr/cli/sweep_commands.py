"""`jaxsr sweep` and `jaxsr report`."""

from pathlib import Path
from typing import Annotated

import typer

from jaxsr.cli.messages import note, plain_errors

app = typer.Typer()


@app.command()
def sweep(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A sweep file, in TOML.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for results.csv and the runs.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the file and list its runs; write nothing.")
    ] = False,
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=1024,
            help="Local workers, which share the cores.  [default: one a GPU, or one a two cores]",
        ),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of SRBench's problems.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A problem to run; * is a wildcard. May be given again."),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Change a key of the file, as in model.time_limit=2. May be given again.",
        ),
    ] = None,
) -> None:
    """Fit each problem with each setting, noise level and seed that a file lists.

    Running it again does only what is left. Ctrl-C keeps every finished run.
    """
    if out is None and not dry_run:
        raise typer.BadParameter("give a folder for the results, or --dry-run.", param_hint="--out")
    if workers and scheduler:
        raise typer.BadParameter("a Dask cluster has its own workers.", param_hint="--workers")
    with plain_errors():
        from jaxsr.cli.sweep import list_runs, read_plan, run_sweep

        plan = read_plan(config, changes or [], only, data)
        if out is None or dry_run:
            list_runs(plan, out)
        elif not run_sweep(plan, out, workers, scheduler):
            raise typer.Exit(1)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A sweep's --out folder.")],
    metric: Annotated[
        str,
        typer.Option(
            metavar="COLUMN",
            help="What to compare, lower being better: also size, seconds, evaluations, "
            "train_loss, test_rmse or validation.",
        ),
    ] = "test_error",
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A problem to show in full; * is a wildcard. May be given again."
        ),
    ] = None,
) -> None:
    """Write report.html and CSV tables for a sweep, which may still be running."""
    with plain_errors():
        from jaxsr.experiments.reports.report import write_report

        page, *tables = write_report(folder, note, metric, only or [])
        note(f"Wrote {page}, and beside it {', '.join(table.name for table in tables)}.")
