"""The candidates for one equation: how each fits, which is chosen, and whether it is a relation."""

import math
from dataclasses import dataclass

import numpy as np

from jaxsr.estimators.implicit.fitter import DistanceFitter
from jaxsr.estimators.implicit.geometry import jet_of
from jaxsr.estimators.implicit.normal_form import polished
from jaxsr.estimators.implicit.spelling import degree, is_plain
from jaxsr.estimators.implicit.writer import EquationWriter
from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import Node
from jaxsr.expressions.polish import algebra, criterion
from jaxsr.expressions.polish.algebra import Sum
from jaxsr.expressions.polish.traversal import parameters
from jaxsr.implicit import score
from jaxsr.implicit.cloud import Cloud, neighbours
from jaxsr.implicit.score import EXACT, FARTHEST, OUTLIER_DISTANCE, Misfit

# A relation has a score below the first, and lies this much nearer than to shuffled points.
_HIGHEST_SCORE, _HIGHEST_RATIO = 0.1, (0.15, 0.4)
_HOPELESS_RATIO = 0.7

_PARAMETER_COST, _DEGREE_COST = 6.0, 3.0
_EVOLVED_COST = 0.0
_STRAIGHT_ENOUGH = 0.85
# How many rows' worth of evidence a closer fit is, from errors that are smooth to ones that are
# independent. Below `_FINE`, what is left is more often drift or distortion than a missed term.
_COARSE_ROWS, _FINE_ROWS, _FINE = (60, 500), (5, 100), 0.005
_ROWS_AGAINST_BRANCHES = 150


@dataclass(eq=False)
class Record:
    form: Sum
    node: Node
    misfit: Misfit
    linearity: float
    ratio: float  # Of the points' distance to that of shuffled points.
    extent: float  # The share of shuffled points near the zero set.
    cost: float  # Of the formula and its constants, in nats.
    is_relation: bool
    is_permitted: bool
    inliers: np.ndarray
    is_polished: bool = False
    smoothness: float | None = None

    @property
    def is_exact(self) -> bool:
        return bool(self.misfit.distance <= EXACT)


