"""Where the data start among a file's first rows, and which columns hold numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise

from jaxsr.tables.cells import Kind, is_number, kind_of
from jaxsr.tables.rows import Row
from jaxsr.wording import listed

_SAMPLE_CELLS = 4000
_LABEL_NAME = re.compile(r"|id|name|label|sample|date|time|country|group|subject", re.I)
_WIDEST = 200  # columns that are looked at to tell a row of data from one of words


@dataclass(frozen=True)
class Shape:
    """What a row of data looks like."""

    width: int  # its cells
    filled: int  # its cells, up to the last that ever holds something
    needed: int  # its cells, up to the last that holds numbers
    numeric: dict[int, Kind]  # the places of numbers, and whether those have units
    has_comments: bool  # False where the rows' own labels start as comments do

    def fits(self, row: Row, width: int | None = None) -> bool:
        if len(row.cells) == self.width:
            return True
        # Without a delimiter to keep its place, a blank cell shifts those after it.
        least = self.width if row.text else self.needed
        return len(row.cells) >= least and row.filled <= (width or self.width)

    def tally(self, row: Row) -> tuple[int, int]:
        """How many of the places for numbers hold one in this row, and how many hold words."""
        numbers = words = 0
        for place, usual in self.numeric.items():
            kind = kind_of(row.cells[place]) if place < len(row.cells) else Kind.MISSING
            is_numeric = kind in (usual, Kind.NUMBER, Kind.UNCLEAR) and row.cells[place][0] != "="
            numbers += is_numeric
            words += not is_numeric and kind != Kind.MISSING
        return numbers, words

    def is_comment(self, row: Row) -> bool:
        return self.has_comments and row.is_comment

    def is_data(self, row: Row) -> bool:
        if self.is_comment(row) or not self.fits(row):
            return False
        numbers, words = self.tally(row)
        return numbers > words


def find_shape(head: Sequence[Row], is_sheet: bool) -> Shape:
    """The shape shared by the rows that hold most of the numbers."""
    widest = min(_WIDEST, max(len(row.cells) for row in head))
    sample = head[:: -max(1, len(head) * widest // _SAMPLE_CELLS)]
    counts = [(row, sum(map(_is_numeric, row.cells[:_WIDEST]))) for row in sample]
    counts = [(row, numbers) for row, numbers in counts if numbers]
    plain = [(row, numbers) for row, numbers in counts if not row.is_comment]
    votes: Counter[int] = Counter()
    for row, numbers in plain or counts:
        votes[0 if is_sheet else len(row.cells)] += numbers
    if not votes:
        raise ValueError(
            f"Found no rows of numbers. Line {head[-1].line} reads as {listed(head[-1].cells, 6)}; "
            "if that is wrongly split or garbled, pass --delimiter or --encoding."
        )
    width = max(len(row.cells) for row in head) if is_sheet else votes.most_common(1)[0][0]
    rows = [row for row, _ in plain or counts if is_sheet or len(row.cells) == width]
    filled = max(row.filled for row in rows)
    numeric: dict[int, Kind] = {}
    sparse: dict[int, Kind] = {}  # too often empty to tell rows apart
    for place in range(min(filled, _WIDEST)):
        kinds = Counter(kind_of(row.cells[place]) for row in rows if place < len(row.cells))
        if 0 < kinds[Kind.NUMBER] + kinds[Kind.MEASURE] >= kinds[Kind.WORD]:
            usual = max(Kind.NUMBER, Kind.MEASURE, key=lambda kind: kinds[kind])
            (numeric if 3 * kinds[usual] >= len(rows) else sparse)[place] = usual
    if not numeric and not sparse:
        raise ValueError("No column holds mostly numbers. If wrongly split, pass --delimiter.")
    needed = 0 if is_sheet else filled if filled > _WIDEST else max(numeric | sparse) + 1
    return Shape(width, filled, needed, numeric or sparse, has_comments=bool(plain))


def _is_numeric(cell: str) -> bool:
    return kind_of(cell) in (Kind.NUMBER, Kind.MEASURE)


def find_start(head: Sequence[Row], shape: Shape) -> int:
    """The index of the first row of data. Some settings above the names may look like data."""
    rows = (k for k, row in enumerate(head) if shape.is_data(row))
    first = next(rows, len(head))
    clean = (k for k in chain([first], islice(rows, 100)) if not shape.tally(head[k])[1])
    start = first if first == len(head) else next(clean, first)
    if any(_is_all_names(row, shape) for row in head[max(start - 3, 0) : start]):
        return start
    for index in range(start + 1, min(start + 100, len(head) - 1)):
        if _is_all_names(head[index], shape) and not shape.is_comment(head[index]):
            below = [k for k in range(index, len(head))[:200] if shape.is_data(head[k])]
            above = [row for row in head[start:index] if shape.is_data(row)]
            is_plain = len(above) > 2 and all(is_number(row.cells[0]) for row in above)
            return below[0] if len(below) >= len(above) and not is_plain else start
    return start


def _is_all_names(row: Row, shape: Shape) -> bool:
    names = sum(map(bool, row.cells[1 : shape.filled])) + 1
    return (
        shape.fits(row) and names == shape.filled and shape.tally(row)[0] == 0 < shape.tally(row)[1]
    )


def may_be_numbered_names(head: Sequence[Row], shape: Shape) -> bool:
    """Whether the first of these rows of numbers counts columns or years, as the next does not,
    or has a label that is more like a column's name.
    """
    if len(head) > 1 and _LABEL_NAME.fullmatch(label := head[0].cells[0]):
        if label != head[1].cells[0] and 0 not in shape.numeric:
            return True

    def counts_up(row: Row) -> bool:
        cells = [row.cells[place] for place in shape.numeric if place < len(row.cells)]
        if not all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in cells if cell):
            return False
        numbers = [int(cell) for cell in cells if cell]
        steps = {after - before for before, after in pairwise(numbers)}
        if len(steps) != 1 or min(steps) < 1:
            return False
        is_usual = steps == {1} and (numbers[0] == 0 or 1900 <= numbers[0] <= 2100)
        return is_usual or len(numbers) > 4

    if len(head) < 2 or not counts_up(head[0]) or counts_up(head[1]):
        return False
    is_whole = all(cell.lstrip("-").isdigit() for cell in head[1].cells if is_number(cell))
    return not is_whole or len(shape.numeric) > 2 or "0" not in head[0].cells
