"""The sparse stage: short sums of dictionary terms that vanish on a cloud."""

import math
from collections.abc import Callable, Collection, Iterator
from itertools import combinations, groupby, permutations
from typing import NamedTuple

import numpy as np

from jaxsr.implicit import dictionary
from jaxsr.implicit.cloud import Cloud, shuffled
from jaxsr.implicit.dictionary import HIGHEST_DEGREE, Term, columns_of, monomial, monomials
from jaxsr.implicit.linear import fit_sets, gram_matrices
from jaxsr.implicit.score import Jet, length
from jaxsr.implicit.supports import Support, Supports

_MOST_SUBSETS, _LARGEST_START, _LARGEST_QUADRIC = 500, 35, 90
_MOST_CENTRES, _PRUNED_OF_A_KIND = 15, 3
_SHORT, _LONGEST = 7, 20
_AS_GOOD_AS_EXACT = 1e-7
# In scales from the origin: where the points get a frame of their own, and where formulas keep it.
_NEAR, _FAR = 5, 100


class SparseFit(NamedTuple):
    """`sum(coefficients * terms) = level`, where the terms are of the columns less `origin`."""

    terms: tuple[Term, ...]
    coefficients: np.ndarray
    level: float
    origin: np.ndarray
    score: float

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(sorted({column for term in self.terms for column in columns_of(term)}))

    @property
    def cost(self) -> float:
        return sum(map(dictionary.cost_of, self.terms))

    @property
    def order(self) -> int:
        return max(map(dictionary.order_of, self.terms))

    @property
    def is_exact(self) -> bool:
        return self.score <= _AS_GOOD_AS_EXACT

    @property
    def is_whole(self) -> bool:
        """Whether it is a close quadric with all its terms."""
        return self.score < 0.1 and set(self.terms) == set(monomials(self.columns, 2))


def exact_quadrics(cloud: Cloud, columns: tuple[int, ...]) -> list[SparseFit]:
    """A first, quick look: planes and quadrics, if one of them fits to rounding."""
    if len(terms := monomials(columns, 2)) > _LARGEST_START:
        return []
    fits = _search(cloud, terms, np.zeros(len(cloud.points)))
    return fits if any(fit.is_exact for fit in fits) else []


def sparse_fits(
    cloud: Cloud,
    columns: tuple[int, ...],
    functions: Collection[str],
    room: int,
    must_stop: Callable[[], bool],
) -> list[SparseFit]:
    """The sums that are best for their length, about the origin and about the shape's centre.

    The dictionary has `room` for so many terms. Once `must_stop`, only what is begun is finished.
    """
    terms = dictionary.choose_terms(cloud, columns, functions, room)
    plain = [term for term in terms if _is_monomial(term)]
    fits = _search(cloud, terms, np.zeros(len(cloud.points)), lambda: not must_stop())
    if must_stop():
        return fits
    polynomials = list(fits)
    middle = np.median(cloud.points, 1)
    if (remoteness := np.abs(middle) / cloud.scales)[list(columns)].max() > _NEAR:
        moved = _search(cloud, plain, np.where(remoteness > _NEAR, middle, 0.0))
        polynomials += moved
        fits += [fit for fit in moved if remoteness[list(fit.columns)].max() > _FAR]
    polynomials = [f for f in polynomials if f.order > 1 and all(map(_is_monomial, f.terms))]
    polynomials.sort(key=lambda f: math.log(f.score) + 0.2 * f.order + 0.002 * f.cost)
    leaders = polynomials[:1] + [fit for fit in polynomials if fit.is_whole][:1]
    for best in {(fit.columns, fit.order): fit for fit in leaders}.values():
        own = [t for t in plain if len(t) <= best.order and columns_of(t) <= set(best.columns)]
        if best.score < 0.1 and (centre := _centre(best, cloud.scales)).any():
            central = _search(cloud, own, centre)
            is_far = remoteness[list(best.columns)].max() > _FAR
            fits += [
                fit
                for fit in central
                if is_far or {1, fit.order - 1}.isdisjoint(map(len, fit.terms))
            ]
    return fits


def _is_monomial(term: Term) -> bool:
    return all(not factor.function and factor.minus is None for factor in term)


def _centre(fit: SparseFit, scales: np.ndarray) -> np.ndarray:
    """The origin at which a polynomial's terms of the second highest degree are least."""
    known = {
        term: c * dictionary.unit_of(term, scales)
        for term, c in zip(fit.terms, fit.coefficients, strict=True)
    }
    lower = [term for term in monomials(fit.columns, fit.order - 1) if len(term) == fit.order - 1]
    raised = [[(tuple(sorted((*t, x))), x) for x in monomial(fit.columns)] for t in lower]
    slopes = [[known.get(term, 0.0) * term.count(x) for term, x in row] for row in raised]
    shift = np.linalg.lstsq(slopes, [-known.get(term, 0.0) for term in lower], rcond=1e-4)[0]
    centre, used = np.zeros(len(scales)), list(fit.columns)
    centre[used] = fit.origin[used] + shift * scales[used]
    return np.where(np.abs(centre) > 0.02 * scales, centre, 0.0)


