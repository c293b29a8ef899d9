"""Tables of options whose dotted keys, such as "options.hinges", stand for nested tables."""

from collections.abc import Mapping
from typing import Any


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it. Inner keys may be column names, so their dots stay."""
    result = dict(base)
    for key, value in changes.items():
        head, dot, rest = key.partition(".")
        value = {rest: value} if dot else value
        is_nested = isinstance(value, dict) and isinstance(result.get(head), dict)
        result[head] = result[head] | value if is_nested else value
    return result
