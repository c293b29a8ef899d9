"""Delimited text, split into cells a few megabytes at a time."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from jaxsr.tables.cells import is_number
from jaxsr.tables.options import ReadOptions
from jaxsr.tables.rows import COMMENT, MAX_COLUMNS, Block, Row, require_width

_HEAD_CHARACTERS = 1 << 18
_HEAD_LINES = 20
_BLOCK_CHARACTERS = 1 << 23
_LONGEST_LINE = 1_000_000
_LONGEST_CELL_LINES = 100
_SNIFFED = 2000  # characters of a line
# Commas and spaces come last, as they also occur inside numbers.
_DELIMITERS = "\t;|, "
_QUOTED = re.compile(r'(?<![^\n\t;|, ])"(?:[^"]|""){0,500}+"(?![^\n\t;|, ])|["\']')
_LETTER = re.compile(r"[^\W\d_eE]")
_RULE = re.compile(r"[-=_+|:\s]*(---|===|___)[-=_+|:\s]*")


class Delimited:
    """The `Grid` of a text file."""

    def __init__(self, stream: TextIO, options: ReadOptions) -> None:
        self.stream, self.options = stream, options
        self.line = 1
        text = self._read(_HEAD_CHARACTERS).removeprefix("\N{BYTE ORDER MARK}")
        while text.count("\n") < _HEAD_LINES + (options.header or 0) and (
            more := self._read(_HEAD_CHARACTERS)
        ):
            text += more
        lines = text.split("\n")
        _require_short(max(map(len, lines)))
        numbers = np.arange(1, len(lines) + 1)
        is_dropped = options.drops(numbers) | (numbers < (options.header or 0))
        lines = [line for line, drop in zip(lines, is_dropped, strict=True) if not drop]
        declared = re.match(r'"?sep=(.)"?\n', text)
        self.delimiter = options.delimiter or (declared[1] if declared else _sniff(lines, options))
        self.head = self._rows(text)
        require_width(max((len(row.cells) for row in self.head), default=0))

    def rest(self, width: int) -> Iterator[Block | list[Row]]:
        while text := self._read(_BLOCK_CHARACTERS * (1 + width // 4000)):
            if self.delimiter == " " and ("  " in text or "\t" in text) and '"' not in text:
                text = "\n".join([" ".join(line.split()) for line in text.split("\n")])
            yield self._block(text, width) or self._rows(text)
        self.stream.close()

    def _read(self, size: int) -> str:
        """Whole lines, about `size` characters in all, not ending inside a quoted cell."""
        text = self.stream.read(size) + self._read_line()
        if '"' in text and text.count('"') % 2:
            for _ in range(_LONGEST_CELL_LINES):
                text += (line := self._read_line())
                if line.count('"') % 2:
                    break
        text = text.replace("\0", "")  # loggers and databases pad with it
        if "\r" in text:
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        return text if text.endswith("\n") or not text else text + "\n"

    def _read_line(self) -> str:
        line = self.stream.readline(_LONGEST_LINE + 1)
        _require_short(len(line))
        return line

    def _block(self, text: str, width: int) -> Block | None:
        """Split by Arrow, many times faster than `_rows`, if each line is a row of that width."""
        names = [str(place) for place in range(width)]
        data = text.encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(
                    column_names=names, block_size=len(data) + 1, use_threads=False
                ),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except ValueError:
            return None
        if len(table) != np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")):
            return None
        lines = np.arange(self.line, self.line + len(table))
        self.line += len(table)
        return Block(lines, [column.combine_chunks() for column in table.columns])

    def _rows(self, text: str) -> list[Row]:
        lines = text.rstrip("\x1a\n").split("\n")
        first, self.line = self.line, self.line + text.count("\n")
        is_aligned = self.delimiter == " "
        rows, index = [], 0
        while index < len(lines):
            line, taken = lines[index], 1
            if is_aligned and " # " in line and is_number(line.split()[0]):
                line = line.partition(" # ")[0]
            if '"' in line:
                cells, taken = self._unquote(lines[index : index + _LONGEST_CELL_LINES])
            else:
                cells = line.split(None if is_aligned else self.delimiter)
            if any(cells := [cell.strip() for cell in cells]) and not _RULE.fullmatch(line[:500]):
                rows.append(Row(first + index, cells, line if is_aligned else ""))
            index += taken
        return rows

    def _unquote(self, lines: list[str]) -> tuple[list[str], int]:
        """The cells of the row that starts these lines, and how many lines it takes."""
        tabs = " " if self.delimiter == " " else "\t"
        tidy = (line.replace("\t", tabs).strip(" ") + "\n" for line in lines)
        reader = csv.reader(tidy, delimiter=self.delimiter, skipinitialspace=True)
        try:
            cells = next(reader)
        except csv.Error as error:
            raise ValueError(f"A quoted cell cannot be read ({error}).") from None
        # A stray quote, such as a ditto mark, must not swallow the rows after it.
        inner = [part for cell in cells for part in cell.split("\n")[:-1]]
        has_numbers = any(
            is_number(end) for part in inner for end in part.split(self.delimiter)[1:]
        )
        if inner and (has_numbers or cells[-1].endswith("\n") or COMMENT.match(lines[0])):
            return lines[0].split(None if self.delimiter == " " else self.delimiter), 1
        return cells, reader.line_num


def _require_short(characters: int) -> None:
    if characters > _LONGEST_LINE:
        raise ValueError(
            f"A line is too long. The limits are {MAX_COLUMNS:,} columns, "
            f"and {_LONGEST_LINE:,} characters in a line."
        )


def _sniff(lines: list[str], options: ReadOptions) -> str:
    """The delimiter of most runs of lines with digits: titles and notes hold any punctuation."""
    text = _QUOTED.sub(lambda cell: "q0" if re.search(r"\d", cell[0]) else "q", "\n".join(lines))
    lines = [line.strip(" ")[:_SNIFFED] for line in text.split("\n")]
    lines = [line for line in lines if re.search(r"\d", line)]
    lines = [line for line in lines if not COMMENT.match(line)] or lines
    if len(lines) > 1 and not any(map(_LETTER.search, lines[-2:])):
        lines = [line for line in lines if not _LETTER.search(line)]
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(_DELIMITERS, key=lambda mark: mark == options.decimal)
    votes: Counter[str] = Counter()
    is_cut = any(len(line) == _SNIFFED for line in lines)
    size = 1 if is_cut else min(3, 1 + len(lines) // 5)
    for start in range(len(lines) - size, -1, -max(1, len(lines) // 20)):
        run = [re.sub(" +", " ", line) for line in lines[start : start + size]]
        if all(map(_is_aligned, run)):
            votes[" "] += 1
            continue
        try:
            votes[sniffer.sniff("\n".join(run), _DELIMITERS).delimiter] += 1
        except csv.Error:
            continue
    return max(votes, key=lambda mark: votes[mark], default=";")  # a single column has none


def _is_aligned(line: str) -> bool:
    """Whether spaces alone part some numbers, whatever commas are in them or tabs after them."""
    start = line.split("\t")[0].strip()
    is_one_number = "\t" in line and is_number(start)
    return " " in start and not is_one_number and all(map(is_number, start.split()[:20]))
