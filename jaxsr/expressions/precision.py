"""Whether a formula survives float32, judged from the ranges it was fitted on."""

from collections.abc import Sequence

import numpy as np

from jaxsr.expressions.nodes import Node, Number, Variable, apply, evaluate, used_columns, walk

Ranges = tuple[tuple[float, float], ...]

_LARGEST = float(np.finfo(np.float32).max)
_SMALLEST = float(np.finfo(np.float32).tiny)
_EPSILON = float(np.finfo(np.float32).eps)
_TOLERANCE = 1e-3  # of the variation in a column, or in the formula's values
_PROBES = 128


def float32_hazard(root: Node, names: Sequence[str], ranges: Ranges | None) -> str | None:
    """Why float32 would give wrong values, or None. Without ranges only constants are judged."""
    for node in walk(root):
        if isinstance(node, Number) and (0 < abs(node.value) < _SMALLEST or _overflows(node.value)):
            return f"the constant {node.value:.3g} is outside its range"
    if ranges is None:
        return None
    used = used_columns(root)
    for column in used:
        low, high = ranges[column]
        magnitude = max(abs(low), abs(high))
        if magnitude and not _SMALLEST**0.5 < magnitude < _LARGEST**0.5:
            return f"products of column {names[column]!r} (about {magnitude:.3g}) leave its range"
        if 0 < (high - low) * _TOLERANCE < magnitude * _EPSILON:
            return f"it cannot resolve column {names[column]!r} ({low!r} to {high!r})"
    if used and _share_of_wrong_values(root, ranges) > 0.1:
        return "over the fitted ranges, its intermediate values overflow, vanish or cancel"
    return None


def _overflows(value: float) -> bool:
    return _LARGEST < abs(value) < np.inf


def probe_columns(root: Node, ranges: Ranges) -> list[np.ndarray]:
    """Random rows within the ranges, the same on every call. Unused columns are empty."""
    generator = np.random.default_rng(0)
    columns = [np.empty(0)] * len(ranges)
    for column in used_columns(root):
        (low, high), share = ranges[column], generator.random(_PROBES)
        columns[column] = np.clip(low * (1 - share) + high * share, low, high)
    return columns


def variation(values: np.ndarray) -> np.ndarray:
    """For each value, the size against which an error in it is judged."""
    deviation = np.abs(values - np.median(values))
    return deviation + (np.median(deviation) or np.mean(deviation))


def _share_of_wrong_values(root: Node, ranges: Ranges) -> float:
    columns = probe_columns(root, ranges)
    with np.errstate(all="ignore"):
        double, single = evaluate(root, columns, np), _in_float32(root, columns)
        defined = np.isfinite(double)
        if not defined.any():
            return 0.0
        double, single = double[defined], single[defined]
        allowed = _TOLERANCE * variation(double) + 8 * _EPSILON * np.abs(double)
        return float(np.mean(~(np.abs(single - double) <= allowed)))


def _in_float32(node: Node, columns: Sequence[np.ndarray]) -> np.ndarray:
    """Evaluate as XLA does, which rounds subnormal numbers to zero."""
    if isinstance(node, Variable):
        return columns[node.column].astype(np.float32)
    if isinstance(node, Number):
        return np.asarray(node.value, np.float32)
    value = apply(node, [_in_float32(argument, columns) for argument in node.arguments], np)
    return np.where(np.abs(value) < _SMALLEST, np.float32(0), value)
