"""Reading a formula from text. Nothing in the text is ever run."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from jaxsr.expressions.expression import Expression, checked_names
from jaxsr.expressions.nodes import Node, Number, Variable, apply, call
from jaxsr.expressions.printing import INFIX, Binding
from jaxsr.expressions.tokens import Token, names_in, tokenize
from jaxsr.hints import did_you_mean
from jaxsr.trees.operators import VOCABULARY, Operator

MAX_DEPTH = 200
MAX_COLUMNS = 100_000

_SYMBOLS = {symbol.strip(): (name, level) for name, (symbol, level) in INFIX.items()}
_HINTS = {
    "^": "Write powers with **.",
    "=": "Give only the right-hand side.",
    "`": "This backtick is never closed.",
}
_ALIASES = {"ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan"}
_TOO_LARGE = "too large; the limit is float64's, about 1.8e308."

Operators = Iterable[str | Operator] | None


class Call(NamedTuple):
    """A call of an unknown function. Its arguments may use constants and earlier calls."""

    name: str
    arguments: tuple[Node, ...]


class Template(NamedTuple):
    """A formula with unknowns. Its columns are the table's, then `constants`, then `calls`."""

    root: Node
    constants: tuple[str, ...]
    calls: tuple[Call, ...]


class _Parsed(NamedTuple):
    node: Node
    depth: int = 1
    value: float | None = None  # Known if it holds only numbers.


def parse(text: str, names: Iterable[str] | None = None, operators: Operators = ()) -> Expression:
    """Read a formula in Python syntax, such as "2.5*exp(-t/tau) + `speed (m/s)`**2".

    `names` lists the input columns in order. Without it, `x0`, `x1`, ... mean those columns, and
    other names follow in order of first appearance. Integers and `pi` are exact; decimals count as
    fitted constants. `operators` holds any `jaxsr.Operator` that the text calls.
    """
    tokens = tokenize(text)
    columns = _implied_names(names_in(tokens)) if names is None else checked_names(names)
    return Expression(_Parser(tokens, columns, operators).formula(), columns)


def parse_template(
    text: str, names: Sequence[str], operators: Operators = (), *, functions: bool = False
) -> Template:
    """Read a formula in which any name beyond `names` is an unknown constant.

    With `functions`, unknown functions may be called too. Equal calls share one column.
    """
    tokens, known = tokenize(text), set(names)
    constants = tuple(name for name in names_in(tokens) if name not in known)
    parser = _Parser(tokens, (*names, *constants), operators, takes_unknown_functions=functions)
    return Template(parser.formula(), constants, tuple(parser.calls))


def _implied_names(found: Sequence[str]) -> tuple[str, ...]:
    numbered = [name[1:] for name in found if re.fullmatch("x(0|[1-9][0-9]*)", name)]
    if any(float(number) >= MAX_COLUMNS for number in numbered):
        raise ValueError(f"The formula numbers a column beyond the limit of {MAX_COLUMNS:,}.")
    count = max(map(int, numbered), default=-1) + 1
    return tuple(dict.fromkeys([*(f"x{column}" for column in range(count)), *found]))


def _vocabulary(operators: Operators) -> dict[str, Operator]:
    """Every built-in operator, and the custom ones among `operators`."""
    vocabulary = dict(VOCABULARY)
    for item in [operators] if isinstance(operators, Operator) else operators or ():
        if not isinstance(item, str | Operator):
            raise ValueError(f"Wrap {item!r} as jaxsr.Operator(name, function).")
        if isinstance(item, Operator) and vocabulary.setdefault(str(item.name), item) != item:
            raise ValueError(f"Two different operators are named {str(item.name)!r}.")
    return vocabulary


