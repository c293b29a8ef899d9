"""Whether a formula would go wild on the next row that lies a little beyond those seen."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import Apply, Node
from jaxsr.expressions.polish.sample import Sample

_RANK = (
    4  # A new record is taken to pass the old one by as much as that passed the row of this rank.
)
_WILD = 2.0  # In spreads of the formula's own values.
_TAME = ("add", "sub", "mul", "neg", "square", "sin", "cos", "tanh", "atan", "abs", "min", "max")


def is_brittle(root: Node, sample: Sample) -> bool:
    """Each denominator, base or argument in turn is pushed past either end of its values."""
    if sample.rows <= 2 * _RANK or not nodes.used_columns(root):
        return False
    values: dict[Node, Any] = {}
    for node in nodes.walk(root):
        values[node] = _value(node, values, sample.columns)
    probes = [
        (argument, *probe)
        for node in values
        if isinstance(node, Apply) and node.name not in _TAME
        for argument in node.arguments[node.name == "div" :]
        if np.ndim(values[argument])
        for probe in _pushes(argument, values[argument])
    ]
    if not probes:
        return False
    pushed, rows, new = zip(*probes, strict=True)
    columns = {k: sample.columns[k][list(rows)] for k in nodes.used_columns(root)}
    probed: dict[Node, Any] = {}
    for node in values:
        probed[node] = _value(node, probed, columns)
        if node in pushed:
            probed[node] = np.where([node == other for other in pushed], new, probed[node])
    whole = np.sort(values[root])
    sizes = np.sort(np.abs(sample.y))
    # Where y itself has a long tail, a far larger value is to be expected.
    tail = min(sizes[-1] / (sizes[-_RANK] + 1e-300), 1e3) ** 2
    moves = np.abs(probed[root] - values[root][list(rows)])
    return not (moves <= _WILD * tail * (whole[-1] - whole[0])).all()


def _value(node: Node, known: dict[Node, Any], columns: Any) -> Any:
    if isinstance(node, Apply):
        return nodes.apply(node, [known[argument] for argument in node.arguments], np)
    return nodes.evaluate(node, columns, np)


def _pushes(node: Node, values: np.ndarray) -> Iterator[tuple[int, float]]:
    """Rows, and the values that the node might take in rows like them."""
    has_sum = any(isinstance(n, Apply) and n.name in ("add", "sub") for n in nodes.walk(node))
    is_count = (values[:64] % 1 == 0).all()
    for sign in (1, -1):
        row = int(np.argmax(sign * values))
        end, near = values[row], sign * np.partition(sign * values, -_RANK)[-_RANK]
        if near * end >= 0 and abs(end) < abs(near) and not (has_sum or is_count):
            yield row, end * end / near  # A product of measurements only tends to zero.
        else:
            yield row, 2 * end - near
            if end * (2 * end - near) < 0:
                yield row, 0.0
