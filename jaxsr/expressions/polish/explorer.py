"""A best-first search among the neighbours of the best models, on all the sample's rows.

Evolution sees few rows, so it finds a model's outline. Its details are settled here.
"""

import itertools
import math
from collections.abc import Callable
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
# In turn, how much it counts against a move to fall short of the leader, and not only of the
# models of its size. The last fills in the front.
_AMBITIONS = (1.0, 1.0, 1.0, 0.0)
_SETTLING_WORK = 30_000


class _Move(NamedTuple):
    """To fit a form or, if it has been fitted, to list the model's neighbours."""

    merit: float
    size: int
    form: Sum
    model: Model | None = None


class Explorer:
    """`keep` is shown every model that is fitted."""

    def __init__(
        self, fitter: Fitter, sample: Sample, variables: list[Sum], keep: Callable[[Model], object]
    ) -> None:
        self._fitter, self._sample, self._keep = fitter, sample, keep
        self._grower, self._reshaper = Grower(fitter, sample, variables), Reshaper(fitter)
        self._max_size = fitter.limits.max_size
        self._records = np.full(
            self._max_size + _OVERSHOOT + 1, math.inf
        )  # Merit, up to each size.
        self._waiting: list[_Move] = []
        self._seen: set[object] = set()
        self._ambitions = itertools.cycle(_AMBITIONS)

    def note(self, model: Model) -> None:
        """Take a model as a starting point."""
        size = nodes.size(model.node)
        if size < len(self._records) and self._is_new((size, round(model.merit, 1))):
            if model.is_permitted or size > self._max_size:
                self._records[size:] = np.minimum(self._records[size:], model.merit)
            self._waiting.append(_Move(model.merit, size, model.form, model))

    def step(self) -> bool:
        """Make the most promising move. False if none is worth making."""
        ambition, leader = next(self._ambitions), self._records[self._max_size]
        reach = 12 + 0.005 * self._sample.rows

        def lag(move: _Move) -> float:
            behind = move.merit - self._records[move.size]
            if move.size > self._max_size:
                # Only what is left of its gain after pruning counts.
                return max(
                    behind, 0.25 * (move.merit - leader) + 1 if move.merit > leader else behind / 4
                )
            return (1 - ambition) * behind + ambition * (move.merit - leader)

        self._waiting.sort(key=lag)
        del self._waiting[_MOST_WAITING:]
        self._fitter.charge(100 + len(self._waiting))
        if not self._waiting or lag(self._waiting[0]) > reach:
            return ambition > 0 and bool(self._waiting)
        move = self._waiting.pop(0)
        if move.model:
            self._expand(
                move.model, is_leading=move.merit < leader + 3 and move.size <= self._max_size
            )
        else:
            self._fit(move.form, leader)
        return True

    def _is_new(self, key: object) -> bool:
        count = len(self._seen)
        self._seen.add(key)
        return len(self._seen) > count

    def _fit(self, form: Sum, leader: float) -> None:
        fitter, sample = self._fitter, self._sample
        if model := fitter.fit(gauged(form, sample), sample, 8):
            if model.merit < leader + 10:
                self._keep(model)
                model = Simplifier(fitter, fitter.work + _SETTLING_WORK).snap(model)
            self._keep(model)

    def _expand(self, model: Model, is_leading: bool) -> None:
        fitter = self._fitter
        proposals = prunings(model, fitter)[:_MOST_PRUNINGS]
        if not model.excess:
            found, slopes = list(sites(model)), Slopes(model)
            fitter.charge(5 * len(found) * criterion.length(model.form), self._sample.rows)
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
