"""The constants that minimise a loss other than the squared error: least squares, then BFGS."""

import math
from collections.abc import Callable

import numpy as np

from jaxsr.estimators.formulas.descent import Squares
from jaxsr.estimators.formulas.starts import least_squares
from jaxsr.estimators.formulas.uncertainty import Rows, directions
from jaxsr.expressions.losses import RowLoss
from jaxsr.expressions.parametric import Curve, Parametric

_RESTARTS, _STEPS, _TRIALS = 4, 300, 60


class Objective:
    def __init__(self, formula: Parametric, rows: Rows, loss: RowLoss) -> None:
        self._formula, self._rows, self._loss = formula, rows, loss
        self._curve = Curve(formula, rows.X)

    def cost(self, constants: np.ndarray) -> float:
        total = float(self._rows.weights @ self._loss.values(self._curve.values(constants)))
        return total if math.isfinite(total) else math.inf

    def squares(self, constants: np.ndarray) -> Squares:
        """Least squares with the same slope as the loss has at `constants`."""
        if self._loss.is_squared:
            return Squares(self._formula, self._rows)
        y, weights = self._loss.working(self._curve.values(constants))
        return Squares(self._formula, Rows(self._rows.X, y, weights * self._rows.weights))

    def minimise(self, start: np.ndarray) -> np.ndarray:
        if self._loss.is_squared:
            return least_squares(self._formula, self._rows, start)
        starts = [] if np.isnan(start).any() else [start]
        starts += [
            least_squares(self._formula, self._rows._replace(y=y), start) for y in self._aims()
        ]
        found = [self._descend(constants) for constants in starts]
        lowest = min(map(self.cost, found))
        return next(c for c in found if self.cost(c) <= lowest + 1e-7 * abs(lowest))

    def _aims(self) -> list[np.ndarray]:
        """What to fit by least squares for a start. The second is safer from outliers and edges."""
        y, shape = self._rows.y, self._loss.shape
        if shape.curvature is not None:
            y = self._loss.working(np.full(len(y), y.mean()))[0]
        return [y, y.clip(*np.quantile(y, [0.1, 0.9])) if shape.is_robust else (y + y.mean()) / 2]

    def _gradient(self, constants: np.ndarray) -> np.ndarray:
        slopes = self._rows.weights * self._loss.slopes(self._curve.values(constants))
        return self._curve.jacobian(constants, slopes).sum(axis=1)

    def _descend(self, constants: np.ndarray) -> np.ndarray:
        for _ in range(_RESTARTS):
            if (before := self.cost(constants)) == math.inf:
                break
            scale = math.sqrt(2) * self.squares(constants).rows.precision
            axes = directions(self._curve.jacobian(constants, scale)).seen
            constants = _bfgs(self.cost, self._gradient, constants, axes)
            if before - self.cost(constants) <= 1e-12 * abs(before):
                break
        return constants


def _bfgs(
    cost: Callable[[np.ndarray], float],
    gradient: Callable[[np.ndarray], np.ndarray],
    point: np.ndarray,
    axes: np.ndarray,
) -> np.ndarray:
    """Along `axes`, in which the Hessian is about 1.

    The line search asks only for Wolfe's weak conditions. SciPy's asks for the strong ones, and
    so stops at the first corner of a loss such as the absolute error.
    """
    inverse = identity = np.eye(axes.shape[1])
    value, slopes = cost(point), gradient(point) @ axes
    for _ in range(_STEPS):
        step = -inverse @ slopes
        low, length, high, descent = 0.0, 1.0, math.inf, slopes @ step
        for _ in range(_TRIALS):
            trial = point + axes @ step * length
            if not (trial_value := cost(trial)) < value + 1e-4 * length * min(descent, 0):
                high = length
            elif (trial_slopes := gradient(trial) @ axes) @ step <= 0.9 * descent:
                low = length
            else:
                break
            length = min(2 * length, (low + high) / 2)
        else:
            return point + axes @ step * low if low else point
        moved, change = step * length, trial_slopes - slopes
        turn = identity - np.outer(moved, change) / (moved @ change)
        inverse = turn @ inverse @ turn.T + np.outer(moved, moved) / (moved @ change)
        point, value, slopes = trial, trial_value, trial_slopes
    return point
