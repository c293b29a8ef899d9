"""`jaxsr predict`."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxsr.cli.messages import note
from jaxsr.estimators.documents import read_document
from jaxsr.estimators.storage import load, load_expression
from jaxsr.expressions.expression import Expression
from jaxsr.tables.matching import read_inputs
from jaxsr.tables.options import ReadOptions
from jaxsr.wording import count

_ROWS_AT_ONCE = 1 << 16


class _Outputs(NamedTuple):
    formulas: Sequence[Expression]
    columns: dict[str, Callable[[np.ndarray], np.ndarray]]


def run_predict(model: Path, file: Path, options: ReadOptions) -> None:
    formulas, columns = _outputs(model / "model.json" if model.is_dir() else model)
    used = list(dict.fromkeys(name for formula in formulas for name in formula.used_names))
    X, lines, notes = read_inputs(file, options, formulas[0].names, used)
    note(*notes)
    is_missing, is_undefined = np.zeros((2, len(X)), bool)
    sys.stdout.write(",".join(columns) + "\n")
    for start in range(0, len(X), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        is_missing[rows] = gaps = np.isnan(X[rows]).any(axis=1)
        values = np.full((len(columns), len(gaps)), np.nan)
        if not gaps.all():
            values[:, ~gaps] = [compute(X[rows][~gaps]) for compute in columns.values()]
        is_undefined[rows] = ~np.isfinite(values).all(axis=0) & ~gaps
        cells = zip(*(map(repr, column) for column in values.tolist()), strict=True)
        sys.stdout.write("\n".join(map(",".join, cells)) + "\n")
    sys.stdout.flush()
    _warn("an input is missing", lines[is_missing])
    _warn("there is no finite value", lines[is_undefined])
    if len(blank := np.flatnonzero(np.diff(lines) > 1)):
        note(f"Lines that hold no row, such as line {lines[blank[0]] + 1}, have no line of output.")


def _outputs(path: Path) -> _Outputs:
    """A prediction, a distance from where the equations hold, or the conserved quantities."""
    expression = load_expression(path)
    if read_document(path)["kind"] != "ImplicitRegressor":
        return _Outputs([expression], {"prediction": expression})
    from jaxsr.estimators.validation import NamedArray

    model = load(path)
    if not (equations := model.equations_):
        raise ValueError(f"{path} holds no relation, so there is nothing to measure rows against.")
    if model.groups_ is not None:
        return _Outputs(equations, {f"H{k}": equation for k, equation in enumerate(equations, 1)})
    names = expression.names if hasattr(model, "feature_names_in_") else ()
    return _Outputs(equations, {"distance": lambda X: model.distance(NamedArray(X, names))})


def _warn(fault: str, lines: np.ndarray) -> None:
    if len(lines):
        note(f"Warning: {fault} on {count(len(lines), 'row')}, first on line {lines[0]}.")
