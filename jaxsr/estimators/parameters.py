"""Estimators' parameters as plain tables, which configs and model files hold.

An estimator lists in `_option_classes` those of its parameters that are dataclasses of options.
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from jaxsr.hints import refuse_unknown
from jaxsr.trees.operators import Operator

Model = TypeVar("Model")

_ALIASES = {"seed": "random_state", "maxsize": "max_size", "timeout_in_seconds": "time_limit"}


def from_table(kind: type[Model], table: Mapping[str, Any]) -> Model:
    """An estimator, with nested tables as its option classes. Values are not yet checked."""
    refuse_unknown(table, kind().get_params(deep=False), "key", _ALIASES)  # type: ignore[attr-defined]
    arguments = dict(table)
    for name, options in getattr(kind, "_option_classes", {}).items():
        if isinstance(given := arguments.get(name), Mapping):
            known = [field.name for field in dataclasses.fields(options)]
            refuse_unknown(given, known, f"key of {name}")
            arguments[name] = options(
                **{key: tuple(item) if type(item) is list else item for key, item in given.items()}
            )
    return kind(**arguments)


def to_table(model: Any) -> dict[str, Any]:
    """All the estimator's parameters in the types of JSON. A function leaves only its `<name>`."""
    return {name: plain(value) for name, value in model.get_params(deep=False).items()}


def plain(value: Any) -> Any:
    """`value` in the types of JSON, which has no infinity."""
    if isinstance(value, Operator):
        return str(value.name)
    if callable(value) or (hasattr(value, "update") and hasattr(value, "init")):
        return f"<{getattr(value, '__name__', type(value).__name__)}>"
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, Sequence | set | frozenset):
        return [plain(item) for item in value]
    return str(value)
