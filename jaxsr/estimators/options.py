"""Checks of users' options, and the search settings that follow from them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxsr.checks import require_integer, require_positive
from jaxsr.engine import selection
from jaxsr.estimators.batches import default_islands
from jaxsr.estimators.validation import MAX_COLUMNS
from jaxsr.fitting.descent import checked_descent
from jaxsr.search.settings import Settings
from jaxsr.trees.operators import Operator, resolve_operators

LARGEST_SIZE = 120


def check_budget(max_evaluations: Any, time_limit: Any, random_state: Any) -> None:
    if max_evaluations is not None:
        require_integer("max_evaluations", max_evaluations, 1)
    if time_limit is not None:
        require_positive("time_limit", time_limit, "number of seconds")
    if not isinstance(random_state, np.random.RandomState | None):
        require_integer("random_state", random_state, 0, 2**32 - 1)


def draw_seed(random_state: int | np.random.RandomState | None) -> int:
    if isinstance(random_state, np.random.RandomState | None):
        return int((random_state or np.random).randint(2**31 - 1))
    return int(random_state)


def make_settings(
    operators: Iterable[str | Operator] | None,
    max_size: int,
    islands: int | None = None,
    launcher: str = "auto",
    *,
    optimizer: Any = None,
    devices: Iterable[jax.Device] | None = None,
    columns: int = MAX_COLUMNS,
    targets: int = 1,
) -> Settings:
    """`islands` is for each of the `devices`, which by default are this process's accelerators.

    Its default leaves room in their memory for so many `columns` and `targets`.
    """
    max_size = require_integer("max_size", max_size, 1, LARGEST_SIZE)
    islands = None if islands is None else require_integer("islands", islands, 1)
    descent = None if optimizer is None else checked_descent(optimizer)
    devices = selection.accelerators() if devices is None else _checked_devices(devices)
    own = [device for device in devices if device.process_index == jax.process_index()]
    device = own[0] if own else selection.default_device()
    engine = selection.choose_engine(resolve_operators(operators), launcher, device)
    settings = Settings(engine, max_size, 1, descent=descent, devices=devices)
    islands = islands or default_islands(settings, device, columns, targets)
    return replace(settings, islands=islands * max(1, len(devices)))


def _checked_devices(given: Any) -> tuple[jax.Device, ...]:
    devices = tuple(given) if isinstance(given, Iterable) else (None,)
    if not all(isinstance(device, jax.Device) for device in devices):
        raise ValueError(f"devices must be a list such as jax.devices(), not {given!r}.")
    if len(set(devices)) < len(devices) or len({device.platform for device in devices}) > 1:
        raise ValueError(f"devices must differ, and be of one kind, but are {given!r}.")
    return devices
