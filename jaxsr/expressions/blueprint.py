"""A template, such as `f(x0)*exp(-g(x1)) + c`, and how its holes are filled."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from jaxsr.expressions import nodes
from jaxsr.expressions.expression import Expression
from jaxsr.expressions.nodes import Apply, Node, Number, Variable
from jaxsr.expressions.parsing import Call, parse_template
from jaxsr.expressions.printing import leading_number, opposite
from jaxsr.trees.operators import Operator

MOST_ARGUMENTS, MOST_HOLES = 16, 32
NO_PART = Variable(0)  # Marks an empty hole: no part can use a column of the table itself.
_ZERO, _ONE = Number(0.0, exact=True), Number(1.0, exact=True)
_NEUTRAL = {"add": _ZERO, "sub": _ZERO, "mul": _ONE, "div": _ONE}


class Hole(NamedTuple):
    """An unknown function or, with no arguments, an unknown constant."""

    name: str
    arguments: tuple[str, ...]  # The columns that it is given or, if it gets more, u0, u1, ...
    first: int  # Its part refers to its arguments as the columns from this one on.

    @property
    def columns(self) -> range:
        return range(self.first, self.first + len(self.arguments))

    def placed(self, node: Node) -> Node:
        """A formula over the hole's own arguments, as a part."""
        return nodes.substitute(node, dict(enumerate(map(Variable, self.columns))))

    def alone(self, part: Node) -> Expression:
        """The inverse of `placed`."""
        own = {column: Variable(k) for k, column in enumerate(self.columns)}
        return Expression(nodes.substitute(part, own), self.arguments)


class Use(NamedTuple):
    """One call of a hole, on rows."""

    hole: int
    arguments: list[np.ndarray]
    values: np.ndarray


class Blueprint:
    def __init__(self, text: str, names: Sequence[str], operators: Iterable[Operator]) -> None:
        self._root, constants, calls = parse_template(text, names, tuple(operators), functions=True)
        if not calls:
            raise ValueError(
                "The template has no unknown function, such as f(x0). "
                "To fit constants alone, use jaxsr.fit_formula."
            )
        self._width = len(names)
        self._calls = [*(Call(name, ()) for name in constants), *calls]
        self.holes: list[Hole] = []
        for name in dict.fromkeys(call.name for call in self._calls):
            uses = [call.arguments for call in self._calls if call.name == name]
            if name in names or len(set(map(len, uses))) > 1:
                raise ValueError(f"The template uses {name!r} in two different ways.")
            if len(uses[0]) > MOST_ARGUMENTS or len(self._calls) > MOST_HOLES:
                raise ValueError(
                    f"A template may have {MOST_HOLES} unknowns, of {MOST_ARGUMENTS} arguments."
                )
            plain = {a: names[a.column] for a in uses[0] if self._is_column(a)}  # type: ignore[union-attr]
            is_plain = len(uses) == 1 and len(plain) == len(uses[0])
            arguments = plain.values() if is_plain else (f"u{k}" for k in range(len(uses[0])))
            first = self.holes[-1].columns.stop if self.holes else self._width
            self.holes.append(Hole(name, tuple(arguments), first))
        self.width = self.holes[-1].columns.stop  # The table's columns, and the holes'.
        self._index = {hole.name: k for k, hole in enumerate(self.holes)}

    def _is_column(self, node: Node) -> bool:
        return isinstance(node, Variable) and node.column < self._width

    def is_static(self, hole: Hole) -> bool:
        """Whether its arguments depend on no unknown."""
        arguments = (a for call in self._calls if call.name == hole.name for a in call.arguments)
        return all(column < self._width for a in arguments for column in nodes.used_columns(a))

    def fill(self, parts: Sequence[Node]) -> Node:
        """The formula over the table's columns, given a part for each hole."""
        filled: dict[int, Node] = {}
        for column, call in enumerate(self._calls, self._width):
            hole = self._index[call.name]
            given = [nodes.substitute(argument, filled) for argument in call.arguments]
            own = dict(zip(self.holes[hole].columns, given, strict=True))
            filled[column] = nodes.substitute(parts[hole], own)
        return _tidied(nodes.substitute(self._root, filled))

    def run(
        self,
        columns: Sequence[np.ndarray],
        hole_values: Callable[[int, list[np.ndarray]], np.ndarray],
        nudge: tuple[int, np.ndarray] | None = None,
    ) -> tuple[np.ndarray, list[Use]]:
        """The template's values, and its calls. `nudge` adds to the values of one call."""
        known, uses, shape = list(columns[: self._width]), [], columns[0].shape
        for number, call in enumerate(self._calls):
            given = [np.broadcast_to(nodes.evaluate(a, known, np), shape) for a in call.arguments]
            values = np.broadcast_to(hole_values(self._index[call.name], given), shape)
            uses.append(Use(self._index[call.name], given, values))
            known.append(values + nudge[1] if nudge and nudge[0] == number else values)
        return nodes.evaluate(self._root, known, np), uses


def _tidied(node: Node) -> Node:
    """Without the `+ 0` and `*1` that an empty hole leaves."""
    if not isinstance(node, Apply):
        return node
    first, *others = arguments = tuple(map(_tidied, node.arguments))
    if node.name in _NEUTRAL and others[0] == _NEUTRAL[node.name]:
        return first
    if node.name in ("add", "mul") and first == _NEUTRAL[node.name]:
        return others[0]
    if node.name == "neg" and isinstance(first, Apply) and first.name == "neg":
        return first.arguments[0]
    if node.name == "neg" and leading_number(first):
        return opposite(first)
    return Apply(node.name, arguments)
