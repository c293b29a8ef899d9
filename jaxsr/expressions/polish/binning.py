"""Reduces many noisy rows to a curve of a few points."""

from typing import NamedTuple

import numpy as np

_MOST_BINS, _ROWS_PER_BIN, _FEWEST_SPARE_ROWS = 40, 4, 20


class Curve(NamedTuple):
    """Values at some `u`. The squared error of other values is weighted by `mass`."""

    u: np.ndarray
    values: np.ndarray
    mass: np.ndarray

    @property
    def is_jagged(self) -> bool:
        rises = np.diff(self.values)
        rises = rises[np.abs(rises) > 1e-9 * np.abs(self.values[1:])]
        return bool(np.sum(rises[1:] * rises[:-1] < 0) > 1 + len(self.values) / 4)


class Bins:
    """For fitting `carrier * function(u)`. No bin is wide, and none holds many of the rows."""

    def __init__(self, u: np.ndarray, carrier: np.ndarray) -> None:
        if len(u) > 3 * _MOST_BINS:
            shares = np.linspace(0, 1, min(_MOST_BINS, len(u) // _ROWS_PER_BIN) // 2 + 1)[1:-1]
            spread = np.log(u) if u.min() > 0 else u
            edges = [*np.quantile(spread, shares), *(spread.min() + shares * np.ptp(spread))]
            self._bins = np.searchsorted(np.sort(edges), spread)
        else:
            self._bins = np.unique(u, return_inverse=True)[1]
        self._carrier, weights = carrier, carrier**2
        self._mass = self._totals(weights) + 1e-300
        self._at = self._totals(weights * u) / self._mass
        self._offset = u - self._at[self._bins]
        self._spread = self._totals(weights * self._offset**2)
        self._is_wide = self._spread > 1e-20 * self._mass * self._at**2
        self._is_used = (self._mass > 1e-200) & (self._at != 0)

    def _totals(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._bins, values)

    def _lines(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The function's mean and slope in each bin."""
        pull = self._carrier * wanted
        slopes = np.where(self._is_wide, self._totals(pull * self._offset) / self._spread, 0.0)
        return self._totals(pull) / self._mass, slopes

    def curve(self, wanted: np.ndarray, smooth: np.ndarray) -> Curve:
        """The function that gives `wanted`. `smooth` is like that, but without noise."""
        values, wide = self._lines(wanted)[0], self._is_wide
        if wide.sum() > 2:
            # Where a function bends, its mean over a bin is not its value in the middle.
            bend = np.gradient(self._lines(smooth)[1][wide], self._at[wide])
            values[wide] -= np.nan_to_num(0.5 * bend * self._spread[wide] / self._mass[wide])
        return Curve(*(field[self._is_used] for field in (self._at, values, self._mass)))

    def scatter(self, wanted: np.ndarray) -> float:
        """The squares that no function of u explains, or zero if there are too few rows to tell."""
        means, slopes = self._lines(wanted)
        squares = wanted @ wanted - self._mass @ means**2 - self._spread @ slopes**2
        spare = len(wanted) - self._is_used.sum() - self._is_wide.sum()
        return (
            float(max(squares, 0.0) * len(wanted) / spare) if spare >= _FEWEST_SPARE_ROWS else 0.0
        )
