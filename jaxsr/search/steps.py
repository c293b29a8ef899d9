"""The pure search: a state of fixed shape, and a step from one state to the next."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxsr.search.archive import empty_archive
from jaxsr.search.hall import Hall, empty_hall
from jaxsr.search.islands import Island, advance
from jaxsr.search.pool import Pool
from jaxsr.search.recipes import draw_run
from jaxsr.search.settings import Settings
from jaxsr.search.sharding import copied, into_hall, shared_out


class State(NamedTuple):
    key: Array
    pool: Pool
    islands: Island
    hall: Hall


class Info(NamedTuple):
    error: Float[Array, ""]  # The best squared error so far, as a share of y's variance.
    restarts: Int[Array, ""]  # Of all islands, since `init`.


@partial(jax.jit, static_argnums=0)
def init(settings: Settings, key: Array, pool: Pool, first_island: Array | int = 0) -> State:
    run = jax.eval_shape(lambda: draw_run(key, settings.engine.operators, 1, pool, jnp.int32(0)))

    def unstarted(number: Array) -> Island:
        blank, zero = jax.tree.map(jnp.zeros_like, run), jnp.int32(0)
        return Island(empty_archive(settings.nodes), blank, number, zero, zero, jnp.float32(0))

    numbers = first_island + jnp.arange(settings.islands, dtype=jnp.int32)
    key = jax.random.fold_in(key, first_island)
    islands = jax.vmap(unstarted)(numbers)
    return placed(settings, State(key, pool, islands, empty_hall(settings.nodes)))


@partial(jax.jit, static_argnums=0)
def step(settings: Settings, state: State) -> tuple[State, Info]:
    keys = jax.random.split(state.key, 1 + settings.islands)
    common, own = (state.pool, state.hall), (state.islands, keys[1:])
    islands, hall = into_hall(settings, state.hall, partial(advance, settings), common, own)
    info = Info(jnp.exp(hall.score.min()), jnp.sum(islands.runs - 1))
    return placed(settings, State(keys[0], state.pool, islands, hall)), info


def placed(settings: Settings, state: State) -> State:
    """Each device holds its own islands, and a copy of all else."""
    key, pool, hall = copied(settings, (state.key, state.pool, state.hall))
    return State(key, pool, shared_out(settings, state.islands), hall)
