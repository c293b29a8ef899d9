"""What every fitted regressor does with its front."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from jaxsr.estimators.job import Report
from jaxsr.estimators.validation import prediction_data
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Front

if TYPE_CHECKING:
    import sympy


class FormulaModel(RegressorMixin, BaseEstimator):
    front_: Front
    report_: Report

    @property
    def best_(self) -> Expression:
        check_is_fitted(self, "front_")
        return self.front_.best

    def predict(self, X: Any) -> np.ndarray:
        """The chosen formula's values, in float64."""
        return self.best_(prediction_data(self, X))

    def sympy(self) -> "sympy.Expr":
        return self.best_.sympy()

    def latex(self) -> str:
        return self.best_.latex()

    def _fitted_fields(self) -> dict[str, Any]:
        return {}

    def _restore(self, document: dict[str, Any]) -> None:
        pass
