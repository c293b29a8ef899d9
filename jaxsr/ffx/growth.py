"""Grows higher products from the bases already chosen, and keeps the best subset of each size."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxsr.ffx.bases import TARGET, UNIT, Atoms, Basis, Rows, multiply, order, products, reductions
from jaxsr.ffx.descent import Limits
from jaxsr.ffx.options import FFXOptions
from jaxsr.ffx.pool import EXACT, Pool
from jaxsr.ffx.screening import promising_products

_ROUNDS = 10
_NEWCOMERS = 64
_FIRST_POOL = 128
_BROAD_PARENTS = 512
# Subsets are extended this far past the leader, since bases may pay only together.
_LOOKAHEAD = 12


class Subset(NamedTuple):
    bases: tuple[Basis, ...]
    unexplained: float
    score: float  # Twice its description length, in nats.


def pool_size(options: FFXOptions) -> int:
    """The most bases that growth puts in one pool."""
    return max(_FIRST_POOL, options.max_bases + _LOOKAHEAD + _NEWCOMERS)


class Growth:
    def __init__(self, rows: Rows, options: FFXOptions, atoms: Atoms) -> None:
        self._rows, self._options, self._atoms = rows, options, atoms
        self._most = min(options.max_bases, max(len(rows) - 2, 1))
        self.subsets = {0: Subset((), 1.0, 0.0)}
        self.seen: dict[Basis, float] = {}

    @property
    def leader(self) -> Subset:
        return min(self.subsets.values(), key=lambda subset: subset.score)

    @property
    def is_exact(self) -> bool:
        return self.leader.unexplained < 10 * EXACT

    def rounds(self, atoms: Sequence[Basis], *, rational: bool = False) -> Iterator[None]:
        """Improve `subsets` with products of `atoms`, pausing after each round."""
        max_order = self._options.max_order
        roots = [UNIT, TARGET] if rational else [UNIT]

        def all_products(top: int, limit: int) -> list[Basis]:
            bases = products(atoms, min(top, max_order), limit // len(roots))[0]
            return [multiply(root, basis) for basis in bases for root in roots]

        first = all_products(2 if rational else 4, _FIRST_POOL)
        broad = all_products(min(2, max_order - 1), _BROAD_PARENTS) or atoms[:_BROAD_PARENTS]
        if not first or len(self.subsets) > 1:
            smallest = self.subsets.get(2, self.subsets[0]).bases
            parents = [*roots, *self._relatives(smallest)]
            first = [*promising_products(self._rows, (), parents, atoms, max_order)[:32], *first]
        self._select(first)
        yield
        is_broad = True
        for _ in range(_ROUNDS):
            if self.is_exact:
                return
            leader, kept = self.leader, self._kept()
            parents = [*roots, *self._relatives(kept), *(broad if is_broad else ())]
            parents = list(dict.fromkeys(parents))
            found = promising_products(self._rows, leader.bases, parents, atoms, max_order)
            simpler = [b for basis in leader.bases for b in reductions(basis) if order(b)]
            self._select([*kept, *found[:_NEWCOMERS], *simpler])
            yield
            is_stalled = self.leader.score > leader.score - max(2, 0.02 * len(self._rows))
            if is_stalled and is_broad:
                return
            is_broad = is_stalled

    def _kept(self) -> list[Basis]:
        """The leader's bases, and those of a subset a little larger."""
        bases = self.leader.bases
        larger = self.subsets[max(size for size in self.subsets if size <= len(bases) + 3)]
        return list(dict.fromkeys(bases + larger.bases))[: len(bases) + _LOOKAHEAD]

    @staticmethod
    def _relatives(bases: Sequence[Basis]) -> list[Basis]:
        return [relative for basis in bases for relative in (basis, *reductions(basis))]

    def _select(self, bases: Sequence[Basis]) -> None:
        """Prune the net's subsets, the greedy one and the leader, each first extended."""
        options, rows = self._options, len(self._rows)
        bases = list(dict.fromkeys(bases))[: pool_size(options)]
        for basis in bases:
            if basis not in self.seen:
                self.seen[basis] = self._atoms.cost(basis, rows)
        pool = Pool(sorted(bases, key=self.seen.__getitem__), self._rows)
        if not pool.bases:
            return
        costs = np.array([self.seen[basis] for basis in pool.bases])
        places = {basis: j for j, basis in enumerate(pool.bases)}
        leader = [places[basis] for basis in self.leader.bases if basis in places]
        size = min(self._most + 4, max(2 * len(leader), len(leader) + _LOOKAHEAD, 20))
        size = max(1, min(size, rows - 2, rows // 2 + 2))
        starts = [[], leader] if leader else [[]]
        for l1_ratio in options.l1_ratios if options.refit else ():
            path = np.abs(pool.net(l1_ratio, options.penalties, Limits(1e-3, 20, size)))[-1]
            starts.append(np.argsort(-path, kind="stable")[: np.count_nonzero(path)].tolist())
        extended = [pool.extend(start, size, costs) for start in starts]
        if len(pool.bases) <= min(40, rows // 2):
            extended.append(pool.extend([], len(pool.bases), costs))
        for subset in dict.fromkeys(tuple(sorted(subset)) for subset in extended if subset):
            for members, unexplained in pool.prune(subset, costs):
                count = len(members)
                caution = 2 * count * (count + 1) / max(rows - count - 2, 0.5)
                score = rows * math.log(unexplained) + costs[members].sum() + caution
                chosen = tuple(pool.bases[j] for j in members.tolist())
                score += self._atoms.risk(chosen, rows)
                rival = self.subsets.get(count)
                if count <= self._most and score < (rival.score if rival else math.inf):
                    self.subsets[count] = Subset(chosen, unexplained, score)
