"""The front of the thesis method, in float64 on all the points. Its loss is the validation."""

import math
from collections.abc import Sequence

import numpy as np

from jaxsr.estimators.implicit.writer import EquationWriter
from jaxsr.estimators.thesis.tidying import is_as_good, levelled, tidied
from jaxsr.estimators.thesis.validation import validation
from jaxsr.expressions import nodes
from jaxsr.expressions.expression import Expression, column_ranges
from jaxsr.expressions.front import Entry, Front
from jaxsr.expressions.nodes import Node, Variable
from jaxsr.expressions.skeleton import tree_to_node
from jaxsr.expressions.staircase import inserted, staircase
from jaxsr.search.records import Records
from jaxsr.trees.operators import Operator

_TIDYING_ROWS = 2000
_GAIN = 1 - 1e-9  # What a longer tree's fitness must fall below, as a share of a shorter one's.


class Answers:
    def __init__(
        self,
        points: np.ndarray,
        names: Sequence[str],
        operators: tuple[Operator, ...],
        max_size: int,
        polish: bool,
    ) -> None:
        self._points, self._names, self._ranges = points, names, column_ranges(points)
        self._operators, self._max_size, self._polish = operators, max_size, polish
        self._writer = EquationWriter(
            ["add", "sub", "mul", *(operator.name for operator in operators)]
        )
        self._sample = points[np.random.default_rng(0).permutation(len(points))[:_TIDYING_ROWS]]
        self._entries: dict[Node, Entry | None] = {}

    def front(self, records: Records | None) -> Front:
        """Until a tree validates, the equations are those that hold one column at its mean."""
        trees = [] if records is None else self._improving(records)
        entries = list(filter(None, map(self._entry, trees)))
        is_bred = bool(entries)
        if not is_bred:
            entries = list(filter(None, map(self._entry, map(Variable, range(len(self._names))))))
        chosen, lowest = entries[-1], min(entry.loss for entry in entries)
        entries.sort(key=lambda entry: (entry.size, entry.loss))
        if self._polish or not is_bred:
            chosen = next(e for e in entries if is_as_good(e.loss, lowest, self._sample))
        return Front(*inserted(chosen, staircase(entries)))

    def _improving(self, records: Records) -> list[Node]:
        """The trees that are fitter than all smaller ones."""
        trees, lowest = [], math.inf
        for size, fitness in enumerate(records.loss.tolist()):
            if fitness < _GAIN * lowest:
                trees.append(tree_to_node(records.trees.take(size), self._operators))
                lowest = fitness
        return trees

    def _entry(self, tree: Node) -> Entry | None:
        if tree not in self._entries:
            root = tidied(tree, self._sample, self._writer) if self._polish else None
            if root is None or nodes.size(root) > self._max_size or not self._writer.permits(root):
                root = levelled(tree, self._points)
            loss = validation(root, self._points)
            is_fit = math.isfinite(loss) and nodes.size(root) <= self._max_size
            self._entries[tree] = (
                Entry(Expression(root, self._names, self._ranges), loss) if is_fit else None
            )
        return self._entries[tree]
