"""A formula split into its trainable constants and the structure that holds them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from jaxsr.expressions.nodes import Apply, Node, Number, Variable, walk
from jaxsr.trees.operators import Operator, operator_named
from jaxsr.trees.tensors import Trees, to_postfix


class Slot(NamedTuple):
    """The place of a constant. One that was snapped stays exact while it equals `snapped`."""

    snapped: float | None


# In postfix order, operators by name. Being flat, it hashes and pickles without recursion.
Skeleton = tuple[Variable | Number | Slot | str, ...]


def split(root: Node) -> tuple[Skeleton, tuple[float, ...]]:
    """Take out every number, except exponents that are exact throughout, such as 2 or 3/2."""
    skeleton: list[Variable | Number | Slot | str] = []
    constants: list[float] = []

    def visit(node: Node, is_structure: bool) -> None:
        if isinstance(node, Apply):
            if len(node.arguments) != _arity(node.name):
                raise ValueError(f"{node.name} cannot take {len(node.arguments)} arguments.")
            for position, argument in enumerate(node.arguments):
                is_exponent = node.name == "pow" and position == 1
                visit(argument, is_structure or (is_exponent and _is_exact(argument)))
            skeleton.append(node.name)
        elif isinstance(node, Variable):
            skeleton.append(node)
        elif not isinstance(node, Number):
            raise TypeError(f"Expected a formula's node, not {node!r}. For text, use jaxsr.parse.")
        elif is_structure:
            skeleton.append(Number(float(node.value), exact=True))
        else:
            skeleton.append(Slot(float(node.value) if node.exact else None))
            constants.append(float(node.value))

    visit(root, False)
    return tuple(skeleton), tuple(constants)


def join(skeleton: Iterable[Node | Slot | str], constants: Iterable[Any]) -> Node:
    """Put constants in their slots. They may be tracers, if the result is only evaluated."""
    values = iter(constants)
    stack: list[Node] = []
    for item in skeleton:
        if isinstance(item, str):
            arguments: Sequence[Node] = [stack.pop() for _ in range(_arity(item))]
            stack.append(Apply(item, tuple(reversed(arguments))))
        elif isinstance(item, Slot):
            value = next(values)
            stack.append(Number(value, exact=isinstance(value, float) and value == item.snapped))
        else:
            stack.append(item)
    return stack.pop()


def tree_to_node(
    tree: Trees, operators: Sequence[Operator], terminal: Callable[[int], Node] = Variable
) -> Node:
    """One of the search's trees as a formula. `terminal` gives what each column stands for."""

    def part(token: str | int | float) -> Node | str:
        if isinstance(token, str):
            return token
        return Number(token) if isinstance(token, float) else terminal(token)

    return join(map(part, to_postfix(tree, operators)), ())


def _arity(name: str) -> int:
    try:
        return 1 if name == "neg" else operator_named(name).arity
    except KeyError:
        raise ValueError(f"Unknown operator {name!r}.") from None


def _is_exact(node: Node) -> bool:
    return all(isinstance(n, Apply) or (isinstance(n, Number) and n.exact) for n in walk(node))
