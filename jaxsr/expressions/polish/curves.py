"""Finds the short functions of one quantity u that a curve is a multiple of, by trying them all.

Each is `u**k * shape(scale * u**m)**p`. In logarithms `k` and `p` are linear, so all their simple
values are priced at once. The curve is a few means over bins, in which every row has its say.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import Node
from jaxsr.expressions.polish import algebra, criterion
from jaxsr.expressions.polish.algebra import Sum, add, apply, fitted, multiply, negate, power
from jaxsr.expressions.polish.constants import EXPONENTS, MINUS_ONE, ONE, TWO, Constant
from jaxsr.expressions.polish.writing import Writer
from jaxsr.trees.operators import operator_named

OUTER_POWERS = np.array([0, 1, -1, 2, -2, 3, -3, 4, -4, 0.5, -0.5])  # k
_INNER_POWERS = (1.0, -1.0, 2.0, -2.0, 0.5)  # m
_SHAPE_POWERS = np.array([1, -1, 2, -2, 0.5, -0.5, 3, -3, -4, 1.5, -1.5])  # p
_SHAPE_POWER_COSTS = np.array([EXPONENTS[abs(p)] for p in _SHAPE_POWERS])
# The largest values of the shape's argument that are tried. Many shapes end or turn at one.
_REACHES = np.concatenate([np.geomspace(0.1, 0.8, 6), [0.93, 0.99], np.geomspace(1.2, 400, 16)])
_SCALE_COST = 6.0
_REFINED, _KEPT, _STEP = 200, 8, 1e-5
_UNIT = algebra.constant(ONE)

Shape = Callable[[Sum], Sum]


class Curve(NamedTuple):
    """Values at some `u`. The squared error of other values is weighted by `mass`."""

    u: np.ndarray
    values: np.ndarray
    mass: np.ndarray


class Match(NamedTuple):
    squares: float
    function: Shape  # Of u.


def _shapes(functions: Sequence[Shape]) -> Iterator[Shape]:
    def plus(first: Shape, second: Shape, sign: Constant, w: Sum) -> Sum:
        return add(first(w), algebra.scale(second(w), sign))

    def inverse(shape: Shape, w: Sum) -> Sum:
        return power(shape(w), MINUS_ONE)

    def after(outer: Shape, inner: Shape, w: Sum) -> Sum:
        return outer(inner(w))

    yield from functions
    for sign in (ONE, MINUS_ONE):
        beside_one = partial(plus, lambda _: _UNIT, add, sign)
        yield beside_one
        for function in functions:
            yield partial(after, beside_one, function)
            yield partial(after, function, beside_one)
            yield partial(plus, add, function, sign)
            yield partial(plus, function, partial(inverse, function), sign)
            yield partial(after, beside_one, lambda w, f=function: power(f(w), TWO))


@lru_cache(maxsize=8)
def _library(allowed: frozenset[str]) -> list[tuple[Shape, Node, float]]:
    """Each shape, its formula, and its length beside that of its argument."""
    writer, w = Writer(allowed), algebra.variable(0, positive=False)
    names = sorted(allowed - {"square", "sqrt", "abs"})
    functions: list[Shape] = [partial(apply, n) for n in names if operator_named(n).arity == 1]
    functions += [lambda w: apply("exp", negate(w))] * ("exp" in allowed)
    distinct = {shape(w): shape for shape in _shapes(functions)}
    written = ((s, writer.write(f), criterion.length(f)) for f, s in distinct.items())
    return [entry for entry in written if writer.permits(entry[1])]


class _Logs:
    """Regressions on a curve's logarithm, weighted so that errors count as in the curve itself."""

    def __init__(self, curve: Curve) -> None:
        self._weight = np.sqrt(curve.mass) * np.abs(curve.values)
        self._level = self._weight / np.linalg.norm(self._weight)
        self.target, self.u = self.of(curve.values), self.of(curve.u)

    def of(self, values: np.ndarray) -> np.ndarray:
        logs = self._weight * np.log(np.abs(values) + 1e-300)
        return logs - (logs @ self._level)[..., None] * self._level

    def shape(self, formula: Node, w: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shape's logarithm, and its slope by the logarithm of the scale."""
        here, near = (self.of(nodes.evaluate(formula, [w * k], np)) for k in (1, 1 + _STEP))
        return here, (near - here) / _STEP

    def squares(self, shape: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """For each row of `shape` and each k and p, what is left once `slope` has done its best."""
        targets = self.target - OUTER_POWERS[:, None] * self.u
        direction = slope / (np.linalg.norm(slope, axis=-1, keepdims=True) + 1e-300)
        along, own = direction @ targets.T, (direction * shape).sum(-1, keepdims=True)
        constant = (targets**2).sum(-1) - along**2
        linear = shape @ targets.T - along * own
        square = (shape**2).sum(-1, keepdims=True) - own**2
        p = _SHAPE_POWERS
        return constant[..., None] - 2 * p * linear[..., None] + p * p * square[..., None]

    def refined(
        self, formula: Node, w: np.ndarray, scale: np.ndarray, k: np.ndarray, p: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each scale after Gauss-Newton steps, and the squares that it leaves."""
        for _ in range(3):
            shape, slope = self.shape(formula, scale[:, None] * w)
            rest = self.target - k[:, None] * self.u - p[:, None] * shape
            along = (rest * slope).sum(-1) / ((slope**2).sum(-1) + 1e-300)
            scale = scale * np.exp(np.clip(along / p, -0.3, 0.3))
        return scale, ((rest - along[:, None] * slope) ** 2).sum(-1)


def matches(
    curve: Curve,
    allowed: frozenset[str],
    outer_costs: np.ndarray,
    price: Callable[[np.ndarray], np.ndarray],
) -> list[Match]:
    """The likeliest functions. `price` gives the nats of a squared error, `outer_costs` of each k."""
    logs, library = _Logs(curve), _library(allowed)
    inner = np.array([curve.u**m for m in _INNER_POWERS])
    # The first scale is exactly one, and costs nothing.
    scales = np.c_[np.ones(len(inner)), _REACHES / np.abs(inner).max(1, keepdims=True)]
    squares = np.empty((len(library), len(inner), 2, len(OUTER_POWERS), len(_SHAPE_POWERS)))
    starts = np.ones_like(squares)
    for index, (_, formula, _) in enumerate(library):
        shape, slope = logs.shape(formula, scales[..., None] * inner[:, None])
        slope[:, 0] = 0.0
        grid = np.nan_to_num(logs.squares(shape, slope), nan=np.inf, posinf=np.inf)
        squares[index, :, 0], squares[index, :, 1] = grid[:, 0], grid[:, 1:].min(1)
        best = 1 + grid[:, 1:].argmin(1)
        starts[index, :, 1] = scales[np.arange(len(inner))[:, None, None], best]

    lengths = [length for *_, length in library], [EXPONENTS[abs(m)] for m in _INNER_POWERS]
    costs = sum(np.ix_(*lengths, [0.0, _SCALE_COST], outer_costs, _SHAPE_POWER_COSTS))
    totals = (costs + price(np.maximum(squares, 0))).ravel()
    leading = np.argpartition(totals, _REFINED)[:_REFINED]
    shapes, m, is_scaled, k, p = np.unravel_index(leading, squares.shape)
    left, scale = squares.ravel()[leading], starts.ravel()[leading]
    for index in np.unique(shapes):
        own = (shapes == index) & (is_scaled == 1)
        powers = OUTER_POWERS[k[own]], _SHAPE_POWERS[p[own]]
        scale[own], left[own] = logs.refined(library[index][1], inner[m[own]], scale[own], *powers)
    totals = np.ravel(costs)[leading] + price(np.maximum(left, 0))
    return [
        Match(
            max(float(left[j]), 0.0),
            partial(
                _function,
                library[shapes[j]][0],
                fitted(scale[j]) if is_scaled[j] else _UNIT,
                *map(float, (OUTER_POWERS[k[j]], _INNER_POWERS[m[j]], _SHAPE_POWERS[p[j]])),
            ),
        )
        for j in np.argsort(totals, kind="stable")[:_KEPT]
        if np.isfinite(totals[j])
    ]


def _function(shape: Shape, scale: Sum, k: float, m: float, p: float, u: Sum) -> Sum:
    argument = multiply(scale, power(u, Constant(m)))
    return multiply(power(u, Constant(k)), power(shape(argument), Constant(p)))
