"""A bred tree as an equation. The fitness sees only gradients, so level and scale are set here."""

import math
from collections.abc import Iterator

import numpy as np

from jaxsr.estimators.thesis.validation import validation, validation_of
from jaxsr.expressions import nodes
from jaxsr.expressions.gradients import values_and_gradients
from jaxsr.expressions.nodes import Apply, Node, Number, call
from jaxsr.expressions.polish import algebra
from jaxsr.expressions.polish.algebra import Sum, Term
from jaxsr.expressions.polish.constants import ONE, Constant, closed_form, negated
from jaxsr.expressions.polish.traversal import read
from jaxsr.expressions.polish.writing import Writer

LEVEL_SIZE = 2  # The symbols that `tree - level` adds.

_SLACK, _ROUNDING = 1.1, 1e-11
_TOLERANCES = 10 ** -np.arange(1, 14, 0.5)
_MOST_PRODUCTS = 256


def levelled(tree: Node, points: np.ndarray) -> Node:
    """The tree less its mean, which is zero on the contour that validation measures."""
    with np.errstate(all="ignore"):
        mean = float(np.mean(nodes.evaluate(tree, list(points.T), np)))
    return call("sub" if mean > 0 else "add", tree, Number(abs(mean))) if mean else tree


def is_as_good(measure: float, best: float, points: np.ndarray) -> bool:
    """Whether a validation measure is close enough to the best for the simpler form to win."""
    spreads = np.ptp(points, axis=0)
    return measure <= _SLACK * best + _ROUNDING * spreads[spreads > 0].min(initial=1.0)


@np.errstate(all="ignore")
def tidied(tree: Node, points: np.ndarray, writer: Writer) -> Node | None:
    """The tree multiplied out, with the fewest terms and digits that validation allows.

    Nothing is refitted. The term of the highest degree gets the coefficient 1.
    """
    form = [term for term in _multiplied_out(tree, points.shape[1]) if term.factors]
    form.sort(key=lambda term: -sum(exponent.value for _, exponent in term.factors))
    if not form:
        return None
    bases = [writer.write((Term(term.factors, ONE),)) for term in form]
    values, gradients = map(
        np.array, zip(*(values_and_gradients(base, points) for base in bases), strict=True)
    )
    steepness = np.sqrt(np.mean(np.sum(gradients**2, 2), 1))
    options = list(_roundings(np.array([term.coefficient.value for term in form]), steepness))
    measures = [validation_of(c @ values, np.tensordot(c, gradients, 1)) for c in options]
    if not math.isfinite(best := min(measures, default=math.inf)):
        return None
    chosen = next(c for c, m in zip(options, measures, strict=True) if is_as_good(m, best, points))

    total, size = chosen @ values, np.abs(chosen) @ np.abs(values).mean(1)
    level = _rounded(total.mean(), 3 * total.std() / math.sqrt(len(total)) + _ROUNDING * size)
    terms = [((), -level), *zip((term.factors for term in form), chosen.tolist(), strict=True)]
    equation = algebra.add(*((Term(f, _constant(c)),) for f, c in terms if c))
    for quotient in _quotients(equation):
        shorter = tidied(writer.write(quotient), points, writer)
        if shorter and is_as_good(validation(shorter, points), best, points):
            return shorter
    return writer.write(equation)


def _quotients(form: Sum) -> Iterator[Sum]:
    """The form over each column that divides all its terms: the fitness cannot tell g from x*g."""
    powers = [{a: p for a, p in term.factors if not a.arguments and p.value > 0} for term in form]
    for atom in sorted(set.intersection(*map(set, powers))):
        lowest = min(power[atom] for power in powers)
        yield algebra.distribute(form, algebra.lone(atom, negated(lowest)))


def _multiplied_out(node: Node, columns: int) -> Sum:
    if not isinstance(node, Apply) or node.name not in ("add", "sub", "mul", "square"):
        return read(node, [False] * columns)
    parts = [_multiplied_out(argument, columns) for argument in node.arguments]
    first, last = parts[0], parts[-1]
    if node.name in ("add", "sub"):
        return algebra.add(first, last if node.name == "add" else algebra.negate(last))
    is_small = len(first) * len(last) <= _MOST_PRODUCTS
    return algebra.distribute(first, last) if is_small else algebra.multiply(first, last)


def _roundings(coefficients: np.ndarray, steepness: np.ndarray) -> Iterator[np.ndarray]:
    """From coarse to fine: each moves the gradient by a share of the steepest term's at most."""
    effects = np.abs(coefficients) * steepness
    if not 0 < effects.max() < math.inf:
        return
    for tolerance in _TOLERANCES * effects.max():
        leading = coefficients[np.argmax(effects > tolerance)]
        margins = tolerance / steepness / abs(leading)
        yield np.array(list(map(_rounded, coefficients / leading, margins)))


def _rounded(value: float, margin: float) -> float:
    """The number with the fewest digits within `margin` of `value`."""
    if not abs(value) > margin:
        return 0.0
    shortened = (float(f"{value:.{digits}e}") for digits in range(17))
    return next((short for short in shortened if abs(short - value) <= margin), value)


def _constant(value: float) -> Constant:
    return Constant(value, free=not (value.is_integer() and closed_form(value)))
