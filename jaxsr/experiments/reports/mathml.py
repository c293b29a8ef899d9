"""Formulas as MathML, which browsers typeset without scripts or downloads."""

import re
from collections.abc import Sequence
from html import escape
from html.entities import name2codepoint

from jaxsr.expressions.display import printable
from jaxsr.expressions.nodes import Node, Number, Variable
from jaxsr.expressions.printing import INFIX, Binding, as_printed, binding, format_number

_MINUS, _DOT, _THIN = "<mo>&minus;</mo>", "<mo>&sdot;</mo>", '<mspace width="0.17em"/>'
_GREEK = {name: chr(code) for name, code in name2codepoint.items() if 0x391 <= code <= 0x3C9}


def to_mathml(root: Node, names: Sequence[str], *, equals: str = "") -> str:
    def show(node: Node, at_least: int = Binding.SUM, *, leads: bool = True) -> str:
        """Only what `leads` its row may start with a bare minus."""
        node = as_printed(node)
        level = binding(node)
        if isinstance(node, Variable):
            return _name(names[node.column])
        if isinstance(node, Number):
            text = _number(node)
            level = Binding.PRODUCT if _DOT in text else level
        elif node.name == "neg":
            text = _MINUS + show(node.arguments[0], Binding.PRODUCT, leads=False)
        elif node.name == "div":
            text = _tag("mfrac", *map(show, node.arguments))
        elif node.name == "pow":
            text = _tag("msup", show(node.arguments[0], Binding.ATOM), show(node.arguments[1]))
        elif node.name in INFIX:
            right = show(node.arguments[1], Binding.PRODUCT, leads=False)
            times = _DOT if right.startswith(("<mn>", "<mfrac>", "<msup><mrow><mn>")) else _THIN
            sign = {"add": "<mo>+</mo>", "sub": _MINUS, "mul": times}[node.name]
            text = show(node.arguments[0], level) + sign + right
        else:
            text = _function(node.name, "<mo>,</mo>".join(map(show, node.arguments)))
        is_bare = level >= at_least and (leads or not text.startswith(_MINUS))
        return text if is_bare else _fenced(text)

    ending = equals and f"<mo>=</mo><mn>{escape(equals)}</mn>"
    return f'<math displaystyle="true">{show(root)}{ending}</math>'


def _tag(name: str, *children: str) -> str:
    return f"<{name}>{''.join(f'<mrow>{child}</mrow>' for child in children)}</{name}>"


def _fenced(text: str, left: str = "(", right: str = ")") -> str:
    return f"<mrow><mo>{left}</mo>{text}<mo>{right}</mo></mrow>"


def _name(name: str) -> str:
    match = re.fullmatch(r"([A-Za-z]+)(?:([0-9]+)|_([A-Za-z0-9]+))?", name)
    if not match or len(symbol := _GREEK.get(match[1], match[1])) > 1:
        return f"<mtext>{escape(printable(name))}</mtext>"
    subscript = match[2] or match[3]
    letter = f"<mi>{symbol}</mi>"
    return _tag("msub", letter, f"<mtext>{subscript}</mtext>") if subscript else letter


def _number(number: Number) -> str:
    text = format_number(number)
    sign, digits = _MINUS * text.startswith("-"), text.lstrip("-")
    if digits == "pi":
        return f"{sign}<mi>&pi;</mi>"
    mantissa, _, exponent = digits.partition("e")
    if not exponent:
        return f"{sign}<mn>{mantissa}</mn>"
    power = f"{_MINUS * exponent.startswith('-')}<mn>{abs(int(exponent))}</mn>"
    return f"{sign}<mn>{mantissa}</mn>{_DOT}{_tag('msup', '<mn>10</mn>', power)}"


def _function(name: str, arguments: str) -> str:
    if name == "sqrt":
        return _tag("msqrt", arguments)
    if name == "abs":
        return _fenced(arguments, "|", "|")
    return f"<mi>{escape(name)}</mi>{_fenced(arguments)}"
