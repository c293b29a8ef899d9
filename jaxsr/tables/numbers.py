"""From blocks of cells to columns of float64, keeping a record of whatever is not a number."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxsr.tables import cells
from jaxsr.tables.cells import Kind, read_cell
from jaxsr.tables.options import ReadOptions
from jaxsr.tables.rows import Block
from jaxsr.wording import quoted

_OTHER = {".": ",", ",": "."}
_PLAIN = r"^-?(\d+({0}\d+)?|{0}\d+)([eE][-+]?\d\d?)?$"
_ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?\d\d)?)?$"
_WORDS = f"{cells.MISSING_WORDS}|{cells.TRUE_WORDS}|{cells.FALSE_WORDS}|[-+]?inf(inity)?"
# What is worth a closer look: the rest are words. Most that start with a letter are.
_NOT_JUST_A_WORD = rf"(?i)^(({_WORDS})\x00*$|(ca|approx|about)\W+\d|\PL)"


class Form(NamedTuple):
    kind: Kind
    unit: str = ""


class Example(NamedTuple):
    line: int
    text: str


NUMBER, MISSING, WORD = Form(Kind.NUMBER), Form(Kind.MISSING), Form(Kind.WORD)
UNCLEAR, DATE = Form(Kind.UNCLEAR), Form(Kind.WORD, "days since 1970")


@dataclass
class Column:
    """A column as it is read: NaN wherever there is no number."""

    data: bytearray = field(default_factory=bytearray)  # grows in place, unlike an array
    counts: Counter[Form] = field(default_factory=Counter)
    first: dict[Form, Example] = field(default_factory=dict)

    @property
    def values(self) -> np.ndarray:
        return np.frombuffer(self.data)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def _days(dates: pa.Array) -> np.ndarray:
    """Since 1970, to the microsecond. Dates that give a time zone are taken to UTC."""
    dates = pc.replace_substring_regex(dates, r"(\.\d{6})\d+", r"\1")
    has_zone = matches(dates[:1], r":.*[-+Z]").any()
    moments = dates.cast(pa.timestamp("us", "UTC" if has_zone else None))
    return moments.cast(pa.int64()).to_numpy() / 86_400e6


class Converter:
    """Reads one file's blocks. The first with a point or a comma in a number settles the mark."""

    def __init__(self, names: Sequence[str], delimiter: str, options: ReadOptions) -> None:
        self.names, self.delimiter, self.mark = names, delimiter, options.decimal
        self.columns = [Column() for _ in names]
        self.marks = [str(mark).lower() for mark in options.missing]
        self.thousands: str | None = None  # a cell in which they were taken to be marked

    def add(self, block: Block) -> None:
        if not len(block.lines):
            return
        places = [k for k, column in enumerate(block.columns) if pa.types.is_string(column.type)]
        if self.mark is None and places:
            self.mark = self._find_mark(block, places)
        hard = []
        for place, (column, given) in enumerate(zip(self.columns, block.columns, strict=True)):
            values = self._cast(given)
            if values is None or np.isinf(values).any():
                hard.append(place)
                continue
            column.data += values.data
            gaps = np.count_nonzero(np.isnan(values))
            column.counts.update({NUMBER: len(values) - gaps, MISSING: gaps})
        if hard:
            texts = pa.concat_arrays([block.columns[k].cast(pa.string()) for k in hard])
            values, codes, forms = self._convert(pc.utf8_trim_whitespace(texts.fill_null("")))
            for place, part, found in zip(
                hard, np.split(values, len(hard)), np.split(codes, len(hard)), strict=True
            ):
                column, counts = self.columns[place], np.bincount(found)
                column.data += part.data
                for code in np.flatnonzero(counts).tolist():
                    column.counts[forms[code]] += int(counts[code])
                    if forms[code] not in column.first:
                        row = int((found == code).argmax())
                        text = str(block.columns[place][row].as_py()).strip()
                        column.first[forms[code]] = Example(int(block.lines[row]), text)

    def _cast(self, given: pa.Array) -> np.ndarray | None:
        """The quick way, for a column of nothing but plain numbers."""
        if pa.types.is_string(given.type) and self.mark == ",":
            if pc.any(pc.match_substring(given, ".")).as_py():
                return None
            given = pc.replace_substring(given, ",", ".")
        with suppress(pa.ArrowInvalid):
            if len(given) > 1000:
                given[:8].cast(pa.float64())  # failing on all of a long column is slow
            return given.cast(pa.float64()).to_numpy(zero_copy_only=False)
        return None

    def _convert(self, texts: pa.Array) -> tuple[np.ndarray, np.ndarray, list[Form]]:
        """Each cell's value, and its form as an index into a list of forms."""
        mark = self.mark or "."
        forms = {NUMBER: 0, WORD: 1, MISSING: 2, UNCLEAR: 3, DATE: 4}
        is_plain = matches(texts, _PLAIN.format(f"[{mark}]"))
        values, codes = np.full(len(texts), np.nan), (~is_plain).astype(np.int32)
        plain = pc.replace_substring(texts.filter(is_plain), ",", ".")
        values[is_plain] = plain.cast(pa.float64()).to_numpy()
        codes[np.isinf(values)] = forms[UNCLEAR]
        rows, rest = np.flatnonzero(~is_plain), texts.filter(~is_plain)
        is_date = matches(rest, _ISO_DATE)
        with suppress(pa.ArrowInvalid):
            values[rows[is_date]] = _days(rest.filter(is_date))
            codes[rows[is_date]] = forms[DATE]
        is_odd = ~is_date & matches(rest, _NOT_JUST_A_WORD) & ~matches(rest, r"\d:\d\d")
        if self.marks:
            is_marked = pc.is_in(pc.utf8_lower(rest), pa.array(self.marks)).to_numpy(False)
            values[rows[is_marked]], codes[rows[is_marked]] = np.nan, forms[MISSING]
            is_odd &= ~is_marked
        odd = rest.filter(is_odd).dictionary_encode()
        found = [self._read(text, mark) for text in odd.dictionary.to_pylist()]
        found_codes = [forms.setdefault(Form(cell.kind, cell.unit), len(forms)) for cell in found]
        values[rows[is_odd]] = np.array([cell.value for cell in found])[odd.indices.to_numpy()]
        codes[rows[is_odd]] = np.array(found_codes, np.int32)[odd.indices.to_numpy()]
        return values, codes, list(forms)

    def _read(self, text: str, mark: str) -> cells.Cell:
        cell = read_cell(text, mark)
        if self.thousands is None and cell.kind == Kind.NUMBER and _OTHER[mark] in text:
            self.thousands = text
        return cell

    def _find_mark(self, block: Block, places: list[int]) -> str | None:
        """The mark that most cells insist on. `1,234` alone is decimal only between semicolons."""
        texts = pa.concat_arrays([block.columns[place] for place in places])
        has_mark = matches(texts, r"^[^\pL:/]*[.,]\d")
        if not has_mark.any():
            return None
        reads = {
            mark: has_mark & matches(texts, rf"^[^\d.,]*({number})([^\d.,][^.,]*)?$")
            for mark, number in cells.NUMBER.items()
        }
        usual = "," if self.delimiter == ";" else "."
        votes = {mark: np.count_nonzero(reads[mark] & ~reads[_OTHER[mark]]) for mark in reads}
        if any(votes.values()):
            return max(usual, _OTHER[usual], key=lambda mark: votes[mark])
        if not reads[usual].any():
            return None
        is_doubtful = reads[usual] & matches(texts, f"[{_OTHER[usual]}]")
        if is_doubtful.any():
            place, row = divmod(index := int(is_doubtful.argmax()), len(block.lines))
            raise ValueError(
                f"Line {block.lines[row]} has {quoted(texts[index].as_py())} in column "
                f"{self.names[places[place]]!r}, where {_OTHER[usual]!r} could mark decimals or "
                f"thousands. Pass --decimal '{_OTHER[usual]}' if decimals, or --decimal "
                f"'{usual}' if thousands."
            )
        return usual
