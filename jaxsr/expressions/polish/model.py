"""A form fitted to a sample, with its description length."""

import math
from dataclasses import dataclass

import numpy as np

from jaxsr.expressions.nodes import Node
from jaxsr.expressions.polish import criterion
from jaxsr.expressions.polish.algebra import Sum
from jaxsr.expressions.polish.constants import ZERO, Constant
from jaxsr.expressions.polish.least_squares import Solution, Tape, minimise
from jaxsr.expressions.polish.limits import Limits
from jaxsr.expressions.polish.sample import Sample
from jaxsr.expressions.polish.targets import Target
from jaxsr.expressions.polish.traversal import parameters, substitute, sums
from jaxsr.expressions.polish.writing import Writer

# Forms beyond the user's limits may be passed through, but lose to any that keep them.
_BREACH_COST = 30.0
_OVERSIZE_COST = 3.0
# A noise model this many nats behind may still win once the constants are fitted under it.
_NOISE_DOUBT = 30.0
_NEAR_OVERFLOW = 1e290  # Snapping works with multiples of the constants and of their sharpness.


@dataclass(frozen=True, eq=False)
class Model:
    form: Sum
    node: Node
    sample: Sample
    target: Target
    solution: Solution
    variance: float  # of the residuals, in the target's units
    precision_cost: float
    score: float
    excess: float  # See `Review`.
    is_complete: bool
    is_permitted: bool

    @property
    def count(self) -> int:
        return len(self.solution.parameters)

    @property
    def merit(self) -> float:
        """The score without the charge for an excess, which pruning may yet remove."""
        return self.score - (_BREACH_COST + _OVERSIZE_COST * self.excess if self.excess else 0)

    @property
    def cost_per_parameter(self) -> float:
        """What a parameter more or less is likely to cost in precision."""
        return self.precision_cost / self.count if self.count else criterion.PARAMETER

    @property
    def loss(self) -> float:
        """The weighted mean loss on the sample."""
        return self.sample.loss(self.solution.values)

    @property
    def total_variance(self) -> float:
        """Of y itself, in the target's units."""
        return float(np.var(self.target.noise.transform(self.sample.y)))

    @property
    def unexplained(self) -> float:
        """The share of the target's variance that is left."""
        return self.variance / (self.total_variance + 1e-300)

    @property
    def misfit(self) -> float:
        """The part of the score that the residuals make, comparable between noise models."""
        floored = self.variance + self.target.floor
        return criterion.misfit(floored, self.sample.rows, 0) + self.target.offset


class Fitter:
    """Fits forms within the user's limits, and counts the work in rough microseconds."""

    def __init__(self, writer: Writer, limits: Limits) -> None:
        self.writer, self.limits = writer, limits
        self.work = 0

    def charge(self, operations: float, rows: int = 0) -> None:
        self.work += int(operations * (1 + rows / 1200))

    def is_writable(self, form: Sum, node: Node) -> bool:
        return self.writer.permits(node)

    def fit(self, form: Sum, sample: Sample, iterations: int = 10) -> Model | None:
        """The form with its best constants under the likelier noise, or None if not finite."""
        target = sample.likeliest_target(sample.values(form))
        model = self.fit_under(form, sample, target, iterations)
        if model is None or len(sample.targets) == 1:
            return model
        other = next(other for other in sample.targets if other is not target)
        # Errors of tens of percent may be absolute noise on the small values.
        is_doubtful = target.noise.is_relative and model.variance > 0.03 and sample.rows <= 512
        if not is_doubtful and other.cost(model.solution.values) > model.misfit + _NOISE_DOUBT:
            return model
        rival = self.fit_under(model.form, sample, other, iterations)
        return rival if rival and rival.score < model.score else model

    def fit_under(self, form: Sum, sample: Sample, target: Target, iterations: int) -> Model | None:
        start, node = parameters(form), self.writer.write(form)
        if not math.isfinite(sum(start)):
            return None
        tape = Tape(node, start, sample.columns)
        solution = minimise(tape, np.array(start), _scales(form), target, iterations)
        self.charge(20 * tape.operations)
        self.charge((tape.operations + 20) * (solution.passes if solution else 1), sample.rows)
        if solution is None:
            return None
        found = solution.parameters.tolist()
        if tuple(found) != start:
            values = [Constant(value, True) if value else ZERO for value in found]
            form = substitute(form, dict(zip(start, values, strict=True)))
            if sorted(parameters(form)) != sorted(map(abs, found)):
                # The new values changed the normal form, as a phase does by passing pi/4.
                return self.fit_under(form, sample, target, 0)
            node = self.writer.write(form)
        return self._scored(form, node, sample, target, solution)

    def _scored(
        self, form: Sum, node: Node, sample: Sample, target: Target, solution: Solution
    ) -> Model | None:
        count = len(solution.parameters)
        variance = float(solution.residual @ solution.residual) / (sample.rows - count)
        floored = variance + target.floor
        scaled = solution.triangle * solution.parameters / math.sqrt(floored)
        if not (np.abs([*scaled.flat, *solution.parameters]) < _NEAR_OVERFLOW).all():
            return None
        sharpness = np.linalg.svd(scaled, compute_uv=False) if count else np.zeros(0)
        precision = criterion.precision_cost(sharpness)
        score = criterion.misfit(floored, sample.rows, count) + target.offset
        score += criterion.structure_cost(form, sample.rows, len(sample.columns)) + precision
        node, excess, is_complete, surcharge = self.limits.review(node)
        is_permitted = not excess and is_complete and self.is_writable(form, node)
        score += surcharge + (0 if is_permitted else _BREACH_COST + _OVERSIZE_COST * excess)
        standing = excess, is_complete, is_permitted
        return Model(form, node, sample, target, solution, variance, precision, score, *standing)


def _scales(form: Sum) -> np.ndarray:
    """Which parameters multiply a fitted power or exponential."""
    scales = {
        abs(coefficient.value)
        for part in sums(form)
        for factors, coefficient in part
        if any(p.free or (a.name == "exp" and parameters(a.arguments[0])) for a, p in factors)
    }
    return np.array([value in scales for value in parameters(form)], bool)
