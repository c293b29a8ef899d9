"""The three set-ups of Icke and Bongard (2013): GP, FFX, and GP on the bases that FFX picks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

from jaxsr.estimators.effort import Effort, effort_on
from jaxsr.estimators.ffx.search import compile_ffx, sparse_models
from jaxsr.estimators.job import Job, Report
from jaxsr.estimators.paper.generations import Generations
from jaxsr.estimators.paper.scaled_trees import ScaledTrees
from jaxsr.estimators.stepwise import run_stepwise
from jaxsr.expressions.front import Front
from jaxsr.expressions.nodes import Node, Variable
from jaxsr.expressions.polish.writing import Writer
from jaxsr.ffx.options import FFXOptions
from jaxsr.trees.operators import OPERATORS, PROTECTED_DIVISION

# Table II has no unary operators. Any that the user names are applied to each column.
FFX_OPTIONS = replace(FFXOptions.paper(), functions=True)
FFX_OPERATORS = ("add", "sub", "mul", "square")

_GP_OPERATORS = ("add", "sub", "mul", "div")
_FFX_SHARE = 0.5  # The most that the hybrid's first stage takes of a time limit.


def run_paper_gp(job: Job, bases: Sequence[Node] = ()) -> tuple[Front, Report]:
    """The terminals are the `bases` or, without any, the columns."""
    with effort_on(job) as effort:
        return _evolve(bases, effort)


def run_paper_hybrid(job: Job) -> tuple[Front, Report]:
    with effort_on(job) as effort:
        effort.compile(lambda: compile_ffx(FFX_OPTIONS))
        reserve = (1 - _FFX_SHARE) * (job.budget.seconds or 0)
        return _evolve(ffx_bases(job, lambda: bool(effort.cut_short(reserve))), effort)


def ffx_bases(job: Job, must_stop: Callable[[], bool] = lambda: False) -> list[Node]:
    """Every basis of every model on FFX's front."""
    operators = job.operators_or(FFX_OPERATORS)
    models = sparse_models(
        job.X, job.y, job.weights, options=FFX_OPTIONS, operators=operators, must_stop=must_stop
    )
    writer = Writer(operator.name for operator in operators)
    return list(filter(writer.permits, dict.fromkeys(chain.from_iterable(models))))


def _evolve(bases: Sequence[Node], effort: Effort) -> tuple[Front, Report]:
    job = effort.job
    operators = tuple(
        PROTECTED_DIVISION if operator is OPERATORS["div"] else operator
        for operator in job.operators_or(_GP_OPERATORS)
    )
    terminals = bases or [Variable(column) for column in range(len(job.names))]
    models = ScaledTrees(job.X, job.y, job.weights, job.names)
    generations = Generations(models, job.y, terminals, operators, job.max_size, job.seed)
    return run_stepwise(generations, effort)
