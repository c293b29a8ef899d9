"""The genetic stage: the shared search under the implicit objective, feeding a shortlist."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxsr.engine.selection import default_device
from jaxsr.estimators.effort import Effort
from jaxsr.estimators.host.program import Program, compile_search
from jaxsr.estimators.host.scout import Scout
from jaxsr.estimators.host.workers import Workers
from jaxsr.estimators.implicit.completion import Completer
from jaxsr.estimators.implicit.records import SMOOTH
from jaxsr.estimators.implicit.shortlist import Shortlist
from jaxsr.estimators.job import Job
from jaxsr.estimators.options import make_settings
from jaxsr.expressions.polish.traversal import parameters
from jaxsr.search.implicit import ZeroSet
from jaxsr.search.settings import Settings
from jaxsr.trees.operators import Operator, resolve_operators

_LARGEST_TREE, _ROWS = 40, 64
# In steps: for all equations together, and without a better one.
_DEFAULT_STEPS, _PATIENCE, _PATIENCE_WHEN_EXACT = 600, 200, 24
_POLISH_PER_ROUND, _POLISH_AT_END = 25_000, 200_000


class Later(NamedTuple):
    """What the search must leave for further equations."""

    seconds: float  # For their sparse stages.
    is_expected: bool  # If so, a search that stalls ends, whatever the budget.


def implicit_settings(operators: tuple[Operator, ...], max_size: int) -> Settings:
    settings = make_settings(operators, min(max_size, _LARGEST_TREE))
    return replace(settings, objective=ZeroSet(), rows=_ROWS)


def is_doubtful(shortlist: Shortlist) -> bool:
    """Whether there is no relation yet, or one that may imitate a law outside the dictionary."""
    if (leader := shortlist.leader) is None or not leader.is_relation:
        return True
    if leader.smoothness > SMOOTH:
        return True
    count = len(parameters(leader.form))
    if leader.is_exact:
        return count > 4 and leader.shape == "other"
    is_long = count > 2 or (count > 0 and len(leader.form) > 3)
    return is_long and leader.shape not in ("plane", "ellipsoid")


def run_genetic_stage(
    shortlist: Shortlist,
    trusted: np.ndarray,
    columns: tuple[int, ...],
    effort: Effort,
    later: Later,
    preview: Callable[[], None],
) -> str:
    """Searches the `trusted` rows, and says why it stopped."""
    job, device = effort.job, default_device()

    def must_end(evaluations_per_step: int) -> str | None:
        default = math.inf if job.budget.seconds else _DEFAULT_STEPS * evaluations_per_step
        is_spent = effort.evaluations >= (job.budget.evaluations or default)
        return effort.cut_short(later.seconds) or ("budget" if is_spent else None)

    if reason := must_end(1 << 11):
        return reason
    preview()
    code = effort.compile(lambda: _compiled(job, len(columns), device))
    if code is None:
        return "interrupted"
    settings, program = code
    effort.device = f"{device.device_kind} ({settings.engine.launcher})"

    completer: Any = Completer(shortlist, shortlist.cloud.take(trusted), columns)
    scout, pool = Scout(completer, completer.terminals, settings.engine.operators), completer.pool
    steps, improved_at, best, reason = 0, 0, shortlist.leader, None
    with closing(Workers(settings, device)) as workers:
        workers.start(program, pool, job.seed)
        while reason is None:
            hall, steps = workers.next_hall(pool), steps + 1
            effort.evaluations += settings.evaluations_per_step
            allowance = _POLISH_PER_ROUND * (1 + steps / workers.count)
            scout.polish(hall, allowance, 3 * allowance)
            if (leader := shortlist.leader) is not best and leader:
                gain = math.log(best.overall / leader.overall) if best else 1.0
                is_shorter = best and leader.is_relation and leader.cost < best.cost - 3
                improved_at, best = steps if gain > 0.2 or is_shorter else improved_at, leader
            preview()
            idle, may_stall = steps - improved_at, later.is_expected or job.budget.is_default
            if completer.exact and idle >= _PATIENCE_WHEN_EXACT:
                reason = "exact"
            elif may_stall and idle >= _PATIENCE + improved_at // 2:
                reason = "stalled"
            else:
                reason = must_end(settings.evaluations_per_step)
    if not effort.cut_short(later.seconds):
        scout.polish(workers.hall, completer.work + _POLISH_AT_END)
    shortlist.polish_leaders(0)
    return reason


def _compiled(job: Job, columns: int, device: Any) -> tuple[Settings, Program]:
    settings = implicit_settings(resolve_operators(job.operators), job.max_size)
    return settings, compile_search(settings, columns, device)
