"""Any file, as the names of its columns and a stream of blocks."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import IO

import numpy as np

from jaxsr.tables.arrays import read_npy, read_parquet
from jaxsr.tables.body import Body
from jaxsr.tables.delimited import Delimited
from jaxsr.tables.header import find_header
from jaxsr.tables.layout import find_shape
from jaxsr.tables.options import ReadOptions
from jaxsr.tables.rows import Block, Grid
from jaxsr.tables.text import decoded, peek
from jaxsr.wording import listed, spans

_ARRAYS = {b"PAR1": read_parquet, b"\x93NUMPY": read_npy}
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"\x89HDF": "an HDF5 file",
    b"MATLAB 5.0": "a MATLAB file",
    b"ARROW1": "a Feather file",
    b"SQLite format": "a database",
    b"%PDF": "a PDF file",
    b"\x80\x04\x95": "a pickle",
    b"\x80\x05\x95": "a pickle",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
    b'{"': "JSON",
    b"{\n": "JSON",
    b"[{": "JSON",
    b"[[": "JSON",
    b"[\n": "JSON",
}


@dataclass
class Source:
    names: list[str]  # empty where a column has none
    blocks: Iterator[Block]
    delimiter: str = ""
    notes: list[str] = field(default_factory=list)
    passed: dict[str, list[int]] = field(default_factory=dict)  # whole once the blocks are read


def open_source(stream: IO[bytes], options: ReadOptions) -> Source:
    """The kind of file is told from its first bytes, as names often mislead."""
    start = peek(stream, 16)
    if start.startswith(b"PK\x03\x04"):
        return _from_archive(stream, options)
    if options.sheet is not None:
        raise ValueError("--sheet was given, but this is not an Excel workbook.")
    for signature, read in _ARRAYS.items():
        if start.startswith(signature):
            names, blocks = read(stream)
            return Source(names, (block.where(~options.drops(block.lines)) for block in blocks))
    for signature, kind in _UNREAD.items():
        if start.startswith(signature):
            raise ValueError(f"This is {kind}, which jaxsr does not read. Save it as CSV or xlsx.")
    return _from_grid(Delimited(decoded(stream, options.encoding), options), options)


def _from_archive(stream: IO[bytes], options: ReadOptions) -> Source:
    archive = zipfile.ZipFile(stream)
    files = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX")]
    if "xl/workbook.xml" in files:
        from jaxsr.tables.sheets import Sheet

        sheet = Sheet(stream, options)
        source = _from_grid(sheet, options)
        others = f" For {listed(sheet.others)}, pass --sheet." if sheet.others else ""
        source.notes.insert(0, f"The sheet is {sheet.title!r}.{others}")
        return source
    if len(files) != 1 or files[0].endswith(".zip") or archive.getinfo(files[0]).flag_bits & 1:
        raise ValueError(
            f"This is a zip archive of {listed(files, 5)}. Unpack the table, or save it as CSV."
        )
    return open_source(archive.open(files[0]), options)


def _from_grid(grid: Grid, options: ReadOptions) -> Source:
    is_dropped = options.drops(np.array([row.line for row in grid.head]))
    head = [row for row, drop in zip(grid.head, is_dropped, strict=True) if not drop]
    if not head:
        raise ValueError("The file is empty." if not grid.head else "--drop-lines leaves nothing.")
    below = [row for row in head if row.line > (options.header or 0)]
    shape = find_shape(below or head, is_sheet=not grid.delimiter)
    names, lines, start = find_header(head, shape, grid.delimiter, options.header)
    width = max(shape.width, len(names))
    body = Body(shape, width, head[:start], options)
    for row in head[:start]:
        if row.line not in lines:
            is_units = bool(lines) and lines[-1] < row.line and not shape.is_comment(row)
            body.passed["units or notes" if is_units else "above the table"].append(row.line)
    blocks = body.blocks(chain([head[start:]], grid.rest(shape.width)))
    notes = [f"The names are on {spans(lines)}."] if lines and lines != [1] else []
    return Source(names + [""] * (width - len(names)), blocks, grid.delimiter, notes, body.passed)
