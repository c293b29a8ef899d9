"""Runs a function of one island on all islands, which several devices may share.

Islands meet only in the hall. Merging it across devices is the migration, and the only traffic.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax
import numpy as np
from jax import lax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from jaxsr.search.hall import Hall, merge
from jaxsr.search.settings import Settings

_AXIS = "islands"
_BY_ISLAND = PartitionSpec(_AXIS)

Arrays = TypeVar("Arrays")


def each_island(settings: Settings, one: Callable[..., Any], *arguments: Any) -> Any:
    """Like `vmap(one)(*arguments)`."""
    return _on_each_device(settings, partial(_map, settings, one))(*arguments)


def into_hall(
    settings: Settings, hall: Hall, one: Callable[..., tuple[Arrays, Hall]], *arguments: Any
) -> tuple[Arrays, Hall]:
    """Like `each_island`, for a function that also gives entries, which are merged into the hall.

    They are merged in the islands' order, so the result does not depend on the number of devices.
    """

    def share(*arguments: Any) -> tuple[Arrays, Hall]:
        results, entries = _map(settings, one, *arguments)
        merged = _merge_all(hall, entries)
        if settings.devices:
            merged = _merge_all(hall, lax.all_gather(merged, _AXIS))
        return results, merged

    return _on_each_device(settings, share, (_BY_ISLAND, PartitionSpec()))(*arguments)


def shared_out(settings: Settings, arrays: Arrays) -> Arrays:
    """Arrays whose first axis is the islands', each part on its device."""
    return _laid_out(settings, arrays, _BY_ISLAND)


def copied(settings: Settings, arrays: Arrays) -> Arrays:
    return _laid_out(settings, arrays, PartitionSpec())


def _map(settings: Settings, one: Callable[..., Any], *arguments: Any) -> Any:
    if settings.engine.launcher == "branching":  # In turn, each does only the work it needs.
        return lax.map(lambda own: one(*own), arguments)
    return jax.vmap(one)(*arguments)


def _merge_all(hall: Hall, others: Hall) -> Hall:
    return lax.scan(lambda hall, other: (merge(hall, other), None), hall, others)[0]


def _mesh(settings: Settings) -> Mesh:
    return Mesh(np.array(settings.devices), (_AXIS,), axis_types=(AxisType.Auto,))


def _on_each_device(
    settings: Settings, function: Callable[..., Any], results: Any = _BY_ISLAND
) -> Callable[..., Any]:
    if not settings.devices:
        return function
    return jax.shard_map(
        function, mesh=_mesh(settings), in_specs=_BY_ISLAND, out_specs=results, check_vma=False
    )


def _laid_out(settings: Settings, arrays: Arrays, layout: PartitionSpec) -> Arrays:
    if not settings.devices:
        return arrays
    return lax.with_sharding_constraint(arrays, NamedSharding(_mesh(settings), layout))
