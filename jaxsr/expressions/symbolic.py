"""Formulas as SymPy expressions, built node by node with a bound on the work."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy

from jaxsr.expressions.nodes import Apply, Node, Number, Variable, evaluate, used_columns
from jaxsr.trees.operators import PROTECTED_DIVISION

_LARGEST_NUMBER = 1e150
_LARGEST_EXPONENT = 1000
_DEEPEST = 8
_ARITHMETIC = ("add", "sub", "mul", "div", "neg")


class pdiv(sympy.Function):
    """Protected division: a/b, or 0 where b is 0. `.rewrite(sympy.Piecewise)` spells it out.

    It is not a `Piecewise` to begin with, because nesting those takes exponential time.
    """

    @classmethod
    def eval(cls, a: sympy.Expr, b: sympy.Expr) -> sympy.Expr | None:
        if not b.is_Number:
            return None
        return sympy.S.Zero if b.is_zero else a / b

    @staticmethod
    def _imp_(a: Any, b: Any) -> Any:
        """What `lambdify` calls."""
        return PROTECTED_DIVISION.apply(np, a, b)

    def _eval_rewrite_as_Piecewise(self, a: sympy.Expr, b: sympy.Expr, **_: Any) -> sympy.Expr:
        return sympy.Piecewise((0, sympy.Eq(b, 0)), (a / b, True))

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return pdiv(1 if argindex == 1 else -self, self.args[1])


# Each takes its arguments and SymPy's `evaluate` flag.
_BUILDERS: dict[str, Callable[..., sympy.Expr]] = {
    "add": sympy.Add,
    "sub": lambda a, b, **how: sympy.Add(a, sympy.Mul(-1, b, **how), **how),
    "mul": sympy.Mul,
    "div": lambda a, b, **how: sympy.Mul(a, sympy.Pow(b, -1, **how), **how),
    "pdiv": pdiv,
    "pow": sympy.Pow,
    "neg": lambda a, **how: sympy.Mul(-1, a, **how),
    "square": lambda a, **how: sympy.Pow(a, 2, **how),
    "sqrt": sympy.sqrt,
    "exp": sympy.exp,
    "log": sympy.log,
    "sin": sympy.sin,
    "cos": sympy.cos,
    "tan": sympy.tan,
    "tanh": sympy.tanh,
    "asin": sympy.asin,
    "acos": sympy.acos,
    "atan": sympy.atan,
    # Evaluated, these three reason about complex values: abs(exp(x)) becomes exp(re(x)).
    "abs": lambda a, **how: sympy.Abs(a, evaluate=a.is_Number and how["evaluate"]),
    "min": lambda a, b, **how: sympy.Min(a, b, evaluate=False),
    "max": lambda a, b, **how: sympy.Max(a, b, evaluate=False),
}


class _Runaway(Exception):
    """SymPy's automatic rewriting would leave the real numbers that float64 can hold."""


def to_sympy(root: Node, names: Sequence[str]) -> sympy.Expr:
    """SymPy's usual form of the formula or, where that would not do, the formula as written.

    The usual form of `exp(t - 1700.0)` is `5e-739*exp(t)`, which is useless in float64, and that
    of `(9*x)**9**9` has a coefficient of 370 million digits. Deeply nested functions
    take SymPy exponential time.
    """
    try:
        return _build(root, names, rewrite=_nesting(root) <= _DEEPEST)
    except _Runaway:
        return _build(root, names, rewrite=False)


def _nesting(node: Node) -> int:
    """The depth in functions and powers. SymPy finds tanh much the hardest."""
    if not isinstance(node, Apply):
        return 0
    inner = max(map(_nesting, node.arguments))
    return inner + (node.name not in _ARITHMETIC) + 3 * (node.name == "tanh")


def _build(node: Node, names: Sequence[str], rewrite: bool) -> sympy.Expr:
    if isinstance(node, Variable):
        return sympy.Symbol(names[node.column])
    if isinstance(node, Number):
        return _number(node)
    if not used_columns(node):
        with np.errstate(all="ignore"):
            value = float(evaluate(node, [], np))
        if not math.isfinite(value):
            return _number(Number(value))
    arguments = [_build(argument, names, rewrite) for argument in node.arguments]
    if not rewrite:
        return _builder(node)(*arguments, evaluate=False)
    if _has_huge_exponent(node, arguments[-1]) or not all(map(_is_tame, arguments)):
        raise _Runaway
    # Functions ask whether their argument is real, which for tanh takes exponential time.
    is_cheap = node.name in _ARITHMETIC or not any(a.has(sympy.tanh) for a in arguments)
    result = _builder(node)(*arguments, evaluate=is_cheap)
    if not _is_tame(result):
        raise _Runaway
    return result


def _builder(node: Apply) -> Callable[..., sympy.Expr]:
    if node.name in _BUILDERS:
        return _BUILDERS[node.name]
    form = node.operator.sympy or sympy.Function(str(node.name))
    return lambda *arguments, evaluate: form(*arguments)


def _number(number: Number) -> sympy.Expr:
    value = float(number.value)
    if number.exact and abs(value) == math.pi:
        return sympy.pi if value > 0 else -sympy.pi
    if number.exact and value.is_integer():
        return sympy.Integer(int(value))
    # SymPy prints 15 digits by default, also into the code that `lambdify` makes.
    return sympy.Float(value, 15 if float(f"{value:.15g}") == value else 17)


def _has_huge_exponent(node: Apply, exponent: sympy.Expr) -> bool:
    is_power = node.name == "pow" or (node.name == "exp" and exponent.has(sympy.log))
    return is_power and any(
        max(abs(number.p), number.q) > _LARGEST_EXPONENT
        for number in exponent.atoms(sympy.Rational)
    )


def _is_tame(expression: sympy.Expr) -> bool:
    if expression.has(sympy.I, sympy.zoo, sympy.nan, sympy.oo, -sympy.oo):
        return False
    numbers = expression.atoms(sympy.Number)
    if expression.is_number:
        numbers.add(expression.evalf())
    return all(
        number.is_Number and (number.is_zero or 1 / _LARGEST_NUMBER < abs(number) < _LARGEST_NUMBER)
        for number in numbers
    )
