"""Excel workbooks."""

import warnings
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL

from jaxsr.tables.cells import is_number
from jaxsr.tables.options import ReadOptions
from jaxsr.tables.rows import Row
from jaxsr.wording import listed

_HEAD_ROWS = 1000
_BLOCK_ROWS = 20_000


class Sheet:
    """The `Grid` of the sheet that was asked for, or else of the first with rows of numbers."""

    delimiter = ""

    def __init__(self, stream: IO[bytes], options: ReadOptions) -> None:
        self.stream = stream
        sheets = {sheet.title: sheet for sheet in _workbook(stream, values=True).worksheets}
        if options.sheet is None:
            shown = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
            titles = [title for title in shown if self._has_numbers(sheets[title])] or shown[:1]
        else:
            numbered = {str(place): title for place, title in enumerate(sheets, 1)}
            wanted = str(options.sheet)
            titles = [wanted if wanted in sheets else numbered.get(wanted, wanted)]
        if not titles or titles[0] not in sheets:
            raise ValueError(
                f"No sheet is named {options.sheet!r}. The sheets are: {listed(list(sheets))}."
            )
        self.title, *self.others = titles
        self.rows = self._rows(sheets[self.title])
        self.head = list(islice(self.rows, _HEAD_ROWS + (options.header or 0)))

    def rest(self, width: int) -> Iterator[list[Row]]:
        while rows := list(islice(self.rows, _BLOCK_ROWS)):
            yield rows

    def _has_numbers(self, sheet: Any) -> bool:
        return sum(any(map(is_number, row.cells)) for row in islice(self._rows(sheet), 100)) > 1

    def _rows(self, sheet: Any) -> Iterator[Row]:
        """A formula with no saved value is given as its text, lest it pass for an empty cell."""
        formulas = self._formulas(sheet.title)
        for line, cells in _numbered(sheet):
            values = [cell.value for cell in cells]
            if any(c.value is None and c.data_type == "n" and c is not EMPTY_CELL for c in cells):
                written = next(row for number, row in formulas if number == line)
                for place, cell in enumerate(written):
                    if cell.data_type == "f" and cells[place].data_type == "n":
                        values[place] = cell.value if values[place] is None else values[place]
            row = Row(line, [_text(value) for value in values])
            if filled := row.filled:  # styles may reach far beyond the data
                yield Row(line, row.cells[:filled])

    def _formulas(self, title: str) -> Iterator[tuple[int, Any]]:
        yield from _numbered(_workbook(self.stream, values=False)[title])


def _workbook(stream: IO[bytes], *, values: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):  # of styles and extensions, which do not matter
        try:
            return openpyxl.load_workbook(stream, read_only=True, data_only=values)
        except (KeyError, OSError, SyntaxError, TypeError) as error:
            raise ValueError(f"This workbook is damaged ({error}).") from None


def _numbered(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the sheet short
    try:
        yield from enumerate(sheet.iter_rows(), 1)
    except (IndexError, SyntaxError) as error:
        raise ValueError(f"This workbook is damaged ({error}).") from None


def _text(value: Any) -> str:
    text = "" if value is None else str(value).strip()
    # A stored 1.234 has no thousands in it, whatever the cells of text around it suggest.
    return text + "0" if isinstance(value, float) and text[-4:-3] == "." else text
