"""Checks of users' data, made before anything is compiled. Rows are counted from 0."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from jaxsr.expressions.expression import checked_names, column_labels

MIN_ROWS = 2
MAX_COLUMNS = 10_000
MAX_TARGETS = 1_000


@dataclass(frozen=True)
class NamedArray:
    """An X for `fit` with named columns, for callers that would rather not import pandas."""

    values: np.ndarray
    columns: Sequence[str]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype, copy=copy)


class TrainingTable(NamedTuple):
    """In float64, without rows of weight 0. The arrays may be the caller's, so read only."""

    X: np.ndarray
    Y: np.ndarray  # A column for each target.
    weights: np.ndarray | None
    sigma: np.ndarray | None  # Shaped like Y.
    names: tuple[str, ...]

    def sigma_of(self, target: int) -> np.ndarray | None:
        return None if self.sigma is None else self.sigma[:, target]


def training_data(
    estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, tuple[str, ...]]:
    """X, y, the weights and the columns' names of a `training_table` with one target."""
    y = y if y is None else column_or_1d(_as_float64(y, "y", ensure_2d=False), warn=True)
    table = training_table(estimator, X, y, sample_weight)
    note_columns(estimator, X, table)
    return table.X, table.Y[:, 0], table.weights, table.names


def note_columns(estimator: BaseEstimator, X: Any, table: TrainingTable) -> None:
    """Set `n_features_in_` and `feature_names_in_`."""
    validate_data(estimator, table.X, skip_check_array=True)
    if _labels(X):
        estimator.feature_names_in_ = np.array(table.names, dtype=object)


def training_table(
    estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any = None, sigma: Any = None
) -> TrainingTable:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    if len(getattr(X, "shape", ())) == 2:
        _require_few_columns(X.shape[1])
    labels = _labels(X)
    inputs = _as_float64(X, "X", ensure_2d=True)
    rows, columns = inputs.shape
    _require_few_columns(columns)
    names = labels or _numbered(columns)
    target = _as_float64(y, "y", ensure_2d=False)
    if target.ndim > 2 or target[0].size > MAX_TARGETS:
        raise ValueError(
            f"y must have shape (rows,) or (rows, up to {MAX_TARGETS:,}), not {target.shape}."
        )
    if len(target) != rows:
        raise ValueError(f"X has {rows} rows but y has {len(target)}; they must be equal.")
    weights = None if sample_weight is None else _weights(sample_weight, rows)
    kept = None if weights is None or weights.all() else weights > 0
    _require_finite(inputs, "X", names, kept)
    _require_finite(target, "y", None, kept)
    target = target.reshape(rows, -1)
    sigma = None if sigma is None else _sigma(sigma, target.shape, kept)
    if weights is not None and kept is not None:
        inputs, target, weights = inputs[kept], target[kept], weights[kept]
        sigma = None if sigma is None else sigma[kept]
    if len(target) < MIN_ROWS:
        which = "" if kept is None else " of non-zero weight"
        raise ValueError(f"A fit needs at least {MIN_ROWS} rows, but X has only 1 sample{which}.")
    return TrainingTable(inputs, target, weights, sigma, names)


