"""Damped Gauss-Newton steps on the constants of a batch of trees."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxsr.engine.engine import Engine
from jaxsr.engine.routes import Route
from jaxsr.fitting.task import NormalEquations, Task
from jaxsr.trees.indexing import pick, place
from jaxsr.trees.tensors import Trees, choose


class Fit(NamedTuple):
    """The best constants so far, and the step to try next."""

    constants: Float[Array, "trees constants"]
    loss: Float[Array, " trees"]
    equations: NormalEquations
    damping: Float[Array, " trees"]
    step: Float[Array, "trees constants"]
    forecast: Float[Array, " trees"]  # The loss after that step, if the model were linear.


def start_fit(trees: Trees, route: Route) -> Fit:
    constants = pick(trees.value, route.leaves)
    zeros, unknown = jnp.zeros_like(constants), jnp.full_like(constants[:, 0], jnp.inf)
    equations = NormalEquations(zeros[..., None] * zeros[:, None], zeros, zeros)
    return Fit(constants, unknown, equations, jnp.full_like(unknown, 1e-2), zeros, unknown)


def with_constants(trees: Trees, route: Route, constants: Array) -> Trees:
    return trees._replace(value=place(trees.value, route.leaves, constants))


def advance_fit(engine: Engine, task: Task, trees: Trees, route: Route, fit: Fit) -> Fit:
    """Try each tree's step, keep it if the loss falls, and plan the next."""
    trial = fit.constants + fit.step
    loss, equations = task.linearise(engine, with_constants(trees, route, trial), route)
    better = loss < fit.loss
    constants, loss, equations = choose(
        better,
        (trial, loss, equations),
        (fit.constants, fit.loss, fit.equations),
    )
    damping = jnp.where(
        better, jnp.maximum(fit.damping / 10, 1e-6), jnp.maximum(fit.damping * 20, 1e-2)
    )
    ridge = damping[:, None] * jnp.diagonal(equations.matrix, axis1=1, axis2=2) + equations.noise
    identity = jnp.eye(ridge.shape[1], dtype=ridge.dtype)
    step = _solve_positive(equations.matrix + identity * ridge[:, None], equations.gradient)
    step = jnp.where(jnp.isfinite(step), step, 0.0)
    gain = jnp.nan_to_num(jnp.sum(step * (equations.gradient + ridge * step), -1))
    return Fit(constants, loss, equations, damping, step, jnp.maximum(loss - gain, 1e-4 * loss))


def _solve_positive(matrix: Array, right: Array) -> Array:
    """Gauss-Jordan elimination with the batch as the fast axis: LAPACK is slow on tiny systems."""
    system = jnp.concatenate([matrix, right[..., None]], -1).transpose(1, 2, 0)

    def eliminate(k: Array, system: Array) -> Array:
        pivot = system[k] / system[k, k]
        is_pivot = jnp.arange(len(system))[:, None, None] == k
        return jnp.where(is_pivot, pivot, system - system[:, k, None] * pivot)

    return lax.fori_loop(0, len(system), eliminate, system)[:, -1].T
