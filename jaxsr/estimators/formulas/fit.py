"""`fit_formula`: the constants of a formula whose form is known."""

import math
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from jaxsr.estimators.formulas.inputs import as_table, checked_rows, checked_start, column_names
from jaxsr.estimators.formulas.losses import Objective
from jaxsr.estimators.formulas.result import FormulaFit
from jaxsr.estimators.formulas.uncertainty_losses import estimate_spread
from jaxsr.expressions.expression import Expression, column_ranges
from jaxsr.expressions.losses import LossLike, RowLoss, bind_loss
from jaxsr.expressions.nodes import Apply, walk
from jaxsr.expressions.parametric import Curve, Parametric
from jaxsr.expressions.parsing import Operators, parse_template
from jaxsr.expressions.tokens import names_in, tokenize


def fit_formula(
    formula: str,
    X: Any,
    y: Any,
    start: Mapping[str, float] | None = None,
    *,
    sample_weight: Any = None,
    sigma: Any = None,
    loss: LossLike = "squared",
    names: Iterable[str] | None = None,
    operators: Operators = (),
) -> FormulaFit:
    """Fit the named constants of a formula such as "b1*(1 - exp(-b2*x))", in float64.

    It warns if the fit did not converge, or if the data do not determine a constant.

    Parameters
    ----------
    formula : str
        Every name that is not a column is a constant. Numbers stay as written.
    X : data frame, mapping or array
        An array's columns are x0, x1, ...; a single one is also x.
    y : array
    start : mapping, optional
        First guesses, for any of the constants. The rest are searched for.
    sample_weight : array, optional
        Multiplies each row's loss. Only the ratios matter; rows of weight 0 are left out.
    sigma : float or array, optional
        The known standard deviation of each y. Without it, the noise is estimated.
    loss : str, Loss or JAX function of (y, prediction)
    names : list of str, optional
        What the formula calls X's columns, in order.
    operators : list of Operator
        Those of your own that the formula calls.
    """
    start = {} if start is None else start
    if not hasattr(start, "items"):
        raise TypeError(f"start must give values by name, such as {{'a': 1.0}}, not {start!r}.")
    start, mentioned = dict(start.items()), names_in(tokenize(formula))
    X = as_table(X, mentioned)
    columns = column_names(X, names, mentioned, start)
    template = parse_template(formula, columns, operators)
    model = Parametric(template.root, columns, template.constants)
    first = checked_start(model, start)
    rows = checked_rows(model, X, y, sample_weight, sigma)
    row_loss = bind_loss("squared" if loss is None else loss, rows.y, rows.sigma)
    rows = rows._replace(sigma=row_loss.sigma)
    with np.errstate(all="ignore"):
        objective, curve = Objective(model, rows, row_loss), Curve(model, rows.X)
        constants = objective.minimise(first)
        values = curve.values(constants)
        _require_defined(
            model, constants, values if row_loss.is_squared else row_loss.values(values)
        )
        step = objective.squares(constants).step(constants, _tolerance(model, row_loss))
        spread = estimate_spread(curve, constants, rows, row_loss)
    if not step.is_negligible:
        spread = spread.refused(
            "the fit did not converge. Give a start nearer the answer; or the best fit may lie "
            "where a constant is infinite, or at the edge of where the formula is defined"
        )
    expression = Expression(model.filled(constants), columns, column_ranges(rows.X))
    fit = FormulaFit(model, constants, expression, spread, step.is_negligible)
    for note in fit.notes:
        warnings.warn(note, UserWarning if fit.converged else ConvergenceWarning, stacklevel=2)
    return fit


def _tolerance(model: Parametric, loss: RowLoss) -> float:
    """In standard errors. At a corner, a minimum still has a slope on either side."""
    names = {node.name for node in walk(model.template.root) if isinstance(node, Apply)}
    return 1.0 if loss.shape.is_robust or names & {"abs", "min", "max"} else 1e-3


def _require_defined(model: Parametric, constants: np.ndarray, losses: np.ndarray) -> None:
    if not math.isfinite(np.abs(losses).max()):
        values = dict(zip(model.constants, constants.tolist(), strict=True))
        raise ValueError(
            "No constants were found for which the formula and its loss are finite on every row. "
            f"With {values} they fail on {np.sum(~np.isfinite(losses)):,} of {len(losses):,} rows. "
            "Give a start where they hold, or drop rows outside the formula's domain."
        )
