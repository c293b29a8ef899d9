"""Decides which of the search's trees are polished, and restates them in the user's units."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsr.estimators.host.terminals import Terminals
from jaxsr.expressions.nodes import call
from jaxsr.expressions.polish import Candidate, Polisher
from jaxsr.expressions.skeleton import tree_to_node
from jaxsr.search.hall import head_of
from jaxsr.search.pool import NO_COLUMN
from jaxsr.search.terms import POWER
from jaxsr.trees.operators import Operator

# Charges for each node, in units of the hall's score, taken in turn. A low one finds the best
# model of noisy data; a high one finds the short tree that is a law but for its constants.
_CHARGES = (0.15, 0.03, 0.5)
_NEARLY_EXACT = np.log(1e-9)


class Scout:
    def __init__(
        self, polisher: Polisher, terminals: Terminals, operators: Sequence[Operator]
    ) -> None:
        self._polisher, self._terminals, self._operators = polisher, terminals, operators
        self._charges = itertools.cycle(_CHARGES)
        self._tried: dict[tuple[int, int], tuple[bytes, float]] = {}

    def polish(self, hall: Any, until: float, exact_until: float = 0) -> None:
        """Polish new trees of a `Hall` of NumPy arrays, best first, until the work reaches `until`.

        Trees that are exact in float32 may take it on to `exact_until`.
        """
        record = np.minimum.accumulate(hall.score, axis=1)
        smaller = np.pad(record[:, :-1], ((0, 0), (1, 0)), constant_values=np.inf)
        places = [(h, s) for h, s in np.argwhere(hall.score < smaller - 0.01).tolist()]
        places = [place for place in places if self._is_new(hall, place)]
        while places:
            if self._polisher.work >= until:
                places = [place for place in places if hall.score[place] < _NEARLY_EXACT]
                if not places or self._polisher.work >= exact_until or self._polisher.exact:
                    return
            charge = next(self._charges)
            place = min(places, key=lambda p: max(hall.score[p], _NEARLY_EXACT - 4) + charge * p[1])
            places.remove(place)
            self._tried[place] = hall.trees.code[place].tobytes(), hall.score[place]
            self._polisher.add(self._candidate(hall, place))

    def _is_new(self, hall: Any, place: tuple[int, int]) -> bool:
        code, score = self._tried.get(place, (b"", np.inf))
        return code != hall.trees.code[place].tobytes() or hall.score[place] < score - 1

    def _candidate(self, hall: Any, place: tuple[int, int]) -> Candidate:
        core = tree_to_node(hall.trees.take(place), self._operators, self._terminals.__getitem__)
        terms = [
            self._terminals[a]
            if b == NO_COLUMN
            else call("mul", self._terminals[a], self._terminals[b])
            for a, b in hall.terms[place].tolist()
            if a != NO_COLUMN
        ]
        is_power = head_of(place[0]) == POWER
        if scale := self._terminals.scale:
            core = core if is_power else call("mul", scale, core)
            terms = [scale, *(term if is_power else call("mul", scale, term) for term in terms)]
        return Candidate(core, "power" if is_power else "additive", tuple(terms))
