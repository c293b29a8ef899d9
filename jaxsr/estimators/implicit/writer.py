"""Writes equations as textbooks do: by falling degree, each sum led by a positive term."""

from jaxsr.estimators.implicit.spelling import degree, solved_for
from jaxsr.expressions.nodes import Node, call
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import GROUP, Sum, Term
from jaxsr.expressions.polish.constants import is_integer, is_odd, negated
from jaxsr.expressions.polish.traversal import columns
from jaxsr.expressions.polish.writing import Writer


class EquationWriter(Writer):
    def equation(self, form: Sum) -> Node:
        """The form or its opposite, led by a plain term of coefficient 1 if it has one."""
        terms = [_upright(term) for term in in_order(form)]
        units = (t for t in terms if t.factors and abs(t.coefficient.value) == 1)
        lead = next((t for t in units if t is terms[0] or len(t.factors) == 1), terms[0])
        terms = [lead, *(term for term in terms if term is not lead)]
        return self._joined(algebra.negate(tuple(terms)) if _is_negative(lead) else tuple(terms))

    def write(self, form: Sum) -> Node:
        return self._joined(tuple(map(_upright, _by_degree(form))))

    def _joined(self, terms: Sum) -> Node:
        lead = next((term for term in terms if not _is_negative(term)), None)
        if lead is None or not {"add", "sub"} <= self.allowed:
            return super().write(terms)
        # A fitted constant that several terms share is written once.
        parts: dict[object, list[Term]] = {}
        for term in (lead, *(term for term in terms if term is not lead)):
            is_shared = term.coefficient.free and term.factors
            parts.setdefault(abs(term.coefficient.value) if is_shared else term, []).append(term)
        first, *others = map(tuple, parts.values())
        node = super().write(first)
        for part in others:
            if _is_negative(part[0]):
                node = call("sub", node, super().write(algebra.negate(part)))
            else:
                node = call("add", node, super().write(part))
        return node


def in_order(form: Sum) -> list[Term]:
    """The columns that the equation is solved for, then the other terms."""
    first = solved_for(form)
    return sorted(_by_degree(form), key=lambda term: term not in first)


def _by_degree(form: Sum) -> list[Term]:
    def rank(term: Term) -> tuple[float, int, list[int]]:
        own = [atom.column for atom in columns((term,))]
        return -degree((term,)), len(term.factors), own

    return sorted(form, key=rank)


def _is_negative(term: Term) -> bool:
    return term.coefficient.value < 0


def _upright(term: Term) -> Term:
    """With `x - 3` in brackets, and not `3 - x`."""
    factors, coefficient = list(term.factors), term.coefficient
    for index, (atom, power) in enumerate(term.factors):
        if atom.name == GROUP and is_integer(power) and power.value > 0:
            if _is_negative(_by_degree(atom.arguments[0])[0]):
                factors[index] = (
                    atom._replace(arguments=(algebra.negate(atom.arguments[0]),)),
                    power,
                )
                coefficient = negated(coefficient) if is_odd(power) else coefficient
    factors.sort(
        key=lambda factor: (
            bool(factor[0].name) and factor[0].name != GROUP,
            columns(algebra.lone(factor[0])),
        )
    )
    return Term(tuple(factors), coefficient)