class Shortlist:
    """`mixed` is the cloud shuffled. If `is_last`, no further equation is expected.

    `earlier` is the highest ratio of the equations so far, which shows how noisy the points are.
    """

    def __init__(
        self,
        cloud: Cloud,
        mixed: Cloud,
        writer: EquationWriter,
        max_size: int,
        is_last: bool,
        earlier: float = 1,
    ) -> None:
        self.cloud, self._mixed, self.writer, self.max_size = cloud, mixed, writer, max_size
        self._is_last = is_last
        self._highest_ratio = float(np.clip(3 * earlier, *_HIGHEST_RATIO))
        self.records: dict[Sum, Record] = {}
        self.work = 0

    def offer(self, form: Sum) -> Record | None:
        if form not in self.records and (record := self.measure(form)):
            self.records[form] = record
        return self.records.get(form)

    def offer_sum(self, terms: Sum, level: float) -> Record | None:
        """The equation `terms = level`, or else the terms as a conserved quantity."""
        form = algebra.add(terms, algebra.fitted(-level) if level else ())
        form = form if self.cloud.groups is None else algebra.split_offset(form)[1]
        return self.offer(algebra.divide(form, form[-1].coefficient)) if form else None

    def measure(self, form: Sum) -> Record | None:
        """None if the score does not trust the formula."""
        cloud, count = self.cloud, len(parameters(form))
        if algebra.as_constant(form) is not None or not math.isfinite(sum(parameters(form))):
            return None
        self.work += 1500
        node = self.writer.equation(form)
        jet = jet_of(node, cloud)
        if not (linearity := float(score.linearity(cloud, jet))):
            return None
        fitted = count + (0 if cloud.groups is None else len(cloud.starts))
        distances = score.distances(cloud, jet)
        misfit = score.misfit(distances, fitted)
        by_chance = score.distances(self._mixed, jet_of(node, self._mixed))
        ratio = float(misfit.overall / score.misfit(by_chance, 0).overall)
        length = criterion.length(form) * (1 + 2 / cloud.rows)
        cancellation = np.nanmedian(jet.magnitude / score.length(jet.gradient))
        return Record(
            form,
            node,
            misfit,
            linearity,
            ratio,
            extent=float(np.maximum(1 - 2 * by_chance / FARTHEST, 0).mean()) + 0.01,
            cost=length
            + _DEGREE_COST * degree(form)
            + _EVOLVED_COST * (not is_plain(form))
            + count * (_PARAMETER_COST + math.log1p(cancellation / 30)),
            is_relation=bool(misfit.distance <= _HIGHEST_SCORE * linearity)
            and ratio <= self._highest_ratio
            and (cloud.rows - fitted) * -math.log(ratio) > 0.35 * length + 5,
            is_permitted=nodes.size(node) <= self.max_size and self.writer.permits(node),
            inliers=(distances <= misfit.cut) & (distances < FARTHEST),
        )

    def ranked(self) -> list[Record]:
        """Relations first, and by the length of the description of formula and points."""
        if not self.records:
            return []
        closest = min(self.records.values(), key=lambda r: (not r.is_relation, r.misfit.overall))
        smoothness, rows = self.smoothness(closest), self.cloud.rows
        independence = (1 - smoothness) / (1 + smoothness)
        coarse, fine = (
            max(min(rows, most) * independence, min(rows, least))
            for least, most in (_COARSE_ROWS, _FINE_ROWS)
        )

        def description(record: Record) -> float:
            distance, outliers = float(record.misfit.distance), float(record.misfit.outliers)
            fit = coarse * math.log(max(distance, _FINE) / OUTLIER_DISTANCE)
            fit += fine * math.log(min(distance, _FINE) / _FINE)
            doubt = score.surprise(outliers) - math.log(min(record.linearity, _STRAIGHT_ENOUGH))
            # A short equation may have branches on which no point lies.
            branches = self._is_last * min(rows, _ROWS_AGAINST_BRANCHES) * math.log(record.extent)
            return float((1 - outliers) * fit + coarse * doubt + branches + record.cost)

        return sorted(self.records.values(), key=lambda r: (not r.is_relation, description(r)))

    @property
    def leader(self) -> Record | None:
        return next((record for record in self.ranked() if record.is_permitted), None)

    def smoothness(self, record: Record) -> float:
        """How far neighbours on the surface share their errors: 0 for noise, and 1 for a flaw."""
        if record.smoothness is None:
            record.smoothness = 0.0
            if not record.is_exact and record.inliers.sum() > 3:
                record.smoothness = _smoothness(record.node, self.cloud.take(record.inliers))
        return record.smoothness

    def fitter(self, record: Record) -> DistanceFitter:
        return DistanceFitter(self.writer, self.max_size, self.cloud.take(record.inliers))

    def refit(self, record: Record) -> Record:
        """The record with its best constants, in its place."""
        fitter = self.fitter(record)
        model = fitter.fit(record.form) if record.inliers.sum() > 2 else None
        self.work += fitter.work
        return self._replace(record, model and model.form)

    def polish(self, record: Record) -> Record:
        if record.ratio < _HOPELESS_RATIO and record.inliers.sum() > 2:
            if record.misfit.outliers:
                record = self.refit(record)
            fitter = self.fitter(record)
            record = self._replace(record, polished(record.form, fitter))
            self.work += fitter.work
        record.is_polished = True
        return record

    def polish_leaders(self, count: int) -> None:
        """Polish the first few, and then whichever leads, until that one is polished."""
        for record in self.ranked()[:count]:
            if not record.is_polished and record.form in self.records:
                self.polish(record)
        while (leader := self.leader) and not leader.is_polished:
            self.polish(leader)

    def _replace(self, old: Record, form: Sum | None) -> Record:
        new = self.offer(form) if form else None
        if new is None or new is old or (old.is_relation and not new.is_relation):
            return old
        if old.is_permitted <= new.is_permitted:
            self.records.pop(old.form, None)
        return new


def _smoothness(node: Node, cloud: Cloud) -> float:
    jet = jet_of(node, cloud)
    along = cloud.tangential(jet.gradient)
    errors = np.nan_to_num(jet.values / score.length(along))
    feet = cloud.points / cloud.scales[:, None] - np.nan_to_num(
        along * errors / score.length(along)
    )
    nearest = neighbours(cloud, feet[nodes.used_columns(node)], 1)[1][:, 0]
    differences = np.abs(errors - errors[nearest]).mean() / (np.abs(errors).mean() + 1e-300)
    return float(np.clip(1 - differences**2 / 2, 0, 1))
