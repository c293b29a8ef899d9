"""`jaxsr predict`."""

import sys
from pathlib import Path

import numpy as np

from jaxsr.cli.messages import note
from jaxsr.estimators.storage import load_expression
from jaxsr.tables.matching import read_inputs
from jaxsr.tables.options import ReadOptions
from jaxsr.wording import count

_ROWS_AT_ONCE = 1 << 16


def run_predict(model: Path, file: Path, options: ReadOptions) -> None:
    expression = load_expression(model / "model.json" if model.is_dir() else model)
    X, lines, notes = read_inputs(file, options, expression.names, expression.used_names)
    note(*notes)
    is_missing, is_undefined = np.zeros((2, len(X)), bool)
    sys.stdout.write("prediction\n")
    for start in range(0, len(X), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        is_missing[rows] = np.isnan(X[rows]).any(axis=1)
        values = np.where(is_missing[rows], np.nan, expression(X[rows]))
        is_undefined[rows] = ~np.isfinite(values) & ~is_missing[rows]
        sys.stdout.write("\n".join(map(repr, values.tolist())) + "\n")
    sys.stdout.flush()
    _warn("an input is missing", lines[is_missing])
    _warn("the formula has no finite value", lines[is_undefined])
    if len(gaps := np.flatnonzero(np.diff(lines) > 1)):
        note(f"Lines that hold no row, such as line {lines[gaps[0]] + 1}, have no line of output.")


def _warn(fault: str, lines: np.ndarray) -> None:
    if len(lines):
        note(f"Warning: {fault} on {count(len(lines), 'row')}, first on line {lines[0]}.")
