"""From a file to the arrays of a fit, with notes on what was read and what was left out."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxsr.tables.header import REMARKS
from jaxsr.tables.options import ReadOptions
from jaxsr.tables.table import DATES, Table, load_table
from jaxsr.wording import about, count, joined, listed, spans

if TYPE_CHECKING:
    import pandas as pd

_TARGET_NAMES = ("y", "target")


@dataclass(frozen=True)
class Dataset:
    """The rows of a table that have all the values asked for. What was not asked for is None."""

    X: np.ndarray
    names: list[str]
    y: np.ndarray | None
    target: str | None
    weights: np.ndarray | None
    sigma: np.ndarray | None
    groups: np.ndarray | None  # 0, 1, ... in order of first appearance
    lines: np.ndarray  # of the file, one for each row
    notes: list[str]

    @property
    def frame(self) -> "pd.DataFrame":
        """X with its names, to pass to `fit`."""
        import pandas as pd

        return pd.DataFrame(self.X, columns=self.names, copy=False)


def read_table(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    *,
    target: str | bool = True,
    columns: Sequence[str] = (),
    exclude: Sequence[str] = (),
    weights: str | None = None,
    sigma: str | None = None,
    group: str | None = None,
) -> Dataset:
    """Read delimited or aligned text, xlsx, Parquet or npy; `-` is standard input.

    `target` is a column's name, True for the last column of numbers, or False for none. The
    inputs are `columns`, or else every other column of numbers that is not in `exclude`.
    `weights`, `sigma` and `group` name columns to set aside; that of `group` may hold text.
    Whatever could be read in two ways raises `ValueError`, naming the option that settles it.
    """
    with about(path):
        table = load_table(Path(path), options or ReadOptions(), group)
        given = {"target": target, "weights": weights, "sigma": sigma, "group": group}
        roles = {role: _one(table, name) for role, name in given.items() if isinstance(name, str)}
        chosen, excluded = table.find(columns), table.find(exclude)
        _require_one_use([*roles.values(), *chosen, *excluded])
        if target is True:
            roles["target"] = _last_column(table, {*roles.values(), *excluded}, chosen)
        taken = set(roles.values())
        left_out = {} if chosen else table.labels | dict.fromkeys(excluded, "excluded")
        left_out = {name: why for name, why in left_out.items() if name not in taken}
        if table.columns.keys() <= taken | left_out.keys():  # a series in time, perhaps
            left_out = {name: why for name, why in left_out.items() if why != DATES}
        names = [
            name for name in chosen or table.columns if name not in taken and name not in left_out
        ]
        values = table.numbers([*(n for role, n in roles.items() if role != "group"), *names])
        if "group" in roles:
            values[roles["group"]] = _codes(table.groups)
        if not chosen:
            left_out |= _sparse(values, names, roles.get("target"))
            names = [name for name in names if name not in left_out]
        if not names:
            besides = f" besides the target, {roles['target']!r}" if "target" in roles else ""
            raise ValueError(f"A fit needs a column of numbers{besides}. {_left(left_out)}".strip())
        is_kept = _complete_rows(table, {n: values[n] for n in [*roles.values(), *names]})
        rows = slice(None) if is_kept.all() else is_kept
        side = {role: values[name][rows] for role, name in roles.items()}
        lines = table.lines[rows]
        _require_positive(side, roles, lines)
        X = np.empty((len(lines), len(names)))
        for place, name in enumerate(names):
            X[:, place] = values.pop(name)[rows]
            del table.columns[name]
    uses = f"Fitting {roles['target']!r} from" if "target" in roles else "Using"
    extras = "".join(f", with {n!r} as {role}" for role, n in roles.items() if role != "target")
    notes = [*table.notes, _left(left_out), f"{uses} {listed(names)}{extras}."]
    if target is True and (likelier := [n for n in names if n.lower() in _TARGET_NAMES]):
        if roles["target"].lower() == "x" or likelier[-1].lower() == "target":
            notes.append(f"The last column is the target. For {likelier[-1]!r}, pass --target.")
    groups = np.unique(side["group"], return_inverse=True)[1] if "group" in side else None
    y, weighting, errors = (side.get(role) for role in ("target", "weights", "sigma"))
    notes = [note for note in notes if note]
    return Dataset(X, names, y, roles.get("target"), weighting, errors, groups, lines, notes)


def _left(left_out: dict[str, str]) -> str:
    items = [f"{name!r} ({why})" for name, why in left_out.items()]
    return f"Left out: {joined(items)}." if items else ""


def _one(table: Table, name: str) -> str:
    found, *others = table.find([name])
    if others:
        raise ValueError(f"{name!r} names several columns, where one is needed.")
    return found


def _require_one_use(names: list[str]) -> None:
    seen: set[str] = set()
    for name in names:
        if name in seen:
            raise ValueError(f"Column {name!r} is named twice in the options; it has one use.")
        seen.add(name)


def _last_column(table: Table, taken: set[str], chosen: list[str]) -> str:
    """The default target. An empty one may be a failed export, so it is not passed over."""
    names = [name for name in table.columns if name not in taken]
    names = [name for name in names if table.labels.get(name, "empty") == "empty"]
    names = [name for name in names if name not in table.labels or not REMARKS.fullmatch(name)]
    if not names:
        raise ValueError(f"No column{' that is left' if taken else ''} holds numbers.")
    if names[-1] in table.labels or chosen == names[-1:]:
        fault = "is empty" if names[-1] in table.labels else "is the only one in --columns"
        raise ValueError(f"The last column, {names[-1]!r}, {fault}. Name the target with --target.")
    return names[-1]


def _codes(labels: pa.ChunkedArray) -> np.ndarray:
    texts = pc.utf8_trim_whitespace(labels.cast(pa.string())).combine_chunks()
    texts = pc.if_else(pc.is_in(texts, pa.array(["", "nan"])), None, texts)
    return texts.dictionary_encode().indices.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _sparse(values: dict[str, np.ndarray], names: list[str], target: str | None) -> dict[str, str]:
    """The columns that would cost more than half of the rows."""
    is_useful = True if target is None else ~np.isnan(values[target])
    rows = len(values[names[0]]) if target is None and names else np.count_nonzero(is_useful)
    gaps = {name: np.count_nonzero(np.isnan(values[name]) & is_useful) for name in names}
    return {
        name: f"missing in {gaps[name]:,} of {rows:,} rows; --columns can ask for it"
        for name in names
        if 2 * gaps[name] > rows
    }


def _complete_rows(table: Table, values: dict[str, np.ndarray]) -> np.ndarray:
    is_kept, gaps = np.ones(len(table.lines), bool), {}
    for name, column in values.items():
        is_missing = np.isnan(column)
        is_kept &= ~is_missing
        gaps[name] = np.count_nonzero(is_missing)
    worst = sorted((name for name in gaps if gaps[name]), key=lambda name: -gaps[name])
    causes = joined([f"{gaps[name]:,} in {name!r}" for name in worst], 5)
    if worst:
        lines = table.lines[~is_kept]
        where = spans(lines.tolist()) if len(lines) < 10 else f"first on line {lines[0]}"
        table.notes.append(
            f"Left out {count(len(lines), 'row')} with missing values ({where}): {causes}."
        )
    if is_kept[-1] and (summary := _summary_at_end(list(values.values()), table.lines)):
        table.notes.append(f"Left out line {table.lines[-1]}, the {summary} of the rows above.")
        is_kept[-1] = False
    if (rows := np.count_nonzero(is_kept)) < 2:
        hint = f" Values are missing: {causes}. --exclude leaves a column out." if worst else ""
        raise ValueError(f"A fit needs at least 2 rows, but has {rows}.{hint}")
    return is_kept


def _summary_at_end(columns: list[np.ndarray], lines: np.ndarray) -> str | None:
    """Whether the last row is a total, or a mean set apart by a blank line, that has no label."""
    if len(columns) < 2 or len(lines) < 4:
        return None

    def is_last(statistic: Callable[[np.ndarray], float]) -> bool:
        return all(np.isclose(statistic(c[:-1]), c[-1], rtol=1e-8, atol=0) for c in columns)

    with warnings.catch_warnings(action="ignore"):  # of overflow, or of a mean of nothing
        if lines[-1] > lines[-2] + 1 and is_last(np.nanmean):
            return "mean"
        # It could be chance, among small integers or in columns that are multiples of each other.
        is_sum = is_last(np.nansum) and max(abs(column[-1]) for column in columns) > 5
        shares = (column / column[-1] for column in columns if column[-1])
        first = next(shares, None) if is_sum else None
        is_telling = first is not None and not all(np.allclose(first, other) for other in shares)
    return "sum" if is_telling else None


def _require_positive(
    side: dict[str, np.ndarray], roles: dict[str, str], lines: np.ndarray
) -> None:
    for role, test, rule in (
        ("weights", np.less, "not be negative"),
        ("sigma", np.less_equal, "be positive"),
    ):
        if role in side and (is_bad := test(side[role], 0)).any():
            row = is_bad.argmax()
            raise ValueError(
                f"Line {lines[row]} has {side[role][row]:g} in column {roles[role]!r}, "
                f"but {role} must {rule}."
            )
