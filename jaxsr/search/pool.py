"""The rows that the search sees: a float32 sample of fixed shape, in units near one."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

POOL_ROWS = 2048
FEATURE_SLOTS = 64
MOST_FEATURED = 14
NO_COLUMN = -1


class Scaling(NamedTuple):
    """The search sees `(x - shift) / 10**decade`."""

    shift: Float[Array, " columns"]
    decade: Int[Array, " columns"]


class Pool(NamedTuple):
    """Shuffled rows, padded so that tables of similar shape share compiled code.

    The last `FEATURE_SLOTS` columns are for features: functions of the table's columns that the
    host adds during a search. A slot is written once, as trees may go on referring to it.
    """

    X: Float[Array, "width pool_rows"]
    y: Float[Array, " pool_rows"]
    y_offset: Float[Array, " pool_rows"]  # y about its mean, which float32 would blur.
    weight: Float[Array, " pool_rows"]  # Multiplies residuals.
    rows: Int[Array, ""]
    columns: Int[Array, ""]
    featured: Int[Array, " most_featured"]  # The columns that the host recommends, or NO_COLUMN.


class Sample(NamedTuple):
    X: Float[Array, "width rows"]
    y: Float[Array, " rows"]
    y_offset: Float[Array, " rows"]
    weight: Float[Array, " rows"]


def pooled_rows(rows: int) -> np.ndarray:
    """Which of a table's rows are in its pool. Those of a small table repeat."""
    chosen = np.random.default_rng(0).choice(rows, min(rows, POOL_ROWS), replace=False)
    return np.resize(chosen, POOL_ROWS)


def padded_columns(columns: int) -> int:
    padded = 16
    while padded < columns:
        padded *= 4
    return padded


def make_pool(X: Any, y: Any, weights: Any = None, width: int = 0) -> tuple[Pool, Scaling]:
    """NumPy input is rescaled in float64, before float32 can overflow or blur it.

    The pool has room for at least `width` columns.
    """
    xp: Any = jnp if any(isinstance(a, jax.Array) for a in (X, y, weights)) else np
    rows, columns = X.shape
    chosen = pooled_rows(rows)
    scaled, scaling = rescale(xp, X[chosen].T)
    y = y[chosen] / _typical_size(xp, y[chosen])
    weights = np.ones(POOL_ROWS) if weights is None else weights[chosen]
    pool = Pool(
        xp.pad(
            scaled, ((0, padded_columns(max(columns, width)) - columns + FEATURE_SLOTS), (0, 0))
        ),
        y.astype(np.float32),
        (y - y.mean()).astype(np.float32),
        xp.sqrt(weights / weights.max()).astype(np.float32),
        xp.asarray(min(rows, POOL_ROWS), np.int32),
        xp.asarray(columns, np.int32),
        xp.full(MOST_FEATURED, NO_COLUMN, np.int32),
    )
    return pool, scaling


def is_offset(low: Any, high: Any) -> Any:
    """Whether a column with this range is like a timestamp: far from zero beside its spread."""
    return (high > low) & (high - low < 1e-3 * abs(low))


def round_origins(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """For each column that is like a timestamp, a round number just below it; for others, zero."""
    step = 10.0 ** np.floor(np.log10(np.where(high > low, high - low, 1.0)))
    step = np.where(np.abs(low) >= 1000, np.maximum(step, 1.0), step)
    return np.where(is_offset(low, high), np.floor(low / step) * step, 0.0)


def rescale(xp: Any, columns: Any) -> tuple[Any, Scaling]:
    """Only whole decades are taken out, so columns of like size keep their ratio."""
    low, high = columns.min(1), columns.max(1)
    shift = xp.where(is_offset(low, high) & (xp.abs(low) < 1e38), low, 0.0).astype(np.float32)
    columns = columns - shift[:, None]
    magnitude = xp.log10(_typical_size(xp, columns))
    decade = xp.where(xp.abs(magnitude) < 1, 0, xp.round(magnitude - 0.25))
    scaled = (columns / 10.0 ** decade[:, None]).astype(np.float32)
    return scaled, Scaling(shift, decade.astype(np.int32))


def _typical_size(xp: Any, values: Any) -> Any:
    """The median magnitude; failing that the largest; failing that one."""
    median, largest = xp.median(xp.abs(values), axis=-1), xp.abs(values).max(-1)
    return xp.where(median > 1e-30 * largest, median, xp.where(largest > 0, largest, 1.0))


def take_sample(pool: Pool, start: Array | int, count: int) -> Sample:
    """`count` rows from `start` on. Where a small table repeats, the repeats have no weight."""
    at = jnp.arange(count, dtype=jnp.int32)
    row = (start + at) % pool.rows
    weight = jnp.where(at < pool.rows, pool.weight[row], 0.0)
    return Sample(pool.X[:, row], pool.y[row], pool.y_offset[row], weight)
