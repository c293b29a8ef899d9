"""A best-first search among the neighbours of the best models.

Evolution finds a model's outline from a few rows. Here its details are settled, one priced move at
a time: a part is added, dropped or replaced.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.polish import criterion
from jaxsr.expressions.polish.algebra import Sum
from jaxsr.expressions.polish.growing import Grower
from jaxsr.expressions.polish.model import Fitter, Model
from jaxsr.expressions.polish.pruning import prunings
from jaxsr.expressions.polish.reshaping import Reshaper
from jaxsr.expressions.polish.sample import Sample
from jaxsr.expressions.polish.sensitivity import Proposal, sites
from jaxsr.expressions.polish.simplifier import Simplifier, gauged
from jaxsr.expressions.polish.symmetries import Slopes

_OVERSHOOT = 8  # How many nodes past the limit a model may grow, to be pruned elsewhere.
_MOST_WAITING, _MOST_PRUNINGS = 300, 6
_SETTLING_WORK = 30_000
# A move is worth making while it lags the best by less than these nats, these nats a row, and
# the price of these nodes. Within a quarter of that, a model also gets the costlier moves.
_REACH, _REACH_PER_ROW, _REACH_IN_NODES = 12.0, 0.005, 8


class _Move(NamedTuple):
    """To fit a form or, if it has been fitted, to list the model's neighbours."""

    merit: float
    size: int
    form: Sum
    model: Model | None = None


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

    def note(self, model: Model) -> None:
        """Take a model, fitted on this sample, as a starting point."""
        size = nodes.size(model.node)
        if size < len(self._records) and self._is_new((size, round(model.merit, 1))):
            if model.is_permitted or size > self._max_size:
                self._records[size:] = np.minimum(self._records[size:], model.merit)
            self._waiting.append(_Move(model.merit, size, model.form, model))

    def step(self) -> bool:
        """Make the most promising move. False if none is worth making."""
        for _ in range(len(self._prices) if self._waiting else 0):
            self._prices.rotate(-1)
            lags = self._lags(self._prices[-1])
            order = np.argsort(lags, kind="stable")
            self._fitter.charge(100 + len(order) / 2)
            if (lag := lags[order[0]]) < 1:
                move, *self._waiting = (self._waiting[k] for k in order[:_MOST_WAITING])
                if move.model:
                    self._expand(move.model, lag < 0.25 and self._prices[-1] is not None)
                else:
                    self._fit(move.form)
                return True
        return False

    def _lags(self, price: float | None) -> np.ndarray:
        """How far each waiting move is behind the best, as a share of the reach."""
        merits, sizes = np.array([move[:2] for move in self._waiting]).T
        behind, per_node = (
            merits - self._records[sizes.astype(int)],
            0.5 * self.sample.rows * (price or 0),
        )
        within = self._records[: self._max_size + 1]
        lags = merits + per_node * sizes - np.min(within + per_node * np.arange(len(within)))
        # A model beyond the limit will lose most of its lead to pruning.
        lags = np.where(sizes > self._max_size, np.maximum(lags, behind / 4), lags)
        reach = _REACH + _REACH_PER_ROW * self.sample.rows + _REACH_IN_NODES * per_node
        return np.nan_to_num((behind if price is None else lags) / reach)

    def _is_new(self, key: object) -> bool:
        count = len(self._seen)
        self._seen.add(key)
        return len(self._seen) > count

    def _fit(self, form: Sum) -> None:
        fitter, sample = self._fitter, self.sample
        if (model := fitter.fit(gauged(form, sample), sample, 8)) is None:
            return
        record = self._records[min(nodes.size(model.node), len(self._records) - 1)]
        if model.merit < record + _REACH:
            snapped = Simplifier(fitter, fitter.work + _SETTLING_WORK).snap(model)
            for each in dict.fromkeys([model, snapped]):
                self._keep(each)
            model = snapped
        self.note(model)

    def _expand(self, model: Model, is_leading: bool) -> None:
        fitter = self._fitter
        proposals = prunings(model, fitter)[:_MOST_PRUNINGS]
        if not model.excess:
            found, slopes = list(sites(model)), Slopes(model)
            fitter.charge(5 * len(found) * criterion.length(model.form), self.sample.rows)
            proposals += self._grower.proposals(model, found, slopes.quantities()[:4])
            if is_leading:
                proposals += self._reshaper.proposals(model, found, slopes)
                simplifier = Simplifier(fitter, fitter.work + _SETTLING_WORK)
                proposals += [Proposal(model.merit - 1, f) for f in simplifier.rewritten(model)]
        for forecast, form in proposals:
            if not math.isfinite(forecast):
                continue
            node = fitter.writer.write(form)
            fitter.charge(3 * (size := nodes.size(node)))
            if size < len(self._records) and fitter.writer.permits(node):
                if self._is_new((_outline(node), round(forecast / 4))):
                    self._waiting.append(_Move(forecast, size, form))


def _outline(node: nodes.Node) -> tuple[object, ...]:
    """The formula without its decimals."""
    return tuple(
        n.name
        if isinstance(n, nodes.Apply)
        else None
        if isinstance(n, nodes.Number) and not n.exact
        else n
        for n in nodes.walk(node)
    )
