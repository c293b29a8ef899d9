"""All the user's rows: the samples drawn from them, and the figures that need every row."""

import math
from collections.abc import Iterator

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.expression import column_ranges
from jaxsr.expressions.losses import RowLoss
from jaxsr.expressions.nodes import Node
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import VARIABLE, Atom
from jaxsr.expressions.polish.rounding import FLOAT64_ERROR, Rounding, detect_rounding
from jaxsr.expressions.polish.sample import Sample
from jaxsr.expressions.polish.targets import Noise, make_targets, noise_models
from jaxsr.search.pool import round_origins

_SMALL_ROWS, _LARGE_ROWS, _CHUNK_ROWS = 256, 8192, 32768
_ROUNDING_ROWS = 500_000
# Inputs with fewer digits than this are settings, such as 0.1, 0.2, ..., and so are exact.
_ROUNDED_INPUT = 1e-4
# Beyond this share of y's spread, rounding is noise, and fitting to it confirms nothing.
_COARSEST_ROUNDING = 1e-3


def _extreme_rows(X: np.ndarray) -> np.ndarray:
    """The rows that hold each column's lowest and highest value."""

    def among(block: np.ndarray) -> np.ndarray:
        return np.concatenate([block.argmin(axis=0), block.argmax(axis=0)])

    starts = range(0, len(X), _CHUNK_ROWS)
    rows = np.concatenate([start + among(X[start : start + _CHUNK_ROWS]) for start in starts])
    rows = np.unique(rows)
    return np.unique(rows[among(X[rows])])


class Table:
    def __init__(self, X: np.ndarray, row_loss: RowLoss, weights: np.ndarray | None) -> None:
        self._X, self._row_loss, self._weights = X, row_loss, weights
        y = row_loss.y
        self.rows = len(y)
        extremes = _extreme_rows(X)
        self.ranges = column_ranges(X[extremes])
        self.positive = [low >= 0 for low, _ in self.ranges]
        origins = round_origins(*np.array(self.ranges).T).tolist()
        self.variables = [
            algebra.lone(Atom(VARIABLE, (), k, self.positive[k] and not origin, origin))
            for k, origin in enumerate(origins)
        ]
        order = np.random.default_rng(0).choice(len(y), min(len(y), _LARGE_ROWS), replace=False)
        # A formula that is undefined somewhere is most often so at the end of a column's range.
        order = np.concatenate([order, extremes[~np.isin(extremes, order)]])
        self._rounding = detect_rounding(y[order])
        noises = noise_models(y[order])

        def sample(rows: np.ndarray) -> Sample:
            shares = np.ones(len(rows)) if weights is None else weights[rows] / weights[rows].max()
            loss = row_loss.take(rows)
            return Sample(X[rows], shares, loss, make_targets(loss, shares, noises, self._rounding))

        self.large = sample(order)
        self.small = sample(order[:_SMALL_ROWS]) if len(y) > 2 * _SMALL_ROWS else self.large
        self._input_roundings: dict[int, Rounding] = {}
        # Losses closer than this are equal, but for float64's own error.
        small = self.small
        ideal = small.row_loss.ideal
        rise = small.loss(ideal + FLOAT64_ERROR * noises[0].unit) - small.loss(ideal)
        self.loss_floor = abs(rise) if math.isfinite(rise) else 0.0

    def _chunks(self, stride: int = 1) -> Iterator[tuple[list[np.ndarray], RowLoss, np.ndarray]]:
        for start in range(0, self.rows, stride * _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            loss = self._row_loss.take(rows)
            weights = np.ones(len(loss.y)) if self._weights is None else self._weights[rows]
            yield list(self._X[rows].T), loss, weights

    def loss(self, node: Node) -> float:
        """The weighted mean loss; NaN if the formula is not finite on some row."""
        total = weight = 0.0
        for columns, loss, weights in self._chunks():
            values = nodes.evaluate(node, columns, np)
            if not np.isfinite(values).all():
                return math.nan
            total, weight = total + weights @ loss.values(values), weight + weights.sum()
        return float(total / weight)

    def _input_rounding(self, column: int) -> Rounding:
        if column not in self._input_roundings:
            values = self.large.columns[column]
            rounding = detect_rounding(values)
            is_fine = rounding.error(values).mean() < _ROUNDED_INPUT * np.abs(values).mean()
            is_count = rounding.step >= 1
            self._input_roundings[column] = rounding if is_fine and not is_count else Rounding()
        return self._input_roundings[column]

    def _allowance(self, node: Node, columns: list[np.ndarray], y: np.ndarray) -> np.ndarray:
        """The error that rounding, of y and of the inputs, explains in each row."""
        allowance = self._rounding.error(y)
        if allowance.mean() > _COARSEST_ROUNDING * self.large.y.std():
            allowance = np.zeros(len(y))
        values = nodes.evaluate(node, columns, np)
        for k in nodes.used_columns(node):
            error = self._input_rounding(k).error(columns[k]) + 1e-15 * np.abs(columns[k])
            moved = [*columns[:k], columns[k] + error, *columns[k + 1 :]]
            allowance = allowance + np.nan_to_num(np.abs(nodes.evaluate(node, moved, np) - values))
        return allowance

    def fits_to_rounding(self, node: Node, noise: Noise, everywhere: bool) -> bool:
        """Whether rounding explains the errors, on the small sample or on up to 500,000 rows."""
        small = self.small
        stride = 1 + self.rows // _ROUNDING_ROWS
        chunks = (
            self._chunks(stride) if everywhere else [(small.columns, small.row_loss, small.weights)]
        )
        error = allowed = 0.0
        for columns, loss, weights in chunks:
            y = loss.y
            allowance = self._allowance(node, columns, y) + FLOAT64_ERROR * np.hypot(y, noise.unit)
            slope = noise.slope(y)
            error += weights @ ((y - nodes.evaluate(node, columns, np)) * slope) ** 2
            allowed += weights @ (allowance * slope) ** 2
        return bool(error <= allowed) and self._row_loss.is_distance
