"""Writing the normal form as the short, natural formula that is printed."""

import math
from collections.abc import Iterable
from functools import reduce

from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import Apply, Node, Number, Variable, call
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import GROUP, ODD_FUNCTIONS, Atom, Factor, Sum, Term
from jaxsr.expressions.polish.constants import (
    MINUS_ONE,
    ONE,
    ClosedForm,
    Constant,
    closed_form,
    is_integer,
    is_odd,
    is_unit,
    negated,
)

_PI = Number(math.pi, exact=True)


class Writer:
    """Writes with the named operators where it can; `permits` tells whether it could."""

    def __init__(self, allowed: Iterable[str]) -> None:
        self.allowed = frozenset(allowed)

    def permits(self, node: Node) -> bool:
        if not isinstance(node, Apply):
            return True
        if node.name == "pow" and "pow" not in self.allowed:
            base, exponent = node.arguments
            if isinstance(exponent, Number):
                is_square = exponent.value == 2 and "square" in self.allowed
                is_product = exponent.value > 0 and "mul" in self.allowed
                return exponent.exact and (is_square or is_product) and self.permits(base)
            is_half = any(exponent == _fraction(odd, 2) for odd in (3, 5))
            return is_half and {"sqrt", "mul"} <= self.allowed and self.permits(base)
        is_allowed = node.name == "neg" or node.name in self.allowed
        return is_allowed and all(map(self.permits, node.arguments))

    def write(self, form: Sum) -> Node:
        if not form:
            return _integer(0)
        terms = [_upright_logarithm(term) for term in _with_shared_coefficients(form)]
        terms.sort(key=lambda term: (term.coefficient.value < 0, _place(term)))
        if terms[0].coefficient.value < 0:
            # A minus sign is free on a number, or on a difference that can be turned round.
            terms = [_turned(term) for term in terms]
            terms.sort(key=lambda term: (term.coefficient.value < 0, is_unit(term.coefficient)))
        node = self._term(terms[0])
        for factors, coefficient in terms[1:]:
            subtracts = "add" not in self.allowed or (
                coefficient.value < 0 and "sub" in self.allowed
            )
            term = Term(factors, negated(coefficient) if subtracts else coefficient)
            node = call("sub" if subtracts else "add", node, self._term(term))
        return node

    def _term(self, term: Term) -> Node:
        above, below = self._coefficient(term.coefficient)
        by_exponent: dict[Constant, list[Factor]] = {}
        for atom, exponent in term.factors:
            magnitude = Constant(abs(exponent.value), exponent.free)
            by_exponent.setdefault(magnitude, []).append((atom, exponent))
        for magnitude, factors in by_exponent.items():
            over = [self.atom(atom) for atom, exponent in factors if exponent.value >= 0]
            under = [self.atom(atom) for atom, exponent in factors if exponent.value < 0]
            if magnitude == ONE:
                above, below = above + over, below + under
            elif over:
                above.append(self._power(_quotient(over, under), magnitude))
            elif magnitude.free or "div" not in self.allowed:
                above.append(self._power(_quotient(under, []), negated(magnitude)))
            else:
                below.append(self._power(_quotient(under, []), magnitude))
        if term.coefficient.value < 0:
            first = above[0] if above else _integer(1)
            is_number = isinstance(first, Number) and first != _PI
            above[:1] = [_minus(first) if is_number else call("neg", first)]
        if below and "div" not in self.allowed:
            above, below = [*above, call("pow", _quotient(below, []), _integer(-1))], []
        if below and len(above) == 2 and isinstance(above[0], Number) and _is_sum(above[1]):
            # As `3*(a + b)/c`, SymPy would multiply the 3 into the bracket.
            return call("mul", _quotient(above[:1], below), above[1])
        return _quotient(above, below)

    def _coefficient(self, coefficient: Constant) -> tuple[list[Node], list[Node]]:
        """What its magnitude adds above and below the fraction bar."""
        form = None if coefficient.free else closed_form(coefficient.value)
        if form is not None:
            above, below = _spelled(form)
            if all(map(self.permits, above + below)) and (not below or "div" in self.allowed):
                return above, below
        return [Number(abs(coefficient.value))], []

    def _power(self, base: Node, exponent: Constant) -> Node:
        if exponent == Constant(0.5) and "sqrt" in self.allowed:
            return call("sqrt", base)
        form = None if exponent.free else closed_form(exponent.value)
        lacks_fractions = "pow" in self.allowed and "div" not in self.allowed
        if not form or not form.is_rational or (form.denominator > 1 and lacks_fractions):
            return call("pow", base, Number(exponent.value))
        numerator = int(math.copysign(form.numerator, exponent.value))
        return call("pow", base, _fraction(numerator, form.denominator))

    def atom(self, atom: Atom) -> Node:
        if atom.origin:
            if "sub" in self.allowed:
                return call("sub", Variable(atom.column), Number(atom.origin, exact=True))
            return call("add", Variable(atom.column), Number(-atom.origin, exact=True))
        if not atom.arguments:
            return Variable(atom.column)
        if atom.name == GROUP:
            return self.write(atom.arguments[0])
        if atom.name == "cos" and all(term.coefficient.value < 0 for term in atom.arguments[0]):
            return call("cos", self.write(algebra.negate(atom.arguments[0])))
        if atom.name == "exp" and "pow" in self.allowed and len(atom.arguments[0]) == 1:
            factors, rate = atom.arguments[0][0]
            if not rate.free and (form := closed_form(rate.value)) and form.is_log:
                exponent = (Term(factors, ONE if rate.value > 0 else MINUS_ONE),)
                return call("pow", _integer(form.numerator), self.write(exponent))
        arguments = [self.write(argument) for argument in atom.arguments]
        if atom.name == "exp" and "exp" not in self.allowed:
            return call("pow", Number(math.e), *arguments)
        if atom.name == "abs" and "abs" not in self.allowed:
            return self._power(call("pow", *arguments, nodes.TWO), Constant(0.5))
        return call(atom.name, *arguments)


