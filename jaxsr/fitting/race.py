"""Shares a fixed number of optimiser's steps among more trees than can all be fitted."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxsr.engine.engine import Engine
from jaxsr.fitting.descent import Descent
from jaxsr.fitting.newton import advance_fit, start_fit, with_constants
from jaxsr.fitting.task import Task
from jaxsr.trees.tensors import Trees

# Promise is in nats. A tree not yet stepped is judged by its raw loss, hopefully and less
# sharply; each step then counts against it; and it is settled once a step would gain under 3%.
_HOPE, _TRUST_IN_RAW_LOSS, _COST_OF_A_STEP, _SETTLED = 0.5, 0.6, 0.05, 0.97


def race(
    engine: Engine,
    task: Task,
    trees: Trees,
    loss: Float[Array, " trees"],
    bar: Float[Array, " trees"],
    *,
    constants: int,
    lanes: int,
    rounds: Array,
    descent: Descent | None = None,
) -> tuple[Trees, Float[Array, " trees"]]:
    """Deal the trees into lanes; in each round, step the one in each lane that promises most.

    A tree's promise is how far below its `bar` its next step is forecast to bring its loss.
    Trees with a bar of zero are not fitted. Steps are Gauss-Newton's, or else the `descent`'s.
    """
    begin: Any = descent.start if descent else start_fit
    advance: Any = descent.advance if descent else advance_fit
    route = engine.route_to_constants(trees, constants)
    urgency = _TRUST_IN_RAW_LOSS * jnp.log(bar / loss) + _HOPE
    urgency = jnp.where((route.length > 0) & (bar > 0) & jnp.isfinite(loss), urgency, -jnp.inf)

    def one_round(_: Array, carry: tuple[Any, Array, Array]) -> tuple[Any, Array, Array]:
        fit, urgency, steps = carry
        chosen = urgency.reshape(-1, lanes).argmax(0) * lanes + jnp.arange(lanes)
        runners = jax.tree.map(lambda field: field[chosen], (trees, route, fit))
        moved = advance(engine, task, *runners)
        promise = jnp.log(bar[chosen] / moved.forecast) - _COST_OF_A_STEP * steps[chosen]
        unsettled = (moved.forecast < _SETTLED * moved.loss) & (moved.loss > task.floor)
        return (
            jax.tree.map(lambda field, new: field.at[chosen].set(new), fit, moved),
            urgency.at[chosen].set(jnp.where(unsettled, promise, -jnp.inf)),
            steps.at[chosen].add(1),
        )

    start = begin(trees, route), urgency, jnp.zeros_like(loss)
    fit = lax.fori_loop(0, rounds, one_round, start)[0]
    return with_constants(trees, route, fit.constants), jnp.minimum(loss, fit.loss)
