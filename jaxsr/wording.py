"""Pieces of the notes and errors about files."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager


@contextmanager
def about(path: str | os.PathLike[str]) -> Iterator[None]:
    """Start the message of any `ValueError` with the file that caused it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{shown(path)}: {error}") from None


def shown(path: str | os.PathLike[str]) -> str:
    return "standard input" if str(path) == "-" else str(path)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def joined(items: Sequence[str], most: int = 20) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def listed(names: Sequence[str], most: int = 20) -> str:
    return joined([quoted(name, 80) for name in names], most)


def quoted(text: str, most: int = 40) -> str:
    return repr(text if len(text) <= most else text[:most] + "...")


def spans(lines: Sequence[int]) -> str:
    """Increasing line numbers, as in `lines 1-3, 7`."""
    runs: list[list[int]] = []
    for line in lines:
        if runs and runs[-1][-1] == line - 1:
            runs[-1][1:] = [line]
        else:
            runs.append([line])
    text = joined(["-".join(map(str, run)) for run in runs], 5)
    return f"line {text}" if len(lines) == 1 else f"lines {text}"
