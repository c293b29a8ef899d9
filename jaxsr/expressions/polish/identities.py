"""Identities of the logarithm, the exponential and the trigonometric functions."""

import math
from collections.abc import Iterator
from itertools import combinations

from jaxsr.expressions.polish.algebra import (
    Atom,
    Sum,
    Term,
    add,
    apply,
    constant,
    distribute,
    divide,
    fitted,
    lone,
    multiply,
    negate,
    only_atom,
    power,
    scale,
    split_offset,
)
from jaxsr.expressions.polish.constants import (
    HALF,
    MINUS_ONE,
    ONE,
    TWO,
    ZERO,
    Constant,
    is_integer,
    is_unit,
    negated,
    plus,
    ratio,
    times,
)
from jaxsr.expressions.polish.traversal import factors_of, without

_UNIT = constant(ONE)
_OTHER_WAVE = {"sin": "cos", "cos": "sin"}


def _minus(a: Sum, b: Sum) -> Sum:
    return add(a, negate(b))


def _over(a: Sum, b: Sum) -> Sum:
    return multiply(a, power(b, MINUS_ONE))


def _equals(atom: Atom) -> Iterator[Sum]:
    """Other ways to write one function."""
    u = atom.arguments[0]
    if atom.name == "tan":
        yield _over(apply("sin", u), apply("cos", u))
    elif atom.name == "log":
        for _, (value, free) in u:
            if not is_unit(size := Constant(abs(value), free)) and value:
                yield add(apply("log", constant(size)), apply("log", divide(u, size)))
        if len(u) == 1 and len(u[0].factors) > 1 and all(a.positive for a, _ in u[0].factors):
            logarithms = (apply("log", power(lone(a), p)) for a, p in u[0].factors)
            yield add(apply("log", constant(u[0].coefficient)), *logarithms)
    elif atom.name == "pow":
        offset, rest = split_offset(atom.arguments[1])
        if offset != ZERO:
            yield multiply(power(u, offset), apply("pow", u, rest))
    elif atom.name in _OTHER_WAVE:
        a, b = (scale(u, HALF),) * 2 if len(u) != 2 else (u[:1], u[1:])
        sine, cosine = apply("sin", a), apply("cos", a)
        if atom.name == "sin":
            yield add(multiply(sine, apply("cos", b)), multiply(cosine, apply("sin", b)))
        elif len(u) == 2:
            yield _minus(multiply(cosine, apply("cos", b)), multiply(sine, apply("sin", b)))
        if atom.name == "cos":
            half = scale(u, HALF)
            yield _minus(_UNIT, scale(power(apply("sin", half), TWO), TWO))
            yield _minus(scale(power(apply("cos", half), TWO), TWO), _UNIT)


def logistic_forms(form: Sum) -> Iterator[Sum]:
    """A `tanh` as the rising, and as the falling, logistic curve."""
    for atom, exponent, rest, others in factors_of(form):
        for sign in (MINUS_ONE, ONE) if atom.name == "tanh" else ():
            growth = apply("exp", scale(scale(atom.arguments[0], sign), TWO))
            equal = scale(_minus(_UNIT, _over(constant(TWO), add(_UNIT, growth))), sign)
            yield add(others, multiply(rest, power(equal, exponent)))


def _wave_product(first: Atom, second: Atom) -> Sum:
    """A product of two waves as a sum of two."""
    if first.name == "cos":
        first, second = second, first
    a, b = first.arguments[0], second.arguments[0]
    name = "cos" if first.name == second.name else "sin"
    fast = apply(name, add(a, b))
    total = add(apply(name, _minus(a, b)), negate(fast) if second.name == "sin" else fast)
    return scale(total, HALF)


def _complemented_square(form: Sum) -> Atom | None:
    """`f`, if the form is `1 - f**2`."""
    atom = form[-1].factors[0][0] if len(form) == 2 else None
    return atom if atom and form == _minus(_UNIT, lone(atom, TWO)) else None


