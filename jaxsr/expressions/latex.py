"""Formulas as LaTeX, in the order of their text."""

import re
from collections.abc import Sequence

from jaxsr.expressions.nodes import Node, Number, Variable
from jaxsr.expressions.printing import INFIX, Binding, as_printed, binding, format_number

_GREEK = frozenset(
    "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi rho sigma tau phi chi "
    "psi omega Gamma Delta Theta Lambda Xi Sigma Phi Psi Omega".split()
)
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_COMMANDS = {name: "\\" + name for name in "exp log sin cos tan tanh min max".split()} | {
    "asin": r"\arcsin",
    "acos": r"\arccos",
    "atan": r"\arctan",
}
_SPECIAL_NUMBERS = {"pi": r"\pi", "inf": r"\infty", "nan": r"\mathrm{NaN}"}


def escape(text: str) -> str:
    """`text` for LaTeX's text mode."""
    return "".join(c if c.isprintable() else " " for c in text).translate(_ESCAPES)


def suits_notebooks(name: str) -> bool:
    """Whether the name can do without the text commands that MathJax lacks."""
    return "\\text" not in escape(name) and "$" not in name


def _name(name: str) -> str:
    """`x1` and `theta_0` are set as symbols with subscripts, and other names as text."""
    match = re.fullmatch(r"([A-Za-z]+)(?:([0-9]+)|_([A-Za-z0-9]+))?", name)
    if not match or (len(match[1]) > 1 and match[1] not in _GREEK):
        return rf"\text{{{escape(name)}}}"
    symbol = "\\" + match[1] if match[1] in _GREEK else match[1]
    subscript = match[2] or match[3]
    return f"{symbol}_{{{subscript}}}" if subscript else symbol


def _number(number: Number) -> tuple[str, Binding]:
    text = format_number(number)
    if (word := text.lstrip("-")) in _SPECIAL_NUMBERS:
        return text.replace(word, _SPECIAL_NUMBERS[word]), binding(number)
    mantissa, _, exponent = text.partition("e")
    if exponent:
        return rf"{mantissa} \cdot 10^{{{int(exponent)}}}", Binding.PRODUCT
    return text, binding(number)


def number_to_latex(value: float) -> str:
    return _number(Number(value))[0]


def to_latex(node: Node, names: Sequence[str]) -> str:
    def show(node: Node, at_least: int = Binding.SUM, *, may_be_signed: bool = True) -> str:
        node = as_printed(node)
        level = binding(node)
        if isinstance(node, Variable):
            text = _name(names[node.column])
        elif isinstance(node, Number):
            text, level = _number(node)
        elif node.name == "neg":
            text = "-" + show(node.arguments[0], Binding.PRODUCT, may_be_signed=False)
        elif node.name == "div":
            text = rf"\frac{{{show(node.arguments[0])}}}{{{show(node.arguments[1])}}}"
        elif node.name == "pow":
            text = f"{show(node.arguments[0], Binding.ATOM)}^{{{show(node.arguments[1])}}}"
        elif node.name in INFIX:
            left = show(node.arguments[0], level)
            right = show(node.arguments[1], Binding.PRODUCT, may_be_signed=False)
            times = r" \cdot " if right[0].isdigit() or right.startswith(r"\frac") else r" \, "
            text = left + (times if node.name == "mul" else INFIX[node.name][0]) + right
        else:
            text = _function(node.name, ", ".join([show(part) for part in node.arguments]))
        is_bare = level >= at_least and (may_be_signed or not text.startswith("-"))
        return text if is_bare else rf"\left({text}\right)"

    return show(node)


def _function(name: str, arguments: str) -> str:
    if name == "sqrt":
        return rf"\sqrt{{{arguments}}}"
    if name == "abs":
        return rf"\left|{arguments}\right|"
    command = _COMMANDS.get(name, rf"\operatorname{{{escape(name)}}}")
    return rf"{command}\left({arguments}\right)"
