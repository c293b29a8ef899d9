"""Finds one equation after another, each on the zero set of those before, until one is refused."""

from collections.abc import Sequence

from jaxsr.estimators.effort import Effort
from jaxsr.estimators.implicit.fitter import DistanceFitter
from jaxsr.estimators.implicit.genetic_stage import Later, is_doubtful, run_genetic_stage
from jaxsr.estimators.implicit.geometry import jet_of, within
from jaxsr.estimators.implicit.normal_form import confirmed
from jaxsr.estimators.implicit.points import Points
from jaxsr.estimators.implicit.records import Record, Standard
from jaxsr.estimators.implicit.shortlist import Shortlist
from jaxsr.estimators.implicit.sparse_stage import finds_simple_law, run_sparse_stage
from jaxsr.estimators.implicit.spelling import degree
from jaxsr.estimators.implicit.writer import EquationWriter
from jaxsr.expressions import nodes
from jaxsr.expressions.expression import Expression, column_ranges
from jaxsr.expressions.front import Entry, Front
from jaxsr.expressions.nodes import Node, Number, Variable, call
from jaxsr.expressions.staircase import inserted, staircase
from jaxsr.implicit.cloud import Cloud, shuffled, thin_directions
from jaxsr.implicit.score import EXACT, FARTHEST, distances
from jaxsr.trees.operators import resolve_operators

_SHUFFLED_ROWS = 1024
_MOST_REVISITED = 3
_CLOSING_SECONDS = 0.3


