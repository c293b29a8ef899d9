"""One run, as a worker does it: draw the rows, fit, judge, and describe it all in plain values."""

import threading
import time
import traceback
import warnings
from datetime import UTC, datetime
from typing import Any

from jaxsr.estimators.job import Report
from jaxsr.estimators.parameters import plain
from jaxsr.estimators.storage import to_document
from jaxsr.experiments.first_recovery import Course
from jaxsr.experiments.machine import environment
from jaxsr.experiments.sweeps.explicit_trials import LawTrial
from jaxsr.experiments.sweeps.models import ESTIMATORS, build
from jaxsr.experiments.sweeps.plan import Task
from jaxsr.expressions.front import Front

_SPACING = 1.15  # jaxsr's points of history are at least this factor apart in time.
_LONGEST_MESSAGE = 4000
_one_at_a_time = threading.Lock()  # A Dask worker may have several threads, but a fit uses all.


def execute(task: Task) -> dict[str, Any]:
    """The model's own document, with the rest under "run". A failure is described, not raised."""
    with _one_at_a_time, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        began = time.perf_counter()
        try:
            document = _fit_and_judge(task)
        except Exception as error:
            document = failure(f"{type(error).__name__}: {error}", traceback.format_exc())
    document["run"] |= {
        "warnings": list(dict.fromkeys(str(w.message)[:_LONGEST_MESSAGE] for w in caught))[:10],
        "environment": environment(with_operon=task.estimator == "operon"),
        "total_seconds": time.perf_counter() - began,
        "ended": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    return document


def failure(message: str, trace: str = "") -> dict[str, Any]:
    results = {"status": "failed", "error": " ".join(message.split())[:_LONGEST_MESSAGE]}
    return {"run": {"results": results, "traceback": trace[-_LONGEST_MESSAGE:]}}


def _fit_and_judge(task: Task) -> dict[str, Any]:
    trial = task.draw(task.seed, task.noise)
    model = build(task.estimator, task.table, task.seed)
    is_peer = task.estimator == "operon"
    seen: list[tuple[Report, Front]] = []

    def watch(front: Front, report: Report) -> None:
        """Only note the front: judging it now would spend the fit's time."""
        if len(front) and (not seen or is_peer or report.seconds > _SPACING * seen[-1][0].seconds):
            seen.append((report, front))

    trial.fit(model, watch)
    report: Report = model.report_
    if report.stopped == "interrupted":
        raise InterruptedError("the fit was cut short")
    results = {"status": "finished", **trial.judge(model)} | {
        name: getattr(report, name)
        for name in ("rows", "evaluations", "seconds", "compile_seconds", "stopped", "device")
    }
    if isinstance(trial, LawTrial):
        results |= trial.times(results, Course(seen, report, is_peer))
    errors = {best: trial.error(best) for best in {front.best for _, front in seen}}
    history = [(r.seconds, r.evaluations, errors[front.best]) for r, front in seen]
    history.append((report.seconds, report.evaluations, results["test_error"]))
    front = [(entry.size, entry.loss, trial.error(entry.expression)) for entry in model.front_]
    run = {
        "results": results,
        "rounded": trial.rounded(model),
        "history": _columns(("seconds", "evaluations", "test_error"), history),
        "front": _columns(("size", "train_loss", "test_error"), front),
    }
    is_public = ESTIMATORS[task.estimator][0] == "jaxsr"
    return to_document(model if is_public else model.best_) | {"run": plain(run)}


def _columns(names: tuple[str, ...], rows: list[Any]) -> dict[str, list[float]]:
    return {name: [row[place] for row in rows] for place, name in enumerate(names)}
