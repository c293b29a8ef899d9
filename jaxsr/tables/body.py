"""Parting the rows of data from the comments, totals and notes among and below them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxsr.tables.cells import MISSING_WORDS, is_number
from jaxsr.tables.layout import Shape
from jaxsr.tables.numbers import matches
from jaxsr.tables.options import ReadOptions
from jaxsr.tables.rows import Block, Row, block_of
from jaxsr.wording import count, listed

_SUMMARY = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totaal|totale|sum|summe|somme|gesamt|mean|average|avg|mittelwert"
    r"|moyenne|median|std|st\.? ?dev|sd|min|minimum|max|maximum|count)\W*",
    re.IGNORECASE,
)
_SUBTOTAL = re.compile(r"(?i)^\s*(?:sub-?total|zwischensumme|(.+) total):?\s*$")
_PROSE = r"^\s*[^\d\s]\S* +\S"
_LONGEST_FOOTER = 10_000
_TAIL = 12


class Body:
    """Turns what lies below the names into blocks of data, and records what it passes over."""

    def __init__(
        self, shape: Shape, width: int, heading: Sequence[Row], options: ReadOptions
    ) -> None:
        self.shape, self.width, self.options = shape, width, options
        self.heading = {tuple(row.cells[: row.filled]) for row in heading}
        # TA Instruments logs events among its data, as rows with a negative time.
        self.has_events = bool(heading) and heading[-1].cells[0] == "StartOfData"
        self.passed: dict[str, list[int]] = defaultdict(list)
        self.strays: list[Row] = []  # a footer, unless data follow

    def blocks(self, parts: Iterable[Block | list[Row]]) -> Iterator[Block]:
        held = None  # until it is known not to be the last
        for part in parts:
            block = self._screen(self._regular(part))
            self.strays.sort()
            is_inside = len(block.lines) and self.strays and self.strays[0].line < block.lines[-1]
            if is_inside or len(self.strays) > _LONGEST_FOOTER:
                raise self._refusal(self.strays[0])
            if len(block.lines):
                yield from [held] if held else []
                held = block
        yield from [self._without_summaries(held)] if held else []
        for row in self.strays:
            is_summary = any(map(_SUMMARY.fullmatch, row.cells))
            if 2 * sum(map(is_number, row.cells)) > row.filled and not is_summary:
                raise self._refusal(row)
            self.passed["below the table"].append(row.line)

    def _regular(self, part: Block | list[Row]) -> Block:
        if isinstance(part, Block):
            padding = [pa.repeat("", len(part.lines))] * (self.width - len(part.columns))
            block = Block(part.lines, part.columns + padding)
            return block.where(~self.options.drops(block.lines))
        is_dropped = self.options.drops(np.array([row.line for row in part]))
        rows = []
        for row, drop in zip(part, is_dropped.tolist(), strict=True):
            if not drop and self.shape.fits(row, self.width):
                rows.append(row)
            elif not drop and not self._passes_over(row):
                self.strays.append(row)
        return block_of(rows, self.width)

    def _screen(self, block: Block) -> Block:
        """Arrow finds the few rows that may not be data, and Python looks at those."""
        is_blank, is_wordy = self._without_digits(block)
        is_suspect = is_wordy | matches(block.columns[0], r"(?i)^\s*[#%/`!@]|total|summe")
        is_kept = ~is_blank
        for index in np.flatnonzero(is_suspect).tolist():
            row = block.row(index)
            numbers, words = self.shape.tally(row)
            if self._passes_over(row):
                is_kept[index] = False
            elif _is_subtotal(block, index):
                self.passed["a summary of the rows above"].append(row.line)
                is_kept[index] = False
            elif not numbers and self._is_note(row, words):
                self.strays.append(row)
                is_kept[index] = False
        if self.has_events:
            is_event = is_kept & matches(block.columns[0], r"^\s*-")
            self.passed["the instrument's marks"] += block.lines[is_event].tolist()
            is_kept &= ~is_event
        return block.where(is_kept)

    def _without_digits(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Of the rows with no numbers, which are blank, and which hold more than marks for gaps."""
        is_bare = np.ones(len(block.lines), bool)
        for place in self.shape.numeric:
            is_bare &= ~matches(block.columns[place], r"^\W*\d")
            if not is_bare.any():
                return is_bare, is_bare
        columns = block.where(is_bare).columns
        gaps = [matches(columns[k], rf"(?i)^\s*({MISSING_WORDS})\s*$") for k in self.shape.numeric]
        is_blank, is_wordy = is_bare.copy(), is_bare.copy()
        is_blank[is_bare] = ~np.any([matches(column, r"\S") for column in columns], axis=0)
        is_wordy[is_bare] = ~np.all(gaps, axis=0) | matches(columns[0], _PROSE)
        return is_blank, is_wordy

    def _is_note(self, row: Row, words: int) -> bool:
        """Whether a row without numbers is prose, rather than data that are all missing."""
        marks = [mark.lower() for mark in map(str, self.options.missing)]
        if any(cell.lower() in marks for cell in row.cells if cell):
            return False
        if words:
            return len(self.shape.numeric) > 1
        return row.filled == 1 and bool(re.match(_PROSE, row.cells[0]))

    def _passes_over(self, row: Row) -> bool:
        if tuple(row.cells[: row.filled]) in self.heading:
            self.passed["the heading again"].append(row.line)
        elif self.shape.is_comment(row):
            self.passed["comments"].append(row.line)
        else:
            return False
        return True

    def _without_summaries(self, block: Block) -> Block:
        """Drop last rows labelled `Total` or the like, unless earlier rows have that label too."""
        is_kept = np.ones(len(block.lines), bool)
        for index in range(len(block.lines) - 1, 0, -1)[:_TAIL]:
            row = block.row(index)
            if not any(
                _SUMMARY.fullmatch(cell) and pc.sum(pc.equal(column, column[index])).as_py() == 1
                for cell, column in zip(row.cells, block.columns, strict=True)
            ):
                break
            is_kept[index] = False
        self.passed["a summary of the rows above"] += block.lines[~is_kept].tolist()
        return block.where(is_kept)

    def _refusal(self, row: Row) -> ValueError:
        if self.shape.fits(row, self.width):
            fault = "holds no numbers, but the lines around it do"
        else:
            fault = f"has {count(len(row.cells), 'cell')}, but the table has {self.shape.width}"
        return ValueError(
            f"Line {row.line} ({listed(row.cells, 6)}) {fault}. Mend it, or pass --drop-lines "
            f"{row.line} to leave it out, --drop-lines {row.line}- to end the table there, or "
            "--header with the line of names if the table starts later."
        )


def _is_subtotal(block: Block, index: int) -> bool:
    """Spreadsheets write `North Total` below the rows of `North`."""
    match = _SUBTOTAL.match(block.columns[0][index].as_py())
    return match is not None and match[1] in (None, block.columns[0][max(index - 1, 0)].as_py())
