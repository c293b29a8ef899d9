"""Finding a fitted model's columns in another table."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsr.tables.options import ReadOptions
from jaxsr.tables.table import Table, find_names, load_table
from jaxsr.wording import about, count, listed


class Inputs(NamedTuple):
    X: np.ndarray  # every row of the table, with NaN for what is missing and 0 for what is unused
    lines: np.ndarray
    notes: list[str]


def read_inputs(
    path: Path, options: ReadOptions, names: Sequence[str], used: Sequence[str]
) -> Inputs:
    """The columns `names` in that order, of which only those in `used` need be there."""
    with about(path):
        table = load_table(path, options)
        sources = _in_order(table, names) or dict(
            zip(used, find_names(used, list(table.columns)), strict=True)
        )
        values = table.numbers(
            [sources[name] for name in used if not _is_empty(table, sources[name])]
        )
    X = np.zeros((len(table.lines), len(names)), order="F")
    for name in used:
        X[:, names.index(name)] = values.get(sources[name], np.nan)
    return Inputs(X, table.lines, table.notes)


def _is_empty(table: Table, name: str) -> bool:
    return table.labels.get(name) == "empty"


def _in_order(table: Table, names: Sequence[str]) -> dict[str, str] | None:
    """The table's column for each of the model's, if one side has no names to match."""
    data = [name for name in table.columns if name not in table.labels]
    is_model_unnamed = all(name == f"x{place}" for place, name in enumerate(names))
    has_nothing_to_match = is_model_unnamed and not set(names) & set(data)
    if (not table.has_names or has_nothing_to_match) and len(data) == len(names):
        if data != list(names):
            table.notes.append(f"Taking the columns in order as {listed(names)}.")
        return dict(zip(names, data, strict=True))
    if not table.has_names and not set(names) <= set(data):
        raise ValueError(
            f"The file has {count(len(data), 'column')} of numbers and no line of names, "
            f"but the model takes {len(names)}: {listed(names)}. Name the columns with --names."
        )
    return None
