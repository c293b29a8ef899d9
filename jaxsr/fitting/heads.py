"""Heads solve a model's linear part exactly, so that a tree f need only be its non-linear core.

additive    y = a * f + b + sum(c_j * term_j)
power law   y = c * prod(|term_j| ** p_j) * |f| ** a, which is linear in log space
"""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxsr.engine.engine import Engine
from jaxsr.engine.routes import Route
from jaxsr.fitting.task import NormalEquations
from jaxsr.trees.tensors import Trees

dot = partial(jnp.einsum, precision="highest")

EXACT = 1e-11  # A relative loss that float32 cannot tell from none.


class Head(NamedTuple):
    is_power: Bool[Array, ""]
    weight: Float[Array, " rows"]  # Scales residuals so that a constant model has a loss of one.
    basis: Float[Array, "terms rows"]  # Orthonormal weighted terms, or rows of zeros.
    target: Float[Array, " rows"]  # Weighted, less what the terms explain.
    floor: Float[Array, ""]  # The loss that rounding alone can cause.


def make_head(is_power: Array, terms: Float[Array, "terms rows"], y: Array, weight: Array) -> Head:
    """`weight` multiplies residuals. Terms that are not finite, or add nothing, are left out."""
    linked = jnp.where(is_power, jnp.log(jnp.abs(terms)), terms)
    columns = _in_eights(jnp.concatenate([jnp.ones_like(y)[None], linked]))
    columns = jnp.where(weight > 0, columns * weight, 0.0)
    columns = jnp.where(jnp.isfinite(columns).all(1, keepdims=True), columns, 0.0)

    def add_column(k: Array, basis: Array) -> Array:
        rest = _outside(basis, _outside(basis, columns[k]))
        norm = jnp.sum(rest**2)
        is_new = norm > 1e-9 * jnp.sum(columns[k] ** 2)
        return basis.at[k].set(jnp.where(is_new, rest * lax.rsqrt(norm), 0.0))

    basis = lax.fori_loop(0, len(columns), add_column, jnp.zeros_like(columns))
    target = jnp.where(weight > 0, weight * jnp.where(is_power, jnp.log(jnp.abs(y)), y), 0.0)
    scale = lax.rsqrt(jnp.sum(_outside(basis[:1], target) ** 2) + 1e-30)
    magnitude = jnp.sum((scale * target) ** 2 + is_power * (scale * weight) ** 2)
    floor = EXACT + 3e-14 * magnitude
    return Head(
        is_power, scale * weight, basis, scale * _outside(basis, _outside(basis, target)), floor
    )


def _in_eights(rows: Array) -> Array:
    """Padded with rows of zeros: on a CPU, XLA multiplies by eight rows faster than by one."""
    return jnp.pad(rows, ((0, -len(rows) % 8), (0, 0)))


def _outside(basis: Array, rows: Array) -> Array:
    return rows - dot("...k,kr->...r", dot("...r,kr->...k", rows, basis), basis)


class _Solution(NamedTuple):
    loss: Array
    residual: Array
    direction: Array  # The tree's own column, outside the basis, at unit length.
    coefficient: Array


def _solve(head: Head, values: Float[Array, "trees rows"]) -> _Solution:
    column = head.weight * lax.cond(head.is_power, _log_size, lambda f: f, values)
    in_basis = dot("tr,br->tb", column, head.basis)
    rest = column - dot("tb,br->tr", in_basis, head.basis)
    norm = jnp.sum(rest * rest, -1)
    # What is left of a tree that the terms explain is rounding, which evolution would exploit.
    rounding = 1e-9 * (jnp.sum(in_basis**2, -1) + head.is_power * jnp.sum(head.weight**2))
    inverse = jnp.where(norm > rounding + 1e-24, lax.rsqrt(norm), 0.0)
    direction = rest * inverse[:, None]
    along = inverse * dot("tr,kr->tk", rest, _in_eights(head.target[None]))[:, 0]
    residual = head.target - along[:, None] * direction
    loss = jnp.maximum(jnp.sum(residual * residual, -1), head.floor)
    finite = jnp.isfinite(loss) & jnp.isfinite(norm)
    return _Solution(jnp.where(finite, loss, jnp.inf), residual, direction, along * inverse)


def _log_size(values: Array) -> Array:
    return jnp.log(jnp.abs(values) + 1e-30)


def loss_of(head: Head, values: Float[Array, "trees rows"]) -> Float[Array, " trees"]:
    """The squared residual left by the best linear part; infinite unless all values are finite."""
    return _solve(head, values).loss


def errors_of(head: Head, values: Float[Array, "trees rows"], y: Array) -> Array:
    """Each row's error in y's own space, whichever the head."""
    solution = _solve(head, values)
    residual = jnp.where(head.weight > 0, solution.residual / head.weight, 0.0)
    errors = jnp.where(head.is_power, -y * jnp.expm1(-residual), residual)
    return jnp.where(jnp.isfinite(solution.loss)[:, None], errors, jnp.inf)


def linearise(
    head: Head, values: Float[Array, "trees rows"], slopes: Float[Array, "trees constants rows"]
) -> tuple[Float[Array, " trees"], NormalEquations]:
    """The Gauss-Newton system for the trees' constants, with the linear part projected out."""
    solution = _solve(head, values)
    link = jnp.where(head.is_power, jnp.where(values == 0, 0.0, 1.0 / values), 1.0)
    jacobian = slopes * (solution.coefficient[:, None] * head.weight * link)[:, None]
    in_basis = dot("tkr,br->tkb", jacobian, head.basis)
    jacobian -= dot("tkb,br->tkr", in_basis, head.basis)
    # One product gives all three parts: on a CPU, batched matrix-vector products are far slower.
    rows = jnp.concatenate([jacobian, solution.direction[:, None], solution.residual[:, None]], 1)
    gram = dot("tir,tjr->tij", rows, rows)[..., :-2]
    in_tree = gram[:, -2]
    return solution.loss, NormalEquations(
        gram[:, :-2] - in_tree[..., None] * in_tree[:, None],
        gram[:, -1],
        1e-10 * jnp.sum(in_basis**2, -1) + 1e-6 * in_tree**2 + 1e-20,
    )


class Regression(NamedTuple):
    """The task of fitting y through a head."""

    head: Head
    X: Float[Array, "columns rows"]

    @property
    def floor(self) -> Array:
        return self.head.floor

    def loss(self, engine: Engine, trees: Trees) -> Array:
        return loss_of(self.head, engine.values(trees, self.X))

    def linearise(
        self, engine: Engine, trees: Trees, route: Route
    ) -> tuple[Array, NormalEquations]:
        return linearise(self.head, *engine.slopes(trees, route, self.X))
