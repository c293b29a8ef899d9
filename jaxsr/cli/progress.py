"""The front on stderr while the search runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from jaxsr.cli.messages import note, printable
from jaxsr.estimators.job import Report
from jaxsr.expressions.front import Front

Watcher = Callable[[Front, Report], None]

_STARTING = "Starting. The first run on a machine compiles for some seconds."
_SECONDS_BETWEEN_LINES = 5.0


@contextmanager
def watching(console: Console) -> Iterator[Watcher]:
    """A callback for `fit` that redraws the front on a terminal, or else logs now and then."""
    if not console.is_interactive:
        note(_STARTING)
        yield _Log()
        return
    spinner = Spinner("dots", Text(_STARTING))
    with Live(spinner, console=console, transient=True, redirect_stdout=False) as live:

        def redraw(front: Front, report: Report) -> None:
            spinner.update(text=Text(f"{_work(report)}. Ctrl-C stops and keeps these."))
            live.update(Group(spinner, _table(front, most=max(console.height - 4, 1))))

        yield redraw


class _Log:
    def __init__(self) -> None:
        self.due = 0.0

    def __call__(self, front: Front, report: Report) -> None:
        if report.seconds >= self.due:
            self.due = report.seconds + max(_SECONDS_BETWEEN_LINES, report.seconds / 4)
            chosen = front[front.chosen]
            note(f"{_work(report)}: loss {chosen.loss:.4g} for {chosen.rounded()}")


def _work(report: Report) -> str:
    return f"{report.seconds:.1f} s, {report.evaluations:,} evaluations"


def _table(front: Front, most: int) -> Table:
    table = Table(
        Column("", width=1),
        Column("size", justify="right", width=4),
        Column("loss", justify="right", width=10),
        Column("formula", no_wrap=True, ratio=1),
        box=None,
        expand=True,
    )
    start = max(0, min(front.chosen - most // 2, len(front) - most))
    for index, entry in enumerate(front[start : start + most], start):
        is_chosen = index == front.chosen
        table.add_row(
            "*" if is_chosen else "",
            str(entry.size),
            f"{entry.loss:.4g}",
            Text(printable(str(entry.rounded()))),
            style="bold green" if is_chosen else None,
        )
    return table
