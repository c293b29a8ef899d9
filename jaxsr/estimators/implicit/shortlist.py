"""The candidates for one equation, and the choice among them."""

import math

import numpy as np

from jaxsr.estimators.implicit.fitter import DistanceFitter
from jaxsr.estimators.implicit.normal_form import polished
from jaxsr.estimators.implicit.records import FINE, Record, Standard, measure
from jaxsr.estimators.implicit.spelling import without_a_factor
from jaxsr.estimators.implicit.writer import EquationWriter
from jaxsr.expressions import nodes
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import Sum
from jaxsr.expressions.polish.constants import HALF, Constant, raised
from jaxsr.expressions.polish.traversal import parameters
from jaxsr.implicit.cloud import Cloud
from jaxsr.implicit.score import OUTLIER_DISTANCE, surprise

HOPELESS_RATIO = 0.7

_STRAIGHT_ENOUGH = 0.85
# How many rows' worth of evidence a closer fit is, from errors that are smooth to ones that are
# independent: above the `FINE` distance, and below it.
_COARSE_ROWS, _FINE_ROWS = (30, 500), (5, 100)
# Against branches with no points, while more equations are expected and for the last one.
_ROWS_AGAINST_BRANCHES = (50, 150)
_POLISH_MAY_SAVE = 0.6  # Of a formula's cost.


class Shortlist:
    """`mixed` is the cloud shuffled. If `is_last`, no further equation is expected."""

    def __init__(
        self,
        cloud: Cloud,
        mixed: Cloud,
        writer: EquationWriter,
        max_size: int,
        is_last: bool,
        standard: Standard,
    ) -> None:
        self.cloud, self._mixed, self.writer, self.max_size = cloud, mixed, writer, max_size
        self._is_last, self._standard = is_last, standard
        self._records: dict[Sum, Record] = {}
        self._ranking: list[Record] | None = []
        self._lengths: dict[Record, float] = {}
        self.work = 0  # In rough microseconds.

    def offer(self, form: Sum) -> Record | None:
        if form not in self._records and (record := self.measure(form)):
            self._records[form], self._ranking = record, None
        return self._records.get(form)

    def offer_sum(self, terms: Sum, level: float) -> Record | None:
        """The equation `terms = level`, or else the terms as a conserved quantity."""
        form = algebra.add(terms, algebra.fitted(-level) if level else ())
        form = form if self.cloud.groups is None else algebra.split_offset(form)[1]
        return self.offer(algebra.divide(form, form[-1].coefficient)) if form else None

    def measure(self, form: Sum) -> Record | None:
        if algebra.as_constant(form) is not None or not math.isfinite(sum(parameters(form))):
            return None
        self.work += 1500
        node = self.writer.equation(form)
        is_permitted = nodes.size(node) <= self.max_size and self.writer.permits(node)
        return measure(form, node, self.cloud, self._mixed, self._standard, is_permitted)

    @property
    def leader(self) -> Record | None:
        return next((record for record in self.ranked() if record.is_permitted), None)

    def ranked(self) -> list[Record]:
        """Relations first, and by the length of the description of formula and points."""
        if self._ranking is None:
            rows, independence = self.cloud.rows, self._independence()
            coarse, fine = (
                max(min(rows, most) * independence, min(rows, least))
                for least, most in (_COARSE_ROWS, _FINE_ROWS)
            )
            branches = min(rows, _ROWS_AGAINST_BRANCHES[self._is_last], 3 * coarse)

            def description(r: Record) -> float:
                fit = coarse * math.log(max(r.distance, FINE) / OUTLIER_DISTANCE)
                fit += fine * math.log(min(r.distance, FINE) / FINE)
                doubt = float(surprise(r.outliers)) - math.log(min(r.linearity, _STRAIGHT_ENOUGH))
                points = (1 - r.outliers) * fit + coarse * doubt + branches * math.log(r.extent)
                return points + r.cost

            self._lengths = {record: description(record) for record in self._records.values()}
            self._ranking = sorted(
                self._lengths, key=lambda r: (not r.is_relation, self._lengths[r])
            )
        return self._ranking

    def _independence(self) -> float:
        """Where even the closest fits leave smooth errors, the rows are worth fewer."""
        closest = sorted(self._records.values(), key=lambda r: (not r.is_relation, r.overall))[:5]
        smoothness = [r.smoothness for r in closest if r.overall <= 1.25 * closest[0].overall]
        return math.exp(-14 * max(float(np.mean(smoothness)) - 0.08, 0))

    def refit(self, record: Record) -> Record:
        """The record with its best constants, in its place."""
        fitter = self._fitter(record)
        model = fitter.fit(record.form) if fitter else None
        self.work += fitter.work if fitter else 0
        return self._replace(record, model.form) if model else record

    def polish(self, record: Record) -> Record:
        record.is_polished = True
        if record.ratio < HOPELESS_RATIO:
            record = self.refit(record) if record.outliers else record
            record.is_polished = True
            if fitter := self._fitter(record):
                form = polished(record.form, fitter)
                self.work += fitter.work
                record = self._replace(record, form) if form else record
                record.is_polished = True
                for part in (*without_a_factor(record.form), *_branches(record.form)):
                    self.offer(part)
        return record

    def may_lead(self, record: Record) -> bool:
        """Whether polish could make it the leader."""
        if (leader := self.leader) is None or record not in self._lengths:
            return leader is None
        behind = self._lengths[record] - self._lengths[leader]
        return behind < _POLISH_MAY_SAVE * record.cost or not leader.is_relation

    def polish_leaders(self, count: int) -> None:
        """Polish the first few, and then whichever leads, until that one is polished."""
        for record in self.ranked()[:count]:
            if not record.is_polished and self.may_lead(record):
                self.polish(record)
        while (leader := self.leader) and not leader.is_polished:
            self.polish(leader)

    def _fitter(self, record: Record) -> DistanceFitter | None:
        if record.inliers.sum() < record.fitted + 2:
            return None
        return DistanceFitter(self.writer, self.max_size, self.cloud.take(record.inliers))

    def _replace(self, old: Record, form: Sum) -> Record:
        new = self.offer(form)
        if new is None or new is old or (old.is_relation and not new.is_relation):
            return old
        has_opened = old.shape == "ellipsoid" and new.shape == "quadric"
        if old.is_permitted <= new.is_permitted and not has_opened:
            self._records.pop(old.form, None)
            self._ranking = None
        return new


def _branches(form: Sum) -> list[Sum]:
    """`a - b` and `a + b` for `a**2 - b**2`, of which the points may lie on only one."""
    if len(form) != 2 or form[0].coefficient.value * form[1].coefficient.value > 0:
        return []
    roots = []
    for factors, (value, is_free) in form:
        if any(atom.name != "exp" and power.value % 2 for atom, power in factors):
            return []
        halved = [(atom, Constant(power.value / 2)) for atom, power in factors]
        roots.append(algebra.product(raised(Constant(abs(value), is_free), HALF), halved))
    return [algebra.add(roots[0], algebra.negate(roots[1])), algebra.add(*roots)]
