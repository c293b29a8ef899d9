"""What the user asked for, and how much of the budget is spent."""

import math
import threading
import time
from typing import NamedTuple

from jaxsr.estimators.job import Budget, Callback, Report
from jaxsr.expressions.front import Front
from jaxsr.expressions.precision import Ranges
from jaxsr.trees.operators import Operator

_CALLBACK_SECONDS = 0.25
_CLOSING_SECONDS = 0.3


class Request(NamedTuple):
    rows: int
    names: tuple[str, ...]
    ranges: Ranges
    operators: tuple[Operator, ...]
    max_size: int
    budget: Budget
    seed: int
    began: float  # The `time.perf_counter()` from which the time limit counts.
    callback: Callback | None


class Effort:
    """One budget serves all the equations. Evaluations are those of the genetic stage."""

    def __init__(self, request: Request, interrupt: threading.Event) -> None:
        self.request, self.interrupt = request, interrupt
        self.evaluations, self.compile_seconds, self.device = 0, 0.0, "cpu"
        self._shown = -math.inf

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.request.began - self.compile_seconds

    def cut_short(self, reserve: float = 0.0) -> str | None:
        """Why the work must end, if it must, so as to leave `reserve` seconds for more."""
        limit = self.request.budget.seconds or math.inf
        is_late = self.seconds + reserve + min(_CLOSING_SECONDS, limit / 10) >= limit
        return "interrupted" if self.interrupt.is_set() else "time" if is_late else None

    def report(self, stopped: str) -> Report:
        rows, seed = self.request.rows, self.request.seed
        seconds = self.seconds, self.compile_seconds
        return Report(rows, self.evaluations, *seconds, seed, self.device, stopped)

    @property
    def is_due(self) -> bool:
        """Whether the callback is waiting for news."""
        return bool(self.request.callback) and self.seconds > self._shown + _CALLBACK_SECONDS

    def show(self, front: Front) -> None:
        if self.request.callback:
            self.request.callback(front, self.report("running"))
            self._shown = self.seconds
