"""The search, compiled for the host loop."""

from functools import lru_cache
from typing import NamedTuple

import jax
import numpy as np

from jaxsr.search import steps
from jaxsr.search.pool import Pool, make_pool, padded_columns
from jaxsr.search.settings import Settings


class Program(NamedTuple):
    init: jax.stages.Compiled
    step: jax.stages.Compiled


def compile_search(settings: Settings, columns: int, device: jax.Device) -> Program:
    return _compiled(settings, padded_columns(columns), device)


@lru_cache(maxsize=16)
def _compiled(settings: Settings, columns: int, device: jax.Device) -> Program:
    def init(seed: jax.Array, pool: Pool, first_island: jax.Array) -> steps.State:
        return steps.init(settings, jax.random.key(seed), pool, first_island)

    with jax.default_device(device), jax.enable_x64(False):
        pool = make_pool(np.ones((2, columns)), np.ones(2))[0]
        first = jax.jit(init).lower(np.uint32(0), pool, np.int32(0))
        return Program(first.compile(), steps.step.lower(settings, first.out_info).compile())
