"""Checks of the parameters that `FFXRegressor` and `FFXFeatures` share."""

import math
import numbers
from collections.abc import Iterable
from typing import Any

from jaxsr.estimators.options import require_integer
from jaxsr.ffx.options import FFXOptions
from jaxsr.trees.operators import Operator, resolve_operators

_OPERATORS = ("add", "sub", "mul", "div", "pow", "square", "sqrt", "log", "abs")
_HIGHEST_ORDER, _MOST_BASES, _MOST_PENALTIES = 12, 250, 10_000


def checked_operators(names: Iterable[str] | None) -> tuple[Operator, ...]:
    operators = resolve_operators(_OPERATORS if names is None else names)
    if not {"add", "mul"} <= {operator.name for operator in operators}:
        raise ValueError("FFX writes sums of products, so operators must include 'add' and 'mul'.")
    return operators


def checked_options(options: Any) -> FFXOptions:
    if options is None:
        return FFXOptions()
    if not isinstance(options, FFXOptions):
        raise ValueError(f"options must be a jaxsr.FFXOptions, not {options!r}.")
    for name in ("functions", "hinges", "rational", "refit"):
        if getattr(options, name) not in (True, False):
            raise ValueError(f"{name} must be True or False, not {getattr(options, name)!r}.")
    exponents = _numbers("exponents", options.exponents, -_HIGHEST_ORDER, _HIGHEST_ORDER)
    if 0 in exponents:
        raise ValueError("exponents must not include 0: every model has an intercept already.")
    if not (isinstance(options.validation, numbers.Real) and 0 <= options.validation <= 0.5):
        raise ValueError(f"validation must be a share from 0 to 0.5, not {options.validation!r}.")
    return FFXOptions(
        exponents=exponents,
        functions=bool(options.functions),
        hinges=bool(options.hinges),
        rational=bool(options.rational),
        max_order=require_integer("max_order", options.max_order, 1, _HIGHEST_ORDER),
        max_bases=require_integer("max_bases", options.max_bases, 1, _MOST_BASES),
        l1_ratios=_numbers("l1_ratios", options.l1_ratios, 0, 1),
        penalties=require_integer("penalties", options.penalties, 2, _MOST_PENALTIES),
        refit=bool(options.refit),
        validation=float(options.validation),
    )


def _numbers(name: str, values: Any, low: float, high: float) -> tuple[float, ...]:
    items = list(values) if isinstance(values, Iterable) else []
    floats = [float(item) if isinstance(item, numbers.Real) else math.nan for item in items]
    if not floats or not all(low <= item <= high for item in floats):
        raise ValueError(f"{name} must be a list of numbers from {low} to {high}, not {values!r}.")
    return tuple(dict.fromkeys(floats))
