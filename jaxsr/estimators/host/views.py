"""What a leg of the search looks at. It always sees a weighted least-squares problem.

Any other loss is replaced by the one that matches it at the best formula so far. With units, some
legs see only pure numbers. With a template, each leg sees the problem of one hole.
"""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from jaxsr.estimators.job import Controls, Job
from jaxsr.expressions import nodes
from jaxsr.expressions.blueprint import NO_PART
from jaxsr.expressions.groups import Reduction, reduction
from jaxsr.expressions.nodes import Node, Number, Variable
from jaxsr.expressions.polish import Candidate, Polisher
from jaxsr.expressions.polish.limits import Limits
from jaxsr.expressions.polish.polisher import Parts
from jaxsr.expressions.polish.sample import stand_in
from jaxsr.expressions.polish.template import TemplatePolisher
from jaxsr.search.pool import POOL_ROWS
from jaxsr.trees.operators import Operator

# In rounds. Where the view changes from leg to leg, legs start short and double.
_SHORTEST_LEG, _SHORTEST_HOLE_LEG, LONGEST_LEG = 8, 2, 128
_MOST_PLAIN_COLUMNS, _MOST_SUMS = 15, 5


class View(NamedTuple):
    polisher: Polisher  # Takes the leg's candidates. `X` has its columns.
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    rounds: int
    features: tuple[Node, ...] = ()  # To recommend throughout.
    # If there is a scale, trees are over `features` alone, and give `y / scale`.
    scale: Node | None = None
    admits: Callable[[Node], bool] = lambda _: True  # As a further feature.


