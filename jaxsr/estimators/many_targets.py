"""A regressor for several targets is a list of regressors for one."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from jaxsr.estimators.formula_model import FormulaModel
from jaxsr.estimators.formulas.result import Interval

_LISTED = ("front_", "report_", "parts_")


def for_each_target(method: Callable[..., Any], join: Callable[[list[Any]], Any] = list) -> Any:
    """A method for one target that, with several, joins the answers for each."""

    @wraps(method)
    def lifted(self: "ManyTargets", *arguments: Any, **options: Any) -> Any:
        if not hasattr(self, "estimators_"):
            return method(self, *arguments, **options)
        return join([method(model, *arguments, **options) for model in self.estimators_])

    return lifted


def _stacked(intervals: list[Interval]) -> Interval:
    low, high = map(np.column_stack, zip(*intervals, strict=True))
    return low, high


def _for_one_target(method: Callable[..., Any]) -> Any:
    @wraps(method)
    def guarded(self: "ManyTargets", *arguments: Any, **options: Any) -> Any:
        if hasattr(self, "estimators_"):
            raise ValueError(f"With several targets, use estimators_[k].{method.__name__}.")
        return method(self, *arguments, **options)

    return guarded


class ManyTargets(FormulaModel):
    estimators_: list[Self]

    best_ = property(for_each_target(FormulaModel.best_.fget))  # type: ignore[attr-defined]
    predict = for_each_target(FormulaModel.predict, np.column_stack)
    uncertainty_ = property(for_each_target(FormulaModel.uncertainty_.fget))  # type: ignore[attr-defined]
    source = _for_one_target(FormulaModel.source)
    plot_predictions = _for_one_target(FormulaModel.plot_predictions)
    plot_residuals = _for_one_target(FormulaModel.plot_residuals)
    predict_interval = for_each_target(FormulaModel.predict_interval, _stacked)
    sympy = for_each_target(FormulaModel.sympy)
    latex = for_each_target(FormulaModel.latex)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @property
    def _models(self) -> list[Self]:
        return getattr(self, "estimators_", [self])

    def _gather(self, models: list[Self]) -> None:
        self.__dict__.pop("estimators_", None)
        if len(models) > 1:
            self.estimators_ = models
            for name in _LISTED:
                setattr(self, name, [getattr(model, name) for model in models])
