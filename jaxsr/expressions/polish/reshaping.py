"""Moves that replace a function of one quantity by the best short function of that quantity.

A look-alike is often the wrong function of the right quantity. Under noise, only all the rows
together tell the two apart, and the search sees too few.
"""

from collections.abc import Iterator

import numpy as np

from jaxsr.expressions.polish import algebra, criterion
from jaxsr.expressions.polish.algebra import Sum, Term, add, fitted, multiply, power
from jaxsr.expressions.polish.constants import ONE, Constant
from jaxsr.expressions.polish.curves import OUTER_POWERS, Curve, matches
from jaxsr.expressions.polish.model import Fitter, Model
from jaxsr.expressions.polish.pieces import pieces
from jaxsr.expressions.polish.sensitivity import Proposal, Site, proposal
from jaxsr.expressions.polish.shapes import shapes
from jaxsr.expressions.polish.symmetries import Slopes
from jaxsr.expressions.polish.traversal import columns, parameters, without

_MOST_BINS, _ROWS_PER_BIN, _MOST_QUANTITIES = 40, 4, 10
_SHORTEST_CURVE = 7.0  # In nats. What is no longer than this is left alone.
_LOOSE = 0.2
_WORK_OF_MATCHING = 110_000


class Reshaper:
    def __init__(self, fitter: Fitter) -> None:
        self._fitter = fitter
        self._tried: set[object] = set()

    def proposals(self, model: Model, sites: list[Site], slopes: Slopes) -> list[Proposal]:
        """Those of the one untried replacement that has most to gain."""
        found = sorted(dict.fromkeys(pieces(model.form, _LOOSE)), key=criterion.length)
        singles = map(algebra.lone, columns(model.form))
        quantities = dict.fromkeys([*found[:_MOST_QUANTITIES], *slopes.sums(), *singles])
        self._fitter.charge(2500)
        squares = float(model.solution.residual @ model.solution.residual)
        splits = [split for site in sites for u in quantities for split in _splits(site, u)]
        for scale, u in slopes.products():
            scale = _scale(scale[0], u)
            if (length := _length_of_function(model.form, scale, u)) > _SHORTEST_CURVE:
                splits.append((sites[0], (), scale, u, length))
        bins: dict[Sum, np.ndarray] = {}
        for site, others, scale, u, _ in sorted(splits, key=lambda split: -split[-1]):
            key = scale, u, len(others), site is sites[0]
            if key in self._tried:
                continue
            self._fitter.charge(250, model.sample.rows)
            at, carrier = model.sample.values(u), site.leverage * model.sample.values(scale)
            held = site.leverage * (site.values - model.sample.values(others))
            wanted = held + model.solution.residual
            if not np.isfinite(at.sum() + carrier @ carrier):
                continue
            if u not in bins:
                bins[u] = _bins(at)
            curve, scatter = _binned(bins[u], at, carrier, wanted)
            if len(curve.u) > 3 and scatter < 1.1 * squares + 1e-6 * (wanted @ wanted):
                self._tried.add(key)
                misses = curve.values - _binned(bins[u], at, carrier, held)[0].values
                floor = max(min(squares - curve.mass @ misses**2, scatter), 1e-3 * squares)
                return list(self._matched(model, site, others, scale, u, curve, floor))
        return []

    def _matched(
        self, model: Model, site: Site, others: Sum, scale: Sum, u: Sum, curve: Curve, floor: float
    ) -> Iterator[Proposal]:
        def price(squares: np.ndarray) -> np.ndarray:
            return 0.5 * sample.rows * np.log1p(squares / floor)

        self._fitter.charge(_WORK_OF_MATCHING)
        sample, weights = model.sample, site.leverage**2
        costs = [
            criterion.length(multiply(scale, power(u, Constant(k)))) for k in OUTER_POWERS.tolist()
        ]
        wanted = weights * (site.values - sample.values(others))
        for squares, function in matches(
            curve, shapes(self._fitter.writer.allowed), np.array(costs), price
        ):
            values = sample.values(term := multiply(scale, function(u)))
            if np.isfinite(factor := (values @ wanted) / (values**2 @ weights)):
                form = site.put(add(others, multiply(fitted(factor), term)))
                yield proposal(model, form, floor + squares)


def _splits(site: Site, u: Sum) -> Iterator[tuple[Site, Sum, Sum, Sum, float]]:
    """Ways to see the sum as `others + scale * function(u)`, with the length of that function."""
    own = set(columns(u))
    for index, term in enumerate(site.part):
        scale = _scale(term, u)
        for replaced in dict.fromkeys([site.part, (term,)]):
            if term.factors and own <= set(columns(replaced)):
                if (length := _length_of_function(replaced, scale, u)) > _SHORTEST_CURVE:
                    others = () if replaced is site.part else without(site.part, index)
                    yield site, others, scale, u, length


def _length_of_function(form: Sum, scale: Sum, u: Sum) -> float:
    whole = criterion.length(form) + 3 * len(parameters(form))
    return whole - criterion.length(scale) - criterion.length(u)


def _scale(term: Term, u: Sum) -> Sum:
    """The factors that cannot be functions of `u`, with simple exponents and the least of `u`."""
    own = set(columns(u))
    factors = []
    for atom, exponent in term.factors:
        if atom.name == "exp":
            kept = tuple(t for t in atom.arguments[0] if not set(columns((t,))) <= own)
            factors.append(algebra.apply("exp", kept))
        elif not (atom.arguments and set(columns(algebra.lone(atom))) <= own):
            simple = Constant(round(2 * min(max(exponent.value, -99), 99)) / 2)
            factors.append(algebra.product(ONE, [(atom, exponent if atom.arguments else simple)]))
    scale = multiply(*factors)
    exponents = dict(scale[0].factors) if len(scale) == 1 else {}
    shared = [(exponents[a], p) for a, p in u[0].factors if a in exponents and len(u) == 1]
    reduced = (multiply(scale, power(u, Constant(-p.value / q.value))) for p, q in shared)
    return min([scale, *reduced], key=criterion.length)


def _bins(u: np.ndarray) -> np.ndarray:
    """Each row's bin. None is wide, and none holds a large share of the rows."""
    if len(u) <= 2 * _MOST_BINS:
        return np.unique(u, return_inverse=True)[1]
    shares = np.linspace(0, 1, min(_MOST_BINS, len(u) // _ROWS_PER_BIN) // 2 + 1)[1:-1]
    spread = np.log(u) if u.min() > 0 else u
    edges = [*np.quantile(spread, shares), *(spread.min() + shares * np.ptp(spread))]
    return np.searchsorted(np.sort(edges), spread)


def _binned(
    bins: np.ndarray, u: np.ndarray, carrier: np.ndarray, wanted: np.ndarray
) -> tuple[Curve, float]:
    """The curve that the carrier must be multiplied by, and the squares that no curve explains."""
    weights, pull = carrier**2, carrier * wanted
    mass = np.bincount(bins, weights) + 1e-300
    at, values = np.bincount(bins, weights * u) / mass, np.bincount(bins, pull) / mass
    offset = u - at[bins]
    spread = np.bincount(bins, weights * offset**2)
    is_sloped = spread > 1e-20 * mass * at**2
    slopes = np.bincount(bins, pull * offset)[is_sloped] ** 2 / spread[is_sloped]
    held = (mass > 1e-200) & (at != 0)
    spare = len(u) - held.sum() - is_sloped.sum()
    squares = max(wanted @ wanted - mass @ values**2 - slopes.sum(), 0.0)
    scatter = squares * len(u) / spare if spare > 0 else 0.0
    return Curve(at[held], values[held], mass[held]), float(scatter)
