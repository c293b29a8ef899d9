"""Runs FFX on a table: as a method of its own, or to suggest bases to the tree search."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from jaxsr.estimators.effort import effort_on
from jaxsr.estimators.ffx.front import write_front
from jaxsr.estimators.ffx.library import Library
from jaxsr.estimators.job import Job, Report
from jaxsr.expressions.front import Front
from jaxsr.expressions.nodes import Node
from jaxsr.ffx.extraction import Extraction, compile_solver
from jaxsr.ffx.options import FFXOptions
from jaxsr.trees.operators import Operator, resolve_operators

_OPERATORS = ("add", "sub", "mul", "div", "pow", "square", "sqrt", "log", "abs")
# The share of a time limit that is kept for refitting and writing the front.
_CLOSING_SHARE = 0.25


def checked_parameters(
    options: Any, names: Iterable[str] | None
) -> tuple[FFXOptions, tuple[Operator, ...]]:
    """The options and operators of `FFXRegressor` or `FFXFeatures`, with their defaults."""
    if not isinstance(options, FFXOptions | None):
        raise ValueError(f"options must be a jaxsr.FFXOptions, not {options!r}.")
    operators = resolve_operators(_OPERATORS if names is None else names)
    if not {"add", "mul"} <= {operator.name for operator in operators}:
        raise ValueError("FFX writes sums of products, so operators must include 'add' and 'mul'.")
    return options or FFXOptions(), operators


def compile_ffx(options: FFXOptions) -> float:
    """Compile all that FFX needs for any table, once, and return the seconds that it took."""
    began = time.perf_counter()
    compile_solver(options)
    return time.perf_counter() - began


def sparse_models(
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None,
    *,
    options: FFXOptions,
    operators: Sequence[Operator],
    extra: Sequence[Node] = (),
    must_stop: Callable[[], bool] = lambda: False,
) -> list[tuple[Node, ...]]:
    """The bases of each model on the front of validation error against number of bases.

    The smallest comes first, and the constant model is left out. `extra` are further bases, which
    also take part in products.
    """
    with np.errstate(all="ignore"):
        library = Library(X, y, weights, options, operators, extra)
        extraction = Extraction(library.rows, library.atoms, options)
        for _ in extraction.steps():
            if must_stop():
                break
        models = [m for m in extraction.front() if all(map(library.is_representable, m.bases))]
    return [tuple(dict.fromkeys(map(library.basis, m.bases))) for m in models if m.bases]


def run_ffx(job: Job, options: FFXOptions, operators: Sequence[Operator]) -> tuple[Front, Report]:
    with effort_on(job) as effort, np.errstate(all="ignore"):
        effort.closing_seconds = _CLOSING_SHARE * (job.budget.seconds or 0)
        is_compiled = effort.compile(lambda: compile_ffx(options)) is not None
        library = Library(job.X, job.y, job.weights, options, operators)
        extraction = Extraction(library.rows, library.atoms, options)
        stopped = None
        for _ in extraction.steps() if is_compiled else ():
            effort.evaluations = extraction.evaluations
            effort.show(lambda: write_front(extraction.judged(), library, job, polish=False)[0])
            if stopped := effort.cut_short():
                break
        front, is_exact = write_front(extraction.judged(), library, job, polish=options.refit)
        return front, effort.report("exact" if is_exact else stopped or "finished")
