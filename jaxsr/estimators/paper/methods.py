"""The three set-ups of Icke and Bongard (2013): GP, FFX, and GP on the bases that FFX picks."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from threading import Event

from jaxsr.estimators.ffx.search import PAPER_OPTIONS, compile_ffx, sparse_models
from jaxsr.estimators.interrupts import deferred_interrupt
from jaxsr.estimators.job import Job, Report
from jaxsr.estimators.paper.generations import Generations
from jaxsr.estimators.paper.scaled_trees import ScaledTrees
from jaxsr.estimators.stepwise import run_stepwise
from jaxsr.expressions.front import Front
from jaxsr.expressions.nodes import Node, Variable
from jaxsr.expressions.polish.writing import Writer
from jaxsr.trees.operators import OPERATORS, PROTECTED_DIVISION

# Table II has no unary operators. Any that the user names are applied to each column.
FFX_OPTIONS = replace(PAPER_OPTIONS, functions=True)
FFX_OPERATORS = ("add", "sub", "mul", "square")

_GP_OPERATORS = ("add", "sub", "mul", "div")
_FFX_SHARE = 0.5  # The most that the hybrid's first stage takes of a time limit.


def run_paper_gp(job: Job, bases: Sequence[Node] = ()) -> tuple[Front, Report]:
    """The terminals are the `bases` or, without any, the columns."""
    with deferred_interrupt() as interrupt:
        return _evolve(job, bases, interrupt, compile_seconds=0.0)


def run_paper_hybrid(job: Job) -> tuple[Front, Report]:
    with deferred_interrupt() as interrupt:
        compile_seconds = compile_ffx(FFX_OPTIONS)
        deadline = job.began + compile_seconds + _FFX_SHARE * (job.budget.seconds or math.inf)
        bases = ffx_bases(job, lambda: interrupt.is_set() or time.perf_counter() > deadline)
        return _evolve(job, bases, interrupt, compile_seconds)


def ffx_bases(job: Job, must_stop: Callable[[], bool] = lambda: False) -> list[Node]:
    """Every basis of every model on FFX's front."""
    operators = job.operators_or(FFX_OPERATORS)
    models = sparse_models(
        job.X, job.y, job.weights, options=FFX_OPTIONS, operators=operators, must_stop=must_stop
    )
    writer = Writer(operator.name for operator in operators)
    return list(filter(writer.permits, dict.fromkeys(chain.from_iterable(models))))


def _evolve(
    job: Job, bases: Sequence[Node], interrupt: Event, compile_seconds: float
) -> tuple[Front, Report]:
    operators = tuple(
        PROTECTED_DIVISION if operator is OPERATORS["div"] else operator
        for operator in job.operators_or(_GP_OPERATORS)
    )
    terminals = bases or [Variable(column) for column in range(len(job.names))]
    models = ScaledTrees(job.X, job.y, job.weights, job.names)
    generations = Generations(models, job.y, terminals, operators, job.max_size, job.seed)
    return run_stepwise(
        generations, job.budget, interrupt, job.began, compile_seconds, job.callback
    )
