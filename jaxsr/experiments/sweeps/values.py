"""Checks of the values in a sweep file. Each error names its key."""

import math
from collections.abc import Mapping, Sequence
from typing import Any


def as_list(key: str, value: Any) -> list[Any]:
    """One value stands for a list of one. A list must hold something, and nothing twice."""
    values = value if isinstance(value, list) else [value]
    if not values:
        raise ValueError(f"{key} is an empty list, which would leave nothing to run.")
    seen = set()
    for item in values:
        if (text := show(item)) in seen:
            raise ValueError(f"{key} lists {text} twice.")
        seen.add(text)
    return values


def texts(key: str, value: Any) -> list[str]:
    values = [] if value == [] else as_list(key, value)
    if not all(isinstance(item, str) and item for item in values):
        raise ValueError(f"{key} must be a text in quotes, or a list of them, not {value!r}.")
    return values


def text(key: str, value: Any) -> str:
    if not (isinstance(value, str) and value):
        raise ValueError(f"{key} must be a text in quotes, not {value!r}.")
    return value


def share(key: str, value: Any, below: float = math.inf) -> float:
    if type(value) not in (int, float) or not 0 <= value < below:
        span = "of zero or more" if below == math.inf else f"from 0 to below {below:g}"
        raise ValueError(f"{key} must be a share {span}, such as 0.1 for 10%, not {value!r}.")
    return float(value)


def switch(key: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{key} must be true or false, without quotes, not {value!r}.")
    return value


def table(key: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{key} must be a table: a line that says [{key}], then its keys.")
    return value


def show(value: Any) -> str:
    """A value for a label, about as it was typed."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}={show(item)}" for key, item in value.items()) + "}"
    if isinstance(value, Sequence) and not isinstance(value, str):
        return "[" + ", ".join(map(show, value)) + "]"
    return str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")
