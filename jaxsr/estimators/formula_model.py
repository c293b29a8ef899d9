"""What every fitted regressor does with its front."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from jaxsr.estimators.formulas.result import FormulaFit, Interval
from jaxsr.estimators.formulas.uncertainty import Rows, Spread
from jaxsr.estimators.formulas.uncertainty_losses import estimate_spread
from jaxsr.estimators.job import Report
from jaxsr.estimators.parameters import plain
from jaxsr.estimators.validation import prediction_data
from jaxsr.expressions.display import html_code
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Front
from jaxsr.expressions.losses import LossLike, bind_loss
from jaxsr.expressions.parametric import Curve, name_constants

if TYPE_CHECKING:
    import sympy
    from matplotlib.axes import Axes

# The uncertainty is estimated from as many rows as give this many values of nodes.
_MOST_VALUES = 2**22
_FEWEST_ROWS = 8192


class FormulaModel(RegressorMixin, BaseEstimator):
    front_: Front
    report_: Report
    _spread: Spread | None = None

    @property
    def best_(self) -> Expression:
        check_is_fitted(self, "front_")
        return self.front_.best

    @property
    def uncertainty_(self) -> FormulaFit:
        """The chosen formula's constants, called c0, c1, ..., with their standard errors."""
        best = self.best_
        if self._spread is None:
            raise NotFittedError("This model was saved without its uncertainties. Fit it again.")
        return FormulaFit(*name_constants(best), best, self._spread)

    def predict(self, X: Any) -> np.ndarray:
        """The chosen formula's values, in float64."""
        return self.best_(prediction_data(self, X))

    def predict_interval(
        self, X: Any, level: float = 0.95, *, sample_weight: Any = None, sigma: Any = None
    ) -> Interval:
        """The lower and upper bounds on a new y in each row, under `uncertainty_.assumptions`.

        Its noise is that of a typical training row, or as `sample_weight` or `sigma` tell.
        """
        fit, table = self.uncertainty_, prediction_data(self, X)
        return fit.predict_interval(table, level, sample_weight=sample_weight, sigma=sigma)

    def confidence_interval(self, X: Any, level: float = 0.95) -> Interval:
        """The lower and upper bounds on the formula's true value in each row."""
        return self.predict_interval(X, level, sigma=0.0)

    def sympy(self) -> "sympy.Expr":
        return self.best_.sympy()

    def latex(self, digits: int | None = None) -> str:
        return self.best_.latex(digits)

    def source(self, language: str, name: str = "formula") -> str:
        """Stand-alone code for `predict`, in "numpy", "jax", "torch" or "c"."""
        return self.best_.source(language, name)

    def plot_predictions(self, X: Any, y: Any, ax: "Axes | None" = None) -> "Axes":
        """Draw the data and the formula: over its column if it has one, else against each other."""
        return self._for_plots().plot_predictions(prediction_data(self, X), y, ax)

    def plot_residuals(self, X: Any, y: Any, ax: "Axes | None" = None) -> "Axes":
        """Draw y minus the prediction, over the formula's column or else over the prediction."""
        return self._for_plots().plot_residuals(prediction_data(self, X), y, ax)

    def _for_plots(self) -> FormulaFit:
        formula, constants = name_constants(self.best_)
        spread = self._spread or Spread.none(len(constants), 0, "they were not saved")
        return FormulaFit(formula, constants, self.best_, spread)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        if hasattr(self, "front_"):
            fronts = [model.front_ for model in getattr(self, "estimators_", [self])]
            tables = "".join(front._repr_html_() for front in fronts)
            bundle["text/html"] = f"<p>{html_code(' '.join(repr(self).split()))}</p>{tables}"
        return bundle

    def _set_result(
        self,
        front: Front,
        report: Report,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None,
        *,
        sigma: np.ndarray | None = None,
        loss: LossLike = None,
    ) -> None:
        """Keep the front, and a summary of how well the rows determine the chosen formula."""
        self.front_, self.report_, self._spread = front, report, None
        count = max(_MOST_VALUES // (front.best.size + X.shape[1]), _FEWEST_ROWS)
        kept: Any = slice(None)
        if len(y) > count:
            kept = np.sort(np.random.default_rng(0).choice(len(y), count, replace=False))
        bound = bind_loss(loss, y[kept], None if sigma is None else sigma[kept])
        shares = np.ones(len(bound.y)) if weights is None else weights[kept]
        rows = Rows(X[kept], bound.y, shares, bound.sigma)
        formula, constants = name_constants(front.best)
        with np.errstate(all="ignore"):
            self._spread = estimate_spread(Curve(formula, rows.X), constants, rows, bound)

    def _fitted_fields(self) -> dict[str, Any]:
        return {} if self._spread is None else {"uncertainty": plain(self._spread)}

    def _restore(self, document: dict[str, Any]) -> None:
        if "uncertainty" in document:
            count = len(name_constants(self.best_)[1])
            self._spread = Spread.from_record(document["uncertainty"], count)
