"""`jaxsr fit`, and the run of a search, which `jaxsr implicit` shares."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import jax
import platformdirs
from rich.console import Console

from jaxsr.cli.messages import note, say
from jaxsr.cli.progress import Watcher, watching
from jaxsr.cli.results import prepare_folder, write_results
from jaxsr.estimators.job import Report
from jaxsr.estimators.regressor import SymbolicRegressor
from jaxsr.estimators.validation import NamedArray
from jaxsr.expressions.front import Front
from jaxsr.expressions.printing import quote
from jaxsr.tables import Dataset

_ENDINGS = {
    "exact": "Found an exact fit",
    "budget": "Finished the search",
    "finished": "Finished the search",
    "time": "Reached the time limit",
    "stalled": "Stopped improving",
    "interrupted": "Interrupted",
}


def run_fit(
    data: Dataset,
    arguments: dict[str, Any],
    checkpoint: Path | None,
    out: Path | None,
    as_json: bool,
) -> None:
    note(*data.notes)
    model = SymbolicRegressor(**arguments)
    extras = {"sample_weight": data.weights, "sigma": data.sigma, "checkpoint": checkpoint}
    given: dict[str, Any] = {name: value for name, value in extras.items() if value is not None}
    run_search(
        model,
        lambda watcher: model.fit(
            NamedArray(data.X, data.names), data.y, callback=watcher, **given
        ),
        lambda: _summary(model.front_, model.report_, data) | _details(model),
        lambda: _lines(model, quote(str(data.target))),
        out=out,
        as_json=as_json,
    )


def run_search(
    model: Any,
    fit: Callable[[Watcher], object],
    summary: Callable[[], dict[str, Any]],
    lines: Callable[[], Iterable[str]],
    *,
    out: Path | None,
    as_json: bool,
) -> None:
    """Call `fit` with a display of progress, print `summary` or `lines`, and save the model."""
    if out is not None:
        prepare_folder(out)
    cache_compiled_code()
    with watching(Console(stderr=True)) as watcher:
        fit(watcher)
    note(_ending(model.report_))
    try:
        if as_json:
            print(json.dumps(summary()), flush=True)
        else:
            for line in lines():
                say(line, sys.stdout)
    finally:  # a closed pipe must not cost the model, nor a full disk the printed result
        if out is not None:
            write_results(model, out)


def cache_compiled_code() -> None:
    """Let later processes skip compilation. This is global, so only the command does it."""
    if jax.config.jax_compilation_cache_dir is None:
        folder = platformdirs.user_cache_path("jaxsr") / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    jax.config.update("jax_persistent_cache_min_entry_size_bytes", -1)


def _ending(report: Report) -> str:
    return (
        f"{_ENDINGS[report.stopped]} after {report.seconds:.1f} s and {report.evaluations:,} "
        f"evaluations on {report.device}, with seed {report.seed}. "
        f"Compiling took another {report.compile_seconds:.1f} s."
    )


def front_records(front: Front) -> list[dict[str, Any]]:
    """The front for JSON, which has no infinity."""
    return [
        record | {"loss": entry.loss if math.isfinite(entry.loss) else None}
        for record, entry in zip(front.to_records(), front, strict=True)
    ]


def _details(model: SymbolicRegressor) -> dict[str, dict[str, str]]:
    """The parts of any template, and the constants with any units, as definitions."""
    details = {}
    if model.parts_:
        details["parts"] = {
            f"{name}({', '.join(map(quote, part.names))})" if part.names else name: str(part)
            for name, part in model.parts_.items()
        }
    if model.units:
        formula, constants = model.constants_with_units()
        quantities = {name: f"{constant:D}" for name, constant in constants.items()}
        details["units"] = {"formula": str(formula), **quantities}
    return details


def _lines(model: SymbolicRegressor, target: str) -> Iterator[str]:
    yield from (*repr(model.front_).split("\n"), "")
    for definitions in _details(model).values():
        yield from (*(f"{name} = {text}" for name, text in definitions.items()), "")
    yield f"{target} = {model.best_}"


def _summary(front: Front, report: Report, data: Dataset) -> dict[str, Any]:
    records = front_records(front)
    return {
        "formula": str(front.best),
        "latex": front.best.latex(),
        "size": front.best.size,
        "loss": records[front.chosen]["loss"],
        "target": data.target,
        "columns": data.names,
        "notes": data.notes,
        **report._asdict(),
        "front": records,
    }
