"""The operator registry: one entry serves the engine, the float64 polish, printing and tests."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from jaxsr.hints import refuse_unknown

MOST_CUSTOM = 32  # A route has eight bits to tell all operators' slopes apart.
Family = Literal["algebraic", "root", "exponential", "periodic"]


@dataclass(frozen=True)
class Operator:
    """A function of one or two arguments, written against an array namespace `xp`.

    `apply(xp, *arguments)` is its value, and `slopes[k](xp, value, *arguments)` its derivative by
    argument `k`. Derivatives are spelled out so that NumPy and the GPU kernel can use them too.
    Those of the registry are not protected: outside its domain, each gives NaN.
    """

    name: str
    apply: Callable[..., Any]
    slopes: tuple[Callable[..., Any], ...]
    family: Family = "algebraic"
    sympy: Callable[..., Any] | None = None  # A custom operator's form in SymPy, if it has one.

    @property
    def arity(self) -> int:
        return len(self.slopes)

    @cached_property
    def parity(self) -> int:
        """1 for an even function of one argument, -1 for an odd one, and 0 for any other."""
        if self.arity == 2:
            return 0
        probes = np.array([1e-3, 0.11, 0.37, 0.83, 1.7, 4.3, 23.0, 1e3])
        with np.errstate(all="ignore"):
            right, left = self.apply(np, probes), self.apply(np, -probes)
        signs = (s for s in (1, -1) if np.allclose(s * left, right, 1e-13, 0, equal_nan=True))
        return next(signs, 0) if np.isfinite(right).any() else 0

    @property
    def is_custom(self) -> bool:
        return isinstance(self.name, CustomName)


class CustomName(str):
    """The name of a user's operator. It brings the operator along, so no registry is changed."""

    operator: Operator

    def __new__(cls, name: str, operator: Operator) -> "CustomName":
        self = super().__new__(cls, name)
        self.operator = operator
        return self

    def __eq__(self, other: object) -> bool:
        if isinstance(other, CustomName):
            return self.operator == other.operator
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.operator, "name")


def _power_by_exponent(xp: Any, value: Any, base: Any, exponent: Any) -> Any:
    return value * xp.log(xp.where(base == 0, 1.0, xp.abs(base)))


def _share_of_lower(xp: Any, a: Any, b: Any) -> Any:
    """The slope of min(a, b) by a. Ties are split evenly."""
    return 0.5 + 0.5 * xp.sign(b - a)


def _protected_quotient(xp: Any, a: Any, b: Any) -> Any:
    return xp.where(b == 0, 0.0, a / xp.where(b == 0, 1.0, b))


