"""A table that has been read: its names, its numbers, and which columns are not data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from jaxsr.hints import did_you_mean
from jaxsr.tables.cells import TRUTH, Kind, is_date, is_number, read_cell
from jaxsr.tables.numbers import DATE, MISSING, NUMBER, WORD, Column, Converter
from jaxsr.tables.options import ReadOptions
from jaxsr.tables.sentinels import find_sentinels
from jaxsr.tables.source import open_source
from jaxsr.tables.text import open_bytes
from jaxsr.wording import count, listed, quoted, shown, spans

ROW_NUMBERS = "row numbers"
DATES = "dates; --columns can ask for them"
_ASIDE = "stray cells under no name"
_INDEX_NAMES = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")


@dataclass
class Table:
    """A column's faults are raised only when it is asked for, so an unused one does no harm."""

    columns: dict[str, Column]
    lines: np.ndarray
    unnamed: set[str]  # the columns that had no name, and are called x0, x1, ... by their place
    labels: dict[str, str]  # the columns that are not data, each with what it holds instead
    groups: pa.ChunkedArray | None
    options: ReadOptions
    notes: list[str]

    @property
    def has_names(self) -> bool:
        return len(self.unnamed) < len(self.columns)

    def find(self, names: Iterable[str]) -> list[str]:
        """The table's spelling of these names. One with commas may be a list of several."""
        parts = [
            part
            for name in ([names] if isinstance(names, str) else names)
            for part in ([name] if tidy_name(name) in self.columns else name.split(","))
        ]
        return find_names(parts, list(self.columns))

    def numbers(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        """These columns in float64, with NaN for what is missing. Adds to the notes."""
        columns = {name: self._values(name) for name in names}
        marks = [str(mark).lower() for mark in self.options.missing]
        for value in (read_cell(mark.replace(",", "."), ".").value for mark in marks):
            for values in columns.values():
                values[values == value] = np.nan
        sentinels = {} if "none" in marks else find_sentinels(columns)
        for value in dict.fromkeys(value for value, _ in sentinels.values()):
            holders = [name for name, found in sentinels.items() if found[0] == value]
            if not sentinels[holders[0]][1]:
                is_marked = columns[holders[0]] == value
                raise ValueError(
                    f"Column {holders[0]!r} has {value:.10g}, far from its other values, on "
                    f"{spans(self.lines[is_marked].tolist())}. Pass --missing {value:.10g} if that "
                    "marks a missing value, or --missing none if it is real."
                )
            for name in holders:
                columns[name][columns[name] == value] = np.nan
            self.notes.append(
                f"Took {value:.10g} to mark a missing value in {listed(holders, 5)}. "
                "If it is real, pass --missing none."
            )
        return columns

    def _values(self, name: str) -> np.ndarray:
        column = self.columns[name]
        if self.labels.get(name, ROW_NUMBERS) not in (ROW_NUMBERS, DATES, _ASIDE):
            raise ValueError(f"Column {name!r} holds no numbers ({self.labels[name]}).")
        forms = [form for form, cells in column.counts.most_common() if cells and form != MISSING]
        usual = next((form for form in forms if form.kind <= Kind.MEASURE or form == DATE), NUMBER)
        if strays := [form for form in forms if form != usual]:
            example = min((column.first[f] for f in strays if f in column.first), default=None)
            others = sum(column.counts[form] for form in strays) - 1 if example else 0
            raise ValueError(_complaint(name, *(example or column.first[usual]), others))
        if usual.unit not in ("", TRUTH):
            self.notes.append(f"Column {name!r} is read in {usual.unit}.")
        return column.values


def _complaint(name: str, line: int, text: str, others: int) -> str:
    where = f"Line {line} has {quoted(text)} in column {name!r}"
    where += f" (as one of {others + 1:,} such cells)" if others else ""
    leave = f"--drop-lines {line} to leave out the row, or --exclude to leave out the column."
    if text.startswith("="):
        return f"{where}, a formula with no saved value. Open the file and save it again."
    if is_number(text) and {".", ","} & set(text):
        return f"{where}, unlike the numbers around it. Check --decimal and units, or pass {leave}"
    if read_cell(text, ".").kind in (Kind.NUMBER, Kind.MEASURE):
        return f"{where}, but other rows have another unit, or none. Use one unit, or pass {leave}"
    return (
        f"{where}, which is not a finite number. Pass --missing {quoted(text)} if it marks a "
        f"missing value, {leave}"
    )


def tidy_name(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def find_names(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """Case may differ, but not in short names: `t` and `T` are different quantities."""

    def fold(name: str) -> str:
        return unicodedata.normalize("NFKC", name).casefold() if len(name) > 2 else name

    counts = Counter(map(fold, names))
    loose = {fold(name): name for name in names if counts[fold(name)] == 1}
    exact = set(names)
    found = [n if n in exact else loose.get(fold(n), n) for n in map(tidy_name, wanted)]
    if missing := [name for name in found if name not in exact]:
        hint = did_you_mean(missing[0], names)
        raise ValueError(
            f"No column is named {listed(missing)}.{hint} The columns are: {listed(names)}."
        )
    return found


def load_table(path: Path, options: ReadOptions, group: str | None = None) -> Table:
    """Read every column as numbers, and the column `group` also as it is written."""
    with open_bytes(path) as stream:
        source = open_source(stream, options)
        given = _given_names(source.names, options)
        names = [name or f"x{place}" for place, name in enumerate(given)]
        if repeated := [name for name, times in Counter(names).items() if times > 1]:
            raise ValueError(
                f"More than one column is named {listed(repeated)}. Rename them, or pass --names."
            )
        place = None if group is None else names.index(find_names([group], names)[0])
        converter = Converter(names, source.delimiter, options)
        lines, groups = bytearray(), []
        for block in source.blocks:
            converter.add(block)
            lines += block.lines.astype(np.int64).data
            groups += [] if place is None else [block.columns[place]]
    if not lines:
        raise ValueError("The table has no rows of numbers.")
    notes = [f"Read {count(len(lines) // 8, 'row')} from {shown(path)}.", *source.notes]
    if not any(given):
        notes.append("It has no line of names, so its columns are called x0, x1, ...")
    notes += [f"Passed over {spans(sorted(v))} ({k})." for k, v in source.passed.items() if v]
    if converter.thousands:
        value = read_cell(converter.thousands, converter.mark or ".").value
        notes.append(f"Took {quoted(converter.thousands)} to be {value:.15g}, and others likewise.")
    columns = dict(zip(names, converter.columns, strict=True))
    labels = {name: what for name, column in columns.items() if (what := _label(column))}
    unnamed = {name for name, was in zip(names, given, strict=True) if not was}
    for name in names:
        is_index = name == names[0] and name in unnamed and all(given[1:2]) and len(given) > 1
        if (is_index or _INDEX_NAMES.fullmatch(name)) and _are_row_numbers(columns[name]):
            labels.setdefault(name, ROW_NUMBERS)
        elif name in unnamed and any(given) and _is_mostly_empty(columns[name]):
            labels.setdefault(name, _ASIDE)
    for name in unnamed & {name for name, what in labels.items() if what == "empty"}:
        del columns[name], labels[name]
        unnamed.remove(name)
    grouping = pa.chunked_array(groups) if groups else None
    return Table(columns, np.frombuffer(lines, np.int64), unnamed, labels, grouping, options, notes)


def _given_names(found: list[str], options: ReadOptions) -> list[str]:
    names = list(options.names) or found
    if len(names) > len(found) or any(found[len(names) :]):
        raise ValueError(f"--names has {count(len(names), 'name')} for {len(found)} columns.")
    return [tidy_name(name) for name in names] + [""] * (len(found) - len(names))


def _label(column: Column) -> str | None:
    """What a column holds, if that is not mostly numbers."""
    words = column.counts[WORD] + column.counts[DATE]
    numbers = column.counts.total() - words - column.counts[MISSING]
    if not words or numbers >= words:
        return None if numbers else "empty"
    if column.counts[DATE] > numbers + column.counts[WORD]:
        return DATES
    example = (column.first.get(WORD) or column.first[DATE]).text
    if plain := column.counts[NUMBER]:
        return f"text such as {quoted(example)}, with {count(plain, 'number')}"
    if is_date(example):
        return "dates or times"
    return f"text such as {quoted(example)}" if example[:1].isdigit() else "text"


def _is_mostly_empty(column: Column) -> bool:
    return 2 * column.counts[MISSING] >= column.counts.total()


def _are_row_numbers(column: Column) -> bool:
    start = column.values[:1000]
    are_years = start.min() > 1800 and start.max() < 2100
    are_whole = bool((start == np.abs(start.round())).all())
    return are_whole and not are_years and len(np.unique(start)) > len(start) / 2
