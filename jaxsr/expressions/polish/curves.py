"""Finds the short functions of one quantity u that fit a curve, by trying them all.

With `g = shape(scale * u**m)`, each is `a * u**k * g**p` or `a * g**p + b`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import Sum, add, fitted, multiply, power
from jaxsr.expressions.polish.binning import Curve
from jaxsr.expressions.polish.constants import EXPONENTS, ONE, Constant
from jaxsr.expressions.polish.shapes import Function, Shape

OUTER_POWERS = np.array([0, 1, -1, 2, -2, 3, -3, 4, -4, 0.5, -0.5])  # k
_INNER_POWERS = (1.0, -1.0, 2.0, -2.0, 0.5)  # m
# The largest values of a shape's argument that are tried first. Many shapes end or turn at one.
_NEAR_REACHES = [*np.geomspace(0.1, 0.8, 6), 0.93, 0.99]
_SCALE_COST, _OFFSET_COST = 6.0, 7.0
_REFINED, _KEPT, _STEP = 150, 5, 1e-5

Price = Callable[[np.ndarray], np.ndarray]  # The nats that a squared error costs.


class Match(NamedTuple):
    squares: float
    function: Function  # Of u. The curve is a multiple of it.


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", a, b)[..., None]


def _beside(values: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """What is left of the values without their part along the direction."""
    return values - direction * (_dot(values, direction) / (_dot(direction, direction) + 1e-300))


class _Products:
    """`a * u**k * g**p`. In logarithms, k and p are linear, so all are priced at once."""

    _P = np.array([1, -1, 2, -2, 0.5, -0.5, 3, -3, -4, 1.5, -1.5])

    def __init__(self, curve: Curve, outer_costs: np.ndarray) -> None:
        self._weight = np.sqrt(curve.mass) * np.abs(curve.values)
        self._targets = self._logs(curve.values) - OUTER_POWERS[:, None] * self._logs(curve.u)
        self.costs = (outer_costs[:, None] + [EXPONENTS[abs(p)] for p in self._P]).ravel()

    def _logs(self, values: np.ndarray) -> np.ndarray:
        return _beside(self._weight * np.log(np.abs(values) + 1e-300), self._weight)

    def squares(self, g: np.ndarray, nudged: np.ndarray) -> np.ndarray:
        """For each way of using `g`, what is left if a small change of scale does its best."""
        logs = self._logs(g)
        slope = self._logs(nudged) - logs
        slope /= np.sqrt(_dot(slope, slope)) + 1e-300
        along, own = slope @ self._targets.T, _dot(slope, logs)
        constant = (self._targets**2).sum(-1) - along**2
        linear, square = logs @ self._targets.T - along * own, _dot(logs, logs) - own**2
        total = constant[..., None] - self._P * (
            2 * linear[..., None] - self._P * square[..., None]
        )
        return total.reshape(*g.shape[:-1], -1)

    def residual(self, g: np.ndarray, way: np.ndarray) -> np.ndarray:
        k, p = np.divmod(way, len(self._P))
        return self._targets[k] - self._P[p, None] * self._logs(g)

    def form(self, way: int, values: np.ndarray, g: Sum, u: Sum) -> Sum:
        k, p = divmod(way, len(self._P))
        return multiply(
            power(u, Constant(OUTER_POWERS[k].item())), power(g, Constant(self._P[p].item()))
        )


class _Lines:
    """`a * g**p + b`."""

    _P = (1.0, -1.0, 2.0)

    def __init__(self, curve: Curve, outer_costs: np.ndarray) -> None:
        self._curve, self._weight = curve, np.sqrt(curve.mass)
        self._target = _beside(self._weight * curve.values, self._weight)
        self.costs = outer_costs[0] + _OFFSET_COST + np.array([EXPONENTS[abs(p)] for p in self._P])

    def _rest(self, values: np.ndarray) -> np.ndarray:
        return _beside(self._target, _beside(self._weight * values, self._weight))

    def squares(self, g: np.ndarray, nudged: np.ndarray) -> np.ndarray:
        pairs = ((self._rest(g**p), self._rest(nudged**p)) for p in self._P)
        rests = (_beside(here, near - here) for here, near in pairs)
        return np.concatenate([_dot(rest, rest) for rest in rests], -1)

    def residual(self, g: np.ndarray, way: np.ndarray) -> np.ndarray:
        return self._rest(g ** np.array(self._P)[way, None])

    def form(self, way: int, values: np.ndarray, g: Sum, u: Sum) -> Sum:
        x, y, mass = values ** self._P[way], self._curve.values, self._curve.mass
        centred = x - np.average(x, weights=mass)
        offset = np.average(y * (mass @ centred**2) / (mass @ (centred * y)) - x, weights=mass)
        return add(power(g, Constant(self._P[way])), fitted(offset))


def matches(
    curve: Curve, shapes: list[Shape], outer_costs: np.ndarray, price: Price
) -> list[Match]:
    """The likeliest functions. `outer_costs` are those of the `OUTER_POWERS`."""
    families = (_Products(curve, outer_costs), _Lines(curve, outer_costs)) if shapes else ()
    return [match for family in families for match in _likeliest(family, curve.u, shapes, price)]


def _scales(inner: np.ndarray) -> np.ndarray:
    """Where to start. The first is exactly one, stays so, and costs nothing."""
    sizes = np.abs(inner)
    farthest = np.clip(4 * sizes.max() / np.quantile(sizes, 0.2), 40, 1e9)
    return np.array([1.0, *([*_NEAR_REACHES, *np.geomspace(1.2, farthest, 14)] / sizes.max())])


def _likeliest(
    family: _Products | _Lines, u: np.ndarray, shapes: list[Shape], price: Price
) -> Iterator[Match]:
    inner = np.array([u**m for m in _INNER_POWERS])
    grid = np.array([_scales(values) for values in inner])
    arguments, nudges = grid[..., None] * inner[:, None], np.full((grid.shape[1], 1), 1 + _STEP)
    nudges[0] = 1.0
    squares = np.empty((len(shapes), len(inner), 2, len(family.costs)))
    scales = np.ones_like(squares)
    for index, shape in enumerate(shapes):
        found = family.squares(_values(shape, arguments), _values(shape, arguments * nudges))
        found[~np.isfinite(found)] = np.inf
        squares[index, :, 0], squares[index, :, 1] = found[:, 0], found[:, 1:].min(1)
        scales[index, :, 1] = np.take_along_axis(grid, 1 + found[:, 1:].argmin(1), 1)

    lengths = [shape.length for shape in shapes], [EXPONENTS[abs(m)] for m in _INNER_POWERS]
    costs = np.ravel(sum(np.ix_(*lengths, [0.0, _SCALE_COST], family.costs)))
    leading = np.argsort(costs + price(squares.ravel().clip(0)), kind="stable")[:_REFINED]
    which, m, is_scaled, way = np.unravel_index(leading, squares.shape)
    left, scale = squares.ravel()[leading].clip(0), scales.ravel()[leading]
    for index in np.unique(which[is_scaled == 1]):
        own = (which == index) & (is_scaled == 1)
        residual = partial(_residual, family, shapes[index], inner[m[own]], way[own])
        scale[own], left[own] = _refined(residual, scale[own])

    totals = costs[leading] + price(left)
    for j in np.argsort(totals, kind="stable")[: min(_KEPT, np.isfinite(totals).sum())]:
        shape = shapes[which[j]]
        factor = fitted(scale[j]) if is_scaled[j] else algebra.constant(ONE)
        form = partial(family.form, int(way[j]), _values(shape, scale[j] * inner[m[j]]))
        yield Match(float(left[j]), partial(_function, form, shape, factor, _INNER_POWERS[m[j]]))


def _values(shape: Shape, w: np.ndarray) -> np.ndarray:
    return nodes.evaluate(shape.formula, [w], np)


def _residual(
    family: _Products | _Lines, shape: Shape, inner: np.ndarray, way: np.ndarray, scale: np.ndarray
) -> np.ndarray:
    return family.residual(_values(shape, scale[:, None] * inner), way)


def _refined(
    residual: Callable[[np.ndarray], np.ndarray], scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each scale after Gauss-Newton steps in its logarithm, and the squares that it leaves."""
    for _ in range(3):
        rest = residual(scale)
        slope = (residual(scale * (1 + _STEP)) - rest) / _STEP
        step = -_dot(rest, slope) / (_dot(slope, slope) + 1e-300)
        scale = scale * np.exp(step[:, 0].clip(-0.5, 0.5))
    return scale, (residual(scale) ** 2).sum(-1)


def _function(form: Callable[[Sum, Sum], Sum], shape: Shape, scale: Sum, m: float, u: Sum) -> Sum:
    return form(shape.of(multiply(scale, power(u, Constant(m)))), u)