_REGISTRY = (
    Operator("add", lambda xp, a, b: a + b, (lambda xp, v, a, b: 1.0, lambda xp, v, a, b: 1.0)),
    Operator("sub", lambda xp, a, b: a - b, (lambda xp, v, a, b: 1.0, lambda xp, v, a, b: -1.0)),
    Operator("mul", lambda xp, a, b: a * b, (lambda xp, v, a, b: b, lambda xp, v, a, b: a)),
    Operator(
        "div", lambda xp, a, b: a / b, (lambda xp, v, a, b: 1.0 / b, lambda xp, v, a, b: -v / b)
    ),
    Operator(
        "pow",
        lambda xp, a, b: xp.power(a, b),
        (lambda xp, v, a, b: b * xp.power(a, b - 1.0), _power_by_exponent),
        "root",
    ),
    Operator("square", lambda xp, a: a * a, (lambda xp, v, a: 2.0 * a,)),
    Operator("sqrt", lambda xp, a: xp.sqrt(a), (lambda xp, v, a: 0.5 / v,), "root"),
    Operator("exp", lambda xp, a: xp.exp(a), (lambda xp, v, a: v,), "exponential"),
    Operator("log", lambda xp, a: xp.log(a), (lambda xp, v, a: 1.0 / a,), "exponential"),
    Operator("sin", lambda xp, a: xp.sin(a), (lambda xp, v, a: xp.cos(a),), "periodic"),
    Operator("cos", lambda xp, a: xp.cos(a), (lambda xp, v, a: -xp.sin(a),), "periodic"),
    Operator("tan", lambda xp, a: xp.tan(a), (lambda xp, v, a: 1.0 + v * v,), "periodic"),
    Operator("tanh", lambda xp, a: xp.tanh(a), (lambda xp, v, a: 1.0 - v * v,), "exponential"),
    Operator(
        "asin",
        lambda xp, a: xp.arcsin(a),
        (lambda xp, v, a: 1.0 / xp.sqrt(1.0 - a * a),),
        "periodic",
    ),
    Operator(
        "acos",
        lambda xp, a: xp.arccos(a),
        (lambda xp, v, a: -1.0 / xp.sqrt(1.0 - a * a),),
        "periodic",
    ),
    Operator(
        "atan", lambda xp, a: xp.arctan(a), (lambda xp, v, a: 1.0 / (1.0 + a * a),), "periodic"
    ),
    Operator("abs", lambda xp, a: xp.abs(a), (lambda xp, v, a: xp.sign(a),), "root"),
    Operator(
        "min",
        lambda xp, a, b: xp.minimum(a, b),
        (
            lambda xp, v, a, b: _share_of_lower(xp, a, b),
            lambda xp, v, a, b: _share_of_lower(xp, b, a),
        ),
        "root",
    ),
    Operator(
        "max",
        lambda xp, a, b: xp.maximum(a, b),
        (
            lambda xp, v, a, b: _share_of_lower(xp, b, a),
            lambda xp, v, a, b: _share_of_lower(xp, a, b),
        ),
        "root",
    ),
)

OPERATORS: dict[str, Operator] = {operator.name: operator for operator in _REGISTRY}
DEFAULT_OPERATORS = tuple("add sub mul div pow square sqrt exp log sin cos tanh asin".split())

# a/b, or 0 where b is 0. Only generational GP breeds it, so it is kept out of the registry.
PROTECTED_DIVISION = Operator(
    "pdiv",
    _protected_quotient,
    (
        lambda xp, v, a, b: _protected_quotient(xp, 1.0, b),
        lambda xp, v, a, b: _protected_quotient(xp, -v, b),
    ),
)
# Everything that a formula may hold.
VOCABULARY: dict[str, Operator] = OPERATORS | {PROTECTED_DIVISION.name: PROTECTED_DIVISION}

_SYMBOLS = {"+": "add", "-": "sub", "*": "mul", "/": "div", "**": "pow", "^": "pow"}


def operator_named(name: str) -> Operator:
    """The operator behind a name in a formula."""
    return name.operator if isinstance(name, CustomName) else VOCABULARY[name]


def resolve_operators(given: Iterable[str | Operator] | None) -> tuple[Operator, ...]:
    """Look names up, in the registry's order, so that equal sets share compiled code."""
    if isinstance(given, str) or not isinstance(given, Iterable | None):
        raise ValueError(f"operators must be a list of names such as ['add', 'mul'], not {given!r}")
    items = DEFAULT_OPERATORS if given is None else given
    names = [item.name if isinstance(item, Operator) else item for item in items]
    if functions := [name for name in names if callable(name)]:
        raise ValueError(f"Wrap {functions[0]!r} as jaxsr.Operator(name, function).")
    built_in = [name for name in names if not isinstance(name, CustomName)]
    refuse_unknown(built_in, OPERATORS, "operator", _SYMBOLS)
    custom = sorted({name for name in names if isinstance(name, CustomName)})
    if repeated := [first for first, second in pairwise(custom) if str(first) == str(second)]:
        raise ValueError(f"Two different operators are named {repeated[0]!r}.")
    if len(custom) > MOST_CUSTOM:
        raise ValueError(f"There are {len(custom)} custom operators; the limit is {MOST_CUSTOM}.")
    operators = (*(o for o in _REGISTRY if o.name in built_in), *map(operator_named, custom))
    if not any(operator.arity == 2 for operator in operators):
        raise ValueError("operators needs at least one with two arguments, such as 'add' or 'mul'.")
    return operators
