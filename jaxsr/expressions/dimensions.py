"""Dimensional analysis of formulas: which units their constants need.

A unit is a vector of exponents of the units that the user wrote. Its scale counts as a dimension,
so metres are not added to kilometres without a constant.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.nodes import Apply, Node, Number, Variable, call

_ALIKE = ("add", "sub", "min", "max", "neg", "abs")  # Their arguments have the result's unit.
_ROOTS = {"square": 2.0, "sqrt": 0.5}


class Settled(NamedTuple):
    node: Node
    units: list[np.ndarray]  # Of its decimal constants, left to right.
    repairs: int  # How many of those were exact numbers, or absent.


class Dimensions:
    """`meanings` has a row for each of the user's units, over base dimensions and log scale.

    Exact numbers have no unit. Decimal constants may have any, unless `is_strict`.
    """

    def __init__(
        self,
        columns: Sequence[np.ndarray],
        target: np.ndarray,
        meanings: np.ndarray,
        is_strict: bool,
    ) -> None:
        self.columns, self.target = list(columns), target
        self.meanings, self.is_strict = meanings, is_strict
        self._none = np.zeros(len(meanings))

    def is_pure(self, unit: np.ndarray) -> bool:
        return bool(np.abs(unit @ self.meanings).max(initial=0) < 1e-9)

    def is_number(self, node: Node) -> bool:
        """Whether the formula is a pure number, with no need for constants that have units."""
        return all(map(self.is_pure, self.settle(node, self._none).units))

    def unit_of(self, node: Node, known: dict[int, np.ndarray | None]) -> np.ndarray | None:
        """None if its constants can give it any. `known` remembers answers for one formula."""
        if isinstance(node, Variable):
            return self.columns[node.column]
        if isinstance(node, Number):
            return self._none if node.exact and node.value else None
        if id(node) not in known:
            units = [self.unit_of(argument, known) for argument in node.arguments]
            first, last, unit = units[0], units[-1], self._none
            if node.name in _ALIKE:
                unit = last if first is None else first  # type: ignore[assignment]
            elif node.name in ("mul", "div"):
                sign = 1 if node.name == "mul" else -1
                unit = None if first is None or last is None else first + sign * last  # type: ignore[assignment]
            elif exponent := _exponent(node):
                unit = None if first is None else exponent * first  # type: ignore[assignment]
            known[id(node)] = unit
        return known[id(node)]

    def settle(self, root: Node, unit: np.ndarray | None = None) -> Settled:
        """The formula in the target's unit, or `unit`, with decimal constants where needed."""
        known: dict[int, np.ndarray | None] = {}
        units: list[np.ndarray] = []
        repairs = 0

        def can_have(node: Node, wanted: Any) -> bool:
            unit = self.unit_of(node, known)
            return unit is None or self.is_pure(wanted - unit)

        def visit(node: Node, wanted: np.ndarray) -> Node:
            nonlocal repairs
            is_alike = isinstance(node, Apply) and node.name in _ALIKE
            parts = node.arguments if isinstance(node, Apply) and is_alike else (node,)
            # One constant mends a whole sum only if its terms agree with each other.
            is_wrong = not any(can_have(part, wanted) for part in parts)
            if is_wrong and can_have(parts[-1], self.unit_of(parts[0], known)):
                repairs += 1
                node = _with_decimal(node)
                spare.append(node)
            if not isinstance(node, Apply):
                if isinstance(node, Number) and not node.exact:
                    units.append(wanted)
                return node
            needs = self._needs(node, wanted, [self.unit_of(a, known) for a in node.arguments])
            return Apply(node.name, tuple(map(visit, node.arguments, needs)))

        spare: list[Node] = []  # Keeps new nodes alive, as `known` goes by identity.
        return Settled(visit(root, self.target if unit is None else unit), units, repairs)

    def _needs(
        self, node: Apply, wanted: np.ndarray, units: Sequence[np.ndarray | None]
    ) -> list[np.ndarray]:
        """The units that the arguments must have."""
        if node.name in _ALIKE:
            return [wanted] * len(units)
        if node.name in ("mul", "div"):
            sign, (first, last) = 1 if node.name == "mul" else -1, units
            if last is None:
                last = self._none if first is None else sign * (wanted - first)
            return [wanted - sign * last, last]
        return [wanted / exponent if (exponent := _exponent(node)) else self._none, self._none]


def _exponent(node: Apply) -> float | None:
    """That of a power whose exponent is a constant."""
    if node.name == "pow" and not nodes.used_columns(node.arguments[1]):
        return float(nodes.evaluate(node.arguments[1], [], np))
    return _ROOTS.get(node.name)


def _with_decimal(node: Node) -> Node:
    """The same value, with a decimal constant as a factor."""
    if not nodes.used_columns(node):
        return Number(float(nodes.evaluate(node, [], np)))
    if isinstance(node, Apply) and node.name in ("mul", "div"):
        first, last = node.arguments
        if nodes.used_columns(last):
            return call(node.name, _with_decimal(first), last)
        factor = nodes.evaluate(call(node.name, Number(1.0), last), [], np)
        return call("mul", Number(float(factor)), first)
    return call("mul", Number(1.0), node)
