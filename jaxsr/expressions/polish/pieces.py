"""The parts of a model that are free of fitted constants, or nearly so.

A look-alike is often the wrong function of the right quantity, such as `v/c` or `x - u*t`.
"""

import math
from collections.abc import Iterator
from itertools import combinations

from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import Factor, Sum, Term
from jaxsr.expressions.polish.constants import MINUS_ONE, ONE, Constant
from jaxsr.expressions.polish.traversal import columns, sums


def pieces(form: Sum, tolerance: float = 0.06) -> Iterator[Sum]:
    """Products and sums of two columns or more, innermost first.

    Ratios of constants within the relative `tolerance` of a whole number count as that number.
    """
    for part in reversed(list(sums(form))):
        pairs = combinations([(term,) for term in part if term.factors], 2)
        ratios = (algebra.multiply(a, algebra.power(b, MINUS_ONE)) for a, b in pairs)
        terms = (
            [*part, *(ratio[0] for ratio in ratios if len(ratio) == 1)] if len(part) < 4 else part
        )
        groups = [_product(t, unit, tolerance) for t in terms for _, unit in _units(t, tolerance)]
        groups += [_sum(part, term.coefficient, tolerance) for term in part if term.factors]
        yield from (group for group in groups if len(columns(group)) > 1)


def _units(term: Term, tolerance: float) -> list[Factor]:
    """One factor for each size of exponent, so that a piece and its inverse do not both appear."""
    firsts: list[Factor] = []
    for atom, exponent in term.factors:
        if all(abs(abs(exponent.value / seen.value) - 1) > tolerance for _, seen in firsts):
            firsts.append((atom, exponent))
    return firsts


def _whole_ratio(constant: Constant, unit: Constant, tolerance: float) -> Constant | None:
    ratio = constant.value / unit.value
    whole = round(min(max(ratio, -4), 4)) if math.isfinite(ratio) else 0
    return Constant(float(whole)) if whole and abs(ratio / whole - 1) < tolerance else None


def _product(term: Term, unit: Constant, tolerance: float) -> Sum:
    """The term's plain factors whose exponents are small multiples of `unit`."""
    factors = []
    for atom, exponent in term.factors:
        arguments = [_sum(argument, ONE, tolerance) for argument in atom.arguments]
        is_plain = list(map(len, arguments)) == list(map(len, atom.arguments))
        if is_plain and (multiple := _whole_ratio(exponent, unit, tolerance)):
            base = algebra.apply(atom.name, *arguments) if arguments else algebra.lone(atom)
            factors.append(algebra.power(base, multiple))
    return algebra.multiply(*factors)


def _sum(form: Sum, unit: Constant, tolerance: float) -> Sum:
    """The sum's plain terms whose coefficients are small multiples of `unit`."""
    terms = []
    for term in form:
        if multiple := _whole_ratio(term.coefficient, unit, tolerance):
            plain = _product(term, ONE, tolerance)
            if len(plain) == 1 and len(plain[0].factors) == len(term.factors):
                terms.append(algebra.scale(plain, multiple))
    return algebra.add(*terms)
