"""A normal form: a sum of terms, each a coefficient times powers of atoms.

The constructors here keep values, merge like terms and factors, fold constants, and move scales,
signs and phases to one agreed place. They never multiply out a product of sums.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxsr.expressions.polish.constants import (
    MINUS_ONE,
    ONE,
    ZERO,
    Constant,
    closed_form,
    is_integer,
    is_odd,
    negated,
    plus,
    raised,
    ratio,
    times,
)
from jaxsr.trees.operators import operator_named

VARIABLE, GROUP, TEMPLATE = "", "group", "template"
ODD_FUNCTIONS = ("sin", "tan", "tanh", "asin", "atan")
_INVERSES = {"sin": "asin", "cos": "acos", "tan": "atan"}


class Atom(NamedTuple):
    """A variable, a sum in brackets (a group), a function of sums, or a template of them."""

    name: str
    arguments: tuple["Sum", ...] = ()
    column: int = -1
    positive: bool = False  # known never to be negative
    origin: float = 0.0  # Taken off a variable such as a timestamp, and never multiplied out.


Factor = tuple[Atom, Constant]


class Term(NamedTuple):
    factors: tuple[Factor, ...]
    coefficient: Constant


Sum = tuple[Term, ...]


def constant(value: Constant) -> Sum:
    return () if value == ZERO else (Term((), value),)


def fitted(value: float) -> Sum:
    return constant(Constant(float(value), True))


def lone(atom: Atom, exponent: Constant = ONE) -> Sum:
    return (Term(((atom, exponent),), ONE),)


def variable(column: int, positive: bool) -> Sum:
    return lone(Atom(VARIABLE, (), column, positive))


def as_constant(form: Sum) -> Constant | None:
    if not form:
        return ZERO
    return form[0].coefficient if len(form) == 1 and not form[0].factors else None


def add(*forms: Sum) -> Sum:
    merged: dict[tuple[Factor, ...], Constant] = {}
    for form in forms:
        for factors, coefficient in form:
            known = merged.get(factors)
            merged[factors] = coefficient if known is None else plus(known, coefficient)
    return tuple(sorted(Term(*item) for item in merged.items() if item[1] != ZERO))


def scale(form: Sum, by: Constant) -> Sum:
    if by == ONE:
        return form
    return () if by == ZERO else tuple(Term(f, times(c, by)) for f, c in form)


def divide(form: Sum, by: Constant) -> Sum:
    return tuple(Term(factors, ratio(coefficient, by)) for factors, coefficient in form)


def negate(form: Sum) -> Sum:
    return tuple(Term(factors, negated(coefficient)) for factors, coefficient in form)


def multiply(*forms: Sum) -> Sum:
    coefficient, factors = ONE, list[Factor]()
    for form in forms:
        if not form:
            return ()
        term = form[0] if len(form) == 1 else bracketed(form, may_negate=True)
        coefficient = times(coefficient, term.coefficient)
        factors += term.factors
    return product(coefficient, factors)


def distribute(a: Sum, b: Sum) -> Sum:
    """The product, multiplied out."""
    return add(*(multiply((left,), (right,)) for left in a for right in b))


def product(coefficient: Constant, factors: Iterable[Factor]) -> Sum:
    merged: dict[Atom, Constant] = {}
    growth: list[Sum] = []
    for atom, exponent in factors:
        if atom.name == "exp":
            growth.append(scale(atom.arguments[0], exponent))
        else:
            known = merged.get(atom)
            merged[atom] = exponent if known is None else plus(known, exponent)
    kept = [(atom, exponent) for atom, exponent in merged.items() if exponent != ZERO]
    if argument := growth[0] if len(growth) == 1 else add(*growth):
        kept.append((Atom("exp", (argument,), positive=True), ONE))
    for index, (atom, exponent) in enumerate(kept):
        if atom.arguments and (opened := _opened(atom, exponent)) is not None:
            return multiply((Term((*kept[:index], *kept[index + 1 :]), coefficient),), opened)
    if len(kept) == 1 and kept[0][0].name == GROUP and kept[0][1] == ONE:
        return scale(kept[0][0].arguments[0], coefficient)
    return (Term(tuple(sorted(kept)), coefficient),)


def _opened(atom: Atom, exponent: Constant) -> Sum | None:
    """A plainer form of a factor whose exponent has become an integer, if there is one."""
    if not is_integer(exponent):
        return None
    inner = atom.arguments[0]
    if atom.name == "abs" and not is_odd(exponent):
        return power(inner, exponent)
    if atom.name == GROUP and (len(inner) == 1 or inner[0].coefficient.value < 0):
        return power(inner, exponent)
    return None


def bracketed(form: Sum, may_negate: bool) -> Term:
    """A sum as one term, with a coefficient that all its terms share taken out."""
    first = form[0].coefficient
    is_shared = all(abs(term.coefficient.value) == abs(first.value) for term in form)
    common = Constant(abs(first.value), first.free) if is_shared else ONE
    if may_negate and first.value < 0:
        common = negated(common)
    inner = form if common == ONE else divide(form, common)
    return Term(((Atom(GROUP, (inner,), positive=is_positive(inner)), ONE),), common)


def keeps_sign(atom: Atom, exponent: Constant) -> bool:
    """Whether the atom is never negative wherever this power of it is defined."""
    return atom.positive or not is_integer(exponent)


def is_positive(form: Sum) -> bool:
    return all(
        coefficient.value > 0 and all(atom.positive or not is_odd(p) for atom, p in factors)
        for factors, coefficient in form
    )


def power(form: Sum, exponent: Constant) -> Sum:
    if exponent == ONE:
        return form
    if exponent == ZERO:
        return constant(ONE)
    if (number := as_constant(form)) is not None:
        return constant(raised(number, exponent))
    whole = is_integer(exponent)
    factors, coefficient = form[0] if len(form) == 1 else bracketed(form, may_negate=whole)
    outside = [(a, times(p, exponent)) for a, p in factors if whole or keeps_sign(a, p)]
    if whole:
        return product(raised(coefficient, exponent), outside)
    signed = [(a, p) for a, p in factors if not keeps_sign(a, p)]
    if len(signed) == 1 and is_odd(signed[0][1]) and coefficient.value < 0:
        atom, p = signed[0]
        inner = negate(content(atom))
        outside.append((Atom(GROUP, (inner,), positive=is_positive(inner)), times(p, exponent)))
    elif len(signed) == 1 and is_odd(signed[0][1]):
        outside.append((signed[0][0], times(signed[0][1], exponent)))
    elif signed or coefficient.value < 0:
        inner = (Term(tuple(signed), ONE if coefficient.value > 0 else MINUS_ONE),)
        outside.append((Atom(GROUP, (inner,), positive=is_positive(inner)), exponent))
    return product(raised(Constant(abs(coefficient.value), coefficient.free), exponent), outside)


def content(atom: Atom) -> Sum:
    """The atom as a sum, without brackets."""
    return atom.arguments[0] if atom.name == GROUP else lone(atom)


def split_offset(form: Sum) -> tuple[Constant, Sum]:
    """The constant term, and the others."""
    return (form[0].coefficient, form[1:]) if form and not form[0].factors else (ZERO, form)


def only_atom(form: Sum) -> Atom | None:
    """The atom that the whole sum consists of, if it does."""
    if len(form) == 1 and form[0].coefficient == ONE and len(form[0].factors) == 1:
        atom, exponent = form[0].factors[0]
        return atom if exponent == ONE else None
    return None


def apply(name: str, *arguments: Sum) -> Sum:
    """A function of sums."""
    first = arguments[0]
    if name == GROUP:
        return first
    if name == TEMPLATE:
        return lone(Atom(name, arguments))
    numbers = [number for form in arguments if (number := as_constant(form)) is not None]
    if len(numbers) == len(arguments):
        value = float(operator_named(name).apply(np, *(np.float64(n.value) for n in numbers)))
        is_simple = value in (0, 1) or (name == "log" and closed_form(value) is not None)
        is_exact = is_simple and not any(number.free for number in numbers)
        return constant(Constant(value, not is_exact))
    if name == "pow":
        return _general_power(first, arguments[1])
    if name == "exp":
        return _exponential(first)
    if name == "log":
        return _logarithm(first)
    if name == "abs":
        return _magnitude(first)
    if (inner := only_atom(first)) and inner.name == _INVERSES.get(name):
        return inner.arguments[0]
    parity = operator_named(name).parity
    if parity and split_offset(first)[1][0].coefficient.value < 0:
        mirrored = apply(name, negate(first))
        return mirrored if parity == 1 else negate(mirrored)
    if name in ("sin", "cos"):
        return _wave(name, first)
    return lone(Atom(name, arguments, positive=name == "acos"))


def _general_power(base: Sum, exponent: Sum) -> Sum:
    if (number := as_constant(exponent)) is not None:
        return power(base, number)
    if not base or (len(base) == 1 and all(atom.name == "exp" for atom, _ in base[0].factors)):
        return _exponential(multiply(apply("log", base), exponent))
    return lone(Atom("pow", (base, exponent), positive=is_positive(base)))


def _exponential(argument: Sum) -> Sum:
    pieces, rest = [], []
    for factors, coefficient in argument:
        logarithm = next((f for f in factors if f[0].name == "log" and f[1] == ONE), None)
        if logarithm:
            others = product(coefficient, [factor for factor in factors if factor != logarithm])
            pieces.append(_general_power(logarithm[0].arguments[0], others))
        elif not factors and abs(coefficient.value) < 150:
            pieces.append(fitted(math.exp(coefficient.value)))
        else:
            rest.append(Term(factors, coefficient))
    return multiply(lone(Atom("exp", (tuple(rest),), positive=True)), *pieces)


def _logarithm(argument: Sum) -> Sum:
    if len(argument) == 1:
        factors, coefficient = argument[0]
        for factor in factors:
            if factor[0].name == "exp":
                others = product(coefficient, [other for other in factors if other != factor])
                return add(factor[0].arguments[0], apply("log", others))
        lead = factors[0][1]
        is_shared = all(abs(p.value) == abs(lead.value) for _, p in factors)
        if lead != ONE and is_shared and coefficient.value > 0:
            if is_odd(lead) or all(keeps_sign(*factor) for factor in factors):
                base = product(
                    raised(coefficient, ratio(ONE, lead)), [(a, ratio(p, lead)) for a, p in factors]
                )
                return scale(apply("log", base), lead)
    return lone(Atom("log", (argument,)))


def _magnitude(argument: Sum) -> Sum:
    factors, coefficient = argument[0] if len(argument) == 1 else bracketed(argument, True)
    return product(
        Constant(abs(coefficient.value), coefficient.free),
        [
            (a if keeps_sign(a, p) else Atom("abs", (content(a),), positive=True), p)
            for a, p in factors
        ],
    )


def _wave(name: str, argument: Sum) -> Sum:
    """A sine or cosine whose phase is within an eighth of a turn of zero."""
    phase, rest = split_offset(argument)
    quarters = round(phase.value / (math.pi / 2)) if abs(phase.value) < 1e15 else 0
    if quarters:
        shift = Constant(-quarters * math.pi / 2, phase.free)
        argument = add(constant(plus(phase, shift)), rest)
    quarters += name == "cos"
    wave = lone(Atom("cos" if quarters % 2 else "sin", (argument,)))
    return negate(wave) if quarters % 4 >= 2 else wave
