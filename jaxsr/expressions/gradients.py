"""A formula's derivatives by its columns, in NumPy float64."""

import numpy as np
from jaxtyping import Float

from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import Node, Number, Variable


def values_and_gradients(
    root: Node, points: Float[np.ndarray, "rows columns"]
) -> tuple[Float[np.ndarray, " rows"], Float[np.ndarray, "rows columns"]]:
    """Where the formula or a derivative is undefined, the entry is not finite."""
    with np.errstate(all="ignore"):
        values, slopes = _forward(root, points)
    gradients = np.zeros(points.shape)
    for column, slope in slopes.items():
        gradients[:, column] = slope
    return np.broadcast_to(values, len(points)), gradients


def _forward(node: Node, points: np.ndarray) -> tuple[np.ndarray, dict[int, np.ndarray | float]]:
    if isinstance(node, Variable):
        return points[:, node.column], {node.column: 1.0}
    if isinstance(node, Number):
        return np.asarray(node.value), {}
    arguments, inner = zip(*(_forward(part, points) for part in node.arguments), strict=True)
    value = nodes.apply(node, arguments, np)
    slopes: dict[int, np.ndarray | float] = {}
    for k, by_column in enumerate(inner):
        if by_column:
            outer = -1.0 if node.name == "neg" else node.operator.slopes[k](np, value, *arguments)
            for column, slope in by_column.items():
                slopes[column] = slopes.get(column, 0.0) + outer * slope
    return value, slopes
