"""The search, compiled for the host loop."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsr.search import steps
from jaxsr.search.pool import Pool, make_pool, padded_columns
from jaxsr.search.settings import Settings

Stepped = tuple[steps.State, steps.Info]


class Program(NamedTuple):
    init: Callable[[np.uint32, Pool, np.int32], steps.State]  # Seed, pool and first island.
    launch: Callable[..., tuple[Stepped, ...]]  # Takes `batch` states.
    batch: int

    def step(self, state: steps.State) -> Stepped:
        return self.launch(*[state] * self.batch)[0]

    def step_many(self, states: tuple[steps.State, ...]) -> tuple[steps.State, ...]:
        """Step up to `batch` states in one launch. Fewer take as long as a full batch."""
        stepped = self.launch(*states, *states[:1] * (self.batch - len(states)))
        return tuple(state for state, _ in stepped[: len(states)])


def compile_search(settings: Settings, columns: int, device: jax.Device, batch: int = 1) -> Program:
    return _compiled(settings, padded_columns(columns), device, batch)


@lru_cache(maxsize=16)
def _compiled(settings: Settings, columns: int, device: jax.Device, batch: int) -> Program:
    def init(seed: jax.Array, pool: Pool, first_island: jax.Array) -> steps.State:
        return steps.init(settings, jax.random.key(seed), pool, first_island)

    with jax.default_device(device), jax.enable_x64(False):
        pool = make_pool(np.ones((2, columns)), np.ones(2))[0]
        first = jax.jit(init).lower(np.uint32(0), pool, np.int32(0))
        if batch == 1:
            step = steps.step.lower(settings, first.out_info).compile()
            return Program(first.compile(), lambda state: (step(state),), batch)
        launch = _step_together.lower(settings, *[first.out_info] * batch).compile()
        return Program(first.compile(), launch, batch)


@partial(jax.jit, static_argnums=0)
def _step_together(settings: Settings, *states: steps.State) -> tuple[Stepped, ...]:
    stacked = jax.tree.map(lambda *fields: jnp.stack(fields), *states)
    stepped = jax.vmap(partial(steps.step, settings))(stacked)
    return tuple(jax.tree.map(lambda field, k=k: field[k], stepped) for k in range(len(states)))
