"""Fits an equation's constants by distance, so that the polish of explicit formulas serves it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from jaxsr.expressions.gradients import values_and_gradients
from jaxsr.expressions.losses import bind_loss
from jaxsr.expressions.nodes import Apply, Node, Number
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import Sum
from jaxsr.expressions.polish.constants import ZERO, Constant
from jaxsr.expressions.polish.least_squares import Tape, minimise
from jaxsr.expressions.polish.limits import Limits
from jaxsr.expressions.polish.model import Fitter, Model
from jaxsr.expressions.polish.rounding import Rounding
from jaxsr.expressions.polish.sample import Sample
from jaxsr.expressions.polish.targets import Noise, Target
from jaxsr.expressions.polish.traversal import parameters, substitute
from jaxsr.expressions.polish.writing import Writer
from jaxsr.implicit.cloud import Cloud
from jaxsr.implicit.score import length


class _Distances:
    """In place of a `Tape`: signed first-order distances as a function of the parameters."""

    def __init__(self, node: Node, names: tuple[float, ...], cloud: Cloud) -> None:
        self._node, self._names, self._cloud = node, names, cloud

    def values(self, parameters: np.ndarray) -> np.ndarray:
        cloud, self._parameters = self._cloud, parameters
        node = _with_values(self._node, dict(zip(self._names, parameters.tolist(), strict=True)))
        values, gradients = values_and_gradients(node, cloud.points.T)
        along = cloud.tangential(gradients.T * cloud.scales[:, None])
        steepness = length(along)
        self.steepness = np.hypot(steepness, 1e-3 * np.median(steepness))
        distances = self.about_levels(values, self.steepness)
        self._feet = cloud.points - cloud.scales[:, None] * along * (distances / self.steepness)
        return distances

    def jacobian(self, seed: np.ndarray) -> np.ndarray:
        """A value's derivative at the nearest point of the surface is that of the distance.

        So the change of the denominator is accounted for, with no second derivatives.
        """
        tape = Tape(self._node, self._names, list(self._feet))
        tape.values(self._parameters)
        return self.about_levels(tape.jacobian(seed), self.steepness)

    def about_levels(self, values: np.ndarray, steepness: np.ndarray) -> np.ndarray:
        if self._cloud.groups is not None:
            values = values - self._cloud.means(values, (steepness.min() / steepness) ** 2)
        return values / steepness


class _Frozen(Target):
    """Distances under one equation's gradient, by which the pruning prices forms near it."""

    def __init__(self, plain: Target, distances: _Distances, steepness: np.ndarray) -> None:
        vars(self).update(vars(plain))
        self._distances, self._steepness = distances, steepness

    def residual(self, values: np.ndarray) -> np.ndarray:
        return -self._distances.about_levels(values, self._steepness)


class DistanceFitter(Fitter):
    def __init__(self, writer: Writer, max_size: int, cloud: Cloud) -> None:
        super().__init__(writer, Limits(max_size))
        self._cloud, zeros = cloud, np.zeros(cloud.rows)
        target = Target(Noise(1.0), zeros, zeros + 1, Rounding())
        self.sample = Sample(cloud.points.T, zeros + 1, bind_loss(None, zeros), [target])

    def strengths(self, form: Sum) -> np.ndarray:
        """How much each term varies on the cloud, as a share of the one that varies most."""
        spreads = np.nan_to_num([self.sample.values((term,)).std() for term in form])
        return spreads / (spreads.max() + 1e-300)

    def fit(self, form: Sum, sample: Any = None, iterations: int = 10) -> Model | None:
        """An equation has no scale, so one coefficient is held; a conserved quantity, no offset."""
        if self._cloud.groups is not None:
            form = algebra.split_offset(form)[1]
        if algebra.as_constant(form) is not None:
            return None
        if all(term.coefficient.free for term in form):
            form = algebra.divide(form, form[int(self.strengths(form).argmax())].coefficient)
        start, target = parameters(form), self.sample.targets[0]
        if not math.isfinite(sum(start)):
            return None
        node = self.writer.write(form)
        distances: Any = _Distances(node, start, self._cloud)
        solution = minimise(
            distances, np.array(start), np.zeros(len(start), bool), target, iterations
        )
        self.charge(300 + 250 * (solution.passes if solution else 1), self.sample.rows)
        if solution is None:
            return None
        found = solution.parameters.tolist()
        distances.values(solution.parameters)
        if tuple(found) != start:
            values = [Constant(value, True) if value else ZERO for value in found]
            form = substitute(form, dict(zip(start, values, strict=True)))
            if sorted(parameters(form)) != sorted(map(abs, found)):
                return self.fit(form, iterations=0)
            node = self.writer.write(form)
        model = self._scored(form, node, self.sample, target, solution)
        return model and replace(model, target=_Frozen(target, distances, distances.steepness))


def _with_values(node: Node, values: Mapping[float, float]) -> Node:
    if isinstance(node, Apply):
        return Apply(node.name, tuple(_with_values(part, values) for part in node.arguments))
    if isinstance(node, Number) and not node.exact and abs(node.value) in values:
        return Number(math.copysign(1.0, node.value) * values[abs(node.value)])
    return node
