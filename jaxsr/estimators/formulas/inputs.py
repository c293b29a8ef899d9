"""Telling a formula's columns from its constants, and checking what `fit_formula` is given."""

import math
import numbers
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from jaxsr.estimators.formulas.uncertainty import Rows
from jaxsr.estimators.validation import NamedArray, training_table
from jaxsr.expressions.expression import checked_names
from jaxsr.expressions.parametric import Parametric
from jaxsr.hints import refuse_unknown

MAX_CONSTANTS = 200


def as_table(X: Any, names: Collection[str]) -> Any:
    """A mapping as a data frame, and a vector as one column, which keeps a name among `names`."""
    if isinstance(X, Mapping):
        import pandas as pd

        return pd.DataFrame(dict(X))
    if hasattr(X, "columns") or np.ndim(X) > 1:
        return X
    if hasattr(X, "to_frame") and X.name in names:
        return X.to_frame()
    return np.asanyarray(X).reshape(-1, 1)


def column_names(
    X: Any, names: Iterable[str] | None, mentioned: Sequence[str], started: Collection[str]
) -> tuple[str, ...]:
    """What the formula calls X's columns. `mentioned` holds all the names in it."""
    width = np.shape(X)[1]
    if names is not None:
        if len(names := checked_names(names)) != width:
            raise ValueError(f"names has {len(names)} entries, but X has {width} columns.")
        return names
    if _is_labelled(X):
        return checked_names(map(str, X.columns))
    unstarted = [name for name in mentioned if name not in started]
    if width == 1 and "x" in unstarted:
        return ("x",)
    numbered = tuple(f"x{column}" for column in range(width))
    if beyond := [n for n in unstarted if re.fullmatch(r"x[0-9]+", n) and n not in numbered]:
        raise ValueError(
            f"The formula uses {beyond[0]}, but X's columns end at {numbered[-1]}, counting from "
            "x0. To call them otherwise, pass names=[...]."
        )
    return (unstarted[0],) if width == len(unstarted) == 1 and started else numbered


def _is_labelled(X: Any) -> bool:
    return any(isinstance(label, str) for label in getattr(X, "columns", ()))


def checked_start(formula: Parametric, start: Mapping[str, float]) -> np.ndarray:
    """The start of each constant, or NaN."""
    constants, columns = formula.constants, formula.columns
    if not constants:
        raise ValueError("The formula has no constants to fit. Name them, as in 'a*exp(-b*x)'.")
    if len(constants) > MAX_CONSTANTS:
        raise ValueError(f"There are {len(constants)} constants; the limit is {MAX_CONSTANTS}.")
    if len(constants) > 1 and formula.template.used_names == constants:
        raise ValueError(
            f"The formula uses none of X's columns, which are {list(columns[:20])}. "
            "Use those names, or pass names=[...] to give the columns yours."
        )
    for name, value in start.items():
        if name in columns:
            raise ValueError(f"{name!r} has a start, but it is a column of X. Rename the constant.")
        refuse_unknown([name], constants, "constant")
        is_number = isinstance(value, numbers.Real) or getattr(value, "shape", None) == ()
        if value is not None and not (is_number and math.isfinite(value)):
            raise ValueError(f"The start of {name!r} must be a finite number, not {value!r}.")
    return np.array([start.get(name) for name in constants], float)


def checked_rows(formula: Parametric, X: Any, y: Any, sample_weight: Any, sigma: Any) -> Rows:
    """A data frame's columns that the formula does not use may hold anything, and become 0."""
    names, used = formula.columns, set(formula.template.used_names)
    if hasattr(X, "iloc"):
        kept = [column for column, name in enumerate(names) if name in used]
        part = X.iloc[:, kept].set_axis([names[column] for column in kept], axis=1)
    else:
        kept, part = list(range(len(names))), NamedArray(X, names)
    part = part if kept else np.zeros((len(X), 1))
    table = training_table(BaseEstimator(), part, y, sample_weight, sigma)
    if table.Y.shape[1] > 1:
        raise ValueError(f"y has {table.Y.shape[1]} columns, but a formula is fitted to one.")
    inputs, target, weights = table.X, table.Y[:, 0], table.weights
    if len(kept) < len(names):
        inputs, given = np.zeros((len(target), len(names)), order="F"), inputs
        inputs[:, kept] = given[:, : len(kept)]
    if len(target) < len(formula.constants):
        raise ValueError(f"{len(target)} rows cannot determine {len(formula.constants)} constants.")
    weights = np.ones(len(target)) if weights is None else weights
    return Rows(inputs, target, weights, table.sigma_of(0))


def per_row(given: Any, what: str, rows: int, *, may_be_zero: bool = False) -> np.ndarray:
    """One positive number for each row, from that many or from one."""
    values = np.asarray(given, np.float64)
    if values.shape not in ((), (rows,)):
        raise ValueError(f"{what} must be one number or have shape ({rows},), not {values.shape}.")
    values = np.broadcast_to(values, rows)
    is_good = np.isfinite(values) & ((values >= 0) if may_be_zero else (values > 0))
    if not is_good.all():
        row = int(is_good.argmin())
        raise ValueError(f"{what} must be positive and finite, but is {values[row]} in row {row}.")
    return values
