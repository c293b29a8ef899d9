"""`FFXRegressor`, the scikit-learn front end of FFX."""

import time
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from jaxsr.checks import require_integer
from jaxsr.estimators.ffx.search import checked_parameters, run_ffx
from jaxsr.estimators.formula_model import FormulaModel
from jaxsr.estimators.interrupts import deferred_interrupt
from jaxsr.estimators.job import ANY_SIZE, Budget, Callback, Job
from jaxsr.estimators.options import check_budget
from jaxsr.estimators.validation import training_data
from jaxsr.ffx.options import FFXOptions


class FFXRegressor(FormulaModel):
    """Writes y as a short sum of products of simple functions of the columns, deterministically.

    Parameters
    ----------
    operators : list of str, optional
        What formulas may use. The default is arithmetic, powers, ``sqrt``, ``log`` and ``abs``.
    max_size : int, optional
        The most symbols in a printed formula. Without it, only the number of bases is limited.
    time_limit : float, optional
        Seconds for the whole fit, compilation excluded. It is checked between rounds.
    options : FFXOptions, optional
        Hinges, rational models, the order of products, and the elastic net's grid.

    Attributes
    ----------
    front_ : Front
        The models that validate better than all with fewer bases, each with its mean squared
        error on all the rows.
    best_ : Expression
        The chosen formula.
    report_ : Report
        The models tried, the time taken, and why the fit stopped.
    """

    _option_classes: ClassVar = {"options": FFXOptions}

    def __init__(
        self,
        *,
        operators: Sequence[str] | None = None,
        max_size: int | None = None,
        time_limit: float | None = None,
        options: FFXOptions | None = None,
    ) -> None:
        self.operators = operators
        self.max_size = max_size
        self.time_limit = time_limit
        self.options = options

    def check_options(self) -> None:
        """Raise `ValueError` for a bad parameter, without compiling anything."""
        checked_parameters(self.options, self.operators)
        if self.max_size is not None:
            require_integer("max_size", self.max_size, 1)
        check_budget(None, self.time_limit, None)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, callback: Callback | None = None
    ) -> Self:
        """Find the formula. Ctrl-C stops the work and keeps the best found so far.

        `callback(front, report)` is called a few times a second while it runs.
        """
        self.check_options()
        began = time.perf_counter()
        table = training_data(self, X, y, sample_weight)
        options, operators = checked_parameters(self.options, self.operators)
        limits = int(self.max_size or ANY_SIZE), Budget(None, self.time_limit)
        job = Job(*table, operators, *limits, seed=0, began=began, callback=callback)
        with deferred_interrupt():  # Until the result is safe.
            front, report = run_ffx(job, options, operators)
            self._set_result(front, report, *table[:3])
        return self
