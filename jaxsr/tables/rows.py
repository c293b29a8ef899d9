"""What every kind of file is turned into: rows of cells, and blocks of columns."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

MAX_COLUMNS = 20_000
# A spreadsheet's errors, such as #N/A and #DIV/0!, also start with a hash.
COMMENT = re.compile(r"#(?!N/A$|NA$|NV$|[A-Z/0]+[!?]$)|%(?!$)|//|```|! |@( |[A-Z]+ )")


class Row(NamedTuple):
    line: int
    cells: list[str]  # without the white space round them
    text: str = ""  # as written, if white space is what parts the cells

    @property
    def is_comment(self) -> bool:
        return bool(self.cells and COMMENT.match(self.cells[0]))

    @property
    def filled(self) -> int:
        """The number of cells up to the last that holds something."""
        return next((n for n in range(len(self.cells), 0, -1) if self.cells[n - 1]), 0)


class Block(NamedTuple):
    lines: np.ndarray
    columns: list[pa.Array]  # of text, or of float64 from a file that stores numbers

    def row(self, index: int) -> Row:
        cells = [column[index].as_py().strip() for column in self.columns]
        return Row(int(self.lines[index]), cells)

    def where(self, is_kept: np.ndarray) -> "Block":
        if is_kept.all():
            return self
        mask = pa.array(is_kept)
        return Block(self.lines[is_kept], [column.filter(mask) for column in self.columns])


class Grid(Protocol):
    """A text file or a sheet, in which the table has yet to be found."""

    delimiter: str  # empty for a sheet
    head: list[Row]  # the first rows that are not blank

    def rest(self, width: int) -> Iterator[Block | list[Row]]:
        """What follows the head. A block's rows all have `width` cells."""


def block_of(rows: Sequence[Row], width: int) -> Block:
    """The rows, padded or cut to one width."""
    cells = (r.cells if len(r.cells) == width else (r.cells + [""] * width)[:width] for r in rows)
    columns = list(zip(*cells, strict=True)) or [()] * width
    lines = np.array([row.line for row in rows], np.int64)
    return Block(lines, [pa.array(column, pa.string()) for column in columns])


def require_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(f"This table has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")
