"""Checks of users' options, and the search settings that follow from them."""

import math
import numbers
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from jaxsr.engine import selection
from jaxsr.fitting.descent import checked_descent
from jaxsr.search.settings import Settings
from jaxsr.trees.operators import Operator, resolve_operators

LARGEST_SIZE = 120


def require_integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and math.isfinite(value) and value == int(value)):
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def require_seconds(name: str, value: Any) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Real)
        or not 0 < float(value) < math.inf
    ):
        raise ValueError(f"{name} must be a positive number of seconds, not {value!r}.")
    return float(value)


def check_budget(max_evaluations: Any, time_limit: Any, random_state: Any) -> None:
    if max_evaluations is not None:
        require_integer("max_evaluations", max_evaluations, 1)
    if time_limit is not None:
        require_seconds("time_limit", time_limit)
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
) -> Settings:
    """`islands` is for each of the `devices`, which by default are this process's accelerators."""
    max_size = require_integer("max_size", max_size, 1, LARGEST_SIZE)
    islands = None if islands is None else require_integer("islands", islands, 1)
    descent = None if optimizer is None else checked_descent(optimizer)
    devices = selection.accelerators() if devices is None else _checked_devices(devices)
    engine = selection.choose_engine(resolve_operators(operators), launcher, *devices[:1])
    default_islands = {"branching": 1, "mosaic": 96, "masked": 16}[engine.launcher]
    islands = (islands or default_islands) * max(1, len(devices))
    return Settings(engine, max_size, islands, descent=descent, devices=devices)


def _checked_devices(given: Any) -> tuple[jax.Device, ...]:
    devices = tuple(given) if isinstance(given, Iterable) else (None,)
    if not all(isinstance(device, jax.Device) for device in devices):
        raise ValueError(f"devices must be a list such as jax.devices(), not {given!r}.")
    if len(set(devices)) < len(devices) or len({device.platform for device in devices}) > 1:
        raise ValueError(f"devices must differ, and be of one kind, but are {given!r}.")
    return devices
