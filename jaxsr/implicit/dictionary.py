"""The terms that the sparse stage sums: monomials, a few functions of columns, and products."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from itertools import combinations, combinations_with_replacement, islice
from typing import Any, NamedTuple

import numpy as np

from jaxsr.implicit.cloud import STEP, WIDEST_ANGLE, Cloud, is_discrete
from jaxsr.implicit.score import Jet
from jaxsr.trees.operators import OPERATORS

HIGHEST_DEGREE = 4
NEARNESS = "nearness"

MOST_TERMS = 1500


class Factor(NamedTuple):
    """`function(x[plus] - x[minus])`, where either column may be absent. "" is no function.

    `NEARNESS` stands for `1/hypot(x[plus], x[minus])`, as in a central force's potential.
    """

    function: str
    plus: int | None
    minus: int | None = None

    @property
    def signs(self) -> list[tuple[int, int]]:
        return [(j, sign) for j, sign in ((self.plus, 1), (self.minus, -1)) if j is not None]


Term = tuple[Factor, ...]  # A product. A factor is repeated to raise it to a power.


@cache
def monomial(columns: tuple[int, ...]) -> Term:
    return tuple(Factor("", column) for column in columns)


@lru_cache(maxsize=4096)
def monomials(columns: tuple[int, ...], degree: int) -> list[Term]:
    """All up to the degree, lowest first."""
    powers = (combinations_with_replacement(columns, k) for k in range(1, degree + 1))
    return [monomial(product) for products in powers for product in products]


def columns_of(term: Term) -> set[int]:
    return {column for factor in term for column, _ in factor.signs}


def order_of(term: Term) -> int:
    return sum(HIGHEST_DEGREE + 1 if factor.function else 1 for factor in term)


def cost_of(term: Term) -> float:
    """About the nats that the term and its coefficient add to a description."""
    factors = Counter(term).items()
    return 7 + sum(4 * len(f.signs) + 3.5 * bool(f.function) + power - 2 for f, power in factors)


def choose_terms(
    cloud: Cloud, columns: tuple[int, ...], functions: Collection[str], room: int
) -> list[Term]:
    """The columns, then whole families of terms, plainest first, as far as there is room."""
    # Any function of a column of few values is a polynomial in it, and some polynomial is zero.
    values = {Factor("", j): len(np.unique(cloud.points[j])) for j in columns}
    scarce = [(factor, count) for factor, count in values.items() if count <= HIGHEST_DEGREE]
    rich = tuple(j for j in columns if not is_discrete(cloud.points[j]))
    terms = dict.fromkeys(monomial((j,)) for j in columns if values[Factor("", j)] > 1)
    for family in _families(cloud, columns, rich, functions):
        fresh = (t for t in family if t not in terms and all(t.count(x) < n for x, n in scarce))
        new = list(islice(fresh, room))
        if len(terms) + len(new) <= room:
            terms.update(dict.fromkeys(new))
    return list(terms)


def _families(
    cloud: Cloud, columns: tuple[int, ...], rich: tuple[int, ...], functions: Collection[str]
) -> Iterator[Iterator[Term]]:
    singles = [f for j in rich for f in _functions_of(cloud, j) if f.function in functions]
    scales = cloud.scales
    alike = [(i, j) for i, j in combinations(rich, 2) if 0.2 < scales[i] / scales[j] < 5]
    waves = [
        Factor(name, i, j)
        for i, j in alike
        for name in ("sin", "cos")
        if Factor(name, i) in singles and Factor(name, j) in singles
    ]
    yield iter(monomials(columns, 2))
    yield ((factor,) for factor in singles)
    yield (t for pair in combinations(columns, 2) for t in monomials(pair, HIGHEST_DEGREE))
    yield ((Factor("", i, j),) * 2 for i, j in alike)
    yield map(monomial, combinations(columns, 3))
    yield ((Factor("", j), factor) for j in columns for factor in singles)
    yield map(monomial, combinations_with_replacement(columns, HIGHEST_DEGREE))
    yield ((wave,) for wave in waves)
    if len(columns) >= 4 and {"sqrt", "div"} <= {*functions}:  # An orbit has speeds too.
        yield ((Factor(NEARNESS, i, j),) for i, j in alike)
    yield (pair for pair in combinations(singles, 2) if len(columns_of(pair)) == 2)
    yield (
        (*monomial(pair), wave)
        for wave in waves
        for pair in combinations_with_replacement(sorted({*columns} - columns_of((wave,))), 2)
    )


def _functions_of(cloud: Cloud, column: int) -> Iterator[Factor]:
    """Those that are neither nearly straight nor wild over the column's range."""
    low, high = cloud.points[column].min(), cloud.points[column].max()
    if high - low > 0.5 and cloud.scales[column] < WIDEST_ANGLE:
        yield from (Factor("sin", column), Factor("cos", column))
    if 0.5 < high - low < 15 and max(-low, high) < 30:
        yield from (Factor("exp", column), Factor("exp", None, column))
    if 0 < 1.2 * low < high:
        yield Factor("log", column)


def unit_of(term: Term, scales: np.ndarray) -> float:
    """What `evaluate` divides the term by, to keep it near one."""
    return float(np.prod([scales[factor.plus] for factor in term if not factor.function]))


def evaluate(terms: Sequence[Term], cloud: Cloud, origin: np.ndarray) -> Jet:
    """The terms of the columns less their `origin`. Their magnitude is left out."""
    both = np.stack([cloud.points, cloud.stepped], 1) - origin[:, None, None]

    @cache
    def factor_jet(factor: Factor) -> tuple[np.ndarray, list[Any]]:
        """Its values on both sets of points, and its slope by each of its columns."""
        parts, signs = both[[j for j, _ in factor.signs]], [sign for _, sign in factor.signs]
        if factor.function == NEARNESS:
            value = 1 / np.hypot(*parts)
            return value, list(-parts[:, 0] * value[0] ** 3)
        inner = np.tensordot(signs, parts, 1)
        if not factor.function:
            unit = cloud.scales[factor.plus]
            return inner / unit, [sign / unit for sign in signs]
        operator = OPERATORS[factor.function]
        value = operator.apply(np, inner)
        return value, [sign * operator.slopes[0](np, value[0], inner[0]) for sign in signs]

    values = np.ones((len(terms), 2, cloud.rows))
    gradient = np.zeros((len(terms), *cloud.points.shape))
    for value, slopes, term in zip(values, gradient, terms, strict=True):
        for factor in term:
            part, by_column = factor_jet(factor)
            slopes *= part[0]
            for (column, _), slope in zip(factor.signs, by_column, strict=True):
                slopes[column] += value[0] * (cloud.scales[column] * slope)
            value *= part
    return Jet(values[:, 0], gradient, (values[:, 1] - values[:, 0]) / STEP, np.zeros(1))
