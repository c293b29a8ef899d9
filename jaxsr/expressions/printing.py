"""Formulas as Python text that parses back to the same values."""

import keyword
import math
import re
from collections.abc import Sequence
from enum import IntEnum

from jaxsr.expressions.nodes import TWO, Apply, Node, Number, Variable, call
from jaxsr.trees.operators import VOCABULARY


class Binding(IntEnum):
    """How tightly a piece of text holds together, as in Python's grammar."""

    SUM = 1
    PRODUCT = 2
    SIGN = 3
    POWER = 4
    ATOM = 5


INFIX = {
    "add": (" + ", Binding.SUM),
    "sub": (" - ", Binding.SUM),
    "mul": ("*", Binding.PRODUCT),
    "div": ("/", Binding.PRODUCT),
    "pow": ("**", Binding.POWER),
}
WORD = r"[^\W\d]\w*"
RESERVED = frozenset({*VOCABULARY, "pi", "inf", "nan"})


def quote(name: str) -> str:
    """A column's name as a formula spells it. A backtick inside backticks is doubled."""
    is_word = name.isidentifier() and re.fullmatch(WORD, name)
    if is_word and name not in RESERVED and not keyword.iskeyword(name):
        return name
    return "`" + name.replace("`", "``") + "`"


def format_number(number: Number) -> str:
    """The shortest text that reads back as `number`."""
    value = float(number.value)
    if number.exact and abs(value) == math.pi:
        return "pi" if value > 0 else "-pi"
    if number.exact and value.is_integer():
        return f"{value:.0f}"
    return repr(value)


def as_printed(node: Node) -> Node:
    """Respell the top of a tree, keeping its size and value: `a + -2*b` becomes `a - 2*b`."""
    if isinstance(node, Apply) and node.name == "square":
        return call("pow", node.arguments[0], TWO)
    if isinstance(node, Apply) and node.name in ("add", "sub"):
        left, right = node.arguments
        if (number := leading_number(right)) and number.value < 0:
            return call("sub" if node.name == "add" else "add", left, opposite(right))
    return node


def leading_number(node: Node) -> Number | None:
    """The number that a product or quotient starts with, if it does."""
    while isinstance(node, Apply) and node.name in ("mul", "div"):
        node = node.arguments[0]
    return node if isinstance(node, Number) else None


def opposite(node: Node) -> Node:
    """Of a formula that has a `leading_number`, at the same size."""
    if isinstance(node, Apply):
        return call(node.name, opposite(node.arguments[0]), node.arguments[1])
    return Number(-node.value, node.exact) if isinstance(node, Number) and node.value else node


def binding(node: Node) -> Binding:
    if isinstance(node, Number):
        return Binding.SIGN if math.copysign(1.0, node.value) < 0 else Binding.ATOM
    if isinstance(node, Variable):
        return Binding.ATOM
    if node.name in INFIX:
        return INFIX[node.name][1]
    return {"neg": Binding.SIGN, "square": Binding.POWER}.get(node.name, Binding.ATOM)


def to_text(node: Node, names: Sequence[str]) -> str:
    """The formula, with just the parentheses that keep its order of evaluation."""

    def show(node: Node, at_least: int = Binding.SUM) -> str:
        node = as_printed(node)
        if isinstance(node, Variable):
            text = quote(names[node.column])
        elif isinstance(node, Number):
            text = format_number(node)
        elif node.name == "neg" and isinstance(node.arguments[0], Number):
            text = f"-({show(node.arguments[0])})"  # `-2` would read back as one node
        elif node.name == "neg":
            text = "-" + show(node.arguments[0], Binding.POWER)
        elif node.name == "pow":
            base, exponent = node.arguments
            text = f"{show(base, Binding.ATOM)}**{show(exponent, Binding.SIGN)}"
        elif node.name in INFIX:
            symbol, level = INFIX[node.name]
            text = show(node.arguments[0], level) + symbol + show(node.arguments[1], level + 1)
        else:
            text = f"{node.name}({', '.join([show(argument) for argument in node.arguments])})"
        return text if binding(node) >= at_least else f"({text})"

    return show(node)
