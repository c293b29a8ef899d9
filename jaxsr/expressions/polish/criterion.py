"""The description length, in nats, by which every move is accepted and the model is chosen.

It is the sum of the formula's length, the precision of its fitted constants, and the misfit.
"""

import math
from collections import Counter
from functools import lru_cache

import numpy as np

from jaxsr.expressions.polish.algebra import GROUP, TEMPLATE, VARIABLE, Sum, negate, split_offset
from jaxsr.expressions.polish.constants import (
    EXPONENTS,
    ONE,
    Constant,
    closed_form,
    is_integer,
    is_unit,
)

_TERM = 1.0
# What laws seldom hold costs more: the rarer functions, and one function inside another.
_ATOMS = {VARIABLE: 3.0, GROUP: 0.7, "tanh": 4.7, "asin": 5.0, "acos": 5.0, "pow": 5.0}
_FUNCTION, _NESTED = 3.5, 1.5
_NOT_FUNCTIONS = (VARIABLE, GROUP, TEMPLATE)
_HIGHEST_POWER, _STEEP = 8.0, 3.0  # Higher fitted exponents cost more, by their logarithm.
_REPEAT = 1.5  # An argument that has just been written.
_ORIGIN = 1.0
_MINUS = 0.05
_WRITTEN_ONE = 0.8
# Settles near ties as people do, for `sqrt(1 - (a/b)**2)` over `sqrt(b**2 - a**2)/b`.
_UNSCALED_ROOT = 1.3
# A fitted constant is paid for wherever it is written, and once more as a parameter.
WRITTEN_CONSTANT = 1.2
PARAMETER = 1.5
# The outer coefficients carry the units of y, so an exact one needs evidence of its own.
EXACT_SCALE = 3.0
_TIED_OFFSET = 5.0  # That an intercept equals a slope is nearly always an accident of units.
_LINEAR_BLOCK = 9.0
_ONLY_COLUMN = 1.5  # Where a table has one column, naming it says nothing.


def _coefficient_cost(coefficient: Constant) -> float:
    form = None if coefficient.free else closed_form(coefficient.value)
    return form.cost if form else WRITTEN_CONSTANT


def _exponent_cost(exponent: Constant) -> float:
    if not exponent.free:
        return EXPONENTS.get(abs(exponent.value), 7.0)
    excess = abs(exponent.value) / _HIGHEST_POWER
    return WRITTEN_CONSTANT + 0.5 + (_STEEP * math.log(excess) if 1 < excess < math.inf else 0)


def _has_function(form: Sum) -> bool:
    atoms = (atom for factors, _ in form for atom, _ in factors)
    return any(a.name not in _NOT_FUNCTIONS or any(map(_has_function, a.arguments)) for a in atoms)


@lru_cache(maxsize=4096)
def length(form: Sum) -> float:
    """The cost of the structure. What a sum's terms or a term's factors share is counted once."""
    total = sum({abs(c.value): _coefficient_cost(c) for _, c in form}.values())
    for factors, coefficient in form:
        total += _TERM + _MINUS * (coefficient.value < 0)
        total += _WRITTEN_ONE * (is_unit(coefficient) and all(p.value < 0 for _, p in factors))
        total += sum({abs(p.value): _exponent_cost(p) for _, p in factors}.values())
        for atom, exponent in factors:
            total += _ATOMS.get(atom.name, _FUNCTION) + _MINUS * (exponent.value < 0)
            total += _ORIGIN * bool(atom.origin) + sum(map(length, atom.arguments))
            if atom.name not in _NOT_FUNCTIONS:
                total += _NESTED * any(map(_has_function, atom.arguments))
            if atom.name == GROUP and not is_integer(exponent):
                total += _UNSCALED_ROOT * (atom.arguments[0][0] != ((), ONE))
    return total - _repeats(form)


def _repeats(form: Sum) -> float:
    """What is saved where functions side by side have one argument, but for its sign."""
    arguments = [
        a.arguments[0] for factors, _ in form for a, _ in factors if a.name not in _NOT_FUNCTIONS
    ]
    if len(arguments) < 2:
        return 0.0
    counts = Counter(max(argument, negate(argument)) for argument in arguments)
    return sum((count - 1) * max(length(u) - _REPEAT, 0) for u, count in counts.items())


def _linear_rebate(form: Sum, columns: int) -> float:
    """Multiples of several columns, or of powers of them, are named more briefly as one subset."""
    lone = (factors[0][0] for factors, c in form if c.free and len(factors) == 1)
    count = len({atom.column for atom in lone if atom.name == VARIABLE})
    apart = count * (_TERM + _ATOMS[VARIABLE] + WRITTEN_CONSTANT + PARAMETER)
    return max(apart - _LINEAR_BLOCK - math.log(math.comb(columns, count) or 1), 0.0)


def structure_cost(form: Sum, rows: int, columns: int) -> float:
    """The length of a whole formula, raised where few rows make coincidences easy to find."""
    has_exact_scale = not form or any(not term.coefficient.free for term in form)
    rebate = _linear_rebate(form, columns)
    offset, terms = split_offset(form)
    rebate -= _TIED_OFFSET * (
        offset.free and any(abs(c.value) == abs(offset.value) for _, c in terms)
    )
    rebate += _ONLY_COLUMN * (columns == 1 and any(term.factors for term in form))
    return length(form) * (1 + 2 / rows) + EXACT_SCALE * has_exact_scale - rebate


def precision_cost(sharpness: np.ndarray) -> float:
    """The cost of stating the parameters, given each principal direction's signal-to-noise."""
    return float(0.5 * np.log1p(sharpness**2).sum()) + PARAMETER * len(sharpness)


def misfit(variance: float, rows: int, count: int) -> float:
    """The cost of the residuals, with Hurvich and Tsai's caution for `count` parameters."""
    if count >= rows or not variance < math.inf:
        return math.inf
    caution = count * (count + 1) / max(rows - count - 1, 0.5)
    return 0.5 * rows * math.log(variance) + caution
