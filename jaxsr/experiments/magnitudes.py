"""Magnitudes for a formula's variables at which every part of it matters.

In logarithms a product is linear in its variables. So "these terms are alike" and "this argument
is near one" are linear equations, and the variables move as little as will satisfy them.
"""

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np
import sympy
from jaxtyping import Float

_SATURATING = (sympy.exp, sympy.sin, sympy.cos, sympy.tanh, sympy.asin)
_TYPICAL_ARGUMENT, _LARGEST_ARGUMENT = 0.5, 50
_OPPOSING_SHARE = 0.1  # Of a term that must not outweigh the others, as in sqrt(a - b).
_MARGIN = sympy.Rational(1, 100)  # How nearly such terms may cancel.


class Balance:
    """`typical` has a usual value for each symbol of `form`, and `example` a valid point.

    A sum in a denominator or under a root is to keep the sign that it has at `example`, and
    arguments are to stay moderate: `conditions` are the formulas that are then not negative.
    """

    def __init__(
        self, form: sympy.Expr, example: Mapping[str, float], typical: Mapping[str, float]
    ) -> None:
        self._example = {symbol: example[symbol.name] for symbol in form.free_symbols}
        self._typical = dict(typical)
        self._equations: list[np.ndarray] = []
        self.conditions: list[sympy.Expr] = []
        self._logarithm(form)

    def centres(self, freedom: Mapping[str, float]) -> dict[str, float]:
        """New values for the variables in `freedom`, which says how readily each moves."""
        ease = np.array([freedom.get(name, 0.0) for name in self._typical])
        equations = np.reshape(self._equations, (-1, len(ease) + 1))
        moves = ease * np.linalg.lstsq(equations[:, 1:] * ease, -equations[:, 0], rcond=1e-9)[0]
        return {
            name: value * 10**move
            for (name, value), move in zip(self._typical.items(), moves, strict=True)
        }

    def _logarithm(self, part: sympy.Expr, keeps_sign: bool = False) -> Float[np.ndarray, " n"]:
        """The decades of `part` at the typical values, then its power of each variable."""
        if part.is_number:
            return self._number(abs(float(part)))
        if part.is_Symbol:
            powers = [0.0, *(name == part.name for name in self._typical)]
            return self._number(self._typical[part.name]) + powers
        if part.is_Mul:
            return np.sum([self._logarithm(factor, keeps_sign) for factor in part.args], axis=0)
        if part.is_Pow and part.exp.is_number:
            is_fragile = bool(part.exp < 0) or not part.exp.is_integer
            return float(part.exp) * self._logarithm(part.base, is_fragile)
        if part.is_Add:
            return self._sum(part, keeps_sign and not part.is_nonnegative)
        for argument in part.args:
            logarithm = self._logarithm(argument)
            if isinstance(part, _SATURATING):
                self._equations.append(logarithm - self._number(_TYPICAL_ARGUMENT))
                self._require(_LARGEST_ARGUMENT - _magnitude(argument))
        return self._number(1.0)

    def _sum(self, part: sympy.Expr, keeps_sign: bool) -> np.ndarray:
        sign = self._sign(part) if keeps_sign else 0
        if sign:
            self._require(sign * part - _MARGIN * sympy.Add(*map(_magnitude, part.args)))
        terms = [
            self._logarithm(term)
            - self._number(_OPPOSING_SHARE if sign * self._sign(term) < 0 else 1.0)
            for term in part.args
        ]
        self._equations += [first - second for first, second in combinations(terms, 2)]
        return np.mean(terms, axis=0)

    def _require(self, condition: sympy.Expr) -> None:
        if condition not in self.conditions:
            self.conditions.append(condition)

    def _sign(self, part: sympy.Expr) -> int:
        return int(np.sign(float(part.xreplace(self._example))))

    def _number(self, value: float) -> np.ndarray:
        return np.array([math.log10(value)] + [0.0] * len(self._typical))


def _magnitude(part: sympy.Expr) -> sympy.Expr:
    return sympy.Abs(part, evaluate=False)
