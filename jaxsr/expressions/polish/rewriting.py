"""Identities that keep a form's values, and a bounded search for the shortest equal form."""

import heapq
import math
from collections.abc import Iterator
from itertools import combinations

from jaxsr.expressions.polish import algebra, criterion
from jaxsr.expressions.polish.algebra import (
    GROUP,
    Atom,
    Factor,
    Sum,
    Term,
    add,
    constant,
    distribute,
    multiply,
    negate,
    power,
    product,
)
from jaxsr.expressions.polish.constants import (
    MINUS_ONE,
    ONE,
    TWO,
    Constant,
    is_integer,
    is_unit,
    negated,
    ratio,
)
from jaxsr.expressions.polish.identities import function_identities
from jaxsr.expressions.polish.model import Fitter
from jaxsr.expressions.polish.traversal import factors_of, parameters, variants, without

_MOST_TERMS = 16


def _multiplied_out(atom: Atom, exponent: Constant) -> Sum | None:
    if atom.name != GROUP or not is_integer(exponent) or not 1 <= exponent.value <= 4:
        return None
    result = inner = atom.arguments[0]
    for _ in range(int(exponent.value) - 1):
        if len(result) * len(inner) > _MOST_TERMS:
            return None
        result = distribute(result, inner)
    return result


def expanded(form: Sum) -> Sum:
    """The outer sum with its brackets multiplied out, as far as a limit on its terms allows."""
    for atom, exponent, rest, others in factors_of(form):
        inner = _multiplied_out(atom, exponent)
        if inner is not None and len(inner) + len(others) <= _MOST_TERMS:
            return expanded(add(others, distribute(rest, inner)))
    return form


def _expansions(form: Sum) -> Iterator[Sum]:
    """Multiplying out one bracket, or moving one factor into a bracket beside it."""
    for atom, exponent, rest, others in factors_of(form):
        if atom.name != GROUP:
            continue
        if (inner := _multiplied_out(atom, exponent)) is not None:
            yield add(others, distribute(rest, inner))
        for index, (other, p) in enumerate(rest[0].factors):
            inside = ratio(p, exponent)
            if is_integer(inside) and (is_integer(exponent) or algebra.keeps_sign(other, p)):
                inner = add(*(product(c, [*f, (other, inside)]) for f, c in atom.arguments[0]))
                outside = (Term(without(rest[0].factors, index), rest[0].coefficient),)
                yield add(others, multiply(outside, power(inner, exponent)))
    yield expanded(form)


def _pulled(terms: Sum, coefficient: Constant, factors: tuple[Factor, ...]) -> Sum:
    """The terms as one: the given monomial times a bracket."""
    inverse = [(atom, negated(exponent)) for atom, exponent in factors]
    inner = add(*(product(ratio(c, coefficient), [*f, *inverse]) for f, c in terms))
    return multiply((Term(factors, coefficient),), inner)


def _common_factors(terms: Sum) -> tuple[Factor, ...]:
    common = []
    for atom, _ in terms[0].factors:
        exponents = [dict(term.factors).get(atom) for term in terms]
        present = [exponent for exponent in exponents if exponent is not None]
        if len(present) == len(terms) and len({p.value > 0 for p in present}) == 1:
            common.append((atom, min(present, key=lambda p: abs(p.value))))
    return tuple(common)


def _factorings(form: Sum) -> Iterator[Sum]:
    """Collecting the terms that share an atom, or dividing all by a term or one of its factors."""
    if len(form) < 2:
        return
    for atom in dict.fromkeys(atom for term in form for atom, _ in term.factors):
        sharing = tuple(term for term in form if atom in dict(term.factors))
        for terms in [sharing, *(combinations(sharing, 2) if 2 < len(sharing) <= 4 else ())]:
            if len(terms) > 1 and (common := _common_factors(terms)):
                others = tuple(term for term in form if term not in terms)
                yield add(others, _pulled(terms, terms[0].coefficient, common))
    if len(form) <= 4:
        for factors, coefficient in form:
            if factors:
                yield _pulled(form, coefficient, factors)
            for factor in factors if len(factors) > 1 else ():
                yield _pulled(form, ONE, (factor,))
    for atom, exponent, rest, others in factors_of(form):
        if atom.name == GROUP and exponent == MINUS_ONE:
            numerator = add(rest, distribute(others, atom.arguments[0]))
            yield multiply(numerator, algebra.lone(atom, exponent))