class _Parser:
    """Precedence climbing over Python's arithmetic grammar."""

    def __init__(
        self,
        tokens: list[Token],
        names: Sequence[str],
        operators: Operators,
        takes_unknown_functions: bool = False,
    ) -> None:
        self.pending = tokens[::-1]
        self.columns = {name: column for column, name in enumerate(names)}
        self.vocabulary = _vocabulary(operators)
        self.takes_unknown_functions = takes_unknown_functions
        self.calls: dict[Call, Variable] = {}

    def formula(self) -> Node:
        root = self.expression(Binding.SUM, nesting=1).node
        if self.pending[-1].kind != "end":
            self.unexpected(self.pending[-1], "an operator such as *")
        return root

    def expression(self, at_least: int, nesting: int) -> _Parsed:
        # A level of the tree can take two levels here: an operand, and parentheses round it.
        self.check_depth(nesting // 2)
        left = self.operand(nesting)
        while (infix := _SYMBOLS.get(self.pending[-1].text)) and infix[1] >= at_least:
            token, (name, level) = self.pending.pop(), infix
            right = self.expression(Binding.SIGN if name == "pow" else level + 1, nesting + 1)
            left = self.combine(token, name, left, right)
        return left

    def operand(self, nesting: int) -> _Parsed:
        token = self.pending.pop()
        if token.text in ("-", "+"):
            is_literal = self.pending[-1].kind == "number" or self.pending[-1].text == "pi"
            inner = self.expression(Binding.SIGN, nesting + 1)
            if token.text == "+":
                return inner
            if is_literal and isinstance(inner.node, Number):
                return _Parsed(Number(-inner.node.value, inner.node.exact), 1, -inner.node.value)
            return self.combine(token, "neg", inner)
        if token.text == "(":
            inner = self.expression(Binding.SUM, nesting + 1)
            self.expect(")")
            return inner
        if token.kind == "word" and self.pending[-1].text == "(":
            return self.function(token, nesting)
        leaf = self.leaf(token)
        return _Parsed(leaf, 1, leaf.value if isinstance(leaf, Number) else None)

    def function(self, token: Token, nesting: int) -> _Parsed:
        if token.text not in self.vocabulary:
            self.check_unknown_function(token)
        self.expect("(")
        arguments = [self.expression(Binding.SUM, nesting + 2)]
        while self.pending[-1].text == ",":
            self.pending.pop()
            arguments.append(self.expression(Binding.SUM, nesting + 2))
        self.expect(")")
        if (operator := self.vocabulary.get(token.text)) is None:
            unknown = Call(token.text, tuple(argument.node for argument in arguments))
            column = Variable(len(self.columns) + len(self.calls))
            return _Parsed(self.calls.setdefault(unknown, column))
        if len(arguments) != operator.arity:
            wanted = "one argument" if operator.arity == 1 else "two arguments"
            self.fail(token, f"{token.text} takes {wanted}, not {len(arguments)}.")
        return self.combine(token, operator.name, *arguments)

    def check_unknown_function(self, token: Token) -> None:
        name = token.text[:40]
        if token.text in self.columns or token.text == "pi":
            self.fail(token, f"{name!r} is not a function. To multiply, write {name}*(...).")
        if not self.takes_unknown_functions:
            known = [known for known in self.vocabulary if known not in INFIX]
            self.fail(
                token,
                f"unknown function {name!r}.{did_you_mean(name, known, _ALIASES)} If it is your "
                f"own, pass operators=[jaxsr.Operator({name!r}, function)]. "
                f"The functions are: {', '.join(known)}.",
            )

    def leaf(self, token: Token) -> Node:
        if token.kind == "number":
            if not math.isfinite(value := float(token.text)):
                self.fail(token, f"this number is {_TOO_LARGE}")
            return Number(value, exact=token.text.isdigit())
        if token.text == "pi":
            return Number(math.pi, exact=True)
        if token.kind == "word" and not token.is_name:
            self.fail(token, f"if {token.text!r} is a column, put it in backticks.")
        if not token.is_name:
            self.unexpected(token, "a number, a name or '('")
        if token.name not in self.columns:
            hint = did_you_mean(token.name, self.columns)
            self.fail(token, f"no column is named {token.name!r}.{hint}")
        return Variable(self.columns[token.name])

    def combine(self, token: Token, name: str, *parts: _Parsed) -> _Parsed:
        depth = 1 + max(part.depth for part in parts)
        self.check_depth(depth)
        node = call(name, *(part.node for part in parts))
        if any(part.value is None for part in parts):
            return _Parsed(node, depth)
        try:
            with np.errstate(all="ignore", over="raise"):
                value = apply(node, [np.float64(part.value) for part in parts], np)
        except FloatingPointError:
            self.fail(token, f"the result of this {token.text} is {_TOO_LARGE}")
        return _Parsed(node, depth, float(value))

    def expect(self, symbol: str) -> None:
        if (token := self.pending.pop()).text != symbol:
            self.unexpected(token, repr(symbol))

    def check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise ValueError(f"The formula is nested too deeply; the limit is {MAX_DEPTH} levels.")

    def unexpected(self, token: Token, wanted: str) -> NoReturn:
        found = "the end" if token.kind == "end" else repr(token.text[:40])
        self.fail(token, f"expected {wanted}, found {found}. {_HINTS.get(token.text, '')}".strip())

    def fail(self, token: Token, problem: str) -> NoReturn:
        raise ValueError(f"Cannot read the formula at character {token.start + 1}: {problem}")
