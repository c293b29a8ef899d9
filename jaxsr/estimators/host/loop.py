"""The host loop: steps the search of each target in turn, and keeps the time."""

import math
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

import jax

from jaxsr.engine.selection import default_device
from jaxsr.estimators.batches import TARGETS_AT_ONCE
from jaxsr.estimators.ffx.search import compile_ffx
from jaxsr.estimators.host.adviser import HYBRID_OPTIONS
from jaxsr.estimators.host.checkpoints import Milestone
from jaxsr.estimators.host.program import compile_search
from jaxsr.estimators.host.pursuit import Pursuit
from jaxsr.estimators.host.stopping import Progress
from jaxsr.estimators.host.workers import Threads, Workers
from jaxsr.estimators.interrupts import deferred_interrupt, unless_interrupted
from jaxsr.estimators.job import Report, Result, Task
from jaxsr.estimators.options import make_settings
from jaxsr.expressions.polish.archive import NoFormulaError

_CALLBACK_SECONDS = 0.25


def _batch_size(device: jax.Device, targets: int) -> int:
    return 1 if device.platform == "cpu" else min(targets, TARGETS_AT_ONCE)


def run_search(tasks: Sequence[Task], *, with_ffx: bool) -> list[Result]:
    """The tasks differ only in their targets. They share code, threads and a time limit."""
    (first, controls), checked = tasks[0], time.perf_counter()
    checkpoint, constraints = controls.checkpoint, controls.limits.constraints
    # On a GPU, this compiles a check.
    settings = make_settings(
        first.operators,
        first.max_size,
        optimizer=controls.optimizer,
        columns=len(first.names),
        targets=len(tasks),
    )
    settings = replace(settings, rules=constraints.rules() if constraints else None)
    compile_seconds = time.perf_counter() - checked
    began = first.began - (checkpoint.seconds if checkpoint else 0)
    device = default_device()
    several = f"{len(settings.devices)} x " if len(settings.devices) > 1 else ""
    label = f"{several}{device.device_kind} ({settings.engine.launcher})"

    def seconds() -> float:
        return time.perf_counter() - began - compile_seconds

    def report(pursuit: Pursuit) -> Report:
        work = len(first.y), pursuit.progress.evaluations
        return Report(*work, seconds(), compile_seconds, first.seed, label, pursuit.stopped)

    def record(target: int, milestone: Milestone) -> None:
        if checkpoint:
            checkpoint.record(target, milestone, seconds())

    def projected() -> float:
        """The time at which the fit would end, if all searches stopped now."""
        return seconds() + sum(pursuit.closing_seconds for pursuit in running)

    def verdict(progress: Progress) -> str:
        return "interrupted" if interrupt.is_set() else progress.verdict(projected())

    def must_stop() -> bool:
        return interrupt.is_set() or running[0].progress.is_late(projected())

    with deferred_interrupt() as interrupt, closing(Threads(device)) as threads:
        pursuits = []
        for target, task in enumerate(tasks):
            resumed = checkpoint.milestones.get(target) if checkpoint else None
            workers = Workers(settings, device, threads)
            pursuits.append(
                Pursuit(*task, settings, workers, with_ffx, resumed, partial(record, target))
            )
        running = [pursuit for pursuit in pursuits if pursuit.stopped == "running"]

        compiling, program = time.perf_counter(), None
        batch = _batch_size(device, len(tasks))
        if running:
            program = unless_interrupted(
                lambda: compile_search(settings, len(first.names), device, batch),
                interrupt,
                beside=(lambda: compile_ffx(HYBRID_OPTIONS)) if with_ffx else None,
            )
        compile_seconds += time.perf_counter() - compiling
        for pursuit in running:
            if program is None:
                pursuit.stopped = "interrupted"
            else:
                pursuit.start(program)

        shown = -math.inf
        while running := [pursuit for pursuit in running if pursuit.stopped == "running"]:
            for pursuit in running:
                pursuit.advance(verdict, must_stop)
                if first.callback and seconds() > shown + _CALLBACK_SECONDS:
                    with suppress(NoFormulaError):
                        front = pursuit.polisher.front(is_final=False)
                        first.callback(front, report(pursuit)._replace(stopped="running"))
                    shown = seconds()
                if pursuit.stopped != "running":
                    pursuit.finish(is_interrupted=interrupt.is_set())
        fronts = [pursuit.polisher.front() for pursuit in pursuits]
        return [
            Result(front, report(pursuit), pursuit.polisher.chosen_parts())
            for front, pursuit in zip(fronts, pursuits, strict=True)
        ]
