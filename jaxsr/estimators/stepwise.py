"""The host loop of the published methods, each of which steps one population on one device."""

from collections.abc import Callable
from typing import Any, Protocol

from jaxsr.engine.engine import Engine
from jaxsr.engine.selection import choose_engine, default_device
from jaxsr.estimators.effort import Effort
from jaxsr.estimators.job import Report
from jaxsr.expressions.front import Front
from jaxsr.trees.operators import Operator

_UNLIMITED = 2**62


class Stepwise(Protocol):
    evaluations: int
    device: str

    def is_settled(self) -> str | None:
        """Why no further work can help, if none can: "exact" or "stalled"."""

    def prepare(self) -> Callable[[], Any]:
        """Get the data ready, and return what compiles the code for `start`."""

    def start(self, code: Any) -> None: ...

    def advance(self, evaluations: int) -> None:
        """Work for a moment, and no longer than it takes to spend `evaluations`."""

    def default_verdict(self) -> str | None:
        """Why to stop, if there is no budget."""

    def closing_seconds(self) -> float:
        """About how long `finish` would take."""

    def preview(self) -> Front: ...

    def finish(self) -> Front:
        """The answer, also if the search never started."""


def engine_for(operators: tuple[Operator, ...], is_float64: bool) -> Engine:
    is_portable = is_float64 and default_device().platform != "cpu"  # The kernel has only float32.
    return choose_engine(operators, "masked" if is_portable else "auto")


def run_stepwise(search: Stepwise, effort: Effort) -> tuple[Front, Report]:
    budget = effort.job.budget
    most = budget.evaluations or _UNLIMITED
    stopped = search.is_settled()
    code = None if stopped else effort.compile(search.prepare())
    effort.device = search.device
    if code is None:
        return search.finish(), effort.report(stopped or "interrupted")

    search.start(code)
    while True:
        effort.evaluations, effort.closing_seconds = search.evaluations, search.closing_seconds()
        effort.show(search.preview)
        stopped = search.is_settled() or effort.cut_short()
        if not stopped and budget.is_default:
            stopped = search.default_verdict()
        if stopped or search.evaluations >= most:
            return search.finish(), effort.report(stopped or "budget")
        search.advance(most - search.evaluations)