class Solver:
    """One budget serves all the equations. Evaluations are those of the genetic stage."""

    def __init__(self, points: Points, effort: Effort) -> None:
        self._points, self._effort, self._job = points, effort, effort.job
        effort.closing_seconds = min(_CLOSING_SECONDS, effort.time_limit / 10)
        self._ranges = column_ranges(self._job.X)
        self._writer = EquationWriter(o.name for o in resolve_operators(self._job.operators))
        self._mixed = shuffled(points.small, _SHUFFLED_ROWS)
        self._leaders: list[Record] = []
        self._stopped = "finished"
        self.fronts: list[Front] = []  # One for each equation.
        # Of the best candidates for the equation that was refused.
        self.refused = self._front([Variable(0)], points.small)

    @property
    def stopped(self) -> str:
        is_exact = self.fronts and all(leader.is_exact for leader in self._leaders)
        return "exact" if is_exact and self._stopped == "finished" else self._stopped

    def solve(self) -> None:
        points = self._points
        expected = thin_directions(points.small)
        while (found := len(self.fronts)) < len(points.varying) - 1:
            if found and (reason := self._effort.cut_short()):
                self._stopped = reason
                break
            if (shortlist := self._shortlist(range(found), expected <= found + 1)) is None:
                break
            roots = self._roots(range(found))
            self._search(shortlist, expected - found)
            if (leader := shortlist.leader) is None:
                break
            if not leader.is_relation:
                self.refused = self._alternatives(shortlist, roots)
                break
            self._leaders.append(leader)
            self.fronts.append(self._alternatives(shortlist, roots))
            self._effort.show(lambda: self.fronts[-1], is_urgent=True)
        for index in range(min(len(self.fronts) - 1, _MOST_REVISITED)):
            if degree(self._leaders[index].form) != 1 and not self._effort.cut_short():
                self._revisit(index)
        for column, value in points.constant.items():
            if nodes.size(root := self._constant(column, value)) <= self._job.max_size:
                self.fronts.append(self._front([root], points.large))

    def _shortlist(self, others: Sequence[int], is_last: bool) -> Shortlist | None:
        """An empty one, on the zero set of some of the equations found."""
        roots, small = self._roots(others), self._points.small
        cloud, mixed = within(roots, small), within(roots, self._mixed)
        if cloud.rows < 0.7 * small.rows or mixed.rows < 0.1 * self._mixed.rows:
            return None
        standard = Standard.after([self._leaders[k] for k in others])
        return Shortlist(cloud, mixed, self._writer, self._job.max_size, is_last, standard)

    def _roots(self, indices: Sequence[int]) -> list[Node]:
        return [self.fronts[k].best.root for k in indices]

    def _search(self, shortlist: Shortlist, expected: int) -> None:
        """`expected` is how many more equations the cloud's shape hints at, this one included."""
        points, effort, began = self._points, self._effort, self._effort.seconds
        if finds_simple_law(shortlist, points.varying, is_only=expected <= 1 and not self.fronts):
            return
        trusted = run_sparse_stage(shortlist, points.varying, effort)
        leader, is_first = shortlist.leader, not (self.fronts or points.constant)
        is_hopeful = is_first or expected > 0 or (leader and leader.is_relation)
        if is_hopeful and is_doubtful(shortlist):
            possible = len(points.varying) - len(self.fronts) - 2
            searches = min(max(2 * expected - 1, 1), 2 * possible)
            later = Later(
                1.5 * searches * (effort.seconds - began), min(expected - 1, possible) > 0
            )

            def preview() -> None:
                if shortlist.leader:
                    effort.show(lambda: self._alternatives(shortlist, None))

            reason = run_genetic_stage(shortlist, trusted, points.varying, effort, later, preview)
            self._stopped = self._stopped if reason == "exact" else reason

    def _revisit(self, index: int) -> None:
        """Given the later equations, an earlier one may prove to allow a branch with no points."""
        others = [k for k in range(len(self.fronts)) if k != index]
        shortlist = self._shortlist(others, is_last=True)
        if shortlist is None:
            return
        if old := shortlist.offer(self._leaders[index].form):
            old.is_polished = True
        run_sparse_stage(shortlist, self._points.varying, self._effort)
        if (new := shortlist.leader) is None or not new.is_relation:
            return
        if old and new.distance > 1.3 * old.distance:
            return
        if old is None or new.extent < (1.0 if new.cost < old.cost - 3 else 0.8) * old.extent:
            self._leaders[index] = new
            self.fronts[index] = self._alternatives(shortlist, self._roots(others))

    def _alternatives(self, shortlist: Shortlist, roots: Sequence[Node] | None) -> Front:
        """On the large sample, within the other equations' `roots`. Without them, a preview."""
        leader, *others = (record for record in shortlist.ranked() if record.is_permitted)
        chosen, cloud = leader.node, shortlist.cloud
        if self._points.large is not self._points.small and roots is not None:
            cloud = within(roots, self._points.large)
            chosen = self._confirmed(leader, shortlist, cloud) if leader.is_relation else chosen
        return self._front([chosen, *(record.node for record in others)], cloud)

    def _confirmed(self, leader: Record, shortlist: Shortlist, large: Cloud) -> Node:
        cut = max(leader.cut, EXACT) * (1 if leader.outliers else 1.5)
        near = large.take(distances(large, jet_of(leader.node, large)) < min(cut, FARTHEST))
        form = confirmed(leader.form, DistanceFitter(self._writer, shortlist.max_size, near))
        new = shortlist.measure(form) if form else None
        return new.node if new and new.is_relation and new.is_permitted else leader.node

    def _constant(self, column: int, value: float) -> Node:
        if not value or self._points.small.groups is not None:
            return Variable(column)
        number = Number(abs(value), exact=value.is_integer() and abs(value) < 1e6)
        return call("sub" if value > 0 else "add", Variable(column), number)

    def _front(self, roots: list[Node], cloud: Cloud) -> Front:
        """The first formula is the chosen one. Of the rest, those that no shorter one matches."""

        def entry(root: Node) -> Entry:
            loss = float(distances(cloud, jet_of(root, cloud)).mean())
            return Entry(Expression(root, self._job.names, self._ranges), loss)

        entries = list(map(entry, roots))
        steps = staircase(entries, lambda e: max(e.loss, EXACT), lambda new, old: new < 0.99 * old)
        return Front(*inserted(entries[0], steps))
