"""The terms of a formula once it is multiplied out, and how alike two formulas' terms are."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from jaxsr.expressions.expression import Expression
from jaxsr.expressions.nodes import Apply, Node, Number, Variable

_MOST_PRODUCTS = 4096
_LARGEST_EXPONENT = 16
_CANCELLED = 1e-12
_ROUNDING = 1e-9


class Term(NamedTuple):
    """A product of whole powers of the columns, and of any factors that do not multiply out."""

    exponents: tuple[int, ...]
    other: int = 0  # The sum of those factors' hashes, so that products and inverses cancel.

    def times(self, term: "Term") -> "Term":
        exponents = tuple(a + b for a, b in zip(self.exponents, term.exponents, strict=True))
        return Term(exponents, self.other + term.other)

    def inverse(self) -> "Term":
        return Term(tuple(-exponent for exponent in self.exponents), -self.other)


Sum = dict[Term, float]


def terms_of(
    formula: Expression, X: np.ndarray, likely: frozenset[Term] = frozenset()
) -> frozenset[Term]:
    """The formula's terms, without their coefficients and without the constant.

    A quotient such as `(x + x*y)/(1 + y)` is seen through if, on the rows `X`, the formula equals
    a sum of its plain terms and the `likely` ones.
    """
    one = Term((0,) * X.shape[1])
    terms = frozenset(expand(formula.root, one)) - {one}
    plain = sorted({term for term in terms if not term.other} | likely)
    if terms <= set(plain) or 2 * len(plain) >= len(X):
        return terms
    with np.errstate(all="ignore"):
        values = formula(X)
        design = np.column_stack([np.prod(X**term.exponents, axis=1) for term in [one, *plain]])
    if not (np.isfinite(values).all() and np.isfinite(design).all()):
        return terms
    coefficients = np.linalg.lstsq(design, values, rcond=None)[0]
    rounding = _ROUNDING * np.abs(values).max()
    if np.abs(design @ coefficients - values).max() > rounding:
        return terms
    effects = np.abs(design * coefficients).max(axis=0)[1:]
    return frozenset(term for term, effect in zip(plain, effects, strict=True) if effect > rounding)


def similarity(truth: Expression, model: Expression, X: np.ndarray) -> float:
    """The terms that both have, as a share of those that either has: 1 for the same form.

    Coefficients and the constant term play no part. `X` holds rows on which both are defined.
    """
    wanted = terms_of(truth, X)
    found = terms_of(model, X, wanted)
    return len(wanted & found) / len(wanted | found) if wanted | found else 1.0


def expand(node: Node, one: Term) -> Sum:
    if isinstance(node, Variable):
        return {Term(tuple(int(k == node.column) for k in range(len(one.exponents)))): 1.0}
    if isinstance(node, Number):
        return {one: node.value} if node.value else {}
    arguments = [expand(argument, one) for argument in node.arguments]
    expanded = _multiplied_out(node, arguments[0], arguments[-1], one)
    if expanded is not None:
        return expanded
    if all(argument.keys() <= {one} for argument in arguments):
        return {one: math.nan}  # Some constant; its value has no bearing on the form.
    identity = hash((node.name, *(frozenset(argument.items()) for argument in arguments)))
    return {one._replace(other=identity): 1.0}


def _multiplied_out(node: Apply, a: Sum, b: Sum, one: Term) -> Sum | None:
    match node.name:
        case "add":
            return _collected([*a.items(), *b.items()])
        case "sub":
            return _collected([*a.items(), *((term, -c) for term, c in b.items())])
        case "neg":
            return {term: -c for term, c in a.items()}
        case "mul" | "square":
            return _product(a, b)
        case "pdiv" if not a or not b:
            return {}
        case "div" | "pdiv":
            return {one: 1.0} if a == b else _product(a, _inverse(b))
        case "pow" if b.keys() == {one} and b[one].is_integer():
            return _power(a, int(b[one]), one)
    return None


def _collected(terms: list[tuple[Term, float]]) -> Sum:
    like: dict[Term, list[float]] = defaultdict(list)
    for term, coefficient in terms:
        like[term].append(coefficient)
    return {
        term: sum(parts)
        for term, parts in like.items()
        if not abs(sum(parts)) <= _CANCELLED * max(map(abs, parts))
    }


def _product(a: Sum | None, b: Sum | None) -> Sum | None:
    if a is None or b is None or len(a) * len(b) > _MOST_PRODUCTS:
        return None
    return _collected([(s.times(t), c * d) for s, c in a.items() for t, d in b.items()])


def _inverse(a: Sum) -> Sum | None:
    return {term.inverse(): 1 / c for term, c in a.items()} if len(a) == 1 else None


def _power(base: Sum, exponent: int, one: Term) -> Sum | None:
    if abs(exponent) > _LARGEST_EXPONENT:
        return None
    result: Sum | None = {one: 1.0}
    for _ in range(abs(exponent)):
        result = _product(result, base if exponent > 0 else _inverse(base))
    return result
