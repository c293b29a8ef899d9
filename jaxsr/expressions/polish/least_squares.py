"""Levenberg-Marquardt in float64 on the constants of one formula."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import Apply, Node, Number
from jaxsr.expressions.polish.targets import LossTarget, Target


class Tape:
    """A formula as a function of its parameters, with all that is fixed computed once."""

    def __init__(self, root: Node, parameters: Sequence[float], columns: list[np.ndarray]) -> None:
        self._index = {magnitude: k for k, magnitude in enumerate(parameters)}
        self._columns = columns
        self._values: list[Any] = []
        self._varies: list[bool] = []
        self._leaves: list[tuple[int, int, float]] = []
        self._steps: list[tuple[int, Apply, list[int]]] = []
        self._record(root)
        self.operations = len(self._values)

    def _record(self, node: Node) -> int:
        value: Any = None
        if isinstance(node, Apply):
            slots = [self._record(argument) for argument in node.arguments]
            if any(self._varies[slot] for slot in slots):
                self._steps.append((len(self._values), node, slots))
            else:
                value = nodes.apply(node, [self._values[slot] for slot in slots], np)
        elif not isinstance(node, Number):
            value = self._columns[node.column]
        elif not node.exact and abs(node.value) in self._index:
            sign = math.copysign(1.0, node.value)
            self._leaves.append((len(self._values), self._index[abs(node.value)], sign))
        else:
            value = np.float64(node.value)
        self._values.append(value)
        self._varies.append(value is None)
        return len(self._values) - 1

    def values(self, parameters: np.ndarray) -> np.ndarray:
        values = self._values
        for slot, k, sign in self._leaves:
            values[slot] = sign * parameters[k]
        for slot, node, slots in self._steps:
            values[slot] = nodes.apply(node, [values[s] for s in slots], np)
        return values[-1]

    def jacobian(self, seed: np.ndarray) -> np.ndarray:
        """The derivatives at the last `values`, times `seed`; one row for each parameter."""
        values, adjoints = self._values, {len(self._values) - 1: seed}
        for slot, node, slots in reversed(self._steps):
            adjoint, arguments = adjoints.pop(slot), [values[s] for s in slots]
            for k, child in enumerate(slots):
                if node.name == "neg":
                    adjoints[child] = -adjoint
                elif self._varies[child]:
                    slope = node.operator.slopes[k](np, values[slot], *arguments)
                    adjoints[child] = adjoint * slope
        jacobian = np.zeros((len(self._index), len(seed)))
        for slot, k, sign in self._leaves:
            jacobian[k] += sign * adjoints[slot]
        if not math.isfinite(jacobian.sum()):
            jacobian[~np.isfinite(jacobian)] = 0.0
        return jacobian


class Solution(NamedTuple):
    parameters: np.ndarray
    values: np.ndarray
    residual: np.ndarray
    jacobian: np.ndarray
    triangle: np.ndarray  # R of the Jacobian's QR decomposition
    passes: int


def minimise(
    tape: Tape, start: np.ndarray, scales: np.ndarray, target: Target, iterations: int
) -> Solution | None:
    """The best parameters near `start`, or None if the formula is not finite there.

    `scales` marks parameters that multiply something exponential in another parameter. Their
    valleys are straight in the logarithm, so steps are tried there first.
    """
    if not isinstance(target, LossTarget):
        return _least_squares(tape, start, scales, target, iterations)
    parameters, values, passes = start, tape.values(start), 0
    loss, idle = target.total(values), 0
    for turn in range(2 * iterations if len(start) and math.isfinite(loss) else 0):
        stand_in = target.stand_in(values, blur=max(0.3 * 0.6**turn, 1e-4))
        if (aim := _least_squares(tape, parameters, scales, stand_in, 1)) is None:
            break
        step, before, origin = aim.parameters - parameters, loss, parameters
        passes += aim.passes + 8
        # Reweighted steps fall short on a robust loss, and may overshoot on any other.
        for lengths in ((1, 2, 4, 8), (0.4, 0.1)):
            for length in lengths if loss == before else ():
                trial_values = tape.values(origin + length * step)
                if (trial_loss := target.total(trial_values)) < loss:
                    parameters, values, loss = origin + length * step, trial_values, trial_loss
                elif length >= 1:
                    break
        idle = idle + 1 if before - loss <= 1e-7 * abs(loss) else 0
        if idle > 3 * target.loss.shape.is_robust:
            break
    solution = _least_squares(tape, parameters, scales, target, 0)
    return solution and solution._replace(passes=solution.passes + passes)


def _least_squares(
    tape: Tape, start: np.ndarray, scales: np.ndarray, target: Target, iterations: int
) -> Solution | None:
    parameters, values = start, tape.values(start)
    residual = target.residual(values)
    loss, rows, count = float(residual @ residual), len(residual), len(start)
    if not math.isfinite(loss) or count >= rows:
        return None
    if not count:
        return Solution(start, values, residual, np.zeros((0, rows)), np.zeros((0, 0)), 1)
    damping, passes, slow_steps = 1e-10, 1, 0
    for iteration in range(iterations + 1):
        jacobian = tape.jacobian(target.slope(values))
        packed = np.linalg.qr(np.vstack([jacobian, residual]).T, mode="r")
        triangle, gradient = packed[:count, :count], packed[:count, count]
        passes += 3
        if not np.isfinite(packed).all():
            return None
        if iteration == iterations or slow_steps == 2:
            break
        norms = np.abs(triangle).max(axis=0) + 1e-300
        left, singular, right = np.linalg.svd(triangle / norms)
        pull = (gradient @ left) * (singular > 1e-11)
        # Stop when a full step would gain a negligible fraction of a nat.
        if pull @ pull < 1e-3 * loss / rows + 1e-9 * rows * target.least_variance:
            break
        for attempt in range(8):
            step = (pull * singular / (singular**2 + damping**2)) @ right / norms
            trial = parameters + step
            if attempt % 2 == 0 and scales.any():
                trial = np.where(scales, parameters * np.exp(step / parameters), trial)
            trial_values = tape.values(trial)
            trial_residual = target.residual(trial_values)
            trial_loss = float(trial_residual @ trial_residual)
            passes += 1
            if trial_loss < loss:
                break
            if attempt % 2 == 1 or not scales.any():
                damping = max(4 * damping, 0.5 * float(singular[singular > 1e-11].min(initial=1)))
                damping *= 2.0 ** (attempt - 1) if attempt > 1 else 1.0
        else:
            break
        slow_steps = slow_steps + 1 if trial_loss > loss * (1 - min(0.3 / rows, 1e-3)) else 0
        parameters, values, residual, loss = trial, trial_values, trial_residual, trial_loss
        damping /= 5
    return Solution(parameters, values, residual, jacobian, triangle, passes)
