"""The front of a search whose losses came from the user, so that nothing can be refitted."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Entry, Front
from jaxsr.expressions.nodes import Node
from jaxsr.expressions.polish.criterion import PARAMETER
from jaxsr.expressions.polish.limits import Limits
from jaxsr.expressions.polish.model import Fitter
from jaxsr.expressions.polish.rewriting import shorter_forms
from jaxsr.expressions.polish.traversal import read
from jaxsr.expressions.polish.writing import Writer
from jaxsr.expressions.skeleton import split, tree_to_node
from jaxsr.expressions.staircase import staircase
from jaxsr.fitting.heads import EXACT
from jaxsr.search.asking import LOWEST
from jaxsr.trees.operators import Operator
from jaxsr.trees.tensors import Trees

_REWRITES = 3


class Tidier:
    """Writes a tree in its shortest equal form within the limits."""

    def __init__(self, operators: Sequence[Operator], names: Sequence[str], limits: Limits) -> None:
        self._operators, self._names = operators, names
        self._fitter = Fitter(Writer(operator.name for operator in operators), limits)

    def expression(self, tree: Trees) -> Expression | None:
        root = tree_to_node(tree, self._operators)
        with np.errstate(all="ignore"):
            form = read(root, [False] * len(self._names))
            forms = [*shorter_forms(form, PARAMETER, self._fitter, _REWRITES), form]
            written = [*map(self._fitter.writer.write, forms), root]
        shortest = min(filter(self._is_allowed, written), key=nodes.size, default=None)
        if shortest is None:
            return None
        return jax.tree.map(_seven_digits, Expression(shortest, self._names))

    def _is_allowed(self, node: Node) -> bool:
        review = self._fitter.limits.review(node)
        is_finite = all(abs(constant) < 1e38 for constant in split(node)[1])
        is_within = review.is_complete and not review.excess
        return is_finite and is_within and self._fitter.writer.permits(node)


def told_front(tidier: Tidier, hall: Any, scale: float, parsimony: float) -> Front:
    """From a `Hall` of NumPy arrays, whose scores are the logarithms of shares of `scale`."""
    found = []
    for place in map(tuple, np.argwhere(np.isfinite(hall.score))):
        if expression := tidier.expression(hall.trees.take(place)):
            share = math.exp(hall.score[place])
            found.append(Entry(expression, scale * share * (share > 2 * LOWEST)))

    # Gains below float32's rounding, or of a thousandth, belong to a formula in disguise.
    found.sort(key=lambda entry: entry.loss)
    entries = staircase(found, is_gain=lambda new, old: max(new, EXACT * scale) < 0.999 * old)
    if not entries:
        raise ValueError("No formula within the limits has been told a finite loss.")
    merits = [max(e.loss, EXACT * scale) / (1 - parsimony) ** e.size for e in entries]
    return Front(entries, int(np.argmin(merits)))


def _seven_digits(constant: float) -> float:
    return float(f"{constant:.7g}")
