"""A formula as the statements of a function, in the infix syntax that Python and C share."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from jaxsr.expressions.nodes import Apply, Node, Number, Variable, apply
from jaxsr.expressions.printing import INFIX, Binding, as_printed, binding
from jaxsr.trees.operators import Operator

_LONGEST_PIECE = 70  # Longer ones get a variable, which also keeps within parsers' nesting limits.
_SYMPY_NAMES = {name: name.lower() for name in "Add Mul Pow Abs Min Max".split()} | {
    "ceiling": "ceil"
}


class Dialect(NamedTuple):
    """How a language spells things."""

    functions: Mapping[str, str]  # Without "pow", the language has `**`.
    infinity: str
    nan: str
    choice: str  # Of a condition and two values.
    external: str = "{}"  # The name of a function that the caller supplies.
    scalar_argument: str = "{}"


class _Piece(NamedTuple):
    text: str
    level: Binding = Binding.ATOM
    value: float | None = None

    def within(self, at_least: int) -> str:
        return self.text if self.level >= at_least else f"({self.text})"


class _Unwritable(Exception):
    """The language lacks something in an operator's SymPy form."""


class Statements:
    """`steps` assign to t0, t1, ..., and `result` is the formula's value.

    Parts that hold only numbers are computed here, because each language has its own idea of
    `3/2`, `1.0/0.0` and `(-8.0)**0.5`.
    """

    def __init__(self, root: Node, variables: Mapping[int, str], dialect: Dialect) -> None:
        self._variables, self._dialect = variables, dialect
        self.steps: list[tuple[str, str]] = []
        self.called: set[str] = set()
        self.externals: dict[str, Operator] = {}
        with np.errstate(all="ignore"):
            piece = self._write(root)
        self.result, self.is_constant = piece.text, piece.value is not None

    def _write(self, node: Node) -> _Piece:
        node = as_printed(node)
        if isinstance(node, Variable):
            return _Piece(self._variables[node.column])
        if isinstance(node, Number):
            return self._number(node.value)
        pieces = [self._write(argument) for argument in node.arguments]
        if all(piece.value is not None for piece in pieces):
            return self._number(float(apply(node, [np.float64(p.value) for p in pieces], np)))
        if node.name != "neg" and node.operator.is_custom:
            return self._custom(node, pieces)
        return self._apply(node.name, pieces)

    def _number(self, value: float) -> _Piece:
        text = repr(value).replace("inf", self._dialect.infinity)
        text = self._dialect.nan if math.isnan(value) else text
        return _Piece(text, binding(Number(value)), value)

    def _apply(self, name: str, pieces: Sequence[_Piece]) -> _Piece:
        pieces = [self._named(p) if len(p.text) > _LONGEST_PIECE else p for p in pieces]
        if name in self._dialect.functions:
            self.called.add(name)
            return self._call(self._dialect.functions[name], pieces)
        if name == "neg":
            return _Piece("-" + pieces[0].within(Binding.POWER), Binding.SIGN)
        if name not in INFIX:
            raise _Unwritable
        (symbol, level), (left, right) = INFIX[name], pieces
        if name != "pow":
            return _Piece(left.within(level) + symbol + right.within(level + 1), level)
        exponent = right.within(Binding.SIGN)
        if right.value in range(-9, 10):
            exponent = exponent.removesuffix(".0")
        return _Piece(f"{left.within(Binding.ATOM)}**{exponent}", level)

    def _arguments(self, pieces: Sequence[_Piece]) -> list[str]:
        scalar = self._dialect.scalar_argument
        return [
            piece.text if piece.value is None else scalar.format(piece.text) for piece in pieces
        ]

    def _call(self, function: str, pieces: Sequence[_Piece]) -> _Piece:
        return _Piece(f"{function}({', '.join(self._arguments(pieces))})")

    def _named(self, piece: _Piece) -> _Piece:
        if piece.value is not None or piece.text.isidentifier():
            return piece
        self.steps.append((f"t{len(self.steps)}", piece.text))
        return _Piece(self.steps[-1][0])

    def _custom(self, node: Apply, pieces: Sequence[_Piece]) -> _Piece:
        pieces = [self._named(piece) for piece in pieces]
        if form := node.operator.sympy:
            import sympy

            leaves = [sympy.Dummy() if p.value is None else sympy.Float(p.value) for p in pieces]
            steps, called = len(self.steps), set(self.called)
            try:
                return self._from_sympy(form(*leaves), dict(zip(leaves, pieces, strict=True)))
            except _Unwritable:
                self.steps, self.called = self.steps[:steps], called
        name = self._dialect.external.format(node.name)
        self.externals[name] = node.operator
        return self._call(name, pieces)

    def _from_sympy(self, form: Any, leaves: Mapping[Any, _Piece]) -> _Piece:
        kind = type(form).__name__
        if form in leaves:
            return leaves[form]
        if isinstance(form, int | float) or form.is_number:
            return self._number(complex(form).real if complex(form).imag == 0 else math.nan)
        if kind == "Piecewise":
            result = self._number(math.nan)
            for value, condition in reversed(form.args):
                result = self._choose(condition, self._from_sympy(value, leaves), result, leaves)
            return result
        name = _SYMPY_NAMES.get(kind, kind)
        pieces = [self._from_sympy(argument, leaves) for argument in form.args]
        if len(pieces) < 2:
            return self._apply(name, pieces)
        return reduce(lambda left, right: self._apply(name, [left, right]), pieces)

    def _choose(
        self, condition: Any, then: _Piece, otherwise: _Piece, leaves: Mapping[Any, _Piece]
    ) -> _Piece:
        if type(condition).__name__ == "BooleanTrue":
            return then
        if not condition.is_Relational:
            raise _Unwritable
        left, right = (self._from_sympy(side, leaves).text for side in condition.args)
        test = f"{left} {condition.rel_op} {right}"
        return _Piece(self._dialect.choice.format(test, *self._arguments([then, otherwise])))
