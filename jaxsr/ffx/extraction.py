"""FFX from end to end: build bases, fit sparse models, and keep those that validate best."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxsr.ffx.bases import TARGET, Atoms, Basis, Rows, is_denominator, multiply, order, products
from jaxsr.ffx.descent import Limits, compiled_path, padded_width
from jaxsr.ffx.growth import Growth, pool_size
from jaxsr.ffx.models import LeastSquares, Model
from jaxsr.ffx.options import FFXOptions
from jaxsr.ffx.pool import Pool

# Without refitting, the net sees every product if there are no more than this.
_SHRUNKEN_POOL = 512
_FEWEST_TO_SPLIT = 10


class Judged(NamedTuple):
    model: Model
    score: float  # The lowest is the one to choose.


def compile_solver(options: FFXOptions) -> None:
    """Compile all that an `Extraction` with these options runs, whatever its table."""
    width = padded_width(1)
    while width <= padded_width(pool_size(options) if options.refit else _SHRUNKEN_POOL):
        compiled_path(width, options.penalties)
        width *= 2


class Extraction:
    """`rows` are in random order. The plain atoms are tried alone before the others join them.

    Overflow and division by zero mark bases to leave out: run it under `np.errstate`.
    """

    def __init__(self, rows: Rows, atoms: Atoms, options: FFXOptions) -> None:
        self._rows, self._options, self._atoms = rows, options, atoms
        self._plain, self._all = atoms.plain, [*atoms.plain, *atoms.others]
        held = math.ceil(options.validation * len(rows)) if len(rows) >= _FEWEST_TO_SPLIT else 0
        self._training, self._validation = rows[held:], rows[:held] if held else rows
        self._variance = float(rows.shares @ (rows.y - rows.shares @ rows.y) ** 2)
        self._floor = 1e-24 * self._variance + 1e-30 * float(rows.shares @ rows.y**2)
        self._growths: list[Growth] = []
        self._found: dict[tuple[Basis, ...], None] = {(): None}
        self._shrunken: dict[int, tuple[float, Model]] = {}
        self.evaluations = 0

    def steps(self) -> Iterator[None]:
        """Do the work, pausing often; `front` may be called at any pause."""
        if self._all and self._variance > 0:
            yield from self._grow() if self._options.refit else self._shrink()

    def front(self) -> list[Model]:
        """The models that validate better than all with fewer bases, smallest first."""
        return [model for _, model in self._validated()]

    def judged(self) -> list[Judged]:
        """The front, scored for choice and, if the options say so, refitted on all the rows."""
        front = self._validated()
        if not self._options.refit:
            return [Judged(model, error) for error, model in front]
        # A few validation rows can veto a good model by chance, so growth's choice competes too.
        leaders = [growth.leader.bases for growth in self._growths]
        subsets = list(dict.fromkeys([*(model.bases for _, model in front), *leaders]))
        solver, count = LeastSquares(subsets, self._rows), len(self._rows)
        judged = []
        for model in map(solver.fit, subsets):
            error = solver.left_out_error(model) + self._floor + 1e-300
            cost = sum(self._atoms.cost(basis, count) for basis in model.bases)
            cost += self._atoms.risk(model.bases, count)
            if error < math.inf:
                judged.append(Judged(model, count * math.log(error) + cost))
        return judged

    def _validated(self) -> list[tuple[float, Model]]:
        solver = LeastSquares(list(self._found), self._training)
        models = [solver.fit(bases) for bases in self._found]
        scored = [(self._validation_error(model), model) for model in models]
        scored = sorted([*scored, *self._shrunken.values()], key=lambda s: (len(s[1].bases), s[0]))
        front = scored[:1]
        for error, model in scored[1:]:
            if error < front[-1][0] * (1 - 1e-9) - self._floor:
                front.append((error, model))
        return front

    def _validation_error(self, model: Model) -> float:
        if any(map(is_denominator, model.bases)) and model.error(self._rows) == math.inf:
            return math.inf
        return model.error(self._validation)

    def _grow(self) -> Iterator[None]:
        stages = [(self._plain, False)] if 0 < len(self._plain) < len(self._all) else []
        stages.append((self._all, False))
        if self._options.rational:
            stages.append((self._plain or self._all, True))
        for atoms, rational in stages:
            if rational or not self._growths:
                self._growths.append(Growth(self._training, self._options, self._atoms))
            growth = self._growths[-1]
            for _ in growth.rounds(atoms, rational=rational):
                self.evaluations += len(growth.subsets)
                if self._options.refit:
                    subsets = (s.bases for g in self._growths for s in g.subsets.values())
                    self._found = dict.fromkeys(subsets)
                yield
            if growth.is_exact and len(growth.leader.bases) <= 4:
                return

    def _shrink(self) -> Iterator[None]:
        """Icke and Bongard's Algorithm 1: paths on the columns alone, and on all the bases."""
        options = self._options
        bases, is_whole = products(self._all, options.max_order, _SHRUNKEN_POOL)
        if not is_whole:
            yield from self._grow()
            growth = self._growths[0]
            chosen = (basis for subset in growth.subsets.values() for basis in subset.bases)
            bases = list(dict.fromkeys([*chosen, *growth.seen, *bases]))[:_SHRUNKEN_POOL]
        lists = [self._plain[:_SHRUNKEN_POOL], sorted(bases, key=order)]
        if options.rational:
            above = lists[1][: _SHRUNKEN_POOL // 2]
            lists.append([*above, *(multiply(TARGET, basis) for basis in above)])
        pools = [pool for bases in lists if (pool := Pool(bases, self._training)).bases]
        for l1_ratio in sorted(options.l1_ratios, reverse=True):
            for pool in pools:
                path = pool.net(l1_ratio, options.penalties, Limits(1e-6, 200, options.max_bases))
                self._keep_best(pool, path * pool.y_spread / pool.spreads)
                yield

    def _keep_best(self, pool: Pool, path: np.ndarray) -> None:
        """Keep each model of a path that validates best for its number of bases."""
        rows, intercepts = self._validation, pool.y_mean - path @ pool.means
        errors = (path @ rows.values(pool.bases) + intercepts[:, None] - rows.y) ** 2 @ rows.shares
        is_rational = any(map(is_denominator, pool.bases))
        for coefs, intercept, error in zip(path, intercepts.tolist(), errors.tolist(), strict=True):
            used = np.flatnonzero(coefs).tolist()
            if 0 < len(used) <= self._options.max_bases:
                self.evaluations += 1
                model = Model(tuple(pool.bases[j] for j in used), coefs[used], intercept)
                error = self._validation_error(model) if is_rational else error
                if error < self._shrunken.get(len(used), (math.inf,))[0]:
                    self._shrunken[len(used)] = error, model
