"""Generational GP's answers in float64: each tree as it was bred, with a scale and an offset."""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.expression import Expression, column_ranges
from jaxsr.expressions.front import Entry, Front
from jaxsr.expressions.nodes import Node, Number, call
from jaxsr.expressions.staircase import staircase

HEAD_SIZE = 4  # The symbols that `a*tree + b` adds.

_FEWEST_ROWS_TO_SPLIT = 12
_ROUNDING = 1e-13  # Of y's size.


def validation_rows(rows: int) -> np.ndarray:
    """A mask of the third of the rows that choose among trees, and that no tree is fitted on."""
    held = rows // 3 if rows >= _FEWEST_ROWS_TO_SPLIT else 0
    return np.random.default_rng(0).permutation(rows) < held


class _Model(NamedTuple):
    size: int
    entry: Entry
    # In units of y's size, so that they neither overflow nor vanish.
    error: float
    validation_error: float


class ScaledTrees:
    """Keeps the best formula of each size. The first is the mean."""

    def __init__(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None, names: Sequence[str]
    ) -> None:
        self.columns = list(np.ascontiguousarray(X.T))
        self._y, self._names, self._ranges = y, names, column_ranges(X)
        self.unit = float(np.abs(y).max()) or 1.0
        self.weights = np.ones(len(y)) if weights is None else weights / weights.max()
        held = validation_rows(len(y))
        self.training = np.flatnonzero(~held)
        self._all, self._training = _shares(self.weights), _shares(self.weights * ~held)
        self._validation = _shares(self.weights * held) if held.any() else self._all
        self._models: dict[int, _Model] = {}
        self._gained: dict[Node, bool] = {}
        self._admit(Number(float(y[0] + self._all @ (y - y[0]))))

    @property
    def exact(self) -> bool:
        return any(model.error <= _ROUNDING**2 for model in self._models.values())

    def copy(self) -> "ScaledTrees":
        other = copy.copy(self)
        other._models, other._gained = dict(self._models), dict(self._gained)
        return other

    def add(self, tree: Node) -> bool:
        """Fit the tree's scale and offset on the training rows. False if it brings no gain."""
        if tree not in self._gained:
            root = self._scaled(tree)
            self._gained[tree] = root is not None and self._admit(root)
        return self._gained[tree]

    def _scaled(self, tree: Node) -> Node | None:
        with np.errstate(all="ignore"):
            values = nodes.evaluate(tree, self.columns, np)
            size, mean = np.abs(values).max(), self._training @ values
            spread, y_mean = (values - mean) / size, self._training @ self._y
            variance = self._training @ spread**2
            if not variance > _ROUNDING**2:
                return None
            scale = self._training @ (spread * (self._y - y_mean)) / variance / size
            offset = y_mean - scale * mean
        return call("add", call("mul", Number(scale), tree), Number(offset))

    def front(self) -> Front:
        """Losses are over all rows. The chosen formula has the lowest on the validation rows."""
        kept = staircase(self._models.values(), lambda model: model.error, _is_gain)
        chosen = 0
        for index, model in enumerate(kept):
            if _is_gain(model.validation_error, kept[chosen].validation_error):
                chosen = index
        return Front([model.entry for model in kept], chosen)

    def _admit(self, root: Node) -> bool:
        with np.errstate(all="ignore"):
            squares = ((nodes.evaluate(root, self.columns, np) - self._y) / self.unit) ** 2
            error, validation_error = float(self._all @ squares), float(self._validation @ squares)
        size, loss = nodes.size(root), error * self.unit * self.unit
        error, validation_error = max(error, _ROUNDING**2), max(validation_error, _ROUNDING**2)
        rivals = (model.error for length, model in self._models.items() if length <= size)
        if not _is_gain(error, min(rivals, default=math.inf)):
            return False
        entry = Entry(Expression(root, self._names, self._ranges), loss)
        self._models[size] = _Model(size, entry, error, validation_error)
        return True


def _is_gain(error: float, over: float) -> bool:
    return error < (1 - 1e-9) * over


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum()
