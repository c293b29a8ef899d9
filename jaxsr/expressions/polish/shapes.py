"""The short functions of one argument that laws are made of, such as `1 - exp(-w)`."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import islice
from typing import NamedTuple

from jaxsr.expressions.nodes import Node
from jaxsr.expressions.polish import algebra, criterion
from jaxsr.expressions.polish.algebra import Sum, add, apply, negate, power, scale
from jaxsr.expressions.polish.constants import MINUS_ONE, ONE, TWO
from jaxsr.expressions.polish.writing import Writer
from jaxsr.trees.operators import operator_named

Function = Callable[[Sum], Sum]


class Shape(NamedTuple):
    of: Function
    formula: Node  # Of column 0.
    length: float


@lru_cache(maxsize=8)
def shapes(allowed: frozenset[str]) -> list[Shape]:
    """All that these operators can write. Powers are left to the caller."""
    writer, w = Writer(allowed), algebra.variable(0, positive=False)
    names = sorted(allowed - {"square", "sqrt", "abs"})
    functions: list[Function] = [partial(apply, n) for n in names if operator_named(n).arity == 1]
    functions += [lambda w: apply("exp", negate(w))] * ("exp" in allowed)
    builders: list[Function] = [
        partial(_variant, f, k) for f in functions for k, _ in enumerate(_variants(f, w))
    ]
    builders += [
        partial(add, algebra.constant(ONE)),
        lambda w: add(algebra.constant(ONE), negate(w)),
    ]
    distinct = {builder(w): builder for builder in builders}
    found = (Shape(of, writer.write(form), criterion.length(form)) for form, of in distinct.items())
    return [shape for shape in found if writer.permits(shape.formula)]


def _variants(f: Function, w: Sum) -> Iterator[Sum]:
    one, value = algebra.constant(ONE), f(w)
    yield value
    for sign in (ONE, MINUS_ONE):
        yield f(add(one, scale(w, sign)))
        yield add(one, scale(value, sign))
        yield add(one, scale(power(value, TWO), sign))
        yield add(w, scale(value, sign))
        yield add(value, scale(power(value, MINUS_ONE), sign))


def _variant(f: Function, index: int, w: Sum) -> Sum:
    return next(islice(_variants(f, w), index, None))
