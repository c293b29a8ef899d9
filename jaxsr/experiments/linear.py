"""Ordinary least squares on all the columns: the peer that no tool should fall far below."""

import time
from functools import partial, reduce
from typing import Any, Self

import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler

from jaxsr.estimators.formula_model import FormulaModel
from jaxsr.estimators.job import Callback, Report
from jaxsr.estimators.validation import training_data
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Entry, Front
from jaxsr.expressions.nodes import Node, Number, Variable, call


class Linear(FormulaModel):
    def check_options(self) -> None:
        """It has none."""

    def fit(self, X: Any, y: Any, *, callback: Callback | None = None) -> Self:
        began = time.perf_counter()
        X, y, _, names = training_data(self, X, y)
        # Unscaled, a column of small numbers could fall below the solver's cut-off for rank.
        scales = StandardScaler().fit(X).scale_
        peer = LinearRegression().fit(X / scales, y)
        terms: list[Node] = [
            call("mul", Number(slope), Variable(column))
            for column, slope in enumerate((peer.coef_ / scales).tolist())
        ]
        terms.append(Number(float(peer.intercept_)))
        while len(terms) > 1:  # In pairs, since a wide table would nest too deeply otherwise.
            terms = [
                reduce(partial(call, "add"), terms[k : k + 2]) for k in range(0, len(terms), 2)
            ]
        best = Expression(terms[0], names)
        self.front_ = Front([Entry(best, float(np.mean((best(X) - y) ** 2)))], chosen=0)
        self.report_ = Report(len(y), 1, time.perf_counter() - began, 0.0, 0, "cpu", "finished")
        return self
