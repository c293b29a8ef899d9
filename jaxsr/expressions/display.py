"""Pieces of displays for terminals and notebooks, in which users' text stays text."""

import html
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def axes_or_new(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def printable(text: str) -> str:
    """Spell out line breaks, and characters that a terminal would obey or hide."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def html_code(text: str) -> str:
    """Notebooks look for no mathematics inside this tag."""
    return f"<code>{html.escape(printable(text))}</code>"


def html_table(header: Sequence[str], rows: Iterable[Sequence[str]], bold: int = -1) -> str:
    """The row at index `bold` stands out."""
    lines = ["".join(f'<th style="text-align:left">{html.escape(cell)}</th>' for cell in header)]
    for index, row in enumerate(rows):
        style = "text-align:left" + ";font-weight:bold" * (index == bold)
        lines.append("".join(f'<td style="{style}">{html_code(cell)}</td>' for cell in row))
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
