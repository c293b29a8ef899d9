"""From a start to the nearest minimum of the weighted squares, by MINPACK."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.optimize

from jaxsr.estimators.formulas.uncertainty import Rows, directions, on_plateau
from jaxsr.expressions.parametric import Curve, Parametric

_EPSILON = float(np.finfo(float).eps)
_CANCELLATION = 1e6
_UNDEFINED = 1e100  # Stands for a residual that is not finite, and turns the step back.


class Step(NamedTuple):
    """The Gauss-Newton step from some constants."""

    change: np.ndarray
    length: float  # How far it would move the weighted values.
    is_negligible: bool
    is_determined: bool


class Squares:
    """Weighted residuals, scaled to be near 1 at most."""

    def __init__(self, formula: Parametric, rows: Rows) -> None:
        self.rows, self.curve, self.linear = rows, Curve(formula, rows.X), formula.linear()
        self._scale = rows.precision / (np.abs(rows.y * rows.precision).max() or 1.0)

    def residual(self, constants: np.ndarray) -> np.ndarray:
        return (self.rows.y - self.curve.values(constants)) * self._scale

    def cost(self, constants: np.ndarray) -> float:
        """The residuals' length; infinite where the formula is undefined."""
        length = float(np.linalg.norm(self.residual(constants)))
        return length if length < _UNDEFINED and np.isfinite(constants).all() else math.inf

    @property
    def rounding(self) -> float:
        """Costs closer than this are equal."""
        return 8 * _EPSILON * math.sqrt(len(self._scale))

    def step(self, constants: np.ndarray, tolerance: float = 1e-3) -> Step:
        """It is negligible below `tolerance` standard errors, or within rounding."""
        residual, jacobian = self.residual(constants), self.curve.jacobian(constants, self._scale)
        noise = float(np.sqrt(np.mean(residual**2)))
        jacobian[on_plateau(self.curve, constants, jacobian, self._scale, noise)] = 0.0
        seen, blind, _ = directions(jacobian)
        pull = seen.T @ jacobian @ residual
        change, length = seen @ pull, float(np.linalg.norm(pull))
        terms = np.linalg.norm(np.abs(constants) @ np.abs(jacobian))
        is_negligible = length <= self.rounding + 8 * _EPSILON * terms
        if not is_negligible and length <= tolerance * noise:
            # Next to the edge of the domain slopes are steep, and so any step looks short.
            is_negligible = self.cost(constants + change) < math.inf
        if blind.size and terms > _CANCELLATION * math.sqrt(len(residual)):
            is_negligible = False  # Constants ran off together until rounding hid the way on.
        return Step(change, length, bool(is_negligible), not blind.size)

    def descend(self, start: np.ndarray, evaluations: int) -> np.ndarray:
        if self.cost(start) == math.inf:
            return start
        return _minpack(
            self.residual, lambda at: -self.curve.jacobian(at, self._scale), start, evaluations
        )

    def finish(self, constants: np.ndarray) -> np.ndarray:
        """The last digits, which a comparison of costs is too coarse to find."""
        step, highest = self.step(constants), self.cost(constants) * (1 + 1e-12) + self.rounding
        for _ in range(40):
            trial = constants + step.change
            if self.cost(trial) > highest or (following := self.step(trial)).length >= step.length:
                break
            constants, step = trial, following
            if step.length < 1e-10 * highest:
                break
        return constants

    def project(self, constants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The constants with the linear ones solved for, and their terms, orthonormalised."""
        solved = np.where(self.linear, 0.0, constants)
        if not self.linear.any():
            return solved, np.zeros((0, len(self._scale)))
        terms = self.curve.jacobian(solved, self._scale)[self.linear]
        seen = directions(terms).seen
        basis = seen.T @ terms
        solved[self.linear] = seen @ (basis @ self.residual(solved))
        return solved, basis

    def descend_projected(self, start: np.ndarray, evaluations: int) -> np.ndarray:
        """Variable projection, which reaches the minimum from much farther away."""
        others = ~self.linear

        def solve(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            constants = start.copy()
            constants[others] = some
            return self.project(constants)

        def jacobian(some: np.ndarray) -> np.ndarray:
            constants, basis = solve(some)
            slopes = self.curve.jacobian(constants, self._scale)[others]
            return slopes @ basis.T @ basis - slopes

        found = start[others]
        if others.any() and self.cost(solve(found)[0]) < math.inf:
            found = _minpack(lambda at: self.residual(solve(at)[0]), jacobian, found, evaluations)
        return solve(found)[0]


def _minpack(
    residual: Callable[[np.ndarray], np.ndarray],
    jacobian: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    evaluations: int,
) -> np.ndarray:
    def bounded(at: np.ndarray) -> np.ndarray:
        return np.fmax(np.fmin(residual(at), _UNDEFINED), -_UNDEFINED)

    limits = {"ftol": 1e-14, "xtol": 1e-15, "maxfev": evaluations}
    found = scipy.optimize.leastsq(
        bounded, start, Dfun=jacobian, col_deriv=True, full_output=True, **limits
    )[0]
    return found if np.isfinite(found).all() else start
