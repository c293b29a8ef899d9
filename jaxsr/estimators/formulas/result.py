"""`FormulaFit`: a formula's constants, with their standard errors and intervals."""

import html
import math
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.special

from jaxsr.estimators.formulas import plots
from jaxsr.estimators.formulas.inputs import as_table, per_row
from jaxsr.estimators.formulas.uncertainty import Spread
from jaxsr.expressions.digits import roundings
from jaxsr.expressions.display import html_code, html_table, printable
from jaxsr.expressions.expression import DISPLAY_DIGITS, Expression
from jaxsr.expressions.nodes import Number, call
from jaxsr.expressions.parametric import Curve, Parametric
from jaxsr.expressions.polish.targets import Noise

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Interval = tuple[np.ndarray, np.ndarray]

_CHUNK_ROWS = 8192
_HEADER = ("constant", "value", "standard error")
_NOISE_ASSUMPTIONS = {
    "equal": "The rows' errors are independent and Gaussian, and of one size but for any weights.",
    "relative": "The rows' errors are independent, and log-normal: in proportion to y.",
    "proportional": "The rows' errors are independent and Gaussian, and a small share of y.",
    "known": "The rows' errors are independent and Gaussian, with the given sigma.",
    "logistic": "The rows are independent, and many, and the formula gives their log-odds.",
    "unmodelled": "The rows are independent, and many (this is a sandwich estimate).",
}


