"""The search, compiled for the host loop."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsr.estimators.traces import traced_once
from jaxsr.search import steps
from jaxsr.search.pool import Pool, make_pool, padded_columns
from jaxsr.search.settings import Settings

Stepped = tuple[steps.State, steps.Info]

# Devices wait for each other within a step, so two steps that share them must not interleave.
_SHARDED_STEP = threading.Lock()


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
    """The program runs on `settings.devices` if there are any, and else on `device`."""
    return _compiled(settings, padded_columns(columns), device, batch)


@lru_cache(maxsize=16)
def _compiled(settings: Settings, columns: int, device: jax.Device, batch: int) -> Program:
    def init(seed: jax.Array, pool: Pool, first_island: jax.Array) -> steps.State:
        return steps.init(settings, jax.random.key(seed), pool, first_island)

    with jax.default_device(device), jax.enable_x64(False):
        pool = make_pool(np.ones((2, columns)), np.ones(2))[0]
        first = jax.jit(init).lower(np.uint32(0), pool, np.int32(0))
        start = first.compile()
        state = start.out_info if settings.devices else first.out_info
        if batch > 1:
            step = _step_together.lower(settings, *[state] * batch).compile()
        elif device.platform == "cpu" and (name := _name(settings)):
            result = state, steps.Info._make(steps.Info._fields)
            step = traced_once(partial(steps.step, settings), name, (state,), result)
            step = step.lower(state).compile()
        else:
            step = steps.step.lower(settings, state).compile()

    def launch(*states: steps.State) -> tuple[Stepped, ...]:
        return (step(*states),) if batch == 1 else step(*states)

    def launch_alone(*states: steps.State) -> tuple[Stepped, ...]:
        with _SHARDED_STEP:
            return jax.block_until_ready(launch(*states))

    return Program(start, launch_alone if settings.devices else launch, batch)


def _name(settings: Settings) -> str | None:
    """The settings as text, unless they hold the user's code or devices."""
    operators = settings.engine.operators
    if settings.descent or settings.devices or any(o.is_custom for o in operators):
        return None
    names: Any = tuple(operator.name for operator in operators)
    return repr(replace(settings, engine=replace(settings.engine, operators=names)))


@partial(jax.jit, static_argnums=0)
def _step_together(settings: Settings, *states: steps.State) -> tuple[Stepped, ...]:
    stacked = jax.tree.map(lambda *fields: jnp.stack(fields), *states)
    stepped = jax.vmap(partial(steps.step, settings))(stacked)
    apart = (jax.tree.map(itemgetter(k), stepped) for k in range(len(states)))
    return tuple((steps.placed(settings, state), info) for state, info in apart)
