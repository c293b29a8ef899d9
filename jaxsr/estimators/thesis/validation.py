"""The validation measure of the thesis's section 5.7."""

import numpy as np
from jaxtyping import Float

from jaxsr.expressions.gradients import values_and_gradients
from jaxsr.expressions.nodes import Node

_MOST_IGNORED = 0.05


def validation(root: Node, points: Float[np.ndarray, "rows columns"]) -> float:
    """The RMS of (g - mean g)/|grad g|: about the distance to the contour of g at its mean.

    Points with no gradient are left out. The measure is infinite if over 5% are, or if g is
    undefined at any point.
    """
    return validation_of(*values_and_gradients(root, points))


def validation_of(
    values: Float[np.ndarray, " rows"], gradients: Float[np.ndarray, "rows columns"]
) -> float:
    with np.errstate(all="ignore"):
        slope = np.hypot.reduce(np.abs(gradients), axis=1)
        kept = slope != 0
        if np.mean(~kept) > _MOST_IGNORED:
            return np.inf
        distances = np.abs(values - values.mean())[kept] / slope[kept]
        measure = np.hypot.reduce(distances) / np.sqrt(len(distances))
    return float(measure) if np.isfinite(measure) and np.isfinite(slope).all() else np.inf
