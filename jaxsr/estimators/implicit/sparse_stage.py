"""Runs the sparse stage until the outliers are settled, and writes its sums as formulas."""

import numpy as np

from jaxsr.estimators.effort import Effort
from jaxsr.estimators.implicit.geometry import jet_of
from jaxsr.estimators.implicit.shortlist import Shortlist
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import Sum
from jaxsr.expressions.polish.constants import TWO, Constant
from jaxsr.implicit.cloud import is_crowded
from jaxsr.implicit.dictionary import MOST_TERMS, NEARNESS, Factor
from jaxsr.implicit.score import distances
from jaxsr.implicit.sparse import SparseFit, exact_quadrics, sparse_fits

_ROUNDS = 3
_POLISHED = 3
_NEARLY_EXACT = 1e-4
_SECONDS_PER_TERM = 1e-3  # Of one pass over the dictionary.


def finds_simple_law(shortlist: Shortlist, columns: tuple[int, ...], is_only: bool) -> bool:
    """Whether a plane fits exactly or, if no other equation is expected, a short quadric.

    Nothing in the whole dictionary could then be better.
    """
    cloud = shortlist.cloud
    fits = exact_quadrics(cloud, columns)
    best = min((fit for fit in fits if fit.is_exact), key=lambda fit: fit.cost, default=None)
    if best is None or not (best.order == 1 or (is_only and len(best.terms) <= len(columns))):
        return False
    positive = (cloud.points.min(1) >= 0).tolist()
    for fit in fits:
        if fit.cost <= best.cost:
            shortlist.offer_sum(_sum_of(fit, positive), fit.level)
    shortlist.polish_leaders(0)
    return bool((leader := shortlist.leader) and leader.is_exact and leader.is_relation)


def run_sparse_stage(shortlist: Shortlist, columns: tuple[int, ...], effort: Effort) -> np.ndarray:
    """Fills the shortlist, and returns a mask of the rows that do not seem to be outliers."""
    cloud = shortlist.cloud
    positive = (cloud.points.min(1) >= 0).tolist()
    rows = trusted = is_crowded(cloud)

    def must_stop() -> bool:
        return bool(effort.cut_short())

    for turn in range(_ROUNDS):
        # A pass cannot be cut short at will, so its dictionary is sized to the time that is left.
        room = int(np.clip((effort.time_limit - effort.seconds) / _SECONDS_PER_TERM, 0, MOST_TERMS))
        fits = sparse_fits(cloud.take(rows), columns, shortlist.writer.allowed, room, must_stop)
        for fit in fits:
            record = shortlist.offer_sum(_sum_of(fit, positive), fit.level)
            # Gram matrices keep only half the digits.
            if record and not record.is_exact and record.distance < _NEARLY_EXACT:
                shortlist.refit(record)
        shortlist.polish_leaders(0 if must_stop() else _POLISHED)
        if (leader := shortlist.leader) is None or leader.is_exact or must_stop():
            break
        if leader.is_relation and leader.outliers:
            trusted = leader.inliers
        if (rows & ~trusted).mean() > 0.004:
            rows = trusted
        elif turn == 0 and not leader.is_relation and leader.ratio < 0.6:
            far = distances(cloud, jet_of(leader.node, cloud))
            rows = rows & (far < np.quantile(far, 0.88))
        else:
            break
    return trusted


def _sum_of(fit: SparseFit, positive: list[bool]) -> Sum:
    def factor_form(factor: Factor) -> Sum:
        parts = [
            algebra.add(algebra.variable(j, positive[j]), _number(-fit.origin[j]))
            for j, _ in factor.signs
        ]
        if factor.function == NEARNESS:
            squares = (algebra.power(part, TWO) for part in parts)
            return algebra.power(algebra.add(*squares), Constant(-0.5))
        signs = [sign for _, sign in factor.signs]
        inner = algebra.add(*map(algebra.scale, parts, map(Constant, map(float, signs))))
        return algebra.apply(factor.function, inner) if factor.function else inner

    terms = [
        algebra.multiply(_number(coefficient), *map(factor_form, term))
        for term, coefficient in zip(fit.terms, fit.coefficients, strict=True)
    ]
    return algebra.add(*terms)


def _number(value: float) -> Sum:
    return algebra.fitted(value) if value else ()