def _factor_identities(form: Sum) -> Iterator[Sum]:
    for atom, exponent, rest, others in factors_of(form):
        if not atom.arguments:
            continue
        for equal in _equals(atom):
            changed = power(equal, exponent)
            yield add(others, multiply(rest, changed))
            if len(changed) > 1 and others and rest[0].factors:
                yield add(others, distribute(rest, changed))
        u = atom.arguments[0]
        if atom.name == "group" and len(u) == 2 and is_unit(u[1].coefficient):
            growth = only_atom((Term(u[1].factors, ONE),))
            if growth and growth.name == "exp" and u[0] == _UNIT[0] and u[1].coefficient == ONE:
                slope = apply("tanh", scale(growth.arguments[0], HALF))
                logistic = scale(_minus(_UNIT, slope), HALF)
                yield add(others, multiply(rest, power(logistic, negated(exponent))))
        if atom.name == "group" and (inner := _complemented_square(u)) and inner.name == "tanh":
            rising, falling = (apply("exp", f(inner.arguments[0])) for f in (add, negate))
            secant = _over(constant(TWO), add(rising, falling))
            yield add(others, multiply(rest, power(secant, times(exponent, TWO))))
        if atom.name not in _OTHER_WAVE or not is_integer(exponent):
            continue
        if exponent.value % 2 == 0:
            complement = _minus(_UNIT, power(apply(_OTHER_WAVE[atom.name], u), TWO))
            for square in (complement, _wave_product(atom, atom)):
                changed = power(square, ratio(exponent, TWO))
                yield add(others, multiply(rest, changed))
                yield add(others, distribute(rest, changed))
        for index, (other, p) in enumerate(rest[0].factors):
            outside = (Term(without(rest[0].factors, index), rest[0].coefficient),)
            if other.name in _OTHER_WAVE and p == exponent and atom < other:
                changed = power(_wave_product(atom, other), exponent)
                yield add(others, distribute(outside, changed))
            if atom.name == "sin" and other == Atom("cos", (u,)) and plus(p, exponent) == ZERO:
                yield add(others, multiply(outside, power(apply("tan", u), exponent)))


def _pair_identities(form: Sum) -> Iterator[Sum]:
    """Two terms that differ in one function become one."""
    for (i, first), (j, second) in combinations(enumerate(form), 2):
        shared = tuple(factor for factor in first.factors if factor in second.factors)
        a, b = ([f for f in term.factors if f not in shared] for term in (first, second))
        if len(b) != 1 or b[0][1] != ONE or len(a) > 1 or (a and a[0][1] != ONE):
            continue
        for merged in _merged(
            a[0][0] if a else None, first.coefficient, b[0][0], second.coefficient
        ):
            yield add(without(form, i, j), multiply((Term(shared, ONE),), merged))


def _merged(first: Atom | None, a: Constant, second: Atom, b: Constant) -> Iterator[Sum]:
    """`a*first + b*second` as one function; no `first` stands for 1."""
    names = first.name if first else "1", second.name
    if names == ("1", "log") and abs(a.value) < 100 * abs(b.value):
        inner = distribute(apply("exp", constant(ratio(a, b))), second.arguments[0])
        yield scale(apply("log", inner), b)
    elif first and names == ("log", "log") and not ratio(b, a).free:
        inner = multiply(first.arguments[0], power(second.arguments[0], ratio(b, a)))
        yield scale(apply("log", inner), a)
    elif first and names == ("cos", "sin") and first.arguments == second.arguments:
        shifted = add(first.arguments[0], fitted(math.atan2(a.value, b.value)))
        yield multiply(fitted(math.hypot(a.value, b.value)), apply("sin", shifted))


def function_identities(form: Sum) -> Iterator[Sum]:
    yield from logistic_forms(form)
    yield from _factor_identities(form)
    yield from _pair_identities(form)
