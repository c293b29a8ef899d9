"""The host loop: steps the search of each target in turn, and keeps the time."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache, partial

import jax
from threadpoolctl import ThreadpoolController

from jaxsr.engine.selection import default_device
from jaxsr.estimators.batches import TARGETS_AT_ONCE
from jaxsr.estimators.effort import Effort, effort_on
from jaxsr.estimators.ffx.search import compile_ffx
from jaxsr.estimators.host.adviser import HYBRID_OPTIONS
from jaxsr.estimators.host.checkpoints import Checkpoint, Milestone
from jaxsr.estimators.host.program import Program, compile_search
from jaxsr.estimators.host.pursuit import Pursuit
from jaxsr.estimators.host.workers import Threads, Workers
from jaxsr.estimators.job import Result, Task
from jaxsr.estimators.options import make_settings
from jaxsr.expressions.polish.archive import NoFormulaError
from jaxsr.search.settings import Settings

_thread_pools = cache(ThreadpoolController)


def run_search(tasks: Sequence[Task], *, with_ffx: bool) -> list[Result]:
    """The tasks differ only in their targets. They share code, threads and a time limit."""
    (first, controls), device = tasks[0], default_device()
    checkpoint = controls.checkpoint
    job = first._replace(began=first.began - (checkpoint.seconds if checkpoint else 0))
    with effort_on(job) as effort, closing(Threads(device)) as threads:
        with effort.compiling():  # On a GPU, this compiles a check.
            settings = _settings(tasks)
        several = f"{len(settings.devices)} x " if len(settings.devices) > 1 else ""
        effort.device = f"{several}{device.device_kind} ({settings.engine.launcher})"
        pursuits = [
            Pursuit(
                *task,
                settings,
                Workers(settings, device, threads),
                with_ffx,
                checkpoint.milestones.get(target) if checkpoint else None,
                partial(_record, checkpoint, effort, target),
            )
            for target, task in enumerate(tasks)
        ]
        if running := [pursuit for pursuit in pursuits if pursuit.stopped == "running"]:
            _show(effort, running[0])
            batch = _batch_size(device, len(tasks))
            program = effort.compile(
                partial(compile_search, settings, len(job.names), device, batch),
                beside=partial(compile_ffx, HYBRID_OPTIONS) if with_ffx else None,
            )
            if program is not None:
                # BLAS's idle threads spin, which takes cores from the search.
                with _thread_pools().limit(limits=1, user_api="blas"):
                    _pursue(running, program, effort)
        fronts = [pursuit.polisher.front() for pursuit in pursuits]
        results = []
        for front, pursuit in zip(fronts, pursuits, strict=True):
            effort.evaluations = pursuit.progress.evaluations
            stopped = "interrupted" if pursuit.stopped == "running" else pursuit.stopped
            results.append(Result(front, effort.report(stopped), pursuit.polisher.chosen_parts()))
        return results


def _batch_size(device: jax.Device, targets: int) -> int:
    return 1 if device.platform == "cpu" else min(targets, TARGETS_AT_ONCE)


def _settings(tasks: Sequence[Task]) -> Settings:
    job, controls = tasks[0]
    settings = make_settings(
        job.operators,
        job.max_size,
        optimizer=controls.optimizer,
        columns=len(job.names),
        targets=len(tasks),
    )
    constraints = controls.limits.constraints
    return replace(settings, rules=constraints.rules() if constraints else None)


def _pursue(running: list[Pursuit], program: Program, effort: Effort) -> None:
    # The last step of a search ends a little after it is found to be late.
    cut_short = partial(effort.cut_short, min(0.03 * effort.time_limit, 0.3))
    for pursuit in running:
        pursuit.start(program)
    while running := [pursuit for pursuit in running if pursuit.stopped == "running"]:
        effort.closing_seconds = sum(pursuit.closing_seconds for pursuit in running)
        for pursuit in running:
            pursuit.advance(cut_short)
            _show(effort, pursuit)
            if pursuit.stopped != "running":
                pursuit.finish(is_interrupted=effort.interrupt.is_set())


def _show(effort: Effort, pursuit: Pursuit) -> None:
    effort.evaluations = pursuit.progress.evaluations
    with suppress(NoFormulaError):
        effort.show(partial(pursuit.polisher.front, is_final=False))


def _record(
    checkpoint: Checkpoint | None, effort: Effort, target: int, milestone: Milestone
) -> None:
    if checkpoint:
        checkpoint.record(target, milestone, effort.seconds)
