"""Checks of users' numbers and flags. Each returns the value in Python's own type."""

import math
import numbers
from typing import Any


def _is_within(value: Any, low: float, high: float) -> bool:
    number: Any = value
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_number and low <= number <= high and abs(number) < math.inf


def _span(low: float, high: float) -> str:
    return f"of at least {low}" if high == math.inf else f"from {low} to {high}"


def require_integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if not (_is_within(value, low, high) and value == int(value)):
        raise ValueError(f"{name} must be a whole number {_span(low, high)}, not {value!r}.")
    return int(value)


def require_number(name: str, value: Any, low: float, high: float = math.inf) -> float:
    if not _is_within(value, low, high):
        raise ValueError(f"{name} must be a number {_span(low, high)}, not {value!r}.")
    return float(value)


def require_positive(name: str, value: Any, noun: str = "number") -> float:
    if not (_is_within(value, 0, math.inf) and value > 0):
        raise ValueError(f"{name} must be a positive {noun}, not {value!r}.")
    return float(value)


def require_flag(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)