def _search(
    cloud: Cloud, terms: list[Term], origin: np.ndarray, with_beam: Callable[[], bool] | None = None
) -> list[SparseFit]:
    jet = dictionary.evaluate(terms, cloud, origin)
    sizes = np.sqrt(np.einsum("tjr,tjr->t", jet.gradient, jet.gradient) / cloud.rows)
    kept = np.flatnonzero((sizes > 0) & np.isfinite(sizes) & np.isfinite(jet.values).all(1))
    terms, sizes = [terms[k] for k in kept], sizes[kept, None]
    values, secant = jet.values[kept] / sizes, jet.secant[kept] / sizes
    gradient = jet.gradient if len(kept) == len(jet.gradient) else jet.gradient[kept]
    gradient /= sizes[..., None]
    jet = Jet(values, gradient, secant, jet.magnitude)
    if not terms:
        return []
    along = cloud.tangential(jet.gradient)
    A, B = gram_matrices(cloud, values, along, _tame_weights(jet.gradient))
    costs = np.array([dictionary.cost_of(term) for term in terms])
    masks = np.array([sum(1 << column for column in columns_of(term)) for term in terms])
    largest = min(cloud.rows - len(cloud.starts) - 2, 2 * cloud.rows // 3)

    searches, chosen = [Supports(A, B, costs, masks)], list[Support]()
    for kind in _starts(terms):
        starts = searches[0].rank(support for support in kind if 0 < len(support) <= largest)
        chosen += starts[:1]
        for support in starts[:_PRUNED_OF_A_KIND]:
            searches[0].prune(support)
    if with_beam and with_beam():
        # Against the variance on shuffled points, a term gains nothing by being steep somewhere.
        mixed = shuffled(cloud, cloud.rows)
        spread = dictionary.evaluate(terms, mixed, origin).values / sizes
        spread = (spread - mixed.means(spread, np.ones(mixed.rows))) / math.sqrt(mixed.rows)
        unit = np.linalg.norm(spread, axis=1, keepdims=True) + 1e-6
        searches.append(
            Supports(A / (unit * unit.T), spread / unit @ (spread / unit).T, costs, masks)
        )
        for search in searches:
            search.grow(largest)
    for search in searches:
        for size in (size for size in search.sizes if size <= min(_LONGEST, largest)):
            chosen += search.best(size, 4 if size <= _SHORT else 1)
            chosen += search.plainest(size)[: 2 * (_SHORT + 1 - size)] if size <= _SHORT else []

    fits, units = [], sizes[:, 0] * [dictionary.unit_of(term, cloud.scales) for term in terms]
    for _, alike in groupby(sorted(set(chosen), key=lambda s: (len(s), s)), len):
        index = np.array(list(alike))
        for row, c, level, score in zip(index, *fit_sets(cloud, jet, along, index), strict=True):
            if score < math.inf and not _overlaps(own := tuple(terms[k] for k in row)):
                score = max(score, _AS_GOOD_AS_EXACT)
                fits.append(SparseFit(own, c / units[row], level, origin, score))
    return _contenders(fits)


def _tame_weights(gradient: np.ndarray) -> np.ndarray:
    """Low where any term is far steeper than it mostly is: a pole would lower every ratio."""
    steepness = length(gradient)
    usual = np.quantile(steepness, 0.9, axis=1, keepdims=True)
    excess = np.where(usual > 0, steepness / usual, 0).max(0)
    return 1 / (1 + (excess / 4) ** 2) / len(excess)


def _starts(terms: list[Term]) -> Iterator[list[Support]]:
    """Sets to prune, by kind: whole polynomials in a few columns, and ones solved for a column."""
    place = {term: k for k, term in enumerate(terms)}
    columns = tuple(sorted({column for term in terms for column in columns_of(term)}))

    def support(wanted: list[Term]) -> Support:
        return tuple(sorted(place[term] for term in wanted if term in place))

    for count in range(2, len(columns) + 1):
        if count == len(columns) or (
            count <= 4 and math.comb(len(columns), count) <= _MOST_SUBSETS
        ):
            for degree in range(1, HIGHEST_DEGREE + 1):
                limit = _LARGEST_QUADRIC if degree <= 2 else _LARGEST_START
                if math.comb(count + degree, degree) - 1 <= limit:
                    yield [support(monomials(s, degree)) for s in combinations(columns, count)]
    # Mechanical energies: quadratic, but for central forces and for angles and their differences.
    if central := [term for term in terms if term[0].function == dictionary.NEARNESS]:
        yield [support([*monomials(columns, 2), term]) for term in central[:_MOST_CENTRES]]
    waves = [t for t in terms if t[-1].function in ("sin", "cos") and (len(t) == 1 or t[-1].minus)]
    if waves and len(energy := support(monomials(columns, 2) + waves)) <= _LARGEST_QUADRIC:
        yield [energy]
    for count in (2, 3):
        if math.perm(len(columns), count) <= 2 * _MOST_SUBSETS:
            yield [
                support([monomial((first,)), *monomials(tuple(sorted(others)), HIGHEST_DEGREE)])
                for first, *others in permutations(columns, count)
            ]


def _overlaps(terms: tuple[Term, ...]) -> bool:
    """Whether a squared difference stands beside one of the products that it multiplies out to."""
    squares = [term for term in terms if not term[0].function and term[0].minus is not None]
    pairs = (tuple(sorted(columns_of(square))) for square in squares)
    return any(len(term) == 2 and term in terms for pair in pairs for term in monomials(pair, 2))


def _contenders(fits: list[SparseFit]) -> list[SparseFit]:
    """Those that no two of their kind, and no much shorter one, match in cost, order and score."""
    cost, order, score = np.array([(f.cost, f.order, f.score) for f in fits]).reshape(-1, 3).T
    matches = (order <= order[:, None]) & (score <= 1.01 * score[:, None])
    saving, is_polynomial = cost[:, None] - cost, order <= HIGHEST_DEGREE
    rivals = matches & (saving > 0) & (is_polynomial == is_polynomial[:, None])
    is_beaten = (rivals.sum(1) > 1) | (matches & (saving > 7)).any(1)
    return [fit for fit, beaten in zip(fits, is_beaten, strict=True) if not beaten or fit.is_whole]
