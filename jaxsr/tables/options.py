"""What a user can say about a file that leaves its reading in doubt."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_LINES = re.compile(r"\s*(\d{1,18})\s*(-\s*(\d{0,18}))?\s*")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Whatever is left out is worked out from the file.

    Parameters
    ----------
    encoding : str, optional
        Needed for text that is not UTF-8, UTF-16 or Windows-1252.
    delimiter : str, optional
        One character, "tab", or "space" for any run of white space.
    decimal : "." or ",", optional
        The other mark is then taken to separate thousands.
    header : int, optional
        The line of names, counted from 1, or 0 if there is none.
    drop_lines : str, optional
        Lines to pass over, as in ``"2,40-45,900-"``.
    names : list of str
        A name for each column, in place of the file's.
    sheet : str or int, optional
        A workbook's sheet, by name or counted from 1.
    missing : list of str or float
        More marks for a missing value. With "none" among them, no number is guessed to be one.
    """

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: int | None = None
    drop_lines: str | None = None
    names: Sequence[str] = ()
    sheet: str | int | None = None
    missing: Sequence[str | float] = ()

    def __post_init__(self) -> None:
        for name in "names", "missing":
            given = getattr(self, name)
            items = given if isinstance(given, list | tuple) else [given]
            object.__setattr__(self, name, tuple(str(item).strip() for item in items))
        if self.delimiter is not None:
            delimiter = _DELIMITER_NAMES.get(str(self.delimiter), str(self.delimiter))
            if len(delimiter) != 1 or delimiter in '"\r\n':
                raise ValueError(
                    f"delimiter must be one character, 'tab' or 'space', not {delimiter!r}."
                )
            object.__setattr__(self, "delimiter", delimiter)
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.header is not None and (type(self.header) is not int or self.header < 0):
            raise ValueError(f"header must be a line number, or 0 for none, not {self.header!r}.")
        try:
            "a".encode("utf-8" if self.encoding is None else str(self.encoding))
        except LookupError:
            raise ValueError(
                f"Unknown encoding {self.encoding!r}. Examples: cp1251, shift_jis, mac_roman."
            ) from None
        self.dropped_ranges()

    def dropped_ranges(self) -> list[range]:
        ranges = []
        for part in [] if self.drop_lines is None else str(self.drop_lines).split(","):
            if not (match := _LINES.fullmatch(part)):
                raise ValueError(f"drop_lines must be like '2,40-45,900-', not {part!r}.")
            first, dash, last = match.groups()
            stop = int(last or first) + 1 if last or not dash else sys.maxsize
            if stop <= int(first):
                raise ValueError(f"drop_lines has {part!r}, which ends before it starts.")
            ranges.append(range(int(first), stop))
        return ranges

    def drops(self, lines: np.ndarray) -> np.ndarray:
        """Which of these lines `drop_lines` names."""
        is_dropped = np.zeros(len(lines), bool)
        for span in self.dropped_ranges():
            is_dropped |= (lines >= span.start) & (lines < span.stop)
        return is_dropped
