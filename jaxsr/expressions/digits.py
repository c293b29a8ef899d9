"""Rounding constants for display, without losing the digits that matter."""

import math

import numpy as np

from jaxsr.expressions.nodes import Node, Number, walk
from jaxsr.expressions.polish.least_squares import Tape
from jaxsr.expressions.precision import Ranges, probe_columns, variation

_ALL_DIGITS = 17
_COARSEST, _FINEST = 0.03, 1e-7  # Shares of the variation in the formula's values.
_SHARE_OF_NOISE = 0.01


def roundings(root: Node, ranges: Ranges | None, digits: int, noise: float) -> dict[float, float]:
    """A rounded value for the magnitude of each fitted constant.

    Each keeps `digits` digits, and more if the formula's values over `ranges` would otherwise move
    visibly, against their own variation or against `noise`, the size of the formula's errors.
    """
    numbers = (node for node in walk(root) if isinstance(node, Number) and not node.exact)
    magnitudes = list(dict.fromkeys(abs(n.value) for n in numbers if math.isfinite(n.value)))
    if ranges is None or not magnitudes:
        return {value: _round(value, digits) for value in magnitudes}
    with np.errstate(all="ignore"):
        leeways = _leeways(root, magnitudes, ranges, digits, noise)
    result = {}
    for value, leeway in zip(magnitudes, leeways, strict=True):
        choices = (_round(value, count) for count in range(digits, _ALL_DIGITS))
        result[value] = next((near for near in choices if abs(near - value) <= leeway), value)
    return result


def _round(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def _leeways(
    root: Node, magnitudes: list[float], ranges: Ranges, digits: int, noise: float
) -> np.ndarray:
    """How far each constant may move."""
    columns = probe_columns(root, ranges)
    tape = Tape(root, magnitudes, columns)
    values = np.atleast_1d(tape.values(np.array(magnitudes)))
    defined = np.isfinite(values)
    if not defined.any():
        return np.zeros(len(magnitudes))
    slopes = np.abs(tape.jacobian(np.ones(len(values))))[:, defined]
    spread = variation(values[defined])
    allowed = min(10.0 ** (2 - digits), _COARSEST) * spread
    if noise > 0:
        hidden = _SHARE_OF_NOISE * noise
        allowed = np.where(spread > 0, np.clip(hidden, _FINEST * spread, allowed), hidden)
    # A probe next to a pole should not decide.
    sensitivity = np.quantile(slopes / allowed, 0.98, axis=1, method="lower")
    return 1 / (sensitivity * math.sqrt(len(magnitudes)))
