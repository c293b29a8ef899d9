"""A best-first search among the neighbours of the best models.

Evolution finds a model's outline from a few rows. Here its details are settled, one priced move at
a time: a part is added, dropped or replaced.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import Apply, Node, Number
from jaxsr.expressions.polish.algebra import Sum
from jaxsr.expressions.polish.growing import Grower
from jaxsr.expressions.polish.model import Fitter, Model
from jaxsr.expressions.polish.pruning import prunings
from jaxsr.expressions.polish.reshaping import Reshaper
from jaxsr.expressions.polish.sample import Sample
from jaxsr.expressions.polish.sensitivity import Proposal
from jaxsr.expressions.polish.simplifier import Simplifier, gauged, untied
from jaxsr.expressions.polish.symmetries import Slopes

_OVERSHOOT = 8  # How many nodes past the limit a model may grow, to be pruned elsewhere.
_MOST_WAITING, _MOST_PRUNINGS = 300, 6
_COSTLY_SHARE = 0.4
_MOST_QUANTITIES = 4
_PATIENCE = 1.0  # In nats: a model's costly moves wait for its cheap ones that promise a gain.
# In the fitter's count of work.
_SETTLING_WORK, _REWARD = 30_000, 800_000
_BONUS = 3  # How much faster than usual a reward may be spent.
_FINE_GAIN = 0.06  # In nats a row.
_ROUGH = 0.01  # A share of the variance.
# A move is worth making while it lags the best by less than these nats, these nats a row, and
# the price of these nodes.
_REACH, _REACH_PER_ROW, _REACH_IN_NODES = 12.0, 0.005, 8


class _Move(NamedTuple):
    """To fit a form, or to list some neighbours of a fitted one."""

    merit: float
    size: int
    make: Callable[[], None]
    is_costly: bool = False


class Explorer:
    """Moves are ranked by merit plus a price for each node, and the `prices` take turns.

    A price is the fall in the logarithm of the squared error that a node must bring. With None,
    a move is compared only with models no larger than itself, which fills in the front. `keep` is
    shown each model that comes near to those.
    """

    def __init__(
        self,
        fitter: Fitter,
        sample: Sample,
        variables: list[Sum],
        prices: Sequence[float | None],
        keep: Callable[[Model], object],
    ) -> None:
        self._fitter, self.sample, self._keep = fitter, sample, keep
        self._grower, self._reshaper = Grower(fitter, sample, variables), Reshaper(fitter)
        self._max_size, self._prices = fitter.limits.max_size, deque(prices)
        # The best merit up to each size.
        self._records = np.full(self._max_size + _OVERSHOOT + 1, math.inf)
        self._waiting: list[_Move] = []
        self._seen: set[object] = set()
        self._purse = self._reward = self._owed = 0.0

    def note(self, model: Model) -> None:
        """Take a model, fitted on this sample, as a starting point."""
        size = nodes.size(model.node)
        if size < len(self._records) and self._is_new((size, round(model.merit, 1))):
            if model.is_permitted or size > self._max_size:
                self._records[size:] = np.minimum(self._records[size:], model.merit)
            self._queue(model.merit, model, self._expand)

    def spend(self, work: float, is_done: Callable[[], bool]) -> None:
        """Make the most promising moves for about this much work, or more while that pays."""
        bonus = min(self._reward, _BONUS * work)
        self._reward -= bonus
        self._purse = min(self._purse, 0) + work + bonus
        while self._purse > 0 and not is_done() and (move := self._next()):
            before = self._fitter.work
            move.make()
            spent = self._fitter.work - before
            self._purse -= spent
            self._owed = min(self._owed + spent * (_COSTLY_SHARE - move.is_costly), _SETTLING_WORK)

    def _next(self) -> _Move | None:
        for _ in range(len(self._prices) if self._waiting else 0):
            self._prices.rotate(-1)
            lags = self._lags(self._prices[-1])
            order = np.argsort(lags, kind="stable")
            self._fitter.charge(100 + len(order) / 2)
            if lags[order[0]] < 1:
                move, *self._waiting = (self._waiting[k] for k in order[:_MOST_WAITING])
                return move
        return None

    def _lags(self, price: float | None) -> np.ndarray:
        """How far each waiting move is behind the best, as a share of the reach."""
        merits, sizes, is_costly = np.array([(*m[:2], m.is_costly) for m in self._waiting]).T
        behind, per_node = (
            merits - self._records[sizes.astype(int)],
            0.5 * self.sample.rows * (price or 0),
        )
        within = self._records[: self._max_size + 1]
        lags = merits + per_node * sizes - np.min(within + per_node * np.arange(len(within)))
        # A model beyond the limit will lose most of its lead to pruning.
        lags = np.where(sizes > self._max_size, np.maximum(lags, behind / 4), lags)
        reach = _REACH + _REACH_PER_ROW * self.sample.rows + _REACH_IN_NODES * per_node
        lags = np.where(is_costly, np.inf, behind) if price is None else lags
        lags = np.nan_to_num(lags / reach)
        # Cheap gains never run out on a look-alike, so costly moves have their share of the work.
        is_due = self._owed > 0 and not self._reward and (lags[is_costly > 0] < 1).any()
        return np.where(is_costly, lags * (1 if is_due else 3), lags + 1e9 * is_due)

    def _is_new(self, key: object) -> bool:
        count = len(self._seen)
        self._seen.add(key)
        return len(self._seen) > count

    def _fit(self, form: Sum) -> None:
        fitter, sample = self._fitter, self.sample
        if (model := fitter.fit(gauged(form, sample), sample, 8)) is None:
            return
        leader = self._records[self._max_size]
        record = self._records[min(nodes.size(model.node), len(self._records) - 1)]
        if model.merit < record + _REACH:
            snapped = Simplifier(fitter, fitter.work + _SETTLING_WORK).snap(model)
            for each in dict.fromkeys([model, snapped]):
                self._keep(each)
            model = snapped
        self.note(model)
        # Evolution cannot see a fine gain on a rough fit with its few rows, so work pays here.
        if 0 in self._prices and model.unexplained > _ROUGH:
            if 1 < leader - self._records[self._max_size] < _FINE_GAIN * sample.rows:
                self._reward = _REWARD

    def _expand(self, model: Model) -> None:
        proposals = prunings(model, self._fitter)[:_MOST_PRUNINGS]
        if not model.excess:
            quantities = Slopes(model).quantities()[:_MOST_QUANTITIES]
            proposals += self._grower.proposals(model, quantities)
            self._queue(model.merit + _PATIENCE, model, self._rewrite)
        self._propose(proposals)

    def _rewrite(self, model: Model) -> None:
        simplifier = Simplifier(self._fitter, self._fitter.work + _SETTLING_WORK)
        self._propose(Proposal(model.merit - 1, form) for form in simplifier.rewritten(model))
        self._propose([Proposal(model.merit, untied(model.form, self.sample, loosen=True))])
        self._reshape(model)

    def _reshape(self, model: Model) -> None:
        least_gain = 1 + 1.5 * (self._prices[-1] or 0) * self.sample.rows
        if proposals := self._reshaper.proposals(model, least_gain):
            self._propose(proposals)
            self._queue(model.merit + 2 * _PATIENCE, model, self._reshape)

    def _queue(self, merit: float, model: Model, action: Callable[[Model], None]) -> None:
        self._waiting.append(
            _Move(merit, nodes.size(model.node), partial(action, model), action != self._expand)
        )

    def _propose(self, proposals: Iterable[Proposal]) -> None:
        writer = self._fitter.writer
        for forecast, form in filter(lambda proposal: math.isfinite(proposal.forecast), proposals):
            node = writer.write(form)
            self._fitter.charge(3 * (size := nodes.size(node)))
            if size < len(self._records) and writer.permits(node):
                if self._is_new((_outline(node), round(forecast / 4))):
                    self._waiting.append(_Move(forecast, size, partial(self._fit, form)))


def _outline(formula: Node) -> tuple[object, ...]:
    """The formula without its decimals."""
    kept = (n for n in nodes.walk(formula) if not isinstance(n, Number) or n.exact)
    return tuple(n.name if isinstance(n, Apply) else n for n in kept)
