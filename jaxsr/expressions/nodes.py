"""A formula as immutable nested nodes, one for each symbol of its printed text."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jaxsr.trees.operators import Operator, operator_named


@dataclass(frozen=True, slots=True)
class Variable:
    column: int


@dataclass(frozen=True, slots=True)
class Number:
    """A fitted decimal or, if `exact`, an integer or pi. A fraction is a `div` of two integers."""

    value: float
    exact: bool = False


@dataclass(frozen=True, slots=True)
class Apply:
    """An operator, or "neg" (a leading minus), applied to its arguments."""

    name: str
    arguments: tuple["Node", ...]

    @property
    def operator(self) -> Operator:
        """Of any node but "neg"."""
        return operator_named(self.name)


Node = Variable | Number | Apply

TWO = Number(2.0, exact=True)


def call(name: str, *arguments: Node) -> Apply:
    return Apply(name, arguments)


def walk(node: Node) -> Iterator[Node]:
    """Every node, arguments before their operator."""
    if isinstance(node, Apply):
        for argument in node.arguments:
            yield from walk(argument)
    yield node


def size(node: Node) -> int:
    """The number of symbols printed. `square(x)` is printed as `x**2`, so it adds two."""
    return sum(2 if isinstance(n, Apply) and n.name == "square" else 1 for n in walk(node))


def used_columns(node: Node) -> list[int]:
    return sorted({n.column for n in walk(node) if isinstance(n, Variable)})


def substitute(node: Node, replacements: Mapping[int, Node]) -> Node:
    """The formula with these in place of the columns that they are listed for."""
    if isinstance(node, Apply):
        return Apply(node.name, tuple(substitute(a, replacements) for a in node.arguments))
    return replacements.get(node.column, node) if isinstance(node, Variable) else node


def custom_operators(node: Node) -> tuple[Operator, ...]:
    names = (n.name for n in walk(node) if isinstance(n, Apply) and n.name != "neg")
    return tuple(dict.fromkeys(o for o in map(operator_named, names) if o.is_custom))


def evaluate(node: Node, columns: Sequence[Any], xp: Any) -> Any:
    """The value on `columns`, computed with the array namespace `xp`; a scalar if none is used."""
    if isinstance(node, Variable):
        return columns[node.column]
    if isinstance(node, Number):
        return xp.asarray(node.value)
    arguments = [evaluate(argument, columns, xp) for argument in node.arguments]
    return apply(node, arguments, xp)


def apply(node: Apply, arguments: Sequence[Any], xp: Any) -> Any:
    """The value of `node`, given those of its arguments."""
    if node.name == "neg":
        return -arguments[0]
    last = node.arguments[-1]
    if node.name == "pow" and isinstance(last, Number) and last.exact and last.value == 2:
        # `square` is also printed as `x**2`, and one text must have one value, to the last bit.
        return arguments[0] * arguments[0]
    return node.operator.apply(xp, *arguments)
