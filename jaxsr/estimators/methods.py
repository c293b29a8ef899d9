"""The methods of `SymbolicRegressor`, by name. Each takes a task for each target."""

import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial

from jaxsr.estimators.ffx.search import run_ffx
from jaxsr.estimators.host.loop import run_search
from jaxsr.estimators.job import Job, Report, Result, Task
from jaxsr.estimators.paper import methods as paper
from jaxsr.expressions.front import Front
from jaxsr.ffx.options import FFXOptions
from jaxsr.trees.operators import DEFAULT_OPERATORS

# Only these take `Controls`. The others are least squares as their authors defined them.
CONTROLLED = ("hybrid", "gp")


def _ffx(options: FFXOptions, default_operators: tuple[str, ...], job: Job) -> tuple[Front, Report]:
    if job.budget.evaluations is not None:
        warnings.warn(
            "max_evaluations has no effect on FFX, which does a fixed amount of work. "
            "To cut it short, use time_limit.",
            stacklevel=4,
        )
    return run_ffx(job, options, job.operators_or(default_operators))


def _in_turn(method: Callable[[Job], tuple[Front, Report]], tasks: Sequence[Task]) -> list[Result]:
    """Each target gets an equal share of any time limit."""
    results: list[Result] = []
    for job, _ in tasks:
        seconds = job.budget.seconds and job.budget.seconds / len(tasks)
        began = time.perf_counter() if results else job.began
        share = job._replace(budget=job.budget._replace(seconds=seconds), began=began)
        results.append(Result(*method(share), {}))
    return results


METHODS: dict[str, Callable[[Sequence[Task]], list[Result]]] = {
    "hybrid": partial(run_search, with_ffx=True),
    "gp": partial(run_search, with_ffx=False),
    "ffx": partial(_in_turn, partial(_ffx, FFXOptions(), DEFAULT_OPERATORS)),
    "paper-gp": partial(_in_turn, paper.run_paper_gp),
    "paper-ffx": partial(_in_turn, partial(_ffx, paper.FFX_OPTIONS, paper.FFX_OPERATORS)),
    "paper-hybrid": partial(_in_turn, paper.run_paper_hybrid),
}
