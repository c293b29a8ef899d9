"""Moves that replace a function of one quantity by the best short function of that quantity.

A look-alike is often the wrong function of the right quantity. Under noise, only all the rows
together tell the two apart, and the search sees too few.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxsr.expressions.polish import algebra, criterion
from jaxsr.expressions.polish.algebra import Sum, Term, add, fitted, multiply, power
from jaxsr.expressions.polish.binning import Bins, Curve
from jaxsr.expressions.polish.constants import ONE, Constant
from jaxsr.expressions.polish.curves import OUTER_POWERS, matches
from jaxsr.expressions.polish.model import Fitter, Model
from jaxsr.expressions.polish.pieces import pieces
from jaxsr.expressions.polish.sensitivity import Proposal, Site, proposal, sites
from jaxsr.expressions.polish.shapes import shapes
from jaxsr.expressions.polish.symmetries import Slopes
from jaxsr.expressions.polish.traversal import columns, parameters, without

_MOST_QUANTITIES, _MOST_SPLITS = 10, 24
_SHORTEST_FUNCTION = 7.0  # In nats. What is no longer than this is left alone.
_TRUSTED_ROWS = 20
_LOOSE = 0.2  # How far a look-alike's exponents may be from those of the quantity in it.
# A curve's squared departure from straight lines within its bins is at most the first share of its
# own squares, and moves the binned values by the second share of that.
_MOST_BEND, _BLUR = 3e-5, 0.1
_WORK_OF_MATCHING = 100_000


class _Split(NamedTuple):
    """A site's sum, seen as `others + scale * function(u)`."""

    site: Site
    others: Sum
    scale: Sum
    u: Sum

    @classmethod
    def all_of(cls, site: Site, u: Sum) -> Iterator["_Split"]:
        own = set(columns(u))
        if not own <= set(columns(site.part)):
            return
        for index, term in enumerate(site.part):
            if term.factors:
                scale = _scale(term, u)
                yield cls(site, (), scale, u)
                if len(site.part) > 1 and own <= set(columns((term,))):
                    yield cls(site, without(site.part, index), scale, u)

    @property
    def spare_length(self) -> float:
        """The most that a shorter function could save."""
        replaced = tuple(term for term in self.site.part if term not in self.others)
        length = criterion.length(replaced) + 3 * len(parameters(replaced))
        return length - criterion.length(self.scale) - criterion.length(self.u) - _SHORTEST_FUNCTION

    @property
    def key(self) -> object:
        return self.scale, self.u, len(self.others), len(columns(self.site.part))


class _Prospect(NamedTuple):
    gain: float  # In misfit, at best.
    split: _Split
    curve: Curve
    floor: float  # The squares that even the curve itself would leave.
    blur: float  # The squares by which binning may have moved the curve.


class Reshaper:
    def __init__(self, fitter: Fitter) -> None:
        self._fitter = fitter
        # For each split, the variance of the model that it was tried in.
        self._tried: dict[object, float] = {}

    def proposals(self, model: Model, least_gain: float) -> list[Proposal]:
        """Those of the one untried replacement that has most to gain, if that is enough."""
        slopes, places = Slopes(model), sites(model, self._fitter)
        found = sorted(dict.fromkeys(pieces(model.form, _LOOSE)), key=criterion.length)
        singles = map(algebra.lone, columns(model.form))
        quantities = dict.fromkeys([*found[:_MOST_QUANTITIES], *slopes.sums(), *singles])
        splits = [_Split(places[0], (), _scale(s[0], u), u) for s, u in slopes.products()]
        splits += [split for site in places for u in quantities for split in _Split.all_of(site, u)]
        self._fitter.charge(2000 + 150 * len(splits))
        fresh = {s.key: s for s in splits if self._is_fresh(s, model) and s.spare_length > 0}
        ranked = sorted(fresh.values(), key=lambda split: -split.spare_length)
        prospects = (self._prospect(model, split) for split in ranked[:_MOST_SPLITS])
        worthy = (p for p in prospects if p and p.split.spare_length + p.gain >= least_gain)
        # An inner part promises as close a fit as the whole, but seldom keeps the promise.
        rate = _TRUSTED_ROWS / max(model.sample.rows, _TRUSTED_ROWS)
        if not (
            best := max(worthy, key=lambda p: p.split.spare_length + rate * p.gain, default=None)
        ):
            return []
        self._tried[best.split.key] = model.variance
        return list(self._matched(model, best))

    def along(self, model: Model, scale: Sum, u: Sum) -> list[Proposal]:
        """Those that replace the whole model by `scale` times a function of `u`."""
        prospect = self._prospect(model, _Split(sites(model, self._fitter)[0], (), scale, u))
        return list(self._matched(model, prospect)) if prospect else []

    def _is_fresh(self, split: _Split, model: Model) -> bool:
        return model.variance < self._tried.get(split.key, math.inf) / 10

    def _prospect(self, model: Model, split: _Split) -> _Prospect | None:
        """None if no function of this quantity will do."""
        (site, others, scale, u), sample, residual = split, model.sample, model.solution.residual
        self._fitter.charge(250, sample.rows)
        at, carrier = sample.values(u), site.leverage * sample.values(scale)
        held = site.leverage * (site.values - sample.values(others))
        if not np.isfinite(at.sum() + carrier @ carrier):
            return None
        bins = Bins(at, carrier)
        squares = float(residual @ residual) + sample.rows * model.target.floor
        curve, scatter = bins.curve(held + residual, held), bins.scatter(held + residual)
        bends = min(bins.scatter(held), _MOST_BEND * (held @ held))
        if len(curve.u) < 4 or not scatter < 1.1 * (squares + bends):
            return None
        present = bins.curve(held, held)
        if not scatter and present.is_jagged:
            return None
        misses = curve.mass @ (curve.values - present.values) ** 2
        floor = min(max(squares - misses, 0), scatter) + 1e-5 * squares if scatter else squares
        gain = 0.5 * (sample.rows * math.log(squares / floor) - len(curve.u))
        return _Prospect(max(gain, 0.0), split, curve, floor, _BLUR * bends)

    def _matched(self, model: Model, prospect: _Prospect) -> Iterator[Proposal]:
        def price(squares: np.ndarray) -> np.ndarray:
            return 0.5 * sample.rows * np.log1p(np.maximum(squares - blur, 0) / floor)

        _, (site, others, scale, u), curve, floor, blur = prospect
        self._fitter.charge(_WORK_OF_MATCHING)
        sample, weights = model.sample, site.leverage**2
        outer = (multiply(scale, power(u, Constant(k))) for k in OUTER_POWERS.tolist())
        costs = np.array([criterion.length(form) for form in outer])
        wanted = weights * (site.values - sample.values(others))
        for squares, function in matches(curve, shapes(self._fitter.writer.allowed), costs, price):
            values = sample.values(term := multiply(scale, function(u)))
            if np.isfinite(factor := (values @ wanted) / (values**2 @ weights)):
                form = site.put(add(others, multiply(fitted(factor), term)))
                yield proposal(model, form, floor + max(squares - blur, 0))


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
