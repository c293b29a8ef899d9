"""Snapping fitted constants to zero, to closed forms or to each other.

Each snap is priced by the Gauss-Newton approximation, so a whole chain of them costs no refit.
"""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from jaxsr.expressions.polish import criterion
from jaxsr.expressions.polish.algebra import Sum
from jaxsr.expressions.polish.constants import EXPONENTS, ZERO, Constant, closed_forms_between
from jaxsr.expressions.polish.model import Model
from jaxsr.expressions.polish.traversal import parameters, substitute, sums

# About the length, in nats, of the term or factor that a zero removes.
_ZERO_SAVING = 4.0
# A coefficient must be known this many nats more precisely than its closed form costs; without
# the margin, a noisy decimal would nearly always have some fraction within reach.
_COINCIDENCE_MARGIN = 1.5


class _Snap(NamedTuple):
    """The `parameter` becomes `value`, or `value` times parameter `leader`."""

    gain: float
    parameter: int
    value: float
    leader: int | None = None


class _Posterior:
    """The parameters as a Gaussian, `mean + spread @ normal`, under the snaps made so far."""

    def __init__(self, model: Model) -> None:
        self._names = np.abs(model.solution.parameters).tolist()
        self._signs = np.sign(model.solution.parameters).tolist()
        self._model = model
        self._variance = model.variance + model.target.least_variance
        self._mean = model.solution.parameters.copy()
        width = 10 * np.abs(self._mean)
        scaled = model.solution.triangle * width / math.sqrt(self._variance)
        _, singular, right = np.linalg.svd(scaled)
        self._spread = width[:, None] * right.T / np.sqrt(1 + singular**2)
        self._strain = 0.0
        self._made: dict[int, _Snap] = {}
        exponents = {abs(p.value) for s in sums(model.form) for t in s for _, p in t.factors}
        self._outer = {abs(term.coefficient.value) for term in model.form}
        atoms = (atom for s in sums(model.form) for t in s for atom, _ in t.factors)
        growths = (atom.arguments[0] for atom in atoms if atom.name == "exp")
        self._rates = {abs(u[0].coefficient.value) for u in growths if len(u) == 1}
        self._is_exponent = [name in exponents for name in self._names]

    def options(self) -> list[_Snap]:
        """The snaps that shorten the description, best first."""
        leaders = {snap.leader for snap in self._made.values()}
        free = [k for k in range(len(self._names)) if k not in self._made]
        mean = self._mean.tolist()
        errors = (np.linalg.norm(self._spread, axis=1) + 1e-300).tolist()
        precisions = [math.log1p(abs(m) / e) for m, e in zip(mean, errors, strict=True)]
        snaps = []
        for k in free:
            saving = precisions[k] + criterion.PARAMETER + criterion.WRITTEN_CONSTANT
            for value, cost in self._targets(k, mean[k], errors[k], precisions[k]):
                gain = saving - cost - self._price((mean[k] - value) / errors[k])
                snaps.append(_Snap(gain, k, value))
        for j, k in combinations(free, 2):
            gap = abs(abs(mean[j]) - abs(mean[k]))
            is_alike = self._is_exponent[j] == self._is_exponent[k]
            if k in leaders or not is_alike or gap > 6 * (errors[j] + errors[k]):
                continue
            sign = math.copysign(1.0, mean[j] * mean[k])
            error = float(np.linalg.norm(self._spread[k] - sign * self._spread[j])) + 1e-300
            # Exponents are often equal; coefficients less so.
            margin = _COINCIDENCE_MARGIN * (1 if self._is_exponent[k] else 2)
            gain = math.log1p(abs(mean[k]) / error) - margin
            snaps.append(_Snap(gain - self._price(gap / error), k, sign, j))
        return sorted((snap for snap in snaps if snap.gain > 0), key=lambda snap: -snap.gain)

    def _targets(
        self, index: int, mean: float, error: float, precision: float
    ) -> Iterator[tuple[float, float]]:
        """The values within reach, with their costs."""
        sign, size = math.copysign(1.0, mean), abs(mean)
        yield 0.0, -_ZERO_SAVING
        if self._is_exponent[index]:
            reach = 0.05 + 8 * error
            yield from ((sign * p, cost) for p, cost in EXPONENTS.items() if abs(p - size) < reach)
            return
        is_outer = self._names[index] in self._outer
        precision -= _COINCIDENCE_MARGIN * is_outer
        if precision > 1 or not is_outer:
            yield sign, 0.0
        if precision > 2 * _COINCIDENCE_MARGIN:
            for form in closed_forms_between(size - 8 * error, size + 8 * error):
                is_apt = not form.is_log or self._names[index] in self._rates
                if is_apt and form.cost + _COINCIDENCE_MARGIN * (not form.is_log) < precision:
                    yield sign * form.value, form.cost

    def _price(self, deviations: float) -> float:
        """The rise in misfit from moving this many standard errors."""
        rows = self._model.sample.rows
        spare = (rows - self._model.count + self._strain) if rows > 1 else 1
        return 0.5 * rows * math.log1p(min(abs(deviations), 1e100) ** 2 / spare)

    def make(self, snap: _Snap) -> None:
        direction, gap = self._spread[snap.parameter], snap.value - self._mean[snap.parameter]
        if snap.leader is not None:
            direction = direction - snap.value * self._spread[snap.leader]
            gap = snap.value * self._mean[snap.leader] - self._mean[snap.parameter]
        error = np.linalg.norm(direction) + 1e-300
        response = self._spread @ (direction / error)
        self._mean = self._mean + response * (gap / error)
        self._spread = self._spread - np.outer(response, direction / error)
        self._strain += float((gap / error) ** 2)
        self._made[snap.parameter] = snap

    def _constant(self, index: int) -> Constant:
        snap = self._made.get(index)
        if snap is None:
            return Constant(float(self._mean[index]), True)
        if snap.leader is None:
            return Constant(snap.value)
        leader = self._constant(snap.leader)
        return Constant(snap.value * leader.value, leader.free)

    def form(self) -> Sum:
        values = {}
        for k, (name, sign) in enumerate(zip(self._names, self._signs, strict=True)):
            value, free = self._constant(k)
            values[name] = Constant(sign * value, free) if value else ZERO
        return substitute(self._model.form, values)


def snapped_forms(model: Model) -> Iterator[Sum]:
    """The form with all promising snaps made; then, in case that fails, with single ones."""
    if not model.count:
        return
    posterior = _Posterior(model)
    first = options = posterior.options()
    made = 0
    while options:
        posterior.make(options[0])
        made, options = made + 1, posterior.options()
    if made:
        yield posterior.form()
    for snap in first[made == 1 : 3]:
        posterior = _Posterior(model)
        posterior.make(snap)
        yield posterior.form()


def rounded_forms(form: Sum) -> Iterator[Sum]:
    """The form with one parameter less, whatever the data say: a half-integer power, or a one."""
    exponents = {abs(p.value) for part in sums(form) for term in part for _, p in term.factors}
    for value in parameters(form):
        nearest = max(round(2 * min(value, 9)), 1) / 2 if value in exponents else 1.0
        yield substitute(form, {value: Constant(nearest)})
