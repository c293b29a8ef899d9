"""A sweep's progress on stderr, and its summary on stdout."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.text import Text

from jaxsr.cli.messages import printable, say
from jaxsr.experiments.sweeps.folder import Row
from jaxsr.experiments.sweeps.plan import Plan, Run
from jaxsr.experiments.sweeps.runner import Watcher

_MOST_WARNINGS = 10


def describe_run(plan: Plan, run: Run) -> str:
    label = plan.settings[run.place[1]].label
    return f"{run.case.name}  {label}  noise={run.task.noise:g}  seed={run.task.seed}"


@contextmanager
def watching_runs(plan: Plan, total: int) -> Iterator[Watcher]:
    """A bar on a terminal; elsewhere, a line for each run."""
    console = Console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}")
    bar = Progress(
        *columns,
        console=console,
        disable=not console.is_interactive,
        refresh_per_second=2,
        redirect_stdout=False,
    )
    task = bar.add_task("Starting. The first runs on a machine compile.", total=total)
    began, done, worked, compiled = time.monotonic(), 0, 0.0, 0.0
    warned: set[str] = set()

    def show(line: str) -> None:
        with suppress(OSError):  # A log on the full disk, or a closed pipe, must not end the sweep.
            console.print(Text(printable(line)), soft_wrap=True)

    def watch(run: Run, record: dict[str, Any]) -> None:
        nonlocal done, worked, compiled
        done, results = done + 1, record["results"]
        worked += record.get("total_seconds", 0.0)
        compiled += results.get("compile_seconds", 0.0)  # Later runs reuse the code.
        pace = (time.monotonic() - began) / done * (1 - compiled / worked if worked else 1)
        left = f"{timedelta(seconds=round(pace * (total - done)))} left"
        bar.update(task, advance=1, description=left)
        if results["status"] != "finished" or not console.is_interactive:
            show(f"[{done}/{total}, {left}] {describe_run(plan, run)}: {_outcome(run, record)}")
        for warning in record.get("warnings", ()):
            if warning not in warned and len(warned) < _MOST_WARNINGS:
                warned.add(warning)
                show(f"Warning, first in {describe_run(plan, run)}: {warning}")

    with bar:
        yield watch


def _outcome(run: Run, record: dict[str, Any]) -> str:
    results = record["results"]
    if results["status"] != "finished":
        return f"failed: {results['error']}"
    error = "inf" if results["test_error"] is None else f"{results['test_error']:.2g}"
    parts = [f"{results['seconds']:.2f} s", f"test error {error}"]
    if "recovered" in results:
        why = results.get("why_not_recovered")
        parts.append(
            "recovered" if results["recovered"] else f"missed ({why})" if why else "missed"
        )
    if not run.case.held_out:
        parts.append("; ".join(record["rounded"]) or "no relation")
    return ", ".join(parts)


def print_summary(rows: list[Row]) -> None:
    from jaxsr.experiments.reports.summaries import OUTCOMES, runs_frame, summarise

    table = summarise(runs_frame(rows), ["suite", "noise", "setting"])
    counts = [name for name in (*OUTCOMES, "recovered_within_1_s") if name in table]
    medians = ["median_test_error", "median_size", "median_seconds"]
    table = table[["suite", "noise", "setting", "runs", "failed", *counts, *medians]]
    table = table.rename(columns={"recovered_within_1_s": "within_1_s"})
    for line in table.to_string(index=False, float_format="{:.3g}".format).split("\n"):
        say(line.replace("<NA>", "   -"), sys.stdout)
