"""The work of `jaxsr implicit`, and of `jaxsr predict` on its models."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxsr.cli.fit import front_records, run_search
from jaxsr.cli.messages import note
from jaxsr.estimators.implicit.regressor import ImplicitRegressor
from jaxsr.estimators.storage import load
from jaxsr.estimators.validation import NamedArray
from jaxsr.tables import Dataset, ReadOptions
from jaxsr.tables.matching import read_inputs
from jaxsr.wording import count


def run_implicit(model: ImplicitRegressor, data: Dataset, out: Path | None, as_json: bool) -> None:
    note(*data.notes)
    X = NamedArray(data.X, data.names)
    run_search(
        model,
        lambda watcher: model.fit(X, groups=data.groups, callback=watcher),
        lambda: _summary(model, data),
        lambda: _lines(model),
        out=out,
        as_json=as_json,
    )


def _lines(model: ImplicitRegressor) -> Iterator[str]:
    for front in model.fronts_:
        yield from (*repr(front).split("\n"), "")
    yield from model.text().split("\n")


def _summary(model: ImplicitRegressor, data: Dataset) -> dict[str, Any]:
    """The loss is that of the equation that fits worst, or null with no relation."""
    fronts = [front_records(front) for front in model.fronts_]
    losses = [records[f.chosen]["loss"] for records, f in zip(fronts, model.fronts_, strict=True)]
    return {
        "equations": [str(equation) for equation in model.equations_],
        "latex": model.latex(),
        "conserved": model.groups_ is not None,
        "loss": None if None in losses else max(losses, default=None),
        "columns": data.names,
        "notes": data.notes,
        **model.report_._asdict(),
        "front": front_records(model.front_),
        "fronts": fronts,
    }


def run_distances(path: Path, file: Path, options: ReadOptions) -> None:
    """Print each row's distance from the zero set or, for conserved quantities, their values."""
    model = load(path)
    equations, names = model.equations_, model.front_.best.names
    if not equations:
        raise ValueError(f"{path} holds no relation, so there is nothing to measure rows against.")
    used = [name for name in names if any(name in e.used_names for e in equations)]
    X, lines, notes = read_inputs(file, options, names, used)
    note(*notes)
    is_whole = np.isfinite(X).all(1)
    if model.groups_ is None:
        header, values = "distance", np.full((len(X), 1), np.nan)
        if is_whole.any():
            values[is_whole, 0] = model.distance(NamedArray(X[is_whole], names))
    else:
        header = ",".join(f"H{k + 1}" for k in range(len(equations)))
        values = np.transpose([equation(X) for equation in equations])
    np.savetxt(sys.stdout, values, "%s", ",", header=header, comments="")
    if len(gaps := lines[~is_whole]):
        note(f"Warning: an input is missing on {count(len(gaps), 'row')}, first on line {gaps[0]}.")