def _quotients(dividend: Sum, divisor: Sum) -> Iterator[tuple[Sum, Sum]]:
    """Monomials whose multiple of the divisor cancels several terms, each with the remainder."""
    for term in dividend if len(dividend) >= len(divisor) else ():
        quotient = multiply((term,), power(divisor[:1], MINUS_ONE))
        remainder = add(dividend, negate(distribute(quotient, divisor)))
        if len(remainder) < len(dividend):
            yield quotient, remainder


def _divisions(form: Sum) -> Iterator[Sum]:
    """Finding a bracket again among the other terms, or in the numerator above it."""
    for atom, exponent, rest, others in factors_of(form):
        if atom.name != GROUP or not is_unit(exponent) or len(divisor := atom.arguments[0]) < 2:
            continue
        if exponent == ONE:
            for quotient, remainder in _quotients(others, divisor):
                yield add(remainder, multiply(add(rest, quotient), divisor))
            continue
        for numerator, p, outside, _ in factors_of(rest):
            if numerator.name == GROUP and p == ONE:
                for quotient, remainder in _quotients(expanded(numerator.arguments[0]), divisor):
                    fraction = multiply(outside, remainder, algebra.lone(atom, exponent))
                    yield add(others, multiply(outside, quotient), fraction)


def regauged(rest: Sum, atom: Atom, exponent: Constant, pivot: Term) -> Sum:
    """`rest` times a power of a group, written so that its `pivot` has the coefficient ±1."""
    size = Constant(abs(pivot.coefficient.value), pivot.coefficient.free)
    inner = algebra.divide(atom.arguments[0], size)
    return multiply(rest, power(constant(size), exponent), power(inner, exponent))


def regaugings(form: Sum) -> Iterator[Sum]:
    for atom, exponent, rest, others in factors_of(form):
        if atom.name != GROUP:
            continue
        for pivot in atom.arguments[0]:
            if not is_unit(pivot.coefficient):
                yield add(others, regauged(rest, atom, exponent, pivot))
        if not is_unit(outer := rest[0].coefficient) and is_integer(exponent):
            size = algebra.raised(Constant(abs(outer.value), outer.free), ratio(ONE, exponent))
            unit = (Term(rest[0].factors, Constant(math.copysign(1.0, outer.value))),)
            yield add(
                others, multiply(unit, power(algebra.scale(atom.arguments[0], size), exponent))
            )


def _square_completions(form: Sum) -> Iterator[Sum]:
    """`a*u**2 + b*u*v` as `a*(u + b*v/(2*a))**2`, less the square of the second part."""
    for i, (factors, a) in enumerate(form):
        if factors and all(is_integer(p) and p.value % 2 == 0 for _, p in factors):
            u = product(ONE, [(atom, Constant(p.value / 2)) for atom, p in factors])
            for j, other in enumerate(form):
                if i != j and len(u) == 1 and set(u[0].factors) <= set(other.factors):
                    twice = algebra.scale(u, algebra.times(a, TWO))
                    v = multiply((other,), power(twice, MINUS_ONE))
                    squares = add(power(add(u, v), TWO), negate(power(v, TWO)))
                    yield add(without(form, i, j), algebra.scale(squares, a))


def rewrites(form: Sum) -> Iterator[Sum]:
    """Every form that one identity, applied to the outer sum, makes of it."""
    for rule in (_expansions, _factorings, _divisions, regaugings, _square_completions):
        yield from rule(form)
    yield from function_identities(form)


def shorter_forms(form: Sum, per_parameter: float, fitter: Fitter, steps: int) -> list[Sum]:
    """Equal forms with shorter descriptions, shortest first, from a best-first search."""

    def cost(form: Sum) -> float:
        return criterion.length(form) + per_parameter * len(parameters(form))

    costs = {form: cost(form)}
    queue = [(costs[form], 0, form)]
    best, patience = costs[form], steps
    while queue and patience and len(costs) < 60 * steps:
        patience -= 1
        for variant in variants(heapq.heappop(queue)[2], rewrites):
            fitter.charge(3 * criterion.length(variant))
            if variant not in costs:
                costs[variant] = total = cost(variant)
                heapq.heappush(queue, (total, len(costs), variant))
                if total < best - 0.5:
                    best, patience = total, steps
    shorter = [variant for variant, total in costs.items() if total < costs[form] - 1e-6]
    return sorted(shorter, key=costs.__getitem__)
