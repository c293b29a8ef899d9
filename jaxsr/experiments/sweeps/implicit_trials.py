"""Runs that look for equations among all columns: of a user's table, or of a built-in set."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsr.estimators.job import Callback
from jaxsr.estimators.thesis.validation import validation
from jaxsr.estimators.validation import NamedArray
from jaxsr.experiments.implicit_sets import ImplicitProblem, judge_equations
from jaxsr.experiments.sweeps.cases import CURVE_ROWS, SEPARATOR, Rows, Split, verdict_columns
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.gradients import values_and_gradients
from jaxsr.implicit.score import FARTHEST


class _Relation:
    names: Sequence[str]

    def rounded(self, model: Any) -> list[str]:
        return [Expression(e.root, self.names, e.ranges).text(6) for e in model.equations_]

    def describe(self, equations: Sequence[Expression]) -> dict[str, Any]:
        return {
            "equations": len(equations),
            "size": sum(equation.size for equation in equations),
            "formula": SEPARATOR.join(str(Expression(e.root, self.names)) for e in equations),
        }


class PointsTrial(_Relation):
    """The error is minus the estimator's score: a mean distance, which strays cannot swamp."""

    def __init__(
        self, rows: Rows, names: Sequence[str], split: Split, seed: int, noise: float
    ) -> None:
        rng = np.random.default_rng(seed)
        train, self._test = split.draw(rows, rng)
        self._train = train._replace(X=rng.normal(train.X, noise * rows.X.std(axis=0)))
        self.names = names

    def fit(self, model: Any, callback: Callback) -> None:
        X = NamedArray(self._train.X, self.names)
        self._scales = model.fit(X, groups=self._train.groups, callback=callback).scales_

    def error(self, expression: Expression) -> float:
        test = self._test.take(np.arange(min(len(self._test.X), CURVE_ROWS)))
        distances = _first_order(expression, test.X, self._scales, test.groups)
        return float(np.fmin(distances, FARTHEST).mean())

    def judge(self, model: Any) -> dict[str, Any]:
        test, equations = self._test, model.equations_
        results = {"test_error": -model.score(NamedArray(test.X, self.names), groups=test.groups)}
        if test.groups is None:
            measures = (validation(equation.root, test.X) for equation in equations)
            results["validation"] = max(measures, default=np.inf)
        return results | self.describe(equations)


class CloudTrial(_Relation):
    """The error is the RMS distance from the points before they got their noise."""

    def __init__(self, problem: ImplicitProblem, seed: int, noise: float) -> None:
        self._problem, self._cloud, self.names = problem, problem.sample(seed, noise), problem.names

    def fit(self, model: Any, callback: Callback) -> None:
        model.fit(self._cloud.points, callback=callback)

    def error(self, expression: Expression) -> float:
        clean = self._cloud.clean
        distances = _first_order(expression, clean, np.where(np.ptp(clean, 0), clean.std(0), 1))
        return float(np.hypot.reduce(distances) / np.sqrt(len(distances)))

    def judge(self, model: Any) -> dict[str, Any]:
        returns_one = model.method == "thesis"
        found = judge_equations(self._problem, self._cloud, model.equations_, lenient=returns_one)
        return {
            **verdict_columns("recovered", found.exact),
            "accurate": bool(found.accurate),
            "validated": found.validated,
            "test_error": found.distance,
            "validation": found.validation,
            **self.describe(model.equations_),
        }


@np.errstate(all="ignore")
def _first_order(
    expression: Expression, points: np.ndarray, scales: np.ndarray, groups: Any = None
) -> np.ndarray:
    """Quick distances from the zero set or, with groups, from each group's level set."""
    values, gradients = values_and_gradients(expression.root, points)
    if groups is not None:
        values = values - (np.bincount(groups, values) / np.bincount(groups))[groups]
    distances = np.abs(values) / np.hypot.reduce(gradients * scales, axis=1)
    return np.nan_to_num(distances, nan=np.inf, posinf=np.inf)
