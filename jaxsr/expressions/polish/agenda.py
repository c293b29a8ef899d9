"""The moves that an explorer has yet to make, and which of them comes next."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

OVERSHOOT = 8  # How many nodes past the limit a model may grow, to be pruned elsewhere.
# A move is worth making while it lags the best by less than these nats, these nats a row, and
# the price of these nodes.
REACH, _REACH_PER_ROW, _REACH_IN_NODES = 12.0, 0.005, 8
_MOST_WAITING = 300
_RELUCTANCE = 3  # A costly move's lag counts this many times, unless one is due.


class Move(NamedTuple):
    merit: float  # Of the model that it starts from, or is forecast to give.
    size: int
    make: Callable[[], None]
    is_costly: bool = False


class Agenda:
    """Moves are ranked by merit plus a price for each node, and the `prices` take turns.

    A price is the fall in the logarithm of the squared error that a node must bring. With None,
    a move is compared only with models no larger than itself, which fills in the front.
    """

    def __init__(self, rows: int, max_size: int, prices: Sequence[float | None]) -> None:
        self._rows, self._max_size, self._prices = rows, max_size, deque(prices)
        self._records = np.full(max_size + OVERSHOOT + 1, math.inf)
        self.waiting: list[Move] = []

    @property
    def nats_per_node(self) -> float:
        """At the latest price."""
        return 0.5 * self._rows * (self._prices[-1] or 0)

    def record(self, size: int) -> float:
        """The best merit of the models no larger than this."""
        return float(self._records[min(size, len(self._records) - 1)])

    def set_record(self, size: int, merit: float) -> None:
        self._records[size:] = np.minimum(self._records[size:], merit)

    def pop(self, is_costly_due: bool) -> Move | None:
        """None if no move is within reach at any price."""
        for _ in range(len(self._prices) if self.waiting else 0):
            self._prices.rotate(-1)
            lags, is_costly = self._lags(), np.array([move.is_costly for move in self.waiting])
            if self._prices[-1] is None:
                lags[is_costly] = math.inf
            is_due = is_costly_due and (lags[is_costly] < 1).any()
            lags = lags + 1e9 * ~is_costly if is_due else np.where(is_costly, _RELUCTANCE, 1) * lags
            order = np.argsort(lags, kind="stable")
            if lags[order[0]] < 1:
                move, *self.waiting = (self.waiting[k] for k in order[:_MOST_WAITING])
                return move
        return None

    def _lags(self) -> np.ndarray:
        """How far each waiting move is behind the best, as a share of the reach."""
        merits, sizes = map(np.array, zip(*(move[:2] for move in self.waiting), strict=True))
        lags = behind = merits - self._records[sizes]
        if self._prices[-1] is not None:
            priced = self._records + self.nats_per_node * np.arange(len(self._records))
            lags = merits + self.nats_per_node * sizes - priced[: self._max_size + 1].min()
            # A model beyond the limit will lose most of its lead to pruning.
            lags = np.where(sizes > self._max_size, np.maximum(lags, behind / 4), lags)
        reach = REACH + _REACH_PER_ROW * self._rows + _REACH_IN_NODES * self.nats_per_node
        return np.nan_to_num(lags / reach)
