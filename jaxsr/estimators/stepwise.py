"""The host loop of the published methods, each of which steps one population on one device."""

import math
import time
from collections.abc import Callable
from threading import Event
from typing import Any, Protocol

from jaxsr.engine.engine import Engine
from jaxsr.engine.selection import choose_engine, default_device
from jaxsr.estimators.interrupts import unless_interrupted
from jaxsr.estimators.job import Budget, Callback, Report
from jaxsr.expressions.front import Front
from jaxsr.trees.operators import Operator

_CALLBACK_SECONDS = 0.25
_UNLIMITED = 2**62


class Stepwise(Protocol):
    """A search. The attributes are those of its `Report`."""

    rows: int
    evaluations: int
    seed: int
    device: str

    def is_settled(self) -> str | None:
        """Why no further work can help, if none can: "exact" or "stalled"."""

    def prepare(self) -> Callable[[], Any]:
        """Get the data ready, and return what compiles the code for `start`."""

    def start(self, code: Any) -> None: ...

    def advance(self, evaluations: int) -> None:
        """Work for a moment, and no longer than it takes to spend `evaluations`."""

    def default_verdict(self) -> str:
        """Without a budget: "running", or why to stop."""

    def closing_seconds(self) -> float:
        """About how long `finish` would take."""

    def preview(self) -> Front: ...

    def finish(self) -> Front:
        """The answer, also if the search never started."""


def engine_for(operators: tuple[Operator, ...], is_float64: bool) -> Engine:
    is_portable = is_float64 and default_device().platform != "cpu"  # The kernel has only float32.
    return choose_engine(operators, "masked" if is_portable else "auto")


def run_stepwise(
    search: Stepwise,
    budget: Budget,
    interrupt: Event,
    began: float,
    compile_seconds: float,
    callback: Callback | None,
) -> tuple[Front, Report]:
    """`began` is a `time.perf_counter()`, and `compile_seconds` have been spent since."""

    def report(stopped: str) -> Report:
        seconds = time.perf_counter() - began - compile_seconds
        work = search.rows, search.evaluations
        return Report(*work, seconds, compile_seconds, search.seed, search.device, stopped)

    if settled := search.is_settled():
        return search.finish(), report(settled)
    compile_code = search.prepare()
    compiling = time.perf_counter()
    code = unless_interrupted(compile_code, interrupt)
    compile_seconds += time.perf_counter() - compiling
    if code is None:
        return search.finish(), report("interrupted")

    search.start(code)
    shown = -math.inf
    while True:
        now = report("running")
        if callback and now.seconds > shown + _CALLBACK_SECONDS:
            shown = now.seconds
            callback(search.preview(), now)
        stopped = search.is_settled() or _verdict(search, budget, now.seconds)
        if stopped != "running" or interrupt.is_set():
            return search.finish(), report("interrupted" if interrupt.is_set() else stopped)
        search.advance((budget.evaluations or _UNLIMITED) - search.evaluations)


def _verdict(search: Stepwise, budget: Budget, seconds: float) -> str:
    if budget.seconds is not None and seconds + search.closing_seconds() >= budget.seconds:
        return "time"
    if budget.evaluations is not None and search.evaluations >= budget.evaluations:
        return "budget"
    is_limited = budget.evaluations is not None or budget.seconds is not None
    return "running" if is_limited else search.default_verdict()
