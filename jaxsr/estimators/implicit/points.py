"""The user's rows, made ready: without repeats, with a scale for each column, and sampled."""

from typing import Any

import numpy as np

from jaxsr.implicit.cloud import Cloud, make_cloud

MOST_COLUMNS = 32

_SMALL_ROWS, _LARGE_ROWS = 512, 4096
_GROUPS_AT_ONCE = 16
_CONSTANT_SHARE = 0.9
_MOST_DECADES = 70


class Points:
    """The order of the rows makes no difference. `groups` numbers trajectories from 0."""

    def __init__(self, X: np.ndarray, groups: np.ndarray | None) -> None:
        if X.shape[1] > MOST_COLUMNS:
            raise ValueError(
                f"X has {X.shape[1]:,} columns, and implicit equations are sought among at most "
                f"{MOST_COLUMNS}. Pass the columns that may be related."
            )
        if X.shape[1] < 2:
            raise ValueError("An equation relates at least 2 columns, but X has 1 feature(s).")
        table = np.unique(
            np.column_stack([np.zeros(len(X)) if groups is None else groups, X]), axis=0
        )
        labels = table[:, 0].astype(int)
        if groups is not None:
            table = table[np.bincount(labels)[labels] > 1]
            labels = np.unique(table[:, 0], return_inverse=True)[1]
        _require_enough(len(X), labels, X.shape[1], groups is not None)
        self._points, self._labels = table[:, 1:].T, labels
        self._is_grouped = groups is not None

        # Rows come from a few groups at a time, so that even a small sample has several of each.
        random = np.random.default_rng(0)
        turn = random.permutation(labels.max() + 1) // _GROUPS_AT_ONCE
        self._order = np.lexsort((random.random(len(labels)), turn[labels]))
        whole = make_cloud(self._points, np.ones(X.shape[1]), labels)
        self.scales, self.constant = _scales(whole)
        if (extremes := np.abs(np.log10(self.scales))).max() > _MOST_DECADES:
            raise ValueError(
                f"Column {extremes.argmax()} of X (from 0) varies by about "
                f"{self.scales[extremes.argmax()]:.0e}, and its powers would not fit float64. "
                f"Rescale it to between 1e-{_MOST_DECADES} and 1e{_MOST_DECADES}."
            )
        self.varying = tuple(j for j in range(X.shape[1]) if j not in self.constant)
        self.small = self._sample(_SMALL_ROWS)
        self.large = self._sample(_LARGE_ROWS) if len(labels) > _SMALL_ROWS else self.small

    def _sample(self, count: int) -> Cloud:
        rows = np.sort(self._order[:count])
        groups = np.unique(self._labels[rows], return_inverse=True)[1] if self._is_grouped else None
        return make_cloud(self._points[:, rows], self.scales, groups)


def numbered_groups(groups: Any, rows: int) -> tuple[Any, Any]:
    """The distinct labels in order, and the number of each row's; or None twice."""
    if groups is None:
        return None, None
    if (labels := np.asarray(groups)).shape != (rows,):
        raise ValueError(
            f"groups must hold a label for each of the {rows} rows, not have shape {labels.shape}."
        )
    if labels.dtype.kind in "OfmM":
        import pandas as pd

        if (is_missing := pd.isna(labels)).any():
            raise ValueError(f"groups has no label in row {is_missing.argmax()}.")
    return np.unique(
        labels.astype(str) if labels.dtype.kind in "OmM" else labels, return_inverse=True
    )


def _require_enough(given: int, labels: np.ndarray, columns: int, is_grouped: bool) -> None:
    needed, groups = 2 * columns + 2, labels.max(initial=0) + 1
    if len(labels) - groups + 1 < needed:
        least, found = str(needed), f"{given} sample{'s' * (given > 1)}"
        if is_grouped:
            least = f"{needed - 1} more than there are groups"
            found = f"{len(labels)} in groups of two or more"
        elif len(labels) < given:
            found += f", of which {len(labels)} differ"
        raise ValueError(
            f"Too few points: with {columns} columns, some equation fits any few. The distinct "
            f"rows must number at least {least}, but X has {found}. Add rows or drop columns."
        )


def _scales(cloud: Cloud) -> tuple[np.ndarray, dict[int, float]]:
    """Standard deviations within groups, without wild values; and the columns that do not vary."""
    scales, constant = np.ones(len(cloud.points)), {}
    counts = np.diff(cloud.starts, append=cloud.rows)
    for j, column in enumerate(cloud.points):
        # Rows are sorted, so that a group's middle row is seldom an outlier.
        moved = column - np.repeat(column[cloud.starts + counts // 2], counts)
        median = float(np.quantile(column, 0.5, method="lower"))
        moved = moved if len(counts) > 1 else column - median
        if (np.abs(moved) <= 1e-14 * np.abs(column)).mean() >= _CONSTANT_SHARE:
            constant[j] = median
            continue
        low, high = np.quantile(column, [0.1, 0.9])
        reach = 3 * (high - low) or np.inf
        is_tame = 1.0 * ((low - reach <= column) & (column <= high + reach))
        deviations = (moved - cloud.means(moved, is_tame))[is_tame > 0]
        unit = np.abs(deviations).max()
        scales[j] = (
            unit * np.sqrt(np.mean((deviations / unit) ** 2)) if unit else np.abs(moved).max()
        )
    return scales, constant
