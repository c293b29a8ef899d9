"""From a cloud to the search's pool, and from the search's trees back to whole equations."""

import numpy as np

from jaxsr.estimators.host.terminals import Terminals
from jaxsr.estimators.implicit.geometry import jet_of
from jaxsr.estimators.implicit.records import LOOSE_RATIO, Record
from jaxsr.estimators.implicit.shortlist import HOPELESS_RATIO, Shortlist
from jaxsr.expressions.nodes import Node, Number, Variable, call, substitute
from jaxsr.expressions.polish import Candidate, algebra
from jaxsr.expressions.polish.traversal import read
from jaxsr.implicit.cloud import Cloud, angle_reach
from jaxsr.implicit.linear import fit_sets
from jaxsr.implicit.score import Jet, length
from jaxsr.search.implicit import with_cloud
from jaxsr.search.pool import make_pool, pooled_rows

_FAR = 30  # Scales from the origin. Beyond that, float32 blurs the objective's short step.
_FLOAT32_DISTANCE = 1e-5
_RUN = 8  # Adjacent rows of the pool that are of one group.


class Completer:
    """What a `Scout` takes for a polisher."""

    def __init__(self, shortlist: Shortlist, cloud: Cloud, columns: tuple[int, ...]) -> None:
        self._shortlist, self._cloud, self._work_before = shortlist, cloud, shortlist.work
        self._positive = (cloud.points.min(1) >= 0).tolist()
        used, scales = list(columns), cloud.scales[list(columns)]
        middle = np.median(cloud.points[used], 1)
        origin = np.where(np.abs(middle) > _FAR * scales, middle, 0.0)
        rows = np.empty(cloud.rows, int)
        rows[pooled_rows(cloud.rows)[: cloud.rows]] = _in_runs(cloud)
        pool, scaling = make_pool(cloud.points[used].T[rows] - origin, np.ones(cloud.rows))
        rows, self._units = rows[pooled_rows(cloud.rows)], 10.0**scaling.decade
        directions = cloud.tangential(cloud.directions / angle_reach(cloud.scales))[used][:, rows]
        groups = np.zeros(len(rows)) if cloud.groups is None else cloud.groups[rows]
        self.pool = with_cloud(pool, directions * (scales / self._units)[:, None], groups)
        self.terminals = Terminals(self.pool, scaling)
        self._meanings = {
            k: call("sub", Variable(j), Number(float(at))) if at else Variable(j)
            for k, (j, at) in enumerate(zip(columns, origin, strict=True))
        }

    @property
    def work(self) -> int:
        return self._shortlist.work - self._work_before

    @property
    def exact(self) -> bool:
        leader = self._shortlist.leader
        return bool(leader and leader.is_relation and leader.is_exact)

    def add(self, candidate: Candidate) -> None:
        shortlist, leader = self._shortlist, self._shortlist.leader
        record = self._completed(candidate.core, is_solved=candidate.head == "power")
        if record is None or record.is_polished:
            return
        bar = np.inf if leader is None else max(leader.overall, _FLOAT32_DISTANCE)
        if record.overall < 3 * bar and record.ratio < HOPELESS_RATIO:
            record = shortlist.refit(record)
            if record.ratio < LOOSE_RATIO and not record.is_polished and shortlist.may_lead(record):
                shortlist.polish(record)

    def _completed(self, tree: Node, is_solved: bool) -> Record | None:
        """The tree plus the best multiple of a column or its square, as the objective had it."""
        meanings, count, cloud = self._meanings, len(self._meanings), self._cloud
        cores = [substitute(tree, meanings)]
        if is_solved:
            cores = [substitute(tree, {**meanings, k: self._next(k)}) for k in range(count)]
        pivots = [*meanings.values(), *(call("square", x) for x in meanings.values())]
        parts = cores + pivots
        self._shortlist.work += 400 * len(parts) + 1500
        jet = Jet(*map(np.array, zip(*(jet_of(part, cloud) for part in parts), strict=True)))
        is_finite = np.isfinite(jet.values) & np.isfinite(length(jet.gradient))
        is_usable = is_finite.mean(1) > 0.95
        rows = is_finite[is_usable].all(0)
        sizes = np.nan_to_num(length(jet.gradient)[:, rows].max(1, initial=0, keepdims=True))
        is_usable &= sizes[:, 0] > 0
        pairs = np.array([(k % len(cores), len(cores) + k) for k in range(len(pivots))])
        if not len(pairs := pairs[is_usable[pairs].all(1)]) or rows.sum() < 4:
            return None
        values, secant = jet.values[:, rows] / sizes, jet.secant[:, rows] / sizes
        jet = Jet(values, jet.gradient[..., rows] / sizes[..., None], secant, jet.magnitude)
        cloud = cloud.take(rows)
        fits = fit_sets(cloud, jet, cloud.tangential(jet.gradient), pairs)
        best = int(fits.scores.argmin())
        terms = [
            algebra.multiply(algebra.fitted(c / sizes[k, 0]), read(parts[k], self._positive))
            for k, c in zip(pairs[best], fits.coefficients[best], strict=True)
            if abs(c) > 1e-5 * np.abs(fits.coefficients[best]).max()
        ]
        return self._shortlist.offer_sum(algebra.add(*terms), fits.levels[best])

    def _next(self, column: int) -> Node:
        """What stands for the column that a run solves for: the next one, in its units."""
        other = (column + 1) % len(self._meanings)
        ratio = float(self._units[column] / self._units[other])
        return call("mul", Number(ratio, exact=ratio == 1), self._meanings[other])


def _in_runs(cloud: Cloud) -> np.ndarray:
    """The rows in a random order, in which any stretch holds several of each of its groups."""
    random = np.random.default_rng(0)
    groups = np.zeros(cloud.rows) if cloud.groups is None else cloud.groups
    rows = np.lexsort((random.random(cloud.rows), groups))
    return rows[np.argsort(random.random(cloud.rows)[np.arange(cloud.rows) // _RUN], kind="stable")]
