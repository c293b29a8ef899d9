"""A formula's text, cut into numbers, names and symbols."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from jaxsr.expressions.printing import RESERVED, WORD

MAX_CHARACTERS = 100_000
MAX_TOKENS = 10_000

_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
        |(?P<word>{WORD})
        |(?P<quoted>`(?:[^`]|``)*+`)
        |(?P<symbol>\*\*|\S)""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str
    text: str
    start: int

    @property
    def name(self) -> str:
        return self.text[1:-1].replace("``", "`") if self.kind == "quoted" else self.text

    @property
    def is_name(self) -> bool:
        is_plain = self.kind == "word" and self.text.isidentifier() and self.text not in RESERVED
        return is_plain or self.kind == "quoted"


def tokenize(text: str) -> list[Token]:
    """The tokens, and a last one of the kind "end"."""
    if not isinstance(text, str):
        raise TypeError(f"A formula must be a string, not {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise ValueError(
            f"The formula has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}."
        )
    tokens = [Token(str(m.lastgroup), m[0], m.start()) for m in _TOKEN.finditer(text)]
    if len(tokens) > MAX_TOKENS:
        raise ValueError(f"The formula has {len(tokens):,} symbols; the limit is {MAX_TOKENS:,}.")
    return [*tokens, Token("end", "", len(text))]


def names_in(tokens: Sequence[Token]) -> tuple[str, ...]:
    """The names that are not called, in order of first appearance."""
    found = (token.name for token, after in pairwise(tokens) if token.is_name and after.text != "(")
    return tuple(dict.fromkeys(found))
