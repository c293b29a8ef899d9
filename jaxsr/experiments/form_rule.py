"""The form rule: the model is the true formula, about as short, up to refitting its decimals."""

import numpy as np
from jaxtyping import Float
from scipy.optimize import least_squares

from jaxsr.experiments.decimals import count_decimals, scaled_slopes, scaled_values
from jaxsr.experiments.verdicts import RECOVERED, Verdict
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.nodes import used_columns

EXACT_TOLERANCE = 1e-9
_RETURNED_TOLERANCE = 1e-6
_LARGEST_MOVE = 2.0


def judge_form(
    truth: Expression, model: Expression, X: Float[np.ndarray, "rows columns"], *, noisy: bool
) -> Verdict:
    """Judge `model` on the rows `X`; columns are matched by position, not by name.

    It must have the truth's variables, at most 1.5 times its size plus 4, and at most one decimal
    more. With its decimals refitted to the truth, none moving by more than a factor of two, it must
    agree to 1e-9. Unless it was fitted to `noisy` rows, it must also agree to 1e-6 as it is.

    Agreement is the RMS of the errors, each relative to the larger of |y| on its row and the median
    of |y|, so that neither the largest rows nor those near a zero of y decide alone.
    """
    if used_columns(model.root) != used_columns(truth.root):
        return Verdict(False, "other variables")
    if not is_about_as_short(truth, model):
        return Verdict(False, "too long")
    root = model.root
    decimals = count_decimals(root)
    if decimals > count_decimals(truth.root) + 1:
        return Verdict(False, "too many decimals")

    y = truth(X)
    scale = row_scales(y)

    def errors(factors: np.ndarray) -> np.ndarray:
        return (scaled_values(root, factors, X) - y) / scale

    with np.errstate(all="ignore"):
        returned = refitted = np.linalg.norm(errors(np.ones(decimals)))
        if not np.isfinite(returned):
            return Verdict(False, "not finite")
        if decimals and returned > EXACT_TOLERANCE:
            fit = least_squares(
                errors,
                np.ones(decimals),
                jac=lambda factors: scaled_slopes(root, factors, X) / scale[:, None],
                bounds=(1 / _LARGEST_MOVE, _LARGEST_MOVE),
                ftol=1e-12,
                xtol=1e-15,
                gtol=None,
                max_nfev=500,
            )
            refitted = np.linalg.norm(fit.fun)
    if refitted > EXACT_TOLERANCE:
        return Verdict(False, "another form")
    if not noisy and returned > _RETURNED_TOLERANCE:
        return Verdict(False, "imprecise constants")
    return RECOVERED


def is_about_as_short(truth: Expression, model: Expression) -> bool:
    return model.size <= 1.5 * truth.size + 4


def row_scales(y: Float[np.ndarray, " rows"]) -> Float[np.ndarray, " rows"]:
    """Errors divided by these have the rule's measure of agreement as their norm."""
    return np.maximum(np.abs(y), np.median(np.abs(y))) * np.sqrt(len(y))