def _integer(value: int) -> Number:
    return Number(float(value), exact=True)


def _is_sum(node: Node) -> bool:
    return isinstance(node, Apply) and node.name in ("add", "sub")


def _minus(number: Node) -> Node:
    return Number(-number.value, number.exact) if isinstance(number, Number) else number


def _fraction(numerator: int, denominator: int) -> Node:
    top = _integer(numerator)
    return top if denominator == 1 else call("div", top, _integer(denominator))


def _quotient(above: list[Node], below: list[Node]) -> Node:
    top = reduce(lambda a, b: call("mul", a, b), above) if above else _integer(1)
    return call("div", top, _quotient(below, [])) if below else top


def _spelled(form: ClosedForm) -> tuple[list[Node], list[Node]]:
    above: list[Node] = [_integer(form.numerator)] if form.numerator > 1 else []
    below: list[Node] = [_integer(form.denominator)] if form.denominator > 1 else []
    if form.is_log:
        return [call("log", *above)], []
    if form.pi_power:
        count = abs(form.pi_power)
        pi = _PI if count == 1 else call("pow", _PI, _integer(count))
        (above if form.pi_power > 0 else below).append(pi)
    if not form.root:
        return above, below
    if above:
        return [call("sqrt", _quotient(above, below))], []
    return [], [call("sqrt", _quotient(below, []))]


def _place(term: Term) -> int:
    """A leading 1 comes first in its sum, and any other constant last."""
    return 1 if term.factors else 0 if is_unit(term.coefficient) else 2


def _with_shared_coefficients(form: Sum) -> list[Term]:
    """The terms, with those that share a coefficient bracketed, so that it is written once."""
    by_magnitude: dict[float, list[Term]] = {}
    for term in form:
        by_magnitude.setdefault(abs(term.coefficient.value), []).append(term)
    terms: list[Term] = []
    for sharing in by_magnitude.values():
        common = max(term.coefficient for term in sharing)
        if len(sharing) == 1 or is_unit(common):
            terms += sharing
        else:
            group = Atom(GROUP, (algebra.divide(tuple(sharing), common),))
            terms.append(Term(((group, ONE),), common))
    return terms


def _mirrored(term: Term, index: int, argument: Sum) -> Term:
    """The term with a factor's argument replaced by one that reverses its sign."""
    factors = list(term.factors)
    atom, exponent = factors[index]
    factors[index] = Atom(atom.name, (argument,)), exponent
    return Term(tuple(factors), negated(term.coefficient))


def _turned(term: Term) -> Term:
    """`-(a - b)` as `b - a`, also inside an odd function or power."""
    for index, (atom, exponent) in enumerate(term.factors):
        if atom.name in (GROUP, *ODD_FUNCTIONS) and is_odd(exponent):
            if any(inner.coefficient.value < 0 for inner in atom.arguments[0]):
                return _mirrored(term, index, algebra.negate(atom.arguments[0]))
    return term


def _upright_logarithm(term: Term) -> Term:
    """`-log(a/b)` as `log(b/a)`."""
    for index, (atom, exponent) in enumerate(term.factors):
        if term.coefficient.value < 0 and atom.name == "log" and is_odd(exponent):
            inner, *others = atom.arguments[0]
            is_ratio = any(is_integer(p) and p.value < 0 for _, p in inner.factors)
            if not others and is_ratio and is_unit(inner.coefficient):
                return _mirrored(term, index, algebra.power((inner,), MINUS_ONE))
    return term
