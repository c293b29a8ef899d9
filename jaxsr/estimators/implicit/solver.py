"""Finds one equation after another, each on the zero set of those before, until one is refused."""

import math
import threading
import time
from typing import NamedTuple

import numpy as np

from jaxsr.estimators.implicit.fitter import DistanceFitter
from jaxsr.estimators.implicit.geometry import jet_of, within
from jaxsr.estimators.implicit.normal_form import confirmed, written
from jaxsr.estimators.implicit.points import Points
from jaxsr.estimators.implicit.shortlist import Record, Shortlist
from jaxsr.estimators.implicit.sparse_stage import run_sparse_stage
from jaxsr.estimators.job import Budget, Callback, Report
from jaxsr.expressions import nodes
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.front import Entry, Front
from jaxsr.expressions.nodes import Node, Number, Variable, call
from jaxsr.expressions.polish.writing import Writer
from jaxsr.expressions.precision import Ranges
from jaxsr.implicit.cloud import Cloud, shuffled, thin_directions
from jaxsr.implicit.score import EXACT, distances
from jaxsr.trees.operators import Operator

_SHUFFLED_ROWS = 1024


class Request(NamedTuple):
    """The user's options."""

    names: tuple[str, ...]
    ranges: Ranges
    operators: tuple[Operator, ...]
    max_size: int
    budget: Budget
    seed: int
    began: float  # The `time.perf_counter()` from which the time limit counts.
    callback: Callback | None


class Solver:
    def __init__(self, points: Points, request: Request, interrupt: threading.Event) -> None:
        self._points, self._request, self._interrupt = points, request, interrupt
        self._writer = Writer(operator.name for operator in request.operators)
        self._roots: list[Node] = []
        self.fronts: list[Front] = []  # One for each equation.
        self.refused: Front | None = None  # Of the best candidates for one more.
        self._stopped = "exact"

    def report(self, rows: int, stopped: str | None = None) -> Report:
        seconds = time.perf_counter() - self._request.began
        return Report(rows, 0, seconds, 0.0, self._request.seed, "cpu", stopped or self._stopped)

    def solve(self) -> None:
        points = self._points
        mixed = shuffled(points.small, _SHUFFLED_ROWS)
        expected = thin_directions(points.small) - len(points.constant)
        while len(self._roots) < len(points.varying) - 1 and not self._interrupt.is_set():
            cloud, chance = within(self._roots, points.small), within(self._roots, mixed)
            if min(cloud.rows, chance.rows) < points.small.rows / 2:
                break
            is_last = expected <= len(self._roots) + 1
            shortlist = Shortlist(cloud, chance, self._writer, self._request.max_size, is_last)
            run_sparse_stage(shortlist, points.varying, self._interrupt.is_set)
            if not self._accept(shortlist):
                break
        for column, value in points.constant.items():
            self.fronts.append(self._front([self._constant(column, value)], points.large))

    def _accept(self, shortlist: Shortlist) -> bool:
        leader, large = shortlist.leader, within(self._roots, self._points.large)
        if leader is None:
            return False
        chosen = self._confirmed(leader, shortlist, large) if leader.is_relation else leader.node
        others = [r.node for r in shortlist.ranked() if r.is_permitted and r is not leader]
        front = self._front([chosen, *others], large)
        if not leader.is_relation:
            self.refused = front
            return False
        self._roots.append(chosen)
        self.fronts.append(front)
        return True

    def _confirmed(self, leader: Record, shortlist: Shortlist, large: Cloud) -> Node:
        if self._points.large is self._points.small:
            return leader.node
        cut = max(float(leader.misfit.cut), EXACT) * (1 if leader.misfit.outliers else 1.5)
        near = large.take(distances(large, jet_of(leader.node, large)) < min(cut, 0.39))
        form = confirmed(leader.form, DistanceFitter(self._writer, shortlist.max_size, near))
        record = shortlist.measure(form) if form else None
        return record.node if record and record.is_relation and record.is_permitted else leader.node

    def _constant(self, column: int, value: float) -> Node:
        if not value or self._points.small.groups is not None:
            return Variable(column)
        number = Number(abs(value), exact=value.is_integer() and abs(value) < 1e6)
        return call("sub" if value > 0 else "add", Variable(column), number)

    def _front(self, roots: list[Node], cloud: Cloud) -> Front:
        """The first formula is the chosen one. Of the rest, those that no shorter one matches."""
        names, ranges = self._request.names, self._request.ranges
        losses = {root: float(distances(cloud, jet_of(root, cloud)).mean()) for root in roots}
        kept, lowest = list[Node](), math.inf
        for root in sorted(losses, key=lambda r: (nodes.size(r), r != roots[0], losses[r])):
            is_new_size = not kept or nodes.size(root) > nodes.size(kept[-1])
            if root == roots[0] or (is_new_size and max(losses[root], EXACT) < 0.99 * lowest):
                kept.append(root)
                lowest = min(lowest, max(losses[root], EXACT))
        entries = [Entry(Expression(root, names, ranges), losses[root]) for root in kept]
        return Front(entries, kept.index(roots[0]))
