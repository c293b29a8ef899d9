"""A best-first search among the neighbours of the best models.

Evolution finds a model's outline from a few rows. Here its details are settled, one priced move at
a time: a part is added, dropped or replaced.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import Apply, Node, Number
from jaxsr.expressions.polish.agenda import OVERSHOOT, REACH, Agenda, Move
from jaxsr.expressions.polish.algebra import Sum
from jaxsr.expressions.polish.growing import Grower
from jaxsr.expressions.polish.model import Fitter, Model
from jaxsr.expressions.polish.pruning import prunings
from jaxsr.expressions.polish.reshaping import Reshaper
from jaxsr.expressions.polish.sample import Sample
from jaxsr.expressions.polish.sensitivity import Proposal
from jaxsr.expressions.polish.simplifier import Simplifier, gauged, untied
from jaxsr.expressions.polish.symmetries import Slopes
from jaxsr.expressions.polish.targets import Target

_MOST_PRUNINGS, _MOST_QUANTITIES = 6, 4
# Cheap gains never run out on a look-alike, so rewriting and reshaping have a share of the work.
_COSTLY_SHARE = 0.4
_PATIENCE = 1.0  # In nats: a model's costly moves wait for its cheap ones that promise a gain.
_SETTLING_WORK = 30_000

# On its few rows, evolution cannot see a gain of under so many nats a row in a model that leaves
# over this share of the variance. Each such gain earns this work, spent this much faster.
_FINE_GAIN, _ROUGH, _REWARD, _BONUS = 0.06, 0.01, 800_000, 3


class Explorer:
    """See `Agenda` for the `prices`. `keep` is shown each model that is good for its size."""

    def __init__(
        self,
        fitter: Fitter,
        sample: Sample,
        variables: list[Sum],
        prices: Sequence[float | None],
        keep: Callable[[Model], object],
    ) -> None:
        self._fitter, self._sample, self._keep = fitter, sample, keep
        self._grower, self._reshaper = Grower(fitter, sample, variables), Reshaper(fitter)
        self._max_size, self._takes_fine_gains = fitter.limits.max_size, 0 in prices
        self._agenda = Agenda(sample.rows, self._max_size, prices)
        self._seen: set[object] = set()
        # The work that is left to spend, that has been earned, and that is owed to costly moves.
        self._purse = self._reward = self._owed = 0.0

    def note(self, model: Model) -> None:
        """Take a model, fitted on this sample, as a starting point."""
        size = nodes.size(model.node)
        if size <= self._max_size + OVERSHOOT and self._is_new((size, round(model.merit, 1))):
            if model.is_permitted or size > self._max_size:
                self._agenda.set_record(size, model.merit)
            self._queue(self._expand, model)

    def spend(self, work: float, is_done: Callable[[], bool]) -> None:
        """Make the most promising moves for about this much work, or more while that pays."""
        bonus = min(self._reward, _BONUS * work)
        self._reward -= bonus
        self._purse = min(self._purse, 0) + work + bonus
        while self._purse > 0 and not is_done():
            if not (move := self._agenda.pop(self._owed > 0 and not self._reward)):
                return
            before = self._fitter.work
            self._fitter.charge(100 + len(self._agenda.waiting))
            move.make()
            spent = self._fitter.work - before
            self._purse -= spent
            self._owed = min(self._owed + spent * (_COSTLY_SHARE - move.is_costly), _SETTLING_WORK)

    def _is_new(self, key: object) -> bool:
        count = len(self._seen)
        self._seen.add(key)
        return len(self._seen) > count

    def _fit(self, form: Sum) -> None:
        fitter, sample, agenda = self._fitter, self._sample, self._agenda
        if (model := fitter.fit(gauged(form, sample), sample, 8)) is None:
            return
        leader = agenda.record(self._max_size)
        if model.merit < agenda.record(nodes.size(model.node)) + REACH:
            snapped = Simplifier(fitter, fitter.work + _SETTLING_WORK).snap(model)
            for each in dict.fromkeys([model, snapped]):
                self._keep(each)
            model = snapped
        self.note(model)
        is_fine = 1 < leader - agenda.record(self._max_size) < _FINE_GAIN * sample.rows
        if self._takes_fine_gains and is_fine and model.unexplained > _ROUGH:
            self._reward = _REWARD

    def _expand(self, model: Model) -> None:
        proposals = prunings(model, self._fitter)[:_MOST_PRUNINGS]
        if not model.excess:
            quantities = Slopes(model).quantities()[:_MOST_QUANTITIES]
            proposals += self._grower.proposals(model, quantities)
            self._queue(self._rewrite, model, _PATIENCE)
        self._propose(proposals)

    def _rewrite(self, model: Model) -> None:
        simplifier = Simplifier(self._fitter, self._fitter.work + _SETTLING_WORK)
        self._propose(Proposal(model.merit - 1, form) for form in simplifier.rewritten(model))
        self._propose([Proposal(model.merit, untied(model.form, self._sample, loosen=True))])
        self._reshape(model)

    def _reshape(self, model: Model) -> None:
        if proposals := self._reshaper.proposals(model, 1 + 3 * self._agenda.nats_per_node):
            self._propose(proposals)
            self._queue(self._reshape, model, 2 * _PATIENCE)

    def _queue(self, action: Callable[[Model], None], model: Model, delay: float = 0.0) -> None:
        """A move with a `delay` is a costly one. Only the form waits: a model has large arrays."""
        make = partial(self._revive, action, model.form, model.target)
        move = Move(model.merit + delay, nodes.size(model.node), make, is_costly=delay > 0)
        self._agenda.waiting.append(move)

    def _revive(self, action: Callable[[Model], None], form: Sum, target: Target) -> None:
        if model := self._fitter.fit_under(form, self._sample, target, 0):
            action(model)

    def _propose(self, proposals: Iterable[Proposal]) -> None:
        writer = self._fitter.writer
        for forecast, form in filter(lambda proposal: math.isfinite(proposal.forecast), proposals):
            node = writer.write(form)
            self._fitter.charge(3 * (size := nodes.size(node)))
            if size <= self._max_size + OVERSHOOT and writer.permits(node):
                if self._is_new((_outline(node), round(forecast / 4))):
                    self._agenda.waiting.append(Move(forecast, size, partial(self._fit, form)))


def _outline(formula: Node) -> tuple[object, ...]:
    """The formula without its decimals."""
    kept = (n for n in nodes.walk(formula) if not isinstance(n, Number) or n.exact)
    return tuple(n.name if isinstance(n, Apply) else n for n in kept)
