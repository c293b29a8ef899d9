"""The front of a search whose losses came from the user, so that nothing can be refitted."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Entry, Front
from jaxsr.expressions.nodes import Node, Number, Variable
from jaxsr.expressions.polish.traversal import read
from jaxsr.expressions.polish.writing import Writer
from jaxsr.expressions.skeleton import join, split
from jaxsr.fitting.heads import EXACT
from jaxsr.search.asking import LOWEST
from jaxsr.search.settings import Settings
from jaxsr.trees.operators import Operator
from jaxsr.trees.tensors import Trees, to_postfix


def tree_to_node(tree: Trees, operators: Sequence[Operator]) -> Node:
    def part(token: str | int | float) -> Node | str:
        if isinstance(token, str):
            return token
        return Number(token) if isinstance(token, float) else Variable(token)

    return join(map(part, to_postfix(tree, operators)), ())


def told_front(
    settings: Settings, names: tuple[str, ...], hall: Any, scale: float, parsimony: float
) -> Front:
    """From a `Hall` of NumPy arrays, whose scores are the logarithms of shares of `scale`."""
    operators, found = settings.engine.operators, []
    for place in map(tuple, np.argwhere(np.isfinite(hall.score))):
        share = math.exp(hall.score[place])
        forms = _forms(tree_to_node(hall.trees.take(place), operators), operators, len(names))
        if forms := [form for form in forms if nodes.size(form) <= settings.max_size]:
            expression = jax.tree.map(_seven_digits, Expression(min(forms, key=nodes.size), names))
            found.append(Entry(expression, scale * share * (share > 2 * LOWEST)))

    entries: list[Entry] = []
    for entry in sorted(found, key=lambda entry: (entry.size, entry.loss)):
        # Gains below float32's rounding, or of a thousandth, belong to a formula in disguise.
        if not entries or max(entry.loss, EXACT * scale) < 0.999 * entries[-1].loss:
            entries.append(entry)
    if not entries:
        raise ValueError("No formula within the limits has been told a finite loss.")
    merits = [max(e.loss, EXACT * scale) / (1 - parsimony) ** e.size for e in entries]
    return Front(entries, int(np.argmin(merits)))


def _forms(root: Node, operators: Sequence[Operator], columns: int) -> list[Node]:
    """The formula with like terms merged and constants folded, if it can be, and as it is."""
    writer = Writer(operator.name for operator in operators)
    with np.errstate(all="ignore"):
        tidy = writer.write(read(root, [False] * columns))
    is_usable = writer.permits(tidy) and all(abs(constant) < 1e38 for constant in split(tidy)[1])
    return [tidy, root] if is_usable else [root]


def _seven_digits(constant: float) -> float:
    return float(f"{constant:.7g}")
