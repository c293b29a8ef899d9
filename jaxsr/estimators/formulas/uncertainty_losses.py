"""The estimate of uncertainty that suits each loss."""

import math

import numpy as np
import scipy.special

from jaxsr.estimators.formulas.uncertainty import (
    Rows,
    Spread,
    directions,
    least_squares_spread,
    on_plateau,
)
from jaxsr.expressions.losses import RowLoss
from jaxsr.expressions.parametric import Curve
from jaxsr.expressions.polish.rounding import Rounding
from jaxsr.expressions.polish.targets import Target, noise_models


def estimate_spread(curve: Curve, constants: np.ndarray, rows: Rows, loss: RowLoss) -> Spread:
    values = curve.values(constants)
    if not np.isfinite(values).all():
        return Spread.none(len(constants), len(values), "the formula is not finite on every row")
    if not loss.is_squared:
        spread = _sandwich(curve, constants, rows, loss)
    elif loss.sigma is not None:
        kind = "proportional" if loss.name == "relative" else "known"
        spread = least_squares_spread(curve, constants, rows, kind)
    else:
        noises = noise_models(rows.y)[: None if loss.name == "auto" else 1]
        noise = min(noises, key=lambda n: Target(n, rows.y, rows.weights, Rounding()).cost(values))
        relative = ("relative", noise) if noise.is_relative else ("equal", None)
        spread = least_squares_spread(curve, constants, rows, *relative)
    if not np.isfinite([*spread.factor.flat, *spread.lengths, spread.noise]).all():
        return Spread.none(len(constants), len(values), "they are beyond the range of float64")
    if spread.degrees_of_freedom < 1 and spread.kind != "known":
        return spread.refused("no rows are left over to estimate the noise from")
    return spread


def _sandwich(curve: Curve, constants: np.ndarray, rows: Rows, loss: RowLoss) -> Spread:
    """Huber's estimate: the scatter of the rows' slopes, between two inverse Hessians."""
    values, weights = curve.values(constants), rows.weights / rows.weights.max()
    bends = weights * _curvatures(loss, values, len(constants))
    slopes = scatter = weights * loss.slopes(values)
    if not np.isfinite([bends, slopes]).all() or not bends.any():
        return Spread.none(len(constants), len(values), "the loss has no curvature at the fit")
    scale = np.sqrt(np.abs(bends))
    jacobian = curve.jacobian(constants)
    noise = float(np.sqrt(np.sum(slopes**2) / np.sum(scale**2)))
    jacobian[on_plateau(curve, constants, jacobian * scale, scale, noise)] = 0.0
    seen, blind, lengths = directions(jacobian * scale)
    terms = seen.T @ jacobian
    hessian = (terms * bends) @ terms.T
    if np.linalg.eigvalsh(hessian).min(initial=1) < 1e-3:
        return Spread.none(len(constants), len(values), "the loss is not convex at the fit")
    if loss.name == "logistic" and np.isin(rows.y, (0, 1)).all():
        # Its expected size, as in Fisher's information: classes that separate show no scatter.
        scatter = weights * np.sqrt(scipy.special.expit(values) * scipy.special.expit(-values))
    else:
        scatter = slopes * math.sqrt(len(values) / max(len(values) - len(terms), 1))
    meat = np.column_stack([np.linalg.qr((terms * scatter).T, mode="r").T, terms @ slopes])
    kind = "logistic" if loss.name == "logistic" else "unmodelled"
    return Spread(seen @ np.linalg.solve(hessian, meat), blind, lengths, len(values), kind)


def _curvatures(loss: RowLoss, values: np.ndarray, count: int) -> np.ndarray:
    """Each row's second derivative or, for a loss with a corner, its mean over a window."""
    if loss.name == "poisson":
        return 2 / values

    def over(reach: np.ndarray) -> np.ndarray:
        return (loss.slopes(values + reach) - loss.slopes(values - reach)) / (2 * reach)

    sigma = np.ones(len(values)) if loss.sigma is None else loss.sigma
    errors = np.abs(loss.y - values) / sigma
    typical = sigma * (np.median(errors) or errors.mean() or loss.spread)
    reach = 1e-3 * np.clip(np.abs(values), 1e-4 * typical, typical) + 1e-13 * np.abs(values)
    narrow, wide = over(reach), over(10 * reach)
    if narrow.any() and np.abs(narrow - wide).sum() < 0.2 * np.abs(narrow).sum():
        return narrow
    # Powell's kernel estimate, with a window that narrows at Hall and Sheather's rate.
    tail = max(min(np.mean(loss.y > values), np.mean(loss.y < values)), 1 / len(values))
    share = min(2 * (4 * tail**2 / len(values)) ** (1 / 3) + count / len(values), 1.0)
    return over(sigma * np.quantile(errors, share) + reach)
