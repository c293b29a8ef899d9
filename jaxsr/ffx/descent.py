"""Coordinate descent for the elastic net, on the Gram matrix."""

from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxsr.trees.host import host_device
from jaxsr.trees.indexing import at, bucket

_SMALLEST_WIDTH = 128
_ORDERS, _SWEEPS_PER_ORDER = 64, 4
# Each coordinate overshoots its own minimum by this factor, which speeds correlated columns up.
_RELAXATION = 1.15
# Each step of a geometric grid of 100 penalties is about this share of the one before.
_MOMENTUM = 0.93


class Moments(NamedTuple):
    """Weighted means of the products of centred columns, and of the centred target."""

    gram: Float[Any, "columns columns"]
    cross: Float[Any, " columns"]
    variance: Float[Any, ""]


class Limits(NamedTuple):
    tolerance: float  # On the duality gap, as a share of the target's variance.
    sweeps: int  # For each penalty.
    active: int  # Once a solution has more coefficients than this, the rest of its path repeats it.


def solve_paths(moments: Moments, l1: Any, l2: Any, limits: Limits) -> Any:
    """Coefficients (paths, steps, columns) for penalties (paths, steps) that fall along a path.

    JAX arrays give a JAX array. NumPy arrays are solved in float64, in a few padded shapes.
    """
    count = len(moments.cross)
    if isinstance(l1, jax.Array):
        orders = _orders(count, count)
        return _batch(moments, l1, l2, orders, count, limits)
    width = padded_width(count)
    gram, cross = (np.pad(a, (0, width - count)) for a in moments[:2])
    solve = compiled_path(width, l1.shape[1])
    limits = Limits(float(limits.tolerance), int(limits.sweeps), int(limits.active))
    with jax.enable_x64(True), jax.ensure_compile_time_eval():
        padded = Moments(gram, cross, np.float64(moments.variance))
        fixed = jax.device_put((padded, _orders(count, width)), host_device())
        paths = [
            solve(fixed[0], a, b, fixed[1], count, limits) for a, b in zip(l1, l2, strict=True)
        ]
        return np.stack([np.asarray(path)[:, :count] for path in paths])


def padded_width(count: int) -> int:
    return bucket(count, _SMALLEST_WIDTH)


@cache
def compiled_path(width: int, steps: int) -> Any:
    """The float64 solver of one path."""
    with jax.enable_x64(True), jax.default_device(host_device()):
        moments = Moments(np.zeros((width, width)), np.zeros(width), np.float64(0))
        penalties, orders = np.zeros(steps), _orders(width, width)
        lowered = jax.jit(_path).lower(moments, penalties, penalties, orders, 0, Limits(0.0, 0, 0))
        return lowered.compile()


@cache
@cache
def _orders(count: int, width: int) -> np.ndarray:
    """Fixed shuffles. On correlated columns, one cyclic order needs many times more sweeps."""
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(count), (_ORDERS, 1)), axis=1)
    return np.pad(orders, ((0, 0), (0, width - count))).astype(np.int32)


def _dot(a: Array, b: Array) -> Array:
    return jnp.matmul(a, b, precision="highest")


def _duality_gap(moments: Moments, w: Array, slope: Array, l1: Array, l2: Array) -> Array:
    """scikit-learn's bound on the excess of the objective; `slope` is `cross - gram @ w`."""
    pull = slope - l2 * w
    largest = jnp.abs(pull).max()
    scale = jnp.where(largest > l1, l1 / largest, 1.0)
    unexplained = moments.variance - _dot(w, moments.cross)
    squares = unexplained - _dot(w, pull)
    gap = 0.5 * (1 + scale**2) * squares + l1 * jnp.abs(w).sum() - scale * unexplained
    return jnp.where((l1 == 0) & (l2 > 0), _dot(pull, pull) / (2 * l2), gap)


class _Point(NamedTuple):
    w: Array
    slope: Array  # cross - gram @ w


def _moved(point: _Point, gram: Array, j: Array, new: Array) -> _Point:
    """The point with coefficient `j` at `new`. One that stays put, as most zeros do, is free."""
    step = new - at(point.w, j)

    # With both updates in the branch, XLA makes them in place, within one native loop.
    def move(point: _Point) -> _Point:
        w = lax.dynamic_update_index_in_dim(point.w, new, j, 0, allow_negative_indices=False)
        return _Point(w, point.slope - step * at(gram, j))

    return lax.cond(step != 0, move, lambda point: point, point)


def _foretold(moments: Moments, last: _Point, before: _Point, momentum: Array) -> _Point:
    """The path's last step taken again, but for coefficients that would leave their sign."""
    guess = jax.tree.map(lambda a, b: a + momentum * (a - b), last, before)
    if guess.w.dtype != jnp.float64:  # An extrapolated slope would drift.
        w = jnp.where(guess.w * last.w > 0, guess.w, 0.0)
        return _Point(w, moments.cross - _dot(moments.gram, w))

    def strays(point: _Point) -> Array:
        return (point.w != 0) & ~(point.w * last.w > 0)

    def zero_first(point: _Point) -> _Point:
        return _moved(point, moments.gram, strays(point).argmax(), jnp.zeros((), guess.w.dtype))

    return lax.fori_loop(0, strays(guess).sum(), lambda _, point: zero_first(point), guess)


def _path(
    moments: Moments, l1s: Array, l2s: Array, orders: Array, count: Any, limits: Limits
) -> Array:
    gram, diagonal = moments.gram, jnp.diagonal(moments.gram)

    def solve(carry: tuple[_Point, _Point], penalties: tuple[Array, Array]) -> tuple[Any, Array]:
        (last, before), (l1, l2) = carry, penalties
        curvature = (diagonal + l2) / _RELAXATION - l2
        inverse = jnp.where(diagonal > 0, 1 / (curvature + l2), 0.0)
        is_open = jnp.count_nonzero(last.w) <= limits.active

        def sweep(state: tuple[_Point, Array]) -> tuple[_Point, Array]:
            order = at(orders, state[1] // _SWEEPS_PER_ORDER % _ORDERS)

            def update(i: Array, point: _Point) -> _Point:
                j = at(order, i)
                pull = at(point.slope, j) + at(curvature, j) * at(point.w, j)
                return _moved(point, gram, j, (pull - jnp.clip(pull, -l1, l1)) * at(inverse, j))

            return lax.fori_loop(0, count, update, state[0]), state[1] + 1

        def is_unsolved(state: tuple[_Point, Array]) -> Array:
            gap = _duality_gap(moments, *state[0], l1, l2)
            is_far = gap > limits.tolerance * moments.variance
            return is_open & is_far & (state[1] < limits.sweeps)

        start = _foretold(moments, last, before, _MOMENTUM * is_open)
        point = lax.while_loop(is_unsolved, sweep, (start, jnp.int32(0)))[0]
        return (point, last), point.w

    origin = _Point(jnp.zeros_like(moments.cross), moments.cross)
    return lax.scan(solve, (origin, origin), (l1s, l2s))[1]


@jax.jit
def _batch(
    moments: Moments, l1: Array, l2: Array, orders: Array, count: Any, limits: Limits
) -> Array:
    return lax.map(lambda pair: _path(moments, pair[0], pair[1], orders, count, limits), (l1, l2))
