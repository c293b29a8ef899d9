"""What one cell of text holds. The patterns serve both Python's `re` and Arrow's RE2."""

import math
import re
import unicodedata
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple


class Kind(IntEnum):
    NUMBER = 0
    MISSING = 1
    MEASURE = 2  # a number with a unit, or a truth value
    UNCLEAR = 3  # meant as a number, but not one: `<0.1`, `1.23(4)`, `inf`
    WORD = 4


class Cell(NamedTuple):
    kind: Kind
    value: float = math.nan
    unit: str = ""


TRUTH = "true or false"
MISSING_WORDS = (
    "|[-\N{EN DASH}\N{EM DASH}]+"
    r"|na|n/a|n\.a\.?|<na>|[-+]?nan|nat|null|\(null\)|\\n|none|nil|missing|\?+"
    r"|\.+|\*+|-?1\.#(ind|qnan)0*|#(n/a|na|nv|div/0!|value!|ref!|num!|name\?|null!|wert!|zahl!)"
)
TRUE_WORDS, FALSE_WORDS = "true|yes|wahr|vrai", "false|no|falsch|faux"
DATE = (
    r"\d{1,4}([-/]\w{1,3}[-/]|\.\d\d?\.)\d{1,4}([ T].*|[.,]\d+)?|\d{4}[-/](0\d|1[012]|Q\d)"
    r"|\d+:\d\d.*|\d\d? [A-Za-z]{3,9}\.? \d{2,4}.*"
)
_SYMBOL = (
    r"(?:[pnuμmcdhkMGT]?(?:m|g|s|A|K|mol|Hz|N|Pa|J|W|Wh|Ah|C|V|F|Ω|[Oo]hms?|S|T|H|[lL]|M|eV|bar|rad)"
    r"|°\s?[CF]?|deg\s?[CF]?|%|‰|pp[mb]|sec|min|h|hr|d|days?|yr|years?|in|ft|lbs?|psi|atm|rpm|mph"
    r"|dB|Å|au|AU|a\.u\.|counts?|cps|[$€£¥]|USD|EUR"
    r"|[Vv]olts?|[Aa]mps?|[Ww]atts?|(?:second|minute|hour|degree|met(?:er|re))s?)(?:\^?-?\d)?"
)
_UNIT = re.compile(rf"(?:1/)?{_SYMBOL}(?:[/*·. ]{_SYMBOL}){{0,4}}")


def _number_pattern(point: str, comma: str) -> str:
    groups = "|".join(
        rf"[1-9]\d{{0,2}}(?:{gap}\d{{3}})+"
        for gap in (comma, " ", "['\N{RIGHT SINGLE QUOTATION MARK}]")
    )
    lakhs = rf"[1-9]\d?(?:{comma}\d\d)+{comma}\d{{3}}"
    fraction = rf"{point}\d*" if comma == "," else rf"{point}\d+"
    return rf"[-+]?(?:(?:{groups}|{lakhs}|\d+)(?:{fraction})?|{point}\d+)(?:[eEdD][-+]?\d+)?"


NUMBER = {".": _number_pattern(r"\.", ","), ",": _number_pattern(",", r"\.")}
_MEASURE = {
    mark: re.compile(rf"([-+]?)([$€£¥]?) ?({number})( ?)(.*)", re.ASCII)
    for mark, number in NUMBER.items()
}
_MISSING, _DATE = re.compile(MISSING_WORDS, re.I), re.compile(DATE)
_TRUTH = re.compile(f"({TRUE_WORDS})|{FALSE_WORDS}", re.I)
_NEGATIVE = re.compile(r"\(([$€£¥]?[\d.,' ]+)\)|([\d.,' ]+)-")
# Fortran drops the E from an exponent of three digits; people write powers of ten out.
_EXPONENT = re.compile(r"(?:(\d\.\d+)(?=[-+]\d{3}$)|(\d) ?[x*\N{MULTIPLICATION SIGN}] ?10\^)")
_UNCLEAR = re.compile(
    r"[-+]?(inf|infinity|∞)|=.+|#{3,}"
    r"|([<>~≈≤≥]=?|ca\.?|approx\.?|about)? ?[-+]?[.,]?\d[\d.,;eE\s+-]*"
    r"(\(\d.*|[±*?].*|\+/-.*|[kMG]|[ij])?",
    re.I,
)
# Numbers that were kept as text: 'n', Excel's 'n, and ="n".
_WRAPPED = re.compile(r"'([^']*)'?|=\"(.*)\"")
_SIGNS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\ufeff": None})
_RAISED = re.compile("[⁻⁰¹²³⁴-⁹]+")
_LONGEST = 400


def read_cell(text: str, mark: str) -> Cell:
    """The meaning of a cell in a file whose decimal mark is `mark`."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _RAISED.sub(r"^\g<0>", text))
    text = text.translate(_SIGNS).strip()
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1] or wrapped[2] or ""
    if _MISSING.fullmatch(text):
        return Cell(Kind.MISSING)
    if truth := _TRUTH.fullmatch(text):
        return Cell(Kind.MEASURE, float(bool(truth[1])), TRUTH)
    if len(text) > _LONGEST:
        return Cell(Kind.WORD)
    plain = _EXPONENT.sub(r"\1\2e", text)
    if negative := _NEGATIVE.fullmatch(text):
        plain = f"-{negative[1] or negative[2]}"
    if match := _MEASURE[mark].fullmatch(plain):
        sign, currency, digits, gap, unit = match.groups()
        has_unit = _UNIT.fullmatch(unit) or (gap and unit.isalpha())
        if (has_unit or not unit) and not (sign and digits[0] in "+-"):
            digits = re.sub(rf"[^-+\deEdD{mark}]", "", digits).replace(mark, ".")
            value = float(sign + digits.lower().replace("d", "e"))
            if math.isinf(value):
                return Cell(Kind.UNCLEAR)
            return Cell(Kind.MEASURE if currency or unit else Kind.NUMBER, value, currency + unit)
    return Cell(Kind.UNCLEAR if _UNCLEAR.fullmatch(text) and not is_date(text) else Kind.WORD)


@lru_cache(maxsize=1 << 14)
def kind_of(text: str) -> Kind:
    """A cell's kind while the decimal mark is still unknown."""
    kind = read_cell(text, ".").kind
    return kind if kind == Kind.NUMBER else min(kind, read_cell(text, ",").kind)


def is_number(text: str) -> bool:
    return kind_of(text) == Kind.NUMBER


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text))


def is_unit(text: str) -> bool:
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    return bool(_UNIT.fullmatch(text)) or text[:1] + text[-1:] in ("()", "[]")
