"""The work of `jaxsr implicit`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxsr.cli.fit import front_records, run_search
from jaxsr.cli.messages import note
from jaxsr.estimators.implicit.regressor import ImplicitRegressor
from jaxsr.estimators.validation import NamedArray
from jaxsr.tables import Dataset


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
