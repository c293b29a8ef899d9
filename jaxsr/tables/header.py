"""The names of the columns, from among the titles, comments and units above the data."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from jaxsr.tables.cells import Kind, is_number, is_unit, kind_of
from jaxsr.tables.layout import Shape, find_start, may_be_numbered_names
from jaxsr.tables.loose_names import COMMENT_MARKS, aligned_names, listed_one_by_one, stacked_names
from jaxsr.tables.rows import Row
from jaxsr.wording import count, listed

REMARKS = re.compile(r"(comment|note|remark)s?", re.IGNORECASE)
_DEEPEST = 5  # lines of names and units


class Header(NamedTuple):
    names: list[str]  # empty if the file has none
    lines: list[int]
    start: int  # the index of the first row of data


def find_header(head: Sequence[Row], shape: Shape, delimiter: str, line: int | None) -> Header:
    """`line` is where the user says that the names are, 0 for nowhere, or None to find out."""
    if line:
        return _given(head, shape, delimiter, line)
    start = find_start(head, shape)
    # A row with a stray word or with gaps is still data, if it lies between the names and the rest.
    top = start
    while top and _may_be_data(head[top - 1], shape):
        top -= 1
    if line == 0:
        return Header([], [], top)
    found = _choose(head[:top], head[start : start + 50], shape, delimiter)
    is_mixed = top < start and any(shape.tally(row)[1] for row in head[top:start])
    are_settings = is_mixed and start - top > 1 and all(map(_is_setting, head[top:start]))
    if is_mixed and not are_settings and _has_numbered_names(last := head[start - 1], shape):
        if not found or found[1][-1] != head[top].line - 1:
            return Header(last.cells, [last.line], start)
    if found:
        return Header(*found, top)
    if are_settings:
        return Header([], [], start)
    if is_mixed or may_be_numbered_names(head[top:], shape):
        row = head[top]
        if not row.cells[0] and row.cells[1:2] == ["0"]:  # as pandas writes a frame with no names
            return Header(row.cells, [row.line], top + 1)
        raise ValueError(
            f"Line {row.line} ({listed(row.cells, 6)}) could be names or data. "
            f"Pass --header {row.line} if names, or --header 0 if data."
        )
    if top and delimiter != " ":
        _refuse_misfit(head[top - 1], head[top : top + 50], shape, delimiter)
    return Header([], [], top)


def _given(head: Sequence[Row], shape: Shape, delimiter: str, line: int) -> Header:
    start = next((k for k, row in enumerate(head, 1) if row.line == line), None)
    if start is None:
        raise ValueError(f"--header names line {line}, but there is nothing on that line.")
    names = _names(head[start - 1], head[start : start + 50], shape, delimiter)
    if names is None:
        raise ValueError(_misfit(head[start - 1], shape))
    while start < len(head) and not (
        shape.is_data(head[start]) or _may_be_data(head[start], shape)
    ):
        if not shape.is_comment(head[start]) and any(map(is_number, head[start].cells)):
            break
        start += 1
    return Header(names, [line], start)


def _may_be_data(row: Row, shape: Shape) -> bool:
    if shape.is_comment(row):
        return False
    if not shape.fits(row):
        places = len(shape.numeric)
        is_cut = row.filled > 1 and all(map(is_number, row.cells[: row.filled]))
        is_alike = (0 in shape.numeric) == is_number(row.cells[0]) and row.filled > 1
        return is_cut or (is_alike and sum(map(is_number, row.cells)) >= max(places - 1, 1))
    numbers, words = shape.tally(row)
    has_marks = any(row.cells[place] for place in shape.numeric if place < len(row.cells))
    return numbers > 0 or (has_marks and not words)


def _has_numbered_names(row: Row, shape: Shape) -> bool:
    """As in `dose,2020,2021`: a word above numbers, and then only whole numbers."""
    is_whole = all(cell.isdigit() for cell in row.cells if is_number(cell))
    return (
        is_whole and shape.fits(row) and kind_of(row.cells[0]) == Kind.WORD and 0 in shape.numeric
    )


def _is_setting(row: Row) -> bool:
    return kind_of(row.cells[0]) == Kind.WORD


def _choose(
    above: Sequence[Row], data: Sequence[Row], shape: Shape, delimiter: str
) -> tuple[list[str], list[int]] | None:
    """The fullest line of names near the data; of equals, the last that is above any units."""
    near = [row for row in above if not shape.is_comment(row)][-_DEEPEST:]
    if listing := listed_one_by_one(above, shape):
        if not any(len(row.cells) == shape.width > 2 for row in above[-1:]):
            return listing
    for rows in near, [row for row in above[-_DEEPEST:] if shape.is_comment(row)]:
        found = [(row, _names(row, data, shape, delimiter)) for row in rows]
        split = [(row, names) for row, names in found if names]
        named = [(row, names) for row, names in split if _is_enough(names, shape)]
        if not named:
            continue
        fullest = max(_fullness(names) for _, names in named)
        for (upper, names), (lower, units) in pairwise(split):
            if upper.line == lower.line - 1 and _fullness(names) >= fullest and _are_units(units):
                return names, [upper.line]
        row, names = max(reversed(named), key=lambda pair: _fullness(pair[1]))
        return names, [row.line]
    return stacked_names(above[-_DEEPEST:], data) if delimiter == " " else None


def _is_enough(names: list[str], shape: Shape) -> bool:
    """A title fills one cell, and a sentence or a setting seldom the places of all the numbers."""
    places = [place for place in shape.numeric if place and place < len(names)]
    named = sum(bool(names[place]) for place in places)
    is_setting = names[0].endswith(":") or names[0].startswith("@") or "=" in names
    return 2 * named >= len(places) and not is_setting and not all(map(is_number, names))


def _fullness(names: list[str]) -> int:
    return len(set(names[1:]) - {"", names[0]}) + 1


def _are_units(cells: list[str]) -> bool:
    given = [cell for cell in cells if kind_of(cell) != Kind.MISSING]
    return cells[0].lower() in ("unit", "units") or 2 * sum(map(is_unit, given)) >= len(given)


def _names(row: Row, data: Sequence[Row], shape: Shape, delimiter: str) -> list[str] | None:
    """A name for each column, if this row can be split into that many."""
    cells = list(row.cells)
    if shape.is_comment(row):
        bare = COMMENT_MARKS.sub("", cells[0]).strip()
        is_name = delimiter != " " and (not bare or cells[0].startswith(("# of ", "% ")))
        cells[0] = cells[0] if is_name else bare
    if delimiter == " ":
        cells = aligned_names(row.text, cells, shape.width)
    if not cells:
        return None
    # A last column of remarks need not have a cell in every row.
    is_met = any(len(row.cells) == len(cells) for row in data) or REMARKS.fullmatch(cells[-1])
    if shape.filled <= len(cells) and (not shape.needed or is_met or not any(cells[shape.width :])):
        return cells
    # R and pandas put no name above the rows' labels.
    labels = [row.cells[0] for row in data]
    is_counted = delimiter != "," and labels[:3] in (["0", "1", "2"], ["1", "2", "3"])
    is_labelled = 0 not in shape.numeric or is_counted
    if shape.needed and 1 < len(cells) == shape.filled - 1 and is_labelled:
        return ["", *cells]
    return None if shape.needed else cells + [""] * (shape.filled - len(cells))


def _refuse_misfit(row: Row, data: Sequence[Row], shape: Shape, delimiter: str) -> None:
    """Words right above the data may be names, which show that the rows are wrongly split."""
    if any(map(is_number, row.cells)) or shape.is_comment(row) or row.line < data[0].line - 1:
        return
    if sum(map(bool, row.cells)) > 1:
        raise ValueError(_misfit(row, shape))
    if delimiter == "," and shape.width == 2 and all(is_number(",".join(r.cells)) for r in data):
        raise ValueError(
            f"Line {data[0].line} could hold two numbers, or one with a decimal comma. "
            "Pass --header 0 if two, or --delimiter ';' if one."
        )


def _misfit(row: Row, shape: Shape) -> str:
    return (
        f"Line {row.line} has {count(row.filled, 'name')}, but the rows below have "
        f"{count(shape.filled, 'cell')}. Check --delimiter, or pass --header 0 and --names."
    )
