"""Reads a sweep's folder, and writes its page and tables there."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxsr.estimators.documents import write_atomically
from jaxsr.experiments.machine import describe
from jaxsr.experiments.reports.comparisons import compare, wins
from jaxsr.experiments.reports.page import Findings, render
from jaxsr.experiments.reports.summaries import runs_frame, summarise
from jaxsr.experiments.sweeps.folder import REPORT_FILES, Notify, read_index, read_runs
from jaxsr.tables import csv_text

_CURVES = {"history": "seconds", "front": "size"}


def write_report(
    folder: Path, notify: Notify, metric: str = "test_error", only: Sequence[str] = ()
) -> list[Path]:
    """It takes no lock, so a sweep may be running. `only` picks the problems shown one by one."""
    findings = gather(folder, notify, metric)
    tables = (findings.summary, findings.problems, findings.comparisons.tests, findings.wins)
    texts = [render(findings, only)]
    for table in tables:
        rows = table.astype(object).where(table.notna(), None).to_dict("records")
        texts.append(csv_text(rows, list(table)))
    for name, text in zip(REPORT_FILES, texts, strict=True):
        write_atomically(folder / name, text)
    return [folder / name for name in REPORT_FILES]


def gather(folder: Path, notify: Notify, metric: str = "test_error") -> Findings:
    index = read_index(folder)
    results, formulas = {}, {}
    curves: dict[str, dict[str, tuple[np.ndarray, np.ndarray]]] = {kind: {} for kind in _CURVES}
    machines: Counter[str] = Counter()
    warned: Counter[str] = Counter()
    for id, run in read_runs(folder, list(dict.fromkeys(index.runs)), notify):
        results[id], formulas[id] = run["results"], run.get("rounded", [])
        warned.update(run.get("warnings", ()))
        if "environment" in run:
            machines[describe(run["environment"])] += 1
        for kind, across in _CURVES.items():
            x, y = (np.array(run.get(kind, {}).get(k, ()), float) for k in (across, "test_error"))
            curves[kind][id] = x, np.where(np.isnan(y), np.inf, y)
    if not results:
        raise ValueError(f"No run of the sweep in {folder} has ended yet.")
    runs = runs_frame(index.rows(results), metric)
    comparisons = compare(runs)
    return Findings(
        index=index,
        metric=metric,
        runs=runs,
        summary=summarise(runs, ["suite", "noise", "setting"], metric),
        problems=summarise(runs, ["suite", "noise", "problem", "setting"], metric),
        comparisons=comparisons,
        wins=wins(comparisons.tests),
        curves=curves,
        formulas=formulas,
        machines=machines,
        warnings=warned,
    )
