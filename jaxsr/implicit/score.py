"""The score: first-order distance to the zero set, trusted only where the gradient predicts a step.

Plain first-order distance, |g| / |grad g|, is won by functions such as sin(1e6*x), whose zeros
are everywhere, and by g**2, which halves it. Both are far from linear over a short step.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from jaxsr.implicit.cloud import Cloud

FARTHEST = 0.4  # No point counts as farther than this.
LEAST_LINEARITY = 0.6
EXACT = 1e-10  # Distances below this are rounding.
OUTLIER_DISTANCE = 0.7  # A point of which an equation says nothing is as unlikely as one this far.

_MOST_OUTLIERS = 0.12
# Where gradients are nearer than this to those of earlier equations, it is one of them again.
_LEAST_ANGLE = 0.1
_FLOAT = np.finfo(np.float64)


class Jet(NamedTuple):
    """Functions on the rows of a cloud. Any leading axes run over the functions."""

    values: np.ndarray  # (..., rows)
    gradient: np.ndarray  # (..., columns, rows)
    secant: np.ndarray  # (..., rows) The slope of the chord to the stepped point.
    magnitude: np.ndarray  # (..., rows) Times the machine's epsilon, it bounds rounding.


class Misfit(NamedTuple):
    distance: np.ndarray  # The mean over the rows that are not outliers.
    outliers: np.ndarray  # Their share.
    cut: np.ndarray  # The greatest distance of the other rows.
    overall: np.ndarray  # The distance at which all rows would be as likely as these are.


def length(vectors: np.ndarray) -> np.ndarray:
    squares = np.einsum("...jr,...jr->...r", vectors, vectors)
    is_safe = 1e-200 < np.fmax.reduce(squares, None, initial=0) < 1e200
    return np.sqrt(squares) if is_safe else np.hypot.reduce(vectors, -2)


def distances(cloud: Cloud, jet: Jet) -> np.ndarray:
    """From each row to the zero set. A value lost to rounding or underflow is not a zero."""
    steepness = length(cloud.tangential(jet.gradient)) + 1e-3 * np.fmax(np.abs(jet.secant), 0)
    far = (np.abs(jet.values) + _FLOAT.eps * jet.magnitude + _FLOAT.tiny) / steepness
    return np.where(np.isfinite(steepness), np.fmin(far, FARTHEST), FARTHEST)


def linearity(cloud: Cloud, jet: Jet) -> np.ndarray:
    """1 for a plane, and 0 for a function that cannot be trusted or repeats earlier equations."""
    steepness = length(cloud.tangential(jet.gradient))
    slope = np.einsum("...jr,jr->...r", jet.gradient, cloud.directions)
    share = 1 - np.fmin(np.abs(jet.secant - slope) / steepness, 1).mean(-1)
    is_new = (steepness > _LEAST_ANGLE * length(jet.gradient)).mean(-1) > 0.5
    return np.where(is_new & (share > LEAST_LINEARITY), share, 0.0)


def misfit(distance: np.ndarray, parameters: int, levels: int = 0) -> Misfit:
    """Sets aside as many of the farthest rows as makes the whole likeliest.

    Distances are raised for what the `parameters`, and the `levels` of groups, have absorbed.
    """
    rows = distance.shape[-1]
    most = int(_MOST_OUTLIERS * max(rows - 2 * parameters - 2, 0))
    kept = np.arange(rows - most, rows + 1)
    ordered, absorbed = np.sort(distance, -1), np.sqrt(1 - levels / (rows + 1))
    means = np.maximum(
        ordered.cumsum(-1)[..., kept - 1] / (absorbed * np.maximum(kept - parameters, 1)), EXACT
    )
    share = 1 - kept / rows
    costs = (1 - share) * np.log(means) + share * np.log(OUTLIER_DISTANCE) + surprise(share)
    best = costs.argmin(-1)
    mean, cut = (
        np.take_along_axis(table, best[..., None], -1)[..., 0]
        for table in (means, ordered[..., kept - 1])
    )
    return Misfit(mean, share[best], cut, np.exp(costs.min(-1)))


def surprise(share: np.ndarray | float) -> np.ndarray:
    """The nats a row that it takes to say which rows are outliers."""
    return entr(share) + entr(1 - share)
