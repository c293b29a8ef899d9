"""Reading a formula into the normal form, and visiting or editing every part of it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import TypeVar

from jaxsr.expressions.nodes import Apply, Node, Number, Variable
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import Atom, Sum, Term, add, apply, multiply, negate, power
from jaxsr.expressions.polish.constants import HALF, MINUS_ONE, TWO, Constant, closed_form, negated

T = TypeVar("T")
Move = Callable[[Sum], Iterable[Sum]]

_ARITHMETIC: dict[str, Callable[..., Sum]] = {
    "add": add,
    "sub": lambda a, b: add(a, negate(b)),
    "mul": multiply,
    "div": lambda a, b: multiply(a, power(b, MINUS_ONE)),
    "square": lambda a: power(a, TWO),
    "sqrt": lambda a: power(a, HALF),
}


def read(node: Node, positive: Sequence[bool], literal: bool = False) -> Sum:
    """The normal form, given which columns are never negative.

    If `literal`, arithmetic is kept as opaque functions, so that it is written back as it came.
    """
    if isinstance(node, Variable):
        return algebra.variable(node.column, positive[node.column])
    if isinstance(node, Number):
        is_exact = node.value == 0 or (node.exact and closed_form(node.value) is not None)
        return algebra.constant(Constant(float(node.value), not is_exact))
    match node:
        case Apply("sub" | "add", (Variable(column), Number() as number)) if _is_origin(number):
            origin = number.value if node.name == "sub" else -number.value
            return algebra.lone(Atom(algebra.VARIABLE, (), column, origin=origin))
    arguments = [read(argument, positive, literal) for argument in node.arguments]
    if node.name == "neg":
        return negate(arguments[0])
    if node.name in _ARITHMETIC and not literal:
        return _ARITHMETIC[node.name](*arguments)
    return apply(node.name, *arguments)


def _is_origin(number: Number) -> bool:
    """A large whole number. Units write even an origin as a decimal, since it has them."""
    return abs(number.value) >= (1e3 if number.exact else 1e6) and number.value % 1 == 0


def sums(form: Sum) -> Iterator[Sum]:
    """The sum and all those inside it."""
    yield form
    for term in form:
        for atom, _ in term.factors:
            for argument in atom.arguments:
                yield from sums(argument)


@lru_cache(maxsize=1024)
def parameters(form: Sum) -> tuple[float, ...]:
    """The distinct magnitudes of the free constants."""
    found: dict[float, None] = {}
    for factors, coefficient in form:
        if coefficient.free:
            found[abs(coefficient.value)] = None
        for atom, exponent in factors:
            if exponent.free:
                found[abs(exponent.value)] = None
            for argument in atom.arguments:
                found.update(dict.fromkeys(parameters(argument)))
    return tuple(found)


def columns(form: Sum) -> list[Atom]:
    """The distinct variables."""
    atoms = (atom for part in sums(form) for term in part for atom, _ in term.factors)
    return sorted({atom for atom in atoms if not atom.arguments})


def rebuild(
    form: Sum,
    coefficient: Callable[[Term], Constant],
    exponent: Callable[[Atom, Constant], Constant],
) -> Sum:
    """The form with every coefficient and exponent replaced."""
    terms = []
    for term in form:
        pieces = [algebra.constant(coefficient(term))]
        for atom, old in term.factors:
            inner = [rebuild(argument, coefficient, exponent) for argument in atom.arguments]
            base = apply(atom.name, *inner) if inner else algebra.lone(atom)
            pieces.append(power(base, exponent(atom, old)))
        terms.append(multiply(*pieces))
    return add(*terms)


def substitute(form: Sum, values: Mapping[float, Constant]) -> Sum:
    """The form with new values for the parameters, which are named by their old magnitudes."""

    def renewed(old: Constant) -> Constant:
        new = values.get(abs(old.value)) if old.free else None
        return old if new is None else negated(new) if old.value < 0 else new

    return rebuild(form, lambda term: renewed(term.coefficient), lambda _, old: renewed(old))


def without(items: tuple[T, ...], *indices: int) -> tuple[T, ...]:
    return tuple(item for index, item in enumerate(items) if index not in indices)


def factors_of(form: Sum) -> Iterator[tuple[Atom, Constant, Sum, Sum]]:
    """Each factor's atom and exponent, the rest of its term, and the other terms."""
    for i, (factors, coefficient) in enumerate(form):
        others = without(form, i)
        for j, (atom, exponent) in enumerate(factors):
            yield atom, exponent, (Term(without(factors, j), coefficient),), others


def places(form: Sum) -> Iterator[tuple[Sum, Callable[[Sum], Sum]]]:
    """The sum and all those inside it, each with a function that puts another in its place."""
    yield form, lambda changed: changed
    for factor in factors_of(form):
        for k, argument in enumerate(factor[0].arguments):
            for part, put in places(argument):
                yield part, partial(_with_argument, *factor, k, put)


def _with_argument(
    atom: Atom,
    exponent: Constant,
    rest: Sum,
    others: Sum,
    k: int,
    put: Callable[[Sum], Sum],
    changed: Sum,
) -> Sum:
    base = apply(atom.name, *atom.arguments[:k], put(changed), *atom.arguments[k + 1 :])
    return add(others, multiply(rest, power(base, exponent)))


def variants(form: Sum, move: Move) -> Iterator[Sum]:
    """The results of making `move` once, on the sum itself or on any inside it."""
    return (put(changed) for part, put in places(form) for changed in move(part))
