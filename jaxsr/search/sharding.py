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
_BY_ISLAND, _WHOLE = PartitionSpec(_AXIS), PartitionSpec()

Arrays = TypeVar("Arrays")


def each_island(settings: Settings, one: Callable[..., Any], common: Any, own: Any) -> Any:
    """`one(*common, *own)`, mapped over the first axis of `own`.

    `one` must not close over parts of a state: `shard_map` has to be handed what is on its devices.
    """
    return _on_each_device(settings, partial(_map, settings, one), _BY_ISLAND)(common, own)


def into_hall(
    settings: Settings, hall: Hall, one: Callable[..., tuple[Arrays, Hall]], common: Any, own: Any
) -> tuple[Arrays, Hall]:
    """Like `each_island`, for a function that also gives entries, which are merged into the hall.

    They are merged in the islands' order, so the result does not depend on the number of devices.
    """

    def share(whole: tuple[Hall, Any], own: Any) -> tuple[Arrays, Hall]:
        hall, common = whole
        results, entries = _map(settings, one, common, own)
        merged = _merge_all(hall, entries)
        if settings.devices:
            merged = _merge_all(hall, lax.all_gather(merged, _AXIS))
        return results, merged

    return _on_each_device(settings, share, (_BY_ISLAND, _WHOLE))((hall, common), own)


def shared_out(settings: Settings, arrays: Arrays) -> Arrays:
    """Arrays whose first axis is the islands', each part on its device."""
    return _laid_out(settings, arrays, _BY_ISLAND)


def copied(settings: Settings, arrays: Arrays) -> Arrays:
    return _laid_out(settings, arrays, _WHOLE)


def _map(settings: Settings, one: Callable[..., Any], common: Any, own: Any) -> Any:
    if settings.engine.launcher == "branching":  # In turn, each does only the work it needs.
        return lax.map(lambda parts: one(*common, *parts), own)
    return jax.vmap(partial(one, *common))(*own)


def _merge_all(hall: Hall, others: Hall) -> Hall:
    return lax.scan(lambda hall, other: (merge(hall, other), None), hall, others)[0]


def _mesh(settings: Settings) -> Mesh:
    return Mesh(np.array(settings.devices), (_AXIS,), axis_types=(AxisType.Auto,))


def _on_each_device(
    settings: Settings, function: Callable[..., Any], results: Any
) -> Callable[..., Any]:
    if not settings.devices:
        return function
    return jax.shard_map(
        function,
        mesh=_mesh(settings),
        in_specs=(_WHOLE, _BY_ISLAND),
        out_specs=results,
        check_vma=False,
    )


def _laid_out(settings: Settings, arrays: Arrays, layout: PartitionSpec) -> Arrays:
    if not settings.devices:
        return arrays
    return lax.with_sharding_constraint(arrays, NamedSharding(_mesh(settings), layout))
