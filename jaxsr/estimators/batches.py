"""How many islands a device takes: enough to keep it busy, and no more than its memory holds."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxsr.engine.xla import MASKED_TAPE_ELEMENTS
from jaxsr.search import steps
from jaxsr.search.pool import make_pool
from jaxsr.search.settings import Settings

TARGETS_AT_ONCE = 8  # In one launch on an accelerator.

_ENOUGH = {"mosaic": 96, "masked": 16}
_COUNTS = (96, 64, 48, 32, 24, 16, 8, 4, 2)  # Few, so that fits share compiled code.
_STATES_PER_TARGET = 5  # One for each worker, and the one that is being replaced.
_SHARE_OF_MEMORY = 0.6  # The rest is for the user's arrays, and gaps between ours.
_ASSUMED_MEMORY = 4 * 2**30  # Where JAX's allocator does not tell.


def default_islands(settings: Settings, device: jax.Device, columns: int, targets: int) -> int:
    """For each device. It depends on the device's size, not on what is free, so seeds replay."""
    if settings.engine.launcher == "branching":
        return 1
    fixed, per_island = bytes_needed(settings, columns, targets)
    memory = (device.memory_stats() or {}).get("bytes_limit", _ASSUMED_MEMORY)
    most = min((_SHARE_OF_MEMORY * memory - fixed) / per_island, _ENOUGH[settings.engine.launcher])
    return next((count for count in _COUNTS if count <= most), 1)


def bytes_needed(settings: Settings, columns: int, targets: int) -> tuple[int, int]:
    """Upper bounds on what a fit keeps on a device: in any case, and for each island."""

    def start(X: jax.Array) -> steps.State:
        alone = replace(settings, islands=1, devices=())
        return steps.init(alone, jax.random.key(0), make_pool(X, X[:, 0])[0])

    state = jax.eval_shape(start, np.ones((2, columns), np.float32))
    island, common = _bytes(state.islands), _bytes((state.pool, state.hall))

    nodes, rows = settings.nodes, settings.rows
    # A child's pairs of nodes, for constraints; its words, as it is bred and routed; its values.
    child = 2 * nodes**2 + 96 * nodes + 48 * rows
    working = 4 * island + settings.children * child + 8 * state.pool.X.shape[0] * rows
    tapes = 12 * MASKED_TAPE_ELEMENTS * (settings.engine.launcher == "masked")
    at_once = min(targets, TARGETS_AT_ONCE)
    states = _STATES_PER_TARGET * targets + 2 * at_once  # A launch stacks its states.
    return tapes + states * common, states * island + at_once * working


def _bytes(arrays: Any) -> int:
    return sum(array.size * array.dtype.itemsize for array in jax.tree.leaves(arrays))
