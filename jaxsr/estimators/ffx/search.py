"""Runs FFX on a table: as a method of its own, or to suggest bases to the tree search."""

import math
import platform
import time
from collections.abc import Callable, Sequence

import numpy as np

from jaxsr.estimators.ffx.front import write_front
from jaxsr.estimators.ffx.library import Library
from jaxsr.estimators.interrupts import deferred_interrupt
from jaxsr.estimators.job import Callback, Report
from jaxsr.expressions.front import Front
from jaxsr.expressions.nodes import Node
from jaxsr.ffx.extraction import Extraction, compile_solver
from jaxsr.ffx.options import FFXOptions
from jaxsr.trees.operators import Operator

DEFAULT_OPTIONS = FFXOptions()
PAPER_OPTIONS = FFXOptions.paper()

_CALLBACK_SECONDS = 0.5
# The share of a time limit that is kept for refitting and writing the front.
_CLOSING_SHARE = 0.25


def compile_ffx(options: FFXOptions = DEFAULT_OPTIONS) -> float:
    """Compile all that FFX needs for any table, once, and return the seconds that it took."""
    began = time.perf_counter()
    compile_solver(options)
    return time.perf_counter() - began


def sparse_models(
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None,
    *,
    options: FFXOptions = DEFAULT_OPTIONS,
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
        extraction = Extraction(library.rows, library.plain, library.others, options)
        for _ in extraction.steps():
            if must_stop():
                break
        models = [m for m in extraction.front() if all(map(library.is_representable, m.bases))]
    return [tuple(dict.fromkeys(map(library.basis, m.bases))) for m in models if m.bases]


def run_ffx(
    X: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None,
    names: Sequence[str],
    *,
    options: FFXOptions = DEFAULT_OPTIONS,
    operators: Sequence[Operator],
    max_size: int | None,
    time_limit: float | None,
    began: float,
    callback: Callback | None,
) -> tuple[Front, Report]:
    """`began` is the `time.perf_counter()` from which the time limit counts."""
    deadline = math.inf if time_limit is None else (1 - _CLOSING_SHARE) * time_limit
    device = f"cpu ({platform.machine()})"

    def report(stopped: str) -> Report:
        seconds = time.perf_counter() - began - compile_seconds
        return Report(len(y), extraction.evaluations, seconds, compile_seconds, 0, device, stopped)

    def front(polish: bool) -> tuple[Front, bool]:
        judged = extraction.judged()
        return write_front(judged, library, X, y, weights, names, max_size, options.refit, polish)

    with deferred_interrupt() as interrupt, np.errstate(all="ignore"):
        compile_seconds = compile_ffx(options)
        library = Library(X, y, weights, options, operators)
        extraction = Extraction(library.rows, library.plain, library.others, options)
        stopped, shown = "finished", -math.inf
        for _ in extraction.steps():
            now = report("running")
            if callback and now.seconds > shown + _CALLBACK_SECONDS:
                callback(front(polish=False)[0], now)
                shown = report("running").seconds
            if interrupt.is_set() or now.seconds >= deadline:
                stopped = "interrupted" if interrupt.is_set() else "time"
                break
        result, is_exact = front(polish=True)
        return result, report("exact" if is_exact and stopped != "interrupted" else stopped)