class TableViews:
    """The views of a search for one free formula."""

    def __init__(self, job: Job, controls: Controls, operators: tuple[Operator, ...]) -> None:
        self._job, self._loss, self._limits = job, controls.loss, controls.limits
        self._dimensions = self._limits.dimensions
        found = reduction(self._dimensions) if self._dimensions else Reduction((), (), ())
        self._scales, self._groups, self._sums = found
        table = job.X, job.y, job.weights, job.names
        self.polisher = Polisher(*table, operators, self._limits, self._loss)

    def kept(self) -> list[Parts]:
        return self.polisher.kept()

    def restart(self, kept: list[Parts]) -> None:
        self.polisher.restart(kept)

    def begin(self, guesses: list[Parts]) -> None:
        """Start from the user's guesses, from what units suggest, and from a line and a power law.

        If one of those is exact, nothing need be compiled.
        """
        self.restart(guesses)
        for formula in [*(guess for (guess,) in guesses[:40]), *self._scales]:
            self.polisher.add(Candidate(formula, "additive"))
        if len(self._groups) == 1 and self._scales and not self.polisher.exact:
            self.polisher.add_curve(self._scales[0], self._groups[0])
        count = len(self._job.names)
        is_narrow = count <= min(_MOST_PLAIN_COLUMNS, len(self._job.y) // 2)
        columns = tuple(map(Variable, range(count) if is_narrow else sorted(self._limits.required)))
        for head in ("power", "additive") if columns else ():
            if not self.polisher.exact:
                self.polisher.add(Candidate(Number(1.0), head, columns), effort=0.4)

    def _working_rows(self, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some rows of X, with the target and the weights that stand in for the loss."""
        job, count = self._job, len(self._job.y)
        rows = np.random.default_rng(seed).choice(count, min(count, POOL_ROWS), replace=False)
        X, weights = job.X[rows], np.ones(len(rows)) if job.weights is None else job.weights[rows]
        return X, *stand_in(self._loss.take(rows), weights, _values(self.polisher.leader, X))

    def view(self, leg: int) -> View:
        X, y, weights = self._working_rows(leg)
        values = partial(_values, X=X)
        groups = tuple(group for group in self._groups if np.isfinite(values(group)).all())
        scales = [s for s in self._scales if np.isfinite(np.log(np.abs(values(s)))).all()]
        is_plain = groups == tuple(map(Variable, range(X.shape[1])))
        is_steady = self._loss.is_squared and not self._dimensions
        rounds = LONGEST_LEG if is_steady else _rounds(leg // 2 if self._dimensions else leg)
        if not (groups and scales and not is_plain and self._is_reduced(leg)):
            sums = self._sums[_MOST_SUMS * (leg // 2) % (len(self._sums) or 1) :] + self._sums
            return View(self.polisher, X, y, weights, rounds, sums[:_MOST_SUMS] + groups)
        scale = scales[leg // 2 % len(scales)]
        emphasis = np.minimum(np.abs(values(scale)) / np.quantile(np.abs(values(scale)), 0.8), 1)
        y, weights = y / values(scale), weights * emphasis**2
        return View(self.polisher, X, y, weights, rounds, groups, scale, self._is_pure)

    def gather(self, is_last: bool) -> None:
        """Candidates go straight to the polisher, so nothing is left to do."""

    def _is_reduced(self, leg: int) -> bool:
        """Every other leg; but half as often, once the best formula needs constants with units."""
        return leg % 4 == 0 or (leg % 2 == 0 and not self._limits.count_units(self.polisher.leader))

    def _is_pure(self, node: Node) -> bool:
        return self._dimensions is not None and self._dimensions.is_number(node)


class TemplateViews:
    """Takes the holes in turn. What it keeps starts with the latest part found for each."""

    def __init__(self, job: Job, controls: Controls, operators: tuple[Operator, ...]) -> None:
        blueprint, limits = controls.template, controls.limits
        if blueprint is None:
            raise TypeError("The job has no template.")
        self._operators, self._holes, self._max_size = operators, blueprint.holes, job.max_size
        table = job.X, job.weights, job.names
        self.polisher = TemplatePolisher(*table, operators, controls.loss, limits, blueprint)
        self._latest: list[Node | None] = [None] * len(self._holes)

    def kept(self) -> list[Parts]:
        return [tuple(part or NO_PART for part in self._latest), *self.polisher.kept()]

    def restart(self, kept: list[Parts]) -> None:
        self._latest = [None if part == NO_PART else part for part in kept[0]]
        self.polisher.restart(kept[1:])

    def begin(self, guesses: list[Parts]) -> None:
        for guess in reversed(guesses):
            self.restart([guess, *self.polisher.kept()])
            self.polisher.offer(self._completed(self._latest))

    def view(self, leg: int) -> View:
        functions = [k for k, hole in enumerate(self._holes) if hole.arguments]
        turn, self._hole = leg // len(functions), functions[leg % len(functions)]
        stand_ins, hole = self.polisher.stand_ins, self._holes[self._hole]
        filling = stand_ins.around(self._latest, self.polisher.plain)
        X, y, weights = stand_ins.problem(filling, self._hole)
        size = max(self._max_size - 2 * (len(self._holes) - 1), 1)
        self._inner = Polisher(X, y, weights, hole.arguments, self._operators, Limits(size))
        known = [self._latest[self._hole], *(parts[self._hole] for parts in self.polisher.kept())]
        self._inner.restart((hole.alone(part).root,) for part in dict.fromkeys(known) if part)
        self._offered: set[Node] = set()
        self._calls = 0
        return View(self._inner, X, y, weights, _rounds(turn, _SHORTEST_HOLE_LEG))

    def gather(self, is_last: bool) -> None:
        """Try the hole's best parts in the template, beside the latest and the best others."""
        self._calls += 1
        hole, leader = self._holes[self._hole], self._inner.leader
        self._latest[self._hole] = hole.placed(leader)
        # A longer part may lead only because it also fits what is wrong with the other holes.
        shorter = [n for (n,) in self._inner.kept() if nodes.size(n) < nodes.size(leader)]
        fresh = (node for node in (leader, *shorter) if node not in self._offered)
        for node in islice(fresh, 4 if is_last else self._calls % 8 == 0):
            self._offered.add(node)
            for others in dict.fromkeys([self._completed(self._latest), *self.polisher.kept()[:1]]):
                before, after = others[: self._hole], others[self._hole + 1 :]
                self.polisher.offer([*before, hole.placed(node), *after])

    def _completed(self, parts: list[Node | None]) -> Parts:
        """With the stand-in's constant term for each part that is missing."""
        pairs = zip(parts, self.polisher.plain.coefficients, strict=True)
        return tuple(part or Number(float(coefficients[0])) for part, coefficients in pairs)


def _values(node: Node, X: np.ndarray) -> np.ndarray:
    return np.broadcast_to(nodes.evaluate(node, list(X.T), np), len(X))


def _rounds(turn: int, shortest: int = _SHORTEST_LEG) -> int:
    return min(shortest << min(turn, 8), LONGEST_LEG)
