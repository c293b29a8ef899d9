"""Runs that explain a target: on a user's table, on a known law, or on a polynomial."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from jaxsr.estimators.job import Callback
from jaxsr.estimators.validation import NamedArray
from jaxsr.experiments.first_recovery import JUDGING_SECONDS, Course, first_recovery
from jaxsr.experiments.form_rule import judge_form
from jaxsr.experiments.monomials import similarity
from jaxsr.experiments.problems import Problem, Sample, with_noise
from jaxsr.experiments.srbench_rule import judge_srbench
from jaxsr.experiments.sweeps.cases import CURVE_ROWS, Rows, Split, verdict_columns
from jaxsr.experiments.verdicts import Verdict
from jaxsr.expressions.expression import Expression

_ACCURATE_R2, _LOWEST_R2 = 0.999, 0.5
_HOPELESS_ERROR = 0.01  # A formula on the way is not judged if it is worse, and far from the last.
_SIMILARITY_ROWS = 256


class _Regression:
    _is_log_odds = False  # Then the error is that of the probability.

    def __init__(self, sample: Sample, names: Sequence[str], test_weights: Any = None) -> None:
        self.sample, self.names = sample, names
        y = sample.y_test
        self._weights = np.ones(len(y)) if test_weights is None else test_weights
        size = float(np.abs(y).max()) or 1.0  # Squares of y itself might overflow.
        spread = self._rms(y / size - np.average(y / size, weights=self._weights))
        self._spread = size * (spread if np.ptp(y) else 1.0)

    def _rms(self, values: np.ndarray) -> float:
        return float(np.sqrt(np.average(values**2, weights=self._weights[: len(values)])))

    def fit(self, model: Any, callback: Callback) -> None:
        """A benchmark's estimator is not told the names."""
        model.fit(self.sample.X, self.sample.y, callback=callback)

    def error(self, expression: Expression, rows: int | None = CURVE_ROWS) -> float:
        """The RMS error over the standard deviation of y."""
        with np.errstate(all="ignore"):
            values = expression(self.sample.X_test[:rows])
            errors = (expit(values) if self._is_log_odds else values) - self.sample.y_test[:rows]
            error = self._rms(errors / self._spread)
        return error if np.isfinite(error) else np.inf

    def judge(self, model: Any) -> dict[str, Any]:
        best, error = model.best_, self.error(model.best_, rows=None)
        return {
            "test_error": error,
            "test_r2": 1 - error * error,
            "test_rmse": error * self._spread,
            "train_loss": model.front_[model.front_.chosen].loss,
            "size": best.size,
            "formula": str(Expression(best.root, self.names)),
        }

    def rounded(self, model: Any) -> list[str]:
        return [str(Expression(model.front_[model.front_.chosen].rounded().root, self.names))]


class TableTrial(_Regression):
    def __init__(
        self, rows: Rows, names: Sequence[str], split: Split, seed: int, noise: float
    ) -> None:
        rng = np.random.default_rng(seed)
        train, test = split.draw(rows, rng)
        sample = Sample(train.X, with_noise(train.y, noise, rng), test.X, test.y)
        super().__init__(sample, names, test.weights)
        self._arguments = train.arguments

    def fit(self, model: Any, callback: Callback) -> None:
        X = NamedArray(self.sample.X, self.names)
        model.fit(X, self.sample.y, callback=callback, **self._arguments)
        loss = getattr(model, "loss", None)
        self._is_log_odds = getattr(loss, "name", loss) == "logistic"


class LawTrial(_Regression):
    def __init__(self, problem: Problem, srbench_rule: bool, seed: int, noise: float) -> None:
        super().__init__(problem.sample(seed, noise), problem.names)
        self._truth, self._srbench_rule, self._is_noisy = problem.truth, srbench_rule, noise > 0

    def judge(self, model: Any) -> dict[str, Any]:
        results, X = super().judge(model), self.sample.X_test
        verdicts = self._recovery(model)
        if self._srbench_rule:
            verdicts |= verdict_columns("srbench", judge_srbench(self._truth, model.best_, X))
        return verdicts | {"accurate": results["test_r2"] > _ACCURATE_R2} | results

    def times(self, results: Mapping[str, Any], course: Course) -> dict[str, float]:
        """For each rule that accepts the result, the seconds until it first accepted a formula."""
        worst = max(_HOPELESS_ERROR, 10 * results["test_error"])

        def judge(rule: Callable[[Expression], Verdict], formula: Expression) -> Verdict:
            return rule(formula) if self.error(formula) <= worst else Verdict(False, "inaccurate")

        X = self.sample.X_test
        rules: dict[str, Callable[[Expression], Verdict]] = {
            "recovered": self._judge_form,
            "srbench": partial(judge_srbench, self._truth, X=X, time_limit=JUDGING_SECONDS),
        }
        return {
            f"{name}_seconds": first_recovery(course, partial(judge, rule))
            for name, rule in rules.items()
            if results.get(name)
        }

    def _recovery(self, model: Any) -> dict[str, Any]:
        return verdict_columns("recovered", self._judge_form(model.best_))

    def _judge_form(self, formula: Expression) -> Verdict:
        return judge_form(self._truth, formula, self.sample.X_test, noisy=self._is_noisy)


class PolynomialTrial(LawTrial):
    """Judged as Icke and Bongard do: by the monomials, whatever their coefficients."""

    def times(self, results: Mapping[str, Any], course: Course) -> dict[str, float]:
        return {}

    def _recovery(self, model: Any) -> dict[str, Any]:
        def likeness(formula: Expression) -> float:
            return similarity(self._truth, formula, self.sample.X_test[:_SIMILARITY_ROWS])

        def is_right(formula: Expression) -> bool:
            return self.error(formula, None) < (1 - _LOWEST_R2) ** 0.5 and likeness(formula) == 1

        contenders = getattr(model, "contenders_", [model.best_])
        return {"recovered": any(map(is_right, contenders)), "similarity": likeness(model.best_)}
