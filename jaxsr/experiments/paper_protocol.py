"""Icke and Bongard's protocol: a method's repeated runs on one polynomial count as one trial."""

import time
from typing import Any, Self

import numpy as np

from jaxsr.checks import require_integer
from jaxsr.estimators.ffx.search import compile_ffx
from jaxsr.estimators.formula_model import FormulaModel
from jaxsr.estimators.job import Budget, Callback, Job, Report
from jaxsr.estimators.options import LARGEST_SIZE
from jaxsr.estimators.paper import methods as paper
from jaxsr.estimators.paper.scaled_trees import validation_rows
from jaxsr.estimators.regressor import SymbolicRegressor
from jaxsr.estimators.validation import training_data
from jaxsr.experiments.polynomials import PUBLISHED
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Front
from jaxsr.hints import refuse_unknown


class PaperProtocol(FormulaModel):
    """`front_` is that of the run that validates best. The limits are for each run.

    The trial succeeds if any of `contenders_` is right: each run's chosen model or, for FFX, which
    runs once, each member of its front.
    """

    contenders_: list[Expression]

    def __init__(
        self,
        *,
        method: str = "paper-hybrid",
        runs: int = 1,
        max_evaluations: int | None = None,
        time_limit: float | None = None,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.runs = runs
        self.max_evaluations = max_evaluations
        self.time_limit = time_limit
        self.random_state = random_state

    def check_options(self) -> None:
        refuse_unknown([self.method], list(PUBLISHED), "method")
        if require_integer("runs", self.runs, 1) > 1 and self.method == "paper-ffx":
            raise ValueError("paper-ffx is deterministic, so runs must be 1.")
        self._single().check_options()

    def fit(self, X: Any, y: Any, *, callback: Callback | None = None) -> Self:
        """Separate runs make no one history, so `callback` is never called."""
        self.check_options()
        if self.method == "paper-ffx":
            model = self._single().fit(X, y)
            self.front_, self.report_ = model.front_, model.report_
            self.contenders_ = [entry.expression for entry in self.front_]
            return self
        X, y, _, names = training_data(self, X, y)
        budget = Budget(self.max_evaluations, self.time_limit)
        job = Job(X, y, None, names, None, LARGEST_SIZE, budget, seed=0, began=0.0, callback=None)
        fronts, self.report_ = self._repeat(job)
        held = validation_rows(len(y))

        def error(front: Front) -> float:
            with np.errstate(all="ignore"):
                return np.nan_to_num(np.mean((front.best(X[held]) - y[held]) ** 2), nan=np.inf)

        self.front_, self.contenders_ = min(fronts, key=error), [front.best for front in fronts]
        return self

    def _single(self) -> SymbolicRegressor:
        return SymbolicRegressor(
            method=self.method,
            max_size=LARGEST_SIZE,
            max_evaluations=self.max_evaluations,
            time_limit=self.time_limit,
            random_state=self.random_state,
        )

    def _repeat(self, job: Job) -> tuple[list[Front], Report]:
        """Runs until one is exact. As in the paper, FFX runs once, outside their budgets."""
        bases, fronts, evaluations, seconds, compiling = [], [], 0, 0.0, 0.0
        if self.method == "paper-hybrid":
            compiling = compile_ffx(paper.FFX_OPTIONS)
            began = time.perf_counter()
            bases = paper.ffx_bases(job)
            seconds = time.perf_counter() - began
        for run in range(self.runs):
            seed = (self.random_state * self.runs + run) % 2**32
            front, last = paper.run_paper_gp(
                job._replace(seed=seed, began=time.perf_counter()), bases
            )
            fronts.append(front)
            evaluations += last.evaluations
            seconds += last.seconds
            compiling += last.compile_seconds
            if last.stopped in ("exact", "interrupted"):
                break
        last = last._replace(evaluations=evaluations, seconds=seconds, compile_seconds=compiling)
        return fronts, last._replace(seed=self.random_state)
