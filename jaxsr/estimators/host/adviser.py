"""Feeds the search with features: pieces of its own polished models, and FFX's bases."""

import math
from collections.abc import Callable

from jaxsr.estimators.ffx.search import sparse_models
from jaxsr.estimators.host.terminals import Terminals
from jaxsr.estimators.host.views import View
from jaxsr.expressions.nodes import Node, Number
from jaxsr.expressions.polish import Candidate
from jaxsr.ffx.options import FFXOptions
from jaxsr.search.pool import MOST_FEATURED
from jaxsr.search.settings import Settings

HYBRID_OPTIONS = FFXOptions(max_bases=10)

# Advice is given after this many rounds of a leg, and then each time the count has grown by half.
_FIRST_ROUND, _GROWTH = 3, 1.5
# FFX takes longer, more so on wide tables, and its answer changes less: it has its own pace, and
# after the first leg runs once a leg.
_FFX_GROWTH = 4
_MOST_PIECES = 7


class Adviser:
    def __init__(
        self, view: View, terminals: Terminals, settings: Settings, with_ffx: bool, is_first: bool
    ) -> None:
        self._view, self._polisher, self._terminals = view, view.polisher, terminals
        self._operators = settings.engine.operators
        self._due: float = _FIRST_ROUND
        self._ffx_due = self._due if with_ffx and view.scale is None else math.inf
        self._ffx_growth = _FFX_GROWTH if is_first else math.inf
        self._bases: tuple[Node, ...] = ()
        self._bases_score = math.inf
        self._features = view.features[: MOST_FEATURED - _MOST_PIECES] if view.scale is None else ()
        terminals.recommend([*self._pieces(), *self._features])

    def _pieces(self) -> list[Node]:
        return list(filter(self._view.admits, self._polisher.pieces()))[:_MOST_PIECES]

    def advise(self, rounds: float, must_stop: Callable[[], bool]) -> bool:
        """Update the features if that is due. If `must_stop` cuts in, change nothing: say False."""
        if rounds < self._due or self._polisher.exact:
            return True
        pieces, view = [*self._pieces(), *self._features], self._view
        if rounds >= self._ffx_due:
            models = sparse_models(
                view.X,
                view.y,
                view.weights,
                options=HYBRID_OPTIONS,
                operators=self._operators,
                extra=pieces,
                must_stop=must_stop,
            )
            if must_stop():
                return False
            self._ffx_due = self._ffx_growth * rounds
            if models:
                before = self._polisher.score
                self._polisher.add(Candidate(Number(1.0), "additive", models[-1]), effort=0.4)
                if self._polisher.score < before:
                    self._bases, self._bases_score = models[-1], self._polisher.score
        # Bases that the trees have beaten are a distraction: featuring them finds fewer laws.
        if self._polisher.score < self._bases_score:
            self._bases = ()
        self._due = _GROWTH * rounds
        self._terminals.recommend([*pieces, *self._bases])
        return True