def _require_few_columns(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"X has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def _sigma(given: Any, shape: tuple[int, ...], kept: np.ndarray | None) -> np.ndarray:
    sigma = _as_float64(
        np.full(shape, given) if np.isscalar(given) else given, "sigma", ensure_2d=False
    )
    if sigma.shape not in (shape, shape[:1]):
        raise ValueError(f"sigma must have one entry for each y, but has shape {sigma.shape}.")
    sigma = np.broadcast_to(sigma.reshape(len(sigma), -1), shape)
    _require_finite(sigma, "sigma", None, kept)
    is_bad = (sigma <= 0).any(1) & (True if kept is None else kept)
    if is_bad.any():
        row = int(is_bad.argmax())
        raise ValueError(f"sigma must be positive, but is {sigma[row].min()} in row {row}.")
    return sigma


def prediction_data(estimator: BaseEstimator, X: Any) -> np.ndarray:
    """X in float64, with its columns in the order of the fit if both have names."""
    fitted = tuple(getattr(estimator, "feature_names_in_", ()))
    labels = _labels(X)
    if fitted and labels and labels != fitted:
        present = set(labels)
        if missing := [name for name in fitted if name not in present]:
            raise ValueError(f"X lacks columns that the model was fitted on: {missing}.")
        X = X.select(fitted) if hasattr(type(X), "column_names") else X[list(fitted)]
        labels = fitted
    inputs = _as_float64(X, "X", ensure_2d=True)
    validate_data(estimator, X if labels else inputs, skip_check_array=True, reset=False)
    _require_finite(inputs, "X", labels or fitted or _numbered(inputs.shape[1]))
    return inputs


def _numbered(columns: int) -> tuple[str, ...]:
    return tuple(f"x{column}" for column in range(columns))


def _labels(X: Any) -> tuple[str, ...]:
    """A data frame's column names; empty if X has none."""
    labels = column_labels(X)
    if not any(isinstance(label, str) for label in labels):
        return ()
    if others := [label for label in labels if not isinstance(label, str)]:
        raise TypeError(
            f"Some of X's column names are strings, but {others[0]!r} is not. "
            "Convert them with X.columns = X.columns.astype(str)."
        )
    return checked_names(labels)


def _as_float64(values: Any, what: str, *, ensure_2d: bool) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(values), np.nan, values.data)
    if hasattr(values, "iloc") and values.ndim == 2:
        for label, column in values.items():
            _require_numbers(column, f"Column {label!r} of {what}")
    elif hasattr(values, "iloc") or isinstance(values, np.ndarray):
        _require_numbers(values, what)
    elif np.isscalar(values):
        raise ValueError(f"{what} must be an array with one entry for each row, not {values!r}.")
    return check_array(
        values,
        dtype=np.float64,
        ensure_2d=ensure_2d,
        allow_nd=not ensure_2d,
        ensure_all_finite=False,
        input_name=what,
    )


def _require_numbers(values: Any, what: str) -> None:
    if values.dtype.kind in "mM":
        raise ValueError(f"{what} holds dates or durations. Convert them to numbers of seconds.")
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {what} must hold real numbers.")
    if values.dtype.kind in "OSUT":
        for place, value in np.ndenumerate(np.asarray(values, dtype=object)):
            if isinstance(value, str | bytes) and not _is_number(value):
                where = ", column ".join(map(str, place))
                raise ValueError(
                    f"{what} is not numeric: row {where} holds {value!r}. "
                    "Leave the column out, or encode it as numbers."
                )


def _is_number(text: str | bytes) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _weights(sample_weight: Any, rows: int) -> np.ndarray:
    if isinstance(sample_weight, int | float | np.number):
        sample_weight = np.full(rows, sample_weight)
    weights = _as_float64(sample_weight, "sample_weight", ensure_2d=False)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have shape ({rows},), not {weights.shape}.")
    _require_finite(weights, "sample_weight", None)
    if weights[row := int(weights.argmin())] < 0:
        raise ValueError(f"sample_weight must not be negative, but is {weights[row]} in row {row}.")
    if not weights.any():
        raise ValueError("Every sample weight is zero; at least two must be positive.")
    return weights


def _require_finite(
    values: np.ndarray, what: str, names: Sequence[str] | None, kept: np.ndarray | None = None
) -> None:
    # The extremes show any NaN or infinity without allocating a mask as big as the table.
    if np.isfinite(values.min()) and np.isfinite(values.max()):
        return
    table = values.reshape(len(values), -1)
    is_bad = ~np.isfinite(table)
    if kept is not None:
        is_bad &= kept[:, None]
    if count := np.count_nonzero(is_bad):
        row, column = divmod(int(is_bad.argmax()), table.shape[1])
        kind = "a missing value (NaN)" if np.isnan(table[row, column]) else "an infinite value"
        place = f"row {row}" if names is None else f"column {names[column]!r}, row {row}"
        others = f", and {count - 1:,} more missing or infinite" if count > 1 else ""
        raise ValueError(f"{what} has {kind} in {place}{others}. Drop or fill such rows.")
