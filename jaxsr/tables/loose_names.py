"""Names that no delimiter parts: above aligned columns, or in a list."""

import re
from collections.abc import Sequence

from jaxsr.tables.cells import Kind, kind_of
from jaxsr.tables.layout import Shape
from jaxsr.tables.rows import Row

COMMENT_MARKS = re.compile(r"^\s*(#+|%+|//|!)")
_PHRASE = re.compile(r"\S+(?: \S+)*")
_NAME_AND_UNIT = re.compile(r"\S+(?: (?:\([^)]*\)|\[[^\]]*\]|/ \S+))?")
_NUMBERED = re.compile(r"\W*([A-Za-z]*) ?(\d{1,5})[:.=)\s]+(\S.*)")


def aligned_names(text: str, words: list[str], width: int) -> list[str]:
    """Names may hold the spaces that part the data, and may follow a label such as `Data:`."""
    if '"' in text:
        return [word for word in words if word]
    text = re.sub(r"^\s*[A-Za-z]+:\s", "", COMMENT_MARKS.sub("", text))
    splits = [_NAME_AND_UNIT.findall(text), _PHRASE.findall(text), re.split("[,;]", text)]
    return next((split for split in splits if len(split) == width), splits[0])


def listed_one_by_one(above: Sequence[Row], shape: Shape) -> tuple[list[str], list[int]] | None:
    """Names given one to a line, as `Sig1 Time` or `# Column 1: Time`."""
    names: list[str] = []
    prefix = None
    for index, row in enumerate([*above, Row(0, [])]):
        match = _NUMBERED.fullmatch(" ".join(row.cells).strip())
        if match and match[1] == prefix and int(match[2]) == len(names) + 1:
            names.append(match[3])
        elif len(names) == shape.filled > 1 and max(map(len, names)) < 80:
            return names, [row.line for row in above[index - len(names) : index]]
        else:
            is_first = match and int(match[2]) == 1 and kind_of(match[3].split()[0]) == Kind.WORD
            names, prefix = ([match[3]], match[1]) if match and is_first else ([], None)
    return None


def stacked_names(above: Sequence[Row], data: Sequence[Row]) -> tuple[list[str], list[int]] | None:
    """Names that stand over their columns in aligned text, on one line or several."""
    columns = [match.span() for match in re.finditer(r"\S+", data[0].text)] if data else []
    names, lines = [""] * len(columns), list[int]()
    for row in reversed(above):
        phrases = list(
            _PHRASE.finditer(COMMENT_MARKS.sub(lambda mark: " " * len(mark[0]), row.text))
        )
        places = [
            [k for k, (left, right) in enumerate(columns) if left < p.end() and p.start() < right]
            for p in phrases
        ]
        if len(phrases) < 2 or any(len(found) != 1 for found in places):
            break
        for phrase, [place] in zip(phrases, places, strict=True):
            names[place] = f"{phrase[0]} {names[place]}".strip()
        lines.insert(0, row.line)
    return (names, lines) if lines else None
