"""How much of a job's budget is spent, and the news of it that the caller gets."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from jaxsr.estimators.interrupts import deferred_interrupt, unless_interrupted
from jaxsr.estimators.job import Job, Report
from jaxsr.expressions.front import Front

T = TypeVar("T")

_CALLBACK_SECONDS = 0.25


class Effort:
    """The method keeps `evaluations`, `device` and `closing_seconds` up to date."""

    def __init__(self, job: Job, interrupt: threading.Event) -> None:
        self.job, self.interrupt = job, interrupt
        self.time_limit = job.budget.seconds or math.inf
        self.evaluations, self.device = 0, "cpu"
        self.closing_seconds = 0.0  # About how long the method needs after it stops.
        self._compile_seconds = self._next_news = 0.0

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.job.began - self._compile_seconds

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Stops the clock."""
        began = time.perf_counter()
        yield
        self._compile_seconds += time.perf_counter() - began

    def compile(
        self, work: Callable[[], T], beside: Callable[[], object] | None = None
    ) -> T | None:
        """The result of `work`, with the clock stopped, or None as soon as Ctrl-C is pressed."""
        with self.compiling():
            return unless_interrupted(work, self.interrupt, beside)

    def cut_short(self, reserve: float = 0.0) -> str | None:
        """Why the work must end, if it must, so as to leave `reserve` seconds for more."""
        is_late = self.seconds + reserve + self.closing_seconds >= self.time_limit
        return "interrupted" if self.interrupt.is_set() else "time" if is_late else None

    def show(self, front: Callable[[], Front], *, is_urgent: bool = False) -> None:
        """Pass the front to any callback, a few times a second and for a quarter of the time."""
        if self.job.callback and (is_urgent or self.seconds >= self._next_news):
            report = self.report("running")
            self.job.callback(front(), report)
            pause = max(_CALLBACK_SECONDS, 4 * (self.seconds - report.seconds))
            self._next_news = report.seconds + pause

    def report(self, stopped: str) -> Report:
        if stopped != "running" and self.interrupt.is_set():
            stopped = "interrupted"
        work, seconds = (len(self.job.X), self.evaluations), (self.seconds, self._compile_seconds)
        return Report(*work, *seconds, self.job.seed, self.device, stopped)


@contextmanager
def effort_on(job: Job) -> Iterator[Effort]:
    """Meanwhile, Ctrl-C asks the work to end."""
    with deferred_interrupt() as interrupt:
        yield Effort(job, interrupt)