class FormulaFit:
    """A formula with fitted constants. It keeps none of the rows.

    Attributes
    ----------
    expression : Expression
        The formula with the constants' values in it.
    constants, standard_errors : dict
        By name. A standard error is infinite if the data do not determine the constant, and NaN
        if there is none to give; `notes` says why.
    converged : bool
        False if `fit_formula` did not reach a minimum.
    """

    def __init__(
        self,
        formula: Parametric,
        values: np.ndarray,
        expression: Expression,
        spread: Spread,
        converged: bool = True,
    ) -> None:
        self._formula, self._values, self._spread = formula, values, spread
        self.expression, self.converged = expression, converged

    @property
    def formula(self) -> str:
        """The formula with the constants' names in it."""
        return str(self._formula.template)

    @property
    def constants(self) -> dict[str, float]:
        return dict(zip(self._formula.constants, self._values.tolist(), strict=True))

    @property
    def standard_errors(self) -> dict[str, float]:
        errors = self._spread.errors(np.eye(len(self._values)))
        return dict(zip(self._formula.constants, errors.tolist(), strict=True))

    @property
    def covariance(self) -> np.ndarray:
        """In the order of `constants`. NaN beside a standard error that is not finite."""
        errors = np.array(list(self.standard_errors.values()))
        is_known = np.isfinite(errors)
        factor = self._spread.factor
        covariance = np.where(np.outer(is_known, is_known), factor @ factor.T, np.nan)
        np.fill_diagonal(covariance, errors**2)
        return covariance

    @property
    def undetermined(self) -> tuple[str, ...]:
        """The constants that could be otherwise without changing the fit."""
        return tuple(name for name, error in self.standard_errors.items() if error == math.inf)

    @property
    def noise(self) -> float:
        """A typical row's standard deviation; a share of y if the noise is relative."""
        return self._spread.noise if self._spread.has_noise else math.nan

    @property
    def degrees_of_freedom(self) -> int:
        return self._spread.degrees_of_freedom

    @property
    def assumptions(self) -> str:
        """What the standard errors and intervals take for granted."""
        return (
            "The formula's form is right, as are any exact numbers in it, and it is nearly linear "
            "in its constants within their errors. X is exact. "
            f"{_NOISE_ASSUMPTIONS[self._spread.kind]} Estimated from {self._spread.rows:,} rows."
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """Reasons for doubt, if there are any."""
        spread, notes = self._spread, []
        if spread.refusal:
            notes.append(f"There are no standard errors or intervals: {spread.refusal}.")
        if self.undetermined:
            names = ", ".join(map(repr, self.undetermined))
            notes.append(f"The data do not determine {names}: other values fit equally well.")
        spare = spread.degrees_of_freedom
        if spread.kind == "known" and scipy.special.chdtrc(spare, spread.chi_squared) < 1e-4:
            notes.append(
                f"The residuals are {math.sqrt(spread.chi_squared / spare):.3g} times as large as "
                "sigma allows, so the formula or sigma is wrong and the errors are too small."
            )
        return tuple(notes)

    def predict(self, X: Any) -> np.ndarray:
        return self.expression(self._table(X))

    def confidence_interval(self, X: Any, level: float = 0.95) -> Interval:
        """The lower and upper bounds on the formula's true value in each row."""
        return self.predict_interval(X, level, sigma=0.0)

    def predict_interval(
        self, X: Any, level: float = 0.95, *, sample_weight: Any = None, sigma: Any = None
    ) -> Interval:
        """The lower and upper bounds on a new y in each row, under `assumptions`.

        Its noise is that of a typical training row, or as `sample_weight` or `sigma` tell.
        """
        spread, table = self._spread, self._table(X)
        multiple = self._multiple(level)
        if not spread.has_noise and sigma is None:
            raise ValueError(
                "This loss says nothing of a new row's noise. Pass sigma, or use "
                "confidence_interval for the formula's own value."
            )
        deviation: Any = spread.noise
        if sigma is not None:
            deviation = per_row(sigma, "sigma", len(table), may_be_zero=True)
        elif sample_weight is not None:
            weights = per_row(sample_weight, "sample_weight", len(table))
            deviation = spread.noise * np.sqrt(spread.typical_weight / weights)
        values = self.expression(table)
        with np.errstate(all="ignore"):
            errors = self._errors(table)
            if spread.kind == "relative" and sigma is None:
                noise = Noise(spread.unit, is_relative=True)
                half = multiple * np.hypot(errors * noise.slope(values), deviation)
                low, high = noise.unit * np.sinh(noise.transform(values) + np.array([-half, half]))
                return low, high
            if spread.kind == "proportional" and sigma is None:
                deviation = deviation * values
            half = multiple * np.hypot(errors, deviation)
            return values - half, values + half

    def _multiple(self, level: float) -> float:
        spread = self._spread
        if not isinstance(level, float | np.floating) or not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
        if spread.refusal:
            raise ValueError(self.notes[0])
        if spread.kind == "known":
            return float(scipy.special.ndtri((1 + level) / 2))
        return float(scipy.special.stdtrit(spread.degrees_of_freedom, (1 + level) / 2))

    def _errors(self, table: np.ndarray) -> np.ndarray:
        chunks = np.array_split(table, 1 + len(table) // _CHUNK_ROWS)
        slopes = (Curve(self._formula, chunk).jacobian(self._values) for chunk in chunks)
        return np.concatenate([self._spread.errors(gradients) for gradients in slopes])

    def _table(self, X: Any) -> np.ndarray:
        table = as_table(X, self.expression.names)
        return np.asarray(self.expression.inputs(table), np.float64)

    def plot_predictions(self, X: Any, y: Any, ax: "Axes | None" = None) -> "Axes":
        """Draw the data and the formula: over its column if it has one, else against each other."""
        band = self.predict_interval if self._spread.has_noise else None
        return plots.predictions(self._expected_y, self._table(X), y, band, ax)

    def plot_residuals(self, X: Any, y: Any, ax: "Axes | None" = None) -> "Axes":
        """Draw y minus the prediction, over the formula's column or else over the prediction."""
        return plots.residuals(self._expected_y, self._table(X), y, ax)

    @property
    def _expected_y(self) -> Expression:
        """The formula or, if that gives log-odds, the chance."""
        if self._spread.kind != "logistic":
            return self.expression
        one, odds_against = Number(1.0), call("exp", call("neg", self.expression.root))
        return Expression(call("div", one, call("add", one, odds_against)), self.expression.names)

    def _cells(self) -> list[tuple[str, str, str]]:
        root, ranges = self.expression.root, self.expression.ranges
        noise = self._spread.noise if self._spread.kind in ("equal", "known") else 0.0
        near = roundings(root, ranges, DISPLAY_DIGITS, noise)
        return [
            (name, repr(math.copysign(near.get(abs(value), value), value)), f"{error:.3g}")
            for (name, value), error in zip(
                self.constants.items(), self.standard_errors.values(), strict=True
            )
        ]

    def _remarks(self) -> list[str]:
        return [*self.notes, *[f"Assumed: {self.assumptions}"] * (not self._spread.refusal)]

    def __repr__(self) -> str:
        cells = [[printable(cell) for cell in row] for row in [_HEADER, *self._cells()]]
        first, second = (max(len(row[k]) for row in cells) for k in (0, 1))
        table = [f"  {name:{first}}  {value:>{second}}  {error}" for name, value, error in cells]
        remarks = [textwrap.fill(remark, 88) for remark in self._remarks()]
        return "\n".join([printable(self.formula), *table * bool(self.constants), *remarks])

    def _repr_html_(self) -> str:
        table = html_table(_HEADER, self._cells()) * bool(self.constants)
        remarks = "".join(f"<p>{html.escape(remark)}</p>" for remark in self._remarks())
        return f"<p>{html_code(self.formula)}</p>{table}{remarks}"
