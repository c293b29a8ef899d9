"""The host loop: steps the search, polishes what it finds, and feeds features back."""

import math
import time
from contextlib import closing

from jaxsr.engine.selection import default_device
from jaxsr.estimators.adviser import HYBRID_OPTIONS, Adviser
from jaxsr.estimators.ffx_search import compile_ffx
from jaxsr.estimators.interrupts import deferred_interrupt, unless_interrupted
from jaxsr.estimators.job import Job, Report
from jaxsr.estimators.options import make_settings
from jaxsr.estimators.program import compile_search
from jaxsr.estimators.scout import Scout
from jaxsr.estimators.stopping import Progress
from jaxsr.estimators.terminals import Terminals
from jaxsr.estimators.workers import Workers
from jaxsr.expressions.front import Front
from jaxsr.expressions.polish import Polisher
from jaxsr.search.pool import make_pool

_CALLBACK_SECONDS = 0.25


def run_search(job: Job, *, with_ffx: bool) -> tuple[Front, Report]:
    checked = time.perf_counter()
    settings = make_settings(job.operators, job.max_size)  # On a GPU, this compiles a check.
    compile_seconds = time.perf_counter() - checked
    operators, device = settings.engine.operators, default_device()
    label = f"{device.device_kind} ({settings.engine.launcher})"

    def seconds() -> float:
        return time.perf_counter() - job.began - compile_seconds

    def report(stopped: str) -> Report:
        evaluations = progress.evaluations
        return Report(len(job.y), evaluations, seconds(), compile_seconds, job.seed, label, stopped)

    def must_stop() -> bool:
        return interrupt.is_set() or progress.is_late(seconds())

    with deferred_interrupt() as interrupt, closing(Workers(settings, device)) as workers:
        progress = Progress(job.budget, settings.evaluations_per_step, workers.count)
        polisher = Polisher(job.X, job.y, job.weights, job.names, operators, job.max_size)
        if polisher.exact:
            return polisher.front(), report("exact")
        terminals = Terminals(*make_pool(job.X, job.y, job.weights))
        scout = Scout(polisher, terminals, operators)
        adviser = Adviser(job, polisher, terminals, with_ffx)

        compiling = time.perf_counter()
        program = unless_interrupted(
            lambda: compile_search(settings, int(terminals.pool.columns), device),
            interrupt,
            beside=(lambda: compile_ffx(HYBRID_OPTIONS)) if with_ffx else None,
        )
        compile_seconds += time.perf_counter() - compiling
        if program is None:
            return polisher.front(), report("interrupted")

        workers.start(program, terminals.pool, job.seed)
        stopped, shown = "running", -math.inf
        while stopped == "running":
            scout.polish(workers.next_hall(terminals.pool), *progress.polish_allowances)
            progress.record(polisher)
            if job.callback and seconds() > shown + _CALLBACK_SECONDS:
                job.callback(polisher.front(), report(stopped))
                shown = seconds()
            stopped = "interrupted" if interrupt.is_set() else progress.verdict(seconds())
            if stopped == "running" and not adviser.advise(progress.rounds, must_stop):
                stopped = "time"

        workers.close()
        scout.polish(workers.hall, polisher.work + progress.closing_work)
        stopped = "interrupted" if interrupt.is_set() else "exact" if polisher.exact else stopped
        return polisher.front(), report(stopped)
